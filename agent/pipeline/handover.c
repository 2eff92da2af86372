/* The end of a copy: catching up with the stream, and moving the draft's tables into the live mirror. */
#include "agent/pipeline/resume.h"

#include "lib/log.h"

#include <inttypes.h>

/* The stream is stopped for the last round of catching up, so that round should be short. */
enum { SHORT_ROUND_MS = 200, MOST_ROUNDS = 50 };

/* Up to `replayed`, the replay has given resumed tables their changes already. */
static bool prepare_batch(void *arg, struct batch *batch, struct error *err UNUSED)
{
	struct copy *copy = arg;
	size_t kept = 0;
	VEC_FOREACH (event, &batch->events) {
		const struct table *table = event->old ? event->old : event->new;
		struct feed *feed = map_get(&copy->draft.feeds, table->path);
		if (feed != NULL)
			copy_void_for(copy, feed, event->reason ? event->reason : "DDL fell inside its copy");
	}
	VEC_FOREACH (change, &batch->changes) {
		if (copy->replayed.text == NULL || !feed_is_resumed(change->table->feed))
			batch->changes.items[kept++] = *change;
	}
	batch->changes.count = kept;
	return true;
}

/* Leaves the main stream stopped, at the position that the copy has reached. */
static bool catch_up(struct chase *chase, struct error *err)
{
	struct session *session = chase->copy->session;
	const struct position *exact = &chase->copy->snapshot->exact;
	struct position *replayed = &chase->copy->replayed;
	if (replayed->text != NULL && !chase_to(chase, replayed, err))
		return false;
	position_free(replayed);
	if (!session_reach(session, exact, err))
		return false;
	if (!session->source->ops->contains(&session->position, exact)) /* a source that was told to stop early */
		position_set(&session->position, exact);
	for (int round = 0; round < MOST_ROUNDS; round++) {
		int64_t began = clock_ms();
		if (!chase_to(chase, &session->position, err))
			return false;
		if (clock_ms() - began < SHORT_ROUND_MS)
			break;
	}
	return pump_drain(session, false, err) && chase_to(chase, &session->position, err);
}

/* Is the live target still what the draft took it for? */
static bool still_fits(const struct copy *copy, const struct target *drafted)
{
	const struct target *live = map_get(&copy->session->mirror.targets, drafted->key);
	if (drafted->joins != NULL)
		return live != NULL && live->sink->table == drafted->joins;
	if (live != NULL)
		MAP_FOREACH (it, &live->feeders)
			if (feed_streams_to(it.value, live) && map_get(&drafted->feeders, it.key) == NULL)
				return false;
	return true;
}

static size_t void_the_outdated(struct copy *copy)
{
	size_t whole = 0;
	MAP_FOREACH (it, &copy->draft.feeds) {
		struct feed *feed = it.value;
		if (feed->report->disturbed)
			copy_void_for(copy, feed, "DDL fell inside its copy");
		VEC_FOREACH (lane, &feed->lanes) {
			if (feed->streaming && !still_fits(copy, lane->target))
				copy_void_for(copy, feed, "its target changed during its copy");
			if (feed->streaming && lane->target->spared && feed->report->resync)
				copy_void_for(copy, feed, "an operator asked for all its targets");
		}
	}
	MAP_FOREACH (it, &copy->draft.feeds)
		whole += ((struct feed *)it.value)->streaming;
	return whole;
}

static bool is_whole(const struct target *drafted)
{
	const struct feed *first = map_visit(drafted->feeders.entries).value;
	return first != NULL && first->streaming;
}

/* A table that joins others may widen their target, in a step of its own. */
static bool widen_joined_targets(struct copy *copy, struct error *err)
{
	struct mirror *mirror = &copy->session->mirror;
	MAP_FOREACH (it, &copy->draft.targets) {
		const struct target *drafted = it.value;
		if (!is_whole(drafted) || drafted->joins == NULL || drafted->joins == drafted->sink->table)
			continue;
		struct sink *sink = instance_new(mirror->flow, drafted->outlet->sink, drafted->sink->table, err);
		if (sink == NULL)
			return false;
		target_replace(mirror, map_get(&mirror->targets, it.key), sink);
	}
	return mirror->pending.count == 0 || marks_commit_steps(copy->session, &copy->session->position, err);
}

/* Feeders that stay move to the drafted target. Those that were not copied with it have lost their rows there. */
static void transfer_feeders(struct mirror *mirror, struct target *live, struct target *drafted)
{
	MAP_FOREACH (it, &live->feeders) {
		struct feed *feed = it.value;
		mirror_dirty_feed(mirror, feed, drafted->joins ? DIRT_RISKY : DIRT_PLAIN);
		if (feed_drop_stale(feed, live) && drafted->joins != NULL)
			feed_hold_stale(feed, drafted);
		for (size_t i = feed->lanes.count; i-- > 0;) {
			struct lane *lane = &feed->lanes.items[i];
			if (lane->target == live && drafted->joins != NULL)
				lane_attach(lane, feed, drafted);
			else if (lane->target == live)
				feed_drop_lane(feed, i);
		}
	}
}

static void adopt_target(struct copy *copy, struct target *drafted, bool replaces)
{
	struct mirror *mirror = &copy->session->mirror;
	struct target *live = map_get(&mirror->targets, drafted->key);
	bool loads = drafted->sink->proto->ops->load_begin != NULL && !drafted->spared;
	map_remove(&copy->draft.targets, drafted->key);
	if (live != NULL) {
		transfer_feeders(mirror, live, drafted);
		target_remove(mirror, live);
		drafted->shared = live->shared;
		drafted->outlives = drafted->spared && live->outlives;
	}
	if (live != NULL && loads && !replaces && drafted->joins == NULL) {
		target_expect(mirror, live, RESHAPE_ASIDE);
	} else if (live != NULL) {
		drafted->before = loads && drafted->joins == NULL ? live->sink : NULL;
		live->sink = drafted->before ? NULL : live->sink;
		target_free(live);
	}
	table_unref(drafted->joins);
	drafted->joins = NULL;
	drafted->load_flags = 0;
	drafted->spared = false;
	map_put(&mirror->targets, drafted->key, drafted);
	mirror_dirty_target(mirror, drafted, DIRT_PLAIN);
	if (loads)
		target_expect(mirror, drafted, RESHAPE_LOADED);
}

static void adopt(struct copy *copy, struct map *adopted)
{
	struct mirror *mirror = &copy->session->mirror;
	struct map fed = { 0 }; /* live targets that are not merely kept */
	MAP_FOREACH (it, &copy->draft.targets) {
		struct target *live = map_get(&mirror->targets, it.key);
		if (live != NULL && map_count(&live->feeders) > 0)
			map_put(&fed, it.key, live);
	}
	MAP_FOREACH (it, &copy->draft.feeds) {
		struct feed *feed = it.value, *former = map_get(&mirror->feeds, it.key);
		if (feed->streaming && former != NULL) {
			mirror_extract(mirror, former);
			feed_free(former);
		}
		if (feed->streaming)
			map_put(adopted, it.key, feed);
	}
	MAP_FOREACH (it, &copy->draft.targets)
		if (is_whole(it.value))
			adopt_target(copy, it.value, map_get(&fed, it.key) != NULL);
	MAP_FOREACH (it, adopted) {
		struct feed *feed = map_remove(&copy->draft.feeds, it.key);
		feed->load = NULL;
		mirror_insert(mirror, feed, true);
		mirror_dirty_feed(mirror, feed, DIRT_RISKY);
		feed->report->copies++;
	}
	map_free(&fed, NULL);
}

static bool switch_over(struct copy *copy, struct error *err)
{
	struct session *session = copy->session;
	struct map adopted = { 0 };
	int64_t rows = 0;
	if (!widen_joined_targets(copy, err))
		return session_isolate_culprit(session, err);
	adopt(copy, &adopted);
	bool ok = marks_commit_steps(session, &session->position, err);
	MAP_FOREACH (it, &adopted) {
		struct report *report = ((struct feed *)it.value)->report;
		const struct target *failed = session->desk.failed_target;
		rows += report->rows;
		report->resync &= !ok;
		report->copies -= !ok;
		if (ok)
			report_phase(report, PHASE_STREAMING);
		else if (failed != NULL && map_get(&failed->feeders, it.key))
			copy_put_off(copy, report, err);
	}
	if (ok)
		log_info("copy finished source=%s tables=%zu rows=%" PRId64 " seconds=%.1f position=%s",
		    session->flow->input->label, map_count(&adopted), rows,
		    (double)(clock_ms() - copy->began_ms) / 1000, session->position.text);
	map_free(&adopted, NULL);
	return ok || session_isolate_culprit(session, err);
}

bool copy_hand_over(struct copy *copy, struct error *err)
{
	struct session *session = copy->session;
	struct chase chase = { .copy = copy, .prepare = prepare_batch, .arg = copy };
	if (void_the_outdated(copy) == 0)
		return true;
	MAP_FOREACH (it, &copy->draft.feeds) {
		struct feed *feed = it.value;
		if (feed->streaming && feed->report->phase == PHASE_COPYING)
			report_phase(feed->report, PHASE_CATCHING_UP);
	}
	if (!resume_replay(copy, err))
		return false;
	chase.stream = copy->snapshot->ops->follow(copy->snapshot, err);
	bool caught = chase.stream != NULL && catch_up(&chase, err);
	chase_end(&chase);
	/* What the failed transaction held for the other tables is lost with it, so they all start over. */
	if (!caught && !copy_absorb(copy, &copy->desk, err))
		return false;
	desk_close(&copy->desk);
	if (caught && void_the_outdated(copy) > 0 && !(resume_forget(session, NULL, err) && switch_over(copy, err)))
		return false;
	return session->pump.stream != NULL || pump_start(session, err);
}
