/* From a message to changes and table events. */
#include "cdc/kafka/reader.h"
#include "lib/encode.h"
#include "lib/json.h"

struct reading {
	struct kafka_stream *stream;
	const struct partition *partition;
	const struct envelope *envelope;
	struct known_table *known;
	struct batch *batch;
	struct error *err;
};

void known_free(void *arg)
{
	struct known_table *known = arg;
	table_unref(known->table);
	free(known->topic);
	free(known->codecs);
	free(known);
}

struct known_table *known_set(struct kafka_stream *stream, const struct table *table, const char *topic)
{
	struct known_table *known = NEW(struct known_table);
	*known = (struct known_table){ table_ref(table), xstrdup(topic),
		.codecs = xcalloc(table->column_count + 1, sizeof(enum codec)) };
	for (size_t i = 0; i < table->column_count; i++)
		known->codecs[i] = connect_codec(&table->columns[i].type);
	struct known_table *former = map_put(&stream->tables, table->path, known);
	if (former != NULL) {
		known->event_id = former->event_id;
		known->copying = former->copying;
		known_free(former);
	}
	return known;
}

static bool is_declared(const struct table *table)
{
	return text_equal(table->source_note, DECLARED);
}

/* Values that may go into SQL unquoted are held to the signs that their types use. */
static bool is_sound(const struct type *type, struct slice text)
{
	bool number = type->kind >= TYPE_BOOLEAN && type->kind <= TYPE_DOUBLE;
	const char *signs = type->kind == TYPE_BOOLEAN || type->kind == TYPE_BIT ? "01"
	    : number                                                             ? "0123456789+-.eE"
	    : type->kind >= TYPE_DATE && type->kind <= TYPE_ZONED                ? "0123456789+-.: BCinfty"
	                                                                         : NULL;
	if (number && type->kind >= TYPE_DECIMAL &&
	    (!strcmp(text.ptr, "NaN") || !strcmp(text.ptr + (text.ptr[0] == '-'), "Infinity")))
		return true;
	return signs == NULL || (strspn(text.ptr, signs) == text.len && (text.len > 0 || type->kind == TYPE_BIT));
}

static bool read_hex(const struct node *node, const struct type *type, struct value *value, struct arena *arena)
{
	if (node == NULL || node->text == NULL) {
		*value = (struct value){ .state = VALUE_NULL };
		return true;
	}
	char *bytes = arena_zero(arena, node->len / 2 + 1);
	*value = value_of(bytes, node->len / 2);
	return hex_decode(bytes, (struct slice){ node->text, node->len }) && is_sound(type, value_slice(*value));
}

/* Rows that cross between partitions can pass each other, so there only the key is still unique at every moment. */
static struct table *announced_table(const struct partition *partition, const struct node *event, struct error *err)
{
	struct table *table = table_load(node_get(event, "table"), err);
	if (table == NULL)
		return NULL;
	table->source_note = DECLARED;
	for (size_t i = 0;
	     partition->topic->partitions > 1 && table->primary_key.count > 0 && i < table->index_count; i++)
		table->indexes[i].unique = false;
	for (struct column *column = table->columns; column < table->columns + table->column_count; column++) {
		if (!read_hex(node_get(node_get(event, "fills"), column->name), &column->type, &column->fill,
		        &table->arena)) {
			error_set(err, ERROR_PERMANENT, "the fill of column \"%s\" is malformed", column->name);
			table_unref(table);
			return NULL;
		}
	}
	return table;
}

static struct slice key_of(const struct partition *partition)
{
	return (struct slice){ partition->head->key, partition->head->key_len };
}

struct table *translate_table(const struct kafka_stream *stream, const struct partition *partition,
    const struct envelope *envelope, struct error *err)
{
	const struct table *declared = stream->share->whole->declared;
	enum codec *codecs = NULL;
	if (envelope->op == OP_EVENT)
		return announced_table(partition, envelope->event, err);
	if (declared == NULL || envelope->connect_schema.len > 0) {
		struct table *table =
		    infer_table(envelope, key_of(partition), NULL, false, REPLACED_FAILS, &codecs, err);
		free(codecs);
		return table;
	}
	struct table *table = table_clone(declared);
	table_set_name(table, envelope->database, envelope->schema, envelope->name);
	table->source_note = DECLARED;
	table->whole_before = !envelope->from_postgres;
	table->only_inserts = false;
	return table;
}

/* Takes the reference to `table`, which is NULL for a drop. */
static void add_event(struct reading *r, enum table_event_kind kind, struct table *table)
{
	batch_add_event(r->batch, kind, r->known ? r->known->table : NULL, table, NULL);
	if (table == NULL)
		known_free(map_remove(&r->stream->tables, r->envelope->path));
	r->known = table ? known_set(r->stream, table, r->partition->topic->name) : NULL;
	table_unref(table);
}

static enum verdict create_table(struct reading *r)
{
	/* The marks are found through the tables that describe() lists, and this topic gave it none. */
	if (!r->partition->topic->has_table)
		return error_set(r->err, ERROR_AGAIN, "a topic got its first table");
	if (r->batch->changes.count > 0)
		return VERDICT_LATER;
	struct table *table = translate_table(r->stream, r->partition, r->envelope, r->err);
	if (table == NULL)
		return VERDICT_FAILED;
	add_event(r, TABLE_CREATED, table);
	return VERDICT_LATER;
}

static void add_change(struct reading *r, struct change change)
{
	change.table = r->known->table;
	change.time_ms = r->envelope->time_ms;
	VEC_PUSH(&r->batch->changes, change);
}

static bool add_cascade(struct reading *r)
{
	const struct node *event = r->envelope->event, *children = node_get(event, "children");
	const struct table *table = r->known->table;
	uint64_t number = (uint64_t)node_int(event, "foreign_key");
	struct value *rows[2] = { NULL, NULL };
	for (size_t i = 0; children != NULL && i < children->count; i++) {
		const char *path = children->items[i]->text ? children->items[i]->text : "";
		const struct known_table *child = map_get(&r->stream->tables, path);
		if (child == NULL || strcmp(child->topic, r->known->topic) != 0) {
			error_set(r->err, ERROR_PERMANENT,
			    "a cascade goes on from \"%s\" to \"%s\", which is in another topic", table->path,
			    path);
			return error_hint(r->err, "Send the tables of a chain of cascades to one topic.");
		}
	}
	bool ok = number < table->foreign_key_count && node_get(event, "before") != NULL;
	for (int after = 0; ok && after < 2; after++) {
		const struct node *list = node_get(event, after ? "after" : "before");
		const struct key *key = &table->foreign_keys[number].key;
		rows[after] = list ? ARENA_NEW(&r->batch->arena, struct value, key->count) : NULL;
		for (size_t i = 0; ok && list != NULL && i < key->count; i++)
			ok = i < list->count &&
			    read_hex(list->items[i], &table->columns[key->columns[i]].type, &rows[after][i],
			        &r->batch->arena);
	}
	if (ok)
		add_change(r,
		    (struct change){ .kind = CHANGE_CASCADE,
		        .before = rows[0],
		        .after = rows[1],
		        .foreign_key = (uint16_t)number });
	return ok || error_set(r->err, ERROR_PERMANENT, "its cascade is malformed");
}

/* For events that bring a definition. One that starts the table afresh in another shape takes the old one away. */
static enum verdict redefine(struct reading *r, bool afresh)
{
	struct arena *arena = &r->stream->scratch;
	struct table *table = announced_table(r->partition, r->envelope->event, r->err);
	if (table == NULL)
		return VERDICT_FAILED;
	bool same = !strcmp(
	    json_text(arena, table_save(arena, table)), json_text(arena, table_save(arena, r->known->table)));
	if (!same && !afresh && is_declared(r->known->table) && r->batch->changes.count == 0) {
		add_event(r, TABLE_ALTERED, table);
		return VERDICT_TAKEN;
	}
	table_unref(table);
	if (same && afresh)
		add_change(r, (struct change){ .kind = CHANGE_TRUNCATE });
	if (same || (!afresh && !is_declared(r->known->table)))
		return VERDICT_TAKEN;
	if (afresh && r->batch->changes.count == 0)
		add_event(r, TABLE_DROPPED, NULL);
	return VERDICT_LATER;
}

static enum verdict take_event(struct reading *r)
{
	const char *name = node_text(r->envelope->event, "event");
	bool copies = text_equal(name, "copy"), afresh = copies || text_equal(name, "create"),
	     drops = text_equal(name, "drop");
	enum verdict verdict = VERDICT_TAKEN;
	if (drops && r->known != NULL && r->batch->changes.count > 0)
		return VERDICT_LATER;
	if (drops && r->known != NULL)
		add_event(r, TABLE_DROPPED, NULL);
	if (drops)
		return VERDICT_TAKEN;
	if (r->known == NULL && ((verdict = create_table(r)) == VERDICT_FAILED || r->known == NULL || !afresh))
		return verdict;
	if (verdict == VERDICT_LATER || (!afresh && r->known->copying != r->envelope->of_copy))
		verdict = VERDICT_TAKEN;
	else if (afresh || text_equal(name, "alter"))
		verdict = redefine(r, afresh);
	else if (text_equal(name, "truncate"))
		add_change(r, (struct change){ .kind = CHANGE_TRUNCATE });
	else if (text_equal(name, "cascade"))
		verdict = add_cascade(r) ? VERDICT_TAKEN : VERDICT_FAILED;
	else if (text_equal(name, "copied"))
		r->known->copying = false;
	else
		return error_set(r->err, ERROR_PERMANENT, "its event is from a newer st-agent");
	if (verdict == VERDICT_TAKEN) {
		r->known->event_id = node_int(r->envelope->event, "id");
		r->known->copying = afresh ? copies : r->known->copying;
	}
	return verdict;
}

static enum verdict follow_schema(struct reading *r)
{
	struct slice schema = r->envelope->connect_schema;
	if (is_declared(r->known->table) || schema.len == 0 || r->envelope->op == OP_TRUNCATE)
		return VERDICT_TAKEN;
	uint64_t hash = hash_bytes(schema.ptr, schema.len, 0);
	if (hash == r->known->schema_hash)
		return VERDICT_TAKEN;
	if (r->batch->changes.count > 0)
		return VERDICT_LATER;
	enum codec *codecs;
	struct table *table = infer_table(r->envelope, key_of(r->partition), r->known->table,
	    r->partition->topic->partitions > 1, r->stream->config->replaced, &codecs, r->err);
	if (table == NULL) {
		free(codecs);
		return VERDICT_FAILED;
	}
	if (table != r->known->table)
		add_event(r, TABLE_ALTERED, table);
	else
		table_unref(table);
	free(r->known->codecs);
	r->known->codecs = codecs;
	r->known->schema_hash = hash;
	return r->batch->events.count ? VERDICT_LATER : VERDICT_TAKEN;
}

static bool read_text(const struct node *node, const struct type *type, struct value *value, struct arena *arena)
{
	*value = value_of(arena_strndup(arena, node->text, node->len), node->len);
	return is_sound(type, value_slice(*value));
}

static bool read_latin1(const struct node *node, struct value *value, struct arena *arena)
{
	char *bytes = arena_alloc(arena, node->len + 1), *end = bytes;
	for (size_t i = 0; i < node->len; i++) {
		unsigned char lead = (unsigned char)node->text[i];
		if (lead > 0xc3)
			return false;
		*end++ = (char)(lead < 0x80 ? lead : lead << 6 | (node->text[++i] & 0x3f));
	}
	*value = value_of(bytes, (size_t)(end - bytes));
	return true;
}

static bool read_labels(const struct node *list, struct value *value, struct arena *arena)
{
	const char *text = "";
	for (size_t i = 0; i < list->count && i < 64; i++)
		text = arena_printf(
		    arena, "%s%s%s", text, i ? "," : "", list->items[i]->text ? list->items[i]->text : "");
	*value = value_of(text, strlen(text));
	return list->count <= 64;
}

static bool read_value(const struct reading *r, size_t column, const struct node *node, struct value *value)
{
	const struct type *type = &r->known->table->columns[column].type;
	struct arena *arena = &r->batch->arena;
	int format = r->stream->config->format;
	bool binary = type->kind == TYPE_BYTES || type->kind == TYPE_GEOMETRY;
	if (format == MESSAGE_DEBEZIUM) {
		bool ok = connect_read(node, type, r->known->codecs[column], value, arena);
		if (ok && r->envelope->op == OP_UPDATE && slice_equal(value_slice(*value), SLICE(UNAVAILABLE)))
			*value = (struct value){ .state = VALUE_ABSENT };
		return ok;
	}
	if (format == MESSAGE_CANAL && binary && node->kind == NODE_STRING)
		return read_latin1(node, value, arena);
	if (type->kind == TYPE_SET && node->kind == NODE_LIST)
		return read_labels(node, value, arena);
	return (format != MESSAGE_JSON && node->kind == NODE_STRING && !binary &&
	           read_text(node, type, value, arena)) ||
	    connect_read(node, type, CODEC_PLAIN, value, arena);
}

/* A column that `object` lacks gets its value from `base`, if any, and is otherwise `lacking`. */
static struct value *read_row(const struct reading *r, const struct node *object, const char *image,
    const struct value *base, enum value_state lacking)
{
	const struct table *table = r->known->table;
	struct value *row = batch_row(r->batch, table);
	if (object->kind != NODE_OBJECT) {
		error_set(r->err, ERROR_PERMANENT, "its row is no object");
		return NULL;
	}
	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];
		const struct node *node = i < object->count && !strcmp(object->items[i]->key, column->name)
		    ? object->items[i]
		    : node_get(object, column->name);
		const struct node *exact = r->envelope->exact
		    ? node_get(r->envelope->exact, arena_printf(&r->stream->scratch, "%s.%s", image, column->name))
		    : NULL;
		row[i] = node ? (struct value){ .state = VALUE_NULL }
		    : base    ? base[i]
		              : (struct value){ .state = lacking };
		if (exact && exact->text
		        ? read_text(exact, &column->type, &row[i], &r->batch->arena)
		        : node == NULL || node->kind == NODE_NULL || read_value(r, i, node, &row[i]))
			continue;
		error_set(r->err, ERROR_PERMANENT, "column \"%s\" of \"%s\" holds no %s", column->name, table->path,
		    type_kind_name(column->type.kind));
		return NULL;
	}
	return row;
}

static bool add_row(struct reading *r, const struct node *before, const struct node *after)
{
	const struct table *table = r->known->table;
	bool updates = r->envelope->op == OP_UPDATE,
	     sparse = updates && r->stream->config->format != MESSAGE_DEBEZIUM;
	struct change change = { .kind = updates   ? CHANGE_UPDATE
		    : r->envelope->op == OP_INSERT ? CHANGE_INSERT
		                                   : CHANGE_DELETE,
		.flags = table->identity.count ? CHANGE_UNSURE : 0 };
	if (change.kind != CHANGE_DELETE &&
	    (change.after = read_row(r, after, "after", NULL, sparse ? VALUE_ABSENT : VALUE_NULL)) == NULL)
		return false;
	if (change.kind != CHANGE_INSERT && before != NULL &&
	    (change.before = read_row(r, before, "before", sparse ? change.after : NULL, VALUE_NULL)) == NULL)
		return false;
	if (updates && before == NULL && table->identity.count == 0)
		return error_set(
		    r->err, ERROR_PERMANENT, "table \"%s\" has no key, and the update has no old row", table->path);
	for (size_t i = 0;
	     change.before != NULL && !table->whole_before && table->identity.count > 0 && i < table->column_count;
	     i++)
		if (!key_has(&table->identity, i))
			change.before[i] = (struct value){ .state = VALUE_ABSENT };
	add_change(r, change);
	return true;
}

static bool add_rows(struct reading *r)
{
	const struct node *before = r->envelope->before, *after = r->envelope->after,
	                  *list = after ? after : before;
	if (r->stream->config->format != MESSAGE_CANAL || list->kind != NODE_LIST)
		return add_row(r, before, after);
	for (size_t i = 0; i < list->count; i++)
		if (!add_row(
		        r, before && i < before->count ? before->items[i] : NULL, after ? after->items[i] : NULL))
			return false;
	return true;
}

enum verdict translate(struct kafka_stream *stream, const struct partition *partition,
    const struct envelope *envelope, struct batch *batch, struct error *err)
{
	struct reading r = { stream, partition, envelope, map_get(&stream->tables, envelope->path), batch, err };
	if (envelope->op == OP_EVENT)
		return take_event(&r);
	if (r.known == NULL)
		return envelope->op == OP_TRUNCATE ? VERDICT_TAKEN : create_table(&r);
	if (r.known->event_id != 0 && r.known->copying != envelope->of_copy && is_declared(r.known->table))
		return VERDICT_TAKEN;
	enum verdict verdict = follow_schema(&r);
	if (verdict != VERDICT_TAKEN)
		return verdict;
	if (envelope->op != OP_TRUNCATE)
		return add_rows(&r) ? VERDICT_TAKEN : VERDICT_FAILED;
	if (partition->topic->partitions > 1) {
		error_set(err, ERROR_PERMANENT,
		    "it truncates \"%s\", and nothing says which rows of the other partitions came first",
		    envelope->path);
		return error_hint(err, "Give the topic one partition.");
	}
	add_change(&r, (struct change){ .kind = CHANGE_TRUNCATE });
	return VERDICT_TAKEN;
}
