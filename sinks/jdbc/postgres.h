/* What postgres_rows.c gives the dialect in postgres.c. */
#pragma once

#include "sinks/jdbc/jdbc.h"

void postgres_add_literal(struct buf *out, enum form form, struct slice value);
bool postgres_apply(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err);
bool postgres_settle(struct jdbc_dest *dest, struct error *err);
