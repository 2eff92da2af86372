/* copy_out: the rows of a COPY TO STDOUT, as inserts. */
#pragma once

#include "cdc/batch.h"

/* Splits a line of text, with its newline, into `row`. It is changed in place. False if it is malformed. */
bool copy_out_parse(char *line, size_t len, const struct table *table, struct value *row);

/*
 * Adds rows of the COPY that `sql` is in, up to a batch's worth. `*done` says that it has ended. Those of a
 * `binary` COPY are CHANGE_PACKED.
 */
bool copy_out_read(
    struct sql *sql, bool binary, const struct table *table, struct batch *batch, bool *done, struct error *err);
