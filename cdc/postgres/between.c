/* The versions that a table goes through on its way to the one that a poll saw. */
#include "cdc/postgres/compare.h"

static void set_fill(struct table *table, struct column *column, struct value missing)
{
	column->fill = missing;
	column->fill.ptr = arena_copy(&table->arena, missing.ptr, missing.len);
}

struct shape *shape_arrive(const struct shape *now, const struct shape *next)
{
	struct error impossible;
	struct table *table = table_clone(next->table);
	for (size_t i = 0; i < table->column_count; i++)
		if (table_find_column_id(now->table, table->columns[i].id) < 0)
			set_fill(table, &table->columns[i], next->columns[i].missing);
	struct shape *shape = shape_load(table, &impossible);
	table_unref(table);
	return shape;
}

/* NOT NULL may have been off for a while, unless nobody touched the column or the last to do so came before. */
static bool stays_not_null(const struct step *step, int old, int new)
{
	if (new < 0 || !step->next->table->columns[new].not_null)
		return false;
	const struct shape_column *facts = &step->next->columns[new];
	if (old < 0)
		return facts->missing.state == VALUE_SET && xid_precedes(facts->xmin, step->xid);
	return step->now->table->columns[old].not_null &&
	    (step->now->columns[old].xmin == facts->xmin || xid_precedes(facts->xmin, step->xid));
}

/* Can the column keep the definition that it has? */
static bool is_unchanged(const struct step *step, int old, int new, const struct layout_column *seen)
{
	const struct shape_column *facts = &step->now->columns[old];
	if (seen == NULL)
		return facts->expression != NULL && new >= 0 && step->next->columns[new].expression == NULL;
	return !step->ahead && seen->type == facts->type && seen->typmod == facts->typmod &&
	    facts->wording == NULL && facts->expression == NULL;
}

static void add_column(struct shape *shape, const struct step *step, uint32_t attnum)
{
	struct table *table = shape->table;
	int old = table_find_column_id(step->now->table, attnum),
	    new = table_find_column_id(step->next->table, attnum);
	const struct layout_column *seen = step->layout ? layout_find(step->layout, attnum) : NULL;
	bool unchanged = old >= 0 && is_unchanged(step, old, new, seen);
	if (!unchanged && (new < 0 || (old < 0 && seen == NULL && !step->ahead)))
		return;
	const struct shape *from = unchanged ? step->now : step->next;
	struct shape_column *facts = &shape->columns[table->column_count];
	struct column *column = &table->columns[table->column_count++];
	*column = column_copy(&table->arena, &from->table->columns[unchanged ? old : new]);
	*facts = shape_column_copy(&shape->arena, &from->columns[unchanged ? old : new]);
	column->name =
	    arena_strdup(&table->arena, seen && !step->ahead ? seen->name : step->next->table->columns[new].name);
	column->not_null = stays_not_null(step, old, new);
	set_fill(table, column, old < 0 ? step->next->columns[new].missing : (struct value){ 0 });
	if (new >= 0 && !step->in_doubt)
		facts->xmin = step->next->columns[new].xmin;
	else
		facts->xmin = old < 0 ? 0 : step->now->columns[old].xmin;
}

static bool has_twin_names(const struct table *table)
{
	for (size_t i = 0; i < table->column_count; i++)
		if (table_find_column(table, table->columns[i].name) != (int)i)
			return true;
	return false;
}

/* A version that is already ahead of the rows stays so: a column that it has is never taken back. */
static bool is_ahead(const struct step *step)
{
	const struct table *table = step->now->table;
	if (step->ahead || step->layout == NULL)
		return true;
	for (size_t i = 0; i < table->column_count; i++)
		if (step->now->columns[i].expression == NULL &&
		    layout_find(step->layout, table->columns[i].id) == NULL &&
		    table_find_column_id(step->next->table, table->columns[i].id) >= 0)
			return true;
	return false;
}

static void add_columns(struct shape *shape, struct step step)
{
	size_t room = step.now->table->column_count + step.next->table->column_count;
	shape->table->columns = ARENA_NEW(&shape->table->arena, struct column, room);
	shape->columns = ARENA_NEW(&shape->arena, struct shape_column, room);
	for (step.ahead = is_ahead(&step);; step.ahead = true) {
		shape->table->column_count = 0;
		for (uint32_t attnum = 1; attnum <= step.next->natts; attnum++)
			add_column(shape, &step, attnum);
		if (step.ahead || !has_twin_names(shape->table))
			return;
	}
}

/* Empty if the table lacks one of its columns. */
static struct key carry_key(struct table *table, const struct table *from, const struct key *key)
{
	struct key carried = { ARENA_NEW(&table->arena, uint16_t, key->count), key->count };
	for (size_t i = 0; i < key->count; i++) {
		int column = table_find_column_id(table, from->columns[key->columns[i]].id);
		if (column < 0)
			return (struct key){ 0 };
		carried.columns[i] = (uint16_t)column;
	}
	return carried;
}

static bool take_logged_key(struct table *table, const struct layout *layout)
{
	table->identity = (struct key){ ARENA_NEW(&table->arena, uint16_t, layout->count), 0 };
	for (size_t i = 0; i < layout->count; i++) {
		if (!layout->columns[i].in_key)
			continue;
		int column = table_find_column_id(table, layout->columns[i].attnum);
		if (column < 0)
			return false;
		table->identity.columns[table->identity.count++] = (uint16_t)column;
	}
	return true;
}

/* The log says which key is the identity, except under FULL: there only a primary key that never went can be. */
static bool set_identity(struct shape *shape, const struct step *step)
{
	struct table *table = shape->table;
	const struct table *now = step->now->table, *next = step->next->table;
	if (step->layout == NULL) {
		table->whole_before = now->whole_before;
		if (!now->whole_before || shape->primary_index != 0)
			table->identity = carry_key(table, now, &now->identity);
		return table->whole_before || table->identity.count > 0;
	}
	if (step->layout->whole) {
		const struct table *whole = next->whole_before ? next : now;
		if (shape->primary_index != 0 && whole->whole_before)
			table->identity = carry_key(table, whole, &whole->identity);
	} else if (layout_has_key(step->layout, now, &now->identity) && now->identity.count > 0) {
		table->identity = carry_key(table, now, &now->identity);
		return table->identity.count > 0;
	} else if (!take_logged_key(table, step->layout)) {
		return false;
	}
	table->whole_before = step->layout->whole || table->identity.count == 0;
	return true;
}

static bool set_keys(struct shape *shape, const struct step *step)
{
	struct table *table = shape->table;
	const struct table *sides[] = { step->now->table, step->next->table };
	shape->primary_index = step->now->primary_index == step->next->primary_index ? step->now->primary_index : 0;
	if (!set_identity(shape, step))
		return false;
	for (size_t i = 0; i < COUNT(sides) && table->primary_key.count == 0; i++)
		if (shape->primary_index != 0 ||
		    keys_agree(sides[i], &sides[i]->primary_key, table, &table->identity)) {
			table->primary_key = carry_key(table, sides[i], &sides[i]->primary_key);
			table->primary_key_name = arena_strdup(&table->arena, sides[i]->primary_key_name);
		}
	for (size_t i = 0; i < table->identity.count; i++)
		table->columns[table->identity.columns[i]].not_null = true;
	for (size_t i = 0; step->forced_key == NULL && i < table->primary_key.count; i++)
		table->columns[table->primary_key.columns[i]].not_null = true;
	return step->forced_key == NULL || shape_force_key(table, step->forced_key);
}

static void keep_lasting_indexes(struct shape *shape, const struct shape *now, const struct shape *next)
{
	struct table *table = shape->table;
	table->indexes = ARENA_NEW(&table->arena, struct table_index, now->table->index_count);
	shape->indexes = ARENA_NEW(&shape->arena, uint32_t, now->table->index_count);
	for (size_t i = 0; i < now->table->index_count; i++)
		for (size_t j = 0; j < next->table->index_count; j++) {
			struct table_index index = now->table->indexes[i];
			if (now->indexes[i] != next->indexes[j])
				continue;
			index.name = arena_strdup(&table->arena, index.name);
			index.native = arena_strdup(&table->arena, index.native);
			index.key = carry_key(table, now->table, &index.key);
			shape->indexes[table->index_count] = now->indexes[i];
			table->indexes[table->index_count++] = index;
		}
}

/* While in doubt it keeps the old files, so that a restart doubts them too. */
static void set_files(struct shape *shape, const struct step *step)
{
	shape->files.count = step->next->files.count;
	shape->files.items =
	    arena_copy(&shape->arena, step->next->files.items, shape->files.count * sizeof *shape->files.items);
	for (size_t i = 0; step->in_doubt && i < shape->files.count; i++) {
		struct shape_file *file = &shape->files.items[i];
		const struct shape_file *old = FIND_OID(&step->now->files, file->oid);
		*file = old
		    ? *old
		    : (struct shape_file){ .oid = file->oid, .filenode = file->oid, .joined = file->joined };
	}
}

static void set_floor(struct shape *shape, const struct layout *floor)
{
	shape->between = true;
	shape->floor = (struct layout){ .count = floor->count,
		.natts = floor->natts,
		.columns = arena_copy(&shape->arena, floor->columns, floor->count * sizeof *floor->columns) };
	for (size_t i = 0; i < floor->count; i++)
		shape->floor.columns[i].name = arena_strdup(&shape->arena, floor->columns[i].name);
}

/* A table keeps its name until the poll's position, where all renames happen at once. */
struct shape *shape_between(const struct step *step)
{
	const struct table *now = step->now->table;
	struct shape *shape = shape_new(table_new(now->database, now->schema, now->name));
	struct table *table = shape->table;
	table->engine = now->engine;
	table->catalog = arena_strdup(&table->arena, now->catalog);
	table->comment = arena_strdup(&table->arena, now->comment);
	shape->oid = step->next->oid;
	shape->natts = step->next->natts;
	shape->membership = step->next->membership;
	shape->partitioned = step->next->partitioned;
	add_columns(shape, *step);
	if (table->column_count == 0 || !set_keys(shape, step)) {
		shape_unref(shape);
		return NULL;
	}
	keep_lasting_indexes(shape, step->now, step->next);
	set_files(shape, step);
	set_floor(shape, step->floor);
	shape_seal(shape);
	return shape;
}
