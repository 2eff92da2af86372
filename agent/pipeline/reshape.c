/*
 * Following a batch of table events. The mirror is changed first and the sinks after it; if either fails, the
 * session starts again without the table at fault, so nothing here is ever undone.
 */
#include "agent/pipeline/session.h"

#include "lib/log.h"

struct move {
	const struct table_event *event;
	struct feed *old, *new;
	bool follows; /* `new` takes over the targets of `old` */
};

struct reshaping {
	struct session *session;
	struct mirror *mirror;
	VEC(struct move) moves;
};

/* Leaves the table in the stream, going nowhere, until a copy brings it back. */
static void make_passive(struct reshaping *r, struct move *move, const char *reason)
{
	feed_free(move->new);
	move->new = feed_new_passive(r->mirror, move->event->new);
	move->new->report->distrusted = true;
	report_needs_copy(move->new->report, reason);
	r->session->survey_due = true;
}

static bool same_ways(const struct feed *old, const struct feed *new, bool can_copy)
{
	if (old->lanes.count != new->lanes.count)
		return false;
	for (size_t i = 0; i < old->lanes.count; i++) {
		const struct lane *was = &old->lanes.items[i], *is = &new->lanes.items[i];
		bool renamed = strcmp(was->key, is->key) != 0;
		if (was->outlet != is->outlet || (renamed && map_count(&was->target->feeders) > 1))
			return false;
		if (renamed && can_copy && was->outlet->sink->proto->ops->copies_renamed)
			return false;
	}
	return true;
}

/* Of two feeds with the same ways. */
static bool same_recipes(const struct feed *old, const struct feed *new)
{
	for (size_t i = 0; i < old->lanes.count; i++)
		for (size_t at = 0; at < old->lanes.items[i].steps.count; at++)
			if (old->lanes.items[i].steps.items[at]->recipe !=
			    new->lanes.items[i].steps.items[at]->recipe)
				return false;
	return true;
}

static bool has_way(const struct feed *feed, const struct lane *like)
{
	VEC_FOREACH (lane, &feed->lanes)
		if (lane->path == like->path && lane->outlet == like->outlet)
			return true;
	return false;
}

/* The next version of a table that waits for a copy to some targets waits for it too. */
static void stay_partial(const struct feed *old, struct feed *new)
{
	VEC_FOREACH (lane, &old->lanes)
		if (!has_way(new, lane))
			return;
	for (size_t i = new->lanes.count; i-- > 0;)
		if (!has_way(old, &new->lanes.items[i]))
			feed_drop_lane(new, i);
	new->partial = true;
}

static bool cannot_follow(struct reshaping *r, struct move *move, struct error *err)
{
	if (err->class != ERROR_JOB && err->class != ERROR_TABLE)
		return false;
	if (move->old != NULL && move->old->streaming)
		return session_isolate(r->session, move->old, err);
	if (!flow_can_copy(r->session->flow))
		return false;
	struct report *report = report_of(&r->session->flow->reports, move->event->new->path);
	report_blocked(report, err);
	report->distrusted = true;
	return error_set(err, ERROR_AGAIN, "a new table is blocked");
}

static bool plan_move(struct reshaping *r, struct move *move, struct error *err)
{
	const struct table_event *event = move->event;
	move->old = event->old ? event->old->feed : NULL;
	if (move->old != NULL)
		move->old->report->disturbed = true;
	if (event->kind == TABLE_DROPPED || event->kind == TABLE_LOST)
		return true;
	struct report *report = report_of(&r->session->flow->reports, event->new->path);
	report->disturbed = true;
	if (event->kind == TABLE_CREATED ? report->problem != NULL : move->old == NULL || !move->old->streaming) {
		make_passive(r, move, report->reason ? report->reason : "it changed while it was not mirrored");
		return true;
	}
	if ((move->new = feed_new(r->mirror, event->new, err)) == NULL)
		return cannot_follow(r, move, err);
	if (move->old != NULL && move->old->partial)
		stay_partial(move->old, move->new);
	move->follows = move->old != NULL && same_ways(move->old, move->new, flow_can_copy(r->session->flow));
	if (move->old != NULL && !move->follows && move->new->lanes.count > 0)
		make_passive(r, move, "its new name leads to another target");
	if (move->follows && flow_can_copy(r->session->flow) && !feed_keeps_history(move->old) &&
	    !same_recipes(move->old, move->new)) {
		move->follows = false;
		make_passive(r, move, "a transform now gives other values for its rows");
	}
	return true;
}

static bool drop_targets(struct reshaping *r, struct feed *feed, struct error *err)
{
	VEC_FOREACH (lane, &feed->lanes) {
		bool passes;
		if (!evolve_allows(lane_policy(lane), EVOLVE_DROP_TABLE, feed->table, &passes, err))
			return false;
		if (map_count(&lane->target->feeders) > 0)
			target_outlive(r->mirror, lane->target);
		if (!passes)
			report_held(feed->report, "DROP TABLE");
		else if (map_count(&lane->target->feeders) == 0 && !target_is_shared(r->mirror, lane->target))
			target_expect(r->mirror, lane->target, RESHAPE_DROP);
	}
	return true;
}

/* Every old name is given up before any new one is taken. */
static bool leave(struct reshaping *r, struct move *move, struct error *err)
{
	struct feed *old = move->old;
	if (old == NULL)
		return true;
	if (move->event->kind == TABLE_LOST) {
		mirror_halt(r->mirror, old);
		old->report->distrusted = true;
		report_needs_copy(old->report, move->event->reason ? move->event->reason : "the log cannot tell");
		move->old = NULL;
		r->session->survey_due = true;
		return true;
	}
	bool was_streaming = old->streaming;
	mirror_extract(r->mirror, old);
	mirror_dirty_feed(r->mirror, old, move->follows ? DIRT_RISKY : DIRT_PLAIN);
	for (size_t i = 0; move->follows && i < old->lanes.count; i++)
		if (strcmp(old->lanes.items[i].key, move->new->lanes.items[i].key) != 0)
			target_remove(r->mirror, old->lanes.items[i].target);
	if (move->new == NULL || move->new->report != old->report)
		report_phase(old->report, PHASE_DROPPED);
	if (move->event->kind != TABLE_DROPPED)
		return true;
	log_info("table dropped table=%s", old->table->path);
	return !was_streaming || drop_targets(r, old, err);
}

static bool take_name(
    struct reshaping *r, struct target *target, const struct feed *feed, const struct lane *lane, struct error *err)
{
	struct target *other = map_get(&r->mirror->targets, lane->key);
	if (other != NULL && map_count(&other->feeders) > 0)
		return target_admits(other, feed, lane, err) &&
		    error_set(err, ERROR_AGAIN, "its new name leads to a target that other tables share");
	if (other != NULL) {
		target_remove(r->mirror, other);
		target_expect(r->mirror, other, RESHAPE_ASIDE);
	}
	free(target->key);
	target->key = xstrdup(lane->key);
	map_put(&r->mirror->targets, target->key, target);
	return true;
}

static bool follow_lanes(struct reshaping *r, struct move *move, struct error *err)
{
	for (size_t i = 0; i < move->new->lanes.count; i++) {
		struct lane *was = &move->old->lanes.items[i], *is = &move->new->lanes.items[i];
		struct target *target = was->target;
		if (map_get(&r->mirror->targets, is->key) != target && !take_name(r, target, move->new, is, err))
			return false;
		if (!target_evolve(r->mirror, target, move->new, is, was->out, err))
			return false;
		lane_attach(is, move->new, target);
	}
	return true;
}

/* A table that is to be copied keeps the targets that the job owns under its name. */
static void inherit_target(struct mirror *mirror, struct feed *heir, bool streams, struct target *target)
{
	if (target == NULL || map_get(&mirror->targets, target->key) != target)
		return;
	if (!streams) {
		VEC_PUSH(&heir->lanes, (struct lane){ .outlet = target->outlet });
		lane_attach(&heir->lanes.items[heir->lanes.count - 1], heir, target);
	} else if (heir->partial && !feed_has_lane_to(heir, target->outlet)) {
		feed_hold_stale(heir, target);
	}
}

static void inherit_targets(struct mirror *mirror, struct feed *heir, bool streams, const struct feed *former)
{
	VEC_FOREACH (lane, &former->lanes)
		inherit_target(mirror, heir, streams, lane->target);
	VEC_FOREACH (target, &former->stale)
		inherit_target(mirror, heir, streams, *target);
}

static void log_move(const struct move *move)
{
	const char *path = move->new->table->path, *was = move->old ? move->old->table->path : NULL;
	if (was == NULL)
		log_info("table created table=%s target=%s", path, move->new->report->target);
	else if (strcmp(was, path) != 0)
		log_info("table renamed table=%s from=%s", path, was);
	else
		log_info("table altered table=%s", path);
}

static bool arrive(struct reshaping *r, struct move *move, struct error *err)
{
	struct feed *new = move->new, *former = new ? map_get(&r->mirror->feeds, new->table->path) : NULL;
	if (new == NULL)
		return true;
	bool streams = new->lanes.count > 0;
	if (former != NULL)
		mirror_extract(r->mirror, former);
	if (former != NULL)
		inherit_targets(r->mirror, new, streams, former);
	else if (move->old != NULL && move->old->report == new->report)
		inherit_targets(r->mirror, new, streams, move->old);
	feed_free(former);
	if (streams && !(move->follows ? follow_lanes(r, move, err) : mirror_attach(r->mirror, new, err)))
		return false;
	mirror_insert(r->mirror, new, streams);
	mirror_dirty_feed(r->mirror, new, move->follows ? DIRT_RISKY : DIRT_PLAIN);
	if (streams && flow_has_log(r->session->flow))
		log_move(move);
	return true;
}

/* The counts go with the table, under whatever name. */
static void update_reports(struct reshaping *r)
{
	struct report *before = xcalloc(r->moves.count, sizeof *before);
	for (size_t i = 0; i < r->moves.count; i++)
		if (r->moves.items[i].follows) {
			struct report *old = r->moves.items[i].old->report;
			before[i] = *old;
			old->copies = old->rows = 0;
		}
	for (size_t i = 0; i < r->moves.count; i++) {
		const struct feed *new = r->moves.items[i].new;
		if (new != NULL &&new->streaming) {
			new->report->copies = before[i].copies;
			new->report->rows = before[i].rows;
			feed_report_streaming(new);
			r->session->survey_due |= new->partial;
		}
	}
	free(before);
}

static bool give_up(struct reshaping *r, struct move *failed, struct error *err)
{
	if (failed->old == NULL)
		return cannot_follow(r, failed, err);
	if (err->class != ERROR_JOB && err->class != ERROR_TABLE && err->class != ERROR_AGAIN)
		return false;
	return session_isolate(r->session, failed->old, err);
}

static bool change_mirror(struct reshaping *r, struct error *err)
{
	VEC_FOREACH (move, &r->moves)
		if (!plan_move(r, move, err))
			return false;
	if (!restore_new_outlets(r->session, err))
		return false;
	VEC_FOREACH (move, &r->moves)
		if (!leave(r, move, err))
			return false;
	VEC_FOREACH (move, &r->moves)
		if (!arrive(r, move, err))
			return give_up(r, move, err);
	update_reports(r);
	return true;
}

/* The marks still know a renamed table by its old name, and it is that one which must not stream again. */
static bool blame_sinks(struct reshaping *r, struct error *err)
{
	const struct target *target = r->session->desk.failed_target;
	VEC_FOREACH (move, &r->moves)
		if (target && move->follows && map_get(&target->feeders, move->new->table->path) == move->new) {
			move->old->report->distrusted = true;
			report_needs_copy(move->old->report, "a change to it failed");
		}
	return session_isolate_culprit(r->session, err);
}

static void reshaping_free(struct reshaping *r)
{
	VEC_FOREACH (move, &r->moves) {
		/* A renamed target that never got its new name is in no list. */
		for (size_t i = 0; move->follows && i < move->old->lanes.count; i++) {
			struct target *target = move->old->lanes.items[i].target;
			if (!target->pending && map_get(&r->mirror->targets, target->key) != target)
				target_expect(r->mirror, target, RESHAPE_DROP);
		}
		if (move->old != NULL && map_get(&r->mirror->feeds, move->old->table->path) != move->old)
			feed_free(move->old);
		if (move->new != NULL && map_get(&r->mirror->feeds, move->new->table->path) != move->new)
			feed_free(move->new);
	}
	VEC_FREE(&r->moves);
}

bool reshape_apply(struct session *session, const struct batch *batch, struct error *err)
{
	struct reshaping r = { .session = session, .mirror = &session->mirror };
	VEC_FOREACH (event, &batch->events)
		VEC_PUSH(&r.moves, (struct move){ .event = event });
	const struct position *end = batch->end.text ? &batch->end : &session->position;
	bool ok = (marks_commit(session, COMMIT_ALL, err) || session_isolate_culprit(session, err)) &&
	    change_mirror(&r, err) && (marks_commit_steps(session, end, err) || blame_sinks(&r, err));
	reshaping_free(&r);
	return ok;
}
