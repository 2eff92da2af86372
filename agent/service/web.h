/* web: the read-only pages of --listen: /, /status, /metrics and /healthz. */
#pragma once

#include "agent/runner.h"

/* `address` is [HOST:]PORT. `runner` must stay usable until web_close(). */
struct web *web_open(const char *address, const struct runner *runner, struct error *err);
void web_close(struct web *web); /* NULL is allowed */
