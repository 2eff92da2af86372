/* Reading the marks back into a mirror. marks.c describes the records. */
#include "agent/pipeline/resume.h"

#include "lib/json.h"

struct stored {
	struct outlet *outlet;
	struct map records;
	const struct node *mark;
	struct map targets; /* record id -> struct target */
	bool trusted;       /* its tables are as of a position from which the stream can go on */
	bool missed_step;
};

struct restore {
	struct session *session;
	struct arena arena;
	VEC(struct stored) stored;
	const struct node *step; /* the newest generation's, if it is still the last thing committed */
	struct map touched;      /* by that step */
	struct map follows;      /* keys of targets whose shape is their one feed's */
	struct map digests;      /* path -> the text of the definition first met */
};

static bool damaged(const struct outlet *outlet, struct error *err)
{
	error_prefix(err, "the marks in \"%s\" are damaged", outlet->place);
	err->class = ERROR_PERMANENT;
	return error_hint(
	    err, "Run \"st-agent remove\" on the job, and give the sink a data_save_mode or empty tables.");
}

static struct node *parse_record(
    struct arena *arena, const struct outlet *outlet, const char *text, struct error *err)
{
	struct node *record = json_parse(arena, slice_of(text), NULL, err);
	if (record == NULL)
		damaged(outlet, err);
	return record;
}

static bool read_mark(struct restore *restore, struct stored *stored, struct error *err)
{
	const char *text = map_get(&stored->records, "mark");
	struct session *session = restore->session;
	if (text == NULL)
		return true;
	if ((stored->mark = parse_record(&restore->arena, stored->outlet, text, err)) == NULL)
		return false;
	if (node_int(stored->mark, "version") > MARKS_VERSION) {
		error_set(
		    err, ERROR_PERMANENT, "the marks in \"%s\" are from a newer st-agent", stored->outlet->place);
		return error_hint(err, "Upgrade st-agent.");
	}
	position_load(&stored->outlet->mark, stored->mark);
	if (stored->outlet->mark.text == NULL)
		return error_set(err, ERROR_PERMANENT, "no position") || damaged(stored->outlet, err);
	session->has_marks = true;
	return true;
}

/* A record whose shape now renders to another name belongs to an earlier job file, and is left as it is. */
static bool restore_target(
    struct restore *restore, struct stored *stored, const char *id, const struct node *record, struct error *err)
{
	struct mirror *mirror = &restore->session->mirror;
	struct outlet *outlet = stored->outlet;
	struct table *shape = table_load(node_get(record, "shape"), err);
	if (shape == NULL)
		return damaged(outlet, err);
	struct error unusable;
	struct sink *sink = instance_new(mirror->flow, outlet->sink, shape, &unusable);
	table_unref(shape);
	if (sink == NULL || !text_equal(sink->target, node_text(record, "name")) ||
	    !text_equal(sink->place, outlet->place)) {
		instance_free(sink);
		return true;
	}
	sink->note = xstrdup(node_text(record, "note"));
	struct target *target = target_add(mirror, outlet, sink);
	if (map_remove(&mirror->flow->disowned, target->key) != NULL) {
		target_remove(mirror, target);
		target_free(target);
		return true;
	}
	target->outlives = node_bool(record, "outlives");
	sink->idle = true;
	target->shared = node_bool(record, "shared");
	map_put(&stored->targets, id, target);
	if (node_bool(record, "follows"))
		map_put(&restore->follows, target->key, target);
	return true;
}

/* Why this record does not let the table go on streaming, or NULL if it does. */
static const char *objection(struct restore *restore, const struct stored *stored, const struct feed *feed,
    const struct node *record, struct arena *arena)
{
	const char *path = feed->table->path, *definition = json_text(arena, node_get(record, "table"));
	uint64_t digest = hash_bytes(definition, strlen(definition), 0), *first = map_get(&restore->digests, path);
	if (first == NULL)
		map_put(&restore->digests, path, arena_copy(&restore->arena, &digest, sizeof digest));
	if (!node_bool(record, "streaming"))
		return "its last copy, or a change to it, was not finished";
	if (!stored->trusted)
		return "its target is older than the job's other targets";
	if ((stored->missed_step && map_get(&restore->touched, path)) || (first != NULL && *first != digest))
		return "a change to it reached only some of its targets";
	if (!outlet_keeps_history(stored->outlet) &&
	    !text_equal(node_text(record, "recipe"), marks_recipe(arena, restore->session->flow, stored->outlet)))
		return "the job's transforms have changed";
	return NULL;
}

static void refuse_stream(struct feed *feed, const char *reason)
{
	feed->report->distrusted = true;
	if (feed->report->reason == NULL)
		report_needs_copy(feed->report, reason);
}

/* A history is not to lose changes over a target that a copy can mend. */
static void doubt_lanes(struct feed *feed, size_t first, const struct outlet *outlet, const char *reason)
{
	if (outlet_keeps_history(outlet) || !feed_keeps_history(feed)) {
		refuse_stream(feed, reason);
		return;
	}
	for (size_t i = first; i < feed->lanes.count; i++)
		feed->lanes.items[i].stale = true;
	report_needs_copy(feed->report, reason);
}

/* Every feed starts out passive, with lanes that only hold its targets. */
static bool restore_feed(struct restore *restore, struct stored *stored, const struct node *record,
    struct arena *arena, struct error *err)
{
	struct mirror *mirror = &restore->session->mirror;
	const struct node *ids = node_get(record, "targets");
	struct table *table = table_load(node_get(record, "table"), err);
	if (table == NULL)
		return damaged(stored->outlet, err);
	struct feed *feed = map_get(&mirror->feeds, table->path);
	if (feed == NULL) {
		feed = feed_new_passive(mirror, table);
		mirror_insert(mirror, feed, false);
		feed->report->copies = node_int(record, "copies");
		feed->report->rows = node_int(record, "rows");
	}
	table_unref(table);
	size_t earlier_lanes = feed->lanes.count;
	for (size_t i = 0; ids != NULL && i < ids->count; i++) {
		struct target *target = ids->items[i]->text ? map_get(&stored->targets, ids->items[i]->text) : NULL;
		if (target != NULL) {
			VEC_PUSH(&feed->lanes, (struct lane){ .outlet = stored->outlet });
			lane_attach(&feed->lanes.items[feed->lanes.count - 1], feed, target);
			report_target(feed->report, target->sink->target);
		}
	}
	if (feed->lanes.count == earlier_lanes)
		outlet_dirty_feed(stored->outlet, feed->table->path, DIRT_PLAIN);
	const char *reason = objection(restore, stored, feed, record, arena);
	if (reason != NULL)
		doubt_lanes(feed, earlier_lanes, stored->outlet, reason);
	return true;
}

static bool restore_records(struct restore *restore, struct stored *stored, const char *kind, struct error *err)
{
	bool ok = true;
	MAP_FOREACH (it, &stored->records) {
		struct arena arena = { 0 };
		if (!ok || strncmp(it.key, kind, strlen(kind)) != 0)
			continue;
		const struct node *record = parse_record(&arena, stored->outlet, it.value, err);
		ok = record != NULL &&
		    (strcmp(kind, "target:") == 0 ? restore_target(restore, stored, it.key, record, err)
		                                  : restore_feed(restore, stored, record, &arena, err));
		arena_free(&arena);
	}
	return ok;
}

/* The histories go first, so that where outlets differ, a table has their definition. */
static bool restore_feeds(struct restore *restore, bool of_histories, struct error *err)
{
	VEC_FOREACH (stored, &restore->stored)
		if (outlet_keeps_history(stored->outlet) == of_histories &&
		    !restore_records(restore, stored, "table:", err))
			return false;
	return true;
}

static bool lets_jump(struct restore *restore, struct outlet *outlet)
{
	const struct source_ops *ops = restore->session->source->ops;
	struct position from = { 0 }, to = { 0 };
	position_load(&from, node_get(restore->step, "from"));
	position_load(&to, node_get(restore->step, "to"));
	bool jumps = from.text != NULL && to.text != NULL && ops->contains(&outlet->mark, &from);
	if (jumps && ops->contains(&to, &outlet->mark))
		position_set(&outlet->mark, &to);
	position_free(&from);
	position_free(&to);
	return jumps;
}

static void judge_generations(struct restore *restore)
{
	struct session *session = restore->session;
	VEC_FOREACH (stored, &restore->stored)
		session->generation = MAX(session->generation, node_int(stored->mark, "generation"));
	VEC_FOREACH (stored, &restore->stored)
		if (node_int(stored->mark, "generation") == session->generation && node_get(stored->mark, "step"))
			restore->step = node_get(stored->mark, "step");
	const struct node *touched = node_get(restore->step, "touched");
	for (size_t i = 0; touched != NULL && i < touched->count; i++)
		if (touched->items[i]->text != NULL)
			map_put(&restore->touched, touched->items[i]->text, restore);
	VEC_FOREACH (stored, &restore->stored) {
		int64_t lag = session->generation - node_int(stored->mark, "generation");
		stored->missed_step = stored->mark != NULL && lag == 1 && lets_jump(restore, stored->outlet);
		stored->trusted = stored->mark != NULL && (lag == 0 || stored->missed_step);
	}
}

static bool is_vouched_for(const struct feed *old, const char *key)
{
	VEC_FOREACH (lane, &old->lanes)
		if (strcmp(lane->target->key, key) == 0)
			return !lane->stale;
	return false;
}

/*
 * Keeps the lanes whose targets the marks vouch for, and tells whether the table is to stream on them. Some may be
 * missing after a change to the job, or a crash inside a step. It then streams only for the sake of a history,
 * whose rows a copy would repeat and whose changes it would skip.
 */
static bool keep_owned_lanes(const struct mirror *mirror, const struct feed *old, struct feed *fresh)
{
	for (size_t i = fresh->lanes.count; i-- > 0;) {
		if (!is_vouched_for(old, fresh->lanes.items[i].key)) {
			feed_drop_lane(fresh, i);
			fresh->partial = true;
		}
	}
	return fresh->partial ? flow_can_copy(mirror->flow) && feed_keeps_history(fresh) : fresh->lanes.count > 0;
}

static void take_over_targets(struct restore *restore, struct feed *fresh)
{
	VEC_FOREACH (lane, &fresh->lanes) {
		struct target *target = map_get(&restore->session->mirror.targets, lane->key);
		if (map_remove(&restore->follows, target->key) != NULL && map_count(&target->feeders) == 0) {
			struct sink *stored = target->sink;
			lane->sink->note = xstrdup(stored->note);
			target->sink = lane->sink;
			lane->sink = stored;
		}
		lane_attach(lane, fresh, target);
	}
}

/* Puts a streaming feed in the place of a passive one, if the job still sends its table where the marks say. */
static bool revive(struct restore *restore, struct feed *old, struct error *err)
{
	struct mirror *mirror = &restore->session->mirror;
	struct feed *fresh =
	    old->report->distrusted || old->report->resync ? NULL : feed_new(mirror, old->table, err);
	if (fresh == NULL && !old->report->distrusted && !old->report->resync) {
		if (err->class != ERROR_TABLE)
			return false;
		report_blocked(old->report, err);
	}
	if (fresh == NULL || !keep_owned_lanes(mirror, old, fresh)) {
		refuse_stream(old, old->report->resync ? "an operator asked" : NEW_TARGET_REASON);
		mirror_dirty_feed(mirror, old, DIRT_PLAIN);
		feed_free(fresh);
		return true;
	}
	bool same_lanes = fresh->lanes.count == old->lanes.count;
	mirror_extract(mirror, old);
	VEC_FOREACH (lane, &old->lanes)
		if (lane->stale && fresh->partial)
			feed_hold_stale(fresh, lane->target);
	take_over_targets(restore, fresh);
	feed_free(old);
	mirror_insert(mirror, fresh, true);
	feed_report_streaming(fresh);
	VEC_FOREACH (lane, &fresh->lanes)
		if (same_lanes)
			map_remove(&lane->outlet->dirty_feeds, fresh->table->path);
	return true;
}

static bool revive_all(struct restore *restore, struct error *err)
{
	VEC(struct feed *) feeds = { 0 };
	bool ok = true;
	MAP_FOREACH (it, &restore->session->mirror.feeds)
		VEC_PUSH(&feeds, it.value);
	VEC_FOREACH (feed, &feeds)
		ok = ok && revive(restore, *feed, err);
	VEC_FREE(&feeds);
	return ok;
}

static void start_at_oldest(struct restore *restore)
{
	struct session *session = restore->session;
	const struct source_ops *ops = session->source->ops;
	VEC_FOREACH (stored, &restore->stored) {
		const struct outlet *outlet = stored->outlet;
		if (outlet->live_lanes > 0 &&
		    (!session->position.text || !ops->contains(&outlet->mark, &session->position)))
			position_set(&session->position, &outlet->mark);
		/* The jump, and the generation, are not durable yet. */
		if (stored->missed_step)
			desk_pen(&session->desk, outlet)->uncommitted = true;
	}
	/* Without a copy to start from, a log is not read again just because its tables are gone. */
	VEC_FOREACH (stored, &restore->stored)
		if (session->position.text == NULL && stored->trusted && !flow_can_copy(session->flow))
			position_set(&session->position, &stored->outlet->mark);
	VEC_FOREACH (stored, &restore->stored)
		stored->outlet->ahead =
		    stored->outlet->live_lanes > 0 && !ops->contains(&session->position, &stored->outlet->mark);
}

static bool load_outlets(struct restore *restore, bool claim, struct error *err)
{
	struct session *session = restore->session;
	for (size_t i = 0; i < session->outlets.all.count; i++) {
		struct outlet *outlet = session->outlets.all.items[i];
		while (outlet->state == OUTLET_OPENING)
			if (!condition_wait(&session->changed, FOREVER, err))
				return false;
		if (outlet->state == OUTLET_OPEN)
			continue;
		outlet->state = OUTLET_OPENING;
		VEC_PUSH(&restore->stored, (struct stored){ .outlet = outlet });
		struct stored *stored = &restore->stored.items[restore->stored.count - 1];
		if (flow_has_log(session->flow) &&
		    !(marks_load(session, outlet, claim, &stored->records, err) &&
		        read_mark(restore, stored, err) && restore_records(restore, stored, "target:", err)))
			return false;
		resume_restore(session, outlet, &stored->records);
		outlet->state = OUTLET_OPEN;
		outlet->committed_ms = clock_ms();
		condition_signal(&session->changed);
	}
	return true;
}

static void restore_free(struct restore *restore)
{
	VEC_FOREACH (stored, &restore->stored) {
		map_free(&stored->records, free);
		map_free(&stored->targets, NULL);
	}
	VEC_FREE(&restore->stored);
	map_free(&restore->touched, NULL);
	map_free(&restore->follows, NULL);
	map_free(&restore->digests, NULL);
	arena_free(&restore->arena);
}

bool restore_marks(struct session *session, bool claim, struct error *err)
{
	struct restore restore = { .session = session };
	bool ok = load_outlets(&restore, claim, err);
	if (ok)
		judge_generations(&restore);
	ok = ok && restore_feeds(&restore, true, err) && restore_feeds(&restore, false, err) &&
	    revive_all(&restore, err);
	if (ok)
		start_at_oldest(&restore);
	restore_free(&restore);
	return ok;
}

typedef void feed_visitor(void *arg, const struct node *record, struct table *table);

static bool visit_feed_records(const struct stored *stored, feed_visitor *visit, void *arg, struct error *err)
{
	bool ok = true;
	MAP_FOREACH (it, &stored->records) {
		struct arena arena = { 0 };
		if (!ok || strncmp(it.key, "table:", 6) != 0)
			continue;
		const struct node *record = parse_record(&arena, stored->outlet, it.value, err);
		struct table *table = record ? table_load(node_get(record, "table"), err) : NULL;
		if ((ok = table != NULL))
			visit(arg, record, table);
		table_unref(table);
		arena_free(&arena);
	}
	return ok;
}

static void keep_if_streaming(void *tables, const struct node *record, struct table *table)
{
	if (node_bool(record, "streaming"))
		table_unref(map_put(tables, table->path, table_ref(table)));
}

/* Damaged records are for restore_marks() to report. */
bool restore_peek_tables(struct session *session, struct map *tables, struct error *err)
{
	bool ok = true;
	session_recall_outlets(session);
	for (size_t i = 0; ok && i < session->outlets.all.count; i++) {
		struct stored stored = { .outlet = session->outlets.all.items[i] };
		struct error damage;
		if (!stored.outlet->sink->proto->ops->marks_await_claim &&
		    (ok = marks_load(session, stored.outlet, false, &stored.records, err)))
			visit_feed_records(&stored, keep_if_streaming, tables, &damage);
		map_free(&stored.records, free);
	}
	return ok;
}

/* The stream has gone on without such an outlet, so what its records say of streaming tables is void. */
static void drop_feed_record(void *outlet, const struct node *record UNUSED, struct table *table)
{
	outlet_dirty_feed(outlet, table->path, DIRT_PLAIN);
}

bool restore_new_outlets(struct session *session, struct error *err)
{
	struct restore restore = { .session = session };
	bool ok = load_outlets(&restore, true, err);
	VEC_FOREACH (stored, &restore.stored)
		ok = ok && visit_feed_records(stored, drop_feed_record, stored->outlet, err);
	if (restore.stored.count > 0)
		condition_signal(&session->changed);
	restore_free(&restore);
	return ok;
}
