#include "placeholder/placeholder.h"

#include <ctype.h>

enum name {
	DATABASE_NAME,
	SCHEMA_NAME,
	TABLE_NAME,
	SCHEMA_FULL_NAME,
	TABLE_FULL_NAME,
	PRIMARY_KEY,
	UNIQUE_KEY,
	FIELD_NAMES,
	NO_NAME,
};

static const char *const names[] = { "database_name", "schema_name", "table_name", "schema_full_name",
	"table_full_name", "primary_key", "unique_key", "field_names" };

static enum name name_of(struct slice text)
{
	enum name name = DATABASE_NAME;
	while (name < NO_NAME && !slice_equal(text, slice_of(names[name])))
		name++;
	return name;
}

bool placeholder_is_name(struct slice name)
{
	return name_of(name) != NO_NAME;
}

bool placeholder_find(const char *text, struct placeholder *found)
{
	for (const char *start = text; (start = strstr(start, "${")) != NULL; start += 2) {
		struct slice name = { start + 2, strcspn(start + 2, ":{}") };
		const char *stop = name.ptr + name.len;
		if (name.len == 0 || *stop == '{')
			continue;
		const char *end = strchr(stop, '}');
		if (end == NULL)
			return false;
		*found = (struct placeholder){ .whole = { start, (size_t)(end + 1 - start) }, .name = name };
		if (*stop == ':') {
			for (stop++; stop < end && isspace((unsigned char)*stop);)
				stop++;
			while (end > stop && isspace((unsigned char)end[-1]))
				end--;
			found->fallback = (struct slice){ stop, (size_t)(end - stop) };
		}
		return true;
	}
	return false;
}

void placeholder_expand(struct buf *out, const char *text, placeholder_fn *replace, void *arg)
{
	struct placeholder found;
	while (placeholder_find(text, &found)) {
		buf_add(out, text, (size_t)(found.whole.ptr - text));
		if (replace(arg, &found, out)) {
			text = found.whole.ptr + found.whole.len;
		} else { /* its default may hold another */
			buf_text(out, "${");
			text = found.name.ptr;
		}
	}
	buf_text(out, text);
}

/* The columns that `name` stands for: none if the table lacks that key, or the name is no list. */
static struct names columns_of(enum name name, const struct table *table, struct arena *arena)
{
	struct names all = { 0 };
	if (name == PRIMARY_KEY)
		return key_names(table, &table->primary_key, arena);
	for (size_t i = 0; name == UNIQUE_KEY && i < table->index_count; i++)
		if (table->indexes[i].unique && table->indexes[i].key.count > 0)
			return key_names(table, &table->indexes[i].key, arena);
	if (name == FIELD_NAMES) {
		all.items = ARENA_NEW(arena, const char *, table->column_count);
		for (; all.count < table->column_count; all.count++)
			all.items[all.count] = table->columns[all.count].name;
	}
	return all;
}

static void add_value(struct buf *out, enum name name, const struct table *table)
{
	const char *database = table->database ? table->database : "", *schema = table->schema ? table->schema : "";
	struct arena scratch = { 0 };
	struct names columns = columns_of(name, table, &scratch);
	switch (name) {
	case DATABASE_NAME: buf_text(out, database); break;
	case SCHEMA_NAME: buf_text(out, schema); break;
	case TABLE_NAME: buf_text(out, table->name); break;
	case SCHEMA_FULL_NAME:
		buf_printf(out, "%s%s%s", database, table->database && table->schema ? "." : "", schema);
		break;
	case TABLE_FULL_NAME: buf_text(out, table->path); break;
	default:
		for (size_t i = 0; i < columns.count; i++)
			buf_printf(out, "%s%s", i ? "," : "", columns.items[i]);
	}
	arena_free(&scratch);
}

bool placeholder_value(const struct placeholder *found, const struct table *table, struct buf *out)
{
	enum name name = name_of(found->name);
	size_t start = out->len;
	if (name == NO_NAME)
		return false;
	add_value(out, name, table);
	if (out->len > start)
		return true;
	buf_add(out, found->fallback.ptr, found->fallback.len);
	return found->fallback.ptr != NULL;
}

struct rendering {
	const struct table *table;
	enum name lacking; /* one that was left as written */
};

static bool replace_name(void *arg, const struct placeholder *found, struct buf *out)
{
	struct rendering *rendering = arg;
	bool replaced = placeholder_value(found, rendering->table, out);
	if (!replaced && placeholder_is_name(found->name))
		rendering->lacking = name_of(found->name);
	return replaced;
}

/* The name in a list such as ["${primary_key}"], or NO_NAME. */
static enum name name_of_list(const struct node *list)
{
	struct placeholder found;
	if (list->kind != NODE_LIST || list->count != 1 || list->items[0]->kind != NODE_STRING ||
	    !placeholder_find(list->items[0]->text, &found) || found.whole.len != list->items[0]->len ||
	    found.fallback.ptr != NULL)
		return NO_NAME;
	return name_of(found.name) >= PRIMARY_KEY ? name_of(found.name) : NO_NAME;
}

static struct node *render_option(struct node *option, struct rendering *rendering, struct arena *arena)
{
	struct node *rendered;
	enum name name = name_of_list(option);
	if (name != NO_NAME) {
		struct names columns = columns_of(name, rendering->table, arena);
		if (columns.count == 0) {
			rendering->lacking = name;
			return option;
		}
		rendered = node_new(arena, NODE_LIST);
		for (size_t i = 0; i < columns.count; i++)
			node_add_text(arena, rendered, NULL, columns.items[i]);
	} else if (option->kind == NODE_STRING && strstr(option->text, "${") != NULL) {
		struct buf text = { 0 };
		placeholder_expand(&text, option->text, replace_name, rendering);
		rendered = node_scalar(arena, NODE_STRING, buf_slice(&text));
		buf_free(&text);
	} else {
		return option;
	}
	rendered->key = option->key;
	rendered->file = option->file;
	rendered->line = option->line;
	return rendered;
}

static bool is_excluded(const char *key, const char *const *excluded)
{
	for (; excluded != NULL && *excluded != NULL; excluded++)
		if (strcmp(*excluded, key) == 0)
			return true;
	return false;
}

const struct node *placeholder_render(
    const struct node *section, const struct table *table, const char *const *excluded, struct arena *arena)
{
	struct rendering rendering = { table, NO_NAME };
	struct node *rendered = arena_copy(arena, section, sizeof *section);
	rendered->items = ARENA_NEW(arena, struct node *, section->count);
	rendered->capacity = section->count;
	for (size_t i = 0; i < section->count; i++) {
		struct node *option = section->items[i];
		rendered->items[i] =
		    is_excluded(option->key, excluded) ? option : render_option(option, &rendering, arena);
	}
	return rendered;
}

bool placeholder_require_resolved(
    const struct node *section, const char *key, const struct table *table, struct error *err)
{
	struct rendering rendering = { table, NO_NAME };
	struct node *option = node_get(section, key);
	struct arena scratch = { 0 };
	if (option != NULL)
		render_option(option, &rendering, &scratch);
	arena_free(&scratch);
	if (rendering.lacking == NO_NAME)
		return true;
	const char *name = names[rendering.lacking];
	node_error(option, err, "option \"%s\": table \"%s\" has nothing for ${%s}", key, table->path, name);
	if (option->kind == NODE_LIST)
		return error_hint(err, "Name the columns, or leave the option out.");
	return error_hint(err, "Take it out, or give it a default, as in ${%s:main}.", name);
}

bool placeholder_names_table(const char *text)
{
	struct placeholder found;
	for (; text != NULL && placeholder_find(text, &found); text = found.name.ptr)
		if (name_of(found.name) == TABLE_NAME || name_of(found.name) == TABLE_FULL_NAME)
			return true;
	return false;
}
