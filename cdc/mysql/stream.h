/* stream: the log as batches, for the job's tables or for those of a copy. */
#pragma once

#include "cdc/mysql/config.h"
#include "cdc/mysql/rows.h"
#include "cdc/mysql/transaction.h"
#include "cdc/mysql/xa.h"

/* Where a snapshot lies: it holds each transaction that starts before `low`, and none that starts from `high` on.
 */
struct window {
	struct coordinate low, high;
};

/* What the streams of one source share. */
struct stream_home {
	struct mysql_config config;
	struct charsets charsets;
	struct map base_tables; /* the set of those, by table_key(), that were last listed or lost */
	struct lessons lessons; /* the main stream's, which outlive it */
	char lessons_server[SERVER_NAME_SIZE];
};

/* For the stream of a copy. */
struct copy_windows {
	struct window (*of_table)(void *arg, const struct table *table, struct coordinate at);
	void *arg;
};

/* `windows` is NULL for the main stream. `databases` is a position's note. */
struct stream *mysql_stream_open(struct stream_home *home, const struct place *from, const char *databases,
    const struct tables *tables, const struct copy_windows *windows, struct error *err);

/* The rest is for stream_events.c. */

struct mysql_stream {
	struct stream stream;
	struct stream_home *home;
	struct copy_windows windows;
	struct binlog binlog;
	struct mysql_catalog catalog;
	struct row_decoder decoder;
	struct transaction transaction;
	struct lessons *lessons, own_lessons;
	struct coordinate unsure_until; /* a batch may not end before it */

	struct xa_store xa;
	struct xa_group *replaying; /* the events of the XA transaction that the peeked event commits */
	struct buf inflated;
};

/* One that is not connected yet, and has no tables. */
struct mysql_stream *mysql_stream_new(struct stream_home *home, const struct copy_windows *windows);

enum progress {
	PROGRESS_FAILED,
	PROGRESS_MADE,
	PROGRESS_ENDS_BATCH, /* the event may be left for the next */
};

/* Handles the peeked event, or one more of those that it commits. */
enum progress mysql_stream_step(struct mysql_stream *stream, struct batch *batch, struct error *err);
