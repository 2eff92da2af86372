#include "agent/pipeline/pace.h"

enum {
	SLOW_FACTOR = 4,
	SLOW_MARGIN_MS = 500,
	LEAST_PROOF_BYTES = 16 << 20, /* a small group proves nothing: any target has its hitches */
	USUAL_READ_NS = 5000,         /* for each change, until it is measured */
};

/* The first batch waits for the source to find its place. */
void pace_note_read(struct pace *pace, const struct batch *batch, int64_t ms)
{
	if (pace->batches++ == 0)
		return;
	pace->read_ms += ms;
	pace->bytes += batch->weight;
	pace->changes += batch->changes.count;
}

void pace_note_written(struct pace *pace, size_t bytes, int64_t ms)
{
	if (pace->bytes == 0 || bytes < LEAST_PROOF_BYTES)
		return;
	double reading_ms = (double)pace->read_ms * (double)bytes / (double)pace->bytes;
	pace->proved_slow = (double)ms > SLOW_FACTOR * reading_ms + SLOW_MARGIN_MS;
}

bool pace_target_is_slow(const struct pace *pace, int saving_ns)
{
	int64_t read_ns = pace->changes ? 1000000 * pace->read_ms / (int64_t)pace->changes : USUAL_READ_NS;
	return pace->proved_slow || read_ns < saving_ns;
}
