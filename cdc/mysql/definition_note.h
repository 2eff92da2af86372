/* definition_note: what a definition holds beyond its table, as JSON. A stored format: see ARCHITECTURE.md. */
#pragma once

#include "cdc/mysql/definition.h"

/* definition_load() reads it. */
const char *definition_note(const struct definition *definition, struct arena *arena);
