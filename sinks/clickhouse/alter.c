/* DDL. ClickHouse cannot alter a sorting key, so where ALTER will not do, a table that we made is rebuilt. */
#include "lib/log.h"
#include "sinks/clickhouse/house.h"

#include <inttypes.h>

static bool same_key(const struct house_table *old, const struct house_table *new)
{
	for (size_t i = 0; i < old->key.count && old->key.count == new->key.count; i++)
		if (old->base.table->columns[old->key.columns[i]].id !=
		    new->base.table->columns[new->key.columns[i]].id)
			return false;
	return old->key.count == new->key.count;
}

/* What the older rows hold in a new column, as SQL. */
static const char *fill_of(struct house *h, const struct house_table *t, size_t index, struct error *err)
{
	const struct column *column = &t->base.table->columns[index];
	struct cell_type type;
	struct buf literal = { 0 };
	h->row.len = 0;
	if (!cell_type_parse(&type, house_column_type(h, t, index), h->zone, &h->scratch))
		return "NULL";
	if (column->fill.state != VALUE_SET && !type.nullable) /* so there are no older rows */
		return arena_printf(&h->scratch, "defaultValueOfArgumentType(CAST(%s AS %s))",
		    type.kind == CELL_ARRAY      ? "[]"
		        : type.kind == CELL_UUID ? "generateUUIDv4()"
		                                 : "0",
		    type.name);
	if (!cell_encode(&h->row, &type, &column->type, column->fill, &h->scratch)) {
		error_set(err, ERROR_TABLE, "the new column \"%s\" of \"%s\" cannot hold its default", column->name,
		    t->base.target);
		return NULL;
	}
	cell_literal(&literal, &type, &(struct slice){ h->row.ptr, h->row.len }, &h->scratch);
	return house_keep(h, &literal);
}

static bool rebuild(struct house *h, const struct house_table *old, struct house_table *new, struct error *err)
{
	const struct table *from = old->base.table, *to = new->base.table;
	const char *shadow = house_name(h, new->shadow), *names = "", *items = "";
	for (size_t i = 0; i < to->column_count; i++) {
		int was = table_find_column_id(from, to->columns[i].id);
		const char *item =
		    was >= 0 ? house_quoted(&h->scratch, from->columns[was].name, '`') : fill_of(h, new, i, err);
		if (item == NULL)
			return false;
		names = arena_printf(&h->scratch, "%s%s%s", names, i ? ", " : "",
		    house_quoted(&h->scratch, to->columns[i].name, '`'));
		items = arena_printf(&h->scratch, "%s%sCAST(%s AS %s) AS `st_agent_%zu`", items, i ? ", " : "",
		    item, house_column_type(h, new, i), i);
	}
	return house_runf(&h->client, err, "DROP TABLE IF EXISTS %s", shadow) &&
	    house_runf(&h->client, err, "%s", house_create_statement(h, new, new->shadow)) &&
	    house_runf(&h->client, err, "INSERT INTO %s (%s) SELECT %s FROM %s FINAL", shadow, names, items,
	        house_name(h, new->config.table)) &&
	    house_swap(h, new, err);
}

static bool alter_column(
    struct house *h, const struct house_table *old, struct house_table *new, size_t i, struct error *err)
{
	const struct column *column = &new->base.table->columns[i];
	const char *target = house_name(h, new->config.table), *name = house_quoted(&h->scratch, column->name, '`');
	const char *type = house_column_type(h, new, i);
	int was = table_find_column_id(old->base.table, column->id);
	if (was < 0) {
		const char *fill = column->fill.state == VALUE_SET ? fill_of(h, new, i, err) : "";
		return fill != NULL &&
		    house_runf(&h->client, err, "ALTER TABLE %s ADD COLUMN %s %s%s%s", target, name, type,
		        fill[0] ? " DEFAULT " : "", fill);
	}
	const char *old_name = house_quoted(&h->scratch, old->base.table->columns[was].name, '`');
	return (strcmp(old_name, name) == 0 ||
	           house_runf(&h->client, err, "ALTER TABLE %s RENAME COLUMN %s TO %s", target, old_name, name)) &&
	    (strcmp(house_column_type(h, old, (size_t)was), type) == 0 ||
	        house_runf(&h->client, err, "ALTER TABLE %s MODIFY COLUMN %s %s", target, name, type));
}

static bool alter_in_place(
    struct house *h, const struct house_table *old, struct house_table *new, struct error *err)
{
	const struct table *from = old->base.table, *to = new->base.table;
	for (size_t i = 0; i < from->column_count; i++)
		if (table_find_column_id(to, from->columns[i].id) < 0 &&
		    !house_runf(&h->client, err, "ALTER TABLE %s DROP COLUMN %s", house_name(h, new->config.table),
		        house_quoted(&h->scratch, from->columns[i].name, '`')))
			return false;
	for (size_t i = 0; i < to->column_count; i++)
		if (!alter_column(h, old, new, i, err))
			return false;
	return true;
}

static bool alter(struct house *h, struct house_table *old, struct house_table *new, struct error *err)
{
	const struct table *from = old->base.table, *to = new->base.table;
	bool simple = same_key(old, new);
	new->layout = NULL;
	for (size_t i = 0; i < to->column_count; i++) {
		int was = table_find_column_id(from, to->columns[i].id);
		if (was < 0)
			continue;
		const char *type = house_column_type(h, new, i);
		bool retyped = strcmp(type, house_column_type(h, old, (size_t)was)) != 0;
		/* ClickHouse has its own text for a number, and its own double for a float. */
		if (retyped && from->columns[was].type.kind != to->columns[i].type.kind && new->base.note &&
		    !new->base.inexact && (strstr(type, "String") != NULL || strstr(type, "Float") != NULL))
			return house_lose(h, new, "a column changed its type", err);
		simple &= !retyped && strcmp(from->columns[was].name, to->columns[i].name) == 0;
	}
	return (simple || !text_equal(new->base.note, NOTE_MADE) ? alter_in_place : rebuild)(h, old, new, err);
}

static bool rename_table(struct house *h, const char *from, const char *to, struct error *err)
{
	return house_runf(&h->client, err, "RENAME TABLE %s TO %s", house_name(h, from), house_name(h, to));
}

static bool move_aside(struct house *h, const struct house_table *t, struct error *err)
{
	const char *name = arena_printf(&h->scratch, "%s_dropped_%" PRId64, t->config.table, clock_wall_ms());
	bool exists;
	if (!house_exists(h, t->config.table, &exists, err))
		return false;
	if (exists)
		log_info("target moved aside target=%s to=%s", t->base.target, name);
	return !exists || rename_table(h, t->config.table, name, err);
}

static bool is_rename(const struct reshape *step)
{
	return step->kind == RESHAPE_ALTER && strcmp(step->old->target, step->new->target) != 0;
}

/* A renamed table waits under its shadow's name, so that two can trade names. */
static bool free_name(struct house *h, const struct reshape *step, struct error *err)
{
	if (step->kind == RESHAPE_ASIDE)
		return move_aside(h, house_table_of(step->old), err);
	if (step->kind == RESHAPE_ALTER && house_is_doubted(h, house_table_of(step->old)))
		return house_lose(
		    h, house_table_of(step->new), "a write to it that cannot be repeated was cut short", err);
	if (!is_rename(step))
		return true;
	const char *shadow = house_table_of(step->new)->shadow;
	return house_runf(&h->client, err, "DROP TABLE IF EXISTS %s", house_name(h, shadow)) &&
	    rename_table(h, house_table_of(step->old)->config.table, shadow, err);
}

static bool take_step(struct house *h, const struct reshape *step, struct error *err)
{
	struct house_table *new = house_table_of(step->new);
	if (step->kind != RESHAPE_ALTER)
		return (step->kind == RESHAPE_CREATE ? house_create : house_loaded)(h, new, err);
	return (!is_rename(step) ||
	           (move_aside(h, new, err) && rename_table(h, new->shadow, new->config.table, err))) &&
	    alter(h, house_table_of(step->old), new, err);
}

bool house_reshape(struct destination *dest, const struct reshape *steps, size_t count, struct error *err)
{
	struct house *h = house_of(dest);
	bool ok = house_greet(h, err);
	for (size_t i = 0; ok && i < 2 * count; i++) {
		const struct reshape *step = &steps[i % count];
		dest->culprit = step->new ? step->new : step->old;
		ok = i < count ? free_name(h, step, err) : step->new == NULL || take_step(h, step, err);
		if (!ok && err->class == ERROR_PERMANENT && step->kind == RESHAPE_ALTER)
			err->class = ERROR_TABLE; /* the server refused this table's DDL */
	}
	return ok;
}
