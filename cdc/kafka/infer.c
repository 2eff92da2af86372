/*
 * A table from the schemas in Debezium's messages. Columns go by name. Where a topic has several partitions, an old
 * schema can follow a new one, so there no column is dropped.
 */
#include "cdc/kafka/reader.h"
#include "lib/json.h"
#include "transform/widen.h"

enum { MOST_COLUMNS = 4096 };

static const struct node *row_fields(struct slice schema, struct arena *arena, struct error *err)
{
	const struct node *parts = schema.len ? node_get(json_parse(arena, schema, NULL, err), "fields") : NULL;
	for (size_t i = 0; parts != NULL && i < parts->count; i++) {
		const struct node *fields = node_get(parts->items[i], "fields");
		bool sound = text_equal(node_text(parts->items[i], "field"), "after") && fields &&
		    fields->count > 0 && fields->count <= MOST_COLUMNS;
		for (size_t at = 0; sound && at < fields->count; at++)
			sound = node_text(fields->items[at], "field") != NULL;
		if (sound)
			return fields;
	}
	error_set(err, ERROR_PERMANENT, "nothing says what columns its table has");
	error_hint(err,
	    "Give the source a schema, have the producer include one, or run \"st-agent resync\" on the job that "
	    "fills the topic.");
	return NULL;
}

static bool has_field(const struct node *fields, const char *name)
{
	for (size_t i = 0; i < fields->count; i++)
		if (strcmp(node_text(fields->items[i], "field"), name) == 0)
			return true;
	return false;
}

/* The old column that a field goes on from, or -1; -2 if the job must say. */
static int forerunner(
    const struct table *old, const struct node *fields, size_t at, int replaced, struct error *err)
{
	const char *name = node_text(fields->items[at], "field");
	int found = old ? table_find_column(old, name) : -1;
	if (found >= 0 || old == NULL || at >= old->column_count || has_field(fields, old->columns[at].name) ||
	    replaced == REPLACED_IS_NEW)
		return found;
	if (replaced == REPLACED_IS_RENAME)
		return (int)at;
	error_set(err, ERROR_PERMANENT,
	    "column \"%s\" of \"%s\" gave way to \"%s\", and the message does not say how", old->columns[at].name,
	    old->path, name);
	error_hint(err, "Set replaced_column to rename or to drop_and_add.");
	return -2;
}

static void read_key(struct table *table, struct slice key, struct arena *arena)
{
	struct error unusable;
	const struct node *parsed = key.len ? json_parse(arena, key, NULL, &unusable) : NULL;
	const struct node *row =
	    node_get(parsed, "schema") && node_get(parsed, "payload") ? node_get(parsed, "payload") : parsed;
	table->primary_key.columns = ARENA_NEW(&table->arena, uint16_t, row ? row->count : 0);
	for (size_t i = 0; row != NULL && row->kind == NODE_OBJECT && i < row->count; i++) {
		int column = table_find_column(table, row->items[i]->key);
		if (column >= 0) {
			table->primary_key.columns[table->primary_key.count++] = (uint16_t)column;
			table->columns[column].not_null = true;
		}
	}
	table->identity = table->primary_key;
}

static bool add_columns(struct table *table, const struct node *fields, const struct table *old, int replaced,
    enum codec *codecs, struct error *err)
{
	/* A column's id is never used again, so the note keeps the highest. */
	uint32_t highest = old && old->source_note ? (uint32_t)strtoul(old->source_note, NULL, 10) : 0;
	for (size_t i = 0; i < fields->count; i++) {
		const struct node *field = fields->items[i], *preset = node_get(field, "default");
		int was = forerunner(old, fields, i, replaced, err);
		if (was < -1)
			return false;
		struct column *column = table_add_column(table, node_text(field, "field"));
		codecs[i] = connect_read_type(field, &column->type, &table->arena);
		column->id = was >= 0 ? old->columns[was].id : ++highest;
		if (was >= 0 && !type_equal(&column->type, &old->columns[was].type)) {
			struct type wide = widen(&old->columns[was].type, &column->type, false);
			column->type = type_copy(&table->arena, &wide);
		}
		if (was < 0 && old != NULL && preset != NULL && preset->kind != NODE_NULL &&
		    !connect_read(preset, &column->type, codecs[i], &column->fill, &table->arena))
			return error_set(
			    err, ERROR_PERMANENT, "the default of column \"%s\" is malformed", column->name);
	}
	table->source_note = arena_printf(&table->arena, "%u", highest);
	return true;
}

static bool is_same(const struct table *a, const struct table *b, struct arena *arena)
{
	return strcmp(json_text(arena, table_save(arena, a)), json_text(arena, table_save(arena, b))) == 0;
}

struct table *infer_table(const struct envelope *envelope, struct slice key, const struct table *old, bool spread,
    int replaced, enum codec **codecs, struct error *err)
{
	struct arena arena = { 0 };
	const struct node *fields = row_fields(envelope->connect_schema, &arena, err);
	struct table *table = table_new(envelope->database, envelope->schema, envelope->name);
	*codecs = xcalloc((fields ? fields->count : 1) + (old ? old->column_count : 0), sizeof **codecs);
	bool ok = fields != NULL &&
	    add_columns(table, fields, old, spread && replaced == REPLACED_IS_RENAME ? REPLACED_FAILS : replaced,
	        *codecs, err);
	for (size_t i = 0; ok && spread && old != NULL && i < old->column_count; i++)
		if (!has_field(fields, old->columns[i].name))
			*table_add_column(table, "") = column_copy(&table->arena, &old->columns[i]);
	if (ok)
		read_key(table, key, &arena);
	table->whole_before = !envelope->from_postgres || table->identity.count == 0;
	if (!ok || (old != NULL && is_same(table, old, &arena))) {
		table_unref(table);
		table = ok ? table_ref(old) : NULL;
	}
	arena_free(&arena);
	return table;
}
