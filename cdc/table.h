/*
 * table: one version of a table's definition. Whoever makes it fills it in, from its own arena; once it is
 * shared it never changes, and DDL makes a new version. It is counted by reference.
 */
#pragma once

#include "cdc/type.h"
#include "cdc/value.h"
#include "lib/option.h"
#include "lib/sql.h"

struct column {
	uint32_t id; /* the same in every version, through renames and moves, and never used again */
	const char *name;
	struct type type;
	bool not_null;
	const char *comment;
	struct value preset; /* the default, if it is a constant */
	struct value fill;   /* in the version that adds the column: what the older rows hold in it */
	bool counts;         /* AUTO_INCREMENT, serial or identity */
	bool unrepeatable;   /* computed from the clock, by chance or from the kind of change; not stored */
	int64_t next_count;  /* the counter's next value, 0 if unknown; only in what a source's describe() gives */

	/* In the words of the table's engine, so that a mirror on the same engine is exact. All may be NULL. */
	const char *native;         /* the type, as in CREATE TABLE, without character set or collation */
	const char *native_collate; /* the collation's name */
	const char *native_default; /* a default that is no constant, if it needs no other object */
	const char *native_setup;   /* statements, safe to repeat, that make or update a user's own type */
};

/* Indexes into the table's columns. */
struct key {
	uint16_t *columns;
	size_t count;
};

struct table_index {
	const char *name;
	struct key key;      /* empty if it is on an expression */
	bool unique;         /* at every moment, for all rows: not deferrable, partial or on a prefix */
	const char *native;  /* unless it is a plain B-tree on whole columns: MySQL's `KEY (a(10))`, */
	                     /* `FULLTEXT KEY (a)`, or PostgreSQL's `USING gin (a) WHERE b`; never unique */
	uint32_t descending; /* a bit for each part */
};

enum foreign_action { FOREIGN_NONE, FOREIGN_CASCADE, FOREIGN_SET_NULL };

/* Listed only where the log leaves the actions out, as MySQL's does. */
struct foreign_key {
	const char *name;
	struct key key;
	const char *parent; /* a table's `path` */
	struct names parent_columns;
	enum foreign_action on_delete, on_update;
};

struct table {
	struct arena arena;
	unsigned references;
	const char *database, *schema; /* either may be NULL */
	const char *name;
	const char *path; /* the three, joined by dots */
	enum engine engine;
	struct column *columns;
	size_t column_count;
	size_t column_capacity; /* for table_add_column(); 0 in a table whose columns were set by hand */
	struct key primary_key;
	const char *primary_key_name;
	/* By which a change finds its row: unique and never NULL. If it is empty, the table is a bag. */
	struct key identity;
	bool whole_before;           /* updates and deletes carry the whole old row, as the source is set up */
	bool only_inserts;           /* no other change ever comes; never set by a source with a log */
	struct table_index *indexes; /* without the primary key, by name */
	size_t index_count;
	struct foreign_key *foreign_keys;
	size_t foreign_key_count;
	const char *comment;
	const char *catalog; /* SeaTunnel's name for where it came from */
	struct names partition_keys;
	struct node *options;    /* Flink's table options, an object of strings; may be NULL */
	const char *source_note; /* whatever else the source must remember; stored with the marks */

	void *feed; /* the agent's state for this version; nobody else looks */
};

struct table *table_new(const char *database, const char *schema, const char *name);
/* A deep copy that nobody shares yet, and so may be changed. */
struct table *table_clone(const struct table *table);
void table_set_name(struct table *table, const char *database, const char *schema, const char *name);
/* Appends a cleared column, with a copy of `name`, and an id above the others. The columns may move. */
struct column *table_add_column(struct table *table, const char *name);
/* Deep, into `arena`. */
struct column column_copy(struct arena *arena, const struct column *column);

struct table *table_ref(const struct table *table);
void table_unref(struct table *table); /* NULL is allowed */
/* The same, for map_free(). */
void table_unref_item(void *table);

/* The column's index, or -1. */
int table_find_column(const struct table *table, const char *name);
int table_find_column_id(const struct table *table, uint32_t id);
bool key_has(const struct key *key, size_t column);
struct names key_names(const struct table *table, const struct key *key, struct arena *arena);

/* All but `next_count`, `fill` and `feed`. This is a stored format: see ARCHITECTURE.md before changing it. */
struct node *table_save(struct arena *arena, const struct table *table);
struct table *table_load(const struct node *saved, struct error *err);

struct tables {
	struct table **items;
	size_t count, capacity;
};
/* Drops a reference to each, and empties the list. */
void tables_free(struct tables *tables);
