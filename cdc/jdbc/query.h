/* query: the rows of one SELECT on any engine, as inserts with the values of cdc/type.h, a batch at a time. */
#pragma once

#include "cdc/batch.h"

/* Adds the columns that `select` gives to a table that has none. */
bool query_describe(struct sql *sql, const char *select, struct table *table, struct error *err);
/* Reads the definition of the stored table that `table` names. The result is a new table. */
struct table *query_describe_stored(struct sql *sql, const struct table *table, struct error *err);

struct query {
	struct sql *sql;
	const struct table *table; /* has the SELECT's columns, in order */
	void *statement;           /* SQLite's */
};

/* The connection serves nothing else until the last row is read. After a failure it can only be closed. */
bool query_open(
    struct query *query, struct sql *sql, const char *select, const struct table *table, struct error *err);
bool query_read(struct query *query, struct batch *batch, bool *done, struct error *err);
/* Before the connection is closed. */
void query_close(struct query *query);

/* The table's name as its engine wants it in a statement. */
const char *query_table_name(struct arena *arena, enum engine engine, const struct table *table);

struct query_ops {
	bool (*describe)(
	    struct sql *sql, const char *select, struct table *table, struct arena *scratch, struct error *err);
	struct table *(*describe_stored)(
	    struct sql *sql, const struct table *table, struct arena *scratch, struct error *err);
	bool (*open)(struct query *query, const char *select, struct arena *scratch, struct error *err);
	bool (*read)(struct query *query, struct batch *batch, bool *done, struct error *err);
	void (*close)(struct query *query); /* may be NULL */
};
extern const struct query_ops postgres_query_ops, mysql_query_ops, sqlite_query_ops;

/* For engines whose `describe_stored` is `describe` and a query for the names of the key's columns. */
struct table *query_describe_with_key(
    struct sql *sql, const struct table *table, const char *key_query, struct arena *scratch, struct error *err);
