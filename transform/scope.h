/* scope: `table_match_regex` and `table_transform`, which choose the tables and options of any transform. */
#pragma once

#include "transform/step.h"

extern const struct option_spec scope_options[];

bool scope_is_set(const struct node *section);
/* Stands in for the transform that the section's plugin_name names. */
extern const struct step_ops scope_step;
