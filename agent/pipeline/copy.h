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
	struct position since;    /* where the main stream stood before the snapshot */
	struct position replayed; /* up to which resumed tables have had their changes; unset if there are none */
};

/* copy.c. `cause` is an ERROR_AGAIN or whatever blocks the table. Tables that share a target with it go too. */
void copy_void(struct copy *copy, struct feed *feed, const struct error *cause);
void copy_void_for(struct copy *copy, struct feed *feed, const char *reason);
/* Says when the table is tried again. */
void copy_put_off(const struct copy *copy, struct report *report, const struct error *cause);
/* Voids whomever the desk blames for `err`, and closes the desk. False if it is nobody's fault but the session's.
 */
bool copy_absorb(struct copy *copy, struct desk *desk, const struct error *err);

/* load.c */
bool copy_load(struct copy *copy, struct error *err);

bool load_end_target(struct desk *desk, struct target *target, struct error *err);

/* chase.c */
struct chase {
	struct copy *copy;
	struct stream *stream;
	bool (*prepare)(void *arg, struct batch *batch, struct error *err); /* sees each batch first */
	void *arg;
	struct position reached;
};
bool chase_to(struct chase *chase, const struct position *where, struct error *err);
void chase_end(struct chase *chase);

/* handover.c */
bool copy_hand_over(struct copy *copy, struct error *err);
