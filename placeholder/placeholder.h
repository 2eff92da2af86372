/* placeholder: ${table_name} and its kin in a sink's options, rendered once for each table. No I/O. */
#pragma once

#include "cdc/table.h"

/* Is this one of the eight names? */
bool placeholder_is_name(struct slice name);

/*
 * `section` with its top-level strings and one-item lists rendered for `table`, but for the keys in
 * `excluded` (NULL, or ending with NULL). The result lives in `arena` and shares nodes with `section`.
 */
const struct node *placeholder_render(
    const struct node *section, const struct table *table, const char *const *excluded, struct arena *arena);

/*
 * For a name that must be whole: fails with a hint, at the option's FILE:LINE, if rendering the option `key`
 * of `section` for `table` leaves one of the eight placeholders in it.
 */
bool placeholder_require_resolved(
    const struct node *section, const char *key, const struct table *table, struct error *err);

/* Does `text` hold ${table_name} or ${table_full_name}, and so differ from table to table? */
bool placeholder_names_table(const char *text);

/* The syntax alone, for other names: a job's variables, and those that a sink owns. */
struct placeholder {
	struct slice whole, name;
	struct slice fallback; /* trimmed; `ptr` is NULL if none is written */
};

/* The first ${name} or ${name:default} in `text`. */
bool placeholder_find(const char *text, struct placeholder *found);

/* Adds what one of the eight stands for. False for any other, and for one that is lacking and has no default. */
bool placeholder_value(const struct placeholder *found, const struct table *table, struct buf *out);

/* Adds the value to `out`, or returns false to leave the placeholder as it is written. */
typedef bool placeholder_fn(void *arg, const struct placeholder *found, struct buf *out);
/* Adds `text` to `out` in one pass: what is put in is not read again. */
void placeholder_expand(struct buf *out, const char *text, placeholder_fn *replace, void *arg);
