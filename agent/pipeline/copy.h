/*
 * copy: the same pipeline, run for fewer tables, beside the stream. It loads a snapshot into a draft mirror,
 * follows the log on a stream of its own, and hands its tables over when both streams stand at one position.
 * A table that fails is voided, and the others go on.
 */
#pragma once

#include "agent/pipeline/session.h"

struct copy {
	struct session *session;
	struct snapshot *snapshot;
	struct mirror draft;
	struct desk desk; /* for catching up */
	int64_t began_ms;
};

/* copy.c. `cause` is an ERROR_AGAIN or whatever blocks the table. Tables that share a target with it go too. */
void copy_void(struct copy *copy, struct feed *feed, const struct error *cause);
/* Says when the table is tried again. */
void copy_put_off(const struct copy *copy, struct report *report, const struct error *cause);
/* Voids whomever the desk blames for `err`, and closes the desk. False if it is nobody's fault but the session's.
 */
bool copy_absorb(struct copy *copy, struct desk *desk, const struct error *err);

/* load.c */
bool copy_load(struct copy *copy, struct error *err);

/* handover.c */
bool copy_hand_over(struct copy *copy, struct error *err);
