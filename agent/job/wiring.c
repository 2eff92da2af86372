#include "agent/job/wiring.h"

#include "agent/job/union.h"
#include "lib/log.h"

enum { MAX_PATHS = 10000 }; /* forks that join again multiply them */

struct wiring {
	struct job *job;
	const struct plugin *plugins, *end;
	enum visit { UNVISITED, VISITING, VISITED } * visits;
	struct error *err;
};

static void warn(const struct plugin *plugin, const char *message, const char *hint)
{
	struct error warning;
	node_error(plugin->section, &warning, "%s", message);
	error_hint(&warning, "%s", hint);
	log_error(LEVEL_WARNING, &warning);
}

static const char *only_input(const struct plugin *plugin)
{
	return plugin->inputs.count > 0 ? plugin->inputs.items[0] : NULL;
}

static void warn_of_miss(const struct plugin *plugin)
{
	if (only_input(plugin) != NULL)
		warn(plugin,
		    "no plugin has the output that this one names as its input, so it reads the one before it",
		    "Make its plugin_input equal to that plugin's plugin_output.");
}

/* One source, one sink and at most one transform. An input that nothing has is the plugin before. */
static void connect_simple(
    struct job *job, const struct plugin *source, const struct plugin *step, const struct plugin *sink)
{
	struct job_path path = { .source = source->source, .sink = sink->sink };
	bool reads_step = step != NULL && text_equal(only_input(sink), step->output);
	bool reads_source = !reads_step && text_equal(only_input(sink), source->output);
	if (step != NULL && !text_equal(only_input(step), source->output))
		warn_of_miss(step);
	if (!reads_step && !reads_source)
		warn_of_miss(sink);
	if (step != NULL && reads_source)
		warn(step, "this transform is skipped, because the sink reads the source",
		    "Give the transform a plugin_output, and the sink that name as its plugin_input.");
	else if (step != NULL)
		VEC_PUSH(&path.steps, step->step);
	VEC_PUSH(&job->paths, path);
}

static const struct plugin *find_producer(const struct wiring *w, const char *name)
{
	for (const struct plugin *plugin = w->plugins; plugin < w->end; plugin++)
		if (plugin->role != ROLE_SINK && text_equal(plugin->output, name))
			return plugin;
	return NULL;
}

static bool check_input(const struct wiring *w, const struct plugin *plugin, const char *name)
{
	struct nearest nearest = { .word = name };
	if (find_producer(w, name) != NULL)
		return true;
	for (const struct plugin *other = w->plugins; other < w->end; other++)
		if (other->role != ROLE_SINK && other->output != NULL)
			nearest_offer(&nearest, other->output);
	node_error(plugin->section, w->err, "no source or transform has the output \"%s\"", name);
	if (nearest.best != NULL)
		return error_hint(w->err, "Did you mean \"%s\"?", nearest.best);
	return error_hint(w->err, "Give one of them plugin_output = \"%s\".", name);
}

static bool check_names(const struct wiring *w, const struct plugin *plugin)
{
	bool lacks_output = plugin->role != ROLE_SINK && plugin->output == NULL;
	if (lacks_output || (plugin->role != ROLE_SOURCE && plugin->inputs.count == 0)) {
		node_error(plugin->section, w->err, "option \"%s\" is required",
		    lacks_output ? "plugin_output" : "plugin_input");
		return error_hint(
		    w->err, "With several sources, transforms or sinks, each names its input and its output.");
	}
	if (plugin->role != ROLE_SINK && find_producer(w, plugin->output) != plugin) {
		node_error(plugin->section, w->err, "the output \"%s\" is already taken", plugin->output);
		return error_hint(w->err, "Give each source and transform a plugin_output of its own.");
	}
	for (size_t i = 0; i < plugin->inputs.count; i++)
		if (!check_input(w, plugin, plugin->inputs.items[i]))
			return false;
	return true;
}

static bool walk_back(struct wiring *w, const struct plugin *plugin);

/* Adds a path for each way to the plugin's inputs. */
static bool walk_inputs(struct wiring *w, const struct plugin *plugin)
{
	struct job *job = w->job;
	struct job_step *rename = NULL;
	size_t first = job->paths.count;
	for (size_t i = 0; i < plugin->inputs.count; i++) {
		size_t start = job->paths.count;
		if (!walk_back(w, find_producer(w, plugin->inputs.items[i])) ||
		    (i == 1 && !union_step(job, &job->paths.items[first], &rename, w->err)))
			return false;
		for (size_t j = start; rename != NULL && j < job->paths.count; j++)
			if (union_applies(&job->paths.items[j]))
				VEC_PUSH(&job->paths.items[j].steps, rename);
	}
	return true;
}

/* Adds a path for each way to the plugin, with the steps up to and with its own. */
static bool walk_back(struct wiring *w, const struct plugin *plugin)
{
	struct job *job = w->job;
	size_t first = job->paths.count;
	enum visit *visit = &w->visits[plugin - w->plugins];
	if (*visit == VISITING) {
		node_error(
		    plugin->section, w->err, "the output \"%s\" leads back to its own transform", plugin->output);
		return error_hint(w->err, "Rows must flow one way, from a source to a sink.");
	}
	if (first == MAX_PATHS)
		return node_error(
		    plugin->section, w->err, "more than %d ways lead from sources to sinks", MAX_PATHS);
	*visit = VISITING;
	if (plugin->role == ROLE_SOURCE)
		VEC_PUSH(&job->paths, (struct job_path){ .source = plugin->source });
	else if (!walk_inputs(w, plugin))
		return false;
	for (struct job_path *path = job->paths.items + first; path < job->paths.items + job->paths.count; path++) {
		if (plugin->role == ROLE_TRANSFORM)
			VEC_PUSH(&path->steps, plugin->step);
		else if (plugin->role == ROLE_SINK)
			path->sink = plugin->sink;
	}
	*visit = VISITED;
	return true;
}

static bool connect_named(struct wiring *w)
{
	for (const struct plugin *plugin = w->plugins; plugin < w->end; plugin++)
		if (!check_names(w, plugin))
			return false;
	for (const struct plugin *plugin = w->plugins; plugin < w->end; plugin++)
		if (plugin->role == ROLE_SINK && !walk_back(w, plugin))
			return false;
	for (const struct plugin *plugin = w->end; plugin-- > w->plugins;) {
		if (w->visits[plugin - w->plugins] == UNVISITED) {
			node_error(plugin->section, w->err, "the output \"%s\" reaches no sink", plugin->output);
			return error_hint(w->err, "Name it in a plugin_input, or remove this plugin.");
		}
	}
	return true;
}

bool wiring_connect(struct job *job, const struct plugin *plugins, size_t count, struct error *err)
{
	if (count == 2 || (count == 3 && plugins[1].role == ROLE_TRANSFORM)) {
		connect_simple(job, &plugins[0], count == 3 ? &plugins[1] : NULL, &plugins[count - 1]);
		return true;
	}
	struct wiring w = { job, plugins, plugins + count, .visits = ARENA_NEW(&job->arena, enum visit, count),
		.err = err };
	return connect_named(&w);
}
