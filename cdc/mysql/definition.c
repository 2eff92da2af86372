#include "cdc/mysql/definition.h"

#include "cdc/mysql/definition_note.h"
#include "lib/json.h"

struct field *definition_field(const struct definition *definition, const char *name)
{
	for (size_t i = 0; name != NULL && i < definition->fields.count; i++)
		if (ddl_same_name(definition->fields.items[i].column.name, name))
			return &definition->fields.items[i];
	return NULL;
}

bool definition_is_transactional(const struct definition *definition)
{
	return text_equal(definition->storage, "innodb") || text_equal(definition->storage, "rocksdb");
}

bool reference_acts(const struct reference *reference)
{
	return reference->on_delete != FOREIGN_NONE || reference->on_update != FOREIGN_NONE;
}

void definition_rename(struct definition *definition, struct table_name name, struct arena *arena)
{
	const char *prefix = arena_printf(arena, "%s_ibfk_", definition->name.name);
	VEC_FOREACH (reference, &definition->references)
		if (strncmp(reference->name, prefix, strlen(prefix)) == 0)
			reference->name =
			    arena_printf(arena, "%s_ibfk_%s", name.name, reference->name + strlen(prefix));
	definition->name = name;
}

/* Empty if a name is no column's. */
static struct key key_of(
    const struct definition *definition, const char *const *names, size_t count, struct arena *arena)
{
	struct key key = { ARENA_NEW(arena, uint16_t, count), count };
	for (size_t i = 0; i < count; i++) {
		const struct field *field = definition_field(definition, names[i]);
		if (field == NULL)
			return (struct key){ 0 };
		key.columns[i] = (uint16_t)(field - definition->fields.items);
	}
	return key;
}

static struct key key_of_index(
    const struct definition *definition, const struct index_spec *index, struct arena *arena)
{
	const char *names[DDL_MAX_KEY_PARTS];
	size_t count = MIN(index->parts.count, COUNT(names));
	for (size_t i = 0; i < count; i++)
		names[i] = index->parts.items[i].column;
	return key_of(definition, names, count, arena);
}

static bool is_on_whole_columns(const struct index_spec *index)
{
	for (size_t i = 0; i < index->parts.count; i++)
		if (index->parts.items[i].column == NULL || index->parts.items[i].prefix > 0)
			return false;
	return true;
}

static const char *native_index(const struct index_spec *index, struct arena *arena)
{
	static const char *const kinds[] = { "", "", "", "FULLTEXT ", "SPATIAL ", "VECTOR " };
	struct buf text = { 0 };
	buf_printf(&text, "%sKEY (", kinds[index->kind]);
	for (size_t i = 0; i < index->parts.count; i++) {
		const struct index_part *part = &index->parts.items[i];
		buf_text(&text, i > 0 ? "," : "");
		if (part->column != NULL)
			sql_add_name(&text, ENGINE_MYSQL, part->column);
		else
			buf_text(&text, part->expression);
		if (part->prefix > 0)
			buf_printf(&text, "(%u)", part->prefix);
		buf_text(&text, part->descending ? " DESC" : "");
	}
	const char *native = arena_printf(arena, "%s)", buf_string(&text));
	buf_free(&text);
	return native;
}

/* Would the server take it for a primary key? Then it is what a minimal row image holds. */
static bool can_identify(const struct definition *definition, const struct table_index *index)
{
	for (size_t i = 0; i < index->key.count; i++) {
		const struct field *field = &definition->fields.items[index->key.columns[i]];
		if (!field->column.not_null || field->base->logged == LOGGED_BLOB || field->expression != NULL)
			return false;
	}
	return index->unique && index->key.count > 0;
}

static int by_index_name(const void *a, const void *b)
{
	return strcmp(((const struct table_index *)a)->name, ((const struct table_index *)b)->name);
}

static void add_indexes(struct table *table, const struct definition *definition)
{
	struct arena *arena = &table->arena;
	table->indexes = ARENA_NEW(arena, struct table_index, definition->indexes.count);
	for (size_t i = 0; i < definition->indexes.count; i++) {
		const struct index_spec *spec = &definition->indexes.items[i];
		struct table_index index = { arena_strdup(arena, spec->name), key_of_index(definition, spec, arena),
			false, NULL, 0 };
		if (spec->kind == INDEX_PRIMARY) {
			table->identity = table->primary_key = index.key;
			table->primary_key_name = "PRIMARY";
			continue;
		}
		if (spec->kind > INDEX_PRIMARY || !is_on_whole_columns(spec))
			index.native = native_index(spec, arena);
		index.unique = spec->kind == INDEX_UNIQUE && index.native == NULL;
		for (size_t part = 0; part < MIN(spec->parts.count, (size_t)32); part++)
			index.descending |= (uint32_t)spec->parts.items[part].descending << part;
		if (table->identity.count == 0 && can_identify(definition, &index))
			table->identity = index.key;
		if (!ddl_same_name(index.name, "PRIMARY"))
			table->indexes[table->index_count++] = index;
	}
	qsort(table->indexes, table->index_count, sizeof *table->indexes, by_index_name);
}

/* Those that act, in the order of the definition's. */
static void add_foreign_keys(struct table *table, const struct definition *definition)
{
	struct arena *arena = &table->arena;
	table->foreign_keys = ARENA_NEW(arena, struct foreign_key, definition->references.count);
	for (size_t i = 0; i < definition->references.count; i++) {
		const struct reference *reference = &definition->references.items[i];
		size_t count = reference->parent_columns.count;
		if (!reference_acts(reference))
			continue;
		struct foreign_key key = { arena_strdup(arena, reference->name),
			key_of(definition, reference->columns.items, reference->columns.count, arena),
			arena_printf(arena, "%s.%s", reference->parent.database, reference->parent.name),
			{ ARENA_NEW(arena, const char *, count), count }, reference->on_delete,
			reference->on_update };
		for (size_t part = 0; part < count; part++)
			key.parent_columns.items[part] = arena_strdup(arena, reference->parent_columns.items[part]);
		table->foreign_keys[table->foreign_key_count++] = key;
	}
}

static bool use_key_of_job(
    struct table *table, const struct definition *definition, const struct names *names, struct error *err)
{
	table->identity = table->primary_key = key_of(definition, names->items, names->count, &table->arena);
	if (table->identity.count > 0)
		return true;
	error_set(err, ERROR_TABLE, "it lacks a column that the job names as its key");
	return error_hint(err, "Correct primaryKeys under table-names-config.");
}

/* The marks are JSON, which a name or a label that is not UTF-8 would damage. */
static bool can_be_stored(const struct table *table, struct error *err)
{
	struct arena arena = { 0 };
	struct slice saved = slice_of(json_text(&arena, table_save(&arena, table)));
	bool sound = strcmp(ddl_as_utf8(&arena, saved), saved.ptr) == 0;
	arena_free(&arena);
	return sound || error_set(err, ERROR_TABLE, "a name or a label in it is not text") ||
	    error_hint(err, "Give its ENUM and SET columns a character set other than binary.");
}

static bool is_zero_or_one(struct value value)
{
	return value.state != VALUE_SET || (value.len == 1 && (value.ptr[0] == '0' || value.ptr[0] == '1'));
}

struct table *definition_table(
    const struct definition *definition, const struct table_rules *rules, struct error *err)
{
	struct table *table = table_new(definition->name.database, NULL, definition->name.name);
	const struct names *key_of_job = choice_key(rules->choice, table->path);
	table->engine = rules->server->engine;
	table->whole_before = rules->server->whole_rows;
	table->catalog = "MySQL";
	table->comment = arena_strdup(&table->arena, definition->comment);
	table->column_count = definition->fields.count;
	table->columns = ARENA_NEW(&table->arena, struct column, table->column_count);
	for (size_t i = 0; i < table->column_count; i++) {
		struct column *column = &table->columns[i];
		*column = column_copy(&table->arena, &definition->fields.items[i].column);
		if (rules->narrow_is_boolean && strcmp(column->native, "tinyint(1)") == 0 &&
		    is_zero_or_one(column->preset) && !column->counts)
			column->type = (struct type){ .kind = TYPE_BOOLEAN };
	}
	add_indexes(table, definition);
	add_foreign_keys(table, definition);
	table->source_note = definition_note(definition, &table->arena);
	if ((key_of_job == NULL || use_key_of_job(table, definition, key_of_job, err)) && can_be_stored(table, err))
		return table;
	table_unref(table);
	return NULL;
}
