/* st-agent offsets JOB --set POSITION */
#include "agent/commands/command.h"

#include "agent/pipeline/session.h"
#include "agent/publish.h"
#include "agent/service/progress.h"
#include "agent/state/lease.h"

#include <stdio.h>

static void print_distance(struct session *session, const struct position *earlier, const struct position *later)
{
	struct source *source = session->source;
	struct arena arena = { 0 };
	struct error unknown;
	int64_t from = -1, to = -1, held;
	if (source->ops->measure(source, earlier, &from, &held, &unknown) &&
	    source->ops->measure(source, later, &to, &held, &unknown) && from >= to && to >= 0)
		printf("That is %s of log.\n", bytes_text(&arena, from - to));
	arena_free(&arena);
}

static void say_what_happens(struct session *session, const struct position *to)
{
	const struct position *from = &session->position;
	bool forward = session->source->ops->contains(to, from);
	if (forward)
		printf("The changes from %s to %s will be skipped, and the target will lack them.\n", from->text,
		    to->text);
	else
		printf(
		    "The changes from %s to %s will be read again. Tables with no key will get their rows twice.\n",
		    to->text, from->text);
	print_distance(session, forward ? from : to, forward ? to : from);
	puts("To make the target equal the source instead, run \"st-agent resync JOB --all\".");
}

/* The source must be able to go on from there, or the job would be left with no way forward. */
static bool can_stream_from(struct session *session, const struct position *position, struct error *err)
{
	struct stream *stream =
	    session->source->ops->stream_open(session->source, position, &(struct tables){ 0 }, err);
	if (stream != NULL)
		stream->ops->close(stream);
	return stream != NULL;
}

static bool move(const struct invocation *invocation, struct session *session, const char *text, struct error *err)
{
	struct position to = { 0 };
	if (!session_open(session, false, err))
		return false;
	if (session->position.text == NULL) {
		error_set(err, ERROR_PERMANENT, "the job has no streaming table, and so no position to move");
		return error_hint(err, "A job that has never run starts where its source's startup mode says.");
	}
	bool ok = session->source->ops->parse_position(session->source, text, &to, err) &&
	    can_stream_from(session, &to, err);
	if (ok)
		say_what_happens(session, &to);
	ok = ok && command_confirm(invocation, "Move the job?", err) &&
	    command_take_job(session->flow->flows, err) && marks_move(session, &to, err);
	position_free(&to);
	return ok;
}

enum exit_status offsets_set(const struct invocation *invocation, struct flows *flows)
{
	struct error err;
	const char *text;
	struct flow *flow = flow_of_name(flows, invocation->set, &text);
	if (!command_require_database(flows, &err) || !command_require_stopped(flows, &err) ||
	    !state_read(flows->state, "places", &flows->places, &err))
		return command_fail(&err);
	struct session *session = session_new(flow);
	bool ok = move(invocation, session, text, &err);
	session_free(session);
	if (ok) {
		ok = publish_offsets(flows, &err) && lease_give_up(flows->state, &err);
		printf("moved to %s\n", flow->position.text);
	}
	return ok ? EXIT_DONE : command_fail(&err);
}
