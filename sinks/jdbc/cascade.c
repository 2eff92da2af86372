/*
 * What foreign keys did on the source without a word in its log. Each level first asks the target, as literals,
 * for the keys that the rows concerned offer to their children; then changes those rows; then goes on.
 */
#include "sinks/jdbc/jdbc.h"

enum { MOST_LEVELS = 64 }; /* InnoDB stops at 15 */

/* The rows of `sink` whose `key` equals one of the tuples are deleted, or get the values in `set`. */
struct action {
	struct jdbc_sink *sink;
	const struct key *key;
	struct sql_rows tuples;
	const char **set; /* a literal or NULL for each column of the table; NULL to delete */
	int level;
};

static bool is_current(const struct jdbc_sink *sink, const struct jdbc_sink *parent)
{
	return sink->place == parent->place && !sink->retired && sink->query == NULL &&
	    (parent->shadow ? sink->shadow != NULL && !sink->loading
	                    : sink->shadow == NULL && sink->base.note != NULL);
}

static bool has_other_version(const struct jdbc_sink *parent, const struct jdbc_sink *sink)
{
	VEC_FOREACH (child, &parent->children)
		if (child->sink != sink && text_equal(child->sink->full, sink->full))
			return true;
	return false;
}

void cascade_find_children(struct jdbc_sink *parent)
{
	if (parent->children_generation == parent->proto->generation)
		return;
	parent->children_generation = parent->proto->generation;
	parent->children.count = 0;
	for (struct jdbc_sink *sink = parent->proto->sinks; sink != NULL; sink = sink->next) {
		const struct table *table = sink->base.table;
		for (size_t i = 0; i < table->foreign_key_count && is_current(sink, parent); i++)
			if (text_equal(table->foreign_keys[i].parent, parent->base.table->path) &&
			    !has_other_version(parent, sink))
				VEC_PUSH(&parent->children, (struct child){ sink, &table->foreign_keys[i] });
	}
}

/* The source matched child and parent under a collation that the target's column lacks. */
static bool folds_case(const struct jdbc_column *column)
{
	const char *collation = column->source->native_collate;
	return !column->native && collation != NULL && strlen(collation) > 3 &&
	    strcmp(collation + strlen(collation) - 3, "_ci") == 0;
}

/* Leaves a bracket open. */
static void add_condition(struct buf *out, const struct action *action)
{
	const struct jdbc_column *first = &action->sink->columns[action->key->columns[0]];
	bool listed = action->key->count == 1;
	buf_text(out, " WHERE (");
	if (listed)
		buf_printf(out, folds_case(first) ? "lower(%s) IN (" : "%s IN (", first->quoted);
	for (size_t row = 0; row < action->tuples.count; row++) {
		for (size_t i = 0; i < action->key->count; i++) {
			const struct jdbc_column *column = &action->sink->columns[action->key->columns[i]];
			const char *literal = sql_cell(&action->tuples, row, i);
			buf_text(out, i ? " AND " : row == 0 ? "" : listed ? ", " : " OR ");
			if (!listed)
				buf_printf(out, folds_case(column) ? "lower(%s) = " : "%s = ", column->quoted);
			buf_printf(out, folds_case(column) ? "lower(%s)" : "%s", literal ? literal : "NULL");
		}
	}
	buf_text(out, listed ? ")" : "");
}

/* What `action` makes of one foreign key that refers to its table. False if nothing. */
static bool derive(
    const struct action *action, struct child child, struct action *next, struct key *referred, struct arena *arena)
{
	const struct foreign_key *key = child.key;
	enum foreign_action effect = action->set ? key->on_update : key->on_delete;
	bool touched = action->set == NULL;
	*next = (struct action){ .sink = child.sink, .key = &key->key, .level = action->level + 1 };
	*referred = (struct key){ ARENA_NEW(arena, uint16_t, key->key.count), key->key.count };
	if (action->set != NULL || effect == FOREIGN_SET_NULL)
		next->set = ARENA_NEW(arena, const char *, child.sink->base.table->column_count);
	for (size_t i = 0; i < key->key.count; i++) {
		int column = table_find_column(action->sink->base.table, key->parent_columns.items[i]);
		if (column < 0)
			return false;
		referred->columns[i] = (uint16_t)column;
		touched |= action->set != NULL && action->set[column] != NULL;
		if (effect == FOREIGN_SET_NULL)
			next->set[key->key.columns[i]] = "NULL";
		else if (action->set != NULL)
			next->set[key->key.columns[i]] = action->set[column];
	}
	return touched && effect != FOREIGN_NONE;
}

static bool fetch_keys(struct jdbc_dest *dest, const struct action *action, const struct key *referred,
    struct sql_rows *tuples, struct arena *arena, struct error *err)
{
	struct buf text = { 0 };
	for (size_t i = 0; i < referred->count; i++) {
		buf_text(&text, i ? ", " : "SELECT DISTINCT ");
		dest->dialect->add_quoting(&text, &action->sink->columns[referred->columns[i]]);
	}
	buf_printf(&text, " FROM %s", action->sink->into);
	add_condition(&text, action);
	/* A row that an update leaves as it was passes nothing on. */
	for (size_t i = 0, changed = 0; action->set != NULL && i < referred->count; i++) {
		const char *literal = action->set[referred->columns[i]];
		if (literal != NULL && !text_equal(literal, "NULL"))
			buf_printf(&text, "%s%s <> %s", changed++ ? " OR " : ") AND (",
			    action->sink->columns[referred->columns[i]].quoted, literal);
	}
	buf_char(&text, ')');
	wire_begin(dest);
	return wire_query(dest, action->sink, &text, tuples, arena, err);
}

static bool act_on_rows(struct jdbc_dest *dest, const struct action *action, struct error *err)
{
	struct jdbc_sink *sink = action->sink;
	if (dest->place->careful && !wire_flush(dest, err))
		return false;
	struct buf *out = statement_begin(dest, sink);
	buf_printf(out, action->set ? "UPDATE %s" : "DELETE FROM %s", sink->into);
	for (size_t i = 0, set = 0; action->set != NULL && i < sink->base.table->column_count; i++)
		if (action->set[i] != NULL)
			buf_printf(
			    out, "%s%s = %s", set++ ? ", " : " SET ", sink->columns[i].quoted, action->set[i]);
	add_condition(out, action);
	buf_char(out, ')');
	return statement_end(dest, err);
}

static bool run_action(struct jdbc_dest *dest, const struct action *action, struct error *err);

static bool run_share(struct jdbc_dest *dest, const struct action *action, struct arena *arena, struct error *err)
{
	struct jdbc_sink *sink = action->sink;
	cascade_find_children(sink);
	size_t count = sink->children.count, derived = 0;
	struct child *children = arena_copy(arena, sink->children.items, count * sizeof *children);
	struct action *next = ARENA_NEW(arena, struct action, count);
	for (size_t i = 0; i < count; i++) {
		struct key referred;
		if (derive(action, children[i], &next[derived], &referred, arena) &&
		    !fetch_keys(dest, action, &referred, &next[derived++].tuples, arena, err))
			return false;
	}
	bool ok = act_on_rows(dest, action, err);
	for (size_t i = 0; ok && i < derived; i++)
		ok = run_action(dest, &next[i], err);
	return ok;
}

static bool run_action(struct jdbc_dest *dest, const struct action *action, struct error *err)
{
	if (action->level > MOST_LEVELS) {
		error_set(err, ERROR_PERMANENT, "a cascade goes on for more than %d levels", MOST_LEVELS);
		return wire_blame(dest, action->sink, err);
	}
	bool ok = layout_for_writing(dest, action->sink, err);
	for (size_t done = 0; ok && done < action->tuples.count; done += dest->dialect->most_keys) {
		struct arena arena = { 0 };
		struct action share = *action;
		share.tuples.cells += done * share.tuples.columns;
		share.tuples.count = MIN(share.tuples.count - done, dest->dialect->most_keys);
		ok = run_share(dest, &share, &arena, err);
		arena_free(&arena);
	}
	return ok;
}

static const char *literal_of(
    struct jdbc_dest *dest, struct jdbc_sink *sink, size_t column, struct value value, struct arena *arena)
{
	value = value_for_target(dest, sink, column, value);
	if (value.state != VALUE_SET)
		return "NULL";
	dest->scratch.len = 0;
	dest->dialect->add_literal(&dest->scratch, sink->columns[column].form, value_slice(value));
	return arena_strdup(arena, buf_string(&dest->scratch));
}

bool cascade_apply(struct jdbc_dest *dest, const struct change *const *changes, size_t count, struct error *err)
{
	struct arena arena = { 0 };
	struct jdbc_sink *sink = jdbc_sink_of(changes[0]->sink);
	const struct key *key = &sink->base.table->foreign_keys[changes[0]->foreign_key].key;
	struct action action = { .sink = sink, .key = key };
	action.tuples = (struct sql_rows){ count, key->count, ARENA_NEW(&arena, struct slice, count * key->count) };
	for (size_t i = 0; i < count * key->count; i++)
		action.tuples.cells[i].ptr = literal_of(dest, sink, key->columns[i % key->count],
		    changes[i / key->count]->before[i % key->count], &arena);
	if (changes[0]->after != NULL)
		action.set = ARENA_NEW(&arena, const char *, sink->base.table->column_count);
	for (size_t i = 0; action.set != NULL && i < key->count; i++)
		if (changes[0]->after[i].state != VALUE_ABSENT)
			action.set[key->columns[i]] =
			    literal_of(dest, sink, key->columns[i], changes[0]->after[i], &arena);
	bool ok = run_action(dest, &action, err);
	arena_free(&arena);
	return ok;
}
