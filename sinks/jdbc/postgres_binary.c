#include "sinks/jdbc/postgres_binary.h"

#include "lib/calendar.h"
#include "lib/encode.h"

#include <ctype.h>
#include <endian.h>
#include <math.h>

#define YEAR_2000 INT64_C(946684800) /* from which PostgreSQL counts */

static bool add_number(struct buf *out, uint64_t number, size_t bytes)
{
	uint64_t big = htobe64(number);
	buf_add(out, (const char *)&big + sizeof big - bytes, bytes);
	return true;
}

bool binary_verbatim(struct buf *out, struct slice text)
{
	buf_add(out, text.ptr, text.len);
	return true;
}

static bool add_jsonb(struct buf *out, struct slice text)
{
	buf_char(out, 1); /* the version */
	return binary_verbatim(out, text);
}

static bool add_bool(struct buf *out, struct slice text)
{
	return text.len == 1 && (text.ptr[0] == '0' || text.ptr[0] == '1') &&
	    add_number(out, text.ptr[0] == '1', 1);
}

static bool add_int2(struct buf *out, struct slice text)
{
	int64_t number;
	return parse_int(text, &number) && number == (int16_t)number && add_number(out, (uint64_t)number, 2);
}

static bool add_int4(struct buf *out, struct slice text)
{
	int64_t number;
	return parse_int(text, &number) && number == (int32_t)number && add_number(out, (uint64_t)number, 4);
}

static bool add_int8(struct buf *out, struct slice text)
{
	int64_t number;
	return parse_int(text, &number) && add_number(out, (uint64_t)number, 8);
}

/* What overflows or underflows is for the server to refuse. */
static bool is_in_range(double number, struct slice text)
{
	return isfinite(number) && (number != 0 || text.len <= strlen("-0.0"));
}

static bool add_float4(struct buf *out, struct slice text)
{
	union {
		float number;
		uint32_t bits;
	} value;
	return parse_float(text, &value.number) && is_in_range(value.number, text) &&
	    add_number(out, value.bits, 4);
}

static bool add_float8(struct buf *out, struct slice text)
{
	union {
		double number;
		uint64_t bits;
	} value;
	return parse_double(text, &value.number) && is_in_range(value.number, text) &&
	    add_number(out, value.bits, 8);
}

static bool read_moment(struct slice text, unsigned parts, int64_t *micros)
{
	struct moment moment;
	if (text.len < strlen("2024-05-06") || text.ptr[4] != '-' || memcmp(text.ptr, "0000", 4) == 0 ||
	    !isdigit((unsigned char)text.ptr[text.len - 1]) || moment_parse(text, &moment) != parts ||
	    moment.nanos % 1000 != 0)
		return false;
	*micros = (moment.seconds - YEAR_2000) * 1000000 + moment.nanos / 1000;
	return true;
}

static bool add_date(struct buf *out, struct slice text)
{
	int64_t micros;
	return read_moment(text, MOMENT_DATE, &micros) &&
	    add_number(out, (uint64_t)(micros / 1000000 / DAY_SECONDS), 4);
}

/* With a zone too, as the session's is UTC. */
static bool add_timestamp(struct buf *out, struct slice text)
{
	int64_t micros;
	return read_moment(text, MOMENT_DATE | MOMENT_TIME, &micros) && add_number(out, (uint64_t)micros, 8);
}

static bool add_uuid(struct buf *out, struct slice text)
{
	static const uint8_t groups[] = { 8, 4, 4, 4, 12 };
	const char *at = text.ptr;
	for (size_t i = 0; text.len == 36 && i < COUNT(groups); at += groups[i++] + 1) {
		if ((i > 0 && at[-1] != '-') ||
		    !hex_decode(buf_reserve(out, groups[i]), (struct slice){ at, groups[i] }))
			return false;
		out->len += groups[i] / 2;
	}
	return text.len == 36;
}

/* | groups:2 | weight:2 | sign:2 | scale:2 | a number below 10000 for each four digits, counted from the point | */
static bool add_numeric(struct buf *out, struct slice text)
{
	enum { MOST_DIGITS = 1000, NEGATIVE = 0x4000 };
	size_t minus = text.len > 0 && text.ptr[0] == '-';
	const char *at = text.ptr + minus, *end = text.ptr + text.len, *point = memchr(at, '.', (size_t)(end - at));
	size_t whole = (size_t)((point ? point : end) - at), scale = point ? (size_t)(end - point) - 1 : 0;
	size_t groups = (whole + 3) / 4 + (scale + 3) / 4, filled = -whole % 4;
	if (whole == 0 || text.len > MOST_DIGITS)
		return false;
	add_number(out,
	    (uint64_t)groups << 48 | (uint64_t)((whole + 3) / 4 - 1) << 32 | (minus ? NEGATIVE : 0U) << 16 | scale,
	    8);
	for (; groups > 0; groups--, filled = 0) {
		unsigned group = 0;
		for (; filled < 4; filled++) {
			at += at == point;
			if (at < end && !isdigit((unsigned char)*at))
				return false;
			group = 10 * group + (at < end ? (unsigned)(*at++ - '0') : 0);
		}
		add_number(out, group, 2);
	}
	return true;
}

binary_encoder *binary_encoder_for(uint32_t type, bool holds_bytes)
{
	enum { BYTEA = 17 };
	static const struct {
		uint32_t type;
		binary_encoder *encode;
	} encoders[] = { { 16, add_bool }, { 20, add_int8 }, { 21, add_int2 }, { 23, add_int4 },
		{ 25, binary_verbatim } /* text */, { 114, binary_verbatim } /* json */, { 700, add_float4 },
		{ 701, add_float8 }, { 1042, binary_verbatim } /* char */, { 1043, binary_verbatim } /* varchar */,
		{ 1082, add_date }, { 1114, add_timestamp }, { 1184, add_timestamp }, { 1700, add_numeric },
		{ 2950, add_uuid }, { 3802, add_jsonb } };
	if (holds_bytes)
		return type == BYTEA ? binary_verbatim : NULL;
	for (size_t i = 0; i < COUNT(encoders); i++)
		if (encoders[i].type == type)
			return encoders[i].encode;
	return NULL;
}

void binary_add_count(struct buf *out, size_t fields)
{
	add_number(out, fields, 2);
}

void binary_add_length(struct buf *out, int32_t length)
{
	add_number(out, (uint32_t)length, 4);
}

bool binary_add_field(struct buf *out, binary_encoder *encode, struct value value)
{
	bool set = value.state == VALUE_SET, verbatim = encode == binary_verbatim;
	binary_add_length(out, set ? (int32_t)value.len : -1);
	if (!set || verbatim)
		return !set || binary_verbatim(out, value_slice(value));
	size_t start = out->len;
	bool ok = encode(out, value_slice(value));
	uint32_t length = htobe32((uint32_t)(out->len - start));
	memcpy(out->ptr + start - sizeof length, &length, sizeof length);
	return ok;
}
