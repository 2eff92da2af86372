/* Rows into SQLite. Values are bound, and a parcel runs as prepared statements in one call on a helper thread. */
#include "lib/encode.h"
#include "lib/sqlite.h"
#include "sinks/jdbc/sqlite.h"

#include <inttypes.h>
#include <math.h>

#define STAGE "temp.st_agent_stage"

/* A float is widened, as the source would widen it. NaN stays text, since SQLite would make it NULL. */
static bool parse_real(enum form form, struct slice text, double *number)
{
	float narrow;
	if (form == FORM_FLOAT && parse_float(text, &narrow))
		return !isnan(*number = narrow);
	return form == FORM_DOUBLE && parse_double(text, number) && !isnan(*number);
}

static int bind_value(sqlite3_stmt *statement, int place, const struct binding *binding)
{
	struct slice text = { binding->value.ptr ? binding->value.ptr : "", binding->value.len };
	int64_t integer;
	double real;
	if (binding->value.state != VALUE_SET)
		return sqlite3_bind_null(statement, place);
	if (binding->form == FORM_INTEGER && parse_int(text, &integer))
		return sqlite3_bind_int64(statement, place, integer);
	if (parse_real(binding->form, text, &real))
		return sqlite3_bind_double(statement, place, real);
	if (binding->form == FORM_BYTES)
		return sqlite3_bind_blob64(statement, place, text.ptr, text.len, SQLITE_STATIC);
	return sqlite3_bind_text64(statement, place, text.ptr, text.len, SQLITE_STATIC, SQLITE_UTF8);
}

struct sending {
	struct sql *sql;
	const struct parcel *parcel;
	size_t bound;
};

static int run_statement(struct sending *sending, struct slice text)
{
	const struct parcel *parcel = sending->parcel;
	sqlite3_stmt *statement = NULL;
	int result = sqlite_prepared(sending->sql, text, &statement);
	if (result != SQLITE_OK || statement == NULL)
		return result;
	int count = sqlite3_bind_parameter_count(statement);
	for (int i = 1; result == SQLITE_OK && i <= count && sending->bound < parcel->bindings.count; i++)
		result = bind_value(statement, i, &parcel->bindings.items[sending->bound++]);
	if (result != SQLITE_OK)
		return result;
	while (sqlite3_step(statement) == SQLITE_ROW)
		;
	return sqlite3_reset(statement);
}

static int run_parcel(sqlite3 *handle UNUSED, void *arg)
{
	struct sending *sending = arg;
	const struct parcel *parcel = sending->parcel;
	int result = SQLITE_OK;
	for (size_t i = 0, start = 0; result == SQLITE_OK && i < parcel->ends.count;
	     start = parcel->ends.items[i++])
		result = run_statement(
		    sending, (struct slice){ parcel->text.ptr + start, parcel->ends.items[i] - start });
	return result;
}

bool sqlite_send_parcel(struct jdbc_dest *dest, struct parcel *parcel, struct error *err)
{
	return sqlite_offload(dest->sql, run_parcel, &(struct sending){ dest->sql, parcel, 0 }, err);
}

void sqlite_add_value(struct jdbc_dest *dest, const struct jdbc_column *column, struct value value)
{
	buf_char(&dest->filling->text, '?');
	VEC_PUSH(&dest->filling->bindings, (struct binding){ value, column->form });
}

void sqlite_add_literal(struct buf *out, enum form form, struct slice value)
{
	int64_t integer;
	double real;
	if (form == FORM_INTEGER && parse_int(value, &integer)) {
		buf_printf(out, "%" PRId64, integer);
	} else if (parse_real(form, value, &real)) {
		buf_printf(out, isinf(real) ? "%.0fe999" : "%.17g", isinf(real) ? copysign(9, real) : real);
	} else if (form == FORM_BYTES || (value.len > 0 && memchr(value.ptr, '\0', value.len) != NULL)) {
		buf_text(out, form == FORM_BYTES ? "x'" : "(CAST(x'");
		hex_encode(out, value);
		buf_text(out, form == FORM_BYTES ? "'" : "' AS TEXT))");
	} else {
		buf_quoted(out, value, '\'');
	}
}

void sqlite_add_quoting(struct buf *out, const struct jdbc_column *column)
{
	buf_printf(out, "quote(%s)", column->quoted);
}

/* One scan of the table, with a look-up in the stage for each row. */
static bool delete_from_bag(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	const char *names = sink->written_names;
	if (!wire_run(dest, sink, err,
	        "CREATE TABLE " STAGE " AS SELECT %s, 0 AS st_agent_count FROM main.%s LIMIT 0", names, sink->into))
		return false;
	for (size_t row = 0; row < step->count; row++) {
		struct buf *out = statement_begin(dest, sink);
		buf_text(out, "INSERT INTO " STAGE " VALUES ");
		dml_add_tuple(dest, sink, &sink->written, step->rows[row]);
		out->len--;
		buf_printf(out, ", %" PRIu32 ")", step->counts[row]);
		if (!statement_end(dest, err))
			return false;
	}
	struct buf *out = statement_begin(dest, sink);
	buf_printf(out,
	    "DELETE FROM %s WHERE _rowid_ IN (SELECT place FROM (SELECT t._rowid_ AS place, s.st_agent_n AS n, "
	    "row_number() OVER (PARTITION BY "
	    "s.st_agent_image) AS nth FROM %s t CROSS JOIN (SELECT %s, min(_rowid_) AS st_agent_image, "
	    "sum(st_agent_count) AS st_agent_n FROM " STAGE " GROUP BY %s) s ON (",
	    sink->into, sink->into, names, names);
	add_names(out, sink, &sink->written, "s.");
	buf_text(out, ") IS (");
	add_names(out, sink, &sink->written, "t.");
	buf_text(out, ")) WHERE nth <= n)");
	return statement_end(dest, err) && wire_run(dest, sink, err, "DROP TABLE " STAGE);
}

static bool delete_copies(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	for (size_t row = 0; row < step->count; row++) {
		struct buf *out = statement_begin(dest, sink);
		buf_printf(
		    out, "DELETE FROM %s WHERE _rowid_ IN (SELECT _rowid_ FROM %s WHERE ", sink->into, sink->into);
		dml_add_match(dest, sink, &sink->written, step->rows[row]);
		buf_printf(out, " LIMIT %" PRIu32 ")", step->counts[row]);
		if (!statement_end(dest, err))
			return false;
	}
	return true;
}

bool sqlite_apply(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	enum { MOST_SCANS = 4 };
	if (step->kind == STEP_DELETE_BAG)
		return (step->count > MOST_SCANS ? delete_from_bag : delete_copies)(dest, sink, step, err);
	return dml_apply(dest, sink, step, err);
}
