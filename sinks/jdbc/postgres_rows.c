/*
 * Rows into PostgreSQL. A small set rides in the parcel as literals. A large one goes by COPY: straight into
 * the table if it is of inserts, and else into a temporary table that one statement then joins.
 */
#include "sinks/jdbc/postgres.h"

#include "lib/encode.h"
#include "lib/postgres.h"

enum { MOST_INSERT_LITERALS = 16, MOST_LITERALS = 256, MOST_LITERAL_BYTES = 256 * 1024, COPY_CHUNK = 64 * 1024 };

#define STAGE "pg_temp.st_agent_stage"

void postgres_add_literal(struct buf *out, enum form form, struct slice value)
{
	if (form != FORM_BYTES) {
		buf_quoted(out, value, '\'');
		return;
	}
	buf_text(out, "'\\x");
	hex_encode(out, value);
	buf_char(out, '\'');
}

static bool send_chunk(struct jdbc_dest *dest, struct error *err)
{
	struct slice chunk = buf_slice(&dest->scratch);
	dest->scratch.len = 0;
	return postgres_copy_send(dest->sql, chunk, err);
}

/* In pieces, so that a huge value is never held twice. */
static bool copy_value(struct jdbc_dest *dest, enum form form, struct value value, struct error *err)
{
	struct buf *out = &dest->scratch;
	if (value.state != VALUE_SET || form == FORM_BYTES)
		buf_add(out, value.state == VALUE_SET ? "\\\\x" : "\\N", value.state == VALUE_SET ? 3 : 2);
	for (size_t done = 0; value.state == VALUE_SET && done < value.len; done += COPY_CHUNK) {
		struct slice piece = { value.ptr + done, MIN(value.len - done, (size_t)COPY_CHUNK) };
		if (done > 0 && !send_chunk(dest, err))
			return false;
		if (form == FORM_BYTES)
			hex_encode(out, piece);
		else
			add_escaped_field(out, piece);
	}
	return true;
}

static bool copy_rows(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns,
    const struct plan_step *step, struct error *err)
{
	struct buf *out = &dest->scratch;
	out->len = 0;
	for (size_t row = 0; row < step->count; row++) {
		if (step->kind == STEP_DELETE_BAG)
			buf_printf(out, "%u\t", step->counts[row]);
		for (size_t i = 0; i < columns->count; i++) {
			size_t column = columns->columns[i];
			if (!copy_value(dest, sink->columns[column].form,
			        value_for_target(dest, sink, column, step->rows[row][column]), err))
				return false;
			buf_char(out, i + 1 < columns->count ? '\t' : '\n');
		}
		if (columns->count == 0)
			buf_char(out, '\n');
		if (out->len >= COPY_CHUNK && !send_chunk(dest, err))
			return false;
	}
	arena_free(&dest->filling->arena);
	return out->len == 0 || send_chunk(dest, err);
}

bool postgres_settle(struct jdbc_dest *dest, struct error *err)
{
	struct jdbc_sink *sink = dest->copying;
	dest->copying = NULL;
	return sink == NULL || postgres_copy_end(dest->sql, err) || wire_blame(dest, sink, err);
}

/* Frees `statements`. The COPY stays open until something else needs the connection. */
static bool begin_copy(struct jdbc_dest *dest, struct jdbc_sink *sink, struct buf *statements, struct error *err)
{
	wire_begin(dest);
	bool ok = wire_flush(dest, err) &&
	    (postgres_copy_begin(dest->sql, buf_slice(statements), err) || wire_blame(dest, sink, err));
	dest->copying = ok ? sink : NULL;
	buf_free(statements);
	return ok;
}

static bool copy_in(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	if (dest->copying != sink || dest->filling->text.len > 0) {
		struct buf text = { 0 };
		bool fresh = sink->loading && sink->fresh_in == dest && sink->fresh_serial == dest->serial &&
		    dest->in_transaction;
		buf_printf(
		    &text, sink->written.count ? "COPY %s (%s)" : "COPY %s%s", sink->into, sink->written_names);
		buf_text(&text, fresh ? " FROM STDIN (FREEZE)" : " FROM STDIN");
		if (!begin_copy(dest, sink, &text, err))
			return false;
	}
	return copy_rows(dest, sink, &sink->written, step, err) || wire_blame(dest, sink, err);
}

static void add_join(struct buf *out, const struct jdbc_sink *sink)
{
	for (size_t i = 0; i < sink->rules.find.count; i++) {
		const struct jdbc_column *column = &sink->columns[sink->rules.find.columns[i]];
		buf_printf(out, "%st.%s = s.%s", i ? " AND " : " WHERE ", column->quoted, column->quoted);
	}
}

static void add_update_head(struct buf *out, const struct jdbc_sink *sink, const struct key *columns)
{
	buf_printf(out, "UPDATE %s t", sink->into);
	for (size_t i = 0, set = 0; i < columns->count; i++) {
		const char *name = sink->columns[columns->columns[i]].quoted;
		if (!key_has(&sink->rules.find, columns->columns[i]))
			buf_printf(out, "%s%s = s.%s", set++ ? ", " : " SET ", name, name);
	}
	buf_text(out, " FROM ");
}

/* A first row of typed NULLs, which matches nothing, gives the literals under it the types of the table. */
static bool update_from_literals(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns,
    const struct plan_step *step, struct error *err)
{
	struct buf *out = statement_begin(dest, sink);
	add_update_head(out, sink, columns);
	for (size_t i = 0; i < columns->count; i++)
		buf_printf(out, "%s(NULL::%s).%s", i ? ", " : "(VALUES (", sink->into,
		    sink->columns[columns->columns[i]].quoted);
	buf_char(out, ')');
	for (size_t row = 0; row < step->count; row++) {
		buf_char(out, ',');
		dml_add_tuple(dest, sink, columns, step->rows[row]);
	}
	buf_text(out, ") s (");
	add_names(out, sink, columns, "");
	buf_char(out, ')');
	add_join(out, sink);
	return statement_end(dest, err);
}

/* Lets an index, or else a cheap test, spare most rows from being printed. */
static void add_bag_filter(struct buf *out, const struct jdbc_sink *sink, const struct plan_step *step)
{
	for (size_t i = 0; step->count <= MOST_LITERALS && i < sink->written.count; i++) {
		const struct jdbc_column *column = &sink->columns[sink->written.columns[i]];
		bool usable = column->source->type.kind == TYPE_INTEGER;
		for (size_t row = 0; usable && row < step->count; row++)
			usable = step->rows[row][sink->written.columns[i]].state == VALUE_SET;
		if (usable)
			buf_printf(out, " AND t.%s = ANY (ARRAY(SELECT DISTINCT %s FROM " STAGE "))",
			    column->quoted, column->quoted);
	}
}

/* Rows are compared as text: json has no equality, and 1.0 = 1.00. */
static void add_bag_delete(struct buf *out, const struct jdbc_sink *sink, const struct plan_step *step)
{
	buf_printf(out,
	    "DELETE FROM %s WHERE (tableoid, ctid) IN (SELECT part, place FROM (SELECT t.tableoid AS part, t.ctid "
	    "AS place, "
	    "s.n, row_number() OVER (PARTITION BY s.image) AS nth FROM %s t, (SELECT ROW(",
	    sink->into, sink->into);
	add_names(out, sink, &sink->written, "");
	buf_text(out,
	    ")::text COLLATE \"C\" AS image, sum(st_agent_count) AS n FROM " STAGE " GROUP BY 1) s WHERE ROW(");
	add_names(out, sink, &sink->written, "t.");
	buf_text(out, ")::text COLLATE \"C\" = s.image");
	add_bag_filter(out, sink, step);
	buf_text(out, ") found WHERE nth <= n)");
}

static void add_staged_statement(
    struct buf *out, const struct jdbc_sink *sink, const struct key *columns, const struct plan_step *step)
{
	if (step->kind == STEP_DELETE_BAG) {
		add_bag_delete(out, sink, step);
	} else if (step->kind == STEP_UPSERT) {
		buf_printf(out, "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT * FROM " STAGE, sink->into,
		    sink->written_names);
		dml_add_upsert(out, sink);
	} else {
		if (step->kind == STEP_UPDATE)
			add_update_head(out, sink, columns);
		else
			buf_printf(out, "DELETE FROM %s t USING ", sink->into);
		buf_text(out, STAGE " s");
		add_join(out, sink);
	}
}

/* The stage has no statistics. It is sorted by key, so given an index the best plan is always to walk it. */
static bool apply_staged(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns,
    const struct plan_step *step, struct error *err)
{
	struct buf text = { 0 };
	bool bag = step->kind == STEP_DELETE_BAG, walks = sink->indexed && !bag;
	buf_printf(&text, "CREATE TABLE " STAGE " AS SELECT %s", bag ? "0 AS st_agent_count, " : "");
	add_names(&text, sink, columns, "");
	buf_printf(&text, " FROM %s WITH NO DATA; COPY " STAGE " FROM STDIN;", sink->into);
	buf_text(&text, walks ? "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;" : "");
	add_staged_statement(&text, sink, columns, step);
	buf_text(&text, walks ? "; RESET enable_hashjoin; RESET enable_mergejoin" : "");
	buf_text(&text, "; DROP TABLE " STAGE);
	return begin_copy(dest, sink, &text, err) &&
	    (copy_rows(dest, sink, columns, step, err) || wire_blame(dest, sink, err)) &&
	    postgres_settle(dest, err);
}

static bool is_small(const struct jdbc_sink *sink, const struct plan_step *step, size_t most_rows)
{
	size_t bytes = 0;
	for (size_t row = 0; step->count <= most_rows && row < step->count; row++)
		bytes += row_bytes(sink->base.table, step->rows[row]);
	return step->count <= most_rows && bytes <= MOST_LITERAL_BYTES;
}

static bool update(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	struct key columns = { xcalloc(sink->base.table->column_count, sizeof(uint16_t)), 0 };
	for (size_t i = 0; i < sink->base.table->column_count; i++)
		if (key_has(&sink->rules.find, i) ||
		    (step->rows[0][i].state != VALUE_ABSENT && key_has(&sink->written, i)))
			columns.columns[columns.count++] = (uint16_t)i;
	bool ok = columns.count == sink->rules.find.count ||
	    (is_small(sink, step, MOST_LITERALS) ? update_from_literals : apply_staged)(
	        dest, sink, &columns, step, err);
	free(columns.columns);
	return ok;
}

bool postgres_apply(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	switch (step->kind) {
	case STEP_INSERT:
		if (sink->loading || sink->written.count == 0 || !is_small(sink, step, MOST_INSERT_LITERALS))
			return copy_in(dest, sink, step, err);
		break;
	case STEP_UPDATE:
		if (!is_small(sink, step, 2))
			return update(dest, sink, step, err);
		break;
	case STEP_UPSERT:
		if (!is_small(sink, step, MOST_LITERALS))
			return apply_staged(dest, sink, &sink->written, step, err);
		break;
	case STEP_DELETE:
		/* Until load_end there is no index to search, and load_end itself keeps one row for each key. */
		sink->saw_unsure |= sink->loading;
		if (sink->loading)
			return true;
		if (step->count > (sink->rules.find.count == 1 ? 8 * MOST_LITERALS : MOST_LITERALS / 4))
			return apply_staged(dest, sink, &sink->rules.find, step, err);
		break;
	case STEP_DELETE_BAG: return apply_staged(dest, sink, &sink->written, step, err);
	}
	return dml_apply(dest, sink, step, err);
}
