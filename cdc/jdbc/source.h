/* SeaTunnel's Jdbc source: tables or queries of PostgreSQL, MySQL, MariaDB or SQLite, read once. */
#pragma once

#include "cdc/source.h"

extern const struct source_ops jdbc_source_ops;
