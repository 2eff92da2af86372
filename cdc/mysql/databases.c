#include "cdc/mysql/databases.h"

#include "cdc/mysql/field.h"
#include "lib/json.h"

enum { MOST_KEPT = 64 };

bool is_system_database(const char *name)
{
	return strcmp(name, "mysql") == 0 || strcmp(name, "sys") == 0 || strcmp(name, "information_schema") == 0 ||
	    strcmp(name, "performance_schema") == 0;
}

static void forget_saved(struct databases *databases)
{
	free(databases->saved);
	databases->saved = NULL;
}

static void remember(struct databases *databases, const char *name, const char *collation)
{
	free(map_remove(&databases->collations, name));
	if (collation != NULL && map_count(&databases->collations) < MOST_KEPT)
		map_put(&databases->collations, name, xstrdup(collation));
	else
		databases->complete = false;
	forget_saved(databases);
}

bool databases_query(struct databases *databases, struct sql *sql, const char *first, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	bool ok = sql_queryf(sql, &rows, &arena, err,
	    "SELECT schema_name, default_collation_name FROM information_schema.schemata ORDER BY schema_name <> "
	    "%s",
	    sql_literal(&arena, sql->engine, first ? first : ""));
	databases_free(databases);
	databases->complete = true;
	for (size_t i = 0; ok && rows.columns == 2 && i < rows.count; i++)
		if (sql_cell(&rows, i, 0) != NULL && !is_system_database(sql_cell(&rows, i, 0)))
			remember(databases, sql_cell(&rows, i, 0), sql_cell(&rows, i, 1));
	arena_free(&arena);
	return ok;
}

bool databases_load(struct databases *databases, const char *note)
{
	struct arena arena = { 0 };
	struct error damage;
	const struct node *saved =
	    node_get(note ? json_parse(&arena, slice_of(note), NULL, &damage) : NULL, "databases");
	const struct node *collations = node_get(saved, "collations");
	bool found = collations != NULL && collations->kind == NODE_OBJECT;
	databases_free(databases);
	databases->complete = node_bool(saved, "complete");
	for (size_t i = 0; found && i < collations->count; i++)
		remember(databases, collations->items[i]->key, collations->items[i]->text);
	arena_free(&arena);
	return found;
}

const char *databases_save(struct databases *databases)
{
	struct arena arena = { 0 };
	if (databases->saved != NULL)
		return databases->saved;
	struct node *saved = node_new(&arena, NODE_OBJECT);
	node_add_bool(&arena, saved, "complete", databases->complete);
	struct node *collations = node_add(&arena, saved, "collations", node_new(&arena, NODE_OBJECT));
	MAP_FOREACH (it, &databases->collations)
		node_add_text(&arena, collations, it.key, it.value);
	databases->saved = xstrdup(json_text(&arena, saved));
	arena_free(&arena);
	return databases->saved;
}

void databases_free(struct databases *databases)
{
	map_free(&databases->collations, free);
	forget_saved(databases);
	databases->complete = false;
}

const char *databases_collation(const struct databases *databases, const char *name)
{
	return map_get(&databases->collations, name);
}

void databases_apply(struct databases *databases, const struct statement *statement,
    const struct ddl_session *session, const struct collation *server_default)
{
	const char *now = databases_collation(databases, statement->name);
	if (statement->kind == STATEMENT_DROP_DATABASE) {
		free(map_remove(&databases->collations, statement->name));
		forget_saved(databases);
		return;
	}
	/* IF NOT EXISTS is logged even when the database does. */
	if (statement->if_not_exists && (now != NULL || !databases->complete))
		return;
	if (statement->kind == STATEMENT_CREATE_DATABASE ||
	    (statement->charset && ddl_same_name(statement->charset, "DEFAULT")))
		now = server_default ? server_default->name : NULL;
	const struct collation *collation = field_collation(session, statement->charset, statement->collation, now);
	remember(databases, statement->name, collation && !statement->unclear ? collation->name : NULL);
}
