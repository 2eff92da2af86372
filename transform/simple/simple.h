/* simple: SeaTunnel's transforms other than Sql, and what they share. */
#pragma once

#include "lib/regex.h"
#include "transform/derive.h"

extern const struct step_ops filter_step, field_mapper_step, copy_step, replace_step, split_step,
    filter_row_kind_step, row_kind_extractor_step, metadata_step, json_path_step, table_rename_step,
    field_rename_step, table_filter_step, table_merge_step;

/* The first member of each of these steps. */
struct simple {
	struct step base;
	struct arena arena;
	const struct node *section;
	VEC(struct regex *) regexes;
};

/* Makes a step of `size` bytes, reads its options into it, and then calls `check` unless that is NULL. */
struct step *simple_configure(size_t size, const struct option_spec *specs, const struct node *section,
    bool (*check)(struct simple *, struct error *), struct error *err);
void simple_destroy(struct step *step);
/* The step owns the result. */
struct regex *simple_regex(
    struct simple *simple, const char *pattern, unsigned flags, const struct node *where, struct error *err);
/* `node` must be an object whose members are names. */
bool simple_check_names(const struct node *node, const char *option, struct error *err);

struct simple_binding {
	struct binding base;
	struct derive derive;
	const struct simple *step;
	derive_fn *compute;        /* gets this binding */
	VEC(size_t) reads, writes; /* input and output columns, in the step's own order */
	struct buf text;
};

struct simple_binding *simple_begin(const struct step *step, const struct table *in, derive_fn *compute);
/* Ends the derivation. After a failure, there or before (`ok`), it frees the binding and returns NULL. */
struct binding *simple_end(struct simple_binding *b, bool ok, struct error *err);
/* Adds the column that `option` names to `reads`. */
bool simple_find(struct simple_binding *b, const char *name, const char *option, struct error *err);
/* Values come from this input column, so the table is copied again if DDL gives its name to another. */
void simple_depend(struct simple_binding *b, size_t column);
/* Adds a computed column, and adds it to `writes`. If `reads` has any, it depends on the last. */
struct column *simple_compute(struct simple_binding *b, const char *name, const struct type *type);
/* A column of `row` as Java's text. It is borrowed from the row, or lives in its arena. */
struct slice simple_text(struct simple_binding *b, const struct derive_row *row, size_t column);
