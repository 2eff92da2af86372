#include "cdc/json_value.h"

#include "cdc/java_text.h"
#include "cdc/nested.h"
#include "lib/json.h"

#include <ctype.h>

/* A key is a string whatever its type. */
static void add_key(struct buf *out, const struct nested *n, struct arena *scratch)
{
	size_t start = out->len;
	json_value(out, n->type, n->value, scratch);
	if (out->ptr[start] == '"')
		return;
	struct slice bare = { arena_copy(scratch, out->ptr + start, out->len - start), out->len - start };
	out->len = start;
	json_quote(out, bare);
}

static void add_nested(struct buf *out, const struct type *type, struct value value, struct arena *scratch)
{
	bool map = type->kind == TYPE_MAP, object = map || type->kind == TYPE_ROW;
	struct nested n;
	buf_char(out, object ? '{' : '[');
	for (nested_open(&n, type, value_slice(value), scratch); nested_next(&n);) {
		bool key = map && n.count % 2 == 1;
		if (n.count > 1)
			buf_char(out, map && !key ? ':' : ',');
		if (type->kind == TYPE_ROW) {
			json_quote(out, slice_of(type->labels[n.count - 1]));
			buf_char(out, ':');
		}
		if (key)
			add_key(out, &n, scratch);
		else
			json_value(out, n.type, n.value, scratch);
	}
	buf_char(out, object ? '}' : ']');
}

/* ISO 8601, with no zeros at the end of a fraction. What is no moment, such as infinity, stays as it is. */
static void add_moment(struct buf *out, enum type_kind kind, struct value value)
{
	char text[MOMENT_TEXT_SIZE + 1];
	struct moment moment;
	unsigned parts = moment_parse(value_slice(value), &moment);
	if (parts == 0) {
		json_quote(out, value_slice(value));
		return;
	}
	size_t len = moment_print(text, moment, parts);
	char *space = memchr(text, ' ', len);
	if (space != NULL && text[len - 1] != 'C') {
		*space = 'T';
		if (kind == TYPE_INSTANT)
			text[len++] = 'Z';
	}
	json_quote(out, (struct slice){ text, len });
}

void json_value(struct buf *out, const struct type *type, struct value value, struct arena *scratch)
{
	enum type_kind kind = value.state == VALUE_SET ? type->kind : TYPE_NULL;
	if (kind != TYPE_NULL && type_is_nested(type))
		add_nested(out, type, value, scratch);
	else if (kind >= TYPE_TIME && kind <= TYPE_ZONED)
		add_moment(out, kind, value);
	else if ((kind == TYPE_FLOAT || kind == TYPE_DOUBLE) && isdigit((unsigned char)value.ptr[value.len - 1]))
		java_text(out, kind, value_slice(value));
	else
		nested_add(out, type, value);
}
