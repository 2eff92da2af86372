#include "cdc/mysql/catalog.h"

struct definition *catalog_entry_definition(struct catalog_entry *entry)
{
	if (entry->definition == NULL)
		entry->definition = definition_load(entry->table, &entry->arena);
	return entry->definition;
}

void catalog_entry_free(void *arg)
{
	struct catalog_entry *entry = arg;
	if (entry == NULL)
		return;
	table_unref(entry->table);
	arena_free(&entry->arena);
	free(entry);
}

static void *find_in(const struct map *map, const struct mysql_catalog *catalog, struct table_name name)
{
	struct arena arena = { 0 };
	void *found = map_count(map) > 0 ? map_get(map, table_key(catalog->rules.server, name, &arena)) : NULL;
	arena_free(&arena);
	return found;
}

struct catalog_entry *mysql_catalog_find(const struct mysql_catalog *catalog, struct table_name name)
{
	return find_in(&catalog->entries, catalog, name);
}

const struct watchers *mysql_catalog_watchers(const struct mysql_catalog *catalog, struct table_name name)
{
	return find_in(&catalog->watchers, catalog, name);
}

bool mysql_catalog_wants(const struct mysql_catalog *catalog, struct table_name name)
{
	return !catalog->closed && !is_system_database(name.database) &&
	    choice_matches(catalog->rules.choice, name.database, NULL, name.name);
}

static void watch(struct mysql_catalog *catalog, struct table_name name, struct watcher watcher)
{
	struct arena *arena = &catalog->watcher_arena;
	const char *key = table_key(catalog->rules.server, name, arena);
	struct watchers *watchers = map_get(&catalog->watchers, key);
	if (watchers == NULL)
		map_put(&catalog->watchers, key, watchers = ARENA_NEW(arena, struct watchers, 1));
	ARENA_PUSH(arena, watchers, watcher);
}

static void watch_for_child(struct mysql_catalog *catalog, struct catalog_entry *child)
{
	uint16_t foreign_key = 0;
	VEC_PUSH(&catalog->children, child);
	VEC_FOREACH (reference, &child->definition->references) {
		if (!reference_acts(reference) || foreign_key == child->table->foreign_key_count)
			continue;
		watch(catalog, reference->parent, (struct watcher){ child, reference, foreign_key, NULL });
		VEC_FOREACH (ancestor, &reference->ancestors)
			watch(
			    catalog, ancestor->table, (struct watcher){ child, reference, foreign_key, ancestor });
		foreign_key++;
	}
}

static void forget_watchers(struct mysql_catalog *catalog)
{
	map_free(&catalog->watchers, NULL);
	VEC_FREE(&catalog->children);
	arena_free(&catalog->watcher_arena);
}

void mysql_catalog_index_watchers(struct mysql_catalog *catalog)
{
	forget_watchers(catalog);
	MAP_FOREACH (it, &catalog->entries) {
		struct catalog_entry *entry = it.value;
		if (entry->table->foreign_key_count > 0 && catalog_entry_definition(entry) != NULL)
			watch_for_child(catalog, entry);
	}
}

bool mysql_catalog_fill(struct mysql_catalog *catalog, const struct tables *tables, struct error *err)
{
	for (size_t i = 0; i < tables->count; i++) {
		const struct table *table = tables->items[i];
		struct arena arena = { 0 };
		const struct definition *definition = definition_load(table, &arena);
		if (definition != NULL) {
			struct catalog_entry *entry = NEW(struct catalog_entry);
			entry->table = table_ref(table);
			catalog_entry_free(map_put(
			    &catalog->entries, table_key(catalog->rules.server, definition->name, &arena), entry));
		}
		arena_free(&arena);
		if (definition == NULL)
			return error_set(err, ERROR_PERMANENT, "the stored definition of table \"%s\" is damaged",
			           table->path) ||
			    error_hint(err, "Run \"st-agent resync JOB --all\".");
	}
	mysql_catalog_index_watchers(catalog);
	return true;
}

void mysql_catalog_free(struct mysql_catalog *catalog)
{
	forget_watchers(catalog);
	map_free(&catalog->entries, catalog_entry_free);
	databases_free(&catalog->databases);
}

void losses_add(struct losses *losses, const struct mysql_catalog *catalog, const struct catalog_entry *entry,
    const char *reason)
{
	struct arena arena = { 0 };
	const char *key = table_key(
	    catalog->rules.server, (struct table_name){ entry->table->database, entry->table->name }, &arena);
	size_t i = 0;
	while (i < losses->count && strcmp(losses->items[i].key, key) != 0)
		i++;
	if (i == losses->count)
		VEC_PUSH(losses, (struct loss){ xstrdup(key), xstrdup(reason) });
	arena_free(&arena);
}

void losses_free(struct losses *losses)
{
	VEC_FOREACH (loss, losses) {
		free(loss->key);
		free(loss->reason);
	}
	VEC_FREE(losses);
}
