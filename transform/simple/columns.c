/* Filter, FieldMapper and Copy: transforms that only choose, name and repeat columns. */
#include "transform/simple/simple.h"

struct columns {
	struct simple simple;
	struct names included, excluded;
	const struct node *mapping;
	const char *source, *dest;
};

#define OPTION(option, field, kind) .name = (option), .offset = offsetof(struct columns, field), .type = (kind)

static const struct option_spec filter_options[] = {
	{ OPTION("include_fields", included, OPTION_LIST), .alias = "fields" },
	{ OPTION("exclude_fields", excluded, OPTION_LIST) },
	{ 0 },
};

static bool filter_check(struct simple *simple, struct error *err)
{
	const struct columns *c = container_of(simple, struct columns, simple);
	return (c->included.count > 0) != (c->excluded.count > 0) ||
	    node_error(simple->section, err, "Filter needs either \"include_fields\" or \"exclude_fields\"");
}

static struct step *filter_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct columns), filter_options, section, filter_check, err);
}

static struct binding *filter_bind(struct step *step, const struct table *in, struct error *err)
{
	const struct columns *c = container_of(step, struct columns, simple.base);
	struct simple_binding *b = simple_begin(step, in, NULL);
	struct names listed = c->included.count > 0 ? c->included : c->excluded;
	bool *named = ARENA_NEW(&b->derive.arena, bool, in->column_count);
	for (size_t i = 0; i < listed.count; i++) {
		if (!simple_find(
		        b, listed.items[i], c->included.count > 0 ? "include_fields" : "exclude_fields", err))
			return simple_end(b, false, err);
		named[b->reads.items[i]] = true;
		if (c->included.count > 0)
			derive_keep(&b->derive, b->reads.items[i], NULL);
	}
	for (size_t i = 0; c->included.count == 0 && i < in->column_count; i++)
		if (!named[i])
			derive_keep(&b->derive, i, NULL);
	return simple_end(b, true, err);
}

const struct step_ops filter_step = {
	.name = "Filter",
	.options = filter_options,
	.configure = filter_configure,
	.bind = filter_bind,
	.destroy = simple_destroy,
};

static const struct option_spec mapper_options[] = {
	{ OPTION("field_mapper", mapping, OPTION_NODE), .required = true },
	{ 0 },
};

static bool mapper_check(struct simple *simple, struct error *err)
{
	return simple_check_names(container_of(simple, struct columns, simple)->mapping, "field_mapper", err);
}

static struct step *mapper_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct columns), mapper_options, section, mapper_check, err);
}

static struct binding *mapper_bind(struct step *step, const struct table *in, struct error *err)
{
	const struct node *mapping = container_of(step, struct columns, simple.base)->mapping;
	struct simple_binding *b = simple_begin(step, in, NULL);
	bool ok = true;
	for (size_t i = 0; ok && i < mapping->count; i++)
		if ((ok = simple_find(b, mapping->items[i]->key, "field_mapper", err)))
			derive_keep(&b->derive, b->reads.items[i], mapping->items[i]->text);
	return simple_end(b, ok, err);
}

const struct step_ops field_mapper_step = {
	.name = "FieldMapper",
	.options = mapper_options,
	.configure = mapper_configure,
	.bind = mapper_bind,
	.destroy = simple_destroy,
};

static const struct option_spec copy_options[] = {
	{ OPTION("fields", mapping, OPTION_NODE) },
	{ OPTION("src_field", source, OPTION_STRING) },
	{ OPTION("dest_field", dest, OPTION_STRING) },
	{ 0 },
};

static bool copy_check(struct simple *simple, struct error *err)
{
	struct columns *c = container_of(simple, struct columns, simple);
	if (c->mapping != NULL)
		return simple_check_names(c->mapping, "fields", err);
	struct node *mapping = node_new(&simple->arena, NODE_OBJECT);
	node_add_text(&simple->arena, mapping, c->dest, c->source);
	c->mapping = mapping;
	return (c->source != NULL && c->dest != NULL) ||
	    node_error(simple->section, err, "Copy needs \"fields\", or \"src_field\" with \"dest_field\"");
}

static struct step *copy_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct columns), copy_options, section, copy_check, err);
}

static struct binding *copy_bind(struct step *step, const struct table *in, struct error *err)
{
	const struct node *mapping = container_of(step, struct columns, simple.base)->mapping;
	struct simple_binding *b = simple_begin(step, in, NULL);
	bool ok = true;
	derive_keep_all(&b->derive);
	for (size_t i = 0; ok && i < mapping->count; i++)
		if ((ok = simple_find(b, mapping->items[i]->text, "fields", err))) {
			derive_copy(&b->derive, b->reads.items[i], mapping->items[i]->key);
			simple_depend(b, b->reads.items[i]);
		}
	return simple_end(b, ok, err);
}

const struct step_ops copy_step = {
	.name = "Copy",
	.options = copy_options,
	.configure = copy_configure,
	.bind = copy_bind,
	.destroy = simple_destroy,
};
