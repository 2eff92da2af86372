#include "cdc/kafka/connect.h"

#include "cdc/json_value.h"
#include "cdc/literal.h"
#include "cdc/nested.h"
#include "cdc/pg_array.h"
#include "lib/calendar.h"
#include "lib/encode.h"
#include "lib/json.h"

#include <ctype.h>
#include <gmp.h>

enum { MOST_DIGITS = 150000, SRID_BYTES = 4 };

#define TIME "io.debezium.time."
#define DATA "io.debezium.data."
#define CONNECT "org.apache.kafka.connect.data."

/* The first row that fits a type is the one written. */
static const struct logical {
	const char *name, *base;
	enum type_kind kind;
	enum codec codec;
	int scale;
} logicals[] = {
	{ CONNECT "Decimal", "bytes", TYPE_DECIMAL, CODEC_DECIMAL, 0 },
	{ DATA "VariableScaleDecimal", "struct", TYPE_DECIMAL, CODEC_VARIABLE_DECIMAL, 0 },
	{ DATA "Bits", "bytes", TYPE_BIT, CODEC_BITS, 0 },
	{ TIME "Date", "int32", TYPE_DATE, CODEC_DAYS, 0 },
	{ TIME "Time", "int32", TYPE_TIME, CODEC_MILLIS, 3 },
	{ TIME "MicroTime", "int64", TYPE_TIME, CODEC_MICROS, 6 },
	{ TIME "NanoTime", "int64", TYPE_TIME, CODEC_NANOS, 9 },
	{ TIME "Timestamp", "int64", TYPE_TIMESTAMP, CODEC_MILLIS, 3 },
	{ TIME "MicroTimestamp", "int64", TYPE_TIMESTAMP, CODEC_MICROS, 6 },
	{ TIME "NanoTimestamp", "int64", TYPE_TIMESTAMP, CODEC_NANOS, 9 },
	{ TIME "ZonedTimestamp", "string", TYPE_INSTANT, CODEC_ISO, 6 },
	{ TIME "ZonedTimestamp", "string", TYPE_ZONED, CODEC_ISO, 6 },
	{ DATA "Uuid", "string", TYPE_UUID, CODEC_PLAIN, 0 },
	{ DATA "Json", "string", TYPE_JSON, CODEC_PLAIN, 0 },
	{ DATA "Enum", "string", TYPE_ENUM, CODEC_PLAIN, 0 },
	{ DATA "EnumSet", "string", TYPE_SET, CODEC_PLAIN, 0 },
	{ DATA "geometry.Geometry", "struct", TYPE_GEOMETRY, CODEC_GEOMETRY, 0 },
	{ CONNECT "Date", "int32", TYPE_DATE, CODEC_DAYS, 0 },
	{ CONNECT "Time", "int32", TYPE_TIME, CODEC_MILLIS, 3 },
	{ CONNECT "Timestamp", "int64", TYPE_TIMESTAMP, CODEC_MILLIS, 3 },
};

static bool has_plain_elements(const struct type *type)
{
	enum type_kind kind = type->members[0].kind;
	return kind == TYPE_TEXT || kind == TYPE_BOOLEAN ||
	    (kind == TYPE_INTEGER && connect_codec(type->members) == CODEC_PLAIN);
}

enum codec connect_codec(const struct type *type)
{
	switch (type->kind) {
	case TYPE_INTEGER: return type->is_unsigned && type->length == 64 ? CODEC_DECIMAL : CODEC_PLAIN;
	case TYPE_DECIMAL: return type->length && type->scale >= 0 ? CODEC_DECIMAL : CODEC_VARIABLE_DECIMAL;
	case TYPE_BIT: return !type->fixed ? CODEC_PLAIN : type->length == 1 ? CODEC_BIT : CODEC_BITS;
	case TYPE_DATE: return CODEC_DAYS;
	case TYPE_TIME: return type->scale > 6 ? CODEC_NANOS : CODEC_MICROS;
	case TYPE_TIMESTAMP: return type->scale > 6 ? CODEC_NANOS : type->scale > 3 ? CODEC_MICROS : CODEC_MILLIS;
	case TYPE_INSTANT:
	case TYPE_ZONED: return CODEC_ISO;
	case TYPE_GEOMETRY: return CODEC_GEOMETRY;
	case TYPE_ARRAY:
	case TYPE_PG_ARRAY: return has_plain_elements(type) ? CODEC_ARRAY : CODEC_PLAIN;
	default: return CODEC_PLAIN;
	}
}

static const char *plain_base(const struct type *type, enum codec codec)
{
	uint32_t bits = type->length + type->is_unsigned;
	switch (type->kind) {
	case TYPE_BOOLEAN: return "boolean";
	case TYPE_INTEGER: return bits <= 16 ? "int16" : bits <= 32 ? "int32" : "int64";
	case TYPE_FLOAT: return "float";
	case TYPE_DOUBLE: return "double";
	case TYPE_BYTES: return "bytes";
	default: return codec == CODEC_BIT ? "boolean" : codec == CODEC_ARRAY ? "array" : "string";
	}
}

static void write_parameters(struct buf *out, const struct type *type, enum codec codec)
{
	struct buf labels = { 0 };
	if (codec == CODEC_DECIMAL)
		buf_printf(out, ",\"parameters\":{\"scale\":\"%d\",\"connect.decimal.precision\":\"%u\"}",
		    type->scale, type->kind == TYPE_INTEGER ? 20 : type->length);
	if (codec == CODEC_BITS)
		buf_printf(out, ",\"parameters\":{\"length\":\"%u\"}", type->length);
	if (codec == CODEC_VARIABLE_DECIMAL)
		buf_text(out,
		    ",\"fields\":[{\"type\":\"int32\",\"optional\":false,\"field\":\"scale\"},"
		    "{\"type\":\"bytes\",\"optional\":false,\"field\":\"value\"}]");
	if (codec == CODEC_GEOMETRY)
		buf_text(out,
		    ",\"fields\":[{\"type\":\"bytes\",\"optional\":false,\"field\":\"wkb\"},"
		    "{\"type\":\"int32\",\"optional\":true,\"field\":\"srid\"}]");
	if (type->kind != TYPE_ENUM && type->kind != TYPE_SET)
		return;
	for (size_t i = 0; i < type->label_count; i++)
		buf_printf(&labels, "%s%s", i ? "," : "", type->labels[i]);
	buf_text(out, ",\"parameters\":{\"allowed\":");
	json_quote(out, buf_slice(&labels));
	buf_char(out, '}');
	buf_free(&labels);
}

void connect_write_type(struct buf *out, const struct type *type)
{
	enum codec codec = connect_codec(type);
	for (const struct logical *logical = logicals; logical < logicals + COUNT(logicals); logical++) {
		if (logical->codec == codec && (logical->kind == type->kind || codec == CODEC_DECIMAL)) {
			buf_printf(
			    out, "\"type\":\"%s\",\"name\":\"%s\",\"version\":1", logical->base, logical->name);
			write_parameters(out, type, codec);
			return;
		}
	}
	buf_printf(out, "\"type\":\"%s\"", plain_base(type, codec));
	if (codec == CODEC_ARRAY)
		buf_printf(
		    out, ",\"items\":{\"type\":\"%s\",\"optional\":true}", plain_base(type->members, CODEC_PLAIN));
}

static void write_base64(struct buf *out, const char *bytes, size_t len)
{
	buf_char(out, '"');
	base64_encode(out, (struct slice){ bytes, len });
	buf_char(out, '"');
}

/* The digits at `scale`, as a big-endian number in two's complement. */
static bool write_unscaled(struct buf *out, struct slice text, size_t scale, struct arena *scratch)
{
	const char *point = memchr(text.ptr, '.', text.len);
	size_t whole = point ? (size_t)(point - text.ptr) : text.len, fraction = point ? text.len - whole - 1 : 0;
	if (fraction > scale)
		return false;
	char *digits = arena_alloc(scratch, whole + scale + 1);
	memcpy(digits, text.ptr, whole);
	memset(digits + whole, '0', scale);
	memcpy(digits + whole, text.ptr + text.len - fraction, fraction);
	digits[whole + scale] = '\0';
	static mpz_t number; /* kept, so that a value costs no allocation; only the loop comes here */
	static bool ready;
	if (!ready)
		mpz_init(number);
	ready = true;
	mpz_set_str(number, digits, 10);
	bool negative = mpz_sgn(number) < 0;
	if (negative)
		mpz_com(number, number);
	size_t bits = mpz_sizeinbase(number, 2), len = bits / 8 + 1;
	char *bytes = arena_zero(scratch, len);
	mpz_export(bytes + len - (bits + 7) / 8, NULL, 1, 1, 1, 0, number);
	for (size_t i = 0; negative && i < len; i++)
		bytes[i] = (char)~bytes[i];
	write_base64(out, bytes, len);
	return true;
}

static bool write_variable(struct buf *out, struct slice text, struct arena *scratch)
{
	const char *point = memchr(text.ptr, '.', text.len);
	size_t scale = point ? (size_t)(text.ptr + text.len - point - 1) : 0;
	buf_printf(out, "{\"scale\":%zu,\"value\":", scale);
	write_unscaled(out, text, scale, scratch);
	buf_char(out, '}');
	return true;
}

static int64_t ticks_per_second(enum codec codec)
{
	return codec == CODEC_MILLIS ? 1000 : codec == CODEC_MICROS ? 1000000 : SECOND_NANOS;
}

static bool write_count(struct buf *out, enum codec codec, struct slice text)
{
	struct moment moment;
	int64_t count, per_second = ticks_per_second(codec), tick = SECOND_NANOS / per_second;
	if (moment_parse(text, &moment) == 0 || moment.nanos % tick != 0)
		return false;
	if (codec == CODEC_DAYS)
		count = floor_div(moment.seconds, DAY_SECONDS);
	else if (__builtin_mul_overflow(moment.seconds, per_second, &count) ||
	    __builtin_add_overflow(count, moment.nanos / tick, &count))
		return false;
	out->len += print_int(buf_reserve(out, NUMBER_TEXT_SIZE), count);
	return true;
}

static void write_bits(struct buf *out, struct slice bits, struct arena *scratch)
{
	size_t len = (bits.len + 7) / 8;
	unsigned char *bytes = arena_zero(scratch, len + 1);
	for (size_t i = 0; i < bits.len; i++)
		bytes[i / 8] |= (unsigned char)((bits.ptr[bits.len - 1 - i] == '1') << i % 8);
	write_base64(out, (char *)bytes, len);
}

static bool write_geometry(struct buf *out, struct slice bytes)
{
	uint32_t srid;
	if (bytes.len < SRID_BYTES)
		return false;
	memcpy(&srid, bytes.ptr, SRID_BYTES);
	buf_text(out, "{\"wkb\":");
	write_base64(out, bytes.ptr + SRID_BYTES, bytes.len - SRID_BYTES);
	buf_printf(out, ",\"srid\":%d}", (int32_t)le32toh(srid));
	return true;
}

bool connect_write(
    struct buf *out, const struct type *type, enum codec codec, struct value value, struct arena *scratch)
{
	struct slice text = value_slice(value);
	bool number = type->kind >= TYPE_INTEGER && type->kind <= TYPE_DOUBLE;
	if (number && !isdigit((unsigned char)text.ptr[text.len - 1]))
		return false;
	switch (codec) {
	case CODEC_DECIMAL: return write_unscaled(out, text, (size_t)type->scale, scratch);
	case CODEC_VARIABLE_DECIMAL: return write_variable(out, text, scratch);
	case CODEC_BIT: buf_text(out, text.ptr[0] == '1' ? "true" : "false"); return true;
	case CODEC_BITS: write_bits(out, text, scratch); return true;
	case CODEC_GEOMETRY: return write_geometry(out, text);
	case CODEC_ISO:
		if (moment_parse(text, &(struct moment){ 0 }) == 0 || text.ptr[text.len - 1] == 'C')
			return false;
		json_value(out, type, value, scratch);
		return true;
	case CODEC_ARRAY: /* Connect's arrays have one dimension, which starts at 1 */
		if (type->kind == TYPE_PG_ARRAY && (text.ptr[0] == '[' || text.ptr[1] == '{'))
			return false;
		json_value(out, type, value, scratch);
		return true;
	case CODEC_PLAIN:
		(type_is_nested(type) ? json_quote(out, text) : nested_add(out, type, value));
		return true;
	default: return write_count(out, codec, text);
	}
}

void connect_write_zero(struct buf *out, const struct type *type, enum codec codec)
{
	static const char *const zeros[] = { [CODEC_DECIMAL] = "\"AA==\"",
		[CODEC_VARIABLE_DECIMAL] = "{\"scale\":0,\"value\":\"AA==\"}",
		[CODEC_BIT] = "false",
		[CODEC_BITS] = "\"\"",
		[CODEC_ISO] = "\"1970-01-01T00:00:00Z\"",
		[CODEC_GEOMETRY] = "{\"wkb\":\"\",\"srid\":null}",
		[CODEC_ARRAY] = "[]" };
	bool number = codec != CODEC_PLAIN || (type->kind >= TYPE_INTEGER && type->kind <= TYPE_DOUBLE);
	buf_text(out, zeros[codec] ? zeros[codec] : number ? "0" : type->kind == TYPE_BOOLEAN ? "false" : "\"\"");
}

static uint32_t parameter(const struct node *field, const char *name)
{
	int64_t number = node_int(node_get(field, "parameters"), name);
	return number > 0 && number < MOST_DIGITS ? (uint32_t)number : 0;
}

enum codec connect_read_type(const struct node *field, struct type *type, struct arena *arena)
{
	static const struct {
		const char *base;
		struct type type;
	} bases[] = { { "int8", { TYPE_INTEGER, .length = 8 } }, { "int16", { TYPE_INTEGER, .length = 16 } },
		{ "int32", { TYPE_INTEGER, .length = 32 } }, { "int64", { TYPE_INTEGER, .length = 64 } },
		{ "float", { .kind = TYPE_FLOAT } }, { "double", { .kind = TYPE_DOUBLE } },
		{ "boolean", { .kind = TYPE_BOOLEAN } }, { "string", { .kind = TYPE_TEXT } },
		{ "bytes", { .kind = TYPE_BYTES } } };
	const char *name = node_text(field, "name"), *base = node_text(field, "type");
	for (const struct logical *logical = logicals; logical < logicals + COUNT(logicals); logical++) {
		/* The list of labels does not say which of its commas belong to one. */
		if (!text_equal(name, logical->name) || logical->kind == TYPE_ENUM || logical->kind == TYPE_SET)
			continue;
		*type = (struct type){ logical->kind, .scale = logical->scale, .fixed = logical->kind == TYPE_BIT };
		type->length = parameter(field, type->fixed ? "length" : "connect.decimal.precision");
		if (logical->codec == CODEC_DECIMAL)
			type->scale = (int32_t)parameter(field, "scale");
		return logical->codec;
	}
	*type = (struct type){ .kind = TYPE_JSON };
	for (size_t i = 0; i < COUNT(bases); i++)
		if (text_equal(base, bases[i].base))
			*type = bases[i].type;
	struct type *element = ARENA_NEW(arena, struct type, 1);
	if (!text_equal(base, "array") ||
	    connect_read_type(node_get(field, "items"), element, arena) != CODEC_PLAIN)
		return CODEC_PLAIN;
	*type = (struct type){ TYPE_ARRAY, .member_count = 1, .members = element };
	return CODEC_ARRAY;
}

static bool read_base64(const struct node *node, struct buf *out)
{
	return node != NULL && node->kind == NODE_STRING &&
	    base64_decode(out, (struct slice){ node->text, node->len });
}

static bool read_unscaled(const struct node *node, int64_t scale, struct buf *out)
{
	if (!read_base64(node, out) || out->len == 0 || out->len > MOST_DIGITS || scale < -MOST_DIGITS ||
	    scale > MOST_DIGITS)
		return false;
	bool negative = out->ptr[0] & 0x80;
	for (size_t i = 0; negative && i < out->len; i++)
		out->ptr[i] = (char)~out->ptr[i];
	mpz_t number;
	mpz_init(number);
	mpz_import(number, out->len, 1, 1, 1, 0, out->ptr);
	mpz_add_ui(number, number, negative);
	char *digits = mpz_get_str(NULL, 10, number);
	int64_t len = (int64_t)strlen(digits);
	out->len = 0;
	buf_text(out, negative ? "-" : "");
	for (int64_t i = MIN(len - scale - 1, (int64_t)0); i < MAX(len, len - scale); i++) {
		buf_text(out, i == len - scale ? "." : "");
		buf_char(out, i >= 0 && i < len ? digits[i] : '0');
	}
	free(digits);
	mpz_clear(number);
	return true;
}

static bool read_count(const struct node *node, enum type_kind kind, enum codec codec, struct buf *out)
{
	int64_t count, per_second = ticks_per_second(codec);
	if (node->kind != NODE_NUMBER || !parse_int((struct slice){ node->text, node->len }, &count) ||
	    count == INT64_MIN || (codec == CODEC_DAYS && count != (int32_t)count))
		return false;
	if (kind == TYPE_TIME && count < 0) {
		buf_char(out, '-');
		count = -count;
	}
	struct moment moment = { codec == CODEC_DAYS ? count * DAY_SECONDS : floor_div(count, per_second),
		.nanos = codec == CODEC_DAYS
		    ? 0
		    : (int32_t)(floor_mod(count, per_second) * (SECOND_NANOS / per_second)) };
	char text[MOMENT_TEXT_SIZE];
	if (kind != TYPE_TIME) {
		buf_add(out, text,
		    moment_print(text, moment, kind == TYPE_DATE ? MOMENT_DATE : MOMENT_DATE | MOMENT_TIME));
		return true;
	}
	buf_printf(out, "%02lld", (long long)(moment.seconds / 3600)); /* MySQL's hours pass 24 */
	moment.seconds %= 3600;
	buf_add(out, text + 2, moment_print(text, moment, MOMENT_TIME) - 2);
	return true;
}

static bool read_bits(const struct node *node, uint32_t length, struct buf *out)
{
	struct buf bytes = { 0 };
	bool ok = read_base64(node, &bytes);
	for (size_t i = length ? length : bytes.len * 8; i-- > 0;)
		buf_char(out, i / 8 < bytes.len && bytes.ptr[i / 8] >> i % 8 & 1 ? '1' : '0');
	buf_free(&bytes);
	return ok;
}

static bool read_coded(
    const struct node *node, const struct type *type, enum codec codec, struct buf *out, struct arena *arena)
{
	struct error malformed;
	uint32_t srid = htole32((uint32_t)node_int(node, "srid"));
	switch (codec) {
	case CODEC_DECIMAL: return read_unscaled(node, type->scale, out);
	case CODEC_VARIABLE_DECIMAL: return read_unscaled(node_get(node, "value"), node_int(node, "scale"), out);
	case CODEC_BIT: buf_char(out, text_equal(node->text, "true") ? '1' : '0'); return node->kind == NODE_BOOL;
	case CODEC_BITS: return read_bits(node, type->length, out);
	case CODEC_GEOMETRY: buf_add(out, &srid, SRID_BYTES); return read_base64(node_get(node, "wkb"), out);
	case CODEC_ARRAY:
		return pg_array_from_json(out, slice_of(json_text(arena, node)), type->members, &malformed);
	default: return read_count(node, type->kind, codec, out);
	}
}

static bool is_whole_number(const struct node *node)
{
	return node->kind == NODE_NUMBER && strpbrk(node->text, ".eE") == NULL;
}

/* Is the node's text already in the form of the type? */
static bool is_verbatim(const struct node *node, enum type_kind kind)
{
	if (node->kind == NODE_NUMBER)
		return kind == TYPE_FLOAT || kind == TYPE_DOUBLE || (kind == TYPE_INTEGER && is_whole_number(node));
	return node->kind == NODE_STRING && kind >= TYPE_TEXT && kind != TYPE_BYTES && kind != TYPE_GEOMETRY &&
	    (kind < TYPE_DATE || kind > TYPE_ZONED || kind == TYPE_TIME_ZONE);
}

bool connect_read(
    const struct node *node, const struct type *type, enum codec codec, struct value *value, struct arena *arena)
{
	struct error malformed;
	bool counts = codec >= CODEC_DAYS && codec <= CODEC_NANOS,
	     decimal = codec == CODEC_DECIMAL || codec == CODEC_VARIABLE_DECIMAL;
	if (codec == CODEC_PLAIN && is_verbatim(node, type->kind)) {
		*value = value_of(arena_copy(arena, node->text, node->len + 1), node->len);
		return true;
	}
	if (codec == CODEC_PLAIN || codec == CODEC_ISO || (decimal && node->kind == NODE_NUMBER) ||
	    (counts && node->kind == NODE_STRING) || (codec == CODEC_ARRAY && type->kind == TYPE_ARRAY))
		return literal_read(node_copy(arena, node), type, value, arena, &malformed);
	struct buf text = { 0 };
	bool ok = read_coded(node, type, codec, &text, arena);
	*value = value_of(arena_strndup(arena, buf_string(&text), text.len), text.len);
	buf_free(&text);
	return ok;
}
