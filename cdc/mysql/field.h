/* field: a column as the server makes it from its definition, and what a change of it does to its values. */
#pragma once

#include "cdc/mysql/definition.h"

/* The collation that CHARACTER SET and COLLATE, of which either may be NULL, give in place of `inherited`. */
const struct collation *field_collation(
    const struct ddl_session *session, const char *charset, const char *collation, const char *inherited);

/* All but the id. False if its character set is not known. */
bool field_make(struct field *field, const struct column_spec *spec, const char *table_collation,
    const struct ddl_session *session, struct arena *arena);
/* What CONVERT TO CHARACTER SET makes of it. */
void field_convert(struct field *field, const struct collation *to, const struct server *server);
void field_set_default(
    struct field *field, struct literal preset, const struct ddl_session *session, struct arena *arena);

/* The literal as the field would hold it. False unless that is known exactly. */
bool field_value_of(const struct field *field, struct literal literal, const struct ddl_session *session,
    struct value *value, struct arena *arena);
/* What it holds in a row that gave it no value, if that is a constant. */
bool field_default_value(const struct field *field, struct value *value, struct arena *arena);

enum retype {
	RETYPE_KEEPS,    /* every value stays, and so does its text */
	RETYPE_RESPELLS, /* every value stays, but gains digits after the point */
	RETYPE_CHANGES,
};

enum retype field_retype(const struct field *old, const struct field *new, const struct ddl_session *session);
/* Does the SQL expression name the column? */
bool expression_mentions(const char *expression, const char *column, const struct server *server);
