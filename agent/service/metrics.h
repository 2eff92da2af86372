/* metrics: a running job in Prometheus's text format. */
#pragma once

#include "agent/runner.h"

void metrics_write(struct buf *out, const struct runner *runner);
