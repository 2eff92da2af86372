/* nested: the members of an array, a map or a row, in the JSON that cdc/type.h prescribes. */
#pragma once

#include "cdc/type.h"
#include "cdc/value.h"
#include "lib/buf.h"

static inline bool type_is_nested(const struct type *type)
{
	return type->kind >= TYPE_ARRAY;
}

/* Appends one member. Brackets and commas are the caller's. */
void nested_add(struct buf *out, const struct type *type, struct value value);

struct nested {
	struct type outer;
	const char *at, *end;
	struct arena *arena;
	size_t count; /* of members read */
	/* The member read last. A map gives a key, then its value; a further dimension is an array. */
	const struct type *type;
	struct value value;
};

/* Takes a TYPE_PG_ARRAY too. Members are borrowed from `json`, or live in `arena`. */
void nested_open(struct nested *n, const struct type *type, struct slice json, struct arena *arena);
bool nested_next(struct nested *n);
