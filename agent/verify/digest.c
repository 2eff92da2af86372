#include "agent/verify/digest.h"

#include "lib/encode.h"
#include "lib/json.h"
#include "lib/map.h"

#include <math.h>

#define EXACT_IN_DOUBLE (INT64_C(1) << 53)

static uint64_t digest_slice(struct slice text, uint64_t seed)
{
	return hash_bytes(text.ptr, text.len, seed);
}

static struct slice without_trailing(struct slice text, char c)
{
	while (text.len > 0 && text.ptr[text.len - 1] == c)
		text.len--;
	return text;
}

/* 1.50 is 1.5, and 07:08:09.000 is 07:08:09. */
static struct slice without_empty_fraction(struct slice text)
{
	return text.len > 0 && memchr(text.ptr, '.', text.len) ? without_trailing(without_trailing(text, '0'), '.')
	                                                       : text;
}

static uint64_t digest_real(struct slice text, bool single, uint64_t seed)
{
	double number;
	float narrow;
	if (single ? !parse_float(text, &narrow) : !parse_double(text, &number))
		return digest_slice(text, seed);
	number = (single ? narrow : number) + 0.0; /* which drops the sign of a zero, as MySQL and SQLite do */
	return isnan(number) ? digest_slice(SLICE("NaN"), seed) : hash_bytes(&number, sizeof number, seed);
}

/* Members count in any order. A number counts as in MySQL: by its nearest double, unless it is a large integer. */
static uint64_t digest_node(const struct node *node, uint64_t seed)
{
	struct slice text = { node->text, node->len };
	uint64_t digest = hash_bytes(&node->kind, sizeof node->kind, seed), sum = 0;
	int64_t whole;
	if (node->kind == NODE_NUMBER && parse_int(without_empty_fraction(text), &whole) &&
	    (whole > EXACT_IN_DOUBLE || whole < -EXACT_IN_DOUBLE))
		return hash_bytes(&whole, sizeof whole, digest);
	if (node->text != NULL)
		return node->kind == NODE_NUMBER ? digest_real(text, false, digest) : digest_slice(text, digest);
	struct map members = { 0 };
	for (size_t i = 0; i < node->count; i++) {
		if (node->kind == NODE_LIST)
			digest = digest_node(node->items[i], digest);
		else /* of a repeated key, the last counts */
			map_put(&members, node->items[i]->key, node->items[i]);
	}
	MAP_FOREACH (it, &members)
		sum += digest_node(it.value, digest_slice(slice_of(it.key), 0));
	map_free(&members, NULL);
	return hash_bytes(&sum, sizeof sum, digest);
}

static uint64_t digest_json(struct slice text, uint64_t seed)
{
	struct arena arena = { 0 };
	struct error not_json;
	const struct node *root = json_parse(&arena, text, NULL, &not_json);
	uint64_t digest = root ? digest_node(root, seed) : digest_slice(text, seed);
	arena_free(&arena);
	return digest;
}

uint64_t digest_value(const struct type *type, struct value value, uint64_t seed)
{
	struct slice text = value_slice(value);
	if (value.state != VALUE_SET)
		return hash_bytes(&seed, sizeof seed, 1);
	switch (type->kind) {
	case TYPE_FLOAT:
	case TYPE_DOUBLE: return digest_real(text, type->kind == TYPE_FLOAT, seed);
	case TYPE_DECIMAL:
	case TYPE_TIME:
	case TYPE_TIMESTAMP:
	case TYPE_INSTANT: return digest_slice(without_empty_fraction(text), seed);
	case TYPE_TEXT: return digest_slice(type->fixed ? without_trailing(text, ' ') : text, seed);
	case TYPE_JSON:
	case TYPE_ARRAY:
	case TYPE_MAP:
	case TYPE_ROW:
	case TYPE_PG_ARRAY: return digest_json(text, seed);
	default: return digest_slice(text, seed);
	}
}
