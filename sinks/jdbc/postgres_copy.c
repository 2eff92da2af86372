/* Sets of rows by COPY, in binary where they allow it. A COPY stays open until something else needs the connection.
 */
#include "sinks/jdbc/postgres.h"

#include "lib/encode.h"
#include "lib/postgres.h"

enum { COPY_CHUNK = 64 * 1024, FEWEST_BINARY_ROWS = 200, FEWEST_BINARY_BYTES = 256 * 1024 };

static bool send_chunk(struct jdbc_dest *dest, struct error *err)
{
	struct slice chunk = buf_slice(&dest->scratch);
	dest->scratch.len = 0;
	return postgres_copy_send(dest->sql, chunk, err);
}

static void add_verbatim(struct buf *out, struct slice bytes)
{
	buf_add(out, bytes.ptr, bytes.len);
}

/* So that a huge value is never held twice. */
static bool add_in_pieces(
    struct jdbc_dest *dest, void (*add)(struct buf *, struct slice), struct value value, struct error *err)
{
	for (size_t done = 0; done < value.len; done += COPY_CHUNK) {
		if (done > 0 && !send_chunk(dest, err))
			return false;
		add(&dest->scratch, (struct slice){ value.ptr + done, MIN(value.len - done, (size_t)COPY_CHUNK) });
	}
	return true;
}

static bool add_text_field(
    struct jdbc_dest *dest, const struct jdbc_column *column, struct value value, bool last, struct error *err)
{
	bool set = value.state == VALUE_SET, bytes = column->form == FORM_BYTES;
	if (!set || bytes)
		buf_add(&dest->scratch, set ? "\\\\x" : "\\N", set ? 3 : 2);
	bool ok = !set || add_in_pieces(dest, bytes ? hex_encode : add_escaped_field, value, err);
	buf_char(&dest->scratch, last ? '\n' : '\t');
	return ok;
}

static bool add_text_row(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns,
    const struct plan_step *step, struct error *err)
{
	bool ok = true;
	if (step->kind == STEP_DELETE_BAG)
		buf_printf(&dest->scratch, "%u\t", *step->counts);
	for (size_t i = 0; ok && i < columns->count; i++) {
		size_t column = columns->columns[i];
		ok = add_text_field(dest, &sink->columns[column],
		    value_for_target(dest, sink, column, (*step->rows)[column]), i + 1 == columns->count, err);
	}
	if (columns->count == 0)
		buf_char(&dest->scratch, '\n');
	return ok;
}

static bool is_huge(const struct jdbc_column *column, struct value value)
{
	return value.len > COPY_CHUNK && value.state == VALUE_SET && column->binary == binary_verbatim;
}

enum fit { FITS, FITS_BUT_HUGE, DOES_NOT_FIT };

/* Adds the row only if it FITS. */
static enum fit add_binary_row(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns, const struct value *row)
{
	size_t start = dest->scratch.len;
	enum fit fit = FITS;
	binary_add_count(&dest->scratch, columns->count);
	for (size_t i = 0; fit != DOES_NOT_FIT && i < columns->count; i++) {
		size_t column = columns->columns[i];
		struct value value = value_for_target(dest, sink, column, row[column]);
		if (is_huge(&sink->columns[column], value))
			fit = FITS_BUT_HUGE;
		else if (!binary_add_field(&dest->scratch, sink->columns[column].binary, value))
			fit = DOES_NOT_FIT;
	}
	if (fit != FITS)
		dest->scratch.len = start;
	return fit;
}

static bool add_huge_binary_row(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns,
    const struct value *row, struct error *err)
{
	binary_add_count(&dest->scratch, columns->count);
	for (size_t i = 0; i < columns->count; i++) {
		const struct jdbc_column *column = &sink->columns[columns->columns[i]];
		struct value value = value_for_target(dest, sink, columns->columns[i], row[columns->columns[i]]);
		if (!is_huge(column, value)) {
			binary_add_field(&dest->scratch, column->binary, value);
			continue;
		}
		binary_add_length(&dest->scratch, (int32_t)value.len);
		if (!add_in_pieces(dest, add_verbatim, value, err))
			return false;
	}
	return true;
}

bool postgres_copy_rows(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns,
    struct plan_step *step, struct error *err)
{
	struct buf *out = &dest->scratch;
	bool ok = true;
	for (out->len = 0; ok && step->count > 0; step_advance(step, sink->base.table)) {
		enum fit fit =
		    dest->copy_form == COPY_BINARY ? add_binary_row(dest, sink, columns, *step->rows) : FITS;
		if (fit == DOES_NOT_FIT)
			break;
		if (fit == FITS_BUT_HUGE)
			ok = add_huge_binary_row(dest, sink, columns, *step->rows, err);
		else if (dest->copy_form == COPY_TEXT)
			ok = add_text_row(dest, sink, columns, step, err);
		ok = ok && (out->len < COPY_CHUNK || send_chunk(dest, err));
	}
	arena_free(&dest->filling->arena);
	return (ok && (out->len == 0 || send_chunk(dest, err))) || wire_blame(dest, sink, err);
}

/* By the types that the table really has, which its user may have chosen. */
static bool learn_encoders(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err)
{
	struct arena arena = { 0 };
	struct postgres_column *found;
	size_t count = 0;
	const char *query = arena_printf(&arena, "SELECT %s FROM %s", sink->written_names, sink->into);
	bool ok = wire_flush(dest, err) &&
	    (postgres_describe(dest->sql, query, &found, &count, &arena, err) || wire_blame(dest, sink, err));
	for (size_t i = 0; ok && i < MIN(count, sink->written.count); i++) {
		struct jdbc_column *column = &sink->columns[sink->written.columns[i]];
		column->binary = binary_encoder_for(found[i].type, column->form == FORM_BYTES);
	}
	sink->encoders_for = ok ? sink->into : NULL;
	arena_free(&arena);
	return ok;
}

bool postgres_choose_binary(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns,
    const struct plan_step *step, bool *binary, struct error *err)
{
	bool large = step->count >= FEWEST_BINARY_ROWS ||
	    step->count * row_bytes(sink->base.table, step->rows[0]) >= FEWEST_BINARY_BYTES;
	*binary =
	    (large || sink->encoders_for == sink->into) && columns->count > 0 && step->kind != STEP_DELETE_BAG;
	if (*binary && sink->encoders_for != sink->into && !learn_encoders(dest, sink, err))
		return false;
	for (size_t i = 0; *binary && i < columns->count; i++)
		*binary = sink->columns[columns->columns[i]].binary != NULL;
	return true;
}

bool postgres_end_copy(struct jdbc_dest *dest, struct error *err)
{
	bool ended = dest->copy_form == COPY_CLOSED;
	dest->copy_form = COPY_CLOSED;
	return ended || postgres_copy_end(dest->sql, err) || wire_blame(dest, dest->copying, err);
}

bool postgres_settle(struct jdbc_dest *dest, struct error *err)
{
	struct jdbc_sink *sink = dest->copying;
	bool ok = sink == NULL ||
	    (postgres_end_copy(dest, err) &&
	        (postgres_await_results(dest->sql, err) || wire_blame(dest, sink, err)));
	dest->copying = NULL;
	return ok;
}

bool postgres_begin_copy(
    struct jdbc_dest *dest, struct jdbc_sink *sink, struct buf *statements, bool binary, struct error *err)
{
	wire_begin(dest);
	bool ok = wire_flush(dest, err) &&
	    ((postgres_copy_begin(dest->sql, buf_slice(statements), err) &&
	         (!binary || postgres_copy_send(dest->sql, SLICE(BINARY_COPY_HEADER), err))) ||
	        wire_blame(dest, sink, err));
	dest->copying = ok ? sink : NULL;
	dest->copy_form = binary ? COPY_BINARY : COPY_TEXT;
	buf_free(statements);
	return ok;
}

static bool open_copy(struct jdbc_dest *dest, struct jdbc_sink *sink, bool binary, struct error *err)
{
	if (dest->copying == sink && dest->copy_form == (binary ? COPY_BINARY : COPY_TEXT) &&
	    dest->filling->text.len == 0)
		return true;
	struct buf text = { 0 };
	bool fresh =
	    sink->loading && sink->fresh_in == dest && sink->fresh_serial == dest->serial && dest->in_transaction;
	buf_printf(&text, sink->written.count ? "COPY %s (%s)" : "COPY %s%s", sink->into, sink->written_names);
	buf_printf(&text, " FROM STDIN (FORMAT %s%s)", binary ? "binary" : "text", fresh ? ", FREEZE" : "");
	return postgres_begin_copy(dest, sink, &text, binary, err);
}

bool postgres_copy_in(struct jdbc_dest *dest, struct jdbc_sink *sink, struct plan_step step, struct error *err)
{
	bool binary, ok = postgres_choose_binary(dest, sink, &sink->written, &step, &binary, err);
	for (; ok && step.count > 0; binary = false)
		ok = open_copy(dest, sink, binary, err) &&
		    postgres_copy_rows(dest, sink, &sink->written, &step, err);
	return ok;
}

bool postgres_copy_packed(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct change *changes, size_t count, struct error *err)
{
	if (!open_copy(dest, sink, true, err))
		return false;
	bool ok = true;
	dest->scratch.len = 0;
	for (size_t i = 0; ok && i < count; i++)
		ok = add_in_pieces(dest, add_verbatim, *changes[i].after, err) &&
		    ((dest->scratch.len < COPY_CHUNK && i + 1 < count) || send_chunk(dest, err));
	return ok || wire_blame(dest, sink, err);
}
