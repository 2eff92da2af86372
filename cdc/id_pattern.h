/*
 * id_pattern: Flink CDC's patterns for table ids. Commas separate patterns, a bare dot separates the parts of
 * one, and `\.` is the regular expression's "any character". Letter case is ignored.
 */
#pragma once

#include "lib/error.h"

/* A wrong pattern is an ERROR_JOB. */
struct id_pattern *id_pattern_compile(const char *text, struct error *err);
void id_pattern_free(struct id_pattern *pattern); /* NULL is allowed */

/* The parts that are not NULL are aligned from the right. A pattern with fewer parts never matches. */
bool id_pattern_matches(
    const struct id_pattern *pattern, const char *database, const char *schema, const char *name);
