/* events: the lines that Flink CDC's `values` sink prints. */
#pragma once

#include "cdc/batch.h"
#include "cdc/settings.h"

/* One version of a table, as Flink CDC sees it. */
struct view {
	struct arena arena;
	const struct table *table;
	const char *id;
	const char *prefix; /* of each line */
	const char *metadata;
	struct type *types;
};

void view_init(struct view *view, const struct table *table, const struct settings *settings);

void print_create(struct buf *out, const struct view *view);
void print_alter(struct buf *out, const struct view *old, const struct view *new);
void print_drop(struct buf *out, const struct view *view);
/* Not a CHANGE_CASCADE. */
void print_change(struct buf *out, const struct view *view, const struct change *change);
