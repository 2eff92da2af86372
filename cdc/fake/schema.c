#include "cdc/fake/fake.h"
#include "cdc/literal.h"
#include "cdc/seatunnel_type.h"

enum { MAX_COLUMNS = 4096, MAX_LENGTH = 16 << 20 };

struct schema {
	const struct node *fields, *columns, *primary_key, *constraints;
	const char *table, *comment;
	bool schema_first;
};

#define SCHEMA(option, field, kind) .name = (option), .offset = offsetof(struct schema, field), .type = (kind)
static const struct option_spec schema_options[] = {
	{ SCHEMA("fields", fields, OPTION_NODE) },
	{ SCHEMA("columns", columns, OPTION_NODE) },
	{ SCHEMA("table", table, OPTION_STRING) },
	{ SCHEMA("comment", comment, OPTION_STRING) },
	{ SCHEMA("schema_first", schema_first, OPTION_BOOL) },
	{ SCHEMA("primaryKey", primary_key, OPTION_NODE) },
	{ SCHEMA("constraintKeys", constraints, OPTION_NODE) },
	{ 0 },
};

/* A column, a key, or a part of one. */
struct item {
	const char *name, *comment;
	const struct node *type, *preset, *parts;
	bool nullable;
	int64_t length, scale;
	struct names columns;
	int choice;
};

#define ITEM(option, field, kind) .name = (option), .offset = offsetof(struct item, field), .type = (kind)
static const struct option_spec column_options[] = {
	{ ITEM("name", name, OPTION_STRING), .required = true },
	{ ITEM("type", type, OPTION_NODE), .required = true },
	{ ITEM("nullable", nullable, OPTION_BOOL), .preset = "true" },
	{ ITEM("columnLength", length, OPTION_INT), .max = MAX_LENGTH },
	{ ITEM("columnScale", scale, OPTION_INT), .max = 1000 },
	{ ITEM("defaultValue", preset, OPTION_NODE) },
	{ ITEM("comment", comment, OPTION_STRING) },
	{ 0 },
};

static const struct option_spec primary_key_options[] = {
	{ ITEM("name", name, OPTION_STRING) },
	{ ITEM("columnNames", columns, OPTION_LIST), .required = true },
	{ 0 },
};

static const struct option_spec constraint_options[] = {
	{ ITEM("constraintName", name, OPTION_STRING), .required = true },
	{ ITEM("constraintType", choice, OPTION_ENUM), .required = true,
	    .choices = (const char *const[]){ "UNIQUE_KEY", "INDEX_KEY", "FOREIGN_KEY", NULL } },
	{ ITEM("constraintColumns", parts, OPTION_NODE), .required = true },
	{ 0 },
};

static const struct option_spec part_options[] = {
	{ ITEM("columnName", name, OPTION_STRING), .required = true },
	{ ITEM("sortType", choice, OPTION_ENUM), .choices = (const char *const[]){ "ASC", "DESC", NULL } },
	{ 0 },
};

static bool set_name(struct table *table, const struct schema *schema, const struct node *where, struct error *err)
{
	const char *parts[3] = { 0 }, *rest = schema->table;
	size_t count = 0;
	for (bool more = true; more; count++) {
		size_t len = strcspn(rest, ".");
		if (count == COUNT(parts) || len == 0) {
			node_error(where, err, "\"%s\" is no table name", schema->table);
			return error_hint(
			    err, "Set schema.table to TABLE, DATABASE.TABLE or DATABASE.SCHEMA.TABLE.");
		}
		parts[count] = arena_strndup(&table->arena, rest, len);
		more = rest[len] == '.';
		rest += len + 1;
	}
	if (count == 2 && schema->schema_first)
		table_set_name(table, NULL, parts[0], parts[1]);
	else
		table_set_name(table, count > 1 ? parts[0] : NULL, count > 2 ? parts[1] : NULL, parts[count - 1]);
	return true;
}

static bool add_column(struct table *table, const struct node *node, bool detailed, struct error *err)
{
	struct item item = { .name = node->key, .type = node, .nullable = true, .scale = -1 };
	if (detailed && !options_read(column_options, node, &item, &table->arena, err))
		return false;
	if (item.name == NULL || table->column_count == MAX_COLUMNS || table_find_column(table, item.name) >= 0)
		return node_error(
		    node, err, "a table has up to %d columns, each with a name of its own", MAX_COLUMNS);
	struct column *column = table_add_column(table, item.name);
	if (!seatunnel_type_read(item.type, &column->type, &table->arena, err))
		return false;
	enum type_kind kind = column->type.kind;
	if (kind == TYPE_TEXT || kind == TYPE_BYTES)
		column->type.length = (uint32_t)item.length;
	if ((kind == TYPE_TIME || kind == TYPE_TIMESTAMP) && item.scale >= 0)
		column->type.scale = (int32_t)MIN(item.scale, 9);
	column->not_null = !item.nullable;
	column->comment = item.comment;
	struct error no_constant; /* such as CURRENT_TIMESTAMP, or "" for a number */
	if (!literal_read(item.preset, &column->type, &column->preset, &table->arena, &no_constant))
		column->preset = (struct value){ .state = VALUE_NULL };
	return true;
}

static bool add_to_key(
    struct table *table, struct key *key, const char *name, const struct node *where, struct error *err)
{
	int column = table_find_column(table, name);
	if (column < 0 || key_has(key, (size_t)column))
		return node_error(where, err, "the key's column \"%s\" is repeated, or not in the schema", name);
	key->columns[key->count++] = (uint16_t)column;
	return true;
}

static bool read_primary_key(struct table *table, const struct node *node, struct error *err)
{
	struct item item = { 0 };
	if (!options_read(primary_key_options, node, &item, &table->arena, err))
		return false;
	table->primary_key_name = item.name;
	table->primary_key.columns = ARENA_NEW(&table->arena, uint16_t, item.columns.count);
	for (size_t i = 0; i < item.columns.count; i++) {
		if (!add_to_key(table, &table->primary_key, item.columns.items[i], node, err))
			return false;
		table->columns[table->primary_key.columns[i]].not_null = true;
	}
	table->identity = table->primary_key;
	return true;
}

static bool read_constraint(struct table *table, const struct node *node, struct error *err)
{
	struct item item = { 0 };
	if (!options_read(constraint_options, node, &item, &table->arena, err))
		return false;
	struct table_index index = { .name = item.name, .unique = item.choice == 0 };
	index.key.columns = ARENA_NEW(&table->arena, uint16_t, item.parts->count);
	for (size_t i = 0; i < item.parts->count; i++) {
		struct item part = { 0 };
		if (!options_read(part_options, item.parts->items[i], &part, &table->arena, err) ||
		    !add_to_key(table, &index.key, part.name, item.parts->items[i], err))
			return false;
		index.descending |= i < 32 ? (uint32_t)part.choice << i : 0;
	}
	size_t place = table->index_count++;
	for (; place > 0 && strcmp(table->indexes[place - 1].name, index.name) > 0; place--)
		table->indexes[place] = table->indexes[place - 1];
	table->indexes[place] = index;
	return index.key.count > 0 || node_error(node, err, "option \"constraintColumns\" must list a column");
}

static bool read_table(struct table *table, const struct node *node, const char *name, struct error *err)
{
	struct schema schema = { .table = name ? name : "default.default.default" };
	if (!options_read(schema_options, node, &schema, &table->arena, err) ||
	    !set_name(table, &schema, node, err))
		return false;
	const struct node *columns = schema.columns ? schema.columns : schema.fields;
	if (columns == NULL || columns->count == 0) {
		node_error(node, err, "the schema has no columns");
		return error_hint(err, "Write schema { fields { id = int, name = string } }.");
	}
	for (size_t i = 0; i < columns->count; i++)
		if (!add_column(table, columns->items[i], columns == schema.columns, err))
			return false;
	size_t constraints = schema.constraints ? schema.constraints->count : 0;
	table->indexes = ARENA_NEW(&table->arena, struct table_index, constraints);
	for (size_t i = 0; i < constraints; i++)
		if (!read_constraint(table, schema.constraints->items[i], err))
			return false;
	table->comment = schema.comment;
	return schema.primary_key == NULL || read_primary_key(table, schema.primary_key, err);
}

struct table *fake_schema_read(const struct node *schema, const char *name, struct error *err)
{
	struct table *draft = table_new(NULL, NULL, "");
	draft->catalog = "FakeSource";
	draft->whole_before = true;
	options_warn_unknown((const struct option_spec *const[]){ schema_options, NULL }, schema);
	struct table *table =
	    read_table(draft, schema, name, err) ? table_clone(draft) : NULL; /* borrows nothing */
	table_unref(draft);
	return table;
}
