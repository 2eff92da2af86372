/* What postgres_types.c and postgres_rows.c give the dialect in postgres.c. */
#pragma once

#include "sinks/jdbc/jdbc.h"

void postgres_map_columns(struct jdbc_sink *sink);
bool postgres_fits_index(const struct jdbc_sink *sink, const struct key *key, bool primary);

void postgres_add_literal(struct buf *out, enum form form, struct slice value);
bool postgres_apply(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err);
bool postgres_settle(struct jdbc_dest *dest, struct error *err);
