/* What snapshot.c and snapshot_read.c share. */
#pragma once

#include "cdc/postgres/snapshot.h"
#include "cdc/postgres/stream.h"

#define BEGIN_AT "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '%s';"

struct reader {
	struct sql *sql;
	bool copying, gave_way;
};

/* Beside each part. */
struct share {
	const struct shape *shape;
	int64_t first_page, end_page; /* 0 leaves that side open */
	const char *condition;        /* on the rows, or NULL */
	bool packed;
};

struct pg_snapshot {
	struct snapshot snapshot;
	struct catalog *catalog;
	struct catalog then; /* the tables as the snapshot sees them */
	struct sql *exporter;
	struct history history;
	char slot[64], name[64];
	uint64_t position;
	int64_t time_ms;
	struct arena arena;
	VEC(struct share) shares;
	struct reader readers[SNAPSHOT_MAX_READERS];
	struct task *guard, *watcher;
};

bool pg_readers_connect(struct pg_snapshot *pg, struct reader *reader, struct error *err);
/* The task of `guard`, for a `struct pg_snapshot`. */
void pg_readers_guard(void *arg);
bool pg_readers_read(struct snapshot *base, size_t number, size_t part, struct batch *batch, struct error *err);
bool pg_readers_fetch(struct snapshot *base, const struct table *table, const struct value *const *rows,
    size_t count, struct batch *batch, struct error *err);
void pg_readers_end(struct pg_snapshot *pg);
