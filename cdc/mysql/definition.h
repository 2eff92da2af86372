/*
 * definition: a table as the server holds it, which is more than a `struct table` says. The rest is kept in the
 * table's source_note, so either can be made from the other.
 */
#pragma once

#include "cdc/choice.h"
#include "cdc/mysql/ddl.h"

struct field {
	struct column column;
	const struct base_type *base;
	const char *expression; /* of a generated column */
	const char *doubts;     /* NULL, or a character for each label: '?' where the server hid its true text */
	bool vague_preset;      /* it has a default, but not one that is known as a constant */
	bool row_end;           /* of MariaDB's system versioning */
};

/* It lives in the arena that it was made in, and borrows from its table or its statement. */
struct definition {
	struct table_name name;
	const char *collation; /* the default; NULL if unknown */
	const char *storage;   /* the engine, in lower case */
	const char *comment;
	uint32_t last_id; /* of any column that it ever had */
	bool versioned;
	VEC(struct field) fields;
	VEC(struct index_spec) indexes; /* in the order of their making */
	VEC(struct reference) references;
};

/* What the job and the server make of a definition. */
struct table_rules {
	const struct server *server;
	const struct choice *choice;
	bool narrow_is_boolean; /* TINYINT(1) */
};

/* Fails with an ERROR_TABLE if the job gives the table a key that it cannot have, or if it cannot be stored. */
struct table *definition_table(
    const struct definition *definition, const struct table_rules *rules, struct error *err);
/* NULL if the table's note is damaged. */
struct definition *definition_load(const struct table *table, struct arena *arena);

struct field *definition_field(const struct definition *definition, const char *name);
bool definition_is_transactional(const struct definition *definition);
/* Does the foreign key change rows? */
bool reference_acts(const struct reference *reference);

/*
 * Applies a CREATE TABLE to a definition that has only its name, or an ALTER TABLE to one that was loaded.
 * `database_collation` is NULL if unknown. Returns NULL, or why the result cannot be told from the statement; the
 * definition is then of no use.
 */
const char *definition_apply(struct definition *definition, const struct statement *statement,
    const struct ddl_session *session, const char *database_collation, struct arena *arena);
/* Also renames the foreign keys that were named after it. */
void definition_rename(struct definition *definition, struct table_name name, struct arena *arena);
