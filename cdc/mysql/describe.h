/* describe: the job's tables as the server holds them now. */
#pragma once

#include "cdc/mysql/definition.h"
#include "cdc/source.h"

/*
 * Lists all that the job matches or, with `only`, those of them that have one of its paths. The latter is for a
 * copy, and may read a table's rows to learn labels that the server does not show.
 */
bool mysql_describe(struct sql *sql, const struct table_rules *rules, const struct tables *only,
    struct listing *listing, struct error *err);
/* `database`.`table` */
const char *quoted_table_name(struct arena *arena, struct table_name name);
