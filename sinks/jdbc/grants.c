/* For `check`: whether the user may make and fill tables in a sink's schema or database. Nothing is changed. */
#include "sinks/jdbc/mysql.h"
#include "sinks/jdbc/postgres.h"

#include <inttypes.h>

enum { ER_DBACCESS_DENIED = 1044, ER_TABLEACCESS_DENIED = 1142 };

/* Each row of the answer is a statement that someone must run. */
static bool ask_for_cures(struct sql *sql, const char *query, const char *database, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	struct buf cures = { 0 };
	bool ok = sql_queryf(sql, &rows, &arena, err, "%s", query);
	for (size_t i = 0; ok && i < rows.count; i++)
		buf_printf(&cures, " %s;", sql_cell(&rows, i, 0));
	if (cures.len > 0) {
		error_set(
		    err, ERROR_PERMANENT, "the target's user may not make tables in database \"%s\"", database);
		ok = error_hint(err, "On the target, run:%s", buf_string(&cures));
	}
	buf_free(&cures);
	arena_free(&arena);
	return ok;
}

bool postgres_check_grants(struct jdbc_dest *dest, const char *space, struct error *err)
{
	struct arena arena = { 0 };
	const char *database = dest->place->address.database, *query;
	struct sql *own = NULL, *sql = dest->sql;
	if (sql == NULL) {
		sql = own = postgres_connect_beside(dest->place, err);
		query = arena_printf(&arena,
		    "SELECT format('CREATE DATABASE %%I OWNER %%I', %s, user) FROM pg_roles "
		    "WHERE rolname = user AND NOT rolcreatedb AND NOT rolsuper",
		    sql_literal(&arena, ENGINE_POSTGRES, database));
	} else {
		query = arena_printf(&arena,
		    "WITH s AS (SELECT oid, nspname FROM pg_namespace WHERE nspname = %s) "
		    "SELECT format('GRANT %%s ON SCHEMA %%I TO %%I', p, nspname, user) "
		    "FROM s, unnest('{USAGE,CREATE}'::text[]) p WHERE NOT has_schema_privilege(s.oid, p) UNION ALL "
		    "SELECT format('GRANT %%s ON DATABASE %%I TO %%I', p, current_database(), user) "
		    "FROM unnest('{TEMPORARY,CREATE}'::text[]) p WHERE NOT "
		    "has_database_privilege(current_database(), p) "
		    "AND (p = 'TEMPORARY' OR NOT EXISTS (TABLE s))",
		    sql_literal(&arena, ENGINE_POSTGRES, space));
	}
	bool ok = sql != NULL && ask_for_cures(sql, query, database, err);
	sql_close(own);
	arena_free(&arena);
	return ok;
}

/*
 * Roles and patterns make grants hard to read, so each statement is tried on a table that does not exist. It fails
 * either way, but the server looks at the grant before it looks for the table.
 */
static bool is_denied(struct sql *sql, const char *database, struct arena *arena, struct error *err)
{
	const char *absent = arena_printf(arena, "%s.st_agent_absent_%" PRId64, database, clock_wall_ms());
	const char *like = arena_printf(arena, "LIKE %s_too", absent);
	const char *const trials[][2] = { { "SELECT 1 FROM", "" }, { "INSERT INTO", "VALUES (1)" },
		{ "UPDATE", "SET c = 1" }, { "DELETE FROM", "" }, { "ALTER TABLE", "ADD c int" },
		{ "DROP TABLE", "" }, { "CREATE INDEX i ON", "(c)" }, { "CREATE TABLE", like },
		{ "CREATE TEMPORARY TABLE", like } };
	for (size_t i = 0; i < COUNT(trials); i++)
		if (!sql_runf(sql, err, "%s %s %s", trials[i][0], absent, trials[i][1]) &&
		    (sql->code == ER_DBACCESS_DENIED || sql->code == ER_TABLEACCESS_DENIED))
			return true;
	return false;
}

bool mysql_check_grants(struct jdbc_dest *dest, const char *space, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows user;
	const char *database = sql_name(&arena, ENGINE_MYSQL, space);
	bool denied = is_denied(dest->sql, database, &arena, err);
	bool ok = sql_queryf(dest->sql, &user, &arena, err,
	    "SELECT QUOTE(SUBSTRING_INDEX(CURRENT_USER, '@', 1)), QUOTE(SUBSTRING_INDEX(CURRENT_USER, '@', -1))");
	if (ok && denied) {
		error_set(err, ERROR_PERMANENT, "the target's user lacks a grant on database \"%s\"", space);
		ok = error_hint(err,
		    "On the target, run: GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, INDEX, "
		    "CREATE TEMPORARY TABLES ON %s.* TO %s@%s;",
		    database, sql_cell(&user, 0, 0), sql_cell(&user, 0, 1));
	}
	arena_free(&arena);
	return ok;
}
