#include "sinks/assert/assert.h"

#include "cdc/row_kind.h"
#include "sinks/output.h"

#include <inttypes.h>

/* The top level of `rules`, or an entry of its tables_configs. */
struct rules {
	const char *path;
	const struct node *rows, *fields, *catalog, *tables;
	struct names names;
};

struct asserter {
	struct sink_proto base;
	struct arena arena;
	const struct node *node;
	struct rules top, *entries;
	size_t entry_count;
	struct map counts; /* table path to the int64_t of its rows so far */
};

struct asserted_table {
	struct sink base;
	struct arena arena;
	int64_t *count;
	VEC(struct field_check *) checks;
};

static const struct option_spec assert_options[] = {
	{ "rules", .type = OPTION_NODE, .offset = offsetof(struct asserter, node), .required = true },
	{ 0 },
};

#define RULES(option, field, kind) .name = (option), .offset = offsetof(struct rules, field), .type = (kind)
static const struct option_spec rules_options[] = {
	{ RULES("table_path", path, OPTION_STRING) },
	{ RULES("row_rules", rows, OPTION_NODE) },
	{ RULES("field_rules", fields, OPTION_NODE) },
	{ RULES("catalog_table_rule", catalog, OPTION_NODE) },
	{ RULES("tables_configs", tables, OPTION_NODE) },
	{ RULES("table-names", names, OPTION_LIST) },
	{ 0 },
};

struct row_rule {
	enum { MIN_ROW, MAX_ROW } kind;
	double bound;
};

static const struct option_spec row_options[] = {
	{ "rule_type", .type = OPTION_ENUM, .offset = offsetof(struct row_rule, kind), .required = true,
	    .choices = (const char *const[]){ "MIN_ROW", "MAX_ROW", NULL } },
	{ "rule_value", .type = OPTION_DOUBLE, .offset = offsetof(struct row_rule, bound), .required = true },
	{ 0 },
};

static bool read_rules(struct rules *rules, const struct node *node, struct arena *arena, struct error *err)
{
	struct row_rule row;
	options_warn_unknown((const struct option_spec *const[]){ rules_options, NULL }, node);
	if (!options_read(rules_options, node, rules, arena, err))
		return false;
	for (size_t i = 0; rules->rows != NULL && i < rules->rows->count; i++)
		if (!options_read(row_options, rules->rows->items[i], &row, arena, err))
			return false;
	for (size_t i = 0; rules->fields != NULL && i < rules->fields->count; i++)
		if (field_check_new(rules->fields->items[i], NULL, arena, err) == NULL)
			return false;
	if (rules->rows || rules->fields || rules->catalog || rules->tables || rules->names.count > 0)
		return true;
	node_error(node, err, "Assert has no rule here");
	return error_hint(err, "Add row_rules, field_rules, catalog_table_rule, table-names or tables_configs.");
}

static void assert_destroy(struct sink_proto *proto)
{
	struct asserter *a = container_of(proto, struct asserter, base);
	map_free(&a->counts, NULL);
	arena_free(&a->arena);
	free(a);
}

static struct sink_proto *assert_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	struct asserter *a = NEW(struct asserter);
	bool ok = options_read(assert_options, section, a, &a->arena, err) &&
	    read_rules(&a->top, a->node, &a->arena, err);
	a->entry_count = ok && a->top.tables ? a->top.tables->count : 0;
	a->entries = ARENA_NEW(&a->arena, struct rules, a->entry_count);
	for (size_t i = 0; ok && i < a->entry_count; i++) {
		const struct node *entry = a->top.tables->items[i];
		ok = read_rules(&a->entries[i], entry, &a->arena, err) &&
		    (a->entries[i].path != NULL || node_error(entry, err, "option \"table_path\" is required"));
	}
	if (!ok)
		assert_destroy(&a->base);
	return ok ? &a->base : NULL;
}

static struct rules rules_for(const struct asserter *a, const char *path)
{
	struct rules rules = a->top;
	const struct node *fields = NULL;
	size_t with_fields = 0;
	for (const struct rules *entry = a->entries; entry < a->entries + a->entry_count; entry++) {
		if (strcmp(entry->path, path) == 0)
			rules = *entry;
		with_fields += entry->fields != NULL;
		fields = entry->fields ? entry->fields : fields;
	}
	if (with_fields == 1)
		rules.fields = fields;
	return rules;
}

static void assert_destroy_sink(struct sink *sink)
{
	struct asserted_table *t = container_of(sink, struct asserted_table, base);
	VEC_FREE(&t->checks);
	arena_free(&t->arena);
	free(t);
}

static int64_t *count_of(struct asserter *a, const char *path)
{
	int64_t *count = map_get(&a->counts, path);
	if (count == NULL)
		map_put(&a->counts, path, count = ARENA_NEW(&a->arena, int64_t, 1));
	return count;
}

static struct sink *assert_instantiate(
    struct sink_proto *proto, const struct table *table, const struct node *rendered UNUSED, struct error *err)
{
	struct asserter *a = container_of(proto, struct asserter, base);
	struct asserted_table *t = NEW(struct asserted_table);
	struct rules rules = rules_for(a, table->path);
	t->base = (struct sink){ .place = "assert", .target = table->path };
	t->count = count_of(a, table->path);
	bool ok = rules.catalog == NULL || assert_catalog(rules.catalog, table, &t->arena, err);
	for (size_t i = 0; ok && rules.fields != NULL && i < rules.fields->count; i++) {
		VEC_PUSH(&t->checks, field_check_new(rules.fields->items[i], table, &t->arena, err));
		ok = t->checks.items[i] != NULL;
	}
	if (!ok)
		assert_destroy_sink(&t->base);
	return ok ? &t->base : NULL;
}

static bool assert_write(
    struct destination *dest UNUSED, const struct change *changes, size_t count, struct error *err)
{
	struct arena scratch = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < count; i++) {
		struct asserted_table *t = container_of(changes[i].sink, struct asserted_table, base);
		struct kind_row rows[2];
		size_t row_count = change_rows(&changes[i], rows, &scratch);
		*t->count += (int64_t)row_count;
		for (size_t row = 0; row < row_count; row++)
			VEC_FOREACH (check, &t->checks)
				ok = ok && field_check_row(*check, rows[row].values, &scratch, err);
	}
	arena_free(&scratch);
	return ok;
}

static bool check_count(struct asserter *a, const char *path, int64_t count, struct error *err)
{
	const struct node *rules = rules_for(a, path).rows;
	for (size_t i = 0; rules != NULL && i < rules->count; i++) {
		struct row_rule rule;
		if (!options_read(row_options, rules->items[i], &rule, &a->arena, err))
			return false;
		if (rule.kind == MIN_ROW ? (double)count < rule.bound : (double)count > rule.bound)
			return assert_breach(rules->items[i], path, err, "it had %" PRId64 " rows, and %s is %.0f",
			    count, rule.kind == MIN_ROW ? "MIN_ROW" : "MAX_ROW", rule.bound);
	}
	return true;
}

static bool check_name(const struct asserter *a, const char *path, int64_t count, struct error *err)
{
	bool listed = false;
	for (size_t i = 0; i < a->top.names.count; i++)
		listed |= strcmp(a->top.names.items[i], path) == 0;
	return a->top.names.count == 0 || listed == (count > 0) ||
	    assert_breach(option_find(a->node, "table-names"), path, err, "%s",
	        listed ? "it is listed, and had no rows" : "it had rows, and is not listed");
}

static bool assert_finish(struct sink_proto *proto, struct error *err)
{
	struct asserter *a = container_of(proto, struct asserter, base);
	/* A table that the rules name, and that never came, had no rows. */
	for (size_t i = 0; i < a->entry_count; i++)
		count_of(a, a->entries[i].path);
	for (size_t i = 0; i < a->top.names.count; i++)
		count_of(a, a->top.names.items[i]);
	if (map_count(&a->counts) == 0)
		count_of(a, "(none)");
	MAP_FOREACH (it, &a->counts)
		if (!check_name(a, it.key, *(int64_t *)it.value, err) ||
		    !check_count(a, it.key, *(int64_t *)it.value, err))
			return false;
	return true;
}

const struct sink_ops assert_sink = {
	.name = "Assert",
	.options = assert_options,
	.keeps_history = true,
	.one_writer = true,
	.configure = assert_configure,
	.instantiate = assert_instantiate,
	.destroy_sink = assert_destroy_sink,
	.destroy_proto = assert_destroy,
	.open = output_open,
	.close = output_close,
	.write = assert_write,
	.finish = assert_finish,
};
