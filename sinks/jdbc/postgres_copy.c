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

static bool add_binary_field(
    struct jdbc_dest *dest, const struct jdbc_column *column, struct value value, struct error *err)
{
	if (value.state != VALUE_SET || column->binary != binary_verbatim)
		return binary_add_field(&dest->scratch, column->binary, value);
	binary_add_length(&dest->scratch, (int32_t)value.len);
	return add_in_pieces(dest, add_verbatim, value, err);
}

bool postgres_copy_rows(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns,
    const struct plan_step *step, struct error *err)
{
	struct buf *out = &dest->scratch;
	bool binary = dest->copying_binary, ok = true;
	out->len = 0;
	for (size_t row = 0; ok && row < step->count; row++) {
		if (binary)
			binary_add_count(out, columns->count);
		else if (step->kind == STEP_DELETE_BAG)
			buf_printf(out, "%u\t", step->counts[row]);
		for (size_t i = 0; ok && i < columns->count; i++) {
			const struct jdbc_column *column = &sink->columns[columns->columns[i]];
			struct value value =
			    value_for_target(dest, sink, columns->columns[i], step->rows[row][columns->columns[i]]);
			ok = binary ? add_binary_field(dest, column, value, err)
			            : add_text_field(dest, column, value, i + 1 == columns->count, err);
		}
		if (columns->count == 0)
			buf_char(out, '\n');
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

static bool column_fits_binary(
    struct jdbc_dest *dest, struct jdbc_sink *sink, size_t index, const struct plan_step *step)
{
	const struct jdbc_column *column = &sink->columns[index];
	bool fits = column->binary != NULL, takes_any = column->binary == binary_verbatim;
	for (size_t row = 0; fits && !takes_any && row < step->count; row++) {
		dest->scratch.len = 0;
		fits = binary_add_field(
		    &dest->scratch, column->binary, value_for_target(dest, sink, index, step->rows[row][index]));
	}
	return fits;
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
		*binary = column_fits_binary(dest, sink, columns->columns[i], step);
	return true;
}

bool postgres_settle(struct jdbc_dest *dest, struct error *err)
{
	struct jdbc_sink *sink = dest->copying;
	dest->copying = NULL;
	return sink == NULL || postgres_copy_end(dest->sql, err) || wire_blame(dest, sink, err);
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
	dest->copying_binary = binary;
	buf_free(statements);
	return ok;
}

bool postgres_copy_in(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err)
{
	bool binary;
	if (!postgres_choose_binary(dest, sink, &sink->written, step, &binary, err))
		return false;
	if (dest->copying != sink || dest->copying_binary != binary || dest->filling->text.len > 0) {
		struct buf text = { 0 };
		bool fresh = sink->loading && sink->fresh_in == dest && sink->fresh_serial == dest->serial &&
		    dest->in_transaction;
		buf_printf(
		    &text, sink->written.count ? "COPY %s (%s)" : "COPY %s%s", sink->into, sink->written_names);
		buf_printf(&text, " FROM STDIN (FORMAT %s%s)", binary ? "binary" : "text", fresh ? ", FREEZE" : "");
		if (!postgres_begin_copy(dest, sink, &text, binary, err))
			return false;
	}
	return postgres_copy_rows(dest, sink, &sink->written, step, err);
}
