/* Fits the rows of a table to a target of another shape. */
#include "cdc/java_text.h"
#include "lib/decimal.h"
#include "lib/encode.h"
#include "transform/evolve.h"

#include <math.h>

struct fit {
	const struct table *from, *target;
	struct fitting {
		int source; /* -1 if `from` lacks the column */
		bool converts;
	} columns[];
};

/* The target's key that does what foreign_keys[index] of `from` does, or -1. */
static int find_foreign_key(const struct fit *fit, size_t index)
{
	const char *name = fit->from->foreign_keys[index].name;
	for (size_t i = 0; i < fit->target->foreign_key_count; i++)
		if (text_equal(fit->target->foreign_keys[i].name, name))
			return (int)i;
	return -1;
}

struct fit *fit_new(const struct table *from, const struct table *target)
{
	struct fit *fit = xcalloc(1, sizeof *fit + target->column_count * sizeof fit->columns[0]);
	bool same = from->column_count == target->column_count;
	fit->from = from;
	fit->target = target;
	for (size_t i = 0; i < target->column_count; i++) {
		int source = table_find_column(from, target->columns[i].name);
		bool converts = source >= 0 && !type_equal(&from->columns[source].type, &target->columns[i].type);
		fit->columns[i] = (struct fitting){ source, converts };
		same = same && source == (int)i && !converts;
	}
	for (size_t i = 0; same && i < from->foreign_key_count; i++)
		same = find_foreign_key(fit, i) == (int)i;
	if (!same)
		return fit;
	free(fit);
	return NULL;
}

void fit_free(struct fit *fit)
{
	free(fit);
}

static struct slice keep(struct arena *arena, const char *text, size_t len)
{
	return (struct slice){ arena_strndup(arena, text, len), len };
}

static bool to_text(struct slice *text, enum type_kind from, const struct type *to, struct arena *arena)
{
	if (from != TYPE_TEXT) {
		struct buf form = { 0 };
		if (from == TYPE_BYTES || from == TYPE_GEOMETRY)
			base64_encode(&form, *text);
		else
			java_text(&form, from, *text);
		*text = keep(arena, form.ptr, form.len);
		buf_free(&form);
	}
	size_t characters = 0;
	for (size_t i = 0; to->length > 0 && i < text->len; i++)
		characters += (text->ptr[i] & 0xC0) != 0x80;
	return characters <= to->length;
}

static bool to_exact(struct slice *text, const struct type *to, struct arena *arena)
{
	struct decimal number;
	if (!decimal_parse(*text, &number, arena))
		return false;
	bool unbounded = to->kind == TYPE_DECIMAL && to->length == 0;
	struct decimal rounded = unbounded ? number : decimal_round(number, to->scale, ROUND_DOWN, arena);
	*text = decimal_text(rounded, arena);
	if (decimal_compare(number, rounded) != 0)
		return false;
	if (to->kind == TYPE_DECIMAL)
		return unbounded || decimal_fits(rounded, to->length);
	int128 limit = (int128)1 << (to->length - !to->is_unsigned);
	return rounded.big == NULL && rounded.special == 0 && rounded.digits < limit &&
	    rounded.digits >= (to->is_unsigned ? 0 : -limit);
}

static bool to_real(struct slice *text, enum type_kind from, enum type_kind to, struct arena *arena)
{
	char digits[NUMBER_TEXT_SIZE];
	double number;
	if (!parse_double(*text, &number))
		return false;
	if (from == TYPE_FLOAT)
		*text = keep(arena, digits, print_double(digits, (float)number));
	return to == TYPE_DOUBLE || from == TYPE_FLOAT || (float)number == number || isnan(number);
}

/* A timestamp without a zone is taken to be in UTC. */
static bool to_moment(struct slice *text, const struct type *to, struct arena *arena)
{
	char form[MOMENT_TEXT_SIZE];
	struct moment moment;
	unsigned parts = moment_parse(*text, &moment);
	if (parts == 0 || (to->kind == TYPE_TIME) == ((parts & MOMENT_DATE) != 0))
		return false;
	int32_t unit = SECOND_NANOS;
	for (int32_t i = 0; i < MIN(to->scale, 9); i++)
		unit /= 10;
	moment.seconds -= to->kind == TYPE_ZONED ? 0 : moment.offset;
	parts = (to->kind != TYPE_TIME ? MOMENT_DATE : 0) | (to->kind != TYPE_DATE ? MOMENT_TIME : 0) |
	    (to->kind == TYPE_ZONED ? MOMENT_OFFSET : 0);
	*text = keep(arena, form, moment_print(form, moment, parts));
	return moment.nanos % unit == 0 && (to->kind != TYPE_DATE || moment.seconds % DAY_SECONDS == 0);
}

static bool has_label(struct slice text, const struct type *type)
{
	for (size_t i = 0; i < type->label_count; i++)
		if (slice_equal(text, slice_of(type->labels[i])))
			return true;
	return false;
}

static bool convert(struct slice *text, const struct type *from, const struct type *to, struct arena *arena)
{
	bool same_kind = from->kind == to->kind, number = from->kind >= TYPE_BOOLEAN && from->kind <= TYPE_DOUBLE;
	switch (to->kind) {
	case TYPE_TEXT: return to_text(text, from->kind, to, arena);
	case TYPE_INTEGER:
	case TYPE_DECIMAL: return number && to_exact(text, to, arena);
	case TYPE_FLOAT:
	case TYPE_DOUBLE: return number && to_real(text, from->kind, to->kind, arena);
	case TYPE_BYTES:
	case TYPE_BIT: return same_kind && (to->length == 0 || text->len <= to->length);
	case TYPE_DATE:
	case TYPE_TIME:
	case TYPE_TIMESTAMP:
	case TYPE_INSTANT:
	case TYPE_ZONED: return (same_kind && from->scale <= to->scale) || to_moment(text, to, arena);
	case TYPE_ENUM: return has_label(*text, to);
	default: return same_kind;
	}
}

static bool refuse(const struct fit *fit, const struct column *column, const char *why, struct error *err)
{
	error_set(err, ERROR_TABLE, "column \"%s\" of the target of %s %s", column->name, fit->from->path, why);
	return error_hint(err, "let the target follow with schema.change.behavior: evolve");
}

static bool fit_row(const struct fit *fit, struct value **image, struct arena *arena, struct error *err)
{
	const struct value *old = *image;
	if (old == NULL)
		return true;
	struct value *row = *image = arena_alloc(arena, fit->target->column_count * sizeof *row);
	for (size_t i = 0; i < fit->target->column_count; i++) {
		const struct column *column = &fit->target->columns[i];
		int source = fit->columns[i].source;
		row[i] = source < 0 ? column->preset : old[source];
		if (source < 0 && column->not_null && row[i].state != VALUE_SET)
			return refuse(fit, column, "is NOT NULL, and the source has no such column", err);
		if (!fit->columns[i].converts || row[i].state != VALUE_SET)
			continue;
		struct slice text = value_slice(row[i]);
		if (!convert(&text, &fit->from->columns[source].type, &column->type, arena))
			return refuse(fit, column, "cannot hold a value that the source now has", err);
		row[i] = value_of(text.ptr, text.len);
	}
	return true;
}

bool fit_change(const struct fit *fit, struct change *change, struct arena *arena, struct error *err)
{
	if (change->kind != CHANGE_CASCADE)
		return fit_row(fit, &change->before, arena, err) && fit_row(fit, &change->after, arena, err);
	int index = find_foreign_key(fit, change->foreign_key);
	if (index < 0) {
		error_set(err, ERROR_TABLE,
		    "foreign key \"%s\" changed rows of %s that its target cannot tell from others",
		    fit->from->foreign_keys[change->foreign_key].name, fit->from->path);
		return error_hint(err, "give the table a target of its own, with the foreign key's columns in it");
	}
	change->foreign_key = (uint16_t)index;
	return true;
}
