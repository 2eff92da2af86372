#include "transform/widen.h"

#include "cdc/plain.h"

uint32_t whole_digits(const struct type *type)
{
	if (type->kind == TYPE_DECIMAL)
		return (uint32_t)MAX((int32_t)type->length - type->scale, 0);
	return type->length <= 8 ? 3 : type->length <= 16 ? 5 : type->length <= 32 ? 10 : 19 + type->is_unsigned;
}

struct type widen_exact(const struct type *a, const struct type *b)
{
	struct type wide = { .kind = TYPE_DECIMAL };
	if (a->length > 0 && b->length > 0) {
		wide.scale = MAX(MAX(a->scale, b->scale), 0);
		wide.length = MAX(whole_digits(a), whole_digits(b)) + (uint32_t)wide.scale;
	}
	return wide;
}

static struct type widen_integers(const struct type *a, const struct type *b)
{
	if (a->is_unsigned == b->is_unsigned)
		return a->length > b->length ? *a : *b;
	struct type x = signed_type(a), y = signed_type(b);
	if (x.kind != y.kind)
		return widen_exact(a, b);
	return x.length > y.length ? x : y;
}

static bool is_timestamp(enum type_kind kind)
{
	return kind >= TYPE_TIMESTAMP && kind <= TYPE_ZONED;
}

struct type widen(const struct type *a, const struct type *b, bool in_key)
{
	if (a->kind > b->kind)
		return widen(b, a, in_key);
	uint32_t longer = a->length > 0 && b->length > 0 ? MAX(a->length, b->length) : 0;
	if (type_equal(a, b) || a->kind == TYPE_NULL)
		return *b;
	if (a->kind == TYPE_INTEGER && b->kind == TYPE_INTEGER)
		return widen_integers(a, b);
	if (a->kind >= TYPE_INTEGER && b->kind == TYPE_DECIMAL)
		return widen_exact(a, b);
	if ((a->kind == TYPE_INTEGER || a->kind == TYPE_FLOAT) && (b->kind == TYPE_FLOAT || b->kind == TYPE_DOUBLE))
		return (struct type){ .kind = a->kind == TYPE_INTEGER && a->length > 16 ? TYPE_DOUBLE : b->kind };
	if (is_timestamp(b->kind) && a->kind == TYPE_DATE)
		return (struct type){ .kind = b->kind, .scale = 9 };
	if ((is_timestamp(a->kind) && is_timestamp(b->kind)) || (a->kind == TYPE_TIME && b->kind == TYPE_TIME))
		return (struct type){ .kind = b->kind, .scale = MAX(a->scale, b->scale) };
	if (a->kind == b->kind && (a->kind == TYPE_BYTES || (a->kind == TYPE_TEXT && in_key)))
		return (struct type){ .kind = a->kind, .length = longer };
	return (struct type){ .kind = TYPE_TEXT };
}
