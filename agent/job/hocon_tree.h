/* hocon_tree: a file as it is written, between hocon_syntax.c and hocon_resolve.c. */
#pragma once

#include "agent/job/hocon.h"
#include "lib/option.h"

enum term_kind {
	TERM_SCALAR,
	TERM_SPACE, /* between two parts of a TERM_JOIN */
	TERM_LIST,
	TERM_OBJECT,
	TERM_JOIN,      /* values side by side on a line */
	TERM_REFERENCE, /* ${path} */
	TERM_EARLIER,   /* what the field held before: `a += 1` is a join of this and [1] */
};

struct term {
	enum term_kind kind;
	const char *file;
	int line;
	struct term *first, *next; /* the items of a list or a join */

	struct slice text; /* of a scalar or a space */
	enum node_kind scalar;

	struct field *fields;
	bool plugins; /* an object whose members never merge, and which replaces an earlier one */

	struct names path;
	bool optional;
	struct term *scope; /* the object that the reference's file was included in, which is tried first */
};

/* The last definition of a key, in the place of its first. */
struct field {
	const char *key;
	struct term *value;
	struct field *earlier, *next;
	enum { FIELD_NEW, FIELD_RESOLVING, FIELD_RESOLVED } state;
	struct node *resolved; /* NULL if it is an optional reference to nothing */
};

/* What one parse shares. */
struct hocon {
	struct arena scratch;
	struct arena *arena;
	struct term *root;
	size_t bytes, includes, steps;
	int depth;
	struct error *err;
};

#define term_error(hocon, term, ...) \
	node_error((&(struct node){ .file = (term)->file, .line = (term)->line }), (hocon)->err, __VA_ARGS__)

/* Counts `steps` of work done for `term`, and fails past the limits on work and memory. */
bool hocon_spend(struct hocon *hocon, const struct term *term, size_t steps);
/* Sets `root`. */
bool hocon_read(struct hocon *hocon, struct slice text, const char *file);
