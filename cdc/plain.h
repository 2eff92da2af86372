/* plain: the few types that SeaTunnel and Flink know, for those of the servers. */
#pragma once

#include "cdc/type.h"
#include "lib/buf.h"

/* The narrowest signed type of 8, 16, 32 or 64 bits, or else DECIMAL(20), that holds an integer type. */
struct type signed_type(const struct type *type);
/*
 * Integers are signed, a BIT is a boolean or bytes, PostgreSQL's arrays are arrays, a decimal of over 38 digits
 * is unbounded, and what has no counterpart is text. For Flink, a SET is an array.
 */
struct type plain_type(const struct type *type, bool flink, struct arena *arena);
/* Do its values have another form in the plain type? */
bool plain_differs(const struct type *type, bool flink);
/* Appends that form. False if the value is malformed. */
bool plain_value(struct buf *out, const struct type *type, struct slice text);
