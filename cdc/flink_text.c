#include "cdc/flink_text.h"

#include "cdc/java_text.h"
#include "cdc/nested.h"
#include "lib/encode.h"
#include "lib/json.h"

#include <ctype.h>
#include <strings.h>

enum { MAX_TYPE_DEPTH = 32 };

/* `sized` types are followed by their length or their scale. */
static const struct type_name {
	const char *name;
	enum type_kind kind;
	uint32_t bits;
	bool sized, fixed;
} names[] = {
	{ "NULL", TYPE_NULL, 0, false, false },
	{ "BOOLEAN", TYPE_BOOLEAN, 0, false, false },
	{ "TINYINT", TYPE_INTEGER, 8, false, false },
	{ "SMALLINT", TYPE_INTEGER, 16, false, false },
	{ "INT", TYPE_INTEGER, 32, false, false },
	{ "BIGINT", TYPE_INTEGER, 64, false, false },
	{ "DECIMAL", TYPE_DECIMAL, 0, true, false },
	{ "FLOAT", TYPE_FLOAT, 0, false, false },
	{ "DOUBLE", TYPE_DOUBLE, 0, false, false },
	{ "STRING", TYPE_TEXT, 0, false, false },
	{ "VARCHAR", TYPE_TEXT, 0, true, false },
	{ "CHAR", TYPE_TEXT, 0, true, true },
	{ "BYTES", TYPE_BYTES, 0, false, false },
	{ "VARBINARY", TYPE_BYTES, 0, true, false },
	{ "BINARY", TYPE_BYTES, 0, true, true },
	{ "DATE", TYPE_DATE, 0, false, false },
	{ "TIME", TYPE_TIME, 0, true, false },
	{ "TIMESTAMP", TYPE_TIMESTAMP, 0, true, false },
	{ "TIMESTAMP", TYPE_ZONED, 0, true, false },
	{ "TIMESTAMP_LTZ", TYPE_INSTANT, 0, true, false },
	{ "VARIANT", TYPE_JSON, 0, false, false },
	{ "ARRAY", TYPE_ARRAY, 0, false, false },
	{ "MAP", TYPE_MAP, 0, false, false },
	{ "ROW", TYPE_ROW, 0, false, false },
};

static bool is_named(const struct type *type, const struct type_name *name)
{
	if (type->kind != name->kind)
		return false;
	if (type->kind == TYPE_TEXT || type->kind == TYPE_BYTES)
		return type->length == 0 ? !name->sized : name->sized && name->fixed == type->fixed;
	return type->kind != TYPE_INTEGER || type->length <= name->bits;
}

static void print_members(struct buf *out, const struct type *type)
{
	for (size_t i = 0; i < type->member_count; i++) {
		buf_text(out, i == 0 ? "<" : ", ");
		if (type->kind == TYPE_ROW) {
			buf_quoted(out, slice_of(type->labels[i]), '`');
			buf_char(out, ' ');
		}
		flink_type_print(out, &type->members[i]);
	}
	buf_add(out, ">", type->member_count > 0);
}

void flink_type_print(struct buf *out, const struct type *type)
{
	const struct type_name *name = names;
	while (name < names + COUNT(names) && !is_named(type, name))
		name++;
	if (name == names + COUNT(names)) {
		buf_text(out, "STRING");
		return;
	}
	buf_text(out, name->name);
	if (type->kind == TYPE_DECIMAL)
		buf_printf(out, "(%u, %d)", type->length ? type->length : 38, type->scale);
	else if (name->sized)
		buf_printf(out, "(%u)", type->kind >= TYPE_TIME ? (uint32_t)type->scale : type->length);
	if (type->kind == TYPE_ZONED)
		buf_text(out, " WITH TIME ZONE");
	print_members(out, type);
}

static bool take(const char **at, const char *word)
{
	*at += strspn(*at, " ");
	size_t len = strlen(word);
	if (strncasecmp(*at, word, len) != 0 ||
	    (isalpha((unsigned char)*word) && (isalnum((unsigned char)(*at)[len]) || (*at)[len] == '_')))
		return false;
	*at += len;
	return true;
}

static bool take_size(const char **at, uint32_t *size)
{
	int64_t number = 0;
	*at += strspn(*at, " ");
	size_t len = strspn(*at, "0123456789");
	bool ok = parse_int((struct slice){ *at, len }, &number) && number <= INT32_MAX;
	*at += len;
	*size = (uint32_t)number;
	return ok;
}

static bool parse_sizes(const char **at, struct type *type)
{
	uint32_t first = type->kind == TYPE_DECIMAL ? 10 : type->kind > TYPE_TIME ? 6 : 0, second = 0;
	if (take(at, "(") &&
	    !(take_size(at, &first) && (!take(at, ",") || take_size(at, &second)) && take(at, ")")))
		return false;
	bool temporal = type->kind >= TYPE_TIME;
	type->length = temporal ? 0 : first;
	type->scale = (int32_t)(temporal ? first : second);
	if (type->kind == TYPE_TIMESTAMP && take(at, "WITH TIME ZONE"))
		type->kind = TYPE_ZONED;
	return type->kind == TYPE_DECIMAL ? second <= first && first >= 1 && first <= 38
	                                  : second == 0 && type->scale <= 9;
}

static const char *take_label(const char **at, struct arena *arena)
{
	bool quoted = take(at, "`");
	size_t len = strcspn(*at, quoted ? "`" : " ");
	const char *label = arena_strndup(arena, *at, len);
	*at += len + ((*at)[len] != '\0');
	return label;
}

static bool parse_type(const char **at, struct type *type, int depth, struct arena *arena);

static bool parse_members(const char **at, struct type *type, int depth, struct arena *arena)
{
	VEC(struct type) members = { 0 };
	VEC(const char *) labels = { 0 };
	bool ok = depth < MAX_TYPE_DEPTH && take(at, "<");
	for (bool more = ok; more; more = ok && take(at, ",")) {
		struct type member = { 0 };
		if (type->kind == TYPE_ROW)
			VEC_PUSH(&labels, take_label(at, arena));
		ok = parse_type(at, &member, depth + 1, arena);
		VEC_PUSH(&members, member);
	}
	type->members =
	    arena_copy(arena, members.items, (type->member_count = (uint32_t)members.count) * sizeof(struct type));
	type->labels =
	    arena_copy(arena, labels.items, (type->label_count = (uint32_t)labels.count) * sizeof(char *));
	VEC_FREE(&members);
	VEC_FREE(&labels);
	return ok && take(at, ">") &&
	    (type->kind == TYPE_ROW || type->member_count == (type->kind == TYPE_MAP ? 2 : 1));
}

static bool parse_type(const char **at, struct type *type, int depth, struct arena *arena)
{
	for (const struct type_name *name = names; name < names + COUNT(names); name++) {
		if (!take(at, name->name))
			continue;
		*type = (struct type){ .kind = name->kind, .length = name->bits, .fixed = name->fixed };
		return name->kind >= TYPE_ARRAY ? parse_members(at, type, depth, arena)
		                                : !name->sized || parse_sizes(at, type);
	}
	return false;
}

bool flink_type_parse(const char *text, struct type *type, struct arena *arena)
{
	return parse_type(&text, type, 0, arena) && take(&text, "") && *text == '\0';
}

static void print_nested(struct buf *out, const struct type *type, struct slice text)
{
	struct arena arena = { 0 };
	struct nested items;
	buf_char(out, type->kind == TYPE_ARRAY ? '[' : '{');
	for (nested_open(&items, type, text, &arena); nested_next(&items);) {
		buf_text(out,
		    type->kind == TYPE_MAP && items.count % 2 == 0 ? " -> "
		        : items.count > 1                          ? ", "
		                                                   : "");
		if (type->kind == TYPE_ROW) {
			buf_printf(out, "%s: ", type->labels[items.count - 1]);
			flink_type_print(out, items.type);
			buf_text(out, " -> ");
		}
		flink_value_print(out, items.type, items.value);
	}
	buf_char(out, type->kind == TYPE_ARRAY ? ']' : '}');
	arena_free(&arena);
}

void flink_value_print(struct buf *out, const struct type *type, struct value value)
{
	if (value.state != VALUE_SET)
		buf_text(out, "null");
	else if (type->kind == TYPE_BYTES)
		base64_encode(out, value_slice(value));
	else if (type->kind >= TYPE_ARRAY)
		print_nested(out, type, value_slice(value));
	else
		java_text(out, type->kind, value_slice(value));
}

/* Members with the same key keep their order, which `line` holds. */
static int compare_members(const void *a, const void *b)
{
	const struct node *x = *(struct node *const *)a, *y = *(struct node *const *)b;
	int order = strcmp(x->key, y->key);
	return order ? order : x->line - y->line;
}

static bool sort_keys(struct node *node, bool last_wins)
{
	for (size_t i = 0; i < node->count; i++) {
		node->items[i]->line = (int)i;
		if (!sort_keys(node->items[i], last_wins))
			return false;
	}
	if (node->kind != NODE_OBJECT || node->count == 0)
		return true;
	qsort(node->items, node->count, sizeof(struct node *), compare_members);
	size_t count = node->count;
	node->count = 0;
	for (size_t i = 0; i < count; i++)
		if (i + 1 == count || strcmp(node->items[i]->key, node->items[i + 1]->key) != 0)
			node->items[node->count++] = node->items[i];
	return last_wins || node->count == count;
}

bool flink_variant_print(struct buf *out, struct slice json, bool last_wins)
{
	struct arena arena = { 0 };
	struct error unused;
	struct node *root = json_parse(&arena, json, NULL, &unused);
	bool ok = root != NULL && sort_keys(root, last_wins);
	if (ok)
		json_write(out, root);
	arena_free(&arena);
	return ok;
}
