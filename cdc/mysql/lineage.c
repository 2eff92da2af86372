#include "cdc/mysql/lineage.h"

char *table_key(const struct server *server, struct table_name name, struct arena *arena)
{
	char *key = arena_printf(arena, "%zu:%s.%s", strlen(name.database), name.database, name.name);
	return server->any_case_names ? ddl_lower_case(arena, key) : key;
}

bool same_table(const struct server *server, struct table_name a, struct table_name b)
{
	bool (*same)(const char *, const char *) = server->any_case_names ? ddl_same_name : text_equal;
	return same(a.name, b.name) && same(a.database, b.database);
}

struct tracer {
	const struct lookup *lookup;
	struct arena *arena;
	struct reference traced;
	VEC(const struct reference *) visited; /* also the queue of those still to climb from */
};

static void add_ancestor(struct tracer *tracer, struct ancestor ancestor)
{
	VEC_FOREACH (known, &tracer->traced.ancestors) {
		if (same_table(tracer->lookup->server, known->table, ancestor.table)) {
			known->by_update |= ancestor.by_update;
			return;
		}
	}
	ARENA_PUSH(tracer->arena, &tracer->traced.ancestors, ancestor);
}

/* `up` is a key of the parent of `down`. */
static void consider(struct tracer *tracer, const struct reference *up, const struct reference *down)
{
	bool passes_updates = false;
	for (size_t i = 0; i < up->columns.count; i++)
		passes_updates |= down->on_update != FOREIGN_NONE &&
		    name_list_find(&down->parent_columns, up->columns.items[i]) >= 0;
	bool by_update = up->on_update != FOREIGN_NONE && passes_updates;
	bool by_delete = up->on_delete == FOREIGN_CASCADE ? down->on_delete != FOREIGN_NONE
	                                                  : up->on_delete == FOREIGN_SET_NULL && passes_updates;
	if (!by_update && !by_delete)
		return;
	add_ancestor(tracer, (struct ancestor){ up->parent, by_update });
	VEC_FOREACH (visited, &tracer->visited)
		if (*visited == up)
			return;
	ARENA_PUSH(tracer->arena, &tracer->visited, up);
}

static void climb(struct tracer *tracer, const struct reference *down)
{
	const struct definition *parent = tracer->lookup->find(tracer->lookup->arg, down->parent);
	for (size_t i = 0; parent != NULL && i < parent->references.count; i++)
		consider(tracer, &parent->references.items[i], down);
	for (size_t i = 0; parent == NULL && i < down->ancestors.count; i++)
		add_ancestor(tracer, down->ancestors.items[i]);
}

/* Cuts the layout after the last column that the key refers to, or empties it if one is missing. */
static void trim_layout(struct reference *reference)
{
	size_t count = 0;
	for (size_t i = 0; i < reference->parent_columns.count; i++) {
		int at = name_list_find(&reference->layout, reference->parent_columns.items[i]);
		if (at < 0) {
			reference->layout.count = 0;
			return;
		}
		reference->parent_columns.items[i] = reference->layout.items[at];
		count = MAX(count, (size_t)at + 1);
	}
	reference->layout.count = count;
}

static struct name_list copy_names(const struct name_list *names, struct arena *arena)
{
	return (struct name_list){ arena_copy(arena, names->items, names->count * sizeof(char *)), names->count,
		names->count };
}

struct reference lineage_trace(const struct reference *reference, const struct lookup *lookup, struct arena *arena)
{
	const struct definition *parent = lookup->find(lookup->arg, reference->parent);
	struct tracer tracer = { lookup, arena, *reference, { 0 } };
	if (parent == NULL || !reference_acts(reference))
		return *reference;
	tracer.traced.parent_columns = copy_names(&reference->parent_columns, arena);
	tracer.traced.layout = (struct name_list){ 0 };
	for (size_t i = 0; i < parent->fields.count; i++)
		ARENA_PUSH(arena, &tracer.traced.layout, parent->fields.items[i].column.name);
	trim_layout(&tracer.traced);
	memset(&tracer.traced.ancestors, 0, sizeof tracer.traced.ancestors);
	ARENA_PUSH(arena, &tracer.visited, reference);
	for (size_t i = 0; i < tracer.visited.count; i++)
		climb(&tracer, tracer.visited.items[i]);
	return tracer.traced;
}

static bool same_names(const struct name_list *a, const struct name_list *b)
{
	for (size_t i = 0; i < a->count && i < b->count; i++)
		if (strcmp(a->items[i], b->items[i]) != 0)
			return false;
	return a->count == b->count;
}

bool lineage_equal(const struct reference *a, const struct reference *b)
{
	for (size_t i = 0; i < a->ancestors.count && i < b->ancestors.count; i++) {
		const struct ancestor *x = &a->ancestors.items[i], *y = &b->ancestors.items[i];
		if (x->by_update != y->by_update || strcmp(x->table.name, y->table.name) != 0 ||
		    strcmp(x->table.database, y->table.database) != 0)
			return false;
	}
	return a->ancestors.count == b->ancestors.count && same_names(&a->layout, &b->layout) &&
	    same_names(&a->parent_columns, &b->parent_columns);
}

static const char *name_after(const struct statement *alter, const char *name)
{
	for (size_t i = 0; i < alter->clauses.count; i++) {
		const struct clause *clause = &alter->clauses.items[i];
		if (clause->kind == CLAUSE_DROP_COLUMN && ddl_same_name(clause->name, name))
			return NULL;
		if ((clause->kind == CLAUSE_CHANGE_COLUMN || clause->kind == CLAUSE_RENAME_COLUMN) &&
		    ddl_same_name(clause->name, name))
			return clause->column.name;
	}
	return name;
}

/* A column that goes after one beyond the layout leaves it. */
static void place_in_layout(struct name_list *layout, const struct column_spec *column, struct arena *arena)
{
	int old = name_list_find(layout, column->name);
	if (old >= 0)
		memmove(
		    layout->items + old, layout->items + old + 1, (--layout->count - (size_t)old) * sizeof(char *));
	int after = column->first ? -1 : name_list_find(layout, column->after);
	if (!column->first && after < 0)
		return;
	ARENA_PUSH(arena, layout, column->name);
	memmove(layout->items + after + 2, layout->items + after + 1,
	    (layout->count - (size_t)(after + 2)) * sizeof(char *));
	layout->items[after + 1] = column->name;
}

struct reference lineage_after_alter(
    const struct reference *reference, const struct statement *alter, struct arena *arena)
{
	struct reference now = *reference;
	bool clear = alter->unclear == NULL && !lineage_grows(alter);
	now.parent_columns = copy_names(&reference->parent_columns, arena);
	now.layout = (struct name_list){ 0 };
	VEC_FOREACH (name, &now.parent_columns)
		*name = name_after(alter, *name) ? name_after(alter, *name) : *name;
	for (size_t i = 0; i < reference->layout.count; i++)
		if (name_after(alter, reference->layout.items[i]) != NULL)
			ARENA_PUSH(arena, &now.layout, name_after(alter, reference->layout.items[i]));
	for (size_t i = 0; i < alter->clauses.count; i++) {
		const struct clause *clause = &alter->clauses.items[i];
		if (clause->kind > CLAUSE_CHANGE_COLUMN || (!clause->column.first && clause->column.after == NULL))
			continue;
		clear &= !clause->lenient;
		place_in_layout(&now.layout, &clause->column, arena);
	}
	now.layout.count = clear ? now.layout.count : 0;
	trim_layout(&now);
	return now;
}

bool lineage_grows(const struct statement *statement)
{
	for (size_t i = 0; i < statement->clauses.count; i++)
		if (statement->clauses.items[i].kind == CLAUSE_ADD_REFERENCE &&
		    reference_acts(&statement->clauses.items[i].reference))
			return true;
	return false;
}
