/* syntax: expressions and select lists as they are written, before any table is known. Faults are ERROR_JOB. */
#pragma once

#include "cdc/type.h"
#include "lib/option.h"
#include "transform/expr/datum.h"

enum dialect { ZETA = 1, FLINK = 2, BOTH = ZETA | FLINK };

enum { SYNTAX_MAX_BYTES = 1 << 20, SYNTAX_MAX_NESTING = 200, SYNTAX_MAX_HEIGHT = 2000 };

struct syntax {
	enum { SYNTAX_LITERAL, SYNTAX_NAME, SYNTAX_CALL } kind;
	struct type type;   /* of a literal, or the target of a cast */
	struct datum value; /* of a literal */
	struct names path;  /* of a name: a.b.c */
	/* Every operator and special form is a call. */
	const struct function *function;
	const char *name;
	struct syntax **args;
	size_t count;
	int height;
};

struct select_item {
	struct syntax *value; /* NULL for * */
	const char *name;
	bool aliased;
	bool exploded, outer; /* of LATERAL VIEW [OUTER] EXPLODE */
};

struct select {
	struct select_item *items;
	size_t count;
	struct syntax *filter; /* may be NULL */
};

/* All that these give lives in `arena`. */
struct syntax *syntax_parse(const char *text, enum dialect dialect, struct arena *arena, struct error *err);
/* Flink's `projection`. */
bool syntax_parse_projection(const char *text, struct select *select, struct arena *arena, struct error *err);
/* SeaTunnel's `query`. */
bool syntax_parse_query(const char *text, struct select *select, struct arena *arena, struct error *err);
