#include "cdc/source.h"

const struct source_ops *const source_plugins[] = {
	NULL,
};

void listing_free(struct listing *listing)
{
	VEC_FOREACH (listed, listing) {
		table_unref(listed->table);
		free(listed->problem);
	}
	VEC_FREE(listing);
}
