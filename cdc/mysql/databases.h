/*
 * databases: each database's default collation as of a position, for a CREATE TABLE that names none. It is stored
 * with every position, so only so many are kept. A table in any other is copied, and so described by the server.
 */
#pragma once

#include "cdc/mysql/ddl.h"

/* Zero is empty, and not known to be complete. */
struct databases {
	struct map collations; /* by name; text from malloc() */
	bool complete;
	char *saved;
};

/* `first` is the one to keep above all, and may be NULL. */
bool databases_query(struct databases *databases, struct sql *sql, const char *first, struct error *err);
/* From a position's note. False if that has none. */
bool databases_load(struct databases *databases, const char *note);
/* JSON text, which lasts until the next change. */
const char *databases_save(struct databases *databases);
void databases_free(struct databases *databases);

/* NULL if it is not known. */
const char *databases_collation(const struct databases *databases, const char *name);
/* Follows a CREATE, ALTER or DROP DATABASE. */
void databases_apply(struct databases *databases, const struct statement *statement,
    const struct ddl_session *session, const struct collation *server_default);
bool is_system_database(const char *name);
