#include "cdc/postgres/catalog.h"

enum { PATIENCE_MS = 60000, OLDEST_VERSION = 150000 };

#define CLOCK_COLUMNS \
	"pg_current_snapshot(), CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn() END," \
	" CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_flush_lsn() END"
#define STAMP(from) "(SELECT coalesce(sum(hashtext(xmin::text)), 0) FROM " from ")"

enum {
	H_SNAPSHOT,
	H_INSERTED,
	H_FLUSHED,
	H_LABELS,
	H_TYPES,
	H_RIGHTS,
	H_PUBLICATION,
	H_OURS,
	H_ALL_TABLES,
	H_ALL_ACTIONS,
	H_VIA_ROOT
};

#define HEAD_QUERY \
	"SELECT " CLOCK_COLUMNS ", " STAMP("pg_enum") "," STAMP( \
	    "pg_type WHERE oid >= 16384 AND typrelid = 0 AND " \
	    "typelem = 0") " + " STAMP("pg_class WHERE oid " \
	                               ">= 16384 AND relkind " \
	                               "= 'c'") " + " STAMP("pg_attribute WHERE attrelid = ANY (ARRAY(SELECT oid " \
	                                                    "FROM pg_class WHERE oid >= 16384 AND relkind = " \
	                                                    "'c'))") "," \
	                                                             " hashtextextended(concat_ws(' ', p.xmin, " \
	                                                             "d.description, " STAMP("pg_auth_members") ", " STAMP("pg_namespace WHERE nspname !~ '^pg_'") ", " STAMP( \
	                                                                 "pg_" \
	                                                                 "public" \
	                                                                 "ation_" \
	                                                                 "namesp" \
	                                                                 "ace") "," \
	                                                                        "  (SELECT rolsuper OR " \
	                                                                        "rolbypassrls FROM pg_roles " \
	                                                                        "WHERE rolname = current_user)), " \
	                                                                        "0)," \
	                                                                        " p.oid, d.description = " \
	                                                                        "'" PUBLICATION_MARK \
	                                                                        "' AND pg_has_role(p.pubowner, " \
	                                                                        "'USAGE'), p.puballtables," \
	                                                                        " p.pubinsert AND p.pubupdate " \
	                                                                        "AND p.pubdelete AND " \
	                                                                        "p.pubtruncate, p.pubviaroot" \
	                                                                        " FROM (SELECT) one LEFT JOIN " \
	                                                                        "pg_publication p ON p.pubname = " \
	                                                                        "$1 LEFT JOIN pg_description d" \
	                                                                        "  ON d.objoid = p.oid AND " \
	                                                                        "d.classoid = " \
	                                                                        "'pg_publication'::regclass"

enum { L_OID, L_SCHEMA, L_NAME, L_PARENT, L_STAMP, L_PUBLISHED };

#define LIST_QUERY(test) \
	"SELECT rel, max(schema), max(name), max(parent), sum(hashtext(xmin::text)), bool_or(published) FROM (" \
	" SELECT oid, xmin, (SELECT nspname::text FROM pg_namespace WHERE oid = relnamespace), relname::text, " \
	"0::oid, false" \
	"  FROM pg_class WHERE oid " test " AND relpersistence <> 't'" \
	"  AND (relkind IN ('r', 'p') OR relkind = 'f' AND relispartition)" \
	" UNION ALL SELECT attrelid, xmin, NULL, NULL, 0, false FROM pg_attribute WHERE attrelid " test \
	" AND attnum > 0" \
	" UNION ALL SELECT indrelid, unnest(ARRAY[xmin, (SELECT xmin FROM pg_class WHERE oid = indexrelid)])," \
	"  NULL, NULL, 0, false FROM pg_index WHERE indrelid " test \
	" UNION ALL SELECT adrelid, xmin, NULL, NULL, 0, false FROM pg_attrdef WHERE adrelid " test \
	" UNION ALL SELECT objoid, xmin, NULL, NULL, 0, false FROM pg_description WHERE objoid " test \
	" UNION ALL SELECT inhrelid, xmin, NULL, NULL, CASE WHEN (SELECT relispartition FROM pg_class" \
	"  WHERE oid = inhrelid) THEN inhparent ELSE 0 END, false FROM pg_inherits WHERE inhrelid " test \
	" UNION ALL SELECT prrelid, xmin, NULL, NULL, 0, true FROM pg_publication_rel WHERE prrelid " test \
	" AND prpubid = $1" \
	") parts (rel, xmin, schema, name, parent, published) GROUP BY rel HAVING max(schema) IS NOT NULL ORDER " \
	"BY rel"

static bool prepare(struct sql *sql, struct error *err)
{
	if (sql->version < OLDEST_VERSION)
		return error_set(err, ERROR_PERMANENT, "the source is PostgreSQL %d, and 15 or later is needed",
		    sql->version / 10000);
	return sql_run(sql,
	    SLICE("SET max_parallel_workers_per_gather = 0;"
	          "PREPARE clock AS SELECT " CLOCK_COLUMNS ";"
	          "PREPARE labels AS SELECT " CLOCK_COLUMNS ", " STAMP(
	              "pg_enum") ";"
	                         "PREPARE head (name) AS " HEAD_QUERY ";"
	                         "PREPARE every_table (oid) AS " LIST_QUERY(
	                             ">= 16384") ";"
	                                         "PREPARE some_tables (oid, oid[]) AS " LIST_QUERY("= ANY ($2)")),
	    err);
}

static void relations_free(struct relations *relations)
{
	VEC_FOREACH (relation, relations)
		shape_unref(relation->shape);
	arena_free(&relations->arena);
}

void catalog_disconnect(struct catalog *catalog)
{
	if (catalog->busy)
		return;
	sql_close(catalog->sql);
	catalog->sql = NULL;
	/* Another server may answer next, with other tables under the same transaction ids. */
	free(catalog->snapshot);
	catalog->snapshot = NULL;
}

void catalog_free(struct catalog *catalog)
{
	catalog_disconnect(catalog);
	relations_free(&catalog->relations);
}

bool catalog_leave(struct catalog *catalog, bool ok)
{
	catalog->busy = false;
	condition_signal(&catalog->turn);
	if (!ok)
		catalog_disconnect(catalog);
	return ok;
}

struct sql *catalog_enter(struct catalog *catalog, struct error *err)
{
	while (catalog->busy)
		if (!condition_wait(&catalog->turn, FOREVER, err))
			return NULL;
	catalog->busy = true;
	if (catalog->sql != NULL)
		return catalog->sql;
	catalog->sql = pg_connect(&catalog->config->address, POSTGRES_PLAIN, err);
	if (catalog->sql != NULL)
		postgres_set_patience(catalog->sql, PATIENCE_MS);
	if (catalog->sql == NULL || !prepare(catalog->sql, err))
		catalog_leave(catalog, false);
	return catalog->sql;
}

struct shape *catalog_find(const struct catalog *catalog, uint32_t oid)
{
	const struct relation *relation = FIND_OID(&catalog->relations, oid);
	return relation ? relation->shape : NULL;
}

void catalog_list(struct listing *listing, const struct shape *shape)
{
	struct listed_table listed = { table_clone(shape->table), .rows = shape->rows };
	if (shape->problem != NULL)
		listed.problem = memcpy(xmalloc(sizeof *listed.problem), shape->problem, sizeof *listed.problem);
	VEC_PUSH(listing, listed);
}

static uint64_t stamp_of(const struct sql_rows *rows, size_t row)
{
	uint64_t stamp = 0;
	for (const struct slice *cell = &rows->cells[row * rows->columns];
	     cell < &rows->cells[(row + 1) * rows->columns]; cell++)
		stamp = hash_bytes(cell->ptr, cell->len, stamp);
	return stamp;
}

/* One poll's work. Nothing of the catalog changes until all of it is read. */
struct poll {
	struct catalog *catalog;
	struct sql *sql;
	const struct map *wanted;
	struct publication publication;
	bool rights_changed, types_changed;
	uint64_t position;
	struct relations relations;
	VEC(struct reading) readings;
	struct arena scratch;
};

static void list_relations(struct poll *poll, const struct sql_rows *rows)
{
	struct relations *relations = &poll->relations;
	relations->items = ARENA_NEW(&relations->arena, struct relation, rows->count);
	for (size_t row = 0; row < rows->count; row++) {
		struct relation *relation = &relations->items[relations->count++];
		*relation = (struct relation){
			.oid = cell_oid(rows, row, L_OID),
			.parent = cell_oid(rows, row, L_PARENT),
			.stamp = stamp_of(rows, row),
			.published = cell_true(rows, row, L_PUBLISHED),
			.schema = arena_strdup(&relations->arena, sql_cell(rows, row, L_SCHEMA)),
			.name = arena_strdup(&relations->arena, sql_cell(rows, row, L_NAME)),
		};
		const struct relation *old = FIND_OID(&poll->catalog->relations, relation->oid);
		relation->matched = old && old->stamp == relation->stamp
		    ? old->matched
		    : pg_config_matches(poll->catalog->config, relation->schema, relation->name);
	}
}

/* The topmost table that the job matches, of `relation` and its parents. */
static struct relation *captured_as(const struct relations *relations, struct relation *relation)
{
	struct relation *top = NULL;
	for (; relation != NULL; relation = relation->parent ? FIND_OID(relations, relation->parent) : NULL)
		if (relation->matched)
			top = relation;
	return top;
}

static bool is_wanted(struct poll *poll, const struct relation *relation)
{
	const char *database = poll->catalog->config->address.database;
	return poll->wanted == NULL ||
	    map_get(poll->wanted,
	        arena_printf(&poll->scratch, "%s%s%s.%s", database ? database : "", database ? "." : "",
	            relation->schema, relation->name)) != NULL;
}

static void choose_readings(struct poll *poll)
{
	struct relations *relations = &poll->relations;
	VEC_FOREACH (relation, relations) {
		struct relation *top = captured_as(relations, relation);
		if (top != NULL)
			top->whole_stamp += relation->stamp;
	}
	VEC_FOREACH (relation, relations) {
		if (captured_as(relations, relation) != relation || !is_wanted(poll, relation))
			continue;
		const struct relation *old = FIND_OID(&poll->catalog->relations, relation->oid);
		if (old != NULL && old->shape != NULL && old->whole_stamp == relation->whole_stamp &&
		    !poll->rights_changed && !(poll->types_changed && old->shape->has_users_types))
			relation->shape = shape_ref(old->shape);
		else
			VEC_PUSH(&poll->readings,
			    (struct reading){
			        .oid = relation->oid, .schema = relation->schema, .name = relation->name });
	}
	VEC_FOREACH (relation, relations) {
		const struct relation *top = captured_as(relations, relation);
		struct reading *reading = top && top != relation ? FIND_OID(&poll->readings, top->oid) : NULL;
		if (reading != NULL)
			VEC_PUSH(&reading->partitions, relation->oid);
	}
}

static bool read_relations(struct poll *poll, const struct sql_rows *rows, struct error *err)
{
	struct catalog *catalog = poll->catalog;
	bool ok = true;
	list_relations(poll, rows);
	choose_readings(poll);
	for (size_t done = 0; ok && done < poll->readings.count; done += READING_MAX_TABLES)
		ok = read_shapes(poll->sql, catalog->config, &poll->publication, poll->readings.items + done,
		    MIN(poll->readings.count - done, (size_t)READING_MAX_TABLES), err);
	VEC_FOREACH (reading, &poll->readings) {
		struct relation *relation = FIND_OID(&poll->relations, reading->oid);
		relation->shape = reading->shape;
		VEC_FREE(&reading->partitions);
		if (ok) {
			reading->shape->seen_at = poll->position;
			reading->shape->generation = catalog->generation + 1;
		}
	}
	VEC_FREE(&poll->readings);
	relations_free(ok ? &catalog->relations : &poll->relations);
	if (ok) {
		catalog->relations = poll->relations;
		catalog->publication = poll->publication;
		catalog->changed_at = poll->position;
		catalog->generation++;
	}
	return ok;
}

static bool read_clock(struct catalog *catalog, const struct sql_rows *rows, struct error *err)
{
	if (sql_cell(rows, 0, H_INSERTED) == NULL) {
		error_set(err, ERROR_TRANSIENT, "the source is a standby");
		return error_hint(err, "Point the job at the primary, or promote this server.");
	}
	catalog->inserted = cell_lsn(rows, 0, H_INSERTED);
	catalog->flushed = cell_lsn(rows, 0, H_FLUSHED);
	return true;
}

static bool read_all(struct poll *poll, struct error *err)
{
	struct catalog *catalog = poll->catalog;
	struct sql_rows head, list;
	if (!sql_queryf(poll->sql, &head, &poll->scratch, err, "EXECUTE head (%s)",
	        sql_literal(&poll->scratch, ENGINE_POSTGRES, catalog->config->publication)) ||
	    !read_clock(catalog, &head, err))
		return false;
	uint32_t oid = cell_oid(&head, 0, H_PUBLICATION);
	poll->publication = (struct publication){ oid,
		oid ? cell_true(&head, 0, H_OURS) : catalog->config->may_publish, cell_true(&head, 0, H_ALL_TABLES),
		cell_true(&head, 0, H_ALL_ACTIONS), cell_true(&head, 0, H_VIA_ROOT) };
	if (!sql_queryf(poll->sql, &list, &poll->scratch, err, "EXECUTE every_table (%u)", oid))
		return false;
	uint64_t labels = (uint64_t)cell_int(&head, 0, H_LABELS), types = (uint64_t)cell_int(&head, 0, H_TYPES),
	         rights = (uint64_t)cell_int(&head, 0, H_RIGHTS), tables = 0;
	for (size_t row = 0; row < list.count; row++)
		tables += stamp_of(&list, row);
	poll->position = catalog->inserted;
	poll->rights_changed = rights != catalog->rights_stamp;
	poll->types_changed = labels != catalog->labels_stamp || types != catalog->types_stamp;
	if ((poll->rights_changed || poll->types_changed || tables != catalog->list_stamp) &&
	    !read_relations(poll, &list, err))
		return false;
	catalog->labels_stamp = labels;
	catalog->types_stamp = types;
	catalog->rights_stamp = rights;
	catalog->list_stamp = tables;
	free(catalog->snapshot);
	catalog->snapshot = xstrdup(sql_cell(&head, 0, H_SNAPSHOT));
	return true;
}

bool catalog_read(struct catalog *catalog, struct sql *sql, const struct map *wanted, struct error *err)
{
	struct poll poll = { .catalog = catalog, .sql = sql, .wanted = wanted };
	bool ok = prepare(sql, err) && read_all(&poll, err);
	arena_free(&poll.scratch);
	return ok;
}

/* An unchanged snapshot means that no transaction has ended since the last poll. */
static bool poll_entered(struct catalog *catalog, struct error *err)
{
	struct poll poll = { .catalog = catalog, .sql = catalog->sql };
	struct sql_rows clock;
	int64_t began = clock_ms();
	uint64_t generation = catalog->generation;
	bool ok =
	    sql_queryf(poll.sql, &clock, &poll.scratch, err, "EXECUTE clock") && read_clock(catalog, &clock, err);
	if (ok && !text_equal(catalog->snapshot, sql_cell(&clock, 0, H_SNAPSHOT)))
		ok = sql_run(poll.sql, SLICE("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"), err) &&
		    read_all(&poll, err) && sql_run(poll.sql, SLICE("COMMIT"), err);
	arena_free(&poll.scratch);
	catalog->polled_ms = clock_ms();
	if (generation == catalog->generation)
		catalog->cost_ms = catalog->polled_ms - began;
	return ok;
}

bool catalog_poll(struct catalog *catalog, struct error *err)
{
	return catalog_enter(catalog, err) != NULL && catalog_leave(catalog, poll_entered(catalog, err));
}

/* A commit reaches the log a moment before others can see it, or much later if it waits for a standby. */
static bool await_visible(
    struct sql *sql, const struct oids *xids, struct sql_rows *rows, struct arena *arena, struct error *err)
{
	for (int64_t began = clock_ms();;) {
		size_t seen = 0;
		if (!sql_queryf(sql, rows, arena, err, "EXECUTE labels"))
			return false;
		while (seen < xids->count && xid_is_visible(sql_cell(rows, 0, H_SNAPSHOT), xids->items[seen]))
			seen++;
		int64_t waited = clock_ms() - began;
		if (seen == xids->count)
			return true;
		if (waited > PATIENCE_MS)
			return error_set(err, ERROR_TRANSIENT,
			    "transaction %u still waits for a synchronous standby", xids->items[seen]);
		if (!task_sleep((int)MIN(waited / 4 + 1, 500), err))
			return false;
	}
}

/* `rows` lists those of `oids` that exist, in order. */
static bool stamps_agree(
    const struct catalog *catalog, const struct oids *oids, const struct sql_rows *rows, struct arena *arena)
{
	struct oids found = { ARENA_NEW(arena, uint32_t, rows->count), rows->count, rows->count };
	for (size_t row = 0; row < rows->count; row++) {
		const struct relation *known = FIND_OID(&catalog->relations, cell_oid(rows, row, L_OID));
		if (known == NULL || known->stamp != stamp_of(rows, row))
			return false;
		found.items[row] = known->oid;
	}
	VEC_FOREACH (oid, oids)
		if (FIND_OID(&found, *oid) == NULL && FIND_OID(&catalog->relations, *oid) != NULL)
			return false;
	return true;
}

static bool confirm_entered(struct catalog *catalog, const struct oids *oids, const struct oids *xids,
    struct arena *arena, struct error *err)
{
	struct sql_rows rows;
	if (!await_visible(catalog->sql, xids, &rows, arena, err))
		return false;
	bool same = (uint64_t)cell_int(&rows, 0, H_LABELS) == catalog->labels_stamp;
	if (same && oids->count > 0) {
		if (!sql_queryf(catalog->sql, &rows, arena, err, "EXECUTE some_tables (%u, %s)",
		        catalog->publication.oid, oids_literal(arena, oids)))
			return false;
		same = stamps_agree(catalog, oids, &rows, arena);
	}
	return same || poll_entered(catalog, err);
}

bool catalog_confirm(struct catalog *catalog, const struct oids *oids, const struct oids *xids, struct error *err)
{
	struct arena arena = { 0 };
	bool ok = catalog_enter(catalog, err) != NULL &&
	    catalog_leave(catalog, confirm_entered(catalog, oids, xids, &arena, err));
	arena_free(&arena);
	return ok;
}

bool catalog_flush_log(struct catalog *catalog, uint64_t *lsn, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	struct sql *sql = catalog_enter(catalog, err);
	bool ok = sql != NULL &&
	    catalog_leave(catalog,
	        sql_queryf(sql, &rows, &arena, err, "SELECT pg_logical_emit_message(true, 'st-agent', '')"));
	if (ok)
		*lsn = catalog->flushed = cell_lsn(&rows, 0, 0);
	arena_free(&arena);
	return ok;
}
