/*
 * flink_pattern: Flink CDC's table ids, and its two ways to match them. In a pattern a bare dot separates the
 * parts of an id, \. is any character, and commas separate patterns. A wrong pattern is an ERROR_JOB.
 */
#pragma once

#include "cdc/settings.h"
#include "cdc/table.h"

/* [[namespace.]schema.]table. MySQL's database is the schema. */
struct flink_id {
	const char *parts[3]; /* aligned to the right: those that it lacks are NULL */
};

/* For database.table, schema.table or database.schema.table; either of the first two may be NULL. */
struct flink_id flink_id_of(const char *database, const char *schema, const char *name);
/* The `catalog` of a table that a route has named: its id is then just what the route says. */
#define FLINK_ROUTED "route"
struct flink_id flink_table_id(const struct table *table, const struct settings *settings);
char *flink_id_text(struct arena *arena, struct flink_id id);

/*
 * For `tables`, `tables.exclude` and a transform's `source-table`: a regex for each part, in any letter case.
 * Leading parts that the id lacks are ignored, and a pattern shorter than the id does not match.
 */
struct flink_selector *flink_selector_new(const char *patterns, struct error *err);
bool flink_selector_matches(struct flink_selector *selector, struct flink_id id);
/* The first part of every pattern, if all have three and agree on it; else NULL. PostgreSQL's database. */
const char *flink_selector_namespace(const struct flink_selector *selector);
void flink_selector_free(struct flink_selector *selector); /* NULL is allowed */

/* For a route's `source-table`: one regex, for the whole of flink_id_text(). */
struct regex *flink_route_pattern(const char *patterns, struct error *err);
