/* values: the sink that prints each event on standard output, as Flink CDC does. */
#pragma once

#include "sinks/sink.h"

extern const struct sink_ops values_sink;
