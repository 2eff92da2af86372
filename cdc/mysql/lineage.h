/*
 * lineage: what a foreign key with an action remembers of the tables above it. InnoDB logs no row for a cascade,
 * so the stream works it out from the parent's rows, even when the parent is none of its tables.
 */
#pragma once

#include "cdc/mysql/definition.h"

/* Gives a table's definition, or NULL if it is not known. */
struct lookup {
	const struct definition *(*find)(void *arg, struct table_name name);
	void *arg;
	const struct server *server;
};

/* Text that is equal for two names just when the server takes them for the same table. */
char *table_key(const struct server *server, struct table_name name, struct arena *arena);
bool same_table(const struct server *server, struct table_name a, struct table_name b);

/* The key with its layout and its ancestors brought up to date; or as it was, if its parent is not known. */
struct reference lineage_trace(const struct reference *reference, const struct lookup *lookup, struct arena *arena);
bool lineage_equal(const struct reference *a, const struct reference *b);
/* The key after an ALTER TABLE of its parent. Its layout is empty if the statement alone does not tell. */
struct reference lineage_after_alter(
    const struct reference *reference, const struct statement *alter, struct arena *arena);
/* Does the statement give its table a foreign key with an action? */
bool lineage_grows(const struct statement *statement);
