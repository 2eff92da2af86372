/* display: a value as SeaTunnel's Console shows it. */
#pragma once

#include "cdc/table.h"

/* Appends nothing for NULL. `scratch` may gain garbage. */
void display_value(struct buf *out, const struct type *type, struct value value, struct arena *scratch);
