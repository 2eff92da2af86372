/*
 * Rows into PostgreSQL. A small set rides in the parcel as literals. A large one goes by COPY: straight into
 * the table if it is of inserts, and else into a temporary table that one statement then joins.
 */
#include "sinks/jdbc/postgres.h"

#include "lib/encode.h"

enum { MOST_INSERT_LITERALS = 16, MOST_LITERALS = 256, MOST_DISTANT_LITERALS = 4096 };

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
		if (dml_can_filter_by(sink, sink->written.columns[i], step))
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
static bool begin_staged(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns,
    const struct plan_step *step, bool binary, struct error *err)
{
	struct buf text = { 0 };
	bool bag = step->kind == STEP_DELETE_BAG, walks = sink->indexed && !bag;
	buf_printf(&text, "CREATE TABLE " STAGE " AS SELECT %s", bag ? "0 AS st_agent_count, " : "");
	add_names(&text, sink, columns, "");
	buf_printf(&text, " FROM %s WITH NO DATA; COPY " STAGE " FROM STDIN (FORMAT %s);", sink->into,
	    binary ? "binary" : "text");
	buf_text(&text, walks ? "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;" : "");
	add_staged_statement(&text, sink, columns, step);
	buf_text(&text, walks ? "; RESET enable_hashjoin; RESET enable_mergejoin" : "");
	buf_text(&text, "; DROP TABLE " STAGE);
	return postgres_begin_copy(dest, sink, &text, binary, err);
}

static bool apply_staged(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns,
    const struct plan_step *step, struct error *err)
{
	struct plan_step left = *step;
	bool binary, ok = postgres_choose_binary(dest, sink, columns, step, &binary, err);
	for (; ok && left.count > 0; binary = false)
		ok = begin_staged(dest, sink, columns, &left, binary, err) &&
		    postgres_copy_rows(dest, sink, columns, &left, err) && postgres_end_copy(dest, err);
	return ok;
}

/* A COPY takes two round trips of its own, in which a distant server could have parsed thousands of rows. */
static size_t most_literals(const struct jdbc_dest *dest, size_t nearby)
{
	return dest->distant ? MOST_DISTANT_LITERALS : nearby;
}

static bool is_small(
    const struct jdbc_dest *dest, const struct jdbc_sink *sink, const struct plan_step *step, size_t most_rows)
{
	size_t bytes = 0;
	for (size_t row = 0; step->count <= most_rows && row < step->count; row++)
		bytes += row_bytes(sink->base.table, step->rows[row]);
	return step->count <= most_rows && bytes <= dest->parcel_bytes / 2;
}

static bool update(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	struct key columns = { xcalloc(sink->base.table->column_count, sizeof(uint16_t)), 0 };
	for (size_t i = 0; i < sink->base.table->column_count; i++)
		if (key_has(&sink->rules.find, i) ||
		    (step->rows[0][i].state != VALUE_ABSENT && key_has(&sink->written, i)))
			columns.columns[columns.count++] = (uint16_t)i;
	bool ok = columns.count == sink->rules.find.count ||
	    (is_small(dest, sink, step, most_literals(dest, MOST_LITERALS)) ? update_from_literals : apply_staged)(
	        dest, sink, &columns, step, err);
	free(columns.columns);
	return ok;
}

/* A staged row is built twice, which for many columns costs more than to delete it and copy it in. */
static bool is_better_replaced(
    const struct jdbc_dest *dest, const struct jdbc_sink *sink, const struct plan_step *step)
{
	enum { MANY_COLUMNS = 32 };
	size_t columns = sink->base.table->column_count;
	return columns >= MANY_COLUMNS && step->count > most_literals(dest, MOST_LITERALS) &&
	    writes_own_table(sink) && row_is_whole(step->rows[0], columns);
}

/* That would show if someone has given the table a column, a trigger or a foreign key since it was made. */
static bool replace_if_unseen(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	struct arena arena = { 0 };
	struct buf text = { 0 };
	struct sql_rows rows;
	buf_printf(&text,
	    "SELECT 1 FROM pg_class c WHERE oid = %s::regclass AND NOT relhastriggers AND %zu = "
	    "(SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)",
	    sql_literal(&arena, ENGINE_POSTGRES, sink->into), sink->written.count);
	bool ok = wire_query(dest, sink, &text, &rows, &arena, err);
	arena_free(&arena);
	if (!ok || rows.count == 0)
		return ok && update(dest, sink, step, err);
	return postgres_apply(dest, sink, &(struct plan_step){ STEP_DELETE, step->rows, NULL, step->count }, err) &&
	    postgres_copy_in(dest, sink, *step, err);
}

bool postgres_apply(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	switch (step->kind) {
	case STEP_INSERT:
		if (sink->loading || sink->written.count == 0 ||
		    !is_small(dest, sink, step, most_literals(dest, MOST_INSERT_LITERALS)))
			return postgres_copy_in(dest, sink, *step, err);
		break;
	case STEP_UPDATE:
		if (is_better_replaced(dest, sink, step))
			return replace_if_unseen(dest, sink, step, err);
		if (!is_small(dest, sink, step, 2))
			return update(dest, sink, step, err);
		break;
	case STEP_UPSERT:
		if (!is_small(dest, sink, step, most_literals(dest, MOST_LITERALS)))
			return apply_staged(dest, sink, &sink->written, step, err);
		break;
	case STEP_DELETE:
		/* Until load_end there is no index to search, and load_end itself keeps one row for each key. */
		sink->saw_unsure |= sink->loading;
		if (sink->loading)
			return true;
		if (step->count >
		    most_literals(dest, sink->rules.find.count == 1 ? 8 * MOST_LITERALS : MOST_LITERALS / 4))
			return apply_staged(dest, sink, &sink->rules.find, step, err);
		break;
	case STEP_DELETE_BAG: return apply_staged(dest, sink, &sink->written, step, err);
	}
	return dml_apply(dest, sink, step, err);
}
