/*
 * charset: text in one of the server's character sets, to UTF-8 as the server itself converts it. Its legacy sets
 * differ from every library's (its latin1 has five bytes more than cp1252), so their tables are asked of it.
 */
#pragma once

#include "lib/map.h"
#include "lib/sql.h"

struct charset;

/* A cache, by name. Zero is empty. */
struct charsets {
	struct map loaded;
	const struct sql_address *address; /* whom to ask; NULL for nobody */
};

/* `*charset` is NULL for the sets that need no converting. The first call for a legacy set waits. */
bool charsets_find(struct charsets *charsets, const char *name, const struct charset **charset, struct error *err);
void charsets_free(struct charsets *charsets);

/* The result is `text` itself, or lies in `arena`. What has no character becomes a question mark. */
struct slice charset_convert(const struct charset *charset, struct slice text, struct arena *arena);
