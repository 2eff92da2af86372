/*
 * snapshot: the tables' rows at one position. The tables are published first. Making a temporary slot then waits
 * for every writer that began before that, and exports a snapshot that all readers share; the same slot gives
 * the changes after it.
 */
#pragma once

#include "cdc/postgres/catalog.h"

struct snapshot *pg_snapshot_open(
    struct catalog *catalog, const struct snapshot_request *request, struct error *err);
