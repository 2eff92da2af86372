/*
 * flow: one source of a job, and all that it feeds. It runs sessions, one after another: any failure ends the
 * session, and the next starts from the marks.
 */
#pragma once

#include "agent/job/job.h"
#include "agent/pipeline/report.h"
#include "agent/state/state.h"
#include "lib/task.h"

/* What the flows of a running job have in common. */
struct flows {
	struct job *job;
	struct state *state;
	bool once;
	bool stopping;
	int64_t
	    lease_until_ms; /* no session claims the marks after this, until the lease has been looked at again */
	struct condition changed; /* a flow or a session has ended, or `stopping` was set */
	struct map claims;        /* target key -> the flow that writes it, or this map if several do */
	struct map places;        /* for each outlet met, JSON that leads back to it; the state store keeps these */
	size_t places_stored, places_tried;
	VEC(struct flow *) all;
};

struct flow {
	struct flows *flows;
	struct job_source *input;
	struct source *source;
	VEC(const struct job_path *) paths;
	struct task *task;
	struct session *session;
	bool ended, failed;
	bool waits_turn; /* its share of the source is another agent's, or is empty */
	uint64_t turns;  /* that its relays have begun */
	int64_t relay_rests_until_ms;
	struct map disowned; /* keys of targets that a failed step had claimed in vain */

	/* What `status` and the metrics show. */
	struct map reports;       /* path -> struct report */
	struct position position; /* up to which every change was written */
	struct map marks;         /* sink label -> the text of its oldest mark */
	int64_t behind_bytes, held_bytes, measured_ms;
	int64_t changes, copied_rows, commits, retries;
	bool connected, copying;
	struct error error; /* the last one, if `error_ms` is set */
	int64_t error_ms;
};

/* Makes a flow for each source of the job, and starts none. */
void flows_init(struct flows *flows, struct job *job, struct state *state);
void flows_free(struct flows *flows);
/* Writes `places` to the state store, unless it has them all. */
bool flows_store_places(struct flows *flows, struct error *err);

/* Runs until the source is done, `stopping` is set or a person is needed, and then sets `ended`. */
void flow_start(struct flow *flow);

static inline bool flow_has_log(const struct flow *flow)
{
	return flow->source->ops->begin != NULL;
}

static inline bool flow_can_copy(const struct flow *flow)
{
	return flow->source->ops->snapshot_open != NULL;
}

/* Asks for a new copy of a table. */
void flow_resync(struct flow *flow, const char *path);

static inline bool flow_is_limited(const struct flow *flow)
{
	return flow->input->rows_per_second > 0 || flow->input->bytes_per_second > 0;
}

/* The time that the job's rate limits allow for reading this change. */
double flow_seconds_for(const struct flow *flow, const struct change *change);

/* How many connections read a snapshot at once. */
size_t flow_readers(const struct flow *flow);

/* Milliseconds since the source stood where the flow does, or -1 if that is unknown. */
int64_t flow_lag_ms(const struct flow *flow);

/* Operators see a table or a position of the second source as source2:TEXT, and one of the first as it is. */
char *flow_name_of(const struct flow *flow, const char *text); /* from malloc() */
struct flow *flow_of_name(const struct flows *flows, const char *name, const char **text);
