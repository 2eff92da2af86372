/* What the files of the MySQL dialect give each other. */
#pragma once

#include "sinks/jdbc/jdbc.h"

enum { LONGEST_KEY = 3072 }; /* in bytes */

void mysql_map_columns(struct jdbc_sink *sink);
bool mysql_fits_index(const struct jdbc_sink *sink, const struct key *key, bool primary);

bool mysql_read_real(enum form form, struct slice value, double *real);
bool mysql_add_real(struct buf *out, enum form form, struct slice value);
void mysql_add_literal(struct buf *out, enum form form, struct slice value);
/* The empty member of an ENUM, which only a lax sql_mode takes. */
bool mysql_is_lax_member(const struct jdbc_column *column, struct value value);
void mysql_add_value(struct jdbc_dest *dest, const struct jdbc_column *column, struct value value);
bool mysql_send_parcel(struct jdbc_dest *dest, struct parcel *parcel, struct error *err);
bool mysql_apply(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err);
bool mysql_check_grants(struct jdbc_dest *dest, const char *space, struct error *err);

/* Inserts or upserts a set, in the fastest way that suits it. */
bool mysql_insert(struct jdbc_dest *dest, struct jdbc_sink *sink, struct plan_step step, struct error *err);
/* A parcel with `data` or `parameters`. */
bool mysql_send_bulk(struct jdbc_dest *dest, struct parcel *parcel, struct error *err);

/* Has the value a number that the column would change, if it came as text? Then it goes by mysql_add_json(). */
bool mysql_json_has_decimals(const struct jdbc_column *column, struct value value);
void mysql_add_json(struct buf *out, struct slice json);
