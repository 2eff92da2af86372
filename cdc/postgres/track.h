/*
 * track: the tables that a stream follows, and when each moves to a new version. What a poll saw is told once the
 * stream reaches the poll's position. Rows that come before that, and do not fit, first get a version between.
 */
#pragma once

#include "cdc/postgres/catalog.h"
#include "cdc/postgres/transport.h"

struct track {
	uint32_t oid;
	struct shape *now;  /* what the agent was last told; NULL once it is told of the end */
	struct shape *next; /* the catalog's; NULL if the table is gone, or no longer captured */
	uint64_t due;       /* where `next` or the end is to be told; 0 if there is nothing to tell */
	char *lost;         /* why it must be copied again */
	uint32_t truncated_by;
	bool has_wording, generates;
	bool stale; /* its next row may have an enum label that `now` lacks */

	struct layout *layout; /* the last Relation message */
	bool layout_is_floor;  /* it is newer than the floor of `now` */
	struct pg_binding binding;

	/* While a transaction is planned. */
	bool touched;
	const struct layout *planned;
	struct shape *proposal;
};

struct tracks {
	struct track *items; /* by OID */
	size_t count, capacity;
	const struct catalog *catalog;
	uint64_t generation; /* of the catalog, as last compared */
	bool of_copy;        /* they follow a snapshot, and any DDL voids that */
	bool survey;
	uint64_t due; /* the earliest; 0 if there is none */
	bool any_stale, any_wording;
	VEC(struct track *) touched;
};

bool tracks_load(struct tracks *tracks, const struct tables *tables, struct error *err);
void tracks_free(struct tracks *tracks);
/* NULL if the table is not followed. */
struct track *tracks_find(const struct tracks *tracks, uint32_t oid);

/* Takes in what the catalog has seen since the last call. */
void tracks_compare(struct tracks *tracks);
void tracks_lose(struct tracks *tracks, struct track *track, const char *reason);
/* Adds the events that are due between two transactions at `position`. */
void tracks_settle(struct tracks *tracks, uint64_t position, struct batch *batch);

/* Messages of one transaction, none of them decoded yet. */
struct segment {
	struct message *first, *end;
	uint64_t commit;
	bool is_rest; /* some of its rows have gone out */
	bool ahead;   /* it is known to change shapes after that, so take the newest columns at once */
};

/*
 * Explains the segment's Relation messages. Returns a table that needs a new version before these rows, or NULL.
 * It may also find tables lost. Follow it with tracks_finish_plan(), whose `batch` gets the events, or is NULL
 * to leave them for later.
 */
struct track *tracks_plan(struct tracks *tracks, const struct segment *segment);
void tracks_finish_plan(struct tracks *tracks, const struct segment *segment, struct batch *batch);
