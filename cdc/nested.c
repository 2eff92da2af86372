#include "cdc/nested.h"

#include "cdc/pg_array.h"
#include "lib/encode.h"
#include "lib/json.h"

#include <ctype.h>

void nested_add(struct buf *out, const struct type *type, struct value value)
{
	bool number = type->kind >= TYPE_INTEGER && type->kind <= TYPE_DOUBLE;
	if (value.state != VALUE_SET) {
		buf_text(out, "null");
	} else if (type->kind == TYPE_BOOLEAN) {
		buf_text(out, value.ptr[0] == '1' ? "true" : "false");
	} else if (type->kind == TYPE_BYTES || type->kind == TYPE_GEOMETRY) {
		buf_char(out, '"');
		base64_encode(out, value_slice(value));
		buf_char(out, '"');
	} else if ((type_is_nested(type) && type->kind != TYPE_PG_ARRAY) ||
	    (number && value.len > 0 && isdigit((unsigned char)value.ptr[value.len - 1]))) {
		buf_add(out, value.ptr, value.len);
	} else {
		json_quote(out, value_slice(value));
	}
}

static struct slice keep(struct buf *buf, struct arena *arena)
{
	struct slice kept = { arena_strndup(arena, buf_string(buf), buf->len), buf->len };
	buf_free(buf);
	return kept;
}

void nested_open(struct nested *n, const struct type *type, struct slice json, struct arena *arena)
{
	*n = (struct nested){ .outer = *type, .arena = arena };
	if (type->kind == TYPE_PG_ARRAY) {
		struct buf converted = { 0 };
		pg_array_to_json(&converted, json, &type->members[0]);
		json = keep(&converted, arena);
		n->outer.kind = TYPE_ARRAY;
	}
	n->at = json.ptr + (json.len > 0);
	n->end = json.ptr + json.len;
}

static void skip_any(struct nested *n, const char *bytes)
{
	while (n->at < n->end && (strchr(bytes, *n->at) != NULL || isspace((unsigned char)*n->at)))
		n->at++;
}

static struct slice take_json(struct nested *n)
{
	const char *start = n->at;
	bool quoted = false;
	for (int depth = 0; n->at < n->end && (quoted || depth > 0 || (*n->at != ',' && *n->at != ']')); n->at++) {
		if (quoted && *n->at == '\\' && n->at + 1 < n->end)
			n->at++;
		else if (*n->at == '"')
			quoted = !quoted;
		else if (!quoted)
			depth += (*n->at == '[') - (*n->at == ']');
	}
	return (struct slice){ start, (size_t)(n->at - start) };
}

static struct slice unquote(struct slice json, const struct type *type, struct arena *arena)
{
	struct slice text = { json.ptr + 1, json.len - 2 };
	struct error malformed;
	struct buf bytes = { 0 };
	const struct node *string =
	    memchr(text.ptr, '\\', text.len) ? json_parse(arena, json, NULL, &malformed) : NULL;
	if (string != NULL)
		text = (struct slice){ string->text, string->len };
	if (type->kind != TYPE_BYTES && type->kind != TYPE_GEOMETRY)
		return text;
	base64_decode(&bytes, text);
	return keep(&bytes, arena);
}

bool nested_next(struct nested *n)
{
	bool map = n->outer.kind == TYPE_MAP, key = map && n->count % 2 == 0;
	size_t member = map ? n->count % 2 : n->outer.kind == TYPE_ROW ? n->count : 0;
	skip_any(n, key ? ",]" : ",");
	n->at += key && n->at < n->end; /* the pair's bracket */
	struct slice json = take_json(n);
	if (json.len == 0 || member >= n->outer.member_count)
		return false;
	n->count++;
	n->type = json.ptr[0] == '[' && !type_is_nested(&n->outer.members[member]) ? &n->outer
	                                                                           : &n->outer.members[member];
	if (json.ptr[0] == '"' && json.len >= 2)
		json = unquote(json, n->type, n->arena);
	else if (json.ptr[0] == 't' || json.ptr[0] == 'f')
		json = json.ptr[0] == 't' ? SLICE("1") : SLICE("0");
	else if (json.ptr[0] == 'n')
		json.ptr = NULL;
	n->value = json.ptr ? value_of(json.ptr, json.len) : (struct value){ .state = VALUE_NULL };
	return true;
}
