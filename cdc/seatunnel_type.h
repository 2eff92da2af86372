/* seatunnel_type: types as a SeaTunnel job writes them, such as int, "decimal(10,2)" or "map<string,date>". */
#pragma once

#include "cdc/type.h"
#include "lib/buf.h"

/* From text, or for a row from an object. A fault is an ERROR_JOB at the node. */
bool seatunnel_type_read(const struct node *node, struct type *type, struct arena *arena, struct error *err);
/* Appends the name of the SeaTunnel type that holds any of ours: INT, Decimal(10, 2), ARRAY<STRING>. */
void seatunnel_type_name(struct buf *out, const struct type *type);
const char *seatunnel_type_text(const struct type *type, struct arena *arena);
