/* Statements and COPY on non-blocking libpq. lib/sql_watch.h bounds every wait that has no timeout. */
#include "lib/postgres_private.h"
#include "lib/sql_watch.h"
#include "lib/task.h"

#include <stdio.h>

/* libpq moves what is unsent to the front of its buffer after every partial write, so keep that small. */
enum { SEND_PIECE = 128 << 10 };

static struct postgres *postgres_of(struct sql *sql)
{
	return container_of(sql, struct postgres, sql);
}

enum error_class postgres_error_class(const char *sqlstate)
{
	static const char *const passing[] = {
		"08",    /* connection */
		"40",    /* deadlock, serialization */
		"53",    /* out of disk, memory or connections */
		"57",    /* shutdown, cancel, starting up */
		"58030", /* I/O */
		"25006", /* read-only */
		"25P03", /* idle in transaction for too long */
		"55006", /* in use */
		"55P03", /* lock timeout */
	};
	for (size_t i = 0; i < COUNT(passing); i++)
		if (strncmp(sqlstate, passing[i], strlen(passing[i])) == 0)
			return ERROR_TRANSIENT;
	return ERROR_PERMANENT;
}

static bool fail_lost(struct postgres *pg, struct error *err)
{
	const char *message = PQerrorMessage(pg->conn);
	strcpy(pg->sql.sqlstate, "08006");
	return !sql_watch_gave_up(pg->sql.watch, err) &&
	    error_set(err, ERROR_TRANSIENT, "lost the connection to PostgreSQL: %.*s", (int)strcspn(message, "\n"),
	        message);
}

/* The session that exported a snapshot has ended. No SQLSTATE says just that, and the words are translated. */
static bool lost_snapshot(const PGresult *result)
{
	const char *where = PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION);
	return text_equal(where, "ImportSnapshot") || text_equal(where, "SetTransactionSnapshot");
}

static bool fail_result(struct postgres *pg, const PGresult *result, struct error *err)
{
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE),
	           *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL),
	           *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
	if (sqlstate == NULL)
		return fail_lost(pg, err);
	snprintf(pg->sql.sqlstate, sizeof pg->sql.sqlstate, "%s", sqlstate);
	error_set(err, lost_snapshot(result) ? ERROR_TRANSIENT : postgres_error_class(sqlstate), "%s",
	    PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
	/* The detail of a wrong value or a broken constraint quotes the row. */
	if (detail != NULL && strncmp(sqlstate, "22", 2) != 0 && strncmp(sqlstate, "23", 2) != 0)
		error_detail(err, "%s", detail);
	if (strcmp(sqlstate, "53200") == 0 && hint != NULL && strstr(hint, "max_locks_per_transaction") != NULL)
		return error_hint(err,
		    "One transaction needs a lock for each table and index that it touches. Run: ALTER SYSTEM SET "
		    "max_locks_per_transaction = 1024, or more, and restart that server.");
	return hint != NULL && error_hint(err, "%s", hint);
}

int postgres_wait(struct sql *sql, short events, int timeout_ms, struct error *err)
{
	sql_watch_begin(sql->watch, postgres_socket(sql));
	int came = task_wait_fd(postgres_socket(sql), events, timeout_ms, err);
	sql_watch_end(sql->watch, came > 0);
	return came;
}

/* Waits for `events`, and takes in whatever the server has sent. */
static bool await(struct postgres *pg, short events, struct error *err)
{
	if (PQsocket(pg->conn) < 0)
		return fail_lost(pg, err);
	int came = postgres_wait(&pg->sql, events, pg->patience_ms, err);
	if (came == 0)
		return error_set(
		    err, ERROR_TRANSIENT, "PostgreSQL did not answer in %d seconds", pg->patience_ms / 1000);
	return came > 0 && (!(came & EV_READ) || PQconsumeInput(pg->conn) || fail_lost(pg, err));
}

static bool flush(struct postgres *pg, struct error *err)
{
	for (int state; (state = PQflush(pg->conn)) != 0;)
		if (state < 0 ? !fail_lost(pg, err) : !await(pg, EV_READ | EV_WRITE, err))
			return false;
	return true;
}

static bool send_text(struct postgres *pg, struct slice text, struct error *err)
{
	pg->sql.sqlstate[0] = '\0';
	if (memchr(text.ptr, '\0', text.len) != NULL) {
		strcpy(pg->sql.sqlstate, "22021");
		return error_set(err, ERROR_PERMANENT, "PostgreSQL cannot take text that holds a NUL character");
	}
	char *terminated = xmalloc(text.len + 1);
	memcpy(terminated, text.ptr, text.len);
	terminated[text.len] = '\0';
	bool sent = PQsendQuery(pg->conn, terminated);
	free(terminated);
	return sent ? flush(pg, err) : fail_lost(pg, err);
}

static void keep_rows(const PGresult *result, struct sql_rows *rows, struct arena *arena)
{
	int count = PQntuples(result), columns = PQnfields(result);
	struct slice *cell = ARENA_NEW(arena, struct slice, (size_t)count * (size_t)columns);
	*rows = (struct sql_rows){ (size_t)count, (size_t)columns, cell };
	for (int row = 0; row < count; row++)
		for (int column = 0; column < columns; column++, cell++) {
			if (PQgetisnull(result, row, column))
				continue;
			cell->len = (size_t)PQgetlength(result, row, column);
			cell->ptr = arena_strndup(arena, PQgetvalue(result, row, column), cell->len);
		}
}

enum outcome { OUTCOME_FAILED, OUTCOME_DONE, OUTCOME_COPYING };

/* Takes results until there are no more, or a COPY begins. The first failure is the one reported. */
static enum outcome collect(struct postgres *pg, struct sql_rows *rows, struct arena *arena, struct error *err)
{
	struct error later;
	for (bool failed = false;;) {
		while (PQisBusy(pg->conn))
			if (!await(pg, EV_READ, failed ? &later : err))
				return OUTCOME_FAILED;
		PGresult *result = PQgetResult(pg->conn);
		if (result == NULL)
			return failed ? OUTCOME_FAILED : OUTCOME_DONE;
		ExecStatusType status = PQresultStatus(result);
		if (status == PGRES_TUPLES_OK && rows != NULL)
			keep_rows(result, rows, arena);
		if (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK)
			pg->sql.affected = strtoull(PQcmdTuples(result), NULL, 10);
		if ((status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE) && !failed)
			failed = !fail_result(pg, result, err);
		PQclear(result);
		if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH)
			return failed ? OUTCOME_FAILED : OUTCOME_COPYING;
	}
}

static bool postgres_query(
    struct sql *sql, struct slice text, struct sql_rows *rows, struct arena *arena, struct error *err)
{
	struct postgres *pg = postgres_of(sql);
	if (rows != NULL)
		*rows = (struct sql_rows){ 0 };
	enum outcome outcome = send_text(pg, text, err) ? collect(pg, rows, arena, err) : OUTCOME_FAILED;
	if (outcome == OUTCOME_COPYING)
		return error_set(err, ERROR_PERMANENT, "COPY with STDIN or STDOUT cannot be used here");
	return outcome == OUTCOME_DONE;
}

static void postgres_close(struct sql *sql)
{
	struct postgres *pg = postgres_of(sql);
	sql_watch_free(sql->watch);
	PQfreemem(pg->message);
	PQfinish(pg->conn);
	free(pg);
}

struct sql *postgres_adopt(PGconn *conn)
{
	static const struct sql_ops ops = { postgres_query, postgres_close };
	struct postgres *pg = NEW(struct postgres);
	pg->sql = (struct sql){ .ops = &ops, .engine = ENGINE_POSTGRES, .version = PQserverVersion(conn) };
	pg->conn = conn;
	pg->patience_ms = FOREVER;
	PQsetnonblocking(conn, 1);
	return &pg->sql;
}

void postgres_set_patience(struct sql *sql, int ms)
{
	postgres_of(sql)->patience_ms = ms;
}

int postgres_pid(struct sql *sql)
{
	return PQbackendPID(postgres_of(sql)->conn);
}

int postgres_socket(struct sql *sql)
{
	return PQsocket(postgres_of(sql)->conn);
}

bool postgres_copy_begin(struct sql *sql, struct slice text, struct error *err)
{
	struct postgres *pg = postgres_of(sql);
	enum outcome outcome = send_text(pg, text, err) ? collect(pg, NULL, NULL, err) : OUTCOME_FAILED;
	if (outcome == OUTCOME_DONE)
		return error_set(err, ERROR_PERMANENT, "PostgreSQL did not begin a COPY");
	return outcome == OUTCOME_COPYING;
}

bool postgres_copy_send(struct sql *sql, struct slice data, struct error *err)
{
	struct postgres *pg = postgres_of(sql);
	for (size_t done = 0; done < data.len; done += SEND_PIECE) {
		if (PQputCopyData(pg->conn, data.ptr + done, (int)MIN(data.len - done, (size_t)SEND_PIECE)) != 1)
			return fail_lost(pg, err);
		if (!flush(pg, err))
			return false;
	}
	return true;
}

bool postgres_copy_end(struct sql *sql, struct error *err)
{
	struct postgres *pg = postgres_of(sql);
	return PQputCopyEnd(pg->conn, NULL) == 1 ? flush(pg, err) : fail_lost(pg, err);
}

bool postgres_await_results(struct sql *sql, struct error *err)
{
	return collect(postgres_of(sql), NULL, NULL, err) != OUTCOME_FAILED;
}

enum copy_read postgres_copy_read(struct sql *sql, struct slice *data, int timeout_ms, struct error *err)
{
	struct postgres *pg = postgres_of(sql);
	PQfreemem(pg->message);
	pg->message = NULL;
	for (bool tried = false;; tried = true) {
		int len = PQgetCopyData(pg->conn, &pg->message, 1);
		if (len > 0) {
			*data = (struct slice){ pg->message, (size_t)len };
			return COPY_DATA;
		}
		if (len == -1)
			return collect(pg, NULL, NULL, err) == OUTCOME_FAILED ? COPY_FAILED : COPY_ENDED;
		if (len < 0 || PQsocket(pg->conn) < 0)
			break;
		if (tried) {
			int came = timeout_ms ? postgres_wait(sql, EV_READ, timeout_ms, err) : 0;
			if (came <= 0)
				return came < 0 ? COPY_FAILED : COPY_NOTHING;
		}
		if (!PQconsumeInput(pg->conn))
			break;
	}
	fail_lost(pg, err);
	return COPY_FAILED;
}

bool postgres_copy_post(struct sql *sql, struct slice data)
{
	PGconn *conn = postgres_of(sql)->conn;
	return PQflush(conn) == 0 && PQputCopyData(conn, data.ptr, (int)data.len) == 1 && PQflush(conn) == 0;
}

char *postgres_copy_keep(struct sql *sql)
{
	char *message = postgres_of(sql)->message;
	postgres_of(sql)->message = NULL;
	return message;
}

void postgres_copy_leave(struct sql *sql, int timeout_ms)
{
	struct postgres *pg = postgres_of(sql);
	struct error ignored;
	struct slice data;
	int64_t deadline = clock_ms() + timeout_ms;
	pg->patience_ms = timeout_ms;
	if (PQputCopyEnd(pg->conn, NULL) == 1 && PQflush(pg->conn) == 0)
		while (postgres_copy_read(sql, &data, timeout_ms, &ignored) == COPY_DATA && clock_ms() < deadline)
			continue;
}

bool postgres_describe(struct sql *sql, const char *text, struct postgres_column **columns, size_t *count,
    struct arena *arena, struct error *err)
{
	struct postgres *pg = postgres_of(sql);
	if (!PQsendPrepare(pg->conn, "", text, 0, NULL))
		return fail_lost(pg, err);
	if (!flush(pg, err) || collect(pg, NULL, NULL, err) == OUTCOME_FAILED)
		return false;
	bool ok = (PQsendDescribePrepared(pg->conn, "") || fail_lost(pg, err)) && flush(pg, err);
	while (ok && PQisBusy(pg->conn))
		ok = await(pg, EV_READ, err);
	if (!ok)
		return false;
	PGresult *result = PQgetResult(pg->conn);
	ok = PQresultStatus(result) == PGRES_COMMAND_OK || fail_result(pg, result, err);
	*count = (size_t)PQnfields(result);
	*columns = ARENA_NEW(arena, struct postgres_column, *count);
	for (int i = 0; i < PQnfields(result); i++)
		(*columns)[i] = (struct postgres_column){ arena_strdup(arena, PQfname(result, i)),
			PQftype(result, i), PQfmod(result, i) };
	PQclear(result);
	return ok && collect(pg, NULL, NULL, err) != OUTCOME_FAILED;
}
