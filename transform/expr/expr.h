/*
 * expr: expressions, typed and compiled for one version of one table. They read and write the text of
 * cdc/type.h, and parse only the columns that they use. A program belongs to the loop. A fault in compiling is
 * an ERROR_JOB, and one in a row an ERROR_TABLE.
 */
#pragma once

#include "cdc/flink_pattern.h"
#include "cdc/settings.h"
#include "transform/expr/syntax.h"

struct program {
	/* Set these, and clear the rest. */
	enum dialect dialect;
	const struct settings *settings;
	const struct table *table;
	struct zone *zone;

	/* Set before an evaluation. */
	const struct value *row;
	const char *event; /* +I, -U, +U or -D */
	int64_t event_ms;
	int64_t now_ms;      /* 0 to read the clock when it is next needed */
	struct arena *arena; /* for results */
	struct error *err;
	int absent; /* after a failure: the column whose VALUE_ABSENT caused it, with `err` unset; or else -1 */

	const struct select *outputs; /* while compiling: these hide the table's columns, unless it is NULL */
	const char *unknown; /* after compiling failed: the name that no column has, if that was the cause */
	struct arena memory;
	VEC(struct expr *) exprs;
	struct buf text; /* a function's result, while it is built */
};

enum expr_trait {
	EXPR_VOLATILE = 1,     /* it reads the clock, or is random */
	EXPR_PER_EVENT = 2,    /* it reads the kind or the time of the change */
	EXPR_UNREPEATABLE = 4, /* it reads a column that an earlier step computed in one of those ways */
};

struct expr {
	enum { EXPR_CONSTANT, EXPR_COLUMN, EXPR_CALL } kind;
	struct type type;
	bool not_null;          /* it cannot be NULL */
	bool declared_not_null; /* and Flink says so in the column's type */
	unsigned traits;        /* its own, and those of its arguments */
	struct program *program;
	struct datum constant;
	int column;

	const struct function *function;
	bool (*run)(struct expr *call, struct datum *out);
	const char *name;
	struct expr **args;
	struct datum *values; /* of the arguments, unless the function is lazy */
	size_t count;
	int64_t state; /* the function's own */
	struct regex *regex;
	struct buf pattern; /* that `regex` was made from */
};

/* The result lives as long as the program, and borrows from `syntax`. */
struct expr *expr_compile(struct program *program, const struct syntax *syntax, struct error *err);
struct expr *expr_compile_condition(struct program *program, const struct syntax *syntax, struct error *err);
void program_free(struct program *program);

/* The column that a bare name means, or -1. */
int expr_plain_column(const struct program *program, const struct syntax *syntax);
bool expr_is_metadata(const char *name); /* __table_name__ and its kin */
/* Sets `reads[i]` for each column i that it may read. */
void expr_mark_reads(const struct expr *expr, bool *reads);

/* Of what can differ between two compilations of one syntax: the columns meant, and names of the table. */
uint64_t expr_hash(const struct expr *expr, uint64_t seed);

bool expr_evaluate(struct expr *expr, struct datum *out);
bool expr_evaluate_value(struct expr *expr, struct value *out);
