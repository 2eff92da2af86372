/* values: the source of a Flink CDC pipeline that plays a file of events, so that no server is needed. */
#pragma once

#include "cdc/source.h"

extern const struct source_ops values_source;
