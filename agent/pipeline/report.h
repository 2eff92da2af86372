/* report: what the agent knows and shows of one source table. It outlives every session. */
#pragma once

#include "lib/error.h"
#include "lib/map.h"
#include "lib/node.h"

enum phase {
	PHASE_WAITING,
	PHASE_COPYING,
	PHASE_CATCHING_UP,
	PHASE_STREAMING,
	PHASE_BLOCKED,
	PHASE_DROPPED,
	PHASE_EXCLUDED
};

struct report {
	char *path;
	enum phase phase;
	char *target;
	char *reason;          /* why it is to be copied */
	char *held;            /* the last change that the job's policy held back */
	struct error *problem; /* why it is blocked */
	int64_t copies;        /* finished ones */
	int64_t rows;          /* of the latest copy, so far */
	int64_t estimate;      /* of the rows that the running copy will have */
	int64_t copy_began_ms; /* since 1970 */
	int64_t inserts, updates, deletes;

	bool distrusted; /* it must not stream again before a copy, whatever the marks say */
	bool resync;     /* an operator asked for a copy */
	bool disturbed;  /* the main stream met DDL on it since its copy began */
	int failures;    /* copies in a row that came to nothing */
	int64_t retry_at_ms;
	bool changed; /* since it was last published */
};

#define NEW_TARGET_REASON "the job sends it to a new target"

const char *phase_name(enum phase phase);

/* Makes the report on first use. */
struct report *report_of(struct map *reports, const char *path);
void report_free(void *arg);

void report_phase(struct report *report, enum phase phase);
void report_target(struct report *report, const char *target);
/* The table waits for a copy. */
void report_needs_copy(struct report *report, const char *reason);
/* Logs the problem, unless it is the one already known. */
void report_blocked(struct report *report, const struct error *problem);
void report_held(struct report *report, const char *change);

/* Is the table still one of the job's? */
bool report_is_shown(const struct report *report);
/* As the state store and `status` show it. */
struct node *report_save(struct arena *arena, const struct report *report);
