/* publication: keeping our own publication to the tables that are captured. One that a DBA made is never changed.
 */
#pragma once

#include "cdc/postgres/catalog.h"
#include "cdc/postgres/transport.h"

/* These act on what the catalog's last poll saw. */
bool publication_create(struct catalog *catalog, struct error *err);
/*
 * Publishes the tables without a problem whose paths are `wanted`, or all if that is NULL. One that someone has
 * locked, renamed or dropped meanwhile is left out.
 */
bool publication_add(struct catalog *catalog, const struct map *wanted, struct error *err);
bool publication_drop(struct catalog *catalog, struct error *err);

/*
 * Polls, and unpublishes what must not stay published, until a failure or until it is cancelled. It wakes
 * `reader`, unless that is NULL, to notice a new generation of the catalog.
 */
void publication_watch(struct catalog *catalog, struct transport *reader, struct error *err);
