#include "agent/pipeline/mirror.h"

#include "lib/json.h"

static void dirty(struct map *records, const char *key, enum dirt dirt)
{
	if ((uintptr_t)map_get(records, key) < dirt)
		map_put(records, key, (void *)(uintptr_t)dirt); /* NOLINT(performance-no-int-to-ptr) */
}

void outlet_dirty_feed(struct outlet *outlet, const char *path, enum dirt dirt)
{
	dirty(&outlet->dirty_feeds, path, dirt);
}

void mirror_dirty_feed(const struct mirror *mirror, const struct feed *feed, enum dirt dirt)
{
	if (mirror->is_draft)
		return;
	VEC_FOREACH (lane, &feed->lanes)
		outlet_dirty_feed(lane->outlet, feed->table->path, dirt);
	VEC_FOREACH (target, &feed->stale)
		outlet_dirty_feed((*target)->outlet, feed->table->path, DIRT_PLAIN);
}

void mirror_dirty_target(const struct mirror *mirror, const struct target *target, enum dirt dirt)
{
	if (!mirror->is_draft)
		dirty(&target->outlet->dirty_targets, target->key, dirt);
}

void target_outlive(const struct mirror *mirror, struct target *target)
{
	target->outlives = true;
	mirror_dirty_target(mirror, target, DIRT_PLAIN);
}

static void remember_place(const struct flow *flow, const struct outlet *outlet, const struct table *shape)
{
	struct arena arena = { 0 };
	const char *field = arena_printf(&arena, "%s %s", flow->input->label, outlet->key);
	if (map_get(&flow->flows->places, field) == NULL) {
		struct node *saved = node_new(&arena, NODE_OBJECT);
		node_add_text(&arena, saved, "source", flow->input->label);
		node_add_text(&arena, saved, "sink", outlet->sink->label);
		node_add(&arena, saved, "shape", table_save(&arena, shape));
		map_put(&flow->flows->places, field, xstrdup(json_text(&arena, saved)));
	}
	arena_free(&arena);
}

struct target *target_add(struct mirror *mirror, struct outlet *outlet, struct sink *sink)
{
	struct target *target = NEW(struct target);
	target->key = instance_key(outlet, sink);
	target->outlet = outlet;
	target->sink = sink;
	remember_place(mirror->flow, outlet, sink->table);
	map_put(&mirror->targets, target->key, target);
	return target;
}

void target_free(void *arg)
{
	struct target *target = arg;
	instance_free(target->sink);
	instance_free(target->before);
	table_unref(target->joins);
	map_free(&target->feeders, NULL);
	free(target->key);
	free(target);
}

/* Two changes to one target make one step, from its first shape to its last. */
void target_expect(struct mirror *mirror, struct target *target, enum reshape_kind step)
{
	if (!target->pending)
		VEC_PUSH(&mirror->pending, target);
	if (!target->pending || step != RESHAPE_ALTER)
		target->step = step;
	target->pending = true;
	mirror_dirty_target(
	    mirror, target, step == RESHAPE_ALTER || step == RESHAPE_LOADED ? DIRT_RISKY : DIRT_PLAIN);
}

void target_remove(struct mirror *mirror, struct target *target)
{
	map_remove(&mirror->targets, target->key);
	mirror_dirty_target(mirror, target, DIRT_PLAIN);
}

static void refit(struct lane *lane)
{
	const struct table *shape = lane->target->sink->table;
	fit_free(lane->fit);
	lane->fit = lane->out && lane->out != shape ? fit_new(lane->out, shape) : NULL;
}

void target_replace(struct mirror *mirror, struct target *target, struct sink *sink)
{
	struct sink *replaced = target->sink;
	bool first_change = !target->pending;
	sink->note = xstrdup(replaced->note);
	target->sink = sink;
	target_expect(mirror, target, RESHAPE_ALTER);
	MAP_FOREACH (it, &target->feeders) {
		struct feed *feed = it.value;
		VEC_FOREACH (lane, &feed->lanes)
			if (lane->target == target)
				refit(lane);
		mirror_dirty_feed(mirror, feed, DIRT_RISKY);
	}
	if (first_change)
		target->before = replaced;
	else
		instance_free(replaced);
}

static struct sink *take_instance(struct lane *lane)
{
	struct sink *sink = lane->sink;
	lane->sink = NULL;
	return sink;
}

static bool fed_by_others(const struct target *target, const struct feed *feed)
{
	return map_count(&target->feeders) > (map_get(&target->feeders, feed->table->path) != NULL);
}

bool target_evolve(struct mirror *mirror, struct target *target, struct feed *feed, struct lane *lane,
    const struct table *from, struct error *err)
{
	struct buf held = { 0 };
	bool merged = fed_by_others(target, feed) || (target->load_flags & LOAD_ADDS && target->joins);
	struct table *shape =
	    evolve_table(lane_policy(lane), target->sink->table, from, lane->out, merged, &held, err);
	bool ok = shape != NULL;
	if (held.len > 0)
		report_held(feed->report, buf_string(&held));
	if (ok && shape != target->sink->table) {
		struct sink *sink = shape == lane->out ? take_instance(lane)
		                                       : instance_new(mirror->flow, lane->path->sink, shape, err);
		if ((ok = sink != NULL))
			target_replace(mirror, target, sink);
	}
	table_unref(shape);
	buf_free(&held);
	return ok;
}

bool target_admits(const struct target *target, const struct feed *feed, const struct lane *lane, struct error *err)
{
	if (target->sink->fixed_target || strcmp(target->sink->table->path, lane->out->path) == 0)
		return true;
	MAP_FOREACH (it, &target->feeders) {
		if (strcmp(it.key, feed->table->path) != 0) {
			error_set(err, ERROR_TABLE, "its target \"%s\" is that of table \"%s\" too",
			    target->sink->target, it.key);
			return error_hint(err,
			    "Put ${database_name} or ${schema_name} in the sink's names. To merge the "
			    "tables on purpose, use TableMerge or a route.");
		}
	}
	return true;
}

struct target *mirror_find_instance(const struct mirror *mirror, const struct sink *sink)
{
	MAP_FOREACH (it, &mirror->targets) {
		struct target *target = it.value;
		if (sink != NULL && (target->sink == sink || target->before == sink))
			return target;
	}
	return NULL;
}

void lane_attach(struct lane *lane, struct feed *feed, struct target *target)
{
	instance_free(take_instance(lane));
	lane->target = target;
	target->sink->idle &= lane->out == NULL;
	map_put(&target->feeders, feed->table->path, feed);
	refit(lane);
}

void feed_hold_stale(struct feed *feed, struct target *target)
{
	VEC_PUSH(&feed->stale, target);
	map_put(&target->feeders, feed->table->path, feed);
}

bool feed_drop_stale(struct feed *feed, const struct target *target)
{
	size_t held = feed->stale.count;
	for (size_t i = held; i-- > 0;)
		if (feed->stale.items[i] == target)
			feed->stale.items[i] = feed->stale.items[--feed->stale.count];
	return feed->stale.count < held;
}

static bool attach_lane(struct mirror *mirror, struct feed *feed, struct lane *lane, struct error *err)
{
	struct target *target = map_get(&mirror->targets, lane->key);
	if (target != NULL && map_count(&target->feeders) == 0 && !mirror->is_draft) {
		target_remove(mirror, target);
		target_expect(mirror, target, RESHAPE_ASIDE);
		target = NULL;
	}
	if (target == NULL) {
		target = target_add(mirror, lane->outlet, take_instance(lane));
		target_expect(mirror, target, RESHAPE_CREATE);
	} else if (!target_admits(target, feed, lane, err) ||
	    !target_evolve(mirror, target, feed, lane, NULL, err)) {
		return false;
	}
	lane_attach(lane, feed, target);
	return true;
}

bool mirror_attach(struct mirror *mirror, struct feed *feed, struct error *err)
{
	VEC_FOREACH (lane, &feed->lanes)
		if (lane->target == NULL && !attach_lane(mirror, feed, lane, err))
			return false;
	return true;
}

static void count_lanes(const struct mirror *mirror, const struct feed *feed, int change)
{
	if (!mirror->is_draft && feed->streaming)
		VEC_FOREACH (lane, &feed->lanes)
			lane->outlet->live_lanes += (size_t)change;
}

/* Two sources that write one target must not replace each other's rows, even if only one of them runs later. */
static void claim_target(struct mirror *mirror, struct target *target)
{
	struct map *claims = &mirror->flow->flows->claims;
	struct flow *first = map_get(claims, target->key);
	if (first == NULL)
		map_put(claims, target->key, mirror->flow);
	else if (first != mirror->flow)
		map_put(claims, target->key, claims);
}

bool target_is_shared(const struct mirror *mirror, const struct target *target)
{
	const void *claim = map_get(&mirror->flow->flows->claims, target->key);
	return target->shared || (claim != NULL && claim != mirror->flow);
}

void mirror_insert(struct mirror *mirror, struct feed *feed, bool streaming)
{
	feed->streaming = streaming;
	feed->serial = ++mirror->serial;
	feed->table->feed = feed;
	map_put(&mirror->feeds, feed->table->path, feed);
	count_lanes(mirror, feed, 1);
	if (feed->lanes.count > 0 && feed->lanes.items[0].target != NULL)
		report_target(feed->report, feed->lanes.items[0].target->sink->target);
	VEC_FOREACH (lane, &feed->lanes)
		if (lane->target != NULL && mirror->flow->flows->all.count > 1)
			claim_target(mirror, lane->target);
}

void mirror_halt(struct mirror *mirror, struct feed *feed)
{
	count_lanes(mirror, feed, -1);
	feed->streaming = false;
	mirror_dirty_feed(mirror, feed, DIRT_PLAIN);
}

void mirror_extract(struct mirror *mirror, struct feed *feed)
{
	mirror_halt(mirror, feed);
	map_remove(&mirror->feeds, feed->table->path);
	VEC_FOREACH (lane, &feed->lanes)
		if (lane->target != NULL)
			map_remove(&lane->target->feeders, feed->table->path);
	VEC_FOREACH (target, &feed->stale)
		map_remove(&(*target)->feeders, feed->table->path);
}

void mirror_settle(struct mirror *mirror)
{
	VEC_FOREACH (item, &mirror->pending) {
		struct target *target = *item;
		instance_free(target->before);
		target->before = NULL;
		target->pending = false;
		if (map_get(&mirror->targets, target->key) != target)
			target_free(target);
	}
	VEC_FREE(&mirror->pending);
}

void mirror_free(struct mirror *mirror)
{
	mirror_settle(mirror);
	MAP_FOREACH (it, &mirror->feeds)
		feed_free(it.value);
	map_free(&mirror->feeds, NULL);
	map_free(&mirror->targets, target_free);
}
