#include "agent/pipeline/session.h"

struct pen *desk_pen(struct desk *desk, const struct outlet *outlet)
{
	while (desk->pens.count <= outlet->index)
		VEC_PUSH(&desk->pens, NEW(struct pen));
	return desk->pens.items[outlet->index];
}

struct destination *desk_destination(struct desk *desk, const struct outlet *outlet, struct error *err)
{
	struct pen *pen = desk_pen(desk, outlet);
	struct sink_proto *proto = outlet->sink->proto;
	if (pen->dest == NULL && (pen->dest = proto->ops->open(proto, outlet->place, outlet->owner, err)) != NULL)
		pen->dest->ops = proto->ops;
	return pen->dest;
}

bool desk_blame(struct desk *desk, const struct destination *dest, const struct error *err)
{
	if (err->class == ERROR_TABLE || dest->lost)
		desk->failed_target = mirror_find_instance(desk->mirror, dest->culprit);
	return false;
}

/* Other agents may run the source's other shares, and only their marks tell what they write. */
static bool look_for_sharers(struct desk *desk, struct target *target, struct error *err)
{
	const struct sink_ops *ops = target->sink->proto->ops;
	if (!desk->mirror->flow->flows->job->settings.shared || ops->find_fellow_mark == NULL || target->shared)
		return true;
	struct arena arena = { 0 };
	struct destination *dest = desk_destination(desk, target->outlet, err);
	bool ok = dest != NULL &&
	    (ops->find_fellow_mark(dest, marks_target_id(&arena, target), &target->shared, err) ||
	        desk_blame(desk, dest, err));
	arena_free(&arena);
	return ok;
}

/* Sets whether a TRUNCATE reaches the target. It cannot, where the rows of other tables would go with it. */
static bool judge_truncate(struct desk *desk, struct feed *feed, struct lane *lane, bool *passes, struct error *err)
{
	struct target *target = lane->target;
	if (!evolve_allows(lane_policy(lane), EVOLVE_TRUNCATE_TABLE, feed->table, passes, err))
		return false;
	if (!*passes) {
		report_held(feed->report, "TRUNCATE");
		target_outlive(desk->mirror, lane->target);
	}
	if (!*passes || outlet_keeps_history(target->outlet))
		return true;
	if (!look_for_sharers(desk, target, err))
		return false;
	if (target_is_shared(desk->mirror, target)) {
		error_set(err, ERROR_PERMANENT, "table \"%s\" was truncated, and another source writes \"%s\" too",
		    feed->table->path, target->sink->target);
		return error_hint(err, "Give each source a target of its own.");
	}
	return map_count(&target->feeders) == 1 ||
	    error_set(err, ERROR_AGAIN, "it was truncated, and other tables share its target");
}

static bool deliver(
    struct desk *desk, const struct lane *lane, const struct change *change, struct arena *arena, struct error *err)
{
	struct changes *waiting = &desk_pen(desk, lane->outlet)->waiting;
	VEC_PUSH(waiting, *change);
	struct change *added = &waiting->items[waiting->count - 1];
	if (lane->fit != NULL && !fit_change(lane->fit, added, arena, err))
		return false;
	if (lane->target->outlives && added->after != NULL && !(added->flags & CHANGE_COPIED))
		added->flags |= CHANGE_UNSURE;
	added->sink = lane->target->sink;
	added->table = added->sink->table;
	return true;
}

static bool transform(
    struct desk *desk, const struct lane *lane, const struct change *change, struct arena *arena, struct error *err)
{
	struct changes *in = &desk->scratch[0], *out = &desk->scratch[1];
	in->count = 0;
	VEC_PUSH(in, *change);
	VEC_FOREACH (step, &lane->steps) {
		struct binding *binding = *step;
		out->count = 0;
		VEC_FOREACH (item, in) {
			if (binding->apply == NULL) {
				item->table = binding->out;
				VEC_PUSH(out, *item);
			} else if (!binding->apply(binding, item, out, arena, err)) {
				return false;
			}
		}
		struct changes *emptied = in;
		in = out;
		out = emptied;
	}
	VEC_FOREACH (item, in)
		if (!deliver(desk, lane, item, arena, err))
			return false;
	return true;
}

static bool route_change(
    struct desk *desk, struct feed *feed, const struct change *change, struct arena *arena, struct error *err)
{
	VEC_FOREACH (lane, &feed->lanes) {
		bool passes = desk->mirror->is_draft ? !lane->target->spared : !lane->outlet->ahead;
		if (passes && change->kind == CHANGE_TRUNCATE && !judge_truncate(desk, feed, lane, &passes, err))
			return false;
		if (passes && !(lane->steps.count ? transform : deliver)(desk, lane, change, arena, err))
			return false;
	}
	return true;
}

static void count_change(struct flow *flow, struct report *report, const struct change *change, bool loading)
{
	report->changed = true;
	if (loading && change->flags & CHANGE_COPIED) {
		report->rows++;
		flow->copied_rows++;
		return;
	}
	report->inserts += change->kind == CHANGE_INSERT;
	report->updates += change->kind == CHANGE_UPDATE;
	report->deletes += change->kind == CHANGE_DELETE;
	flow->changes++;
}

/* Once a partial table is out of the stream, the source sees to the tables below it. */
static bool check_cascade(struct desk *desk, struct feed *feed, struct error *err)
{
	struct feed *cut_off = mirror_find_cut_off(desk->mirror, feed);
	if (cut_off == NULL)
		return true;
	if (cut_off->partial)
		cut_off->report->distrusted = true;
	else
		desk->failed_feed = cut_off;
	return error_set(err, ERROR_AGAIN, "a cascade reached it through rows that are not mirrored beside it");
}

bool desk_route(struct desk *desk, struct batch *batch, struct error *err)
{
	VEC_FOREACH (change, &batch->changes) {
		struct feed *feed = change->table->feed;
		if (feed == NULL || !feed->streaming)
			continue;
		count_change(desk->mirror->flow, feed->report, change, desk->mirror->is_draft);
		if (change->kind == CHANGE_CASCADE && !check_cascade(desk, feed, err))
			return false;
		if (!route_change(desk, feed, change, &batch->arena, err)) {
			desk->failed_feed = feed;
			return false;
		}
	}
	VEC_FREE(&batch->changes);
	return true;
}

bool desk_write(struct desk *desk, struct error *err)
{
	enum { KEPT_ROOM = 1 << 14 };
	for (size_t i = 0; i < desk->pens.count; i++) {
		struct pen *pen = desk->pens.items[i];
		if (pen->waiting.count == 0)
			continue;
		struct destination *dest = desk_destination(desk, desk->mirror->outlets->all.items[i], err);
		if (dest == NULL)
			return false;
		pen->uncommitted = true;
		dest->defers = desk->defers && dest->can_defer;
		if (!dest->ops->write(dest, pen->waiting.items, pen->waiting.count, err))
			return desk_blame(desk, dest, err);
		pen->waiting.count = 0;
		if (pen->waiting.capacity * desk->pens.count > KEPT_ROOM)
			VEC_FREE(&pen->waiting);
	}
	return true;
}

int desk_deferral_saving(const struct desk *desk)
{
	int most = -1;
	VEC_FOREACH (pen, &desk->pens) {
		const struct destination *dest = (*pen)->dest;
		if (dest != NULL && !dest->can_defer)
			return -1;
		most = dest ? MAX(most, dest->deferral_saves_ns) : most;
	}
	return most;
}

bool desk_commit_outlet(
    struct desk *desk, const struct outlet *outlet, const struct mark *marks, size_t count, struct error *err)
{
	struct destination *dest = desk_destination(desk, outlet, err);
	if (dest == NULL)
		return false;
	if (dest->ops->commit != NULL && !dest->ops->commit(dest, marks, count, err))
		return desk_blame(desk, dest, err);
	desk_pen(desk, outlet)->uncommitted = false;
	return true;
}

bool desk_commit(struct desk *desk, struct error *err)
{
	for (size_t i = 0; i < desk->pens.count; i++)
		if (desk->pens.items[i]->uncommitted &&
		    !desk_commit_outlet(desk, desk->mirror->outlets->all.items[i], NULL, 0, err))
			return false;
	return true;
}

void desk_close(struct desk *desk)
{
	VEC_FOREACH (item, &desk->pens) {
		struct pen *pen = *item;
		if (pen->dest != NULL)
			pen->dest->ops->close(pen->dest);
		VEC_FREE(&pen->waiting);
		free(pen);
	}
	VEC_FREE(&desk->pens);
	VEC_FREE(&desk->scratch[0]);
	VEC_FREE(&desk->scratch[1]);
	desk->failed_feed = NULL;
	desk->failed_target = NULL;
}
