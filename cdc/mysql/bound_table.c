#include "cdc/mysql/bound_table.h"

#include "cdc/mysql/field.h"

enum { MOST_BOUND = 16384 };

static uint64_t table_id(struct slice event_body)
{
	struct wire wire = wire_of(event_body);
	return wire_uint(&wire, TABLE_ID_LEN);
}

/* The server counts its ids up, so they need no hashing. */
struct bound_table *bound_table_find(const struct row_decoder *decoder, struct slice event_body)
{
	uint64_t id = table_id(event_body);
	struct bound_table *bound;
	HASH_FIND_BYHASHVALUE(hh, decoder->bound, &id, sizeof id, (unsigned)id, bound);
	return bound;
}

static void bound_table_free(struct bound_table *bound)
{
	arena_free(&bound->arena);
	free(bound);
}

static bool bind_cell(
    struct row_decoder *decoder, struct cell_format *cell, const struct field *field, struct error *err)
{
	const struct collation *collation =
	    server_collation(decoder->catalog->rules.server, field->column.native_collate);
	cell->field = field;
	return collation == NULL || field->base->kind != TYPE_TEXT ||
	    charsets_find(decoder->charsets, collation->charset, &cell->charset, err);
}

static bool bind_columns(
    struct row_decoder *decoder, struct bound_table *bound, const struct table_map *map, struct error *err)
{
	const struct definition *definition = catalog_entry_definition(bound->entry);
	if (!table_map_fits(map, definition, decoder->catalog->rules.server)) {
		bound->fault = "its logged rows do not fit its definition";
		return true;
	}
	bound->row_end = definition->versioned ? (int)definition->fields.count + 1 : -1;
	for (size_t i = 0; i < definition->fields.count; i++) {
		bound->cells[i].is_boolean = bound->entry->table->columns[i].type.kind == TYPE_BOOLEAN;
		bound->row_end = definition->fields.items[i].row_end ? (int)i : bound->row_end;
		if (!bind_cell(decoder, &bound->cells[i], &definition->fields.items[i], err))
			return false;
	}
	return true;
}

/* A column has the type of the one that refers to it, so the child's definition serves where the parent's is
 * unknown. */
static bool bind_key(
    struct row_decoder *decoder, struct bound_table *bound, struct bound_key *key, struct error *err)
{
	const struct reference *reference = key->watcher.reference;
	size_t *columns = ARENA_NEW(&bound->arena, size_t, reference->columns.count);
	for (size_t i = 0; i < reference->columns.count; i++) {
		const struct field *field =
		    definition_field(key->watcher.child->definition, reference->columns.items[i]);
		columns[i] = (size_t)name_list_find(&reference->layout, reference->parent_columns.items[i]);
		if (field == NULL || columns[i] >= bound->count)
			return true;
		struct cell_format *cell = &bound->cells[columns[i]];
		if (cell->field == NULL && !logged_type_fits(&cell->logged, field))
			return true;
		if (cell->field == NULL && !bind_cell(decoder, cell, field, err))
			return false;
	}
	key->columns = columns;
	return true;
}

static bool feeds_generated(const struct watcher *watcher, const struct server *server)
{
	VEC_FOREACH (field, &watcher->child->definition->fields)
		for (size_t i = 0; field->expression != NULL && i < watcher->reference->columns.count; i++)
			if (expression_mentions(field->expression, watcher->reference->columns.items[i], server))
				return true;
	return false;
}

/* A cascade that reaches one of the stream's tables is carried on by the sink, which computes no column. */
static bool is_left_to_sink(const struct row_decoder *decoder, const struct bound_key *key)
{
	const struct watcher *watcher = &key->watcher;
	return watcher->ancestor != NULL &&
	    mysql_catalog_find(decoder->catalog, watcher->reference->parent) != NULL &&
	    !(key->regenerates &&
	        (watcher->ancestor->by_update || watcher->reference->on_delete == FOREIGN_SET_NULL));
}

static bool bind_keys(
    struct row_decoder *decoder, struct bound_table *bound, const struct watchers *watchers, struct error *err)
{
	for (size_t i = 0; watchers != NULL && i < watchers->count; i++) {
		struct bound_key key = { watchers->items[i], NULL,
			feeds_generated(&watchers->items[i], decoder->catalog->rules.server) };
		if (is_left_to_sink(decoder, &key))
			continue;
		if (key.watcher.ancestor == NULL && bound->fault == NULL && !bind_key(decoder, bound, &key, err))
			return false;
		ARENA_PUSH(&bound->arena, &bound->keys, key);
	}
	return true;
}

/* It may have been made with the log switched off. */
static void notice_stray(
    struct row_decoder *decoder, struct bound_table *bound, struct table_name name, struct batch *batch)
{
	const char *key = table_key(decoder->catalog->rules.server, name, &bound->arena);
	if (map_get(decoder->listed, key) == NULL && mysql_catalog_wants(decoder->catalog, name))
		batch->survey |= map_put(&decoder->strays, key, decoder) == NULL;
}

static bool bind_table(
    struct row_decoder *decoder, struct bound_table *bound, struct batch *batch, struct error *err)
{
	struct table_map map;
	if (!table_map_read(&map, bound->event, &bound->arena))
		return error_set(err, ERROR_PERMANENT, "the binary log has a damaged table map");
	const struct watchers *watchers = mysql_catalog_watchers(decoder->catalog, map.name);
	bound->entry = mysql_catalog_find(decoder->catalog, map.name);
	bound->row_end = -1;
	if (bound->entry == NULL)
		notice_stray(decoder, bound, map.name, batch);
	if (bound->entry == NULL && watchers == NULL)
		return true;
	bound->count = map.columns ? map.count : 0;
	bound->fault = map.columns ? NULL : "a logged column has a type that is not supported";
	bound->cells = ARENA_NEW(&bound->arena, struct cell_format, bound->count);
	for (size_t i = 0; i < bound->count; i++) {
		bound->cells[i].logged = map.columns[i];
		bound->json_count += map.columns[i].type == LOGGED_JSON;
	}
	return (bound->entry == NULL || bind_columns(decoder, bound, &map, err)) &&
	    bind_keys(decoder, bound, watchers, err);
}

bool rows_take_map(
    struct row_decoder *decoder, const struct log_event *event, struct batch *batch, struct error *err)
{
	struct bound_table *bound = bound_table_find(decoder, event->body);
	if (bound != NULL && slice_equal(bound->event, event->body))
		return true;
	if (bound != NULL) {
		HASH_DELETE(hh, decoder->bound, bound);
		bound_table_free(bound);
	}
	bound = NEW(struct bound_table);
	bound->id = table_id(event->body);
	bound->event =
	    (struct slice){ arena_copy(&bound->arena, event->body.ptr, event->body.len), event->body.len };
	if (!bind_table(decoder, bound, batch, err)) {
		bound_table_free(bound);
		return false;
	}
	HASH_ADD_BYHASHVALUE(hh, decoder->bound, id, sizeof bound->id, (unsigned)bound->id, bound);
	return true;
}

void rows_forget_maps(struct row_decoder *decoder)
{
	struct bound_table *bound = decoder->bound;
	HASH_CLEAR(hh, decoder->bound);
	for (struct bound_table *next; bound != NULL; bound = next) {
		next = bound->hh.next;
		bound_table_free(bound);
	}
}

void rows_rest(struct row_decoder *decoder)
{
	if (HASH_COUNT(decoder->bound) > MOST_BOUND)
		rows_forget_maps(decoder);
	if (decoder->inflated.capacity > BATCH_BYTES)
		buf_free(&decoder->inflated);
}

void rows_free(struct row_decoder *decoder)
{
	rows_forget_maps(decoder);
	losses_free(&decoder->losses);
	map_free(&decoder->strays, NULL);
	buf_free(&decoder->scratch);
	buf_free(&decoder->inflated);
}
