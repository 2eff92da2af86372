#include "cdc/literal.h"

#include "cdc/nested.h"
#include "cdc/seatunnel_type.h"
#include "lib/calendar.h"
#include "lib/decimal.h"
#include "lib/encode.h"
#include "lib/json.h"

#include <ctype.h>
#include <strings.h>

static bool read_integer(struct buf *out, struct slice text, const struct type *type, struct arena *arena)
{
	struct decimal number;
	int64_t whole;
	if (!decimal_parse(text, &number, arena) || number.special != 0 ||
	    decimal_compare(number, decimal_round(number, 0, ROUND_DOWN, arena)) != 0)
		return false;
	number = decimal_round(number, 0, ROUND_DOWN, arena);
	text = decimal_text(number, arena);
	buf_add(out, text.ptr, text.len);
	if (type->is_unsigned)
		return decimal_sign(number) >= 0;
	int64_t most = INT64_MAX >> (64 - type->length);
	return decimal_to_int(number, &whole, arena) && whole <= most && whole >= -most - 1;
}

static bool read_decimal(struct buf *out, struct slice text, struct arena *arena)
{
	struct decimal number;
	if (!decimal_parse(text, &number, arena))
		return false;
	text = decimal_text(number, arena);
	buf_add(out, text.ptr, text.len);
	return true;
}

static bool read_float(struct buf *out, struct slice text, bool single)
{
	double wide = 0;
	float narrow = 0;
	if (single ? !parse_float(text, &narrow) : !parse_double(text, &wide))
		return false;
	char *end = buf_reserve(out, NUMBER_TEXT_SIZE);
	out->len += single ? print_float(end, narrow) : print_double(end, wide);
	return true;
}

/* Turns yyyy/MM/dd, yyyy.MM.dd, yyyyMMdd and yyyyMMddHHmmss into ISO 8601. */
static struct slice iso_text(const char *text, struct arena *arena)
{
	size_t digits = strspn(text, "0123456789");
	if (digits == 14)
		text = arena_printf(
		    arena, "%.4s-%.2s-%.2s %.2s:%.2s:%s", text, text + 4, text + 6, text + 8, text + 10, text + 12);
	else if (digits == 8)
		text = arena_printf(arena, "%.4s-%.2s-%s", text, text + 4, text + 6);
	else if (digits == 4 && strlen(text) >= 10 && strchr("/.", text[4]) != NULL && text[7] == text[4])
		text = arena_printf(arena, "%.4s-%.2s-%s", text, text + 5, text + 8);
	return slice_of(text);
}

static bool read_moment(struct buf *out, const char *text, enum type_kind kind, struct arena *arena)
{
	unsigned wanted = kind == TYPE_DATE ? MOMENT_DATE
	    : kind == TYPE_TIME             ? MOMENT_TIME
	                                    : MOMENT_DATE | MOMENT_TIME;
	wanted |= kind == TYPE_ZONED ? MOMENT_OFFSET : 0;
	struct moment moment;
	unsigned parts = moment_parse(iso_text(text, arena), &moment);
	if (kind == TYPE_INSTANT && (parts & MOMENT_OFFSET)) {
		moment.seconds -= moment.offset;
		parts &= ~(unsigned)MOMENT_OFFSET;
	}
	if (parts != wanted && (parts != MOMENT_DATE || kind == TYPE_TIME))
		return false;
	out->len += moment_print(buf_reserve(out, MOMENT_TEXT_SIZE), moment, wanted);
	return true;
}

static bool read_scalar(struct buf *out, const struct node *node, const struct type *type, struct arena *arena)
{
	struct slice text = { node->text, node->len };
	switch (type->kind) {
	case TYPE_BOOLEAN:
		buf_char(out, strcasecmp(text.ptr, "true") == 0 ? '1' : '0');
		return strcasecmp(text.ptr, "true") == 0 || strcasecmp(text.ptr, "false") == 0;
	case TYPE_INTEGER: return read_integer(out, text, type, arena);
	case TYPE_DECIMAL: return read_decimal(out, text, arena);
	case TYPE_FLOAT:
	case TYPE_DOUBLE: return read_float(out, text, type->kind == TYPE_FLOAT);
	case TYPE_BYTES:
	case TYPE_GEOMETRY: return base64_decode(out, text);
	case TYPE_DATE:
	case TYPE_TIME:
	case TYPE_TIMESTAMP:
	case TYPE_ZONED:
	case TYPE_INSTANT: return read_moment(out, text.ptr, type->kind, arena);
	default: buf_add(out, text.ptr, text.len); return true;
	}
}

static bool add_member(
    struct buf *out, const struct node *node, const struct type *type, struct arena *arena, struct error *err)
{
	struct value value;
	if (!literal_read(node, type, &value, arena, err))
		return false;
	nested_add(out, type, value);
	return true;
}

static bool add_pair(
    struct buf *out, const struct node *member, const struct type *type, struct arena *arena, struct error *err)
{
	struct node key = { NODE_STRING, member->line, member->file, .text = member->key,
		.len = member->key ? strlen(member->key) : 0 };
	bool listed = member->key == NULL; /* as [key, value] */
	if (listed && (member->kind != NODE_LIST || member->count != 2))
		return node_error(member, err, "an entry of a map is no [key, value] pair");
	buf_char(out, '[');
	bool ok = add_member(out, listed ? member->items[0] : &key, &type->members[0], arena, err);
	buf_char(out, ',');
	ok = ok && add_member(out, listed ? member->items[1] : member, &type->members[1], arena, err);
	buf_char(out, ']');
	return ok;
}

static const struct node *row_member(const struct node *row, const struct type *type, size_t i)
{
	if (row->kind == NODE_OBJECT)
		return node_get(row, type->labels[i]);
	return i < row->count ? row->items[i] : NULL;
}

static bool read_nested(
    struct buf *out, const struct node *node, const struct type *type, struct arena *arena, struct error *err)
{
	bool ok = true;
	buf_char(out, '[');
	for (size_t i = 0; ok && i < (type->kind == TYPE_ROW ? type->member_count : node->count); i++) {
		if (i > 0)
			buf_char(out, ',');
		if (type->kind == TYPE_ROW)
			ok = add_member(out, row_member(node, type, i), &type->members[i], arena, err);
		else if (type->kind == TYPE_MAP)
			ok = add_pair(out, node->items[i], type, arena, err);
		else
			ok = add_member(out, node->items[i], &type->members[0], arena, err);
	}
	buf_char(out, ']');
	return ok;
}

static bool has_shape(const struct node *node, const struct type *type)
{
	if (!type_is_nested(type))
		return node->text != NULL;
	return node->text == NULL && (type->kind == TYPE_ROW || type->kind == TYPE_MAP || node->kind == NODE_LIST);
}

bool literal_read(
    const struct node *node, const struct type *type, struct value *value, struct arena *arena, struct error *err)
{
	*value = (struct value){ .state = VALUE_NULL };
	if (node == NULL || node->kind == NODE_NULL || type->kind == TYPE_NULL)
		return true;
	if (type->kind == TYPE_TEXT || type->kind == TYPE_JSON) {
		struct slice text =
		    node->text ? (struct slice){ node->text, node->len } : slice_of(json_text(arena, node));
		*value = value_of(text.ptr, text.len);
		return true;
	}
	struct buf out = { 0 };
	bool shaped = has_shape(node, type), descends = shaped && type_is_nested(type);
	bool ok =
	    descends ? read_nested(&out, node, type, arena, err) : shaped && read_scalar(&out, node, type, arena);
	*value = value_of(arena_strndup(arena, buf_string(&out), out.len), out.len);
	buf_free(&out);
	if (ok || descends)
		return ok;
	node_error(node, err, "a value is no %s", seatunnel_type_text(type, arena));
	return error_hint(
	    err, "Mend the value or its type. Bytes are Base64, and times are like \"2024-05-06 07:08:09\".");
}
