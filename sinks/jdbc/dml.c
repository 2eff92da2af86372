/* Statements on rows that every engine takes. */
#include "sinks/jdbc/jdbc.h"

void dml_add_value(struct jdbc_dest *dest, struct jdbc_sink *sink, size_t column, struct value value)
{
	value = value_for_target(dest, sink, column, value);
	if (value.state == VALUE_SET || dest->dialect->borrows)
		dest->dialect->add_value(dest, &sink->columns[column], value);
	else
		buf_text(&dest->filling->text, "NULL");
}

void dml_add_match(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *key, const struct value *row)
{
	enum { GROUP = 100 }; /* SQLite limits the depth of an expression */
	struct buf *out = &dest->filling->text;
	buf_text(out, key->count > GROUP ? "(" : "");
	for (size_t i = 0; i < key->count; i++) {
		size_t column = key->columns[i];
		bool is_set = value_for_target(dest, sink, column, row[column]).state == VALUE_SET;
		buf_text(out, i == 0 ? "" : i % GROUP ? " AND " : ") AND (");
		buf_text(out, sink->columns[column].quoted);
		buf_text(out, is_set ? " = " : " IS NULL");
		if (is_set)
			dml_add_value(dest, sink, column, row[column]);
	}
	buf_text(out, key->count > GROUP ? ")" : "");
}

static void add_values(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *key, const struct value *row)
{
	for (size_t i = 0; i < key->count; i++) {
		if (i > 0)
			buf_char(&dest->filling->text, ',');
		dml_add_value(dest, sink, key->columns[i], row[key->columns[i]]);
	}
}

void dml_add_tuple(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *key, const struct value *row)
{
	buf_char(&dest->filling->text, '(');
	add_values(dest, sink, key, row);
	buf_char(&dest->filling->text, ')');
}

/* MySQL sets the key too, since its collation may have matched one that is spelled otherwise. */
void dml_add_upsert(struct buf *out, const struct jdbc_sink *sink)
{
	bool mysql = sink->place->dialect == &mysql_dialect;
	size_t set = 0;
	if (!mysql) {
		buf_text(out, " ON CONFLICT (");
		add_names(out, sink, &sink->key, "");
	}
	buf_text(out, mysql ? " ON DUPLICATE KEY UPDATE " : ") DO ");
	for (size_t i = 0; i < sink->written.count; i++) {
		const char *name = sink->columns[sink->written.columns[i]].quoted;
		if (mysql)
			buf_printf(out, "%s%s = VALUES(%s)", set++ ? ", " : "", name, name);
		else if (!key_has(&sink->key, sink->written.columns[i]))
			buf_printf(out, "%s%s = excluded.%s", set++ ? ", " : "UPDATE SET ", name, name);
	}
	buf_text(out, set ? "" : "NOTHING");
}

static struct buf *begin_insert(struct jdbc_dest *dest, struct jdbc_sink *sink, const char *table)
{
	struct buf *out = statement_begin(dest, sink);
	const char *words[] = { "INSERT INTO ", table, " (", sink->written_names, ") ",
		dest->dialect->insert_words };
	for (size_t i = 0; i < COUNT(words); i++)
		buf_text(out, words[i]);
	return out;
}

bool dml_insert(struct jdbc_dest *dest, struct jdbc_sink *sink, const char *table, const struct plan_step *step,
    struct error *err)
{
	for (size_t done = 0; done < step->count;) {
		/* A large row travels alone, so that it passes whenever the server would take it. */
		if (row_bytes(sink->base.table, step->rows[done]) > dest->parcel_bytes && !wire_flush(dest, err))
			return false;
		struct buf *out = begin_insert(dest, sink, table);
		size_t end = MIN(step->count, done + dest->dialect->most_rows);
		buf_text(out, "VALUES ");
		do {
			dml_add_tuple(dest, sink, &sink->written, step->rows[done++]);
			buf_char(out, ',');
		} while (done < end && out->len < dest->parcel_bytes &&
		    row_bytes(sink->base.table, step->rows[done]) <= dest->parcel_bytes);
		out->len--;
		if (step->kind == STEP_UPSERT)
			dml_add_upsert(out, sink);
		if (!statement_end(dest, err))
			return false;
	}
	return true;
}

/* Until MySQL has counted the rows of a table just loaded, it would scan them all for each list of keys. */
static struct buf *begin_delete(struct jdbc_dest *dest, struct jdbc_sink *sink)
{
	struct buf *out = statement_begin(dest, sink);
	bool hints = dest->sql->engine == ENGINE_MYSQL && dest->sql->version >= 80020;
	buf_text(out, hints ? "DELETE /*+ INDEX(t) */ FROM " : "DELETE FROM ");
	buf_text(out, sink->into);
	buf_text(out, hints ? " t WHERE " : " WHERE ");
	return out;
}

static bool delete_keys(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	const struct key *key = &sink->rules.find;
	const struct jdbc_column *first = &sink->columns[key->columns[0]];
	bool listed = key->count == 1 && first->not_null;
	for (size_t done = 0; done < step->count;) {
		struct buf *out = begin_delete(dest, sink);
		size_t start = done, end = MIN(step->count, done + dest->dialect->most_keys);
		if (listed)
			buf_printf(out, "%s IN (", first->quoted);
		for (; done < end && (done == start || out->len < dest->parcel_bytes); done++) {
			buf_text(out, done == start ? "" : listed ? "," : " OR ");
			if (listed)
				add_values(dest, sink, key, step->rows[done]);
			else
				dml_add_match(dest, sink, key, step->rows[done]);
		}
		buf_text(out, listed ? ")" : "");
		if (!statement_end(dest, err))
			return false;
	}
	return true;
}

/* The row that `old` finds by `key` takes the values that `row` has. */
static bool update_row(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *key,
    const struct value *old, const struct value *row, struct error *err)
{
	struct buf *out = NULL;
	for (size_t i = 0; i < sink->written.count; i++) {
		size_t column = sink->written.columns[i];
		if (row[column].state == VALUE_ABSENT ||
		    (key_has(key, column) && value_equal(old[column], row[column])))
			continue;
		if (out == NULL) {
			buf_text(out = statement_begin(dest, sink), "UPDATE ");
			buf_text(out, sink->into);
			buf_text(out, " SET ");
		} else {
			buf_text(out, ", ");
		}
		buf_text(out, sink->columns[column].quoted);
		buf_text(out, " = ");
		dml_add_value(dest, sink, column, row[column]);
	}
	if (out == NULL)
		return true;
	buf_text(out, " WHERE ");
	dml_add_match(dest, sink, key, old);
	return statement_end(dest, err);
}

bool dml_can_filter_by(const struct jdbc_sink *sink, size_t column, const struct plan_step *step)
{
	bool can =
	    sink->columns[column].source->type.kind == TYPE_INTEGER && sink->columns[column].form == FORM_INTEGER;
	for (size_t row = 0; can && row < step->count; row++)
		can = step->rows[row][column].state == VALUE_SET;
	return can;
}

bool dml_apply(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	if (step->kind == STEP_DELETE)
		return delete_keys(dest, sink, step, err);
	if (step->kind != STEP_UPDATE)
		return dml_insert(dest, sink, sink->into, step, err);
	for (size_t i = 0; i < step->count; i++)
		if (!update_row(dest, sink, &sink->rules.find, step->rows[i], step->rows[i], err))
			return false;
	return true;
}

/* MySQL lets a statement read the table that it changes only through a derived table. */
static void add_exists(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct value *row)
{
	struct buf *out = &dest->filling->text;
	buf_printf(out, "EXISTS (SELECT 1 FROM (SELECT 1 AS one FROM %s WHERE ", sink->into);
	dml_add_match(dest, sink, &sink->rules.find, row);
	buf_text(out, " LIMIT 1) held)");
}

/* In two statements, so that it needs no unique index and fires the right triggers. */
static bool upsert_row(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct value *row, struct error *err)
{
	if (!update_row(dest, sink, &sink->rules.find, row, row, err))
		return false;
	if (!row_is_whole(row, sink->base.table->column_count))
		return true;
	struct buf *out = begin_insert(dest, sink, sink->into);
	buf_text(out, "SELECT ");
	add_values(dest, sink, &sink->written, row);
	buf_text(out, " FROM (SELECT 1 AS one) once WHERE NOT ");
	add_exists(dest, sink, row);
	return statement_end(dest, err);
}

static bool holds_key(const struct key *key, const struct value *row)
{
	for (size_t i = 0; i < key->count; i++)
		if (row[key->columns[i]].state == VALUE_ABSENT)
			return false;
	return true;
}

/* If the new key is taken, the target has seen this move or the key is not unique: either way the old row goes. */
static bool move_unsure(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *key,
    const struct value *old, const struct value *row, struct error *err)
{
	struct buf *out = begin_delete(dest, sink);
	dml_add_match(dest, sink, key, old);
	buf_text(out, " AND NOT (");
	dml_add_match(dest, sink, &sink->rules.find, row);
	buf_text(out, ") AND ");
	add_exists(dest, sink, row);
	return statement_end(dest, err) && update_row(dest, sink, key, old, row, err);
}

static bool apply_one(
    struct jdbc_dest *dest, struct jdbc_sink *sink, enum step_kind kind, const struct value *row, struct error *err)
{
	return dest->dialect->apply(dest, sink, &(struct plan_step){ kind, &row, (uint32_t[]){ 1 }, 1 }, err);
}

static bool apply_by_key(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct change *change,
    const struct value *row, struct error *err)
{
	const struct key *find = &sink->rules.find;
	bool unsure = sink->rules.unsure || (change->flags & CHANGE_UNSURE);
	if (change->kind == CHANGE_INSERT)
		return unsure ? upsert_row(dest, sink, row, err) : apply_one(dest, sink, STEP_INSERT, row, err);
	const struct value *old = change_old_row(change);
	const struct key *key = plan_knows_old_key(&sink->rules, change) ? find : &sink->base.table->identity;
	if (key->count == 0) {
		error_set(err, ERROR_PERMANENT, "the source's log does not give the old key of a changed row");
		return wire_blame(dest, sink, err);
	}
	if (change->kind == CHANGE_DELETE) {
		begin_delete(dest, sink);
		dml_add_match(dest, sink, key, old);
		return statement_end(dest, err);
	}
	if (!unsure || !holds_key(find, row))
		return update_row(dest, sink, key, old, row, err);
	if ((key != find || !rows_agree(find, old, row)) && !move_unsure(dest, sink, key, old, row, err))
		return false;
	return upsert_row(dest, sink, row, err);
}

bool dml_apply_change(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct change *change, struct error *err)
{
	struct arena arena = { 0 };
	const struct value *row = change->after;
	bool ok = true;
	if (change->kind != CHANGE_DELETE) {
		row = row_merged(sink->base.table, row, change->before, &arena);
		ok = rows_check(dest, sink, &row, 1, err);
	}
	if (sink->config.insert_only && change->kind != CHANGE_DELETE) {
		ok = ok && apply_one(dest, sink, STEP_INSERT, row, err);
	} else if (sink->rules.find.count > 0) {
		ok = ok && apply_by_key(dest, sink, change, row, err);
	} else {
		ok = ok &&
		    (change->kind == CHANGE_INSERT ||
		        apply_one(dest, sink, STEP_DELETE_BAG, change_old_row(change), err));
		ok = ok && (change->kind == CHANGE_DELETE || apply_one(dest, sink, STEP_INSERT, row, err));
	}
	arena_free(&arena);
	return ok;
}
