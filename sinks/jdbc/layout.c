/* An instance's keys and indexes, and the rules by which its changes are planned. */
#include "sinks/jdbc/jdbc.h"

#include <strings.h>

bool key_covers(const struct key *outer, const struct key *inner)
{
	for (size_t i = 0; i < inner->count; i++)
		if (!key_has(outer, inner->columns[i]))
			return false;
	return inner->count > 0;
}

static bool same_columns(const struct key *a, const struct key *b)
{
	return a->count == b->count && key_covers(a, b);
}

static int find_key_column(const struct table *table, const char *name)
{
	int found = table_find_column(table, name);
	for (size_t i = 0; found < 0 && i < table->column_count; i++)
		if (strcasecmp(table->columns[i].name, name) == 0)
			found = (int)i;
	return found;
}

static bool report_unknown_column(const struct jdbc_sink *sink, const char *name, struct error *err)
{
	const struct table *table = sink->base.table;
	struct nearest nearest = { .word = name };
	for (size_t i = 0; i < table->column_count; i++)
		nearest_offer(&nearest, table->columns[i].name);
	node_error(option_find(sink->proto->section, "primary_keys"), err,
	    "option \"primary_keys\" names \"%s\", which is no column of table \"%s\"", name, table->path);
	return nearest.best && error_hint(err, "Did you mean \"%s\"?", nearest.best);
}

bool layout_choose_key(struct jdbc_sink *sink, struct error *err)
{
	const struct table *table = sink->base.table;
	struct names names = sink->config.primary_keys;
	if (names.count == 1 &&
	    (text_equal(names.items[0], "${primary_key}") || text_equal(names.items[0], "${unique_key}")))
		names.count = 0;
	sink->key.columns = ARENA_NEW(&sink->arena, uint16_t, names.count);
	for (size_t i = 0; i < names.count; i++) {
		int column = find_key_column(table, names.items[i]);
		if (column < 0)
			return report_unknown_column(sink, names.items[i], err);
		if (!key_has(&sink->key, (size_t)column))
			sink->key.columns[sink->key.count++] = (uint16_t)column;
	}
	if (names.count == 0)
		sink->key = table->primary_key.count ? table->primary_key : table->identity;
	/* A deferrable key, which two rows may share for a while. */
	if (table->identity.count == 0 && same_columns(&sink->key, &table->primary_key))
		sink->key.count = 0;
	return true;
}

static bool is_unique_in_source(const struct table *table, const struct key *key)
{
	if (table->identity.count == 0)
		return false;
	bool unique = key_covers(key, &table->identity) || key_covers(key, &table->primary_key);
	for (size_t i = 0; i < table->index_count; i++)
		unique |= table->indexes[i].unique && key_covers(key, &table->indexes[i].key);
	return unique;
}

/* Whether the target may hold rows that no one source table accounts for. */
static bool is_loose(const struct jdbc_sink *sink)
{
	return sink->base.inexact || (sink->key.count > 0 && !is_unique_in_source(sink->base.table, &sink->key));
}

static struct key choose_find(const struct jdbc_sink *sink)
{
	const struct table *table = sink->base.table;
	bool in_before = table->whole_before || key_covers(&table->identity, &sink->key);
	return sink->key.count == 0 || in_before || is_loose(sink) ? sink->key : table->identity;
}

static void want_index(struct jdbc_sink *sink, struct table_index index)
{
	const struct dialect *dialect = sink->place->dialect;
	if (index.native != NULL && sink->engine != sink->base.table->engine)
		index.native = NULL;
	if (index.native == NULL && index.key.count == 0)
		return;
	for (size_t i = 0; index.native == NULL && i < index.key.count; i++)
		if (sink->columns[index.key.columns[i]].key_bytes == SIZE_MAX)
			return;
	index.unique = index.unique && !is_loose(sink) && !sink->base.fixed_target &&
	    dialect->fits_index(sink, &index.key, false);
	sink->indexes[sink->index_count++] = index;
}

static void want_lookup(struct jdbc_sink *sink, const char *name, struct key key, bool unique)
{
	for (size_t i = 0; i < sink->index_count; i++)
		if (sink->indexes[i].native == NULL && same_columns(&sink->indexes[i].key, &key))
			return;
	if (key.count > 0 && !(sink->keyed && same_columns(&sink->key, &key)))
		want_index(sink, (struct table_index){ .name = name, .key = key, .unique = unique });
}

static void choose_indexes(struct jdbc_sink *sink)
{
	const struct table *table = sink->base.table;
	sink->indexes = ARENA_NEW(&sink->arena, struct table_index, table->index_count + 3);
	for (size_t i = 0; i < table->index_count; i++) {
		const struct table_index *index = &table->indexes[i];
		bool is_the_key = index->unique && index->key.count == sink->key.count && sink->keyed &&
		    memcmp(index->key.columns, sink->key.columns, sink->key.count * sizeof *sink->key.columns) == 0;
		if (!is_the_key)
			want_index(sink, *index);
	}
	want_lookup(sink, "st_agent_key", sink->key, false);
	want_lookup(sink, "st_agent_source_key", table->primary_key, table->identity.count > 0);
	want_lookup(sink, "st_agent_identity", table->identity, false);
}

void layout_prepare(const struct jdbc_dest *dest, struct jdbc_sink *sink)
{
	if (sink->engine != ENGINE_NONE)
		return;
	sink->engine = dest->sql ? dest->sql->engine : dest->dialect->engine;
	for (size_t i = 0; i < sink->base.table->column_count; i++)
		column_prepare(&sink->columns[i], sink->base.table->engine, sink->engine);
	dest->dialect->map_columns(sink);
	if (!sink->config.create_index)
		return;
	sink->keyed =
	    sink->key.count > 0 && !sink->config.insert_only && dest->dialect->fits_index(sink, &sink->key, true);
	for (size_t i = 0; sink->keyed && i < sink->key.count; i++) {
		struct jdbc_column *column = &sink->columns[sink->key.columns[i]];
		column->not_null = true;
		column->care |= column->care & CARE_ZERO_DATE ? CARE_NO_ZERO_DATE : 0;
	}
	choose_indexes(sink);
}

static void start_rules(struct jdbc_sink *sink)
{
	const struct table *table = sink->base.table;
	bool shared = sink->shadow == NULL && (tenure_of(sink) == TENURE_SHARED || sink->base.fixed_target);
	sink->into = NULL;
	sink->rules = (struct plan_rules){ .table = table, .find = choose_find(sink) };
	sink->rules.unsure = (is_loose(sink) || shared) && sink->config.enable_upsert;
	sink->written = (struct key){ ARENA_NEW(&sink->arena, uint16_t, table->column_count), 0 };
	sink->ordered = sink->query != NULL || sink->config.insert_only;
}

static void mark_unique(struct jdbc_sink *sink, const struct key *key)
{
	if (key->count == 0 || key_covers(key, &sink->rules.find))
		return;
	if (sink->rules.in_unique == NULL)
		sink->rules.in_unique = ARENA_NEW(&sink->arena, bool, sink->base.table->column_count);
	for (size_t i = 0; i < key->count; i++)
		((bool *)sink->rules.in_unique)[key->columns[i]] = true;
}

static void follow_own_table(struct jdbc_sink *sink)
{
	const struct table *table = sink->base.table;
	start_rules(sink);
	sink->rules.can_upsert = sink->keyed && !(sink->loading && sink->place->dialect->keys_last);
	sink->indexed = sink->config.create_index;
	if (sink->keyed)
		mark_unique(sink, &sink->key);
	for (size_t i = 0; i < sink->index_count; i++)
		if (sink->indexes[i].unique)
			mark_unique(sink, &sink->indexes[i].key);
	for (size_t i = 0; i < table->column_count; i++)
		sink->written.columns[sink->written.count++] = (uint16_t)i;
}

static void limit_fraction(struct jdbc_column *column, const struct found_column *held)
{
	if (held != NULL && held->fraction >= 0) {
		column->care |= CARE_FRACTION;
		column->fraction = held->fraction;
	}
}

static bool follow_found_table(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct found *found, struct error *err)
{
	const struct table *table = sink->base.table;
	for (size_t i = 0; i < table->column_count; i++) {
		struct jdbc_column *column = &sink->columns[i];
		const struct found_column *held = found_column(sink, found, column->name);
		if (held == NULL) {
			error_set(err, ERROR_PERMANENT, found->exists ? "it has no column %s" : "it does not exist",
			    column->quoted);
			error_hint(err, "Run: ALTER TABLE %s ADD %s %s", sink->full, column->quoted, column->type);
			return wire_blame(dest, sink, err);
		}
		limit_fraction(column, held);
		if (held->array && column->source->type.kind == TYPE_ARRAY)
			column->care |= CARE_JSON_ARRAY;
		if (!held->generated)
			sink->written.columns[sink->written.count++] = (uint16_t)i;
	}
	sink->rules.can_upsert = found->key_is_unique;
	if (found->other_unique || !same_columns(&sink->key, &sink->rules.find))
		sink->rules.in_unique =
		    memset(ARENA_NEW(&sink->arena, bool, table->column_count), true, table->column_count);
	sink->indexed = found->key_is_unique && same_columns(&sink->key, &sink->rules.find);
	/* To delete a row and put it in again would reset the columns that only the target has. */
	sink->ordered |= found->column_count > table->column_count && sink->key.count > 0 &&
	    (sink->rules.in_unique != NULL || !found->key_is_unique);
	return true;
}

bool layout_heed_target(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err)
{
	struct arena arena = { 0 };
	struct found found;
	start_rules(sink);
	bool ok = catalog_inspect(dest, sink, &found, &arena, err) && follow_found_table(dest, sink, &found, err);
	arena_free(&arena);
	return ok;
}

static bool will_be_retyped(const struct jdbc_sink *sink, const struct column *column)
{
	for (const struct jdbc_sink *live = sink->proto->sinks; live != NULL; live = live->next) {
		if (live == sink || live->retired || live->base.note == NULL || !text_equal(live->full, sink->full))
			continue;
		int old = table_find_column(live->base.table, column->name);
		return old >= 0 && !type_equal(&live->base.table->columns[old].type, &column->type);
	}
	return false;
}

bool layout_heed_precision(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err)
{
	struct arena arena = { 0 };
	struct found found;
	bool ok = catalog_inspect(dest, sink, &found, &arena, err);
	for (size_t i = 0; ok && i < sink->base.table->column_count; i++)
		if (!will_be_retyped(sink, sink->columns[i].source))
			limit_fraction(&sink->columns[i], found_column(sink, &found, sink->columns[i].name));
	arena_free(&arena);
	return ok;
}

bool layout_for_writing(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err)
{
	const struct table *table = sink->base.table;
	if (sink->into != NULL)
		return true;
	layout_prepare(dest, sink);
	if (sink->query != NULL || writes_own_table(sink))
		follow_own_table(sink);
	else if (!layout_heed_target(dest, sink, err))
		return false;
	sink->rules.stretch = sink->loading ? 0 : dest->dialect->stretch;
	/* MySQL updates a set of rows by upserting it. */
	sink->rules.can_update = sink->rules.can_upsert || dest->dialect != &mysql_dialect;
	for (size_t i = 0; i < table->column_count; i++)
		sink->needs_checks |= (sink->columns[i].care & ~(unsigned)CARE_CONVERTS) != 0;
	dest->scratch.len = 0;
	add_names(&dest->scratch, sink, &sink->written, "");
	sink->written_names = arena_strdup(&sink->arena, buf_string(&dest->scratch));
	sink->encoders_for = NULL;
	sink->into = sink->shadow ? sink->shadow_full : sink->full;
	return true;
}
