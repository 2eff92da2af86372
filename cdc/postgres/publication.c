#include "cdc/postgres/publication.h"

#include "lib/log.h"

enum {
	TABLES_AT_ONCE = 100,
	QUICKEST_POLL_MS = 200,
	QUIET_POLL_MS = 2000,
	SLOWEST_POLL_MS = 5000,
	REST_PER_COST = 20
};

/* The lock that this takes stops no reader or writer. Autovacuum gives way to a wait of one second. */
#define ALTER_PUBLICATION "SET LOCAL lock_timeout = 1500; ALTER PUBLICATION %s %s TABLE %s"

typedef VEC(const char *) name_list;

bool publication_create(struct catalog *catalog, struct error *err)
{
	const char *publication = catalog->config->publication;
	if (!catalog->config->may_publish) {
		error_set(err, ERROR_PERMANENT, "publication \"%s\" does not exist", publication);
		return error_hint(err, "Create it for the job's tables, WITH (publish_via_partition_root = true).");
	}
	struct arena arena = { 0 };
	struct sql *sql = catalog_enter(catalog, err);
	bool ok = sql != NULL &&
	    catalog_leave(catalog,
	        sql_runf(sql, err,
	            "CREATE PUBLICATION %1$s WITH (publish_via_partition_root = true);"
	            "COMMENT ON PUBLICATION %1$s IS '" PUBLICATION_MARK "'",
	            sql_name(&arena, ENGINE_POSTGRES, publication)));
	arena_free(&arena);
	return ok || error_prefix(err, "cannot create publication \"%s\"", publication);
}

bool publication_drop(struct catalog *catalog, struct error *err)
{
	if (catalog->publication.oid == 0 || !catalog->publication.ours)
		return true;
	struct arena arena = { 0 };
	struct sql *sql = catalog_enter(catalog, err);
	bool ok = sql != NULL &&
	    catalog_leave(catalog,
	        sql_runf(sql, err, "DROP PUBLICATION IF EXISTS %s",
	            sql_name(&arena, ENGINE_POSTGRES, catalog->config->publication)));
	arena_free(&arena);
	return ok;
}

/* A lock timeout or a deadlock, or DDL that came after the last poll. */
static bool is_one_tables_fault(const char *sqlstate)
{
	return strcmp(sqlstate, "55P03") == 0 || strcmp(sqlstate, "40P01") == 0 ||
	    strncmp(sqlstate, "42", 2) == 0 || strcmp(sqlstate, "3F000") == 0 || strcmp(sqlstate, "22023") == 0;
}

static bool alter(struct catalog *catalog, const char *verb, const char **names, size_t count, struct error *err)
{
	struct arena arena = { 0 };
	struct buf list = { 0 };
	struct sql *sql = catalog_enter(catalog, err);
	if (sql == NULL)
		return false;
	for (size_t i = 0; i < count; i++)
		buf_printf(&list, "%sONLY %s", i ? ", " : "", names[i]);
	bool done = sql_runf(sql, err, ALTER_PUBLICATION,
	    sql_name(&arena, ENGINE_POSTGRES, catalog->config->publication), verb, buf_string(&list));
	bool ok =
	    catalog_leave(catalog, done || (err->class != ERROR_CANCELLED && is_one_tables_fault(sql->sqlstate)));
	buf_free(&list);
	arena_free(&arena);
	if (ok && !done && count == 1)
		log_warning(
		    "publication not changed action=%s table=%s reason=\"%s\"", verb, names[0], err->message);
	else if (ok && !done)
		ok = alter(catalog, verb, names, count / 2, err) &&
		    alter(catalog, verb, names + count / 2, count - count / 2, err);
	return ok;
}

static bool alter_all(struct catalog *catalog, const char *verb, name_list *names, struct error *err)
{
	bool ok = true;
	for (size_t done = 0; ok && done < names->count; done += TABLES_AT_ONCE)
		ok = alter(
		    catalog, verb, names->items + done, MIN(names->count - done, (size_t)TABLES_AT_ONCE), err);
	VEC_FREE(names);
	return ok;
}

bool publication_add(struct catalog *catalog, const struct map *wanted, struct error *err)
{
	struct arena arena = { 0 };
	name_list names = { 0 };
	VEC_FOREACH (relation, &catalog->relations) {
		const struct shape *shape = relation->shape;
		if (shape != NULL && shape->membership == 0 && shape->problem == NULL &&
		    (wanted == NULL || map_get(wanted, shape->table->path) != NULL))
			VEC_PUSH(&names, shape_sql_name(&arena, shape->table));
	}
	bool ok = alter_all(catalog, "ADD", &names, err);
	arena_free(&arena);
	return ok;
}

/* Nobody watches the replica identity of a table that the job no longer matches, so that goes too. */
static bool drop_strays(struct catalog *catalog, struct error *err)
{
	struct arena arena = { 0 };
	name_list names = { 0 };
	VEC_FOREACH (relation, &catalog->relations)
		if (catalog->publication.ours && relation->published &&
		    (relation->shape == NULL || relation->shape->unfit))
			VEC_PUSH(&names,
			    shape_sql_name(
			        &arena, &(struct table){ .schema = relation->schema, .name = relation->name }));
	bool ok = alter_all(catalog, "DROP", &names, err);
	arena_free(&arena);
	return ok;
}

/* A change is told when the stream reaches the poll that saw it, which takes a flush. */
static bool follow_poll(struct catalog *catalog, struct error *err)
{
	uint64_t lsn;
	return drop_strays(catalog, err) &&
	    (catalog->flushed >= catalog->changed_at || catalog_flush_log(catalog, &lsn, err));
}

static bool rest_and_poll(struct catalog *catalog, struct error *err)
{
	int64_t rest = MIN(MAX(catalog->cost_ms * REST_PER_COST, QUICKEST_POLL_MS), SLOWEST_POLL_MS);
	return (!catalog->log_is_quiet || condition_wait(&catalog->stirred, QUIET_POLL_MS, err)) &&
	    task_sleep((int)rest, err) &&
	    (clock_ms() - catalog->polled_ms < rest / 2 || catalog_poll(catalog, err));
}

void publication_watch(struct catalog *catalog, struct transport *reader, struct error *err)
{
	for (uint64_t told = catalog->generation; follow_poll(catalog, err);) {
		if (reader != NULL && told != catalog->generation)
			transport_wake(reader);
		told = catalog->generation;
		if (!rest_and_poll(catalog, err))
			return;
	}
}
