/* st-agent remove */
#include "agent/commands/command.h"

#include "agent/pipeline/session.h"

#include <stdio.h>

/* The marks are not parsed, so that this works on damaged ones. */
static bool remove_marks(struct session *session, struct outlet *outlet, struct error *err)
{
	struct map stored = { 0 };
	VEC(struct mark) deletions = { 0 };
	bool ok = marks_load(session, outlet, true, &stored, err);
	MAP_FOREACH (it, &stored)
		VEC_PUSH(&deletions, (struct mark){ it.key, NULL });
	ok = ok && (deletions.count == 0 || marks_store(session, outlet, deletions.items, deletions.count, err));
	struct destination *dest = desk_pen(&session->desk, outlet)->dest;
	ok = ok && (dest->ops->forget == NULL || dest->ops->forget(dest, err));
	if (ok && deletions.count > 0)
		printf("removed the marks in %s\n", outlet->place);
	VEC_FREE(&deletions);
	map_free(&stored, free);
	return ok;
}

/* The source comes first: a slot left behind fills its disk, while marks left behind harm nobody. */
static bool remove_flow(struct flow *flow, struct error *err)
{
	struct source *source = flow->source;
	struct session *session = session_new(flow);
	struct error fault;
	bool ok = source->ops->describe(source, &session->listing, err) &&
	    (source->ops->remove == NULL || source->ops->remove(source, err));
	if (ok)
		session_find_outlets(session, &fault);
	VEC_FOREACH (outlet, &session->outlets.all)
		ok = ok && remove_marks(session, *outlet, err);
	session_free(session);
	return ok;
}

static enum exit_status remove_job(const struct invocation *invocation, struct flows *flows)
{
	static const char *const hashes[] = { "offsets", "tables", "status", "requests", "places", "lease" };
	struct error err;
	if (!command_require_state(flows, &err) || !command_require_stopped(flows, &err))
		return command_fail(&err);
	printf("This drops the slot, publication, marks and state of the job \"%s\". The mirrored tables stay,\n"
	       "but the job will no longer own them, and cannot go on from where it is.\n",
	    flows->job->settings.name);
	bool ok = command_confirm(invocation, "Remove the job?", &err) && command_take_job(flows, &err) &&
	    state_read(flows->state, "places", &flows->places, &err);
	VEC_FOREACH (flow, &flows->all)
		ok = ok && (!flow_has_log(*flow) || remove_flow(*flow, &err));
	for (size_t i = 0; i < COUNT(hashes); i++)
		ok = ok && state_write(flows->state, hashes[i], NULL, 0, STATE_REPLACE | STATE_DURABLE, &err);
	if (ok)
		puts("the job is removed");
	return ok ? EXIT_DONE : command_fail(&err);
}

static enum exit_status run_remove(const struct invocation *invocation)
{
	return command_with_flows(invocation, remove_job);
}

const struct command remove_command = { "remove", 1, 1, "y", "JOB [--yes]",
	"drop the job's slot, publication, marks and state; the mirrored tables stay", run_remove };
