/* check: the settings and grants that a PostgreSQL source needs. Those for single tables come with their shapes. */
#pragma once

#include "cdc/postgres/catalog.h"

bool pg_check(struct catalog *catalog, struct errors *problems, struct error *err);
