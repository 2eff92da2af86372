#include "lib/buf.h"
#include "transform/flink.h"

static bool check_key(
    const struct option_spec *specs, const struct node *member, const char *what, struct error *err)
{
	struct nearest nearest = { .word = member->key };
	struct buf all = { 0 };
	for (const struct option_spec *spec = specs; spec->name != NULL; spec++)
		if (strcmp(spec->name, member->key) == 0)
			return true;
	for (const struct option_spec *spec = specs; spec->name != NULL; spec++) {
		buf_printf(&all, "%s%s", all.len ? ", " : "", spec->name);
		nearest_offer(&nearest, spec->name);
	}
	node_error(member, err, "unexpected key \"%s\" in the %s block", member->key, what);
	error_detail(err, "The keys allowed here are %s.", buf_string(&all));
	buf_free(&all);
	return nearest.best != NULL && error_hint(err, "Did you mean \"%s\"?", nearest.best);
}

bool flink_block_read(const struct option_spec *specs, const struct node *block, const char *what, void *config,
    struct arena *arena, struct error *err)
{
	if (block->kind != NODE_OBJECT)
		return node_error(block, err, "the %s block must be a map of keys and values", what);
	for (size_t i = 0; i < block->count; i++)
		if (!check_key(specs, block->items[i], what, err))
			return false;
	for (const struct option_spec *spec = specs; spec->name != NULL; spec++) {
		const struct node *value = option_find(block, spec->name);
		if (value == NULL && spec->required)
			return node_error(
			    block, err, "missing required field \"%s\" in the %s block", spec->name, what);
		if (value != NULL && spec->type == OPTION_STRING && value->text == NULL)
			return node_error(value, err, "\"%s\" must be text, not a list or a map", spec->name);
	}
	return options_read(specs, block, config, arena, err);
}
