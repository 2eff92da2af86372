/* reading: tables' shapes, from the system catalogs, in a few queries for many tables at a time. */
#pragma once

#include "cdc/postgres/config.h"
#include "cdc/postgres/shape.h"
#include "cdc/source.h"

struct publication {
	uint32_t oid; /* 0 if it does not exist */
	bool ours;    /* we made it, or will, and so may change it */
	bool all_tables, all_actions, via_root;
};

struct reading {
	uint32_t oid;
	const char *schema, *name;
	struct oids partitions; /* at every level */
	struct shape *shape;    /* the result */
};

enum { READING_MAX_TABLES = 500 };

/* `tables` are in order of OID. The caller's transaction must be REPEATABLE READ. */
bool read_shapes(struct sql *sql, const struct pg_config *config, const struct publication *publication,
    struct reading *tables, size_t count, struct error *err);

/* Sets `next_count` in tables that nobody shares yet. `oids` lie beside them. */
bool read_counters(struct sql *sql, struct listing *listing, const struct oids *oids, struct error *err);

/* The parts of read_shapes(). */
struct reading_job {
	struct sql *sql;
	const struct pg_config *config;
	const struct publication *publication;
	struct {
		struct reading *items;
		size_t count;
	} tables;
	const char *oids; /* as a literal */
	struct arena scratch;
};
bool read_columns(struct reading_job *job, struct error *err);
bool read_indexes(struct reading_job *job, struct error *err);
/* Where the rows of one table end, in rows whose first column is its OID. */
size_t reading_run_end(const struct sql_rows *rows, size_t first);
