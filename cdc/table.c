#include "cdc/table.h"

struct table *table_new(const char *database, const char *schema, const char *name)
{
	struct table *table = NEW(struct table);
	table->references = 1;
	table_set_name(table, database, schema, name);
	return table;
}

void table_set_name(struct table *table, const char *database, const char *schema, const char *name)
{
	struct arena *arena = &table->arena;
	table->database = arena_strdup(arena, database);
	table->schema = arena_strdup(arena, schema);
	table->name = arena_strdup(arena, name);
	table->path = arena_printf(arena, "%s%s%s%s%s", database ? database : "", database ? "." : "",
	    schema ? schema : "", schema ? "." : "", name);
}

struct column *table_add_column(struct table *table, const char *name)
{
	size_t count = table->column_count;
	uint32_t highest = 0;
	for (size_t i = 0; i < count; i++)
		highest = MAX(highest, table->columns[i].id);
	if (count >= table->column_capacity) {
		table->column_capacity = MAX(2 * count, (size_t)4);
		struct column *columns = ARENA_NEW(&table->arena, struct column, table->column_capacity);
		for (size_t i = 0; i < count; i++)
			columns[i] = table->columns[i];
		table->columns = columns;
	}
	table->columns[count] = (struct column){ .id = highest + 1, .name = arena_strdup(&table->arena, name) };
	return &table->columns[table->column_count++];
}

static struct value value_copy(struct arena *arena, struct value value)
{
	return value.state == VALUE_SET ? value_of(arena_strndup(arena, value.ptr, value.len), value.len) : value;
}

struct column column_copy(struct arena *arena, const struct column *column)
{
	struct column copy = *column;
	copy.name = arena_strdup(arena, column->name);
	copy.type = type_copy(arena, &column->type);
	copy.comment = arena_strdup(arena, column->comment);
	copy.preset = value_copy(arena, column->preset);
	copy.fill = value_copy(arena, column->fill);
	copy.native = arena_strdup(arena, column->native);
	copy.native_collate = arena_strdup(arena, column->native_collate);
	copy.native_default = arena_strdup(arena, column->native_default);
	copy.native_setup = arena_strdup(arena, column->native_setup);
	return copy;
}

static struct key key_copy(struct arena *arena, struct key key)
{
	return (struct key){ arena_copy(arena, key.columns, key.count * sizeof *key.columns), key.count };
}

static struct names names_copy(struct arena *arena, struct names names)
{
	struct names copy = { ARENA_NEW(arena, const char *, names.count), names.count };
	for (size_t i = 0; i < names.count; i++)
		copy.items[i] = arena_strdup(arena, names.items[i]);
	return copy;
}

static void copy_keys(struct table *copy, const struct table *table)
{
	struct arena *arena = &copy->arena;
	copy->primary_key = key_copy(arena, table->primary_key);
	copy->primary_key_name = arena_strdup(arena, table->primary_key_name);
	copy->identity = key_copy(arena, table->identity);
	copy->index_count = table->index_count;
	copy->indexes = arena_copy(arena, table->indexes, table->index_count * sizeof *table->indexes);
	for (struct table_index *index = copy->indexes; index < copy->indexes + copy->index_count; index++) {
		index->name = arena_strdup(arena, index->name);
		index->key = key_copy(arena, index->key);
		index->native = arena_strdup(arena, index->native);
	}
	copy->foreign_key_count = table->foreign_key_count;
	copy->foreign_keys =
	    arena_copy(arena, table->foreign_keys, table->foreign_key_count * sizeof *table->foreign_keys);
	for (struct foreign_key *fk = copy->foreign_keys; fk < copy->foreign_keys + copy->foreign_key_count; fk++) {
		fk->name = arena_strdup(arena, fk->name);
		fk->key = key_copy(arena, fk->key);
		fk->parent = arena_strdup(arena, fk->parent);
		fk->parent_columns = names_copy(arena, fk->parent_columns);
	}
}

struct table *table_clone(const struct table *table)
{
	struct table *copy = table_new(table->database, table->schema, table->name);
	struct arena *arena = &copy->arena;
	copy->engine = table->engine;
	copy->column_count = table->column_count;
	copy->columns = ARENA_NEW(arena, struct column, table->column_count);
	for (size_t i = 0; i < table->column_count; i++)
		copy->columns[i] = column_copy(arena, &table->columns[i]);
	copy_keys(copy, table);
	copy->whole_before = table->whole_before;
	copy->only_inserts = table->only_inserts;
	copy->comment = arena_strdup(arena, table->comment);
	copy->catalog = arena_strdup(arena, table->catalog);
	copy->partition_keys = names_copy(arena, table->partition_keys);
	copy->options = table->options ? node_copy(arena, table->options) : NULL;
	copy->source_note = arena_strdup(arena, table->source_note);
	return copy;
}

struct table *table_ref(const struct table *table)
{
	struct table *shared = (struct table *)table; /* the count is no part of the definition */
	if (shared != NULL)
		shared->references++;
	return shared;
}

void table_unref(struct table *table)
{
	if (table == NULL || --table->references > 0)
		return;
	arena_free(&table->arena);
	free(table);
}

void table_unref_item(void *table)
{
	table_unref(table);
}

void tables_free(struct tables *tables)
{
	VEC_FOREACH (table, tables)
		table_unref(*table);
	VEC_FREE(tables);
}

int table_find_column(const struct table *table, const char *name)
{
	for (size_t i = 0; i < table->column_count; i++)
		if (strcmp(table->columns[i].name, name) == 0)
			return (int)i;
	return -1;
}

int table_find_column_id(const struct table *table, uint32_t id)
{
	for (size_t i = 0; i < table->column_count; i++)
		if (table->columns[i].id == id)
			return (int)i;
	return -1;
}

bool key_has(const struct key *key, size_t column)
{
	for (size_t i = 0; i < key->count; i++)
		if (key->columns[i] == column)
			return true;
	return false;
}

struct names key_names(const struct table *table, const struct key *key, struct arena *arena)
{
	struct names names = { ARENA_NEW(arena, const char *, key->count), key->count };
	for (size_t i = 0; i < key->count; i++)
		names.items[i] = table->columns[key->columns[i]].name;
	return names;
}
