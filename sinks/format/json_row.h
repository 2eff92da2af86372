/* json_row: a row as one compact JSON object. */
#pragma once

#include "cdc/table.h"

/* Appends the given columns, in their order. A VALUE_ABSENT is null. `scratch` may gain garbage. */
void json_row(
    struct buf *out, const struct table *table, struct key columns, const struct value *row, struct arena *scratch);
