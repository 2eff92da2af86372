/*
 * Turns terms into nodes. Each function leaves NULL in `*out` for an optional reference to nothing. A node
 * has one parent, so a reference yields a copy.
 */
#include "agent/job/hocon_tree.h"
#include "lib/buf.h"

enum { MAX_CHAIN = 4 * NODE_MAX_DEPTH }; /* nested values, and references that wait for one another */

struct resolver {
	struct hocon hocon;
	const struct node *variables;
	struct field *field; /* whose value is being resolved */
	bool circular;       /* the last lookup met a field that waits for it */
};

static bool resolve(struct resolver *r, const struct term *term, struct node **out);

static struct node *placed(struct node *node, const struct term *term)
{
	node->file = term->file;
	node->line = term->line;
	return node;
}

static bool fits(struct resolver *r, const struct term *term, const struct node *node, int depth)
{
	if (depth >= NODE_MAX_DEPTH)
		return term_error(&r->hocon, term, "values are nested more than %d levels deep", NODE_MAX_DEPTH);
	for (size_t i = 0; i < node->count; i++)
		if (!fits(r, term, node->items[i], depth + 1))
			return false;
	return true;
}

static bool copy(struct resolver *r, const struct term *term, const struct node *node, struct node **out)
{
	*out = NULL;
	if (node == NULL)
		return true;
	if (!fits(r, term, node, 0))
		return false;
	*out = node_copy(r->hocon.arena, node);
	(*out)->key = NULL;
	return hocon_spend(&r->hocon, term, 1);
}

/* Moves the members of `from` into `into`. */
static bool merge(struct resolver *r, const struct term *term, struct node *into, const struct node *from)
{
	if (!hocon_spend(&r->hocon, term, into->count * from->count))
		return false;
	for (size_t i = 0; i < from->count; i++) {
		struct node *member = from->items[i], *old = node_get(into, member->key);
		if (old == NULL || old->kind != NODE_OBJECT || member->kind != NODE_OBJECT)
			node_set(r->hocon.arena, into, member->key, member);
		else if (!merge(r, term, old, member))
			return false;
	}
	return true;
}

static bool resolve_field(struct resolver *r, struct field *field, struct node **out);

/* The field's own value, over what its earlier definitions leave showing. */
static bool resolve_definitions(struct resolver *r, struct field *field, struct node **out)
{
	struct node *earlier, *own;
	if (!resolve(r, field->value, &own))
		return false;
	*out = own;
	if (field->earlier == NULL || (own != NULL && (own->kind != NODE_OBJECT || field->value->plugins)))
		return true;
	if (!resolve_field(r, field->earlier, &earlier))
		return false;
	if (own != NULL && (earlier == NULL || earlier->kind != NODE_OBJECT))
		return true;
	return copy(r, field->value, earlier, out) && (own == NULL || merge(r, field->value, *out, own));
}

static bool enter(struct resolver *r, const struct term *term)
{
	return ++r->hocon.depth < MAX_CHAIN ||
	    term_error(&r->hocon, term, "more than %d values and references depend on one another", MAX_CHAIN);
}

static bool resolve_field(struct resolver *r, struct field *field, struct node **out)
{
	/* A field that refers to itself means its earlier definition. */
	for (; field != NULL && field->state == FIELD_RESOLVING; field = field->earlier)
		r->circular = true;
	if (field != NULL && field->state == FIELD_NEW) {
		struct field *outer = r->field;
		r->field = field;
		field->state = FIELD_RESOLVING;
		if (!enter(r, field->value) || !resolve_definitions(r, field, &field->resolved))
			return false;
		r->hocon.depth--;
		field->state = FIELD_RESOLVED;
		r->field = outer;
	}
	*out = field ? field->resolved : NULL;
	return true;
}

/* Goes down through objects without resolving them, so that a member may refer to its sibling. */
static bool look_up(struct resolver *r, const struct term *object, struct names path, struct node **out)
{
	struct names rest = { path.items + 1, path.count - 1 };
	struct field *field = object->fields;
	size_t steps = 1;
	for (; field != NULL && strcmp(field->key, path.items[0]) != 0; field = field->next)
		steps++;
	if (!hocon_spend(&r->hocon, object, steps))
		return false;
	if (field != NULL && rest.count > 0 && field->value->kind == TERM_OBJECT) {
		if (!look_up(r, field->value, rest, out))
			return false;
		bool may_merge = *out == NULL || ((*out)->kind == NODE_OBJECT && field->state != FIELD_RESOLVING);
		if (field->earlier == NULL || !may_merge)
			return true;
	}
	if (!resolve_field(r, field, out))
		return false;
	for (size_t i = 0; i < rest.count; i++)
		*out = node_get(*out, rest.items[i]);
	return true;
}

/* A variable written [a,b] is a list. */
static struct node *variable_value(struct resolver *r, const struct term *term, const char *text)
{
	struct arena *arena = r->hocon.arena;
	size_t len = strlen(text);
	if (len < 2 || text[0] != '[' || text[len - 1] != ']')
		return node_scalar(arena, NODE_STRING, slice_of(text));
	struct node *list = node_new(arena, NODE_LIST);
	for (const char *at = text + 1, *end = text + len - 1; at < end; at++) {
		struct slice item = { at, MIN(strcspn(at, ","), (size_t)(end - at)) };
		node_add(arena, list, NULL, placed(node_scalar(arena, NODE_STRING, item), term));
		at += item.len;
	}
	return list;
}

static bool report_unresolved(struct resolver *r, const struct term *term)
{
	struct error *err = r->hocon.err;
	const char *name = term->path.items[0];
	for (size_t i = 1; i < term->path.count && strlen(name) < sizeof err->message; i++)
		name = arena_printf(&r->hocon.scratch, "%s->%s", name, term->path.items[i]);
	if (r->circular)
		return term_error(&r->hocon, term, "${%s} depends on itself, and has no earlier value", name);
	term_error(&r->hocon, term, "${%s} is not set in the file, in the environment or by -i", name);
	if (strchr(name, '.') != NULL)
		return error_hint(err, "The parts of a path are joined by ->, as in ${env->parallelism}.");
	return error_hint(err,
	    "Export %s, or pass -i %s=VALUE. A table placeholder needs quotes, as in \"${table_name}\".", name,
	    name);
}

static bool resolve_reference(struct resolver *r, const struct term *term, struct node **out)
{
	struct node *found;
	r->circular = false;
	if (!look_up(r, term->scope, term->path, &found) ||
	    (found == NULL && term->scope != r->hocon.root && !look_up(r, r->hocon.root, term->path, &found)))
		return false;
	if (found != NULL)
		return copy(r, term, found, out);
	const char *name = term->path.count == 1 ? term->path.items[0] : "";
	const char *inherited = getenv(name), *given = node_text(r->variables, name);
	*out = NULL;
	if (inherited != NULL)
		*out = placed(node_scalar(r->hocon.arena, NODE_STRING, slice_of(inherited)), term);
	else if (given != NULL)
		*out = placed(variable_value(r, term, given), term);
	return *out != NULL || term->optional || report_unresolved(r, term);
}

static bool is_scalar(const struct node *node)
{
	return node->kind != NODE_LIST && node->kind != NODE_OBJECT;
}

static bool join_part(struct resolver *r, const struct term *term, struct node *into, const struct node *part)
{
	if (is_scalar(into) && is_scalar(part))
		return true;
	if (into->kind != part->kind) {
		term_error(&r->hocon, term, "text, a list and an object cannot be joined");
		return error_hint(
		    r->hocon.err, "Put a comma between two values, or the whole text in double quotes.");
	}
	if (into->kind == NODE_OBJECT)
		return merge(r, term, into, part);
	for (size_t i = 0; i < part->count; i++)
		node_add(r->hocon.arena, into, NULL, part->items[i]);
	return true;
}

static bool resolve_join(struct resolver *r, const struct term *term, struct node **out)
{
	struct buf text = { 0 };
	size_t parts = 0;
	bool ok = true, spaced = false;
	*out = NULL;
	for (const struct term *item = term->first; ok && item != NULL; item = item->next) {
		struct node *part = NULL;
		if (item->kind == TERM_SPACE) {
			buf_add(&text, item->text.ptr, item->text.len);
			spaced |= item->text.len > 0;
		} else if ((ok = resolve(r, item, &part)) && part != NULL) {
			if (part->kind == NODE_NULL)
				buf_text(&text, "null");
			buf_add(&text, part->text, part->len);
			if (parts++ == 0)
				*out = part;
			else
				ok = join_part(r, term, *out, part);
		}
	}
	if (ok && *out != NULL && is_scalar(*out) && (parts > 1 || spaced))
		*out = node_scalar(r->hocon.arena, NODE_STRING, buf_slice(&text));
	if (ok && *out != NULL)
		placed(*out, term);
	buf_free(&text);
	return ok;
}

static bool resolve_contents(struct resolver *r, const struct term *term, struct node *into)
{
	struct node *item;
	for (const struct term *each = term->first; each != NULL; each = each->next) {
		if (!resolve(r, each, &item))
			return false;
		if (item != NULL)
			node_add(r->hocon.arena, into, NULL, item);
	}
	for (struct field *field = term->fields; field != NULL; field = field->next) {
		if (!resolve_field(r, field, &item) || !copy(r, field->value, item, &item))
			return false;
		if (item != NULL)
			node_add(r->hocon.arena, into, field->key, item);
	}
	return true;
}

static bool resolve_kind(struct resolver *r, const struct term *term, struct node **out)
{
	struct arena *arena = r->hocon.arena;
	switch (term->kind) {
	case TERM_JOIN: return resolve_join(r, term, out);
	case TERM_REFERENCE: return resolve_reference(r, term, out);
	case TERM_EARLIER: return resolve_field(r, r->field->earlier, out) && copy(r, term, *out, out);
	case TERM_LIST:
	case TERM_OBJECT:
		*out = placed(node_new(arena, term->kind == TERM_LIST ? NODE_LIST : NODE_OBJECT), term);
		return resolve_contents(r, term, *out);
	default:
		*out = term->scalar == NODE_NULL ? node_new(arena, NODE_NULL)
		                                 : node_scalar(arena, term->scalar, term->text);
		placed(*out, term);
		return true;
	}
}

static bool resolve(struct resolver *r, const struct term *term, struct node **out)
{
	bool ok = enter(r, term) && resolve_kind(r, term, out) && hocon_spend(&r->hocon, term, 1);
	r->hocon.depth--;
	return ok;
}

struct node *hocon_parse(
    struct arena *arena, struct slice text, const char *file, const struct node *variables, struct error *err)
{
	/* The resolver's nodes are many times the result, so they go with the terms. */
	struct arena nodes = { 0 };
	struct resolver r = { .hocon = { .arena = arena, .err = err }, .variables = variables };
	struct node *root = NULL;
	bool ok = hocon_read(&r.hocon, text, file);
	r.hocon.arena = &nodes;
	root = ok && resolve(&r, r.hocon.root, &root) ? node_copy(arena, root) : NULL;
	arena_free(&nodes);
	arena_free(&r.hocon.scratch);
	return root;
}
