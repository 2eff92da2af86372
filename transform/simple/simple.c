#include "transform/simple/simple.h"

#include "cdc/java_text.h"

struct step *simple_configure(size_t size, const struct option_spec *specs, const struct node *section,
    bool (*check)(struct simple *, struct error *), struct error *err)
{
	struct simple *simple = xcalloc(1, size);
	simple->section = section;
	if (options_read(specs, section, simple, &simple->arena, err) && (check == NULL || check(simple, err)))
		return &simple->base;
	simple_destroy(&simple->base);
	return NULL;
}

void simple_destroy(struct step *step)
{
	struct simple *simple = container_of(step, struct simple, base);
	VEC_FOREACH (regex, &simple->regexes)
		regex_free(*regex);
	VEC_FREE(&simple->regexes);
	arena_free(&simple->arena);
	free(simple);
}

struct regex *simple_regex(
    struct simple *simple, const char *pattern, unsigned flags, const struct node *where, struct error *err)
{
	struct regex *regex = regex_compile(slice_of(pattern), flags, err);
	if (regex == NULL) {
		node_blame(where, err);
		error_hint(err, "Put a backslash, written twice, before a character that is meant as it stands.");
	}
	VEC_PUSH(&simple->regexes, regex);
	return regex;
}

bool simple_check_names(const struct node *node, const char *option, struct error *err)
{
	bool ok = node->kind == NODE_OBJECT && node->count > 0;
	for (size_t i = 0; ok && i < node->count; i++)
		ok = node->items[i]->len > 0;
	return ok || node_error(node, err, "option \"%s\" must be an object of names, as in { a = b }", option);
}

static bool simple_apply(struct binding *binding, const struct change *change, struct changes *out,
    struct arena *arena, struct error *err)
{
	struct simple_binding *b = container_of(binding, struct simple_binding, base);
	return derive_change(&b->derive, change, b->compute, b, out, arena, err);
}

static void simple_unbind(struct binding *binding)
{
	struct simple_binding *b = container_of(binding, struct simple_binding, base);
	derive_free(&b->derive);
	VEC_FREE(&b->reads);
	VEC_FREE(&b->writes);
	buf_free(&b->text);
	free(b);
}

struct simple_binding *simple_begin(const struct step *step, const struct table *in, derive_fn *compute)
{
	struct simple_binding *b = NEW(struct simple_binding);
	derive_begin(&b->derive, in);
	b->base = (struct binding){ .out = b->derive.out, .apply = simple_apply, .destroy = simple_unbind };
	b->step = container_of(step, struct simple, base);
	b->compute = compute;
	return b;
}

struct binding *simple_end(struct simple_binding *b, bool ok, struct error *err)
{
	if (ok && derive_end(&b->derive, err))
		return &b->base;
	table_unref(b->derive.out);
	simple_unbind(&b->base);
	return NULL;
}

bool simple_find(struct simple_binding *b, const char *name, const char *option, struct error *err)
{
	const struct node *where = option_find(b->step->section, option);
	int column = derive_find(b->derive.in, name, where ? where : b->step->section, err);
	if (column >= 0)
		VEC_PUSH(&b->reads, (size_t)column);
	return column >= 0;
}

void simple_depend(struct simple_binding *b, size_t column)
{
	const struct column *read = &b->derive.in->columns[column];
	uint32_t facts[] = { read->id, read->type.kind };
	b->base.recipe = hash_bytes(facts, sizeof facts, b->base.recipe);
}

struct column *simple_compute(struct simple_binding *b, const char *name, const struct type *type)
{
	struct column *column = derive_compute(&b->derive, name, type);
	VEC_PUSH(&b->writes, b->derive.last);
	if (b->reads.count > 0) {
		derive_reads(&b->derive, b->reads.items[b->reads.count - 1]);
		simple_depend(b, b->reads.items[b->reads.count - 1]);
	}
	return column;
}

struct slice simple_text(struct simple_binding *b, const struct derive_row *row, size_t column)
{
	enum type_kind kind = b->derive.in->columns[column].type.kind;
	if (kind == TYPE_TEXT)
		return value_slice(row->in[column]);
	b->text.len = 0;
	java_text(&b->text, kind, value_slice(row->in[column]));
	return (struct slice){ arena_strndup(row->arena, buf_string(&b->text), b->text.len), b->text.len };
}
