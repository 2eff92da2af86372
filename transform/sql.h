/* sql: the transform Sql of SeaTunnel. */
#pragma once

#include "transform/step.h"

extern const struct step_ops sql_step;
