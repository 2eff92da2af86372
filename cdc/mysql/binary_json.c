#include "cdc/mysql/binary_json.h"

#include "cdc/mysql/base_type.h"
#include "cdc/mysql/packed.h"
#include "lib/encode.h"
#include "lib/json.h"
#include "lib/shortest.h"

#include <math.h>

enum json_tag {
	SMALL_OBJECT,
	LARGE_OBJECT,
	SMALL_ARRAY,
	LARGE_ARRAY,
	LITERAL,
	INT16,
	UINT16,
	INT32,
	UINT32,
	INT64,
	UINT64,
	DOUBLE,
	STRING,
	OPAQUE = 15,
};

/* Offsets can point many values at the same bytes, so the text is bounded by what honest bytes could give. */
enum { MOST_TEXT_PER_BYTE = 8, PLAIN_DIGITS = 15, BASE64_LINE_BYTES = 57 };

struct printer {
	struct buf *out;
	size_t limit;
};

static bool print_json_double(struct buf *out, uint64_t bits)
{
	double number;
	memcpy(&number, &bits, sizeof number);
	if (!isfinite(number))
		return false;
	struct shortest shortest = shortest_digits(number, false);
	int exponent = shortest.exponent;
	bool plain = exponent >= -PLAIN_DIGITS && (exponent < PLAIN_DIGITS || shortest.count > exponent + 1);
	if (signbit(number))
		buf_char(out, '-');
	shortest.exponent = plain ? exponent : 0;
	out->len += shortest_print_plain(buf_reserve(out, PACKED_TEXT_SIZE), &shortest);
	if (!plain)
		buf_printf(out, "e%d", exponent);
	else if (shortest.count <= exponent + 1)
		buf_text(out, ".0");
	return true;
}

/* A length in groups of seven bits, the lowest first, and then the bytes. */
static struct slice read_counted(struct wire *wire)
{
	uint64_t len = 0, byte = 0x80;
	for (int shift = 0; (byte & 0x80) && shift < 35; shift += 7) {
		byte = wire_uint(wire, 1);
		len |= (byte & 0x7f) << shift;
	}
	return wire_bytes(wire, len);
}

static void print_base64(struct buf *out, unsigned type, struct wire *bytes)
{
	buf_printf(out, "\"base64:type%u:", type);
	while (wire_left(bytes) > 0) {
		base64_encode(out, wire_bytes(bytes, MIN(wire_left(bytes), (size_t)BASE64_LINE_BYTES)));
		buf_text(out, wire_left(bytes) > 0 ? "\\n" : "");
	}
	buf_char(out, '"');
}

/* | column type:1 | counted bytes | */
static bool print_opaque(struct buf *out, struct wire *wire)
{
	unsigned type = (unsigned)wire_uint(wire, 1);
	struct wire data = wire_of(read_counted(wire));
	char text[PACKED_TEXT_SIZE], *end;
	if (type == LOGGED_DECIMAL) {
		unsigned precision = (unsigned)wire_uint(&data, 1), scale = (unsigned)wire_uint(&data, 1);
		buf_add(out, text, (size_t)(packed_decimal(text, &data, precision, scale) - text));
		return !data.bad;
	}
	switch (type) {
	case LOGGED_DATE: end = packed_date(text, wire_uint(&data, 8)); break;
	case LOGGED_OLD_TIME: end = packed_time(text, wire_int(&data, 8), 6); break;
	case LOGGED_OLD_DATETIME:
	case LOGGED_OLD_TIMESTAMP: end = packed_datetime(text, wire_uint(&data, 8), 6); break;
	case LOGGED_VAR_STRING: json_quote(out, wire_rest(&data)); return true;
	default: print_base64(out, type, &data); return true;
	}
	json_quote(out, (struct slice){ text, (size_t)(end - text) });
	return !data.bad;
}

static bool print_scalar(struct buf *out, unsigned tag, struct wire *wire)
{
	static const char *const literals[] = { "null", "true", "false" };
	if (tag >= INT16 && tag <= UINT64) {
		size_t len = (size_t)2 << (tag - INT16) / 2;
		char *text = buf_reserve(out, NUMBER_TEXT_SIZE);
		out->len += (tag - INT16) % 2 ? print_uint(text, wire_uint(wire, len))
		                              : print_int(text, wire_int(wire, len));
		return true;
	}
	if (tag == LITERAL) {
		uint64_t which = wire_uint(wire, 1);
		buf_text(out, literals[which % COUNT(literals)]);
		return which < COUNT(literals);
	}
	if (tag == STRING)
		json_quote(out, read_counted(wire));
	return tag == STRING || (tag == DOUBLE && print_json_double(out, wire_uint(wire, 8))) ||
	    (tag == OPAQUE && print_opaque(out, wire));
}

static struct wire at_offset(struct slice container, uint64_t offset)
{
	struct wire wire = wire_of(container);
	wire_bytes(&wire, offset);
	return wire;
}

static bool print_value(struct printer *printer, unsigned tag, struct wire wire, int depth);

/*
 * | count | size | each key: offset, length:2 | each value: tag:1, offset or the value itself | keys | values |
 * Counts and offsets take 2 bytes, or 4 in a large one. An update in place leaves gaps, so offsets must be
 * followed.
 */
static bool print_container(struct printer *printer, unsigned tag, struct wire wire, int depth)
{
	bool is_object = tag <= LARGE_OBJECT;
	size_t width = tag == LARGE_OBJECT || tag == LARGE_ARRAY ? 4 : 2;
	struct wire values = wire;
	uint64_t count = wire_uint(&values, width);
	struct slice container = wire_bytes(&wire, wire_uint(&values, width));
	struct wire keys = wire_of(wire_bytes(&values, is_object ? count * (width + 2) : 0));
	buf_char(printer->out, is_object ? '{' : '[');
	for (uint64_t i = 0; i < count && !wire.bad; i++) {
		if (i > 0)
			buf_add(printer->out, ", ", 2);
		if (is_object) {
			struct wire key = at_offset(container, wire_uint(&keys, width));
			json_quote(printer->out, wire_bytes(&key, wire_uint(&keys, 2)));
			buf_add(printer->out, ": ", 2);
			wire.bad |= key.bad;
		}
		unsigned inner = (unsigned)wire_uint(&values, 1);
		struct wire entry = wire_of(wire_bytes(&values, width));
		bool is_inline = inner >= LITERAL && inner <= (width == 4 ? UINT32 : UINT16);
		wire.bad |= values.bad ||
		    !print_value(printer, inner, is_inline ? entry : at_offset(container, wire_uint(&entry, width)),
		        depth + 1);
	}
	buf_char(printer->out, is_object ? '}' : ']');
	return !wire.bad && !values.bad;
}

static bool print_value(struct printer *printer, unsigned tag, struct wire wire, int depth)
{
	if (wire.bad || depth > BINARY_JSON_MAX_DEPTH || printer->out->len > printer->limit)
		return false;
	if (tag <= LARGE_ARRAY)
		return print_container(printer, tag, wire, depth);
	return print_scalar(printer->out, tag, &wire) && !wire.bad;
}

bool binary_json_print(struct buf *out, struct slice bytes)
{
	struct printer printer = { out, out->len + MOST_TEXT_PER_BYTE * bytes.len };
	/* A NOT NULL column that was given nothing holds no bytes. */
	struct wire wire = wire_of(bytes.len > 0 ? bytes : (struct slice){ (char[]){ LITERAL, 0 }, 2 });
	unsigned tag = (unsigned)wire_uint(&wire, 1);
	return print_value(&printer, tag, wire, 0);
}
