#include "lib/sqlite.h"

#include "lib/task.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>

enum { LOCK_WAIT_MS = 60000, KEPT_STATEMENTS = 128, STEPS_PER_CHECK = 10000 };

struct kept_statement {
	sqlite3_stmt *statement;
	char *text;
	size_t len;
};

struct sqlite {
	struct sql base;
	sqlite3 *handle;
	char *path;
	atomic_bool interrupted;
	int64_t busy_since;
	struct kept_statement kept[KEPT_STATEMENTS], *last_used;
};

struct offloaded {
	struct sqlite *db;
	int (*call)(sqlite3 *, void *);
	void *arg;
	int result;
};

static struct sqlite *sqlite_of(struct sql *sql)
{
	return container_of(sql, struct sqlite, base);
}

static int on_progress(void *arg)
{
	return ((struct sqlite *)arg)->interrupted;
}

/* Short naps of one length, so that a writer that has waited long is as likely to win as a newcomer. */
static int on_busy(void *arg, int tries)
{
	struct sqlite *db = arg;
	if (tries == 0)
		db->busy_since = clock_ms();
	if (db->interrupted || clock_ms() - db->busy_since > LOCK_WAIT_MS)
		return 0;
	sqlite3_sleep(1);
	return 1;
}

static void offloaded_run(void *arg)
{
	struct offloaded *work = arg;
	work->result = work->call(work->db->handle, work->arg);
}

static void offloaded_interrupt(void *arg)
{
	((struct offloaded *)arg)->db->interrupted = true;
}

static bool failed(struct sqlite *db, int code, struct error *err)
{
	int primary = code & 0xff;
	bool passing = primary == SQLITE_BUSY || primary == SQLITE_LOCKED || primary == SQLITE_FULL ||
	    primary == SQLITE_IOERR || primary == SQLITE_PROTOCOL;
	db->base.code = code;
	snprintf(db->base.sqlstate, sizeof db->base.sqlstate, primary == SQLITE_CONSTRAINT ? "23000" : "HY000");
	return error_set(err, passing ? ERROR_TRANSIENT : ERROR_PERMANENT, "SQLite file \"%s\": %s", db->path,
	    db->handle ? sqlite3_errmsg(db->handle) : sqlite3_errstr(code));
}

bool sqlite_offload(struct sql *sql, int (*call)(sqlite3 *, void *), void *arg, struct error *err)
{
	struct offloaded work = { sqlite_of(sql), call, arg, SQLITE_OK };
	if (!task_offload(offloaded_run, offloaded_interrupt, &work, err))
		return false;
	return work.result == SQLITE_OK || failed(work.db, work.result, err);
}

static bool is_kept_for(const struct kept_statement *kept, struct slice text)
{
	return kept != NULL && kept->statement != NULL &&
	    slice_equal((struct slice){ kept->text, kept->len }, text);
}

static void forget(struct kept_statement *kept)
{
	sqlite3_finalize(kept->statement);
	free(kept->text);
	*kept = (struct kept_statement){ 0 };
}

int sqlite_prepared(struct sql *sql, struct slice text, sqlite3_stmt **statement)
{
	struct sqlite *db = sqlite_of(sql);
	if (!is_kept_for(db->last_used, text))
		db->last_used = &db->kept[hash_bytes(text.ptr, text.len, 0) % KEPT_STATEMENTS];
	struct kept_statement *kept = db->last_used;
	if (!is_kept_for(kept, text)) {
		forget(kept);
		int result =
		    sqlite3_prepare_v2(db->handle, text.ptr, (int)MIN(text.len, INT_MAX), &kept->statement, NULL);
		if (result != SQLITE_OK)
			return result;
		kept->text = memcpy(xmalloc(text.len + 1), text.ptr, text.len);
		kept->len = text.len;
	}
	*statement = kept->statement;
	return SQLITE_OK;
}

struct query {
	struct sql *sql;
	struct slice text;
	struct sql_rows *rows;
	struct arena arena; /* the caller's own belongs to the loop */
	VEC(struct slice) cells;
	size_t columns;
};

static void keep_row(struct query *query, sqlite3_stmt *statement)
{
	for (int i = 0; i < (int)query->columns; i++) {
		struct slice cell = { 0 };
		if (sqlite3_column_type(statement, i) != SQLITE_NULL) {
			const char *bytes = sqlite3_column_blob(statement, i);
			cell.len = (size_t)sqlite3_column_bytes(statement, i);
			cell.ptr = arena_strndup(&query->arena, bytes ? bytes : "", cell.len);
		}
		VEC_PUSH(&query->cells, cell);
	}
}

static int run_statement(struct query *query, sqlite3_stmt *statement)
{
	bool wanted = query->rows != NULL && sqlite3_column_count(statement) > 0;
	int result;
	if (wanted) {
		query->columns = (size_t)sqlite3_column_count(statement);
		query->cells.count = 0;
	}
	while ((result = sqlite3_step(statement)) == SQLITE_ROW)
		if (wanted)
			keep_row(query, statement);
	sqlite3_finalize(statement);
	return result == SQLITE_DONE ? SQLITE_OK : result;
}

static int run_query(sqlite3 *handle, void *arg)
{
	struct query *query = arg;
	const char *next = query->text.ptr, *end = next + query->text.len;
	int result = SQLITE_OK;
	while (result == SQLITE_OK && next < end && *next != '\0') {
		sqlite3_stmt *statement;
		result = sqlite3_prepare_v2(handle, next, (int)MIN(end - next, INT_MAX), &statement, &next);
		if (result == SQLITE_OK && statement != NULL)
			result = run_statement(query, statement);
	}
	query->sql->affected = (uint64_t)sqlite3_changes(handle);
	return result;
}

static bool sqlite_query(
    struct sql *sql, struct slice text, struct sql_rows *rows, struct arena *arena, struct error *err)
{
	struct query query = { .sql = sql, .text = text, .rows = rows };
	bool ok = sqlite_offload(sql, run_query, &query, err);
	if (ok && rows != NULL) {
		*rows = (struct sql_rows){ query.columns ? query.cells.count / query.columns : 0, query.columns,
			ARENA_NEW(arena, struct slice, query.cells.count) };
		for (size_t i = 0; i < query.cells.count; i++) {
			struct slice cell = query.cells.items[i];
			if (cell.ptr != NULL)
				rows->cells[i] =
				    (struct slice){ arena_strndup(arena, cell.ptr, cell.len), cell.len };
		}
	}
	VEC_FREE(&query.cells);
	arena_free(&query.arena);
	return ok;
}

static void close_file(void *arg)
{
	struct sqlite *db = arg;
	for (size_t i = 0; i < KEPT_STATEMENTS; i++)
		forget(&db->kept[i]);
	sqlite3_close_v2(db->handle);
}

static void sqlite_close(struct sql *sql)
{
	struct sqlite *db = sqlite_of(sql);
	struct error ignored;
	db->interrupted = true;
	task_offload(close_file, NULL, db, &ignored); /* the last to close copies the WAL into the file */
	free(db->path);
	free(db);
}

struct opening {
	struct sqlite *db;
	int flags;
};

static int open_file(sqlite3 *none UNUSED, void *arg)
{
	struct opening *opening = arg;
	struct sqlite *db = opening->db;
	int result = sqlite3_open_v2(db->path, &db->handle, opening->flags | SQLITE_OPEN_NOMUTEX, NULL);
	if (result != SQLITE_OK)
		return result;
	sqlite3_extended_result_codes(db->handle, 1);
	sqlite3_busy_handler(db->handle, on_busy, db);
	sqlite3_progress_handler(db->handle, STEPS_PER_CHECK, on_progress, db);
	/* Otherwise a quoted name that is no column would pass for text. */
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
	if (!(opening->flags & SQLITE_OPEN_CREATE))
		return SQLITE_OK;
	/* Two that change the journal mode at once fail without a call of the busy handler. */
	for (int tries = 0;; tries++) {
		result = sqlite3_exec(db->handle, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
		if ((result & 0xff) != SQLITE_BUSY || !on_busy(db, tries))
			return result;
	}
}

struct sql *sqlite_connect(const struct sql_address *address, struct error *err)
{
	static const struct sql_ops ops = { .query = sqlite_query, .close = sqlite_close };
	const char *mode = node_text(address->parameters, "mode");
	int number = sqlite3_libversion_number();
	struct sqlite *db = NEW(struct sqlite);
	db->base = (struct sql){ .ops = &ops, .engine = ENGINE_SQLITE };
	db->base.version = number / 1000000 * 10000 + number / 1000 % 1000 * 100 + number % 1000;
	db->path = xstrdup(address->database);
	struct opening opening = { db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE };
	if (text_equal(mode, "ro") || text_equal(mode, "rw"))
		opening.flags = text_equal(mode, "ro") ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
	if (sqlite_offload(&db->base, open_file, &opening, err))
		return &db->base;
	sqlite_close(&db->base);
	return NULL;
}
