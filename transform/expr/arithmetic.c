/* + - * / % and the types of their results. Integers wrap, as in Java. */
#include "transform/expr/function.h"
#include "transform/widen.h"

#include <math.h>

/* The scale of a quotient of unbounded decimals is at least this. */
enum { LEAST_QUOTIENT_SCALE = 16 };

static bool run_integers(struct expr *call, struct datum *out)
{
	int64_t a = call->values[0].integer, b = call->values[1].integer;
	uint64_t bits;
	switch (call->function->variant) {
	case '+': bits = (uint64_t)a + (uint64_t)b; break;
	case '-': bits = (uint64_t)a - (uint64_t)b; break;
	case '*': bits = (uint64_t)a * (uint64_t)b; break;
	default:
		if (b == 0)
			return call_fail(call, "division by zero");
		if (call->function->variant == '/')
			bits = b == -1 ? -(uint64_t)a : (uint64_t)(a / b);
		else
			bits = b == -1 ? 0 : (uint64_t)(a % b);
	}
	out->integer = wrap_integer(bits, call->type.length);
	return true;
}

static bool run_reals(struct expr *call, struct datum *out)
{
	double a = call->values[0].real, b = call->values[1].real;
	switch (call->function->variant) {
	case '+': out->real = a + b; break;
	case '-': out->real = a - b; break;
	case '*': out->real = a * b; break;
	case '/': out->real = a / b; break;
	default: out->real = fmod(a, b);
	}
	out->real = call->type.kind == TYPE_FLOAT ? (float)out->real : out->real;
	return true;
}

static bool run_decimals(struct expr *call, struct datum *out)
{
	struct decimal a = call->values[0].decimal, b = call->values[1].decimal;
	struct arena *arena = call->program->arena;
	int operation = call->function->variant;
	if (operation == '+' || operation == '-') {
		out->decimal = decimal_add(a, operation == '-' ? decimal_negate(b, arena) : b, arena);
	} else if (operation == '*') {
		out->decimal = decimal_multiply(a, b, arena);
	} else if (decimal_sign(b) == 0) {
		return call_fail(call, "division by zero");
	} else if (operation == '/') {
		int32_t scale =
		    call->type.length ? call->type.scale : MAX(MAX(a.scale, b.scale), LEAST_QUOTIENT_SCALE);
		out->decimal =
		    decimal_divide(a, b, scale, call->program->dialect == ZETA ? ROUND_UP : ROUND_HALF_UP, arena);
	} else {
		out->decimal = decimal_remainder(a, b, arena);
	}
	return true;
}

static struct type flink_operand(const struct program *program, const struct type *type)
{
	if (type->kind == TYPE_DECIMAL)
		return limit_type(program, *type);
	return (struct type){ .kind = TYPE_DECIMAL, .length = whole_digits(type) };
}

static struct type flink_decimal_result(const struct expr *call)
{
	struct type a = flink_operand(call->program, &call->args[0]->type);
	struct type b = flink_operand(call->program, &call->args[1]->type), result = widen_exact(&a, &b);
	int32_t most = (int32_t)call->program->settings->decimal_precision;
	if (result.length == 0)
		return result;
	if (call->function->variant == '*') {
		result.scale = a.scale + b.scale;
		result.length = a.length + b.length;
	} else if (call->function->variant == '/') {
		int32_t whole = MIN((int32_t)whole_digits(&a) + b.scale, most);
		result.scale = MIN(MAX(6, a.scale + (int32_t)b.length + 1), most - whole);
		result.length = (uint32_t)(whole + result.scale);
	} else {
		result.length += call->function->variant != '%';
	}
	return result;
}

static struct type flink_result(const struct expr *call, const struct type *low, const struct type *high)
{
	if (high->kind == TYPE_INTEGER && call->function->variant == '%')
		return call->args[1]->type;
	if (high->kind == TYPE_INTEGER)
		return INTEGER_TYPE(MAX(MAX(low->length, high->length), 32U));
	if (high->kind == TYPE_DECIMAL)
		return flink_decimal_result(call);
	return low->kind == TYPE_DECIMAL ? SIMPLE_TYPE(TYPE_DOUBLE) : *high;
}

static struct type zeta_result(const struct type *low, const struct type *high)
{
	if (high->kind == TYPE_INTEGER)
		return INTEGER_TYPE(MAX(MAX(low->length, high->length), 32U));
	if (low->kind != high->kind || low->kind != TYPE_DECIMAL)
		return low->kind == TYPE_DECIMAL ? *low
		    : high->kind == TYPE_DECIMAL ? *high
		                                 : SIMPLE_TYPE(TYPE_DOUBLE);
	if (low->length == 0 || high->length == 0)
		return SIMPLE_TYPE(TYPE_DECIMAL);
	return (struct type){ .kind = TYPE_DECIMAL,
		.length = MAX(low->length, high->length),
		.scale = MAX(low->scale, high->scale) };
}

static bool check_numbers(struct expr *call)
{
	const struct type *a = &call->args[0]->type, *b = &call->args[1]->type;
	const struct type *low = a->kind <= b->kind ? a : b, *high = low == a ? b : a;
	call->type = call->program->dialect == ZETA ? zeta_result(low, high) : flink_result(call, low, high);
	enum type_kind kind = call->type.kind;
	call->run = kind == TYPE_INTEGER ? run_integers : kind == TYPE_DECIMAL ? run_decimals : run_reals;
	return convert_argument(call, 0, SIMPLE_TYPE(kind)) && convert_argument(call, 1, SIMPLE_TYPE(kind));
}

static bool run_interval(struct expr *call, struct datum *out)
{
	struct moment moment = call->values[call->state].moment;
	struct interval by = call->values[1 - call->state].interval;
	int sign = call->function->variant == '-' ? -1 : 1;
	if (!check_range(call, moment))
		return false;
	if (call->type.kind == TYPE_DATE)
		by = (struct interval){ by.months, by.seconds / DAY_SECONDS * DAY_SECONDS, 0 };
	if (call->type.kind != TYPE_TIME)
		moment.seconds = add_months(moment.seconds, sign * by.months);
	int64_t nanos = moment.nanos + sign * by.nanos;
	moment.seconds += sign * by.seconds + floor_div(nanos, SECOND_NANOS);
	moment.nanos = (int32_t)floor_mod(nanos, SECOND_NANOS);
	if (call->type.kind == TYPE_TIME)
		moment.seconds = floor_mod(moment.seconds, DAY_SECONDS);
	out->moment = moment;
	return check_range(call, moment);
}

static bool check_sum(struct expr *call)
{
	for (size_t i = 0; i < 2; i++) {
		const struct expr *other = call->args[1 - i];
		if (!is_temporal(call->args[i]->type.kind) || other->type.kind != TYPE_INTERVAL ||
		    (i == 1 && call->function->variant == '-'))
			continue;
		call->state = (int64_t)i;
		call->type = call->args[i]->type;
		if (call->type.kind != TYPE_DATE && other->constant.interval.nanos != 0)
			call->type.scale = MAX(call->type.scale, 6);
		call->run = run_interval;
		return true;
	}
	return fit_argument(call, 0, 'n') && fit_argument(call, 1, 'n') && check_numbers(call);
}

/* SeaTunnel's MOD works on the decimal spellings, and has the type of the divisor. */
static bool check_mod(struct expr *call)
{
	call->type = call->args[1]->type;
	return convert_argument(call, 0, SIMPLE_TYPE(TYPE_DECIMAL)) &&
	    convert_argument(call, 1, SIMPLE_TYPE(TYPE_DECIMAL));
}

static bool run_mod(struct expr *call, struct datum *out)
{
	return run_decimals(call, out) && datum_convert(call, &SIMPLE_TYPE(TYPE_DECIMAL), &call->type, out);
}

const struct function arithmetic_functions[] = {
	{ "+", BOTH, "xx>x", NULL, 0, '+', check_sum },
	{ "-", BOTH, "xx>x", NULL, 0, '-', check_sum },
	{ "*", BOTH, "nn>x", NULL, 0, '*', check_numbers },
	{ "/", BOTH, "nn>x", NULL, 0, '/', check_numbers },
	{ "%", BOTH, "nn>x", NULL, 0, '%', check_numbers },
	{ "MOD", BOTH, "nn>x", run_mod, 0, '%', check_mod },
	{ 0 },
};
