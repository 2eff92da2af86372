/*
 * compare: one reading of a flow's source and of its targets.
 *
 * It takes a snapshot of the source, waits until the running job has passed it, and then reads the targets.
 * The log between the snapshot and the end of that reading names the keys that may rightly differ.
 */
#pragma once

#include "agent/pipeline/session.h"

enum { VERDICT_KEYS_SHOWN = 20 };

/* On one target. */
struct verdict {
	char *target;
	struct map tables; /* the paths that feed it */
	int64_t rows;      /* on the source */
	int64_t lacking, extra, different, changing;
	bool keeps_rows; /* it is meant to outlive the source's rows, so those that it alone has count as `kept` */
	int64_t kept;
	struct buf keys; /* a line for each of the first few */
	/* DDL, a TRUNCATE or a cascade fell inside the comparison, and the log does not say which rows it hit. */
	bool disturbed;
	char *trouble;       /* why it could not be compared, if so */
	struct map suspects; /* if it was disturbed: some hashes of the keys that differed */
	struct map earlier;  /* those of the comparison before, which a disturbed one has to confirm */
	bool is_repeat;
};

/* Compares the targets of these streaming tables. `verdicts`, by target key, may hold those of an earlier call. */
bool compare_tables(struct session *session, const struct map *paths, struct map *verdicts, struct error *err);

static inline int64_t verdict_differences(const struct verdict *verdict)
{
	return verdict->lacking + verdict->extra + verdict->different;
}

void verdict_free(void *arg);
