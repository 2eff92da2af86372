/* CAST, TRY_CAST, and the conversions that fit an argument to its function. */
#include "cdc/flink_text.h"
#include "cdc/java_text.h"
#include "lib/encode.h"
#include "transform/expr/function.h"

#include <math.h>
#include <strings.h>

enum manner {
	IMPLICIT,   /* what does not fit is an error */
	ZETA_CAST,  /* the same, with SeaTunnel's rounding */
	FLINK_CAST, /* integers are cut, and unreadable numbers are NULL */
	TRY_CAST,   /* what does not fit is NULL */
};

struct conversion {
	struct expr *call;
	enum manner manner;
	const struct type *from, *to;
	struct arena *arena;
};

bool can_convert(const struct type *from, const struct type *to)
{
	if (from->kind == TYPE_NULL || from->kind == to->kind)
		return true;
	if (from->kind == TYPE_INTERVAL || is_nested(to->kind) || to->kind == TYPE_INTERVAL)
		return false;
	if (to->kind == TYPE_TEXT || to->kind == TYPE_BYTES || from->kind == TYPE_TEXT)
		return true;
	if (to->kind <= TYPE_DOUBLE)
		return from->kind <= TYPE_DOUBLE || from->kind == TYPE_JSON;
	return is_temporal(from->kind) && is_temporal(to->kind) && from->kind != TYPE_TIME &&
	    !(from->kind == TYPE_DATE && to->kind == TYPE_TIME);
}

static bool is_textual(const struct type *type)
{
	return type->kind == TYPE_TEXT || type->kind == TYPE_JSON;
}

/* Java also reads a type's letter after a number, and takes no hexadecimal or "inf". */
static bool read_real(struct slice text, bool single, double *number)
{
	float narrow;
	text = text_trim(text);
	bool named = text.len >= 3 && (text.ptr[text.len - 1] == 'y' || text.ptr[text.len - 1] == 'N');
	if (!named && text.len > 1 && strchr("dDfF", text.ptr[text.len - 1]))
		text.len--;
	for (size_t i = 0; !named && i < text.len; i++)
		if (strchr("0123456789+-.eE", text.ptr[i]) == NULL)
			return false;
	if (!single)
		return parse_double(text, number);
	bool ok = parse_float(text, &narrow);
	*number = narrow;
	return ok;
}

static bool is_one_of(struct slice text, const char *const words[5])
{
	for (size_t i = 0; i < 5; i++)
		if (text.len == strlen(words[i]) && strncasecmp(text.ptr, words[i], text.len) == 0)
			return true;
	return false;
}

static bool to_boolean(const struct conversion *c, struct datum *value)
{
	static const char *const yes[] = { "true", "t", "yes", "y", "1" },
	                         *const no[] = { "false", "f", "no", "n", "0" };
	if (!is_textual(c->from)) {
		value->integer = c->from->kind == TYPE_DECIMAL ? decimal_sign(value->decimal) != 0
		    : is_real(c->from->kind)                   ? value->real != 0
		                                               : value->integer != 0;
		return true;
	}
	struct slice text = value->text;
	value->integer = is_one_of(text, yes) && (c->manner != FLINK_CAST || text.len == 4);
	return value->integer || c->manner == FLINK_CAST || is_one_of(text, no);
}

static bool to_real(const struct conversion *c, struct datum *value)
{
	bool single = c->to->kind == TYPE_FLOAT;
	if (is_textual(c->from))
		return read_real(value->text, single, &value->real);
	if (c->from->kind <= TYPE_INTEGER)
		value->real = (double)value->integer;
	else if (c->from->kind == TYPE_DECIMAL)
		value->real = decimal_to_double(value->decimal, c->arena);
	else if (c->from->kind == TYPE_FLOAT && c->manner == ZETA_CAST) /* it goes through text */
		value->real = decimal_to_double(decimal_of_double(value->real, true, c->arena), c->arena);
	value->real = single ? (float)value->real : value->real;
	return true;
}

static bool to_exact(const struct conversion *c, struct datum *value)
{
	if (is_textual(c->from))
		return decimal_parse(text_trim(value->text), &value->decimal, c->arena);
	if (c->from->kind <= TYPE_INTEGER)
		value->decimal = decimal_of(value->integer);
	else if (is_real(c->from->kind))
		value->decimal = decimal_of_double(value->real, c->from->kind == TYPE_FLOAT, c->arena);
	return true;
}

static bool to_decimal(const struct conversion *c, struct datum *value)
{
	if (!to_exact(c, value))
		return false;
	if (c->to->length == 0)
		return true;
	enum rounding rounding = c->manner == ZETA_CAST ? ROUND_CEILING : ROUND_HALF_UP;
	value->decimal = decimal_round(value->decimal, c->to->scale, rounding, c->arena);
	/* The call remembers the precision that was written, which its type may have cut. */
	return c->manner == IMPLICIT ||
	    (value->decimal.special == 0 && decimal_fits(value->decimal, (uint32_t)c->call->state));
}

/* As Java narrows a double. */
static int64_t clamp(double number, uint32_t width)
{
	int64_t most = width == 64 ? INT64_MAX : INT32_MAX;
	return isnan(number)              ? 0
	    : number >= (double)most      ? most
	    : number <= -(double)most - 1 ? -most - 1
	                                  : (int64_t)number;
}

static bool to_integer(const struct conversion *c, struct datum *value)
{
	uint32_t width = c->to->length;
	int64_t whole = value->integer;
	bool is_whole =
	    c->from->kind <= TYPE_INTEGER || (is_textual(c->from) && parse_int(text_trim(value->text), &whole));
	if (is_whole && wrap_integer((uint64_t)whole, width) == whole) {
		value->integer = whole;
		return true;
	}
	if (c->manner == TRY_CAST && is_textual(c->from))
		return false;
	if (c->manner >= FLINK_CAST && c->from->kind != TYPE_DECIMAL) {
		if (!to_real(c, value))
			return false;
		value->integer = wrap_integer((uint64_t)clamp(value->real, width), width);
		return true;
	}
	if (!to_exact(c, value) || value->decimal.special != 0)
		return false;
	struct decimal exact = value->decimal;
	bool fits = decimal_to_int(exact, &whole, c->arena);
	value->integer = wrap_integer((uint64_t)whole, width);
	return c->manner >= FLINK_CAST ||
	    (fits && (c->manner == IMPLICIT || decimal_compare(exact, decimal_of(value->integer)) == 0));
}

/* As Java's BigDecimal, which has an exponent below a millionth: 0.00000012 is 1.2E-7. */
static bool shorten_decimal(struct expr *call, struct datum *value)
{
	struct slice text = value->text;
	size_t sign = *text.ptr == '-', first = sign + 2;
	if (text.len < first + 7 || memcmp(text.ptr + sign, "0.000000", 8) != 0)
		return true;
	while (first + 1 < text.len && text.ptr[first] == '0')
		first++;
	int rest = (int)(text.len - first - 1);
	buf_printf(result_start(call), "%s%c%s%.*sE-%zu", sign ? "-" : "", text.ptr[first], rest ? "." : "", rest,
	    text.ptr + first + 1, first - sign - 1);
	return result_finish(call, value);
}

static bool to_text(const struct conversion *c, struct datum *value)
{
	if (is_textual(c->from) || (c->from->kind == TYPE_BYTES && c->to->kind == TYPE_BYTES))
		return true;
	struct program *program = c->call->program;
	struct datum shown = *value;
	if (c->from->kind == TYPE_INSTANT && program->dialect == ZETA &&
	    llabs(shown.moment.seconds) < INFINITE_SECONDS)
		shown.moment = zone_show(program->zone, shown.moment);
	value->text = value_slice(datum_write(c->arena, c->from, &shown));
	if (c->from->kind == TYPE_INTEGER || c->from->kind == TYPE_DECIMAL)
		return c->manner < FLINK_CAST || shorten_decimal(c->call, value);
	struct buf *text = result_start(c->call);
	if (c->from->kind == TYPE_BYTES)
		put_as_text(text, value->text);
	else if (program->dialect == FLINK)
		flink_value_print(text, c->from, value_of(value->text.ptr, value->text.len));
	else
		java_text(text, c->from->kind, value->text);
	return result_finish(c->call, value);
}

/* SeaTunnel reads an integer as yyyyMMdd, HHmmss, or milliseconds since 1970. */
static unsigned read_integer_moment(const struct conversion *c, int64_t number, struct moment *moment)
{
	int high = (int)(number / 10000), middle = (int)(number / 100 % 100), low = (int)(number % 100);
	if (c->to->kind >= TYPE_TIMESTAMP) {
		*moment = moment_of_ms(number);
		return llabs(moment->seconds) / DAY_SECONDS / 366 < MAX_YEAR - 2000 ? moment_parts(TYPE_ZONED) : 0;
	}
	if (number < 0 || number > 99999999)
		return 0;
	if (c->to->kind == TYPE_TIME) {
		*moment = (struct moment){ .seconds = high * 3600 + middle * 60 + low };
		return high < 24 && middle < 60 && low < 60 ? MOMENT_TIME : 0;
	}
	*moment = (struct moment){ .seconds =
		                       civil_seconds((struct civil){ .year = high, .month = middle, .day = low }) };
	return middle >= 1 && middle <= 12 && low >= 1 && low <= month_days(high, middle) ? MOMENT_DATE : 0;
}

static bool to_moment(const struct conversion *c, struct datum *value)
{
	struct zone *zone = c->call->program->zone;
	enum type_kind kind = c->to->kind;
	struct moment moment = value->moment;
	unsigned parts = moment_parts(c->from->kind == TYPE_INSTANT ? TYPE_ZONED : c->from->kind);
	if (c->from->kind == TYPE_TEXT)
		parts = moment_parse(text_trim(value->text), &moment);
	else if (c->from->kind == TYPE_INTEGER)
		parts = read_integer_moment(c, value->integer, &moment);
	if (!(parts & (kind == TYPE_TIME ? MOMENT_TIME : MOMENT_DATE)))
		return false;
	if (llabs(moment.seconds) >= INFINITE_SECONDS)
		return kind != TYPE_TIME;
	if (kind >= TYPE_INSTANT && !(parts & MOMENT_OFFSET))
		moment = zone_resolve(zone, moment);
	else if (kind < TYPE_INSTANT && (parts & MOMENT_OFFSET))
		moment = zone_show(zone, moment);
	moment.seconds -= kind == TYPE_INSTANT ? moment.offset : 0;
	moment.offset = kind == TYPE_ZONED ? moment.offset : 0;
	int64_t clock = floor_mod(moment.seconds, DAY_SECONDS);
	if (kind == TYPE_DATE)
		moment = (struct moment){ .seconds = moment.seconds - clock };
	else if (kind == TYPE_TIME && (parts & MOMENT_DATE))
		moment.seconds = clock;
	value->moment = moment;
	return true;
}

static bool convert_scalar(const struct conversion *c, struct datum *value)
{
	switch (c->to->kind) {
	case TYPE_BOOLEAN: return to_boolean(c, value);
	case TYPE_INTEGER: return to_integer(c, value);
	case TYPE_DECIMAL: return to_decimal(c, value);
	case TYPE_FLOAT:
	case TYPE_DOUBLE: return to_real(c, value);
	default: return is_temporal(c->to->kind) ? to_moment(c, value) : to_text(c, value);
	}
}

static bool convert(const struct conversion *c, struct datum *value)
{
	struct program *program = c->call->program;
	if (value->null)
		return true;
	if (is_nested(c->to->kind))
		return nested_convert(c->call, c->from, c->to, value);
	/* A JSON string is read without its quotes. */
	if (c->from->kind == TYPE_JSON && c->to->kind <= TYPE_DOUBLE && value->text.len >= 2 &&
	    *value->text.ptr == '"')
		value->text = (struct slice){ value->text.ptr + 1, value->text.len - 2 };
	if (convert_scalar(c, value))
		return true;
	if (c->manner == TRY_CAST || (c->manner == FLINK_CAST && !is_temporal(c->to->kind)))
		return result_null(value);
	return call_fail(c->call, "a value of type %s cannot be read as %s", type_name(program, c->from),
	    type_name(program, c->to));
}

bool datum_convert(struct expr *call, const struct type *from, const struct type *to, struct datum *value)
{
	return convert(&(struct conversion){ call, IMPLICIT, from, to, call->program->arena }, value);
}

bool run_conversion(struct expr *call, struct datum *out)
{
	*out = call->values[0];
	return convert(&(struct conversion){ call, (enum manner)call->function->variant, &call->args[0]->type,
	                   &call->type, call->program->arena },
	    out);
}

static bool check_cast(struct expr *call)
{
	struct program *program = call->program;
	const struct type *from = &call->args[0]->type;
	call->state = call->type.length;
	call->not_null = call->args[0]->not_null && call->function->variant != TRY_CAST &&
	    (call->type.kind == TYPE_TEXT ||
	        (!is_textual(from) && from->kind != TYPE_DECIMAL && call->type.kind != TYPE_DECIMAL));
	if (call->type.kind >= TYPE_TIME && !program->settings->prints_as_flink) /* the value keeps its digits */
		call->type.scale = MAX(call->type.scale, is_temporal(from->kind) ? from->scale : 6);
	if (can_convert(from, &call->type) ||
	    (program->dialect == ZETA && from->kind == TYPE_INTEGER && is_temporal(call->type.kind)))
		return true;
	return call_fail(
	    call, "cannot convert %s to %s", type_name(program, from), type_name(program, &call->type));
}

const struct function cast_functions[] = {
	{ "CAST", ZETA, "x>x", run_conversion, 0, ZETA_CAST, check_cast },
	{ "CAST", FLINK, "x>x", run_conversion, MAY_GIVE_NULL, FLINK_CAST, check_cast },
	{ "TRY_CAST", BOTH, "x>x", run_conversion, MAY_GIVE_NULL, TRY_CAST, check_cast },
	{ 0 },
};
