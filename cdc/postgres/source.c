#include "cdc/postgres/check.h"
#include "cdc/postgres/postgres.h"
#include "cdc/postgres/publication.h"
#include "cdc/postgres/snapshot.h"
#include "cdc/postgres/stream.h"
#include "lib/log.h"

enum { PATIENCE_MS = 60000 };

struct pg_source {
	struct source source;
	struct pg_config config;
	struct catalog catalog;
	struct hindsight hindsight;
	uint64_t head_generation; /* of the catalog, at the last head() */
	bool has_streamed;
};

static struct pg_source *pg_of(struct source *source)
{
	return container_of(source, struct pg_source, source);
}

static bool remove_all(struct source *source, struct error *err)
{
	struct catalog *catalog = &pg_of(source)->catalog;
	const char *name = catalog->config->slot;
	struct slot slot;
	struct sql *sql = catalog_poll(catalog, err) ? catalog_enter(catalog, err) : NULL;
	return sql != NULL &&
	    catalog_leave(catalog,
	        slot_read(sql, name, &slot, err) && (!slot.exists || slot.foreign || slot_drop(sql, name, err))) &&
	    publication_drop(catalog, err);
}

/* A job that only copies may never run again, so it leaves no slot to fill the disk. */
static void destroy(struct source *source)
{
	struct pg_source *pg = pg_of(source);
	struct error err;
	if (source->bounded && pg->has_streamed && !remove_all(source, &err))
		log_error(LEVEL_WARNING, &err);
	catalog_free(&pg->catalog);
	hindsight_free(&pg->hindsight);
	pg_config_free(&pg->config);
	free(pg);
}

static struct source *configure(
    const struct node *section, const struct settings *settings, const char *label, struct error *err)
{
	struct pg_source *pg = NEW(struct pg_source);
	if (!pg_config_read(&pg->config, section, settings, label, err)) {
		destroy(&pg->source);
		return NULL;
	}
	pg->catalog.config = &pg->config;
	pg->source = (struct source){
		.ops = &postgres_source,
		.skips_copy = pg->config.startup == STARTUP_LATEST || pg->config.startup == STARTUP_SLOT,
		.bounded = pg->config.startup == STARTUP_COPY_ONLY,
		.hides_ddl = !pg->config.schema_changes,
	};
	return &pg->source;
}

static bool describe(struct source *source, struct listing *listing, struct error *err)
{
	struct catalog *catalog = &pg_of(source)->catalog;
	struct sql *sql = catalog_poll(catalog, err) ? catalog_enter(catalog, err) : NULL;
	struct oids oids = { 0 };
	if (sql == NULL)
		return false;
	VEC_FOREACH (relation, &catalog->relations)
		if (relation->shape != NULL) {
			catalog_list(listing, relation->shape);
			VEC_PUSH(&oids, relation->oid);
		}
	catalog->described = catalog->generation;
	bool ok = read_counters(sql, listing, &oids, err);
	VEC_FREE(&oids);
	return catalog_leave(catalog, ok);
}

static bool check(struct source *source, struct errors *problems, struct error *err)
{
	return pg_check(&pg_of(source)->catalog, problems, err);
}

/*
 * The stream may have passed the log's end before the poll saw what happened there, so after any change the head
 * is a record written since. So it is, too, when the end is not flushed, for the server sends nothing that is not.
 */
static bool head(struct source *source, struct position *position, struct error *err)
{
	struct pg_source *pg = pg_of(source);
	struct catalog *catalog = &pg->catalog;
	struct history history;
	if (!catalog_poll(catalog, err))
		return false;
	uint64_t lsn = catalog->inserted, generation = catalog->generation;
	if ((lsn != catalog->flushed || generation != pg->head_generation) &&
	    !catalog_flush_log(catalog, &lsn, err))
		return false;
	struct sql *sql = catalog_enter(catalog, err);
	if (sql == NULL || !catalog_leave(catalog, history_read(sql, &history, err)))
		return false;
	pg->head_generation = generation;
	position_at(position, &history, lsn, clock_wall_ms());
	return true;
}

/* A slot that is older than its publication fails for good, so the publication comes first. */
static bool make_slot(struct pg_source *pg, struct sql *sql, struct position *start, struct error *err)
{
	struct catalog *catalog = &pg->catalog;
	const char *name = pg->config.slot;
	struct history history;
	struct slot slot;
	if (!catalog_poll(catalog, err) || !slot_read(sql, name, &slot, err) ||
	    (slot.foreign && !slot_is_usable(&slot, name, err)))
		return false;
	bool stays = slot.exists && !slot.lost && catalog->publication.oid != 0;
	if ((slot.exists && !stays && !slot_drop(sql, name, err)) ||
	    (catalog->publication.oid == 0 && !publication_create(catalog, err)))
		return false;
	if (pg->source.skips_copy && !(catalog_poll(catalog, err) && publication_add(catalog, NULL, err)))
		return false;
	if (stays && pg->config.startup != STARTUP_SLOT)
		return head(&pg->source, start, err);
	if ((!stays && !slot_create(sql, name, err)) || !slot_read(sql, name, &slot, err) ||
	    !history_read(sql, &history, err))
		return false;
	position_at(start, &history, slot.confirmed, stays ? 0 : clock_wall_ms());
	return true;
}

static bool begin(struct source *source, struct position *start, struct error *err)
{
	struct pg_source *pg = pg_of(source);
	struct sql *sql = pg_connect(&pg->config.address, POSTGRES_PLAIN, err);
	bool ok = sql != NULL && make_slot(pg, sql, start, err);
	if (!ok && sql != NULL && err->hint[0] == '\0' && err->class == ERROR_PERMANENT)
		error_hint(err,
		    "Run \"st-agent check JOB\", which names each wrong setting and missing grant with its cure.");
	sql_close(sql);
	return ok;
}

static bool has_publication(const struct pg_source *pg, struct error *err)
{
	if (pg->catalog.publication.oid != 0)
		return true;
	error_set(err, ERROR_PERMANENT, "publication \"%s\" is gone, and the slot cannot be read without it",
	    pg->config.publication);
	return error_hint(err, "Run \"st-agent resync JOB --all\" to copy every table again.");
}

/* The next run of a job that only copies makes a new slot, and so must copy every table again. */
static bool renew_slot(struct pg_source *pg, struct stream_start *start, struct position *fresh, struct error *err)
{
	struct slot slot;
	if (!slot_read(start->sql, start->slot, &slot, err) || (!slot.exists && !begin(&pg->source, fresh, err)))
		return false;
	start->all_lost = slot.exists ? NULL : "each run of this job copies it";
	return true;
}

static struct stream *stream_open(
    struct source *source, const struct position *from, const struct tables *tables, struct error *err)
{
	struct pg_source *pg = pg_of(source);
	struct stream_start start = {
		.sql = pg_connect(&pg->config.address, POSTGRES_REPLICATION, err),
		.slot = pg->config.slot,
		.tables = tables,
		.catalog = &pg->catalog,
		.hindsight = &pg->hindsight,
	};
	if (start.sql == NULL)
		return NULL;
	postgres_set_patience(start.sql, PATIENCE_MS);
	struct position fresh = { 0 };
	bool ok = (!source->bounded || renew_slot(pg, &start, &fresh, err)) && catalog_poll(&pg->catalog, err);
	from = fresh.text ? &fresh : from;
	ok = ok && slot_can_resume(start.sql, start.slot, from, &start.history, err) && has_publication(pg, err);
	start.from = position_lsn(from);
	start.from_ms = from->time_ms;
	position_free(&fresh);
	pg->has_streamed |= ok;
	if (ok)
		return pg_stream_open(&start, err);
	sql_close(start.sql);
	return NULL;
}

static bool contains(const struct position *outer, const struct position *inner)
{
	return position_lsn(outer) >= position_lsn(inner);
}

static struct snapshot *snapshot_open(
    struct source *source, const struct snapshot_request *request, struct error *err)
{
	return pg_snapshot_open(&pg_of(source)->catalog, request, err);
}

static bool measure(
    struct source *source, const struct position *position, int64_t *behind, int64_t *held, struct error *err)
{
	struct catalog *catalog = &pg_of(source)->catalog;
	struct arena arena = { 0 };
	struct sql_rows rows;
	struct slot slot;
	struct sql *sql = catalog_enter(catalog, err);
	bool ok = sql != NULL &&
	    catalog_leave(catalog,
	        slot_read(sql, catalog->config->slot, &slot, err) &&
	            sql_queryf(sql, &rows, &arena, err, "EXECUTE clock"));
	uint64_t end = ok ? cell_lsn(&rows, 0, 2) : 0, lsn = position ? position_lsn(position) : 0;
	*behind = end && lsn ? (int64_t)(end - MIN(lsn, end)) : -1;
	*held = end && slot.restart ? (int64_t)(end - MIN(slot.restart, end)) : -1;
	arena_free(&arena);
	return ok;
}

static bool parse_position(struct source *source, const char *text, struct position *position, struct error *err)
{
	struct catalog *catalog = &pg_of(source)->catalog;
	struct history history;
	uint64_t lsn;
	if (!lsn_parse(text, &lsn))
		return error_set(err, ERROR_JOB, "\"%s\" is no PostgreSQL log position, such as 0/16B3748", text);
	struct sql *sql = catalog_enter(catalog, err);
	if (sql == NULL || !catalog_leave(catalog, history_read(sql, &history, err)))
		return false;
	position_at(position, &history, lsn, 0);
	return true;
}

static void disconnect(struct source *source)
{
	catalog_disconnect(&pg_of(source)->catalog);
}

const struct source_ops postgres_source = {
	.name = "Postgres-CDC",
	.flink_type = "postgres",
	.options = pg_options,
	.flink_options = pg_flink_options,
	.configure = configure,
	.describe = describe,
	.stream_open = stream_open,
	.destroy = destroy,
	.check = check,
	.begin = begin,
	.head = head,
	.contains = contains,
	.snapshot_open = snapshot_open,
	.measure = measure,
	.parse_position = parse_position,
	.remove = remove_all,
	.disconnect = disconnect,
};
