/* choice: which tables a CDC source captures, and the keys that the job gives them. */
#pragma once

#include "cdc/table.h"
#include "lib/map.h"

struct choice {
	/* Options, of SeaTunnel and then of Flink CDC. */
	struct names table_names, database_names;
	const char *table_pattern, *database_pattern;
	const struct node *table_config;
	const char *flink_tables, *flink_excluded;

	struct map names; /* the set of table_names */
	struct map keys;  /* a path's struct names */
	struct regex *table_regex, *database_regex;
	struct flink_selector *included, *excluded;
};

/* Rows for a source's option tables. `at` is the offset of its `struct choice`. */
#define CHOICE_FIELD(at, option, field, kind) \
	.name = (option), .type = (kind), .offset = (at) + offsetof(struct choice, field)
/* clang-format off */
#define CHOICE_OPTIONS(at) \
	{ CHOICE_FIELD(at, "table-names", table_names, OPTION_LIST) }, \
	{ CHOICE_FIELD(at, "table-pattern", table_pattern, OPTION_STRING) }, \
	{ CHOICE_FIELD(at, "database-names", database_names, OPTION_LIST) }, \
	{ CHOICE_FIELD(at, "database-pattern", database_pattern, OPTION_STRING) }, \
	{ CHOICE_FIELD(at, "table-names-config", table_config, OPTION_NODE) }
#define CHOICE_FLINK_OPTIONS(at) \
	{ CHOICE_FIELD(at, "tables", flink_tables, OPTION_STRING), .required = true }, \
	{ CHOICE_FIELD(at, "tables.exclude", flink_excluded, OPTION_STRING) }
/* clang-format on */

/* After options_read(). Faults are ERROR_JOB. Call choice_free() either way. */
bool choice_compile(struct choice *choice, const struct node *section, struct arena *arena, struct error *err);
void choice_free(struct choice *choice);

/* `schema` is NULL on MySQL. The agent's own tables, whose names start with st_agent_, never match. */
bool choice_matches(const struct choice *choice, const char *database, const char *schema, const char *name);
/* The primaryKeys that table-names-config gives the table at `path`, or NULL. */
const struct names *choice_key(const struct choice *choice, const char *path);
