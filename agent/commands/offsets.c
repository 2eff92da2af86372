/* st-agent offsets */
#include "agent/commands/command.h"

#include "lib/json.h"

#include <stdio.h>

static int by_key(const void *a, const void *b)
{
	const char *one = (*(struct node *const *)a)->key, *other = (*(struct node *const *)b)->key;
	int sources_first = (strncmp(other, "source", 6) == 0) - (strncmp(one, "source", 6) == 0);
	return sources_first ? sources_first : strcmp(one, other);
}

static struct node *read_offsets(struct state *state, struct arena *arena, struct error *err)
{
	struct map fields = { 0 };
	struct node *offsets = state_read(state, "offsets", &fields, err) ? node_new(arena, NODE_OBJECT) : NULL;
	MAP_FOREACH (it, &fields)
		if (offsets != NULL)
			node_add_text(arena, offsets, it.key, it.value);
	if (offsets != NULL && offsets->count > 0)
		qsort((void *)offsets->items, offsets->count, sizeof(struct node *), by_key);
	map_free(&fields, free);
	return offsets;
}

static struct node *read_all_jobs(struct state *state, struct arena *arena, struct error *err)
{
	struct map names = { 0 };
	struct node *jobs = state_list_jobs(state, &names, err) ? node_new(arena, NODE_OBJECT) : NULL;
	MAP_FOREACH (it, &names) {
		state_select_job(state, it.key);
		struct node *offsets = jobs ? read_offsets(state, arena, err) : NULL;
		if (offsets != NULL)
			node_add(arena, jobs, it.key, offsets);
		else
			jobs = NULL;
	}
	map_free(&names, NULL);
	return jobs;
}

static void print_offsets(const struct node *offsets, const char *indent)
{
	for (size_t i = 0; i < offsets->count; i++) {
		const struct node *item = offsets->items[i];
		if (item->kind == NODE_OBJECT) {
			printf("%s\n", item->key);
			print_offsets(item, "  ");
		} else {
			printf("%s%-17s %s\n", indent, item->key, item->text);
		}
	}
}

static bool show(const struct invocation *invocation, struct state *state, struct error *err)
{
	struct arena arena = { 0 };
	const struct node *found = (invocation->operands.count ? read_offsets : read_all_jobs)(state, &arena, err);
	if (found != NULL && invocation->json)
		puts(json_text(&arena, found));
	else if (found != NULL && found->count == 0)
		fputs("no offsets are stored\n", stderr);
	else if (found != NULL)
		print_offsets(found, "");
	arena_free(&arena);
	return found != NULL;
}

static enum exit_status offsets(const struct invocation *invocation)
{
	struct error err;
	struct state *state = NULL;
	struct job *job = NULL;
	if (invocation->set != NULL && invocation->operands.count == 0) {
		error_set(&err, ERROR_JOB, "st-agent: --set needs the job file");
		return command_fail(&err);
	}
	if (invocation->set != NULL)
		return command_with_flows(invocation, offsets_set);
	if (invocation->operands.count > 0)
		job = command_load_job(invocation, &state, &err);
	else
		state = state_open(invocation->state, NULL, &err);
	bool ok = state != NULL && show(invocation, state, &err);
	state_close(state);
	job_free(job);
	return ok ? EXIT_DONE : command_fail(&err);
}

const struct command offsets_command = { "offsets", 0, 1, "jsy", "[JOB] [--json] | JOB --set POSITION [--yes]",
	"show the stored positions, or move a stopped job", offsets };
