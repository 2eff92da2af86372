/* The Postgres-CDC source, which is Flink CDC's `postgres`. */
#pragma once

#include "cdc/source.h"

extern const struct source_ops postgres_source;
