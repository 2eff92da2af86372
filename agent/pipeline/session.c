#include "agent/pipeline/resume.h"

#include "lib/json.h"
#include "lib/log.h"

enum { MEASURE_MS = 5000 };

struct session *session_new(struct flow *flow)
{
	struct session *session = NEW(struct session);
	session->flow = flow;
	session->source = flow->source;
	session->mirror = (struct mirror){ .flow = flow, .outlets = &session->outlets };
	session->desk.mirror = &session->mirror;
	return session;
}

void session_free(struct session *session)
{
	task_stop(&session->control);
	pump_abort(session);
	desk_close(&session->desk);
	mirror_free(&session->mirror);
	outlets_free(&session->outlets);
	map_free(&session->loads, saved_load_free);
	listing_free(&session->listing);
	position_free(&session->position);
	if (session->source->ops->disconnect != NULL)
		session->source->ops->disconnect(session->source);
	free(session);
}

void session_fail(struct session *session, const struct error *err)
{
	if (!session->failed && err->class != ERROR_CANCELLED) {
		session->failed = true;
		session->error = *err;
	}
	condition_signal(&session->changed);
	condition_signal(&session->flow->flows->changed);
}

bool session_isolate(struct session *session, struct feed *feed, struct error *err)
{
	if (!flow_can_copy(session->flow) || feed_keeps_history(feed)) {
		if (err->class == ERROR_JOB)
			return false;
		err->class = ERROR_PERMANENT;
		return error_prefix(err, "table \"%s\"", feed->table->path);
	}
	feed->report->distrusted = true;
	if (err->class == ERROR_AGAIN)
		report_needs_copy(feed->report, err->message);
	else
		report_blocked(feed->report, err);
	err->class = ERROR_AGAIN;
	return false;
}

bool session_isolate_culprit(struct session *session, struct error *err)
{
	const struct desk *desk = &session->desk;
	const struct error cause = *err;
	if (err->class != ERROR_TABLE && err->class != ERROR_AGAIN)
		return false;
	if (desk->failed_feed != NULL)
		return session_isolate(session, desk->failed_feed, err);
	if (desk->failed_target != NULL) {
		MAP_FOREACH (it, &desk->failed_target->feeders) {
			*err = cause;
			if (!session_isolate(session, it.value, err) && err->class != ERROR_AGAIN)
				break;
		}
	}
	return false;
}

bool session_idle(struct session *session, int timeout_ms, struct error *err)
{
	struct flow *flow = session->flow;
	const struct source_ops *ops = session->source->ops;
	int64_t due_in = flow->measured_ms + MEASURE_MS - clock_ms();
	if (ops->measure == NULL || session->position.text == NULL)
		return condition_wait(&session->changed, timeout_ms, err);
	if (due_in > 0)
		return condition_wait(
		    &session->changed, timeout_ms == FOREVER ? (int)due_in : MIN(timeout_ms, (int)due_in), err);
	struct position position = { 0 };
	position_set(&position, &session->position);
	session->measuring = true;
	bool ok = ops->measure(session->source, &position, &flow->behind_bytes, &flow->held_bytes, err);
	session->measuring = false;
	condition_signal(&session->changed);
	position_free(&position);
	flow->measured_ms = clock_ms();
	return ok;
}

bool session_reach(struct session *session, const struct position *goal, struct error *err)
{
	while (!session->pump.exhausted && !session->source->ops->contains(&session->position, goal))
		if (!session_idle(session, FOREVER, err))
			return false;
	return true;
}

/*
 * Outlets whose tables are gone from the source, but may still have changes in its log. The state store
 * remembers one table for each, and that table is rendered afresh, in case the job now points elsewhere.
 */
void session_recall_outlets(struct session *session)
{
	struct flow *flow = session->flow;
	MAP_FOREACH (it, &flow->flows->places) {
		struct arena arena = { 0 };
		struct error unusable;
		const struct node *saved = json_parse(&arena, slice_of(it.value), NULL, &unusable);
		struct table *shape = saved ? table_load(node_get(saved, "shape"), &unusable) : NULL;
		VEC_FOREACH (path, &flow->paths) {
			if (shape == NULL || !text_equal(node_text(saved, "source"), flow->input->label) ||
			    !text_equal(node_text(saved, "sink"), (*path)->sink->label))
				continue;
			struct sink *sink = instance_new(flow, (*path)->sink, shape, &unusable);
			if (sink != NULL)
				outlet_of(&session->outlets, flow, (*path)->sink, sink->place);
			instance_free(sink);
		}
		table_unref(shape);
		arena_free(&arena);
	}
}

bool session_find_outlets(struct session *session, struct error *fault)
{
	bool sound = true;
	VEC_FOREACH (listed, &session->listing) {
		struct error err;
		struct feed *feed = feed_new(&session->mirror, listed->table, &err);
		if (feed == NULL && err.class != ERROR_TABLE && sound) {
			*fault = err;
			sound = false;
		}
		feed_free(feed);
	}
	session_recall_outlets(session);
	return sound;
}

/* An agent that was paused must not take the marks back from the one that has taken over. */
static bool await_lease(struct flows *flows, struct error *err)
{
	while (clock_ms() > flows->lease_until_ms)
		if (!condition_wait(&flows->changed, FOREVER, err))
			return false;
	return true;
}

bool session_open(struct session *session, bool claim, struct error *err)
{
	struct error fault;
	if (!listing_first(session, claim, err))
		return false;
	bool sound = session_find_outlets(session, &fault);
	if (!await_lease(session->flow->flows, err) || !restore_marks(session, claim, err))
		return false;
	/* A job that has run goes on without the table. One that has not is simply wrong. */
	if (!sound && !session->has_marks)
		*err = fault;
	return sound || session->has_marks;
}

static bool start_without_copy(struct session *session, struct error *err)
{
	struct batch *batch = batch_new();
	VEC_FOREACH (listed, &session->listing)
		if (listed->problem == NULL)
			batch_add_event(batch, TABLE_CREATED, NULL, listed->table, NULL);
	bool ok = reshape_apply(session, batch, err);
	batch_free(batch);
	return ok;
}

static bool take_position(struct session *session, struct error *err)
{
	bool resumes = session->position.text != NULL;
	if (!resumes && !session->source->ops->begin(session->source, &session->position, err))
		return false;
	log_info("%s source=%s position=%s", resumes ? "resuming" : "starting", session->flow->input->label,
	    session->position.text);
	if (session->source->skips_copy && !session->has_marks)
		return start_without_copy(session, err);
	return marks_commit(session, COMMIT_WRITTEN, err);
}

static bool run_without_log(struct session *session, struct error *err)
{
	if (!pump_start(session, err))
		return false;
	session->flow->connected = true;
	while (!session->pump.exhausted)
		if (!condition_wait(&session->changed, FOREVER, err))
			return false;
	return true;
}

static bool await_share(struct flow *flow, struct error *err)
{
	if (flow->source->ops->await_share == NULL || flow->flows->once || flow->source->bounded)
		return true;
	return flow->source->ops->await_share(flow->source, &flow->waits_turn, err);
}

/* A log that brings its own tables needs no survey. */
static bool follow_log(struct session *session, struct error *err)
{
	struct position head = { 0 };
	while (!session->flow->flows->once && !session->source->bounded)
		if (!session_idle(session, FOREVER, err))
			return false;
	bool ok = session->source->ops->head(session->source, &head, err) && session_reach(session, &head, err);
	position_free(&head);
	return ok && pump_drain(session, false, err);
}

static bool run_with_log(struct session *session, struct error *err)
{
	if (!await_share(session->flow, err) || !session_open(session, true, err) || !take_position(session, err) ||
	    !pump_start(session, err))
		return false;
	session->flow->connected = true;
	return (flow_can_copy(session->flow) ? survey_run : follow_log)(session, err);
}

static void control(void *arg)
{
	struct session *session = arg;
	struct error err;
	if (!(flow_has_log(session->flow) ? run_with_log : run_without_log)(session, &err)) {
		session_fail(session, &err);
		return;
	}
	session->finished = true;
	condition_signal(&session->flow->flows->changed);
}

bool session_run(struct session *session, struct error *err)
{
	struct flows *flows = session->flow->flows;
	session->control = task_start(control, session);
	while (!session->failed && !session->finished && !flows->stopping)
		if (!condition_wait(&flows->changed, FOREVER, err))
			return false;
	task_stop(&session->control);
	if (!session->failed)
		return pump_drain(session, true, err);
	*err = session->error;
	return false;
}
