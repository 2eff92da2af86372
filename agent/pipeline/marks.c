/*
 * Writing the marks. An outlet holds three kinds of record, each JSON:
 *
 *   mark         the format's version, the position, the generation, and right after a step what it touched
 *   table:HASH   a feed: its definition, whether it streams, its copies, its targets here
 *   target:HASH  a target that the job owns: its shape, and the sink's note
 *
 * During a copy there are also those of resume.h.
 */
#include "agent/pipeline/resume.h"

#include "lib/json.h"

#include <inttypes.h>

/* A mark that has only to keep up with the log is written this often, for each outlet of the flow. */
enum { IDLE_COMMIT_MS = 2000, IDLE_COMMIT_MS_PER_OUTLET = 250 };

struct records {
	struct arena arena;
	VEC(struct mark) marks;
};

const char *marks_record_id(struct arena *arena, const char *kind, const char *name)
{
	return arena_printf(arena, "%s:%016" PRIx64, kind, hash_bytes(name, strlen(name), 0));
}

static const char *target_id(struct arena *arena, const struct outlet *outlet, const char *key)
{
	return marks_record_id(arena, "target", key + strlen(outlet->key));
}

const char *marks_target_id(struct arena *arena, const struct target *target)
{
	return target_id(arena, target->outlet, target->key);
}

const char *marks_recipe(struct arena *arena, const struct flow *flow, const struct outlet *outlet)
{
	struct buf sections = { 0 };
	VEC_FOREACH (path, &flow->paths)
		if ((*path)->sink == outlet->sink)
			VEC_FOREACH (step, &(*path)->steps)
				if ((*step)->section != NULL)
					json_write(&sections, (*step)->section);
	const char *recipe = marks_record_id(arena, "steps", buf_string(&sections));
	buf_free(&sections);
	return recipe;
}

static void add_record(struct records *records, const char *id, const struct node *record)
{
	struct mark mark = { arena_strdup(&records->arena, id),
		record ? json_text(&records->arena, record) : NULL };
	VEC_PUSH(&records->marks, mark);
}

static struct node *save_feed(
    struct arena *arena, const struct feed *feed, const struct outlet *outlet, bool streaming)
{
	struct node *saved = node_new(arena, NODE_OBJECT), *targets = node_new(arena, NODE_LIST);
	VEC_FOREACH (lane, &feed->lanes)
		if (lane->outlet == outlet)
			node_add_text(arena, targets, NULL, marks_target_id(arena, lane->target));
	VEC_FOREACH (target, &feed->stale) {
		if ((*target)->outlet == outlet) {
			node_add_text(arena, targets, NULL, marks_target_id(arena, *target));
			streaming = false;
		}
	}
	node_add_bool(arena, saved, "streaming", streaming);
	node_add_int(arena, saved, "copies", feed->report->copies);
	node_add_int(arena, saved, "rows", feed->report->rows);
	node_add(arena, saved, "targets", targets);
	node_add(arena, saved, "table", table_save(arena, feed->table));
	return targets->count ? saved : NULL;
}

static struct node *save_target(struct arena *arena, const struct mirror *mirror, const struct target *target)
{
	struct node *saved = node_new(arena, NODE_OBJECT);
	const struct feed *first = map_visit(target->feeders.entries).value;
	bool follows = false;
	if (first != NULL && map_count(&target->feeders) == 1)
		VEC_FOREACH (lane, &first->lanes)
			follows |= lane->out == target->sink->table;
	node_add_text(arena, saved, "name", target->sink->target);
	node_add_text(arena, saved, "note", target->sink->note);
	node_add_bool(arena, saved, "follows", follows);
	node_add_bool(arena, saved, "outlives", target->outlives);
	node_add_bool(arena, saved, "shared", target_is_shared(mirror, target));
	node_add(arena, saved, "shape", table_save(arena, target->sink->table));
	return saved;
}

/*
 * An intent is what must hold if the agent dies inside DDL that commits by itself: the tables concerned do not
 * stream, and the job owns their targets under both the old names and the new.
 */
static void add_feed_records(struct records *records, struct session *session, struct outlet *outlet, bool intent)
{
	const char *recipe =
	    outlet->dirty_feeds.entries ? marks_recipe(&records->arena, session->flow, outlet) : NULL;
	MAP_FOREACH (it, &outlet->dirty_feeds) {
		struct arena arena = { 0 };
		const struct feed *feed = map_get(&session->mirror.feeds, it.key);
		if (intent && (uintptr_t)it.value != DIRT_RISKY)
			continue;
		struct node *saved = feed ? save_feed(&arena, feed, outlet, feed->streaming && !intent) : NULL;
		if (saved != NULL)
			node_add_text(&arena, saved, "recipe", recipe);
		add_record(records, marks_record_id(&arena, "table", it.key), saved);
		arena_free(&arena);
	}
}

static void add_target_records(struct records *records, struct session *session, struct outlet *outlet, bool intent)
{
	MAP_FOREACH (it, &outlet->dirty_targets) {
		struct arena arena = { 0 };
		const struct target *target = map_get(&session->mirror.targets, it.key);
		if (!intent || (target != NULL && (uintptr_t)it.value == DIRT_RISKY))
			add_record(records, target_id(&arena, outlet, it.key),
			    target ? save_target(&arena, &session->mirror, target) : NULL);
		arena_free(&arena);
	}
}

static char *stored_hash(const struct outlet *outlet)
{
	return xprintf("marks:%s:%016" PRIx64, outlet->owner, hash_bytes(outlet->place, strlen(outlet->place), 0));
}

static bool holds_marks(const struct outlet *outlet)
{
	const struct sink_proto *proto = outlet->sink->proto;
	return proto->ops->load_marks != NULL &&
	    (proto->ops->holds_marks == NULL || proto->ops->holds_marks(proto));
}

bool marks_load(struct session *session, struct outlet *outlet, bool claim, struct map *marks, struct error *err)
{
	struct destination *dest = desk_destination(&session->desk, outlet, err);
	if (dest == NULL)
		return false;
	if (holds_marks(outlet))
		return dest->ops->load_marks(dest, claim, marks, err);
	char *hash = stored_hash(outlet);
	bool ok = state_read(session->flow->flows->state, hash, marks, err);
	free(hash);
	return ok;
}

bool marks_store(
    struct session *session, struct outlet *outlet, const struct mark *marks, size_t count, struct error *err)
{
	if (holds_marks(outlet))
		return desk_commit_outlet(&session->desk, outlet, marks, count, err);
	char *hash = stored_hash(outlet);
	bool ok = desk_commit_outlet(&session->desk, outlet, NULL, 0, err) &&
	    (count == 0 || state_write(session->flow->flows->state, hash, marks, count, STATE_DURABLE, err));
	free(hash);
	return ok;
}

static void forget_dirt(struct outlet *outlet)
{
	map_free(&outlet->dirty_feeds, NULL);
	map_free(&outlet->dirty_targets, NULL);
}

/*
 * Once its tables are dropped, an outlet is found only through the state store, so that hears of it first.
 * While the store is down the targets are fed all the same, and it is told when it is back.
 */
static void note_places(struct flows *flows)
{
	struct error down;
	if (flows->places_tried != map_count(&flows->places))
		flows_store_places(flows, &down);
}

static void add_mark_record(
    struct records *records, const struct session *session, const struct position *position, struct node *step)
{
	struct node *mark = position_save(&records->arena, position);
	node_add_int(&records->arena, mark, "version", MARKS_VERSION);
	node_add_int(&records->arena, mark, "generation", session->generation);
	if (step != NULL)
		node_add(&records->arena, mark, NULL, step);
	add_record(records, "mark", mark);
}

static void records_free(struct records *records)
{
	VEC_FREE(&records->marks);
	arena_free(&records->arena);
}

static void note_commit(struct session *session, struct outlet *outlet, const struct position *position)
{
	position_set(&outlet->mark, position);
	outlet->committed_ms = clock_ms();
	session->flow->commits++;
	condition_signal(&session->changed);
}

static bool commit_outlet(
    struct session *session, struct outlet *outlet, struct node *step, bool intent, struct error *err)
{
	struct records records = { 0 };
	const struct position *position = outlet->ahead ? &outlet->mark : &session->position;
	if (flow_has_log(session->flow)) {
		note_places(session->flow->flows);
		add_mark_record(&records, session, position, step);
		add_feed_records(&records, session, outlet, intent);
		add_target_records(&records, session, outlet, intent);
	}
	if (!intent)
		forget_dirt(outlet);
	bool ok = marks_store(session, outlet, records.marks.items, records.marks.count, err);
	if (ok)
		note_commit(session, outlet, position);
	records_free(&records);
	return ok;
}

static bool has_dirt(const struct outlet *outlet)
{
	return outlet->dirty_feeds.entries != NULL || outlet->dirty_targets.entries != NULL;
}

bool marks_have_news(struct session *session, const struct outlet *outlet)
{
	return desk_pen(&session->desk, outlet)->uncommitted || has_dirt(outlet);
}

static bool is_behind(const struct session *session, const struct outlet *outlet)
{
	return outlet->live_lanes > 0 && !outlet->ahead &&
	    !(text_equal(outlet->mark.text, session->position.text) &&
	        text_equal(outlet->mark.gtid, session->position.gtid));
}

/* On the clock, or INT64_MAX if there is nothing to commit. */
static int64_t due_at(struct session *session, struct outlet *outlet, enum commit_urge urge)
{
	const struct pen *pen = desk_pen(&session->desk, outlet);
	if (outlet->state != OUTLET_OPEN)
		return INT64_MAX;
	if (marks_have_news(session, outlet)) {
		bool paced = urge == COMMIT_DUE && pen->dest != NULL && pen->dest->ops->commit_interval != NULL;
		return paced ? outlet->committed_ms + pen->dest->ops->commit_interval(pen->dest) : 0;
	}
	if (!is_behind(session, outlet))
		return INT64_MAX;
	int64_t pause =
	    MAX((int64_t)IDLE_COMMIT_MS, IDLE_COMMIT_MS_PER_OUTLET * (int64_t)session->outlets.all.count);
	return urge == COMMIT_ALL ? 0 : outlet->committed_ms + pause;
}

int marks_next_due(struct session *session)
{
	int64_t first = INT64_MAX;
	for (size_t i = 0; i < session->outlets.all.count; i++) {
		int64_t at = due_at(session, session->outlets.all.items[i], COMMIT_DUE);
		first = MIN(first, at);
	}
	int64_t wait = first - clock_ms();
	return first == INT64_MAX ? FOREVER : (int)MAX(wait, 0);
}

static const struct position *older(
    const struct session *session, const struct position *one, const struct position *other)
{
	return other == NULL || other == one || session->source->ops->contains(other, one) ? one : other;
}

/* Invariant: the source keeps its log from the oldest mark on, and the flow shows no more than is durable. */
static void release_log(struct session *session, const struct position *written)
{
	struct flow *flow = session->flow;
	const struct position *oldest = written;
	if (!flow_has_log(flow))
		return;
	VEC_FOREACH (path, &flow->paths) {
		const struct position *mark = written;
		VEC_FOREACH (outlet, &session->outlets.all)
			if ((*outlet)->sink == (*path)->sink && (*outlet)->live_lanes > 0)
				mark = older(session, mark, &(*outlet)->mark);
		free(map_put(&flow->marks, (*path)->sink->label, xstrdup(mark->text)));
		oldest = older(session, oldest, mark);
	}
	MAP_FOREACH (it, &session->loads)
		oldest = older(session, oldest, &((struct saved_load *)it.value)->since);
	oldest = older(session, oldest, session->copy_since);
	position_set(&flow->position, written);
	if (session->pump.stream != NULL && session->pump.stream->ops->release != NULL)
		session->pump.stream->ops->release(session->pump.stream, oldest);
}

bool marks_commit(struct session *session, enum commit_urge urge, struct error *err)
{
	for (size_t i = 0; i < session->outlets.all.count; i++) {
		struct outlet *outlet = session->outlets.all.items[i];
		if (due_at(session, outlet, urge) <= clock_ms() &&
		    !commit_outlet(session, outlet, NULL, false, err))
			return false;
	}
	release_log(session, &session->position);
	return true;
}

bool marks_commit_at(struct session *session, struct desk *desk, struct outlet *outlet,
    const struct position *position, struct error *err)
{
	struct records records = { 0 };
	add_mark_record(&records, session, position, NULL);
	bool ok = desk_commit_outlet(desk, outlet, records.marks.items, records.marks.count, err);
	records_free(&records);
	if (ok) {
		note_commit(session, outlet, position);
		release_log(session, position);
	}
	return ok;
}

struct steps {
	struct reshape *items;
	size_t count, capacity;
};

static struct reshape step_of(const struct target *target)
{
	if (target->step == RESHAPE_DROP || target->step == RESHAPE_ASIDE)
		return (struct reshape){ target->step, target->sink, NULL };
	return (struct reshape){ target->step, target->before, target->sink };
}

/* Names are freed before they are taken. */
static bool collect_steps(const struct mirror *mirror, const struct outlet *outlet, struct steps *steps)
{
	bool risky = false;
	for (int pass = 0; pass < 2; pass++) {
		VEC_FOREACH (target, &mirror->pending) {
			struct reshape step = step_of(*target);
			if ((*target)->outlet == outlet && (step.new != NULL) == pass) {
				VEC_PUSH(steps, step);
				risky |= step.kind == RESHAPE_ALTER || step.kind == RESHAPE_LOADED;
			}
		}
	}
	return risky;
}

/* A target that turned out to be someone else's must not stay ours because the intent named it. */
static void retract_intent(struct session *session)
{
	const struct target *target = session->desk.failed_target;
	if (target != NULL && (target->before == NULL || strcmp(target->before->target, target->sink->target) != 0))
		map_put(&session->flow->disowned, target->key, session->flow);
}

static bool take_steps(struct session *session, struct outlet *outlet, struct error *err)
{
	struct steps steps = { 0 };
	bool risky = collect_steps(&session->mirror, outlet, &steps), ok = true;
	struct destination *dest = steps.count ? desk_destination(&session->desk, outlet, err) : NULL;
	if (dest == NULL)
		ok = steps.count == 0;
	else if (dest->ops->reshape != NULL) {
		bool intent =
		    risky && flow_has_log(session->flow) && dest->ops->ddl_commits && dest->ops->ddl_commits(dest);
		ok = !intent || commit_outlet(session, outlet, NULL, true, err);
		desk_pen(&session->desk, outlet)->uncommitted = true;
		if (ok && !dest->ops->reshape(dest, steps.items, steps.count, err)) {
			ok = desk_blame(&session->desk, dest, err);
			if (intent)
				retract_intent(session);
		}
	}
	VEC_FREE(&steps);
	return ok;
}

static bool takes_part(const struct outlet *outlet)
{
	return outlet->state == OUTLET_OPEN && (outlet->live_lanes > 0 || has_dirt(outlet));
}

/* Lets an outlet that missed this step, because the agent died between two commits, lose only these tables. */
static struct node *describe_step(struct arena *arena, const struct session *session, const struct position *end)
{
	struct node *step = node_new(arena, NODE_OBJECT), *touched = node_new(arena, NODE_LIST);
	size_t parties = 0;
	VEC_FOREACH (outlet, &session->outlets.all) {
		parties += takes_part(*outlet);
		MAP_FOREACH (it, &(*outlet)->dirty_feeds)
			node_add_text(arena, touched, NULL, it.key);
	}
	step->key = "step";
	node_add(arena, step, "from", position_save(arena, &session->position));
	node_add(arena, step, "to", position_save(arena, end));
	node_add(arena, step, "touched", touched);
	return parties > 1 ? step : NULL;
}

/*
 * The order of a step's commits. If the agent dies between two, a history is best off having missed a copy that it
 * needs, and having kept up with a step that gives it nothing.
 */
enum commit_round { ROUND_WHOLE_HISTORY, ROUND_STATE, ROUND_COPIED_HISTORY, ROUNDS };

static enum commit_round round_of(const struct mirror *mirror, const struct outlet *outlet)
{
	if (!outlet_keeps_history(outlet))
		return ROUND_STATE;
	VEC_FOREACH (target, &mirror->pending)
		if ((*target)->outlet == outlet && (*target)->step == RESHAPE_LOADED)
			return ROUND_COPIED_HISTORY;
	return ROUND_WHOLE_HISTORY;
}

static bool commit_in_rounds(struct session *session, struct node *step, struct error *err)
{
	for (enum commit_round round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < session->outlets.all.count; i++) {
			struct outlet *outlet = session->outlets.all.items[i];
			if (takes_part(outlet) && round_of(&session->mirror, outlet) == round &&
			    !commit_outlet(session, outlet, step, false, err))
				return false;
		}
	}
	return true;
}

bool marks_commit_steps(struct session *session, const struct position *end, struct error *err)
{
	struct arena arena = { 0 };
	struct node *step = describe_step(&arena, session, end);
	bool ok = true;
	for (size_t i = 0; ok && i < session->outlets.all.count; i++)
		ok = take_steps(session, session->outlets.all.items[i], err);
	if (ok) {
		position_set(&session->position, end);
		session->generation++;
	}
	ok = ok && commit_in_rounds(session, step, err);
	arena_free(&arena);
	if (ok) {
		mirror_settle(&session->mirror);
		release_log(session, &session->position);
	}
	return ok;
}

bool marks_move(struct session *session, const struct position *to, struct error *err)
{
	VEC_FOREACH (outlet, &session->outlets.all) {
		struct map stored = { 0 };
		bool ok = marks_load(session, *outlet, true, &stored, err);
		map_free(&stored, free);
		(*outlet)->ahead = false;
		if (!ok)
			return false;
	}
	return marks_commit_steps(session, to, err);
}
