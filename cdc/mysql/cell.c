#include "cdc/mysql/cell.h"

#include "cdc/mysql/binary_json.h"
#include "cdc/mysql/event.h"
#include "cdc/mysql/packed.h"
#include "lib/encode.h"

#include <stdio.h>

enum { YEAR_BASE = 1900, ADDRESS_BYTES = 16, ADOPT_BYTES = 1 << 20 };

static struct value refuse(struct cell_reader *reader, const char *why)
{
	reader->wire.bad = true;
	reader->fault = why;
	return (struct value){ 0 };
}

static char *room(struct cell_reader *reader)
{
	return arena_reserve(reader->arena, PACKED_TEXT_SIZE);
}

/* Keeps what was printed at room(). */
static struct value printed_to(struct cell_reader *reader, const char *end)
{
	struct value value = value_of(reader->arena->next, (size_t)(end - reader->arena->next));
	arena_commit(reader->arena, value.len);
	return value;
}

static struct value from_scratch(struct cell_reader *reader)
{
	struct buf *scratch = reader->scratch;
	struct value value = value_of(scratch->ptr, scratch->len);
	if (scratch->len < ADOPT_BYTES)
		return value_of(arena_strndup(reader->arena, scratch->ptr, scratch->len), scratch->len);
	arena_adopt(reader->arena, scratch->ptr, scratch->capacity);
	*scratch = (struct buf){ 0 };
	return value;
}

static inline struct value read_integer(struct cell_reader *reader, const struct cell_format *format, size_t len)
{
	char *out = room(reader);
	if (format->field == NULL || format->field->column.type.is_unsigned)
		return printed_to(reader, out + print_uint(out, wire_uint(&reader->wire, len)));
	int64_t number = wire_int(&reader->wire, len);
	if (format->is_boolean && number != 0 && number != 1)
		return refuse(reader, "a TINYINT(1) that is read as a boolean holds neither 0 nor 1");
	return printed_to(reader, out + print_int(out, number));
}

static struct value read_real(struct cell_reader *reader, bool single)
{
	uint64_t bits = wire_uint(&reader->wire, single ? 4 : 8);
	char *out = room(reader);
	double wide;
	float narrow;
	memcpy(&wide, &bits, sizeof wide);
	memcpy(&narrow, &(uint32_t){ (uint32_t)bits }, sizeof narrow);
	return printed_to(reader, out + (single ? print_float(out, narrow) : print_double(out, wide)));
}

/* A fraction takes a byte for every two digits. */
static const uint32_t microseconds_per_unit[] = { 0, 10000, 100, 1 };

static uint32_t read_fraction(struct wire *wire, unsigned digits)
{
	size_t len = (digits + 1) / 2;
	return (uint32_t)wire_big_endian(wire, len) * microseconds_per_unit[len];
}

/* The clock and the fraction are one big-endian number, with half its range added. */
static int64_t read_time(struct wire *wire, unsigned digits)
{
	size_t len = (digits + 1) / 2;
	int64_t number = (int64_t)wire_big_endian(wire, 3 + len) - ((int64_t)0x800000 << 8 * len);
	int64_t magnitude = number < 0 ? -number : number;
	int64_t packed =
	    (magnitude >> 8 * len << 24) + (magnitude & ((1 << 8 * len) - 1)) * microseconds_per_unit[len];
	return number < 0 ? -packed : packed;
}

static char *print_moment(char *out, struct wire *wire, const struct logged_column *logged)
{
	uint64_t whole;
	switch (logged->type) {
	case LOGGED_YEAR: whole = wire_uint(wire, 1); return out + print_uint(out, whole ? YEAR_BASE + whole : 0);
	case LOGGED_TIME: return packed_time(out, read_time(wire, logged->scale), logged->scale);
	case LOGGED_DATE: /* | year:15 | month:4 | day:5 | */
		whole = wire_uint(wire, 3);
		return packed_date(out, (((whole >> 9) * 13 + (whole >> 5 & 15)) << 5 | (whole & 31)) << 41);
	case LOGGED_DATETIME:
		whole = wire_big_endian(wire, 5) & 0x7fffffffff;
		return packed_datetime(out, whole << 24 | read_fraction(wire, logged->scale), logged->scale);
	default:
		whole = wire_big_endian(wire, 4);
		return packed_instant(out, (uint32_t)whole, read_fraction(wire, logged->scale), logged->scale);
	}
}

struct value cell_of_bits(struct arena *arena, uint64_t bits, size_t count)
{
	char *out = arena_reserve(arena, count);
	for (size_t i = 0; i < count; i++)
		out[i] = (char)('0' + (bits >> (count - 1 - i) % 64 & 1));
	arena_commit(arena, count);
	return value_of(out, count);
}

static const char *label_at(struct cell_reader *reader, const struct field *field, uint64_t index)
{
	if (index < field->column.type.label_count && (field->doubts == NULL || field->doubts[index] != '?'))
		return field->column.type.labels[index];
	refuse(reader, "a row holds a label that the server had not shown");
	return "";
}

static struct value read_labels(struct cell_reader *reader, const struct cell_format *format)
{
	uint64_t number = wire_uint(&reader->wire, format->logged.size);
	if (format->field == NULL || number == 0)
		return value_of("", 0);
	if (format->logged.type == LOGGED_ENUM) {
		const char *label = label_at(reader, format->field, number - 1);
		return value_of(arena_strdup(reader->arena, label), strlen(label));
	}
	for (reader->scratch->len = 0; number != 0; number &= number - 1) {
		buf_text(reader->scratch, reader->scratch->len > 0 ? "," : "");
		buf_text(reader->scratch, label_at(reader, format->field, (uint64_t)__builtin_ctzll(number)));
	}
	return from_scratch(reader);
}

/* As MariaDB prints it: the first of the longest runs of zeros becomes ::, even if it is one group long. */
static char *print_inet6(char *out, const uint8_t *bytes)
{
	int gap = -1, gap_len = 0;
	for (int i = 0, run = 0; i < 8; i++) {
		run = bytes[2 * i] == 0 && bytes[2 * i + 1] == 0 ? run + 1 : 0;
		if (run > gap_len)
			gap = i + 1 - run, gap_len = run;
	}
	bool holds_inet4 = gap == 0 && (gap_len == 6 || (gap_len == 5 && bytes[10] == 0xff && bytes[11] == 0xff));
	for (int i = 0; i < (holds_inet4 ? 6 : 8); i++) {
		if (i >= gap && i < gap + gap_len)
			out = stpcpy(out, i > gap ? "" : i == 0 ? "::" : ":");
		else
			out += sprintf(out, "%x%s", bytes[2 * i] << 8 | bytes[2 * i + 1], i < 7 ? ":" : "");
	}
	return out + (holds_inet4 ? sprintf(out, "%u.%u.%u.%u", bytes[12], bytes[13], bytes[14], bytes[15]) : 0);
}

/* MariaDB's UUID, INET6 and INET4, which lose their last zero bytes as BINARY does. */
static struct value read_address(struct cell_reader *reader, const struct base_type *base, struct slice logged)
{
	uint8_t bytes[ADDRESS_BYTES] = { 0 };
	char *out = room(reader);
	memcpy(bytes, logged.ptr, MIN(logged.len, sizeof bytes));
	if (base->kind == TYPE_UUID) {
		gtid_uuid_print(out, bytes);
		return printed_to(reader, out + 36);
	}
	if (base->size == ADDRESS_BYTES)
		return printed_to(reader, print_inet6(out, bytes));
	return printed_to(reader, out + sprintf(out, "%u.%u.%u.%u", bytes[0], bytes[1], bytes[2], bytes[3]));
}

static struct value as_text(struct cell_reader *reader, const struct cell_format *format, struct slice bytes)
{
	if (format->charset != NULL)
		bytes = charset_convert(format->charset, bytes, reader->arena);
	return value_of(bytes.ptr, bytes.len);
}

static struct value read_fixed_string(
    struct cell_reader *reader, const struct cell_format *format, struct slice bytes)
{
	if (format->field->base->kind == TYPE_TEXT) {
		struct value text = as_text(reader, format, bytes);
		while (text.len > 0 && text.ptr[text.len - 1] == ' ')
			text.len--;
		return text;
	}
	if (format->field->base->kind != TYPE_BYTES)
		return read_address(reader, format->field->base, bytes);
	if (bytes.len >= format->logged.size)
		return value_of(bytes.ptr, bytes.len);
	return value_of(
	    memcpy(arena_zero(reader->arena, format->logged.size), bytes.ptr, bytes.len), format->logged.size);
}

/* A first byte of zero says that the rest is as it is. */
static struct value read_compressed(
    struct cell_reader *reader, const struct cell_format *format, struct slice bytes)
{
	if (bytes.len == 0 || bytes.ptr[0] == 0)
		return as_text(
		    reader, format, (struct slice){ bytes.ptr + (bytes.len > 0), bytes.len - (bytes.len > 0) });
	if (!inflate_packed(reader->scratch, bytes))
		return refuse(reader, NULL);
	return as_text(reader, format, value_slice(from_scratch(reader)));
}

static struct value read_counted_value(
    struct cell_reader *reader, const struct cell_format *format, size_t length_len)
{
	struct slice bytes = wire_bytes(&reader->wire, wire_uint(&reader->wire, length_len));
	if (format->field == NULL)
		return value_of(bytes.ptr, bytes.len);
	switch (format->logged.type) {
	case LOGGED_STRING: return read_fixed_string(reader, format, bytes);
	case LOGGED_COMPRESSED_BLOB:
	case LOGGED_COMPRESSED_VARCHAR: return read_compressed(reader, format, bytes);
	case LOGGED_JSON:
		reader->scratch->len = 0;
		return binary_json_print(reader->scratch, bytes) ? from_scratch(reader) : refuse(reader, NULL);
	default: return as_text(reader, format, bytes);
	}
}

struct value cell_read(struct cell_reader *reader, const struct cell_format *format)
{
	const struct logged_column *logged = &format->logged;
	struct wire *wire = &reader->wire;
	switch (logged->type) {
	case LOGGED_TINY: return read_integer(reader, format, 1);
	case LOGGED_SHORT: return read_integer(reader, format, 2);
	case LOGGED_INT24: return read_integer(reader, format, 3);
	case LOGGED_LONG: return read_integer(reader, format, 4);
	case LOGGED_LONGLONG: return read_integer(reader, format, 8);
	case LOGGED_FLOAT:
	case LOGGED_DOUBLE: return read_real(reader, logged->type == LOGGED_FLOAT);
	case LOGGED_DECIMAL:
		return printed_to(reader, packed_decimal(room(reader), wire, logged->size, logged->scale));
	case LOGGED_YEAR:
	case LOGGED_DATE:
	case LOGGED_TIME:
	case LOGGED_DATETIME:
	case LOGGED_TIMESTAMP: return printed_to(reader, print_moment(room(reader), wire, logged));
	case LOGGED_BIT:
		return cell_of_bits(reader->arena, wire_big_endian(wire, (logged->size + 7U) / 8), logged->size);
	case LOGGED_ENUM:
	case LOGGED_SET: return read_labels(reader, format);
	case LOGGED_STRING:
	case LOGGED_VARCHAR:
	case LOGGED_COMPRESSED_VARCHAR: return read_counted_value(reader, format, logged->size > UINT8_MAX ? 2 : 1);
	default: return read_counted_value(reader, format, logged->size);
	}
}

struct value cell_read_edits(struct cell_reader *reader, const struct cell_format *format, struct value before)
{
	struct slice edits = wire_bytes(&reader->wire, wire_uint(&reader->wire, format->logged.size));
	if (format->field == NULL)
		return value_of("", 0);
	if (before.state != VALUE_SET)
		return refuse(reader, "the log holds edits of a JSON document, but not the document");
	reader->scratch->len = 0;
	if (!binary_json_patch(reader->scratch, value_slice(before), edits))
		return refuse(reader, "the logged edits of a JSON document cannot be applied");
	return from_scratch(reader);
}
