#include "cdc/jdbc/query.h"

static const struct query_ops *ops_of(const struct sql *sql)
{
	switch (sql->engine) {
	case ENGINE_POSTGRES: return &postgres_query_ops;
	case ENGINE_SQLITE: return &sqlite_query_ops;
	default: return &mysql_query_ops;
	}
}

bool query_describe(struct sql *sql, const char *select, struct table *table, struct error *err)
{
	struct arena scratch = { 0 };
	table->engine = sql->engine;
	bool ok = ops_of(sql)->describe(sql, select, table, &scratch, err);
	arena_free(&scratch);
	for (size_t i = 0; ok && i < table->column_count; i++)
		if (table_find_column(table, table->columns[i].name) != (int)i) {
			error_set(
			    err, ERROR_PERMANENT, "the query has two columns named \"%s\"", table->columns[i].name);
			return error_hint(err, "Rename one with AS.");
		}
	return ok && (table->column_count > 0 || error_set(err, ERROR_PERMANENT, "the query gives no columns"));
}

struct table *query_describe_stored(struct sql *sql, const struct table *table, struct error *err)
{
	struct arena scratch = { 0 };
	struct table *stored = ops_of(sql)->describe_stored(sql, table, &scratch, err);
	arena_free(&scratch);
	return stored;
}

const char *query_table_name(struct arena *arena, enum engine engine, const struct table *table)
{
	const char *outer = engine == ENGINE_SQLITE ? NULL
	    : engine == ENGINE_POSTGRES             ? table->schema
	                                            : table->database,
	           *name = sql_name(arena, engine, table->name);
	return outer ? arena_printf(arena, "%s.%s", sql_name(arena, engine, outer), name) : name;
}

struct table *query_describe_with_key(
    struct sql *sql, const struct table *table, const char *key_query, struct arena *scratch, struct error *err)
{
	struct table *stored = table_new(table->database, table->schema, table->name);
	struct sql_rows rows;
	if (!query_describe(sql,
	        arena_printf(scratch, "SELECT * FROM %s", query_table_name(scratch, sql->engine, table)), stored,
	        err) ||
	    !sql_queryf(sql, &rows, scratch, err, "%s", key_query)) {
		table_unref(stored);
		return NULL;
	}
	struct key *key = &stored->primary_key;
	key->columns = ARENA_NEW(&stored->arena, uint16_t, rows.count);
	for (int column;
	     key->count < rows.count && (column = table_find_column(stored, sql_cell(&rows, key->count, 0))) >= 0;)
		key->columns[key->count++] = (uint16_t)column;
	key->count = key->count == rows.count ? key->count : 0;
	return stored;
}

bool query_open(
    struct query *query, struct sql *sql, const char *select, const struct table *table, struct error *err)
{
	struct arena scratch = { 0 };
	*query = (struct query){ sql, table, NULL };
	bool ok = ops_of(sql)->open(query, select, &scratch, err);
	arena_free(&scratch);
	return ok;
}

bool query_read(struct query *query, struct batch *batch, bool *done, struct error *err)
{
	return ops_of(query->sql)->read(query, batch, done, err);
}

void query_close(struct query *query)
{
	if (query->sql != NULL && ops_of(query->sql)->close != NULL)
		ops_of(query->sql)->close(query);
	*query = (struct query){ 0 };
}
