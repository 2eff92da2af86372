/*
 * desk: a connection to each outlet, with the changes that wait for it. The stream has one desk, and so has
 * each worker of a copy.
 */
#pragma once

#include "agent/pipeline/mirror.h"

struct pen {
	struct destination *dest;
	struct changes waiting;
	bool uncommitted;
};

struct desk {
	struct mirror *mirror;
	VEC(struct pen *) pens; /* by the outlet's index */
	struct changes scratch[2];
	bool defers; /* as in `struct destination`, for the next desk_write() */
	/* After an ERROR_TABLE or an ERROR_AGAIN, whose fault it is: one of these, or neither if nobody knows. */
	struct feed *failed_feed;
	struct target *failed_target;
};

struct pen *desk_pen(struct desk *desk, const struct outlet *outlet);
/* Connects on first use. */
struct destination *desk_destination(struct desk *desk, const struct outlet *outlet, struct error *err);
/* Notes the culprit of a call on `dest` that has failed. Returns false. */
bool desk_blame(struct desk *desk, const struct destination *dest, const struct error *err);

/* Sends the batch's changes through the transforms. The batch must last until desk_write(). */
bool desk_route(struct desk *desk, struct batch *batch, struct error *err);
bool desk_write(struct desk *desk, struct error *err);
/* The most that deferring a change saves any destination, in nanoseconds; or -1 unless they can all defer. */
int desk_deferral_saving(const struct desk *desk);
bool desk_commit_outlet(
    struct desk *desk, const struct outlet *outlet, const struct mark *marks, size_t count, struct error *err);
/* Commits whatever was written, with no marks. */
bool desk_commit(struct desk *desk, struct error *err);
/* Drops the connections, and what they had not committed. The desk can be used again. */
void desk_close(struct desk *desk);
