/*
 * source: where changes come from. To add one, fill in a `struct source_ops` and list it in cdc/sources.c.
 *
 * A source without a log (FakeSource, Jdbc) needs only configure, stream_open and destroy: its stream creates
 * its tables with events, gives their rows, and ends with a `last` batch. No marks are kept for it.
 *
 * For a source with a log, the agent goes round like this, and any failure starts it over:
 *   1. describe() lists the tables. The marks give a position and the tables as of it, or else begin() does.
 *   2. stream_open() follows those tables, and those that the log shows being created.
 *   3. Once the stream has reached head(), every listed table that it does not know is copied:
 *      snapshot_open(), read the parts, follow the snapshot's own stream up to where the main stream stands,
 *      and open the main stream again with those tables added. A `survey` batch repeats this step.
 *
 * A log that brings its own tables (Kafka) has no snapshot_open, and step 3 falls away. Its describe() need list
 * only enough tables to lead to the marks.
 *
 * Every call but configure and contains may wait. The source's own calls come from one task at a time;
 * each stream and each snapshot reader has a task to itself, and so needs its own connection.
 */
#pragma once

#include "cdc/batch.h"
#include "cdc/settings.h"
#include "lib/map.h"

/* A table that the job matches, as it is now. */
struct listed_table {
	struct table *table;
	int64_t rows;          /* an estimate */
	struct error *problem; /* if it cannot be captured: why, and the cure as the hint; from malloc() */
	bool assumed;          /* by relist(): it exists, and `table` is what the agent knew of it */
};

struct listing {
	struct listed_table *items;
	size_t count, capacity;
};
void listing_free(struct listing *listing);

struct errors {
	struct error *items;
	size_t count, capacity;
};

struct stream {
	const struct stream_ops *ops;
};

struct stream_ops {
	/*
	 * Fills an empty batch. It waits for a whole transaction, an event or a move of the position, but for no
	 * more than a second, and then adds what has already arrived, up to the sizes in cdc/batch.h. `end` is
	 * set even if nothing came. It never reads past `until`, unless that is NULL.
	 * A change points at a table given to stream_open() or brought by an event, and the caller keeps those.
	 * The caller may stop reading for hours, and the server must not drop the stream for it.
	 */
	bool (*read)(struct stream *stream, struct batch *batch, const struct position *until, struct error *err);
	/* Nothing up to `position` will be asked for again. Does not wait. May be NULL. */
	void (*release)(struct stream *stream, const struct position *position);
	/* Passes the last release on, if it can at once. Works in a cancelled task. */
	void (*close)(struct stream *stream);
};

/* A table, or a share of a large one. */
struct snapshot_part {
	struct table *table; /* one of the snapshot's `tables` */
	int64_t rows;        /* an estimate */
	const char *range;   /* which share, in words that a later snapshot understands; NULL for a whole table */
	/* The agent sets it before reading. A server no newer than this may give CHANGE_PACKED rows. */
	int packed_version;
};

enum { SNAPSHOT_MAX_READERS = 8 };

struct snapshot_request {
	const struct tables *tables; /* from describe(); they count by name alone */
	size_t readers;
	/* For tables whose copy was interrupted: path -> the `struct names` of the only ranges to read. */
	struct map ranges;
};

struct snapshot {
	const struct snapshot_ops *ops;
	struct listing tables; /* those asked for that still exist. One with a problem has no part. */
	VEC(struct snapshot_part) parts;
	size_t readers; /* how many parts may be read at once */
	/* Set by follow() at the latest: from here on, the rows read and the changes followed add up to the
	 * source's tables. */
	struct position exact;
};

struct snapshot_ops {
	/*
	 * Fills an empty batch with more rows of a part, and sets `last` on its final one. A reader (a number
	 * below `readers`) ends a part before it takes another. If the table has changed since the snapshot, or
	 * the copy had to give way to someone's lock, that is an ERROR_AGAIN; if it cannot be read, an
	 * ERROR_TABLE. Either way the reader can go on with another part.
	 */
	bool (*read)(struct snapshot *snapshot, size_t reader, size_t part, struct batch *batch, struct error *err);
	/*
	 * Adds, as inserts, the rows that have the identities of `rows`. For a source whose ranges are not of keys,
	 * so that an update can move a row out of one; else NULL. Such a source sets `exact` from the start.
	 */
	bool (*fetch)(struct snapshot *snapshot, const struct table *table, const struct value *const *rows,
	    size_t count, struct batch *batch, struct error *err);
	/*
	 * Called once, when the parts are read. Gives the changes to `tables` that the rows read do not hold;
	 * those that they may hold are CHANGE_UNSURE, and come in one batch. It reports any DDL on one of them as
	 * an event of any kind, which voids that table's copy, and says nothing of other tables.
	 */
	struct stream *(*follow)(struct snapshot *snapshot, struct error *err);
	/* After its stream is closed. Works in a cancelled task. */
	void (*close)(struct snapshot *snapshot);
};

struct source {
	const struct source_ops *ops;
	bool skips_copy; /* a fresh job starts at begin() with the tables empty, and copies nothing */
	bool bounded;    /* it ends by itself: with a `last` batch, or else as under --once */
	/* If agents divide it among them: its shares, each a source of its own that it owns. */
	VEC(struct source *) shares;
	bool hides_ddl; /* the job turned schema changes off, so its sinks keep their first shape */
};

struct source_ops {
	const char *name;       /* SeaTunnel's plugin_name; NULL if it has none */
	const char *flink_type; /* Flink CDC's source.type; NULL if it has none */
	const struct option_spec *options, *flink_options;

	/*
	 * No I/O with a server. `section` outlives the source. `label` tells it from the job's other sources,
	 * and is "source" for the first.
	 */
	struct source *(*configure)(
	    const struct node *section, const struct settings *settings, const char *label, struct error *err);
	/* Changes nothing on the server. May be NULL for a source without a log. */
	bool (*describe)(struct source *source, struct listing *listing, struct error *err);
	/* `from` is NULL, and `tables` empty, for a source without a log. Fails if the log is gone or is another's.
	 */
	struct stream *(*stream_open)(
	    struct source *source, const struct position *from, const struct tables *tables, struct error *err);
	void (*destroy)(struct source *source);

	/* The rest is for a source with a log. */

	/*
	 * As describe(), but a table whose path is in `known` may be listed as that `struct table`. For a source
	 * where each definition is costly; else NULL.
	 */
	bool (*relist)(struct source *source, const struct map *known, struct listing *listing, struct error *err);
	/* Adds every wrong setting and missing grant to `problems`, each with its cure. Changes nothing. */
	bool (*check)(struct source *source, struct errors *problems, struct error *err);
	/* For a job with no marks: makes what it needs on the server, and says where the stream starts. */
	bool (*begin)(struct source *source, struct position *start, struct error *err);
	/*
	 * A position that the main stream will reach without further writes, and by which it has told all that was
	 * committed before this call, DDL included.
	 */
	bool (*head)(struct source *source, struct position *head, struct error *err);
	/* Does every transaction before `inner` lie before `outer` too? */
	bool (*contains)(const struct position *outer, const struct position *inner);
	struct snapshot *(*snapshot_open)(
	    struct source *source, const struct snapshot_request *request, struct error *err);
	/* Bytes of log after `position`, and bytes that the server keeps for this job. -1 if unknown. */
	bool (*measure)(struct source *source, const struct position *position, int64_t *behind, int64_t *held,
	    struct error *err);
	/* Reads a position as an operator writes it. */
	bool (*parse_position)(
	    struct source *source, const char *text, struct position *position, struct error *err);
	/* Drops what begin() made. */
	bool (*remove)(struct source *source, struct error *err);
	/*
	 * For a share: returns once it is this agent's, and has `waiting` set while it is known not to be. Its
	 * stream fails when it no longer is. May be NULL.
	 */
	bool (*await_share)(struct source *source, bool *waiting, struct error *err);
	/* Closes the source's own connection, after a failure or at the end. The next call makes a new one. */
	void (*disconnect)(struct source *source);
};

/* Ends with NULL. */
extern const struct source_ops *const source_plugins[];
