/*
 * compare: what happened to a table between the version that the stream has (`now`) and the one that the last
 * poll saw (`next`). The log holds no DDL, so rows of any shape between the two may still come.
 */
#pragma once

#include "cdc/postgres/shape.h"

struct verdict {
	const char *reason; /* NULL if every value stayed what it was */
	bool in_doubt;      /* the reason falls if the log still shows a TRUNCATE that explains it */
};

/* `truncated_by` is the last transaction in which the log showed a TRUNCATE of the table, or 0. */
struct verdict shape_judge(const struct shape *now, const struct shape *next, uint32_t truncated_by);

/* `next` for the stream's own use, with the `fill` of the columns that `now` lacks. */
struct shape *shape_arrive(const struct shape *now, const struct shape *next);

struct step {
	const struct shape *now, *next;
	const struct layout *layout; /* of the transaction's last rows; NULL if none is known yet */
	const struct layout *floor;  /* of the rows before the transaction */
	uint32_t xid;
	bool ahead;    /* take every column of `next` at once */
	bool in_doubt; /* of the verdict */
	const struct names *forced_key;
};

/*
 * The version under which a transaction's rows can be applied. It has only the constraints that held all the way
 * from `now` to `next`. NULL if there is none.
 */
struct shape *shape_between(const struct step *step);

/*
 * Gives each column of a Relation message its attnum, if there is one way to get from `floor` through it to
 * `next`. It came in transaction `xid`.
 */
bool layout_explain(struct layout *layout, const struct layout *floor, const struct shape *next, uint32_t xid);
const struct layout_column *layout_find(const struct layout *layout, uint32_t attnum);
/* Do the updates and deletes of `layout` carry the identity of `shape`? */
bool layout_finds_rows(const struct layout *layout, const struct shape *shape);
/* Is it just what a Relation message says of `shape`? */
bool layout_is_of(const struct layout *layout, const struct shape *shape);

/* The same columns, in any order. */
bool keys_agree(const struct table *a, const struct key *a_key, const struct table *b, const struct key *b_key);
/* Are the layout's key columns just those of `key`? */
bool layout_has_key(const struct layout *layout, const struct table *table, const struct key *key);
