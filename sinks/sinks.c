#include "sinks/sink.h"

const struct sink_ops *const sink_plugins[] = {
	NULL,
};
