/*
 * shape: a version of a table, with what PostgreSQL's catalogs said that lets the next version be told from it.
 * Those facts are stored as JSON in the table's `source_note`. A column's id is its attnum.
 */
#pragma once

#include "cdc/postgres/numbers.h"
#include "cdc/table.h"

/* The columns of the log's rows: what a Relation message says. Generated columns are left out. */
struct layout {
	uint32_t oid;
	const char *schema, *name;
	bool whole; /* REPLICA IDENTITY FULL */
	struct layout_column {
		const char *name;
		uint32_t type;
		int32_t typmod;
		bool in_key;
		uint32_t attnum; /* once explained; 0 for a column that came and went between two polls */
	} * columns;
	size_t count;
	bool explained;
	uint32_t natts; /* a column up to this attnum that is not here was dropped, or is generated */
};

struct shape_column {
	uint32_t type, base_type;
	int32_t typmod;
	uint32_t xmin;             /* the last transaction to touch its definition */
	const char *wording;       /* see cdc/postgres/types.h */
	const char *expression;    /* of a generated column */
	const struct node *inputs; /* an object: the attnum of each name that `expression` uses */
	struct value missing;      /* what rows older than the column show; only as read from the catalogs */
};

/* The table itself, or one of its partitions. */
struct shape_file {
	uint32_t oid, filenode, toast;
	uint32_t joined; /* the transaction that made it a partition */
	/* Only as read from the catalogs: */
	uint32_t filed_by; /* `filenode` has not changed since this transaction */
	bool born;         /* it was never anything but a partition */
};

struct shape {
	unsigned references;
	struct arena arena;
	struct table *table;
	uint32_t oid, natts;
	uint32_t membership; /* the catalog row that publishes it; 0 if none does */
	bool partitioned;
	struct shape_column *columns; /* beside the table's */
	uint32_t primary_index;
	uint32_t *indexes; /* OIDs, beside the table's */
	struct {
		struct shape_file *items; /* by OID */
		size_t count;
	} files;
	/* No row yet to come is older than this. In a version between two polls it is older than the columns. */
	struct layout floor;
	bool between;
	uint64_t outline; /* a hash of the table without its note */
	uint64_t digest;  /* and with it */

	/* Only as read from the catalogs: */
	uint32_t *dropped_by;  /* for each attnum, the transaction that dropped it, or 0 */
	struct error *problem; /* why it cannot be copied */
	bool unfit;            /* nor followed, nor even published */
	bool published_whole;  /* by its schema or database, which lets it be UNLOGGED for a while */
	bool has_users_types;
	int64_t rows, pages;
	uint64_t seen_at;    /* it was so at this position at the latest */
	uint64_t generation; /* of the catalog that first had it */
};

/* Takes over the reference to `table`. Fill both in, then seal it. */
struct shape *shape_new(struct table *table);
/* Writes the note and the hashes, and `floor` unless the shape is `between`. */
void shape_seal(struct shape *shape);
struct shape *shape_load(struct table *table, struct error *err);
struct shape *shape_ref(struct shape *shape);
void shape_unref(struct shape *shape); /* NULL is allowed */

struct shape_column shape_column_copy(struct arena *arena, const struct shape_column *column);
/* Does it have a generated column? One with enums or composites in it? */
bool shape_generates(const struct shape *shape);
bool shape_has_wording(const struct shape *shape);
/* "schema"."name" */
const char *shape_sql_name(struct arena *arena, const struct table *table);
/* Gives the table the primary key that the job names for it. False if it lacks such a column. */
bool shape_force_key(struct table *table, const struct names *key);
