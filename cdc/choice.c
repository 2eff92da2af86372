#include "cdc/choice.h"

#include "cdc/flink_pattern.h"
#include "lib/json.h"
#include "lib/regex.h"

struct table_config {
	const char *table;
	struct names key;
};

static const struct option_spec table_config_options[] = {
	{ .name = "table",
	    .type = OPTION_STRING,
	    .offset = offsetof(struct table_config, table),
	    .required = true },
	{ .name = "primaryKeys", .type = OPTION_LIST, .offset = offsetof(struct table_config, key) },
	{ .name = "snapshotSplitColumn", .type = OPTION_IGNORED },
	{ 0 },
};

static bool read_keys(struct choice *choice, struct arena *arena, struct error *err)
{
	const struct node *list = choice->table_config;
	if (list == NULL)
		return true;
	if (list->kind == NODE_STRING)
		list = json_parse(arena, slice_of(list->text), NULL, err);
	if (list == NULL || list->kind != NODE_LIST)
		return node_error(choice->table_config, err,
		    "option \"table-names-config\" must be a list of { table = ..., primaryKeys = [...] }");
	for (size_t i = 0; i < list->count; i++) {
		struct table_config *config = ARENA_NEW(arena, struct table_config, 1);
		if (!options_read(table_config_options, list->items[i], config, arena, err))
			return false;
		options_warn_unknown(
		    (const struct option_spec *const[]){ table_config_options, NULL }, list->items[i]);
		if (config->key.count > 0)
			map_put(&choice->keys, config->table, &config->key);
	}
	return true;
}

static bool blame(const struct node *section, const char *option, struct error *err)
{
	error_prefix(err, "option \"%s\"", option);
	node_blame(option_find(section, option), err);
	return false;
}

static bool compile_regex(
    struct regex **regex, const char *text, const struct node *section, const char *option, struct error *err)
{
	return text == NULL || (*regex = regex_compile(slice_of(text), REGEX_WHOLE | REGEX_DOT_ALL, err)) != NULL ||
	    blame(section, option, err);
}

static bool compile_ids(struct flink_selector **ids, const char *text, const struct node *section,
    const char *option, struct error *err)
{
	return text == NULL || (*ids = flink_selector_new(text, err)) != NULL || blame(section, option, err);
}

bool choice_compile(struct choice *choice, const struct node *section, struct arena *arena, struct error *err)
{
	if (choice->flink_tables != NULL)
		return compile_ids(&choice->included, choice->flink_tables, section, "tables", err) &&
		    compile_ids(&choice->excluded, choice->flink_excluded, section, "tables.exclude", err);
	if ((choice->table_names.count > 0) == (choice->table_pattern != NULL)) {
		node_error(
		    section, err, "exactly one of the options \"table-names\" and \"table-pattern\" is needed");
		return error_hint(err, "List tables by their full dotted names, or match those with a pattern.");
	}
	for (size_t i = 0; i < choice->table_names.count; i++) {
		const char *name = choice->table_names.items[i];
		if (strchr(name, '.') == NULL) {
			error_set(err, ERROR_JOB, "\"%s\" must have its database before it, with a dot", name);
			return blame(section, "table-names", err);
		}
		map_put(&choice->names, name, choice);
	}
	return compile_regex(&choice->table_regex, choice->table_pattern, section, "table-pattern", err) &&
	    compile_regex(&choice->database_regex, choice->database_pattern, section, "database-pattern", err) &&
	    read_keys(choice, arena, err);
}

void choice_free(struct choice *choice)
{
	map_free(&choice->names, NULL);
	map_free(&choice->keys, NULL);
	if (choice->table_regex != NULL)
		regex_free(choice->table_regex);
	if (choice->database_regex != NULL)
		regex_free(choice->database_regex);
	flink_selector_free(choice->included);
	flink_selector_free(choice->excluded);
}

static bool database_matches(const struct choice *choice, const char *database)
{
	bool listed = choice->database_names.count == 0;
	for (size_t i = 0; !listed && i < choice->database_names.count; i++)
		listed = strcmp(choice->database_names.items[i], database) == 0;
	return listed &&
	    (choice->database_regex == NULL || regex_find(choice->database_regex, slice_of(database), 0));
}

bool choice_matches(const struct choice *choice, const char *database, const char *schema, const char *name)
{
	if (strncmp(name, "st_agent_", strlen("st_agent_")) == 0)
		return false;
	struct flink_id id = flink_id_of(database, schema, name);
	if (choice->included != NULL)
		return flink_selector_matches(choice->included, id) &&
		    (choice->excluded == NULL || !flink_selector_matches(choice->excluded, id));
	if (!database_matches(choice, database))
		return false;
	char *path = xprintf("%s.%s%s%s", database, schema ? schema : "", schema ? "." : "", name);
	bool matches = choice->table_regex ? regex_find(choice->table_regex, slice_of(path), 0)
	                                   : map_get(&choice->names, path) != NULL;
	free(path);
	return matches;
}

const struct names *choice_key(const struct choice *choice, const char *path)
{
	return map_get(&choice->keys, path);
}
