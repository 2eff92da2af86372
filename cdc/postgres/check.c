#include "cdc/postgres/check.h"

#include "cdc/postgres/slot.h"
#include "lib/log.h"

#include <inttypes.h>

enum {
	S_LEVEL,
	S_REPLICATES,
	S_USER,
	S_CREATES,
	S_DATABASE,
	S_MAX_SLOTS,
	S_SLOTS,
	S_MAX_SENDERS,
	S_SENDERS,
	S_KEEP,
	S_EMITS
};

#define SETTINGS_QUERY \
	"SELECT current_setting('wal_level'), (SELECT bool_or(rolname = current_user AND (rolsuper OR " \
	"rolreplication)" \
	"  OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')) FROM pg_roles), " \
	"quote_ident(current_user)," \
	" has_database_privilege(current_database(), 'CREATE'), quote_ident(current_database())," \
	" current_setting('max_replication_slots'), (SELECT count(*) FROM pg_replication_slots WHERE NOT " \
	"temporary)," \
	" current_setting('max_wal_senders'), (SELECT count(*) FROM pg_stat_replication)," \
	" current_setting('max_slot_wal_keep_size')," \
	" (SELECT bool_and(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc WHERE proname = " \
	"'pg_logical_emit_message')"

static struct error *add_problem(struct errors *problems)
{
	VEC_PUSH(problems, (struct error){ 0 });
	return &problems->items[problems->count - 1];
}

/* The job needs one for its stream, and one while it copies. */
static void check_room(struct errors *problems, const char *setting, int64_t most, int64_t others)
{
	if (most >= others + 2)
		return;
	struct error *problem = add_problem(problems);
	error_set(problem, ERROR_PERMANENT, "%s is %" PRId64 ", others use %" PRId64 ", and the job needs two",
	    setting, most, others);
	error_hint(
	    problem, "Run: ALTER SYSTEM SET %s = %" PRId64 "; then restart PostgreSQL.", setting, others + 10);
}

static void check_settings(const struct sql_rows *rows, const struct slot *slot, struct errors *problems)
{
	if (strcmp(sql_cell(rows, 0, S_LEVEL), "logical") != 0) {
		struct error *problem = add_problem(problems);
		error_set(
		    problem, ERROR_PERMANENT, "wal_level is %s, and must be logical", sql_cell(rows, 0, S_LEVEL));
		error_hint(problem, "Run: ALTER SYSTEM SET wal_level = logical; then restart PostgreSQL.");
	}
	check_room(problems, "max_replication_slots", cell_int(rows, 0, S_MAX_SLOTS),
	    cell_int(rows, 0, S_SLOTS) - slot->exists);
	check_room(problems, "max_wal_senders", cell_int(rows, 0, S_MAX_SENDERS),
	    MAX(cell_int(rows, 0, S_SENDERS) - slot->active, 0));
	if (strcmp(sql_cell(rows, 0, S_KEEP), "-1") == 0)
		log_warning("a stopped job can fill the source's disk max_slot_wal_keep_size=-1 "
		            "cure=\"ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'\"");
}

static void check_grants(const struct catalog *catalog, const struct sql_rows *rows, struct errors *problems)
{
	const char *user = sql_cell(rows, 0, S_USER), *publication = catalog->config->publication;
	struct error *problem;
	if (!cell_true(rows, 0, S_REPLICATES)) {
		error_set(problem = add_problem(problems), ERROR_PERMANENT, "user %s may not use replication slots",
		    user);
		error_hint(problem, "Run: ALTER ROLE %s REPLICATION;", user);
	}
	if (!cell_true(rows, 0, S_EMITS)) {
		error_set(problem = add_problem(problems), ERROR_PERMANENT,
		    "user %s may not call pg_logical_emit_message", user);
		error_hint(problem,
		    "Run: GRANT EXECUTE ON FUNCTION pg_logical_emit_message(boolean, text, text%s) TO %s;",
		    catalog->sql->version >= 170000 ? ", boolean" : "", user);
	}
	if (catalog->publication.oid == 0 && !catalog->config->may_publish) {
		error_set(problem = add_problem(problems), ERROR_PERMANENT, "publication \"%s\" does not exist",
		    publication);
		error_hint(problem, "Create it for the job's tables, WITH (publish_via_partition_root = true).");
	} else if (catalog->publication.oid == 0 && !cell_true(rows, 0, S_CREATES)) {
		error_set(problem = add_problem(problems), ERROR_PERMANENT,
		    "user %s may not create publication \"%s\"", user, publication);
		error_hint(problem,
		    "Run: GRANT CREATE ON DATABASE %s TO %s; or make a publication, and name it in "
		    "\"publication.name\".",
		    sql_cell(rows, 0, S_DATABASE), user);
	}
}

bool pg_check(struct catalog *catalog, struct errors *problems, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	struct slot slot;
	struct error problem;
	struct sql *sql = catalog_poll(catalog, err) ? catalog_enter(catalog, err) : NULL;
	if (sql == NULL)
		return false;
	bool ok = sql_queryf(sql, &rows, &arena, err, SETTINGS_QUERY) &&
	    slot_read(sql, catalog->config->slot, &slot, err);
	if (ok) {
		check_settings(&rows, &slot, problems);
		check_grants(catalog, &rows, problems);
		if (!slot_is_usable(&slot, catalog->config->slot, &problem))
			VEC_PUSH(problems, problem);
	}
	arena_free(&arena);
	return catalog_leave(catalog, ok);
}
