/* Repeating the log over resumed loads, whose rows are from different snapshots; see resume.h. */
#include "agent/pipeline/resume.h"

struct replay {
	struct copy *copy;
	struct tables
	    tables; /* the resumed ones, and any that the stream brings, since its changes point at them */
	struct map refetched; /* path -> struct rows */
};

struct rows {
	const struct value **items;
	size_t count, capacity;
};

static bool has_absent(const struct change *change)
{
	for (size_t i = 0; change->kind == CHANGE_UPDATE && i < change->table->column_count; i++)
		if (change->after[i].state == VALUE_ABSENT)
			return true;
	return false;
}

static bool moves_key(const struct change *change)
{
	const struct key *key = &change->table->identity;
	for (size_t i = 0; change->before != NULL && i < key->count; i++) {
		struct value after = change->after[key->columns[i]];
		if (after.state != VALUE_ABSENT && !value_equal(after, change->before[key->columns[i]]))
			return true;
	}
	return false;
}

/* The row that an update leaves out values of may not be loaded, so the old one goes and the snapshot's comes. */
static void refetch_later(struct replay *replay, struct change *change)
{
	struct rows *rows = map_get(&replay->refetched, change->table->path);
	if (rows == NULL)
		map_put(&replay->refetched, change->table->path, rows = NEW(struct rows));
	VEC_PUSH(rows, change->after);
	change->before = change->before ? change->before : change->after;
	change->after = NULL;
	change->kind = CHANGE_DELETE;
}

static void make_repeatable(struct replay *replay, struct change *change)
{
	struct feed *feed = change->table->feed;
	change->flags |= CHANGE_UNSURE;
	if (!feed_is_resumed(feed) || change->kind == CHANGE_TRUNCATE)
		return;
	if (change->table->identity.count == 0)
		copy_void_for(replay->copy, feed, "it has no key, and changed while its copy was interrupted");
	else if (change->kind == CHANGE_CASCADE)
		copy_void_for(replay->copy, feed, "a cascade hit it while its copy was interrupted");
	else if (has_absent(change) && replay->copy->snapshot->ops->fetch != NULL)
		refetch_later(replay, change);
	else if (has_absent(change) && moves_key(change))
		copy_void_for(
		    replay->copy, feed, "a key changed under a partial row image while its copy was interrupted");
}

static bool refetch(struct replay *replay, struct batch *batch, struct error *err)
{
	struct snapshot *snapshot = replay->copy->snapshot;
	size_t first = batch->changes.count;
	bool ok = true;
	MAP_FOREACH (it, &replay->refetched) {
		struct rows *rows = it.value;
		struct feed *feed = map_get(&replay->copy->draft.feeds, it.key);
		ok = ok && snapshot->ops->fetch(snapshot, feed->table, rows->items, rows->count, batch, err);
		if (!ok && (err->class == ERROR_AGAIN || err->class == ERROR_TABLE)) {
			copy_void_for(replay->copy, feed, err->message);
			ok = true;
		}
		VEC_FREE(rows);
	}
	map_free(&replay->refetched, free);
	for (size_t i = first; i < batch->changes.count; i++)
		batch->changes.items[i].flags |= CHANGE_UNSURE;
	return ok;
}

static bool prepare_batch(void *arg, struct batch *batch, struct error *err)
{
	struct replay *replay = arg;
	VEC_FOREACH (event, &batch->events) {
		if (event->new != NULL)
			VEC_PUSH(&replay->tables, table_ref(event->new));
		if (event->old != NULL && feed_is_resumed(event->old->feed))
			copy_void_for(replay->copy, event->old->feed, "DDL fell inside its copy");
	}
	VEC_FOREACH (change, &batch->changes)
		make_repeatable(replay, change);
	return refetch(replay, batch, err);
}

static bool build_indexes(struct copy *copy, struct error *err)
{
	MAP_FOREACH (it, &copy->draft.feeds) {
		struct feed *feed = it.value;
		if (feed_is_resumed(feed) && feed->load->stage != LOAD_ENDED &&
		    !(load_end_target(&copy->desk, feed->lanes.items[0].target, err) &&
		        resume_commit_stage(copy, &copy->desk, feed, LOAD_ENDED, err)) &&
		    !copy_absorb(copy, &copy->desk, err))
			return false;
	}
	return true;
}

/* The log is read through the main stream's slot, so the main stream waits meanwhile. */
static bool repeat_log(struct replay *replay, const struct position *since, struct error *err)
{
	struct copy *copy = replay->copy;
	struct source *source = copy->session->source;
	struct chase chase = { .copy = copy, .prepare = prepare_batch, .arg = replay };
	if (copy->snapshot->exact.text != NULL)
		position_set(&copy->replayed, &copy->snapshot->exact);
	else if (!source->ops->head(source, &copy->replayed, err))
		return false;
	if (!pump_drain(copy->session, false, err))
		return false;
	chase.stream = source->ops->stream_open(source, since, &replay->tables, err);
	bool ok = chase.stream != NULL && chase_to(&chase, &copy->replayed, err);
	chase_end(&chase);
	if (!ok && err->class != ERROR_TRANSIENT && err->class != ERROR_CANCELLED) {
		desk_close(&copy->desk);
		MAP_FOREACH (it, &copy->draft.feeds)
			if (feed_is_resumed(it.value))
				copy_void_for(copy, it.value, err->message);
		ok = true;
	}
	return ok && pump_start(copy->session, err);
}

bool resume_replay(struct copy *copy, struct error *err)
{
	struct replay replay = { .copy = copy };
	const struct position *since = NULL;
	MAP_FOREACH (it, &copy->draft.feeds) {
		const struct feed *feed = it.value;
		if (!feed_is_resumed(feed))
			continue;
		VEC_PUSH(&replay.tables, table_ref(feed->table));
		if (since == NULL || copy->session->source->ops->contains(since, &feed->load->since))
			since = &feed->load->since;
	}
	bool ok = since == NULL || (repeat_log(&replay, since, err) && build_indexes(copy, err));
	tables_free(&replay.tables);
	return ok;
}
