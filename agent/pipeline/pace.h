/*
 * pace: which of a source and its targets is the slower in a backlog. If they are alike, reading and writing should
 * overlap. A target that is far slower is mostly rewriting pages, once for each group, and gains more from waiting
 * for larger ones. Zero is a source that is not behind.
 */
#pragma once

#include "cdc/batch.h"

struct pace {
	int64_t read_ms;
	size_t batches, bytes, changes;
	bool proved_slow;
};

void pace_note_read(struct pace *pace, const struct batch *batch, int64_t ms);
/* For all that went into one commit, and `ms` of work on it. */
void pace_note_written(struct pace *pace, size_t bytes, int64_t ms);
/* `saving_ns` is what the sinks expect of larger groups, for each change. */
bool pace_target_is_slow(const struct pace *pace, int saving_ns);
