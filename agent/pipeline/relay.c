#include "agent/pipeline/session.h"

#include "lib/log.h"

enum { PATIENCE_MS = 10000, REST_AFTER_FAILURE_MS = 60000 };

/* The one outlet that takes changes, if its mark is all that any has to commit. */
static struct outlet *sole_outlet(struct session *session)
{
	struct outlet *sole = NULL;
	VEC_FOREACH (item, &session->outlets.all) {
		if (marks_have_news(session, *item) || ((*item)->live_lanes > 0 && sole != NULL))
			return NULL;
		sole = (*item)->live_lanes > 0 ? *item : sole;
	}
	return sole != NULL && !sole->ahead ? sole : NULL;
}

/* A failure would end a copy too, and one after another could keep it from ever ending. */
static bool is_resting(const struct flow *flow)
{
	return flow->relay_rests_until_ms != 0 && (flow->copying || clock_ms() < flow->relay_rests_until_ms);
}

/* The shares of a source have a connection each already. */
struct outlet *relay_outlet(struct session *session)
{
	const struct flow *flow = session->flow;
	if (!flow_has_log(flow) || flow->flows->job->settings.shared || is_resting(flow))
		return NULL;
	struct outlet *outlet = sole_outlet(session);
	const struct destination *dest = outlet ? desk_pen(&session->desk, outlet)->dest : NULL;
	return dest != NULL && dest->can_relay ? outlet : NULL;
}

size_t relay_busy_turns(const struct relay *relay)
{
	return (relay->turns[0].group != NULL) + (relay->turns[1].group != NULL);
}

static bool learn_row_keys(struct turn *turn, struct destination *dest, struct error *err)
{
	uint64_t serial = ++turn->session->flow->turns;
	VEC_FOREACH (change, &turn->changes) {
		if (change->sink->row_key_serial != serial && !dest->ops->find_row_key(dest, change->sink, err))
			return false;
		change->sink->row_key_serial = serial;
	}
	return true;
}

static bool has_footprint(const struct turn *turn)
{
	return turn == NULL || turn->footprint.bits != NULL;
}

static bool write_changes(struct destination *dest, const struct changes *changes, struct error *err)
{
	dest->defers = false;
	return changes->count == 0 || dest->ops->write(dest, changes->items, changes->count, err);
}

/* The turn before may be queued behind someone who waits for this one's locks, and no server can see that circle.
 */
static bool await_commit_before(struct turn *turn, bool holds_locks, struct error *err)
{
	for (int64_t until = clock_ms() + PATIENCE_MS; turn->before != NULL;) {
		int64_t left = until - clock_ms();
		if (holds_locks && left <= 0)
			return error_set(err, ERROR_AGAIN, "the other connection is held up");
		if (!condition_wait(&turn->session->changed, holds_locks ? (int)left : FOREVER, err))
			return false;
	}
	return true;
}

/* Writes what it can beside the turn before, and returns when that has committed, with the rest in `changes`. */
static bool write_early(struct turn *turn, struct destination *dest, struct error *err)
{
	struct changes early = { 0 };
	if (turn->before != NULL && !turn->before->footprint.boundless && !turn->footprint.boundless) {
		early = turn->changes;
		turn->changes = (struct changes){ 0 };
		footprint_hold_back(&turn->before->footprint, &turn->footprint, &early, &turn->changes);
	}
	bool ok = write_changes(dest, &early, err) && await_commit_before(turn, early.count > 0, err);
	VEC_FREE(&early);
	return ok;
}

static bool write_turn(struct turn *turn, struct error *err)
{
	struct session *session = turn->session;
	struct destination *dest = desk_destination(turn->desk, turn->outlet, err);
	if (dest == NULL)
		return false;
	dest->is_second = turn->desk != &session->desk;
	while (!has_footprint(turn->before))
		if (!condition_wait(&session->changed, FOREVER, err))
			return false;
	if (!learn_row_keys(turn, dest, err))
		return false;
	footprint_take(&turn->footprint, &turn->changes);
	condition_signal(&session->changed);
	return write_early(turn, dest, err) && write_changes(dest, &turn->changes, err) &&
	    marks_commit_at(session, turn->desk, turn->outlet, &turn->end, err);
}

static void clear_turn(struct turn *turn)
{
	batches_free(turn->group);
	turn->group = NULL;
	VEC_FREE(&turn->changes);
	position_free(&turn->end);
	footprint_free(&turn->footprint);
}

static void end_turn(struct turn *turn, int64_t began_ms)
{
	struct pump *pump = &turn->session->pump;
	size_t bytes = 0;
	for (const struct batch *batch = turn->group; batch != NULL; batch = batch->next)
		bytes += batch->weight;
	pump->writing_bytes -= bytes;
	pace_note_written(&pump->pace, bytes, (clock_ms() - began_ms) / (int64_t)relay_busy_turns(&pump->relay));
	clear_turn(turn);
	for (size_t i = 0; i < COUNT(pump->relay.turns); i++)
		pump->relay.turns[i].before = NULL;
	condition_signal(&turn->session->changed);
}

/* A turn that fails stays busy, so that none after it commits. */
static void run_turn(void *arg)
{
	struct turn *turn = arg;
	struct error err;
	int64_t began_ms = clock_ms();
	if (write_turn(turn, &err)) {
		end_turn(turn, began_ms);
	} else if (err.class != ERROR_CANCELLED) {
		log_info("writing through one connection for now reason=\"%s\"", err.message);
		turn->session->flow->relay_rests_until_ms = clock_ms() + REST_AFTER_FAILURE_MS;
		err.class = ERROR_AGAIN;
		session_fail(turn->session, &err);
	}
}

void relay_start(struct session *session, struct outlet *outlet, struct batch *group)
{
	struct relay *relay = &session->pump.relay;
	struct pen *pen = desk_pen(&session->desk, outlet);
	bool second = relay->turns[0].group != NULL;
	struct turn *turn = &relay->turns[second], *other = &relay->turns[!second];
	task_join(turn->task);
	relay->desk.mirror = &session->mirror;
	*turn = (struct turn){ .session = session,
		.desk = second ? &relay->desk : &session->desk,
		.outlet = outlet,
		.before = other->group ? other : NULL,
		.group = group,
		.changes = pen->waiting };
	pen->waiting = (struct changes){ 0 };
	position_set(&turn->end, &session->position);
	turn->task = task_start(run_turn, turn);
}

void relay_stop(struct relay *relay)
{
	for (size_t i = 0; i < COUNT(relay->turns); i++)
		task_cancel(relay->turns[i].task);
	for (size_t i = 0; i < COUNT(relay->turns); i++)
		task_stop(&relay->turns[i].task);
	desk_close(&relay->desk);
	for (size_t i = 0; i < COUNT(relay->turns); i++)
		clear_turn(&relay->turns[i]);
}
