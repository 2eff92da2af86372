/*
 * lease: which agent runs a job. The holder renews it every few seconds, and another takes it once it has
 * stood still. It only keeps agents from fighting: the epoch in the marks is what fences a late writer off.
 */
#pragma once

#include "agent/state/state.h"

enum { LEASE_RENEW_MS = 2000, LEASE_LAPSE_MS = 7000 };

struct holder {
	bool present; /* someone has renewed the lease lately, and is not known to be dead */
	bool is_us;
	char host[256];
	long pid;
	int64_t renewed_ms; /* by its own clock */
};

bool lease_look(struct state *state, struct holder *holder, struct error *err);
/* Takes the lease, or renews it. */
bool lease_write(struct state *state, struct error *err);
bool lease_give_up(struct state *state, struct error *err);
/* The error for work that needs the job stopped. Returns false. */
bool lease_refuse(const struct holder *holder, struct error *err);
