#include "cdc/postgres/track.h"

#include "cdc/postgres/compare.h"

enum { AT_ONCE = 1 }; /* as `due` */

static void adopt(struct tracks *tracks, struct track *track, struct shape *shape)
{
	shape_unref(track->now);
	track->now = shape;
	track->has_wording = shape != NULL && shape_has_wording(shape);
	track->generates = shape != NULL && shape_generates(shape);
	tracks->any_wording |= track->has_wording;
	pg_binding_free(&track->binding);
}

static void set_due(struct tracks *tracks, struct track *track, uint64_t due)
{
	track->due = due;
	if (due != 0 && (tracks->due == 0 || due < tracks->due))
		tracks->due = due;
}

bool tracks_load(struct tracks *tracks, const struct tables *tables, struct error *err)
{
	VEC_FOREACH (table, tables) {
		struct shape *shape = shape_load(*table, err);
		if (shape == NULL)
			return false;
		VEC_PUSH(tracks, (struct track){ .oid = shape->oid });
		adopt(tracks, &tracks->items[tracks->count - 1], shape);
	}
	if (tracks->count > 0)
		qsort(tracks->items, tracks->count, sizeof *tracks->items, oid_compare);
	return true;
}

static void track_end(struct tracks *tracks, struct track *track)
{
	adopt(tracks, track, NULL);
	shape_unref(track->next);
	free(track->layout);
	free(track->lost);
	*track = (struct track){ .oid = track->oid };
}

void tracks_free(struct tracks *tracks)
{
	VEC_FOREACH (track, tracks)
		track_end(tracks, track);
	VEC_FREE(&tracks->touched);
	VEC_FREE(tracks);
}

struct track *tracks_find(const struct tracks *tracks, uint32_t oid)
{
	struct track *track = FIND_OID(tracks, oid);
	return track && track->now ? track : NULL;
}

void tracks_lose(struct tracks *tracks, struct track *track, const char *reason)
{
	if (track->lost == NULL)
		track->lost = xstrdup(reason);
	set_due(tracks, track, AT_ONCE);
}

/* Between the snapshot and the reading of its rows, even DDL that was undone may have shown in them. */
static bool is_untouched(const struct shape *now, const struct shape *next)
{
	if (next == NULL || now->outline != next->outline || now->files.count != next->files.count)
		return false;
	for (size_t i = 0; i < now->table->column_count; i++)
		if (now->columns[i].xmin != next->columns[i].xmin)
			return false;
	return shape_judge(now, next, 0).reason == NULL;
}

static void compare(struct tracks *tracks, struct track *track, struct shape *next)
{
	shape_unref(track->next);
	track->next = shape_ref(next);
	if (track->lost != NULL)
		return;
	if (tracks->of_copy) {
		if (!is_untouched(track->now, next))
			tracks_lose(tracks, track, "it was altered while it was copied");
		return;
	}
	if (next == NULL) {
		set_due(tracks, track, tracks->catalog->changed_at);
		return;
	}
	struct verdict verdict = shape_judge(track->now, next, track->truncated_by);
	if (verdict.reason != NULL && !verdict.in_doubt) {
		tracks_lose(tracks, track, verdict.reason);
		return;
	}
	set_due(tracks, track, next->digest != track->now->digest ? next->seen_at : 0);
	track->stale = track->due != 0 && track->has_wording;
	tracks->any_stale |= track->stale;
}

void tracks_compare(struct tracks *tracks)
{
	const struct catalog *catalog = tracks->catalog;
	if (tracks->generation == catalog->generation)
		return;
	tracks->due = 0;
	VEC_FOREACH (track, tracks) {
		struct shape *next = catalog_find(catalog, track->oid);
		if (track->now != NULL && (next != track->next || (next == NULL && track->due == 0)))
			compare(tracks, track, next);
		set_due(tracks, track, track->due);
	}
	/* The first comparison may come later than the agent's last look at the tables. */
	uint64_t known = tracks->generation ? tracks->generation : catalog->described;
	VEC_FOREACH (relation, &catalog->relations)
		if (relation->shape != NULL && relation->shape->generation > known && !tracks->of_copy &&
		    tracks_find(tracks, relation->oid) == NULL)
			tracks->survey = true;
	tracks->generation = catalog->generation;
}

static bool is_due(const struct track *track, uint64_t position)
{
	return track->due != 0 && track->due <= position;
}

/* A table cannot take a name that another has yet to give up. */
static void postpone_renames(struct tracks *tracks, uint64_t position)
{
	struct map holders = { 0 };
	VEC_FOREACH (track, tracks)
		if (track->due != 0)
			map_put(&holders, track->now->table->path, track);
	for (bool again = true; again;) {
		again = false;
		VEC_FOREACH (track, tracks) {
			if (!is_due(track, position) || track->lost != NULL || track->next == NULL)
				continue;
			const struct track *holder = map_get(&holders, track->next->table->path);
			if (holder != NULL && !is_due(holder, position)) {
				track->due = holder->due;
				again = true;
			}
		}
	}
	map_free(&holders, NULL);
}

static void settle(struct tracks *tracks, struct track *track, struct batch *batch)
{
	const char *lost = track->lost;
	if (lost == NULL && track->next != NULL)
		lost = shape_judge(track->now, track->next, track->truncated_by).reason;
	if (lost != NULL || track->next == NULL) {
		batch_add_event(batch, track->next ? TABLE_LOST : TABLE_DROPPED, track->now->table, NULL, lost);
		track_end(tracks, track);
		tracks->survey = !tracks->of_copy;
		return;
	}
	struct shape *arrived = shape_arrive(track->now, track->next);
	batch_add_event(batch, TABLE_ALTERED, track->now->table, arrived->table, NULL);
	adopt(tracks, track, arrived);
	track->due = 0;
	track->stale = track->layout_is_floor = false;
}

void tracks_settle(struct tracks *tracks, uint64_t position, struct batch *batch)
{
	postpone_renames(tracks, position);
	tracks->due = 0;
	tracks->any_stale = false;
	VEC_FOREACH (track, tracks) {
		if (is_due(track, position))
			settle(tracks, track, batch);
		set_due(tracks, track, track->due);
		tracks->any_stale |= track->stale;
	}
}

static void touch(struct tracks *tracks, struct track *track)
{
	if (track != NULL && !track->touched) {
		track->touched = true;
		VEC_PUSH(&tracks->touched, track);
	}
}

static const struct layout *floor_of(const struct track *track)
{
	return track->layout_is_floor ? track->layout : &track->now->floor;
}

static const struct shape *latest_of(const struct track *track)
{
	return track->next ? track->next : track->now;
}

/* The message for a partitioned table gives its own identity, but the rows have that of their partitions. */
static void take_identity_of_partitions(struct layout *layout, const struct track *track)
{
	const struct table *table = track->now->table;
	layout->whole = table->whole_before && latest_of(track)->table->whole_before;
	for (size_t i = 0; i < layout->count; i++) {
		int column = table_find_column_id(table, layout->columns[i].attnum);
		layout->columns[i].in_key = column >= 0 && key_has(&table->identity, (size_t)column);
	}
}

static void plan_relation(struct tracks *tracks, struct track *track, struct layout *layout, uint32_t xid)
{
	if (track->next == NULL && !pg_config_matches(tracks->catalog->config, layout->schema, layout->name)) {
		tracks_lose(tracks, track, "it was renamed out of the job");
		return;
	}
	if (!layout->explained) {
		if (!layout_explain(
		        layout, track->planned ? track->planned : floor_of(track), latest_of(track), xid)) {
			tracks_lose(tracks, track,
			    "columns were dropped and added, and the log does not say which its rows have");
			return;
		}
		if (track->now->partitioned)
			take_identity_of_partitions(layout, track);
	}
	track->planned = layout;
}

/* | count:4 | options:1 | oid:4 ... | */
static void plan_truncate(struct tracks *tracks, const struct message *message)
{
	struct wire wire = message->body;
	for (wire_take(&wire, 5); wire.at < wire.end;) {
		struct track *track = tracks_find(tracks, (uint32_t)wire_number(&wire, 4));
		touch(tracks, track);
		if (track != NULL)
			track->truncated_by = message->xid;
	}
}

static void plan_message(struct tracks *tracks, struct message *message)
{
	if (message->kind == 'T')
		plan_truncate(tracks, message);
	if (message->kind != 'R' && message->leaf == 0 && !(tracks->any_stale && message->oid != 0))
		return;
	struct track *track = tracks_find(tracks, message->oid);
	if (track == NULL)
		return;
	if (message->kind == 'R' || message->leaf != 0 || track->stale)
		touch(tracks, track);
	if (message->kind == 'R')
		plan_relation(tracks, track, message->layout, message->xid);
	if (message->leaf != 0 && track->next != NULL && FIND_OID(&track->next->files, message->leaf) == NULL)
		tracks_lose(tracks, track, "a partition was detached or dropped");
}

/* A version that differs only in its note is worth an event if a restart could not work that out again. */
static bool is_news(const struct track *track, const struct shape *proposal, const struct segment *segment)
{
	const struct shape *now = track->now;
	if (proposal->outline != now->outline || shape_generates(proposal) != track->generates)
		return true;
	return !segment->is_rest && track->next != NULL && proposal->digest != now->digest &&
	    (proposal->files.count != now->files.count ||
	        (shape_judge(now, track->next, 0).reason != NULL &&
	            shape_judge(proposal, track->next, 0).reason == NULL));
}

static void propose(struct tracks *tracks, struct track *track, const struct segment *segment)
{
	struct step step = {
		.now = track->now,
		.next = latest_of(track),
		.layout = track->planned ? track->planned : track->layout,
		.floor = floor_of(track),
		.xid = segment->first->xid,
		.ahead = segment->ahead,
		.in_doubt =
		    track->next == NULL || shape_judge(track->now, track->next, track->truncated_by).reason != NULL,
		.forced_key = choice_key(&tracks->catalog->config->choice, track->now->table->path),
	};
	if ((track->due == 0 || track->next == NULL) &&
	    (step.layout == NULL || layout_is_of(step.layout, track->now)))
		return;
	struct shape *proposal = tracks->of_copy ? NULL : shape_between(&step);
	if (proposal == NULL)
		tracks_lose(tracks, track, "its key was changed, and the log's rows cannot be matched to it");
	else if (is_news(track, proposal, segment))
		track->proposal = proposal;
	else
		shape_unref(proposal);
}

struct track *tracks_plan(struct tracks *tracks, const struct segment *segment)
{
	struct track *moving = NULL;
	for (struct message *message = segment->first; message < segment->end; message++)
		plan_message(tracks, message);
	for (size_t i = 0; segment->ahead && !segment->is_rest && i < tracks->count; i++)
		if (tracks->items[i].due != 0)
			touch(tracks, &tracks->items[i]);
	VEC_FOREACH (touched, &tracks->touched) {
		struct track *track = *touched;
		if (track->lost == NULL)
			propose(tracks, track, segment);
		if (track->proposal != NULL)
			moving = track;
	}
	return moving;
}

void tracks_finish_plan(struct tracks *tracks, const struct segment *segment, struct batch *batch)
{
	VEC_FOREACH (touched, &tracks->touched) {
		struct track *track = *touched;
		if (track->proposal == NULL || batch != NULL)
			track->stale = false;
		if (track->proposal != NULL && batch != NULL) {
			batch_add_event(batch, TABLE_ALTERED, track->now->table, track->proposal->table, NULL);
			adopt(tracks, track, track->proposal);
			set_due(
			    tracks, track, MAX(MAX(track->due, latest_of(track)->seen_at), segment->commit + 2));
		} else {
			shape_unref(track->proposal);
		}
		track->touched = false;
		track->planned = NULL;
		track->proposal = NULL;
	}
	tracks->touched.count = 0;
}
