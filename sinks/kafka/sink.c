/*
 * Destinations. Under EXACTLY_ONCE the stream has one transactional producer and copies have a second, whose one
 * transaction stays open until the stream's destination commits it with the marks that say the copy is whole.
 */
#include "cdc/row_kind.h"
#include "lib/encode.h"
#include "lib/json.h"
#include "lib/log.h"
#include "sinks/kafka/writer.h"

#include <inttypes.h>

enum { TRANSACTION_MS = 100, SCRATCH_BYTES = 1 << 20 };

struct kafka_dest {
	struct destination base;
	struct kafka_proto *proto;
	struct kafka_outlet *outlet;
	char *owner;
	uint32_t owner_hash;
	struct producer *producer;
	bool claimed, ends_copy;
	struct message message;
	struct buf at;
};

static struct kafka_dest *dest_of(struct destination *base)
{
	return container_of(base, struct kafka_dest, base);
}

static struct kafka_table *table_of(struct sink *sink)
{
	return container_of(sink, struct kafka_table, base);
}

static bool is_exact(const struct kafka_dest *dest)
{
	return dest->proto->config.semantics == EXACTLY_ONCE;
}

static struct destination *open_place(
    struct sink_proto *base, const char *place UNUSED, const char *owner, struct error *err UNUSED)
{
	struct kafka_dest *dest = NEW(struct kafka_dest);
	dest->proto = container_of(base, struct kafka_proto, base);
	dest->owner = xstrdup(owner);
	dest->owner_hash = (uint32_t)hash_bytes(owner, strlen(owner), 0);
	if ((dest->outlet = map_get(&dest->proto->outlets, owner)) == NULL)
		map_put(&dest->proto->outlets, owner, dest->outlet = NEW(struct kafka_outlet));
	dest->outlet->users++;
	return &dest->base;
}

static void drop_loader(struct kafka_outlet *outlet)
{
	struct producer *loader = outlet->loader;
	outlet->loader = NULL;
	outlet->spoiled = outlet->loading > 0;
	producer_close(loader);
}

static void close_place(struct destination *base)
{
	struct kafka_dest *dest = dest_of(base);
	producer_close(dest->producer);
	if (--dest->outlet->users == 0)
		drop_loader(dest->outlet);
	buf_free(&dest->message.key);
	buf_free(&dest->message.value);
	buf_free(&dest->message.exact);
	buf_free(&dest->at);
	arena_free(&dest->message.scratch);
	free(dest->owner);
	free(dest);
}

static struct producer *open_producer(const struct kafka_dest *dest, const char *role, struct error *err)
{
	char *id = is_exact(dest) ? xprintf("%s/%s/%s", dest->proto->config.prefix, dest->owner, role) : NULL;
	struct producer *producer = producer_open(dest->proto, id, err);
	free(id);
	return producer;
}

static struct producer *producer_of(struct kafka_dest *dest, bool for_copy, struct error *err)
{
	struct producer **producer = for_copy && is_exact(dest) ? &dest->outlet->loader : &dest->producer;
	if (*producer == NULL)
		*producer = open_producer(dest, for_copy ? "copy" : "stream", err);
	return *producer;
}

/* Starting a producer ends whatever its forerunner had open, and fences that one off. */
static bool load_marks(struct destination *base, bool claim, struct map *marks, struct error *err)
{
	struct kafka_dest *dest = dest_of(base);
	if (claim && !dest->claimed) {
		const char *topic = dest->proto->config.marks_topic;
		if (producer_of(dest, false, err) == NULL ||
		    !producer_create_topic(dest->producer, topic, true, err) ||
		    producer_topic(dest->producer, topic, false, err) == NULL ||
		    producer_of(dest, true, err) == NULL)
			return false;
		drop_loader(dest->outlet);
		dest->claimed = true;
	}
	return kafka_marks_read(dest->proto, dest->owner, marks, err);
}

static void add_header(rd_kafka_headers_t **headers, const char *name, struct slice value)
{
	if (*headers == NULL)
		*headers = rd_kafka_headers_new(2);
	rd_kafka_header_add(*headers, name, -1, value.ptr, (ssize_t)value.len);
}

static rd_kafka_headers_t *headers_of(const struct kafka_dest *dest, const struct kafka_table *t)
{
	rd_kafka_headers_t *headers = NULL;
	for (size_t i = 0; i < t->headers->count; i++)
		add_header(&headers, t->headers->items[i]->key, slice_of(t->headers->items[i]->text));
	if (t->config.events && dest->at.len > 0)
		add_header(&headers, HEADER_AT, buf_slice(&dest->at));
	if (dest->message.exact.len > 0)
		add_header(&headers, HEADER_EXACT, buf_slice(&dest->message.exact));
	return headers;
}

/* For the next message. Two jobs that read one log number it apart. */
static void locate(
    struct kafka_dest *dest, struct outbound *topic, const struct kafka_table *t, const struct change *change)
{
	dest->at.len = 0;
	if (t->loading != NULL)
		buf_text(&dest->at, AT_COPY);
	if (t->loading != NULL || change == NULL || change->log_offset == 0)
		return;
	topic->number = topic->transaction == change->log_offset ? topic->number + 1 : 0;
	topic->transaction = change->log_offset;
	const int64_t parts[] = { change->log_id ^ dest->owner_hash, (int64_t)change->log_offset,
		(int64_t)topic->number, change->time_ms };
	for (size_t i = 0; i < COUNT(parts); i++) {
		buf_text(&dest->at, i ? " " : "");
		add_number(&dest->at, parts[i]);
	}
}

static struct slice unless_empty(const struct buf *buf)
{
	return buf->len ? buf_slice(buf) : (struct slice){ 0 };
}

static bool broadcast(struct kafka_dest *dest, struct producer *producer, const struct kafka_table *t,
    struct node *event, const struct change *change, struct error *err)
{
	struct message *m = &dest->message;
	struct outbound *topic =
	    producer_topic(producer, t->topic, !text_equal(node_text(event, "event"), "cascade"), err);
	if (topic == NULL)
		return false;
	locate(dest, topic, t, change);
	bool spread = topic->partitions > 1, ok = !spread || producer_flush(producer, err);
	dest->proto->last_event = MAX(dest->proto->last_event + 1, clock_wall_ms() * 1000);
	node_add_int(&m->scratch, event, "id", dest->proto->last_event);
	node_add_int(&m->scratch, event, "partitions", topic->partitions);
	struct slice text = slice_of(json_text(&m->scratch, event));
	for (int partition = 0; ok && partition < topic->partitions; partition++) {
		rd_kafka_headers_t *headers = headers_of(dest, t);
		add_header(&headers, HEADER_EVENT, text);
		ok = producer_send(
		    producer, topic, partition, buf_slice(&m->key), unless_empty(&m->value), headers, err);
	}
	return ok && (!spread || producer_flush(producer, err));
}

/* `event` may be NULL, or hold what this kind of event says besides. */
static bool announce(struct kafka_dest *dest, const struct kafka_table *t, const char *name, struct node *event,
    const struct change *change, struct error *err)
{
	struct kafka_proto *proto = dest->proto;
	struct arena *arena = &dest->message.scratch;
	if (!t->config.events)
		return true;
	struct producer *producer = producer_of(dest, t->loading != NULL, err);
	while (producer != NULL && proto->announcing)
		if (!condition_wait(&proto->announced, FOREVER, err))
			return false;
	if (producer == NULL)
		return false;
	event = event ? event : node_new(arena, NODE_OBJECT);
	node_add_text(arena, event, "event", name);
	node_add_int(arena, event, "version", PROTOCOL_VERSION);
	node_add(arena, event, "table", table_save(arena, t->base.table));
	dest->message.now_ms = clock_wall_ms();
	render_event(&dest->message, t, name);
	proto->announcing = true;
	bool ok = broadcast(dest, producer, t, event, change, err);
	proto->announcing = false;
	condition_signal(&proto->announced);
	return ok;
}

static struct node *hex_node(struct value value, struct arena *arena)
{
	struct buf hex = { 0 };
	if (value.state == VALUE_SET)
		hex_encode(&hex, value_slice(value));
	struct node *node = value.state == VALUE_SET ? node_scalar(arena, NODE_STRING, buf_slice(&hex))
	                                             : node_new(arena, NODE_NULL);
	buf_free(&hex);
	return node;
}

static struct node *describe_cascade(
    const struct kafka_proto *proto, const struct change *change, struct arena *arena)
{
	struct node *event = node_new(arena, NODE_OBJECT),
	            *children = node_add(arena, event, "children", node_new(arena, NODE_LIST));
	node_add_int(arena, event, "foreign_key", change->foreign_key);
	for (int after = 0; after <= (change->after != NULL); after++) {
		struct node *list = node_add(arena, event, after ? "after" : "before", node_new(arena, NODE_LIST));
		for (size_t i = 0; i < change->table->foreign_keys[change->foreign_key].key.count; i++)
			node_add(arena, list, NULL, hex_node((after ? change->after : change->before)[i], arena));
	}
	for (const struct kafka_table *other = proto->tables; other != NULL; other = other->next)
		for (size_t i = 0; i < other->base.table->foreign_key_count; i++) {
			const struct foreign_key *fk = &other->base.table->foreign_keys[i];
			if (text_equal(fk->parent, change->table->path) &&
			    (change->after ? fk->on_update : fk->on_delete) != FOREIGN_NONE)
				node_add_text(arena, children, NULL, other->base.table->path);
		}
	return event;
}

static bool write_rowless(
    struct kafka_dest *dest, struct kafka_table *t, const struct change *change, struct error *err)
{
	bool cascade = change->kind == CHANGE_CASCADE;
	if (!t->config.events && !t->warned)
		log_warning("the topic's format cannot tell of a change table=%s change=%s", change->table->path,
		    cascade ? "cascade" : "TRUNCATE");
	t->warned = true;
	return announce(dest, t, cascade ? "cascade" : "truncate",
	    cascade ? describe_cascade(dest->proto, change, &dest->message.scratch) : NULL, change, err);
}

static int choose_partition(const struct kafka_table *t, const struct outbound *topic, const struct message *m)
{
	const struct names *assigned = &t->config.assigned;
	for (size_t i = 0; i < assigned->count; i++)
		if (memmem(m->value.ptr, m->value.len, assigned->items[i], strlen(assigned->items[i])) != NULL)
			return (int)i;
	if (assigned->count > 0 && assigned->count < (size_t)topic->partitions) {
		const struct buf *hashed = m->key.len ? &m->key : &m->value;
		return (int)(assigned->count +
		    hash_bytes(hashed->ptr, hashed->len, 0) % ((size_t)topic->partitions - assigned->count));
	}
	/* Rows without a key stay in order only in one partition. */
	if (t->config.partition < 0 && t->key.count == 0 && !t->base.table->only_inserts)
		return 0;
	return (int)t->config.partition;
}

static const char *topic_for(
    const struct kafka_table *t, const struct value *row, struct arena *arena, struct error *err)
{
	if (t->topic_column < 0)
		return t->topic;
	struct value name = row[t->topic_column];
	if (name.state == VALUE_SET && topic_is_legal(value_slice(name)))
		return arena_strndup(arena, name.ptr, name.len);
	error_set(err, ERROR_TABLE, "a row's \"%s\" is NULL, or no name for a topic",
	    t->base.table->columns[t->topic_column].name);
	return NULL;
}

static bool send_image(struct kafka_dest *dest, const struct kafka_table *t, const struct change *change,
    struct image image, struct error *err)
{
	struct message *m = &dest->message;
	struct producer *producer = producer_of(dest, t->loading != NULL, err);
	const char *name =
	    producer ? topic_for(t, image.after ? image.after : image.before, &m->scratch, err) : NULL;
	struct outbound *topic = name ? producer_topic(producer, name, false, err) : NULL;
	image.time_ms = change->time_ms ? change->time_ms : m->now_ms;
	if (topic == NULL || !render_message(m, t, image, err))
		return false;
	locate(dest, topic, t, change);
	return producer_send(producer, topic, choose_partition(t, topic, m), unless_empty(&m->key),
	    buf_slice(&m->value), headers_of(dest, t), err);
}

static bool changes_key(const struct kafka_table *t, const struct value *before, const struct value *after)
{
	for (size_t i = 0; i < t->key.count; i++) {
		size_t column = t->key.columns[i];
		if (before[column].state != VALUE_ABSENT && !value_equal(before[column], after[column]))
			return true;
	}
	return false;
}

/* A new key may lead to another partition, so the row leaves the old one by a delete. */
static bool write_row(
    struct kafka_dest *dest, const struct kafka_table *t, const struct change *change, struct error *err)
{
	const struct value *before = change->kind == CHANGE_INSERT ? NULL : change->before;
	const struct value *after = change->after ? change_filled_after(change, &dest->message.scratch) : NULL;
	bool bare = t->config.format < MESSAGE_DEBEZIUM;
	if (change->kind == CHANGE_UPDATE && (before == NULL || !(bare || changes_key(t, before, after))))
		return send_image(dest, t, change, (struct image){ before, after, .op = 'u' }, err);
	return (before == NULL || send_image(dest, t, change, (struct image){ before, .op = 'd' }, err)) &&
	    (after == NULL ||
	        send_image(dest, t, change,
	            (struct image){ NULL, after, .op = change->flags & CHANGE_COPIED ? 'r' : 'c' }, err));
}

static bool write_changes(struct destination *base, const struct change *changes, size_t count, struct error *err)
{
	struct kafka_dest *dest = dest_of(base);
	dest->message.now_ms = clock_wall_ms();
	for (const struct change *change = changes; change < changes + count; change++) {
		bool rowless = change->kind == CHANGE_TRUNCATE || change->kind == CHANGE_CASCADE;
		struct kafka_table *t = table_of(base->culprit = change->sink);
		if (!(rowless ? write_rowless(dest, t, change, err) : write_row(dest, t, change, err)))
			return false;
		if (dest->message.scratch.size > SCRATCH_BYTES)
			arena_free(&dest->message.scratch);
	}
	return true;
}

static bool announce_alter(struct kafka_dest *dest, const struct reshape *step, struct error *err)
{
	struct arena *arena = &dest->message.scratch;
	const struct table *table = step->new->table;
	if (strcmp(step->old->table->path, table->path) != 0 || strcmp(step->old->target, step->new->target) != 0)
		return announce(dest, table_of(step->new), "create", NULL, NULL, err);
	struct node *event = node_new(arena, NODE_OBJECT),
	            *fills = node_add(arena, event, "fills", node_new(arena, NODE_OBJECT));
	for (const struct column *column = table->columns; column < table->columns + table->column_count; column++)
		if (column->fill.state == VALUE_SET)
			node_add(arena, fills, column->name, hex_node(column->fill, arena));
	return announce(dest, table_of(step->new), "alter", event, NULL, err);
}

static bool end_copy(struct kafka_dest *dest, struct kafka_table *t, struct error *err)
{
	bool ok = announce(dest, t, "copied", NULL, NULL, err);
	t->loading->loading--;
	t->loading = NULL;
	dest->ends_copy = true;
	return ok;
}

static bool reshape(struct destination *base, const struct reshape *steps, size_t count, struct error *err)
{
	struct kafka_dest *dest = dest_of(base);
	bool ok = true;
	for (const struct reshape *step = steps; ok && step < steps + count; step++) {
		struct kafka_table *t = table_of(base->culprit = step->new ? step->new : step->old);
		if (step->kind == RESHAPE_LOADED)
			ok = end_copy(dest, t, err);
		else if (step->kind == RESHAPE_ALTER)
			ok = announce_alter(dest, step, err);
		else if (step->kind != RESHAPE_ASIDE)
			ok = announce(dest, t, step->kind == RESHAPE_CREATE ? "create" : "drop", NULL, NULL, err);
	}
	return ok;
}

/* The copy's producer started after the claim, so the stream's first shows that the claim still holds. */
static bool commit_copy(struct kafka_dest *dest, const struct mark *marks, size_t count, struct error *err)
{
	struct kafka_outlet *outlet = dest->outlet;
	const struct mark nothing = { "claim", NULL };
	if (outlet->spoiled || outlet->loading > 0)
		return error_set(err, ERROR_AGAIN, "the copy's transaction holds a table that was given up");
	bool ok = kafka_marks_send(dest->producer, dest->proto, dest->owner, &nothing, 1, err) &&
	    producer_commit(dest->producer, err) &&
	    kafka_marks_send(outlet->loader, dest->proto, dest->owner, marks, count, err) &&
	    producer_commit(outlet->loader, err);
	drop_loader(outlet);
	return ok;
}

static bool commit(struct destination *base, const struct mark *marks, size_t count, struct error *err)
{
	struct kafka_dest *dest = dest_of(base);
	bool ends_copy = dest->ends_copy;
	dest->ends_copy = false;
	arena_free(&dest->message.scratch);
	if (is_exact(dest) && ends_copy)
		return commit_copy(dest, marks, count, err);
	if (dest->outlet->spoiled && dest->outlet->loading == 0)
		drop_loader(dest->outlet);
	return dest->producer == NULL ||
	    (kafka_marks_send(dest->producer, dest->proto, dest->owner, marks, count, err) &&
	        producer_commit(dest->producer, err));
}

/* Each transaction costs a marker in every partition that it touched. */
static int64_t commit_interval(const struct destination *base)
{
	return is_exact(container_of(base, struct kafka_dest, base)) ? TRANSACTION_MS : 0;
}

static bool load_begin(struct destination *base, struct sink *sink, unsigned flags UNUSED, struct error *err)
{
	struct kafka_dest *dest = dest_of(base);
	struct kafka_table *t = table_of(sink);
	if (dest->outlet->spoiled && dest->outlet->loading == 0)
		drop_loader(dest->outlet);
	dest->outlet->loading += t->loading == NULL;
	t->loading = dest->outlet;
	return producer_of(dest, true, err) != NULL && announce(dest, t, "copy", NULL, NULL, err);
}

/* The next rows may come from another destination, and must not overtake these. */
static bool load_end(struct destination *base, struct sink *sink UNUSED, struct error *err)
{
	struct kafka_dest *dest = dest_of(base);
	return dest->producer == NULL || producer_flush(dest->producer, err);
}

static bool plan(struct destination *base, struct sink *sink, struct buf *statements, struct error *err)
{
	struct producer *trial = producer_open(dest_of(base)->proto, NULL, err);
	bool reached = trial != NULL;
	buf_printf(statements, "topic %s\n", sink->target);
	producer_close(trial);
	return reached;
}

static bool marks_are_here(const struct sink_proto *base)
{
	return container_of(base, struct kafka_proto, base)->config.semantics == EXACTLY_ONCE;
}

const struct sink_ops kafka_sink = {
	.name = "Kafka",
	.options = kafka_sink_options,
	.keeps_history = true,
	.marks_await_claim = true,
	.one_writer = true,
	.copies_renamed = true,
	.configure = kafka_sink_configure,
	.instantiate = kafka_instantiate,
	.destroy_sink = kafka_destroy_sink,
	.destroy_proto = kafka_destroy_proto,
	.open = open_place,
	.close = close_place,
	.holds_marks = marks_are_here,
	.load_marks = load_marks,
	.write = write_changes,
	.reshape = reshape,
	.commit = commit,
	.commit_interval = commit_interval,
	.load_begin = load_begin,
	.load_end = load_end,
	.plan = plan,
};
