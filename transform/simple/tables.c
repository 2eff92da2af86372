/* TableFilter and TableMerge: transforms that leave rows as they are. */
#include "transform/simple/simple.h"

enum { LEVELS = 3 };

struct levels {
	struct simple simple;
	const char *names[LEVELS]; /* for the database, the schema and the table; any may be NULL */
	struct regex *regexes[LEVELS];
	enum { INCLUDE, EXCLUDE } mode;
};

#define LEVEL(option, index) \
	.name = (option), .offset = offsetof(struct levels, names[index]), .type = OPTION_STRING

static const struct option_spec filter_options[] = {
	{ LEVEL("database_pattern", 0) },
	{ LEVEL("schema_pattern", 1) },
	{ LEVEL("table_pattern", 2) },
	{ "pattern_mode", .type = OPTION_ENUM, .offset = offsetof(struct levels, mode),
	    .choices = (const char *const[]){ "INCLUDE", "EXCLUDE", NULL } },
	{ 0 },
};

static bool filter_check(struct simple *simple, struct error *err)
{
	struct levels *l = container_of(simple, struct levels, simple);
	for (size_t i = 0; i < LEVELS; i++) {
		const struct node *where = option_find(simple->section, filter_options[i].name);
		if (l->names[i] != NULL &&
		    (l->regexes[i] = simple_regex(simple, l->names[i], REGEX_WHOLE, where, err)) == NULL)
			return false;
	}
	return simple->regexes.count > 0 ||
	    node_error(simple->section, err,
	        "TableFilter needs \"database_pattern\", \"schema_pattern\" or \"table_pattern\"");
}

static struct step *filter_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct levels), filter_options, section, filter_check, err);
}

static struct binding *filter_bind(struct step *step, const struct table *in, struct error *err UNUSED)
{
	const struct levels *l = container_of(step, struct levels, simple.base);
	const char *const names[LEVELS] = { in->database, in->schema, in->name };
	bool kept = true;
	for (size_t i = 0; i < LEVELS; i++)
		if (l->regexes[i] != NULL)
			kept &= regex_find(l->regexes[i], slice_of(names[i] ? names[i] : ""), 0) ==
			    (l->mode == INCLUDE);
	return binding_plain(kept ? table_ref(in) : NULL);
}

const struct step_ops table_filter_step = {
	.name = "TableFilter",
	.options = filter_options,
	.configure = filter_configure,
	.bind = filter_bind,
	.destroy = simple_destroy,
};

static const struct option_spec merge_options[] = {
	{ LEVEL("database", 0) },
	{ LEVEL("schema", 1) },
	{ LEVEL("table", 2), .required = true },
	{ 0 },
};

static struct step *merge_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct levels), merge_options, section, NULL, err);
}

static struct binding *merge_bind(struct step *step, const struct table *in, struct error *err UNUSED)
{
	const struct levels *l = container_of(step, struct levels, simple.base);
	struct table *out = table_clone(in);
	table_set_name(out, l->names[0], l->names[1], l->names[2]);
	return binding_plain(out);
}

const struct step_ops table_merge_step = {
	.name = "TableMerge",
	.options = merge_options,
	.configure = merge_configure,
	.bind = merge_bind,
	.destroy = simple_destroy,
};
