/* st-agent check: every problem in one go, and the plan for each table. It changes nothing. */
#include "agent/commands/command.h"

#include "agent/pipeline/session.h"
#include "agent/runner.h"
#include "lib/json.h"
#include "placeholder/placeholder.h"

#include <stdio.h>

struct checking {
	struct errors problems;
	struct session *session;
	struct mirror draft;
	bool knows_marks;
};

static void add_problem(struct checking *checking, const struct error *problem, const char *table)
{
	struct error added = *problem;
	if (table != NULL && problem->class != ERROR_JOB)
		error_prefix(&added, "table \"%s\"", table);
	VEC_FOREACH (known, &checking->problems)
		if (strcmp(known->message, added.message) == 0 ||
		    (problem->class == ERROR_PERMANENT && strstr(known->message, problem->message) != NULL))
			return;
	VEC_PUSH(&checking->problems, added);
}

/* The options that differ from table to table. A URL or a password may hold a secret, so neither is shown. */
static void print_rendered(const struct lane *lane)
{
	struct arena arena = { 0 };
	const struct job_sink *sink = lane->path->sink;
	const struct node *rendered =
	    placeholder_render(sink->section, lane->out, sink->proto->ops->unrendered, &arena);
	for (size_t i = 0; i < rendered->count; i++) {
		const struct node *option = rendered->items[i];
		const char *value = json_text(&arena, option);
		bool secret = strcasestr(option->key, "url") || strcasestr(option->key, "pass") ||
		    strcasestr(option->key, "auth");
		if (!secret && strcmp(value, json_text(&arena, sink->section->items[i])) != 0)
			printf("      %s = %s\n", option->key, value);
	}
	arena_free(&arena);
}

static void print_key(const struct table *table)
{
	const struct key *key = table->identity.count ? &table->identity : &table->primary_key;
	for (size_t i = 0; i < key->count; i++)
		printf("%s%s", i ? ", " : "  key: ", table->columns[key->columns[i]].name);
	puts(key->count ? "" : "  no key");
}

static void try_target(struct checking *checking, const struct feed *feed, const struct lane *lane, bool show)
{
	struct buf statements = { 0 };
	struct error err;
	if (!checking->knows_marks || lane->target->sink->proto->ops->plan == NULL)
		return;
	const struct target *live = map_get(&checking->session->mirror.targets, lane->key);
	if (live != NULL && lane->target->sink->note == NULL)
		lane->target->sink->note = xstrdup(live->sink->note);
	struct destination *dest = desk_destination(&checking->session->desk, lane->outlet, &err);
	if (dest == NULL || !dest->ops->plan(dest, lane->target->sink, &statements, &err)) {
		add_problem(checking, &err, feed->table->path);
		desk_close(&checking->session->desk);
	}
	char *rest = buf_string(&statements);
	for (const char *line; show && (line = strtok_r(NULL, "\n", &rest)) != NULL;)
		printf("      %s\n", line);
	buf_free(&statements);
}

static void print_plan(struct checking *checking, const struct feed *feed)
{
	const struct feed *live = map_get(&checking->session->mirror.feeds, feed->table->path);
	bool streams = live != NULL && live->streaming;
	if (feed->lanes.count == 0)
		printf("  %s: left out by the transforms\n", feed->table->path);
	VEC_FOREACH (lane, &feed->lanes) {
		printf("  %s -> %s (%s)", feed->table->path, lane->target->sink->target,
		    streams ? "streaming" : "to be copied");
		print_key(lane->out);
		print_rendered(lane);
		if (!streams)
			try_target(checking, feed, lane, true);
	}
}

static void check_table(struct checking *checking, const struct listed_table *listed)
{
	struct error err;
	if (listed->problem != NULL)
		add_problem(checking, listed->problem, listed->table->path);
	struct feed *feed = feed_new(&checking->draft, listed->table, &err);
	bool sound = feed != NULL && mirror_attach(&checking->draft, feed, &err);
	if (feed != NULL)
		mirror_insert(&checking->draft, feed, true);
	if (!sound)
		add_problem(checking, &err, listed->table->path);
	if (sound && listed->problem == NULL) {
		print_plan(checking, feed);
		return;
	}
	printf("  %s: blocked, see below\n", listed->table->path);
	/* What the target lacks should not come to light only once the source is mended. */
	if (sound && listed->table->column_count > 0)
		VEC_FOREACH (lane, &feed->lanes)
			try_target(checking, feed, lane, false);
}

static bool check_server(struct checking *checking, struct source *source, struct error *err)
{
	struct errors found = { 0 };
	bool ok = source->ops->check == NULL || source->ops->check(source, &found, err);
	VEC_FOREACH (problem, &found)
		add_problem(checking, problem, NULL);
	VEC_FREE(&found);
	return ok;
}

static void check_tables(struct checking *checking)
{
	struct session *session = checking->session;
	struct error err;
	session_find_outlets(session, &err);
	if (!(checking->knows_marks = restore_marks(session, false, &err)))
		add_problem(checking, &err, NULL);
	printf("%s: %zu table%s\n", session->flow->input->label, session->listing.count,
	    session->listing.count == 1 ? "" : "s");
	VEC_FOREACH (listed, &session->listing)
		check_table(checking, listed);
}

static void check_flow(struct checking *checking, struct flow *flow)
{
	struct source *source = flow->source;
	struct error err;
	if (source->ops->describe == NULL)
		return;
	struct session *session = checking->session = session_new(flow);
	checking->draft = (struct mirror){ .flow = flow, .outlets = &session->outlets, .is_draft = true };
	if (check_server(checking, source, &err) && source->ops->describe(source, &session->listing, &err))
		check_tables(checking);
	else
		add_problem(checking, &err, NULL);
	desk_close(&session->desk);
	mirror_free(&checking->draft);
	session_free(session);
}

static enum exit_status print_problems(const struct errors *problems)
{
	enum exit_status status = problems->count ? EXIT_FAILED : EXIT_DONE;
	VEC_FOREACH (problem, problems) {
		printf("\n%s%s\n", problem->class == ERROR_JOB ? "" : "problem: ", problem->message);
		if (problem->detail[0])
			printf("detail: %s\n", problem->detail);
		if (problem->hint[0])
			printf("hint: %s\n", problem->hint);
		if (problem->class == ERROR_JOB)
			status = EXIT_WRONG_JOB;
	}
	if (problems->count == 0)
		puts("\nno problems found");
	else
		printf("\n%zu problem%s found\n", problems->count, problems->count == 1 ? "" : "s");
	return status;
}

static enum exit_status check_job(const struct invocation *invocation, struct flows *flows)
{
	struct checking checking = { 0 };
	struct error err;
	if (invocation->offline) {
		printf("%s: the job file is sound\n", flows->job->file);
		return EXIT_DONE;
	}
	if (job_has_state(flows->job) && !state_read(flows->state, "places", &flows->places, &err))
		add_problem(&checking, &err, NULL);
	VEC_FOREACH (flow, &flows->all)
		check_flow(&checking, *flow);
	enum exit_status status = print_problems(&checking.problems);
	VEC_FREE(&checking.problems);
	return status;
}

static enum exit_status check(const struct invocation *invocation)
{
	return command_with_flows(invocation, check_job);
}

const struct command check_command = { "check", 1, 1, "f", "JOB [--offline]",
	"check the job, its servers and its tables, and show the plan; changes nothing", check };
