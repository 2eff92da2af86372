/* Rows into MySQL and MariaDB: their literals, and the deletes of a bag. */
#include "sinks/jdbc/mysql.h"

#include "lib/encode.h"

#include <inttypes.h>

enum { MOST_BAG_SCANS = 8 };

static bool is_made_of(struct slice text, char lowest, char highest)
{
	for (size_t i = text.len > 1 && text.ptr[0] == '-'; i < text.len; i++)
		if (text.ptr[i] < lowest || text.ptr[i] > highest || text.ptr[i] == '/')
			return false;
	return text.len > 0;
}

/* The server reads a double. A float's shortest text would not equal it, and the largest would overflow. */
bool mysql_read_real(enum form form, struct slice value, double *real)
{
	float narrow = 0;
	if (form != FORM_FLOAT)
		return parse_double(value, real);
	bool ok = parse_float(value, &narrow);
	*real = narrow;
	return ok;
}

bool mysql_add_real(struct buf *out, enum form form, struct slice value)
{
	double real;
	if (!mysql_read_real(form, value, &real))
		return false;
	char *text = buf_reserve(out, NUMBER_TEXT_SIZE);
	size_t len = print_double(text, real);
	out->len += len;
	if (memchr(text, 'e', len) == NULL && memchr(text, 'E', len) == NULL)
		buf_add(out, "e0", 2);
	return true;
}

void mysql_add_literal(struct buf *out, enum form form, struct slice value)
{
	if ((form == FORM_INTEGER || form == FORM_DECIMAL) && is_made_of(value, '.', '9')) {
		buf_add(out, value.ptr, value.len);
	} else if (form == FORM_BITS && is_made_of(value, '0', '1')) {
		buf_printf(out, "b'%.*s'", (int)value.len, value.ptr);
	} else if ((form != FORM_FLOAT && form != FORM_DOUBLE) || !mysql_add_real(out, form, value)) {
		if (form == FORM_BYTES)
			buf_text(out, "_binary");
		sql_add_literal(out, ENGINE_MYSQL, value);
	}
}

bool mysql_is_lax_member(const struct jdbc_column *column, struct value value)
{
	if (column->form != FORM_ENUM || value.state != VALUE_SET || value.len > 0)
		return false;
	for (size_t i = 0; i < column->source->type.label_count; i++)
		if (column->source->type.labels[i][0] == '\0')
			return false;
	return true;
}

void mysql_add_value(struct jdbc_dest *dest, const struct jdbc_column *column, struct value value)
{
	dest->lax |= mysql_is_lax_member(column, value);
	if (mysql_json_has_decimals(column, value))
		mysql_add_json(&dest->filling->text, value_slice(value));
	else
		mysql_add_literal(&dest->filling->text, column->form, value_slice(value));
}

bool mysql_send_parcel(struct jdbc_dest *dest, struct parcel *parcel, struct error *err)
{
	if (parcel->data.len > 0 || parcel->parameters.count > 0)
		return mysql_send_bulk(dest, parcel, err);
	if (parcel->text.len + 2 < dest->max_packet)
		return parcel_send_text(dest, parcel, err);
	error_set(err, ERROR_PERMANENT, "a statement of %zu bytes is above the server's max_allowed_packet of %zu",
	    parcel->text.len, dest->max_packet);
	return error_hint(err, "Run on the target: SET GLOBAL max_allowed_packet = 1073741824");
}

static bool is_text(const struct jdbc_column *column)
{
	enum type_kind kind = column->source->type.kind;
	return kind == TYPE_TEXT || kind == TYPE_JSON;
}

/* = ignores case and trailing spaces, and JSON does not compare with its text. */
static bool delete_by_scans(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	for (size_t row = 0; row < step->count; row++) {
		struct buf *out = statement_begin(dest, sink);
		buf_printf(out, "DELETE FROM %s WHERE true", sink->into);
		for (size_t i = 0; i < sink->written.count; i++) {
			uint16_t index = sink->written.columns[i];
			const struct jdbc_column *column = &sink->columns[index];
			struct value value = step->rows[row][index];
			bool json =
			    column->native && column->source->type.kind == TYPE_JSON && value.state == VALUE_SET;
			if (!json) {
				buf_text(out, " AND ");
				dml_add_match(dest, sink, &(struct key){ &index, 1 }, step->rows[row]);
			}
			if (value.state != VALUE_SET || !is_text(column))
				continue;
			buf_printf(out, " AND CAST(CONVERT(%s USING utf8mb4) AS BINARY) = CAST(", column->quoted);
			buf_text(out, json && sink->engine == ENGINE_MYSQL ? "CONVERT(CAST(" : "");
			dml_add_value(dest, sink, index, value);
			buf_text(out,
			    json && sink->engine == ENGINE_MYSQL ? " AS JSON) USING utf8mb4) AS BINARY)"
			                                         : " AS BINARY)");
		}
		buf_printf(out, " LIMIT %" PRIu32, step->counts[row]);
		if (!statement_end(dest, err))
			return false;
	}
	return true;
}

static void add_digest(struct buf *out, const struct jdbc_sink *sink)
{
	buf_text(out, "UNHEX(SHA2(CONCAT_WS(','");
	for (size_t i = 0; i < sink->written.count; i++) {
		const struct jdbc_column *column = &sink->columns[sink->written.columns[i]];
		buf_printf(out, ", IFNULL(SHA2(CAST(t.%s%s AS BINARY), 256), '')", column->quoted,
		    column->form == FORM_FLOAT ? " + 0e0" : "");
	}
	buf_text(out, "), 256))");
}

static bool stage_images(struct jdbc_dest *dest, struct jdbc_sink *sink, const char *stage,
    const struct plan_step *step, struct error *err)
{
	VEC(const struct value *) rows = { 0 };
	for (size_t row = 0; row < step->count; row++)
		for (uint32_t i = 0; i < step->counts[row]; i++)
			VEC_PUSH(&rows, step->rows[row]);
	bool ok = wire_run(dest, sink, err, "CREATE TEMPORARY TABLE %s SELECT %s FROM %s LIMIT 0", stage,
	              sink->written_names, sink->into) &&
	    dml_insert(dest, sink, stage, &(struct plan_step){ STEP_INSERT, rows.items, NULL, rows.count }, err);
	VEC_FREE(&rows);
	return ok;
}

/* Lets an index, or else a cheap test, spare most rows their digest. */
static void add_bag_filter(
    struct buf *out, const struct jdbc_dest *dest, const struct jdbc_sink *sink, const struct plan_step *step)
{
	for (size_t i = 0; i < sink->written.count; i++) {
		size_t column = sink->written.columns[i], start = out->len;
		if (!dml_can_filter_by(sink, column, step))
			continue;
		buf_printf(out, " AND t.%s IN ", sink->columns[column].quoted);
		for (size_t row = 0; row < step->count; row++) {
			buf_char(out, row ? ',' : '(');
			mysql_add_literal(out, FORM_INTEGER, value_slice(step->rows[row][column]));
		}
		buf_char(out, ')');
		if (out->len > dest->parcel_bytes) {
			out->len = start;
			return;
		}
	}
}

/* A row has no address to delete it by. So all that equal an image go, and those that were too many come back. */
static bool delete_by_join(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	struct arena arena = { 0 };
	struct buf digest = { 0 }, names = { 0 };
	const char *stage = name_qualified(dest->dialect, sink->space, "st_agent_stage", &arena);
	const char *counts = name_qualified(dest->dialect, sink->space, "st_agent_counts", &arena);
	const char *into = sink->into, *columns = sink->written_names;
	add_digest(&digest, sink);
	add_names(&names, sink, &sink->written, "t.");
	const char *image = arena_strdup(&arena, buf_string(&digest));
	add_bag_filter(&digest, dest, sink, step);
	const char *match = buf_string(&digest);
	bool ok = stage_images(dest, sink, stage, step, err) &&
	    wire_run(dest, sink, err,
	        "CREATE TEMPORARY TABLE %s (st_agent_image binary(32) PRIMARY KEY, st_agent_count bigint);"
	        "INSERT INTO %s SELECT %s, count(*) FROM %s t GROUP BY 1; DELETE FROM %s;"
	        "INSERT INTO %s SELECT %s FROM (SELECT %s, row_number() OVER (PARTITION BY st_agent_image) > "
	        "st_agent_count "
	        "AS st_agent_surplus FROM %s t STRAIGHT_JOIN %s ON st_agent_image = %s) f WHERE st_agent_surplus;"
	        "USE %s; DELETE t FROM %s t STRAIGHT_JOIN %s ON st_agent_image = %s;"
	        "INSERT INTO %s (%s) SELECT * FROM %s; DROP TEMPORARY TABLE %s, %s",
	        counts, counts, image, stage, stage, stage, columns, buf_string(&names), into, counts, match,
	        sql_name(&arena, ENGINE_MYSQL, sink->space), into, counts, match, into, columns, stage, stage,
	        counts);
	buf_free(&digest);
	buf_free(&names);
	arena_free(&arena);
	return ok;
}

static bool may_join(const struct jdbc_sink *sink, const struct plan_step *step)
{
	return step->count > MOST_BAG_SCANS && writes_own_table(sink);
}

bool mysql_apply(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	if (step->kind == STEP_DELETE_BAG)
		return (may_join(sink, step) ? delete_by_join : delete_by_scans)(dest, sink, step, err);
	if (step->kind == STEP_INSERT || step->kind == STEP_UPSERT)
		return mysql_insert(dest, sink, *step, err);
	if (step->kind == STEP_UPDATE && step->count > 1 && sink->rules.can_upsert &&
	    row_is_whole(step->rows[0], sink->base.table->column_count))
		return mysql_insert(
		    dest, sink, (struct plan_step){ STEP_UPSERT, step->rows, NULL, step->count }, err);
	return dml_apply(dest, sink, step, err);
}
