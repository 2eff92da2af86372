/* widen: a type that holds the values of two others. */
#pragma once

#include "cdc/type.h"

/* The digits before the point that an integer or decimal type can need. */
uint32_t whole_digits(const struct type *type);
/* A DECIMAL that holds two integer or decimal types; unbounded if either is. */
struct type widen_exact(const struct type *a, const struct type *b);
/* Flink's type for a column of merged tables. It may borrow from both. A key's text keeps a length. */
struct type widen(const struct type *a, const struct type *b, bool in_key);
