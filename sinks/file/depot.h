/*
 * depot: a job's hidden folder beside its files, ROOT/.st-agent-JOB. Rows are written to drafts in it, and a
 * commit first replaces its ledger, which holds the marks and says where each draft goes, and then moves the
 * drafts. After a crash, the ledger's drafts are moved and all others deleted. One process holds it, by flock().
 */
#pragma once

#include "sinks/sink.h"

struct draft {
	char *path;         /* in the depot */
	char *target;       /* the file to make or extend; with a `suffix`, only the start of its name */
	const char *suffix; /* if set, the file is TARGET_N.SUFFIX, with the first N that is free */
	struct buf waiting; /* not yet written */
	int64_t size;       /* written */
	int64_t rows;
	uint64_t instance; /* the serial number of the sink instance that it is for */
	bool held;         /* a copy's, until its RESHAPE_LOADED */
};

struct drafts {
	struct draft **items;
	size_t count, capacity;
};

/* No I/O. All sinks of a job that have the same root share one depot. */
struct depot *depot_get(const char *root, const char *job);
void depot_release(struct depot *depot);

struct draft *draft_new(struct depot *depot, const char *target, const char *suffix);
/* Deletes the drafts, and empties the list. This one call blocks, so that it can serve where no task runs. */
void drafts_discard(struct drafts *drafts);

bool depot_load_marks(struct depot *depot, const char *owner, bool claim, struct map *marks, struct error *err);
/* Writes out what is waiting. */
bool depot_flush(struct depot *depot, struct drafts *drafts, struct error *err);
/* Makes the marks and the flushed drafts durable together, and empties the list. */
bool depot_commit(struct depot *depot, const char *owner, const struct mark *marks, size_t count,
    struct drafts *drafts, struct error *err);

/* Clears the way to a file or folder that is new to the job. It runs on a helper thread. */
typedef bool clear_fn(const char *path, const void *arg, struct error *err);
/* Calls `clear`, unless the job has done so for `path` before. With `dry`, it takes no note and makes nothing. */
bool depot_adopt(
    struct depot *depot, const char *path, clear_fn *clear, const void *arg, bool dry, struct error *err);
