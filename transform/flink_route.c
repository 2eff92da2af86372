/* The `route` block of a Flink CDC pipeline: it names the table, or tables, that each source table goes to. */
#include "cdc/flink_pattern.h"
#include "lib/regex.h"
#include "transform/derive.h"
#include "transform/flink.h"

struct route {
	const char *tables, *target, *symbol;
	const struct node *block;
	struct regex *regex;
};

struct routes {
	struct step step;
	struct arena arena;
	const struct settings *settings;
	VEC(struct route) routes;
	bool first_match;
	bool keeps_rows; /* a TRUNCATE does not reach the targets */
};

#define ROUTE(option, field) .name = (option), .offset = offsetof(struct route, field), .type = OPTION_STRING
static const struct option_spec route_options[] = {
	{ ROUTE("source-table", tables), .required = true },
	{ ROUTE("sink-table", target), .required = true },
	{ ROUTE("replace-symbol", symbol) },
	{ "description", .type = OPTION_IGNORED },
	{ 0 },
};

/* One part of `sink-table`, for the table that the route has just matched. NULL if it names no group. */
static const char *render_part(const struct route *route, struct slice part, const char *name, struct arena *arena)
{
	struct buf text = { 0 };
	bool ok = route->symbol != NULL || regex_expand(route->regex, part, &text);
	for (size_t i = 0; route->symbol != NULL && i < part.len;) {
		size_t len = strlen(route->symbol);
		bool is_symbol = len <= part.len - i && memcmp(part.ptr + i, route->symbol, len) == 0;
		buf_add(&text, is_symbol ? name : part.ptr + i, is_symbol ? strlen(name) : 1);
		i += is_symbol ? len : 1;
	}
	const char *rendered = ok ? arena_strndup(arena, text.ptr, text.len) : NULL;
	buf_free(&text);
	return rendered;
}

/* A dot that a group brings separates parts too, but one in a table's name does not. */
static bool render(
    const struct route *route, const char *name, struct flink_id *id, struct arena *arena, struct error *err)
{
	const char *rest = route->symbol ? route->target : render_part(route, slice_of(route->target), name, arena);
	*id = (struct flink_id){ 0 };
	if (rest == NULL)
		return error_set(err, ERROR_JOB, "it names a group that source-table lacks");
	for (bool more = true; more; rest++) {
		struct slice part = { rest, strcspn(rest, ".") };
		if (id->parts[0] != NULL || part.len == 0)
			return error_set(err, ERROR_JOB, "it must give one to three names, with dots between");
		*id = (struct flink_id){ { id->parts[1], id->parts[2],
		    route->symbol ? render_part(route, part, name, arena)
			          : arena_strndup(arena, part.ptr, part.len) } };
		rest += part.len;
		more = *rest != '\0';
	}
	return true;
}

static bool add_route(struct routes *r, const struct node *block, struct error *err)
{
	struct route route = { .block = block };
	if (!flink_block_read(route_options, block, "route", &route, &r->arena, err))
		return false;
	if ((route.regex = flink_route_pattern(route.tables, err)) == NULL) {
		node_blame(option_find(block, "source-table"), err);
		return false;
	}
	route.symbol = route.symbol && *route.symbol ? route.symbol : NULL;
	VEC_PUSH(&r->routes, route);
	return true;
}

static void destroy(struct step *step)
{
	struct routes *r = container_of(step, struct routes, step);
	VEC_FOREACH (route, &r->routes)
		regex_free(route->regex);
	VEC_FREE(&r->routes);
	arena_free(&r->arena);
	free(r);
}

static struct step *configure(const struct node *section, const struct settings *settings, struct error *err)
{
	struct routes *r = NEW(struct routes);
	const struct node *rules = node_get(section, "rules");
	r->settings = settings;
	r->first_match = node_bool(section, "first-match");
	r->keeps_rows = node_bool(section, "keeps-rows");
	for (size_t i = 0; rules != NULL && i < rules->count; i++)
		if (!add_route(r, rules->items[i], err)) {
			destroy(&r->step);
			return NULL;
		}
	return &r->step;
}

/* A sink finds the children of a table by its path, so a foreign key follows its parent along the same route. */
static void route_parents(struct routes *r, const struct route *own, struct table *out)
{
	for (size_t i = 0; i < out->foreign_key_count; i++) {
		struct foreign_key *fk = &out->foreign_keys[i];
		const struct route *chosen = own && regex_find(own->regex, slice_of(fk->parent), 0) ? own : NULL;
		const char *dot = strchr(fk->parent, '.');
		struct flink_id id;
		struct error unused; /* the parent reports it */
		VEC_FOREACH (route, &r->routes)
			if ((chosen == NULL || (r->first_match && route < chosen)) &&
			    regex_find(route->regex, slice_of(fk->parent), 0))
				chosen = route;
		if (chosen != NULL && render(chosen, dot ? dot + 1 : fk->parent, &id, &out->arena, &unused))
			fk->parent = flink_id_text(&out->arena, id);
	}
}

static struct table *follow(struct routes *r, const struct route *route, const struct table *in, struct error *err)
{
	struct table *out = table_clone(in);
	struct flink_id id;
	if (route != NULL) {
		if (!render(route, in->name, &id, &out->arena, err)) {
			error_prefix(err, "sink-table cannot name the target of \"%s\"", in->path);
			node_blame(option_find(route->block, "sink-table"), err);
			table_unref(out);
			return NULL;
		}
		table_set_name(
		    out, id.parts[0] ? id.parts[0] : id.parts[1], id.parts[0] ? id.parts[1] : NULL, id.parts[2]);
		out->catalog = FLINK_ROUTED;
	}
	route_parents(r, route, out);
	if (r->keeps_rows)
		derive_drop_uniqueness(out);
	return out;
}

static void free_bindings(struct binding *binding)
{
	for (struct binding *next; binding != NULL; binding = next) {
		next = binding->also;
		table_unref(binding->out);
		binding->destroy(binding);
	}
}

/* Two routes to one target make one copy. */
static void add_output(struct binding **first, struct table *out)
{
	for (; *first != NULL; first = &(*first)->also)
		if (strcmp((*first)->out->path, out->path) == 0) {
			table_unref(out);
			return;
		}
	*first = binding_plain(out);
}

static struct binding *bind(struct step *step, const struct table *in, struct error *err)
{
	struct routes *r = container_of(step, struct routes, step);
	struct arena arena = { 0 };
	struct slice id = slice_of(flink_id_text(&arena, flink_table_id(in, r->settings)));
	struct binding *first = NULL;
	bool ok = true;
	VEC_FOREACH (route, &r->routes) {
		if (!ok || (first != NULL && r->first_match) || !regex_find(route->regex, id, 0))
			continue;
		struct table *out = follow(r, route, in, err);
		if ((ok = out != NULL))
			add_output(&first, out);
	}
	arena_free(&arena);
	if (ok)
		return first ? first : binding_plain(follow(r, NULL, in, err));
	free_bindings(first);
	return NULL;
}

const struct step_ops flink_route_step = { .configure = configure, .bind = bind, .destroy = destroy };
