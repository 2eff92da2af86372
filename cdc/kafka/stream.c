/* Each partition has a queue of its own, so one that waits at an event stops fetching while the others catch up. */
#include "cdc/kafka/reader.h"

#include <inttypes.h>

enum { MOST_WAIT_MS = 500, PEEK_PATIENCE_MS = 20000, MESSAGES_PER_TURN = 512, SCRATCH_BYTES = 256 << 10 };

static bool blame(const struct partition *partition, struct error *err)
{
	if (err->class == ERROR_AGAIN)
		return false;
	err->class = ERROR_PERMANENT;
	return error_prefix(err, "cannot read topic \"%s\", partition %d, offset %" PRId64, partition->topic->name,
	    partition->number, partition->head->offset);
}

static void drop_head(struct partition *partition)
{
	if (partition->head != NULL)
		rd_kafka_message_destroy(partition->head);
	partition->head = NULL;
	partition->at_event = false;
}

static void pass_head(struct partition *partition)
{
	partition->next = MAX(partition->next, partition->head->offset + !partition->head->err);
	drop_head(partition);
}

/* Leaves a message or the partition's end in `head`, if one has come. */
static bool fetch(struct kafka_stream *stream, struct partition *partition, struct error *err)
{
	if (partition->head == NULL)
		partition->head = rd_kafka_consume_queue(partition->queue, 0);
	rd_kafka_resp_err_t code = partition->head ? partition->head->err : 0;
	if (code == 0 || code == RD_KAFKA_RESP_ERR__PARTITION_EOF)
		return true;
	if (code != RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
		return kafka_fail(stream->kafka, code, "fetch messages", err);
	error_set(err, ERROR_PERMANENT, "topic \"%s\", partition %d, no longer has offset %" PRId64,
	    partition->topic->name, partition->number, partition->next);
	return error_hint(err,
	    "Run \"st-agent resync\" on the job that fills the topic, then \"st-agent remove\" on this one, and "
	    "give its sink data_save_mode = DROP_DATA.");
}

static bool await_messages(struct kafka_stream *stream, int timeout_ms, struct error *err)
{
	for (rd_kafka_event_t *event; (event = kafka_next_event(stream->kafka)) != NULL;)
		rd_kafka_event_destroy(event);
	return kafka_wait(stream->kafka, timeout_ms, err);
}

/*
 * An event's turn comes when every partition that got it stands at an event. A producer that died while sending one
 * leaves it in only some; it sends another when it is back, and the oldest goes first.
 */
static bool has_turn(const struct partition *partition)
{
	const struct partition *first = partition - partition->number;
	for (const struct partition *other = first;
	     other < first + MIN(partition->event_reach, (int64_t)partition->topic->partitions); other++)
		if (!other->at_event || other->event_id < partition->event_id)
			return false;
	return true;
}

static void pass_event(struct partition *partition, const struct envelope *envelope)
{
	struct partition *first = partition - partition->number;
	int64_t id = partition->event_id;
	for (struct partition *other = first; other < first + partition->topic->partitions; other++) {
		cursor_pass(other, envelope);
		if (other->at_event && other->event_id == id)
			pass_head(other);
	}
}

static bool is_old(struct kafka_stream *stream, struct partition *partition, const struct envelope *envelope)
{
	if (envelope->op == OP_NONE || cursor_repeats(partition, envelope))
		return true;
	const struct known_table *known =
	    envelope->op == OP_EVENT ? map_get(&stream->tables, envelope->path) : NULL;
	return known != NULL && known->event_id == node_int(envelope->event, "id");
}

static enum verdict take_head(
    struct kafka_stream *stream, struct partition *partition, struct batch *batch, struct error *err)
{
	struct envelope envelope = { 0 };
	if (stream->scratch.size > SCRATCH_BYTES)
		arena_free(&stream->scratch);
	if (!partition->head->err &&
	    !envelope_read(&envelope, partition->head, stream->share->whole, &stream->scratch, err))
		return (enum verdict)blame(partition, err);
	if (is_old(stream, partition, &envelope)) {
		pass_head(partition);
		return VERDICT_TAKEN;
	}
	if (envelope.op == OP_EVENT) {
		partition->at_event = true;
		partition->event_id = node_int(envelope.event, "id");
		partition->event_reach = node_int(envelope.event, "partitions");
		if (!has_turn(partition))
			return VERDICT_TAKEN;
	}
	enum verdict verdict = translate(stream, partition, &envelope, batch, err);
	if (verdict != VERDICT_TAKEN)
		return verdict == VERDICT_LATER ? verdict : (enum verdict)blame(partition, err);
	stream->time_ms = envelope.time_ms ? envelope.time_ms : stream->time_ms;
	if (envelope.op == OP_EVENT) {
		pass_event(partition, &envelope);
	} else {
		cursor_pass(partition, &envelope);
		pass_head(partition);
	}
	return batch->events.count > 0 ? VERDICT_LATER : VERDICT_TAKEN;
}

static enum verdict take_turn(
    struct kafka_stream *stream, struct partition *partition, struct batch *batch, size_t *taken, struct error *err)
{
	for (int i = 0; i < MESSAGES_PER_TURN; i++, ++*taken) {
		if (!fetch(stream, partition, err))
			return VERDICT_FAILED;
		if (partition->head == NULL || (partition->at_event && !has_turn(partition)))
			break;
		if (partition->head->offset + !partition->head->err > partition->limit) {
			partition->next = MAX(partition->next, partition->limit);
			break;
		}
		enum verdict verdict = take_head(stream, partition, batch, err);
		if (verdict != VERDICT_TAKEN)
			return verdict;
		if ((batch->behind = batch_size(batch) >= BATCH_BYTES))
			return VERDICT_LATER;
	}
	return VERDICT_TAKEN;
}

static bool fill(struct kafka_stream *stream, struct batch *batch, struct error *err)
{
	size_t taken = 0;
	for (int64_t until = clock_ms() + MOST_WAIT_MS, left = MOST_WAIT_MS; left > 0; left = until - clock_ms()) {
		size_t before = taken;
		for (size_t i = 0; i < stream->partitions.count; i++) {
			struct partition *partition =
			    &stream->partitions.items[stream->turn++ % stream->partitions.count];
			enum verdict verdict = take_turn(stream, partition, batch, &taken, err);
			if (verdict != VERDICT_TAKEN)
				return verdict == VERDICT_LATER;
		}
		if (taken == before && taken > 0)
			break;
		if (!await_messages(stream, taken ? 0 : (int)left, err))
			return false;
	}
	return true;
}

static bool read_batch(struct stream *base, struct batch *batch, const struct position *until, struct error *err)
{
	struct kafka_stream *stream = container_of(base, struct kafka_stream, base);
	const struct share *share = stream->share;
	if (share->whole->member != NULL && (!share->mine || share->layout != share->session_layout))
		return error_set(err, ERROR_AGAIN, "the share's topics, or its agent, changed");
	cursor_limit(stream, until);
	if (!fill(stream, batch, err))
		return false;
	if (batch->changes.count == 0 && !share->whole->troubled)
		stream->time_ms = clock_wall_ms();
	cursor_save(stream, &batch->end);
	return true;
}

/* Sets `*table` from the partition's first message that has one, if any does. The stream will report bad ones. */
static bool peek_partition(
    struct kafka_stream *stream, struct partition *partition, struct table **table, struct error *err)
{
	for (int64_t heard_ms = clock_ms(); *table == NULL; drop_head(partition), heard_ms = clock_ms()) {
		struct envelope envelope;
		struct error unreadable;
		while (partition->head == NULL) {
			if (!fetch(stream, partition, err) ||
			    (partition->head == NULL && !await_messages(stream, MOST_WAIT_MS, err)))
				return false;
			if (clock_ms() - heard_ms > PEEK_PATIENCE_MS)
				return kafka_fail(
				    stream->kafka, RD_KAFKA_RESP_ERR__TIMED_OUT, "fetch messages", err);
		}
		if (partition->head->err)
			break;
		arena_free(&stream->scratch);
		if (!envelope_read(
		        &envelope, partition->head, stream->share->whole, &stream->scratch, &unreadable) ||
		    envelope.op == OP_NONE)
			continue;
		/* Its name may be enough to find the marks, which hold its definition. */
		if ((*table = translate_table(stream, partition, &envelope, &unreadable)) == NULL) {
			*table = table_new(envelope.database, envelope.schema, envelope.name);
			table_add_column(*table, "unknown")->type.kind = TYPE_TEXT;
		}
	}
	return true;
}

bool kafka_stream_peek(struct kafka_stream *stream, struct listing *listing, struct error *err)
{
	VEC_FOREACH (partition, &stream->partitions) {
		struct topic *topic = (struct topic *)partition->topic;
		struct table *table = NULL;
		if (!topic->has_table && !peek_partition(stream, partition, &table, err))
			return false;
		topic->has_table |= table != NULL;
		if (table != NULL)
			VEC_PUSH(listing, (struct listed_table){ .table = table });
	}
	return true;
}

void kafka_stream_close(struct stream *base)
{
	struct kafka_stream *stream = container_of(base, struct kafka_stream, base);
	VEC_FOREACH (partition, &stream->partitions) {
		drop_head(partition);
		if (partition->queue != NULL) {
			rd_kafka_queue_io_event_enable(partition->queue, -1, NULL, 0);
			rd_kafka_queue_destroy(partition->queue);
		}
	}
	kafka_close(stream->kafka);
	VEC_FREE(&stream->partitions);
	map_free(&stream->tables, known_free);
	arena_free(&stream->arena);
	arena_free(&stream->scratch);
	free(stream);
}

struct kafka_stream *kafka_stream_new(struct share *share, struct error *err)
{
	static const struct stream_ops ops = { .read = read_batch, .close = kafka_stream_close };
	static const char *const presets[] = { "queued.max.messages.kbytes", "16384", "fetch.wait.max.ms", "100",
		NULL };
	const char *const fixed[] = { "group.id", share->whole->config.group, "enable.auto.commit", "false",
		"enable.partition.eof", "true", "auto.offset.reset", "error", NULL };
	struct kafka *kafka = kafka_open(RD_KAFKA_CONSUMER, share->whole->properties, presets, fixed, err);
	if (kafka == NULL)
		return NULL;
	struct kafka_stream *stream = NEW(struct kafka_stream);
	*stream = (struct kafka_stream){ { &ops }, share, &share->whole->config, .kafka = kafka };
	VEC_FOREACH (topic, &share->topics)
		for (int i = 0; i < topic->partitions; i++)
			VEC_PUSH(&stream->partitions,
			    (struct partition){
			        topic, i, .label = arena_printf(&stream->arena, "%s:%d", topic->name, i) });
	return stream;
}

void kafka_stream_start(struct kafka_stream *stream)
{
	rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)stream->partitions.count);
	VEC_FOREACH (partition, &stream->partitions) {
		partition->queue =
		    rd_kafka_queue_get_partition(stream->kafka->handle, partition->topic->name, partition->number);
		rd_kafka_queue_forward(partition->queue, NULL);
		rd_kafka_queue_io_event_enable(partition->queue, stream->kafka->wake[1], "", 1);
		rd_kafka_topic_partition_list_add(list, partition->topic->name, partition->number)->offset =
		    partition->next ? partition->next : RD_KAFKA_OFFSET_BEGINNING;
	}
	rd_kafka_assign(stream->kafka->handle, list);
	rd_kafka_topic_partition_list_destroy(list);
}
