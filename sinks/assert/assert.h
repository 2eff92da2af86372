/* assert: the sink Assert, which fails the job when a row or a table breaks one of its rules. */
#pragma once

#include "sinks/sink.h"

extern const struct sink_ops assert_sink;

/* The rules for one field, compiled for a table. They live in `arena`. */
struct field_check;
/* With a NULL table it only reads them, for their faults. */
struct field_check *field_check_new(
    const struct node *rules, const struct table *table, struct arena *arena, struct error *err);
bool field_check_row(
    const struct field_check *check, const struct value *row, struct arena *scratch, struct error *err);

/* A catalog_table_rule. */
bool assert_catalog(const struct node *rule, const struct table *table, struct arena *scratch, struct error *err);

/* An ERROR_PERMANENT at the rule's FILE:LINE. Returns false. */
#define assert_breach(rule, table, err, ...) \
	(error_fill((err), ERROR_PERMANENT, __VA_ARGS__), \
	    error_fill_prefix((err), "table \"%s\" breaks an Assert rule", (table)), node_blame((rule), (err)), \
	    error_false())
