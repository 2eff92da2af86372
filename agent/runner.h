/* runner: one job in one process. It holds the lease, runs the flows, and keeps the state store up to date. */
#pragma once

#include "agent/publish.h"

struct runner {
	struct flows flows;
	struct publisher publisher;
	bool standby;           /* another agent runs the job, and this one waits its turn */
	bool lease_lost;        /* to another agent, while running */
	bool store_is_down;     /* and that has been logged */
	bool tolerates_blocked; /* a blocked table does not fail a run that ends by itself */
	bool stop_asked, completed, keeper_done;
	struct task *keeper; /* talks to the state store */
	struct map requests; /* those taken from the store */
};

void runner_init(struct runner *runner, struct job *job, struct state *state, bool once);
/* Until the job ends, fails or is stopped. `err` is the first failure. */
bool runner_run(struct runner *runner, struct error *err);
/* May be called from a libevent callback. */
void runner_stop(struct runner *runner);
void runner_free(struct runner *runner);

/* Does the job keep anything in a state store? */
bool job_has_state(const struct job *job);
