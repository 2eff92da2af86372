/*
 * derive: the output table of a step that keeps, renames, computes or filters, and its changes.
 *
 * Call derive_begin(), add the output's columns in order, say what each computed column and the filter read,
 * and call derive_end(). derive_change() then does all that a change stream asks for: images that are missing
 * or partial, updates that cross the filter, TRUNCATE and cascades. The step only computes whole values.
 */
#pragma once

#include "transform/step.h"

/* Input columns. */
struct reads {
	uint16_t *columns;
	size_t count;
};

struct derived_column {
	int from; /* the input column that it repeats, or -1 if it is computed */
	struct reads reads;
};

struct derive {
	const struct table *in;
	struct table *out; /* one reference, which is the caller's to drop, also after a failure */
	VEC(struct derived_column) columns;
	size_t last;         /* the column that was added last */
	struct reads filter; /* if `filters` */
	bool filters, computes;
	bool prefix;  /* the output's columns are the input's first ones, so rows are shared */
	bool rekeyed; /* the output's identity is not simply the input's */
	struct arena arena;
};

/* `out` starts with the name, comment and options of `in`, which outlives it, and with no columns. */
void derive_begin(struct derive *d, const struct table *in);
/*
 * Each adds a column, which may be changed until the next is added. One that has the name of an earlier
 * column takes its place. `name` may be NULL in derive_keep(), for the name that the column has.
 */
struct column *derive_keep(struct derive *d, size_t column, const char *name);
struct column *derive_copy(struct derive *d, size_t column, const char *name); /* in no key */
struct column *derive_compute(struct derive *d, const char *name, const struct type *type);
void derive_keep_all(struct derive *d);
/* The column added last depends on this input column. */
void derive_reads(struct derive *d, size_t column);
/* The step drops rows, by this input column among others. A filter that reads none sets `filters` itself. */
void derive_filter_reads(struct derive *d, size_t column);
/*
 * Carries over the keys, indexes and foreign keys whose columns survive, under any name. A column that is
 * computed from a key column alone, and has its name, stays in the primary key. The caller may then give `out`
 * another name, or another identity (and set `rekeyed`). Fails if a cascade could not be followed.
 */
bool derive_end(struct derive *d, struct error *err);
/* For a target that keeps rows which the source has lost, and whose unique values may be used again. */
void derive_drop_uniqueness(struct table *out);
void derive_free(struct derive *d); /* all but `out` */

/* One image on its way through the step. */
struct derive_row {
	const struct change *change;
	bool before;
	const struct value *in;
	/* Kept columns are filled in. Set each computed one, unless it is VALUE_ABSENT: it then cannot be known. */
	struct value *out;
	bool judge;   /* the filter can be evaluated: do so first */
	bool dropped; /* set it, if `judge`, to filter the row out; nothing need be computed then */
	struct arena *arena;
};
typedef bool derive_fn(void *arg, struct derive_row *row, struct error *err);

/* The body of a binding's `apply`. `compute` may be NULL if the step neither computes nor filters. */
bool derive_change(const struct derive *d, const struct change *change, derive_fn *compute, void *arg,
    struct changes *out, struct arena *arena, struct error *err);

/* The index of a column that the option `where` names. If there is none, -1 and an error with a suggestion. */
int derive_find(const struct table *table, const char *name, const struct node *where, struct error *err);

/* A binding whose changes pass as they are. It takes the reference to `out`, which is NULL to drop the table. */
struct binding *binding_plain(struct table *out);
