#include "cdc/jdbc/source.h"

#include "cdc/jdbc/query.h"
#include "lib/encode.h"

#include <ctype.h>
#include <strings.h>

/* A table or a query. */
struct item {
	const char *path, *query, *column, *lowest, *highest;
};

struct jdbc_source {
	struct source source;
	struct arena arena;
	struct sql_address address;
	const char *url, *user, *password, *where, *output;
	const struct node *properties, *list;
	struct item only;
	VEC(struct item) items;
};

#define IGNORED(option) .name = (option), .type = OPTION_IGNORED
#define TEXT_AT(option, at) .name = (option), .type = OPTION_STRING, .offset = (at)
#define FIELD(field) offsetof(struct jdbc_source, field)
/* clang-format off */
#define ITEM_OPTIONS(at) \
	{ TEXT_AT("table_path", (at) + offsetof(struct item, path)) }, \
	{ TEXT_AT("query", (at) + offsetof(struct item, query)) }, \
	{ TEXT_AT("partition_column", (at) + offsetof(struct item, column)) }, \
	{ TEXT_AT("partition_lower_bound", (at) + offsetof(struct item, lowest)) }, \
	{ TEXT_AT("partition_upper_bound", (at) + offsetof(struct item, highest)) }, \
	{ IGNORED("partition_num") }, \
	{ IGNORED("use_select_count") }, \
	{ IGNORED("skip_analyze") }
/* clang-format on */

static const struct option_spec item_options[] = { ITEM_OPTIONS(0), { 0 } };

static const struct option_spec options[] = {
	{ TEXT_AT("url", FIELD(url)), .required = true },
	{ TEXT_AT("username", FIELD(user)), .alias = "user" },
	{ TEXT_AT("password", FIELD(password)) },
	{ .name = "properties", .type = OPTION_NODE, .offset = FIELD(properties) },
	ITEM_OPTIONS(FIELD(only)),
	{ .name = "table_list", .type = OPTION_NODE, .offset = FIELD(list) },
	{ TEXT_AT("where_condition", FIELD(where)) },
	{ TEXT_AT("plugin_output", FIELD(output)), .alias = "result_table_name" },
	{ IGNORED("driver") },
	{ IGNORED("split.*") },
	{ IGNORED("fetch_size") },
	{ IGNORED("connection_check_timeout_sec") },
	{ IGNORED("compatible_mode") },
	{ IGNORED("decimal_type_narrowing") },
	{ 0 },
};

static bool is_bound(const char *text)
{
	double number;
	return text == NULL ||
	    (parse_double(slice_of(text), &number) && text[strspn(text, "0123456789+-.eE")] == '\0');
}

static bool add_item(struct jdbc_source *jdbc, struct item item, const struct node *node, struct error *err)
{
	if (item.path == NULL && item.query == NULL)
		return node_error(
		    node, err, "one of the options \"query\", \"table_path\" and \"table_list\" is needed");
	if (!is_bound(item.lowest) || !is_bound(item.highest))
		return node_error(
		    node, err, "\"partition_lower_bound\" and \"partition_upper_bound\" must be numbers");
	VEC_FOREACH (other, &jdbc->items)
		if (text_equal(other->path, item.path))
			return node_error(
			    node, err, "each item of \"table_list\" needs a \"table_path\" of its own");
	if (item.query != NULL) {
		size_t len = strlen(item.query);
		while (len > 0 && (isspace((unsigned char)item.query[len - 1]) || item.query[len - 1] == ';'))
			len--;
		item.query = arena_strndup(&jdbc->arena, item.query, len);
	}
	VEC_PUSH(&jdbc->items, item);
	return true;
}

static bool read_items(struct jdbc_source *jdbc, const struct node *section, struct error *err)
{
	const struct node *list = jdbc->list;
	if (jdbc->where != NULL &&
	    strncasecmp(jdbc->where + strspn(jdbc->where, " \t\r\n"), "where", strlen("where")) != 0)
		return node_error(
		    option_find(section, "where_condition"), err, "\"where_condition\" must start with \"where\"");
	if (list == NULL)
		return add_item(jdbc, jdbc->only, section, err);
	if (jdbc->only.path != NULL || jdbc->only.query != NULL)
		return node_error(list, err, "\"table_list\" cannot be used with \"query\" or \"table_path\"");
	if (list->kind != NODE_LIST || list->count == 0)
		return node_error(list, err, "\"table_list\" must be a list of { table_path = ... }");
	for (size_t i = 0; i < list->count; i++) {
		struct item item = { 0 };
		if (!options_read(item_options, list->items[i], &item, &jdbc->arena, err) ||
		    !add_item(jdbc, item, list->items[i], err))
			return false;
		options_warn_unknown((const struct option_spec *const[]){ item_options, NULL }, list->items[i]);
	}
	return true;
}

static bool read_address(struct jdbc_source *jdbc, const struct node *section, struct error *err)
{
	struct sql_address *address = &jdbc->address;
	if (!sql_address_parse(address, jdbc->url, &jdbc->arena, err)) {
		node_blame(option_find(section, "url"), err);
		return false;
	}
	address->user = jdbc->user ? jdbc->user : address->user;
	address->password = jdbc->password ? jdbc->password : address->password;
	for (size_t i = 0;
	     jdbc->properties != NULL && jdbc->properties->kind == NODE_OBJECT && i < jdbc->properties->count; i++)
		node_add_text(&jdbc->arena, address->parameters, jdbc->properties->items[i]->key,
		    jdbc->properties->items[i]->text);
	if (address->engine == ENGINE_SQLITE)
		node_set(
		    &jdbc->arena, address->parameters, "mode", node_scalar(&jdbc->arena, NODE_STRING, SLICE("ro")));
	return true;
}

static void destroy(struct source *source)
{
	struct jdbc_source *jdbc = container_of(source, struct jdbc_source, source);
	VEC_FREE(&jdbc->items);
	arena_free(&jdbc->arena);
	free(jdbc);
}

static struct source *configure(
    const struct node *section, const struct settings *settings UNUSED, const char *label UNUSED, struct error *err)
{
	struct jdbc_source *jdbc = NEW(struct jdbc_source);
	jdbc->source = (struct source){ .ops = &jdbc_source_ops, .bounded = true };
	if (options_read(options, section, jdbc, &jdbc->arena, err) && read_address(jdbc, section, err) &&
	    read_items(jdbc, section, err))
		return &jdbc->source;
	destroy(&jdbc->source);
	return NULL;
}

struct jdbc_stream {
	struct stream stream;
	const struct jdbc_source *jdbc;
	struct arena arena;
	struct sql *sql;
	const char *database; /* of `sql` */
	struct tables tables; /* beside the items */
	bool announced;
	size_t current;
	struct query query;
};

/* [database.][schema.]table. On PostgreSQL, the first of two parts is a schema unless it is the URL's database. */
static struct table *name_table(const struct jdbc_source *jdbc, const struct item *item, struct arena *arena)
{
	const struct sql_address *address = &jdbc->address;
	if (item->path == NULL)
		return jdbc->output ? table_new(NULL, NULL, jdbc->output)
		                    : table_new("default", "default", "default");
	char *name = arena_strdup(arena, item->path);
	const char *database = address->engine == ENGINE_SQLITE ? "main" : address->database, *schema = NULL,
	           *first = strchr(name, '.') ? strsep(&name, ".") : NULL;
	if (address->engine == ENGINE_POSTGRES && strchr(name, '.') != NULL)
		schema = strsep(&name, ".");
	if (address->engine == ENGINE_POSTGRES && schema == NULL && !text_equal(first, database))
		return table_new(database, first, name);
	return table_new(first ? first : database, schema, name);
}

/* A PostgreSQL connection reaches one database only. */
static bool connect_for(
    struct jdbc_stream *stream, const struct item *item, const struct table *table, struct error *err)
{
	struct sql_address address = stream->jdbc->address;
	if (address.engine == ENGINE_POSTGRES && item->path != NULL)
		address.database = arena_strdup(&stream->arena, table->database);
	if (stream->sql != NULL && text_equal(stream->database, address.database))
		return true;
	sql_close(stream->sql);
	stream->database = address.database;
	stream->sql = sql_connect(&address, err);
	/* SQLite's types come from the values, so those must not change between the two readings. */
	return stream->sql != NULL &&
	    (address.engine != ENGINE_SQLITE || sql_run(stream->sql, SLICE("BEGIN"), err));
}

/* The query's table gets the stored table's key, if it has all of its columns. */
static void borrow_key(struct table *table, const struct table *stored)
{
	struct key key = { ARENA_NEW(&table->arena, uint16_t, stored->primary_key.count),
		stored->primary_key.count };
	for (size_t i = 0; i < key.count; i++) {
		int column = table_find_column(table, stored->columns[stored->primary_key.columns[i]].name);
		if (column < 0)
			return;
		key.columns[i] = (uint16_t)column;
	}
	table->primary_key = key;
}

static bool describe_item(struct jdbc_stream *stream, const struct item *item, struct error *err)
{
	struct table *table = name_table(stream->jdbc, item, &stream->arena), *stored = NULL;
	bool ok = connect_for(stream, item, table, err) &&
	    (item->path == NULL || (stored = query_describe_stored(stream->sql, table, err)) != NULL);
	if (ok && item->query == NULL) {
		table_unref(table);
		table = table_ref(stored);
	} else if (ok && (ok = query_describe(stream->sql, item->query, table, err)) && stored != NULL) {
		table_set_name(table, stored->database, stored->schema, stored->name);
		borrow_key(table, stored);
	}
	table_unref(stored);
	table->identity = table->primary_key;
	table->whole_before = table->only_inserts = true;
	table->source_note = NULL;
	table->foreign_key_count = 0;
	VEC_PUSH(&stream->tables, table);
	return ok || error_prefix(err, "cannot read %s", item->path ? item->path : "the query");
}

static const char *select_of(struct jdbc_stream *stream, const struct item *item, const struct table *table)
{
	struct arena *arena = &stream->arena;
	enum engine engine = stream->sql->engine;
	const char *select = item->query;
	if (select == NULL) {
		struct buf columns = { 0 };
		for (size_t i = 0; i < table->column_count; i++)
			buf_printf(
			    &columns, "%s%s", i ? ", " : "", sql_name(arena, engine, table->columns[i].name));
		select = arena_printf(
		    arena, "SELECT %s FROM %s", buf_string(&columns), query_table_name(arena, engine, table));
		buf_free(&columns);
	}
	if (stream->jdbc->where != NULL)
		select = arena_printf(arena, "SELECT * FROM (%s\n) tmp %s", select, stream->jdbc->where);
	if (item->query != NULL && item->column != NULL && item->lowest != NULL && item->highest != NULL)
		select = arena_printf(arena, "SELECT * FROM (%s\n) tmp WHERE %s BETWEEN %s AND %s", select,
		    sql_name(arena, engine, item->column), item->lowest, item->highest);
	return select;
}

static bool read_rows(struct jdbc_stream *stream, struct batch *batch, struct error *err)
{
	const struct item *item = &stream->jdbc->items.items[stream->current];
	const struct table *table = stream->tables.items[stream->current];
	bool done;
	if (stream->query.sql == NULL &&
	    !(connect_for(stream, item, table, err) &&
	        query_open(&stream->query, stream->sql, select_of(stream, item, table), table, err)))
		return false;
	if (!query_read(&stream->query, batch, &done, err))
		return false;
	if (done) {
		query_close(&stream->query);
		batch->last = ++stream->current == stream->tables.count;
	}
	batch->behind = !batch->last;
	return true;
}

static bool stream_read(
    struct stream *base, struct batch *batch, const struct position *until UNUSED, struct error *err)
{
	struct jdbc_stream *stream = container_of(base, struct jdbc_stream, stream);
	if (!stream->announced) {
		VEC_FOREACH (table, &stream->tables)
			batch_add_event(batch, TABLE_CREATED, NULL, *table, NULL);
		return stream->announced = true;
	}
	if (read_rows(stream, batch, err))
		return true;
	/* There is no place to go on from, and a second try would write the first rows twice. */
	if (err->class != ERROR_CANCELLED)
		err->class = ERROR_PERMANENT;
	return error_prefix(err, "cannot read %s", stream->tables.items[stream->current]->path);
}

static void stream_close(struct stream *base)
{
	struct jdbc_stream *stream = container_of(base, struct jdbc_stream, stream);
	query_close(&stream->query);
	sql_close(stream->sql);
	tables_free(&stream->tables);
	arena_free(&stream->arena);
	free(stream);
}

static struct stream *stream_open(struct source *source, const struct position *from UNUSED,
    const struct tables *tables UNUSED, struct error *err)
{
	static const struct stream_ops ops = { .read = stream_read, .close = stream_close };
	struct jdbc_stream *stream = NEW(struct jdbc_stream);
	stream->stream.ops = &ops;
	stream->jdbc = container_of(source, struct jdbc_source, source);
	VEC_FOREACH (item, &stream->jdbc->items)
		if (!describe_item(stream, item, err)) {
			stream_close(&stream->stream);
			return NULL;
		}
	return &stream->stream;
}

static bool describe(struct source *source, struct listing *listing, struct error *err)
{
	struct stream *opened = stream_open(source, NULL, NULL, err);
	if (opened == NULL)
		return false;
	VEC_FOREACH (table, &container_of(opened, struct jdbc_stream, stream)->tables)
		VEC_PUSH(listing, (struct listed_table){ .table = table_ref(*table) });
	stream_close(opened);
	return true;
}

const struct source_ops jdbc_source_ops = {
	.name = "Jdbc",
	.options = options,
	.configure = configure,
	.describe = describe,
	.stream_open = stream_open,
	.destroy = destroy,
};
