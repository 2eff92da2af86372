/*
 * The writer: it cuts the queue into groups, and has them written in one of three ways. Plainly, one group to a
 * commit; deferred, several to a commit, where the target is far the slower (pace.h); or in a relay (relay.h).
 */
#include "agent/pipeline/session.h"

#include <malloc.h>

enum {
	BUDGET_BYTES = 86 << 20, /* for the queue and the groups being written, together */
	/* A source without a log never waits, and small groups keep its rows in the cache. */
	LOGLESS_BYTES = 6 << 20,
	/* In a backlog, groups are taken no more often than this, since large ones cost less per row. */
	GROUP_GAP_MS = 40,
	FIRST_GATHER_MS = 50,
	NEXT_BATCH_MS = 200,
	SLOW_GATHER_MS = 2000,

	DEFERRED_BYTES = 512 << 20, /* bounds a target's transaction, and the disk that a sink takes for it */
	DEFERRED_GROUP_BYTES = 12 << 20,
	DEFERRED_MS = 5000,

	LEAST_TURN_BYTES = 2 << 20,
	RELAY_SAVES_NS = 3000, /* for each change, which deferring has to beat */
};

static bool target_is_slow(const struct session *session)
{
	const struct pump *pump = &session->pump;
	return pace_target_is_slow(
	    &pump->pace, desk_deferral_saving(&session->desk) - (pump->may_relay ? RELAY_SAVES_NS : 0));
}

/* One group fills while the others are written. Those that a sink puts off are best kept within the cache. */
static size_t group_limit(const struct session *session)
{
	if (!flow_has_log(session->flow))
		return LOGLESS_BYTES;
	if (target_is_slow(session))
		return session->pump.pace.proved_slow ? BUDGET_BYTES : DEFERRED_GROUP_BYTES;
	return BUDGET_BYTES / (session->pump.may_relay ? 3 : 2);
}

bool groups_queue_is_full(const struct session *session)
{
	const struct pump *pump = &session->pump;
	return pump->first != NULL &&
	    (pump->queued_bytes >= group_limit(session) ||
	        pump->queued_bytes + pump->writing_bytes >= BUDGET_BYTES);
}

static struct batch *dequeue(struct pump *pump)
{
	struct batch *batch = pump->first;
	if ((pump->first = batch->next) == NULL)
		pump->last = NULL;
	pump->queued_bytes -= batch->weight;
	batch->next = NULL;
	return batch;
}

static void advance(struct session *session, const struct batch *batch)
{
	session->pump.written_open = batch->open;
	session->survey_due |= batch->survey;
	if (batch->end.text == NULL)
		return;
	position_set(&session->position, &batch->end);
	VEC_FOREACH (item, &session->outlets.all)
		if ((*item)->ahead && session->source->ops->contains(&batch->end, &(*item)->mark))
			(*item)->ahead = false;
}

/* How many batches go together: up to an event, and if it can be, to the end of a transaction. */
static size_t group_length(const struct pump *pump)
{
	size_t length = 0, whole = 0;
	for (const struct batch *batch = pump->first; batch && batch->events.count == 0; batch = batch->next) {
		length++;
		if (!batch->open)
			whole = length;
	}
	return whole ? whole : length;
}

/* The group is the caller's even after a failure. */
static bool route_group(struct session *session, size_t length, struct batch **group, struct error *err)
{
	struct pump *pump = &session->pump;
	bool ok = true;
	for (; ok && length > 0; length--, group = &(*group)->next) {
		*group = dequeue(pump);
		pump->writing_bytes += (*group)->weight;
		if ((ok = desk_route(&session->desk, *group, err)))
			advance(session, *group);
	}
	condition_signal(&session->changed);
	return ok;
}

static bool write_group(struct session *session, struct error *err)
{
	struct pump *pump = &session->pump;
	struct batch *group = NULL;
	bool ok = route_group(session, group_length(pump), &group, err) && desk_write(&session->desk, err);
	batches_free(group);
	pump->written_bytes += pump->writing_bytes;
	pump->writing_bytes = 0;
	condition_signal(&session->changed);
	return ok || session_isolate_culprit(session, err);
}

static bool write_events(struct session *session, struct error *err)
{
	struct batch *batch = dequeue(&session->pump);
	bool ok = reshape_apply(session, batch, err);
	if (ok)
		advance(session, batch);
	batch_free(batch);
	return ok;
}

static bool commit(struct session *session, enum commit_urge urge, struct error *err)
{
	return session->pump.written_open || marks_commit(session, urge, err) ||
	    session_isolate_culprit(session, err);
}

static bool more_comes(const struct session *session)
{
	const struct pump *pump = &session->pump;
	return flow_has_log(session->flow) && (pump->last->behind || pump->last->open) && !pump->draining &&
	    !pump->read_all;
}

static bool gather(struct session *session, struct error *err)
{
	struct pump *pump = &session->pump;
	int64_t began = clock_ms(),
	        soon = pump->in_backlog ? pump->taken_ms + GROUP_GAP_MS : began + FIRST_GATHER_MS;
	while (more_comes(session) && !groups_queue_is_full(session)) {
		int64_t left = (target_is_slow(session) ? began + SLOW_GATHER_MS : soon) - clock_ms();
		if (left <= 0)
			break;
		if (!condition_wait(&session->changed, (int)left, err))
			return false;
	}
	pump->in_backlog = pump->last->behind || pump->last->open;
	pump->taken_ms = clock_ms();
	return true;
}

/* Waits for work, and gives back what a burst took, once the source is quiet. */
static bool rest(struct session *session, int64_t *burst_ms, struct error *err)
{
	enum { QUIET_MS = 2000 };
	if (*burst_ms != 0 && clock_ms() - *burst_ms > QUIET_MS) {
		desk_close(&session->pump.relay.desk);
		malloc_trim(0);
		*burst_ms = 0;
	}
	return condition_wait(
	    &session->changed, session->pump.written_open ? FOREVER : marks_next_due(session), err);
}

static bool may_defer(const struct session *session, int64_t began_ms)
{
	const struct pump *pump = &session->pump;
	return target_is_slow(session) && desk_deferral_saving(&session->desk) >= 0 && more_comes(session) &&
	    groups_queue_is_full(session) && pump->written_bytes + 2 * pump->queued_bytes <= DEFERRED_BYTES &&
	    clock_ms() - began_ms < DEFERRED_MS;
}

static bool await_batch(struct session *session, struct error *err)
{
	struct pump *pump = &session->pump;
	int64_t until = clock_ms() + NEXT_BATCH_MS;
	for (int64_t left; pump->first == NULL && !pump->draining && (left = until - clock_ms()) > 0;)
		if (!condition_wait(&session->changed, (int)left, err))
			return false;
	return true;
}

/* The group that was gathered, or that and several more, which the sinks may put off and do as one. */
static bool write_groups(struct session *session, struct error *err)
{
	struct pump *pump = &session->pump;
	pump->written_bytes = 0;
	for (int64_t began_ms = clock_ms();;) {
		bool defers = session->desk.defers = may_defer(session, began_ms);
		if (!write_group(session, err) || (defers && !await_batch(session, err)))
			return false;
		if (!defers || pump->first == NULL || pump->first->events.count > 0)
			return true;
		if (!gather(session, err))
			return false;
	}
}

static bool is_turn_due(struct session *session)
{
	struct pump *pump = &session->pump;
	size_t busy = relay_busy_turns(&pump->relay);
	return pump->first != NULL && !pump->written_open && busy < COUNT(pump->relay.turns) &&
	    (busy == 0 || !more_comes(session) || groups_queue_is_full(session)) && !target_is_slow(session) &&
	    relay_outlet(session) != NULL;
}

/*
 * How many batches the relay is to take now: whole transactions, and enough to be worth a turn. The end of a
 * backlog is shared between two. A TRUNCATE may need the session's connection to be routed, or more than a mark to
 * be committed.
 */
static size_t turn_length(struct session *session)
{
	const struct pump *pump = &session->pump;
	size_t length = 0, whole = 0, bytes = 0, whole_bytes = 0, enough = SIZE_MAX;
	if (!is_turn_due(session))
		return 0;
	if (relay_busy_turns(&pump->relay) == 0 && !more_comes(session))
		enough = MAX(pump->queued_bytes / 2, (size_t)LEAST_TURN_BYTES);
	for (const struct batch *batch = pump->first;
	     batch != NULL && batch->events.count == 0 && !batch->truncates && whole_bytes < enough;
	     batch = batch->next) {
		length++;
		bytes += batch->weight;
		whole = batch->open ? whole : length;
		whole_bytes = batch->open ? whole_bytes : bytes;
	}
	return whole_bytes >= LEAST_TURN_BYTES ? whole : 0;
}

static bool start_turn(struct session *session, size_t length, struct error *err)
{
	struct outlet *outlet = relay_outlet(session);
	struct batch *group = NULL;
	if (!route_group(session, length, &group, err)) {
		batches_free(group);
		return session_isolate_culprit(session, err);
	}
	relay_start(session, outlet, group);
	return true;
}

/* Nothing else may be written or committed until the last turn has ended. */
static bool relay_groups(struct session *session, struct error *err)
{
	do {
		size_t length = turn_length(session);
		if (length > 0 ? !start_turn(session, length, err)
		               : !condition_wait(&session->changed, FOREVER, err))
			return false;
	} while (relay_busy_turns(&session->pump.relay) > 0);
	return true;
}

static bool write_changes(struct session *session, struct error *err)
{
	struct pump *pump = &session->pump;
	pump->may_relay = relay_outlet(session) != NULL;
	if (!gather(session, err))
		return false;
	if (turn_length(session) > 0)
		return relay_groups(session, err);
	bool ok = write_groups(session, err) && commit(session, COMMIT_DUE, err);
	if (pump->in_backlog)
		pace_note_written(&pump->pace, pump->written_bytes, clock_ms() - pump->taken_ms);
	else
		pump->pace = (struct pace){ 0 };
	return ok;
}

void groups_write(void *arg)
{
	struct session *session = arg;
	struct pump *pump = &session->pump;
	struct error err;
	int64_t burst_ms = clock_ms();
	bool ok = true;
	while (ok && (pump->first != NULL || !(pump->read_all || (pump->draining && pump->reader == NULL)))) {
		bool works = pump->first != NULL;
		if (pump->queued_bytes > BATCH_BYTES || (burst_ms == 0 && pump->relay.desk.pens.count > 0))
			burst_ms = clock_ms();
		if (!works)
			ok = rest(session, &burst_ms, &err) &&
			    (pump->first != NULL || commit(session, COMMIT_DUE, &err));
		else if (pump->first->events.count > 0)
			ok = write_events(session, &err);
		else
			ok = write_changes(session, &err);
		if (works)
			condition_signal(&session->changed);
	}
	if (!ok || !commit(session, session->flow->flows->stopping ? COMMIT_WRITTEN : COMMIT_ALL, &err)) {
		session_fail(session, &err);
		return;
	}
	pump->drained = true;
	pump->exhausted = pump->read_all;
	condition_signal(&session->changed);
}
