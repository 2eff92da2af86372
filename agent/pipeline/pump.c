/*
 * The reader and the writer. While one group of batches is written the next fills, so a quiet source gets
 * small groups at once, and a backlog gets large ones. A full queue stops the reading.
 */
#include "agent/pipeline/session.h"

#include <malloc.h>

enum {
	BUDGET_BYTES = 86 << 20, /* for the queue and the group being written, together */
	LOGLESS_BYTES =
	    6 << 20, /* a source without a log never waits, and small groups keep its rows in the cache */
	WORK_BYTES_PER_CHANGE = 96, /* what routing and planning take beside the batch */
	/* In a backlog, groups are taken no more often than this, since large ones cost less per row. */
	GROUP_GAP_MS = 40,
	FIRST_GATHER_MS = 50,
	NEXT_BATCH_MS = 200,
	SLOW_GATHER_MS = 2000,

	DEFERRED_BYTES = 512 << 20, /* bounds a target's transaction, and the disk that a sink takes for it */
	DEFERRED_GROUP_BYTES = 12 << 20,
	DEFERRED_MS = 5000,
	PIECES_PER_S = 10 /* under a rate limit */
};

static size_t weight_of(const struct batch *batch)
{
	return sizeof *batch + batch_size(batch) + batch->changes.count * WORK_BYTES_PER_CHANGE;
}

static bool target_is_slow(const struct session *session)
{
	return pace_target_is_slow(&session->pump.pace, desk_deferral_saving(&session->desk));
}

/* Half the budget lets reading overlap with writing. Groups that a sink puts off need only be worth a run. */
static size_t group_limit(const struct session *session)
{
	if (!flow_has_log(session->flow))
		return LOGLESS_BYTES;
	if (session->pump.pace.proved_slow)
		return BUDGET_BYTES;
	return target_is_slow(session) ? DEFERRED_GROUP_BYTES : BUDGET_BYTES / 2;
}

static bool queue_is_full(const struct session *session)
{
	const struct pump *pump = &session->pump;
	return pump->first != NULL &&
	    (pump->queued_bytes >= group_limit(session) ||
	        pump->queued_bytes + pump->writing_bytes >= BUDGET_BYTES);
}

static void enqueue(struct session *session, struct batch *batch)
{
	struct pump *pump = &session->pump;
	*(pump->last ? &pump->last->next : &pump->first) = batch;
	pump->last = batch;
	batch->weight = weight_of(batch);
	pump->queued_bytes += batch->weight;
	pump->read_open = batch->open;
	condition_signal(&session->changed);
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

/* The next mark on the way, so that no batch holds changes from both sides of one. */
static const struct position *next_stop(const struct session *session, const struct position *reached)
{
	const struct position *stop = NULL;
	VEC_FOREACH (item, &session->outlets.all) {
		const struct position *mark = &(*item)->mark;
		if ((*item)->ahead && !session->source->ops->contains(reached, mark) &&
		    (stop == NULL || session->source->ops->contains(stop, mark)))
			stop = mark;
	}
	return stop;
}

/* Queues the changes a few at a time. The pieces borrow their rows from `batch`, which follows them. */
static bool trickle(struct session *session, struct batch *batch, struct error *err)
{
	int64_t began = clock_ms();
	double owed = 0;
	for (size_t i = 0; i < batch->changes.count;) {
		struct batch *piece = batch_new();
		piece->open = flow_has_log(session->flow);
		for (double until = owed + 1.0 / PIECES_PER_S; i < batch->changes.count && owed < until; i++) {
			VEC_PUSH(&piece->changes, batch->changes.items[i]);
			owed += flow_seconds_for(session->flow, &batch->changes.items[i]);
		}
		enqueue(session, piece);
		int64_t wait = began + (int64_t)(owed * 1000) - clock_ms();
		if (!task_sleep((int)MAX(wait, 0), err))
			return false;
	}
	batch->changes.count = 0;
	return true;
}

static bool read_batch(struct session *session, struct position *reached, struct error *err)
{
	struct pump *pump = &session->pump;
	struct position stop = { 0 };
	const struct position *mark = next_stop(session, reached);
	if (mark != NULL)
		position_set(&stop, mark);
	struct batch *batch = pump->held = batch_new();
	int64_t began = clock_ms();
	bool ok = pump->stream->ops->read(pump->stream, batch, mark ? &stop : NULL, err) &&
	    (!(flow_is_limited(session->flow)) || trickle(session, batch, err));
	position_free(&stop);
	if (!ok)
		return false;
	if (batch->end.text != NULL)
		position_set(reached, &batch->end);
	pump->held = NULL;
	pump->read_all = batch->last;
	enqueue(session, batch);
	if (batch->behind || batch->open)
		pace_note_read(&pump->pace, batch, clock_ms() - began);
	return true;
}

static void read_batches(void *arg)
{
	struct session *session = arg;
	struct pump *pump = &session->pump;
	struct position reached = { 0 };
	struct error err;
	bool ok = true;
	position_set(&reached, &session->position);
	while (ok && !pump->read_all && (!pump->draining || pump->read_open)) {
		if (queue_is_full(session))
			ok = condition_wait(&session->changed, FOREVER, &err);
		else
			ok = read_batch(session, &reached, &err) && task_yield(&err);
	}
	position_free(&reached);
	if (!ok && err.class != ERROR_CANCELLED)
		session_fail(session, &err);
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

static bool write_group(struct session *session, struct error *err)
{
	struct pump *pump = &session->pump;
	struct batch *group = NULL, *newest = NULL;
	bool ok = true;
	for (size_t left = group_length(pump); ok && left > 0; left--) {
		struct batch *batch = dequeue(pump);
		*(newest ? &newest->next : &group) = batch;
		newest = batch;
		pump->writing_bytes += batch->weight;
		if ((ok = desk_route(&session->desk, batch, err)))
			advance(session, batch);
	}
	condition_signal(&session->changed);
	ok = ok && desk_write(&session->desk, err);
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
	while (more_comes(session) && !queue_is_full(session)) {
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

/* Waits for work, and gives back to the system what a burst took, once the source is quiet. */
static bool rest(struct session *session, int64_t *burst_ms, struct error *err)
{
	enum { QUIET_MS = 2000 };
	if (*burst_ms != 0 && clock_ms() - *burst_ms > QUIET_MS) {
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
	    queue_is_full(session) && pump->written_bytes + 2 * pump->queued_bytes <= DEFERRED_BYTES &&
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

/* One group, or several that the sinks may put off and do as one. */
static bool write_groups(struct session *session, struct error *err)
{
	struct pump *pump = &session->pump;
	int64_t began_ms = clock_ms();
	pump->written_bytes = 0;
	do {
		if (!gather(session, err))
			return false;
		session->desk.defers = may_defer(session, began_ms);
		if (!write_group(session, err) || (session->desk.defers && !await_batch(session, err)))
			return false;
	} while (session->desk.defers && pump->first != NULL && pump->first->events.count == 0);
	return true;
}

static bool write_changes(struct session *session, struct error *err)
{
	struct pump *pump = &session->pump;
	bool ok = write_groups(session, err) && commit(session, COMMIT_DUE, err);
	if (pump->in_backlog)
		pace_note_written(&pump->pace, pump->written_bytes, clock_ms() - pump->taken_ms);
	else
		pump->pace = (struct pace){ 0 };
	return ok;
}

static void write_batches(void *arg)
{
	struct session *session = arg;
	struct pump *pump = &session->pump;
	struct error err;
	int64_t burst_ms = clock_ms();
	bool ok = true;
	while (ok && (pump->first != NULL || !(pump->read_all || (pump->draining && pump->reader == NULL)))) {
		bool works = pump->first != NULL;
		if (pump->queued_bytes > BATCH_BYTES)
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

bool pump_start(struct session *session, struct error *err)
{
	struct pump *pump = &session->pump;
	struct tables tables = { 0 };
	if (pump->exhausted)
		return true;
	MAP_FOREACH (it, &session->mirror.feeds)
		if (((struct feed *)it.value)->streaming)
			VEC_PUSH(&tables, ((struct feed *)it.value)->table);
	const struct position *from = flow_has_log(session->flow) ? &session->position : NULL;
	*pump = (struct pump){ .stream = session->source->ops->stream_open(session->source, from, &tables, err) };
	VEC_FREE(&tables);
	if (pump->stream == NULL)
		return false;
	pump->reader = task_start(read_batches, session);
	pump->writer = task_start(write_batches, session);
	return true;
}

/* Drops the start of a transaction whose end will not come. */
static void cut_open_tail(struct pump *pump)
{
	struct batch *whole = NULL;
	for (struct batch *batch = pump->first; batch != NULL; batch = batch->next)
		if (!batch->open)
			whole = batch;
	for (struct batch *batch = whole ? whole->next : pump->first; batch != NULL; batch = batch->next) {
		batch->changes.count = 0;
		batch->open = whole == NULL && pump->written_open;
	}
}

bool pump_drain(struct session *session, bool abandon, struct error *err)
{
	struct pump *pump = &session->pump;
	if (pump->stream == NULL)
		return true;
	pump->draining = true;
	while (!abandon && pump->read_open)
		if (!condition_wait(&session->changed, FOREVER, err))
			return false;
	task_cancel(pump->reader);
	task_join(pump->reader);
	pump->reader = NULL;
	cut_open_tail(pump);
	condition_signal(&session->changed);
	while (!pump->drained && !session->failed)
		if (!condition_wait(&session->changed, FOREVER, err))
			return false;
	if (session->failed) {
		*err = session->error;
		return false;
	}
	pump_abort(session);
	return true;
}

void pump_abort(struct session *session)
{
	struct pump *pump = &session->pump;
	task_cancel(pump->writer);
	task_stop(&pump->reader);
	task_stop(&pump->writer);
	struct stream *stream = pump->stream;
	batches_free(pump->first);
	batch_free(pump->held);
	*pump = (struct pump){ .exhausted = pump->exhausted };
	if (stream != NULL)
		stream->ops->close(stream);
}
