#include "lib/kafka.h"

#include "lib/log.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static void set_pairs(rd_kafka_conf_t *conf, const char *const *pairs)
{
	for (; pairs != NULL && pairs[0] != NULL; pairs += 2)
		rd_kafka_conf_set(conf, pairs[0], pairs[1], NULL, 0);
}

struct kafka *kafka_open(rd_kafka_type_t type, const struct node *settings, const char *const *presets,
    const char *const *fixed, struct error *err)
{
	static const char *const common[] = { "client.id", "st-agent", "socket.keepalive.enable", "true",
		"socket.nagle.disable", "true", "reconnect.backoff.max.ms", "1000", NULL };
	char cause[300] = "";
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	set_pairs(conf, common);
	set_pairs(conf, presets);
	bool ok = kafka_settings_apply(settings, conf, err);
	set_pairs(conf, fixed);
	/* Whatever matters comes as an event too. */
	rd_kafka_conf_set_log_cb(conf, NULL);
	rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR | RD_KAFKA_EVENT_REBALANCE);
	rd_kafka_t *handle = ok ? rd_kafka_new(type, conf, cause, sizeof cause) : NULL;
	if (handle == NULL) {
		rd_kafka_conf_destroy(conf);
		if (ok)
			error_set(err, ERROR_PERMANENT, "the Kafka settings do not work: %s", cause);
		return NULL;
	}
	struct kafka *kafka = NEW(struct kafka);
	kafka->handle = handle;
	kafka->servers = node_text(settings, "bootstrap.servers");
	if (type == RD_KAFKA_CONSUMER)
		rd_kafka_poll_set_consumer(handle);
	kafka->queue =
	    type == RD_KAFKA_CONSUMER ? rd_kafka_queue_get_consumer(handle) : rd_kafka_queue_get_main(handle);
	if (pipe2(kafka->wake, O_NONBLOCK | O_CLOEXEC) == 0) {
		rd_kafka_queue_io_event_enable(kafka->queue, kafka->wake[1], "", 1);
		return kafka;
	}
	kafka->wake[0] = kafka->wake[1] = -1;
	error_set(err, ERROR_TRANSIENT, "cannot make a pipe: %m");
	kafka_close(kafka);
	return NULL;
}

static void destroy_handle(void *handle)
{
	rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void kafka_close(struct kafka *kafka)
{
	struct error cancelled;
	if (kafka == NULL)
		return;
	rd_kafka_queue_io_event_enable(kafka->queue, -1, NULL, 0);
	rd_kafka_queue_destroy(kafka->queue);
	task_offload(destroy_handle, NULL, kafka->handle, &cancelled);
	close(kafka->wake[0]);
	close(kafka->wake[1]);
	free(kafka);
}

static bool needs_person(rd_kafka_resp_err_t code)
{
	static const rd_kafka_resp_err_t codes[] = { RD_KAFKA_RESP_ERR__AUTHENTICATION,
		RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED,
		RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
		RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
		RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE, RD_KAFKA_RESP_ERR_INVALID_RECORD,
		RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION, RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION,
		RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT, RD_KAFKA_RESP_ERR_POLICY_VIOLATION };
	for (size_t i = 0; i < COUNT(codes); i++)
		if (code == codes[i])
			return true;
	return false;
}

rd_kafka_event_t *kafka_next_event(struct kafka *kafka)
{
	for (rd_kafka_event_t *event; (event = rd_kafka_queue_poll(kafka->queue, 0)) != NULL;
	     rd_kafka_event_destroy(event)) {
		if (rd_kafka_event_type(event) != RD_KAFKA_EVENT_ERROR)
			return event;
		rd_kafka_resp_err_t code = rd_kafka_event_error(event);
		if (code == RD_KAFKA_RESP_ERR__PARTITION_EOF || code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
			return event;
		/* A login that a dying broker cut short is no refusal. */
		if (needs_person(code) && strstr(rd_kafka_event_error_string(event), "transport") == NULL)
			kafka->refusal = code;
		if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || kafka->trouble[0] == '\0')
			snprintf(kafka->trouble, sizeof kafka->trouble, "%s", rd_kafka_event_error_string(event));
		log_debug("kafka complains reason=\"%s\"", kafka->trouble);
	}
	return NULL;
}

bool kafka_fail(struct kafka *kafka, rd_kafka_resp_err_t code, const char *doing, struct error *err)
{
	for (rd_kafka_event_t *event; (event = kafka_next_event(kafka)) != NULL;)
		rd_kafka_event_destroy(event);
	rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(kafka->handle, kafka->trouble, sizeof kafka->trouble);
	code = kafka->refusal ? kafka->refusal : code == RD_KAFKA_RESP_ERR__FATAL && fatal ? fatal : code;
	error_set(err, needs_person(code) ? ERROR_PERMANENT : ERROR_TRANSIENT, "Kafka at %s: cannot %s: %s",
	    kafka->servers, doing, rd_kafka_err2str(code));
	if (!kafka->takes_turns &&
	    (code == RD_KAFKA_RESP_ERR__FENCED || code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED)) {
		err->class = ERROR_PERMANENT;
		error_hint(
		    err, "Another agent has taken the job over, or a copy outlasted transaction.timeout.ms.");
	}
	if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
		error_hint(err, "Raise max.request.size in the job, and max.message.bytes on the topic.");
	return error_detail(err, "%s", kafka->trouble);
}

bool kafka_wait(struct kafka *kafka, int timeout_ms, struct error *err)
{
	char drained[64];
	if (kafka->refusal || rd_kafka_fatal_error(kafka->handle, NULL, 0))
		return kafka_fail(kafka, RD_KAFKA_RESP_ERR__FATAL, "go on", err);
	if (task_wait_fd(kafka->wake[0], EV_READ, timeout_ms, err) < 0)
		return false;
	while (read(kafka->wake[0], drained, sizeof drained) > 0)
		continue;
	return true;
}

struct question {
	struct kafka *kafka;
	const char *topic;
	int partition;
	const rd_kafka_metadata_t *metadata;
	int64_t *bounds;
	rd_kafka_resp_err_t code;
};

static void ask_metadata(void *arg)
{
	struct question *q = arg;
	rd_kafka_topic_t *topic = q->topic ? rd_kafka_topic_new(q->kafka->handle, q->topic, NULL) : NULL;
	q->code = rd_kafka_metadata(q->kafka->handle, topic == NULL, topic, &q->metadata, KAFKA_REQUEST_MS);
	if (topic != NULL)
		rd_kafka_topic_destroy(topic);
}

const rd_kafka_metadata_t *kafka_describe(struct kafka *kafka, const char *topic, struct error *err)
{
	struct question q = { .kafka = kafka, .topic = topic };
	if (task_offload(ask_metadata, NULL, &q, err) && (!q.code || kafka_fail(kafka, q.code, "list topics", err)))
		return q.metadata;
	if (q.metadata != NULL)
		rd_kafka_metadata_destroy(q.metadata);
	return NULL;
}

static void ask_bounds(void *arg)
{
	struct question *q = arg;
	q->code = rd_kafka_query_watermark_offsets(
	    q->kafka->handle, q->topic, q->partition, &q->bounds[0], &q->bounds[1], KAFKA_REQUEST_MS);
}

bool kafka_bounds(struct kafka *kafka, const char *topic, int partition, int64_t bounds[2], struct error *err)
{
	struct question q = { .kafka = kafka, .topic = topic, .partition = partition, .bounds = bounds };
	return task_offload(ask_bounds, NULL, &q, err) &&
	    (!q.code || kafka_fail(kafka, q.code, "read offsets", err));
}
