/* Rows into MySQL and MariaDB: statements of many rows, and LOAD DATA where the server allows it. */
#include "sinks/jdbc/mysql.h"

#include "lib/encode.h"
#include "lib/mysql.h"

#include <inttypes.h>
#include <strings.h>

enum { LEAST_LOADED_ROWS = 200, LOAD_BYTES = 1 << 20, MOST_BAG_SCANS = 8 };

static bool is_made_of(struct slice text, char lowest, char highest)
{
	for (size_t i = text.len > 1 && text.ptr[0] == '-'; i < text.len; i++)
		if (text.ptr[i] < lowest || text.ptr[i] > highest || text.ptr[i] == '/')
			return false;
	return text.len > 0;
}

/* The server reads a double. A float's shortest text would not equal it, and the largest would overflow. */
static bool add_real(struct buf *out, enum form form, struct slice value)
{
	double wide;
	float narrow;
	if (form == FORM_FLOAT ? !parse_float(value, &narrow) : !parse_double(value, &wide))
		return false;
	char *text = buf_reserve(out, NUMBER_TEXT_SIZE);
	size_t len = print_double(text, form == FORM_FLOAT ? narrow : wide);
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
	} else if ((form != FORM_FLOAT && form != FORM_DOUBLE) || !add_real(out, form, value)) {
		if (form == FORM_BYTES)
			buf_text(out, "_binary");
		sql_add_literal(out, ENGINE_MYSQL, value);
	}
}

static bool is_lax_member(const struct jdbc_column *column, struct value value)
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
	dest->lax |= is_lax_member(column, value);
	if (mysql_json_has_decimals(column, value))
		mysql_add_json(&dest->filling->text, value_slice(value));
	else
		mysql_add_literal(&dest->filling->text, column->form, value_slice(value));
}

/* LOAD DATA LOCAL turns errors into warnings, whatever the sql_mode. */
static bool load_strictly(struct jdbc_dest *dest, struct parcel *parcel, struct error *err)
{
	if (!mysql_load_from_memory(dest->sql, buf_slice(&parcel->text), buf_slice(&parcel->data), err))
		return false;
	if (mysql_last_warnings(dest->sql) == 0)
		return true;
	struct arena arena = { 0 };
	struct sql_rows rows;
	if (sql_queryf(dest->sql, &rows, &arena, err, "SHOW WARNINGS LIMIT 1"))
		error_set(
		    err, ERROR_PERMANENT, "%s", rows.count ? sql_cell(&rows, 0, 2) : "LOAD DATA gave a warning");
	arena_free(&arena);
	return false;
}

bool mysql_send_parcel(struct jdbc_dest *dest, struct parcel *parcel, struct error *err)
{
	if (parcel->data.len > 0)
		return load_strictly(dest, parcel, err);
	if (parcel->text.len + 2 < dest->max_packet)
		return parcel_send_text(dest, parcel, err);
	error_set(err, ERROR_PERMANENT, "a statement of %zu bytes is above the server's max_allowed_packet of %zu",
	    parcel->text.len, dest->max_packet);
	return error_hint(err, "Run on the target: SET GLOBAL max_allowed_packet = 1073741824");
}

/* LOAD DATA reads every field as text, which means something else to these. */
static bool can_load(const struct jdbc_sink *sink, const struct plan_step *step)
{
	for (size_t i = 0; i < sink->base.table->column_count; i++) {
		const struct jdbc_column *column = &sink->columns[i];
		if (column->form == FORM_BYTES || column->form == FORM_BITS || column->form == FORM_ENUM ||
		    strncasecmp(column->type, "year", 4) == 0)
			return false;
		for (size_t row = 0; (column->care & CARE_JSON_DECIMALS) && row < step->count; row++)
			if (mysql_json_has_decimals(column, step->rows[row][i]))
				return false;
	}
	return sink->shadow != NULL || tenure_of(sink) == TENURE_MADE;
}

static void add_line(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct value *row)
{
	struct buf *out = &dest->filling->data;
	for (size_t i = 0; i < sink->written.count; i++) {
		size_t column = sink->written.columns[i];
		struct value value = value_for_target(dest, sink, column, row[column]);
		if (value.state != VALUE_SET)
			buf_add(out, "\\N", 2);
		else if (sink->columns[column].form != FORM_FLOAT || !add_real(out, FORM_FLOAT, value_slice(value)))
			add_escaped_field(out, value_slice(value));
		buf_char(out, i + 1 < sink->written.count ? '\t' : '\n');
	}
}

static bool load_rows(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	wire_begin(dest);
	if (dest->filling->text.len > 0 && !wire_launch(dest, err))
		return false;
	for (size_t done = 0; done < step->count;) {
		buf_printf(statement_begin(dest, sink),
		    "LOAD DATA LOCAL INFILE 'rows' INTO TABLE %s CHARACTER SET utf8mb4 (%s)", sink->into,
		    sink->written_names);
		while (done < step->count && dest->filling->data.len < LOAD_BYTES)
			add_line(dest, sink, step->rows[done++]);
		if (!wire_launch(dest, err))
			return false;
	}
	return true;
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
	const char *image = buf_string(&digest);
	bool ok = stage_images(dest, sink, stage, step, err) &&
	    wire_run(dest, sink, err,
	        "CREATE TEMPORARY TABLE %s (st_agent_image binary(32) PRIMARY KEY, st_agent_count bigint);"
	        "INSERT INTO %s SELECT %s, count(*) FROM %s t GROUP BY 1; DELETE FROM %s;"
	        "INSERT INTO %s SELECT %s FROM (SELECT %s, row_number() OVER (PARTITION BY st_agent_image) > "
	        "st_agent_count "
	        "AS st_agent_surplus FROM %s t STRAIGHT_JOIN %s ON st_agent_image = %s) f WHERE st_agent_surplus;"
	        "USE %s; DELETE t FROM %s t STRAIGHT_JOIN %s ON st_agent_image = %s;"
	        "INSERT INTO %s (%s) SELECT * FROM %s; DROP TEMPORARY TABLE %s, %s",
	        counts, counts, image, stage, stage, stage, columns, buf_string(&names), into, counts, image,
	        sql_name(&arena, ENGINE_MYSQL, sink->space), into, counts, image, into, columns, stage, stage,
	        counts);
	buf_free(&digest);
	buf_free(&names);
	arena_free(&arena);
	return ok;
}

static bool may_join(const struct jdbc_sink *sink, const struct plan_step *step)
{
	return step->count > MOST_BAG_SCANS && (sink->shadow != NULL || tenure_of(sink) == TENURE_MADE);
}

bool mysql_apply(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	if (step->kind == STEP_DELETE_BAG)
		return (may_join(sink, step) ? delete_by_join : delete_by_scans)(dest, sink, step, err);
	if (step->kind == STEP_INSERT && dest->load_data && step->count >= LEAST_LOADED_ROWS &&
	    can_load(sink, step))
		return load_rows(dest, sink, step, err);
	if (step->kind == STEP_UPDATE && step->count > 1 && sink->rules.can_upsert &&
	    row_is_whole(step->rows[0], sink->base.table->column_count))
		return dml_apply(
		    dest, sink, &(struct plan_step){ STEP_UPSERT, step->rows, NULL, step->count }, err);
	return dml_apply(dest, sink, step, err);
}
