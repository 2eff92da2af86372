/* Values on their way to another engine: what is converted, and what cannot be held. */
#include "cdc/pg_array.h"
#include "lib/calendar.h"
#include "lib/encode.h"
#include "lib/log.h"
#include "sinks/jdbc/jdbc.h"

#include <ctype.h>

enum { MICROSECONDS = 6, KEY_SHOWN = 80 };

static bool is_mysql(enum engine engine)
{
	return engine == ENGINE_MYSQL || engine == ENGINE_MARIADB;
}

static bool has_date(enum type_kind kind)
{
	return kind == TYPE_DATE || kind == TYPE_TIMESTAMP || kind == TYPE_INSTANT;
}

static enum form form_of(enum type_kind kind)
{
	switch (kind) {
	case TYPE_BOOLEAN:
	case TYPE_INTEGER: return FORM_INTEGER;
	case TYPE_DECIMAL: return FORM_DECIMAL;
	case TYPE_FLOAT: return FORM_FLOAT;
	case TYPE_DOUBLE: return FORM_DOUBLE;
	case TYPE_BYTES:
	case TYPE_GEOMETRY: return FORM_BYTES;
	case TYPE_BIT: return FORM_BITS;
	default: return FORM_TEXT;
	}
}

void column_prepare(struct jdbc_column *column, enum engine from, enum engine to)
{
	const struct column *source = column->source;
	column->native = from == to && source->native != NULL;
	column->form = form_of(source->type.kind);
	if (is_mysql(from) && !is_mysql(to) && has_date(source->type.kind))
		column->care |= CARE_ZERO_DATE | (to == ENGINE_POSTGRES ? CARE_REAL_DATE : 0);
	if (source->type.kind == TYPE_PG_ARRAY && !column->native)
		column->care |= CARE_PG_ARRAY;
	column->not_null = source->not_null && !(column->care & CARE_ZERO_DATE);
}

const char *column_clock_type(struct jdbc_sink *sink, struct jdbc_column *column, const char *name)
{
	int digits = column->source->type.scale;
	if (column->source->native == NULL || digits < 0 || digits > MICROSECONDS) {
		column->care |= CARE_FRACTION;
		digits = column->fraction = MICROSECONDS;
	}
	return arena_printf(&sink->arena, "%s(%d)", name, digits);
}

static bool is_zero_date(struct value value)
{
	return value.len >= 10 && (memcmp(value.ptr + 4, "-00-", 4) == 0 || memcmp(value.ptr + 7, "-00", 3) == 0);
}

struct value value_convert(
    struct jdbc_column *column, const struct jdbc_sink *sink, struct value value, struct arena *arena)
{
	if (column->care & CARE_ZERO_DATE) {
		if (!is_zero_date(value))
			return value;
		if (!column->warned)
			log_warning("zero dates become NULL table=%s column=%s", sink->base.table->path,
			    column->source->name);
		column->warned = true;
		return (struct value){ 0 };
	}
	struct buf text = { 0 };
	struct error unused;
	const struct type *element = &column->source->type.members[0];
	/* What cannot be read goes as it is, for the server to judge. */
	if (column->care & CARE_PG_ARRAY ? pg_array_to_plain_json(&text, value_slice(value), element)
	                                 : pg_array_from_json(&text, value_slice(value), element, &unused))
		value = value_of(arena_copy(arena, text.ptr, text.len), text.len);
	buf_free(&text);
	return value;
}

static size_t fraction_digits(struct value value)
{
	const char *point = memchr(value.ptr, '.', value.len), *end = value.ptr + value.len;
	size_t digits = 0;
	for (const char *at = point ? point + 1 : end; at < end && isdigit((unsigned char)*at); at++)
		if (*at != '0')
			digits = (size_t)(at - point);
	return digits;
}

static bool is_unreal_date(struct value value)
{
	int64_t year, month, day;
	return value.len >= 10 && !is_zero_date(value) && parse_int((struct slice){ value.ptr, 4 }, &year) &&
	    parse_int((struct slice){ value.ptr + 5, 2 }, &month) &&
	    parse_int((struct slice){ value.ptr + 8, 2 }, &day) &&
	    (year == 0 || (day > 28 && day > month_days((int)year, (int)month)));
}

/* Why the column cannot hold the value, or NULL. */
static const char *misfit(const struct jdbc_column *column, struct value value)
{
	if (value.state != VALUE_SET || value.len == 0)
		return NULL;
	char last = value.ptr[value.len - 1];
	if ((column->care & CARE_NO_NUL) && memchr(value.ptr, '\0', value.len) != NULL)
		return "text with a NUL character";
	if ((column->care & CARE_FINITE) && (last == 'N' || last == 'y'))
		return "NaN or an infinity";
	if ((column->care & CARE_COMMON_ERA) &&
	    (value.len < 10 || value.ptr[4] != '-' || !isdigit((unsigned char)last)))
		return "a date that is infinite, BC or past the year 9999";
	if ((column->care & CARE_NO_ZERO_DATE) && is_zero_date(value))
		return "a zero date, being part of the key";
	if ((column->care & CARE_REAL_DATE) && is_unreal_date(value))
		return "a date that no calendar has";
	if ((column->care & CARE_FRACTION) && column->form != FORM_BYTES &&
	    fraction_digits(value) > (size_t)column->fraction)
		return "so many digits after the point";
	return NULL;
}

static void add_key_for_people(struct buf *out, const struct jdbc_sink *sink, const struct value *row)
{
	for (size_t i = 0; i < sink->key.count; i++) {
		const struct jdbc_column *column = &sink->columns[sink->key.columns[i]];
		struct value value = row[sink->key.columns[i]];
		buf_printf(out, "%s%s = ", i ? ", " : "the row with ", column->source->name);
		if (value.state == VALUE_SET && !memchr(value.ptr, '\0', value.len))
			sqlite_dialect.add_literal(out, column->form == FORM_BYTES ? FORM_BYTES : FORM_TEXT,
			    (struct slice){ value.ptr, MIN(value.len, KEY_SHOWN) });
		else
			buf_text(out, value.state == VALUE_NULL ? "NULL" : "?");
	}
	buf_text(out, sink->key.count ? "" : "a row");
}

static bool refuse(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct value *row, size_t column,
    const char *reason, struct error *err)
{
	struct buf key = { 0 };
	add_key_for_people(&key, sink, row);
	error_set(err, ERROR_PERMANENT, "column \"%s\" cannot hold %s, as in %s", sink->columns[column].name,
	    reason, buf_string(&key));
	error_hint(err, "Mend the value on the source, or convert or leave out the column with a transform.");
	buf_free(&key);
	return wire_blame(dest, sink, err);
}

bool rows_check(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct value *const *rows, size_t count,
    struct error *err)
{
	for (size_t i = 0; sink->needs_checks && i < count; i++) {
		for (size_t column = 0; column < sink->base.table->column_count; column++) {
			const char *reason =
			    sink->columns[column].care ? misfit(&sink->columns[column], rows[i][column]) : NULL;
			if (reason != NULL)
				return refuse(dest, sink, rows[i], column, reason, err);
		}
	}
	return true;
}

bool fill_check(struct jdbc_dest *dest, struct jdbc_sink *sink, size_t index, struct error *err)
{
	const struct jdbc_column *column = &sink->columns[index];
	const char *reason = misfit(column, column->source->fill);
	if (reason == NULL)
		return true;
	error_set(err, ERROR_PERMANENT, "the new column \"%s\" cannot hold %s", column->name, reason);
	return wire_blame(dest, sink, err);
}

const char *value_literal(struct jdbc_sink *sink, size_t index, struct value value)
{
	struct jdbc_column *column = &sink->columns[index];
	struct buf text = { 0 };
	if (value.state == VALUE_SET && (column->care & CARE_CONVERTS))
		value = value_convert(column, sink, value, &sink->arena);
	if (value.state != VALUE_SET || misfit(column, value) != NULL)
		return NULL;
	sink->place->dialect->add_literal(&text, column->form, value_slice(value));
	const char *literal = arena_strdup(&sink->arena, buf_string(&text));
	buf_free(&text);
	return literal;
}

/* Does any of eight bytes lie below 14, as tab, newline and return do, or equal a backslash? */
static bool may_need_escape(uint64_t bytes)
{
	const uint64_t ones = 0x0101010101010101, others = bytes ^ ones * '\\';
	return (((bytes - ones * 14) & ~bytes) | ((others - ones) & ~others)) & ones * 0x80;
}

void add_escaped_field(struct buf *out, struct slice text)
{
	static const char escapes[256] = { ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\' };
	char *to = buf_reserve(out, 2 * text.len);
	for (size_t at = 0; at < text.len;) {
		uint64_t word;
		if (text.len - at >= sizeof word &&
		    !may_need_escape(*(uint64_t *)memcpy(&word, text.ptr + at, sizeof word))) {
			to = mempcpy(to, &word, sizeof word);
			at += sizeof word;
			continue;
		}
		char c = text.ptr[at++], escape = escapes[(unsigned char)c];
		if (escape)
			*to++ = '\\';
		*to++ = (char)(escape ? escape : c);
	}
	out->len = (size_t)(to - out->ptr);
}
