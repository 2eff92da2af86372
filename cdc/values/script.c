#include "cdc/values/script.h"

#include "cdc/flink_text.h"
#include "cdc/literal.h"
#include "lib/decimal.h"
#include "lib/encode.h"

enum { MAX_COLUMNS = 4096 };

static bool read_cell(const struct column *column, const struct node *node, struct value *value,
    struct arena *arena, struct error *err)
{
	struct decimal exact;
	if (column->type.kind == TYPE_DECIMAL && node != NULL &&
	    decimal_parse((struct slice){ node->text, node->len }, &exact, arena)) {
		struct slice text =
		    decimal_text(decimal_round(exact, column->type.scale, ROUND_HALF_UP, arena), arena);
		*value = value_of(text.ptr, text.len);
		return true;
	}
	if (column->type.kind != TYPE_JSON || node == NULL || node->kind != NODE_STRING)
		return literal_read(node, &column->type, value, arena, err) ||
		    error_detail(err, "It is for column \"%s\".", column->name);
	struct buf text = { 0 };
	bool ok = flink_variant_print(&text, (struct slice){ node->text, node->len }, false);
	*value = value_of(arena_strndup(arena, text.ptr, text.len), text.len);
	buf_free(&text);
	return ok ||
	    node_error(node, err, "the value of column \"%s\" is not JSON, or repeats a key", column->name);
}

struct value *script_row(const struct table *table, const struct node *row, struct arena *arena, struct error *err)
{
	struct value *values = ARENA_NEW(arena, struct value, table->column_count);
	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];
		if (!read_cell(column, node_get(row, column->name), &values[i], arena, err))
			return NULL;
		if (column->not_null && values[i].state == VALUE_NULL) {
			node_error(row, err, "the row has no value for column \"%s\", which is not nullable",
			    column->name);
			return NULL;
		}
	}
	return values;
}

/* A new column is left with the id 0. */
static bool add_column(struct table *table, const struct node *given, const struct table *old, struct error *err)
{
	const char *name = node_text(given, "name"), *type = node_text(given, "type"),
	           *was = node_text(given, "was");
	if (name == NULL || type == NULL || table_find_column(table, name) >= 0)
		return node_error(given, err, "a column needs a \"name\" of its own, and a \"type\"");
	struct column *column = table_add_column(table, name);
	int former = old ? table_find_column(old, was ? was : name) : -1;
	if (!flink_type_parse(type, &column->type, &table->arena))
		return node_error(given, err, "unknown type \"%s\"", type);
	column->id = former >= 0 ? old->columns[former].id : 0;
	column->not_null = text_equal(node_text(given, "nullable"), "false");
	column->comment = arena_strdup(&table->arena, node_text(given, "comment"));
	if (!read_cell(column, node_get(given, "default"), &column->preset, &table->arena, err))
		return false;
	column->fill = old && former < 0 ? column->preset : column->fill;
	return true;
}

/* The highest id so far is kept as the table's note, so that none is used again. */
static void number_columns(struct table *table, const struct table *old)
{
	int64_t last = 0;
	if (old != NULL)
		parse_int(slice_of(old->source_note), &last);
	for (size_t i = 0; i < table->column_count; i++)
		if (table->columns[i].id == 0)
			table->columns[i].id = (uint32_t)++last;
	table->source_note = arena_printf(&table->arena, "%u", (unsigned)last);
}

static bool read_key(struct table *table, const struct node *definition, const struct table *old, struct error *err)
{
	const struct node *names = node_get(definition, "primary_keys");
	size_t count = names ? names->count : old ? old->primary_key.count : 0;
	struct key key = { ARENA_NEW(&table->arena, uint16_t, count), count };
	for (size_t i = 0; i < count; i++) {
		int column = names ? table_find_column(table, names->items[i]->text ? names->items[i]->text : "")
		                   : table_find_column_id(table, old->columns[old->primary_key.columns[i]].id);
		if (column < 0)
			return node_error(
			    names ? names : definition, err, "the table lacks a column of its primary key");
		key.columns[i] = (uint16_t)column;
		table->columns[column].not_null = true;
	}
	table->primary_key = table->identity = key;
	return true;
}

static struct table *named_table(const struct node *definition, struct error *err)
{
	const char *id = node_text(definition, "table");
	char *copy = xstrdup(id ? id : ""), *rest = copy, *parts[3] = { 0 };
	size_t count = 0;
	while (rest != NULL && count < 3 && *(parts[count] = strsep(&rest, ".")) != '\0')
		count++;
	struct table *table = NULL;
	if (rest == NULL && count > 0)
		table = table_new(count > 1 ? parts[0] : NULL, count > 2 ? parts[1] : NULL, parts[count - 1]);
	else
		node_error(definition, err, "\"table\" must be one to three names, with dots between");
	free(copy);
	return table;
}

struct table *script_table(const struct node *definition, const struct table *old, struct error *err)
{
	const struct node *columns = node_get(definition, "columns");
	if (columns == NULL || columns->count == 0 || columns->count > MAX_COLUMNS) {
		node_error(definition, err, "\"columns\" must list from 1 to %d columns", MAX_COLUMNS);
		return NULL;
	}
	struct table *table = old ? table_new(old->database, old->schema, old->name) : named_table(definition, err);
	bool ok = table != NULL;
	for (size_t i = 0; ok && i < columns->count; i++)
		ok = add_column(table, columns->items[i], old, err);
	if (!ok || !read_key(table, definition, old, err)) {
		table_unref(table);
		return NULL;
	}
	number_columns(table, old);
	table->whole_before = true;
	return table;
}
