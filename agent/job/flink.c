/* Reads a Flink CDC pipeline: one source, its transforms and routes, and one sink. */
#include "transform/flink.h"
#include "agent/job/job.h"
#include "agent/job/variables.h"
#include "agent/job/yaml.h"
#include "lib/calendar.h"
#include "lib/log.h"

#include <strings.h>
#include <unistd.h>

struct file {
	const struct node *source, *sink, *route, *transform, *pipeline;
};

#define BLOCK(field) .name = #field, .offset = offsetof(struct file, field), .type = OPTION_NODE
static const struct option_spec file_options[] = {
	{ BLOCK(source), .required = true },
	{ BLOCK(sink), .required = true },
	{ BLOCK(route) },
	{ BLOCK(transform) },
	{ BLOCK(pipeline) },
	{ 0 },
};

struct pipeline {
	const char *name, *zone, *state_url;
	int64_t parallelism, copy_connections;
	int behavior, first_match, wide_decimals, batch;
};

#define CHOICES(...) .choices = ((const char *const[]){ __VA_ARGS__, NULL })
#define PIPELINE(option, field, kind) .name = (option), .offset = offsetof(struct pipeline, field), .type = (kind)
static const struct option_spec pipeline_options[] = {
	{ PIPELINE("name", name, OPTION_STRING) },
	{ PIPELINE("parallelism", parallelism, OPTION_INT), .preset = "1", .min = 1, .max = 32768 },
	{ PIPELINE("local-time-zone", zone, OPTION_STRING) },
	{ PIPELINE("schema.change.behavior", behavior, OPTION_ENUM), .preset = "lenient",
	    CHOICES("evolve", "try_evolve", "lenient", "ignore", "exception") },
	{ PIPELINE("route-mode", first_match, OPTION_ENUM), CHOICES("ALL_MATCH", "FIRST_MATCH") },
	{ PIPELINE("transform.decimal.precision.mode", wide_decimals, OPTION_ENUM),
	    CHOICES("UP_TO_19", "UP_TO_38") },
	{ PIPELINE("execution.runtime-mode", batch, OPTION_ENUM), CHOICES("STREAMING", "BATCH") },
	{ PIPELINE("state.url", state_url, OPTION_STRING) },
	{ PIPELINE("copy.connections", copy_connections, OPTION_INT), .min = 1, .max = SNAPSHOT_MAX_READERS },
	{ "sink.partitioning.strategy", .type = OPTION_IGNORED },
	{ "operator.uid.prefix", .type = OPTION_IGNORED },
	{ "schema.operator.uid", .type = OPTION_IGNORED },
	{ "schema-operator.rpc-timeout", .type = OPTION_IGNORED },
	{ 0 },
};

/* Of the source and the sink, whatever their types. */
struct ends {
	const char *type, *metadata;
	bool ids_name_database;
	struct names included, excluded;
};

#define END(option, field, kind) .name = (option), .offset = offsetof(struct ends, field), .type = (kind)
static const struct option_spec source_options[] = {
	{ END("type", type, OPTION_STRING), .required = true },
	{ "name", .type = OPTION_IGNORED },
	{ END("metadata.list", metadata, OPTION_STRING) },
	{ END("table-id.include-database", ids_name_database, OPTION_BOOL) },
	{ 0 },
};
static const struct option_spec sink_options[] = {
	{ END("type", type, OPTION_STRING), .required = true },
	{ "name", .type = OPTION_IGNORED },
	{ END("include.schema.changes", included, OPTION_LIST) },
	{ END("exclude.schema.changes", excluded, OPTION_LIST) },
	{ 0 },
};

struct reader {
	struct job *job;
	struct file file;
	struct pipeline pipeline;
	struct ends source, sink;
	struct evolve_policy policy;
	struct job_path *path;
	struct error *err;
};

/* A password that is still ${NAME} would fail far from its cause. */
static bool check_password(const struct node *block, struct error *err)
{
	const struct node *password = node_get(block, "password");
	const char *text = password && password->text ? password->text : "";
	if (strncmp(text, "${", 2) != 0 || strchr(text, '}') != text + strlen(text) - 1)
		return true;
	node_error(password, err, "the password is a variable that has no value");
	return error_hint(err, "Set it in the environment, or with -i NAME=VALUE.");
}

static bool fill_variables(struct job *job, struct node *root, struct names arguments, struct error *err)
{
	struct node *variables = variables_parse(arguments, &job->arena, err);
	for (char **pair = environ; variables != NULL && *pair != NULL; pair++) {
		const char *name = arena_strndup(&job->arena, *pair, strcspn(*pair, "="));
		if (node_get(variables, name) == NULL)
			node_add_text(&job->arena, variables, name, getenv(name));
	}
	return variables != NULL && variables_apply(root, variables, &job->arena, err);
}

static bool check_kind(const struct node *block, enum node_kind kind, struct error *err)
{
	if (block == NULL || block->kind == kind)
		return true;
	node_error(block, err, "the %s block must be a %s", block->key,
	    kind == NODE_LIST ? "list" : "map of keys and values");
	return kind == NODE_LIST && error_hint(err, "Start each of its items with a dash.");
}

static bool refuse_java(const struct node *pipeline, const char *key, const char *name_key, struct error *err)
{
	const struct node *list = option_find(pipeline, key);
	if (list == NULL || (list->kind == NODE_LIST && list->count == 0))
		return true;
	const char *name = node_text(list->kind == NODE_LIST ? list->items[0] : list, name_key);
	node_error(list, err,
	    "%s \"%s\" is not supported: st-agent runs no Java or Python code, and calls no models", key,
	    name ? name : "");
	return error_hint(err, "Compute the column with the built-in functions, or on the target.");
}

static bool read_pipeline(struct reader *r, const struct job_arguments *arguments)
{
	struct job *job = r->job;
	const struct node *block = r->file.pipeline ? r->file.pipeline : node_new(&job->arena, NODE_OBJECT);
	struct pipeline *pipeline = &r->pipeline;
	if (!refuse_java(block, "user-defined-function", "name", r->err) ||
	    !refuse_java(block, "model", "model-name", r->err) ||
	    !options_read(pipeline_options, block, pipeline, &job->arena, r->err))
		return false;
	options_warn_unknown((const struct option_spec *const[]){ pipeline_options, NULL }, block);
	if (zone_find(pipeline->zone, r->err) == NULL) {
		node_blame(option_find(block, "local-time-zone"), r->err);
		return false;
	}
	struct settings *settings = &job->settings;
	settings->name = arguments->name ? arguments->name : pipeline->name ? pipeline->name : settings->name;
	settings->streaming = !pipeline->batch;
	settings->parallelism = pipeline->parallelism;
	settings->zone = pipeline->zone;
	settings->decimal_precision = pipeline->wide_decimals ? 38 : 19;
	settings->ids_name_database = r->source.ids_name_database;
	settings->metadata = r->source.metadata;
	settings->prints_as_flink = strcasecmp(r->sink.type, "values") == 0;
	job->state_url = pipeline->state_url;
	job->copy_connections = pipeline->copy_connections;
	return true;
}

/* `context` is what else decides the step's rows, so that a change of it is seen as one of the rules. */
static bool add_step(struct reader *r, const struct step_ops *ops, const struct node *rules, struct node *context)
{
	if (rules != NULL && rules->count > 0)
		node_add(&r->job->arena, context, "rules", node_copy(&r->job->arena, rules));
	else if (!node_bool(context, "keeps-rows"))
		return true;
	struct job_step *step = job_add_step(r->job, ops, context, NULL, r->err);
	if (step != NULL)
		VEC_PUSH(&r->path->steps, step);
	return step != NULL;
}

static bool add_steps(struct reader *r)
{
	struct arena *arena = &r->job->arena;
	struct node *transform = node_new(arena, NODE_OBJECT), *route = node_new(arena, NODE_OBJECT);
	node_add_text(arena, transform, "zone", r->pipeline.zone);
	node_add_int(arena, transform, "precision", r->job->settings.decimal_precision);
	node_add_bool(arena, route, "first-match", r->pipeline.first_match);
	node_add_bool(arena, route, "keeps-rows",
	    r->policy.mode == EVOLVE_IGNORE || (r->policy.excluded & EVOLVE_TRUNCATE_TABLE));
	return add_step(r, &flink_transform_step, r->file.transform, transform) &&
	    add_step(r, &flink_route_step, r->file.route, route);
}

static void list_type(struct buf *all, const char *name)
{
	if (name != NULL)
		buf_printf(all, "%s%s", all->len ? ", " : "", name);
}

static bool refuse_type(const struct node *block, struct buf *all, struct error *err)
{
	node_error(option_find(block, "type"), err, "st-agent has no %s of type \"%s\"", block->key,
	    node_text(block, "type"));
	error_hint(err, "The types are %s.", buf_string(all));
	buf_free(all);
	return false;
}

static bool add_source(struct reader *r)
{
	struct buf all = { 0 };
	for (const struct source_ops *const *ops = source_plugins; *ops != NULL; ops++)
		if ((*ops)->flink_type != NULL && strcasecmp((*ops)->flink_type, r->source.type) == 0)
			return (r->path->source = job_add_source(
			            r->job, *ops, r->file.source, source_options, r->err)) != NULL;
	for (const struct source_ops *const *ops = source_plugins; *ops != NULL; ops++)
		list_type(&all, (*ops)->flink_type);
	return refuse_type(r->file.source, &all, r->err);
}

static bool add_sink(struct reader *r)
{
	struct buf all = { 0 };
	for (const struct sink_ops *const *ops = sink_plugins; *ops != NULL; ops++)
		if (strcasecmp((*ops)->name, r->sink.type) == 0)
			return (r->path->sink = job_add_sink(r->job, *ops, r->file.sink, sink_options, r->err)) !=
			    NULL;
	for (const struct sink_ops *const *ops = sink_plugins; *ops != NULL; ops++)
		list_type(&all, (*ops)->name);
	return refuse_type(r->file.sink, &all, r->err);
}

/* Tables are always created, so create.table stands for nothing. */
static bool read_kinds(struct reader *r, const char *option, struct names names, unsigned *kinds)
{
	enum {
		COLUMN = EVOLVE_ADD_COLUMN | EVOLVE_ALTER_COLUMN_TYPE | EVOLVE_RENAME_COLUMN | EVOLVE_DROP_COLUMN,
		TABLE = EVOLVE_TRUNCATE_TABLE | EVOLVE_DROP_TABLE | EVOLVE_TABLE_COMMENT,
	};
	static const struct {
		const char *name;
		unsigned kinds;
	} known[] = { { "create.table", 0 }, { "add.column", EVOLVE_ADD_COLUMN },
		{ "alter.column.type", EVOLVE_ALTER_COLUMN_TYPE }, { "rename.column", EVOLVE_RENAME_COLUMN },
		{ "drop.column", EVOLVE_DROP_COLUMN }, { "truncate.table", EVOLVE_TRUNCATE_TABLE },
		{ "drop.table", EVOLVE_DROP_TABLE }, { "alter.table.comment", EVOLVE_TABLE_COMMENT },
		{ "add", EVOLVE_ADD_COLUMN }, { "alter", EVOLVE_ALTER_COLUMN_TYPE }, { "create", 0 },
		{ "drop", EVOLVE_DROP_COLUMN | EVOLVE_DROP_TABLE }, { "rename", EVOLVE_RENAME_COLUMN },
		{ "column", COLUMN }, { "table", TABLE }, { "all", COLUMN | TABLE } };
	for (size_t i = 0; i < names.count; i++) {
		size_t found = 0;
		while (found < COUNT(known) && strcasecmp(known[found].name, names.items[i]) != 0)
			found++;
		if (found == COUNT(known)) {
			node_error(option_find(r->file.sink, option), r->err,
			    "unknown kind of schema change \"%s\"", names.items[i]);
			return error_hint(r->err,
			    "Write a kind such as add.column or truncate.table, or one of add, alter, "
			    "create, drop, rename, column, table and all.");
		}
		*kinds |= known[found].kinds;
	}
	return true;
}

static bool read_policy(struct reader *r)
{
	struct evolve_policy *policy = &r->policy;
	unsigned included = 0;
	policy->mode = (enum evolve_mode)r->pipeline.behavior;
	if (policy->mode == EVOLVE_LENIENT && option_find(r->file.sink, "exclude.schema.changes") == NULL)
		policy->excluded = EVOLVE_TRUNCATE_TABLE | EVOLVE_DROP_TABLE;
	if (!read_kinds(r, "include.schema.changes", r->sink.included, &included) ||
	    !read_kinds(r, "exclude.schema.changes", r->sink.excluded, &policy->excluded))
		return false;
	policy->excluded |= r->sink.included.count > 0 ? ~included : 0;
	return true;
}

static void warn_unused(const struct reader *r, const char *key, bool used)
{
	for (size_t i = 0; !used && r->file.transform != NULL && i < r->file.transform->count; i++) {
		const struct node *value = option_find(r->file.transform->items[i], key);
		if (value != NULL)
			log_warning("the sink has no use for a transform's option option=%s sink=%s line=%d", key,
			    r->sink.type, value->line);
	}
}

static bool read_blocks(struct reader *r, const struct node *root)
{
	struct file *file = &r->file;
	struct arena *arena = &r->job->arena;
	struct error *err = r->err;
	return flink_block_read(file_options, root, "top-level", file, arena, err) &&
	    check_kind(file->source, NODE_OBJECT, err) && check_kind(file->sink, NODE_OBJECT, err) &&
	    check_kind(file->pipeline, NODE_OBJECT, err) && check_kind(file->route, NODE_LIST, err) &&
	    check_kind(file->transform, NODE_LIST, err) && check_password(file->source, err) &&
	    check_password(file->sink, err) && options_read(source_options, file->source, &r->source, arena, err) &&
	    options_read(sink_options, file->sink, &r->sink, arena, err);
}

bool flink_read(struct job *job, struct slice text, const struct job_arguments *arguments, struct error *err)
{
	VEC_PUSH(&job->paths, (struct job_path){ 0 });
	struct reader r = { .job = job, .path = job->paths.items, .err = err };
	struct node *root = yaml_parse(&job->arena, text, job->file, err);
	if (root == NULL || !fill_variables(job, root, arguments->variables, err) || !read_blocks(&r, root) ||
	    !read_pipeline(&r, arguments) || !read_policy(&r) || !add_steps(&r) || !add_source(&r) || !add_sink(&r))
		return false;
	r.path->sink->policy.mode = r.policy.mode;
	r.path->sink->policy.excluded = r.policy.excluded;
	const struct sink_ops *sink = r.path->sink->proto->ops;
	warn_unused(&r, "primary-keys", !sink->keeps_history || job->settings.prints_as_flink);
	warn_unused(&r, "partition-keys", sink->uses_partition_keys);
	warn_unused(&r, "table-options", sink->uses_table_options);
	return true;
}
