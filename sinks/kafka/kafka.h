/* kafka: the sink Kafka. */
#pragma once

#include "sinks/sink.h"

extern const struct sink_ops kafka_sink;
