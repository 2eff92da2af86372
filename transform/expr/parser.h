/* parser: what the lexer and the files of the parser share. */
#pragma once

#include "transform/expr/syntax.h"

enum token_kind { TOKEN_END, TOKEN_WORD, TOKEN_QUOTED, TOKEN_STRING, TOKEN_NUMBER, TOKEN_SYMBOL };

struct token {
	enum token_kind kind;
	const char *text;        /* without its quotes */
	const char *start, *end; /* in the input */
};

struct parser {
	enum dialect dialect;
	struct arena *arena;
	struct error *err;
	const struct token *token; /* the next one; they end with TOKEN_END */
	int nesting;
};

/* How tightly an operator binds. */
enum level {
	BINDS_OR = 1,
	BINDS_AND,
	BINDS_NOT,
	BINDS_IS,
	BINDS_COMPARE,
	BINDS_RANGE,
	BINDS_SUM,
	BINDS_PRODUCT,
	BINDS_SIGN
};

bool parser_start(struct parser *p, const char *text);
/* Is it this symbol, or this word in any letter case? */
bool token_is(const struct token *token, const char *text);
bool parser_accept(struct parser *p, const char *text);
bool parser_expect(struct parser *p, const char *text);
/* Says what was expected at the next token. Returns NULL. */
void *parser_fail(struct parser *p, const char *expected);
/* Is it a word that cannot be a name without quotes? */
bool token_is_reserved(const struct token *token);

/* Takes the operators of this level and tighter. */
struct syntax *parse_expression(struct parser *p, enum level level);
struct syntax *parse_primary(struct parser *p);

/* Collects the arguments of a call. Adding NULL, which is a failure to parse, returns false. */
struct arguments {
	struct syntax **items;
	size_t count, capacity;
};
bool arguments_add(struct parser *p, struct arguments *args, struct syntax *arg);
/* One or more expressions with commas between them, and then `closer`. */
bool parse_list(struct parser *p, struct arguments *args, const char *closer);

struct syntax *syntax_call(struct parser *p, const char *name, const struct arguments *args);
/* NULL if an operand is. */
struct syntax *syntax_unary(struct parser *p, const char *name, struct syntax *operand);
struct syntax *syntax_binary(struct parser *p, const char *name, struct syntax *left, struct syntax *right);
struct syntax *syntax_literal(struct parser *p, struct type type, struct datum value);
struct syntax *syntax_string(struct parser *p, const char *text);

/* Each starts after its keyword or sign. */
struct syntax *parse_number(struct parser *p, bool negative);
struct syntax *parse_interval(struct parser *p);
bool parse_type(struct parser *p, struct type *type);
