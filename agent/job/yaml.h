/* yaml: one YAML document to nodes. Every scalar but null is a string. A fault is an ERROR_JOB at FILE:LINE. */
#pragma once

#include "lib/node.h"

struct node *yaml_parse(struct arena *arena, struct slice text, const char *file, struct error *err);
