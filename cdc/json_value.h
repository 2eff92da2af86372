/* json_value: a value as compact JSON, the way SeaTunnel shows it: maps and rows are objects. */
#pragma once

#include "cdc/type.h"
#include "cdc/value.h"
#include "lib/buf.h"

/* A VALUE_ABSENT is null. `scratch` may gain garbage. */
void json_value(struct buf *out, const struct type *type, struct value value, struct arena *scratch);
