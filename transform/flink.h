/* flink: the two steps of a Flink CDC pipeline. Each is configured with an object whose `rules` is the YAML list.
 */
#pragma once

#include "transform/step.h"

extern const struct step_ops flink_transform_step;
extern const struct step_ops flink_route_step; /* it also reads the booleans `first-match` and `keeps-rows` */

/* Reads one rule of the block `what`. A key that `specs` lacks is an error, as in Flink CDC. */
bool flink_block_read(const struct option_spec *specs, const struct node *block, const char *what, void *config,
    struct arena *arena, struct error *err);
