#include "transform/evolve.h"

#include "lib/json.h"
#include "transform/widen.h"

enum { COLUMN_KINDS = EVOLVE_ADD_COLUMN | EVOLVE_ALTER_COLUMN_TYPE | EVOLVE_RENAME_COLUMN | EVOLVE_DROP_COLUMN };

struct evolution {
	const struct evolve_policy *policy;
	const struct table *target, *from, *to;
	bool merged;
	struct table *next;
	uint32_t last_id;
	struct buf *held;
	struct error *err;
	bool failed;
};

static const char *kind_name(enum evolve_kind kind)
{
	static const char *const names[] = { "add.column", "alter.column.type", "rename.column", "drop.column",
		"truncate.table", "drop.table", "alter.table.comment" };
	return names[__builtin_ctz(kind)];
}

bool evolve_allows(const struct evolve_policy *policy, enum evolve_kind kind, const struct table *table,
    bool *allowed, struct error *err)
{
	*allowed = policy->mode != EVOLVE_IGNORE && !(policy->excluded & kind);
	if (!*allowed || policy->mode != EVOLVE_EXCEPTION)
		return true;
	error_set(err, ERROR_PERMANENT,
	    "table %s has a schema change (%s), and schema.change.behavior is exception", table->path,
	    kind_name(kind));
	return error_hint(err,
	    "choose another schema.change.behavior, or add %s to the sink's exclude.schema.changes",
	    kind_name(kind));
}

static void hold(struct evolution *e, enum evolve_kind kind, const char *name)
{
	if (e->held != NULL)
		buf_printf(e->held, "%s%s %s", e->held->len ? ", " : "", kind_name(kind), name);
}

static bool permits(struct evolution *e, enum evolve_kind kind, const char *name)
{
	bool allowed = false;
	e->failed = e->failed || !evolve_allows(e->policy, kind, e->to, &allowed, e->err);
	if (!allowed)
		hold(e, kind, name);
	return allowed;
}

static void forget_native(struct column *column)
{
	column->native = column->native_collate = column->native_default = column->native_setup = NULL;
}

static struct column *append(struct evolution *e, const struct column *model, uint32_t id)
{
	struct column *column = table_add_column(e->next, "");
	*column = column_copy(&e->next->arena, model);
	column->id = id;
	return column;
}

/* The column of `to` that a column of the target stands for, or NULL. Sets whether `from` had it. */
static const struct column *successor(const struct evolution *e, const struct column *column, bool *was_fed)
{
	int before = e->from ? table_find_column(e->from, column->name) : -1;
	int after = before >= 0 && !e->merged ? table_find_column_id(e->to, e->from->columns[before].id)
	                                      : table_find_column(e->to, column->name);
	*was_fed = before >= 0 || e->from == NULL;
	return after < 0 ? NULL : &e->to->columns[after];
}

/* A column that `to` does not fill gets NULL from now on. */
static void orphan(struct evolution *e, struct column *column)
{
	if (e->policy->mode == EVOLVE_IGNORE)
		return;
	column->not_null = column->counts = false;
	column->preset = (struct value){ 0 };
	column->native_default = NULL;
}

static void follow_type(struct evolution *e, struct column *column, const struct column *model, bool in_key)
{
	struct arena *arena = &e->next->arena;
	struct type type = e->merged ? widen(&column->type, &model->type, in_key) : model->type;
	bool same = type_equal(&type, &column->type);
	if (!same && !permits(e, EVOLVE_ALTER_COLUMN_TYPE, column->name))
		return;
	if (e->merged) {
		bool differ = !text_equal(column->native, model->native) || e->target->engine != e->to->engine;
		if (!same || (differ && type_equal(&type, &model->type)))
			forget_native(column);
		column->preset = type.kind == column->type.kind ? column->preset : (struct value){ 0 };
		column->type = type_copy(arena, &type);
		column->not_null = column->not_null && (model->not_null || in_key);
	} else if (e->policy->mode != EVOLVE_IGNORE) {
		struct column kept = *column;
		*column = column_copy(arena, model);
		column->id = kept.id;
		column->name = kept.name;
		column->fill = kept.fill;
		column->not_null = kept.not_null && model->not_null;
	}
}

/* Rows are found by their key, so even `lenient` renames a column of it. */
static bool follows_rename(struct evolution *e, const struct column *column, const char *name, bool in_key)
{
	bool was_fed;
	int rival = table_find_column(e->target, name);
	bool taken = rival >= 0 && successor(e, &e->target->columns[rival], &was_fed) == NULL && !was_fed;
	if (!taken && (e->policy->mode != EVOLVE_LENIENT || in_key))
		return permits(e, EVOLVE_RENAME_COLUMN, column->name);
	hold(e, EVOLVE_RENAME_COLUMN, column->name);
	return false;
}

static bool follows_drop(struct evolution *e, const struct column *column)
{
	if (e->policy->mode != EVOLVE_LENIENT)
		return permits(e, EVOLVE_DROP_COLUMN, column->name);
	hold(e, EVOLVE_DROP_COLUMN, column->name);
	return false;
}

/* The shard's old rows have had the target's default in a column that it has only now gained. */
static void check_fill(struct evolution *e, const struct column *column, const struct column *model)
{
	if (e->failed || !e->merged || e->policy->keeps_history || e->policy->mode == EVOLVE_IGNORE ||
	    e->from == NULL || table_find_column_id(e->from, model->id) >= 0 ||
	    value_equal(model->fill, column->preset))
		return;
	error_set(e->err, ERROR_AGAIN, "its new column \"%s\" has another default than in the merged target",
	    model->name);
	e->failed = true;
}

static void carry_column(struct evolution *e, size_t index)
{
	const struct column *old = &e->target->columns[index];
	bool was_fed, in_key = key_has(&e->target->identity, index);
	const struct column *model = successor(e, old, &was_fed);
	if (model == NULL && was_fed && !e->merged && follows_drop(e, old))
		return;
	struct column *column = append(e, old, old->id);
	column->fill = (struct value){ 0 };
	if (model != NULL && strcmp(model->name, old->name) != 0) {
		int namesake = table_find_column(e->to, old->name);
		if (follows_rename(e, old, model->name, in_key))
			column->name = arena_strdup(&e->next->arena, model->name);
		else
			model = namesake < 0 ? NULL : &e->to->columns[namesake];
	}
	if (model != NULL) {
		check_fill(e, old, model);
		follow_type(e, column, model, in_key);
	} else if (was_fed) {
		orphan(e, column);
	}
}

static void add_column(struct evolution *e, const struct column *model)
{
	int before = e->from ? table_find_column_id(e->from, model->id) : -1;
	bool renamed = before >= 0 && strcmp(e->from->columns[before].name, model->name) != 0;
	bool acts_as_add = renamed && (e->merged || e->policy->mode == EVOLVE_LENIENT);
	if ((before >= 0 && !acts_as_add) || !permits(e, EVOLVE_ADD_COLUMN, model->name))
		return;
	struct column *column = append(e, model, ++e->last_id);
	bool fresh = e->from != NULL && before < 0;
	if (e->merged || e->policy->mode == EVOLVE_LENIENT || !fresh)
		column->not_null = column->counts = false;
	if (!fresh)
		column->fill = (struct value){ 0 };
	if (e->merged) /* shards take a new column in turn, and those that still lack it are given its default */
		column->preset = column->fill;
	if (e->next->engine != e->to->engine)
		forget_native(column);
}

/* From the columns of `owner` to those of the same names in `next`. Empties the key if one is missing. */
static bool remap(struct key *key, const struct table *owner, const struct table *next)
{
	for (size_t i = 0; i < key->count; i++) {
		int index = table_find_column(next, owner->columns[key->columns[i]].name);
		if (index < 0) {
			key->count = 0;
			return false;
		}
		key->columns[i] = (uint16_t)index;
	}
	return true;
}

/* A value that is unique in each shard need not be so in all, and a cascade would reach the others' rows. */
static bool remap_keys(struct evolution *e, const struct table *owner)
{
	struct table *next = e->next;
	size_t kept = 0;
	for (size_t i = 0; i < next->index_count; i++) {
		next->indexes[i].unique = next->indexes[i].unique && !e->merged;
		if (remap(&next->indexes[i].key, owner, next))
			next->indexes[kept++] = next->indexes[i];
	}
	next->index_count = kept;
	kept = 0;
	for (size_t i = 0; !e->merged && i < next->foreign_key_count; i++)
		if (remap(&next->foreign_keys[i].key, owner, next))
			next->foreign_keys[kept++] = next->foreign_keys[i];
	next->foreign_key_count = kept;
	bool found = remap(&next->primary_key, owner, next) && remap(&next->identity, owner, next);
	for (size_t i = 0; found && i < next->identity.count; i++) {
		struct column *column = &next->columns[next->identity.columns[i]];
		column->not_null = true;
		found = table_find_column(e->to, column->name) >= 0;
	}
	if (found)
		return true;
	error_set(e->err, ERROR_PERMANENT, "table %s and its target no longer share the columns of their key",
	    e->to->path);
	return error_hint(e->err,
	    "let the change through with schema.change.behavior: evolve, or name a key that "
	    "they share in a transform's primary-keys");
}

static bool same_definition(const struct table *a, const struct table *b)
{
	struct arena arena = { 0 };
	bool same = strcmp(json_text(&arena, table_save(&arena, a)), json_text(&arena, table_save(&arena, b))) == 0;
	arena_free(&arena);
	return same;
}

static bool same_columns(const struct table *a, const struct table *b)
{
	bool same = a->column_count == b->column_count;
	for (size_t i = 0; same && i < a->column_count; i++)
		same = a->columns[i].id == b->columns[i].id && strcmp(a->columns[i].name, b->columns[i].name) == 0;
	return same;
}

static bool simply_follows(const struct evolution *e)
{
	return e->policy->mode <= EVOLVE_TRY && !e->merged &&
	    !(e->policy->excluded & (COLUMN_KINDS | EVOLVE_TABLE_COMMENT)) &&
	    (e->from == NULL || same_columns(e->from, e->target));
}

struct table *evolve_table(const struct evolve_policy *policy, const struct table *target, const struct table *from,
    const struct table *to, bool merged, struct buf *held, struct error *err)
{
	struct evolution e = { policy, target, from, to, merged, .held = held, .err = err };
	if (target == NULL || simply_follows(&e))
		return table_ref(to);
	const struct table *owner = merged ? target : to; /* of keys, indexes and options */
	e.next = table_clone(owner);
	table_set_name(e.next, to->database, to->schema, to->name);
	e.next->column_count = e.next->column_capacity = 0;
	for (size_t i = 0; i < target->column_count; i++) {
		e.last_id = MAX(e.last_id, target->columns[i].id);
		carry_column(&e, i);
	}
	for (size_t i = 0; i < to->column_count; i++)
		if (table_find_column(e.next, to->columns[i].name) < 0)
			add_column(&e, &to->columns[i]);
	bool commented = !text_equal(to->comment, from ? from->comment : target->comment);
	if (!merged && !(commented && permits(&e, EVOLVE_TABLE_COMMENT, to->name)))
		e.next->comment = arena_strdup(&e.next->arena, target->comment);
	bool ok = !e.failed && remap_keys(&e, owner);
	if (ok && !same_definition(e.next, target))
		return e.next;
	table_unref(e.next);
	return ok ? table_ref(target) : NULL;
}
