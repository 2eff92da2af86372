#include "sinks/format/display.h"

#include "cdc/java_text.h"
#include "cdc/json_value.h"
#include "cdc/nested.h"
#include "lib/encode.h"

static void add_bytes(struct buf *out, struct value value)
{
	for (uint32_t i = 0; i < value.len; i++) {
		if (i > 0)
			buf_text(out, ", ");
		out->len += print_int(buf_reserve(out, NUMBER_TEXT_SIZE), (signed char)value.ptr[i]);
	}
}

static void add_members(struct buf *out, const struct type *type, struct value value, struct arena *scratch)
{
	struct nested n;
	for (nested_open(&n, type, value_slice(value), scratch); nested_next(&n);) {
		if (n.count > 1)
			buf_text(out, ", ");
		if (n.value.state != VALUE_SET)
			buf_text(out, "null");
		display_value(out, n.type, n.value, scratch);
	}
}

void display_value(struct buf *out, const struct type *type, struct value value, struct arena *scratch)
{
	if (value.state != VALUE_SET)
		return;
	if (type->kind == TYPE_MAP) {
		json_value(out, type, value, scratch);
	} else if (type_is_nested(type) || type->kind == TYPE_BYTES || type->kind == TYPE_GEOMETRY) {
		buf_char(out, '[');
		if (type_is_nested(type))
			add_members(out, type, value, scratch);
		else
			add_bytes(out, value);
		buf_char(out, ']');
	} else {
		java_text(out, type->kind, value_slice(value));
	}
}
