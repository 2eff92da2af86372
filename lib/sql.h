/*
 * sql: a connection to PostgreSQL, MySQL, MariaDB or SQLite, for sources and sinks alike. Calls wait, so they
 * run in a task, and one task at a time uses a connection. What only one engine has (COPY, the binary log,
 * LOAD DATA) is in lib/postgres.h, lib/mysql.h and lib/sqlite.h.
 *
 * A session speaks UTF-8, prints times in ISO form and in UTC, and is in autocommit. A lost or silent connection,
 * a server that is starting or stopping, a deadlock, a lock timeout, a full disk and a read-only server are
 * ERROR_TRANSIENT; the rest is ERROR_PERMANENT, and `sqlstate` and `code` let the caller judge better.
 */
#pragma once

#include "lib/buf.h"
#include "lib/node.h"

enum engine { ENGINE_NONE, ENGINE_POSTGRES, ENGINE_MYSQL, ENGINE_MARIADB, ENGINE_SQLITE };

struct sql_address {
	enum engine engine; /* by the URL's scheme; only a connection tells MariaDB from MySQL */
	const char *host;
	int port;
	const char *database; /* NULL if the URL names none; SQLite's path */
	const char *user, *password;
	struct node *parameters; /* an object of strings, under their JDBC names; never NULL */
};

/* Reads jdbc:postgresql:, jdbc:mysql:, jdbc:mariadb: and jdbc:sqlite: URLs. A fault is an ERROR_JOB. */
bool sql_address_parse(struct sql_address *address, const char *url, struct arena *arena, struct error *err);

struct sql_rows {
	size_t count, columns;
	struct slice *cells; /* row by row, each with a NUL after it; `ptr` is NULL for SQL's NULL */
};

static inline const char *sql_cell(const struct sql_rows *rows, size_t row, size_t column)
{
	return rows->cells[row * rows->columns + column].ptr;
}

struct sql {
	const struct sql_ops *ops;
	enum engine engine;
	int version;       /* 150004 for 15.4, 80402 for 8.4.2, 101119 for 10.11.19 */
	uint64_t affected; /* rows, by the last statement */
	char sqlstate[6];  /* of the last failure */
	int code;          /* of the last failure, on MySQL and SQLite */
	struct sql_watch *watch;
};

struct sql_ops {
	/* Runs one or more statements. `rows`, unless NULL, gets the rows of the last that has any. */
	bool (*query)(
	    struct sql *sql, struct slice text, struct sql_rows *rows, struct arena *arena, struct error *err);
	/* Never waits on the server, and works in a cancelled task. An open transaction is rolled back. */
	void (*close)(struct sql *sql);
};

struct sql *sql_connect(const struct sql_address *address, struct error *err);
void sql_close(struct sql *sql); /* NULL is allowed */

bool sql_run(struct sql *sql, struct slice text, struct error *err);
bool sql_runf(struct sql *sql, struct error *err, const char *format, ...) PRINTF(3, 4);
bool sql_queryf(struct sql *sql, struct sql_rows *rows, struct arena *arena, struct error *err, const char *format,
    ...) PRINTF(5, 6);

/* A name, or text as a literal, quoted for the engine. */
void sql_add_name(struct buf *out, enum engine engine, const char *name);
void sql_add_literal(struct buf *out, enum engine engine, struct slice text);
const char *sql_name(struct arena *arena, enum engine engine, const char *name);
const char *sql_literal(struct arena *arena, enum engine engine, const char *text);

/* One for each engine, behind sql_connect(). MySQL's clears NO_BACKSLASH_ESCAPES, as literals need. */
struct sql *postgres_connect(const struct sql_address *address, struct error *err);
struct sql *mysql_open_connection(const struct sql_address *address, struct error *err);
struct sql *sqlite_connect(const struct sql_address *address, struct error *err);
