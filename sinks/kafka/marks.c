/* Under EXACTLY_ONCE the marks lie in the first partition of a compacted topic, each with the key "OWNER KEY". */
#include "sinks/kafka/writer.h"

enum { PATIENCE_MS = 60000 };

bool kafka_marks_send(struct producer *producer, const struct kafka_proto *proto, const char *owner,
    const struct mark *marks, size_t count, struct error *err)
{
	struct outbound *topic = count ? producer_topic(producer, proto->config.marks_topic, false, err) : NULL;
	bool ok = count == 0 || topic != NULL;
	for (const struct mark *mark = marks; ok && mark < marks + count; mark++) {
		char *key = xprintf("%s %s", owner, mark->key);
		ok = producer_send(producer, topic, 0, slice_of(key),
		    mark->value ? slice_of(mark->value) : (struct slice){ 0 }, NULL, err);
		free(key);
	}
	return ok;
}

static void take_mark(const rd_kafka_message_t *message, const char *owner, struct map *marks)
{
	size_t len = strlen(owner);
	const char *key = message->key;
	if (message->key_len <= len || memcmp(key, owner, len) != 0 || key[len] != ' ')
		return;
	char *name = xprintf("%.*s", (int)(message->key_len - len - 1), key + len + 1);
	free(message->payload ? map_put(marks, name, xprintf("%.*s", (int)message->len, (char *)message->payload))
	                      : map_remove(marks, name));
	free(name);
}

/* To `end`, and not just to the first open transaction: that may be another job's, with our last commit behind it.
 */
static bool read_up_to(struct kafka *kafka, int64_t end, const char *owner, struct map *marks, struct error *err)
{
	for (int64_t reached = 0, heard_ms = clock_ms(); reached < end;) {
		rd_kafka_event_t *event = kafka_next_event(kafka);
		if (event == NULL) {
			if (clock_ms() - heard_ms > PATIENCE_MS)
				return kafka_fail(kafka, RD_KAFKA_RESP_ERR__TIMED_OUT,
				    "read the marks past an open transaction", err);
			if (!kafka_wait(kafka, 1000, err))
				return false;
			continue;
		}
		const rd_kafka_message_t *message = rd_kafka_event_message_next(event);
		rd_kafka_topic_partition_t *last = message ? NULL : rd_kafka_event_topic_partition(event);
		if (message != NULL)
			take_mark(message, owner, marks);
		reached = message ? message->offset + 1 : last ? last->offset : reached;
		if (last != NULL)
			rd_kafka_topic_partition_destroy(last);
		rd_kafka_event_destroy(event);
		heard_ms = clock_ms();
	}
	return true;
}

static struct kafka *open_reader(const struct kafka_proto *proto, const char *isolation, struct error *err)
{
	const char *const fixed[] = { "group.id", "st-agent-marks", "enable.auto.commit", "false",
		"enable.partition.eof", "true", "isolation.level", isolation, "fetch.wait.max.ms", "20", NULL };
	return kafka_open(RD_KAFKA_CONSUMER, proto->properties, NULL, fixed, err);
}

static bool find_end(const struct kafka_proto *proto, int64_t bounds[2], struct error *err)
{
	struct kafka *kafka = open_reader(proto, "read_uncommitted", err);
	const rd_kafka_metadata_t *metadata = kafka ? kafka_describe(kafka, proto->config.marks_topic, err) : NULL;
	bool ok = metadata != NULL;
	if (ok && (metadata->topic_cnt == 0 || metadata->topics[0].err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART))
		ok = kafka_bounds(kafka, proto->config.marks_topic, 0, bounds, err);
	if (metadata != NULL)
		rd_kafka_metadata_destroy(metadata);
	kafka_close(kafka);
	return ok;
}

bool kafka_marks_read(const struct kafka_proto *proto, const char *owner, struct map *marks, struct error *err)
{
	int64_t bounds[2] = { 0, 0 };
	if (!find_end(proto, bounds, err))
		return false;
	if (bounds[0] == bounds[1])
		return true;
	struct kafka *kafka = open_reader(proto, "read_committed", err);
	if (kafka == NULL)
		return false;
	rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
	rd_kafka_topic_partition_list_add(list, proto->config.marks_topic, 0)->offset = bounds[0];
	rd_kafka_assign(kafka->handle, list);
	rd_kafka_topic_partition_list_destroy(list);
	bool ok = read_up_to(kafka, bounds[1], owner, marks, err);
	kafka_close(kafka);
	return ok;
}
