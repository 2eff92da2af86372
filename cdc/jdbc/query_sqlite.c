/* SQLite lets any column hold anything, so a column's type is worked out from its values. */
#include "cdc/jdbc/query.h"
#include "lib/encode.h"
#include "lib/sqlite.h"

#include <strings.h>

struct work {
	struct query *query;
	const char *select;
	struct table *table;
	struct batch *batch;
	bool done;
};

static enum type_kind declared_kind(const char *declared)
{
	static const struct {
		const char *word;
		enum type_kind kind;
	} words[] = { { "INT", TYPE_INTEGER }, { "BLOB", TYPE_BYTES }, { "REAL", TYPE_DOUBLE },
		{ "FLOA", TYPE_DOUBLE }, { "DOUB", TYPE_DOUBLE } };
	for (size_t i = 0; declared != NULL && i < COUNT(words); i++)
		if (strcasestr(declared, words[i].word) != NULL)
			return words[i].kind;
	return TYPE_TEXT;
}

static int add_columns(sqlite3 *handle, void *arg)
{
	struct work *work = arg;
	sqlite3_stmt *statement;
	int result = sqlite3_prepare_v2(handle, work->select, -1, &statement, NULL);
	if (result != SQLITE_OK)
		return result;
	for (int i = 0; i < sqlite3_column_count(statement); i++)
		table_add_column(work->table, sqlite3_column_name(statement, i))->type.kind =
		    declared_kind(sqlite3_column_decltype(statement, i));
	return sqlite3_finalize(statement);
}

/* `classes` lists the storage classes of its values; "wide" is an integer that no double equals. */
static enum type_kind kind_of(const char *classes, enum type_kind declared)
{
	if (classes == NULL)
		return declared;
	if (strstr(classes, "blob"))
		return TYPE_BYTES;
	if (strstr(classes, "text") || (strstr(classes, "real") && strstr(classes, "wide")))
		return TYPE_TEXT;
	return strstr(classes, "real") ? TYPE_DOUBLE : TYPE_INTEGER;
}

static bool describe(
    struct sql *sql, const char *select, struct table *table, struct arena *scratch, struct error *err)
{
	struct buf list = { 0 };
	struct sql_rows rows;
	if (!sqlite_offload(sql, add_columns, &(struct work){ .select = select, .table = table }, err))
		return false;
	for (size_t i = 0; i < table->column_count; i++)
		buf_printf(&list,
		    ", group_concat(DISTINCT iif(typeof(%1$s) = 'integer' AND %1$s <> %1$s + 0.0, 'wide', "
		    "nullif(typeof(%1$s), 'null')))",
		    sql_name(scratch, ENGINE_SQLITE, table->columns[i].name));
	bool ok = sql_queryf(sql, &rows, scratch, err, "SELECT count(*)%s FROM (%s\n)", buf_string(&list), select);
	buf_free(&list);
	for (size_t i = 0; ok && i < table->column_count; i++) {
		struct type *type = &table->columns[i].type;
		type->kind = kind_of(sql_cell(&rows, 0, i + 1), type->kind);
		type->length = type->kind == TYPE_INTEGER ? 64 : 0;
	}
	return ok;
}

static struct table *describe_stored(
    struct sql *sql, const struct table *table, struct arena *scratch, struct error *err)
{
	return query_describe_with_key(sql, table,
	    arena_printf(scratch, "SELECT name FROM pragma_table_info(%s) WHERE pk > 0 ORDER BY pk",
	        sql_literal(scratch, ENGINE_SQLITE, table->name)),
	    scratch, err);
}

static int prepare(sqlite3 *handle, void *arg)
{
	struct work *work = arg;
	sqlite3_stmt *statement;
	int result = sqlite3_prepare_v2(handle, work->select, -1, &statement, NULL);
	work->query->statement = statement;
	return result;
}

static bool open_statement(struct query *query, const char *select, struct arena *scratch UNUSED, struct error *err)
{
	return sqlite_offload(query->sql, prepare, &(struct work){ .query = query, .select = select }, err);
}

static struct value read_cell(sqlite3_stmt *statement, int at, enum type_kind kind, struct arena *arena)
{
	int class = sqlite3_column_type(statement, at);
	if (class == SQLITE_NULL)
		return (struct value){ 0 };
	if (class == SQLITE_INTEGER || class == SQLITE_FLOAT) {
		char *text = arena_reserve(arena, NUMBER_TEXT_SIZE);
		size_t len = class == SQLITE_INTEGER ? print_int(text, sqlite3_column_int64(statement, at))
		    : kind == TYPE_FLOAT ? print_float(text, (float)sqlite3_column_double(statement, at))
		                         : print_double(text, sqlite3_column_double(statement, at));
		arena_commit(arena, len);
		return value_of(text, len);
	}
	const void *bytes =
	    class == SQLITE_TEXT ? sqlite3_column_text(statement, at) : sqlite3_column_blob(statement, at);
	size_t len = (size_t)sqlite3_column_bytes(statement, at);
	return value_of(arena_copy(arena, bytes, len), len);
}

static int step_rows(sqlite3 *handle UNUSED, void *arg)
{
	struct work *work = arg;
	const struct table *table = work->query->table;
	sqlite3_stmt *statement = work->query->statement;
	while (batch_size(work->batch) < BATCH_BYTES) {
		int result = sqlite3_step(statement);
		if (result != SQLITE_ROW)
			return (work->done = result == SQLITE_DONE) ? SQLITE_OK : result;
		struct value *row = batch_add_copied(work->batch, table);
		for (size_t i = 0; i < table->column_count; i++)
			row[i] = read_cell(statement, (int)i, table->columns[i].type.kind, &work->batch->arena);
	}
	return SQLITE_OK;
}

static bool read_rows(struct query *query, struct batch *batch, bool *done, struct error *err)
{
	struct work work = { .query = query, .batch = batch };
	bool ok = sqlite_offload(query->sql, step_rows, &work, err);
	*done = work.done;
	return ok;
}

static void close_statement(struct query *query)
{
	sqlite3_finalize(query->statement);
}

const struct query_ops sqlite_query_ops = { describe, describe_stored, open_statement, read_rows, close_statement };
