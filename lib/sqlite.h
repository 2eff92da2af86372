/*
 * sqlite: what only a SQLite connection has. sqlite_connect() makes a missing file and puts it in WAL mode,
 * unless the address has the parameter mode=ro or mode=rw. A lock is waited for, up to a minute.
 */
#pragma once

#include "lib/sql.h"

#include <sqlite3.h>

/*
 * Runs `call` on a helper thread, and waits for it. It returns one of SQLite's result codes; for any but
 * SQLITE_OK it must leave the handle's error message as it was.
 */
bool sqlite_offload(struct sql *sql, int (*call)(sqlite3 *handle, void *arg), void *arg, struct error *err);

/*
 * For such a `call`: the prepared form of one statement, which the connection keeps for the next time.
 * It is good until the next call of this function. Reset it after use.
 */
int sqlite_prepared(struct sql *sql, struct slice text, sqlite3_stmt **statement);
