/* The dialect of MySQL and MariaDB: its session and its DDL. */
#include "sinks/jdbc/mysql.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdint.h>
#include <strings.h>

enum {
	ER_BAD_DB = 1049,
	ER_CANT_DROP = 1091,
};

static bool read_limits(struct jdbc_dest *dest, struct arena *arena, struct error *err)
{
	struct sql_rows rows;
	if (!sql_queryf(dest->sql, &rows, arena, err,
	        "SET sql_mode = "
	        "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION', "
	        "lock_wait_timeout = 60, wait_timeout = 2147483, sql_safe_updates = 0;"
	        "SELECT @@max_allowed_packet, @@local_infile, @@lower_case_table_names, @@binlog_format"))
		return false;
	dest->max_packet = strtoull(sql_cell(&rows, 0, 0), NULL, 10);
	dest->load_data = text_equal(sql_cell(&rows, 0, 1), "1");
	dest->folds_names = !text_equal(sql_cell(&rows, 0, 2), "0");
	/* No gap locks, over which two writers of one table would deadlock. */
	dest->base.can_relay = !text_equal(sql_cell(&rows, 0, 3), "STATEMENT");
	return !dest->base.can_relay ||
	    sql_runf(dest->sql, err, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
}

/*
 * A cluster limits the size of a transaction, and holds all of it in memory on every member. And a second
 * connection may reach a member that has yet to see what the first has committed.
 */
static bool heed_cluster(struct jdbc_dest *dest, struct arena *arena, struct error *err)
{
	struct sql_rows rows;
	bool ok = sql_queryf(dest->sql, &rows, arena, err,
	    "SHOW VARIABLES WHERE variable_name IN ('group_replication_group_name', 'wsrep_on') AND value NOT IN "
	    "('', 'OFF')");
	dest->base.can_defer &= rows.count == 0;
	dest->base.can_relay &= rows.count == 0;
	return ok;
}

/*
 * In strict mode InnoDB refuses a table whose longest row could overflow a page, as that of 200 text columns could.
 * Without, it refuses only such a row. MySQL asks a privilege for this, which a user may lack.
 */
static bool allow_wide_tables(struct jdbc_dest *dest, struct error *err)
{
	return sql_runf(dest->sql, err, "SET innodb_strict_mode = 0") || err->class == ERROR_PERMANENT;
}

/* With the default of 1 MB, the sort for an index goes through many passes on the disk. */
static bool widen_index_sorts(struct jdbc_dest *dest, struct error *err)
{
	return dest->sql->engine != ENGINE_MYSQL || dest->sql->version < 80027 ||
	    sql_runf(dest->sql, err, "SET innodb_ddl_buffer_size = GREATEST(@@innodb_ddl_buffer_size, 67108864)") ||
	    err->class == ERROR_PERMANENT;
}

/* The URL's database need not exist yet. */
static bool connect_to(struct jdbc_dest *dest, bool create UNUSED, struct error *err)
{
	struct arena arena = { 0 };
	const char *database = dest->place->url_database;
	dest->sql = mysql_open_connection(&dest->place->address, err);
	bool ok = dest->sql != NULL && read_limits(dest, &arena, err) && heed_cluster(dest, &arena, err) &&
	    allow_wide_tables(dest, err) && widen_index_sorts(dest, err) &&
	    (database == NULL || sql_runf(dest->sql, err, "USE %s", sql_name(&arena, ENGINE_MYSQL, database)) ||
	        dest->sql->code == ER_BAD_DB);
	arena_free(&arena);
	return ok;
}

static bool make_space(struct jdbc_dest *dest, const char *space, struct error *err)
{
	struct arena arena = { 0 };
	struct buf text = { 0 };
	struct sql_rows rows;
	buf_printf(&text, "SELECT 1 FROM information_schema.schemata WHERE schema_name = %s",
	    sql_literal(&arena, ENGINE_MYSQL, space));
	bool ok = wire_query(dest, NULL, &text, &rows, &arena, err) &&
	    (rows.count > 0 ||
	        wire_define(dest, NULL, err, "CREATE DATABASE IF NOT EXISTS %s CHARACTER SET utf8mb4",
	            sql_name(&arena, ENGINE_MYSQL, space)));
	arena_free(&arena);
	return ok;
}

/* Whoever writes under a claim holds one of two named locks, by which the next claim finds its session. */
static const char *lock_name(const struct jdbc_dest *dest, bool second, struct arena *arena)
{
	uint64_t hash = hash_bytes(
	    dest->owner, strlen(dest->owner), hash_bytes(dest->marks_table, strlen(dest->marks_table), 0));
	return arena_printf(arena, "'st_agent_%" PRIx64 "%s'", hash, second ? "_2" : "");
}

static bool evict(struct jdbc_dest *dest, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows holders;
	bool ok = sql_queryf(dest->sql, &holders, &arena, err,
	    "SELECT NULLIF(IS_USED_LOCK(%s), CONNECTION_ID()), IS_USED_LOCK(%s)", lock_name(dest, false, &arena),
	    lock_name(dest, true, &arena));
	/* One may have gone by now, or be another user's; the epoch fences it off all the same. */
	for (size_t i = 0; ok && i < holders.columns; i++)
		ok = sql_cell(&holders, 0, i) == NULL ||
		    sql_runf(dest->sql, err, "KILL %llu", strtoull(sql_cell(&holders, 0, i), NULL, 10)) ||
		    err->class == ERROR_PERMANENT;
	arena_free(&arena);
	return ok;
}

static bool enlist(struct jdbc_dest *dest, struct error *err)
{
	struct arena arena = { 0 };
	bool ok = sql_runf(dest->sql, err, "DO GET_LOCK(%s, 5)", lock_name(dest, dest->base.is_second, &arena));
	arena_free(&arena);
	return ok;
}

static bool counts_here(const struct jdbc_sink *sink, size_t column)
{
	const struct column *source = sink->columns[column].source;
	return source->counts && source->type.kind == TYPE_INTEGER && sink->keyed && sink->key.columns[0] == column;
}

static void add_comment(struct buf *out, const char *comment)
{
	enum { LONGEST_COMMENT = 1024 };
	size_t len = strnlen(comment, LONGEST_COMMENT);
	while ((comment[len] & 0xc0) == 0x80)
		len--;
	buf_text(out, " COMMENT ");
	/* A comment is kept in a character set of three bytes. */
	size_t start = out->len;
	sql_add_literal(out, ENGINE_MYSQL, (struct slice){ comment, len });
	for (size_t i = start; i < out->len; i++)
		if ((unsigned char)out->ptr[i] >= 0xf0)
			memset(out->ptr + i, '?', MIN((size_t)4, out->len - 1 - i));
}

static void add_column(struct buf *out, const struct jdbc_sink *sink, size_t index, const char *preset)
{
	const struct jdbc_column *column = &sink->columns[index];
	bool is_long = column->key_bytes == 0 || column->key_bytes == SIZE_MAX;
	buf_printf(out, "%s %s%s", column->quoted, column->type, column->not_null ? " NOT NULL" : " NULL");
	if (counts_here(sink, index))
		buf_text(out, " AUTO_INCREMENT");
	else if (preset != NULL) /* a long type takes a default only as an expression */
		buf_printf(out, is_long && preset[0] != '(' ? " DEFAULT (%s)" : " DEFAULT %s", preset);
	if (column->source->comment != NULL)
		add_comment(out, column->source->comment);
}

static bool is_table_option(const char *name)
{
	static const char *const names[] = { "row_format", "key_block_size", "avg_row_length", "max_rows",
		"min_rows", "stats_auto_recalc", "stats_persistent", "stats_sample_pages" };
	for (size_t i = 0; i < COUNT(names); i++)
		if (strcasecmp(name, names[i]) == 0)
			return true;
	return false;
}

/* Every unique key must hold the columns that a table is partitioned by. */
static bool can_partition(const struct jdbc_sink *sink, const struct key *key)
{
	bool can = mysql_fits_index(sink, key, false) && (!sink->keyed || key_covers(&sink->key, key));
	for (size_t i = 0; i < sink->index_count; i++)
		can &= !sink->indexes[i].unique || key_covers(&sink->indexes[i].key, key);
	return can;
}

static void add_partitions(struct buf *out, const struct jdbc_sink *sink)
{
	struct names names = sink->base.table->partition_keys;
	struct key key = { xcalloc(names.count, sizeof(uint16_t)), 0 };
	for (int column; key.count < names.count &&
	     (column = table_find_column(sink->base.table, names.items[key.count])) >= 0;)
		key.columns[key.count++] = (uint16_t)column;
	if (key.count == names.count && can_partition(sink, &key)) {
		buf_text(out, " PARTITION BY KEY (");
		add_names(out, sink, &key, "");
		buf_text(out, ") PARTITIONS 8");
	} else {
		ddl_report_unused(sink, "partition-keys");
	}
	free(key.columns);
}

static void add_table_tail(struct buf *out, const struct jdbc_sink *sink, const char *name UNUSED)
{
	const struct table *table = sink->base.table;
	struct buf options = { 0 };
	buf_text(&options, " ENGINE = InnoDB, CHARACTER SET = utf8mb4");
	ddl_add_options(&options, sink, is_table_option);
	buf_add(out, options.ptr, options.len);
	buf_free(&options);
	if (table->comment != NULL)
		add_comment(out, table->comment);
	if (table->partition_keys.count > 0)
		add_partitions(out, sink);
	buf_char(out, ';');
}

static void add_own_index_name(struct buf *out, const char *name)
{
	struct arena arena = { 0 };
	sql_add_name(out, ENGINE_MYSQL,
	    strcasecmp(name, "primary") ? name_spelled(&mysql_dialect, name, &arena) : "primary_");
	arena_free(&arena);
}

/* Where whole values do not fit, each long column gets an equal share of the key as its prefix. */
static void add_index_parts(struct buf *out, const struct jdbc_sink *sink, const struct table_index *index)
{
	size_t count = MIN(index->key.count, (size_t)16), share = MIN(LONGEST_KEY / count, (size_t)2048);
	bool whole = mysql_fits_index(sink, &index->key, false);
	for (size_t i = 0; i < count; i++) {
		const struct jdbc_column *column = &sink->columns[index->key.columns[i]];
		buf_printf(out, "%s%s", i ? ", " : " (", column->quoted);
		if (!whole && (column->key_bytes == 0 || column->key_bytes > share))
			buf_printf(out, "(%zu)",
			    strncasecmp(column->type, "tiny", 4) == 0 ? MIN(share / 4, (size_t)63) : share / 4);
		buf_text(out, index->descending >> i & 1 ? " DESC" : "");
	}
	buf_char(out, ')');
}

static void add_indexes(struct buf *out, const struct jdbc_sink *sink, const char *table,
    const struct table_index *indexes, size_t count)
{
	buf_printf(out, "ALTER TABLE %s", table);
	for (const struct table_index *index = indexes; index < indexes + count; index++) {
		const char *kind = index->native ? index->native : index->unique ? "UNIQUE KEY " : "KEY ";
		size_t words = strcspn(kind, "(");
		buf_printf(out, "%s ADD %.*s", index > indexes ? "," : "", (int)words, kind);
		add_own_index_name(out, index->name);
		if (index->native != NULL)
			buf_printf(out, " %s", kind + words);
		else
			add_index_parts(out, sink, index);
	}
	buf_char(out, ';');
}

static void add_primary_key(struct buf *out, const struct jdbc_sink *sink)
{
	buf_text(out, "PRIMARY KEY (");
	add_names(out, sink, &sink->key, "");
	buf_char(out, ')');
}

static const char *catalog_condition(const struct jdbc_sink *sink, struct arena *arena)
{
	return arena_printf(arena, "table_schema = %s AND table_name = %s",
	    sql_literal(arena, ENGINE_MYSQL, sink->space), sql_literal(arena, ENGINE_MYSQL, sink->name));
}

static void add_presence_test(struct buf *out, const struct jdbc_sink *sink)
{
	struct arena arena = { 0 };
	buf_printf(out, "SELECT 1 FROM information_schema.tables WHERE %s", catalog_condition(sink, &arena));
	arena_free(&arena);
}

static void add_inspection(struct buf *out, const struct jdbc_sink *sink)
{
	struct arena arena = { 0 };
	const char *where = catalog_condition(sink, &arena);
	buf_printf(out,
	    "SELECT 'c', CAST(column_name AS BINARY), CAST(COALESCE(datetime_precision, numeric_scale) AS BINARY), "
	    "IF(extra LIKE '%%STORED GEN%%' OR extra LIKE '%%VIRTUAL GEN%%', 'g', NULL) FROM "
	    "information_schema.columns WHERE %s "
	    "UNION ALL SELECT 'u', CAST(index_name AS BINARY), CAST(IF(sub_part IS NULL, column_name, NULL) AS "
	    "BINARY), NULL "
	    "FROM information_schema.statistics WHERE %s AND non_unique = 0",
	    where, where);
	arena_free(&arena);
}

static void add_linked_search(struct buf *out, const char *space)
{
	struct arena arena = { 0 };
	const char *name = sql_literal(&arena, ENGINE_MYSQL, space);
	buf_printf(out,
	    "SELECT CAST(event_object_table AS BINARY) FROM information_schema.triggers WHERE event_object_schema "
	    "= %s "
	    "UNION SELECT CAST(IF(side, table_name, referenced_table_name) AS BINARY) FROM "
	    "information_schema.referential_constraints, (SELECT 0 AS side UNION SELECT 1) sides WHERE "
	    "constraint_schema = %s",
	    name, name);
	arena_free(&arena);
}

/* It is not there if it was left out. */
static bool drop_index(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct table_index *index, struct error *err)
{
	struct buf text = { 0 };
	buf_printf(&text, "ALTER TABLE %s DROP KEY ", sink->full);
	add_own_index_name(&text, index->name);
	return wire_define_all(dest, sink, &text, err) ||
	    (err->class == ERROR_TABLE && dest->sql->code == ER_CANT_DROP);
}

static struct buf *clause(struct buf *out, const struct jdbc_sink *sink, const char *words)
{
	if (out->len == 0)
		buf_printf(out, "ALTER TABLE %s ", sink->full);
	else
		buf_text(out, ", ");
	buf_text(out, words);
	return out;
}

static void add_column_change(struct buf *out, const struct alteration *change, size_t index)
{
	struct jdbc_sink *sink = change->new;
	size_t from = (size_t)change->from[index];
	const struct jdbc_column *column = &sink->columns[index], *old = &change->old->columns[from];
	bool restates = alter_retypes(change, index) || (old->not_null && !column->not_null);
	if (change->ours)
		restates = alter_redefines(change, index) ||
		    counts_here(sink, index) != counts_here(change->old, from) ||
		    !text_equal(old->source->comment, column->source->comment);
	if (restates) {
		buf_printf(clause(out, sink, "CHANGE "), "%s ", old->quoted);
		add_column(out, sink, index, ddl_preset(sink, index));
	} else if (!text_equal(old->name, column->name)) {
		buf_printf(clause(out, sink, "RENAME COLUMN "), "%s TO %s", old->quoted, column->quoted);
	}
}

/* A column comes with the value of the older rows as its default, and gets its own in a second statement. */
static void add_new_column(struct buf *first, struct buf *second, struct jdbc_sink *sink, size_t index)
{
	const char *fill = value_literal(sink, index, sink->columns[index].source->fill),
	           *preset = ddl_preset(sink, index);
	add_column(clause(first, sink, "ADD "), sink, index, fill);
	if (!text_equal(fill, preset))
		add_column(clause(second, sink, "MODIFY "), sink, index, preset);
}

static bool alter(struct jdbc_dest *dest, const struct alteration *change, struct error *err)
{
	struct jdbc_sink *old = change->old, *sink = change->new;
	struct buf first = { 0 }, second = { 0 };
	if (change->key_changes && old->keyed)
		clause(&first, sink, "DROP PRIMARY KEY");
	for (size_t i = 0; old != NULL && i < old->base.table->column_count; i++)
		if (change->dropped[i])
			buf_text(clause(&first, sink, "DROP COLUMN "), old->columns[i].quoted);
	for (size_t i = 0; i < sink->base.table->column_count; i++) {
		if (change->from[i] == COLUMN_ADDED)
			add_new_column(&first, &second, sink, i);
		else if (old != NULL && change->from[i] >= 0)
			add_column_change(&first, change, i);
	}
	if (change->key_changes && sink->keyed)
		add_primary_key(clause(&first, sink, "ADD "), sink);
	if (change->ours && !text_equal(old->base.table->comment, sink->base.table->comment))
		add_comment(clause(&first, sink, ""), sink->base.table->comment ? sink->base.table->comment : "");
	if (second.len > 0)
		buf_printf(&first, "; %s", buf_string(&second));
	buf_free(&second);
	return wire_define_all(dest, sink, &first, err);
}

static bool rename_tables(struct jdbc_dest *dest, const struct rename *renames, size_t count, struct error *err)
{
	struct arena arena = { 0 };
	struct buf text = { 0 };
	for (const struct rename *at = renames; at < renames + count; at++)
		buf_printf(&text, "%s %s TO %s", at > renames ? "," : "RENAME TABLE",
		    name_qualified(dest->dialect, at->from_space, at->from, &arena),
		    name_qualified(dest->dialect, at->to_space, at->to, &arena));
	arena_free(&arena);
	if (wire_define_all(dest, NULL, &text, err))
		return true;
	const struct rename *culprit = renames;
	for (const struct rename *at = renames; at < renames + count; at++)
		if (strstr(err->message, at->from) != NULL || strstr(err->message, at->to) != NULL)
			culprit = at;
	return wire_blame(dest, culprit->sink, err);
}

/* The server never sets the counter below what the table holds. */
static bool level(
    struct jdbc_dest *dest, struct jdbc_sink *sink, size_t column UNUSED, int64_t next, struct error *err)
{
	return wire_define(dest, sink, err, "ALTER TABLE %s AUTO_INCREMENT = %" PRId64, sink->full, next);
}

static bool check_foreign_keys(struct jdbc_dest *dest, struct jdbc_sink *sink, bool on, struct error *err)
{
	return wire_run(dest, sink, err, "SET foreign_key_checks = %d", on);
}

static bool can_spell(const char *name, bool column)
{
	size_t file_bytes = 0; /* a table's file is named in ASCII, with five bytes for any other character */
	for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
		if (*at >= 0xf0)
			return false;
		file_bytes += (*at & 0xc0) == 0x80 ? 0 : *at < 0x80 && (isalnum(*at) || *at == '_') ? 1 : 5;
	}
	return !isspace((unsigned char)name[strlen(name) - 1]) && (column || file_bytes <= 250);
}

static void add_quoting(struct buf *out, const struct jdbc_column *column)
{
	if (column->form == FORM_BYTES)
		buf_printf(out, "CONCAT('x''', HEX(%s), '''')", column->quoted);
	else if (column->form == FORM_TEXT || column->form == FORM_ENUM)
		buf_printf(out, "QUOTE(CAST(CONVERT(%s USING utf8mb4) AS BINARY))", column->quoted);
	else
		buf_printf(out, "%s + 0", column->quoted);
}

const struct dialect mysql_dialect = {
	.engine = ENGINE_MYSQL,
	.begin = "BEGIN",
	.ddl_commits = true,
	.most_rows = 100000,
	.most_keys = 900, /* MariaDB turns a list of a thousand into a subquery, and then scans the table */
	.stretch = 4096,
	.deferral_saves_ns = 20000,
	.name_bytes = 147,
	.name_characters = 64,
	.can_spell = can_spell,
	.folds_columns = true,
	.connect = connect_to,
	.send = mysql_send_parcel,
	.make_space = make_space,
	.evict = evict,
	.enlist = enlist,
	.check_grants = mysql_check_grants,
	.marks_search = "SELECT table_schema FROM information_schema.tables WHERE table_name = 'st_agent_marks'",
	.marks_columns =
	    "(owner varchar(64), `key` varchar(64), value longtext COLLATE utf8mb4_bin NOT NULL, claim_epoch "
	    "bigint NOT NULL, PRIMARY KEY (owner, `key`)) ENGINE = InnoDB COLLATE utf8mb4_bin",
	.map_columns = mysql_map_columns,
	.fits_index = mysql_fits_index,
	.add_column = add_column,
	.add_table_tail = add_table_tail,
	.add_indexes = add_indexes,
	.add_primary_key = add_primary_key,
	.add_inspection = add_inspection,
	.add_presence_test = add_presence_test,
	.add_linked_search = add_linked_search,
	.drop_index = drop_index,
	.alter = alter,
	.rename = rename_tables,
	.level = level,
	.check_foreign_keys = check_foreign_keys,
	.add_literal = mysql_add_literal,
	.add_value = mysql_add_value,
	.add_quoting = add_quoting,
	.insert_words = "",
	.apply = mysql_apply,
};
