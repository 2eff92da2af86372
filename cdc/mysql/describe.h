/* describe: the job's tables as the server holds them now. */
#pragma once

#include "cdc/mysql/definition.h"
#include "cdc/source.h"

/* Lists all that the job matches, as `relist` in cdc/source.h does. */
bool mysql_list(struct sql *sql, const struct table_rules *rules, const struct map *known, struct listing *listing,
    struct error *err);
/* Lists those of `only` that exist. It may read a table's rows, to learn labels that the server does not show. */
bool mysql_describe(struct sql *sql, const struct table_rules *rules, const struct tables *only,
    struct listing *listing, struct error *err);
/* `database`.`table` */
const char *quoted_table_name(struct arena *arena, struct table_name name);
