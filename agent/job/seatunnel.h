/* seatunnel: the options that belong to a SeaTunnel job itself, and to no plugin. */
#pragma once

#include "lib/option.h"

extern const struct option_spec seatunnel_env_options[], seatunnel_plugin_options[];
