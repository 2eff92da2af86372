/* clickhouse: the sink Clickhouse, over HTTP. Read with FINAL, its tables equal the source. */
#pragma once

#include "sinks/sink.h"

extern const struct sink_ops clickhouse_sink;
