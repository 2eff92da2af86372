/* option: one table drives the parsing, defaults, ranges and suggestions of a section of a job file. */
#pragma once

#include "lib/node.h"

struct names {
	const char **items;
	size_t count;
};

/* Beside each, the C type of its field. A field whose option is unset and has no preset is left alone. */
enum option_type {
	OPTION_STRING,  /* const char *; a list or an object gives its JSON text */
	OPTION_INT,     /* int64_t, within `min` and `max` unless both are 0 */
	OPTION_DOUBLE,  /* double */
	OPTION_BOOL,    /* bool */
	OPTION_ENUM,    /* int or an enum: the index in `choices`, matched in any letter case */
	OPTION_LIST,    /* struct names; a string is a JSON array or is cut at commas */
	OPTION_NODE,    /* const struct node * */
	OPTION_IGNORED, /* no field: accepted without a warning. A final * in the name matches any rest. */
};

struct option_spec {
	const char *name; /* NULL ends the table */
	const char *alias;
	enum option_type type;
	size_t offset;
	bool required;
	const char *preset;
	int64_t min, max;
	const char *const *choices; /* ends with NULL */
};

/* The value of an option: the key "a.b" itself, else b inside a. NULL if unset, or set to null. */
const struct node *option_find(const struct node *section, const char *name);
/* Fills `config`. Its text is borrowed from `section` or lives in `arena`. Faults are ERROR_JOB. */
bool options_read(const struct option_spec *specs, const struct node *section, void *config, struct arena *arena,
    struct error *err);
/* Logs a warning, with the nearest known name, for each key that none of the NULL-ended `tables` knows. */
void options_warn_unknown(const struct option_spec *const *tables, const struct node *section);

/* Of the names offered to it one by one, the one most like `word`. Start with only `word` set. */
struct nearest {
	const char *word;
	const char *best; /* NULL if none is near enough to suggest */
	size_t distance;
};
void nearest_offer(struct nearest *nearest, const char *name);
