#include "transform/scope.h"

#include "lib/regex.h"
#include "transform/derive.h"

#include <strings.h>

struct entry {
	const char *path;
	struct step *step;
};

struct scope {
	struct step base;
	struct arena arena;
	const char *pattern;
	const struct node *list;
	struct regex *regex;
	VEC(struct entry) entries;
	struct step *others; /* for matching tables that have no entry; may be NULL */
};

const struct option_spec scope_options[] = {
	{ "table_match_regex", .type = OPTION_STRING, .offset = offsetof(struct scope, pattern), .preset = ".*" },
	{ "table_transform", .type = OPTION_NODE, .offset = offsetof(struct scope, list) },
	{ 0 },
};

static const struct option_spec entry_options[] = {
	{ "table_path", .type = OPTION_STRING, .offset = offsetof(struct entry, path), .required = true },
	{ 0 },
};

static const struct option_spec wiring_options[] = {
	{ "plugin_*", "parallelism", .type = OPTION_IGNORED },
	{ "source_table_name", "result_table_name", .type = OPTION_IGNORED },
	{ 0 },
};

bool scope_is_set(const struct node *section)
{
	return option_find(section, "table_match_regex") != NULL || option_find(section, "table_transform") != NULL;
}

static const struct step_ops *ops_of(const struct node *section)
{
	const struct step_ops *const *ops = step_plugins;
	while ((*ops)->name == NULL || strcasecmp((*ops)->name, node_text(section, "plugin_name")) != 0)
		ops++;
	return *ops;
}

static bool has_options(const struct step_ops *ops, const struct node *section)
{
	for (const struct option_spec *spec = ops->options; spec->name != NULL; spec++)
		if (option_find(section, spec->name) || (spec->alias && option_find(section, spec->alias)))
			return true;
	return false;
}

static struct step *configure_inner(
    const struct step_ops *ops, const struct node *section, const struct settings *settings, struct error *err)
{
	struct step *step = ops->configure(section, settings, err);
	if (step != NULL)
		step->ops = ops;
	return step;
}

static bool read_entries(
    struct scope *scope, const struct step_ops *ops, const struct settings *settings, struct error *err)
{
	if (scope->list->kind != NODE_LIST)
		return node_error(scope->list, err, "option \"table_transform\" must be a list of objects");
	for (size_t i = 0; i < scope->list->count; i++) {
		const struct node *section = scope->list->items[i];
		struct entry entry = { 0 };
		options_warn_unknown(
		    (const struct option_spec *const[]){ ops->options, entry_options, NULL }, section);
		if (!options_read(entry_options, section, &entry, &scope->arena, err) ||
		    (entry.step = configure_inner(ops, section, settings, err)) == NULL)
			return false;
		VEC_PUSH(&scope->entries, entry);
	}
	return true;
}

static void scope_destroy(struct step *step)
{
	struct scope *scope = container_of(step, struct scope, base);
	VEC_FOREACH (entry, &scope->entries)
		entry->step->ops->destroy(entry->step);
	if (scope->others != NULL)
		scope->others->ops->destroy(scope->others);
	VEC_FREE(&scope->entries);
	regex_free(scope->regex);
	arena_free(&scope->arena);
	free(scope);
}

static struct step *scope_configure(const struct node *section, const struct settings *settings, struct error *err)
{
	struct scope *scope = NEW(struct scope);
	const struct step_ops *ops = ops_of(section);
	options_warn_unknown(
	    (const struct option_spec *const[]){ ops->options, scope_options, wiring_options, NULL }, section);
	bool ok = options_read(scope_options, section, scope, &scope->arena, err) &&
	    (scope->regex = regex_compile(slice_of(scope->pattern), REGEX_WHOLE, err)) != NULL &&
	    (scope->list == NULL || read_entries(scope, ops, settings, err));
	if (ok && (scope->list == NULL || has_options(ops, section)))
		ok = (scope->others = configure_inner(ops, section, settings, err)) != NULL;
	if (ok)
		return &scope->base;
	scope_destroy(&scope->base);
	return NULL;
}

static struct binding *scope_bind(struct step *step, const struct table *in, struct error *err)
{
	struct scope *scope = container_of(step, struct scope, base);
	VEC_FOREACH (entry, &scope->entries)
		if (strcmp(entry->path, in->path) == 0)
			return entry->step->ops->bind(entry->step, in, err);
	if (scope->others != NULL && regex_find(scope->regex, slice_of(in->path), 0))
		return scope->others->ops->bind(scope->others, in, err);
	return binding_plain(table_ref(in));
}

const struct step_ops scope_step = {
	.name = "table_transform",
	.configure = scope_configure,
	.bind = scope_bind,
	.destroy = scope_destroy,
};
