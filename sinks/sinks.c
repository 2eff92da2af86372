#include "sinks/sink.h"

#include "sinks/console.h"
#include "sinks/assert/assert.h"

const struct sink_ops *const sink_plugins[] = {
	&console_sink,
	&assert_sink,
	NULL,
};
