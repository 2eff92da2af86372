/*
 * scratch: a file without a name, in $TMPDIR or /var/tmp, for what would not fit in memory. It vanishes when it is
 * closed, or with the process. Zero is empty. Its calls wait for a helper thread.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

struct scratch {
	bool open;
	int fd;
	uint64_t written;
	struct buf tail; /* append here, and it follows what is written */
};

static inline uint64_t scratch_size(const struct scratch *file)
{
	return file->written + file->tail.len;
}

/* Writes the tail out, once it is long enough to be worth a call. The first time, that makes the file. */
bool scratch_spill(struct scratch *file, struct error *err);
/* Appends to `out` the `len` bytes that lie at `offset`. */
bool scratch_read(struct scratch *file, uint64_t offset, size_t len, struct buf *out, struct error *err);
/* Works in a cancelled task. */
void scratch_close(struct scratch *file);
