/* stream: from a slot's messages to batches. */
#pragma once

#include "cdc/postgres/catalog.h"
#include "cdc/postgres/slot.h"

/* What a stream learned about a transaction when it was too late, kept for the stream that reads it again. */
struct hindsight {
	uint64_t commit;
	bool changes_shape;
	VEC(struct lost_table {
		uint32_t oid;
		char *reason;
	})
	lost;
};
void hindsight_free(struct hindsight *hindsight);

struct stream_start {
	struct sql *sql; /* a replication connection, which the stream takes over either way */
	const char *slot;
	struct history history;
	uint64_t from;
	int64_t from_ms;
	const struct tables *tables;
	struct catalog *catalog;     /* polled no earlier than `tables` were read */
	struct hindsight *hindsight; /* NULL for the stream that follows a snapshot */
	const char *all_lost;        /* why every table must be copied again, if so */
};

struct stream *pg_stream_open(const struct stream_start *start, struct error *err);
