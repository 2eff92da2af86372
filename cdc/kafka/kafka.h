/* kafka: the source Kafka, whose topics agents divide among them. */
#pragma once

#include "cdc/source.h"

extern const struct source_ops kafka_source;
