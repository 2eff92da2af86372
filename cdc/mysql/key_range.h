/*
 * key_range: even shares of the values of a key's first column, for a copy to read one by one. A range is the
 * text FROM..TO, with TO left out of it. Each bound is a decimal integer, x and hexadecimal bytes, or empty for
 * no bound. The outer ranges are open, so any row is in just one.
 */
#pragma once

#include "cdc/table.h"

bool key_range_fits(const struct table *table);
/* At most `count` ranges that divide what lies from `lowest` to `highest`, which are values of that column. */
struct names key_ranges(
    const struct table *table, struct slice lowest, struct slice highest, size_t count, struct arena *arena);
/* The range as a condition in SQL. NULL if the text is no range. */
const char *key_range_condition(const char *range, const char *quoted_column, struct arena *arena);
