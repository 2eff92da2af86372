/*
 * The reader, and the life of a stream. While one group of batches is written the next fills, so a quiet source
 * gets small groups at once, and a backlog gets large ones. A full queue stops the reading.
 */
#include "agent/pipeline/session.h"

enum {
	WORK_BYTES_PER_CHANGE = 96, /* what routing and planning take beside the batch */
	PIECES_PER_S = 10           /* under a rate limit */
};

static void enqueue(struct session *session, struct batch *batch)
{
	struct pump *pump = &session->pump;
	*(pump->last ? &pump->last->next : &pump->first) = batch;
	pump->last = batch;
	batch->weight = sizeof *batch + batch_size(batch) + batch->changes.count * WORK_BYTES_PER_CHANGE;
	VEC_FOREACH (change, &batch->changes)
		batch->truncates |= change->kind == CHANGE_TRUNCATE;
	pump->queued_bytes += batch->weight;
	pump->read_open = batch->open;
	condition_signal(&session->changed);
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
		if (groups_queue_is_full(session))
			ok = condition_wait(&session->changed, FOREVER, &err);
		else
			ok = read_batch(session, &reached, &err) && task_yield(&err);
	}
	position_free(&reached);
	if (!ok && err.class != ERROR_CANCELLED)
		session_fail(session, &err);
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
	pump->writer = task_start(groups_write, session);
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
	relay_stop(&pump->relay);
	struct stream *stream = pump->stream;
	batches_free(pump->first);
	batch_free(pump->held);
	*pump = (struct pump){ .exhausted = pump->exhausted };
	if (stream != NULL)
		stream->ops->close(stream);
}
