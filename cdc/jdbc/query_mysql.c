#include "cdc/jdbc/query.h"
#include "cdc/mysql/describe.h"
#include "cdc/mysql/snapshot.h"
#include "lib/mysql.h"

#include <mysql.h>

enum { BINARY_CHARSET = 63, CHARACTER_BYTES = 4, MAX_FRACTION = 6, VARCHAR_MAX = 16383 };

static struct type text_type(const MYSQL_FIELD *field)
{
	bool binary = field->charsetnr == BINARY_CHARSET,
	     sized = field->type == MYSQL_TYPE_STRING || field->type == MYSQL_TYPE_VAR_STRING;
	unsigned long length = binary ? field->length : field->length / CHARACTER_BYTES;
	return (struct type){ .kind = binary ? TYPE_BYTES : TYPE_TEXT,
		.length = sized && length <= VARCHAR_MAX ? (uint32_t)length : 0 };
}

/* A result's column says less than a table's: an ENUM or a SET is text here. */
static struct type type_of(const MYSQL_FIELD *field)
{
	bool is_unsigned = field->flags & UNSIGNED_FLAG;
	int32_t fraction = (int32_t)MIN(field->decimals, (unsigned)MAX_FRACTION);
	struct type integer = { .kind = TYPE_INTEGER, .is_unsigned = is_unsigned };
	switch (field->type) {
	case MYSQL_TYPE_TINY: integer.length = 8; return integer;
	case MYSQL_TYPE_SHORT:
	case MYSQL_TYPE_YEAR: integer.length = 16; return integer;
	case MYSQL_TYPE_INT24: integer.length = 24; return integer;
	case MYSQL_TYPE_LONG: integer.length = 32; return integer;
	case MYSQL_TYPE_LONGLONG: integer.length = 64; return integer;
	case MYSQL_TYPE_NEWDECIMAL:
		return (struct type){ .kind = TYPE_DECIMAL,
			.scale = (int32_t)field->decimals,
			.length = (uint32_t)field->length - (field->decimals > 0) - !is_unsigned };
	case MYSQL_TYPE_FLOAT: return (struct type){ .kind = TYPE_FLOAT };
	case MYSQL_TYPE_DOUBLE: return (struct type){ .kind = TYPE_DOUBLE };
	case MYSQL_TYPE_BIT:
		return (struct type){ .kind = TYPE_BIT, .fixed = true, .length = (uint32_t)field->length };
	case MYSQL_TYPE_DATE: return (struct type){ .kind = TYPE_DATE };
	case MYSQL_TYPE_TIME: return (struct type){ .kind = TYPE_TIME, .scale = fraction };
	case MYSQL_TYPE_DATETIME: return (struct type){ .kind = TYPE_TIMESTAMP, .scale = fraction };
	case MYSQL_TYPE_TIMESTAMP: return (struct type){ .kind = TYPE_INSTANT, .scale = fraction };
	case MYSQL_TYPE_JSON: return (struct type){ .kind = TYPE_JSON };
	case MYSQL_TYPE_GEOMETRY: return (struct type){ .kind = TYPE_GEOMETRY };
	case MYSQL_TYPE_NULL: return (struct type){ .kind = TYPE_TEXT };
	default: return text_type(field);
	}
}

struct describing {
	const char *select;
	struct table *table;
};

static void add_column(struct table *table, const MYSQL_FIELD *field)
{
	struct column *column = table_add_column(table, field->name);
	const struct type *type = &column->type;
	column->type = type_of(field);
	/* Zeros in front are taken off by the column's native type. */
	if (field->type == MYSQL_TYPE_YEAR)
		column->native = "year";
	else if ((field->flags & ZEROFILL_FLAG) && type->kind == TYPE_INTEGER)
		column->native = "bigint unsigned zerofill";
	else if ((field->flags & ZEROFILL_FLAG) && type->kind == TYPE_DECIMAL)
		column->native =
		    arena_printf(&table->arena, "decimal(%u,%d) unsigned zerofill", type->length, type->scale);
}

static bool add_columns(void *handle, void *arg)
{
	struct describing *describing = arg;
	MYSQL_RES *result = mysql_query(handle, describing->select) == 0 ? mysql_store_result(handle) : NULL;
	if (result == NULL)
		return false;
	for (unsigned i = 0; i < mysql_num_fields(result); i++)
		add_column(describing->table, mysql_fetch_field_direct(result, i));
	mysql_free_result(result);
	return true;
}

static bool describe(
    struct sql *sql, const char *select, struct table *table, struct arena *scratch, struct error *err)
{
	return mysql_blocking(sql, add_columns,
	    &(struct describing){ arena_printf(scratch, "SELECT * FROM (%s\n) tmp LIMIT 0", select), table }, err);
}

/* A view has no definition of that kind, and is described as a query. */
static struct table *describe_stored(
    struct sql *sql, const struct table *table, struct arena *scratch, struct error *err)
{
	struct server server = { 0 };
	struct choice choice = { 0 };
	struct listing listing = { 0 };
	struct table *stored = NULL;
	map_put(&choice.names, table->path, &choice);
	if (sql_run(sql, SLICE("SET @st_agent_mode = @@sql_mode, sql_mode = '', sql_quote_show_create = 1"), err) &&
	    server_load(&server, sql, err) &&
	    mysql_describe(sql, &(struct table_rules){ &server, &choice, false },
	        &(struct tables){ (struct table **)&table, 1, 1 }, &listing, err) &&
	    sql_run(sql, SLICE("SET sql_mode = @st_agent_mode"), err))
		stored = listing.count > 0 && listing.items[0].table->column_count > 0
		    ? table_clone(listing.items[0].table)
		    : query_describe_with_key(sql, table, "SELECT 1 LIMIT 0", scratch, err);
	listing_free(&listing);
	choice_free(&choice);
	server_free(&server);
	return stored;
}

/* Only where values must be read in another form, since MariaDB ignores the ORDER BY of a derived table. */
static bool needs_wrapping(const struct table *table)
{
	for (const struct column *column = table->columns; column < table->columns + table->column_count; column++)
		if (column->type.kind == TYPE_FLOAT ||
		    (column->native != NULL &&
		        (strstr(column->native, "zerofill") || strstr(column->native, "year"))))
			return true;
	return false;
}

static bool open_stream(struct query *query, const char *select, struct arena *scratch, struct error *err)
{
	size_t columns;
	if (needs_wrapping(query->table))
		select =
		    snapshot_select(query->table, arena_printf(scratch, "(%s\n) wrapped", select), true, scratch);
	/* A slow sink must not make the server hang up. */
	return sql_run(query->sql, SLICE("SET net_write_timeout = 2000000"), err) &&
	    mysql_stream_start(query->sql, slice_of(select), &columns, err) &&
	    (columns == query->table->column_count || error_set(err, ERROR_PERMANENT, "its columns have changed"));
}

static bool read_rows(struct query *query, struct batch *batch, bool *done, struct error *err)
{
	return snapshot_copy_rows(query->sql, query->table, batch, done, err);
}

const struct query_ops mysql_query_ops = { describe, describe_stored, open_stream, read_rows, NULL };
