#include "cdc/mysql/server.h"

#include "lib/mysql.h"
#include "lib/task.h"

#include <ctype.h>
#include <stdio.h>

enum { SETTLE_PATIENCE_MS = 30000, COLLATION_NAME_SIZE = 80, MAX_LOOKS = 50 };

static const char session_settings[] =
    "SET sql_mode = '', sql_quote_show_create = 1, sql_select_limit = 18446744073709551615, "
    "max_join_size = 18446744073709551615, net_write_timeout = 2000000, wait_timeout = 2000000, "
    "lock_wait_timeout = 30 /*!80003 , max_execution_time = 0, information_schema_stats_expiry = 0 */ "
    "/*!80030 , show_gipk_in_create_table_and_information_schema = ON */ "
    "/*M!100300 , max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0 */; "
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";

struct sql *server_connect(const struct sql_address *address, int patience_s, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_address own = *address;
	own.database = NULL; /* it need not exist yet, and may be dropped */
	own.parameters = node_copy(&arena, address->parameters);
	node_set(&arena, own.parameters, "socketTimeout",
	    node_scalar(&arena, NODE_STRING, slice_of(arena_printf(&arena, "%d000", patience_s))));
	struct sql *sql = mysql_open_connection(&own, err);
	arena_free(&arena);
	if (sql == NULL || sql_run(sql, slice_of(session_settings), err))
		return sql;
	sql_close(sql);
	return NULL;
}

const char *server_variable(const struct server *server, const char *name)
{
	const char *value = map_get(&server->variables, name);
	return value ? value : "";
}

static bool variable_is(const struct server *server, const char *name, const char *value)
{
	return strcmp(server_variable(server, name), value) == 0;
}

static bool load_variables(struct server *server, struct sql *sql, struct error *err)
{
	struct sql_rows rows;
	if (!sql_queryf(sql, &rows, &server->arena, err,
	        "SHOW GLOBAL VARIABLES WHERE variable_name IN ('log_bin', 'binlog_format', 'binlog_row_image', "
	        "'gtid_mode', 'server_uuid', 'server_id', 'lower_case_table_names', 'system_time_zone', 'version', "
	        "'performance_schema', 'log_slave_updates', 'log_replica_updates')"))
		return false;
	for (size_t i = 0; i < rows.count && rows.columns == 2; i++)
		if (sql_cell(&rows, i, 0) != NULL && sql_cell(&rows, i, 1) != NULL)
			map_put(&server->variables, sql_cell(&rows, i, 0), (void *)sql_cell(&rows, i, 1));
	bool mariadb = server->engine == ENGINE_MARIADB;
	snprintf(server->name, sizeof server->name, "%s%s", mariadb ? "mariadb-" : "",
	    server_variable(server, mariadb ? "server_id" : "server_uuid"));
	server->has_gtids = mariadb || variable_is(server, "gtid_mode", "ON");
	server->lower_case_names = variable_is(server, "lower_case_table_names", "1");
	server->any_case_names = variable_is(server, "lower_case_table_names", "2");
	server->whole_rows = variable_is(server, "binlog_row_image", "FULL");
	server->system_zone_is_utc = variable_is(server, "system_time_zone", "UTC");
	return true;
}

static const char *usual_spelling(char out[COLLATION_NAME_SIZE], const char *name)
{
	bool old = strncasecmp(name, "utf8", 4) == 0 && (name[4] == '\0' || name[4] == '_');
	snprintf(out, COLLATION_NAME_SIZE, "%s%s", old ? "utf8mb3" : "", name + (old ? 4 : 0));
	for (char *c = out; *c != '\0'; c++)
		*c = (char)tolower((unsigned char)*c);
	return out;
}

void server_add_collation(struct server *server, struct collation collation, bool is_default)
{
	char name[COLLATION_NAME_SIZE];
	collation.name = arena_strdup(&server->arena, usual_spelling(name, collation.name));
	collation.charset = arena_strdup(&server->arena, usual_spelling(name, collation.charset));
	struct collation *kept = arena_copy(&server->arena, &collation, sizeof collation);
	map_put(&server->collations, kept->name, kept);
	if (is_default)
		map_put(&server->collations, kept->charset, kept);
}

const struct collation *server_collation(const struct server *server, const char *name)
{
	char usual[COLLATION_NAME_SIZE];
	return name ? map_get(&server->collations, usual_spelling(usual, name)) : NULL;
}

const struct collation *server_collation_by_id(const struct server *server, unsigned id)
{
	MAP_FOREACH (it, &server->collations)
		if (((const struct collation *)it.value)->id == id)
			return it.value;
	return NULL;
}

static bool has_cells(const struct sql_rows *rows, size_t row, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (row >= rows->count || i >= rows->columns || sql_cell(rows, row, i) == NULL)
			return false;
	return true;
}

static bool load_collations(struct server *server, struct sql *sql, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	bool shared_names = server->engine == ENGINE_MARIADB && server->version >= 101001;
	bool ok = sql_queryf(sql, &rows, &arena, err,
	    "SELECT %s, character_set_name, id, maxlen, is_default FROM information_schema.%s "
	    "JOIN information_schema.character_sets USING (character_set_name)",
	    shared_names ? "full_collation_name" : "collation_name",
	    shared_names ? "collation_character_set_applicability" : "collations");
	for (size_t i = 0; ok && i < rows.count; i++) {
		if (!has_cells(&rows, i, 5))
			continue;
		struct collation collation = { sql_cell(&rows, i, 0), sql_cell(&rows, i, 1),
			(unsigned)strtoul(sql_cell(&rows, i, 2), NULL, 10),
			(unsigned)strtoul(sql_cell(&rows, i, 3), NULL, 10) };
		server_add_collation(server, collation, text_equal(sql_cell(&rows, i, 4), "Yes"));
	}
	arena_free(&arena);
	return ok;
}

static bool look_for_replication(struct server *server, struct sql *sql, struct error *err)
{
	struct sql_rows rows;
	if (!variable_is(server, "log_slave_updates", "OFF") && !variable_is(server, "log_replica_updates", "OFF"))
		return true;
	bool ok = sql_queryf(sql, &rows, &server->arena, err, "%s",
	    server->engine == ENGINE_MARIADB
	        ? "SHOW GLOBAL STATUS WHERE variable_name = 'Slaves_running' AND value > 0"
	        : "SELECT 1 FROM performance_schema.replication_applier_status WHERE service_state = 'ON'");
	server->hides_applied = ok && rows.count > 0;
	return ok || err->class == ERROR_PERMANENT; /* the user need not be allowed to look */
}

bool server_load(struct server *server, struct sql *sql, struct error *err)
{
	server_free(server);
	server->engine = sql->engine;
	server->version = sql->version;
	return load_variables(server, sql, err) && look_for_replication(server, sql, err) &&
	    load_collations(server, sql, err);
}

void server_free(struct server *server)
{
	map_free(&server->variables, NULL);
	map_free(&server->collations, NULL);
	arena_free(&server->arena);
	*server = (struct server){ 0 };
}

bool server_status(
    const struct server *server, struct sql *sql, struct sql_rows *status, struct arena *arena, struct error *err)
{
	enum { ERROR_NO_GRANT = 1227 };
	bool renamed = server->engine == ENGINE_MYSQL && server->version >= 80200;
	return sql_queryf(sql, status, arena, err, "SHOW %s STATUS", renamed ? "BINARY LOG" : "MASTER") ||
	    (sql->code == ERROR_NO_GRANT &&
	        error_hint(err, "Run GRANT REPLICATION CLIENT ON *.* TO the job's user."));
}

static bool read_status(
    const struct server *server, const struct sql_rows *status, struct place *end, struct error *err)
{
	place_free(end);
	if (!has_cells(status, 0, 2) ||
	    !place_move(end, status->cells[0], strtoull(sql_cell(status, 0, 1), NULL, 10)))
		return error_set(err, ERROR_PERMANENT, "the source keeps no binary log") ||
		    error_hint(err, "Set log_bin in the server's configuration, and restart it.");
	memcpy(end->server, server->name, sizeof end->server);
	end->time_ms = clock_wall_ms();
	return true;
}

bool server_log_end(const struct server *server, struct sql *sql, struct place *end, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows status;
	bool ok = server_status(server, sql, &status, &arena, err) && read_status(server, &status, end, err);
	arena_free(&arena);
	return ok;
}

/* Replaces `set` with the one value that `select` gives. */
static bool query_gtids(struct sql *sql, const char *select, struct gtid_set *set, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	gtid_set_free(set);
	bool ok = sql_queryf(sql, &rows, &arena, err, "%s", select) &&
	    ((has_cells(&rows, 0, 1) && gtid_set_parse(set, sql_cell(&rows, 0, 0))) ||
	        error_set(err, ERROR_TRANSIENT, "the source's answer to %s is no GTID set", select));
	arena_free(&arena);
	return ok;
}

/* The first few looks follow each other at once, since a commit takes well under a millisecond to end. */
static bool wait_for_commits(int64_t began, int round, struct error *err)
{
	if (clock_ms() - began > SETTLE_PATIENCE_MS)
		return error_set(err, ERROR_TRANSIENT, "a transaction on the source has been committing for %d s",
		    SETTLE_PATIENCE_MS / 1000);
	return round < 4 || task_sleep(MIN(round - 3, 50), err);
}

/* A transaction owns its GTID from before it is logged until it is visible and in gtid_executed. */
static bool settle_by_gtid(struct sql *sql, struct place *head, struct error *err)
{
	static const char owned[] = "SELECT @@global.gtid_owned";
	struct gtid_set first = { 0 }, now = { 0 };
	int64_t began = clock_ms();
	bool ok = query_gtids(sql, owned, &first, err);
	gtid_set_merge(&now, &first);
	for (int round = 0; ok && gtid_set_overlaps(&first, &now); round++)
		ok = wait_for_commits(began, round, err) && query_gtids(sql, owned, &now, err);
	gtid_set_free(&first);
	gtid_set_free(&now);
	return ok && query_gtids(sql, "SELECT @@global.gtid_executed", &head->gtids, err);
}

/* Waits until each session that is committing now has been seen to do something else. */
static bool settle_by_threads(struct sql *sql, struct error *err)
{
	struct arena arena = { 0 };
	struct buf waiting = { 0 };
	struct sql_rows rows = { .count = 1 };
	int64_t began = clock_ms();
	bool ok = true;
	for (int round = 0; ok && rows.count > 0; round++) {
		ok = wait_for_commits(began, round, err) &&
		    sql_queryf(sql, &rows, &arena, err,
		        "SELECT thread_id FROM performance_schema.threads WHERE type = 'FOREGROUND' AND "
		        "processlist_command <> 'Daemon' AND processlist_state = 'waiting for handler commit'%s",
		        buf_string(&waiting));
		waiting.len = 0;
		for (size_t i = 0; ok && has_cells(&rows, i, 1); i++)
			buf_printf(&waiting, "%s%llu", i == 0 ? " AND thread_id IN (" : ",",
			    strtoull(sql_cell(&rows, i, 0), NULL, 10));
		buf_char(&waiting, ')');
		arena_free(&arena);
	}
	buf_free(&waiting);
	return ok;
}

static bool settle_without_gtids(const struct server *server, struct sql *sql, struct error *err)
{
	if (variable_is(server, "performance_schema", "ON") && settle_by_threads(sql, err))
		return true;
	if (variable_is(server, "performance_schema", "ON") && err->class != ERROR_PERMANENT)
		return false;
	/* A new file is begun only when the commits in the old one have ended. */
	return sql_run(sql, SLICE("FLUSH BINARY LOGS"), err);
}

bool server_visible_end(struct sql *sql, struct place *end, struct error *err)
{
	static const char twice[] = "SHOW STATUS LIKE 'binlog_snapshot%'; SHOW STATUS LIKE 'binlog_snapshot%'";
	struct arena arena = { 0 };
	struct place seen[2] = { 0 };
	bool ok = true;
	/* Sessions share the memory behind these values, so another's SHOW STATUS can spoil one reading. */
	for (int round = 0; ok && (round == 0 || !coordinate_equal(seen[0].at, seen[1].at)); round++) {
		struct sql_rows rows[2] = { 0 };
		size_t count;
		ok = mysql_query_each(sql, slice_of(twice), rows, 2, &count, &arena, err);
		for (size_t i = 0; ok && i < 2; i++)
			ok = (round < MAX_LOOKS && has_cells(&rows[i], 0, 2) && has_cells(&rows[i], 1, 2) &&
			         place_move(
			             &seen[i], rows[i].cells[1], strtoull(sql_cell(&rows[i], 1, 1), NULL, 10))) ||
			    error_set(err, ERROR_TRANSIENT, "the source gives no steady binlog_snapshot_position");
		arena_free(&arena);
	}
	return ok && place_move(end, slice_of(seen[0].file), seen[0].at.offset);
}

/* BINLOG_GTID_POS() reads the whole file, so first try to catch the log between two commits. */
static bool mariadb_head(const struct server *server, struct sql *sql, struct place *head, struct error *err)
{
	static const char statements[] = "SELECT @@global.gtid_binlog_pos; SHOW MASTER STATUS; "
	                                 "SELECT @@global.gtid_binlog_pos";
	struct arena arena = { 0 };
	bool ok = true, steady = false;
	for (int round = 0; ok && !steady && round < MAX_LOOKS; round++) {
		struct sql_rows rows[3] = { 0 };
		size_t count;
		ok = mysql_query_each(sql, slice_of(statements), rows, 3, &count, &arena, err) &&
		    read_status(server, &rows[1], head, err);
		steady = ok && has_cells(&rows[0], 0, 1) && has_cells(&rows[2], 0, 1) &&
		    slice_equal(rows[0].cells[0], rows[2].cells[0]) &&
		    gtid_set_parse(&head->gtids, sql_cell(&rows[0], 0, 0));
	}
	if (ok && !steady)
		ok = query_gtids(sql,
		    arena_printf(&arena, "SELECT BINLOG_GTID_POS(%s, %llu)",
		        sql_literal(&arena, sql->engine, head->file), (unsigned long long)head->at.offset),
		    &head->gtids, err);
	arena_free(&arena);
	return ok;
}

static bool settle_mariadb(struct sql *sql, const struct place *head, struct error *err)
{
	struct place visible = { 0 };
	int64_t began = clock_ms();
	for (int round = 0; coordinate_before(visible.at, head->at); round++)
		if (!wait_for_commits(began, round, err) || !server_visible_end(sql, &visible, err))
			return false;
	return true;
}

bool server_head(const struct server *server, struct sql *sql, bool settled, struct place *head, struct error *err)
{
	bool ok;
	if (server->engine == ENGINE_MARIADB)
		ok = mariadb_head(server, sql, head, err) && (!settled || settle_mariadb(sql, head, err));
	else if (server->has_gtids)
		ok = server_log_end(server, sql, head, err) && settle_by_gtid(sql, head, err);
	else
		ok = server_log_end(server, sql, head, err) && (!settled || settle_without_gtids(server, sql, err));
	head->has_gtids = server->has_gtids;
	return ok;
}

bool server_log_files(struct sql *sql, struct sql_rows *files, struct arena *arena, struct error *err)
{
	if (!sql_queryf(sql, files, arena, err, "SHOW BINARY LOGS"))
		return false;
	for (size_t i = 0; i == 0 || i < files->count; i++)
		if (!has_cells(files, i, 2))
			return error_set(err, ERROR_PERMANENT, "the source lists no binary log");
	return true;
}
