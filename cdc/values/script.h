/*
 * script: the file that the `values` source plays. It is an object, or a list of them, one for each table:
 *   { "table": "db.t", "columns": [{ "name", "type", "nullable", "comment", "default" }], "primary_keys": [...],
 *     "rows": { NAME: { column: value } }, "events": [{ "op", "before", "after" }] }
 * An image is a row, or the name of one. Beside INSERT, UPDATE and DELETE, an op may be TRUNCATE, DROP, or
 * ALTER with the new "columns", in which "was" gives the former name of one that is renamed.
 */
#pragma once

#include "cdc/table.h"

/* The table that `definition` gives; with `old`, the version after it. Faults are ERROR_JOB. */
struct table *script_table(const struct node *definition, const struct table *old, struct error *err);
struct value *script_row(const struct table *table, const struct node *row, struct arena *arena, struct error *err);
