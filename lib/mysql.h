/*
 * mysql: what a connection to MySQL or MariaDB offers beyond lib/sql.h. Each `sql` here came from
 * mysql_open_connection(). A cancelled call leaves the connection fit only for sql_close().
 *
 * A session takes several statements in one query, and `affected` counts the rows that an UPDATE matched.
 */
#pragma once

#include "lib/sql.h"

/* Warnings and notes, summed over the statements of the last query. */
unsigned mysql_last_warnings(const struct sql *sql);

/*
 * Runs statements, one of which is a LOAD DATA LOCAL INFILE. Whatever file the server asks for, it gets `data`.
 * At any other time such a request fails.
 */
bool mysql_load_from_memory(struct sql *sql, struct slice statements, struct slice data, struct error *err);

/*
 * Runs statements in one round trip. The first `capacity` that give rows fill `results` in order, and `*count`
 * says how many did. A failure stops the rest, and the results before it are kept.
 */
bool mysql_query_each(struct sql *sql, struct slice statements, struct sql_rows *results, size_t capacity,
    size_t *count, struct arena *arena, struct error *err);

/* Called on a helper thread. A cell is NULL for SQL's NULL, and lasts for the call. Returns false to pause. */
typedef bool mysql_row_fn(void *arg, char *const *cells, const unsigned long *lengths);

/* Starts one SELECT whose rows stay on the wire until they are asked for. No other query may run meanwhile. */
bool mysql_stream_start(struct sql *sql, struct slice select, size_t *columns, struct error *err);
/* Passes rows to `take` until it pauses or, with `*done`, until there are no more. A failure ends the SELECT. */
bool mysql_stream_rows(struct sql *sql, mysql_row_fn *take, void *arg, bool *done, struct error *err);

/*
 * Runs `call` on a helper thread, with the client library's MYSQL as `handle`. If it returns false, the library's
 * last error is reported.
 */
bool mysql_blocking(struct sql *sql, bool (*call)(void *handle, void *arg), void *arg, struct error *err);
/* Until the next query, the server takes the values of prepared statements as binary strings. */
bool mysql_send_bytes(struct sql *sql, struct error *err);
/* The connection's socket: to poll, or to shut down so that a call in another task fails at once. */
int mysql_socket_of(const struct sql *sql);
