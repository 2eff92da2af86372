/* safe_path: names and values as parts of a path, so that none can lead out of its folder or hide a file. */
#pragma once

#include "cdc/table.h"

/* Appends `text`, with %XX for a slash, a backslash, %, {, a control character and a dot at its start. */
void safe_path_add(struct buf *out, struct slice text);
/* The option `key`, or else `preset`, with its table placeholders rendered safely. NULL if one is lacking. */
const char *safe_path_render(const struct node *section, const char *key, const char *preset,
    const struct table *table, struct arena *arena, struct error *err);
/* The deepest folder of `path` that no placeholder changes. It is `path` itself only if that `is_folder`. */
const char *safe_path_root(const char *path, bool is_folder, struct arena *arena);
/* For names that no other process will make. */
uint64_t safe_path_random(void);
