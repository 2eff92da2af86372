/*
 * state: the state store, in Redis or in a folder. It holds named hashes of plain text for each job:
 *
 *   offsets, tables, status   what operators read; a copy, which may be stale or gone
 *   lease                     who runs the job
 *   requests                  tables that an operator wants copied again
 *   places                    where marks may lie
 *   marks:...                 the marks of sinks that have no place for them
 *
 * Any task may call. It connects on first use, and again after a failure.
 */
#pragma once

#include "lib/task.h"
#include "sinks/sink.h"

enum state_flag {
	STATE_DURABLE = 1, /* on the disk before the call returns, where the store can promise that */
	STATE_REPLACE = 2, /* the hash loses its other fields */
};

/* `url` is redis://, rediss://, a folder, or NULL for the default folder. No I/O. `job` is borrowed. */
struct state *state_open(const char *url, const char *job, struct error *err);
void state_close(struct state *state); /* NULL is allowed */
void state_select_job(struct state *state, const char *job);

/* Adds the hash's fields to `fields`, as text from malloc(). */
bool state_read(struct state *state, const char *hash, struct map *fields, struct error *err);
/* All at once. A NULL value deletes its field. */
bool state_write(struct state *state, const char *hash, const struct mark *fields, size_t count, unsigned flags,
    struct error *err);
/* Adds the name of each job that has offsets as a key of `jobs`. */
bool state_list_jobs(struct state *state, struct map *jobs, struct error *err);

/* For the two kinds of store. */
struct state {
	const struct state_ops *ops;
	const char *job;
	bool busy;
	struct condition freed;
};

struct state_ops {
	bool (*read)(struct state *state, const char *hash, struct map *fields, struct error *err);
	bool (*write)(struct state *state, const char *hash, const struct mark *fields, size_t count,
	    unsigned flags, struct error *err);
	bool (*list_jobs)(struct state *state, struct map *jobs, struct error *err);
	void (*disconnect)(struct state *state);
	void (*destroy)(struct state *state);
};

struct state *state_in_redis(const char *url, struct error *err);
struct state *state_in_folder(const char *folder);
