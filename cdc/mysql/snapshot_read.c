/* Reading a snapshot's parts, and giving way to those who wait for them. */
#include "cdc/mysql/snapshot.h"

#include "cdc/mysql/cell.h"
#include "lib/encode.h"
#include "lib/log.h"
#include "lib/mysql.h"
#include "lib/task.h"

#include <inttypes.h>
#include <sys/socket.h>

enum { WATCH_MS = 150, PROBE_MS = 150, PROBES = 2, PROBE_PATIENCE_S = 10 };
enum { ERROR_NO_COLUMN = 1054, ERROR_NO_DATABASE = 1049, ERROR_NO_TABLE = 1146, ERROR_TABLE_CHANGED = 1412 };
enum { ERROR_LOCK_TIMEOUT = 1205, ERROR_MARIADB_TIMEOUT = 1969, ERROR_MYSQL_TIMEOUT = 3024, ERROR_DENIED = 1142 };

/* A bare FLOAT is printed with six digits, and ZEROFILL and YEAR with zeros in front. */
const char *snapshot_select(const struct table *table, const char *name, bool has_snapshots, struct arena *arena)
{
	struct buf text = { 0 };
	/* A buffered result frees a MyISAM table for its writers, however slowly the rows are taken. */
	buf_text(&text, has_snapshots ? "SELECT " : "SELECT SQL_BUFFER_RESULT ");
	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];
		enum type_kind kind = column->type.kind;
		buf_text(&text, i > 0 ? "," : "");
		sql_add_name(&text, ENGINE_MYSQL, column->name);
		if (kind == TYPE_FLOAT || kind == TYPE_DOUBLE)
			buf_text(&text, "*1e0");
		else if ((kind == TYPE_INTEGER || kind == TYPE_DECIMAL) && column->native != NULL &&
		    (strstr(column->native, "zerofill") || strstr(column->native, "year")))
			buf_text(&text, "+0");
	}
	const char *select = arena_printf(arena, "%s FROM %s", buf_string(&text), name);
	buf_free(&text);
	return select;
}

struct row_copier {
	const struct table *table;
	struct batch *batch;
	const struct column *not_boolean; /* one that is read as a boolean and holds something else */
};

/* Printed again, so that the text is the one that the log gives for the same value. */
static struct value copy_real(struct arena *arena, struct slice text, bool single)
{
	double number = 0;
	char *out = arena_reserve(arena, NUMBER_TEXT_SIZE);
	parse_double(text, &number);
	size_t len = single ? print_float(out, (float)number) : print_double(out, number);
	arena_commit(arena, len);
	return value_of(out, len);
}

static struct value copy_value(struct row_copier *copier, const struct column *column, struct slice text)
{
	struct arena *arena = &copier->batch->arena;
	struct wire bits = wire_of(text);
	if (column->type.kind == TYPE_FLOAT || column->type.kind == TYPE_DOUBLE)
		return copy_real(arena, text, column->type.kind == TYPE_FLOAT);
	if (column->type.kind == TYPE_BIT)
		return cell_of_bits(arena, wire_big_endian(&bits, text.len), column->type.length);
	if (column->type.kind == TYPE_BOOLEAN && (text.len != 1 || text.ptr[0] > '1'))
		copier->not_boolean = column;
	struct value value = value_of(memcpy(arena_reserve(arena, text.len), text.ptr, text.len), text.len);
	arena_commit(arena, text.len);
	return value;
}

static bool copy_row(void *arg, char *const *cells, const unsigned long *lengths)
{
	struct row_copier *copier = arg;
	const struct table *table = copier->table;
	struct value *row = batch_add_copied(copier->batch, table);
	for (size_t i = 0; i < table->column_count; i++)
		row[i] = cells[i] ? copy_value(copier, &table->columns[i], (struct slice){ cells[i], lengths[i] })
		                  : (struct value){ 0 };
	return batch_size(copier->batch) < BATCH_BYTES;
}

bool snapshot_copy_rows(
    struct sql *sql, const struct table *table, struct batch *batch, bool *done, struct error *err)
{
	return mysql_stream_rows(sql, copy_row, &(struct row_copier){ table, batch, NULL }, done, err);
}

static bool start_select(
    struct mysql_snapshot *snapshot, struct copy_reader *reader, const struct copied_part *part, struct error *err)
{
	char *select = xprintf("%s%s", part->table->select, part->where);
	size_t columns;
	VEC_PUSH(&reader->held, part->table);
	reader->streaming = mysql_stream_start(reader->sql, slice_of(select), &columns, err) &&
	    (columns == part->table->table->column_count ||
	        error_set(err, ERROR_TRANSIENT, "the source sent other columns than were asked for"));
	free(select);
	snapshot->joint_parts_left -= part->table->is_joint;
	return reader->streaming;
}

/* A table without snapshots stands still while its SELECT holds it, which is some time before the first row comes.
 */
static bool start_select_now(
    struct mysql_snapshot *snapshot, struct copy_reader *reader, const struct copied_part *part, struct error *err)
{
	struct place low = { 0 }, high = { 0 };
	struct sql *beside = server_connect(&snapshot->home->config.address, SNAPSHOT_PATIENCE_S, err);
	bool ok = beside != NULL && server_head(&snapshot->server, beside, true, &low, err) &&
	    start_select(snapshot, reader, part, err) && server_log_end(&snapshot->server, beside, &high, err);
	part->table->window = (struct window){ low.at, high.at };
	part->table->has_window = ok;
	sql_close(beside);
	place_free(&low);
	place_free(&high);
	return ok;
}

static bool start_part(
    struct mysql_snapshot *snapshot, struct copy_reader *reader, const struct copied_part *part, struct error *err)
{
	struct copied_table *table = part->table;
	if (reader->gave_way)
		copy_reader_close(reader);
	if (table->is_joint && !reader->in_first_snapshot)
		return error_set(err, ERROR_AGAIN, "the snapshot that it was to be read in has ended");
	if (!reader->in_snapshot && !copy_reader_begin(snapshot, reader, err))
		return false;
	if (!table->has_snapshots)
		return start_select_now(snapshot, reader, part, err);
	table->window = table->is_joint ? table->window : reader->window;
	table->has_window = true;
	return start_select(snapshot, reader, part, err);
}

/* Frees the table for DDL. MariaDB does so only at a commit, but then a new snapshot of its own is exact for free.
 */
static bool end_part(struct mysql_snapshot *snapshot, struct copy_reader *reader, struct error *err)
{
	bool commits = snapshot->server.engine == ENGINE_MARIADB;
	reader->streaming = false;
	if (commits && snapshot->joint_parts_left > 0 && reader->in_first_snapshot)
		return true;
	reader->held.count = 0;
	reader->in_snapshot = !commits;
	reader->in_first_snapshot &= !commits;
	return reader->gave_way ||
	    sql_run(reader->sql, commits ? SLICE("COMMIT") : SLICE("ROLLBACK TO SAVEPOINT unlocked"), err) ||
	    reader->gave_way;
}

/* Says whose failure it is, and leaves the reader fit for another part. */
static bool fail_part(struct mysql_snapshot *snapshot, struct copy_reader *reader, const struct copied_table *table,
    bool unfinished, struct error *err)
{
	int code = reader->sql ? reader->sql->code : 0;
	struct error ending;
	if (err->class == ERROR_CANCELLED)
		return false;
	if (reader->gave_way)
		error_set(err, ERROR_AGAIN, "the copy gave way to a statement that waited for it");
	else if (code == ERROR_TABLE_CHANGED || code == ERROR_NO_TABLE || code == ERROR_NO_COLUMN ||
	    code == ERROR_NO_DATABASE || code == ERROR_LOCK_TIMEOUT)
		error_set(err, ERROR_AGAIN, "DDL fell inside its copy");
	else if (err->class == ERROR_PERMANENT && reader->held.count > 0)
		err->class = ERROR_TABLE;
	if (code == ERROR_DENIED)
		error_hint(err, "Run GRANT SELECT ON %s TO the job's user.", table->name);
	if (unfinished || reader->gave_way || err->class == ERROR_TRANSIENT || !reader->in_snapshot ||
	    !end_part(snapshot, reader, &ending))
		copy_reader_close(reader);
	return false;
}

bool snapshot_read_part(
    struct snapshot *base, size_t reader_number, size_t part_number, struct batch *batch, struct error *err)
{
	struct mysql_snapshot *snapshot = container_of(base, struct mysql_snapshot, snapshot);
	struct copy_reader *reader = &snapshot->readers[reader_number];
	const struct copied_part *part = &snapshot->parts.items[part_number];
	struct row_copier copier = { part->table->table, batch, NULL };
	if (!reader->streaming && !start_part(snapshot, reader, part, err))
		return fail_part(snapshot, reader, part->table, reader->streaming, err);
	if (!mysql_stream_rows(reader->sql, copy_row, &copier, &batch->last, err))
		return fail_part(snapshot, reader, part->table, false, err);
	if (copier.not_boolean == NULL)
		return !batch->last || end_part(snapshot, reader, err);
	error_set(err, ERROR_TABLE, "column \"%s\" is read as a boolean, but holds neither 0 nor 1",
	    copier.not_boolean->name);
	error_hint(
	    err, "Set the source's option treat-tinyint1-as-boolean.enabled or int_type_narrowing to false.");
	return fail_part(snapshot, reader, part->table, !batch->last, err);
}

/*
 * A user may not see other sessions. But whoever waits for a table that we hold makes every new reader of it wait
 * too, so a SELECT of no rows that times out tells of them.
 */
static bool is_waited_for(struct sql *sql, const struct copy_reader *reader, struct error *err)
{
	struct buf probes = { 0 };
	bool blocked = reader->held.count > 0;
	for (size_t i = 0; i < reader->held.count; i++)
		buf_printf(&probes, "SELECT 1 FROM %s LIMIT 0;", reader->held.items[i]->name);
	for (int probe = 0; blocked && probe < PROBES; probe++)
		blocked = !sql_run(sql, buf_slice(&probes), err) &&
		    (sql->code == ERROR_MYSQL_TIMEOUT || sql->code == ERROR_MARIADB_TIMEOUT ||
		        sql->code == ERROR_LOCK_TIMEOUT);
	buf_free(&probes);
	return blocked;
}

static void watch_reader(struct sql *sql, struct copy_reader *reader, struct error *err)
{
	uint64_t session = reader->session;
	const struct copied_table *first = reader->held.count > 0 ? reader->held.items[0] : NULL;
	if (reader->gave_way || !is_waited_for(sql, reader, err) || reader->session != session ||
	    reader->held.count == 0 || reader->held.items[0] != first)
		return;
	log_info("copy gives way to a statement that waits table=%s",
	    reader->held.items[reader->held.count - 1]->table->path);
	reader->gave_way = true;
	shutdown(mysql_socket_of(reader->sql), SHUT_RDWR);
	sql_runf(sql, err, "KILL %" PRIu64, session);
}

void snapshot_watch(void *arg)
{
	struct mysql_snapshot *snapshot = arg;
	struct sql *sql = NULL;
	for (struct error err; task_sleep(WATCH_MS, &err);) {
		err.class = ERROR_AGAIN;
		if (sql == NULL &&
		    (sql = server_connect(&snapshot->home->config.address, PROBE_PATIENCE_S, &err)) != NULL)
			sql_runf(sql, &err,
			    sql->engine == ENGINE_MARIADB ? "SET max_statement_time = %d / 1000"
			                                  : "SET max_execution_time = %d",
			    PROBE_MS);
		for (size_t i = 0; sql != NULL && i < snapshot->snapshot.readers; i++)
			watch_reader(sql, &snapshot->readers[i], &err);
		if (sql != NULL && err.class == ERROR_TRANSIENT && !sql_run(sql, SLICE("DO 0"), &err)) {
			sql_close(sql);
			sql = NULL;
		}
	}
	sql_close(sql);
}
