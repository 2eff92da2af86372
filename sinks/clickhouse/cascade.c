/* What a MySQL foreign key did without a word in the log, done again from table to table. */
#include "sinks/clickhouse/house.h"

enum { MAX_DEPTH = 15 }; /* InnoDB's */

struct cascade {
	struct house_table *table;
	const struct key *columns;
	const char *condition;
	bool deletes;
	const struct value *values; /* for the columns; NULL sets them to NULL */
	int depth;
};

static bool run(struct house *h, const struct cascade *c, struct error *err);

static const char *column_list(struct house *h, struct names names)
{
	struct buf list = { 0 };
	for (size_t i = 0; i < names.count; i++)
		buf_printf(&list, "%s%s", i ? ", " : "", house_quoted(&h->scratch, names.items[i], '`'));
	return house_keep(h, &list);
}

/* A condition: `into` holds what `from` holds in one of the cascade's rows. It is "0" if they have none. */
static const char *matching(
    struct house *h, const struct cascade *c, struct names from, const char *into, struct error *err)
{
	const struct layout *layout = c->table->layout;
	if (!house_runf(&h->client, err, "SELECT DISTINCT %s FROM %s%s WHERE %s FORMAT Values",
	        column_list(h, from), layout->name, layout->final, c->condition))
		return NULL;
	if (h->client.answer.len == 0)
		return "0";
	return arena_printf(&h->scratch, "ifNull((%s) IN (%s), 0)", into, buf_string(&h->client.answer));
}

static bool changes_any(const struct cascade *c, struct names columns)
{
	for (size_t i = 0; i < columns.count; i++)
		if (key_has(c->columns, (size_t)table_find_column(c->table->base.table, columns.items[i])))
			return true;
	return false;
}

static bool carry_on(struct house *h, const struct cascade *c, struct house_table *child,
    const struct foreign_key *fk, struct error *err)
{
	enum foreign_action action = c->deletes ? fk->on_delete : fk->on_update;
	if (action == FOREIGN_NONE || !(c->deletes || changes_any(c, fk->parent_columns)))
		return true;
	if (!c->deletes) {
		error_set(err, ERROR_PERMANENT,
		    "an update cascades through \"%s\" to \"%s\", which the Clickhouse sink cannot follow",
		    c->table->base.table->path, child->base.table->path);
		return error_hint(err, "Run \"st-agent resync\" for both tables.");
	}
	const char *columns = column_list(h, key_names(child->base.table, &fk->key, &h->scratch));
	struct cascade next = { child, &fk->key, matching(h, c, fk->parent_columns, columns, err),
		action == FOREIGN_CASCADE, NULL, c->depth + 1 };
	return next.condition != NULL && house_layout(h, child, err) && run(h, &next, err);
}

/* Inserts the rows again with their new values, which hides the old ones. */
static bool rewrite(struct house *h, const struct cascade *c, struct error *err)
{
	struct house_table *t = c->table;
	const struct layout *layout = t->layout;
	const char **items =
	    arena_copy(&h->scratch, layout->column_names, t->base.table->column_count * sizeof *items);
	for (size_t i = 0; i < c->columns->count; i++) {
		size_t column = c->columns->columns[i];
		struct buf literal = { 0 };
		if (!layout->replaces || key_has(&t->key, column))
			return house_lose(h, t, "a cascade changed its key", err);
		h->row.len = 0;
		if (!house_encode(h, t, column, c->values ? c->values[i] : (struct value){ 0 }, &h->row, err))
			return false;
		cell_literal(
		    &literal, &layout->types[column], &(struct slice){ h->row.ptr, h->row.len }, &h->scratch);
		items[column] = house_keep(h, &literal);
	}
	struct buf list = { 0 };
	for (size_t i = 0; i < t->base.table->column_count; i++)
		buf_printf(&list, "%s%s AS `st_agent_%zu`", i ? ", " : "", items[i], i);
	return house_runf(&h->client, err, "INSERT INTO %s (%s) SELECT %s FROM %s FINAL WHERE %s", layout->name,
	    layout->columns, house_keep(h, &list), layout->name, c->condition);
}

static bool run(struct house *h, const struct cascade *c, struct error *err)
{
	struct house_table *t = c->table;
	bool found;
	if (!house_has_rows(
	        h, arena_printf(&h->scratch, "%s%s", t->layout->name, t->layout->final), c->condition, &found, err))
		return false;
	if (!found || c->depth > MAX_DEPTH)
		return true;
	/* Deleting twice does no harm, as a repeat writes again whatever came later. */
	if ((c->values != NULL || t->key.count == 0) && !house_doubt(h, t, err))
		return false;
	for (size_t i = 0; i < h->proto->tables.count; i++) {
		struct house_table *child = h->proto->tables.items[i];
		const struct table *table = child->base.table;
		bool written = child->base.note && (child->phase == LIVE) == (t->phase == LIVE) &&
		    text_equal(child->base.place, t->base.place);
		for (size_t j = 0; written && j < table->foreign_key_count; j++)
			if (strcmp(table->foreign_keys[j].parent, t->base.table->path) == 0 &&
			    !carry_on(h, c, child, &table->foreign_keys[j], err))
				return false;
	}
	if (!c->deletes)
		return rewrite(h, c, err);
	/* By key, or an older version of a row, with another parent, would show again. */
	const char *rows = t->key.count
	    ? matching(h, c, key_names(t->base.table, &t->key, &h->scratch), t->layout->key, err)
	    : c->condition;
	return rows != NULL && house_delete(h, t, rows, err);
}

bool house_cascade(struct house *h, struct house_table *t, const struct change *change, struct error *err)
{
	const struct key *columns = &change->table->foreign_keys[change->foreign_key].key;
	struct buf condition = { 0 };
	h->row.len = 0;
	for (size_t i = 0; i < columns->count; i++)
		if (change->before[i].state != VALUE_SET ||
		    !house_encode(h, t, columns->columns[i], change->before[i], &h->row, err))
			return true; /* no row can hold that value */
	house_add_match(h, t->layout, *columns, buf_slice(&h->row), &condition);
	return run(h,
	    &(struct cascade){ t, columns, house_keep(h, &condition), change->after == NULL, change->after, 0 },
	    err);
}
