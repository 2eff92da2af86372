/* What projection.c, which binds, and projection_apply.c share. */
#pragma once

#include "transform/derive.h"
#include "transform/expr/expr.h"
#include "transform/projection.h"

struct output {
	struct expr *expr;              /* NULL if the column passes through */
	const struct select_item *item; /* that gave it; NULL under a star */
};

struct projector {
	struct binding binding;
	const struct projection *projection;
	struct derive derive;
	struct program program;
	VEC(struct output) outputs;
	struct expr *filter;
	bool explodes;
	bool key_is_sure;     /* no two rows of the source can have one key in the output */
	const char *unstable; /* a column by which rows are found, and whose old value cannot be computed again */
};

bool projector_apply(struct binding *binding, const struct change *change, struct changes *out, struct arena *arena,
    struct error *err);
/* Puts FILE:LINE and the table before the message. `column` is NULL for the filter. Returns false. */
bool projector_blame(const struct projector *p, const char *column, struct error *err);
