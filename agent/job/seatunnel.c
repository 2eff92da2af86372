#include "agent/job/seatunnel.h"

#include "agent/job/hocon.h"
#include "agent/job/variables.h"
#include "agent/job/wiring.h"
#include "lib/encode.h"
#include "lib/json.h"
#include "transform/scope.h"

#include <strings.h>

enum { MAX_PLUGINS = 1000, MAX_PARALLELISM = 10000 };
enum mode { MODE_BATCH, MODE_STREAMING };

struct env {
	int mode;
	const char *name, *state_url, *shade;
	int64_t parallelism, checkpoint_ms, rows_per_second, bytes_per_second, copy_connections;
	struct names shaded;
};

#define ENV(option, field, kind) .name = (option), .offset = offsetof(struct env, field), .type = (kind)
const struct option_spec seatunnel_env_options[] = {
	{ ENV("job.mode", mode, OPTION_ENUM), .choices = (const char *const[]){ "BATCH", "STREAMING", NULL } },
	{ ENV("job.name", name, OPTION_STRING) },
	{ ENV("parallelism", parallelism, OPTION_INT), .preset = "1", .min = 1, .max = MAX_PARALLELISM },
	{ ENV("checkpoint.interval", checkpoint_ms, OPTION_INT), .min = 1, .max = INT32_MAX },
	{ ENV("read_limit.rows_per_second", rows_per_second, OPTION_INT), .min = 1, .max = INT32_MAX },
	{ ENV("read_limit.bytes_per_second", bytes_per_second, OPTION_INT), .min = 1, .max = 1LL << 40 },
	{ ENV("shade.identifier", shade, OPTION_STRING) },
	{ ENV("shade.options", shaded, OPTION_LIST) },
	{ ENV("state.url", state_url, OPTION_STRING) },
	{ ENV("copy.connections", copy_connections, OPTION_INT), .min = 1, .max = SNAPSHOT_MAX_READERS },
	{ "job.retry.times", .type = OPTION_IGNORED },
	{ "job.retry.interval.seconds", .type = OPTION_IGNORED },
	{ "checkpoint.timeout", .type = OPTION_IGNORED },
	{ "jars", .type = OPTION_IGNORED },
	{ "custom_parameters", .type = OPTION_IGNORED },
	{ "tag_filter", .type = OPTION_IGNORED },
	{ "savemode.execute.location", .type = OPTION_IGNORED },
	{ "execution.*", .type = OPTION_IGNORED },
	{ "flink.*", .type = OPTION_IGNORED },
	{ "spark.*", .type = OPTION_IGNORED },
	{ 0 },
};

struct common {
	const char *name, *output;
	struct names inputs;
	int64_t parallelism;
};

#define COMMON(option, field, kind) .name = (option), .offset = offsetof(struct common, field), .type = (kind)
const struct option_spec seatunnel_plugin_options[] = {
	{ COMMON("plugin_name", name, OPTION_STRING), .required = true },
	{ COMMON("plugin_output", output, OPTION_STRING), .alias = "result_table_name" },
	{ COMMON("plugin_input", inputs, OPTION_LIST), .alias = "source_table_name" },
	{ COMMON("parallelism", parallelism, OPTION_INT), .min = 1, .max = MAX_PARALLELISM },
	{ "multi_table_sink_replica", .type = OPTION_IGNORED },
	{ 0 },
};

static const char *const role_names[] = { "source", "transform", "sink" };

struct reader {
	struct job *job;
	struct env env;
	VEC(struct plugin) plugins;
	struct error *err;
};

static int compare_keys(const void *a, const void *b)
{
	const struct node *left = *(struct node *const *)a, *right = *(struct node *const *)b;
	int order = strcmp(left->key, right->key);
	return order ? order : left->line - right->line;
}

static bool check_distinct_keys(const struct node *node, struct arena *arena, struct error *err)
{
	for (size_t i = 0; i < node->count; i++)
		if (!check_distinct_keys(node->items[i], arena, err))
			return false;
	if (node->kind != NODE_OBJECT || node->count < 2)
		return true;
	struct node **sorted = arena_copy(arena, node->items, node->count * sizeof(struct node *));
	qsort(sorted, node->count, sizeof(struct node *), compare_keys);
	for (size_t i = 1; i < node->count; i++) {
		if (strcmp(sorted[i - 1]->key, sorted[i]->key) == 0) {
			node_error(sorted[i], err, "the key \"%s\" is repeated", sorted[i]->key);
			return error_hint(err, "Remove it here, or on line %d.", sorted[i - 1]->line);
		}
	}
	return true;
}

static struct node *parse(struct job *job, struct slice text, const struct node *variables, struct error *err)
{
	const char *dot = strrchr(job->file, '.');
	if (dot == NULL || strcasecmp(dot, ".json") != 0)
		return hocon_parse(&job->arena, text, job->file, variables, err);
	struct node *root = json_parse(&job->arena, text, job->file, err);
	if (root == NULL)
		error_hint(err, "A .json job is strict JSON, with no comments and no trailing commas.");
	return root && check_distinct_keys(root, &job->arena, err) ? root : NULL;
}

static bool read_env(struct reader *r, const struct node *root, const char *name)
{
	struct job *job = r->job;
	const struct node *section = option_find(root, "env");
	if (section != NULL && section->kind != NODE_OBJECT)
		return node_error(section, r->err, "\"env\" must be an object, as in env { job.mode = BATCH }");
	options_warn_unknown((const struct option_spec *const[]){ seatunnel_env_options, NULL }, section);
	if (!options_read(seatunnel_env_options, section, &r->env, &job->arena, r->err))
		return false;
	if (name != NULL || (r->env.name != NULL && r->env.name[0] != '\0'))
		job->settings.name = arena_strdup(&job->arena, name ? name : r->env.name);
	job->settings.streaming = r->env.mode == MODE_STREAMING;
	job->settings.parallelism = r->env.parallelism;
	job->settings.checkpoint_ms = r->env.checkpoint_ms;
	job->state_url = r->env.state_url;
	job->copy_connections = r->env.copy_connections;
	return true;
}

static bool is_shaded(const struct env *env, const char *key)
{
	static const char *const always[] = { "password", "username", "auth", "token", "access_key", "secret_key" };
	for (size_t i = 0; i < COUNT(always) + env->shaded.count; i++)
		if (strcmp(key, i < COUNT(always) ? always[i] : env->shaded.items[i - COUNT(always)]) == 0)
			return true;
	return false;
}

static bool unshade(struct reader *r, struct node *section)
{
	for (size_t i = 0; text_equal(r->env.shade, "base64") && i < section->count; i++) {
		struct node *option = section->items[i];
		struct buf plain = { 0 };
		if (option->text == NULL || !is_shaded(&r->env, option->key))
			continue;
		bool ok = base64_decode(&plain, (struct slice){ option->text, option->len });
		option->kind = NODE_STRING;
		option->text = arena_strndup(&r->job->arena, buf_string(&plain), plain.len);
		option->len = plain.len;
		buf_free(&plain);
		if (!ok) {
			node_error(option, r->err, "option \"%s\" is not Base64", option->key);
			return error_hint(r->err, "Encode it with base64(1), or remove shade.identifier from env.");
		}
	}
	return true;
}

/* False past the end of the list. A plugin that only Flink pipelines have has no name. */
static bool plugin_name_at(enum role role, size_t index, const char **name)
{
	if (role == ROLE_SOURCE && source_plugins[index] != NULL)
		*name = source_plugins[index]->name;
	else if (role == ROLE_TRANSFORM && step_plugins[index] != NULL)
		*name = step_plugins[index]->name;
	else if (role == ROLE_SINK && sink_plugins[index] != NULL)
		*name = sink_plugins[index]->name;
	else
		return false;
	return true;
}

static bool find_plugin(const struct plugin *plugin, const char *wanted, size_t *index, struct error *err)
{
	struct nearest nearest = { .word = wanted };
	struct buf all = { 0 };
	const char *name, *role = role_names[plugin->role];
	for (*index = 0; plugin_name_at(plugin->role, *index, &name); ++*index)
		if (name != NULL && strcasecmp(name, wanted) == 0)
			return true;
	for (size_t i = 0; plugin_name_at(plugin->role, i, &name); i++) {
		if (name != NULL) {
			buf_printf(&all, "%s%s", all.len ? ", " : "", name);
			nearest_offer(&nearest, name);
		}
	}
	node_error(plugin->section, err, "st-agent has no %s \"%s\"", role, wanted);
	if (nearest.best != NULL)
		error_hint(err, "Did you mean \"%s\"? The %ss are %s.", nearest.best, role, buf_string(&all));
	else
		error_hint(err, "The %ss are %s.", role, buf_string(&all));
	buf_free(&all);
	return false;
}

static bool add_source(struct reader *r, struct plugin *plugin, const struct source_ops *ops, int64_t readers)
{
	plugin->source = job_add_source(r->job, ops, plugin->section, seatunnel_plugin_options, r->err);
	if (plugin->source == NULL)
		return false;
	bool has_log = ops->head != NULL;
	/* A limit is for each of SeaTunnel's readers, and a log has only one. */
	plugin->source->rows_per_second = r->env.rows_per_second * (has_log ? 1 : readers);
	plugin->source->bytes_per_second = r->env.bytes_per_second * (has_log ? 1 : readers);
	if (!has_log || plugin->source->source->bounded || r->job->settings.streaming)
		return true;
	node_error(plugin->section, r->err, "%s never ends, so it cannot run in a BATCH job", ops->name);
	return error_hint(
	    r->err, "Add job.mode = \"STREAMING\" to env. \"st-agent run --once\" then stops when level.");
}

static bool configure_plugin(struct reader *r, struct plugin *plugin, const struct common *common)
{
	const struct option_spec *shared = seatunnel_plugin_options;
	size_t index;
	if (!find_plugin(plugin, common->name, &index, r->err))
		return false;
	if (plugin->role == ROLE_SOURCE)
		return add_source(r, plugin, source_plugins[index], common->parallelism);
	if (plugin->role == ROLE_SINK)
		return (plugin->sink =
		               job_add_sink(r->job, sink_plugins[index], plugin->section, shared, r->err)) != NULL;
	const struct step_ops *ops = scope_is_set(plugin->section) ? &scope_step : step_plugins[index];
	return (plugin->step = job_add_step(r->job, ops, plugin->section, shared, r->err)) != NULL;
}

static bool read_plugin(struct reader *r, enum role role, struct node *section)
{
	struct common common = { .parallelism = r->env.parallelism };
	struct error *err = r->err;
	if (section->kind != NODE_OBJECT) {
		node_error(section, err, "\"%s\" may hold only plugins", role_names[role]);
		return error_hint(
		    err, "Put options inside a plugin: %s { Name { option = value } }.", role_names[role]);
	}
	if (r->plugins.count == MAX_PLUGINS)
		return node_error(section, err, "a job may have at most %d plugins", MAX_PLUGINS);
	if (node_get(section, "plugin_name") == NULL)
		node_add_text(&r->job->arena, section, "plugin_name", section->key);
	if ((role != ROLE_TRANSFORM && !unshade(r, section)) ||
	    !options_read(seatunnel_plugin_options, section, &common, &r->job->arena, err))
		return false;
	struct plugin plugin = { role, section, common.output,
		role == ROLE_SOURCE ? (struct names){ 0 } : common.inputs, { 0 } };
	if (!configure_plugin(r, &plugin, &common)) {
		if (strstr(err->message, r->job->file) != err->message &&
		    strstr(err->message, section->file) != err->message)
			node_blame(section, err);
		return false;
	}
	VEC_PUSH(&r->plugins, plugin);
	return true;
}

static bool read_plugins(struct reader *r, const struct node *root, enum role role)
{
	const char *name = role_names[role];
	const struct node *list = option_find(root, name);
	if (list != NULL && list->text != NULL)
		return node_error(list, r->err, "\"%s\" must hold plugins, as in %s { Name { ... } }", name, name);
	for (size_t i = 0; list != NULL && i < list->count; i++)
		if (!read_plugin(r, role, list->items[i]))
			return false;
	if (role == ROLE_TRANSFORM || (list != NULL && list->count > 0))
		return true;
	struct nearest nearest = { .word = name };
	for (size_t i = 0; list == NULL && root->kind == NODE_OBJECT && i < root->count; i++)
		nearest_offer(&nearest, root->items[i]->key);
	node_error(list ? list : root, r->err, "the job has no %s", name);
	if (nearest.best != NULL)
		return error_hint(r->err, "Is \"%s\" meant to be \"%s\"?", nearest.best, name);
	return error_hint(r->err, "Add %s { Name { ... } }; see st-agent.conf(5).", name);
}

bool seatunnel_read(struct job *job, struct slice text, const struct job_arguments *arguments, struct error *err)
{
	struct reader r = { .job = job, .err = err };
	const struct node *variables = variables_parse(arguments->variables, &job->arena, err);
	struct node *root = variables ? parse(job, text, variables, err) : NULL;
	bool ok = root != NULL && variables_apply(root, variables, &job->arena, err) &&
	    read_env(&r, root, arguments->name) && read_plugins(&r, root, ROLE_SOURCE) &&
	    read_plugins(&r, root, ROLE_TRANSFORM) && read_plugins(&r, root, ROLE_SINK) &&
	    wiring_connect(job, r.plugins.items, r.plugins.count, err);
	VEC_FREE(&r.plugins);
	return ok;
}
