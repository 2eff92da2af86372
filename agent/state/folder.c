/* The state in a folder: one SQLite file, so that a running job and an operator's command can both write it. */
#include "agent/state/state.h"

#include "lib/file.h"
#include "lib/log.h"
#include "lib/sqlite.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_VERSION = 1 };

struct folder_state {
	struct state state;
	struct arena arena;
	const char *folder;
	struct sql_address address;
	struct sql *sql;
};

static struct folder_state *folder_of(struct state *state)
{
	return container_of(state, struct folder_state, state);
}

static bool prepare_file(struct folder_state *store, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	bool ok = sql_queryf(store->sql, &rows, &arena, err, "PRAGMA user_version");
	long version = ok ? strtol(sql_cell(&rows, 0, 0), NULL, 10) : 0;
	arena_free(&arena);
	if (version > FOLDER_VERSION)
		return error_set(
		    err, ERROR_PERMANENT, "the state in \"%s\" is from a newer st-agent", store->folder);
	return ok &&
	    (version == FOLDER_VERSION ||
	        sql_runf(store->sql, err,
	            "CREATE TABLE IF NOT EXISTS state (job TEXT, hash TEXT, field TEXT, value TEXT NOT NULL, "
	            "PRIMARY KEY (job, hash, field)); PRAGMA user_version = %d",
	            FOLDER_VERSION));
}

/* A command that root runs in a service's folder must not leave a file that the service cannot write. */
static bool make_for_folder_owner(const struct folder_state *store, struct error *err)
{
	const char *file = store->address.database;
	struct stat folder;
	if (geteuid() != 0 || stat(store->folder, &folder) != 0 || folder.st_uid == 0)
		return true;
	int fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (fd < 0)
		return errno == EEXIST || file_error(err, "create", file);
	bool ok = fchown(fd, folder.st_uid, folder.st_gid) == 0 || file_error(err, "change the owner of", file);
	close(fd);
	return ok;
}

static bool connect_to_file(struct folder_state *store, struct error *err)
{
	if (store->sql != NULL)
		return true;
	return folder_make(store->folder, err) && make_for_folder_owner(store, err) &&
	    (store->sql = sql_connect(&store->address, err)) != NULL && prepare_file(store, err);
}

/* The state may be empty at any time, so a damaged file is put aside, and the next call starts a new one. */
static bool judged(struct folder_state *store, bool ok, struct error *err)
{
	const char *file = store->address.database;
	if (ok ||
	    !(strstr(err->message, sqlite3_errstr(SQLITE_CORRUPT)) ||
	        strstr(err->message, sqlite3_errstr(SQLITE_NOTADB))))
		return ok;
	struct arena arena = { 0 };
	if (rename(file, arena_printf(&arena, "%s.damaged", file)) == 0) {
		unlink(arena_printf(&arena, "%s-wal", file));
		unlink(arena_printf(&arena, "%s-shm", file));
		log_warning("damaged state put aside file=%s.damaged", file);
		err->class = ERROR_TRANSIENT;
	}
	arena_free(&arena);
	return false;
}

/* Reading makes no file. */
static bool select_pairs(
    struct folder_state *store, const char *query, struct map *pairs, bool values, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows = { 0 };
	if (store->sql == NULL && access(store->address.database, F_OK) != 0)
		return true;
	bool ok = connect_to_file(store, err) && sql_queryf(store->sql, &rows, &arena, err, "%s", query);
	for (size_t i = 0; ok && i < rows.count; i++) {
		void *old =
		    map_put(pairs, sql_cell(&rows, i, 0), values ? xstrdup(sql_cell(&rows, i, 1)) : (void *)pairs);
		free(values ? old : NULL);
	}
	arena_free(&arena);
	return judged(store, ok, err);
}

static const char *quoted(struct arena *arena, const char *text)
{
	return sql_literal(arena, ENGINE_SQLITE, text);
}

static bool read_hash(struct state *state, const char *hash, struct map *fields, struct error *err)
{
	struct arena arena = { 0 };
	const char *query = arena_printf(&arena, "SELECT field, value FROM state WHERE job = %s AND hash = %s",
	    quoted(&arena, state->job), quoted(&arena, hash));
	bool ok = select_pairs(folder_of(state), query, fields, true, err);
	arena_free(&arena);
	return ok;
}

static bool list_jobs(struct state *state, struct map *jobs, struct error *err)
{
	return select_pairs(
	    folder_of(state), "SELECT DISTINCT job FROM state WHERE hash = 'offsets'", jobs, false, err);
}

static bool write_hash(struct state *state, const char *hash, const struct mark *fields, size_t count,
    unsigned flags, struct error *err)
{
	struct folder_state *store = folder_of(state);
	struct arena arena = { 0 };
	struct buf text = { 0 };
	const char *job = quoted(&arena, state->job), *name = quoted(&arena, hash);
	buf_printf(&text, "PRAGMA synchronous = %s; BEGIN IMMEDIATE;", flags & STATE_DURABLE ? "FULL" : "NORMAL");
	if (flags & STATE_REPLACE)
		buf_printf(&text, "DELETE FROM state WHERE job = %s AND hash = %s;", job, name);
	for (const struct mark *field = fields; field < fields + count; field++) {
		const char *key = quoted(&arena, field->key);
		if (field->value != NULL)
			buf_printf(&text, "REPLACE INTO state VALUES (%s, %s, %s, %s);", job, name, key,
			    quoted(&arena, field->value));
		else
			buf_printf(&text, "DELETE FROM state WHERE job = %s AND hash = %s AND field = %s;", job,
			    name, key);
	}
	buf_text(&text, "COMMIT");
	bool ok = connect_to_file(store, err) && sql_run(store->sql, buf_slice(&text), err);
	buf_free(&text);
	arena_free(&arena);
	return judged(store, ok, err);
}

static void disconnect(struct state *state)
{
	sql_close(folder_of(state)->sql);
	folder_of(state)->sql = NULL;
}

static void destroy(struct state *state)
{
	arena_free(&folder_of(state)->arena);
	free(folder_of(state));
}

struct state *state_in_folder(const char *folder)
{
	static const struct state_ops ops = { read_hash, write_hash, list_jobs, disconnect, destroy };
	struct folder_state *store = NEW(struct folder_state);
	store->state.ops = &ops;
	store->folder = arena_strdup(&store->arena, folder);
	store->address = (struct sql_address){ .engine = ENGINE_SQLITE,
		.database = arena_printf(&store->arena, "%s/state.db", folder),
		.parameters = node_new(&store->arena, NODE_OBJECT) };
	return &store->state;
}
