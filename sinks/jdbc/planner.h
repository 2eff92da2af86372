/*
 * planner: collapses one table's changes to the last state of each row, and yields them as a few sets, sorted
 * by key. No I/O. It borrows the rows of the changes until it is drained.
 */
#pragma once

#include "cdc/row_kind.h"

struct plan_rules {
	const struct table *table;
	struct key find; /* by which the target's rows are found; empty for a bag */
	const bool
	    *in_unique; /* for each column: is it in another unique key of the target? NULL if there is none. */
	bool unsure;    /* every change is CHANGE_UNSURE */
	bool can_upsert;
	bool can_update; /* if not, only rows with a VALUE_ABSENT are updated in place */
	/*
	 * If not 0, the steps are yielded for so many keys at a time. A target that keeps its rows in the order of
	 * their keys then does all its work on a page while that is in its cache.
	 */
	size_t stretch;
};

/* In the order in which they are yielded. */
enum step_kind {
	STEP_DELETE,     /* the rows hold the key. A key that is not there does no harm. */
	STEP_DELETE_BAG, /* up to counts[i] rows that equal rows[i] exactly */
	STEP_UPDATE,     /* all the rows have their VALUE_ABSENT, if any, in the same columns */
	STEP_UPSERT,
	STEP_INSERT,
};

struct plan_step {
	enum step_kind kind;
	const struct value **rows;
	const uint32_t *counts;
	size_t count;
};

/* Sorted rows lie all over their batches, so those that come next are fetched while this one is worked on. */
static inline void step_advance(struct plan_step *step, const struct table *table)
{
	step->rows++;
	if (step->kind == STEP_DELETE_BAG)
		step->counts++;
	if (--step->count > 8 && table->column_count > 0) {
		__builtin_prefetch(step->rows[8]);
		__builtin_prefetch(step->rows[4]->ptr);
	}
}

typedef bool plan_emitter(void *arg, const struct plan_step *step, struct error *err);

enum plan_part { PLAN_DELETES = 1, PLAN_WRITES = 2, PLAN_WHOLE = PLAN_DELETES | PLAN_WRITES };

/* What the target holds under a key before the plan runs. */
enum was { WAS_MISSING, WAS_THERE, WAS_UNKNOWN };

struct plan_entry {
	const struct value *row; /* its last state; if it is `gone`, an image with its key */
	uint64_t rank;           /* of its key, from plan_rank() */
	uint32_t hash;           /* of its key, once the plan has `slots` */
	int32_t net;             /* in a bag: inserts less deletes */
	uint8_t was;
	bool gone;
	bool partial;
	bool disturbs; /* it may have given up or taken a value of another unique key */
};

/* Zero, with `rules` set, is empty. */
struct plan {
	const struct plan_rules *rules;
	VEC(struct plan_entry) entries;
	uint32_t *slots; /* a hash table of entries, numbered from 1; not made while there are only sure inserts */
	size_t slot_count;
	bool keeps_order; /* it takes only inserts, whose order shows */
	bool unsorted;
	bool scattered; /* once sorted: it was more than inserts in the order of their keys */
	struct arena arena;
};

/* Takes an insert, an update or a delete. If it cannot, drain the plan and then apply the change by itself. */
bool plan_add(struct plan *plan, const struct change *change);
/* Leaves the plan empty, also if `emit` fails. */
bool plan_drain(struct plan *plan, enum plan_part part, plan_emitter *emit, void *arg, struct error *err);
void plan_clear(struct plan *plan);

/* For merging sorted plans of one table. Entries must come in order, and for one key the oldest first. */
void plan_append(struct plan *plan, const struct plan_entry *entry);
bool plan_entry_may_delete(const struct plan_rules *rules, const struct plan_entry *entry);
/* Must all the deletes come before any other step, and not just those of the same keys? */
bool plan_deletes_first(const struct plan_rules *rules);

/* Does the update or delete say what its row held in `find` before? */
bool plan_knows_old_key(const struct plan_rules *rules, const struct change *change);
bool rows_agree(const struct key *key, const struct value *a, const struct value *b);
size_t row_bytes(const struct table *table, const struct value *row);
/* `row`, or a copy in `arena` with each VALUE_ABSENT taken from `older`, which may be NULL. */
const struct value *row_merged(
    const struct table *table, const struct value *row, const struct value *older, struct arena *arena);

/* plan_order.c */
/* No change may be added to a plan that is sorted. */
void plan_sort(struct plan *plan);
int plan_compare(const struct plan_rules *rules, const struct plan_entry *a, const struct plan_entry *b);
/* The start of a row's key as a number, which settles most comparisons. */
uint64_t plan_rank(const struct plan_rules *rules, const struct value *row);
bool plan_key_is_integer(const struct plan_rules *rules, size_t part);
