#include "cdc/mysql/describe.h"

#include "cdc/mysql/databases.h"
#include "cdc/mysql/lineage.h"
#include "lib/mysql.h"

enum { TABLES_PER_QUERY = 256, ERROR_TIMEOUT = 3024 };
enum { ERROR_NO_DATABASE = 1049, ERROR_NO_TABLE = 1146, ERROR_DATABASE_DENIED = 1044, ERROR_TABLE_DENIED = 1142 };

struct described {
	struct table_name name;
	bool chosen;                   /* and not just above one that is, by foreign keys */
	struct definition *definition; /* NULL if it has vanished, or has a problem */
	struct error *problem;
	int64_t rows, next_count;
};

struct describer {
	struct sql *sql;
	const struct table_rules *rules;
	const struct map *known;
	bool reads_rows;
	struct arena arena;
	VEC(struct described *) tables;
	struct map by_key;
};

const char *quoted_table_name(struct arena *arena, struct table_name name)
{
	return arena_printf(
	    arena, "%s.%s", sql_name(arena, ENGINE_MYSQL, name.database), sql_name(arena, ENGINE_MYSQL, name.name));
}

static struct described *find_described(struct describer *describer, struct table_name name)
{
	return map_get(&describer->by_key, table_key(describer->rules->server, name, &describer->arena));
}

static void add_described(struct describer *describer, struct table_name name, bool chosen)
{
	struct described *table = ARENA_NEW(&describer->arena, struct described, 1);
	*table = (struct described){ .name = name, .chosen = chosen };
	map_put(&describer->by_key, table_key(describer->rules->server, name, &describer->arena), table);
	VEC_PUSH(&describer->tables, table);
}

static struct error *new_problem(struct describer *describer, struct described *table)
{
	table->definition = NULL;
	return table->problem = ARENA_NEW(&describer->arena, struct error, 1);
}

/* Only for the databases that matter, since the server may have to open each table for it. */
static bool estimate_rows(struct describer *describer, struct error *err)
{
	struct map databases = { 0 };
	struct buf list = { 0 };
	struct sql_rows rows = { 0 };
	VEC_FOREACH (table, &describer->tables) {
		if (map_put(&databases, (*table)->name.database, describer) != NULL)
			continue;
		buf_text(&list, list.len > 0 ? "," : "");
		sql_add_literal(&list, ENGINE_MYSQL, slice_of((*table)->name.database));
	}
	bool ok = list.len == 0 ||
	    sql_queryf(describer->sql, &rows, &describer->arena, err,
	        "SELECT table_schema, table_name, IFNULL(table_rows, 0) FROM information_schema.tables WHERE "
	        "table_schema IN (%s)",
	        buf_string(&list));
	for (size_t i = 0; ok && i < rows.count; i++) {
		struct described *table =
		    find_described(describer, (struct table_name){ sql_cell(&rows, i, 0), sql_cell(&rows, i, 1) });
		if (table != NULL)
			table->rows = strtoll(sql_cell(&rows, i, 2), NULL, 10);
	}
	map_free(&databases, NULL);
	buf_free(&list);
	return ok;
}

static bool assume(struct describer *describer, struct table_name name, struct listing *listing)
{
	const struct table *known =
	    map_get(describer->known, arena_printf(&describer->arena, "%s.%s", name.database, name.name));
	if (known == NULL || strcmp(known->name, name.name) != 0)
		return false;
	VEC_PUSH(listing, (struct listed_table){ .table = table_ref(known), .assumed = true });
	return true;
}

static bool choose_tables(
    struct describer *describer, const struct tables *only, struct listing *listing, struct error *err)
{
	struct sql_rows rows;
	for (size_t i = 0; only != NULL && i < only->count; i++)
		add_described(
		    describer, (struct table_name){ only->items[i]->database, only->items[i]->name }, true);
	if (only != NULL)
		return true;
	if (!sql_queryf(describer->sql, &rows, &describer->arena, err,
	        "SELECT table_schema, table_name FROM information_schema.tables "
	        "WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema NOT IN "
	        "('mysql', 'sys', 'performance_schema', 'information_schema') ORDER BY 1, 2"))
		return false;
	for (size_t i = 0; i < rows.count; i++) {
		struct table_name name = { sql_cell(&rows, i, 0), sql_cell(&rows, i, 1) };
		if (choice_matches(describer->rules->choice, name.database, NULL, name.name) &&
		    !assume(describer, name, listing))
			add_described(describer, name, true);
	}
	return true;
}

/*
 * SHOW CREATE TABLE gives a question mark for an emoji in a label. MariaDB can be made to print every label, by
 * storing its number in a column of the same type. MySQL tells only those that rows hold.
 */
static bool learn_labels(
    struct describer *describer, const struct described *table, struct field *field, struct error *err)
{
	struct arena *arena = &describer->arena;
	const struct type *type = &field->column.type;
	const char *column = sql_name(arena, ENGINE_MYSQL, field->column.name),
	           *from = quoted_table_name(arena, table->name);
	const char *number = type->kind == TYPE_SET ? "1 << n" : "n + 1";
	char *doubts = arena_strdup(arena, field->doubts);
	struct sql_rows rows = { 0 };
	bool ok = true;
	if (describer->sql->engine == ENGINE_MARIADB)
		ok = sql_queryf(describer->sql, &rows, arena, err,
		    "SET STATEMENT max_recursive_iterations = 70000 FOR WITH RECURSIVE c (n, v) AS "
		    "(SELECT 0, t.%s FROM (SELECT 1) d LEFT JOIN %s t ON FALSE UNION ALL SELECT n + 1, %s FROM c "
		    "WHERE n < %u) "
		    "SELECT CAST(v AS UNSIGNED), v FROM c WHERE n > 0",
		    column, from, number, type->label_count);
	else if (describer->reads_rows)
		ok = sql_queryf(describer->sql, &rows, arena, err,
		    "SELECT /*+ MAX_EXECUTION_TIME(30000) */ DISTINCT "
		    "CAST(%s AS UNSIGNED), CONCAT(%s) FROM %s WHERE %s > 0 LIMIT 70000",
		    column, column, from, column);
	for (size_t i = 0; ok && i < rows.count; i++) {
		const char *text = sql_cell(&rows, i, 1);
		uint64_t left = text ? strtoull(sql_cell(&rows, i, 0), NULL, 10) : 0;
		for (size_t len; left != 0;
		     left = type->kind == TYPE_SET ? left & (left - 1) : 0, text += len + (text[len] == ',')) {
			uint64_t label = type->kind == TYPE_SET ? (uint64_t)__builtin_ctzll(left) : left - 1;
			len = type->kind == TYPE_SET ? strcspn(text, ",") : strlen(text);
			if (label < type->label_count && doubts[label] == '?') {
				type->labels[label] = arena_strndup(arena, text, len);
				doubts[label] = '.';
			}
		}
	}
	field->doubts = strchr(doubts, '?') ? doubts : NULL;
	return ok || err->class == ERROR_PERMANENT || describer->sql->code == ERROR_TIMEOUT;
}

static const char *define(struct describer *describer, struct described *table, const struct statement *statement,
    const struct ddl_session *session)
{
	table->definition = ARENA_NEW(&describer->arena, struct definition, 1);
	table->definition->name = table->name;
	return definition_apply(table->definition, statement, session, NULL, &describer->arena);
}

/* A field's labels are the statement's own, so defining the table again takes in what was learnt. */
static bool resolve_doubts(struct describer *describer, struct described *table, const struct statement *statement,
    const struct ddl_session *session, struct error *err)
{
	struct definition *first = table->definition;
	bool any = false;
	VEC_FOREACH (field, &first->fields) {
		any |= field->doubts != NULL;
		if (field->doubts != NULL && !learn_labels(describer, table, field, err))
			return false;
	}
	if (any && define(describer, table, statement, session) == NULL)
		for (size_t i = 0; i < first->fields.count; i++)
			table->definition->fields.items[i].doubts = first->fields.items[i].doubts;
	return true;
}

static bool take_definition(
    struct describer *describer, struct described *table, struct slice text, struct error *err)
{
	struct ddl_session session = { .server = describer->rules->server,
		.database = table->name.database,
		.shown = true,
		.zone_known = true };
	struct arena *arena = &describer->arena;
	struct statement statement;
	ddl_parse(&statement, text, &session, arena);
	if (statement.kind != STATEMENT_CREATE) /* a view has taken its name */
		return true;
	const char *fault = define(describer, table, &statement, &session);
	table->next_count = MAX(statement.next_count, 1);
	if (fault != NULL) {
		error_set(
		    new_problem(describer, table), ERROR_TABLE, "its definition cannot be followed: %s", fault);
		error_hint(table->problem, "Change the table, or leave it out of the job.");
	} else if (strstr(text.ptr, "/* mariadb-5.3 */") != NULL) {
		error_set(
		    new_problem(describer, table), ERROR_TABLE, "it stores times in the format of MariaDB 5.3");
		error_hint(table->problem, "Run ALTER TABLE %s FORCE;", quoted_table_name(arena, table->name));
	}
	return table->definition == NULL || !table->chosen ||
	    resolve_doubts(describer, table, &statement, &session, err);
}

static bool take_failure(
    struct describer *describer, struct described *table, int code, const struct error *failure)
{
	if (failure->class != ERROR_PERMANENT)
		return false;
	if (code == ERROR_NO_TABLE || code == ERROR_NO_DATABASE)
		return true;
	error_set(new_problem(describer, table), ERROR_TABLE, "%s", failure->message);
	if (code == ERROR_TABLE_DENIED || code == ERROR_DATABASE_DENIED)
		error_hint(table->problem, "Run GRANT SELECT ON %s TO the job's user.",
		    quoted_table_name(&describer->arena, table->name));
	return true;
}

/* Shows some tables from `*next` on, in one round trip. A failure stops the statements after it. */
static bool show_tables(struct describer *describer, size_t *next, struct error *err)
{
	struct arena arena = { 0 };
	struct buf statements = { 0 };
	struct sql_rows results[TABLES_PER_QUERY];
	struct error failure;
	size_t count = MIN(describer->tables.count - *next, COUNT(results)), shown;
	for (size_t i = 0; i < count; i++)
		buf_printf(&statements, "SHOW CREATE TABLE %s;",
		    quoted_table_name(&arena, describer->tables.items[*next + i]->name));
	bool all =
	         mysql_query_each(describer->sql, buf_slice(&statements), results, count, &shown, &arena, &failure),
	     ok = true;
	int code = describer->sql->code;
	for (size_t i = 0; ok && i < shown; i++, ++*next)
		if (results[i].count == 1 && results[i].columns >= 2 && results[i].cells[1].ptr != NULL)
			ok = take_definition(describer, describer->tables.items[*next], results[i].cells[1], err);
	if (ok && !all &&
	    (shown == count || !take_failure(describer, describer->tables.items[(*next)++], code, &failure))) {
		*err = failure;
		ok = false;
	}
	buf_free(&statements);
	arena_free(&arena);
	return ok && (shown > 0 || !all || error_set(err, ERROR_TRANSIENT, "SHOW CREATE TABLE gave nothing"));
}

static void add_parents(struct describer *describer, const struct definition *child)
{
	for (size_t i = 0; child != NULL && i < child->references.count; i++)
		if (reference_acts(&child->references.items[i]) &&
		    !find_described(describer, child->references.items[i].parent))
			add_described(describer, child->references.items[i].parent, false);
}

static const struct definition *find_described_definition(void *arg, struct table_name name)
{
	const struct described *table = find_described(arg, name);
	return table ? table->definition : NULL;
}

static void trace_parents(struct describer *describer, struct described *table)
{
	struct lookup lookup = { find_described_definition, describer, describer->rules->server };
	struct definition *definition = table->definition;
	VEC_FOREACH (reference, &definition->references) {
		const struct described *parent =
		    reference_acts(reference) ? find_described(describer, reference->parent) : NULL;
		*reference = lineage_trace(reference, &lookup, &describer->arena);
		if (parent == NULL || parent->problem == NULL)
			continue;
		table->problem = arena_copy(&describer->arena, parent->problem, sizeof *parent->problem);
		error_prefix(
		    table->problem, "cascades reach it from \"%s.%s\"", parent->name.database, parent->name.name);
	}
}

static bool list_has(const char *list, const char *name)
{
	for (size_t len; *list != '\0'; list += len + (list[len] == ','))
		if (slice_equal((struct slice){ list, len = strcspn(list, ",") }, slice_of(name)))
			return true;
	return false;
}

static void check_is_logged(struct describer *describer, struct described *table, const struct sql_rows *status)
{
	const char *only = status->count > 0 && status->columns >= 4 ? sql_cell(status, 0, 2) : NULL;
	const char *omitted = only ? sql_cell(status, 0, 3) : NULL;
	if (omitted == NULL ||
	    (only[0] ? list_has(only, table->name.database) : !list_has(omitted, table->name.database)))
		return;
	error_set(new_problem(describer, table), ERROR_TABLE, "the source does not log its database");
	error_hint(table->problem,
	    "Change binlog_do_db or binlog_ignore_db in the server's configuration, and restart it.");
}

static void list_table(struct describer *describer, struct described *table, struct listing *listing)
{
	struct listed_table listed = { .rows = table->rows };
	struct error problem;
	if (table->problem == NULL)
		listed.table = definition_table(table->definition, describer->rules, &problem);
	else
		problem = *table->problem;
	if (listed.table == NULL) {
		listed.table = table_new(table->name.database, NULL, table->name.name);
		listed.table->engine = describer->sql->engine;
		listed.problem = memcpy(xmalloc(sizeof problem), &problem, sizeof problem);
		table->problem = NULL;
	}
	for (size_t i = 0; i < listed.table->column_count; i++)
		listed.table->columns[i].next_count = listed.table->columns[i].counts ? table->next_count : 0;
	VEC_PUSH(listing, listed);
}

static bool describe_tables(
    struct describer *describer, const struct tables *only, struct listing *listing, struct error *err)
{
	struct sql_rows status;
	if (!choose_tables(describer, only, listing, err) || !estimate_rows(describer, err))
		return false;
	for (size_t next = 0, climbed = 0; next < describer->tables.count;) {
		if (!show_tables(describer, &next, err))
			return false;
		for (; climbed < next; climbed++)
			add_parents(describer, describer->tables.items[climbed]->definition);
	}
	/* A user who may not ask can still see the plan. */
	if (!server_status(describer->rules->server, describer->sql, &status, &describer->arena, err) &&
	    err->class != ERROR_PERMANENT)
		return false;
	VEC_FOREACH (table, &describer->tables)
		if ((*table)->chosen && (*table)->definition != NULL)
			trace_parents(describer, *table);
	VEC_FOREACH (table, &describer->tables) {
		if (!(*table)->chosen || ((*table)->definition == NULL && (*table)->problem == NULL))
			continue;
		check_is_logged(describer, *table, &status);
		list_table(describer, *table, listing);
	}
	return true;
}

static bool describe(
    struct describer describer, const struct tables *only, struct listing *listing, struct error *err)
{
	bool ok = describe_tables(&describer, only, listing, err);
	VEC_FREE(&describer.tables);
	map_free(&describer.by_key, NULL);
	arena_free(&describer.arena);
	return ok;
}

bool mysql_list(struct sql *sql, const struct table_rules *rules, const struct map *known, struct listing *listing,
    struct error *err)
{
	return describe((struct describer){ sql, rules, .known = known }, NULL, listing, err);
}

bool mysql_describe(struct sql *sql, const struct table_rules *rules, const struct tables *only,
    struct listing *listing, struct error *err)
{
	return describe((struct describer){ sql, rules, .reads_rows = true }, only, listing, err);
}
