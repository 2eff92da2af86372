/* settings: what a job says as a whole, for its sources, transforms and sinks. It outlives them all. */
#pragma once

#include "lib/base.h"

enum job_format { FORMAT_SEATUNNEL, FORMAT_FLINK };

struct settings {
	const char *name;
	enum job_format format;
	bool streaming;
	bool shared; /* agents divide its sources, so no lease keeps one out, and marks pass to and fro */
	int64_t parallelism;
	int64_t checkpoint_ms;     /* how long a file sink may keep a file open; 0 if the job does not say */
	const char *zone;          /* a tz database name; NULL for the host's */
	int64_t decimal_precision; /* the most digits of a computed decimal in a Flink pipeline: 19 or 38 */
	bool ids_name_database;    /* Flink's id of a PostgreSQL table starts with its database */
	const char *metadata;      /* the Flink source's metadata.list; may be NULL */
	bool prints_as_flink; /* the sink is `values`, so computed types are Flink's even where they lose digits */
};
