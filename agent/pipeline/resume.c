#include "agent/pipeline/resume.h"

#include "lib/json.h"
#include "lib/log.h"

#include <inttypes.h>

/* A smaller table is read again more cheaply than its record is kept. */
enum { FEWEST_ROWS_TO_SAVE = 10000 };

static const char *part_id(struct arena *arena, const char *path, const char *range)
{
	return marks_record_id(arena, "part", arena_printf(arena, "%s\n%s", path, range));
}

static struct saved_load *saved_load_new(
    struct session *session, struct outlet *outlet, const char *path, size_t ranges)
{
	struct saved_load *load = NEW(struct saved_load);
	load->outlet = outlet;
	load->path = arena_strdup(&load->arena, path);
	load->ranges.items = ARENA_NEW(&load->arena, const char *, ranges);
	load->missing.items = ARENA_NEW(&load->arena, const char *, ranges);
	saved_load_free(map_put(&session->loads, path, load));
	return load;
}

void saved_load_free(void *arg)
{
	struct saved_load *load = arg;
	if (load == NULL)
		return;
	position_free(&load->since);
	arena_free(&load->arena);
	free(load);
}

static void restore_load(
    struct session *session, struct outlet *outlet, const struct node *record, const struct map *records)
{
	const struct node *ranges = node_get(record, "ranges");
	if (ranges == NULL || node_text(record, "table") == NULL ||
	    node_text(node_get(record, "since"), "position") == NULL)
		return;
	struct saved_load *load = saved_load_new(session, outlet, node_text(record, "table"), ranges->count);
	struct arena *arena = &load->arena;
	load->digest = arena_strdup(arena, node_text(record, "digest"));
	load->note = arena_strdup(arena, node_text(record, "note"));
	load->stage = (enum load_stage)node_int(record, "stage");
	load->rows = ranges->count ? 0 : node_int(record, "rows");
	load->is_resumed = true;
	position_load(&load->since, node_get(record, "since"));
	for (size_t i = 0; i < ranges->count; i++) {
		const char *range = arena_strdup(arena, ranges->items[i]->text ? ranges->items[i]->text : "");
		const char *rows = map_get(records, part_id(arena, load->path, range));
		load->ranges.items[load->ranges.count++] = range;
		if (rows == NULL)
			load->missing.items[load->missing.count++] = range;
		else
			load->rows += strtoll(rows, NULL, 10);
	}
}

void resume_restore(struct session *session, struct outlet *outlet, const struct map *records)
{
	MAP_FOREACH (it, records) {
		struct arena arena = { 0 };
		struct error damaged;
		if (strncmp(it.key, "load:", 5) == 0)
			restore_load(
			    session, outlet, json_parse(&arena, slice_of(it.value), NULL, &damaged), records);
		arena_free(&arena);
	}
}

bool resume_forget(struct session *session, const struct map *kept, struct error *err)
{
	struct desk spare = { .mirror = &session->mirror };
	struct desk *desk = session->pump.stream == NULL ? &session->desk : &spare;
	bool ok = true;
	for (size_t i = 0; ok && session->loads.entries != NULL && i < session->outlets.all.count; i++) {
		struct outlet *outlet = session->outlets.all.items[i];
		struct arena arena = { 0 };
		VEC(struct mark) deletions = { 0 };
		MAP_FOREACH (it, &session->loads) {
			struct saved_load *load = it.value;
			if (load->outlet != outlet || (kept != NULL && map_get(kept, it.key) != NULL))
				continue;
			VEC_PUSH(&deletions, (struct mark){ marks_record_id(&arena, "load", load->path), NULL });
			for (size_t r = 0; r < load->ranges.count; r++)
				VEC_PUSH(&deletions,
				    (struct mark){ part_id(&arena, load->path, load->ranges.items[r]), NULL });
			saved_load_free(map_remove(&session->loads, load->path));
		}
		ok =
		    deletions.count == 0 || desk_commit_outlet(desk, outlet, deletions.items, deletions.count, err);
		VEC_FREE(&deletions);
		arena_free(&arena);
	}
	desk_close(&spare);
	return ok;
}

/* Rows must reach the target as they are, for their changes to be repeated there. */
static bool can_resume(const struct feed *feed)
{
	const struct lane *lane = feed_plain_lane(feed);
	return lane != NULL && map_count(&lane->target->feeders) == 1 && !(lane->target->load_flags & LOAD_ADDS) &&
	    lane->target->sink->proto->ops->load_resume != NULL;
}

static const char *digest_of(struct arena *arena, const struct feed *feed)
{
	const char *definition = json_text(arena, table_save(arena, feed->table));
	return marks_record_id(arena, "table", arena_printf(arena, "%s\n%s", feed->lanes.items[0].key, definition));
}

bool resume_adopt(struct copy *copy, struct feed *feed, struct error *err)
{
	struct saved_load *load = map_get(&copy->session->loads, feed->table->path);
	if (load == NULL)
		return true;
	if (!can_resume(feed) || !text_equal(load->digest, digest_of(&load->arena, feed)))
		return error_set(
		    err, ERROR_AGAIN, "the table or its target has changed since its copy was interrupted");
	log_info(
	    "copy resumed table=%s rows=%" PRId64 " parts_left=%zu", load->path, load->rows, load->missing.count);
	feed->report->rows = load->rows;
	feed->load = load;
	return true;
}

static struct saved_load *start_saving(struct copy *copy, const struct feed *feed)
{
	const struct lane *lane = &feed->lanes.items[0];
	struct saved_load *load =
	    saved_load_new(copy->session, lane->outlet, feed->table->path, lane->target->parts_left);
	load->digest = digest_of(&load->arena, feed);
	position_set(&load->since, &copy->since);
	VEC_FOREACH (part, &copy->snapshot->parts)
		if (lane->target->parts_left > 0 && part->table == feed->table)
			load->ranges.items[load->ranges.count++] = arena_strdup(&load->arena, part->range);
	return load;
}

static struct node *save_load(struct arena *arena, const struct saved_load *load, const struct feed *feed)
{
	struct node *saved = node_new(arena, NODE_OBJECT);
	node_add_text(arena, saved, "table", load->path);
	node_add_text(arena, saved, "digest", load->digest);
	node_add_text(arena, saved, "note", feed->lanes.items[0].target->sink->note);
	node_add_int(arena, saved, "stage", load->stage);
	node_add_int(arena, saved, "rows", feed->report->rows);
	node_add(arena, saved, "since", position_save(arena, &load->since));
	struct node *ranges = node_add(arena, saved, "ranges", node_new(arena, NODE_LIST));
	for (size_t i = 0; i < load->ranges.count; i++)
		node_add_text(arena, ranges, NULL, load->ranges.items[i]);
	return saved;
}

bool resume_commit_stage(
    struct copy *copy, struct desk *desk, struct feed *feed, enum load_stage stage, struct error *err)
{
	if (feed->load == NULL && can_resume(feed)) {
		size_t parts = feed->lanes.items[0].target->parts_left;
		/* A sink may commit half a part, and a bag could not tell those rows from the same ones read again.
		 */
		bool has_key = feed->table->identity.count > 0;
		if (stage == LOAD_FILLING ? parts > 1 && has_key : feed->report->rows >= FEWEST_ROWS_TO_SAVE)
			feed->load = start_saving(copy, feed);
	}
	if (feed->load == NULL)
		return desk_commit(desk, err);
	struct arena arena = { 0 };
	feed->load->stage = stage;
	const struct mark record = { marks_record_id(&arena, "load", feed->load->path),
		json_text(&arena, save_load(&arena, feed->load, feed)) };
	bool ok = desk_commit_outlet(desk, feed->load->outlet, &record, 1, err);
	arena_free(&arena);
	return ok;
}

bool resume_commit_part(struct desk *desk, struct feed *feed, const char *range, int64_t rows, struct error *err)
{
	if (feed->load == NULL)
		return desk_commit(desk, err);
	struct arena arena = { 0 };
	const struct mark record = { part_id(&arena, feed->load->path, range),
		arena_printf(&arena, "%" PRId64, rows) };
	bool ok = desk_commit_outlet(desk, feed->load->outlet, &record, 1, err);
	arena_free(&arena);
	return ok;
}
