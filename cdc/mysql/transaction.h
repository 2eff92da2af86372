/*
 * transaction: the changes of the one that is being read, and their undoing. The log can hold rows that are then
 * rolled back, and rows that lose a table, whose event must come before the transaction. What has left in a batch
 * cannot be taken back. So such a transaction is read to its end for a lesson, and then read again with it.
 */
#pragma once

#include "cdc/mysql/catalog.h"

/* Row events, by their number in the transaction. */
struct undone {
	uint64_t first, past;
};

struct undone_list {
	struct undone *items;
	size_t count, capacity;
};

struct lesson {
	struct coordinate at; /* the transaction's start */
	struct losses losses;
	struct undone_list undone;
};

struct lessons {
	struct lesson *items;
	size_t count, capacity;
};

struct savepoint {
	uint64_t name; /* its hash */
	uint64_t row_events, changes;
};

struct transaction {
	const struct lesson *lesson; /* from an earlier reading, or NULL */
	size_t next_undone;
	uint64_t row_events;
	uint64_t sent; /* changes in earlier batches */
	size_t first;  /* where its changes start in this batch */
	bool spoiled;  /* it must be read again */
	VEC(struct savepoint) savepoints;
	struct undone_list undone;
};

/* Also ends the one before. */
void transaction_begin(struct transaction *transaction, const struct lessons *lessons, struct coordinate at,
    const struct batch *batch);
void transaction_free(struct transaction *transaction);

static inline bool transaction_has_changes(const struct transaction *transaction, const struct batch *batch)
{
	return transaction->sent > 0 || batch->changes.count > transaction->first;
}

/* After each row event, which added the changes from `from` on. */
void transaction_took_rows(
    struct transaction *transaction, const struct mysql_catalog *catalog, struct batch *batch, size_t from);
void transaction_save(struct transaction *transaction, const char *savepoint, const struct batch *batch);
/* To a savepoint or, if that is NULL, to the start. */
void transaction_undo(struct transaction *transaction, const char *savepoint, const struct mysql_catalog *catalog,
    struct batch *batch);
/* Takes its changes out of the batch. */
void transaction_spoil(struct transaction *transaction, struct batch *batch);
/* At the end of a spoiled one. Takes over `losses`. */
void transaction_teach(
    struct transaction *transaction, struct lessons *lessons, struct coordinate at, struct losses *losses);

/* Drops those before `at`. */
void lessons_forget(struct lessons *lessons, struct coordinate at);
void lessons_free(struct lessons *lessons);
