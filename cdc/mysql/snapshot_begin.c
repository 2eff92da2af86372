/*
 * Beginning the readers' snapshots. Changes inside a window are repeated as upserts, which is exact for whole rows
 * with a key. For anything else the window must be free of them: by trying again, or in the end by a short lock.
 */
#include "cdc/mysql/snapshot.h"

#include "lib/log.h"
#include "lib/mysql.h"
#include "lib/task.h"

#include <inttypes.h>
#include <sys/socket.h>

enum {
	TRIES_FOR_EMPTY_WINDOW = 8,
	ROUNDS_TOGETHER = 3,
	ROUNDS_ALONE = 10,
	LOCK_TRIES = 10,
	LOCK_MS = 400,
	LOCK_PAUSE_MS = 200
};

static const char begin_snapshot[] = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY; SAVEPOINT unlocked";

struct window window_union(struct window a, struct window b)
{
	return (struct window){ coordinate_before(a.low, b.low) ? a.low : b.low,
		coordinate_before(a.high, b.high) ? b.high : a.high };
}

static bool session_id(struct sql *sql, uint64_t *id, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	bool ok = sql_queryf(sql, &rows, &arena, err, "SELECT CONNECTION_ID()");
	*id = ok && rows.count == 1 && sql_cell(&rows, 0, 0) ? strtoull(sql_cell(&rows, 0, 0), NULL, 10) : 0;
	arena_free(&arena);
	return ok;
}

/* A balancer or a failover could hand a new connection to another server. */
static bool connect_reader(struct mysql_snapshot *snapshot, struct copy_reader *reader, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	const char *variable = snapshot->server.engine == ENGINE_MARIADB ? "server_id" : "server_uuid";
	reader->sql = server_connect(&snapshot->home->config.address,
	    snapshot->buffers_results ? BUFFERED_PATIENCE_S : SNAPSHOT_PATIENCE_S, err);
	bool ok = reader->sql != NULL && session_id(reader->sql, &reader->session, err) &&
	    sql_queryf(reader->sql, &rows, &arena, err, "SELECT @@%s", variable) &&
	    ((rows.count == 1 && text_equal(sql_cell(&rows, 0, 0), server_variable(&snapshot->server, variable))) ||
	        error_set(err, ERROR_TRANSIENT, "two connections to the source reached different servers"));
	arena_free(&arena);
	return ok;
}

void copy_reader_close(struct copy_reader *reader)
{
	sql_close(reader->sql);
	VEC_FREE(&reader->held);
	*reader = (struct copy_reader){ 0 };
}

static bool bracket(struct mysql_snapshot *snapshot, struct copy_reader *reader, struct error *err)
{
	const struct server *server = &snapshot->server;
	struct place low = { 0 }, high = { 0 };
	bool is_exact = server->engine == ENGINE_MARIADB;
	bool ok = (is_exact || server_head(server, reader->sql, true, &low, err)) &&
	    sql_run(reader->sql, slice_of(begin_snapshot), err) &&
	    (is_exact ? server_visible_end(reader->sql, &high, err)
	              : server_log_end(server, reader->sql, &high, err));
	reader->window = (struct window){ is_exact ? high.at : low.at, high.at };
	place_free(&low);
	place_free(&high);
	return ok;
}

bool copy_reader_begin(struct mysql_snapshot *snapshot, struct copy_reader *reader, struct error *err)
{
	/* With no other way to see commits end, each try would begin a new file of the log. */
	const struct server *server = &snapshot->server;
	bool is_cheap = server->has_gtids || text_equal(server_variable(server, "performance_schema"), "ON");
	if (reader->sql == NULL && !connect_reader(snapshot, reader, err))
		return false;
	for (int tries = is_cheap ? TRIES_FOR_EMPTY_WINDOW : 1; tries > 0; tries--) {
		if (reader->in_snapshot && !sql_run(reader->sql, SLICE("COMMIT"), err))
			return false;
		if (!(reader->in_snapshot = bracket(snapshot, reader, err)))
			return false;
		if (coordinate_equal(reader->window.low, reader->window.high))
			break;
	}
	return true;
}

static struct window window_of_all(const struct mysql_snapshot *snapshot)
{
	struct window all = snapshot->readers[0].window;
	for (size_t i = 1; i < snapshot->snapshot.readers; i++)
		all = window_union(all, snapshot->readers[i].window);
	return all;
}

/* It is not known yet which reader will take which table. */
static struct window worst_window(void *arg, const struct table *table, struct coordinate at)
{
	const struct mysql_snapshot *snapshot = arg;
	const struct copied_table *copied = map_get(&snapshot->copied, table->path);
	struct coordinate never = { UINT64_MAX, 0 };
	if (copied->is_joint)
		return window_of_all(snapshot);
	for (size_t i = 0; copied->has_snapshots && i < snapshot->snapshot.readers; i++)
		if (!coordinate_before(at, snapshot->readers[i].window.low) &&
		    coordinate_before(at, snapshot->readers[i].window.high))
			return snapshot->readers[i].window;
	return (struct window){ never, never };
}

/* Reads the windows as the copy's stream will. They are clear if it loses no table. */
static bool windows_are_clear(
    struct mysql_snapshot *snapshot, const struct place *from, bool *clear, struct error *err)
{
	struct window all = window_of_all(snapshot);
	*clear = true;
	if (coordinate_equal(all.low, all.high))
		return true;
	struct copy_windows windows = { worst_window, snapshot };
	struct stream *stream = mysql_stream_open(snapshot->home, from, NULL, &snapshot->tables, &windows, err);
	const struct place *reached =
	    stream ? &container_of(stream, struct mysql_stream, stream)->binlog.place : NULL;
	bool ok = stream != NULL;
	while (ok && *clear && coordinate_before(reached->at, all.high)) {
		struct batch *batch = batch_new();
		ok = stream->ops->read(stream, batch, NULL, err);
		*clear = batch->events.count == 0;
		batch_free(batch);
	}
	if (stream != NULL)
		stream->ops->close(stream);
	return ok;
}

static bool begin_unlocked(struct mysql_snapshot *snapshot, int rounds, bool *clear, struct error *err)
{
	struct place from = { 0 };
	bool ok = true;
	for (*clear = false; ok && !*clear && rounds > 0; rounds--) {
		ok = server_head(&snapshot->server, snapshot->control, true, &from, err);
		for (size_t i = 0; ok && i < snapshot->snapshot.readers; i++)
			ok = copy_reader_begin(snapshot, &snapshot->readers[i], err);
		ok = ok && windows_are_clear(snapshot, &from, clear, err);
	}
	place_free(&from);
	return ok;
}

struct locker {
	struct mysql_snapshot *snapshot;
	struct sql *sql;
	uint64_t session;
	bool expired;
};

static void expire_lock(void *arg)
{
	struct locker *locker = arg;
	struct error ignored;
	if (!task_sleep(LOCK_MS, &ignored))
		return;
	locker->expired = true;
	shutdown(mysql_socket_of(locker->sql), SHUT_RDWR);
	sql_runf(locker->snapshot->control, &ignored, "KILL %" PRIu64, locker->session);
}

/* The flush would wait for a slow statement or a LOCK TABLES, and the application behind it even after we gave up.
 */
static bool is_safe_to_lock(struct sql *sql, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	bool safe =
	    sql_queryf(sql, &rows, &arena, err,
	        "SELECT 1 FROM performance_schema.threads t "
	        "LEFT JOIN performance_schema.events_statements_current s USING (thread_id) "
	        "WHERE t.processlist_command IN ('Query', 'Execute') AND t.processlist_id <> CONNECTION_ID() AND "
	        "t.processlist_info IS NOT NULL AND (t.processlist_time > 1 OR s.thread_id IS NULL OR "
	        "(s.end_event_id IS NULL AND s.timer_wait > 50e9)) "
	        "UNION ALL SELECT 1 FROM performance_schema.metadata_locks WHERE object_type = 'TABLE' AND "
	        "lock_type IN ('SHARED_READ_ONLY', 'SHARED_NO_WRITE', 'SHARED_NO_READ_WRITE', 'EXCLUSIVE') LIMIT "
	        "1") &&
	    (rows.count == 0 || error_set(err, ERROR_AGAIN, "a slow statement is running"));
	arena_free(&arena);
	return safe;
}

/* Should this process stall, the server ends the idle session, and so the lock, within a second. */
static bool begin_under_lock(struct locker *locker, struct error *err)
{
	struct mysql_snapshot *snapshot = locker->snapshot;
	struct place at = { 0 };
	if (!is_safe_to_lock(locker->sql, err))
		return false;
	struct task *timer = task_start(expire_lock, locker);
	bool ok = sql_run(
	    locker->sql, SLICE("SET lock_wait_timeout = 1, wait_timeout = 1; FLUSH TABLES WITH READ LOCK"), err);
	for (size_t i = 0; ok && i < snapshot->snapshot.readers; i++)
		ok = sql_run(snapshot->readers[i].sql, slice_of(begin_snapshot), err);
	ok = ok && server_log_end(&snapshot->server, locker->sql, &at, err) &&
	    sql_run(locker->sql, SLICE("UNLOCK TABLES"), err);
	if (!locker->expired)
		task_cancel(timer);
	task_join(timer);
	for (size_t i = 0; ok && i < snapshot->snapshot.readers; i++)
		snapshot->readers[i].window = (struct window){ at.at, at.at };
	return ok;
}

/* Fails only if cancelled. If it does not lock, the readers must be begun again. */
static bool try_to_lock(struct mysql_snapshot *snapshot, bool *locked, struct error *err)
{
	bool can_look = snapshot->server.engine == ENGINE_MYSQL &&
	    text_equal(server_variable(&snapshot->server, "performance_schema"), "ON");
	for (int tries = can_look ? LOCK_TRIES : 0; tries > 0 && !*locked; tries--) {
		struct locker locker = { .snapshot = snapshot,
			.sql = server_connect(&snapshot->home->config.address, SNAPSHOT_PATIENCE_S, err) };
		*locked = locker.sql != NULL && session_id(locker.sql, &locker.session, err) &&
		    begin_under_lock(&locker, err);
		sql_close(locker.sql);
		if (*locked) {
			log_info("paused commits for a moment to begin an exact copy");
			break;
		}
		log_debug("cannot pause commits reason=\"%s\"", err->message);
		bool is_refused = err->class == ERROR_PERMANENT;
		if (!task_sleep(LOCK_PAUSE_MS, err))
			return false;
		tries = is_refused || locker.expired ? 0 : tries;
	}
	return true;
}

bool snapshot_begin_readers(struct mysql_snapshot *snapshot, struct error *err)
{
	bool clear;
	if (!begin_unlocked(snapshot, ROUNDS_TOGETHER, &clear, err) ||
	    (!clear && !try_to_lock(snapshot, &clear, err)))
		return false;
	/* One window is the likeliest to be clear. If even that is not, the stream voids the tables that it must.
	 */
	while (!clear && snapshot->snapshot.readers > 1)
		copy_reader_close(&snapshot->readers[--snapshot->snapshot.readers]);
	if (!clear && !begin_unlocked(snapshot, ROUNDS_ALONE, &clear, err))
		return false;
	struct window all = window_of_all(snapshot);
	MAP_FOREACH (it, &snapshot->copied) {
		struct copied_table *copied = it.value;
		copied->has_window = copied->is_joint;
		copied->window = all;
	}
	for (size_t i = 0; i < snapshot->snapshot.readers; i++)
		snapshot->readers[i].in_first_snapshot = true;
	return true;
}
