/* Whole texts: a condition, a select list, a query. */
#include "transform/expr/parser.h"

static bool at_end(struct parser *p, const char *expected)
{
	return p->token->kind == TOKEN_END || parser_fail(p, expected) != NULL;
}

struct syntax *syntax_parse(const char *text, enum dialect dialect, struct arena *arena, struct error *err)
{
	struct parser p = { .dialect = dialect, .arena = arena, .err = err };
	struct syntax *value = parser_start(&p, text) ? parse_expression(&p, BINDS_OR) : NULL;
	return value && at_end(&p, "an operator") ? value : NULL;
}

static bool is_alias(const struct token *token)
{
	return token->kind == TOKEN_QUOTED || (token->kind == TOKEN_WORD && !token_is_reserved(token));
}

static bool parse_alias(struct parser *p, struct select_item *item)
{
	if (!is_alias(p->token) && p->token->kind != TOKEN_STRING)
		return parser_fail(p, "a name") != NULL;
	item->name = (p->token++)->text;
	item->aliased = true;
	return true;
}

static bool parse_item(struct parser *p, struct select_item *item)
{
	const struct token *first = p->token;
	if (is_alias(first) && token_is(first + 1, ".") && token_is(first + 2, "*"))
		p->token += 2;
	/* YAML cannot begin a plain value with a star, so Flink takes \* for one. */
	if (token_is(p->token, "\\") && token_is(p->token + 1, "*"))
		p->token++;
	if (parser_accept(p, "*"))
		return true;
	if ((item->value = parse_expression(p, BINDS_OR)) == NULL)
		return false;
	if (parser_accept(p, "AS") || is_alias(p->token))
		return parse_alias(p, item);
	if (item->value->kind == SYNTAX_NAME) {
		item->name = item->value->path.items[item->value->path.count - 1];
		return true;
	}
	item->name = arena_strndup(p->arena, first->start, (size_t)(p->token[-1].end - first->start));
	if (p->dialect == ZETA)
		return true;
	error_set(p->err, ERROR_JOB, "the computed column %.100s has no name", item->name);
	return error_hint(p->err, "add AS and a name after it");
}

static bool parse_items(struct parser *p, struct select *select)
{
	size_t most = 1;
	for (const struct token *token = p->token; token->kind != TOKEN_END; token++)
		most += token_is(token, ",") || token_is(token, "LATERAL");
	*select = (struct select){ .items = ARENA_NEW(p->arena, struct select_item, most) };
	do {
		if (!parse_item(p, &select->items[select->count++]))
			return false;
	} while (parser_accept(p, ","));
	return true;
}

bool syntax_parse_projection(const char *text, struct select *select, struct arena *arena, struct error *err)
{
	struct parser p = { .dialect = FLINK, .arena = arena, .err = err };
	return parser_start(&p, text) && parse_items(&p, select) && at_end(&p, "a comma");
}

/* LATERAL VIEW [OUTER] EXPLODE(array) [table] AS name */
static bool parse_lateral_view(struct parser *p, struct select_item *item)
{
	if (!parser_expect(p, "VIEW"))
		return false;
	item->exploded = true;
	item->outer = parser_accept(p, "OUTER");
	if (!parser_expect(p, "EXPLODE") || !parser_expect(p, "(") ||
	    (item->value = parse_expression(p, BINDS_OR)) == NULL || !parser_expect(p, ")"))
		return false;
	p->token += is_alias(p->token);
	return parser_expect(p, "AS") && parse_alias(p, item);
}

bool syntax_parse_query(const char *text, struct select *select, struct arena *arena, struct error *err)
{
	struct parser p = { .dialect = ZETA, .arena = arena, .err = err };
	if (!parser_start(&p, text) || !parser_expect(&p, "SELECT"))
		return false;
	if (token_is(p.token, "DISTINCT"))
		return error_set(
		    err, ERROR_JOB, "SELECT DISTINCT is not supported: a query sees one row at a time");
	if (!parse_items(&p, select) || !parser_expect(&p, "FROM"))
		return false;
	do { /* the name means nothing */
		if (!is_alias(p.token))
			return parser_fail(&p, "the name of a table") != NULL;
		p.token++;
	} while (parser_accept(&p, "."));
	while (parser_accept(&p, "LATERAL"))
		if (!parse_lateral_view(&p, &select->items[select->count++]))
			return false;
	if (parser_accept(&p, "WHERE") && (select->filter = parse_expression(&p, BINDS_OR)) == NULL)
		return false;
	parser_accept(&p, ";");
	return at_end(&p, select->filter ? "the end" : "WHERE or the end") ||
	    error_hint(err,
	        "a query sees one row at a time: it has no table alias, join, UNION, GROUP BY, ORDER BY or LIMIT");
}
