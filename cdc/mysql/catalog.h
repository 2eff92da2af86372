/* catalog: a stream's tables as of its place in the log, and what DDL does to them. */
#pragma once

#include "cdc/batch.h"
#include "cdc/mysql/databases.h"
#include "cdc/mysql/lineage.h"

struct catalog_entry {
	struct table *table; /* NULL for one that the current step is making */
	struct arena arena;
	struct definition *definition; /* loaded on first use */

	/* Within a step. */
	bool touched, gone;
	const char *lost; /* why */
};

/* A foreign key that acts on rows of another table: its parent, or an ancestor of that. */
struct watcher {
	struct catalog_entry *child;
	const struct reference *reference;
	uint16_t foreign_key;            /* its index in the child's table */
	const struct ancestor *ancestor; /* NULL if the table is the parent */
};

struct watchers {
	struct watcher *items;
	size_t count, capacity;
};

/* A table whose rows the log cannot account for. Both are from malloc(). */
struct loss {
	char *key; /* table_key() */
	char *reason;
};

struct losses {
	struct loss *items;
	size_t count, capacity;
};

struct mysql_catalog {
	struct table_rules rules;
	bool closed;        /* it follows a copy: no table joins, and any DDL loses one */
	bool from_the_past; /* its tables may be newer than its place, as when a job starts early in the log */
	struct map entries; /* by table_key() */
	struct databases databases;

	struct map watchers;                  /* by table_key() of the table that is watched */
	VEC(struct catalog_entry *) children; /* those with foreign keys that act */
	struct arena watcher_arena;
};

/* Fails if a table's note is damaged. */
bool mysql_catalog_fill(struct mysql_catalog *catalog, const struct tables *tables, struct error *err);
void mysql_catalog_free(struct mysql_catalog *catalog);

struct catalog_entry *mysql_catalog_find(const struct mysql_catalog *catalog, struct table_name name);
/* NULL if the table's note is damaged. */
struct definition *catalog_entry_definition(struct catalog_entry *entry);
/* NULL if there are none. Valid until the next step. */
const struct watchers *mysql_catalog_watchers(const struct mysql_catalog *catalog, struct table_name name);
/* Is it a table that the job wants and that this stream could be given? */
bool mysql_catalog_wants(const struct mysql_catalog *catalog, struct table_name name);

/*
 * Each is a step, which adds events to a batch that has no changes, and may set its `survey`.
 * `with_rows` says that the statement is the start of a transaction, as CREATE TABLE ... SELECT is. Applying
 * returns false if the statement needs a second step: give it again, with another batch.
 */
bool mysql_catalog_apply(struct mysql_catalog *catalog, const struct statement *statement,
    const struct ddl_session *session, bool with_rows, struct batch *batch);
void mysql_catalog_lose(struct mysql_catalog *catalog, const struct losses *losses, struct batch *batch);

/* Once for each table. */
void losses_add(struct losses *losses, const struct mysql_catalog *catalog, const struct catalog_entry *entry,
    const char *reason);
void losses_free(struct losses *losses);

/* For catalog_step.c, after the tables with foreign keys have changed. */
void mysql_catalog_index_watchers(struct mysql_catalog *catalog);
void catalog_entry_free(void *arg);
