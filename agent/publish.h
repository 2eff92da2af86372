/* publish: a running job's offsets, tables and status, written to the state store for operators to read. */
#pragma once

#include "agent/pipeline/flow.h"

enum { STATUS_VERSION = 1 };

struct publisher {
	struct flows *flows;
	bool is_current; /* the store has all that was published, so only changes need go */
};

bool publish(struct publisher *publisher, struct error *err);

bool publish_offsets(const struct flows *flows, struct error *err);

/* Of each source: whether it is connected, its lag, its counts and its last error. */
struct node *status_of_flows(struct arena *arena, const struct flows *flows);

/* 2027-01-02T03:04:05Z */
const char *iso_time(struct arena *arena, int64_t ms);
