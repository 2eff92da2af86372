/* Defaults as values, in the form of cdc/type.h. Where it is unsure how the server converts one, the answer is no.
 */
#include "cdc/mysql/field.h"

#include "cdc/mysql/charset.h"
#include "lib/calendar.h"
#include "lib/decimal.h"
#include "lib/encode.h"

#include <stdio.h>

static const char digits[] = "0123456789";
static const char zeros[] = "0000000000000000000000000000000000000000000000000000000000000000";

enum { SHOWN_FLOAT_DIGITS = 6, DATE_LEN = 10 };

/* [-]digits[.digits], with exactly `scale` digits after the point. */
static const char *exact_number(const char *text, int scale, struct arena *arena)
{
	bool negative = *text == '-';
	text += negative || *text == '+';
	size_t whole = strspn(text, digits);
	const char *fraction = text + whole + (text[whole] == '.');
	size_t fraction_len = strspn(fraction, digits);
	if (fraction[fraction_len] != '\0' || whole + fraction_len == 0)
		return NULL;
	for (; whole > 0 && *text == '0'; whole--)
		text++;
	while (fraction_len > 0 && fraction[fraction_len - 1] == '0')
		fraction_len--;
	if (fraction_len > (size_t)scale)
		return NULL;
	return arena_printf(arena, "%s%s%.*s%s%.*s%.*s", negative && whole + fraction_len > 0 ? "-" : "",
	    whole ? "" : "0", (int)whole, text, scale > 0 ? "." : "", (int)fraction_len, fraction,
	    scale - (int)fraction_len, zeros);
}

/* The server rounds what has too many digits, half away from zero. */
static const char *rounded_number(struct slice text, int scale, struct arena *arena)
{
	struct decimal number;
	if (strspn(text.ptr, "0123456789.+-") != text.len || !decimal_parse(text, &number, arena))
		return exact_number(text.ptr, scale, arena);
	struct slice rounded = decimal_text(decimal_round(number, scale, ROUND_HALF_UP, arena), arena);
	return exact_number(arena_strndup(arena, rounded.ptr, rounded.len), scale, arena);
}

static const char *year_value(struct literal literal, struct arena *arena)
{
	const char *year = exact_number(literal.text.ptr, 0, arena);
	bool is_zero = text_equal(year, "0") && (literal.kind == LITERAL_NUMBER || literal.text.len == 4);
	return is_zero || (year != NULL && strlen(year) == 4) ? year : NULL;
}

static const char *float_value(const struct field *field, struct literal literal, bool shown, struct arena *arena)
{
	const char *decimals = strchr(field->column.native, ',');
	bool single = field->column.type.kind == TYPE_FLOAT;
	char text[NUMBER_TEXT_SIZE];
	double number;
	if (strspn(literal.text.ptr, "0123456789.eE+-") != literal.text.len ||
	    !parse_double(literal.text, &number) ||
	    (decimals != NULL &&
	        exact_number(literal.text.ptr, (int)strtol(decimals + 1, NULL, 10) % 64, arena) == NULL))
		return NULL;
	size_t len = single ? print_float(text, (float)number) : print_double(text, number), significant = 0;
	for (size_t i = 0; i < len && text[i] != 'e'; i++)
		significant += (text[i] > '0' && text[i] <= '9') || (text[i] == '0' && significant > 0);
	bool rounded = shown && single && decimals == NULL && significant >= SHOWN_FLOAT_DIGITS;
	return rounded ? NULL : arena_strndup(arena, text, len);
}

static const char *bit_value(const struct type *type, struct literal literal, struct arena *arena)
{
	struct wire wire = wire_of(literal.text);
	int64_t number;
	if (literal.kind != LITERAL_NUMBER && literal.text.len <= 8)
		number = (int64_t)wire_big_endian(&wire, literal.text.len);
	else if (literal.kind != LITERAL_NUMBER || !parse_int(literal.text, &number))
		return NULL;
	char *bits = arena_zero(arena, type->length + 1);
	for (uint32_t i = 0; i < type->length; i++)
		bits[type->length - 1 - i] = (char)('0' + ((uint64_t)number >> i % 64 & 1));
	return bits;
}

static const char *moment_text(const struct type *type, int64_t seconds, int64_t microseconds, struct arena *arena)
{
	struct civil civil = civil_of(seconds);
	char *text = arena_printf(arena, "%04d-%02d-%02d %02d:%02d:%02d.%06d", civil.year, civil.month, civil.day,
	    civil.hour, civil.minute, civil.second, (int)microseconds);
	text[type->kind == TYPE_DATE ? DATE_LEN : 19 + (type->scale > 0) + type->scale] = '\0';
	return text;
}

static int64_t microseconds_per_step(int scale)
{
	int64_t step = 1000000;
	while (scale-- > 0 && step > 1)
		step /= 10;
	return step;
}

static const char *now_value(
    const struct type *type, struct literal literal, const struct ddl_session *session, struct arena *arena)
{
	bool is_instant = type->kind == TYPE_INSTANT;
	if ((!is_instant && (type->kind != TYPE_TIMESTAMP || !session->zone_known)) || session->now_us <= 0 ||
	    strtol(literal.text.ptr, NULL, 10) != type->scale)
		return NULL;
	return moment_text(type, session->now_us / 1000000 + (is_instant ? 0 : session->zone_offset),
	    session->now_us % 1000000, arena);
}

static const char *zero_moment(const struct type *type, struct arena *arena)
{
	return arena_printf(arena, "%s%s%.*s",
	    type->kind == TYPE_DATE       ? "0000-00-00"
	        : type->kind == TYPE_TIME ? "00:00:00"
	                                  : "0000-00-00 00:00:00",
	    type->scale > 0 ? "." : "", type->scale, zeros);
}

/* A TIME that is negative, or a day or more: [-]h:mm:ss, in whole seconds. */
static const char *span_value(const struct type *type, const char *text, struct arena *arena)
{
	const char *hours = text + (*text == '-'), *rest = hours + strspn(hours, digits);
	struct moment moment;
	if (rest == hours || rest > hours + 3 || strlen(rest) < strlen(":mm:ss") ||
	    moment_parse(slice_of(arena_printf(arena, "00%s", rest)), &moment) != MOMENT_TIME || moment.nanos != 0)
		return NULL;
	long count = strtol(hours, NULL, 10);
	return arena_printf(arena, "%s%02ld%s", hours > text && count + moment.seconds > 0 ? "-" : "", count,
	    moment_text(type, moment.seconds, 0, arena) + DATE_LEN + 3);
}

static const char *moment_value(
    const struct type *type, struct literal literal, const struct ddl_session *session, struct arena *arena)
{
	struct moment moment;
	if (literal.text.len > 0 && strspn(literal.text.ptr, "0-: .") == literal.text.len)
		return zero_moment(type, arena);
	const char *span = type->kind == TYPE_TIME ? span_value(type, literal.text.ptr, arena) : NULL;
	if (span != NULL)
		return span;
	unsigned parts = literal.kind == LITERAL_STRING ? moment_parse(literal.text, &moment) : 0;
	if (parts == 0 || (parts & MOMENT_OFFSET) ||
	    moment.nanos % (1000 * microseconds_per_step(type->scale)) != 0)
		return NULL;
	if (type->kind == TYPE_TIME) {
		bool within_day = parts == MOMENT_TIME && moment.seconds >= 0 && moment.seconds < DAY_SECONDS;
		return within_day ? moment_text(type, moment.seconds, moment.nanos / 1000, arena) + DATE_LEN + 1
		                  : NULL;
	}
	if (strspn(literal.text.ptr, digits) != 4 || !(parts & MOMENT_DATE) ||
	    (type->kind == TYPE_DATE && (parts & MOMENT_TIME)) ||
	    (type->kind == TYPE_INSTANT && !session->zone_known))
		return NULL;
	return moment_text(type, moment.seconds - (type->kind == TYPE_INSTANT ? session->zone_offset : 0),
	    moment.nanos / 1000, arena);
}

/* An exact match, or else the only one in another case. */
static int find_label(const struct field *field, const char *text)
{
	const struct type *type = &field->column.type;
	int found = -1, alike = 0;
	for (uint32_t i = 0; i < type->label_count; i++) {
		if (strcmp(type->labels[i], text) == 0)
			return field->doubts && field->doubts[i] == '?' ? -1 : (int)i;
		if (ddl_same_name(type->labels[i], text) && alike++ == 0)
			found = (int)i;
	}
	return alike == 1 ? found : -1;
}

static const char *set_value(const struct field *field, const char *text, struct arena *arena)
{
	const struct type *type = &field->column.type;
	const char *joined = "";
	uint64_t members = 0;
	for (size_t len; *text != '\0'; text += len + (text[len] == ',')) {
		len = strcspn(text, ",");
		int label = find_label(field, arena_strndup(arena, text, len));
		if (label < 0 || label >= 64)
			return NULL;
		members |= (uint64_t)1 << label;
	}
	for (uint32_t i = 0; i < type->label_count && i < 64; i++)
		if (members >> i & 1)
			joined = arena_printf(arena, "%s%s%s", joined, joined[0] ? "," : "", type->labels[i]);
	return joined;
}

static bool string_value(const struct field *field, struct literal literal, const struct ddl_session *session,
    struct value *value, struct arena *arena)
{
	const struct column *column = &field->column;
	const struct collation *collation = server_collation(session->server, column->native_collate);
	struct slice text = literal.text;
	bool is_ascii = text_is_ascii(text), hides = session->shown && session->server->engine == ENGINE_MARIADB;
	if (literal.kind == LITERAL_NUMBER && !text_equal(exact_number(text.ptr, 0, arena), text.ptr))
		return false;
	if (hides && memchr(text.ptr, '?', text.len) != NULL && (collation == NULL || collation->char_bytes == 4))
		return false;
	if (collation == NULL && literal.kind == LITERAL_STRING && !is_ascii && (session->converted || hides))
		return false;
	if (collation != NULL && literal.kind == LITERAL_BYTES && strncmp(collation->charset, "utf8", 4) != 0 &&
	    !(is_ascii && collation->char_bytes == 1))
		return false;
	while (column->type.fixed && collation != NULL && text.len > 0 && text.ptr[text.len - 1] == ' ')
		text.len--;
	size_t len = column->type.fixed && collation == NULL ? MAX(column->type.length, text.len) : text.len;
	*value = value_of(memcpy(arena_zero(arena, len + 1), text.ptr, text.len), len);
	return true;
}

static const char *printed_value(
    const struct field *field, struct literal literal, const struct ddl_session *session, struct arena *arena)
{
	const struct type *type = &field->column.type;
	const char *text = literal.text.ptr;
	int label;
	if (literal.kind == LITERAL_NOW)
		return now_value(type, literal, session, arena);
	if (type->kind == TYPE_BIT)
		return bit_value(type, literal, arena);
	if (literal.kind == LITERAL_BYTES || strlen(text) != literal.text.len)
		return NULL;
	switch (type->kind) {
	case TYPE_INTEGER:
	case TYPE_DECIMAL:
		return field->base->logged == LOGGED_YEAR ? year_value(literal, arena)
		                                          : rounded_number(literal.text, type->scale, arena);
	case TYPE_FLOAT:
	case TYPE_DOUBLE: return float_value(field, literal, session->shown, arena);
	case TYPE_DATE:
	case TYPE_TIME:
	case TYPE_TIMESTAMP:
	case TYPE_INSTANT: return moment_value(type, literal, session, arena);
	case TYPE_ENUM:
		return literal.kind == LITERAL_STRING && (label = find_label(field, text)) >= 0
		    ? type->labels[label]
		    : NULL;
	case TYPE_SET: return literal.kind == LITERAL_STRING ? set_value(field, text, arena) : NULL;
	case TYPE_JSON: return text_equal(text, "{}") || text_equal(text, "[]") ? text : NULL;
	case TYPE_UUID: return literal.text.len == 36 ? ddl_lower_case(arena, text) : NULL;
	default: return session->shown && type->kind == TYPE_OTHER ? text : NULL;
	}
}

bool field_value_of(const struct field *field, struct literal literal, const struct ddl_session *session,
    struct value *value, struct arena *arena)
{
	*value = (struct value){ 0 };
	if (literal.kind == LITERAL_NULL || literal.kind == LITERAL_NONE || literal.kind == LITERAL_EXPRESSION)
		return literal.kind == LITERAL_NULL;
	if (field->base->kind == TYPE_TEXT || field->base->kind == TYPE_BYTES)
		return literal.kind != LITERAL_NOW && string_value(field, literal, session, value, arena);
	const char *text = printed_value(field, literal, session, arena);
	if (text != NULL)
		*value = value_of(text, strlen(text));
	return text != NULL;
}

/* Of a NOT NULL column that has no default. */
static const char *implicit_text(const struct field *field, struct arena *arena)
{
	const struct type *type = &field->column.type;
	switch (type->kind) {
	case TYPE_INTEGER:
	case TYPE_DECIMAL:
	case TYPE_FLOAT:
	case TYPE_DOUBLE: return exact_number("0", type->scale, arena);
	case TYPE_BIT: return arena_printf(arena, "%.*s", (int)type->length, zeros);
	case TYPE_DATE:
	case TYPE_TIME:
	case TYPE_TIMESTAMP:
	case TYPE_INSTANT: return zero_moment(type, arena);
	case TYPE_ENUM:
		return type->label_count > 0 && !(field->doubts && field->doubts[0] == '?') ? type->labels[0]
		                                                                            : NULL;
	case TYPE_TEXT:
	case TYPE_SET: return "";
	case TYPE_BYTES: return field->base->logged == LOGGED_VECTOR ? NULL : "";
	case TYPE_JSON: return field->base->logged == LOGGED_JSON ? "null" : NULL;
	case TYPE_UUID: return "00000000-0000-0000-0000-000000000000";
	default: return NULL;
	}
}

bool field_default_value(const struct field *field, struct value *value, struct arena *arena)
{
	const struct column *column = &field->column;
	*value = column->preset;
	if (field->vague_preset || field->expression != NULL || column->counts)
		return false;
	if (value->state == VALUE_SET || !column->not_null)
		return true;
	const char *text = implicit_text(field, arena);
	if (text != NULL && column->type.kind == TYPE_BYTES && column->type.fixed)
		*value = value_of(arena_zero(arena, column->type.length + 1), column->type.length);
	else if (text != NULL)
		*value = value_of(text, strlen(text));
	return text != NULL;
}
