/* console: the sink Console, which prints a line for each row on standard output. */
#pragma once

#include "sinks/sink.h"

extern const struct sink_ops console_sink;
