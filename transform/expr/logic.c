/* Logic, comparisons and choices. In both dialects a comparison with NULL is false, and not NULL. */
#include "transform/expr/function.h"

enum { BELOW = 1, EQUAL = 2, ABOVE = 4 };

/* The variant is the operand that decides: true for OR, false for AND. */
static bool run_connective(struct expr *call, struct datum *out)
{
	bool decisive = call->function->variant, unknown = false;
	for (size_t i = 0; i < call->count; i++) {
		if (!expr_evaluate(call->args[i], out))
			return false;
		if (!out->null && out->integer == decisive)
			return true;
		unknown = unknown || out->null;
	}
	out->null = unknown;
	return true;
}

static bool run_not(struct expr *call, struct datum *out)
{
	out->integer = !call->values[0].integer;
	return true;
}

static bool run_is_null(struct expr *call, struct datum *out)
{
	out->integer = call->values[0].null;
	return true;
}

static bool run_is(struct expr *call, struct datum *out)
{
	out->integer = !call->values[0].null && call->values[0].integer == call->function->variant;
	return true;
}

static bool check_comparison(struct expr *call)
{
	struct type type = call->args[0]->type;
	for (size_t i = 1; i < call->count; i++)
		if (!comparison_type(call, &type, &call->args[i]->type, &type))
			return false;
	for (size_t i = 0; i < call->count; i++)
		if (!convert_argument(call, i, type))
			return false;
	return true;
}

/* How the first argument stands to another; 0 if either is NULL. */
static int relation(const struct expr *call, size_t other)
{
	if (call->values[0].null || call->values[other].null)
		return 0;
	int order = datum_compare(call->args[0]->type.kind, &call->values[0], &call->values[other]);
	return order < 0 ? BELOW : order > 0 ? ABOVE : EQUAL;
}

static bool same(const struct expr *call, size_t other)
{
	return relation(call, other) == EQUAL || (call->values[0].null && call->values[other].null);
}

static bool run_compare(struct expr *call, struct datum *out)
{
	out->integer = (relation(call, 1) & call->function->variant) != 0;
	return true;
}

static bool run_unequal(struct expr *call, struct datum *out)
{
	out->integer = relation(call, 1) != EQUAL;
	return true;
}

static bool run_distinct(struct expr *call, struct datum *out)
{
	out->integer = !same(call, 1);
	return true;
}

static bool run_between(struct expr *call, struct datum *out)
{
	out->integer = (relation(call, 1) & (EQUAL | ABOVE)) && (relation(call, 2) & (BELOW | EQUAL));
	return true;
}

static bool run_in(struct expr *call, struct datum *out)
{
	out->integer = false;
	for (size_t i = 1; i < call->count && !out->integer; i++)
		out->integer = same(call, i);
	return true;
}

/* Its arguments are condition, result, ..., and perhaps a last result. */
static bool check_case(struct expr *call)
{
	size_t last = call->count - 1;
	bool has_else = call->count % 2 == 1;
	call->type = has_else ? call->args[last]->type : SIMPLE_TYPE(TYPE_NULL);
	for (size_t i = 0; i < last; i += 2)
		if (!convert_argument(call, i, SIMPLE_TYPE(TYPE_BOOLEAN)))
			return false;
	return unify_arguments(call, 1, 2, &call->type) && (!has_else || convert_argument(call, last, call->type));
}

static bool run_case(struct expr *call, struct datum *out)
{
	size_t i = 0;
	for (; i + 1 < call->count; i += 2) {
		if (!expr_evaluate(call->args[i], out))
			return false;
		if (!out->null && out->integer)
			return expr_evaluate(call->args[i + 1], out);
	}
	return i < call->count ? expr_evaluate(call->args[i], out) : result_null(out);
}

static bool check_coalesce(struct expr *call)
{
	return unify_arguments(call, 0, 1, &call->type);
}

static bool cannot_be_null(const struct expr *expr)
{
	return expr->not_null || (expr->kind == EXPR_CONSTANT && !expr->constant.null);
}

static bool check_ifnull(struct expr *call)
{
	call->not_null = call->declared_not_null = cannot_be_null(call->args[0]) || cannot_be_null(call->args[1]);
	if (!call->args[0]->not_null)
		return check_coalesce(call);
	call->count = 1;
	return true;
}

static bool run_coalesce(struct expr *call, struct datum *out)
{
	for (size_t i = 0; i < call->count; i++) {
		if (!expr_evaluate(call->args[i], out))
			return false;
		if (!out->null)
			break;
	}
	return true;
}

/* The result keeps its own type, so the comparison converts copies. */
static bool check_nullif(struct expr *call)
{
	struct type type;
	return comparison_type(call, &call->args[0]->type, &call->args[1]->type, &type) &&
	    convert_argument(call, 1, type);
}

static bool run_nullif(struct expr *call, struct datum *out)
{
	struct type type = call->args[1]->type;
	type.length = type.kind == TYPE_INTEGER ? 64 : 0;
	*out = call->values[0];
	if (out->null || call->values[1].null)
		return true;
	if (!datum_convert(call, &call->args[0]->type, &type, &call->values[0]))
		return false;
	out->null = datum_compare(type.kind, &call->values[0], &call->values[1]) == 0;
	return true;
}

enum { TOTAL = TAKES_NULL | NEVER_NULL };

const struct function logic_functions[] = {
	{ "AND", BOTH, "bb>b", run_connective, LAZY, false, NULL },
	{ "OR", BOTH, "bb>b", run_connective, LAZY, true, NULL },
	{ "NOT", BOTH, "b>b", run_not, 0, 0, NULL },
	{ "IS-NULL", BOTH, "x>b", run_is_null, TOTAL, 0, NULL },
	{ "IS-TRUE", BOTH, "b>b", run_is, TOTAL, true, NULL },
	{ "IS-FALSE", BOTH, "b>b", run_is, TOTAL, false, NULL },
	{ "=", BOTH, "xx>b", run_compare, TOTAL, EQUAL, check_comparison },
	{ "<", BOTH, "xx>b", run_compare, TOTAL, BELOW, check_comparison },
	{ "<=", BOTH, "xx>b", run_compare, TOTAL, BELOW | EQUAL, check_comparison },
	{ ">", BOTH, "xx>b", run_compare, TOTAL, ABOVE, check_comparison },
	{ ">=", BOTH, "xx>b", run_compare, TOTAL, ABOVE | EQUAL, check_comparison },
	{ "<> !=", FLINK, "xx>b", run_unequal, TOTAL, 0, check_comparison },
	{ "<> !=", ZETA, "xx>b", run_distinct, TOTAL, 0, check_comparison },
	{ "IS-DISTINCT", BOTH, "xx>b", run_distinct, TOTAL, 0, check_comparison },
	{ "BETWEEN", BOTH, "xxx>b", run_between, TOTAL, 0, check_comparison },
	{ "IN", BOTH, "xx*>b", run_in, TOTAL, 0, check_comparison },
	{ "CASE", BOTH, "xx*>x", run_case, LAZY | MAY_GIVE_NULL, 0, check_case },
	{ "IF", BOTH, "xxx>x", run_case, LAZY, 0, check_case },
	{ "COALESCE", BOTH, "x*>x", run_coalesce, LAZY, 0, check_coalesce },
	{ "IFNULL", ZETA, "xx>x", run_coalesce, LAZY, 0, check_coalesce },
	{ "IFNULL", FLINK, "xx>1", run_coalesce, LAZY, 0, check_ifnull },
	{ "NULLIF", BOTH, "xx>1", run_nullif, TAKES_NULL | MAY_GIVE_NULL, 0, check_nullif },
	{ 0 },
};
