/* From one version of a table to the next: which columns pair off, and which keys and indexes change. */
#include "sinks/jdbc/jdbc.h"

bool alter_retypes(const struct alteration *change, size_t column)
{
	int from = change->from[column];
	return from >= 0 && !text_equal(change->old->columns[from].type, change->new->columns[column].type);
}

bool alter_redefines(const struct alteration *change, size_t column)
{
	int from = change->from[column];
	return from >= 0 &&
	    (alter_retypes(change, column) ||
	        change->old->columns[from].not_null != change->new->columns[column].not_null ||
	        !text_equal(ddl_preset(change->old, (size_t)from), ddl_preset(change->new, column)));
}

/* Through names of our own, so that two columns can trade theirs. */
void alter_add_drops_and_renames(struct buf *out, const struct alteration *change, bool drops_later)
{
	const struct jdbc_sink *old = change->old, *new = change->new;
	size_t renamed = 0;
	for (size_t i = 0; old != NULL && i < old->base.table->column_count; i++)
		if (change->dropped[i] && drops_later)
			buf_printf(out, "ALTER TABLE %s RENAME COLUMN %s TO st_agent_gone_%zu;", new->full,
			    old->columns[i].quoted, i);
		else if (change->dropped[i])
			buf_printf(out, "ALTER TABLE %s DROP COLUMN %s;", new->full, old->columns[i].quoted);
	for (size_t i = 0; old != NULL && i < new->base.table->column_count; i++)
		if (change->from[i] >= 0 && !text_equal(old->columns[change->from[i]].name, new->columns[i].name))
			buf_printf(out, "ALTER TABLE %s RENAME COLUMN %s TO st_agent_column_%zu;", new->full,
			    old->columns[change->from[i]].quoted, renamed++);
	for (size_t i = 0, n = 0; n < renamed; i++)
		if (change->from[i] >= 0 && !text_equal(old->columns[change->from[i]].name, new->columns[i].name))
			buf_printf(out, "ALTER TABLE %s RENAME COLUMN st_agent_column_%zu TO %s;", new->full, n++,
			    new->columns[i].quoted);
}

static int old_column(const struct alteration *change, size_t column)
{
	const struct column *source = change->new->columns[column].source;
	if (change->old == NULL)
		return -1;
	const struct table *old = change->old->base.table;
	return change->by_name ? table_find_column(old, source->name) : table_find_column_id(old, source->id);
}

static bool had_name(const struct jdbc_sink *old, const struct found *found, const struct found_column *held)
{
	for (size_t i = 0; old != NULL && i < old->base.table->column_count; i++)
		if (found_column(old, found, old->columns[i].name) == held)
			return true;
	return false;
}

/* What the target's user, or another source, has already done is not done again. */
static void pair_columns(struct alteration *change, const struct found *found, struct arena *arena)
{
	const struct jdbc_sink *old = change->old, *new = change->new;
	size_t old_count = old ? old->base.table->column_count : 0;
	change->from = ARENA_NEW(arena, int, new->base.table->column_count);
	change->dropped = ARENA_NEW(arena, bool, old_count);
	for (size_t i = 0; i < old_count; i++)
		change->dropped[i] = found_column(old, found, old->columns[i].name) != NULL;
	for (size_t i = 0; i < new->base.table->column_count; i++) {
		const struct found_column *held = found_column(new, found, new->columns[i].name);
		int from = old_column(change, i);
		if (from >= 0 && change->dropped[from])
			change->dropped[from] = false;
		else
			from = held != NULL && !had_name(old, found, held) ? COLUMN_UNTOUCHED : COLUMN_ADDED;
		change->from[i] = from;
	}
}

static bool same_key(const struct alteration *change, const struct key *old, const struct key *new)
{
	for (size_t i = 0; i < new->count && old->count == new->count; i++)
		if (change->from[new->columns[i]] != old->columns[i])
			return false;
	return old->count == new->count;
}

static bool same_index(
    const struct alteration *change, const struct table_index *old, const struct table_index *new)
{
	const struct dialect *dialect = change->new->place->dialect;
	return text_equal(old->name, new->name) && text_equal(old->native, new->native) &&
	    old->unique == new->unique &&
	    old->descending == new->descending &&same_key(change, &old->key, &new->key) &&
	    dialect->fits_index(change->old, &old->key, false) ==
	    dialect->fits_index(change->new, &new->key, false);
}

/* Drops the indexes that go or change, and lists in `added` those that come or change. */
static bool drop_indexes(struct jdbc_dest *dest, const struct alteration *change, struct table_index *added,
    size_t *count, struct arena *arena, struct error *err)
{
	struct jdbc_sink *old = change->old, *new = change->new;
	bool *kept = ARENA_NEW(arena, bool, old->index_count);
	for (size_t i = 0; i < new->index_count; i++) {
		size_t match = 0;
		while (match < old->index_count && !same_index(change, &old->indexes[match], &new->indexes[i]))
			match++;
		if (match < old->index_count)
			kept[match] = true;
		else
			added[(*count)++] = new->indexes[i];
	}
	for (size_t i = 0; i < old->index_count; i++)
		if (!kept[i] && !dest->dialect->drop_index(dest, new, &old->indexes[i], err))
			return false;
	return true;
}

static bool alter_found(struct jdbc_dest *dest, struct alteration *change, struct arena *arena, struct error *err)
{
	struct jdbc_sink *old = change->old, *new = change->new;
	struct table_index *added = ARENA_NEW(arena, struct table_index, new->index_count);
	struct found found;
	size_t count = 0;
	if (!catalog_inspect(dest, new, &found, arena, err))
		return false;
	if (!found.exists) {
		error_set(err, ERROR_PERMANENT, "it does not exist");
		return wire_blame(dest, new, err);
	}
	pair_columns(change, &found, arena);
	for (size_t i = 0; i < new->base.table->column_count; i++)
		if (change->from[i] == COLUMN_ADDED && !fill_check(dest, new, i, err))
			return false;
	if (change->ours) {
		change->key_changes =
		    old->keyed != new->keyed || (new->keyed && !same_key(change, &old->key, &new->key));
		if (!drop_indexes(dest, change, added, &count, arena, err))
			return false;
	}
	return dest->dialect->alter(dest, change, err) &&
	    ddl_create_indexes(dest, new, new->full, added, count, err);
}

bool alter_table(
    struct jdbc_dest *dest, struct jdbc_sink *old, struct jdbc_sink *new, bool by_name, struct error *err)
{
	struct arena arena = { 0 };
	struct alteration change = {
		.old = old, .new = new, .by_name = by_name, .ours = old != NULL &&tenure_of(new) == TENURE_MADE
	};
	bool ok = alter_found(dest, &change, &arena, err);
	arena_free(&arena);
	return ok;
}
