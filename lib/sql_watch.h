/*
 * sql_watch: notices a connection whose bytes vanish while TCP looks healthy, as behind a stuck proxy. Private to
 * lib/postgres*.c and lib/mysql.c.
 *
 * Silence alone proves nothing, since an index can take hours to build. So once a call has been silent for a few
 * seconds, a second connection asks the server whether our session is working. If it is not, the socket is shut
 * down. The server may never learn that such a connection was closed, so each new one ends what is left of this
 * process's earlier sessions, and with them their locks and slots.
 */
#pragma once

#include "lib/sql.h"

struct sql_watch_engine {
	/*
	 * A row for each session of our user: a name for the server; the session's number; a stamp that tells it
	 * from any other that has had that number, or NULL; 1 if it is this session; 1 unless it waits for its
	 * client.
	 */
	const char *list_sessions;
	const char *end_before, *end_after; /* around a session's number */
	bool library_waits;                 /* so only the socket's counters show that a call is moving */
};

/*
 * Sets `sql->watch`, on a connection that took `connect_ms` to open. `greeted_as` is the session's number as the
 * login gave it; a pooler gives one of its own. Fails only if the connection does.
 */
bool sql_watch_start(struct sql *sql, const struct sql_watch_engine *engine, const struct sql_address *address,
    int64_t greeted_as, int64_t connect_ms, struct error *err);
/* These take a NULL watch, and never wait. */
void sql_watch_free(struct sql_watch *watch);

/* Around every wait for the server. `heard` says that the wait was not for nothing. */
void sql_watch_begin(struct sql_watch *watch, int fd);
void sql_watch_end(struct sql_watch *watch, bool heard);
/* For a call that has failed. True, with the reason in `err`, if the watch made it fail. */
bool sql_watch_gave_up(const struct sql_watch *watch, struct error *err);
