/* What the files of the PostgreSQL dialect give each other. */
#pragma once

#include "sinks/jdbc/jdbc.h"

void postgres_map_columns(struct jdbc_sink *sink);
bool postgres_fits_index(const struct jdbc_sink *sink, const struct key *key, bool primary);

void postgres_add_literal(struct buf *out, enum form form, struct slice value);
bool postgres_apply(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err);
/* postgres_copy.c */
bool postgres_choose_binary(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns,
    const struct plan_step *step, bool *binary, struct error *err);
/* Frees `statements`, one of which is the COPY. */
bool postgres_begin_copy(
    struct jdbc_dest *dest, struct jdbc_sink *sink, struct buf *statements, bool binary, struct error *err);
/* Takes the rows off `step`. In binary, it stops at one that can only go as text. */
bool postgres_copy_rows(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *columns,
    struct plan_step *step, struct error *err);
/* Lets the server go on to what follows the COPY, without waiting for that. */
bool postgres_end_copy(struct jdbc_dest *dest, struct error *err);
/* A whole set, straight into the table. */
bool postgres_copy_in(struct jdbc_dest *dest, struct jdbc_sink *sink, struct plan_step step, struct error *err);
bool postgres_copy_packed(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct change *changes, size_t count, struct error *err);
bool postgres_settle(struct jdbc_dest *dest, struct error *err);

/* To another database of the server, for a place whose own does not exist. */
struct sql *postgres_connect_beside(const struct place *place, struct error *err);
bool postgres_check_grants(struct jdbc_dest *dest, const char *space, struct error *err);
