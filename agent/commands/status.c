/* st-agent status */
#include "agent/commands/command.h"

#include "agent/service/progress.h"
#include "agent/state/lease.h"
#include "lib/json.h"

#include <inttypes.h>
#include <stdio.h>

static struct node *parsed(struct arena *arena, const char *text, enum node_kind otherwise)
{
	struct error damaged;
	struct node *node = text ? json_parse(arena, slice_of(text), NULL, &damaged) : NULL;
	return node && node->kind == otherwise ? node : node_new(arena, otherwise);
}

static int by_key(const void *a, const void *b)
{
	return strcmp((*(struct node *const *)a)->key, (*(struct node *const *)b)->key);
}

static void set_int(struct arena *arena, struct node *object, const char *key, int64_t number)
{
	node_set(
	    arena, object, key, node_scalar(arena, NODE_NUMBER, slice_of(arena_printf(arena, "%" PRId64, number))));
}

/* A stopped job's figures are as old as its last run, and it is then that the log piles up, so ask the source. */
static void measure_stopped(struct arena *arena, struct node *status, struct source *source, int64_t stale_ms)
{
	struct position position = { 0 };
	struct error err;
	int64_t behind = -1, held = -1;
	const char *text = node_text(status, "position");
	node_set(arena, status, "connected", node_scalar(arena, NODE_BOOL, SLICE("false")));
	if (text != NULL && source->ops->measure != NULL &&
	    source->ops->parse_position(source, text, &position, &err))
		source->ops->measure(source, &position, &behind, &held, &err);
	if (node_get(status, "lag_ms") != NULL)
		set_int(arena, status, "lag_ms", behind == 0 ? 0 : node_int(status, "lag_ms") + MAX(stale_ms, 0));
	if (behind >= 0)
		set_int(arena, status, "lag_bytes", behind);
	if (held >= 0)
		set_int(arena, status, "held_bytes", held);
	if (source->ops->disconnect != NULL)
		source->ops->disconnect(source);
	position_free(&position);
}

static struct node *assemble(struct arena *arena, const struct flows *flows, const struct holder *holder,
    const struct map *stored, const struct map *tables)
{
	struct node *status = node_new(arena, NODE_OBJECT);
	const char *time_ms = map_get(stored, "time_ms");
	node_add_text(arena, status, "job", flows->job->settings.name);
	node_add_bool(arena, status, "running", holder->present);
	if (holder->present) {
		node_add_text(arena, status, "host", holder->host);
		node_add_int(arena, status, "pid", holder->pid);
	}
	node_add_text(arena, status, "time", map_get(stored, "time"));
	struct node *sources =
	    node_add(arena, status, "sources", parsed(arena, map_get(stored, "sources"), NODE_LIST));
	for (size_t i = 0; !holder->present && time_ms && i < MIN(sources->count, flows->all.count); i++)
		measure_stopped(arena, sources->items[i], flows->all.items[i]->source,
		    clock_wall_ms() - strtoll(time_ms, NULL, 10));
	struct node *listed = node_add(arena, status, "tables", node_new(arena, NODE_OBJECT));
	MAP_FOREACH (it, tables)
		node_add(arena, listed, it.key, parsed(arena, it.value, NODE_OBJECT));
	if (listed->count > 0)
		qsort((void *)listed->items, listed->count, sizeof(struct node *), by_key);
	return status;
}

static void print_source(struct arena *arena, const struct node *source)
{
	const char *position = node_text(source, "position");
	printf("%s: %s, at %s", node_text(source, "source"),
	    node_bool(source, "connected") ? "connected" : "not connected",
	    position ? position : "no position yet");
	if (node_get(source, "lag_ms"))
		printf(", lag %s", duration_text(arena, node_int(source, "lag_ms")));
	if (node_get(source, "lag_bytes"))
		printf(", %s of log to read", bytes_text(arena, node_int(source, "lag_bytes")));
	if (node_get(source, "held_bytes"))
		printf(", %s held on the source", bytes_text(arena, node_int(source, "held_bytes")));
	putchar('\n');
	if (node_text(source, "error"))
		printf("  last error, at %s: %s\n", node_text(source, "error_time"), node_text(source, "error"));
	if (node_text(source, "hint"))
		printf("  hint: %s\n", node_text(source, "hint"));
}

static void print_remarks(struct arena *arena, const struct node *table)
{
	static const char *const remarks[][2] = { { "error", "cause" }, { "detail", "detail" }, { "hint", "hint" },
		{ "held", "held back" } };
	if (node_get(table, "estimate"))
		printf("  %s\n",
		    progress_text(arena, node_int(table, "rows"), node_int(table, "estimate"),
		        clock_wall_ms() - node_int(table, "copy_began_ms")));
	if (node_text(table, "reason") && !node_text(table, "error"))
		printf("  reason: %s\n", node_text(table, "reason"));
	for (size_t i = 0; i < COUNT(remarks); i++)
		if (node_text(table, remarks[i][0]))
			printf("  %s: %s\n", remarks[i][1], node_text(table, remarks[i][0]));
}

static void print_tables(struct arena *arena, const struct node *tables)
{
	int width = (int)strlen("TABLE");
	for (size_t i = 0; i < tables->count; i++)
		width = MAX(width, (int)strlen(tables->items[i]->key));
	printf("\n%-*s  %-11s %11s %6s %10s %10s %10s  %s\n", width, "TABLE", "PHASE", "COPIED", "COPIES",
	    "INSERTS", "UPDATES", "DELETES", "TARGET");
	for (size_t i = 0; i < tables->count; i++) {
		const struct node *table = tables->items[i];
		const char *phase = node_text(table, "phase"), *target = node_text(table, "target");
		printf("%-*s  %-11s %11" PRId64 " %6" PRId64 " %10" PRId64 " %10" PRId64 " %10" PRId64 "  %s\n",
		    width, table->key, phase ? phase : "?", node_int(table, "rows"), node_int(table, "copies"),
		    node_int(table, "inserts"), node_int(table, "updates"), node_int(table, "deletes"),
		    target ? target : "-");
		print_remarks(arena, table);
	}
}

static void print_status(struct arena *arena, const struct node *status)
{
	const struct node *sources = node_get(status, "sources"), *tables = node_get(status, "tables");
	printf("job %s: ", node_text(status, "job"));
	if (node_bool(status, "running"))
		printf(
		    "running on %s, as process %" PRId64 "\n", node_text(status, "host"), node_int(status, "pid"));
	else if (node_text(status, "time"))
		printf("not running; last seen at %s\n", node_text(status, "time"));
	else
		puts("not running, and the state store has no record of it\n"
		     "hint: For a service whose job has no state.url, add --state /var/lib/st-agent.");
	for (size_t i = 0; i < sources->count; i++)
		print_source(arena, sources->items[i]);
	if (tables->count > 0)
		print_tables(arena, tables);
}

static enum exit_status show(const struct invocation *invocation, struct flows *flows)
{
	struct arena arena = { 0 };
	struct map stored = { 0 }, tables = { 0 };
	struct holder holder;
	struct error err;
	bool ok = command_require_state(flows, &err) && lease_look(flows->state, &holder, &err) &&
	    state_read(flows->state, "status", &stored, &err) && state_read(flows->state, "tables", &tables, &err);
	if (ok && invocation->json)
		puts(json_text(&arena, assemble(&arena, flows, &holder, &stored, &tables)));
	else if (ok)
		print_status(&arena, assemble(&arena, flows, &holder, &stored, &tables));
	map_free(&stored, free);
	map_free(&tables, free);
	arena_free(&arena);
	return ok ? EXIT_DONE : command_fail(&err);
}

static enum exit_status status(const struct invocation *invocation)
{
	return command_with_flows(invocation, show);
}

const struct command status_command = { "status", 1, 1, "j", "JOB [--json]",
	"show whether the job runs, its lag, its tables and its last error", status };
