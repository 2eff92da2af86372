#include "cdc/type.h"

/* These are stored with the marks. */
static const char *const kind_names[] = {
	[TYPE_NULL] = "null",
	[TYPE_BOOLEAN] = "boolean",
	[TYPE_INTEGER] = "integer",
	[TYPE_DECIMAL] = "decimal",
	[TYPE_FLOAT] = "float",
	[TYPE_DOUBLE] = "double",
	[TYPE_TEXT] = "text",
	[TYPE_BYTES] = "bytes",
	[TYPE_BIT] = "bit",
	[TYPE_DATE] = "date",
	[TYPE_TIME] = "time",
	[TYPE_TIME_ZONE] = "time with zone",
	[TYPE_TIMESTAMP] = "timestamp",
	[TYPE_INSTANT] = "instant",
	[TYPE_ZONED] = "timestamp with zone",
	[TYPE_INTERVAL] = "interval",
	[TYPE_UUID] = "uuid",
	[TYPE_JSON] = "json",
	[TYPE_ENUM] = "enum",
	[TYPE_SET] = "set",
	[TYPE_GEOMETRY] = "geometry",
	[TYPE_OTHER] = "other",
	[TYPE_ARRAY] = "array",
	[TYPE_MAP] = "map",
	[TYPE_ROW] = "row",
	[TYPE_PG_ARRAY] = "postgres array",
};

const char *type_kind_name(enum type_kind kind)
{
	return kind_names[kind];
}

bool type_equal(const struct type *a, const struct type *b)
{
	if (a->kind != b->kind || a->is_unsigned != b->is_unsigned || a->fixed != b->fixed ||
	    a->length != b->length || a->scale != b->scale || a->label_count != b->label_count ||
	    a->member_count != b->member_count)
		return false;
	for (size_t i = 0; i < a->label_count; i++)
		if (strcmp(a->labels[i], b->labels[i]) != 0)
			return false;
	for (size_t i = 0; i < a->member_count; i++)
		if (!type_equal(&a->members[i], &b->members[i]))
			return false;
	return true;
}

struct type type_copy(struct arena *arena, const struct type *type)
{
	struct type copy = *type;
	copy.labels = ARENA_NEW(arena, const char *, type->label_count);
	for (size_t i = 0; i < type->label_count; i++)
		copy.labels[i] = arena_strdup(arena, type->labels[i]);
	copy.members = ARENA_NEW(arena, struct type, type->member_count);
	for (size_t i = 0; i < type->member_count; i++)
		copy.members[i] = type_copy(arena, &type->members[i]);
	return copy;
}

struct node *type_save(struct arena *arena, const struct type *type)
{
	struct node *saved = node_new(arena, NODE_OBJECT);
	node_add_text(arena, saved, "kind", kind_names[type->kind]);
	if (type->is_unsigned)
		node_add_bool(arena, saved, "unsigned", true);
	if (type->fixed)
		node_add_bool(arena, saved, "fixed", true);
	if (type->length)
		node_add_int(arena, saved, "length", type->length);
	if (type->scale)
		node_add_int(arena, saved, "scale", type->scale);
	if (type->label_count) {
		struct node *labels = node_add(arena, saved, "labels", node_new(arena, NODE_LIST));
		for (size_t i = 0; i < type->label_count; i++)
			node_add_text(arena, labels, NULL, type->labels[i]);
	}
	if (type->member_count) {
		struct node *members = node_add(arena, saved, "members", node_new(arena, NODE_LIST));
		for (size_t i = 0; i < type->member_count; i++)
			node_add(arena, members, NULL, type_save(arena, &type->members[i]));
	}
	return saved;
}

bool type_load(struct type *type, const struct node *saved, struct arena *arena)
{
	const struct node *labels = node_get(saved, "labels"), *members = node_get(saved, "members");
	size_t kind = 0;
	while (kind < COUNT(kind_names) && !text_equal(kind_names[kind], node_text(saved, "kind")))
		kind++;
	*type = (struct type){
		.kind = (enum type_kind)kind,
		.is_unsigned = node_bool(saved, "unsigned"),
		.fixed = node_bool(saved, "fixed"),
		.length = (uint32_t)node_int(saved, "length"),
		.scale = (int32_t)node_int(saved, "scale"),
		.label_count = labels ? (uint32_t)labels->count : 0,
		.member_count = members ? (uint32_t)members->count : 0,
	};
	type->labels = ARENA_NEW(arena, const char *, type->label_count);
	for (size_t i = 0; labels && i < labels->count; i++)
		if ((type->labels[i] = arena_strdup(arena, labels->items[i]->text)) == NULL)
			return false;
	type->members = ARENA_NEW(arena, struct type, type->member_count);
	for (size_t i = 0; members && i < members->count; i++)
		if (!type_load(&type->members[i], members->items[i], arena))
			return false;
	return kind < COUNT(kind_names);
}
