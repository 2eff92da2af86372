#include "cdc/postgres/pgoutput.h"

#include "cdc/pg_array.h"
#include "cdc/postgres/compare.h"

enum { MAX_COLUMNS = 1664, FLAG_KEY = 1 };

static const char *wire_string(struct wire *wire)
{
	const char *nul = memchr(wire->at, '\0', (size_t)(wire->end - wire->at));
	const char *text = wire_take(wire, nul ? (size_t)(nul - wire->at) + 1 : SIZE_MAX);
	return text ? text : "";
}

/* | oid:4 | schema | name | identity:1 | count:2 | then for each column: | flags:1 | name | type:4 | typmod:4 | */
struct layout *pgoutput_relation(struct wire wire)
{
	size_t len = (size_t)(wire.end - wire.at), room = MIN(len / 10, (size_t)MAX_COLUMNS);
	struct layout *layout = xcalloc(1, sizeof *layout + room * sizeof *layout->columns + len);
	layout->columns = (struct layout_column *)(layout + 1);
	wire.at = memcpy(layout->columns + room, wire.at, len);
	wire.end = wire.at + len;
	layout->oid = (uint32_t)wire_number(&wire, 4);
	layout->schema = wire_string(&wire);
	layout->name = wire_string(&wire);
	layout->whole = wire_number(&wire, 1) == 'f';
	layout->count = wire_number(&wire, 2);
	for (size_t i = 0; i < MIN(layout->count, room); i++) {
		struct layout_column *column = &layout->columns[i];
		column->in_key = wire_number(&wire, 1) & FLAG_KEY;
		column->name = wire_string(&wire);
		column->type = (uint32_t)wire_number(&wire, 4);
		column->typmod = (int32_t)wire_number(&wire, 4);
	}
	if (!wire.broken && layout->count <= room)
		return layout;
	free(layout);
	return NULL;
}

static const struct type *enum_in(const struct type *type)
{
	type = type->kind == TYPE_PG_ARRAY ? &type->members[0] : type;
	return type->kind == TYPE_ENUM ? type : NULL;
}

static bool add_gap(struct pg_binding *binding, size_t column, const struct layout *layout,
    const struct shape *shape, const struct shape *latest)
{
	uint32_t attnum = shape->table->columns[column].id;
	struct value value = { .state = VALUE_ABSENT };
	if (shape->columns[column].expression == NULL) {
		int at = table_find_column_id(latest->table, attnum);
		if (at < 0 || attnum <= layout->natts)
			return false;
		value = latest->columns[at].missing;
		value.ptr = arena_copy(&binding->arena, value.ptr, value.len);
	}
	binding->gaps[binding->gap_count++] = (struct gap){ column, value };
	return true;
}

bool pg_binding_make(
    struct pg_binding *binding, const struct layout *layout, const struct shape *shape, const struct shape *latest)
{
	const struct table *table = shape->table;
	pg_binding_free(binding);
	binding->count = layout->count;
	binding->columns = ARENA_NEW(&binding->arena, struct bound, layout->count);
	binding->gaps = ARENA_NEW(&binding->arena, struct gap, table->column_count);
	binding->finds_rows = layout_finds_rows(layout, shape);
	for (size_t i = 0; i < layout->count; i++) {
		int column = table_find_column_id(table, layout->columns[i].attnum);
		const struct type *type = column >= 0 ? &table->columns[column].type : NULL;
		binding->columns[i] = (struct bound){ column, layout->whole || layout->columns[i].in_key,
			type != NULL && (pg_text_differs(type->kind) || enum_in(type) != NULL) };
	}
	for (size_t i = 0; i < table->column_count; i++)
		if (layout_find(layout, table->columns[i].id) == NULL &&
		    !add_gap(binding, i, layout, shape, latest))
			return false;
	binding->table = table;
	return true;
}

void pg_binding_free(struct pg_binding *binding)
{
	arena_free(&binding->arena);
	*binding = (struct pg_binding){ 0 };
}

static bool is_label(const struct type *type, struct slice text)
{
	for (size_t i = 0; i < type->label_count; i++)
		if (slice_equal(slice_of(type->labels[i]), text))
			return true;
	return false;
}

/* A label that was added, used and renamed between two polls shows only in the rows. */
static bool has_known_labels(const struct type *type, struct slice text)
{
	if (type->kind == TYPE_ENUM)
		return is_label(type, text);
	struct buf label = { 0 };
	bool known = true, is_null;
	for (bool begun = false; known && text.len > 0;) {
		char c = text.ptr[0];
		begun |= c == '{';
		if (!begun || c == '{' || c == '}' || c == ',')
			text = (struct slice){ text.ptr + 1, text.len - 1 };
		else
			known = pg_array_take_element(&text, &label, &is_null) &&
			    (is_null || is_label(enum_in(type), buf_slice(&label)));
	}
	buf_free(&label);
	return known;
}

/* | count:2 | then for each column: 'n' for NULL, 'u' for an unchanged TOAST value, or | 't' | len:4 | text | */
static enum decoded read_tuple(
    struct wire *wire, const struct pg_binding *binding, bool is_old, struct value *row, struct batch *batch)
{
	if (wire_number(wire, 2) != binding->count)
		return DECODED_MALFORMED;
	for (const struct bound *bound = binding->columns; bound < binding->columns + binding->count; bound++) {
		uint64_t form = wire_number(wire, 1);
		size_t len = form == 't' ? wire_number(wire, 4) : 0;
		char *text = wire_take(wire, len);
		if (wire->broken || (form != 't' && form != 'n' && form != 'u'))
			return DECODED_MALFORMED;
		if (bound->column < 0)
			continue;
		if (form != 't') {
			row[bound->column] =
			    (struct value){ .state = form == 'u' || (is_old && !bound->in_key) ? VALUE_ABSENT
				                                                               : VALUE_NULL };
			continue;
		}
		if (bound->needs_work) {
			const struct type *type = &binding->table->columns[bound->column].type;
			if (enum_in(type) != NULL && !has_known_labels(type, (struct slice){ text, len }))
				return DECODED_UNKNOWN_LABEL;
			len = pg_text_to_canonical(text, len, type->kind);
		}
		row[bound->column] = value_of(text, len);
	}
	for (const struct gap *gap = binding->gaps; gap < binding->gaps + binding->gap_count; gap++) {
		row[gap->column] = gap->value;
		row[gap->column].ptr = arena_copy(&batch->arena, gap->value.ptr, gap->value.len);
	}
	return DECODED;
}

/* An old row is marked 'K' or 'O', and a new one 'N'. */
enum decoded pgoutput_change(
    char kind, struct wire wire, const struct pg_binding *binding, int64_t time_ms, struct batch *batch)
{
	const struct table *table = binding->table;
	struct change change = { .table = table,
		.time_ms = time_ms,
		.kind = kind == 'I' ? CHANGE_INSERT
		    : kind == 'U'   ? CHANGE_UPDATE
		                    : CHANGE_DELETE };
	enum decoded result = kind == 'I' || binding->finds_rows ? DECODED : DECODED_OTHER_KEY;
	uint64_t mark = wire_number(&wire, 1);
	if (result == DECODED && kind != 'I' && (mark == 'K' || mark == 'O')) {
		result = read_tuple(&wire, binding, true, change.before = batch_row(batch, table), batch);
		mark = kind == 'U' ? wire_number(&wire, 1) : 0;
	}
	if (result == DECODED && kind != 'D' && mark == 'N')
		result = read_tuple(&wire, binding, false, change.after = batch_row(batch, table), batch);
	if (result != DECODED)
		return result;
	if ((kind == 'D' ? change.before : change.after) == NULL ||
	    (kind == 'U' && change.before == NULL && table->identity.count == 0))
		return DECODED_MALFORMED;
	for (size_t i = 0; change.before != NULL && change.after != NULL && i < table->column_count; i++)
		if (change.after[i].state == VALUE_ABSENT)
			change.after[i] = change.before[i];
	VEC_PUSH(&batch->changes, change);
	return DECODED;
}
