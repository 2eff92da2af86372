/* Operators, by precedence climbing, and the making of syntax nodes. */
#include "transform/expr/parser.h"

#include "transform/expr/function.h"

bool arguments_add(struct parser *p, struct arguments *args, struct syntax *arg)
{
	if (arg == NULL)
		return false;
	if (args->count == args->capacity) {
		args->capacity = 2 * args->capacity + 4;
		struct syntax **items = ARENA_NEW(p->arena, struct syntax *, args->capacity);
		for (size_t i = 0; i < args->count; i++)
			items[i] = args->items[i];
		args->items = items;
	}
	args->items[args->count++] = arg;
	return true;
}

bool parse_list(struct parser *p, struct arguments *args, const char *closer)
{
	do {
		if (!arguments_add(p, args, parse_expression(p, BINDS_OR)))
			return false;
	} while (parser_accept(p, ","));
	return parser_expect(p, closer);
}

struct syntax *syntax_call(struct parser *p, const char *name, const struct arguments *args)
{
	struct syntax *call = ARENA_NEW(p->arena, struct syntax, 1);
	*call = (struct syntax){ .kind = SYNTAX_CALL, .name = name, .args = args->items, .count = args->count };
	for (size_t i = 0; i < args->count; i++)
		call->height = MAX(call->height, args->items[i]->height + 1);
	if (call->height > SYNTAX_MAX_HEIGHT) {
		error_set(p->err, ERROR_JOB, "the expression chains more than %d operators", SYNTAX_MAX_HEIGHT);
		return NULL;
	}
	call->function = function_find(name, args->count, p->dialect, p->err);
	return call->function ? call : NULL;
}

struct syntax *syntax_unary(struct parser *p, const char *name, struct syntax *operand)
{
	struct arguments args = { 0 };
	return arguments_add(p, &args, operand) ? syntax_call(p, name, &args) : NULL;
}

struct syntax *syntax_binary(struct parser *p, const char *name, struct syntax *left, struct syntax *right)
{
	struct arguments args = { 0 };
	return arguments_add(p, &args, left) && arguments_add(p, &args, right) ? syntax_call(p, name, &args) : NULL;
}

struct syntax *syntax_literal(struct parser *p, struct type type, struct datum value)
{
	struct syntax *literal = ARENA_NEW(p->arena, struct syntax, 1);
	*literal = (struct syntax){ .kind = SYNTAX_LITERAL, .type = type, .value = value };
	return literal;
}

struct syntax *syntax_string(struct parser *p, const char *text)
{
	return syntax_literal(p, (struct type){ .kind = TYPE_TEXT }, (struct datum){ .text = slice_of(text) });
}

static struct syntax *negated_if(struct parser *p, bool negated, struct syntax *condition)
{
	return negated ? syntax_unary(p, "NOT", condition) : condition;
}

static struct syntax *parse_is(struct parser *p, struct syntax *left)
{
	bool negated = parser_accept(p, "NOT");
	struct syntax *test;
	if (parser_accept(p, "NULL") || parser_accept(p, "UNKNOWN"))
		test = syntax_unary(p, "IS-NULL", left);
	else if (parser_accept(p, "TRUE"))
		test = syntax_unary(p, "IS-TRUE", left);
	else if (parser_accept(p, "FALSE"))
		test = syntax_unary(p, "IS-FALSE", left);
	else if (parser_accept(p, "DISTINCT") && parser_accept(p, "FROM"))
		test = syntax_binary(p, "IS-DISTINCT", left, parse_expression(p, BINDS_RANGE));
	else
		test = parser_fail(p, "NULL, TRUE, FALSE, UNKNOWN or DISTINCT FROM");
	return negated_if(p, negated, test);
}

static bool add_operand(struct parser *p, struct arguments *args)
{
	return arguments_add(p, args, parse_expression(p, BINDS_SUM));
}

static struct syntax *parse_range(struct parser *p, struct syntax *left)
{
	struct arguments args = { 0 };
	bool negated = parser_accept(p, "NOT"), ok = arguments_add(p, &args, left);
	const char *name;
	if (parser_accept(p, name = "BETWEEN")) {
		ok = ok && add_operand(p, &args) && parser_expect(p, "AND") && add_operand(p, &args);
	} else if (parser_accept(p, name = "IN")) {
		ok = ok && parser_expect(p, "(") && parse_list(p, &args, ")");
	} else if (parser_accept(p, name = "LIKE") ||
	    (parser_accept(p, name = "SIMILAR") && parser_accept(p, "TO"))) {
		ok = ok && add_operand(p, &args) && (!parser_accept(p, "ESCAPE") || add_operand(p, &args));
	} else {
		return parser_fail(p, "BETWEEN, IN, LIKE or SIMILAR TO");
	}
	return ok ? negated_if(p, negated, syntax_call(p, name, &args)) : NULL;
}

/* 0 if the next token is no operator. */
static int level_of(const struct parser *p)
{
	static const struct {
		const char *text;
		enum level level;
	} operators[] = { { "OR", BINDS_OR }, { "AND", BINDS_AND }, { "IS", BINDS_IS }, { "=", BINDS_COMPARE },
		{ "<>", BINDS_COMPARE }, { "!=", BINDS_COMPARE }, { "<", BINDS_COMPARE }, { "<=", BINDS_COMPARE },
		{ ">", BINDS_COMPARE }, { ">=", BINDS_COMPARE }, { "NOT", BINDS_RANGE }, { "BETWEEN", BINDS_RANGE },
		{ "IN", BINDS_RANGE }, { "LIKE", BINDS_RANGE }, { "SIMILAR", BINDS_RANGE }, { "+", BINDS_SUM },
		{ "-", BINDS_SUM }, { "*", BINDS_PRODUCT }, { "/", BINDS_PRODUCT }, { "%", BINDS_PRODUCT } };
	if (token_is(p->token, "||"))
		return p->dialect == FLINK ? BINDS_PRODUCT : BINDS_SUM;
	for (size_t i = 0; i < COUNT(operators); i++)
		if (token_is(p->token, operators[i].text))
			return (int)operators[i].level;
	return 0;
}

static struct syntax *parse_prefixed(struct parser *p)
{
	if (parser_accept(p, "NOT"))
		return syntax_unary(p, "NOT", parse_expression(p, BINDS_NOT));
	if (parser_accept(p, "+"))
		return parse_expression(p, BINDS_SIGN);
	if (parser_accept(p, "-"))
		return p->token->kind == TOKEN_NUMBER ? parse_number(p, true)
		                                      : syntax_unary(p, "-", parse_expression(p, BINDS_SIGN));
	struct syntax *value = parse_primary(p);
	while (value != NULL && parser_accept(p, "[")) {
		struct syntax *index = parse_expression(p, BINDS_OR);
		value = index && parser_expect(p, "]") ? syntax_binary(p, "[]", value, index) : NULL;
	}
	return value;
}

struct syntax *parse_expression(struct parser *p, enum level level)
{
	if (++p->nesting > SYNTAX_MAX_NESTING) {
		error_set(p->err, ERROR_JOB, "the expression is nested more than %d deep", SYNTAX_MAX_NESTING);
		return NULL;
	}
	struct syntax *left = parse_prefixed(p);
	for (int next; left != NULL && (next = level_of(p)) >= (int)level;) {
		if (next == BINDS_RANGE) {
			left = parse_range(p, left);
			continue;
		}
		const char *name = (p->token++)->text;
		left = next == BINDS_IS ? parse_is(p, left)
		                        : syntax_binary(p, name, left, parse_expression(p, (enum level)(next + 1)));
	}
	p->nesting--;
	return left;
}
