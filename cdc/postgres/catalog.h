/*
 * catalog: the job's tables as the last poll saw them. A poll compares a stamp for each table, made of the
 * transaction ids of its rows in the system catalogs, and reads again only those whose stamp has changed.
 * Any task may call; they take turns on one connection.
 */
#pragma once

#include "cdc/postgres/reading.h"
#include "lib/task.h"

/* The comment by which we know a publication that we made. */
#define PUBLICATION_MARK "Kept up to date by st-agent"

/* Every table of the database. */
struct relation {
	uint32_t oid, parent;
	uint64_t stamp;       /* of itself */
	uint64_t whole_stamp; /* with its partitions */
	bool matched, published;
	const char *schema, *name;
	struct shape *shape; /* if it is captured: matched, and no partition of a table that is */
};

struct relations {
	struct relation *items; /* by OID */
	size_t count;
	struct arena arena;
};

struct catalog {
	const struct pg_config *config;
	struct relations relations;
	struct publication publication;
	uint64_t generation;        /* grows with every change */
	uint64_t changed_at;        /* the position of the poll that saw the last one */
	uint64_t described;         /* the generation that the agent was last shown */
	char *snapshot;             /* of the last poll */
	uint64_t inserted, flushed; /* the log's end, at the last poll */
	int64_t polled_ms, cost_ms;
	bool log_is_quiet; /* the stream waits for new log, and signals `stirred` when it comes */
	struct condition stirred;

	uint64_t list_stamp, rights_stamp, types_stamp, labels_stamp;
	struct sql *sql;
	bool busy;
	struct condition turn;
};

void catalog_free(struct catalog *catalog);
void catalog_disconnect(struct catalog *catalog);

/* The connection, for this task alone until catalog_leave(), which returns `ok` and closes it after a failure. */
struct sql *catalog_enter(struct catalog *catalog, struct error *err);
bool catalog_leave(struct catalog *catalog, bool ok);

bool catalog_poll(struct catalog *catalog, struct error *err);
/* Makes sure that what it says of the tables `oids`, and of enums, is no older than the transactions `xids`. */
bool catalog_confirm(struct catalog *catalog, const struct oids *oids, const struct oids *xids, struct error *err);
/* Writes and flushes a record, which a stream can reach with no more writes. `*lsn` gets its end. */
bool catalog_flush_log(struct catalog *catalog, uint64_t *lsn, struct error *err);
/* Fills an empty catalog, in the caller's REPEATABLE READ transaction, with the tables whose paths are `wanted`. */
bool catalog_read(struct catalog *catalog, struct sql *sql, const struct map *wanted, struct error *err);

struct shape *catalog_find(const struct catalog *catalog, uint32_t oid);
/* Appends a table of the caller's own. */
void catalog_list(struct listing *listing, const struct shape *shape);
