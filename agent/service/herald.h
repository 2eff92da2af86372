/* herald: tells systemd, the terminal or the journal how a running job is doing. */
#pragma once

#include "agent/runner.h"

/* Says that the service is ready. `runner` must stay usable until herald_stop(). */
struct herald *herald_start(const struct runner *runner);
void herald_stop(struct herald *herald);

/* For a reload or a stop that has just begun, and for the end of a reload. */
void herald_reloading(void);
void herald_ready(void);
void herald_stopping(void);
