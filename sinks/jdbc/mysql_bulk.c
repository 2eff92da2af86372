/* Large sets of rows into MySQL and MariaDB, past the SQL parser: by LOAD DATA where it is allowed, or prepared. */
#include "sinks/jdbc/mysql.h"

#include "lib/encode.h"
#include "lib/log.h"
#include "lib/mysql.h"

#include <strings.h>

enum { LEAST_LOADED_ROWS = 200, LOAD_BYTES = 1 << 20, MOST_PARAMETERS = 2048 };

static bool has_type(const struct jdbc_column *column, const char *name)
{
	return strncasecmp(column->type, name, strlen(name)) == 0;
}

static bool has_charset(const struct jdbc_column *column, const char *name)
{
	const char *collation = column->native ? column->source->native_collate : strstr(column->type, " COLLATE ");
	return collation != NULL && strstr(collation, name) != NULL;
}

/* Does the column make the same of a value's bytes as of its literal? Others would convert or refuse them. */
static bool takes_bytes(const struct jdbc_column *column)
{
	switch (column->source->type.kind) {
	case TYPE_BOOLEAN:
	case TYPE_INTEGER:
		return column->form == FORM_INTEGER && !has_type(column, "year") && !has_type(column, "bit");
	case TYPE_DECIMAL:
	case TYPE_FLOAT:
	case TYPE_DOUBLE:
	case TYPE_DATE:
	case TYPE_TIME:
	case TYPE_TIMESTAMP:
	case TYPE_INSTANT:
	case TYPE_BYTES: return true;
	default:
		return column->form == FORM_TEXT && !has_type(column, "set") && !has_type(column, "json") &&
		    (has_charset(column, "utf8") || has_charset(column, "ascii"));
	}
}

static bool all_take_bytes(const struct jdbc_sink *sink)
{
	for (size_t i = 0; i < sink->base.table->column_count; i++)
		if (!takes_bytes(&sink->columns[i]))
			return false;
	return true;
}

/* LOAD DATA and prepared statements take all but integers as strings, which means something else to these. */
static bool needs_literals(const struct jdbc_sink *sink, const struct plan_step *step)
{
	for (size_t i = 0; i < sink->base.table->column_count; i++) {
		const struct jdbc_column *column = &sink->columns[i];
		bool by_value = column->form == FORM_ENUM || (column->care & CARE_JSON_DECIMALS);
		if (!takes_bytes(column) && column->form != FORM_TEXT && column->form != FORM_ENUM)
			return true;
		for (size_t row = 0; by_value && row < step->count; row++)
			if (mysql_json_has_decimals(column, step->rows[row][i]) ||
			    mysql_is_lax_member(column, step->rows[row][i]))
				return true;
	}
	return false;
}

/* A file has one character set, so bytes cannot go with text that is converted. */
static bool fits_one_file(const struct jdbc_sink *sink)
{
	for (size_t i = 0; i < sink->base.table->column_count; i++)
		if (sink->columns[i].form == FORM_BYTES)
			return false;
	return true;
}

static void add_line(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct value *row)
{
	struct buf *out = &dest->filling->data;
	for (size_t i = 0; i < sink->written.count; i++) {
		size_t column = sink->written.columns[i];
		struct value value = value_for_target(dest, sink, column, row[column]);
		if (value.state != VALUE_SET)
			buf_add(out, "\\N", 2);
		else if (sink->columns[column].form != FORM_FLOAT ||
		    !mysql_add_real(out, FORM_FLOAT, value_slice(value)))
			add_escaped_field(out, value_slice(value));
		buf_char(out, i + 1 < sink->written.count ? '\t' : '\n');
	}
}

/* A statement in bulk has a parcel to itself. */
static bool clear_the_way(struct jdbc_dest *dest, struct error *err)
{
	wire_begin(dest);
	return dest->filling->text.len == 0 || wire_launch(dest, err);
}

static bool load_rows(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	if (!clear_the_way(dest, err))
		return false;
	for (size_t done = 0; done < step->count;) {
		buf_printf(statement_begin(dest, sink),
		    "LOAD DATA LOCAL INFILE 'rows' INTO TABLE %s CHARACTER SET %s (%s)", sink->into,
		    all_take_bytes(sink) ? "binary" : "utf8mb4", sink->written_names);
		while (done < step->count && dest->filling->data.len < MAX(dest->parcel_bytes, (size_t)LOAD_BYTES))
			add_line(dest, sink, step->rows[done++]);
		if (!wire_launch(dest, err))
			return false;
	}
	return true;
}

/* LOAD DATA LOCAL turns errors into warnings, whatever the sql_mode. */
static bool send_load(struct jdbc_dest *dest, struct parcel *parcel, struct error *err)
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

/* A power of two, so that few statements serve a table; or 0 if preparing one would not pay. */
static size_t rows_at_once(const struct jdbc_dest *dest, const struct jdbc_sink *sink, const struct plan_step *step)
{
	size_t largest = 0, rows = MOST_PARAMETERS;
	for (size_t i = 0; i < step->count; i++) {
		size_t bytes = row_bytes(sink->base.table, step->rows[i]);
		largest = MAX(largest, bytes);
	}
	while (rows * sink->written.count > MOST_PARAMETERS || rows * largest > dest->parcel_bytes)
		rows /= 2;
	return 2 * rows <= step->count ? rows : 0;
}

static void add_insert(struct buf *out, const struct jdbc_sink *sink, enum step_kind kind, size_t rows)
{
	buf_printf(out, "INSERT INTO %s (%s) VALUES ", sink->into, sink->written_names);
	size_t start = out->len;
	for (size_t i = 0; i < sink->written.count; i++) {
		buf_char(out, i ? ',' : '(');
		buf_text(
		    out, takes_bytes(&sink->columns[sink->written.columns[i]]) ? "?" : "CONVERT(? USING utf8mb4)");
	}
	buf_text(out, "),");
	size_t len = out->len - start;
	buf_reserve(out, rows * len);
	while (--rows > 0)
		buf_add(out, out->ptr + start, len);
	out->len--;
	if (kind == STEP_UPSERT)
		dml_add_upsert(out, sink);
}

/* As text, the server would read a real number as a decimal first. */
static struct mysql_parameter parameter_of(struct arena *arena, enum form form, struct value value)
{
	double real;
	int64_t whole;
	if (value.state != VALUE_SET)
		return (struct mysql_parameter){ 0 };
	if ((form == FORM_FLOAT || form == FORM_DOUBLE) && mysql_read_real(form, value_slice(value), &real))
		return (
		    struct mysql_parameter){ arena_copy(arena, &real, sizeof real), sizeof real, PARAMETER_DOUBLE };
	if (form == FORM_INTEGER && parse_int(value_slice(value), &whole))
		return (struct mysql_parameter){ arena_copy(arena, &whole, sizeof whole), sizeof whole,
			PARAMETER_INT64 };
	return (struct mysql_parameter){ arena_copy(arena, value.ptr, value.len), value.len, PARAMETER_BYTES };
}

static void add_parameters(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct value *row)
{
	struct parcel *parcel = dest->filling;
	for (size_t i = 0; i < sink->written.count; i++) {
		size_t column = sink->written.columns[i];
		struct value value = value_for_target(dest, sink, column, row[column]);
		VEC_PUSH(&parcel->parameters, parameter_of(&parcel->arena, sink->columns[column].form, value));
	}
}

/* A server may be out of prepared statements, and a proxy may take none. Then `*handle` is NULL. */
static bool prepare(struct jdbc_dest *dest, const char *text, void **handle, struct error *err)
{
	if ((*handle = mysql_find_prepared(&dest->prepared, text)) != NULL)
		return true;
	if (!wire_flush(dest, err))
		return false;
	if ((*handle = mysql_prepare(dest->sql, &dest->prepared, text, err)) != NULL ||
	    err->class != ERROR_PERMANENT)
		return *handle != NULL;
	log_warning("prepared statements are given up reason=\"%s\"", err->message);
	dest->lacks_prepared = true;
	return true;
}

/* Leaves in `step` the rows that it did not take. */
static bool insert_prepared(
    struct jdbc_dest *dest, struct jdbc_sink *sink, struct plan_step *step, size_t at_once, struct error *err)
{
	struct buf text = { 0 };
	void *handle = NULL;
	add_insert(&text, sink, step->kind, at_once);
	bool ok = clear_the_way(dest, err) && prepare(dest, buf_string(&text), &handle, err);
	buf_free(&text);
	while (ok && handle != NULL && step->count >= at_once) {
		statement_begin(dest, sink);
		dest->filling->prepared = handle;
		while (step->count >= at_once && dest->filling->arena.size < dest->parcel_bytes)
			for (size_t i = 0; i < at_once; i++, step_advance(step, sink->base.table))
				add_parameters(dest, sink, *step->rows);
		ok = wire_launch(dest, err);
	}
	return ok;
}

bool mysql_send_bulk(struct jdbc_dest *dest, struct parcel *parcel, struct error *err)
{
	if (parcel->data.len > 0)
		return send_load(dest, parcel, err);
	return mysql_run_prepared(
	    dest->sql, parcel->prepared, parcel->parameters.items, parcel->parameters.count, err);
}

/* Each run of a prepared statement is a round trip, which only a server nearby can afford. */
bool mysql_insert(struct jdbc_dest *dest, struct jdbc_sink *sink, struct plan_step step, struct error *err)
{
	bool in_bulk = step.count > 1 && writes_own_table(sink) && !needs_literals(sink, &step);
	if (in_bulk && step.kind == STEP_INSERT && dest->load_data && step.count >= LEAST_LOADED_ROWS &&
	    fits_one_file(sink))
		return load_rows(dest, sink, &step, err);
	bool prepares = in_bulk && !dest->distant && !dest->lacks_prepared;
	size_t at_once = prepares ? rows_at_once(dest, sink, &step) : 0;
	return (at_once == 0 || insert_prepared(dest, sink, &step, at_once, err)) &&
	    dml_insert(dest, sink, sink->into, &step, err);
}
