/*
 * batch: an ordered run of changes to rows, or else one step of changes to tables. It owns its memory: rows,
 * and all that is built from them, live in its arena.
 */
#pragma once

#include "cdc/position.h"
#include "cdc/table.h"

enum change_kind {
	CHANGE_INSERT,   /* `after`, with no VALUE_ABSENT */
	CHANGE_UPDATE,   /* `after`, and `before` unless the log has none and the identity did not change */
	CHANGE_DELETE,   /* `before`, with at least the identity; all of it for a bag, in an update too */
	CHANGE_TRUNCATE, /* neither */
	/*
	 * What foreign_keys[foreign_key] did to `table` without a word in the log. `before` and `after` hold only
	 * that key's columns, in its order. The rows that match `before` are deleted if `after` is NULL, and else
	 * get its values. Only the target knows those rows, so the sink carries it on to their children.
	 */
	CHANGE_CASCADE,
};

enum change_flag {
	/* The target may have this row, or lack it, whatever the kind says: write it as an upsert. */
	CHANGE_UNSURE = 1,
	/* A DELETE or INSERT that is one half of an update: SeaTunnel's and Flink's -U and +U. */
	CHANGE_HALF = 2,
	CHANGE_COPIED = 4, /* read from a snapshot, not from the log */
	/* `after` is one value: a copied row as its server packed it. See `packed_version` in sink.h. */
	CHANGE_PACKED = 8,
};

struct change {
	const struct table *table;
	struct sink *sink;            /* set by the agent, on the way to a sink */
	struct value *before, *after; /* one for each column */
	int64_t time_ms;              /* on the source, since 1970; 0 if unknown */
	/*
	 * Where its transaction lies in the log that `log_id` names: the same at every reading, and higher for a
	 * later one. 0 if unknown.
	 */
	uint64_t log_offset;
	uint32_t log_id;
	uint8_t kind, flags;
	uint16_t foreign_key;
};

struct changes {
	struct change *items;
	size_t count, capacity;
};

/* The image that holds the identity by which an update or a delete finds its row. */
static inline const struct value *change_old_row(const struct change *change)
{
	return change->before ? change->before : change->after;
}

enum table_event_kind {
	TABLE_CREATED, /* `new` is empty here, and its changes follow */
	/*
	 * `old` becomes `new`, perhaps under another name, and every value stays what it was. Columns are matched
	 * by id: one that is gone was dropped, one that is new has its `fill`, and a type can only have widened.
	 */
	TABLE_ALTERED,
	TABLE_DROPPED, /* `old` is gone, or was renamed out of the job */
	TABLE_LOST, /* the log cannot tell what became of `old`. The stream forgets it, and it is copied again. */
};

struct table_event {
	enum table_event_kind kind;
	struct table *old, *new; /* the batch holds a reference to each */
	const char *reason;      /* of TABLE_LOST, for the log */
};

/* Stop adding transactions at BATCH_BYTES, and break off inside one at BATCH_MAX_BYTES. */
enum { BATCH_BYTES = 1 << 20, BATCH_MAX_BYTES = 4 << 20 };

struct batch {
	struct arena arena;
	struct changes changes;
	/*
	 * A batch with events has no changes, and lies between two transactions. Its events happen at once, one
	 * to a table, so that two tables can trade names. Its `end` may equal the last batch's.
	 */
	VEC(struct table_event) events;
	struct position end; /* just past the batch; unset if it is `open` */
	bool open;           /* it breaks off inside a transaction, which the next batch goes on with */
	bool behind;         /* more is waiting at the source, so throughput matters more than latency */
	bool survey;         /* the job may match a table that the stream does not know: call describe() */
	bool last;           /* a bounded source has no more */
	bool truncates;      /* set by the agent, as is the rest */
	size_t weight;       /* against the agent's budget */
	struct batch *next;
};

struct batch *batch_new(void);
void batch_free(struct batch *batch);
/* Appends the changes of `other`, takes over its memory, and frees the rest of it. */
void batch_absorb(struct batch *batch, struct batch *other);
/* And all that follow it through `next`. */
void batches_free(struct batch *batch);

static inline size_t batch_size(const struct batch *batch)
{
	return batch->arena.size + batch->changes.capacity * sizeof(struct change);
}

/* Uninitialised room for one image. */
static inline struct value *batch_row(struct batch *batch, const struct table *table)
{
	return arena_alloc(&batch->arena, table->column_count * sizeof(struct value));
}

/* Adds an insert read from a snapshot, and returns its uninitialised row. */
static inline struct value *batch_add_copied(struct batch *batch, const struct table *table)
{
	struct value *row = batch_row(batch, table);
	VEC_PUSH(&batch->changes,
	    (struct change){ .table = table, .after = row, .kind = CHANGE_INSERT, .flags = CHANGE_COPIED });
	return row;
}

/* Says where the changes from number `first` on lie in the log of `server`. */
void batch_locate(struct batch *batch, size_t first, const char *server, uint64_t log_offset);

/* Takes references of its own, and copies `reason`. */
void batch_add_event(struct batch *batch, enum table_event_kind kind, const struct table *old,
    const struct table *new, const char *reason);
