/* The source for MySQL and MariaDB: SeaTunnel's MySQL-CDC, and Flink CDC's mysql. */
#pragma once

#include "cdc/source.h"

extern const struct source_ops mysql_cdc_source;
