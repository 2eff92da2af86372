/* Functions of numbers. */
#include "transform/expr/function.h"
#include "transform/widen.h"

#include <math.h>

enum { MAX_ROUNDING_DIGITS = 1000 };

static int sign_of(enum type_kind kind, const struct datum *value)
{
	if (kind == TYPE_DECIMAL)
		return decimal_sign(value->decimal);
	return is_real(kind) ? (value->real > 0) - (value->real < 0) : (value->integer > 0) - (value->integer < 0);
}

static bool run_negate(struct expr *call, struct datum *out)
{
	const struct datum *value = &call->values[0];
	if (call->type.kind == TYPE_DECIMAL)
		out->decimal = decimal_negate(value->decimal, call->program->arena);
	else if (is_real(call->type.kind))
		out->real = -value->real;
	else
		out->integer = wrap_integer(-(uint64_t)value->integer, call->type.length);
	return true;
}

static bool run_abs(struct expr *call, struct datum *out)
{
	*out = call->values[0];
	bool negative = is_real(call->type.kind) ? signbit(out->real) : sign_of(call->type.kind, out) < 0;
	return !negative || run_negate(call, out);
}

static bool run_sign(struct expr *call, struct datum *out)
{
	out->integer = call->values[0].null ? 0 : sign_of(call->args[0]->type.kind, &call->values[0]);
	return true;
}

/* On the decimal spelling, so that 2.675 rounds up. The variant is the rounding. */
static bool run_round(struct expr *call, struct datum *out)
{
	int64_t digits = call->count > 1 ? call->values[1].integer : 0;
	struct type exact = SIMPLE_TYPE(TYPE_DECIMAL);
	*out = call->values[0];
	if (!datum_convert(call, &call->args[0]->type, &exact, out))
		return false;
	digits = MAX(MIN(digits, out->decimal.scale), -MAX_ROUNDING_DIGITS);
	out->decimal = decimal_round(out->decimal, (int32_t)digits, call->function->variant, call->program->arena);
	int64_t whole;
	if (call->type.kind == TYPE_INTEGER &&
	    (!decimal_to_int(out->decimal, &whole, call->program->arena) ||
	        wrap_integer((uint64_t)whole, call->type.length) != whole))
		return call_fail(call, "the result is too large for %s", type_name(call->program, &call->type));
	return datum_convert(call, &exact, &call->type, out);
}

static bool check_round(struct expr *call)
{
	const struct expr *digits = call->count > 1 ? call->args[1] : NULL;
	struct type *type = &call->type;
	if (type->kind != TYPE_DECIMAL || type->length == 0 ||
	    (digits != NULL && (digits->kind != EXPR_CONSTANT || digits->constant.null)))
		return true;
	*type = limit_type(call->program, *type);
	int64_t scale = digits ? MAX(digits->constant.integer, 0) : 0;
	if (scale < type->scale) {
		type->length = whole_digits(type) + (uint32_t)scale + 1;
		type->scale = (int32_t)scale;
	}
	return true;
}

static bool run_real_bound(struct expr *call, struct datum *out)
{
	out->real = (call->function->variant == ROUND_CEILING ? ceil : floor)(call->values[0].real);
	return true;
}

static bool check_flink_bound(struct expr *call)
{
	call->type.scale = 0;
	call->run = is_real(call->type.kind) ? run_real_bound : run_round;
	return true;
}

static double cotangent(double angle)
{
	return cos(angle) / sin(angle);
}

static double radians(double degrees)
{
	return degrees * (M_PI / 180);
}

enum real_function { SIN, COS, TAN, COT, ASIN, ACOS, ATAN, SINH, COSH, TANH, EXP, LN, LOG10, SQRT, RADIANS };

static bool run_real(struct expr *call, struct datum *out)
{
	static double (*const functions[])(double) = { sin, cos, tan, cotangent, asin, acos, atan, sinh, cosh, tanh,
		exp, log, log10, sqrt, radians };
	out->real = functions[call->function->variant](call->values[0].real);
	return true;
}

static bool run_atan2(struct expr *call, struct datum *out)
{
	out->real = atan2(call->values[0].real, call->values[1].real);
	return true;
}

static bool run_power(struct expr *call, struct datum *out)
{
	out->real = pow(call->values[0].real, call->values[1].real);
	return true;
}

static bool run_log(struct expr *call, struct datum *out)
{
	double base = call->values[0].real, number = call->values[1].real;
	out->real = base == 10 ? log10(number) : log(number) / log(base);
	return true;
}

static bool run_pi(struct expr *call UNUSED, struct datum *out)
{
	out->real = M_PI;
	return true;
}

/* With a seed, the first double of java.util.Random, which SeaTunnel seeds afresh for each row. */
static bool run_random(struct expr *call, struct datum *out)
{
	const uint64_t factor = 0x5DEECE66D, mask = (1ULL << 48) - 1;
	if (call->count == 0 && call->state == 0)
		arc4random_buf(&call->state, sizeof call->state);
	uint64_t seed = call->count ? (uint64_t)call->values[0].integer ^ factor : (uint64_t)call->state;
	uint64_t first = (seed * factor + 11) & mask, second = (first * factor + 11) & mask;
	call->state = (int64_t)second;
	out->real = (double)((first >> 22 << 27) + (second >> 21)) / (double)(1ULL << 53);
	return true;
}

const struct function math_functions[] = {
	{ "-", BOTH, "n>1", run_negate, 0, 0, NULL },
	{ "ABS", BOTH, "n>1", run_abs, 0, 0, NULL },
	{ "SIGN", ZETA, "n>i", run_sign, TAKES_NULL, 0, NULL },
	{ "ROUND", BOTH, "n|i>1", run_round, 0, ROUND_HALF_UP, check_round },
	{ "TRUNC TRUNCATE", ZETA, "n|i>d", run_round, 0, ROUND_DOWN, NULL },
	{ "CEIL CEILING", ZETA, "n>i", run_round, 0, ROUND_CEILING, NULL },
	{ "FLOOR", ZETA, "n>i", run_round, 0, ROUND_FLOOR, NULL },
	{ "CEIL CEILING", FLINK, "n>1", NULL, 0, ROUND_CEILING, check_flink_bound },
	{ "FLOOR", FLINK, "n>1", NULL, 0, ROUND_FLOOR, check_flink_bound },
	{ "SIN", ZETA, "d>d", run_real, 0, SIN, NULL },
	{ "COS", ZETA, "d>d", run_real, 0, COS, NULL },
	{ "TAN", ZETA, "d>d", run_real, 0, TAN, NULL },
	{ "COT", ZETA, "d>d", run_real, 0, COT, NULL },
	{ "ASIN", ZETA, "d>d", run_real, 0, ASIN, NULL },
	{ "ACOS", ZETA, "d>d", run_real, 0, ACOS, NULL },
	{ "ATAN", ZETA, "d>d", run_real, 0, ATAN, NULL },
	{ "SINH", ZETA, "d>d", run_real, 0, SINH, NULL },
	{ "COSH", ZETA, "d>d", run_real, 0, COSH, NULL },
	{ "TANH", ZETA, "d>d", run_real, 0, TANH, NULL },
	{ "EXP", ZETA, "d>d", run_real, 0, EXP, NULL },
	{ "LN", ZETA, "d>d", run_real, 0, LN, NULL },
	{ "LOG10", ZETA, "d>d", run_real, 0, LOG10, NULL },
	{ "SQRT", ZETA, "d>d", run_real, 0, SQRT, NULL },
	{ "RADIANS", ZETA, "d>d", run_real, 0, RADIANS, NULL },
	{ "ATAN2", ZETA, "dd>d", run_atan2, 0, 0, NULL },
	{ "POWER", ZETA, "dd>d", run_power, 0, 0, NULL },
	{ "LOG", ZETA, "dd>d", run_log, 0, 0, NULL },
	{ "PI", ZETA, ">d", run_pi, 0, 0, NULL },
	{ "RAND RANDOM", ZETA, ">d", run_random, VOLATILE, 0, NULL },
	{ "RAND RANDOM", ZETA, "i>d", run_random, 0, 0, NULL },
	{ 0 },
};
