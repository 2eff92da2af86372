/* A snapshot's readers, which give way to whoever waits for their locks. */
#include "cdc/postgres/copy_out.h"
#include "cdc/postgres/snapshot_private.h"
#include "cdc/postgres/types.h"

#include "lib/encode.h"

#include <inttypes.h>

enum { GUARD_MS = 200 };

static void reader_close(struct reader *reader)
{
	sql_close(reader->sql);
	*reader = (struct reader){ 0 };
}

/* An ALTER that waits for a reader's lock makes the application wait behind it, so that reader is ended. */
static bool give_way(struct pg_snapshot *pg, struct sql *sql, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	bool ok = sql_queryf(sql, &rows, &arena, err,
	    "SELECT DISTINCT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted AND mode = "
	    "'AccessExclusiveLock'");
	for (size_t row = 0; ok && row < rows.count; row++)
		for (struct reader *reader = pg->readers; ok && reader < pg->readers + SNAPSHOT_MAX_READERS;
		     reader++)
			if (reader->sql != NULL && postgres_pid(reader->sql) == cell_int(&rows, row, 0)) {
				reader->gave_way = true;
				ok = sql_runf(
				    sql, err, "SELECT pg_terminate_backend(%d)", postgres_pid(reader->sql));
			}
	arena_free(&arena);
	return ok;
}

/* On a connection of its own, since the catalog's may itself be queued behind that ALTER. */
void pg_readers_guard(void *arg)
{
	struct pg_snapshot *pg = arg;
	struct sql *sql = NULL;
	struct error err;
	while (task_sleep(GUARD_MS, &err)) {
		sql = sql ? sql : pg_connect(&pg->catalog->config->address, POSTGRES_PLAIN, &err);
		if (sql != NULL && !give_way(pg, sql, &err)) {
			sql_close(sql);
			sql = NULL;
		}
	}
	sql_close(sql);
}

/* With the table locked: is it still the snapshot's, in the same files, with the same names for its columns? */
static void add_sameness_query(struct buf *query, const struct shape *shape, struct arena *arena)
{
	const char *name = shape_sql_name(arena, shape->table);
	buf_printf(query,
	    "SET LOCAL lock_timeout = 2000; LOCK TABLE %1$s%2$s IN ACCESS SHARE MODE;"
	    "SELECT to_regclass(%3$s) = %4$u AND (SELECT bool_and(attname = (pg_identify_object_as_address("
	    " 'pg_class'::regclass, attrelid, attnum)).object_names[3]) FROM pg_attribute WHERE attrelid = %4$u"
	    " AND attnum > 0 AND NOT attisdropped) AND (SELECT bool_and(pg_relation_filenode(oid) IS NOT DISTINCT "
	    "FROM"
	    " nullif(relfilenode, 0)) FROM pg_class WHERE oid IN (",
	    shape->partitioned ? "" : "ONLY ", name, sql_literal(arena, ENGINE_POSTGRES, name), shape->oid);
	for (size_t i = 0; i < shape->files.count; i++)
		buf_printf(query, "%s%u", i ? ", " : "", shape->files.items[i].oid);
	buf_text(query, "))");
}

/* The COMMIT frees the lock as soon as the server has sent the last row. */
static void add_copy(struct buf *query, const struct share *share, struct arena *arena)
{
	const struct shape *shape = share->shape;
	const struct table *table = shape->table;
	struct buf columns = { 0 };
	for (size_t i = 0; i < table->column_count; i++) {
		buf_text(&columns, i ? ", " : "");
		sql_add_name(&columns, ENGINE_POSTGRES, table->columns[i].name);
	}
	if (!shape->partitioned && !shape_generates(shape) && share->first_page == 0 && share->end_page == 0 &&
	    share->condition == NULL) {
		buf_printf(query, "COPY %s (%s)", shape_sql_name(arena, table), buf_string(&columns));
	} else {
		buf_printf(query, "COPY (SELECT %s FROM %s%s WHERE true", buf_string(&columns),
		    shape->partitioned ? "" : "ONLY ", shape_sql_name(arena, table));
		if (share->first_page > 0)
			buf_printf(query, " AND ctid >= '(%" PRId64 ",0)'", share->first_page);
		if (share->end_page > 0)
			buf_printf(query, " AND ctid < '(%" PRId64 ",0)'", share->end_page);
		if (share->condition != NULL)
			buf_printf(query, " AND %s", share->condition);
		buf_char(query, ')');
	}
	buf_printf(query, " TO STDOUT%s; COMMIT", share->packed ? " (FORMAT binary)" : "");
	buf_free(&columns);
}

bool pg_readers_connect(struct pg_snapshot *pg, struct reader *reader, struct error *err)
{
	if (reader->sql == NULL)
		reader->sql = pg_connect(&pg->catalog->config->address, POSTGRES_PLAIN, err);
	return reader->sql != NULL;
}

static bool begin_part(struct pg_snapshot *pg, struct reader *reader, const struct share *share, struct error *err)
{
	if (!pg_readers_connect(pg, reader, err))
		return false;
	struct arena arena = { 0 };
	struct buf query = { 0 };
	struct sql_rows rows;
	buf_printf(&query,
	    BEGIN_AT "SET LOCAL synchronize_seqscans = off; SET LOCAL max_parallel_workers_per_gather = 0;",
	    pg->name);
	add_sameness_query(&query, share->shape, &arena);
	bool ok = sql_queryf(reader->sql, &rows, &arena, err, "%s", buf_string(&query)) &&
	    (cell_true(&rows, 0, 0) || error_set(err, ERROR_AGAIN, "the table was altered after the snapshot"));
	query.len = 0;
	add_copy(&query, share, &arena);
	reader->copying = ok && postgres_copy_begin(reader->sql, buf_slice(&query), err);
	buf_free(&query);
	arena_free(&arena);
	return reader->copying;
}

static bool fail_part(struct reader *reader, struct error *err)
{
	static const char *const raced[] = { "55P03", "40P01", "42P01", "42703", "3F000" };
	bool again = reader->gave_way;
	for (size_t i = 0; reader->sql != NULL && i < COUNT(raced); i++)
		again |= strcmp(reader->sql->sqlstate, raced[i]) == 0;
	if (reader->gave_way && err->class != ERROR_CANCELLED)
		error_set(err, ERROR_AGAIN, "the copy gave way to someone who waited for the table");
	else if (again && err->class != ERROR_CANCELLED)
		err->class = ERROR_AGAIN;
	else if (reader->sql != NULL && err->class == ERROR_PERMANENT)
		err->class = ERROR_TABLE;
	reader_close(reader);
	return false;
}

static bool can_pack(const struct pg_snapshot *pg, const struct shape *shape, int for_version)
{
	bool can = pg->exporter->version <= for_version;
	for (size_t i = 0; can && i < shape->table->column_count; i++)
		can = pg_type_is_portable(shape->columns[i].type, &shape->table->columns[i].type);
	return can;
}

bool pg_readers_read(struct snapshot *base, size_t number, size_t part, struct batch *batch, struct error *err)
{
	struct pg_snapshot *pg = container_of(base, struct pg_snapshot, snapshot);
	struct reader *reader = &pg->readers[number];
	struct share *share = &pg->shares.items[part];
	if (!reader->copying)
		share->packed = can_pack(pg, share->shape, base->parts.items[part].packed_version);
	if ((!reader->copying && !begin_part(pg, reader, share, err)) ||
	    !copy_out_read(reader->sql, share->packed, base->parts.items[part].table, batch, &batch->last, err))
		return fail_part(reader, err);
	reader->copying = !batch->last;
	if (batch->last && reader->gave_way)
		reader_close(reader);
	return true;
}

static void add_identity(struct buf *out, const struct table *table, const struct value *row)
{
	for (size_t i = 0; i < table->identity.count; i++) {
		const struct column *column = &table->columns[table->identity.columns[i]];
		buf_text(out, i ? ", " : "(");
		if (row == NULL) {
			sql_add_name(out, ENGINE_POSTGRES, column->name);
		} else if (column->type.kind == TYPE_BYTES) {
			buf_text(out, "'\\x");
			hex_encode(out, value_slice(row[table->identity.columns[i]]));
			buf_char(out, '\'');
		} else {
			sql_add_literal(out, ENGINE_POSTGRES, value_slice(row[table->identity.columns[i]]));
		}
	}
	buf_char(out, ')');
}

bool pg_readers_fetch(struct snapshot *base, const struct table *table, const struct value *const *rows,
    size_t count, struct batch *batch, struct error *err)
{
	enum { KEYS_AT_ONCE = 500 };
	struct pg_snapshot *pg = container_of(base, struct pg_snapshot, snapshot);
	struct reader *reader = &pg->readers[0];
	struct share share = { 0 };
	struct buf condition = { 0 };
	bool ok = true;
	VEC_FOREACH (relation, &pg->then.relations)
		if (relation->shape != NULL && strcmp(relation->shape->table->path, table->path) == 0)
			share.shape = relation->shape;
	for (size_t first = 0; ok && first < count; first += KEYS_AT_ONCE) {
		condition.len = 0;
		add_identity(&condition, table, NULL);
		for (size_t i = first; i < MIN(first + KEYS_AT_ONCE, count); i++) {
			buf_text(&condition, i > first ? ", " : " IN (");
			add_identity(&condition, table, rows[i]);
		}
		buf_char(&condition, ')');
		share.condition = buf_string(&condition);
		ok = begin_part(pg, reader, &share, err);
		for (bool done = false; ok && !done;) {
			struct batch *piece = batch_new();
			ok = copy_out_read(reader->sql, share.packed, table, piece, &done, err);
			batch_absorb(batch, piece);
		}
		reader->copying = false;
	}
	buf_free(&condition);
	return ok || fail_part(reader, err);
}

void pg_readers_end(struct pg_snapshot *pg)
{
	task_stop(&pg->guard);
	for (size_t i = 0; i < SNAPSHOT_MAX_READERS; i++)
		reader_close(&pg->readers[i]);
}
