#include "lib/node.h"

#include <inttypes.h>
#include <stdio.h>

struct node *node_new(struct arena *arena, enum node_kind kind)
{
	struct node *node = ARENA_NEW(arena, struct node, 1);
	node->kind = kind;
	return node;
}

struct node *node_scalar(struct arena *arena, enum node_kind kind, struct slice text)
{
	struct node *node = node_new(arena, kind);
	node->text = arena_strndup(arena, text.ptr, text.len);
	node->len = text.len;
	return node;
}

struct node *node_copy(struct arena *arena, const struct node *node)
{
	struct node *copy = node->text ? node_scalar(arena, node->kind, (struct slice){ node->text, node->len })
	                               : node_new(arena, node->kind);
	copy->file = node->file;
	copy->line = node->line;
	copy->key = arena_strdup(arena, node->key);
	for (size_t i = 0; i < node->count; i++)
		node_add(arena, copy, NULL, node_copy(arena, node->items[i]));
	return copy;
}

struct node *node_add(struct arena *arena, struct node *parent, const char *key, struct node *item)
{
	if (parent->count >= parent->capacity) {
		parent->capacity = MAX(parent->count * 2, (size_t)4);
		struct node **items = ARENA_NEW(arena, struct node *, parent->capacity);
		for (size_t i = 0; i < parent->count; i++)
			items[i] = parent->items[i];
		parent->items = items;
	}
	if (key != NULL)
		item->key = arena_strdup(arena, key);
	return parent->items[parent->count++] = item;
}

struct node *node_set(struct arena *arena, struct node *object, const char *key, struct node *item)
{
	for (size_t i = 0; i < object->count; i++) {
		if (strcmp(object->items[i]->key, key) == 0) {
			item->key = object->items[i]->key;
			return object->items[i] = item;
		}
	}
	return node_add(arena, object, key, item);
}

void node_add_text(struct arena *arena, struct node *parent, const char *key, const char *text)
{
	if (text != NULL)
		node_add(arena, parent, key, node_scalar(arena, NODE_STRING, slice_of(text)));
}

void node_add_int(struct arena *arena, struct node *parent, const char *key, int64_t number)
{
	char text[24];
	snprintf(text, sizeof text, "%" PRId64, number);
	node_add(arena, parent, key, node_scalar(arena, NODE_NUMBER, slice_of(text)));
}

void node_add_bool(struct arena *arena, struct node *parent, const char *key, bool truth)
{
	node_add(arena, parent, key, node_scalar(arena, NODE_BOOL, truth ? SLICE("true") : SLICE("false")));
}

struct node *node_get(const struct node *object, const char *key)
{
	if (object == NULL || object->kind != NODE_OBJECT)
		return NULL;
	for (size_t i = 0; i < object->count; i++)
		if (strcmp(object->items[i]->key, key) == 0)
			return object->items[i];
	return NULL;
}

const char *node_text(const struct node *object, const char *key)
{
	const struct node *member = node_get(object, key);
	return member ? member->text : NULL;
}

int64_t node_int(const struct node *object, const char *key)
{
	const char *text = node_text(object, key);
	return text ? strtoll(text, NULL, 10) : 0;
}

bool node_bool(const struct node *object, const char *key)
{
	return text_equal(node_text(object, key), "true");
}

void node_blame(const struct node *node, struct error *err)
{
	if (node != NULL && node->file != NULL)
		error_prefix(err, "%s:%d", node->file, node->line);
}
