/*
 * One step of the catalog. A statement changes the entries' definitions where they lie, and moves entries between
 * names. Only its net effect on each entry that it touched then becomes an event.
 */
#include "cdc/mysql/catalog.h"

#include "lib/json.h"

struct step {
	struct mysql_catalog *catalog;
	const struct server *server;
	struct batch *batch;
	struct arena arena;
	VEC(struct catalog_entry *) touched;
	struct map strangers; /* names that tables of unknown contents have taken */
	bool moves_lineage;
};

static const char *key_of(struct step *step, struct table_name name)
{
	return table_key(step->server, name, &step->arena);
}

/* Every entry's note was read when it joined, so this cannot fail. */
static struct definition *touch(struct step *step, struct catalog_entry *entry)
{
	if (!entry->touched)
		VEC_PUSH(&step->touched, entry);
	entry->touched = true;
	return catalog_entry_definition(entry);
}

/* With no `reason`, it was dropped. */
static void remove_entry(struct step *step, struct catalog_entry *entry, const char *reason)
{
	if (entry->gone)
		return;
	map_remove(&step->catalog->entries, key_of(step, touch(step, entry)->name));
	entry->gone = true;
	entry->lost = reason;
}

static void may_have_changed(struct step *step, struct table_name name)
{
	step->batch->survey |= mysql_catalog_wants(step->catalog, name);
}

static void remove_named(struct step *step, struct table_name name, const char *reason)
{
	struct catalog_entry *entry = mysql_catalog_find(step->catalog, name);
	if (entry != NULL)
		remove_entry(step, entry, reason);
	else
		may_have_changed(step, name);
}

#define EACH_ACTING_KEY(child, reference, catalog) \
	VEC_FOREACH (child, &(catalog)->children) \
		VEC_FOREACH (reference, &(*(child))->definition->references) \
			if (!(*(child))->gone && reference_acts(reference))

static void rename_in_lineage(struct step *step, struct table_name from, struct table_name to)
{
	EACH_ACTING_KEY(child, reference, step->catalog)
	{
		if (same_table(step->server, reference->parent, from) && touch(step, *child))
			reference->parent = to;
		VEC_FOREACH (ancestor, &reference->ancestors)
			if (same_table(step->server, ancestor->table, from) && touch(step, *child))
				ancestor->table = to;
	}
}

static void rename_table(struct step *step, struct table_name from, struct table_name to)
{
	struct catalog_entry *entry = map_remove(&step->catalog->entries, key_of(step, from));
	struct catalog_entry *in_the_way = mysql_catalog_find(step->catalog, to);
	if (in_the_way != NULL)
		remove_entry(step, in_the_way, "another table took its name");
	if (entry != NULL) {
		struct definition *definition = touch(step, entry);
		definition_rename(definition, to, &step->arena);
		map_put(&step->catalog->entries, key_of(step, to), entry);
		VEC_FOREACH (reference, &definition->references)
			if (same_table(step->server, reference->parent, from))
				reference->parent = to;
	} else {
		map_remove(&step->strangers, key_of(step, from));
		map_put(&step->strangers, key_of(step, to), step);
		may_have_changed(step, from);
		may_have_changed(step, to);
	}
	if (step->moves_lineage)
		rename_in_lineage(step, from, to);
}

/* A layout that this empties is filled again if the parent is one of the stream's. */
static void alter_in_lineage(struct step *step, const struct statement *statement)
{
	struct table_name name = statement->tables.items[0];
	bool remade = statement->kind == STATEMENT_CREATE && !statement->if_not_exists;
	EACH_ACTING_KEY(child, reference, step->catalog)
	{
		struct reference now = *reference;
		bool is_parent = same_table(step->server, reference->parent, name);
		if (is_parent && statement->kind == STATEMENT_ALTER)
			now = lineage_after_alter(reference, statement, &step->arena);
		now.layout.count = is_parent && remade ? 0 : now.layout.count;
		VEC_FOREACH (ancestor, &reference->ancestors)
			if (same_table(step->server, ancestor->table, name) &&
			    (statement->unclear || lineage_grows(statement)))
				now.layout.count = 0;
		if (!lineage_equal(&now, reference) && touch(step, *child))
			*reference = now;
	}
}

static void alter_table(struct step *step, const struct statement *statement, const struct ddl_session *session)
{
	struct table_name name = statement->tables.items[0];
	struct catalog_entry *entry = mysql_catalog_find(step->catalog, name);
	if (step->moves_lineage)
		alter_in_lineage(step, statement);
	const char *fault = entry ? definition_apply(touch(step, entry), statement, session,
	                                databases_collation(&step->catalog->databases, name.database), &step->arena)
	                          : NULL;
	if (entry == NULL || fault != NULL)
		remove_named(step, name, fault);
	for (size_t i = 1; i < statement->tables.count; i++)
		remove_named(step, statement->tables.items[i], statement->unclear);
	if (statement->new_name.name != NULL)
		rename_table(step, name, statement->new_name);
}

/* NULL if the log does not tell. */
static struct definition *created_definition(
    struct step *step, const struct statement *statement, const struct ddl_session *session)
{
	struct table_name name = statement->tables.items[0];
	struct definition *definition = ARENA_NEW(&step->arena, struct definition, 1);
	if (statement->tables.count == 1) {
		definition->name = name;
		const char *collation = databases_collation(&step->catalog->databases, name.database);
		return definition_apply(definition, statement, session, collation, &step->arena) ? NULL
		                                                                                 : definition;
	}
	const struct catalog_entry *model = mysql_catalog_find(step->catalog, statement->tables.items[1]);
	definition = model && !statement->unclear ? definition_load(model->table, &step->arena) : NULL;
	if (definition != NULL) {
		definition->name = name;
		definition->references.count = 0;
	}
	return definition;
}

static bool same_columns(const struct definition *a, const struct definition *b)
{
	for (size_t i = 0; i < a->fields.count && i < b->fields.count; i++) {
		const struct column *x = &a->fields.items[i].column, *y = &b->fields.items[i].column;
		if (strcmp(x->name, y->name) != 0 || !type_equal(&x->type, &y->type) ||
		    !text_equal(x->native_collate, y->native_collate))
			return false;
	}
	return a->fields.count == b->fields.count;
}

/* Returns false if the old table had to go first. */
static bool create_over_known(struct step *step, struct catalog_entry *known, const struct statement *statement,
    const struct definition *definition, bool with_rows)
{
	bool may_repeat = !statement->or_replace && (with_rows || step->catalog->from_the_past);
	if (statement->if_not_exists ||
	    (may_repeat && definition && same_columns(catalog_entry_definition(known), definition)))
		return true;
	bool replaces = definition != NULL && (statement->or_replace || step->catalog->from_the_past);
	remove_entry(step, known, replaces ? NULL : "it was created again");
	return !replaces;
}

static bool create_table(
    struct step *step, const struct statement *statement, const struct ddl_session *session, bool with_rows)
{
	struct table_name name = statement->tables.items[0];
	struct catalog_entry *entry = mysql_catalog_find(step->catalog, name);
	bool wanted = mysql_catalog_wants(step->catalog, name);
	struct definition *definition = entry || wanted ? created_definition(step, statement, session) : NULL;
	if (entry != NULL)
		return create_over_known(step, entry, statement, definition, with_rows);
	if (step->moves_lineage)
		alter_in_lineage(step, statement);
	/* MySQL logs IF NOT EXISTS even when the table does, and it may be one that is blocked or being copied. */
	if (definition == NULL ||
	    (statement->if_not_exists && !with_rows && step->server->engine == ENGINE_MYSQL)) {
		may_have_changed(step, name);
		return true;
	}
	entry = NEW(struct catalog_entry);
	entry->definition = definition;
	touch(step, entry);
	map_put(&step->catalog->entries, key_of(step, name), entry);
	return true;
}

static void drop_database(struct step *step, const char *database)
{
	MAP_FOREACH (it, &step->catalog->entries) {
		struct catalog_entry *entry = it.value;
		if (same_table(step->server, (struct table_name){ entry->table->database, "" },
		        (struct table_name){ database, "" }))
			remove_entry(step, entry, NULL);
	}
}

static const struct definition *find_definition(void *arg, struct table_name name)
{
	struct catalog_entry *entry = mysql_catalog_find(arg, name);
	return entry ? catalog_entry_definition(entry) : NULL;
}

static void trace_keys_of(struct step *step, struct catalog_entry *entry)
{
	struct lookup lookup = { find_definition, step->catalog, step->server };
	VEC_FOREACH (reference, &entry->definition->references) {
		if (entry->gone || !reference_acts(reference))
			continue;
		struct reference traced = lineage_trace(reference, &lookup, &step->arena);
		if (!lineage_equal(&traced, reference) && touch(step, entry))
			*reference = traced;
		if (traced.layout.count == 0)
			remove_entry(step, entry,
			    arena_printf(&step->arena, "the log does not tell the columns of its parent \"%s\"",
			        traced.parent.name));
	}
}

static void trace_lineage(struct step *step)
{
	for (size_t i = 0; i < step->touched.count; i++)
		trace_keys_of(step, step->touched.items[i]);
	for (size_t i = 0; step->moves_lineage && i < step->catalog->children.count; i++)
		trace_keys_of(step, step->catalog->children.items[i]);
}

/* One that left the job while a stranger took its name, as in a cut-over, keeps its mirror until that is copied. */
static void drop_the_unwanted(struct step *step, struct catalog_entry *entry)
{
	if (entry->gone || entry->table == NULL || step->catalog->closed ||
	    mysql_catalog_wants(step->catalog, entry->definition->name))
		return;
	struct table_name old = { entry->table->database, entry->table->name };
	remove_entry(
	    step, entry, map_get(&step->strangers, key_of(step, old)) ? "another table took its name" : NULL);
}

static bool same_version(struct step *step, const struct table *a, const struct table *b)
{
	return strcmp(json_text(&step->arena, table_save(&step->arena, a)),
	           json_text(&step->arena, table_save(&step->arena, b))) == 0;
}

/* Gives the entry's new version, or NULL if it has none or needs none. */
static struct table *publish(struct step *step, struct catalog_entry *entry)
{
	struct error problem;
	struct table *table =
	    entry->gone ? NULL : definition_table(entry->definition, &step->catalog->rules, &problem);
	if (table == NULL && !entry->gone)
		remove_entry(step, entry, arena_strdup(&step->arena, problem.message));
	bool same = table != NULL && entry->table != NULL && same_version(step, entry->table, table);
	if (table != NULL && !same && step->catalog->closed)
		remove_entry(step, entry, "DDL fell inside its copy");
	if (same || entry->gone) {
		table_unref(table);
		table = NULL;
	}
	if (table != NULL)
		batch_add_event(
		    step->batch, entry->table ? TABLE_ALTERED : TABLE_CREATED, entry->table, table, NULL);
	else if (entry->gone && entry->table != NULL)
		batch_add_event(
		    step->batch, entry->lost ? TABLE_LOST : TABLE_DROPPED, entry->table, NULL, entry->lost);
	step->batch->survey |= entry->lost != NULL && !step->catalog->closed;
	return table;
}

static void finish(struct step *step)
{
	bool reindex = false;
	trace_lineage(step);
	VEC_FOREACH (entry, &step->touched)
		drop_the_unwanted(step, *entry);
	/* Definitions borrow from each other, so all are published before any is freed. */
	struct table **versions = ARENA_NEW(&step->arena, struct table *, step->touched.count);
	for (size_t i = 0; i < step->touched.count; i++)
		versions[i] = publish(step, step->touched.items[i]);
	for (size_t i = 0; i < step->touched.count; i++) {
		struct catalog_entry *entry = step->touched.items[i], now = { .table = versions[i] };
		reindex |= (entry->table && entry->table->foreign_key_count > 0) ||
		    (now.table && now.table->foreign_key_count > 0);
		if (entry->gone) {
			catalog_entry_free(entry);
			continue;
		}
		now.table = now.table ? now.table : table_ref(entry->table);
		table_unref(entry->table);
		arena_free(&entry->arena);
		*entry = now;
	}
	if (reindex)
		mysql_catalog_index_watchers(step->catalog);
	VEC_FREE(&step->touched);
	map_free(&step->strangers, NULL);
	arena_free(&step->arena);
}

bool mysql_catalog_apply(struct mysql_catalog *catalog, const struct statement *statement,
    const struct ddl_session *session, bool with_rows, struct batch *batch)
{
	struct step step = { .catalog = catalog, .server = catalog->rules.server, .batch = batch };
	const struct table_name *tables = statement->tables.items;
	size_t count = statement->tables.count;
	bool whole = true;
	for (size_t i = 0; i < count; i++)
		step.moves_lineage |= mysql_catalog_watchers(catalog, tables[i]) != NULL;
	if (statement->kind == STATEMENT_CREATE)
		whole = create_table(&step, statement, session, with_rows);
	else if (statement->kind == STATEMENT_ALTER)
		alter_table(&step, statement, session);
	else if (statement->kind == STATEMENT_RENAME && statement->unclear == NULL)
		for (size_t i = 0; i + 1 < count; i += 2)
			rename_table(&step, tables[i], tables[i + 1]);
	else if (statement->kind == STATEMENT_DROP_DATABASE ||
	    (statement->kind == STATEMENT_CREATE_DATABASE && statement->or_replace))
		drop_database(&step, statement->name);
	else
		for (size_t i = 0; i < count; i++)
			remove_named(&step, tables[i], statement->unclear);
	finish(&step);
	return whole;
}

void mysql_catalog_lose(struct mysql_catalog *catalog, const struct losses *losses, struct batch *batch)
{
	struct step step = { .catalog = catalog, .server = catalog->rules.server, .batch = batch };
	for (size_t i = 0; i < losses->count; i++) {
		struct catalog_entry *entry = map_get(&catalog->entries, losses->items[i].key);
		if (entry != NULL)
			remove_entry(&step, entry, losses->items[i].reason);
	}
	finish(&step);
}
