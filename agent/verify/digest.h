/* digest: a hash of a value that is the same however an engine spells it. */
#pragma once

#include "cdc/type.h"
#include "cdc/value.h"

uint64_t digest_value(const struct type *type, struct value value, uint64_t seed);
