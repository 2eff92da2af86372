/* A snapshot's life: the publication, the temporary slot, the tables and their parts. */
#include "cdc/postgres/snapshot_private.h"

#include "cdc/postgres/publication.h"
#include "cdc/postgres/stream.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	LARGE_PAGES = 32768, /* 256 MB: below this, one load that freezes its rows beats two that cannot */
	PART_PAGES = 8192,   /* what an interrupted copy loses at the most */
	MOST_PARTS = 1000,
	SIZES_AT_ONCE = 2000,
};

/* No stream may be open to do this, and a first copy can take hours. */
static void watch(void *arg)
{
	struct error err;
	do
		publication_watch(arg, NULL, &err);
	while (task_sleep(1000, &err));
}

static struct stream *snapshot_follow(struct snapshot *base, struct error *err)
{
	struct pg_snapshot *pg = container_of(base, struct pg_snapshot, snapshot);
	struct tables tables = { 0 };
	pg_readers_end(pg);
	if (!catalog_poll(pg->catalog, err))
		return NULL;
	VEC_FOREACH (listed, &base->tables)
		if (listed->problem == NULL)
			VEC_PUSH(&tables, listed->table);
	struct stream_start start = { pg->exporter, pg->slot, pg->history, pg->position, pg->time_ms, &tables,
		pg->catalog, NULL, NULL };
	pg->exporter = NULL;
	struct stream *stream = pg_stream_open(&start, err);
	VEC_FREE(&tables);
	return stream;
}

static void snapshot_close(struct snapshot *base)
{
	struct pg_snapshot *pg = container_of(base, struct pg_snapshot, snapshot);
	task_stop(&pg->watcher);
	pg_readers_end(pg);
	sql_close(pg->exporter);
	catalog_free(&pg->then);
	listing_free(&base->tables);
	position_free(&base->exact);
	VEC_FREE(&base->parts);
	VEC_FREE(&pg->shares);
	arena_free(&pg->arena);
	free(pg);
}

/* The snapshot's name holds until the next command on this connection. */
static bool export_snapshot(struct pg_snapshot *pg, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	snprintf(pg->slot, sizeof pg->slot, "st_agent_copy_%u_%" PRId64, (unsigned)postgres_pid(pg->exporter),
	    clock_wall_ms());
	bool ok = sql_queryf(pg->exporter, &rows, &arena, err,
	    "CREATE_REPLICATION_SLOT %s TEMPORARY LOGICAL pgoutput (SNAPSHOT 'export')", pg->slot);
	if (ok) {
		pg->position = cell_lsn(&rows, 0, 1);
		pg->time_ms = clock_wall_ms();
		snprintf(pg->name, sizeof pg->name, "%s", sql_cell(&rows, 0, 2));
	}
	arena_free(&arena);
	if (!ok && strcmp(pg->exporter->sqlstate, "53400") == 0) { /* no slot is free */
		err->class = ERROR_PERMANENT;
		error_hint(
		    err, "Drop a slot that is not needed, or raise max_replication_slots and restart the source.");
	}
	return ok || error_prefix(err, "cannot create a temporary replication slot for a copy");
}

/* relpages is only as fresh as the last VACUUM or ANALYZE. It stands if someone's lock is in the way. */
static void measure(struct pg_snapshot *pg, struct sql *sql)
{
	struct arena arena = { 0 };
	struct oids oids = { 0 };
	struct sql_rows rows;
	struct error ignored;
	VEC_FOREACH (relation, &pg->then.relations)
		if (relation->shape != NULL && !relation->shape->partitioned && oids.count < SIZES_AT_ONCE)
			VEC_PUSH(&oids, relation->oid);
	if (sql_queryf(sql, &rows, &arena, &ignored,
	        "SET LOCAL lock_timeout = 100; SELECT oid, pg_relation_size(oid) / "
	        "current_setting('block_size')::int,"
	        " pg_stat_get_live_tuples(oid) FROM unnest(%s) oid",
	        oids_literal(&arena, &oids)))
		for (size_t row = 0; row < rows.count; row++) {
			struct shape *shape = catalog_find(&pg->then, cell_oid(&rows, row, 0));
			shape->pages = cell_int(&rows, row, 1);
			shape->rows = MAX(shape->rows, cell_int(&rows, row, 2));
		}
	VEC_FREE(&oids);
	arena_free(&arena);
}

static bool read_tables(struct pg_snapshot *pg, const struct map *wanted, struct error *err)
{
	struct sql *sql = pg->readers[0].sql;
	if (!sql_runf(sql, err, BEGIN_AT, pg->name) || !catalog_read(&pg->then, sql, wanted, err) ||
	    !sql_run(sql, SLICE("COMMIT"), err))
		return false;
	measure(pg, sql);
	return true;
}

/* What counts is the poll before the slot was made: a table published after that may have changes missing. */
static void list_table(struct pg_snapshot *pg, const struct shape *shape, const struct oids *published)
{
	struct listing *tables = &pg->snapshot.tables;
	catalog_list(tables, shape);
	struct listed_table *listed = &tables->items[tables->count - 1];
	if (listed->problem != NULL || FIND_OID(published, shape->membership) != NULL)
		return;
	listed->problem = NEW(struct error);
	error_set(listed->problem, ERROR_AGAIN, "the table could not be published yet");
}

/* A range is FIRST..END, in pages. An update can move a row to any other page. */
static void add_part(struct pg_snapshot *pg, struct table *table, struct share share, int64_t rows, bool whole)
{
	const char *range =
	    whole ? NULL : arena_printf(&pg->arena, "%" PRId64 "..%" PRId64, share.first_page, share.end_page);
	VEC_PUSH(&pg->snapshot.parts, (struct snapshot_part){ table, rows, .range = range });
	VEC_PUSH(&pg->shares, share);
}

static void add_ranges(
    struct pg_snapshot *pg, const struct shape *shape, struct table *table, const struct names *ranges)
{
	for (size_t i = 0; i < ranges->count; i++) {
		char *dots;
		struct share share = { shape, .first_page = strtoll(ranges->items[i], &dots, 10) };
		share.end_page = strtoll(dots + strspn(dots, "."), NULL, 10);
		add_part(pg, table, share, shape->rows / (int64_t)ranges->count, false);
	}
}

/* A table is split if it is long in copying, or would keep one reader busy after the others have ended. */
static void add_parts(struct pg_snapshot *pg, const struct shape *shape, struct table *table, int64_t all_pages)
{
	int64_t readers = (int64_t)pg->snapshot.readers;
	bool splits = shape->pages >= LARGE_PAGES ||
	    (shape->pages >= PART_PAGES && shape->pages / 3 * 2 > all_pages / readers);
	int64_t count = splits ? (MIN(shape->pages / PART_PAGES, (int64_t)MOST_PARTS) / readers + 1) * readers : 1;
	int64_t pages = shape->pages / (int64_t)MAX(shape->files.count - shape->partitioned, (size_t)1);
	count = MAX(MIN(count, pages), 1);
	for (int64_t i = 0; i < count; i++) {
		struct share share = { shape, pages * i / count,
			.end_page = i + 1 < count ? pages * (i + 1) / count : 0 };
		add_part(pg, table, share, shape->rows / count, count == 1);
	}
}

static int larger_first(const void *a, const void *b)
{
	const struct shape *left = *(const struct shape *const *)a, *right = *(const struct shape *const *)b;
	return left->pages != right->pages ? (left->pages < right->pages ? 1 : -1)
	                                   : oid_compare(&left->oid, &right->oid);
}

static void share_out(struct pg_snapshot *pg, const struct oids *published, const struct map *resumed)
{
	VEC(const struct shape *) shapes = { 0 };
	int64_t all_pages = 0;
	VEC_FOREACH (relation, &pg->then.relations)
		if (relation->shape != NULL) {
			VEC_PUSH(&shapes, relation->shape);
			all_pages += relation->shape->pages;
		}
	if (shapes.count > 0)
		qsort(shapes.items, shapes.count, sizeof(struct shape *), larger_first);
	for (size_t i = 0; i < shapes.count; i++) {
		const struct shape *shape = shapes.items[i];
		list_table(pg, shape, published);
		const struct listed_table *listed = &pg->snapshot.tables.items[i];
		const struct names *ranges = map_get(resumed, listed->table->path);
		if (listed->problem == NULL && ranges != NULL)
			add_ranges(pg, shape, listed->table, ranges);
		else if (listed->problem == NULL)
			add_parts(pg, shape, listed->table, all_pages);
	}
	VEC_FREE(&shapes);
}

struct opening {
	struct pg_snapshot *pg;
	struct map paths;
	struct oids published;
};

static bool publish(struct opening *opening, struct error *err)
{
	struct catalog *catalog = opening->pg->catalog;
	struct oids *published = &opening->published;
	if (!catalog_poll(catalog, err) || !publication_add(catalog, &opening->paths, err) ||
	    !catalog_poll(catalog, err))
		return false;
	VEC_FOREACH (relation, &catalog->relations)
		if (relation->shape != NULL && relation->shape->membership != 0)
			VEC_PUSH(published, relation->shape->membership);
	if (published->count > 0)
		qsort(published->items, published->count, sizeof *published->items, oid_compare);
	opening->pg->watcher = task_start(watch, catalog);
	return true;
}

/* What has to come before the snapshot, and can be done at once. The readers' logins follow in their order. */
enum { CHORE_PUBLISH, CHORE_EXPORTER, CHORE_READERS };

static bool do_chore(void *arg, size_t chore, struct error *err)
{
	struct opening *opening = arg;
	struct pg_snapshot *pg = opening->pg;
	if (chore == CHORE_PUBLISH)
		return publish(opening, err);
	if (chore >= CHORE_READERS)
		return pg_readers_connect(pg, &pg->readers[chore - CHORE_READERS], err);
	pg->exporter = pg_connect(&pg->catalog->config->address, POSTGRES_REPLICATION, err);
	return pg->exporter != NULL && history_read(pg->exporter, &pg->history, err);
}

struct snapshot *pg_snapshot_open(
    struct catalog *catalog, const struct snapshot_request *request, struct error *err)
{
	static const struct snapshot_ops ops = { pg_readers_read, pg_readers_fetch, snapshot_follow,
		snapshot_close };
	struct pg_snapshot *pg = NEW(struct pg_snapshot);
	struct opening opening = { .pg = pg };
	pg->snapshot = (struct snapshot){ .ops = &ops,
		.readers = MIN(MAX(request->readers, (size_t)1), (size_t)SNAPSHOT_MAX_READERS) };
	pg->catalog = catalog;
	pg->then.config = catalog->config;
	VEC_FOREACH (table, request->tables)
		map_put(&opening.paths, (*table)->path, *table);
	size_t logins = MIN(pg->snapshot.readers, MAX(request->tables->count, (size_t)1));
	bool ok = task_crew(CHORE_READERS + logins, do_chore, &opening, err) && export_snapshot(pg, err) &&
	    read_tables(pg, &opening.paths, err);
	if (ok) {
		position_at(&pg->snapshot.exact, &pg->history, pg->position, pg->time_ms);
		share_out(pg, &opening.published, &request->ranges);
		pg->guard = task_start(pg_readers_guard, pg);
	}
	map_free(&opening.paths, NULL);
	VEC_FREE(&opening.published);
	if (!ok)
		snapshot_close(&pg->snapshot);
	return ok ? &pg->snapshot : NULL;
}
