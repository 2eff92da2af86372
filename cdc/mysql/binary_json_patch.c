/* Partial updates. Each edit is | operation:1 | packed length | path | and, unless it removes, | packed length |
 * value |. */
#include "cdc/mysql/binary_json.h"

#include "cdc/mysql/wire.h"
#include "lib/encode.h"
#include "lib/json.h"

enum operation { REPLACE, INSERT, REMOVE };

/* Where a path leads: a member of `parent` that may not exist yet. */
struct spot {
	struct node *parent;
	const char *key; /* in an object */
	size_t index;
	bool exists;
};

/* Nodes keep keys as C strings, so a document with a NUL in it cannot be patched. */
static struct node *parse_document(struct arena *arena, struct slice text)
{
	struct error damage;
	return memmem(text.ptr, text.len, "\\u0000", 6) ? NULL : json_parse(arena, text, NULL, &damage);
}

/* Keys are in the order of their length, and then of their bytes. */
static void find_key(struct spot *spot)
{
	size_t len = strlen(spot->key);
	for (spot->index = 0; spot->index < spot->parent->count; spot->index++) {
		const char *other = spot->parent->items[spot->index]->key;
		int order = strlen(other) == len ? strcmp(other, spot->key) : strlen(other) < len ? -1 : 1;
		spot->exists = order == 0;
		if (order >= 0)
			return;
	}
}

static const char *read_key(const char **path, struct arena *arena)
{
	const char *start = *path;
	if (*start != '"') {
		*path += strcspn(start, ".[");
		return arena_strndup(arena, start, (size_t)(*path - start));
	}
	for (++*path; **path != '"'; ++*path)
		if (**path == '\0' || (**path == '\\' && *++*path == '\0'))
			return NULL;
	const struct node *key = parse_document(arena, (struct slice){ start, (size_t)(++*path - start) });
	return key ? key->text : NULL;
}

/* 3, last or last-3, and then a bracket. */
static bool read_index(const char **path, struct spot *spot)
{
	bool from_end = strncmp(*path, "last", 4) == 0;
	*path += from_end ? 4 + ((*path)[4] == '-') : 0;
	size_t number = strtoul(*path, NULL, 10), count = spot->parent->count;
	*path += strspn(*path, "0123456789");
	spot->exists = number < count;
	spot->index = !from_end ? MIN(number, count) : spot->exists ? count - 1 - number : 0;
	return **path == ']' && ++*path;
}

static bool follow_path(struct spot *spot, const char *path, struct arena *arena)
{
	if (*path++ != '$')
		return false;
	while (*path != '\0') {
		bool by_key = *path++ == '.';
		if (!spot->exists)
			return false;
		*spot = (struct spot){ .parent = spot->parent->items[spot->index] };
		if (spot->parent->kind != (by_key ? NODE_OBJECT : NODE_LIST) ||
		    (by_key ? (spot->key = read_key(&path, arena)) == NULL : !read_index(&path, spot)))
			return false;
		if (by_key)
			find_key(spot);
	}
	return true;
}

static struct node *read_value(struct wire *edits, struct arena *arena)
{
	struct buf text = { 0 };
	struct slice bytes = wire_bytes(edits, wire_packed(edits));
	struct node *value = binary_json_print(&text, bytes) ? parse_document(arena, buf_slice(&text)) : NULL;
	buf_free(&text);
	return value;
}

/* `holder` is a list with the document in it. */
static bool apply_edit(struct node *holder, struct wire *edits, struct arena *arena)
{
	uint64_t operation = wire_uint(edits, 1);
	struct slice path = wire_bytes(edits, wire_packed(edits));
	struct node *value = operation == REMOVE ? NULL : read_value(edits, arena);
	struct spot spot = { holder, NULL, 0, true };
	if (edits->bad || operation > REMOVE || (operation != REMOVE && value == NULL) ||
	    !follow_path(&spot, arena_strndup(arena, path.ptr, path.len), arena) ||
	    (operation == INSERT ? spot.key != NULL && spot.exists : !spot.exists))
		return false;
	size_t after = spot.parent->count - spot.index;
	if (operation == INSERT)
		node_add(arena, spot.parent, spot.key, value);
	struct node **item = &spot.parent->items[spot.index];
	if (operation == REMOVE) {
		memmove(item, item + 1, (after - 1) * sizeof(struct node *));
		spot.parent->count--;
	} else {
		memmove(item + 1, item, (operation == INSERT ? after : 0) * sizeof(struct node *));
		value->key = spot.key;
		*item = value;
	}
	return holder->count == 1;
}

static bool print_node(struct buf *out, const struct node *node, int depth)
{
	bool is_object = node->kind == NODE_OBJECT, ok = depth <= BINARY_JSON_MAX_DEPTH;
	if (node->kind == NODE_STRING) {
		json_quote(out, (struct slice){ node->text, node->len });
	} else if (!is_object && node->kind != NODE_LIST) {
		buf_text(out, node->kind == NODE_NULL ? "null" : node->text);
	} else {
		buf_char(out, is_object ? '{' : '[');
		for (size_t i = 0; ok && i < node->count; i++) {
			buf_text(out, i > 0 ? ", " : "");
			if (is_object) {
				json_quote(out, slice_of(node->items[i]->key));
				buf_text(out, ": ");
			}
			ok = print_node(out, node->items[i], depth + 1);
		}
		buf_char(out, is_object ? '}' : ']');
	}
	return ok;
}

bool binary_json_patch(struct buf *out, struct slice before, struct slice edits)
{
	struct arena arena = { 0 };
	struct wire wire = wire_of(edits);
	struct node *holder = node_new(&arena, NODE_LIST), *document = parse_document(&arena, before);
	bool ok = document != NULL && node_add(&arena, holder, NULL, document);
	while (ok && wire_left(&wire) > 0)
		ok = apply_edit(holder, &wire, &arena);
	ok = ok && print_node(out, holder->items[0], 0);
	arena_free(&arena);
	return ok;
}
