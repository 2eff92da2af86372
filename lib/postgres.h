/*
 * postgres: what only PostgreSQL has, on a connection of lib/sql.h: COPY and replication. After a failure in
 * the middle of a COPY, all that can be done with the connection is to close it.
 */
#pragma once

#include "lib/sql.h"

#define SQLSTATE_NO_DATABASE "3D000"

enum postgres_mode { POSTGRES_PLAIN, POSTGRES_REPLICATION };

/* Like postgres_connect(). If the server refuses, `sqlstate` gets its code, and else "". It may be NULL. */
struct sql *postgres_open(
    const struct sql_address *address, enum postgres_mode mode, char sqlstate[6], struct error *err);
/* From now on, a statement fails once the server has been silent for this long. */
void postgres_set_patience(struct sql *sql, int ms);
/* Of the server's process. */
int postgres_pid(struct sql *sql);

/*
 * Sends one or more statements in one round trip, and waits until the first COPY among them (FROM STDIN,
 * TO STDOUT, or a START_REPLICATION) has begun. Statements after it run when it ends.
 */
bool postgres_copy_begin(struct sql *sql, struct slice text, struct error *err);
/* What the rows of a binary COPY lie between. A server does without the trailer. */
#define BINARY_COPY_HEADER "PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0"
#define BINARY_COPY_TRAILER "\377\377"
/* Any number of bytes, cut anywhere. Waits only for room in the socket; a wrong row fails the results. */
bool postgres_copy_send(struct sql *sql, struct slice data, struct error *err);
/* Ends a COPY FROM STDIN. Nothing else may be sent before postgres_await_results(). */
bool postgres_copy_end(struct sql *sql, struct error *err);
/* Waits until the next COPY of the same text has begun, or all of it has run. */
bool postgres_await_results(struct sql *sql, struct error *err);

enum copy_read { COPY_FAILED, COPY_DATA, COPY_NOTHING, COPY_ENDED };

/*
 * The next row of a COPY TO STDOUT, or message of a replication stream. It lasts until the next call.
 * Gives COPY_NOTHING once the socket has been silent for `timeout_ms`; with 0, it does not wait at all.
 */
enum copy_read postgres_copy_read(struct sql *sql, struct slice *data, int timeout_ms, struct error *err);
/* Takes over the memory of what postgres_copy_read() last gave. It is from malloc(). */
char *postgres_copy_keep(struct sql *sql);
/*
 * Sends a small message on a replication stream without waiting, so another task may call it while one waits
 * in postgres_copy_read(). It is dropped if the last one is still stuck. False if it did not leave.
 */
bool postgres_copy_post(struct sql *sql, struct slice data);
/* Ends a replication stream, and waits up to `timeout_ms` for the server to have read all that was posted. */
void postgres_copy_leave(struct sql *sql, int timeout_ms);

struct postgres_column {
	const char *name;
	uint32_t type;
	int32_t typmod;
};
/* The columns that one statement would give. It is not run. */
bool postgres_describe(struct sql *sql, const char *text, struct postgres_column **columns, size_t *count,
    struct arena *arena, struct error *err);

/* Like task_wait_fd() on the socket, when the server owes us something. A silent connection gets shut down. */
int postgres_wait(struct sql *sql, short events, int timeout_ms, struct error *err);
/* The connection's socket, for socket options. */
int postgres_socket(struct sql *sql);
