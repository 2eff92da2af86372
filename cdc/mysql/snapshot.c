#include "cdc/mysql/snapshot.h"

#include "cdc/mysql/check.h"
#include "cdc/mysql/describe.h"
#include "cdc/mysql/key_range.h"
#include "lib/task.h"

/* A part is what an interrupted copy loses at the most. */
enum { FEWEST_ROWS_TO_SPLIT = 200000, PART_ROWS = 200000, MOST_PARTS = 1000 };

static struct window window_of_table(void *arg, const struct table *table, struct coordinate at UNUSED)
{
	const struct copied_table *copied = map_get(&((struct mysql_snapshot *)arg)->copied, table->path);
	struct coordinate never = { UINT64_MAX, 0 };
	return copied->has_window ? copied->window : (struct window){ never, never };
}

static void end_reading(struct mysql_snapshot *snapshot)
{
	task_stop(&snapshot->watcher);
	for (size_t i = 0; i < COUNT(snapshot->readers); i++)
		copy_reader_close(&snapshot->readers[i]);
}

static struct stream *snapshot_follow(struct snapshot *base, struct error *err)
{
	struct mysql_snapshot *snapshot = container_of(base, struct mysql_snapshot, snapshot);
	struct place head = { 0 };
	end_reading(snapshot);
	bool ok = server_head(&snapshot->server, snapshot->control, false, &head, err);
	if (ok)
		place_save(&base->exact, &head, NULL);
	place_free(&head);
	struct copy_windows windows = { window_of_table, snapshot };
	return ok ? mysql_stream_open(
	                snapshot->home, &snapshot->start, snapshot->databases, &snapshot->tables, &windows, err)
	          : NULL;
}

static void snapshot_close(struct snapshot *base)
{
	struct mysql_snapshot *snapshot = container_of(base, struct mysql_snapshot, snapshot);
	end_reading(snapshot);
	sql_close(snapshot->control);
	listing_free(&base->tables);
	VEC_FREE(&base->parts);
	position_free(&base->exact);
	tables_free(&snapshot->tables);
	map_free(&snapshot->copied, NULL);
	VEC_FREE(&snapshot->parts);
	place_free(&snapshot->start);
	server_free(&snapshot->server);
	arena_free(&snapshot->arena);
	free(snapshot);
}

static void add_copied(struct mysql_snapshot *snapshot, struct table *table)
{
	struct arena scratch = { 0 }, *arena = &snapshot->arena;
	struct copied_table *copied = ARENA_NEW(arena, struct copied_table, 1);
	copied->table = table;
	copied->name = quoted_table_name(arena, (struct table_name){ table->database, table->name });
	copied->has_snapshots = definition_is_transactional(definition_load(table, &scratch));
	copied->select = snapshot_select(table, copied->name, copied->has_snapshots, arena);
	snapshot->buffers_results |= !copied->has_snapshots;
	map_put(&snapshot->copied, table->path, copied);
	VEC_PUSH(&snapshot->tables, table_ref(table));
	arena_free(&scratch);
}

/* The sink carries a cascade on from a table to its children, so they must agree on whether it has happened. */
static void join_cascades(struct mysql_snapshot *snapshot, struct copied_table *child)
{
	for (size_t i = 0; i < child->table->foreign_key_count; i++) {
		struct copied_table *parent = map_get(&snapshot->copied, child->table->foreign_keys[i].parent);
		if (parent != NULL && parent != child && parent->table->foreign_key_count > 0)
			parent->is_joint = child->is_joint = true;
	}
}

static void add_part(struct mysql_snapshot *snapshot, struct copied_table *copied, const char *range,
    const char *where, int64_t rows)
{
	VEC_PUSH(&snapshot->parts, (struct copied_part){ copied, where });
	VEC_PUSH(&snapshot->snapshot.parts, (struct snapshot_part){ copied->table, rows, .range = range });
}

static const char *first_key_column(struct arena *arena, const struct table *table)
{
	return sql_name(arena, ENGINE_MYSQL, table->columns[table->identity.columns[0]].name);
}

/* A range that makes no sense belongs to an earlier shape of the table, whose copy the agent voids. */
static void add_ranges(
    struct mysql_snapshot *snapshot, struct copied_table *copied, const struct names *ranges, int64_t rows)
{
	struct arena *arena = &snapshot->arena;
	for (size_t i = 0; i < ranges->count && key_range_fits(copied->table); i++) {
		const char *condition =
		    key_range_condition(ranges->items[i], first_key_column(arena, copied->table), arena);
		if (condition != NULL)
			add_part(snapshot, copied, arena_strdup(arena, ranges->items[i]),
			    arena_printf(arena, " WHERE %s", condition), rows / (int64_t)ranges->count);
	}
	/* One with nothing left to read needs a window all the same. */
	copied->is_joint |= ranges->count != 1;
}

static bool split_table(
    struct mysql_snapshot *snapshot, struct copied_table *copied, int64_t rows, struct error *err)
{
	struct arena *arena = &snapshot->arena;
	const char *key = first_key_column(arena, copied->table);
	size_t readers = snapshot->snapshot.readers,
	       rounds = MIN((size_t)rows / PART_ROWS, (size_t)MOST_PARTS) / readers + 1;
	struct sql_rows bounds;
	if (!sql_queryf(snapshot->control, &bounds, arena, err, "SELECT MIN(%s), MAX(%s) FROM %s", key, key,
	        copied->name) &&
	    err->class != ERROR_PERMANENT)
		return false;
	bool known = bounds.count == 1 && sql_cell(&bounds, 0, 0) != NULL;
	struct names ranges = key_ranges(copied->table, known ? bounds.cells[0] : SLICE(""),
	    known ? bounds.cells[1] : SLICE(""), rounds * readers, arena);
	add_ranges(snapshot, copied, &ranges, rows);
	return true;
}

/* A table is split if it is long in copying, or would keep one reader busy after the others have ended. */
static bool is_worth_splitting(
    const struct mysql_snapshot *snapshot, const struct copied_table *copied, int64_t rows, int64_t all_rows)
{
	const struct table *table = copied->table;
	bool stands_out =
	    rows >= FEWEST_ROWS_TO_SPLIT && rows / 3 * 2 > all_rows / (int64_t)snapshot->snapshot.readers;
	return (stands_out || rows >= 4 * PART_ROWS) && copied->has_snapshots && table->primary_key.count > 0 &&
	    key_range_fits(table) && choice_key(&snapshot->home->config.choice, table->path) == NULL;
}

static bool plan_parts(struct mysql_snapshot *snapshot, const struct map *resumed, struct error *err)
{
	struct snapshot *base = &snapshot->snapshot;
	int64_t all_rows = 0;
	VEC_FOREACH (listed, &base->tables) {
		if (listed->problem == NULL)
			add_copied(snapshot, listed->table);
		all_rows += listed->problem == NULL ? listed->rows : 0;
	}
	VEC_FOREACH (listed, &base->tables) {
		struct copied_table *copied =
		    listed->problem ? NULL : map_get(&snapshot->copied, listed->table->path);
		if (copied == NULL)
			continue;
		join_cascades(snapshot, copied);
		const struct names *ranges = map_get(resumed, listed->table->path);
		if (ranges != NULL)
			add_ranges(snapshot, copied, ranges, listed->rows);
		else if (!is_worth_splitting(snapshot, copied, listed->rows, all_rows))
			add_part(snapshot, copied, NULL, "", listed->rows);
		else if (!split_table(snapshot, copied, listed->rows, err))
			return false;
	}
	VEC_FOREACH (part, &snapshot->parts)
		snapshot->joint_parts_left += part->table->is_joint;
	base->readers = MAX(MIN(base->readers, base->parts.count), (size_t)1);
	return true;
}

static bool note_databases(struct mysql_snapshot *snapshot, struct error *err)
{
	struct databases databases = { 0 };
	struct position position = { 0 };
	bool ok = databases_query(&databases, snapshot->control, snapshot->home->config.address.database, err);
	place_save(&position, &snapshot->start, databases_save(&databases));
	snapshot->databases = arena_strdup(&snapshot->arena, position.note);
	position_free(&position);
	databases_free(&databases);
	return ok;
}

struct snapshot *mysql_snapshot_open(
    struct stream_home *home, const struct snapshot_request *request, struct error *err)
{
	static const struct snapshot_ops ops = {
		.read = snapshot_read_part, .follow = snapshot_follow, .close = snapshot_close
	};
	struct mysql_snapshot *snapshot = NEW(struct mysql_snapshot);
	struct server *server = &snapshot->server;
	struct table_rules rules = mysql_config_rules(&home->config, server);
	snapshot->snapshot = (struct snapshot){ .ops = &ops,
		.readers = MIN(MAX(request->readers, (size_t)1), (size_t)SNAPSHOT_MAX_READERS) };
	snapshot->home = home;
	struct sql *sql = snapshot->control = server_connect(&home->config.address, SNAPSHOT_PATIENCE_S, err);
	if (sql == NULL || !server_load(server, sql, err) || !check_settings_hold(server, err) ||
	    !server_head(server, sql, true, &snapshot->start, err) || !note_databases(snapshot, err) ||
	    !mysql_describe(sql, &rules, request->tables, &snapshot->snapshot.tables, err) ||
	    !plan_parts(snapshot, &request->ranges, err) || !snapshot_begin_readers(snapshot, err)) {
		snapshot_close(&snapshot->snapshot);
		return NULL;
	}
	snapshot->watcher = task_start(snapshot_watch, snapshot);
	return &snapshot->snapshot;
}
