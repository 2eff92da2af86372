#include "cdc/mysql/check.h"

enum { OLDEST_MYSQL = 80000, OLDEST_MARIADB = 100500 };

static void add_problem(
    struct errors *problems, const char *name, const char *value, const char *why, const char *cure)
{
	struct error problem;
	error_set(&problem, ERROR_PERMANENT, "the source has %s=%s, %s", name, value, why);
	error_hint(&problem, "%s", cure);
	VEC_PUSH(problems, problem);
}

static void check_settings(const struct server *server, struct errors *problems)
{
	bool mariadb = server->engine == ENGINE_MARIADB;
	const char *format = server_variable(server, "binlog_format");
	if (server->version < (mariadb ? OLDEST_MARIADB : OLDEST_MYSQL))
		add_problem(problems, "version", server_variable(server, "version"), "which is too old",
		    "Upgrade it to MySQL 8.0 or MariaDB 10.11, or later.");
	if (strcmp(server_variable(server, "log_bin"), "ON") != 0)
		add_problem(problems, "log_bin", "OFF", "and so keeps no binary log",
		    "Put log_bin=binlog under [mysqld] in its configuration, and restart it.");
	if (format[0] != '\0' && strcmp(format, "ROW") != 0)
		add_problem(problems, "binlog_format", format, "and so does not log every row",
		    mariadb ? "Run SET GLOBAL binlog_format = 'ROW', put binlog_format=ROW under [mysqld] in its "
		              "configuration, and have the application connect again."
		            : "Run SET PERSIST binlog_format = 'ROW', and have the application connect again.");
	if (strcmp(server_variable(server, "server_id"), "0") == 0)
		add_problem(problems, "server_id", "0", "and so serves its log to nobody",
		    "Run SET GLOBAL server_id = 1, and put server_id=1 under [mysqld] in its configuration.");
	if (server->hides_applied)
		add_problem(problems, "log_slave_updates", "OFF", "and so does not log what it replicates",
		    "Put log_slave_updates=ON under [mysqld] in its configuration and restart it, or use its "
		    "primary.");
}

bool check_settings_hold(const struct server *server, struct error *err)
{
	struct errors problems = { 0 };
	check_settings(server, &problems);
	bool hold = problems.count == 0;
	if (!hold)
		*err = problems.items[0];
	VEC_FREE(&problems);
	return hold;
}

/* Is one of `names`, which are separated by commas, granted on all that `scope` starts? */
static bool is_granted(const struct sql_rows *grants, const char *names, const char *scope)
{
	for (size_t row = 0; row < grants->count; row++) {
		const char *grant = sql_cell(grants, row, 0), *on = grant ? strstr(grant, scope) : NULL;
		const char *name = names;
		for (size_t len; on != NULL && (len = strcspn(name, ",")) > 0; name += len + (name[len] == ','))
			if (memmem(grant, (size_t)(on - grant), name, len) ||
			    memmem(grant, (size_t)(on - grant), "ALL PRIV", 8))
				return true;
	}
	return false;
}

bool check_server_fully(const struct server *server, struct sql *sql, struct errors *problems, struct error *err)
{
	static const struct {
		const char *privilege, *also, *scope, *use;
	} needs[] = {
		{ "REPLICATION SLAVE", "REPLICATION SLAVE,REPLICATION REPLICA", " ON *.* ",
		    "to read the binary log" },
		{ "REPLICATION CLIENT", "REPLICATION CLIENT,BINLOG MONITOR,SUPER", " ON *.* ",
		    "to find the end of the log" },
		{ "SELECT", "SELECT", " ON ", "to copy tables" },
	};
	struct arena arena = { 0 };
	struct sql_rows grants, user;
	check_settings(server, problems);
	bool ok = sql_queryf(sql, &grants, &arena, err, "SHOW GRANTS") &&
	    sql_queryf(sql, &user, &arena, err,
	        "SELECT CONCAT(QUOTE(SUBSTRING_INDEX(CURRENT_USER(), '@', 1)), '@', "
	        "QUOTE(SUBSTRING_INDEX(CURRENT_USER(), '@', -1)))");
	for (size_t i = 0; ok && user.count == 1 && i < COUNT(needs); i++) {
		struct error problem;
		if (is_granted(&grants, needs[i].also, needs[i].scope))
			continue;
		error_set(&problem, ERROR_PERMANENT, "the source's user lacks the privilege %s, %s",
		    needs[i].privilege, needs[i].use);
		error_hint(&problem, "Run GRANT %s ON *.* TO %s;", needs[i].privilege, sql_cell(&user, 0, 0));
		VEC_PUSH(problems, problem);
	}
	arena_free(&arena);
	return ok;
}
