#include "transform/derive.h"

void derive_begin(struct derive *d, const struct table *in)
{
	*d = (struct derive){ .in = in, .out = table_clone(in) };
	d->out->column_count = 0;
}

/* From the upper half of the ids, which no source reaches. */
static uint32_t id_of_name(const struct derive *d, const char *name)
{
	enum { ROOM = 1 << 30 };
	uint32_t id = 0x80000000u + (uint32_t)(hash_bytes(name, strlen(name), 0) % ROOM);
	while (table_find_column_id(d->in, id) >= 0 || table_find_column_id(d->out, id) >= 0)
		id++;
	return id;
}

/* An id of 0 asks for one made from the name. */
static struct column *add_column(struct derive *d, struct column column, int from)
{
	int place = table_find_column(d->out, column.name);
	if (place < 0) {
		place = (int)d->out->column_count;
		table_add_column(d->out, column.name);
		VEC_PUSH(&d->columns, (struct derived_column){ 0 });
	}
	d->out->columns[place].id = 0;
	if (column.id == 0 || table_find_column_id(d->out, column.id) >= 0) {
		column.id = id_of_name(d, column.name);
		column.counts = false;
	}
	d->out->columns[place] = column_copy(&d->out->arena, &column);
	d->columns.items[place] = (struct derived_column){ .from = from };
	d->last = (size_t)place;
	return &d->out->columns[place];
}

struct column *derive_keep(struct derive *d, size_t column, const char *name)
{
	struct column kept = d->in->columns[column];
	kept.name = name ? name : kept.name;
	return add_column(d, kept, (int)column);
}

struct column *derive_copy(struct derive *d, size_t column, const char *name)
{
	struct column copy = d->in->columns[column];
	copy.name = name;
	copy.id = 0;
	return add_column(d, copy, (int)column);
}

struct column *derive_compute(struct derive *d, const char *name, const struct type *type)
{
	return add_column(d, (struct column){ .name = name, .type = *type }, -1);
}

void derive_keep_all(struct derive *d)
{
	for (size_t i = 0; i < d->in->column_count; i++)
		derive_keep(d, i, NULL);
}

static void add_read(struct derive *d, struct reads *reads, size_t column)
{
	if (key_has(&(struct key){ reads->columns, reads->count }, column))
		return;
	uint16_t *columns = ARENA_NEW(&d->arena, uint16_t, reads->count + 1);
	for (size_t i = 0; i < reads->count; i++)
		columns[i] = reads->columns[i];
	columns[reads->count++] = (uint16_t)column;
	reads->columns = columns;
}

void derive_reads(struct derive *d, size_t column)
{
	add_read(d, &d->columns.items[d->last].reads, column);
}

void derive_filter_reads(struct derive *d, size_t column)
{
	d->filters = true;
	add_read(d, &d->filter, column);
}

/* The output column that repeats an input column, or -1. A copy serves if the column itself is gone. */
static int place_of(const struct derive *d, size_t column)
{
	int place = table_find_column_id(d->out, d->in->columns[column].id);
	for (size_t i = 0; place < 0 && i < d->columns.count; i++)
		if (d->columns.items[i].from == (int)column)
			place = (int)i;
	return place;
}

static int place_of_rewritten(const struct derive *d, size_t column)
{
	int place = table_find_column(d->out, d->in->columns[column].name);
	const struct reads *reads = place >= 0 ? &d->columns.items[place].reads : NULL;
	return reads && reads->count == 1 && reads->columns[0] == column ? place : -1;
}

/* Empty if a column is gone. */
static struct key map_key(struct derive *d, struct key key, bool may_be_rewritten)
{
	struct key mapped = { ARENA_NEW(&d->out->arena, uint16_t, key.count), key.count };
	for (size_t i = 0; i < key.count; i++) {
		int place = place_of(d, key.columns[i]);
		if (place < 0 && may_be_rewritten)
			place = place_of_rewritten(d, key.columns[i]);
		if (place < 0)
			return (struct key){ 0 };
		mapped.columns[i] = (uint16_t)place;
	}
	return mapped;
}

/* An index in its engine's own words may name any column. */
static bool keeps_every_name(const struct derive *d)
{
	for (size_t i = 0; i < d->in->column_count; i++) {
		int place = place_of(d, i);
		if (place < 0 || strcmp(d->out->columns[place].name, d->in->columns[i].name) != 0)
			return false;
	}
	return true;
}

static void map_indexes(struct derive *d)
{
	struct table *out = d->out;
	bool names_hold = keeps_every_name(d);
	out->index_count = 0;
	for (size_t i = 0; i < d->in->index_count; i++) {
		struct table_index index = out->indexes[i];
		index.key = map_key(d, index.key, false);
		if (index.native ? names_hold : index.key.count > 0)
			out->indexes[out->index_count++] = index;
	}
}

static bool is_never_null(const struct table *table, struct key key)
{
	for (size_t i = 0; i < key.count; i++)
		if (!table->columns[key.columns[i]].not_null)
			return false;
	return true;
}

static void map_identity(struct derive *d)
{
	struct table *out = d->out;
	out->primary_key = map_key(d, d->in->primary_key, true);
	out->identity = map_key(d, d->in->identity, true);
	for (size_t i = 0; i < out->identity.count; i++)
		if (d->columns.items[out->identity.columns[i]].from < 0)
			out->columns[out->identity.columns[i]].not_null = true;
	if (out->primary_key.count == 0)
		out->primary_key_name = NULL;
	for (size_t i = 0; out->primary_key.count < d->in->primary_key.count && i < out->column_count; i++)
		out->columns[i].counts = false; /* MySQL counts only in a key */
	d->rekeyed = out->identity.count < d->in->identity.count;
	if (!d->rekeyed || !out->whole_before)
		return;
	out->identity = out->primary_key;
	for (size_t i = 0; out->identity.count == 0 && i < out->index_count; i++)
		if (out->indexes[i].unique && is_never_null(out, out->indexes[i].key))
			out->identity = out->indexes[i].key;
}

static void map_partition_keys(struct derive *d)
{
	struct names *keys = &d->out->partition_keys;
	keys->count = 0;
	for (size_t i = 0; i < d->in->partition_keys.count; i++) {
		int column = table_find_column(d->in, d->in->partition_keys.items[i]);
		int place = column >= 0 ? place_of(d, (size_t)column) : -1;
		if (place >= 0)
			keys->items[keys->count++] = d->out->columns[place].name;
	}
}

static bool reads_key(const struct reads *reads, const struct key *key)
{
	for (size_t i = 0; i < reads->count; i++)
		if (key_has(key, reads->columns[i]))
			return true;
	return false;
}

/* How many output columns, and whether the filter, follow from the key's columns. */
static size_t count_dependents(const struct derive *d, const struct key *key)
{
	size_t count = reads_key(&d->filter, key);
	for (size_t i = 0; i < d->columns.count; i++) {
		const struct derived_column *column = &d->columns.items[i];
		count += column->from >= 0 ? key_has(key, (size_t)column->from) : reads_key(&column->reads, key);
	}
	return count;
}

/*
 * A sink carries a cascade on from table to table by itself, where no step sees it. So what cannot be followed
 * must be refused here, and not when a change comes.
 */
static bool map_foreign_keys(struct derive *d, struct error *err)
{
	struct table *out = d->out;
	out->foreign_key_count = 0;
	for (size_t i = 0; i < d->in->foreign_key_count; i++) {
		struct foreign_key fk = out->foreign_keys[i];
		size_t dependents = count_dependents(d, &fk.key);
		fk.key = map_key(d, fk.key, false);
		bool rewrites = fk.on_update != FOREIGN_NONE || fk.on_delete == FOREIGN_SET_NULL;
		if ((fk.on_delete == FOREIGN_CASCADE && fk.key.count == 0) ||
		    (rewrites && dependents > fk.key.count)) {
			error_set(err, ERROR_TABLE,
			    "foreign key \"%s\" changes rows of \"%s\" in a way that a transform hides", fk.name,
			    d->in->path);
			error_detail(err,
			    "The log leaves out the rows that a cascade changes, so the target must find them.");
			return error_hint(err,
			    "Keep the key's columns, and neither compute nor filter by them; or change the key's "
			    "action to "
			    "RESTRICT.");
		}
		if (fk.key.count > 0)
			out->foreign_keys[out->foreign_key_count++] = fk;
	}
	return true;
}

bool derive_end(struct derive *d, struct error *err)
{
	if (d->columns.count == 0)
		return error_set(err, ERROR_TABLE, "a transform leaves table \"%s\" with no columns", d->in->path);
	d->prefix = true;
	for (size_t i = 0; i < d->columns.count; i++) {
		d->computes |= d->columns.items[i].from < 0;
		d->prefix &= d->columns.items[i].from == (int)i;
	}
	map_indexes(d);
	map_identity(d);
	map_partition_keys(d);
	return map_foreign_keys(d, err);
}

void derive_drop_uniqueness(struct table *out)
{
	for (struct table_index *index = out->indexes; index < out->indexes + out->index_count; index++) {
		bool is_identity = out->primary_key.count == 0 && index->key.count == out->identity.count;
		for (size_t i = 0; is_identity && i < index->key.count; i++)
			is_identity = key_has(&out->identity, index->key.columns[i]);
		index->unique = index->unique && is_identity;
	}
}

void derive_free(struct derive *d)
{
	VEC_FREE(&d->columns);
	arena_free(&d->arena);
}

int derive_find(const struct table *table, const char *name, const struct node *where, struct error *err)
{
	struct nearest nearest = { .word = name };
	int column = table_find_column(table, name);
	if (column >= 0)
		return column;
	for (size_t i = 0; i < table->column_count; i++)
		nearest_offer(&nearest, table->columns[i].name);
	node_error(where, err, "table \"%s\" has no column \"%s\"", table->path, name);
	if (nearest.best != NULL)
		error_hint(err, "Did you mean \"%s\"?", nearest.best);
	else
		error_hint(
		    err, "Name one of its columns. A transform can be kept to other tables by table_match_regex.");
	return -1;
}

static void destroy_plain(struct binding *binding)
{
	free(binding);
}

struct binding *binding_plain(struct table *out)
{
	struct binding *binding = NEW(struct binding);
	binding->out = out;
	binding->destroy = destroy_plain;
	return binding;
}
