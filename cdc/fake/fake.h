/* fake: the source FakeSource, whose rows are random or listed in the job. */
#pragma once

#include "cdc/source.h"

extern const struct source_ops fake_source;
extern const struct option_spec fake_random_options[];

/* The table that a FakeSource `section` describes. `name` is for one whose schema gives none, and may be NULL. */
struct table *fake_schema_read(const struct node *schema, const char *name, struct error *err);

/* Makes random rows of one table. It lives in `arena`, and `section` and `table` outlive it. */
struct randomizer *randomizer_new(
    const struct node *section, const struct table *table, struct arena *arena, struct error *err);
/* `scratch` is any buffer. */
void randomizer_fill(struct randomizer *r, struct value *row, struct arena *arena, struct buf *scratch);
