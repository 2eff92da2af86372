#include "cdc/literal.h"
#include "cdc/seatunnel_type.h"
#include "sinks/assert/assert.h"

static bool key_is(const struct table *table, struct key key, const struct node *names)
{
	for (size_t i = 0; i < names->count; i++) {
		int column = names->items[i]->text ? table_find_column(table, names->items[i]->text) : -1;
		if (column < 0 || !key_has(&key, (size_t)column))
			return false;
	}
	return key.count == names->count;
}

/* A rule that leaves a name out asks nothing of it. */
static bool agrees(const struct node *rule, const char *option, const char *actual)
{
	return node_text(rule, option) == NULL || text_equal(node_text(rule, option), actual);
}

static bool primary_key_obeys(const struct node *rule, const struct table *table)
{
	const struct node *columns = option_find(rule, "primary_key_columns");
	return table->primary_key.count > 0 && agrees(rule, "primary_key_name", table->primary_key_name) &&
	    (columns == NULL || key_is(table, table->primary_key, columns));
}

static bool index_has_part(const struct table *table, const struct table_index *index, const struct node *part)
{
	bool descending = text_equal(node_text(part, "constraint_key_sort_type"), "DESC");
	for (size_t i = 0; i < index->key.count; i++)
		if (text_equal(
		        node_text(part, "constraint_key_column_name"), table->columns[index->key.columns[i]].name))
			return descending == (i < 32 && (index->descending >> i & 1));
	return false;
}

static bool index_obeys(const struct node *rule, const struct table *table, const struct table_index *index)
{
	const struct node *parts = option_find(rule, "constraint_key_columns");
	for (size_t i = 0; parts != NULL && i < parts->count; i++)
		if (!index_has_part(table, index, parts->items[i]))
			return false;
	return (parts == NULL || parts->count == index->key.count) &&
	    agrees(rule, "constraint_key_name", index->name) &&
	    index->unique == text_equal(node_text(rule, "constraint_key_type"), "UNIQUE_KEY");
}

static bool check_constraints(const struct node *rules, const struct table *table, struct error *err)
{
	if (rules->count != table->index_count)
		return assert_breach(rules, table->path, err, "it has %zu constraint keys", table->index_count);
	for (size_t i = 0; i < rules->count; i++) {
		size_t found = 0;
		while (found < table->index_count && !index_obeys(rules->items[i], table, &table->indexes[found]))
			found++;
		if (found == table->index_count)
			return assert_breach(rules->items[i], table->path, err, "it has no such constraint key");
	}
	return true;
}

struct column_rule {
	const char *name, *comment;
	const struct node *type, *preset;
	int64_t length;
	bool nullable;
};

#define RULE(option, field, kind) .name = (option), .offset = offsetof(struct column_rule, field), .type = (kind)
static const struct option_spec column_options[] = {
	{ RULE("name", name, OPTION_STRING), .required = true },
	{ RULE("type", type, OPTION_NODE), .required = true },
	{ RULE("column_length", length, OPTION_INT) },
	{ RULE("nullable", nullable, OPTION_BOOL), .preset = "true" },
	{ RULE("default_value", preset, OPTION_NODE) },
	{ RULE("comment", comment, OPTION_STRING) },
	{ 0 },
};

/* What differs, or NULL. */
static const char *column_fault(
    const struct column_rule *rule, const struct type *type, const struct table *table, struct arena *scratch)
{
	int index = table_find_column(table, rule->name);
	if (index < 0)
		return "name";
	const struct column *column = &table->columns[index];
	struct value preset;
	struct error no_constant;
	if (!literal_read(rule->preset, &column->type, &preset, scratch, &no_constant))
		preset = (struct value){ .state = VALUE_NULL };
	if (strcmp(seatunnel_type_text(type, scratch), seatunnel_type_text(&column->type, scratch)) != 0)
		return "type";
	if ((column->type.kind == TYPE_TEXT || column->type.kind == TYPE_BYTES) &&
	    rule->length != column->type.length)
		return "column_length";
	if (rule->nullable == column->not_null && !key_has(&table->primary_key, (size_t)index))
		return "nullable"; /* SeaTunnel lets a key be nullable, and we do not */
	if (!value_equal(preset, column->preset))
		return "default_value";
	return text_equal(rule->comment, column->comment) ? NULL : "comment";
}

static bool check_columns(
    const struct node *rules, const struct table *table, struct arena *scratch, struct error *err)
{
	if (rules->count != table->column_count)
		return assert_breach(rules, table->path, err, "it has %zu columns", table->column_count);
	for (size_t i = 0; i < rules->count; i++) {
		struct column_rule rule = { 0 };
		struct type type;
		if (!options_read(column_options, rules->items[i], &rule, scratch, err) ||
		    !seatunnel_type_read(rule.type, &type, scratch, err))
			return false;
		const char *fault = column_fault(&rule, &type, table, scratch);
		if (fault != NULL)
			return assert_breach(
			    rules->items[i], table->path, err, "column \"%s\" differs in its %s", rule.name, fault);
	}
	return true;
}

bool assert_catalog(const struct node *rule, const struct table *table, struct arena *scratch, struct error *err)
{
	const struct node *key = option_find(rule, "primary_key_rule"),
	                  *name = option_find(rule, "table_identifier_rule");
	const struct node *constraints = option_find(rule, "constraint_key_rule"),
	                  *columns = option_find(rule, "column_rule");
	if (key != NULL && !primary_key_obeys(key, table))
		return assert_breach(key, table->path, err, "its primary key differs");
	if (!agrees(name, "catalog_name", table->catalog) || !agrees(name, "table", table->path))
		return assert_breach(name, table->path, err, "its name or its catalog differs");
	return (constraints == NULL || check_constraints(constraints, table, err)) &&
	    (columns == NULL || check_columns(columns, table, scratch, err));
}
