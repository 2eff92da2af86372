/* Arrays, maps, rows and variants. They stay JSON text, and are parsed by the function that looks inside. */
#include "cdc/nested.h"
#include "cdc/flink_text.h"
#include "lib/json.h"
#include "transform/expr/function.h"

/* A map's keys and values are counted in turn, as the arguments of MAP[] are. */
static const struct type *member_at(const struct type *type, size_t index)
{
	return &type->members[index % type->member_count];
}

/* Over the first argument. */
static void open_items(struct expr *call, struct nested *items)
{
	nested_open(items, &call->args[0]->type, call->values[0].text, call->program->arena);
}

static bool read_item(struct expr *call, const struct nested *items, struct datum *out)
{
	if (items->type == &items->outer)
		return call_fail(call, "the array has more than one dimension");
	return datum_read(call, items->type, items->value, out);
}

static bool write_list(
    struct expr *call, const struct type *type, const struct datum *items, size_t count, struct datum *out)
{
	struct buf *text = result_start(call);
	bool pairs = type->kind == TYPE_MAP;
	buf_char(text, '[');
	for (size_t i = 0; i < count; i++) {
		const struct type *member = member_at(type, i);
		buf_add(text, ",", i > 0);
		buf_add(text, "[", pairs && i % 2 == 0);
		nested_add(text, member, datum_write(call->program->arena, member, &items[i]));
		buf_add(text, "]", pairs && i % 2 == 1);
	}
	buf_char(text, ']');
	return result_finish(call, out);
}

bool nested_convert(struct expr *call, const struct type *from, const struct type *to, struct datum *value)
{
	VEC(struct datum) converted = { 0 };
	struct nested items;
	bool ok = true;
	for (nested_open(&items, from, value->text, call->program->arena); ok && nested_next(&items);) {
		struct datum item = { 0 };
		ok = read_item(call, &items, &item) &&
		    datum_convert(call, items.type, member_at(to, items.count - 1), &item);
		VEC_PUSH(&converted, item);
	}
	ok = ok && write_list(call, to, converted.items, converted.count, value);
	VEC_FREE(&converted);
	return ok;
}

/* The variant is the kind of its type. */
static bool check_constructor(struct expr *call)
{
	struct arena *memory = &call->program->memory;
	enum type_kind kind = (enum type_kind)call->function->variant;
	uint32_t count = kind == TYPE_ROW ? (uint32_t)call->count : kind == TYPE_MAP ? 2 : 1;
	struct type *type = &call->type;
	*type =
	    (struct type){ .kind = kind, .member_count = count, .members = ARENA_NEW(memory, struct type, count) };
	if (call->count % count != 0)
		return call_fail(call, "a key has no value");
	if (kind == TYPE_ROW)
		type->labels = ARENA_NEW(memory, const char *, type->label_count = count);
	for (size_t i = 0; i < count; i++) {
		if (kind == TYPE_ROW)
			type->labels[i] = arena_printf(memory, "f%zu", i);
		if (!unify_arguments(call, i, count, &type->members[i]))
			return false;
		if (type->members[i].kind == TYPE_INTERVAL)
			return call_fail(call, "it cannot hold an interval");
	}
	return true;
}

static bool same(enum type_kind kind, const struct datum *a, const struct datum *b)
{
	return a->null || b->null ? a->null == b->null : datum_compare(kind, a, b) == 0;
}

static bool run_constructor(struct expr *call, struct datum *out)
{
	struct datum *items = call->values;
	size_t count = call->type.kind == TYPE_MAP ? 0 : call->count;
	for (size_t i = count; i < call->count; i += 2) { /* a repeated key keeps its last value */
		size_t place = 0;
		while (place < count && !same(call->type.members[0].kind, &items[place], &items[i]))
			place += 2;
		items[place] = items[i];
		items[place + 1] = items[i + 1];
		count = MAX(count, place + 2);
	}
	return write_list(call, &call->type, items, count, out);
}

static bool check_is(struct expr *call, enum type_kind kind, enum type_kind other)
{
	const struct type *type = &call->args[0]->type;
	return type->kind == kind || type->kind == other ||
	    call_fail(call, "it does not take %s", type_name(call->program, type));
}

/* The second argument is looked for among the elements of an array, or the keys of a map. */
static bool check_sought(struct expr *call)
{
	struct type type;
	return comparison_type(call, &call->args[0]->type.members[0], &call->args[1]->type, &type) &&
	    convert_argument(call, 1, type);
}

/* Leaves `items` at it, if it is `found`. */
static bool seek(struct expr *call, struct nested *items, bool *found)
{
	struct type common = call->args[1]->type;
	common.length = common.kind == TYPE_INTEGER ? 64 : 0;
	*found = false;
	for (open_items(call, items); !*found && nested_next(items);) {
		struct datum item;
		if (items->outer.kind == TYPE_MAP && items->count % 2 == 0)
			continue;
		if (!read_item(call, items, &item) || !datum_convert(call, items->type, &common, &item))
			return false;
		*found = same(common.kind, &item, &call->values[1]);
	}
	return true;
}

static bool check_search(struct expr *call)
{
	return check_is(call, TYPE_ARRAY, TYPE_ARRAY) && check_sought(call);
}

static bool run_search(struct expr *call, struct datum *out)
{
	struct nested items;
	bool found;
	if (call->values[0].null)
		return result_null(out);
	if (!seek(call, &items, &found))
		return false;
	out->integer = found && call->type.kind == TYPE_INTEGER ? (int64_t)items.count : found;
	return true;
}

static bool run_lookup(struct expr *call, struct datum *out)
{
	struct nested items;
	bool found;
	return seek(call, &items, &found) &&
	    (found && nested_next(&items) ? read_item(call, &items, out) : result_null(out));
}

static bool run_index(struct expr *call, struct datum *out)
{
	int64_t wanted = call->args[0]->type.kind == TYPE_ROW ? call->state : call->values[1].integer;
	struct nested items;
	for (open_items(call, &items); nested_next(&items);)
		if ((int64_t)items.count == wanted)
			return read_item(call, &items, out);
	return result_null(out);
}

static bool run_variant_part(struct expr *call, struct datum *out)
{
	struct program *program = call->program;
	const struct node *whole = json_parse(program->arena, call->values[0].text, NULL, program->err),
	                  *part = NULL;
	const struct datum *key = &call->values[1];
	if (whole == NULL)
		return call_fail(call, "a value is not JSON");
	if (call->args[1]->type.kind == TYPE_TEXT)
		part = node_get(whole, arena_strndup(program->arena, key->text.ptr, key->text.len));
	else if (whole->kind == NODE_LIST && (size_t)key->integer - 1 < whole->count)
		part = whole->items[key->integer - 1];
	if (part == NULL)
		return result_null(out);
	json_write(result_start(call), part);
	return result_finish(call, out);
}

/* By its name, or by a number that is written out: the field decides the type. */
static bool check_field(struct expr *call)
{
	const struct type *row = &call->args[0]->type;
	const struct expr *key = call->args[1];
	bool written = key->kind == EXPR_CONSTANT && key->function == NULL;
	call->state = written && key->type.kind == TYPE_INTEGER ? key->constant.integer : 0;
	for (size_t i = 0; written && key->type.kind == TYPE_TEXT && i < row->label_count; i++)
		if (slice_equal(key->constant.text, slice_of(row->labels[i])))
			call->state = (int64_t)i + 1;
	if (call->state < 1 || call->state > row->member_count)
		return call_fail(call,
		    "cannot tell which field of %s is meant: write its name, or its number as a literal",
		    type_name(call->program, row));
	call->type = row->members[call->state - 1];
	return true;
}

static bool check_subscript(struct expr *call)
{
	const struct type *whole = &call->args[0]->type;
	switch (whole->kind) {
	case TYPE_ROW: return check_field(call);
	case TYPE_ARRAY: call->type = whole->members[0]; return fit_argument(call, 1, 'i');
	case TYPE_MAP:
		call->type = whole->members[1];
		call->run = run_lookup;
		return check_sought(call);
	default:
		call->type = *whole;
		call->run = run_variant_part;
		return check_is(call, TYPE_JSON, TYPE_JSON) &&
		    (call->args[1]->type.kind == TYPE_TEXT || fit_argument(call, 1, 'i'));
	}
}

static bool check_cardinality(struct expr *call)
{
	return check_is(call, TYPE_ARRAY, TYPE_MAP);
}

static bool run_cardinality(struct expr *call, struct datum *out)
{
	struct nested items;
	for (open_items(call, &items); nested_next(&items);)
		continue;
	out->integer = (int64_t)(items.count / items.outer.member_count);
	return true;
}

static bool check_element(struct expr *call)
{
	if (!check_is(call, TYPE_ARRAY, TYPE_ARRAY))
		return false;
	call->type = call->args[0]->type.members[0];
	return true;
}

/* The variant is 1 for the greatest, -1 for the least, and 0 for the only one. */
static bool run_element(struct expr *call, struct datum *out)
{
	struct nested items;
	out->null = true;
	for (open_items(call, &items); nested_next(&items);) {
		struct datum item;
		if (items.count > 1 && call->function->variant == 0)
			return call_fail(call, "the array has more than one element");
		if (!read_item(call, &items, &item))
			return false;
		if (!item.null &&
		    (out->null || datum_compare(call->type.kind, &item, out) * call->function->variant > 0))
			*out = item;
	}
	return true;
}

/* The variant says whether bad JSON gives NULL. */
static bool run_parse_json(struct expr *call, struct datum *out)
{
	struct slice text = call->values[0].text;
	if (text.len == 0)
		return result_null(out);
	if (flink_variant_print(result_start(call), text, call->count > 1 && call->values[1].integer))
		return result_finish(call, out);
	return call->function->variant ? result_null(out)
	                               : call_fail(call, "the text is not valid JSON, or repeats a key");
}

const struct function nested_functions[] = {
	{ "ARRAY", BOTH, "x*>x", run_constructor, TAKES_NULL | NEVER_NULL, TYPE_ARRAY, check_constructor },
	{ "MAP", BOTH, "xx*>x", run_constructor, TAKES_NULL | NEVER_NULL, TYPE_MAP, check_constructor },
	{ "ROW", FLINK, "x*>x", run_constructor, TAKES_NULL | NEVER_NULL, TYPE_ROW, check_constructor },
	{ "[]", BOTH, "xx>x", run_index, MAY_GIVE_NULL, 0, check_subscript },
	{ "CARDINALITY", FLINK, "x>i", run_cardinality, 0, 0, check_cardinality },
	{ "ELEMENT", FLINK, "x>x", run_element, MAY_GIVE_NULL, 0, check_element },
	{ "ARRAY_MAX", ZETA, "x>x", run_element, MAY_GIVE_NULL, 1, check_element },
	{ "ARRAY_MIN", ZETA, "x>x", run_element, MAY_GIVE_NULL, -1, check_element },
	{ "ARRAY_CONTAINS", FLINK, "xx>b", run_search, TAKES_NULL, 0, check_search },
	{ "ARRAY_POSITION", FLINK, "xx>i", run_search, 0, 0, check_search },
	{ "PARSE_JSON", FLINK, "s|b>v", run_parse_json, MAY_GIVE_NULL, false, NULL },
	{ "TRY_PARSE_JSON", FLINK, "s|b>v", run_parse_json, MAY_GIVE_NULL, true, NULL },
	{ 0 },
};
