/* pg_array: between PostgreSQL's array literal (TYPE_PG_ARRAY) and the JSON of TYPE_ARRAY. */
#pragma once

#include "cdc/type.h"
#include "lib/buf.h"

/*
 * Appends the JSON for a literal of `element`s, as a pinned session prints it. Several dimensions nest, and
 * lower bounds are dropped. False if it is malformed.
 */
bool pg_array_to_json(struct buf *out, struct slice literal, const struct type *element);
/* The same for a column that people query: JSON elements stand as they are, and bytes as \x and hex digits. */
bool pg_array_to_plain_json(struct buf *out, struct slice literal, const struct type *element);
/* Appends the literal for a JSON list of `element`s. Nested lists become dimensions. */
bool pg_array_from_json(struct buf *out, struct slice json, const struct type *element, struct error *err);

/* Turns a scalar as PostgreSQL prints it into the form of cdc/type.h, in place, and returns the new length. */
size_t pg_text_to_canonical(char *text, size_t len, enum type_kind kind);
/* Is that ever a change? */
static inline bool pg_text_differs(enum type_kind kind)
{
	return kind == TYPE_BOOLEAN || kind == TYPE_BYTES || kind == TYPE_INSTANT;
}

/* Takes the first element off a literal's `rest`, which is at an element, and puts it unquoted in `element`. */
bool pg_array_take_element(struct slice *rest, struct buf *element, bool *is_null);
