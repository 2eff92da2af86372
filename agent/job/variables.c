#include "agent/job/variables.h"

#include "agent/job/hocon.h"
#include "placeholder/placeholder.h"

#include <ctype.h>

/* Up to the first comma outside "..." and [...]. */
static size_t pair_length(const char *text)
{
	bool quoted = false;
	size_t len = 0;
	for (int brackets = 0; text[len] != '\0' && (text[len] != ',' || quoted || brackets > 0); len++) {
		quoted ^= text[len] == '"';
		if (!quoted)
			brackets += (text[len] == '[') - (text[len] == ']');
	}
	return len;
}

static bool add_pair(
    struct node *variables, const char *start, const char *end, struct arena *arena, struct error *err)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	const char *sign = memchr(start, '=', (size_t)(end - start));
	if (sign == NULL || sign == start)
		return true;
	const char *name = arena_strndup(arena, start, (size_t)(sign - start));
	if (placeholder_is_name(slice_of(name))) {
		error_set(err, ERROR_JOB, "-i cannot set \"%s\", which is a table placeholder", name);
		return error_hint(err, "Give the variable another name.");
	}
	node_set(arena, variables, name,
	    node_scalar(arena, NODE_STRING, (struct slice){ sign + 1, (size_t)(end - sign - 1) }));
	return true;
}

struct node *variables_parse(struct names arguments, struct arena *arena, struct error *err)
{
	struct node *variables = node_new(arena, NODE_OBJECT);
	for (size_t i = 0; i < arguments.count; i++) {
		for (const char *pair = arguments.items[i], *end; *pair != '\0'; pair = end + (*end == ',')) {
			end = pair + pair_length(pair);
			if (!add_pair(variables, pair, end, arena, err))
				return NULL;
		}
	}
	return variables;
}

static bool replace_variable(void *arg, const struct placeholder *found, struct buf *out)
{
	const struct node *variables = arg;
	struct slice value = found->fallback;
	if (placeholder_is_name(found->name) || out->len > HOCON_MAX_MEMORY)
		return false;
	for (size_t i = 0; i < variables->count; i++)
		if (variables->items[i]->len > 0 && slice_equal(slice_of(variables->items[i]->key), found->name))
			value = slice_of(variables->items[i]->text);
	buf_add(out, value.ptr, value.len);
	return value.ptr != NULL;
}

bool variables_apply(struct node *node, const struct node *variables, struct arena *arena, struct error *err)
{
	for (size_t i = 0; i < node->count; i++)
		if (!variables_apply(node->items[i], variables, arena, err))
			return false;
	if (node->kind != NODE_STRING || strstr(node->text, "${") == NULL)
		return true;
	struct buf text = { 0 };
	placeholder_expand(&text, node->text, replace_variable, (void *)variables);
	node->text = arena_strndup(arena, buf_string(&text), text.len);
	node->len = text.len;
	buf_free(&text);
	return arena->size <= HOCON_MAX_MEMORY ||
	    node_error(node, err, "the job expands to more than %d MB", HOCON_MAX_MEMORY >> 20);
}
