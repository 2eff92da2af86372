/* projection: a select list and a filter over a change stream. SeaTunnel's Sql and Flink's rules are both one. */
#pragma once

#include "lib/map.h"
#include "transform/expr/syntax.h"
#include "transform/step.h"

/* What a step has seen of foreign keys, across its tables. Zero is empty. */
struct cascade_chains {
	struct map parents; /* paths of tables whose changes cascade */
	struct map hiding;  /* paths of tables that cascades change, and whose targets lack some of their rows */
};
/* A sink carries a cascade on by the rows of its targets, so this fails if a table in the middle is filtered. */
bool cascade_chains_add(struct cascade_chains *chains, const struct table *table, bool filtered, struct error *err);
void cascade_chains_free(struct cascade_chains *chains);

struct projection {
	enum dialect dialect;
	const struct settings *settings;
	struct zone *zone;
	struct select select;
	struct names primary_keys;                         /* output columns; empty to keep the table's key */
	bool soft_delete;                                  /* a deleted row is kept, as it last was */
	const struct node *items_at, *filter_at, *keys_at; /* for messages */
};

/* `projection` outlives the binding, whose `out` nobody shares yet. */
struct binding *projection_bind(
    const struct projection *projection, const struct table *in, struct cascade_chains *chains, struct error *err);
