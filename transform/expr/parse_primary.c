/* Names, calls, and SQL's special forms. */
#include "transform/expr/parser.h"

enum { MAX_NAME_PARTS = 32 };

static bool add_expression(struct parser *p, struct arguments *args)
{
	return arguments_add(p, args, parse_expression(p, BINDS_OR));
}

/* One or more values, any of which the subject may equal. */
static struct syntax *parse_choices(struct parser *p, struct syntax *subject)
{
	struct syntax *test = syntax_binary(p, "=", subject, parse_expression(p, BINDS_OR));
	while (test != NULL && parser_accept(p, ","))
		test = syntax_binary(p, "OR", test, syntax_binary(p, "=", subject, parse_expression(p, BINDS_OR)));
	return test;
}

static struct syntax *parse_case(struct parser *p)
{
	struct arguments args = { 0 };
	struct syntax *subject = NULL;
	if (!token_is(p->token, "WHEN") && (subject = parse_expression(p, BINDS_OR)) == NULL)
		return NULL;
	do {
		if (!parser_expect(p, "WHEN") ||
		    !arguments_add(p, &args, subject ? parse_choices(p, subject) : parse_expression(p, BINDS_OR)) ||
		    !parser_expect(p, "THEN") || !add_expression(p, &args))
			return NULL;
	} while (token_is(p->token, "WHEN"));
	if (parser_accept(p, "ELSE") && !add_expression(p, &args))
		return NULL;
	return parser_expect(p, "END") ? syntax_call(p, "CASE", &args) : NULL;
}

static struct syntax *parse_cast(struct parser *p, const char *name)
{
	struct syntax *cast = syntax_unary(p, name, parse_expression(p, BINDS_OR));
	return cast && parser_expect(p, "AS") && parse_type(p, &cast->type) && parser_expect(p, ")") ? cast : NULL;
}

/* TRIM([BOTH | LEADING | TRAILING] [characters] FROM text), or else its plain arguments. */
static struct syntax *parse_trim(struct parser *p)
{
	struct arguments args = { 0 };
	const char *name = parser_accept(p, "LEADING") ? "LTRIM" : parser_accept(p, "TRAILING") ? "RTRIM" : "TRIM";
	parser_accept(p, "BOTH");
	parser_accept(p, "FROM");
	struct syntax *first = parse_expression(p, BINDS_OR);
	if (first == NULL || (parser_accept(p, "FROM") && !add_expression(p, &args)) ||
	    !arguments_add(p, &args, first))
		return NULL;
	bool closed = parser_accept(p, ",") ? parse_list(p, &args, ")") : parser_expect(p, ")");
	return closed ? syntax_call(p, name, &args) : NULL;
}

static bool takes_unit_first(const struct parser *p, const struct token *name)
{
	return token_is(name, "EXTRACT") ||
	    (p->dialect == FLINK && (token_is(name, "TIMESTAMPADD") || token_is(name, "TIMESTAMPDIFF")));
}

/* SQL puts words between the arguments of a few functions. */
static bool accept_separator(struct parser *p, const struct token *name)
{
	bool wordy = token_is(name, "SUBSTRING") || token_is(name, "SUBSTR") || token_is(name, "POSITION") ||
	    token_is(name, "OVERLAY") || token_is(name, "EXTRACT");
	return parser_accept(p, ",") ||
	    (wordy &&
	        (parser_accept(p, "FROM") || parser_accept(p, "FOR") || parser_accept(p, "IN") ||
	            parser_accept(p, "PLACING")));
}

static struct syntax *parse_call(struct parser *p, const struct token *name)
{
	struct arguments args = { 0 };
	if (token_is(name, "CAST") || token_is(name, "TRY_CAST"))
		return parse_cast(p, name->text);
	if (token_is(name, "TRIM"))
		return parse_trim(p);
	if (parser_accept(p, ")"))
		return syntax_call(p, name->text, &args);
	do {
		bool unit = args.count == 0 && p->token->kind == TOKEN_WORD && takes_unit_first(p, name);
		enum level level = token_is(name, "POSITION") ? BINDS_SUM : BINDS_OR;
		if (!arguments_add(
		        p, &args, unit ? syntax_string(p, (p->token++)->text) : parse_expression(p, level)))
			return NULL;
	} while (accept_separator(p, name));
	return parser_expect(p, ")") ? syntax_call(p, name->text, &args) : NULL;
}

static bool is_name(const struct token *token)
{
	return token->kind == TOKEN_WORD || token->kind == TOKEN_QUOTED;
}

static struct syntax *parse_name(struct parser *p, const struct token *first)
{
	const char *parts[MAX_NAME_PARTS] = { first->text };
	size_t count = 1;
	for (; count < MAX_NAME_PARTS && token_is(p->token, ".") && is_name(p->token + 1); p->token += 2)
		parts[count++] = p->token[1].text;
	struct syntax *name = ARENA_NEW(p->arena, struct syntax, 1);
	name->kind = SYNTAX_NAME;
	name->path = (struct names){ arena_copy(p->arena, parts, count * sizeof parts[0]), count };
	return name;
}

/* DATE '2024-05-06' and its kin are casts. */
static struct syntax *parse_typed_literal(struct parser *p)
{
	struct type type;
	struct syntax *cast = parse_type(p, &type) ? syntax_unary(p, "CAST", parse_primary(p)) : NULL;
	if (cast != NULL)
		cast->type = type;
	return cast;
}

static struct syntax *parse_word(struct parser *p)
{
	static const char *const clocks[] = { "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME",
		"LOCALTIMESTAMP" };
	const struct token *word = p->token;
	struct arguments args = { 0 };
	if (word[1].kind == TOKEN_STRING &&
	    (token_is(word, "DATE") || token_is(word, "TIME") || token_is(word, "TIMESTAMP")))
		return parse_typed_literal(p);
	p->token++;
	if (token_is(word, "NULL"))
		return syntax_literal(p, (struct type){ .kind = TYPE_NULL }, (struct datum){ .null = true });
	if (token_is(word, "TRUE") || token_is(word, "FALSE"))
		return syntax_literal(
		    p, (struct type){ .kind = TYPE_BOOLEAN }, (struct datum){ .integer = token_is(word, "TRUE") });
	if (token_is(word, "CASE"))
		return parse_case(p);
	if (token_is(word, "INTERVAL") &&
	    (p->token->kind == TOKEN_STRING || (token_is(p->token, "-") && p->token[1].kind == TOKEN_STRING)))
		return parse_interval(p);
	if ((token_is(word, "ARRAY") || token_is(word, "MAP")) && parser_accept(p, "["))
		return parse_list(p, &args, "]") ? syntax_call(p, word->text, &args) : NULL;
	if (parser_accept(p, "("))
		return parse_call(p, word);
	for (size_t i = 0; i < COUNT(clocks); i++)
		if (token_is(word, clocks[i]))
			return syntax_call(p, word->text, &args);
	return parse_name(p, word);
}

struct syntax *parse_primary(struct parser *p)
{
	if (token_is(p->token, "SELECT")) {
		error_set(p->err, ERROR_JOB, "subqueries are not supported");
		return NULL;
	}
	if (parser_accept(p, "(")) {
		struct syntax *inner = parse_expression(p, BINDS_OR);
		return inner && parser_expect(p, ")") ? inner : NULL;
	}
	switch (token_is_reserved(p->token) ? TOKEN_END : p->token->kind) {
	case TOKEN_NUMBER: return parse_number(p, false);
	case TOKEN_STRING: return syntax_string(p, (p->token++)->text);
	case TOKEN_QUOTED: return parse_name(p, p->token++);
	case TOKEN_WORD: return parse_word(p);
	default: return parser_fail(p, "an expression");
	}
}
