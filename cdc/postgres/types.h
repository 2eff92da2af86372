/* types: PostgreSQL's types as those of cdc/type.h, and what makes a user's own type on another server. */
#pragma once

#include "cdc/postgres/numbers.h"
#include "cdc/table.h"

struct pg_types;

struct pg_typed {
	struct type type;
	uint32_t base_oid; /* beneath any domains, and an array's element */
	bool is_users;     /* it can change while the table stays as it is */
	bool is_pseudo;    /* such as record: a query can give it, but no column can have it */
	const char *setup; /* as `native_setup`; NULL if it needs none */
	/*
	 * A word for each fact that decides how stored values print: each enum label, each composite's definition.
	 * While every old word is still there, no value has changed. NULL if there are none.
	 */
	const char *wording;
};

/* Reads these types, and all that they are made of, into `arena`. */
struct pg_types *pg_types_load(struct sql *sql, const struct oids *oids, struct arena *arena, struct error *err);
struct pg_typed pg_types_resolve(struct pg_types *types, uint32_t oid, int32_t typmod, struct arena *arena);
/* Does every server of this version or a later one read the binary form of its values as this one means them? */
bool pg_type_is_portable(uint32_t oid, const struct type *type);
