#include "sinks/clickhouse/cell.h"

#include "cdc/json_value.h"
#include "cdc/nested.h"
#include "lib/decimal.h"
#include "lib/encode.h"
#include "sinks/clickhouse/client.h"

/* Days since 1970: Date ends in 2105 on old servers, and Date32 and DateTime64 span 1900 to 2299. */
enum { LAST_NARROW_DAY = 49672, FIRST_WIDE_DAY = -25567, LAST_WIDE_DAY = 120529 };

static void add_little_endian(struct buf *out, int128 number, size_t width)
{
	char *bytes = buf_reserve(out, width);
	for (size_t i = 0; i < width; i++, number >>= 8)
		bytes[i] = (char)(number & 0xFF);
	out->len += width;
}

static int128 power_of_ten(int exponent)
{
	int128 power = 1;
	while (exponent-- > 0)
		power *= 10;
	return power;
}

/* The digits of a plain number at exactly `scale`, if they are at most 38. */
static bool scaled_digits(struct slice text, int scale, int128 *digits)
{
	const int128 most = (int128)10000000000000000000ull * 1000000000000000000ull;
	bool negative = text.len > 0 && text.ptr[0] == '-', fraction = false;
	*digits = 0;
	for (size_t i = negative; i < text.len || scale > 0; i++) {
		int c = i < text.len ? text.ptr[i] : '0';
		bool point = c == '.' && !fraction;
		fraction |= point || i >= text.len;
		if (point || (fraction && scale == 0 && c == '0'))
			continue;
		if (c < '0' || c > '9' || (fraction && scale-- == 0) || *digits >= most)
			return false;
		*digits = *digits * 10 + (c - '0');
	}
	*digits = negative ? -*digits : *digits;
	return text.len > negative;
}

static bool encode_number(struct buf *out, const struct cell_type *type, struct slice text)
{
	int128 digits,
	    end = type->kind == CELL_DECIMAL ? power_of_ten(type->precision)
	                                     : (int128)1 << (8 * type->width - !type->is_unsigned);
	if (!scaled_digits(text, type->scale, &digits) || digits >= end ||
	    digits < (type->is_unsigned ? 0 : -end + (type->kind == CELL_DECIMAL)))
		return false;
	add_little_endian(out, digits, type->width);
	return true;
}

static bool encode_float(struct buf *out, const struct cell_type *type, struct slice text)
{
	union float_bits number = { 0 };
	bool ok = type->width == 4 ? parse_float(text, &number.narrow) : parse_double(text, &number.wide);
	add_little_endian(out, type->width == 4 ? number.narrow_bits : number.wide_bits, type->width);
	return ok;
}

static bool encode_moment(struct buf *out, const struct cell_type *type, const struct type *from, struct slice text)
{
	struct moment moment;
	unsigned parts = moment_parse(text, &moment);
	if (!(parts & MOMENT_DATE))
		return false;
	if (parts & MOMENT_OFFSET)
		moment.seconds -= moment.offset;
	else if (type->kind == CELL_TIME && from->kind != TYPE_INSTANT)
		moment = zone_resolve(type->zone, moment);
	int64_t day = floor_div(moment.seconds, DAY_SECONDS), tick = (int64_t)power_of_ten(9 - type->scale);
	bool wide = type->width == (type->kind == CELL_DATE ? 4 : 8);
	int128 ticks = ((int128)moment.seconds * SECOND_NANOS + moment.nanos) / tick;
	add_little_endian(out, type->kind == CELL_DATE ? day : ticks, type->width);
	return day >= (wide ? FIRST_WIDE_DAY : 0) && day <= (wide ? LAST_WIDE_DAY : LAST_NARROW_DAY) &&
	    ticks <= INT64_MAX && moment.nanos % tick == 0 &&
	    (type->kind == CELL_TIME || day * DAY_SECONDS == moment.seconds);
}

/* Two little-endian halves. */
static bool encode_uuid(struct buf *out, struct slice text)
{
	char hex[32], bytes[16];
	size_t len = 0;
	for (size_t i = 0; text.len == 36 && i < text.len && len < sizeof hex; i++)
		if (text.ptr[i] != '-')
			hex[len++] = text.ptr[i];
	if (len != sizeof hex || !hex_decode(bytes, (struct slice){ hex, len }))
		return false;
	for (size_t i = 0; i < sizeof bytes; i++)
		buf_char(out, bytes[i ^ 7]);
	return true;
}

static bool encode_enum(struct buf *out, const struct cell_type *type, struct slice label)
{
	size_t start = out->len;
	house_add_quoted(out, label, '\'');
	buf_text(out, " = ");
	const char *found = strstr(type->name, buf_string(out) + start),
	           *number = found ? found + out->len - start : "";
	out->len = start;
	add_little_endian(out, strtol(number, NULL, 10), type->width);
	return found != NULL;
}

/* Text that stands for one value has one spelling, whether it was copied or streamed, as keys need. */
static void encode_string(struct buf *out, const struct type *from, struct value value, struct arena *scratch)
{
	struct slice text = value_slice(value);
	struct buf json = { 0 };
	struct moment moment;
	char plain[MOMENT_TEXT_SIZE];
	unsigned parts = from->kind == TYPE_TIME || from->kind == TYPE_TIMESTAMP || from->kind == TYPE_INSTANT
	    ? moment_parse(text, &moment)
	    : 0;
	if (parts != 0)
		text = (struct slice){ plain, moment_print(plain, moment, parts) };
	if (type_is_nested(from)) {
		json_value(&json, from, value, scratch);
		text = buf_slice(&json);
	}
	house_add_string(out, text);
	if (json.ptr != NULL)
		buf_free(&json);
}

static bool encode_nested(struct buf *out, const struct cell_type *type, const struct type *from,
    struct value value, struct arena *scratch)
{
	struct nested n;
	if (!type_is_nested(from) || (type->kind == CELL_MAP) != (from->kind == TYPE_MAP))
		return false;
	for (nested_open(&n, from, value_slice(value), scratch); nested_next(&n);)
		continue;
	if (type->kind != CELL_TUPLE)
		house_add_count(out, n.count / type->member_count);
	else if (n.count != type->member_count)
		return false;
	for (nested_open(&n, from, value_slice(value), scratch); nested_next(&n);)
		if (!cell_encode(out, &type->members[(n.count - 1) % type->member_count], n.type, n.value, scratch))
			return false;
	return true;
}

bool cell_is_zero_date(const struct type *from, struct value value)
{
	return (from->kind == TYPE_DATE || from->kind == TYPE_TIMESTAMP || from->kind == TYPE_INSTANT) &&
	    value.len >= 10 && value.ptr[4] == '-' &&
	    (memcmp(value.ptr + 5, "00", 2) == 0 || memcmp(value.ptr + 8, "00", 2) == 0);
}

bool cell_encode(struct buf *out, const struct cell_type *type, const struct type *from, struct value value,
    struct arena *scratch)
{
	bool null = value.state != VALUE_SET || cell_is_zero_date(from, value);
	struct slice text = value_slice(value);
	if (type->nullable)
		buf_char(out, (char)null);
	if (null)
		return type->nullable;
	switch (type->kind) {
	case CELL_INTEGER:
	case CELL_DECIMAL: return encode_number(out, type, text);
	case CELL_FLOAT: return encode_float(out, type, text);
	case CELL_DATE:
	case CELL_TIME: return encode_moment(out, type, from, text);
	case CELL_UUID: return encode_uuid(out, text);
	case CELL_ENUM: return encode_enum(out, type, text);
	case CELL_FIXED:
		buf_add(out, text.ptr, text.len);
		for (size_t len = text.len; len < type->width; len++)
			buf_char(out, '\0');
		return text.len <= type->width;
	case CELL_STRING: encode_string(out, from, value, scratch); return true;
	default: return encode_nested(out, type, from, value, scratch);
	}
}
