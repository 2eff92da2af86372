/* flink_text: types and values as Flink CDC prints them. Types are plain, as in cdc/plain.h. */
#pragma once

#include "cdc/type.h"
#include "cdc/value.h"
#include "lib/buf.h"

/* DECIMAL(10, 2), MAP<INT, STRING> and so on. */
void flink_type_print(struct buf *out, const struct type *type);
/* Reads that form back. */
bool flink_type_parse(const char *text, struct type *type, struct arena *arena);

void flink_value_print(struct buf *out, const struct type *type, struct value value);
/* Compact, with sorted keys. False if it is not JSON, or repeats a key, unless the last may win. */
bool flink_variant_print(struct buf *out, struct slice json, bool last_wins);
