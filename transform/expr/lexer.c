#include "lib/buf.h"
#include "transform/expr/parser.h"

#include <ctype.h>
#include <strings.h>

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool is_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || (c & 0x80);
}

/* NULL at a comment that does not end. */
static const char *skip_blanks(const char *at)
{
	for (;;) {
		if (isspace((unsigned char)*at)) {
			at++;
		} else if (at[0] == '-' && at[1] == '-') {
			at += strcspn(at, "\n");
		} else if (at[0] == '/' && at[1] == '*') {
			if ((at = strstr(at + 2, "*/")) == NULL)
				return NULL;
			at += 2;
		} else {
			return at;
		}
	}
}

static const char *skip_number(const char *at)
{
	at += strspn(at, "0123456789");
	if (*at == '.')
		at += 1 + strspn(at + 1, "0123456789");
	if (*at != 'e' && *at != 'E')
		return at;
	const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
	return is_digit(*exponent) ? exponent + strspn(exponent, "0123456789") : at;
}

static bool read_quoted(struct parser *p, struct token *token)
{
	char quote = *token->start;
	const char *at = token->start + 1;
	struct buf text = { 0 };
	for (; *at != '\0' && (*at != quote || at[1] == quote); at += 1 + (*at == quote))
		buf_char(&text, *at);
	token->kind = quote == '\'' ? TOKEN_STRING : TOKEN_QUOTED;
	token->text = arena_strndup(p->arena, text.ptr, text.len);
	token->end = at + 1;
	buf_free(&text);
	return *at == quote || error_set(p->err, ERROR_JOB, "syntax error: a %c is not closed", quote);
}

static bool read_token(struct parser *p, const char *at, struct token *token)
{
	static const char *const pairs[] = { "<>", "!=", "<=", ">=", "||" };
	*token = (struct token){ .kind = TOKEN_SYMBOL, .start = at, .end = at + 1 };
	if (*at == '\'' || *at == '`' || (*at == '"' && p->dialect == ZETA))
		return read_quoted(p, token);
	if (*at == '"') {
		error_set(p->err, ERROR_JOB, "syntax error: \" is not a quote");
		return error_hint(p->err, "write text as 'text', and a name as `name`");
	}
	if (*at == '\0') {
		token->kind = TOKEN_END;
		token->end = at;
	} else if (is_digit(*at) || (*at == '.' && is_digit(at[1]))) {
		token->kind = TOKEN_NUMBER;
		token->end = skip_number(at);
	} else if (is_word(*at)) {
		token->kind = TOKEN_WORD;
		while (is_word(*token->end))
			token->end++;
	}
	for (size_t i = 0; i < COUNT(pairs); i++)
		token->end += strncmp(at, pairs[i], 2) == 0;
	token->text = arena_strndup(p->arena, at, (size_t)(token->end - at));
	return true;
}

bool parser_start(struct parser *p, const char *text)
{
	if (strlen(text) > SYNTAX_MAX_BYTES)
		return error_set(p->err, ERROR_JOB, "the expression is longer than %d bytes", SYNTAX_MAX_BYTES);
	VEC(struct token) tokens = { 0 };
	struct token token = { .kind = TOKEN_SYMBOL, .end = text };
	bool ok = true;
	while (ok && token.kind != TOKEN_END) {
		const char *at = skip_blanks(token.end);
		ok = at ? read_token(p, at, &token)
		        : error_set(p->err, ERROR_JOB, "syntax error: a comment is not closed");
		VEC_PUSH(&tokens, token);
	}
	p->token = arena_copy(p->arena, tokens.items, tokens.count * sizeof token);
	VEC_FREE(&tokens);
	return ok;
}

bool token_is(const struct token *token, const char *text)
{
	return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) && strcasecmp(token->text, text) == 0;
}

bool token_is_reserved(const struct token *token)
{
	static const char *const words[] = { "AND", "AS", "BETWEEN", "ELSE", "FROM", "IN", "IS", "LIKE", "NOT",
		"OR", "SELECT", "THEN", "WHEN", "WHERE" };
	for (size_t i = 0; i < COUNT(words); i++)
		if (token_is(token, words[i]))
			return true;
	return false;
}

bool parser_accept(struct parser *p, const char *text)
{
	bool found = token_is(p->token, text);
	p->token += found;
	return found;
}

bool parser_expect(struct parser *p, const char *text)
{
	if (parser_accept(p, text))
		return true;
	parser_fail(p, arena_printf(p->arena, "\"%s\"", text));
	return false;
}

void *parser_fail(struct parser *p, const char *expected)
{
	if (p->token->kind == TOKEN_END)
		error_set(p->err, ERROR_JOB, "syntax error: expected %s at the end", expected);
	else
		error_set(p->err, ERROR_JOB, "syntax error: expected %s at \"%.*s\"", expected,
		    (int)MIN(strcspn(p->token->start, "\r\n"), (size_t)40), p->token->start);
	return NULL;
}
