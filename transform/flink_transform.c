/* The `transform` block of a Flink CDC pipeline: the first rule that matches a table applies to it. */
#include "lib/log.h"
#include "transform/derive.h"
#include "transform/expr/expr.h"
#include "transform/flink.h"
#include "transform/projection.h"

#include <ctype.h>

struct rule {
	const char *tables, *items, *filter, *options, *delimiter, *converter;
	struct names primary_keys, partition_keys;

	const struct node *block;
	struct flink_selector *selector;
	struct node *table_options;
	struct projection projection;
};

struct transforms {
	struct step step;
	struct arena arena;
	const struct settings *settings;
	VEC(struct rule) rules;
	struct cascade_chains chains;
	struct map warned; /* paths of tables */
};

#define RULE(option, field, kind) .name = (option), .offset = offsetof(struct rule, field), .type = (kind)
static const struct option_spec rule_options[] = {
	{ RULE("source-table", tables, OPTION_STRING), .required = true },
	{ RULE("projection", items, OPTION_STRING) },
	{ RULE("filter", filter, OPTION_STRING) },
	{ RULE("primary-keys", primary_keys, OPTION_LIST) },
	{ RULE("partition-keys", partition_keys, OPTION_LIST) },
	{ RULE("table-options", options, OPTION_STRING) },
	{ RULE("table-options.delimiter", delimiter, OPTION_STRING), .preset = "," },
	{ "description", .type = OPTION_IGNORED },
	{ RULE("converter-after-transform", converter, OPTION_STRING) },
	{ 0 },
};

static const char *trimmed(struct arena *arena, const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	return arena_strndup(arena, start, (size_t)(end - start));
}

static const char *unless_blank(const char *text)
{
	return text && text[strspn(text, " \t\r\n")] != '\0' ? text : NULL;
}

static const struct node *place_of(const struct rule *rule, const char *key)
{
	const struct node *value = option_find(rule->block, key);
	return value ? value : rule->block;
}

static bool blame(const struct rule *rule, const char *key, struct error *err)
{
	error_prefix(err, "invalid %s", key);
	node_blame(place_of(rule, key), err);
	return false;
}

static bool read_table_options(struct rule *rule, struct arena *arena, struct error *err)
{
	const char *delimiter = *rule->delimiter ? rule->delimiter : ",";
	rule->table_options = node_new(arena, NODE_OBJECT);
	for (const char *item = rule->options, *end; unless_blank(item);
	     item = *end ? end + strlen(delimiter) : end) {
		end = strstr(item, delimiter);
		end = end ? end : item + strlen(item);
		const char *sign = memchr(item, '=', (size_t)(end - item));
		if (sign == NULL) {
			error_set(err, ERROR_JOB, "\"%s\" is not key=value", trimmed(arena, item, end));
			error_hint(
			    err, "If a value holds \"%s\", choose another table-options.delimiter.", delimiter);
			return blame(rule, "table-options", err);
		}
		node_set(arena, rule->table_options, trimmed(arena, item, sign),
		    node_scalar(arena, NODE_STRING, slice_of(trimmed(arena, sign + 1, end))));
	}
	return true;
}

static bool check_aliases(const struct select *select, struct error *err)
{
	for (const struct select_item *item = select->items; item < select->items + select->count; item++)
		if (item->aliased && expr_is_metadata(item->name))
			return error_set(
			    err, ERROR_JOB, "%s is a metadata column, and cannot name another", item->name);
	return true;
}

static bool compile_rule(struct transforms *t, struct rule *rule, struct error *err)
{
	struct projection *projection = &rule->projection;
	*projection = (struct projection){ FLINK, t->settings, zone_find(t->settings->zone, err),
		.primary_keys = rule->primary_keys, .soft_delete = rule->converter != NULL,
		.items_at = place_of(rule, "projection"), .filter_at = place_of(rule, "filter"),
		.keys_at = place_of(rule, rule->primary_keys.count ? "primary-keys" : "projection") };
	if ((rule->selector = flink_selector_new(rule->tables, err)) == NULL)
		return blame(rule, "source-table", err);
	if (!syntax_parse_projection(rule->items ? rule->items : "*", &projection->select, &t->arena, err) ||
	    !check_aliases(&projection->select, err))
		return blame(rule, "projection", err);
	if (rule->filter && (projection->select.filter = syntax_parse(rule->filter, FLINK, &t->arena, err)) == NULL)
		return blame(rule, "filter", err);
	if (rule->converter != NULL && strcmp(rule->converter, "SOFT_DELETE") != 0) {
		error_set(err, ERROR_JOB, "the only converter is SOFT_DELETE, not \"%s\"", rule->converter);
		return blame(rule, "converter-after-transform", err);
	}
	return projection->zone != NULL && (rule->options == NULL || read_table_options(rule, &t->arena, err));
}

static bool differ_only_in_filter(const struct rule *a, const struct rule *b)
{
	for (const struct option_spec *spec = rule_options; spec->name != NULL; spec++)
		if (spec->type != OPTION_IGNORED && strcmp(spec->name, "filter") != 0 &&
		    !text_equal(node_text(a->block, spec->name), node_text(b->block, spec->name)))
			return false;
	return true;
}

/*
 * Up to Flink CDC 3.5 a row that failed a rule's filter went on to the next rule. Later releases drop it, so a
 * second rule for the very same tables was written for the former: its rows must not vanish.
 */
static bool join_repeat(struct transforms *t, struct rule *first, const struct rule *repeat, struct error *err)
{
	if (first->filter == NULL) {
		log_warning("transform rule never applies line=%d cause=\"an earlier rule has its source-table\"",
		    repeat->block->line);
		return true;
	}
	if (!differ_only_in_filter(first, repeat)) {
		node_error(repeat->block, err,
		    "this rule would never apply, as the one at line %d has the same source-table",
		    first->block->line);
		error_detail(
		    err, "Flink CDC 3.5 gave it the rows that the first filter drops; later releases lose them.");
		return error_hint(
		    err, "Make the two one rule: join the filters with OR, and choose values with CASE.");
	}
	first->filter =
	    repeat->filter ? arena_printf(&t->arena, "(%s\n) OR (%s\n)", first->filter, repeat->filter) : NULL;
	first->projection.select.filter = first->filter ? syntax_parse(first->filter, FLINK, &t->arena, err) : NULL;
	return first->filter == NULL || first->projection.select.filter != NULL || blame(repeat, "filter", err);
}

static bool add_rule(struct transforms *t, const struct node *block, struct error *err)
{
	VEC_PUSH(&t->rules, (struct rule){ .block = block });
	struct rule *rule = &t->rules.items[t->rules.count - 1];
	if (!flink_block_read(rule_options, block, "transform", rule, &t->arena, err))
		return false;
	rule->items = unless_blank(rule->items);
	rule->filter = unless_blank(rule->filter);
	rule->converter = unless_blank(rule->converter);
	if (!compile_rule(t, rule, err))
		return false;
	for (struct rule *earlier = t->rules.items; earlier < rule; earlier++)
		if (strcmp(earlier->tables, rule->tables) == 0)
			return join_repeat(t, earlier, rule, err);
	return true;
}

static void destroy(struct step *step)
{
	struct transforms *t = container_of(step, struct transforms, step);
	VEC_FOREACH (rule, &t->rules)
		flink_selector_free(rule->selector);
	VEC_FREE(&t->rules);
	cascade_chains_free(&t->chains);
	map_free(&t->warned, NULL);
	arena_free(&t->arena);
	free(t);
}

static struct step *configure(const struct node *section, const struct settings *settings, struct error *err)
{
	struct transforms *t = NEW(struct transforms);
	const struct node *rules = node_get(section, "rules");
	t->settings = settings;
	for (size_t i = 0; i < rules->count; i++)
		if (!add_rule(t, rules->items[i], err)) {
			destroy(&t->step);
			return NULL;
		}
	return &t->step;
}

/* A key that the output lacks is kept, since only the sink reads these. */
static void set_partition_keys(struct table *out, struct names keys, bool warn)
{
	out->partition_keys = (struct names){ ARENA_NEW(&out->arena, const char *, keys.count), keys.count };
	for (size_t i = 0; i < keys.count; i++) {
		out->partition_keys.items[i] = arena_strdup(&out->arena, keys.items[i]);
		if (warn && table_find_column(out, keys.items[i]) < 0)
			log_warning(
			    "partition key is not in the projection table=%s column=%s", out->path, keys.items[i]);
	}
}

static struct binding *bind_rule(
    struct transforms *t, const struct rule *rule, const struct table *in, struct error *err)
{
	struct flink_id id = flink_table_id(in, t->settings);
	struct binding *binding = projection_bind(&rule->projection, in, &t->chains, err);
	bool warn = map_put(&t->warned, in->path, t) == NULL;
	if (binding == NULL)
		return NULL;
	if (rule->partition_keys.count > 0)
		set_partition_keys(binding->out, rule->partition_keys, warn);
	if (rule->table_options != NULL)
		binding->out->options = node_copy(&binding->out->arena, rule->table_options);
	for (const struct rule *later = rule + 1; warn && rule->filter && later < t->rules.items + t->rules.count;
	     later++)
		if (later->filter && strcmp(later->tables, rule->tables) != 0 &&
		    flink_selector_matches(later->selector, id))
			log_warning(
			    "only the first matching transform rule applies table=%s line=%d unused_line=%d",
			    in->path, rule->block->line, later->block->line);
	return binding;
}

static struct binding *bind(struct step *step, const struct table *in, struct error *err)
{
	struct transforms *t = container_of(step, struct transforms, step);
	VEC_FOREACH (rule, &t->rules)
		if (flink_selector_matches(rule->selector, flink_table_id(in, t->settings)))
			return bind_rule(t, rule, in, err);
	return cascade_chains_add(&t->chains, in, false, err) ? binding_plain(table_clone(in)) : NULL;
}

const struct step_ops flink_transform_step = { .configure = configure, .bind = bind, .destroy = destroy };
