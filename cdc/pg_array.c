#include "cdc/pg_array.h"

#include "lib/encode.h"
#include "lib/json.h"

enum { MAX_DIMENSIONS = 6 }; /* PostgreSQL's own limit */

size_t pg_text_to_canonical(char *text, size_t len, enum type_kind kind)
{
	if (kind == TYPE_BOOLEAN && len > 0) {
		text[0] = text[0] == 't' ? '1' : '0';
		return 1;
	}
	if (kind == TYPE_BYTES && len >= 2 && hex_decode(text, (struct slice){ text + 2, len - 2 }))
		return (len - 2) / 2;
	if (kind == TYPE_INSTANT && len > 6) {
		if (memcmp(text + len - 3, "+00", 3) == 0)
			return len - 3;
		if (memcmp(text + len - 6, "+00 BC", 6) == 0) {
			memmove(text + len - 6, text + len - 3, 3);
			return len - 3;
		}
	}
	return len;
}

bool pg_array_take_element(struct slice *rest, struct buf *element, bool *is_null)
{
	const char *at = rest->ptr, *end = at + rest->len;
	bool quoted = at < end && *at == '"';
	element->len = 0;
	for (at += quoted; at < end && (quoted ? *at != '"' : *at != ',' && *at != '}'); at++) {
		if (*at == '\\' && ++at == end)
			return false;
		buf_char(element, *at);
	}
	if (at == end)
		return false;
	at += quoted;
	*is_null = !quoted && slice_equal(buf_slice(element), SLICE("NULL"));
	*rest = (struct slice){ at, (size_t)(end - at) };
	return true;
}

static bool is_finite_number(enum type_kind kind, struct slice text)
{
	return (kind == TYPE_INTEGER || kind == TYPE_DECIMAL || kind == TYPE_FLOAT || kind == TYPE_DOUBLE) &&
	    text.len > 0 && text.ptr[text.len - 1] >= '0' && text.ptr[text.len - 1] <= '9';
}

static void add_json_element(struct buf *out, struct buf *element, enum type_kind kind, bool plain)
{
	if (plain && kind == TYPE_BYTES)
		kind = TYPE_TEXT;
	element->len = pg_text_to_canonical(buf_string(element), element->len, kind);
	struct slice text = buf_slice(element);
	if (kind == TYPE_BOOLEAN) {
		buf_text(out, text.ptr[0] == '1' ? "true" : "false");
	} else if (kind == TYPE_BYTES) {
		buf_char(out, '"');
		base64_encode(out, text);
		buf_char(out, '"');
	} else if (is_finite_number(kind, text) || (plain && kind == TYPE_JSON)) {
		buf_add(out, text.ptr, text.len);
	} else {
		json_quote(out, text);
	}
}

static bool add_json(struct buf *out, struct slice literal, const struct type *element, bool plain)
{
	const char *first = literal.len > 0 ? memchr(literal.ptr, '{', literal.len) : NULL; /* after [0:2]= */
	if (first == NULL)
		return false;
	struct slice rest = { first, literal.len - (size_t)(first - literal.ptr) };
	struct buf text = { 0 };
	int depth = 0;
	do {
		char c = rest.ptr[0];
		bool is_null;
		if (c == '{' || c == '}' || c == ',') {
			depth += (c == '{') - (c == '}');
			buf_char(out, (char)(c == '{' ? '[' : c == '}' ? ']' : ','));
			rest = (struct slice){ rest.ptr + 1, rest.len - 1 };
		} else if (!pg_array_take_element(&rest, &text, &is_null)) {
			break;
		} else if (is_null) {
			buf_text(out, "null");
		} else {
			add_json_element(out, &text, element->kind, plain);
		}
	} while (rest.len > 0 && depth > 0 && depth <= MAX_DIMENSIONS);
	buf_free(&text);
	return depth == 0 && rest.len == 0;
}

bool pg_array_to_json(struct buf *out, struct slice literal, const struct type *element)
{
	return add_json(out, literal, element, false);
}

bool pg_array_to_plain_json(struct buf *out, struct slice literal, const struct type *element)
{
	return add_json(out, literal, element, true);
}

static void add_escaped(struct buf *out, struct slice text)
{
	for (size_t i = 0; i < text.len; i++) {
		if (text.ptr[i] == '"' || text.ptr[i] == '\\')
			buf_char(out, '\\');
		buf_char(out, text.ptr[i]);
	}
}

static bool add_literal_element(struct buf *out, const struct node *node, const struct type *type)
{
	struct buf text = { 0 };
	bool ok = true;
	buf_char(out, '"');
	if (node->text == NULL) {
		json_write(&text, node);
		add_escaped(out, buf_slice(&text));
	} else if (type->kind == TYPE_BYTES) {
		ok = base64_decode(&text, (struct slice){ node->text, node->len });
		buf_text(out, "\\\\x");
		hex_encode(out, buf_slice(&text));
	} else {
		add_escaped(out, (struct slice){ node->text, node->len });
	}
	buf_char(out, '"');
	buf_free(&text);
	return ok;
}

static bool add_literal(struct buf *out, const struct node *node, const struct type *element, bool outermost)
{
	bool is_structure = element->kind == TYPE_MAP || element->kind == TYPE_ROW;
	if (node->kind == NODE_NULL) {
		buf_text(out, "NULL");
		return true;
	}
	if (node->kind != NODE_LIST || (is_structure && !outermost))
		return add_literal_element(out, node, element);
	if (element->kind == TYPE_ARRAY && !outermost)
		element = &element->members[0];
	buf_char(out, '{');
	for (size_t i = 0; i < node->count; i++) {
		if (i > 0)
			buf_char(out, ',');
		if (!add_literal(out, node->items[i], element, false))
			return false;
	}
	buf_char(out, '}');
	return true;
}

bool pg_array_from_json(struct buf *out, struct slice json, const struct type *element, struct error *err)
{
	struct arena arena = { 0 };
	const struct node *list = json_parse(&arena, json, NULL, err);
	bool ok = list != NULL &&
	    ((list->kind == NODE_LIST && add_literal(out, list, element, true)) ||
	        error_set(err, ERROR_PERMANENT, "the value is no array of %s", type_kind_name(element->kind)));
	arena_free(&arena);
	return ok;
}
