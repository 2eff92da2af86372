/* ddl_lexer: the tokens of a statement, as the server that ran it saw them. Copy a lexer to come back to it. */
#pragma once

#include "cdc/mysql/server.h"

/* Bits of sql_mode. */
#define MODE_REAL_AS_FLOAT (1ULL << 0)
#define MODE_ANSI_QUOTES (1ULL << 2)
#define MODE_ORACLE (1ULL << 9)
#define MODE_NO_AUTO_VALUE_ON_ZERO (1ULL << 19)
#define MODE_NO_BACKSLASH_ESCAPES (1ULL << 20)
#define MODE_STRICT (3ULL << 21)
#define MODE_PAD_CHAR (1ULL << 31)
#define MODE_EMPTY_STRING_IS_NULL (1ULL << 32) /* on MariaDB */

enum ddl_token_kind { DDL_END, DDL_WORD, DDL_QUOTED_NAME, DDL_STRING, DDL_NUMBER, DDL_HEX, DDL_BITS, DDL_SYMBOL };

struct ddl_lexer {
	enum ddl_token_kind kind;
	struct slice token; /* as written; of DDL_HEX and DDL_BITS, only the digits */
	const char *start;  /* of the token, prefix and all */
	const char *before; /* the end of the token before it */
	const char *at, *end;
	const struct server *server;
	uint64_t sql_mode;
	bool in_live_comment; /* one that the server runs */
};

/* Stands on the first token. */
struct ddl_lexer ddl_lexer_start(struct slice text, const struct server *server, uint64_t sql_mode);
void ddl_lexer_next(struct ddl_lexer *lexer);
/* Passes the next tokens if they are `words`: keywords in upper case and symbols, with spaces between. */
bool ddl_accept(struct ddl_lexer *lexer, const char *words);
bool ddl_sees(const struct ddl_lexer *lexer, const char *words);
/* Passes the first of `choices` that is next. They are separated by `|`. */
bool ddl_accept_any(struct ddl_lexer *lexer, const char *choices);
/* The token without its quotes and escapes, with a NUL after it. */
struct slice ddl_token_text(const struct ddl_lexer *lexer, struct arena *arena);

static inline bool ddl_at_name(const struct ddl_lexer *lexer)
{
	return lexer->kind == DDL_WORD || lexer->kind == DDL_QUOTED_NAME;
}

/* A copy in which each byte that is no UTF-8 is a question mark. A binary string can put any in an expression. */
char *ddl_as_utf8(struct arena *arena, struct slice text);
/* Names of columns and keys are equal whatever their case. */
bool ddl_same_name(const char *a, const char *b);
char *ddl_lower_case(struct arena *arena, const char *name);
