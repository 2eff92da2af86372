/* redis: the sink Redis, a cache that follows the database. */
#pragma once

#include "sinks/sink.h"

extern const struct sink_ops redis_sink;
