/* A table's definition as a tree, to be stored with the marks. Members that are empty or false are left out. */
#include "cdc/table.h"

#include "lib/encode.h"

static void save_flag(struct arena *arena, struct node *saved, const char *name, bool flag)
{
	if (flag)
		node_add_bool(arena, saved, name, true);
}

static struct node *add_list(struct arena *arena, struct node *saved, const char *name, size_t count)
{
	return count ? node_add(arena, saved, name, node_new(arena, NODE_LIST)) : NULL;
}

static struct node *add_object(struct arena *arena, struct node *list)
{
	return node_add(arena, list, NULL, node_new(arena, NODE_OBJECT));
}

static void save_key(struct arena *arena, struct node *saved, const char *name, const struct key *key)
{
	struct node *list = add_list(arena, saved, name, key->count);
	for (size_t i = 0; i < key->count; i++)
		node_add_int(arena, list, NULL, key->columns[i]);
}

static void save_names(struct arena *arena, struct node *saved, const char *name, const struct names *names)
{
	struct node *list = add_list(arena, saved, name, names->count);
	for (size_t i = 0; i < names->count; i++)
		node_add_text(arena, list, NULL, names->items[i]);
}

static void save_column(struct arena *arena, struct node *saved, const struct column *column)
{
	node_add_int(arena, saved, "id", column->id);
	node_add_text(arena, saved, "name", column->name);
	node_add(arena, saved, "type", type_save(arena, &column->type));
	save_flag(arena, saved, "not_null", column->not_null);
	save_flag(arena, saved, "counts", column->counts);
	node_add_text(arena, saved, "comment", column->comment);
	if (column->preset.state == VALUE_SET) { /* in hex, since it may be any bytes */
		struct buf hex = { 0 };
		hex_encode(&hex, value_slice(column->preset));
		node_add_text(arena, saved, "preset", buf_string(&hex));
		buf_free(&hex);
	}
	node_add_text(arena, saved, "native", column->native);
	node_add_text(arena, saved, "collate", column->native_collate);
	node_add_text(arena, saved, "default", column->native_default);
	node_add_text(arena, saved, "setup", column->native_setup);
}

static void save_index(struct arena *arena, struct node *saved, const struct table_index *index)
{
	node_add_text(arena, saved, "name", index->name);
	save_key(arena, saved, "key", &index->key);
	save_flag(arena, saved, "unique", index->unique);
	node_add_text(arena, saved, "native", index->native);
	if (index->descending)
		node_add_int(arena, saved, "descending", index->descending);
}

static void save_foreign_key(struct arena *arena, struct node *saved, const struct foreign_key *fk)
{
	node_add_text(arena, saved, "name", fk->name);
	save_key(arena, saved, "key", &fk->key);
	node_add_text(arena, saved, "parent", fk->parent);
	save_names(arena, saved, "parent_columns", &fk->parent_columns);
	node_add_int(arena, saved, "on_delete", fk->on_delete);
	node_add_int(arena, saved, "on_update", fk->on_update);
}

struct node *table_save(struct arena *arena, const struct table *table)
{
	struct node *saved = node_new(arena, NODE_OBJECT);
	node_add_text(arena, saved, "database", table->database);
	node_add_text(arena, saved, "schema", table->schema);
	node_add_text(arena, saved, "name", table->name);
	node_add_int(arena, saved, "engine", table->engine);
	struct node *list = add_list(arena, saved, "columns", table->column_count);
	for (size_t i = 0; i < table->column_count; i++)
		save_column(arena, add_object(arena, list), &table->columns[i]);
	save_key(arena, saved, "primary_key", &table->primary_key);
	node_add_text(arena, saved, "primary_key_name", table->primary_key_name);
	save_key(arena, saved, "identity", &table->identity);
	save_flag(arena, saved, "whole_before", table->whole_before);
	save_flag(arena, saved, "only_inserts", table->only_inserts);
	list = add_list(arena, saved, "indexes", table->index_count);
	for (size_t i = 0; i < table->index_count; i++)
		save_index(arena, add_object(arena, list), &table->indexes[i]);
	list = add_list(arena, saved, "foreign_keys", table->foreign_key_count);
	for (size_t i = 0; i < table->foreign_key_count; i++)
		save_foreign_key(arena, add_object(arena, list), &table->foreign_keys[i]);
	node_add_text(arena, saved, "comment", table->comment);
	node_add_text(arena, saved, "catalog", table->catalog);
	save_names(arena, saved, "partition_keys", &table->partition_keys);
	if (table->options)
		node_add(arena, saved, "options", node_copy(arena, table->options));
	node_add_text(arena, saved, "note", table->source_note);
	return saved;
}

static const struct node *list_in(const struct node *saved, const char *name)
{
	static const struct node empty = { .kind = NODE_LIST };
	const struct node *list = node_get(saved, name);
	return list ? list : &empty;
}

static const char *load_text(struct table *table, const struct node *saved, const char *name)
{
	return arena_strdup(&table->arena, node_text(saved, name));
}

static bool load_key(struct table *table, struct key *key, const struct node *saved, const char *name)
{
	const struct node *list = list_in(saved, name);
	*key = (struct key){ ARENA_NEW(&table->arena, uint16_t, list->count), list->count };
	for (size_t i = 0; i < list->count; i++) {
		int64_t column;
		if (!parse_int((struct slice){ list->items[i]->text, list->items[i]->len }, &column) ||
		    (uint64_t)column >= table->column_count)
			return false;
		key->columns[i] = (uint16_t)column;
	}
	return true;
}

static bool load_names(struct table *table, struct names *names, const struct node *saved, const char *name)
{
	const struct node *list = list_in(saved, name);
	*names = (struct names){ ARENA_NEW(&table->arena, const char *, list->count), list->count };
	for (size_t i = 0; i < list->count; i++)
		if ((names->items[i] = arena_strdup(&table->arena, list->items[i]->text)) == NULL)
			return false;
	return true;
}

static bool load_column(struct table *table, struct column *column, const struct node *saved)
{
	const char *hex = node_text(saved, "preset");
	column->id = (uint32_t)node_int(saved, "id");
	column->name = load_text(table, saved, "name");
	column->not_null = node_bool(saved, "not_null");
	column->counts = node_bool(saved, "counts");
	column->comment = load_text(table, saved, "comment");
	column->native = load_text(table, saved, "native");
	column->native_collate = load_text(table, saved, "collate");
	column->native_default = load_text(table, saved, "default");
	column->native_setup = load_text(table, saved, "setup");
	if (hex != NULL) {
		char *bytes = arena_zero(&table->arena, strlen(hex) / 2 + 1);
		column->preset = value_of(bytes, strlen(hex) / 2);
		if (!hex_decode(bytes, slice_of(hex)))
			return false;
	}
	return column->name && type_load(&column->type, node_get(saved, "type"), &table->arena);
}

static bool load_index(struct table *table, struct table_index *index, const struct node *saved)
{
	index->name = load_text(table, saved, "name");
	index->unique = node_bool(saved, "unique");
	index->native = load_text(table, saved, "native");
	index->descending = (uint32_t)node_int(saved, "descending");
	return load_key(table, &index->key, saved, "key");
}

static bool load_foreign_key(struct table *table, struct foreign_key *fk, const struct node *saved)
{
	fk->name = load_text(table, saved, "name");
	fk->parent = load_text(table, saved, "parent");
	fk->on_delete = (enum foreign_action)node_int(saved, "on_delete");
	fk->on_update = (enum foreign_action)node_int(saved, "on_update");
	return fk->parent && load_key(table, &fk->key, saved, "key") &&
	    load_names(table, &fk->parent_columns, saved, "parent_columns") &&
	    fk->key.count == fk->parent_columns.count;
}

static bool load_parts(struct table *table, const struct node *saved)
{
	const struct node *columns = list_in(saved, "columns"), *indexes = list_in(saved, "indexes");
	const struct node *foreign_keys = list_in(saved, "foreign_keys");
	bool ok = true;
	table->columns = ARENA_NEW(&table->arena, struct column, columns->count);
	table->column_count = columns->count;
	for (size_t i = 0; ok && i < columns->count; i++)
		ok = load_column(table, &table->columns[i], columns->items[i]);
	table->indexes = ARENA_NEW(&table->arena, struct table_index, indexes->count);
	table->index_count = indexes->count;
	for (size_t i = 0; ok && i < indexes->count; i++)
		ok = load_index(table, &table->indexes[i], indexes->items[i]);
	table->foreign_keys = ARENA_NEW(&table->arena, struct foreign_key, foreign_keys->count);
	table->foreign_key_count = foreign_keys->count;
	for (size_t i = 0; ok && i < foreign_keys->count; i++)
		ok = load_foreign_key(table, &table->foreign_keys[i], foreign_keys->items[i]);
	return ok && load_key(table, &table->primary_key, saved, "primary_key") &&
	    load_key(table, &table->identity, saved, "identity") &&
	    load_names(table, &table->partition_keys, saved, "partition_keys");
}

struct table *table_load(const struct node *saved, struct error *err)
{
	const char *name = node_text(saved, "name");
	struct table *table =
	    table_new(node_text(saved, "database"), node_text(saved, "schema"), name ? name : "?");
	const struct node *options = node_get(saved, "options");
	table->engine = (enum engine)node_int(saved, "engine");
	table->primary_key_name = load_text(table, saved, "primary_key_name");
	table->whole_before = node_bool(saved, "whole_before");
	table->only_inserts = node_bool(saved, "only_inserts");
	table->comment = load_text(table, saved, "comment");
	table->catalog = load_text(table, saved, "catalog");
	table->options = options ? node_copy(&table->arena, options) : NULL;
	table->source_note = load_text(table, saved, "note");
	if (name != NULL && load_parts(table, saved))
		return table;
	error_set(err, ERROR_PERMANENT, "the stored definition of table \"%s\" is damaged", table->path);
	table_unref(table);
	return NULL;
}
