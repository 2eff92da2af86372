#include "lib/map.h"

#include <uthash.h>

struct map_entry {
	UT_hash_handle hh;
	void *value;
	char key[];
};

static struct map_entry *find(const struct map *map, const char *key)
{
	struct map_entry *entry;
	HASH_FIND_STR(map->entries, key, entry);
	return entry;
}

void *map_get(const struct map *map, const char *key)
{
	struct map_entry *entry = find(map, key);
	return entry ? entry->value : NULL;
}

void *map_put(struct map *map, const char *key, void *value)
{
	struct map_entry *entry = find(map, key);
	if (entry == NULL) {
		size_t len = strlen(key);
		entry = xcalloc(1, sizeof *entry + len + 1);
		memcpy(entry->key, key, len + 1);
		HASH_ADD_KEYPTR(hh, map->entries, entry->key, len, entry);
	}
	void *old = entry->value;
	entry->value = value;
	return old;
}

void *map_remove(struct map *map, const char *key)
{
	struct map_entry *entry = find(map, key);
	if (entry == NULL)
		return NULL;
	void *old = entry->value;
	HASH_DEL(map->entries, entry);
	free(entry);
	return old;
}

size_t map_count(const struct map *map)
{
	return HASH_COUNT(map->entries);
}

void map_free(struct map *map, void (*free_value)(void *))
{
	struct map_entry *entry = map->entries;
	HASH_CLEAR(hh, map->entries);
	for (struct map_entry *next; entry != NULL; entry = next) {
		next = entry->hh.next;
		if (free_value)
			free_value(entry->value);
		free(entry);
	}
}

struct map_cursor map_visit(struct map_entry *entry)
{
	return entry ? (struct map_cursor){ entry->key, entry->value, entry->hh.next } : (struct map_cursor){ 0 };
}
