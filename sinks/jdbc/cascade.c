/*
 * What foreign keys did on the source without a word in its log. Each level first asks the target, as literals,
 * for the keys that the rows concerned offer to their children; then changes those rows; then goes on.
 */
#include "lib/encode.h"
#include "sinks/jdbc/jdbc.h"

enum { MOST_LEVELS = 64 }; /* InnoDB stops at 15 */

/* The rows of `sink` whose `key` equals one of the tuples are deleted, or get the values in `set`. */
struct action {
	struct jdbc_sink *sink;
	const struct foreign_key *by;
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

/* An idle instance can wake within a generation. */
static void add_child(struct jdbc_sink *parent, struct child child)
{
	if (child.sink->base.idle)
		parent->children_generation--;
	else if (!has_other_version(parent, child.sink))
		VEC_PUSH(&parent->children, child);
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
			if (text_equal(table->foreign_keys[i].parent, parent->base.table->path))
				add_child(parent, (struct child){ sink, &table->foreign_keys[i] });
	}
}

/* The collation under which the source matched child and parent, if the target's column lacks it. */
static const char *lost_collation(const struct jdbc_column *column)
{
	return column->native || column->source->type.kind != TYPE_TEXT ? NULL : column->source->native_collate;
}

/* Turkish has two pairs of I. */
static bool folds_case(const char *collation)
{
	return strstr(collation, "_ci") && !strstr(collation, "_turkish_") && !strstr(collation, "_tr_");
}

/* Values that this makes equal are equal on the source; for ASCII the reverse holds too. */
static void add_folded(struct buf *out, const struct jdbc_column *column, const char *text)
{
	const char *collation = lost_collation(column);
	bool lowers = collation != NULL && folds_case(collation);
	bool trims = collation != NULL && !strstr(collation, "_0900_") && !strstr(collation, "_nopad_");
	buf_printf(out, "%s%s%s%.*s", lowers ? "lower(" : "", trims ? "rtrim(" : "", text, lowers + trims, "))");
}

/* Leaves a bracket open. */
static void add_condition(struct buf *out, const struct action *action)
{
	const struct jdbc_column *first = &action->sink->columns[action->key->columns[0]];
	bool listed = action->key->count == 1;
	buf_text(out, " WHERE (");
	if (listed) {
		add_folded(out, first, first->quoted);
		buf_text(out, " IN (");
	}
	for (size_t row = 0; row < action->tuples.count; row++) {
		for (size_t i = 0; i < action->key->count; i++) {
			const struct jdbc_column *column = &action->sink->columns[action->key->columns[i]];
			const char *literal = sql_cell(&action->tuples, row, i);
			buf_text(out, i ? " AND " : row == 0 ? "" : listed ? ", " : " OR ");
			if (!listed) {
				add_folded(out, column, column->quoted);
				buf_text(out, " = ");
			}
			add_folded(out, column, literal ? literal : "NULL");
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
	*next = (struct action){ .sink = child.sink, .by = key, .key = &key->key, .level = action->level + 1 };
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

/* Only the source knows what such a collation makes of accents, ligatures and other scripts. */
static bool is_vague(const struct jdbc_column *column)
{
	return lost_collation(column) != NULL && strstr(lost_collation(column), "_bin") == NULL;
}

static bool has_vague_column(const struct jdbc_sink *sink, const struct key *key)
{
	for (size_t i = 0; i < key->count; i++)
		if (is_vague(&sink->columns[key->columns[i]]))
			return true;
	return false;
}

struct jdbc_sink *cascade_witness(const struct jdbc_sink *child, const struct foreign_key *key)
{
	if (!has_vague_column(child, &key->key))
		return NULL;
	struct jdbc_sink *parent = child->proto->sinks;
	while (parent != NULL &&
	    !(is_current(parent, child) && !parent->base.idle && text_equal(parent->base.table->path, key->parent)))
		parent = parent->next;
	for (size_t i = 0; parent != NULL && i < key->key.count; i++)
		if (table_find_column(parent->base.table, key->parent_columns.items[i]) < 0)
			return NULL;
	return parent;
}

static bool folds_fully(const struct action *action)
{
	for (size_t i = 0; i < action->key->count; i++) {
		const struct jdbc_column *column = &action->sink->columns[action->key->columns[i]];
		if (!is_vague(column))
			continue;
		if (strstr(lost_collation(column), "_ci") && !folds_case(lost_collation(column)))
			return false;
		for (size_t row = 0; row < action->tuples.count; row++) {
			const char *literal = sql_cell(&action->tuples, row, i);
			if (literal != NULL && !text_is_ascii(slice_of(literal)))
				return false;
		}
	}
	return true;
}

static void add_any_beyond_ascii(struct buf *out, const struct action *action)
{
	const char *format = action->sink->engine == ENGINE_SQLITE
	    ? " OR length(CAST(%1$s AS BLOB)) <> length(%1$s)"
	    : " OR octet_length(%1$s) <> char_length(%1$s)";
	buf_text(out, " AND (false");
	for (size_t i = 0; i < action->key->count; i++)
		if (is_vague(&action->sink->columns[action->key->columns[i]]))
			buf_printf(out, format, action->sink->columns[action->key->columns[i]].quoted);
	buf_char(out, ')');
}

/* The rows that refer to something, and that the action may have overlooked. */
static void add_suspects(struct buf *out, const struct action *action, const struct jdbc_sink *parent)
{
	const struct jdbc_column *columns = action->sink->columns;
	const struct key *key = action->key;
	buf_printf(out, "SELECT 1 FROM %s c WHERE true", action->sink->into);
	for (size_t i = 0; i < key->count; i++)
		buf_printf(out, " AND %s IS NOT NULL", columns[key->columns[i]].quoted);
	if (folds_fully(action))
		add_any_beyond_ascii(out, action);
	buf_text(out, action->set ? " AND (false" : " AND (true");
	for (size_t i = 0; action->set != NULL && i < key->count; i++) {
		const char *literal = action->set[key->columns[i]];
		if (literal != NULL)
			buf_printf(out, " OR (%s = %s) IS NOT TRUE", columns[key->columns[i]].quoted, literal);
	}
	buf_char(out, ')');
	if (parent == NULL)
		return;
	buf_printf(out, " AND NOT EXISTS (SELECT 1 FROM %s p WHERE true", parent->into);
	for (size_t i = 0; i < key->count; i++)
		buf_printf(out, " AND p.%s = c.%s",
		    parent->columns[table_find_column(parent->base.table, action->by->parent_columns.items[i])]
		        .quoted,
		    columns[key->columns[i]].quoted);
	buf_char(out, ')');
}

/* A row that spells its key just as another parent does is that one's. Of any other, only a new copy can tell. */
static bool check_none_missed(struct jdbc_dest *dest, const struct action *action, struct error *err)
{
	if (!has_vague_column(action->sink, action->key))
		return true;
	struct jdbc_sink *parent = cascade_witness(action->sink, action->by);
	if (parent != NULL && !layout_for_writing(dest, parent, err))
		return false;
	struct arena arena = { 0 };
	struct buf text = { 0 };
	struct sql_rows rows;
	add_suspects(&text, action, parent);
	buf_text(&text, " LIMIT 1");
	bool ok = wire_query(dest, action->sink, &text, &rows, &arena, err);
	arena_free(&arena);
	if (!ok || rows.count == 0)
		return ok;
	dest->base.lost = true;
	dest->base.culprit = &action->sink->base;
	return error_set(err, ERROR_AGAIN,
	    "only the source's collation can tell which rows foreign key \"%s\" has changed", action->by->name);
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
	return ok && (action->tuples.count == 0 || check_none_missed(dest, action, err));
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
	const struct foreign_key *by = &sink->base.table->foreign_keys[changes[0]->foreign_key];
	const struct key *key = &by->key;
	struct action action = { .sink = sink, .by = by, .key = key };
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
