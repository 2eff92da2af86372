/* Walks a compiled expression, and turns the text of rows into datums and back. */
#include "cdc/plain.h"
#include "lib/encode.h"
#include "transform/expr/function.h"

unsigned moment_parts(enum type_kind kind)
{
	switch (kind) {
	case TYPE_DATE: return MOMENT_DATE;
	case TYPE_TIME: return MOMENT_TIME;
	case TYPE_ZONED: return MOMENT_DATE | MOMENT_TIME | MOMENT_OFFSET;
	default: return MOMENT_DATE | MOMENT_TIME;
	}
}

static void read_moment(struct slice text, struct datum *out)
{
	if (moment_parse(text, &out->moment) != 0)
		return;
	bool future = slice_equal(text, SLICE("infinity"));
	out->moment = (struct moment){ .seconds = future ? INFINITE_SECONDS : -INFINITE_SECONDS };
	out->null = !future && !slice_equal(text, SLICE("-infinity")); /* MySQL's zero and impossible dates */
}

bool datum_read(const struct expr *call, const struct type *type, struct value value, struct datum *out)
{
	struct slice text = value_slice(value);
	bool ok = true;
	float single;
	if ((out->null = value.state != VALUE_SET))
		return true;
	switch (type->kind) {
	case TYPE_BOOLEAN:
	case TYPE_INTEGER: ok = parse_int(text, &out->integer); break;
	case TYPE_DECIMAL: ok = decimal_parse(text, &out->decimal, call->program->arena); break;
	case TYPE_DOUBLE: ok = parse_double(text, &out->real); break;
	case TYPE_FLOAT:
		ok = parse_float(text, &single);
		out->real = single;
		break;
	default:
		if (is_temporal(type->kind))
			read_moment(text, out);
		else
			out->text = text.len ? text : SLICE("");
	}
	return ok || call_fail(call, "a value is not of type %s", type_kind_name(type->kind));
}

static size_t write_moment(char *out, enum type_kind kind, struct moment moment)
{
	if (llabs(moment.seconds) < INFINITE_SECONDS)
		return moment_print(out, moment, moment_parts(kind));
	return (size_t)(stpcpy(out, moment.seconds < 0 ? "-infinity" : "infinity") - out);
}

struct value datum_write(struct arena *arena, const struct type *type, const struct datum *datum)
{
	enum type_kind kind = type->kind;
	if (datum->null)
		return (struct value){ 0 };
	if (kind == TYPE_DECIMAL || (kind > TYPE_DOUBLE && !is_temporal(kind))) {
		struct slice text = kind == TYPE_DECIMAL ? decimal_text(datum->decimal, arena) : datum->text;
		return value_of(text.ptr, text.len);
	}
	char *text = arena_reserve(arena, MOMENT_TEXT_SIZE);
	size_t len;
	if (kind <= TYPE_INTEGER)
		len = print_int(text, datum->integer);
	else if (is_real(kind))
		len = kind == TYPE_FLOAT ? print_float(text, (float)datum->real) : print_double(text, datum->real);
	else
		len = write_moment(text, kind, datum->moment);
	arena_commit(arena, len);
	return value_of(text, len);
}

static bool read_column(struct expr *expr, struct datum *out)
{
	struct program *program = expr->program;
	struct value value = program->row[expr->column];
	if (value.state == VALUE_ABSENT) {
		program->absent = expr->column;
		return false;
	}
	if (expr->state && value.state == VALUE_SET) {
		if (!plain_value(
		        result_start(expr), &program->table->columns[expr->column].type, value_slice(value)))
			return call_fail(expr, "malformed array");
		return result_finish(expr, out);
	}
	return datum_read(expr, &expr->type, value, out);
}

bool expr_evaluate(struct expr *expr, struct datum *out)
{
	if (expr->kind == EXPR_CONSTANT) {
		*out = expr->constant;
		return true;
	}
	out->null = false;
	if (expr->kind == EXPR_COLUMN)
		return read_column(expr, out);
	unsigned flags = expr->function->flags;
	for (size_t i = 0; i < expr->count && !(flags & LAZY); i++) {
		if (!expr_evaluate(expr->args[i], &expr->values[i]))
			return false;
		if (expr->values[i].null && !(flags & TAKES_NULL))
			return result_null(out);
	}
	return expr->run(expr, out);
}

/* Operands keep all their digits, and only the result is held to its type. */
static bool settle_decimal(struct expr *expr, struct datum *result)
{
	struct program *program = expr->program;
	result->decimal = decimal_round(result->decimal, expr->type.scale, ROUND_HALF_UP, program->arena);
	if (program->dialect == ZETA || decimal_fits(result->decimal, expr->type.length))
		return true;
	if (program->settings->prints_as_flink)
		return result_null(result);
	program->absent = -1;
	error_set(program->err, ERROR_TABLE, "a result has too many digits for DECIMAL(%u, %d)", expr->type.length,
	    expr->type.scale);
	return error_hint(program->err, "%s",
	    program->settings->decimal_precision < 38
	        ? "set transform.decimal.precision.mode: UP_TO_38 under pipeline"
	        : "cast the operands to a smaller scale, or to DOUBLE");
}

bool expr_evaluate_value(struct expr *expr, struct value *out)
{
	struct datum result;
	if (!expr_evaluate(expr, &result))
		return false;
	if (expr->type.kind == TYPE_DECIMAL && expr->type.length > 0 && !result.null &&
	    !settle_decimal(expr, &result))
		return false;
	/* A constant's text lives in the program, which a batch may outlast. */
	struct arena *arena = expr->program->arena;
	*out = datum_write(arena, &expr->type, &result);
	if (out->state == VALUE_SET && out->ptr + out->len != arena->next)
		out->ptr = arena_strndup(arena, out->ptr, out->len);
	return true;
}

struct buf *result_start(struct expr *call)
{
	call->program->text.len = 0;
	return &call->program->text;
}

bool result_fits(const struct expr *call, size_t len, uint64_t times)
{
	return len == 0 || times <= MAX_RESULT_BYTES / len ||
	    call_fail(call, "the result is longer than %d MiB", MAX_RESULT_BYTES >> 20);
}

bool result_finish(struct expr *call, struct datum *out)
{
	struct program *program = call->program;
	struct slice text = buf_slice(&program->text);
	if (!result_fits(call, text.len, 1))
		return false;
	out->text = (struct slice){ memcpy(arena_reserve(program->arena, text.len), text.ptr, text.len), text.len };
	arena_commit(program->arena, text.len);
	return true;
}
