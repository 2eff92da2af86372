#include "cdc/postgres/shape.h"

#include "lib/json.h"

struct shape *shape_new(struct table *table)
{
	struct shape *shape = NEW(struct shape);
	shape->references = 1;
	shape->table = table;
	return shape;
}

struct shape *shape_ref(struct shape *shape)
{
	if (shape != NULL)
		shape->references++;
	return shape;
}

void shape_unref(struct shape *shape)
{
	if (shape == NULL || --shape->references > 0)
		return;
	table_unref(shape->table);
	arena_free(&shape->arena);
	free(shape);
}

struct shape_column shape_column_copy(struct arena *arena, const struct shape_column *column)
{
	struct shape_column copy = *column;
	copy.wording = arena_strdup(arena, column->wording);
	copy.expression = arena_strdup(arena, column->expression);
	copy.inputs = column->inputs ? node_copy(arena, column->inputs) : NULL;
	copy.missing = (struct value){ 0 };
	return copy;
}

bool shape_generates(const struct shape *shape)
{
	for (size_t i = 0; i < shape->table->column_count; i++)
		if (shape->columns[i].expression != NULL)
			return true;
	return false;
}

bool shape_has_wording(const struct shape *shape)
{
	for (size_t i = 0; i < shape->table->column_count; i++)
		if (shape->columns[i].wording != NULL)
			return true;
	return false;
}

const char *shape_sql_name(struct arena *arena, const struct table *table)
{
	return arena_printf(arena, "%s.%s", sql_name(arena, ENGINE_POSTGRES, table->schema),
	    sql_name(arena, ENGINE_POSTGRES, table->name));
}

bool shape_force_key(struct table *table, const struct names *key)
{
	struct key forced = { ARENA_NEW(&table->arena, uint16_t, key->count), key->count };
	for (size_t i = 0; i < key->count; i++) {
		int column = table_find_column(table, key->items[i]);
		if (column < 0)
			return false;
		forced.columns[i] = (uint16_t)column;
	}
	table->primary_key = forced;
	return true;
}

/* Each list in a note holds lists of numbers and text, whose order is part of the stored format. */
static struct node *add_numbers(
    struct arena *arena, struct node *parent, const char *key, const int64_t *numbers, size_t count)
{
	struct node *list = node_add(arena, parent, key, node_new(arena, NODE_LIST));
	for (size_t i = 0; i < count; i++)
		node_add_int(arena, list, NULL, numbers[i]);
	return list;
}
#define ADD_NUMBERS(arena, parent, key, ...) \
	add_numbers((arena), (parent), (key), (int64_t[]){ __VA_ARGS__ }, COUNT(((int64_t[]){ __VA_ARGS__ })))

static void save_column(struct arena *arena, struct node *list, const struct shape_column *column)
{
	struct node *saved =
	    ADD_NUMBERS(arena, list, NULL, column->type, column->base_type, column->typmod, column->xmin);
	if (column->wording == NULL && column->expression == NULL)
		return;
	struct node *more = node_add(arena, saved, NULL, node_new(arena, NODE_OBJECT));
	node_add_text(arena, more, "wording", column->wording);
	node_add_text(arena, more, "expression", column->expression);
	if (column->inputs != NULL)
		node_add(arena, more, "inputs", node_copy(arena, column->inputs));
}

static struct node *save_note(struct arena *arena, const struct shape *shape)
{
	struct node *note = node_new(arena, NODE_OBJECT);
	ADD_NUMBERS(arena, note, "table", shape->oid, shape->natts, shape->membership, shape->partitioned,
	    shape->primary_index, shape->between ? shape->floor.natts : 0);
	struct node *list = add_numbers(arena, note, "columns", NULL, 0);
	for (size_t i = 0; i < shape->table->column_count; i++)
		save_column(arena, list, &shape->columns[i]);
	list = add_numbers(arena, note, "indexes", NULL, 0);
	for (size_t i = 0; i < shape->table->index_count; i++)
		node_add_int(arena, list, NULL, shape->indexes[i]);
	list = add_numbers(arena, note, "files", NULL, 0);
	VEC_FOREACH (file, &shape->files)
		ADD_NUMBERS(arena, list, NULL, file->oid, file->filenode, file->toast, file->joined);
	list = shape->between ? add_numbers(arena, note, "floor", NULL, 0) : NULL;
	for (size_t i = 0; list != NULL && i < shape->floor.count; i++) {
		const struct layout_column *column = &shape->floor.columns[i];
		node_add_text(
		    arena, ADD_NUMBERS(arena, list, NULL, column->attnum, column->type), NULL, column->name);
	}
	return note;
}

static void derive(struct shape *shape)
{
	struct table bare = *shape->table;
	struct arena scratch = { 0 };
	bare.source_note = NULL;
	const char *text = json_text(&scratch, table_save(&scratch, &bare)), *note = shape->table->source_note;
	shape->outline = hash_bytes(text, strlen(text), 0);
	shape->digest = hash_bytes(note, strlen(note), shape->outline);
	arena_free(&scratch);
	if (shape->between)
		return;
	struct layout *floor = &shape->floor;
	floor->natts = shape->natts;
	floor->columns = ARENA_NEW(&shape->arena, struct layout_column, bare.column_count);
	for (size_t i = 0; i < bare.column_count; i++)
		if (shape->columns[i].expression == NULL)
			floor->columns[floor->count++] = (struct layout_column){ .name = bare.columns[i].name,
				.type = shape->columns[i].type,
				.typmod = shape->columns[i].typmod,
				.attnum = bare.columns[i].id };
}

void shape_seal(struct shape *shape)
{
	struct arena scratch = { 0 };
	shape->table->source_note = json_text(&shape->table->arena, save_note(&scratch, shape));
	arena_free(&scratch);
	derive(shape);
}

static const struct node *item_at(const struct node *list, size_t index)
{
	return list != NULL && index < list->count ? list->items[index] : NULL;
}

static uint32_t number_at(const struct node *list, size_t index)
{
	const struct node *item = item_at(list, index);
	return item && item->text ? (uint32_t)strtoll(item->text, NULL, 10) : 0;
}

static bool load_floor(struct shape *shape, const struct node *list)
{
	struct layout *floor = &shape->floor;
	shape->between = true;
	floor->columns = ARENA_NEW(&shape->arena, struct layout_column, list->count);
	for (; floor->count < list->count; floor->count++) {
		const struct node *saved = list->items[floor->count], *name = item_at(saved, 2);
		if (name == NULL || name->text == NULL)
			return false;
		floor->columns[floor->count] =
		    (struct layout_column){ .name = arena_strdup(&shape->arena, name->text),
			    .type = number_at(saved, 1),
			    .attnum = number_at(saved, 0) };
	}
	return true;
}

static bool load_note(struct shape *shape, const struct node *note)
{
	const struct node *facts = node_get(note, "table"), *columns = node_get(note, "columns"),
	                  *indexes = node_get(note, "indexes"), *files = node_get(note, "files"),
	                  *floor = node_get(note, "floor");
	const struct table *table = shape->table;
	if (columns == NULL || columns->count != table->column_count || files == NULL || table->schema == NULL)
		return false;
	shape->oid = number_at(facts, 0);
	shape->natts = number_at(facts, 1);
	shape->membership = number_at(facts, 2);
	shape->partitioned = number_at(facts, 3);
	shape->primary_index = number_at(facts, 4);
	shape->floor.natts = number_at(facts, 5);
	shape->columns = ARENA_NEW(&shape->arena, struct shape_column, columns->count);
	for (size_t i = 0; i < columns->count; i++) {
		const struct node *saved = columns->items[i], *more = item_at(saved, 4);
		struct shape_column column = { number_at(saved, 0), number_at(saved, 1),
			(int32_t)number_at(saved, 2), number_at(saved, 3), node_text(more, "wording"),
			node_text(more, "expression"), node_get(more, "inputs"), { 0 } };
		if (column.expression != NULL && column.inputs == NULL)
			return false;
		shape->columns[i] = shape_column_copy(&shape->arena, &column);
	}
	shape->indexes = ARENA_NEW(&shape->arena, uint32_t, table->index_count);
	for (size_t i = 0; i < table->index_count; i++)
		shape->indexes[i] = number_at(indexes, i);
	shape->files.items = ARENA_NEW(&shape->arena, struct shape_file, files->count);
	for (size_t i = 0; i < files->count; i++) {
		const struct node *saved = files->items[i];
		shape->files.items[shape->files.count++] = (struct shape_file){ .oid = number_at(saved, 0),
			.filenode = number_at(saved, 1),
			.toast = number_at(saved, 2),
			.joined = number_at(saved, 3) };
	}
	return floor == NULL || load_floor(shape, floor);
}

struct shape *shape_load(struct table *table, struct error *err)
{
	struct arena scratch = { 0 };
	struct shape *shape = shape_new(table_ref(table));
	const char *note = table->source_note;
	bool ok = note != NULL && load_note(shape, json_parse(&scratch, slice_of(note), NULL, err));
	arena_free(&scratch);
	if (ok) {
		derive(shape);
		return shape;
	}
	shape_unref(shape);
	error_set(
	    err, ERROR_PERMANENT, "what is stored about table \"%s\" is not from a PostgreSQL source", table->path);
	return NULL;
}
