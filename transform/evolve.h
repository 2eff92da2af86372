/*
 * evolve: the shape of a target, where it is not simply that of its one table: under Flink's schema change
 * behaviours, and where several tables are merged into one.
 */
#pragma once

#include "cdc/batch.h"

enum evolve_mode { EVOLVE_FOLLOW, EVOLVE_TRY, EVOLVE_LENIENT, EVOLVE_IGNORE, EVOLVE_EXCEPTION };

enum evolve_kind {
	EVOLVE_ADD_COLUMN = 1,
	EVOLVE_ALTER_COLUMN_TYPE = 2,
	EVOLVE_RENAME_COLUMN = 4,
	EVOLVE_DROP_COLUMN = 8,
	EVOLVE_TRUNCATE_TABLE = 16,
	EVOLVE_DROP_TABLE = 32,
	EVOLVE_TABLE_COMMENT = 64,
};

/* Zero follows every change. */
struct evolve_policy {
	enum evolve_mode mode;
	unsigned excluded;  /* kinds */
	bool keeps_history; /* the target holds changes, so its old rows are never out of date */
};

/*
 * The target's next version, when a table that feeds it goes from `from` to `to`. `from` is NULL for a table
 * that joins, or whose past is unknown. `merged` says that other tables feed it too. The result is a new
 * reference, named as `to`: `to` itself if the target simply follows, and `target` itself if nothing changes.
 * Its column ids continue those of `target`, unless it is `to` and `from` is NULL. What is held back is
 * added to `held`, in words. A change that the policy forbids is an ERROR_PERMANENT, and one that only a
 * new copy can follow an ERROR_AGAIN.
 */
struct table *evolve_table(const struct evolve_policy *policy, const struct table *target, const struct table *from,
    const struct table *to, bool merged, struct buf *held, struct error *err);

/* For EVOLVE_TRUNCATE_TABLE and EVOLVE_DROP_TABLE: sets whether the change reaches the target. */
bool evolve_allows(const struct evolve_policy *policy, enum evolve_kind kind, const struct table *table,
    bool *allowed, struct error *err);

/* Fits rows of `from` to `target`, by column name. NULL if they fit as they are. Both outlive it. */
struct fit *fit_new(const struct table *from, const struct table *target);
/* Replaces the images of `change`. A value that the target's type cannot hold is an ERROR_TABLE. */
bool fit_change(const struct fit *fit, struct change *change, struct arena *arena, struct error *err);
void fit_free(struct fit *fit); /* NULL is allowed */
