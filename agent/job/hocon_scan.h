/* hocon_scan: the tokens of a HOCON file. */
#pragma once

#include "lib/node.h"

enum token_kind {
	TOKEN_END,
	TOKEN_NEWLINE,
	TOKEN_WORD,      /* text without quotes */
	TOKEN_QUOTED,    /* with its escapes undone */
	TOKEN_REFERENCE, /* ${ */
	TOKEN_OPTIONAL,  /* ${? */
	TOKEN_APPEND,    /* += */
	TOKEN_ASSIGN,    /* = or : */
	TOKEN_COMMA = ',',
	TOKEN_OPEN_LIST = '[',
	TOKEN_CLOSE_LIST = ']',
	TOKEN_OPEN_OBJECT = '{',
	TOKEN_CLOSE_OBJECT = '}',
};

struct scanner {
	const char *at, *end, *file;
	int next_line;
	struct arena *arena;
	struct error *err;

	/* The current token. */
	enum token_kind kind;
	int line;
	struct slice text;
	struct slice space; /* the blanks before it */
};

#define scan_error(scanner, ...) \
	node_error( \
	    (&(struct node){ .file = (scanner)->file, .line = (scanner)->line }), (scanner)->err, __VA_ARGS__)

bool scan_next(struct scanner *s);
/* A word is null, a boolean, a number as JSON spells it, or else a string. */
enum node_kind scan_word_kind(struct slice word);
