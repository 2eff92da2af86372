#include "cdc/mysql/bound_table.h"

#include "cdc/mysql/field.h"

enum { NO_FOREIGN_KEY_CHECKS = 2, PARTIAL_JSON = 1 };

static const char unsure_reason[] =
    "it changed while its snapshot was taken, in a way that cannot be repeated safely";

/* Which columns an image holds. */
struct image_shape {
	struct slice present;
	size_t count;
};

struct row_event {
	struct row_decoder *decoder;
	struct bound_table *bound;
	struct batch *batch;
	struct cell_reader reader;
	struct image_shape before, after;
	enum change_kind kind;
	enum overlap overlap;
	bool version_2, compressed, partial, cascades;
};

/* Each run of types is a write, an update and a delete. */
static bool classify(struct row_event *rows, unsigned type)
{
	static const struct {
		uint8_t first;
		bool version_2, compressed;
	} runs[] = { { EVENT_WRITE_ROWS, true, false }, { EVENT_WRITE_ROWS_V1, false, false },
		{ EVENT_COMPRESSED_WRITE_ROWS_V1, false, true }, { EVENT_COMPRESSED_WRITE_ROWS, true, true } };
	rows->partial = type == EVENT_PARTIAL_UPDATE_ROWS;
	type = rows->partial ? EVENT_WRITE_ROWS + CHANGE_UPDATE : type;
	for (size_t i = 0; i < COUNT(runs); i++) {
		if (type - runs[i].first <= CHANGE_DELETE) {
			rows->kind = (enum change_kind)(type - runs[i].first);
			rows->version_2 = runs[i].version_2;
			rows->compressed = runs[i].compressed;
			return true;
		}
	}
	return false;
}

bool event_has_rows(const struct log_event *event)
{
	struct row_event rows;
	return classify(&rows, event->type);
}

static enum overlap overlap_of(const struct row_decoder *decoder, const struct catalog_entry *entry)
{
	if (entry == NULL)
		return COPY_HOLDS_IT;
	return decoder->judge ? decoder->judge(decoder->judge_arg, entry->table) : COPY_LACKS_IT;
}

static void lose(struct row_decoder *decoder, const struct catalog_entry *entry, const char *reason)
{
	if (overlap_of(decoder, entry) != COPY_HOLDS_IT)
		losses_add(&decoder->losses, decoder->catalog, entry, reason);
}

void rows_lose(struct row_decoder *decoder, struct table_name name, const char *reason)
{
	const struct watchers *watchers = mysql_catalog_watchers(decoder->catalog, name);
	lose(decoder, mysql_catalog_find(decoder->catalog, name), reason);
	for (size_t i = 0; watchers != NULL && i < watchers->count; i++)
		lose(decoder, watchers->items[i].child, reason);
}

void rows_truncate(struct row_decoder *decoder, struct catalog_entry *entry, struct batch *batch)
{
	enum overlap overlap = overlap_of(decoder, entry);
	if (overlap == COPY_LACKS_IT)
		VEC_PUSH(&batch->changes,
		    (struct change){ .table = entry->table, .time_ms = decoder->time_ms, .kind = CHANGE_TRUNCATE });
	else if (overlap == COPY_MAY_HOLD_IT)
		lose(decoder, entry, unsure_reason);
}

static struct image_shape read_shape(struct wire *wire, size_t columns)
{
	struct image_shape shape = { wire_bytes(wire, (columns + 7) / 8), 0 };
	for (size_t i = 0; i < columns; i++)
		shape.count += bit_is_set(shape.present, i);
	return shape;
}

/* | id:6 | flags:2 | in version 2: length:2, extras | packed count | present bits, twice in an update | rows | */
static struct slice read_header(struct row_event *rows, struct wire *wire)
{
	wire_bytes(wire, TABLE_ID_LEN);
	rows->cascades = !(wire_uint(wire, 2) & NO_FOREIGN_KEY_CHECKS) && rows->kind != CHANGE_INSERT;
	wire_bytes(wire, rows->version_2 ? wire_uint(wire, 2) - 2 : 0);
	wire->bad |= wire_packed(wire) != rows->bound->count;
	rows->before = rows->after = read_shape(wire, rows->bound->count);
	if (rows->kind == CHANGE_UPDATE)
		rows->after = read_shape(wire, rows->bound->count);
	return wire_rest(wire);
}

/* | null bits of the present columns | their values |. `edited` has a bit for each JSON column. */
static struct value *read_image(
    struct row_event *rows, const struct image_shape *shape, const struct value *before, struct slice edited)
{
	const struct bound_table *bound = rows->bound;
	struct cell_reader *reader = &rows->reader;
	struct value *row = arena_alloc(reader->arena, bound->count * sizeof *row);
	struct slice nulls = wire_bytes(&reader->wire, (shape->count + 7) / 8);
	bool whole = shape->count == bound->count;
	for (size_t i = 0, present = 0, json = 0; i < bound->count; i++) {
		const struct cell_format *cell = &bound->cells[i];
		bool is_edits = edited.len > 0 && cell->logged.type == LOGGED_JSON && bit_is_set(edited, json++);
		if (!whole && !bit_is_set(shape->present, i))
			row[i] = (struct value){ .state = VALUE_ABSENT };
		else if (bit_is_set(nulls, present++))
			row[i] = (struct value){ .state = VALUE_NULL };
		else
			row[i] = is_edits ? cell_read_edits(reader, cell, before[i]) : cell_read(reader, cell);
	}
	return row;
}

static void read_row(struct row_event *rows, struct change *change)
{
	struct wire *wire = &rows->reader.wire;
	struct slice edited = { 0 };
	if (rows->kind != CHANGE_INSERT)
		change->before = read_image(rows, &rows->before, NULL, edited);
	if (rows->partial && (wire_packed(wire) & PARTIAL_JSON))
		edited = wire_bytes(wire, (rows->bound->json_count + 7) / 8);
	if (rows->kind != CHANGE_DELETE)
		change->after = read_image(rows, &rows->after, change->before, edited);
}

/* MariaDB leaves a virtual column out of a minimal image even when it changes. */
static bool hides_generated_change(
    const struct row_event *rows, const struct field *field, const struct value *after)
{
	const struct server *server = rows->decoder->catalog->rules.server;
	const struct table *table = rows->bound->entry->table;
	for (size_t i = 0; field->expression != NULL && server->engine == ENGINE_MARIADB && i < table->column_count;
	     i++)
		if (bit_is_set(rows->after.present, i) && after[i].state != VALUE_ABSENT &&
		    expression_mentions(field->expression, table->columns[i].name, server))
			return true;
	return false;
}

/* What an insert leaves out has its default, and what an update leaves out is as it was. Returns a fault or NULL.
 */
static const char *complete_after(struct row_event *rows, struct change *change)
{
	for (size_t i = 0; i < change->table->column_count; i++) {
		const struct field *field = rows->bound->cells[i].field;
		struct value *value = &change->after[i];
		if (value->state != VALUE_ABSENT)
			continue;
		if (change->before ? hides_generated_change(rows, field, change->after)
		                   : !field_default_value(field, value, rows->reader.arena))
			return "the row image leaves out a value that the server computed; set "
			       "binlog_row_image=FULL";
		if (change->before != NULL)
			*value = change->before[i];
		else if (value->state == VALUE_SET)
			value->ptr = arena_copy(rows->reader.arena, value->ptr, value->len);
	}
	return NULL;
}

static const char *complete_images(struct row_event *rows, struct change *change)
{
	const struct table *table = change->table;
	for (size_t i = 0; change->before != NULL && i < table->column_count; i++)
		if (change->before[i].state == VALUE_ABSENT &&
		    (table->identity.count == 0 || key_has(&table->identity, i)))
			return "the row image leaves out a column by which rows are found; set "
			       "binlog_row_image=FULL";
	if (rows->overlap == COPY_MAY_HOLD_IT && change->kind == CHANGE_UPDATE)
		return unsure_reason;
	return change->after ? complete_after(rows, change) : NULL;
}

/* A current row ends at the greatest time or transaction id. One that the image leaves out did not change. */
static bool is_current(const struct value *row, int row_end)
{
	static const char *const never[] = { "2038-01-19 03:14:07.999999", "2106-02-07 06:28:15.999999",
		"18446744073709551615" };
	for (size_t i = 0; row != NULL && row[row_end].state == VALUE_SET && i < COUNT(never); i++)
		if (slice_equal(value_slice(row[row_end]), slice_of(never[i])))
			return true;
	return row != NULL && row[row_end].state == VALUE_ABSENT;
}

/* Under system versioning, a delete is logged as an update, and history as inserts. Returns false for history. */
static bool strip_history(struct change *change, int row_end)
{
	if (!is_current(change->before, row_end))
		change->before = NULL;
	if (!is_current(change->after, row_end) || (change->kind == CHANGE_UPDATE && change->before == NULL))
		change->after = NULL;
	change->kind = change->after ? change->kind : CHANGE_DELETE;
	return change->before != NULL || change->after != NULL;
}

static void lose_to_cascade(struct row_event *rows, const struct bound_key *key)
{
	const struct table_name *parent = &key->watcher.reference->parent;
	char *reason =
	    xprintf("the log does not tell what cascaded to it through \"%s.%s\"%s", parent->database, parent->name,
	        key->regenerates            ? ", as a generated column depends on the key"
	            : key->watcher.ancestor ? "; add that table to the job"
	                                    : "");
	lose(rows->decoder, key->watcher.child, reason);
	free(reason);
}

static bool sets_off(const struct bound_key *key, const struct change *change)
{
	const struct watcher *watcher = &key->watcher;
	if (watcher->ancestor != NULL)
		return change->after == NULL || watcher->ancestor->by_update;
	if ((change->after ? watcher->reference->on_update : watcher->reference->on_delete) == FOREIGN_NONE)
		return false;
	bool changed = change->after == NULL || key->columns == NULL;
	for (size_t i = 0; key->columns != NULL && i < watcher->reference->columns.count; i++) {
		struct value old = change->before[key->columns[i]];
		if (old.state == VALUE_NULL)
			return false;
		changed |= change->after != NULL && change->after[key->columns[i]].state != VALUE_ABSENT &&
		    !value_equal(old, change->after[key->columns[i]]);
	}
	return changed;
}

static void add_cascade(struct row_event *rows, const struct bound_key *key, const struct change *cause)
{
	const struct reference *reference = key->watcher.reference;
	enum foreign_action action = cause->after ? reference->on_update : reference->on_delete;
	enum overlap overlap = overlap_of(rows->decoder, key->watcher.child);
	size_t count = reference->columns.count;
	struct value *values = ARENA_NEW(rows->reader.arena, struct value, 2 * count);
	bool deletes = action == FOREIGN_CASCADE && cause->after == NULL;
	bool known = key->columns != NULL && (deletes || !key->regenerates);
	for (size_t i = 0; known && i < count; i++) {
		values[i] = cause->before[key->columns[i]];
		known = values[i].state == VALUE_SET;
		if (action == FOREIGN_CASCADE && cause->after != NULL)
			values[count + i] = cause->after[key->columns[i]].state == VALUE_ABSENT
			    ? values[i]
			    : cause->after[key->columns[i]];
	}
	if (!known)
		lose_to_cascade(rows, key);
	else if (overlap == COPY_MAY_HOLD_IT)
		lose(rows->decoder, key->watcher.child, unsure_reason);
	else if (overlap == COPY_LACKS_IT)
		VEC_PUSH(&rows->batch->changes,
		    (struct change){ .table = key->watcher.child->table,
		        .before = values,
		        .after = deletes ? NULL : values + count,
		        .time_ms = cause->time_ms,
		        .kind = CHANGE_CASCADE,
		        .foreign_key = key->watcher.foreign_key });
}

/* Returns a fault or NULL. */
static const char *take_row(struct row_event *rows)
{
	struct bound_table *bound = rows->bound;
	struct change change = { .time_ms = rows->decoder->time_ms, .kind = (uint8_t)rows->kind };
	const uint8_t *start = rows->reader.wire.at;
	read_row(rows, &change);
	if (rows->reader.wire.bad || (rows->reader.wire.at == start && wire_left(&rows->reader.wire) > 0))
		return rows->reader.fault ? rows->reader.fault : "a logged row is damaged";
	if (bound->row_end >= 0 && !strip_history(&change, bound->row_end))
		return NULL;
	if (rows->overlap != COPY_HOLDS_IT) {
		change.table = bound->entry->table;
		change.flags = rows->overlap == COPY_MAY_HOLD_IT ? CHANGE_UNSURE : 0;
		bool whole = rows->before.count == bound->count && rows->after.count == bound->count;
		const char *fault = change.flags && change.table->identity.count == 0 ? unsure_reason
		    : whole                                                           ? NULL
		            : complete_images(rows, &change);
		if (fault != NULL)
			return fault;
		VEC_PUSH(&rows->batch->changes, change);
	}
	for (size_t i = 0; rows->cascades && i < bound->keys.count; i++)
		if (sets_off(&bound->keys.items[i], &change))
			add_cascade(rows, &bound->keys.items[i], &change);
	return NULL;
}

static const char *take_rows(struct row_event *rows, struct slice body)
{
	struct row_decoder *decoder = rows->decoder;
	struct wire wire = wire_of(body);
	struct slice data = read_header(rows, &wire);
	const char *fault = NULL;
	if (wire.bad || (rows->compressed && !inflate_packed(&decoder->inflated, data)))
		return "a logged row is damaged";
	data = rows->compressed ? buf_slice(&decoder->inflated) : data;
	data.ptr = arena_copy(&rows->batch->arena, data.ptr, data.len);
	rows->reader = (struct cell_reader){ wire_of(data), &rows->batch->arena, &decoder->scratch, NULL };
	/* A minimal image of a row that is all defaults takes no bytes. */
	do
		fault = take_row(rows);
	while (fault == NULL && wire_left(&rows->reader.wire) > 0);
	return fault;
}

bool rows_take(struct row_decoder *decoder, const struct log_event *event, struct batch *batch, struct error *err)
{
	enum { NO_TABLE = 0xffffff };
	struct row_event rows = {
		.decoder = decoder, .bound = bound_table_find(decoder, event->body), .batch = batch
	};
	struct wire id = wire_of(event->body);
	if (rows.bound == NULL)
		return (wire_uint(&id, TABLE_ID_LEN) & NO_TABLE) == NO_TABLE ||
		    error_set(err, ERROR_PERMANENT, "the binary log has rows with no table map before them");
	classify(&rows, event->type);
	rows.overlap = overlap_of(decoder, rows.bound->entry);
	if (rows.overlap == COPY_HOLDS_IT && (rows.bound->keys.count == 0 || rows.kind == CHANGE_INSERT))
		return true;
	const char *fault = rows.bound->fault ? rows.bound->fault : take_rows(&rows, event->body);
	if (fault != NULL && rows.overlap != COPY_HOLDS_IT)
		lose(decoder, rows.bound->entry, fault);
	else if (fault != NULL)
		VEC_FOREACH (key, &rows.bound->keys)
			lose_to_cascade(&rows, key);
	return true;
}
