/* map: text to pointer, in the order of insertion. Zero is empty. It copies keys and never holds NULL. */
#pragma once

#include "lib/base.h"

struct map {
	struct map_entry *entries;
};

void *map_get(const struct map *map, const char *key);
/* Both return the value that was there, if any. */
void *map_put(struct map *map, const char *key, void *value);
void *map_remove(struct map *map, const char *key);
size_t map_count(const struct map *map);
/* Empties the map, passing each value to `free_value` unless that is NULL. */
void map_free(struct map *map, void (*free_value)(void *));

struct map_cursor {
	const char *key; /* NULL at the end */
	void *value;
	struct map_entry *next;
};
struct map_cursor map_visit(struct map_entry *entry);
/* The body sees `it.key` and `it.value`, and may remove that entry but no other. */
#define MAP_FOREACH(it, map) \
	for (struct map_cursor(it) = map_visit((map)->entries); (it).key; (it) = map_visit((it).next))
