/* regex: PCRE2 on UTF-8 text. A compiled pattern holds its last match, so it belongs to the loop. */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

enum regex_flag {
	REGEX_WHOLE = 1, /* must match all of the text */
	REGEX_ANY_CASE = 2,
	REGEX_DOT_ALL = 4,
	REGEX_MULTILINE = 8,
	REGEX_LITERAL = 16, /* the pattern is plain text */
};

/* A wrong pattern is an ERROR_JOB. */
struct regex *regex_compile(struct slice pattern, unsigned flags, struct error *err);
void regex_free(struct regex *regex);

/* Looks for a match at or after byte `from`. */
bool regex_find(struct regex *regex, struct slice text, size_t from);
/* The same, and moves `*from` past the match: start it at 0, and call again for each further match. */
bool regex_next(struct regex *regex, struct slice text, size_t *from);
size_t regex_group_count(const struct regex *regex); /* without group 0 */
/* Of the last match. `ptr` is NULL if the group took no part, or does not exist. */
struct slice regex_group(const struct regex *regex, size_t group);
/* Appends Java's replacement for the last match: $1 and ${name} are groups, and \ quotes. False if one is missing.
 */
bool regex_expand(const struct regex *regex, struct slice replacement, struct buf *out);
