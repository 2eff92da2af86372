/*
 * A producer never gives a message up: it would leave a gap, which a consumer would take for all there is. When the
 * brokers stay silent the whole producer is dropped, so each partition holds a prefix of what was sent to it.
 */
#include "sinks/kafka/writer.h"

enum { SILENCE_MS = 30000, QUEUED_BYTES = 8 << 20, QUEUED_MESSAGES = 50000, TRIES = 5, TOPIC_WAIT_MS = 10000 };

struct call {
	rd_kafka_error_t *(*function)(rd_kafka_t *, int);
	rd_kafka_t *handle;
	rd_kafka_error_t *error;
};

static void call_blocking(void *arg)
{
	struct call *call = arg;
	call->error = call->function(call->handle, KAFKA_REQUEST_MS);
}

static bool judge(struct producer *producer, rd_kafka_error_t *error, const char *doing, struct error *err)
{
	if (error == NULL)
		return true;
	kafka_fail(producer->kafka, rd_kafka_error_code(error), doing, err);
	if (err->detail[0] == '\0')
		error_detail(err, "%s", rd_kafka_error_string(error));
	rd_kafka_error_destroy(error);
	return false;
}

/* In short tries, each of which takes up the last, so that a stop is not held up. */
static bool transact(struct producer *producer, rd_kafka_error_t *(*function)(rd_kafka_t *, int), const char *doing,
    struct error *err)
{
	for (int tries = 1;; tries++) {
		struct call call = { function, producer->kafka->handle, NULL };
		bool wanted = task_offload(call_blocking, NULL, &call, err);
		if (wanted && (call.error == NULL || !rd_kafka_error_is_retriable(call.error) || tries == TRIES))
			return judge(producer, call.error, doing, err);
		if (call.error != NULL)
			rd_kafka_error_destroy(call.error);
		if (!wanted)
			return false;
	}
}

struct producer *producer_open(const struct kafka_proto *proto, const char *id, struct error *err)
{
	const char *acks = node_text(proto->properties, "acks");
	bool careless = id == NULL &&
	    ((acks && strchr("01", acks[0])) ||
	        text_equal(node_text(proto->properties, "enable.idempotence"), "false"));
	const char *const presets[] = { "partitioner", "murmur2_random", "linger.ms", "2", "compression.type",
		"lz4", "transaction.timeout.ms", "900000", "message.max.bytes", "1048576", NULL };
	const char *const ordered[] = { "enable.idempotence", "true", "enable.gapless.guarantee", "true",
		"message.timeout.ms", "0", NULL };
	const char *const one_by_one[] = { "max.in.flight", "1", "message.timeout.ms", "0", NULL };
	const char *const atomic[] = { "transactional.id", id, "acks", "all", "enable.idempotence", "true", NULL };
	struct kafka *kafka = kafka_open(RD_KAFKA_PRODUCER, proto->properties, presets,
	    id             ? atomic
	        : careless ? one_by_one
	                   : ordered,
	    err);
	if (kafka == NULL)
		return NULL;
	struct producer *producer = NEW(struct producer);
	producer->kafka = kafka;
	kafka->takes_turns = proto->settings->shared;
	producer->transactional = id != NULL;
	/* Asking first saves the half second for which librdkafka would wait for a broker. */
	const rd_kafka_metadata_t *metadata = kafka_describe(kafka, NULL, err);
	if (metadata != NULL)
		rd_kafka_metadata_destroy(metadata);
	if (metadata != NULL &&
	    (id == NULL || transact(producer, rd_kafka_init_transactions, "start transactions", err)))
		return producer;
	producer_close(producer);
	return NULL;
}

static void free_topic(void *arg)
{
	struct outbound *topic = arg;
	rd_kafka_topic_destroy(topic->handle);
	free(topic);
}

static void take_reports(struct producer *producer)
{
	for (rd_kafka_event_t *event; (event = kafka_next_event(producer->kafka)) != NULL;
	     rd_kafka_event_destroy(event)) {
		for (const rd_kafka_message_t *report; (report = rd_kafka_event_message_next(event)) != NULL;) {
			producer->failure = producer->failure ? producer->failure : report->err;
			producer->unacknowledged--;
			producer->bytes -= report->len + report->key_len;
		}
	}
}

static void abort_blocking(void *handle)
{
	enum { ABORT_MS = 1000 };
	rd_kafka_error_t *error = rd_kafka_abort_transaction(handle, ABORT_MS);
	if (error != NULL)
		rd_kafka_error_destroy(error);
}

/* An open transaction holds up every read_committed consumer, so it is ended if that can be done at once. */
void producer_close(struct producer *producer)
{
	struct error cancelled;
	if (producer == NULL)
		return;
	rd_kafka_purge(producer->kafka->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
	take_reports(producer);
	if (producer->in_transaction)
		task_offload(abort_blocking, NULL, producer->kafka->handle, &cancelled);
	map_free(&producer->topics, free_topic);
	kafka_close(producer->kafka);
	free(producer);
}

struct creation {
	rd_kafka_t *handle;
	rd_kafka_NewTopic_t *topic;
};

/* The result is not read: the topic may exist, or come from the broker's own hand, and the metadata will tell. */
static void create_blocking(void *arg)
{
	struct creation *creation = arg;
	rd_kafka_queue_t *queue = rd_kafka_queue_new(creation->handle);
	rd_kafka_CreateTopics(creation->handle, &creation->topic, 1, NULL, queue);
	rd_kafka_event_destroy(rd_kafka_queue_poll(queue, KAFKA_REQUEST_MS));
	rd_kafka_queue_destroy(queue);
}

bool producer_create_topic(struct producer *producer, const char *name, bool for_marks, struct error *err)
{
	char cause[200];
	struct creation creation = { producer->kafka->handle,
		rd_kafka_NewTopic_new(name, for_marks ? 1 : -1, -1, cause, sizeof cause) };
	if (for_marks) {
		rd_kafka_NewTopic_set_config(creation.topic, "cleanup.policy", "compact");
		rd_kafka_NewTopic_set_config(creation.topic, "segment.bytes", "8388608");
	}
	bool ok = task_offload(create_blocking, NULL, &creation, err);
	rd_kafka_NewTopic_destroy(creation.topic);
	return ok;
}

static int count_partitions(struct producer *producer, const char *name, struct error *err)
{
	enum { POLL_MS = 30 };
	for (int64_t began = clock_ms(), tries = 0;; tries++) {
		const rd_kafka_metadata_t *metadata = kafka_describe(producer->kafka, name, err);
		if (metadata == NULL)
			return 0;
		rd_kafka_resp_err_t code =
		    metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
		int partitions = code ? 0 : metadata->topics[0].partition_cnt;
		rd_kafka_metadata_destroy(metadata);
		if (partitions > 0)
			return partitions;
		if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || clock_ms() - began > TOPIC_WAIT_MS)
			return kafka_fail(producer->kafka, code, "find or make it", err) ||
			    error_prefix(err, "topic \"%s\"", name);
		if (!(tries == 0 ? producer_create_topic(producer, name, false, err) : task_sleep(POLL_MS, err)))
			return 0;
	}
}

struct outbound *producer_topic(struct producer *producer, const char *name, bool fresh, struct error *err)
{
	struct outbound *topic = map_get(&producer->topics, name);
	if (topic != NULL && !fresh)
		return topic;
	int partitions = count_partitions(producer, name, err);
	if (partitions == 0)
		return NULL;
	if (topic == NULL) {
		map_put(&producer->topics, name, topic = NEW(struct outbound));
		topic->handle = rd_kafka_topic_new(producer->kafka->handle, name, NULL);
	}
	topic->partitions = partitions;
	return topic;
}

static bool drain(struct producer *producer, size_t messages, size_t bytes, struct error *err)
{
	for (int64_t heard_ms = clock_ms();;) {
		size_t before = producer->unacknowledged;
		take_reports(producer);
		heard_ms = producer->unacknowledged < before ? clock_ms() : heard_ms;
		if (producer->failure || clock_ms() - heard_ms > SILENCE_MS)
			return kafka_fail(producer->kafka,
			    producer->failure ? producer->failure : RD_KAFKA_RESP_ERR__TIMED_OUT,
			    "deliver a message", err);
		if (producer->unacknowledged <= messages && producer->bytes <= bytes)
			return true;
		if (!kafka_wait(producer->kafka, 1000, err))
			return false;
	}
}

bool producer_flush(struct producer *producer, struct error *err)
{
	return drain(producer, 0, 0, err);
}

static bool make_room(struct producer *producer, struct error *err)
{
	if (producer->transactional && !producer->in_transaction &&
	    !judge(producer, rd_kafka_begin_transaction(producer->kafka->handle), "begin a transaction", err))
		return false;
	producer->in_transaction = producer->transactional;
	return (producer->bytes < QUEUED_BYTES && producer->unacknowledged < QUEUED_MESSAGES) ||
	    drain(producer, QUEUED_MESSAGES * 3 / 4, QUEUED_BYTES * 3 / 4, err);
}

bool producer_send(struct producer *producer, struct outbound *topic, int partition, struct slice key,
    struct slice value, rd_kafka_headers_t *headers, struct error *err)
{
	bool ok = make_room(producer, err);
	rd_kafka_resp_err_t code = !ok
	    ? 0
	    : rd_kafka_producev(producer->kafka->handle, RD_KAFKA_V_RKT(topic->handle),
	          RD_KAFKA_V_PARTITION(partition), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
	          RD_KAFKA_V_KEY(key.ptr, key.len), RD_KAFKA_V_VALUE((void *)value.ptr, value.len),
	          RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
	if (code)
		ok = kafka_fail(producer->kafka, code, "send a message", err) ||
		    error_prefix(err, "topic \"%s\"", rd_kafka_topic_name(topic->handle));
	if (!ok && headers != NULL)
		rd_kafka_headers_destroy(headers);
	producer->unacknowledged += ok;
	producer->bytes += ok ? key.len + value.len : 0;
	return ok;
}

bool producer_commit(struct producer *producer, struct error *err)
{
	if (!producer_flush(producer, err))
		return false;
	bool open = producer->in_transaction;
	producer->in_transaction = false;
	return !open || transact(producer, rd_kafka_commit_transaction, "commit a transaction", err);
}
