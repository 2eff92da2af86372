#include "cdc/jdbc/query.h"
#include "cdc/postgres/copy_out.h"
#include "cdc/postgres/reading.h"
#include "cdc/postgres/types.h"

/* With an empty search_path, the server writes the names of users' types with their schemas. */
#define BEGIN_READING \
	"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL search_path = ''; SET LOCAL jit = off"

static bool describe(
    struct sql *sql, const char *select, struct table *table, struct arena *scratch, struct error *err)
{
	struct postgres_column *columns;
	size_t count;
	if (!postgres_describe(sql, select, &columns, &count, scratch, err))
		return false;
	struct oids oids = { ARENA_NEW(scratch, uint32_t, count), count, count };
	struct buf names = { 0 };
	struct sql_rows natives;
	for (size_t i = 0; i < count; i++) {
		oids.items[i] = columns[i].type;
		buf_printf(&names, "%sformat_type(%u, %d)", i ? ", " : "", columns[i].type, columns[i].typmod);
	}
	bool ok = sql_queryf(sql, &natives, scratch, err, BEGIN_READING "; SELECT %s", buf_string(&names));
	buf_free(&names);
	struct pg_types *types = ok ? pg_types_load(sql, &oids, scratch, err) : NULL;
	for (size_t i = 0; types != NULL && i < count; i++) {
		struct column *column = table_add_column(table, columns[i].name);
		struct pg_typed typed = pg_types_resolve(types, columns[i].type, columns[i].typmod, &table->arena);
		column->type = typed.type;
		column->native_setup = typed.setup;
		if (!typed.is_pseudo)
			column->native = arena_strdup(&table->arena, sql_cell(&natives, 0, i));
	}
	return types != NULL && sql_run(sql, SLICE("COMMIT"), err);
}

static struct table *describe_stored(
    struct sql *sql, const struct table *table, struct arena *scratch, struct error *err)
{
	struct sql_rows rows;
	if (!sql_queryf(sql, &rows, scratch, err,
	        "SELECT oid, (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = relnamespace)"
	        " FROM pg_catalog.pg_class WHERE oid = %s::regclass",
	        sql_literal(scratch, ENGINE_POSTGRES, query_table_name(scratch, ENGINE_POSTGRES, table))) ||
	    !sql_run(sql, SLICE(BEGIN_READING), err))
		return NULL;
	struct reading reading = {
		.oid = cell_oid(&rows, 0, 0), .schema = sql_cell(&rows, 0, 1), .name = table->name
	};
	struct pg_config config = { .address.database = table->database, .publication = "" };
	bool ok = read_shapes(sql, &config, &(struct publication){ 0 }, &reading, 1, err) &&
	    sql_run(sql, SLICE("COMMIT"), err);
	struct table *stored = ok ? table_clone(reading.shape->table) : NULL;
	shape_unref(reading.shape);
	return stored;
}

static bool open_copy(struct query *query, const char *select, struct arena *scratch, struct error *err)
{
	return postgres_copy_begin(
	    query->sql, slice_of(arena_printf(scratch, "COPY (%s\n) TO STDOUT", select)), err);
}

static bool read_rows(struct query *query, struct batch *batch, bool *done, struct error *err)
{
	return copy_out_read(query->sql, false, query->table, batch, done, err);
}

const struct query_ops postgres_query_ops = { describe, describe_stored, open_copy, read_rows, NULL };
