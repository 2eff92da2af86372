#include "cdc/kafka/reader.h"
#include "lib/json.h"

#include <inttypes.h>

/* label -> int64_t */
static void read_offsets(struct map *offsets, const struct position *position, struct arena *arena)
{
	for (char *rest = arena_strdup(arena, position->text), *item; (item = strsep(&rest, ",")) != NULL;) {
		char *colon = strrchr(item, ':');
		if (colon == NULL)
			continue;
		int64_t offset = strtoll(colon + 1, NULL, 10);
		*colon = '\0';
		map_put(offsets, item, arena_copy(arena, &offset, sizeof offset));
	}
}

static int64_t offset_in(const struct map *offsets, const char *label)
{
	const int64_t *offset = map_get(offsets, label);
	return offset ? *offset : 0;
}

bool cursor_contains(const struct position *outer, const struct position *inner)
{
	struct arena arena = { 0 };
	struct map far = { 0 }, near = { 0 };
	bool contains = true;
	read_offsets(&far, outer, &arena);
	read_offsets(&near, inner, &arena);
	MAP_FOREACH (it, &near)
		contains &= *(int64_t *)it.value <= offset_in(&far, it.key);
	map_free(&far, NULL);
	map_free(&near, NULL);
	arena_free(&arena);
	return contains;
}

void cursor_limit(struct kafka_stream *stream, const struct position *until)
{
	struct map offsets = { 0 };
	if (until != NULL)
		read_offsets(&offsets, until, &stream->scratch);
	VEC_FOREACH (partition, &stream->partitions)
		partition->limit = until ? offset_in(&offsets, partition->label) : INT64_MAX;
	map_free(&offsets, NULL);
}

void cursor_save(const struct kafka_stream *stream, struct position *position)
{
	struct arena arena = { 0 };
	struct buf text = { 0 };
	struct node *note = node_new(&arena, NODE_OBJECT),
	            *tables = node_add(&arena, note, "tables", node_new(&arena, NODE_OBJECT));
	node_add_int(&arena, note, "shares", stream->config->shares);
	VEC_FOREACH (partition, &stream->partitions) {
		struct node *last = node_add(&arena, note, partition->label, node_new(&arena, NODE_OBJECT));
		buf_printf(&text, "%s%s:%" PRId64, text.len ? "," : "", partition->label, partition->next);
		node_add_int(&arena, last, "log", partition->last.log);
		node_add_int(&arena, last, "major", partition->last.major);
		node_add_int(&arena, last, "minor", partition->last.minor);
		node_add_int(&arena, last, "time_ms", partition->last.time_ms);
		node_add_int(&arena, last, "ties", partition->last.ties);
		node_add_int(&arena, last, "skips", partition->ties_to_skip);
	}
	MAP_FOREACH (it, &stream->tables) {
		const struct known_table *known = it.value;
		struct node *saved = node_add(&arena, tables, it.key, node_new(&arena, NODE_OBJECT));
		node_add_text(&arena, saved, "topic", known->topic);
		node_add_int(&arena, saved, "event", known->event_id);
		node_add_bool(&arena, saved, "copying", known->copying);
	}
	position_set(position,
	    &(struct position){ text.len ? buf_string(&text) : "start", .note = json_text(&arena, note),
	        .time_ms = stream->time_ms });
	buf_free(&text);
	arena_free(&arena);
}

/* What a copy does for other sources: the marks no longer vouch for the table's target, so it is built again. */
static bool rewind_topic(
    struct kafka_stream *stream, const struct node *tables, const struct node *lost, struct error *err)
{
	const char *topic = node_text(lost, "topic");
	bool possible = true;
	for (size_t i = 0; i < tables->count; i++)
		possible &= tables->items[i] == lost || !text_equal(node_text(tables->items[i], "topic"), topic);
	VEC_FOREACH (partition, &stream->partitions) {
		int64_t bounds[2];
		if (!text_equal(partition->topic->name, topic))
			continue;
		if (!kafka_bounds(stream->kafka, topic, partition->number, bounds, err))
			return false;
		if (!possible || bounds[0] > 0) {
			error_set(err, ERROR_PERMANENT,
			    "table \"%s\" must be built again, which topic \"%s\" cannot do alone", lost->key,
			    topic);
			return error_hint(err,
			    "Run \"st-agent resync\" on the job that fills the topic, then \"st-agent remove\" on "
			    "this one, and give its sink data_save_mode = DROP_DATA.");
		}
		partition->next = partition->ties_to_skip = 0;
		partition->last = (struct origin){ 0 };
	}
	return true;
}

static bool load_tables(
    struct kafka_stream *stream, const struct node *saved, const struct tables *tables, struct error *err)
{
	VEC_FOREACH (table, tables) {
		const struct node *state = node_get(saved, (*table)->path);
		struct known_table *known = known_set(stream, *table, state ? node_text(state, "topic") : "");
		known->event_id = node_int(state, "event");
		known->copying = node_bool(state, "copying");
	}
	for (size_t i = 0; saved != NULL && i < saved->count; i++) {
		const struct node *state = saved->items[i];
		if (map_get(&stream->tables, state->key) == NULL && !rewind_topic(stream, saved, state, err))
			return false;
	}
	return true;
}

bool cursor_load(
    struct kafka_stream *stream, const struct position *position, const struct tables *tables, struct error *err)
{
	struct map offsets = { 0 };
	const struct node *note =
	    json_parse(&stream->scratch, slice_of(position->note ? position->note : "{}"), NULL, err);
	if (note == NULL)
		return false;
	if (note->count > 0 && node_int(note, "shares") != stream->config->shares) {
		error_set(err, ERROR_PERMANENT, "option \"shares\" cannot change once the job has run");
		return error_hint(err, "Set it back to %" PRId64 ".", node_int(note, "shares"));
	}
	read_offsets(&offsets, position, &stream->scratch);
	VEC_FOREACH (partition, &stream->partitions) {
		const struct node *last = node_get(note, partition->label);
		partition->next = offset_in(&offsets, partition->label);
		partition->ties_to_skip = node_int(last, "skips");
		partition->last = (struct origin){ node_int(last, "log"), node_int(last, "major"),
			node_int(last, "minor"), node_int(last, "time_ms"), node_int(last, "ties") };
	}
	map_free(&offsets, NULL);
	stream->time_ms = position->time_ms;
	return load_tables(stream, node_get(note, "tables"), tables, err);
}

static int compare(const struct origin *a, const struct origin *b)
{
	return a->major != b->major ? (a->major < b->major ? -1 : 1)
	                            : (a->minor > b->minor) - (a->minor < b->minor);
}

/*
 * Dropping a new change would lose it, so every doubt speaks for "new": another log, or a later time, as after a
 * log was reset. Where messages tie, they count as repeats only after an earlier one has shown that the producer
 * went back.
 */
bool cursor_repeats(struct partition *partition, const struct envelope *envelope)
{
	const struct origin *origin = &envelope->origin, *last = &partition->last;
	int order = compare(origin, last);
	if (origin->major == 0 || origin->log != last->log || origin->time_ms > last->time_ms || order > 0)
		return false;
	if (order < 0)
		partition->ties_to_skip = last->ties;
	return order < 0 || origin->ties == 0 || (partition->ties_to_skip > 0 && partition->ties_to_skip--);
}

void cursor_pass(struct partition *partition, const struct envelope *envelope)
{
	struct origin last = partition->last;
	if (envelope->origin.major == 0 && !envelope->of_snapshot)
		return;
	partition->last = envelope->origin;
	partition->ties_to_skip = 0;
	if (last.log != envelope->origin.log)
		return;
	partition->last.time_ms = MAX(last.time_ms, envelope->origin.time_ms);
	partition->last.ties += compare(&last, &envelope->origin) == 0 ? last.ties : 0;
}
