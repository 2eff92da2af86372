/* bound_table: a table map, checked against the catalog and made ready for its rows. Private to rows. */
#pragma once

#include "cdc/mysql/cell.h"
#include "cdc/mysql/rows.h"

#include <uthash.h>

/* A foreign key that rows of the table may set off. */
struct bound_key {
	struct watcher watcher;
	size_t *columns;  /* where the columns that it refers to are; NULL if its effect cannot be worked out */
	bool regenerates; /* a generated column of the child follows from it */
};

struct bound_table {
	uint64_t id;
	UT_hash_handle hh;
	struct arena arena;
	struct slice event; /* the table map, to tell whether the next with this id is the same */

	struct catalog_entry *entry; /* NULL unless it is one of the stream's tables */
	const char *fault;           /* why its rows cannot be read */
	struct cell_format *cells;
	size_t count, json_count;
	int row_end; /* the column that tells a current row from history, or -1 */
	VEC(struct bound_key) keys;
};

struct bound_table *bound_table_find(const struct row_decoder *decoder, struct slice event_body);
