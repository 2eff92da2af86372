/* What mysql_types.c, mysql_rows.c and mysql_json.c give the dialect in mysql.c. */
#pragma once

#include "sinks/jdbc/jdbc.h"

enum { LONGEST_KEY = 3072 }; /* in bytes */

void mysql_map_columns(struct jdbc_sink *sink);
bool mysql_fits_index(const struct jdbc_sink *sink, const struct key *key, bool primary);

void mysql_add_literal(struct buf *out, enum form form, struct slice value);
void mysql_add_value(struct jdbc_dest *dest, const struct jdbc_column *column, struct value value);
bool mysql_send_parcel(struct jdbc_dest *dest, struct parcel *parcel, struct error *err);
bool mysql_apply(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err);
bool mysql_check_grants(struct jdbc_dest *dest, const char *space, struct error *err);

/* Has the value a number that the column would change, if it came as text? Then it goes by mysql_add_json(). */
bool mysql_json_has_decimals(const struct jdbc_column *column, struct value value);
void mysql_add_json(struct buf *out, struct slice json);
