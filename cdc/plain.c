#include "cdc/plain.h"

#include "cdc/pg_array.h"
#include "lib/json.h"

struct type signed_type(const struct type *type)
{
	uint32_t bits = 8;
	while (bits < type->length + type->is_unsigned)
		bits *= 2;
	return bits > 64 ? (struct type){ .kind = TYPE_DECIMAL, .length = 20 }
	                 : (struct type){ .kind = TYPE_INTEGER, .length = bits };
}

static struct type plain_array(const struct type *element, struct arena *arena)
{
	/* Inside an array, values stay as they are. */
	struct type member =
	    plain_differs(element, true) ? (struct type){ .kind = TYPE_TEXT } : plain_type(element, false, arena);
	return (struct type){
		.kind = TYPE_ARRAY, .member_count = 1, .members = arena_copy(arena, &member, sizeof member)
	};
}

struct type plain_type(const struct type *type, bool flink, struct arena *arena)
{
	const struct type text = { .kind = TYPE_TEXT };
	switch (type->kind) {
	case TYPE_INTEGER: return signed_type(type);
	case TYPE_DECIMAL:
		if (type->length > 38 || type->scale < 0 || (uint32_t)type->scale > type->length)
			return (struct type){ .kind = TYPE_DECIMAL };
		return (struct type){ .kind = TYPE_DECIMAL, .length = type->length, .scale = type->scale };
	case TYPE_BIT:
		if (type->length == 1 && type->fixed)
			return (struct type){ .kind = TYPE_BOOLEAN };
		return (struct type){ .kind = TYPE_BYTES, .fixed = type->fixed, .length = (type->length + 7) / 8 };
	case TYPE_GEOMETRY: return (struct type){ .kind = TYPE_BYTES };
	case TYPE_SET: return flink ? plain_array(&text, arena) : text;
	case TYPE_PG_ARRAY: return plain_array(&type->members[0], arena);
	case TYPE_TIME_ZONE:
	case TYPE_INTERVAL:
	case TYPE_UUID:
	case TYPE_ENUM:
	case TYPE_OTHER: return text;
	default: return *type;
	}
}

bool plain_differs(const struct type *type, bool flink)
{
	return type->kind == TYPE_PG_ARRAY || (type->kind == TYPE_SET && flink) ||
	    (type->kind == TYPE_BIT && !(type->length == 1 && type->fixed));
}

static void put_bits(struct buf *out, struct slice bits)
{
	unsigned byte = 0;
	for (size_t i = 0; i < bits.len; i++) {
		byte = byte << 1 | (bits.ptr[i] == '1');
		if ((bits.len - i) % 8 == 1)
			buf_char(out, (char)byte);
	}
}

static void put_set(struct buf *out, struct slice labels)
{
	buf_char(out, '[');
	for (size_t start = 0, end; start < labels.len; start = end + 1) {
		const char *comma = memchr(labels.ptr + start, ',', labels.len - start);
		end = comma ? (size_t)(comma - labels.ptr) : labels.len;
		buf_add(out, ",", start > 0);
		json_quote(out, (struct slice){ labels.ptr + start, end - start });
	}
	buf_char(out, ']');
}

bool plain_value(struct buf *out, const struct type *type, struct slice text)
{
	if (type->kind == TYPE_PG_ARRAY)
		return pg_array_to_json(out, text, &type->members[0]);
	(type->kind == TYPE_BIT ? put_bits : put_set)(out, text);
	return true;
}
