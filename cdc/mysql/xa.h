/*
 * xa: the events of XA transactions that are prepared and not yet decided. Their rows are logged at the PREPARE
 * but count at the COMMIT. None of this is stored: a PREPARE from before the stream began is looked up in the log.
 */
#pragma once

#include "cdc/mysql/binlog.h"

/* Zero is empty. */
struct xa_store {
	struct map prepared; /* by XID, as the log spells it */
	struct xa_group *filling;
	size_t memory; /* past a small budget, events go to temporary files */
};

/* Is the peeked event part of a PREPARE? Then it is for xa_hold(). */
static inline bool xa_wants(const struct binlog *binlog)
{
	return binlog->role != ROLE_NONE && binlog->role != ROLE_OPENING && binlog->opening.prepares_xa;
}

/* If the event commits the transaction in one phase, `*committed` is its group, for the caller to free. */
bool xa_hold(struct xa_store *store, const struct binlog *binlog, struct xa_group **committed, struct error *err);
/* Does the peeked event decide a prepared transaction? */
bool xa_is_verdict(const struct binlog *binlog, bool *commits);
/* The group that the peeked verdict is about, for the caller to free; NULL if it is not held. */
struct xa_group *xa_take(struct xa_store *store, const struct binlog *binlog);
/* Reads the older log through `access` for the PREPARE of the peeked verdict. If it was purged, it stays missing.
 */
bool xa_search(struct xa_store *store, const struct binlog *binlog, struct log_access access, struct error *err);
void xa_store_free(struct xa_store *store);

/* The group's next event, which lasts until the next call: 1, or 0 at the end, or -1 on failure. */
int xa_group_next(struct xa_group *group, struct slice *event, struct error *err);
void xa_group_free(struct xa_group *group); /* NULL is allowed */
