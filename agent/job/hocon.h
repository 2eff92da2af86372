/*
 * hocon: SeaTunnel's dialect of HOCON. A dot is an ordinary character in a key, -> separates the parts of a
 * path, and the root's source, transform and sink keep members that have the same name apart.
 *
 * Messages never quote the file, as any part of it may be a password.
 */
#pragma once

#include "lib/node.h"

enum {
	HOCON_MAX_BYTES = 16 << 20,   /* of a file and all that it includes */
	HOCON_MAX_MEMORY = 256 << 20, /* of the result, which substitutions can make far larger than the file */
	HOCON_MAX_INCLUDES = 1000,
	HOCON_MAX_STEPS = 50 * 1000000, /* comparisons of keys */
};

/*
 * `file` names the text in messages and anchors its includes, and outlives the result. A ${name} that the
 * text does not define comes from the environment, and else from `variables`, an object that may be NULL.
 */
struct node *hocon_parse(
    struct arena *arena, struct slice text, const char *file, const struct node *variables, struct error *err);
