/* variables: what -i NAME=VALUE does to a SeaTunnel job. */
#pragma once

#include "lib/option.h"

/* An object of strings. An argument may hold several pairs, joined by commas. */
struct node *variables_parse(struct names arguments, struct arena *arena, struct error *err);
/* Fills in ${name} and ${name:default} in every string under `node`, but for the table placeholders. */
bool variables_apply(struct node *node, const struct node *variables, struct arena *arena, struct error *err);
