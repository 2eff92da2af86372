#include "cdc/mysql/definition_note.h"

#include "lib/json.h"

static struct node *add_new(struct arena *arena, struct node *parent, const char *key, enum node_kind kind)
{
	return node_add(arena, parent, key, node_new(arena, kind));
}

/* Zero and false are left out. */
static void save_number(struct arena *arena, struct node *object, const char *key, int64_t number)
{
	if (number != 0)
		node_add_int(arena, object, key, number);
}

static void save_name_list(struct arena *arena, struct node *object, const char *key, const struct name_list *names)
{
	struct node *list = add_new(arena, object, key, NODE_LIST);
	for (size_t i = 0; i < names->count; i++)
		node_add_text(arena, list, NULL, names->items[i]);
}

static void save_table_name(struct arena *arena, struct node *object, struct table_name name)
{
	node_add_text(arena, object, "database", name.database);
	node_add_text(arena, object, "table", name.name);
}

static void save_field(struct arena *arena, struct node *fields, const struct field *field)
{
	struct node *saved = node_new(arena, NODE_OBJECT);
	node_add_text(arena, saved, "expression", field->expression);
	node_add_text(arena, saved, "doubts", field->doubts);
	save_number(arena, saved, "vague", field->vague_preset);
	save_number(arena, saved, "row_end", field->row_end);
	if (saved->count > 0)
		node_add(arena, fields, field->column.name, saved);
}

static void save_index_spec(struct arena *arena, struct node *saved, const struct index_spec *index)
{
	node_add_text(arena, saved, "name", index->name);
	save_number(arena, saved, "kind", index->kind);
	save_number(arena, saved, "implicit", index->implicit);
	struct node *parts = add_new(arena, saved, "parts", NODE_LIST);
	for (size_t i = 0; i < index->parts.count; i++) {
		struct node *part = add_new(arena, parts, NULL, NODE_OBJECT);
		node_add_text(arena, part, "column", index->parts.items[i].column);
		node_add_text(arena, part, "expression", index->parts.items[i].expression);
		save_number(arena, part, "prefix", index->parts.items[i].prefix);
		save_number(arena, part, "descending", index->parts.items[i].descending);
	}
}

static void save_reference(struct arena *arena, struct node *saved, const struct reference *reference)
{
	node_add_text(arena, saved, "name", reference->name);
	save_name_list(arena, saved, "columns", &reference->columns);
	save_table_name(arena, saved, reference->parent);
	save_name_list(arena, saved, "parent_columns", &reference->parent_columns);
	save_number(arena, saved, "on_delete", reference->on_delete);
	save_number(arena, saved, "on_update", reference->on_update);
	save_name_list(arena, saved, "layout", &reference->layout);
	struct node *ancestors = add_new(arena, saved, "ancestors", NODE_LIST);
	for (size_t i = 0; i < reference->ancestors.count; i++) {
		struct node *ancestor = add_new(arena, ancestors, NULL, NODE_OBJECT);
		save_table_name(arena, ancestor, reference->ancestors.items[i].table);
		save_number(arena, ancestor, "by_update", reference->ancestors.items[i].by_update);
	}
}

const char *definition_note(const struct definition *definition, struct arena *arena)
{
	struct arena scratch = { 0 };
	struct node *note = node_new(&scratch, NODE_OBJECT);
	node_add_text(&scratch, note, "storage", definition->storage);
	node_add_text(&scratch, note, "collation", definition->collation);
	save_number(&scratch, note, "last_id", definition->last_id);
	save_number(&scratch, note, "versioned", definition->versioned);
	struct node *items = add_new(&scratch, note, "fields", NODE_OBJECT);
	for (size_t i = 0; i < definition->fields.count; i++)
		save_field(&scratch, items, &definition->fields.items[i]);
	items = add_new(&scratch, note, "indexes", NODE_LIST);
	for (size_t i = 0; i < definition->indexes.count; i++)
		save_index_spec(
		    &scratch, add_new(&scratch, items, NULL, NODE_OBJECT), &definition->indexes.items[i]);
	items = add_new(&scratch, note, "references", NODE_LIST);
	for (size_t i = 0; i < definition->references.count; i++)
		save_reference(
		    &scratch, add_new(&scratch, items, NULL, NODE_OBJECT), &definition->references.items[i]);
	const char *text = json_text(arena, note);
	arena_free(&scratch);
	return text;
}

/* Reads a note, and remembers whether all that must be there was. */
struct note_reader {
	struct arena *arena;
	bool sound;
};

#define EACH_ITEM(item, object, key) \
	for (struct node *const *(item) = first_item(node_get((object), (key))); \
	     (item) && (item) < node_get((object), (key))->items + node_get((object), (key))->count; (item)++)

static struct node *const *first_item(const struct node *list)
{
	return list ? list->items : NULL;
}

static const char *needed(struct note_reader *reader, const char *text)
{
	reader->sound &= text != NULL;
	return text ? text : "";
}

static int64_t up_to(struct note_reader *reader, int64_t number, int64_t most)
{
	reader->sound &= number >= 0 && number <= most;
	return number;
}

static struct name_list load_name_list(struct note_reader *reader, const struct node *object, const char *key)
{
	struct name_list names = { 0 };
	EACH_ITEM(item, object, key)
	ARENA_PUSH(reader->arena, &names, needed(reader, (*item)->text));
	return names;
}

static struct table_name load_table_name(struct note_reader *reader, const struct node *object)
{
	return (struct table_name){ needed(reader, node_text(object, "database")),
		needed(reader, node_text(object, "table")) };
}

static struct field load_field(struct note_reader *reader, const struct column *column, const struct node *saved)
{
	struct field field = { *column, base_type_named(column->native), node_text(saved, "expression"),
		node_text(saved, "doubts"), node_int(saved, "vague") != 0, node_int(saved, "row_end") != 0 };
	field.column.fill = (struct value){ 0 };
	field.column.next_count = 0;
	if (column->type.kind == TYPE_BOOLEAN)
		field.column.type = (struct type){ .kind = TYPE_INTEGER, .length = 8 };
	reader->sound &=
	    field.base != NULL && (field.doubts == NULL || strlen(field.doubts) == column->type.label_count);
	return field;
}

static struct index_spec load_index_spec(struct note_reader *reader, const struct node *saved)
{
	struct index_spec index = { .name = needed(reader, node_text(saved, "name")),
		.kind = (enum index_kind)up_to(reader, node_int(saved, "kind"), INDEX_VECTOR),
		.implicit = node_int(saved, "implicit") != 0 };
	EACH_ITEM(item, saved, "parts")
	{
		struct index_part part = { node_text(*item, "column"), node_text(*item, "expression"),
			(uint32_t)node_int(*item, "prefix"), node_int(*item, "descending") != 0 };
		needed(reader, part.column ? part.column : part.expression);
		ARENA_PUSH(reader->arena, &index.parts, part);
	}
	return index;
}

static struct reference load_reference(struct note_reader *reader, const struct node *saved)
{
	struct reference reference = { .name = needed(reader, node_text(saved, "name")),
		.columns = load_name_list(reader, saved, "columns"),
		.parent_columns = load_name_list(reader, saved, "parent_columns"),
		.parent = load_table_name(reader, saved),
		.on_delete = (enum foreign_action)up_to(reader, node_int(saved, "on_delete"), FOREIGN_SET_NULL),
		.on_update = (enum foreign_action)up_to(reader, node_int(saved, "on_update"), FOREIGN_SET_NULL),
		.layout = load_name_list(reader, saved, "layout") };
	EACH_ITEM(item, saved, "ancestors")
	ARENA_PUSH(reader->arena, &reference.ancestors,
	    (struct ancestor){ load_table_name(reader, *item), node_int(*item, "by_update") != 0 });
	reader->sound &= !reference_acts(&reference) || reference.columns.count == reference.parent_columns.count;
	return reference;
}

struct definition *definition_load(const struct table *table, struct arena *arena)
{
	struct error damage;
	struct note_reader reader = { arena, table->database != NULL };
	const struct node *note =
	    table->source_note ? json_parse(arena, slice_of(table->source_note), NULL, &damage) : NULL;
	struct definition *definition = ARENA_NEW(arena, struct definition, 1);
	definition->name = (struct table_name){ table->database, table->name };
	definition->storage = needed(&reader, node_text(note, "storage"));
	definition->collation = node_text(note, "collation");
	definition->comment = table->comment;
	definition->last_id = (uint32_t)node_int(note, "last_id");
	definition->versioned = node_int(note, "versioned") != 0;
	for (const struct column *column = table->columns; column < table->columns + table->column_count; column++)
		ARENA_PUSH(arena, &definition->fields,
		    load_field(&reader, column, node_get(node_get(note, "fields"), column->name)));
	EACH_ITEM(item, note, "indexes")
	ARENA_PUSH(arena, &definition->indexes, load_index_spec(&reader, *item));
	EACH_ITEM(item, note, "references")
	ARENA_PUSH(arena, &definition->references, load_reference(&reader, *item));
	return reader.sound ? definition : NULL;
}
