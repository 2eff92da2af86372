/* copy_text: the rows of a COPY TO STDOUT in text form, as inserts. */
#pragma once

#include "cdc/batch.h"

/* Splits one line, with its newline, into `row`. It is changed in place. False if it is malformed. */
bool copy_text_parse(char *line, size_t len, const struct table *table, struct value *row);

/* Adds rows of the COPY that `sql` is in, up to a batch's worth. `*done` says that it has ended. */
bool copy_text_read(struct sql *sql, const struct table *table, struct batch *batch, bool *done, struct error *err);
