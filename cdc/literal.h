/* literal: a value as a SeaTunnel job or a JSON document writes it. */
#pragma once

#include "cdc/type.h"
#include "cdc/value.h"

/*
 * Converts `node`, which is NULL for a missing value. The result lives in `arena` or is borrowed from `node`.
 * A fault is an ERROR_JOB at the node, and does not quote it.
 */
bool literal_read(
    const struct node *node, const struct type *type, struct value *value, struct arena *arena, struct error *err);
