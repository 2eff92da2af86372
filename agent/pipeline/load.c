/* Loading a snapshot: a few workers, each with a reader and a desk, take its parts from the largest down. */
#include "agent/pipeline/resume.h"

/* A sink with one writer gets its turn back this often, while the stream needs it too. */
enum { TURN_MS = 200, PAUSE_MS = 20, MOST_IDLE_PENS = 16 };

struct loading {
	struct copy *copy;
	size_t *order, taken;
	bool takes_turns;
	int64_t paid_until_ms; /* under a rate limit */
};

struct worker {
	struct loading *loading;
	size_t reader;
	struct desk desk;
};

static bool begin_target(struct desk *desk, struct target *target, struct error *err)
{
	if (target->spared)
		return true;
	struct destination *dest = desk_destination(desk, target->outlet, err);
	if (dest == NULL)
		return false;
	desk_pen(desk, target->outlet)->uncommitted = true;
	dest->culprit = target->sink;
	if (dest->ops->load_begin != NULL)
		return dest->ops->load_begin(dest, target->sink, target->load_flags, err) ||
		    desk_blame(desk, dest, err);
	const struct reshape create = { RESHAPE_CREATE, NULL, target->sink };
	return dest->ops->reshape == NULL ||
	    (dest->ops->reshape(dest, &create, 1, err) && desk_commit_outlet(desk, target->outlet, NULL, 0, err)) ||
	    desk_blame(desk, dest, err);
}

bool load_end_target(struct desk *desk, struct target *target, struct error *err)
{
	if (target->spared)
		return true;
	struct destination *dest = desk_destination(desk, target->outlet, err);
	if (dest == NULL)
		return false;
	desk_pen(desk, target->outlet)->uncommitted = true;
	dest->culprit = target->sink;
	return dest->ops->load_end == NULL || dest->ops->load_end(dest, target->sink, err) ||
	    desk_blame(desk, dest, err);
}

static bool begin_part(struct desk *desk, struct feed *feed, struct error *err)
{
	VEC_FOREACH (lane, &feed->lanes)
		if (!(lane->target->load_flags & LOAD_SHARED) && !begin_target(desk, lane->target, err))
			return false;
	return true;
}

/* A resumed load gets only its key for now; see replay.c. */
static bool end_load(
    struct copy *copy, struct desk *desk, struct feed *feed, struct target *target, struct error *err)
{
	bool resumed = feed_is_resumed(feed);
	if (resumed && feed->load->stage != LOAD_FILLING)
		return true;
	return load_end_target(desk, target, err) &&
	    resume_commit_stage(copy, desk, feed, resumed ? LOAD_KEYED : LOAD_ENDED, err);
}

static bool has_shared_target(const struct feed *feed)
{
	VEC_FOREACH (lane, &feed->lanes)
		if (lane->target->load_flags & LOAD_SHARED)
			return true;
	return false;
}

/* A shared target is ended by the worker whose part is the last to be committed. */
static bool end_part(struct worker *worker, struct feed *feed, const char *range, int64_t rows, struct error *err)
{
	if (has_shared_target(feed) && !resume_commit_part(&worker->desk, feed, range, rows, err))
		return false;
	VEC_FOREACH (lane, &feed->lanes)
		if (--lane->target->parts_left == 0 &&
		    !end_load(worker->loading->copy, &worker->desk, feed, lane->target, err))
			return false;
	return true;
}

static bool give_turn(struct worker *worker, int64_t *turn_began, struct error *err)
{
	if (!worker->loading->takes_turns || clock_ms() - *turn_began < TURN_MS)
		return true;
	bool ok = desk_commit(&worker->desk, err) && task_sleep(PAUSE_MS, err);
	*turn_began = clock_ms();
	return ok;
}

/* The readers share the rate limit, as the source feels their sum. */
static bool keep_pace(struct loading *loading, const struct batch *batch, struct error *err)
{
	const struct flow *flow = loading->copy->session->flow;
	double seconds = 0;
	if (!flow_is_limited(flow))
		return true;
	VEC_FOREACH (change, &batch->changes)
		seconds += flow_seconds_for(flow, change);
	int64_t now = clock_ms();
	loading->paid_until_ms = MAX(loading->paid_until_ms, now - 1000) + (int64_t)(seconds * 1000);
	return task_sleep((int)MAX(loading->paid_until_ms - now, 0), err);
}

static bool write_rows(struct worker *worker, struct batch *batch, int64_t *turn_began, struct error *err)
{
	VEC_FOREACH (change, &batch->changes)
		change->flags |= CHANGE_COPIED | (feed_is_resumed(change->table->feed) ? CHANGE_UNSURE : 0);
	return keep_pace(worker->loading, batch, err) && desk_route(&worker->desk, batch, err) &&
	    desk_write(&worker->desk, err) && give_turn(worker, turn_began, err);
}

/* A rate limit measures the values of each row, and a target's column may be wider than the source's. */
static int packed_version(const struct flow *flow, const struct feed *feed)
{
	const struct lane *lane = feed_plain_lane(feed);
	if (lane == NULL || flow_is_limited(flow))
		return 0;
	const struct sink *sink = lane->target->sink;
	for (size_t i = 0; i < feed->table->column_count; i++)
		if (!text_equal(feed->table->columns[i].native, sink->table->columns[i].native))
			return 0;
	return sink->packed_version;
}

/* A reader must end its part, so the rest of a table that was voided on the way is read and dropped. */
static bool load_part(struct worker *worker, size_t part, struct feed *feed, struct error *err)
{
	struct copy *copy = worker->loading->copy;
	struct desk *desk = &worker->desk;
	int64_t turn_began = clock_ms(), rows = 0;
	if (!begin_part(desk, feed, err))
		return copy_absorb(copy, desk, err);
	copy->snapshot->parts.items[part].packed_version = packed_version(copy->session->flow, feed);
	for (bool last = false; !last;) {
		struct batch *batch = batch_new();
		bool read = copy->snapshot->ops->read(copy->snapshot, worker->reader, part, batch, err);
		last = !read || batch->last;
		rows += (int64_t)batch->changes.count;
		if (!read)
			desk->failed_feed = feed;
		bool ok = (read && write_rows(worker, batch, &turn_began, err)) || copy_absorb(copy, desk, err);
		batch_free(batch);
		if (!ok)
			return false;
	}
	bool ok = !feed->streaming || end_part(worker, feed, copy->snapshot->parts.items[part].range, rows, err) ||
	    copy_absorb(copy, desk, err);
	if (!feed->streaming || desk->pens.count > MOST_IDLE_PENS)
		desk_close(desk);
	return ok;
}

static bool work(void *arg, size_t reader, struct error *err)
{
	struct loading *loading = arg;
	struct worker worker = { .loading = loading, .reader = reader, .desk.mirror = &loading->copy->draft };
	const struct snapshot *snapshot = loading->copy->snapshot;
	bool ok = true;
	while (ok && loading->taken < snapshot->parts.count) {
		size_t part = loading->order[loading->taken++];
		struct feed *feed = snapshot->parts.items[part].table->feed;
		ok = feed == NULL || !feed->streaming || load_part(&worker, part, feed, err);
	}
	desk_close(&worker.desk);
	return ok;
}

static int larger_first(const void *a, const void *b, void *parts)
{
	size_t one = *(const size_t *)a, other = *(const size_t *)b;
	const struct snapshot_part *all = parts;
	if (all[one].rows != all[other].rows)
		return all[one].rows > all[other].rows ? -1 : 1;
	return one < other ? -1 : 1;
}

static bool resume_target(
    struct desk *desk, struct target *target, const struct saved_load *load, struct error *err)
{
	struct destination *dest = desk_destination(desk, target->outlet, err);
	if (dest == NULL)
		return false;
	dest->culprit = target->sink;
	return (dest->ops->load_resume(dest, target->sink, load->note, load->stage, err) ||
	           desk_blame(desk, dest, err)) &&
	    desk_commit_outlet(desk, target->outlet, NULL, 0, err);
}

static bool begin_shared_target(struct copy *copy, struct feed *feed, struct target *target, struct error *err)
{
	struct desk *desk = &copy->desk;
	target->load_flags |= LOAD_SHARED;
	bool begun = feed->load
	    ? resume_target(desk, target, feed->load, err)
	    : begin_target(desk, target, err) && resume_commit_stage(copy, desk, feed, LOAD_FILLING, err);
	return begun && (target->parts_left > 0 || end_load(copy, desk, feed, target, err));
}

/* A target that is not loaded in one piece, by one worker in one transaction, is begun before any starts. */
static bool begin_shared_targets(struct loading *loading, struct error *err)
{
	struct copy *copy = loading->copy;
	VEC_FOREACH (part, &copy->snapshot->parts) {
		const struct feed *feed = part->table->feed;
		if (feed != NULL && feed->streaming)
			VEC_FOREACH (lane, &feed->lanes)
				lane->target->parts_left++;
	}
	MAP_FOREACH (it, &copy->draft.targets) {
		struct target *target = it.value;
		struct feed *first = map_visit(target->feeders.entries).value;
		if (first == NULL || !first->streaming ||
		    (target->parts_left == 1 && !loading->takes_turns && first->load == NULL))
			continue;
		if (!begin_shared_target(copy, first, target, err) && !copy_absorb(copy, &copy->desk, err))
			return false;
	}
	return true;
}

static bool stream_needs_turns(const struct session *session)
{
	VEC_FOREACH (outlet, &session->outlets.all)
		if ((*outlet)->live_lanes > 0 && (*outlet)->sink->proto->ops->one_writer)
			return true;
	return false;
}

/* The control task would do this, were it not waiting for the workers. */
static void keep_measuring(void *session)
{
	struct error err;
	while (session_idle(session, FOREVER, &err))
		continue;
	session_fail(session, &err);
}

static bool run_workers(struct loading *loading, struct error *err)
{
	struct copy *copy = loading->copy;
	struct task *measurer = task_start(keep_measuring, copy->session);
	bool ok = task_crew(MAX(copy->snapshot->readers, (size_t)1), work, loading, err);
	while (ok && copy->session->measuring)
		ok = condition_wait(&copy->session->changed, FOREVER, err);
	task_stop(&measurer);
	return ok;
}

/* A load's records go beside the outlet's mark, so the writer is to commit a first one where there is none. */
static bool await_first_marks(struct copy *copy, struct error *err)
{
	struct session *session = copy->session;
	MAP_FOREACH (it, &copy->draft.targets) {
		const struct outlet *outlet = ((struct target *)it.value)->outlet;
		if (outlet->mark.text != NULL || outlet->sink->proto->ops->load_resume == NULL)
			continue;
		desk_pen(&session->desk, outlet)->uncommitted = true;
		condition_signal(&session->changed);
		while (outlet->mark.text == NULL)
			if (session->pump.exhausted ? !marks_commit(session, COMMIT_WRITTEN, err)
			                            : !session_idle(session, FOREVER, err))
				return false;
	}
	return true;
}

bool copy_load(struct copy *copy, struct error *err)
{
	size_t parts = copy->snapshot->parts.count;
	struct loading loading = { .copy = copy, .order = xcalloc(parts, sizeof(size_t)) };
	loading.paid_until_ms = clock_ms();
	loading.takes_turns = stream_needs_turns(copy->session);
	for (size_t i = 0; i < parts; i++)
		loading.order[i] = i;
	qsort_r(loading.order, parts, sizeof(size_t), larger_first, copy->snapshot->parts.items);
	bool ok = await_first_marks(copy, err) && begin_shared_targets(&loading, err) && run_workers(&loading, err);
	free(loading.order);
	return ok;
}
