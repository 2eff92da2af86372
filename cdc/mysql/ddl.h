/*
 * ddl: what a statement does to tables. One parser reads the log's statements and SHOW CREATE TABLE, so that the
 * two agree. It does not recurse, needs no server, and takes time in proportion to the text.
 */
#pragma once

#include "cdc/mysql/base_type.h"
#include "cdc/mysql/ddl_lexer.h"
#include "cdc/table.h"

/* Past these a statement is not understood. The servers allow 4096 columns and 64 keys. */
enum { DDL_MAX_BYTES = 16 << 20, DDL_MAX_CLAUSES = 4400, DDL_MAX_KEYS = 256, DDL_MAX_KEY_PARTS = 64 };

/* VEC_PUSH for a VEC whose items live in an arena. */
#define ARENA_PUSH(arena, vec, ...) \
	((vec)->items = ddl_grow( \
	     (arena), (vec)->items, (vec)->count, &(vec)->capacity, sizeof(__typeof__(*(vec)->items))), \
	    (vec)->items[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)
void *ddl_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));

struct name_list {
	const char **items;
	size_t count, capacity;
};

/* The index of a column's name, or -1. */
int name_list_find(const struct name_list *list, const char *name);

struct table_name {
	const char *database, *name;
};

/* The session that ran a statement. */
struct ddl_session {
	const struct server *server;
	const char *database;
	uint64_t sql_mode;
	const struct collation *utf8mb4; /* that character set's default; NULL for the server's */
	bool shown;                      /* the server wrote the text, which rounds floats and hides emoji */
	bool converted;      /* the text came in another character set, so strings are not their bytes */
	bool old_timestamps; /* explicit_defaults_for_timestamp is off */
	bool zone_known;
	int32_t zone_offset; /* seconds east */
	int64_t now_us;
};

enum literal_kind {
	LITERAL_NONE,
	LITERAL_NULL,
	LITERAL_NUMBER,
	LITERAL_STRING,
	LITERAL_BYTES,
	LITERAL_NOW,
	LITERAL_EXPRESSION
};

struct literal {
	enum literal_kind kind;
	struct slice text; /* with a NUL after it; of an expression, empty unless it needs no other object */
};

struct column_spec {
	const char *name;
	const struct base_type *base;
	int64_t length, scale; /* -1 if not given */
	struct name_list labels;
	const char *charset, *collation, *comment;
	const char *expression; /* of a generated column */
	struct literal preset;
	bool is_unsigned, zerofill, binary, compressed, not_null, says_null, counts, holds_json, row_start, row_end;
	bool first;
	const char *after;
};

enum index_kind { INDEX_PLAIN, INDEX_UNIQUE, INDEX_PRIMARY, INDEX_FULLTEXT, INDEX_SPATIAL, INDEX_VECTOR };

struct index_part {
	const char *column; /* NULL for an expression */
	const char *expression;
	uint32_t prefix;
	bool descending;
};

struct index_spec {
	const char *name; /* NULL to let the server choose */
	enum index_kind kind;
	bool implicit; /* made for a foreign key, and dropped when another can serve it */
	VEC(struct index_part) parts;
};

/* A table above a foreign key's parent, from which a cascade can reach the key. */
struct ancestor {
	struct table_name table;
	bool by_update; /* and not only by a delete */
};

struct reference {
	const char *name;
	struct name_list columns, parent_columns;
	struct table_name parent;
	enum foreign_action on_delete, on_update;

	/* For a key with an action, so that it can be followed when the stream does not know the parent. */
	struct name_list layout; /* the parent's columns, up to the last that it refers to */
	VEC(struct ancestor) ancestors;
};

enum clause_kind {
	CLAUSE_ADD_COLUMN,
	CLAUSE_CHANGE_COLUMN, /* `name` becomes `column` */
	CLAUSE_RENAME_COLUMN, /* `name` becomes `column.name`, here and for an index */
	CLAUSE_SET_DEFAULT,   /* to `column.preset` */
	CLAUSE_DROP_COLUMN,
	CLAUSE_ADD_INDEX,
	CLAUSE_RENAME_INDEX,
	CLAUSE_DROP_INDEX,
	CLAUSE_ADD_REFERENCE, /* with `index`, if it should need one */
	CLAUSE_DROP_REFERENCE,
	CLAUSE_DROP_CONSTRAINT,
	CLAUSE_CHECK_JSON, /* how MariaDB marks a JSON column */
};

struct clause {
	enum clause_kind kind;
	bool lenient; /* IF EXISTS or IF NOT EXISTS */
	const char *name;
	struct column_spec column;
	struct index_spec index;
	struct reference reference;
};

enum statement_kind {
	STATEMENT_OTHER, /* changes no table */
	STATEMENT_SAVEPOINT,
	STATEMENT_ROLLBACK_TO,
	STATEMENT_WRITE, /* rows, logged as text; with no `tables`, any table may have changed */
	STATEMENT_TRUNCATE,
	STATEMENT_CREATE, /* a second table is the model of a LIKE */
	STATEMENT_ALTER,  /* a second table is the other side of an EXCHANGE PARTITION */
	STATEMENT_RENAME, /* `tables` are pairs */
	STATEMENT_DROP,
	STATEMENT_CREATE_DATABASE,
	STATEMENT_ALTER_DATABASE,
	STATEMENT_DROP_DATABASE,
};

enum versioning { VERSIONING_KEPT, VERSIONING_ON, VERSIONING_OFF };

struct statement {
	enum statement_kind kind;
	const char *unclear; /* why it cannot be followed, or NULL */
	VEC(struct table_name) tables;
	const char *name; /* of a database or a savepoint */
	bool if_not_exists, or_replace, ignore;
	VEC(struct clause) clauses;
	struct table_name new_name;

	const char *charset, *collation, *engine, *comment;
	bool converts; /* CONVERT TO CHARACTER SET */
	int64_t next_count;
	enum versioning versioning;
};

/* Never fails: what is not understood is `unclear`, with the kind and the tables as far as they were read. */
void ddl_parse(
    struct statement *statement, struct slice text, const struct ddl_session *session, struct arena *arena);
