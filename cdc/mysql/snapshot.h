/*
 * snapshot: a copy's rows, read on several connections. Each has a snapshot of its own, known to lie within a
 * window of the log: an exact place on MariaDB, and on MySQL whatever was committing while it began. A table's
 * window is that of the snapshots that it was read in, and the copy's stream goes by those.
 */
#pragma once

#include "cdc/mysql/stream.h"

struct snapshot *mysql_snapshot_open(
    struct stream_home *home, const struct snapshot_request *request, struct error *err);

/* The rest is for the snapshot's own files. */

/* The longest silence. A table without snapshots is read whole before its first row comes. */
enum { SNAPSHOT_PATIENCE_S = 45, BUFFERED_PATIENCE_S = 600 };

struct copied_table {
	struct table *table;
	const char *name;   /* quoted */
	const char *select; /* all but the WHERE */
	bool has_snapshots; /* its engine does; MyISAM is read as it is at the time */
	/* It is split, or cascades pass through it, so it needs the snapshots that were begun together. */
	bool is_joint;
	bool has_window;
	struct window window;
};

struct copied_part {
	struct copied_table *table;
	const char *where;
};

struct copy_reader {
	struct sql *sql;
	uint64_t session; /* its id on the server */
	struct window window;
	bool in_snapshot, in_first_snapshot, streaming, gave_way;
	VEC(struct copied_table *) held; /* the tables that its transaction keeps from being altered */
};

struct mysql_snapshot {
	struct snapshot snapshot;
	struct stream_home *home;
	struct arena arena;
	struct server server;
	struct sql *control;
	struct place start;    /* before the tables were described, and before every window */
	const char *databases; /* a position's note */
	struct tables tables;
	struct map copied; /* by path */
	VEC(struct copied_part) parts;
	size_t joint_parts_left;
	bool buffers_results;
	struct copy_reader readers[SNAPSHOT_MAX_READERS];
	struct task *watcher;
};

/* snapshot_begin.c */
/* Connects if need be, and starts a snapshot. */
bool copy_reader_begin(struct mysql_snapshot *snapshot, struct copy_reader *reader, struct error *err);
void copy_reader_close(struct copy_reader *reader);
/* Begins every reader, so that the copy can be made exact. It may leave fewer readers. */
bool snapshot_begin_readers(struct mysql_snapshot *snapshot, struct error *err);
struct window window_union(struct window a, struct window b);

/* snapshot_read.c */
const char *snapshot_select(const struct table *table, const char *name, bool has_snapshots, struct arena *arena);
/* A batch's worth of a SELECT that was started for a table without booleans. The Jdbc source uses these two. */
bool snapshot_copy_rows(
    struct sql *sql, const struct table *table, struct batch *batch, bool *done, struct error *err);
bool snapshot_read_part(struct snapshot *base, size_t reader, size_t part, struct batch *batch, struct error *err);
/* A task, given the snapshot, that ends any reader's transaction for which someone waits. */
void snapshot_watch(void *arg);
