/* What sqlite_rows.c gives the dialect in sqlite.c. */
#pragma once

#include "sinks/jdbc/jdbc.h"

void sqlite_add_literal(struct buf *out, enum form form, struct slice value);
void sqlite_add_value(struct jdbc_dest *dest, const struct jdbc_column *column, struct value value);
void sqlite_add_quoting(struct buf *out, const struct jdbc_column *column);
bool sqlite_send_parcel(struct jdbc_dest *dest, struct parcel *parcel, struct error *err);
bool sqlite_apply(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err);
