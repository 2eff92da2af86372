#include "cdc/literal.h"
#include "cdc/nested.h"
#include "cdc/seatunnel_type.h"
#include "lib/calendar.h"
#include "lib/encode.h"
#include "sinks/assert/assert.h"
#include "sinks/format/display.h"

enum { RULE_NONE = -1, RULE_NULL, RULE_NOT_NULL, RULE_MIN, RULE_MAX, RULE_MIN_LENGTH, RULE_MAX_LENGTH };
static const char *const rule_names[] = { "NULL", "NOT_NULL", "MIN", "MAX", "MIN_LENGTH", "MAX_LENGTH", NULL };

struct rule {
	const struct node *node, *literal;
	int kind;
	double bound;
	struct value expected;
};

struct field_check {
	const struct node *node, *type_node, *list;
	const char *name;
	const struct table *table;
	size_t column;
	struct type type;
	bool type_differs;
	struct rule *rules;
	size_t rule_count;
};

static const struct option_spec field_options[] = {
	{ "field_name", .type = OPTION_STRING, .offset = offsetof(struct field_check, name), .required = true },
	{ "field_type", .type = OPTION_NODE, .offset = offsetof(struct field_check, type_node) },
	{ "field_value", .type = OPTION_NODE, .offset = offsetof(struct field_check, list) },
	{ 0 },
};

static const struct option_spec rule_options[] = {
	{ "rule_type", .type = OPTION_ENUM, .offset = offsetof(struct rule, kind), .choices = rule_names },
	{ "rule_value", .type = OPTION_DOUBLE, .offset = offsetof(struct rule, bound) },
	{ "equals_to", .type = OPTION_NODE, .offset = offsetof(struct rule, literal) },
	{ 0 },
};

/* A decimal is judged by its values, as SeaTunnel does. */
static bool same_type(const struct type *a, const struct type *b, struct arena *arena)
{
	if (a->kind == TYPE_DECIMAL && b->kind == TYPE_DECIMAL)
		return true;
	return strcmp(seatunnel_type_text(a, arena), seatunnel_type_text(b, arena)) == 0;
}

static bool read_rule(
    struct rule *rule, const struct node *node, const struct type *type, struct arena *arena, struct error *err)
{
	*rule = (struct rule){ .node = node, .kind = RULE_NONE };
	options_warn_unknown((const struct option_spec *const[]){ rule_options, NULL }, type ? NULL : node);
	if (!options_read(rule_options, node, rule, arena, err))
		return false;
	if (rule->kind >= RULE_MIN && option_find(node, "rule_value") == NULL)
		return node_error(node, err, "rule %s needs a \"rule_value\"", rule_names[rule->kind]);
	return type == NULL || literal_read(rule->literal, type, &rule->expected, arena, err);
}

struct field_check *field_check_new(
    const struct node *rules, const struct table *table, struct arena *arena, struct error *err)
{
	struct field_check *check = ARENA_NEW(arena, struct field_check, 1);
	const struct type *type = NULL;
	*check = (struct field_check){ .node = rules, .table = table };
	if (!options_read(field_options, rules, check, arena, err) ||
	    (check->type_node != NULL && !seatunnel_type_read(check->type_node, &check->type, arena, err)))
		return NULL;
	if (table != NULL) {
		int column = table_find_column(table, check->name);
		if (column < 0) {
			assert_breach(rules, table->path, err, "it has no column \"%s\"", check->name);
			return NULL;
		}
		check->column = (size_t)column;
		type = &table->columns[column].type;
		check->type_differs = check->type_node != NULL && !same_type(type, &check->type, arena);
	}
	check->rule_count = check->list ? check->list->count : 0;
	check->rules = ARENA_NEW(arena, struct rule, check->rule_count);
	for (size_t i = 0; i < check->rule_count; i++)
		if (!read_rule(&check->rules[i], check->list->items[i], type, arena, err))
			return NULL;
	return check;
}

static bool values_match(const struct type *type, struct value a, struct value b, struct arena *scratch);

static bool has_pair(
    const struct type *type, struct value map, struct value key, struct value value, struct arena *scratch)
{
	struct nested n;
	for (nested_open(&n, type, value_slice(map), scratch); nested_next(&n);) {
		bool same_key = values_match(n.type, n.value, key, scratch);
		if (nested_next(&n) && same_key)
			return values_match(n.type, n.value, value, scratch);
	}
	return false;
}

/* The order of a map's pairs does not count. `b` is a literal, and so never in PostgreSQL's form. */
static bool members_match(const struct type *type, struct value a, struct value b, struct arena *scratch)
{
	struct nested left, right;
	struct value key = { 0 };
	nested_open(&left, type, value_slice(a), scratch);
	nested_open(&right, &left.outer, value_slice(b), scratch);
	while (nested_next(&left)) {
		if (!nested_next(&right))
			return false;
		if (type->kind == TYPE_MAP && left.count % 2 == 1)
			key = left.value;
		else if (type->kind == TYPE_MAP ? !has_pair(type, b, key, left.value, scratch)
		                                : !values_match(left.type, left.value, right.value, scratch))
			return false;
	}
	return !nested_next(&right);
}

static bool values_match(const struct type *type, struct value a, struct value b, struct arena *scratch)
{
	struct moment first, second;
	double left, right;
	if (value_equal(a, b) || a.state != VALUE_SET || b.state != VALUE_SET)
		return value_equal(a, b);
	if (type_is_nested(type))
		return members_match(type, a, b, scratch);
	if (type->kind >= TYPE_TIME && type->kind <= TYPE_ZONED)
		return moment_parse(value_slice(a), &first) && moment_parse(value_slice(b), &second) &&
		    first.seconds == second.seconds && first.nanos == second.nanos && first.offset == second.offset;
	return (type->kind == TYPE_FLOAT || type->kind == TYPE_DOUBLE) && parse_double(value_slice(a), &left) &&
	    parse_double(value_slice(b), &right) &&
	    (type->kind == TYPE_FLOAT ? (float)left == (float)right : left == right);
}

/* In UTF-16 units, as Java counts. */
static double display_length(const struct type *type, struct value value, struct arena *scratch)
{
	struct buf text = { 0 };
	size_t units = 0;
	display_value(&text, type, value, scratch);
	for (size_t i = 0; i < text.len; i++)
		units +=
		    (size_t)(((unsigned char)text.ptr[i] & 0xC0) != 0x80) + ((unsigned char)text.ptr[i] >= 0xF0);
	buf_free(&text);
	return (double)units;
}

static bool obeys(const struct rule *rule, const struct type *type, struct value value, struct arena *scratch)
{
	double number;
	switch (rule->kind) {
	case RULE_NULL: return value.state == VALUE_NULL;
	case RULE_NOT_NULL: return value.state == VALUE_SET;
	case RULE_MIN:
	case RULE_MAX:
		return value.state == VALUE_SET && type->kind >= TYPE_INTEGER && type->kind <= TYPE_DOUBLE &&
		    parse_double(value_slice(value), &number) &&
		    (rule->kind == RULE_MIN ? number >= rule->bound : number <= rule->bound);
	case RULE_MIN_LENGTH: return display_length(type, value, scratch) >= rule->bound;
	case RULE_MAX_LENGTH: return display_length(type, value, scratch) <= rule->bound;
	default: return true;
	}
}

static bool decimal_has_type(struct value value, const struct type *type)
{
	const char *end = value.ptr + value.len, *point = memchr(value.ptr, '.', value.len);
	uint32_t digits = 0;
	for (const char *c = value.ptr; c < end; c++)
		digits += *c >= (digits ? '0' : '1') && *c <= '9';
	return (point ? end - point - 1 : 0) == type->scale && digits <= type->length;
}

bool field_check_row(
    const struct field_check *check, const struct value *row, struct arena *scratch, struct error *err)
{
	const struct type *type = &check->table->columns[check->column].type;
	const char *path = check->table->path;
	struct value value = row[check->column];
	if (value.state == VALUE_ABSENT)
		return true;
	if (value.state == VALUE_SET && check->type_differs)
		return assert_breach(check->node, path, err, "column \"%s\" is %s, not %s", check->name,
		    seatunnel_type_text(type, scratch), seatunnel_type_text(&check->type, scratch));
	if (value.state == VALUE_SET && check->type.kind == TYPE_DECIMAL && !decimal_has_type(value, &check->type))
		return assert_breach(check->node, path, err, "a value of column \"%s\" is no %s", check->name,
		    seatunnel_type_text(&check->type, scratch));
	for (const struct rule *rule = check->rules; rule < check->rules + check->rule_count; rule++) {
		bool differs = rule->literal && value.state == VALUE_SET &&
		    !values_match(type, value, rule->expected, scratch);
		if (differs || !obeys(rule, type, value, scratch))
			return assert_breach(rule->node, path, err, "a value of column \"%s\" fails %s",
			    check->name, differs ? "equals_to" : rule_names[rule->kind]);
	}
	return true;
}
