/* What the server has, and the queries that depend on it. */
#include "lib/task.h"
#include "sinks/clickhouse/house.h"

enum { FIRST_MODERN_VERSION = 23, MUTATION_WAIT_MS = 3600 * 1000, LONGEST_PAUSE_MS = 200 };

bool house_greet(struct house *h, struct error *err)
{
	if (h->greeted)
		return true;
	if (!house_runf(&h->client, err, "SELECT version(), timezone() FORMAT RowBinary"))
		return false;
	struct slice rest = buf_slice(&h->client.answer);
	h->modern = strtol(house_take_text(&rest, &h->scratch), NULL, 10) >= FIRST_MODERN_VERSION;
	h->zone =
	    zone_find(h->proto->config.zone ? h->proto->config.zone : house_take_text(&rest, &h->scratch), err);
	return h->greeted = h->zone != NULL;
}

const char *house_name(struct house *h, const char *name)
{
	return arena_printf(&h->scratch, "%s.%s", house_quoted(&h->scratch, h->database, '`'),
	    house_quoted(&h->scratch, name, '`'));
}

/* From a system table, where the table's name is in column `by`. */
static bool select_about(struct house *h, const char *what, const char *by, const char *name, struct error *err)
{
	return house_runf(&h->client, err, "SELECT %s database = %s AND %s = %s FORMAT RowBinary", what,
	    house_quoted(&h->scratch, h->database, '\''), by, house_quoted(&h->scratch, name, '\''));
}

bool house_exists(struct house *h, const char *name, bool *exists, struct error *err)
{
	bool ok = house_greet(h, err) && select_about(h, "name FROM system.tables WHERE", "name", name, err);
	*exists = ok && h->client.answer.len > 0;
	return ok;
}

static const char *joined(struct house_table *t, const struct layout *layout, struct key columns)
{
	struct buf list = { 0 };
	for (size_t i = 0; i < columns.count; i++)
		buf_printf(
		    &list, "%s%s", i ? ", " : "", layout->column_names[columns.columns ? columns.columns[i] : i]);
	const char *kept = arena_strdup(&t->arena, buf_string(&list));
	buf_free(&list);
	return kept;
}

static bool read_columns(struct house *h, struct house_table *t, struct layout *layout, size_t *sorted_by_key,
    size_t *sorted, struct error *err)
{
	const struct table *table = t->base.table;
	for (struct slice rest = buf_slice(&h->client.answer); rest.len > 0;) {
		const char *name = house_take_text(&rest, &h->scratch), *type = house_take_text(&rest, &t->arena);
		bool sorts = strcmp(house_take_text(&rest, &h->scratch), "1") == 0;
		int column = table_find_column(table, name);
		*sorted += sorts;
		if (column < 0)
			continue;
		*sorted_by_key += sorts && key_has(&t->key, (size_t)column);
		layout->column_names[column] = house_quoted(&t->arena, name, '`');
		if (!cell_type_parse(&layout->types[column], type, h->zone, &t->arena)) {
			error_set(err, ERROR_TABLE, "cannot write column \"%s\" of \"%s\", which is %s", name,
			    t->base.target, type);
			return error_hint(
			    err, "Make it a String, and compute this type from it in a MATERIALIZED column.");
		}
	}
	for (size_t i = 0; i < table->column_count; i++) {
		if (layout->column_names[i] == NULL) {
			error_set(err, ERROR_TABLE, "\"%s\" does not exist, or has no column \"%s\"",
			    t->base.target, table->columns[i].name);
			return error_hint(err, "Add the column, or leave it out with the transform Filter.");
		}
	}
	return true;
}

bool house_layout(struct house *h, struct house_table *t, struct error *err)
{
	const char *name = t->phase == LIVE ? t->config.table : t->shadow;
	size_t count = t->base.table->column_count, sorted = 0, sorted_by_key = 0;
	if (t->layout != NULL)
		return true;
	struct layout *layout = ARENA_NEW(&t->arena, struct layout, 1);
	layout->types = ARENA_NEW(&t->arena, struct cell_type, count);
	layout->column_names = ARENA_NEW(&t->arena, const char *, count);
	if (!house_greet(h, err) ||
	    !select_about(
	        h, "name, type, toString(is_in_sorting_key) FROM system.columns WHERE", "table", name, err) ||
	    !read_columns(h, t, layout, &sorted_by_key, &sorted, err) ||
	    !select_about(h, "engine, partition_key, sorting_key FROM system.tables WHERE", "name", name, err))
		return false;
	struct slice rest = buf_slice(&h->client.answer);
	bool replacing = strstr(house_take_text(&rest, &h->scratch), "ReplacingMergeTree") != NULL;
	bool plain = house_take_text(&rest, &h->scratch)[0] == '\0' &&
	    strchr(house_take_text(&rest, &h->scratch), '(') == NULL;
	layout->name = arena_strdup(&t->arena, house_name(h, name));
	layout->final = replacing ? " FINAL" : "";
	layout->replaces = replacing && plain && sorted == t->key.count && sorted_by_key == sorted;
	layout->columns = joined(t, layout, (struct key){ NULL, count });
	layout->key = joined(t, layout, t->key);
	t->layout = layout;
	return true;
}

bool house_has_rows(struct house *h, const char *table, const char *condition, bool *found, struct error *err)
{
	bool ok =
	    house_runf(&h->client, err, "SELECT 1 FROM %s WHERE %s LIMIT 1 FORMAT RowBinary", table, condition);
	*found = ok && h->client.answer.len > 0;
	return ok;
}

bool house_encode(struct house *h, const struct house_table *t, size_t column, struct value value, struct buf *out,
    struct error *err)
{
	const struct column *from = &t->base.table->columns[column];
	const struct cell_type *type = &t->layout->types[column];
	if (cell_encode(out, type, &from->type, value, &h->scratch))
		return true;
	error_set(err, ERROR_TABLE, "column \"%s\" of \"%s\" is %s, and cannot hold %s", from->name, t->base.target,
	    type->name, value.state == VALUE_SET ? "one of its values" : "NULL");
	return error_hint(
	    err, "Give the column a wider or Nullable type in ClickHouse, or convert it in a transform.");
}

void house_add_match(
    struct house *h, const struct layout *layout, struct key columns, struct slice cells, struct buf *out)
{
	for (size_t i = 0; i < columns.count; i++) {
		size_t column = columns.columns ? columns.columns[i] : i;
		const struct cell_type *type = &layout->types[column];
		const char *name = layout->column_names[column];
		buf_text(out, i ? " AND " : "");
		if (type->nullable && cells.ptr[0] != 0) {
			buf_printf(out, "isNull(%s)", name);
			cell_skip(type, &cells);
			continue;
		}
		/* Never NULL, as a mutation would take that for true; and floats by their text, so that NaN is
		 * found. */
		buf_printf(
		    out, type->kind == CELL_FLOAT ? "ifNull(toString(%s) = toString(" : "ifNull(%s = (", name);
		cell_literal(out, type, &cells, &h->scratch);
		buf_text(out, "), 0)");
	}
}

static bool await_mutations(struct house *h, const char *name, struct error *err)
{
	int64_t deadline = clock_ms() + MUTATION_WAIT_MS;
	for (int pause = 5; clock_ms() < deadline; pause = MIN(2 * pause, LONGEST_PAUSE_MS)) {
		if (!task_sleep(pause, err) ||
		    !select_about(h, "mutation_id FROM system.mutations WHERE NOT is_done AND", "table", name, err))
			return false;
		if (h->client.answer.len == 0)
			return true;
	}
	error_set(err, ERROR_TRANSIENT, "a mutation of \"%s.%s\" has not ended in an hour", h->database, name);
	return error_hint(err, "Look for its cause in system.mutations.");
}

bool house_delete(struct house *h, const struct house_table *t, const char *condition, struct error *err)
{
	bool found;
	if (!house_has_rows(h, t->layout->name, condition, &found, err))
		return false;
	if (!found)
		return true;
	if (t->config.lightweight && h->modern)
		return house_runf(&h->client, err, "DELETE FROM %s WHERE %s", t->layout->name, condition);
	return house_runf(&h->client, err, "ALTER TABLE %s DELETE WHERE %s", t->layout->name, condition) &&
	    await_mutations(h, t->phase == LIVE ? t->config.table : t->shadow, err);
}
