#include "cdc/nested.h"
#include "lib/decimal.h"
#include "lib/encode.h"
#include "sinks/clickhouse/cell.h"
#include "sinks/clickhouse/client.h"

static bool take(struct slice *rest, size_t len)
{
	if (rest->len < len)
		return false;
	*rest = (struct slice){ rest->ptr + len, rest->len - len };
	return true;
}

bool cell_skip(const struct cell_type *type, struct slice *rest)
{
	uint64_t count = 1;
	if (type->nullable && (!take(rest, 1) || rest->ptr[-1] != 0))
		return true;
	if (type->kind <= CELL_STRING)
		return type->kind == CELL_STRING ? house_take_string(rest).ptr != NULL : take(rest, type->width);
	if (type->kind != CELL_TUPLE && (!house_take_count(rest, &count) || count > rest->len))
		return false;
	for (uint64_t i = 0; i < count * type->member_count; i++)
		if (!cell_skip(&type->members[i % type->member_count], rest))
			return false;
	return true;
}

static int128 read_little_endian(struct slice bytes, bool is_unsigned)
{
	int128 number = !is_unsigned && (bytes.ptr[bytes.len - 1] & 0x80) ? -1 : 0;
	for (size_t i = bytes.len; i-- > 0;)
		number = number * 256 + (unsigned char)bytes.ptr[i];
	return number;
}

static struct decimal read_number(const struct cell_type *type, struct slice bytes)
{
	bool narrow_time =
	    (type->kind == CELL_DATE && bytes.len == 2) || (type->kind == CELL_TIME && bytes.len == 4);
	return (struct decimal){ .digits = read_little_endian(bytes, type->is_unsigned || narrow_time),
		.scale = type->scale };
}

static void add_fixed_literal(
    struct buf *out, const struct cell_type *type, struct slice bytes, struct arena *scratch)
{
	struct decimal number = read_number(type, bytes);
	char text[MOMENT_TEXT_SIZE];
	if (type->kind == CELL_FLOAT) {
		buf_printf(out, "reinterpretAs%s(unhex('", type->name);
		hex_encode(out, bytes);
		buf_text(out, "'))");
	} else if (type->kind == CELL_DATE) {
		size_t len = moment_print(
		    text, (struct moment){ .seconds = (int64_t)number.digits * DAY_SECONDS }, MOMENT_DATE);
		buf_printf(out, "to%s('%.*s')", type->name, (int)len, text);
	} else {
		struct slice digits = decimal_text(number, scratch);
		if (type->kind == CELL_INTEGER)
			buf_add(out, digits.ptr, digits.len);
		else if (type->kind == CELL_DECIMAL)
			buf_printf(out, "CAST('%.*s' AS %s)", (int)digits.len, digits.ptr, type->name);
		else if (type->kind == CELL_TIME && bytes.len == 8)
			buf_printf(out, "CAST(toDecimal64('%.*s', %d) AS %s)", (int)digits.len, digits.ptr,
			    type->scale, type->name);
		else
			buf_printf(out, "CAST(%.*s AS %s)", (int)digits.len, digits.ptr, type->name);
	}
}

static void add_uuid(struct buf *out, const char *bytes)
{
	for (size_t i = 0; i < 16; i++)
		buf_printf(out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", (unsigned char)bytes[i ^ 7]);
}

static void add_uuid_literal(struct buf *out, const char *bytes)
{
	buf_text(out, "toUUID('");
	add_uuid(out, bytes);
	buf_text(out, "')");
}

static void add_nested_literal(
    struct buf *out, const struct cell_type *type, struct slice *rest, struct arena *scratch)
{
	uint64_t count = 1;
	if (type->kind != CELL_TUPLE)
		house_take_count(rest, &count);
	buf_text(out,
	    type->kind == CELL_ARRAY     ? "CAST(array("
	        : type->kind == CELL_MAP ? "CAST(map("
	                                 : "CAST(tuple(");
	for (uint64_t i = 0; i < count * type->member_count; i++) {
		buf_text(out, i ? "," : "");
		cell_literal(out, &type->members[i % type->member_count], rest, scratch);
	}
	buf_printf(out, ") AS %s)", type->name);
}

void cell_literal(struct buf *out, const struct cell_type *type, struct slice *rest, struct arena *scratch)
{
	if (type->nullable && take(rest, 1) && rest->ptr[-1] != 0) {
		buf_text(out, "NULL");
		return;
	}
	struct slice bytes = { rest->ptr, type->width };
	if (type->kind > CELL_STRING)
		add_nested_literal(out, type, rest, scratch);
	else if (type->kind == CELL_STRING)
		house_add_quoted(out, house_take_string(rest), '\'');
	else if (!take(rest, type->width))
		buf_text(out, "NULL");
	else if (type->kind == CELL_FIXED)
		house_add_quoted(out, bytes, '\'');
	else if (type->kind == CELL_UUID)
		add_uuid_literal(out, bytes.ptr);
	else
		add_fixed_literal(out, type, bytes, scratch);
}

static void add_moment(struct buf *out, const struct cell_type *type, const struct type *to, int64_t ticks)
{
	int64_t per_second = 1;
	for (int i = 0; i < type->scale; i++)
		per_second *= 10;
	struct moment moment = { .seconds =
		                     type->kind == CELL_DATE ? ticks * DAY_SECONDS : floor_div(ticks, per_second),
		.nanos = (int32_t)(floor_mod(ticks, per_second) * (SECOND_NANOS / per_second)) };
	if (type->kind == CELL_TIME && to->kind != TYPE_INSTANT)
		moment = zone_show(type->zone, moment);
	out->len += moment_print(buf_reserve(out, MOMENT_TEXT_SIZE), moment,
	    to->kind == TYPE_DATE ? MOMENT_DATE : MOMENT_DATE | MOMENT_TIME);
}

/* The type's name lists 'label' = number. */
static void add_label(struct buf *out, const struct cell_type *type, int64_t number)
{
	size_t start = out->len;
	for (const char *at = strchr(type->name, '\''); at != NULL; at = strchr(at + 1, '\'')) {
		for (at++, out->len = start; *at != '\0' && *at != '\''; at++) {
			at += at[0] == '\\' && at[1] != '\0';
			buf_char(out, *at);
		}
		if (*at == '\0' || strtol(at + strspn(at, "' ="), NULL, 10) == number)
			return;
	}
}

static void add_fixed(
    struct buf *out, const struct cell_type *type, const struct type *to, struct slice bytes, struct arena *arena)
{
	union float_bits bits = { 0 };
	struct decimal number =
	    type->kind < CELL_UUID || type->kind == CELL_ENUM ? read_number(type, bytes) : decimal_of(0);
	switch (type->kind) {
	case CELL_FLOAT:
		if (type->width == 4)
			bits.narrow_bits = (uint32_t)number.digits;
		else
			bits.wide_bits = (uint64_t)number.digits;
		char *text = buf_reserve(out, NUMBER_TEXT_SIZE);
		out->len += type->width == 4 ? print_float(text, bits.narrow) : print_double(text, bits.wide);
		break;
	case CELL_DATE:
	case CELL_TIME: add_moment(out, type, to, (int64_t)number.digits); break;
	case CELL_UUID: add_uuid(out, bytes.ptr); break;
	case CELL_ENUM: add_label(out, type, (int64_t)number.digits); break;
	case CELL_FIXED:
		buf_add(out, bytes.ptr, to->kind == TYPE_BYTES ? bytes.len : strnlen(bytes.ptr, bytes.len));
		break;
	default: bytes = decimal_text(number, arena); buf_add(out, bytes.ptr, bytes.len);
	}
}

static void add_members(
    struct buf *out, const struct cell_type *type, const struct type *to, struct slice *rest, struct arena *arena)
{
	uint64_t count = 1;
	bool map = type->kind == CELL_MAP;
	if (type->kind != CELL_TUPLE)
		house_take_count(rest, &count);
	buf_char(out, '[');
	for (uint64_t i = 0; i < count * type->member_count; i++) {
		const struct type *member = to->member_count ? &to->members[i % to->member_count] : to;
		buf_printf(out, "%s%s", i ? "," : "", map && i % 2 == 0 ? "[" : "");
		nested_add(out, member, cell_decode(&type->members[i % type->member_count], member, rest, arena));
		buf_text(out, map && i % 2 == 1 ? "]" : "");
	}
	buf_char(out, ']');
}

struct value cell_decode(
    const struct cell_type *type, const struct type *to, struct slice *rest, struct arena *arena)
{
	struct buf text = { 0 };
	if (type->nullable && take(rest, 1) && rest->ptr[-1] != 0)
		return (struct value){ .state = VALUE_NULL };
	if (type->kind == CELL_STRING) {
		struct slice string = house_take_string(rest);
		return value_of(string.ptr, string.len);
	}
	if (type->kind > CELL_STRING)
		add_members(&text, type, to, rest, arena);
	else if (take(rest, type->width))
		add_fixed(&text, type, to, (struct slice){ rest->ptr - type->width, type->width }, arena);
	struct value value = value_of(arena_strndup(arena, buf_string(&text), text.len), text.len);
	buf_free(&text);
	return value;
}
