/*
 * step: one transform between a source and a sink. Both job formats compile to these. To add one, fill in a
 * `struct step_ops` and list it in transform/steps.c. A step does no I/O and never waits.
 */
#pragma once

#include "cdc/batch.h"
#include "cdc/settings.h"

struct step {
	const struct step_ops *ops;
};

/* A step, compiled for one version of one table. */
struct binding {
	/*
	 * What comes out, or NULL if the table is dropped. A column that passes through keeps its id, and a
	 * computed one has an id that its name alone decides, so that DDL can be followed behind the step.
	 */
	struct table *out;
	/*
	 * Appends what becomes of `change`, with `table` set to `out`. Rows are shared and never changed in place:
	 * new ones go in `arena`. An update that crosses a filter must leave no stale row. If the log left out a
	 * value that the result depends on, that is an ERROR_TABLE. NULL means that changes pass as they are.
	 */
	bool (*apply)(struct binding *binding, const struct change *change, struct changes *out,
	    struct arena *arena, struct error *err);
	/* Frees this binding alone. The caller drops the reference to `out`. */
	void (*destroy)(struct binding *binding);
	/* If DDL changes it, the rows written so far may now come out otherwise, so the table is copied again. */
	uint64_t recipe;
	bool keeps_deleted;   /* its target is meant to hold rows that the source no longer has */
	bool hides_rows;      /* some rows of the input may have none in the output */
	struct binding *also; /* a further output for the same input, as when a table has two routes */
};

struct step_ops {
	const char *name; /* SeaTunnel's plugin_name; NULL for the steps of a Flink pipeline */
	const struct option_spec *options;

	/* `section` outlives the step. */
	struct step *(*configure)(const struct node *section, const struct settings *settings, struct error *err);
	/* `in` outlives the binding. */
	struct binding *(*bind)(struct step *step, const struct table *in, struct error *err);
	void (*destroy)(struct step *step);
};

/* Ends with NULL. */
extern const struct step_ops *const step_plugins[];
