#include "lib/decimal.h"
#include "transform/simple/json_query_tree.h"

struct search {
	const struct node *root;
	struct arena *arena;
};

static const struct node *run(const struct search *s, const struct json_query *query, const struct node *current);

static const struct node *value_of_operand(
    const struct search *s, const struct operand *operand, const struct node *current)
{
	return operand->query ? run(s, operand->query, current) : operand->literal;
}

/* False if the two have no order. */
static bool compare(const struct search *s, const struct node *a, const struct node *b, int *order)
{
	struct decimal left, right;
	if (a == NULL || b == NULL || a->kind >= NODE_LIST || b->kind >= NODE_LIST)
		return false;
	if ((a->kind == NODE_NUMBER || b->kind == NODE_NUMBER) && a->text && b->text &&
	    decimal_parse(slice_of(a->text), &left, s->arena) && decimal_parse(slice_of(b->text), &right, s->arena))
		*order = decimal_compare(left, right);
	else if (a->kind == b->kind)
		*order = a->text && b->text ? strcmp(a->text, b->text) : 0;
	else
		return false;
	return true;
}

static bool holds(const struct search *s, const struct node *list, const struct node *item)
{
	int order;
	for (size_t i = 0; list != NULL && i < list->count; i++)
		if (compare(s, list->items[i], item, &order) && order == 0)
			return true;
	return false;
}

static struct node *length_of(const struct search *s, const struct node *node)
{
	size_t length = node->count;
	for (size_t i = 0; node->kind == NODE_STRING && i < node->len; i++)
		length += (node->text[i] & 0xC0) != 0x80;
	return node_scalar(s->arena, NODE_NUMBER, slice_of(arena_printf(s->arena, "%zu", length)));
}

static bool passes(const struct search *s, const struct test *test, const struct node *current)
{
	const struct node *left = value_of_operand(s, &test->left, current),
	                  *right = value_of_operand(s, &test->right, current);
	int order = 0;
	bool ordered = compare(s, test->kind == TEST_SIZE && left ? length_of(s, left) : left, right, &order);
	switch (test->kind) {
	case TEST_SIZE:
	case TEST_EQUAL: return ordered && order == 0;
	case TEST_DIFFERENT: return !ordered || order != 0;
	case TEST_AT_MOST: return ordered && order <= 0;
	case TEST_AT_LEAST: return ordered && order >= 0;
	case TEST_LESS: return ordered && order < 0;
	case TEST_MORE: return ordered && order > 0;
	case TEST_IN: return holds(s, right, left);
	case TEST_NOT_IN: return !holds(s, right, left);
	case TEST_CONTAINS:
		return left && left->text && right && right->text ? strstr(left->text, right->text) != NULL
		                                                  : holds(s, left, right);
	case TEST_EMPTY: return left && right && (left->count + left->len == 0) == text_equal(right->text, "true");
	case TEST_MATCHES:
		return left && left->text && regex_find(test->regex, (struct slice){ left->text, left->len }, 0);
	case TEST_EXISTS: return left != NULL;
	case TEST_NOT: return !passes(s, test->first, current);
	case TEST_AND: return passes(s, test->first, current) && passes(s, test->second, current);
	default: return passes(s, test->first, current) || passes(s, test->second, current);
	}
}

/* A negative index counts from the end. */
static int64_t position(int64_t index, const struct node *list)
{
	return index < 0 ? index + (int64_t)list->count : index;
}

static struct node *member(const struct node *node, const struct node *which)
{
	if (which->kind == NODE_STRING)
		return node_get(node, which->text);
	int64_t at = which->kind == NODE_NUMBER ? position(strtoll(which->text, NULL, 10), node) : -1;
	return node->kind == NODE_LIST && at >= 0 && at < (int64_t)node->count ? node->items[at] : NULL;
}

static bool selects_item(const struct search *s, const struct segment *segment, const struct node *node, size_t i)
{
	if (segment->selector == SELECT_ALL || node->kind != NODE_LIST)
		return segment->selector == SELECT_ALL;
	if (segment->selector == SELECT_SLICE)
		return (int64_t)i >= position(segment->from, node) && (int64_t)i < position(segment->to, node);
	return segment->selector == SELECT_FILTER && !segment->deep && passes(s, segment->filter, node->items[i]);
}

static void select_from(
    const struct search *s, const struct segment *segment, const struct node *node, struct node *found)
{
	for (size_t i = 0; segment->selector == SELECT_LISTED && i < segment->listed->count; i++)
		if (member(node, segment->listed->items[i]) != NULL)
			node_add(s->arena, found, NULL, member(node, segment->listed->items[i]));
	if (segment->selector == SELECT_LENGTH)
		node_add(s->arena, found, NULL, length_of(s, node));
	if (segment->selector == SELECT_FILTER && node->kind == NODE_OBJECT && passes(s, segment->filter, node))
		node_add(s->arena, found, NULL, (struct node *)node);
	for (size_t i = 0; segment->selector != SELECT_LISTED && i < node->count; i++)
		if (selects_item(s, segment, node, i))
			node_add(s->arena, found, NULL, node->items[i]);
	for (size_t i = 0; segment->deep && i < node->count; i++)
		select_from(s, segment, node->items[i], found);
}

static const struct node *run(const struct search *s, const struct json_query *query, const struct node *current)
{
	enum { MOST_MATCHES = 1 << 20 }; /* each .. can multiply them */
	struct node *found = node_new(s->arena, NODE_LIST);
	bool single = true;
	node_add(s->arena, found, NULL, (struct node *)(query->from_root ? s->root : current));
	for (const struct segment *segment = query->segments; segment != NULL; segment = segment->next) {
		const struct node *from = found;
		bool listed = segment->selector == SELECT_LISTED && !segment->deep;
		found = node_new(s->arena, NODE_LIST);
		for (size_t i = 0; i < from->count && found->count <= MOST_MATCHES; i++)
			select_from(s, segment, from->items[i], found);
		if (found->count > MOST_MATCHES || (single && listed && found->count == 0))
			return NULL;
		/* Several names at the end give an object of them. */
		if (single && listed && !segment->next && segment->listed->count > 1 &&
		    from->items[0]->kind == NODE_OBJECT)
			found->kind = NODE_OBJECT;
		single &= listed ? segment->listed->count == 1 : segment->selector == SELECT_LENGTH;
	}
	return single ? found->items[0] : found;
}

const struct node *json_query_run(const struct json_query *query, const struct node *root, struct arena *arena)
{
	return run(&(struct search){ root, arena }, query, root);
}
