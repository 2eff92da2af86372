/* The PostgreSQL dialect: its session and its DDL. */
#include "lib/postgres.h"

#include "lib/log.h"
#include "sinks/jdbc/postgres.h"

#include <inttypes.h>
#include <stdint.h>

static bool lost_a_race(const struct sql *sql)
{
	static const char *const states[] = { "23505", "42P04", "42P06", "42P07", "42710", "XX000" };
	for (size_t i = 0; i < COUNT(states); i++)
		if (strcmp(sql->sqlstate, states[i]) == 0)
			return true;
	return false;
}

struct sql *postgres_connect_beside(const struct place *place, struct error *err)
{
	struct sql_address address = place->address;
	const char *choices[] = { place->url_database, "postgres", "template1" };
	struct sql *sql = NULL;
	char state[6] = SQLSTATE_NO_DATABASE;
	for (size_t i = 0; sql == NULL && i < COUNT(choices) && text_equal(state, SQLSTATE_NO_DATABASE); i++)
		if ((address.database = choices[i]) != NULL)
			sql = postgres_open(&address, POSTGRES_PLAIN, state, err);
	return sql;
}

static bool create_database(const struct place *place, struct error *err)
{
	struct arena arena = { 0 };
	struct sql *sql = postgres_connect_beside(place, err);
	if (sql == NULL)
		return false;
	const char *name = sql_name(&arena, ENGINE_POSTGRES, place->address.database);
	bool ok = sql_runf(sql, err, "CREATE DATABASE %s TEMPLATE template0 ENCODING 'UTF8'", name);
	if (!ok && text_equal(sql->sqlstate, "22023")) /* the server's own locale is for another encoding */
		ok = sql_runf(sql, err, "CREATE DATABASE %s TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'", name);
	if (ok)
		log_info("database created name=%s", place->address.database);
	ok = ok || lost_a_race(sql);
	if (!ok && text_equal(sql->sqlstate, "42501"))
		error_hint(err, "Run: CREATE DATABASE %s OWNER %s", name,
		    sql_name(&arena, ENGINE_POSTGRES, place->address.user ? place->address.user : "USER"));
	sql_close(sql);
	arena_free(&arena);
	return ok;
}

/*
 * Most of what scattered changes write to the WAL is whole pages, and to compress one costs less than to write it.
 * That takes a superuser, and a server that has LZ4 and no choice of its own. An index on under 256 MB is built
 * faster alone than by workers, which would only take the cores of the other loads.
 */
static bool tune_session(struct sql *sql, struct error *err)
{
	return sql_run(sql,
	    SLICE(
	        "SET lock_timeout = '60s'; SET jit = off; SET check_function_bodies = off;"
	        "SELECT set_config(name, CASE WHEN floor IS NULL THEN 'lz4' ELSE greatest(setting::bigint, "
	        "floor)::text END, false) "
	        "FROM pg_settings JOIN (VALUES ('maintenance_work_mem', 131072), ('work_mem', 32768), "
	        "('temp_buffers', 8192), "
	        "('min_parallel_table_scan_size', 32768), ('wal_compression', NULL)) f (name, floor) USING (name) "
	        "WHERE floor > 0 OR (source = 'default' AND 'lz4' = ANY (enumvals) AND "
	        "current_setting('is_superuser')::bool)"),
	    err);
}

static bool connect_to(struct jdbc_dest *dest, bool create, struct error *err)
{
	char state[6];
	dest->sql = postgres_open(&dest->place->address, POSTGRES_PLAIN, state, err);
	if (dest->sql == NULL && text_equal(state, SQLSTATE_NO_DATABASE)) {
		if (!create)
			return true;
		if (create_database(dest->place, err))
			dest->sql = postgres_connect(&dest->place->address, err);
	}
	return dest->sql != NULL && tune_session(dest->sql, err);
}

/* Outside any transaction, so that other destinations neither wait for it nor lose it to a rollback. */
static bool run_aside(struct jdbc_dest *dest, const char *statements, struct error *err)
{
	struct sql *own = NULL, *sql = dest->sql;
	if (dest->in_transaction && (sql = own = postgres_connect(&dest->place->address, err)) == NULL)
		return false;
	bool ok = sql_run(sql, slice_of(statements), err);
	for (int tries = 0; !ok && tries < 3 && err->class == ERROR_PERMANENT && lost_a_race(sql); tries++)
		ok = sql_run(sql, slice_of(statements), err);
	sql_close(own);
	return ok;
}

static bool make_space(struct jdbc_dest *dest, const char *space, struct error *err)
{
	struct arena arena = { 0 };
	struct buf text = { 0 };
	struct sql_rows rows;
	buf_printf(
	    &text, "SELECT 1 FROM pg_namespace WHERE nspname = %s", sql_literal(&arena, ENGINE_POSTGRES, space));
	bool ok = wire_query(dest, NULL, &text, &rows, &arena, err) &&
	    (rows.count > 0 ||
	        run_aside(dest,
	            arena_printf(
	                &arena, "CREATE SCHEMA IF NOT EXISTS %s", sql_name(&arena, ENGINE_POSTGRES, space)),
	            err));
	arena_free(&arena);
	return ok;
}

static bool make_types(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err)
{
	for (size_t i = 0; i < sink->base.table->column_count; i++) {
		const char *setup = sink->columns[i].native ? sink->columns[i].source->native_setup : NULL;
		if (setup != NULL && !run_aside(dest, setup, err))
			return wire_blame(dest, sink, err);
	}
	return true;
}

/* Whoever writes under a claim holds an advisory lock, by which the next claim finds its session. */
enum { LOCK_CLASS = 1937006964 };

static int lock_number(const struct jdbc_dest *dest)
{
	return (int)(hash_bytes(dest->owner, strlen(dest->owner), 0) & INT32_MAX);
}

static bool evict(struct jdbc_dest *dest, struct error *err)
{
	return sql_runf(dest->sql, err,
	    "SELECT pg_terminate_backend(l.pid) FROM pg_locks l JOIN pg_stat_activity a USING (pid) "
	    "WHERE locktype = 'advisory' AND classid = %d AND objid = %d AND objsubid = 2 "
	    "AND l.pid <> pg_backend_pid() AND a.datname = current_database() AND a.usename = session_user",
	    LOCK_CLASS, lock_number(dest));
}

static bool enlist(struct jdbc_dest *dest, struct error *err)
{
	return sql_runf(
	    dest->sql, err, "SELECT pg_try_advisory_lock_shared(%d, %d)", LOCK_CLASS, lock_number(dest));
}

static void add_column(struct buf *out, const struct jdbc_sink *sink, size_t index, const char *preset)
{
	const struct jdbc_column *column = &sink->columns[index];
	buf_printf(out, "%s %s%s%s%s", column->quoted, column->type, preset ? " DEFAULT " : "",
	    preset ? preset : "", column->not_null ? " NOT NULL" : "");
}

static bool is_storage_parameter(const char *name)
{
	return text_equal(name, "fillfactor") || text_equal(name, "parallel_workers") ||
	    text_equal(name, "toast_tuple_target") || strncmp(name, "autovacuum_", 11) == 0 ||
	    strncmp(name, "toast.", 6) == 0 || strncmp(name, "vacuum_", 7) == 0;
}

static void add_comment(struct buf *out, const char *table, const char *column, const char *comment)
{
	buf_printf(out, "COMMENT ON %s %s%s%s IS ", column ? "COLUMN" : "TABLE", table, column ? "." : "",
	    column ? column : "");
	sql_add_literal(out, ENGINE_POSTGRES, slice_of(comment ? comment : ""));
	buf_char(out, ';');
}

static void add_table_tail(struct buf *out, const struct jdbc_sink *sink, const char *name)
{
	const struct table *table = sink->base.table;
	struct buf options = { 0 };
	ddl_add_options(&options, sink, is_storage_parameter);
	if (options.len > 0)
		buf_printf(out, " WITH (%s)", buf_string(&options));
	buf_free(&options);
	buf_char(out, ';');
	if (table->partition_keys.count > 0)
		ddl_report_unused(sink, "partition-keys");
	if (table->comment != NULL)
		add_comment(out, name, NULL, table->comment);
	for (size_t i = 0; i < table->column_count; i++)
		if (table->columns[i].comment != NULL)
			add_comment(out, name, sink->columns[i].quoted, table->columns[i].comment);
}

/* The one that is likely to tell most rows apart. */
static struct key longest_column(const struct jdbc_sink *sink, struct key key)
{
	uint16_t *longest = key.columns;
	for (uint16_t *at = key.columns; at < key.columns + key.count; at++)
		if (sink->columns[*longest].key_bytes != 0 &&
		    (sink->columns[*at].key_bytes == 0 ||
		        sink->columns[*at].key_bytes > sink->columns[*longest].key_bytes))
			longest = at;
	return (struct key){ longest, 1 };
}

/* A B-tree refuses long values, and a hash index takes any; but only of one column. */
static void add_indexes(struct buf *out, const struct jdbc_sink *sink, const char *table,
    const struct table_index *indexes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct table_index index = indexes[i];
		if (index.native == NULL && !postgres_fits_index(sink, &index.key, false))
			index.key = key_covers(&index.key, &sink->key) ? longest_column(sink, index.key)
			                                               : (struct key){ index.key.columns, 1 };
		ddl_add_index(
		    out, sink, table, &index, postgres_fits_index(sink, &index.key, false) ? "" : "USING hash ");
	}
}

static void add_primary_key(struct buf *out, const struct jdbc_sink *sink)
{
	buf_text(out, "CONSTRAINT ");
	add_index_name(out, sink, "pkey");
	buf_text(out, " PRIMARY KEY (");
	add_names(out, sink, &sink->key, "");
	buf_char(out, ')');
}

static void add_inspection(struct buf *out, const struct jdbc_sink *sink)
{
	buf_text(
	    out, "WITH r AS (SELECT oid, reltype, relacl, relrowsecurity FROM pg_class WHERE oid = to_regclass(");
	sql_add_literal(out, ENGINE_POSTGRES, slice_of(sink->full));
	buf_text(out,
	    ")) SELECT 'c', attname::text, CASE WHEN atttypid IN (20, 21, 23) THEN 0 "
	    "WHEN atttypid = 1700 AND atttypmod >= 4 THEN (atttypmod - 4) & 1023 "
	    "WHEN atttypid IN (1083, 1114, 1184, 1266) THEN CASE WHEN atttypmod < 0 THEN 6 ELSE atttypmod END "
	    "END::text, "
	    "CASE WHEN attgenerated <> '' THEN 'g' WHEN format_type(atttypid, NULL) LIKE '%[]' THEN 'a' END "
	    "FROM r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped "
	    "UNION ALL SELECT 'u', indexrelid::text, CASE WHEN indpred IS NULL AND indimmediate AND indisunique "
	    "AND indisvalid "
	    "THEN (SELECT attname::text FROM pg_attribute WHERE attrelid = r.oid AND attnum = indkey[part]) END, "
	    "NULL "
	    "FROM r JOIN pg_index ON indrelid = r.oid AND (indisunique OR indisexclusion), generate_series(0, "
	    "indnkeyatts - 1) part "
	    "UNION ALL SELECT 'd', NULL, NULL, NULL FROM r WHERE relacl IS NOT NULL OR relrowsecurity OR EXISTS "
	    "(SELECT 1 "
	    "FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = r.oid AND classid NOT IN "
	    "('pg_class'::regclass, 'pg_type'::regclass, 'pg_constraint'::regclass, 'pg_attrdef'::regclass)) OR "
	    "EXISTS (SELECT 1 "
	    "FROM pg_depend WHERE refclassid = 'pg_type'::regclass AND refobjid = r.reltype AND deptype = 'n') OR "
	    "EXISTS (SELECT 1 "
	    "FROM pg_inherits WHERE r.oid IN (inhrelid, inhparent))");
}

static void add_presence_test(struct buf *out, const struct jdbc_sink *sink)
{
	buf_text(out, "SELECT 1 WHERE to_regclass(");
	sql_add_literal(out, ENGINE_POSTGRES, slice_of(sink->full));
	buf_text(out, ") IS NOT NULL");
}

/* Foreign keys are triggers too, on both their tables. */
static void add_linked_search(struct buf *out, const char *space)
{
	buf_text(out,
	    "SELECT DISTINCT relname FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid JOIN pg_namespace n "
	    "ON n.oid = relnamespace WHERE tgenabled IN ('O', 'A') AND nspname = ");
	sql_add_literal(out, ENGINE_POSTGRES, slice_of(space));
}

static bool drop_index(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct table_index *index, struct error *err)
{
	struct buf text = { 0 };
	buf_text(&text, "DROP INDEX IF EXISTS ");
	sql_add_name(&text, ENGINE_POSTGRES, sink->space);
	buf_char(&text, '.');
	add_index_name(&text, sink, index->name);
	return wire_define_all(dest, sink, &text, err);
}

static void add_set_default(struct buf *out, struct jdbc_sink *sink, size_t column)
{
	const char *preset = ddl_preset(sink, column);
	buf_printf(out, "ALTER TABLE %s ALTER %s %s%s;", sink->full, sink->columns[column].quoted,
	    preset ? "SET DEFAULT " : "DROP DEFAULT", preset ? preset : "");
}

static void add_new_column(struct buf *out, struct jdbc_sink *sink, size_t index)
{
	const struct jdbc_column *column = &sink->columns[index];
	const char *fill = value_literal(sink, index, column->source->fill);
	buf_printf(out, "ALTER TABLE %s ADD %s %s", sink->full, column->quoted, column->type);
	if (fill != NULL)
		buf_printf(out, " DEFAULT %s%s", fill, column->not_null ? " NOT NULL" : "");
	buf_char(out, ';');
	add_set_default(out, sink, index);
}

/* A user's type that the source has renamed is made anew here, and has no cast from its former self. */
static bool is_own_type(const struct jdbc_column *column)
{
	return column->native && column->source->native_setup != NULL;
}

static void add_column_change(struct buf *out, const struct alteration *change, size_t index)
{
	struct jdbc_sink *sink = change->new;
	size_t from = (size_t)change->from[index];
	const struct jdbc_column *column = &sink->columns[index], *old = &change->old->columns[from];
	bool retypes = alter_retypes(change, index);
	bool resets = change->ours && !column->source->counts &&
	    (retypes || !text_equal(ddl_preset(change->old, from), ddl_preset(sink, index)));
	if (retypes && resets)
		buf_printf(out, "ALTER TABLE %s ALTER %s DROP DEFAULT;", sink->full, column->quoted);
	if (retypes) {
		buf_printf(out, "ALTER TABLE %s ALTER %s TYPE %s", sink->full, column->quoted, column->type);
		if (change->by_name && change->ours &&
		    !(sink->load_flags & LOAD_ADDS)) /* then it is empty, and the two types may have no cast */
			buf_text(out, " USING NULL");
		else if (column->source->type.kind != old->source->type.kind || is_own_type(column))
			buf_printf(out, " USING %s%s::%.*s", column->quoted, is_own_type(column) ? "::text" : "",
			    (int)(strstr(column->type, " COLLATE ")
			            ? strstr(column->type, " COLLATE ") - column->type
			            : INT32_MAX),
			    column->type);
		buf_char(out, ';');
	}
	if (resets)
		add_set_default(out, sink, index);
	if (old->not_null != column->not_null && (change->ours || old->not_null))
		buf_printf(out, "ALTER TABLE %s ALTER %s %s NOT NULL;", sink->full, column->quoted,
		    old->not_null ? "DROP" : "SET");
	if (change->ours && !text_equal(old->source->comment, column->source->comment))
		add_comment(out, sink->full, column->quoted, column->source->comment);
}

static bool alter(struct jdbc_dest *dest, const struct alteration *change, struct error *err)
{
	struct jdbc_sink *sink = change->new;
	struct buf text = { 0 };
	if (change->key_changes && change->old->keyed) {
		buf_printf(&text, "ALTER TABLE %s DROP CONSTRAINT IF EXISTS ", sink->full);
		add_index_name(&text, sink, "pkey");
		buf_char(&text, ';');
	}
	alter_add_drops_and_renames(&text, change, false);
	for (size_t i = 0; i < sink->base.table->column_count; i++) {
		if (change->from[i] == COLUMN_ADDED)
			add_new_column(&text, sink, i);
		else if (change->from[i] >= 0)
			add_column_change(&text, change, i);
	}
	if (change->ours && !text_equal(change->old->base.table->comment, sink->base.table->comment))
		add_comment(&text, sink->full, NULL, sink->base.table->comment);
	if (change->key_changes && sink->keyed) {
		buf_printf(&text, "ALTER TABLE %s ADD ", sink->full);
		add_primary_key(&text, sink);
	}
	return wire_define_all(dest, sink, &text, err);
}

static bool rename_tables(struct jdbc_dest *dest, const struct rename *renames, size_t count, struct error *err)
{
	struct arena arena = { 0 };
	bool ok = true;
	for (const struct rename *at = renames; ok && at < renames + count; at++) {
		if (!text_equal(at->from_space, at->to_space))
			ok = wire_define(dest, at->sink, err, "ALTER TABLE %s SET SCHEMA %s",
			    name_qualified(dest->dialect, at->from_space, at->from, &arena),
			    sql_name(&arena, ENGINE_POSTGRES, at->to_space));
		ok = ok &&
		    wire_define(dest, at->sink, err, "ALTER TABLE %s RENAME TO %s",
		        name_qualified(dest->dialect, at->to_space, at->from, &arena),
		        sql_name(&arena, ENGINE_POSTGRES, at->to));
	}
	arena_free(&arena);
	return ok;
}

static bool find_sequence(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct jdbc_column *column,
    const char **name, struct arena *arena, struct error *err)
{
	struct buf text = { 0 };
	struct sql_rows rows;
	buf_printf(&text, "SELECT pg_get_serial_sequence(%s, %s)", sql_literal(arena, ENGINE_POSTGRES, sink->full),
	    sql_literal(arena, ENGINE_POSTGRES, column->name));
	if (!wire_query(dest, sink, &text, &rows, arena, err))
		return false;
	*name = sql_cell(&rows, 0, 0);
	if (*name != NULL || tenure_of(sink) != TENURE_MADE)
		return true;
	tag_choose(sink, sink);
	buf_printf(&text, "%s.", sql_name(arena, ENGINE_POSTGRES, sink->space));
	add_index_name(&text, sink, arena_printf(arena, "%s_seq%" PRIu32, column->name, column->source->id));
	*name = arena_strdup(arena, buf_string(&text));
	buf_free(&text);
	return wire_define(dest, sink, err,
	    "CREATE SEQUENCE %s OWNED BY %s.%s; ALTER TABLE %s ALTER %s SET DEFAULT nextval(%s)", *name, sink->full,
	    column->quoted, sink->full, column->quoted, sql_literal(arena, ENGINE_POSTGRES, *name));
}

/* A table of ours gets its sequence only here, since nothing draws on it before. */
static bool level(struct jdbc_dest *dest, struct jdbc_sink *sink, size_t column, int64_t next, struct error *err)
{
	struct arena arena = { 0 };
	const char *sequence;
	bool ok = find_sequence(dest, sink, &sink->columns[column], &sequence, &arena, err);
	if (ok && sequence != NULL)
		ok = wire_run(dest, sink, err,
		    "SELECT setval(%s, %" PRId64 ", false) FROM %s WHERE last_value + is_called::int < %" PRId64,
		    sql_literal(&arena, ENGINE_POSTGRES, sequence), next, sequence, next);
	arena_free(&arena);
	return ok;
}

/* Only a superuser, or one who was granted the setting, can turn them off; others can defer some. */
static bool check_foreign_keys(struct jdbc_dest *dest, struct jdbc_sink *sink, bool on, struct error *err)
{
	struct arena arena = { 0 };
	const char *table = sql_literal(&arena, ENGINE_POSTGRES, sink->full);
	const char *body = arena_printf(&arena,
	    "BEGIN IF EXISTS (SELECT 1 FROM pg_constraint WHERE contype = 'f' AND %s::regclass IN (conrelid, "
	    "confrelid)) THEN "
	    "SET LOCAL session_replication_role = %s; END IF; "
	    "EXCEPTION WHEN insufficient_privilege THEN SET CONSTRAINTS ALL DEFERRED; END",
	    table, on ? "DEFAULT" : "replica");
	bool ok = wire_run(dest, sink, err, "DO %s", sql_literal(&arena, ENGINE_POSTGRES, body));
	arena_free(&arena);
	return ok;
}

static bool can_spell(const char *name, bool column)
{
	static const char *const system_columns[] = { "tableoid", "xmin", "cmin", "xmax", "cmax", "ctid" };
	for (size_t i = 0; column && i < COUNT(system_columns); i++)
		if (strcmp(name, system_columns[i]) == 0)
			return false;
	return true;
}

static void add_value(struct jdbc_dest *dest, const struct jdbc_column *column, struct value value)
{
	postgres_add_literal(&dest->filling->text, column->form, value_slice(value));
}

static void add_quoting(struct buf *out, const struct jdbc_column *column)
{
	buf_printf(out, "quote_nullable(%s)", column->quoted);
}

const struct dialect postgres_dialect = {
	.engine = ENGINE_POSTGRES,
	.begin = "BEGIN ISOLATION LEVEL READ COMMITTED",
	.keys_last = true,
	.most_rows = 1000,
	.most_keys = 500,
	.deferral_saves_ns = 2000,
	.name_bytes = 63,
	.name_characters = 63,
	.can_spell = can_spell,
	.connect = connect_to,
	.send = parcel_send_text,
	.make_space = make_space,
	.evict = evict,
	.enlist = enlist,
	.check_grants = postgres_check_grants,
	.marks_search =
	    "SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relname = "
	    "'st_agent_marks' AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')",
	.marks_columns =
	    "(owner text, key text, value text NOT NULL, claim_epoch bigint NOT NULL, PRIMARY KEY (owner, key))",
	.map_columns = postgres_map_columns,
	.fits_index = postgres_fits_index,
	.add_column = add_column,
	.add_table_tail = add_table_tail,
	.add_indexes = add_indexes,
	.add_primary_key = add_primary_key,
	.make_types = make_types,
	.add_inspection = add_inspection,
	.add_presence_test = add_presence_test,
	.add_linked_search = add_linked_search,
	.drop_index = drop_index,
	.alter = alter,
	.rename = rename_tables,
	.level = level,
	.check_foreign_keys = check_foreign_keys,
	.add_literal = postgres_add_literal,
	.add_value = add_value,
	.add_quoting = add_quoting,
	.insert_words = "OVERRIDING SYSTEM VALUE ",
	.apply = postgres_apply,
	.write_packed = postgres_copy_packed,
	.settle = postgres_settle,
};
