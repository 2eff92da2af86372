/*
 * footprint: which rows a group of changes touches, so that the next group can tell what it need not wait for. It
 * may take a row for touched that is not, but never the other way round. Zero is empty.
 */
#pragma once

#include "sinks/sink.h"

/* The hashes of a change's keys. */
struct touch {
	uint32_t old, new;
};

struct footprint {
	uint64_t *bits;
	size_t mask;
	VEC(struct touch) touches; /* one for each change */
	bool boundless;            /* it may touch any row of any table */
};

/* For changes whose sinks have their `row_key` set. */
void footprint_take(struct footprint *footprint, const struct changes *changes);
/*
 * Moves to `held`, in their order, the changes that must follow those of `earlier`. That grows by their rows.
 * `own` is the footprint of `changes`, and neither is boundless.
 */
void footprint_hold_back(
    struct footprint *earlier, const struct footprint *own, struct changes *changes, struct changes *held);
void footprint_free(struct footprint *footprint);
