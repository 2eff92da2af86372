/* st-agent resync: leaves a request in the state store. A running job takes it, or else we run the job once. */
#include "agent/commands/command.h"

#include "agent/runner.h"
#include "agent/state/lease.h"
#include "lib/json.h"
#include "lib/log.h"

#include <inttypes.h>
#include <stdio.h>

enum { POLL_MS = 200 };

static bool request(struct state *state, const struct map *tables, struct error *err)
{
	char now[24];
	VEC(struct mark) requests = { 0 };
	snprintf(now, sizeof now, "%" PRId64, clock_wall_ms());
	MAP_FOREACH (it, tables)
		VEC_PUSH(&requests, (struct mark){ it.key, now });
	bool ok = state_write(state, "requests", requests.items, requests.count, STATE_DURABLE, err);
	VEC_FREE(&requests);
	return ok;
}

static bool refuse_blocked(const char *table, const char *report, struct error *err)
{
	struct arena arena = { 0 };
	const struct node *saved = report ? json_parse(&arena, slice_of(report), NULL, err) : NULL;
	const char *cause = node_text(saved, "error"), *hint = node_text(saved, "hint");
	if (cause != NULL) {
		error_set(err, ERROR_PERMANENT, "table \"%s\" is blocked: %s", table, cause);
		error_hint(err, "%s", hint ? hint : "");
	}
	arena_free(&arena);
	return cause == NULL;
}

/* A request leaves the store when its copy is done, or has failed. */
static bool count_open(struct state *state, const struct map *tables, size_t *open, struct error *err)
{
	struct map requests = { 0 }, reports = { 0 };
	bool ok = state_read(state, "requests", &requests, err) && state_read(state, "tables", &reports, err);
	*open = 0;
	MAP_FOREACH (it, tables)
		*open += map_get(&requests, it.key) != NULL;
	MAP_FOREACH (it, tables)
		ok = ok && (*open > 0 || refuse_blocked(it.key, map_get(&reports, it.key), err));
	map_free(&requests, free);
	map_free(&reports, free);
	return ok;
}

static bool run_once(struct flows *flows, struct error *err)
{
	struct runner runner;
	runner_init(&runner, flows->job, flows->state, true);
	runner.tolerates_blocked = true;
	bool ok = runner_run(&runner, err);
	runner_free(&runner);
	return ok;
}

bool resync_tables(struct flows *flows, const struct map *tables, struct error *err)
{
	struct holder holder;
	size_t open;
	if (!request(flows->state, tables, err))
		return false;
	for (bool told = false;; told = true) {
		if (!lease_look(flows->state, &holder, err) || !count_open(flows->state, tables, &open, err))
			return false;
		if (open == 0)
			return true;
		if (!holder.present)
			return run_once(flows, err) && count_open(flows->state, tables, &open, err);
		if (!told)
			log_info("waiting for the running job, which goes on if this command is interrupted "
			         "host=%s pid=%ld",
			    holder.host, holder.pid);
		if (!task_sleep(POLL_MS, err))
			return false;
	}
}

static enum exit_status resync_job(const struct invocation *invocation, struct flows *flows)
{
	struct map chosen = { 0 };
	struct error err;
	bool ok = (invocation->all != (invocation->operands.count > 1) ||
	              error_set(&err, ERROR_JOB, "st-agent: name the tables to copy again, or give --all")) &&
	    command_require_database(flows, &err) && command_choose_tables(invocation, flows, &chosen, &err) &&
	    resync_tables(flows, &chosen, &err);
	MAP_FOREACH (it, &chosen)
		if (ok)
			printf("%s: copied again\n", it.key);
	map_free(&chosen, NULL);
	return ok ? EXIT_DONE : command_fail(&err);
}

static enum exit_status resync(const struct invocation *invocation)
{
	return command_with_flows(invocation, resync_job);
}

const struct command resync_command = { "resync", 1, SIZE_MAX, "a", "JOB TABLE... | JOB --all",
	"copy tables again, whether the job is running or not", resync };
