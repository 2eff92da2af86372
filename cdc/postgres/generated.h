/* generated: the values of stored generated columns, which the log leaves out. The source computes them. */
#pragma once

#include "cdc/batch.h"
#include "cdc/postgres/shape.h"

/* For the batch's rows of `shape`. `latest` gives the names that the table has today. */
bool generated_fill(
    struct sql *sql, const struct shape *shape, const struct shape *latest, struct batch *batch, struct error *err);
