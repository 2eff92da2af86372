/* How types meet: in the branches of a choice, and in comparisons. */
#include "transform/expr/function.h"
#include "transform/widen.h"

#include <math.h>

struct type limit_type(const struct program *program, struct type type)
{
	if (type.kind == TYPE_TEXT)
		return SIMPLE_TYPE(TYPE_TEXT);
	type.fixed = false;
	if (program->dialect == ZETA)
		return type;
	if (type.kind == TYPE_DECIMAL && type.length > 0) {
		type.length = MIN(type.length, (uint32_t)program->settings->decimal_precision);
		type.scale = MIN(type.scale, (int32_t)type.length);
	}
	/* Flink declares three digits and keeps them all, which a real column would round. */
	if (is_temporal(type.kind) && program->settings->prints_as_flink)
		type.scale = MIN(type.scale, 3);
	return type;
}

static bool common_members(struct program *program, const struct type *a, const struct type *b, struct type *common)
{
	if (a->kind != b->kind || a->member_count != b->member_count)
		return false;
	struct type merged = type_copy(&program->memory, a);
	for (size_t i = 0; i < a->member_count; i++)
		if (!common_type(program, &a->members[i], &b->members[i], &merged.members[i]))
			return false;
	*common = merged;
	return true;
}

bool common_type(struct program *program, const struct type *a, const struct type *b, struct type *common)
{
	const struct type *low = a->kind <= b->kind ? a : b, *high = low == a ? b : a;
	if (low->kind == TYPE_NULL || type_equal(a, b) || (low->kind == TYPE_BOOLEAN && is_number(high->kind))) {
		*common = *high;
	} else if (is_nested(high->kind)) {
		return common_members(program, a, b, common);
	} else if (is_number(low->kind) && is_real(high->kind)) {
		*common = *high;
	} else if (low->kind == TYPE_TEXT || high->kind == TYPE_TEXT) {
		*common = SIMPLE_TYPE(TYPE_TEXT);
	} else {
		struct type wide = widen(a, b, false);
		wide.scale = is_temporal(wide.kind) ? MAX(a->scale, b->scale) : wide.scale;
		*common = wide;
		return wide.kind != TYPE_TEXT;
	}
	return true;
}

bool unify_arguments(struct expr *call, size_t first, size_t step, struct type *common)
{
	struct program *program = call->program;
	for (size_t i = first; i < call->count; i += step)
		if (!common_type(program, common, &call->args[i]->type, common))
			return call_fail(call, "%s and %s have no common type", type_name(program, common),
			    type_name(program, &call->args[i]->type));
	*common = limit_type(program, *common);
	for (size_t i = first; i < call->count; i += step)
		if (!convert_argument(call, i, *common))
			return false;
	return true;
}

/* Exactly wherever it can be done, and a FLOAT with a decimal as a FLOAT, so that 7.7 finds 7.7. */
static enum type_kind number_comparison(const struct program *program, enum type_kind low, enum type_kind high)
{
	if (low == TYPE_INTEGER && high == TYPE_FLOAT)
		return TYPE_DOUBLE;
	return program->dialect == ZETA && low == TYPE_DECIMAL && high == TYPE_DOUBLE ? TYPE_DECIMAL : high;
}

bool comparison_type(const struct expr *call, const struct type *a, const struct type *b, struct type *type)
{
	const struct type *low = a->kind <= b->kind ? a : b, *high = low == a ? b : a;
	enum type_kind kind = high->kind;
	if (is_nested(kind) && common_type(call->program, a, b, type))
		return true;
	if (kind <= TYPE_DOUBLE)
		kind = number_comparison(call->program, low->kind, kind);
	else if (kind == TYPE_TEXT && low->kind != TYPE_NULL && low->kind != TYPE_TEXT)
		kind = low->kind == TYPE_INTEGER ? TYPE_DECIMAL : low->kind;
	else if (kind == TYPE_JSON)
		kind = TYPE_TEXT;
	if (is_nested(kind) || kind == TYPE_INTERVAL || !can_convert(low, &SIMPLE_TYPE(kind)) ||
	    (is_number(low->kind) && kind > TYPE_DOUBLE))
		return call_fail(
		    call, "cannot compare %s with %s", type_name(call->program, a), type_name(call->program, b));
	/* Text may name a time of day, which a date would lose. */
	if (kind == TYPE_DATE && low->kind == TYPE_TEXT)
		kind = TYPE_TIMESTAMP;
	*type = (struct type){ .kind = kind, .length = kind == TYPE_INTEGER ? 64 : 0 };
	return true;
}

/* Java orders text by UTF-16 units, in which U+E000 to U+FFFF come after the characters beyond them. */
static int compare_text(struct slice a, struct slice b, bool as_java)
{
	size_t shared = MIN(a.len, b.len), i = 0;
	while (i < shared && a.ptr[i] == b.ptr[i])
		i++;
	if (i == shared)
		return (a.len > b.len) - (a.len < b.len);
	int x = (unsigned char)a.ptr[i], y = (unsigned char)b.ptr[i];
	return as_java && MIN(x, y) >= 0xEE && (x >= 0xF0) != (y >= 0xF0) ? y - x : x - y;
}

static int compare_moments(struct moment a, struct moment b)
{
	int64_t seconds = (a.seconds - a.offset) - (b.seconds - b.offset);
	return seconds ? (seconds > 0) - (seconds < 0) : a.nanos - b.nanos;
}

int datum_compare(enum type_kind kind, const struct datum *a, const struct datum *b)
{
	if (kind <= TYPE_INTEGER)
		return (a->integer > b->integer) - (a->integer < b->integer);
	if (kind == TYPE_DECIMAL)
		return decimal_compare(a->decimal, b->decimal);
	if (is_real(kind))
		return isunordered(a->real, b->real) ? (isnan(a->real) != 0) - (isnan(b->real) != 0)
		                                     : (a->real > b->real) - (a->real < b->real);
	return is_temporal(kind) ? compare_moments(a->moment, b->moment)
	                         : compare_text(a->text, b->text, kind == TYPE_TEXT);
}
