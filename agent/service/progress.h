/* progress: how far a copy has come, in words for people. */
#pragma once

#include "agent/pipeline/flow.h"

const char *duration_text(struct arena *arena, int64_t ms); /* 0.4 s, 3 min 20 s */
const char *bytes_text(struct arena *arena, int64_t bytes); /* 12.5 MB */
/* 42%, 420000 of about 1000000 rows, 3 min 20 s left */
const char *progress_text(struct arena *arena, int64_t rows, int64_t estimate, int64_t spent_ms);

struct progress {
	size_t tables; /* being copied */
	int64_t rows, estimate, spent_ms;
};
struct progress progress_of(const struct flows *flows);

/* One line on what the job is doing. */
const char *activity_text(struct arena *arena, const struct flows *flows, bool standby);
