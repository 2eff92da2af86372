#include "cdc/mysql/field.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

enum { DEFAULT_PRECISION = 10, MAX_PRECISION = 65, MAX_FRACTION = 6, MAX_BITS = 64, WIDEST_CHARACTER = 4 };

const struct collation *field_collation(
    const struct ddl_session *session, const char *charset, const char *collation, const char *inherited)
{
	const struct server *server = session->server;
	const struct collation *base = server_collation(server, inherited);
	char full_name[2 * SERVER_NAME_SIZE];
	if (charset != NULL && strcasecmp(charset, "DEFAULT") != 0) {
		base = server_collation(server, charset);
		if (base != NULL && session->utf8mb4 != NULL && strcmp(base->charset, "utf8mb4") == 0)
			base = session->utf8mb4;
	}
	if (collation == NULL)
		return base;
	if (strcasecmp(collation, "DEFAULT") == 0)
		return base ? server_collation(server, base->charset) : NULL;
	/* MariaDB's uca1400 collations serve several character sets under one short name. */
	snprintf(full_name, sizeof full_name, "%s_%s", base ? base->charset : "", collation);
	return server_collation(server, server_collation(server, collation) ? collation : full_name);
}

static bool has_charset(const struct base_type *base)
{
	return base->kind == TYPE_TEXT || base->kind == TYPE_ENUM || base->kind == TYPE_SET;
}

static uint64_t blob_capacity(unsigned size)
{
	return ((uint64_t)1 << 8 * size) - 1;
}

static const struct base_type *smallest_blob(enum type_kind kind, uint64_t bytes)
{
	unsigned size = 1;
	while (size < 4 && blob_capacity(size) < bytes)
		size++;
	return base_type_find(kind, LOGGED_BLOB, size);
}

static struct type type_of(const struct base_type *base, const struct column_spec *spec)
{
	struct type type = { .kind = base->kind };
	uint32_t length = (uint32_t)MAX(spec->length, 0);
	switch (base->kind) {
	case TYPE_INTEGER:
		type.length = base->size;
		type.is_unsigned = spec->is_unsigned && base->logged != LOGGED_YEAR;
		break;
	case TYPE_DECIMAL:
		type.length = length > 0 ? MIN(length, (uint32_t)MAX_PRECISION) : DEFAULT_PRECISION;
		type.scale = (int32_t)MIN(MAX(spec->scale, 0), type.length);
		break;
	case TYPE_BIT:
		type.length = MIN(MAX(length, 1U), (uint32_t)MAX_BITS);
		type.fixed = true;
		break;
	case TYPE_TEXT:
	case TYPE_BYTES:
		type.fixed = base->logged == LOGGED_STRING;
		type.length = base->size > 0 ? 0 : spec->length < 0 ? 1 : MIN(length, (uint32_t)UINT16_MAX);
		break;
	case TYPE_TIME:
	case TYPE_TIMESTAMP:
	case TYPE_INSTANT: type.scale = (int32_t)MIN(length, (uint32_t)MAX_FRACTION); break;
	default: type.labels = spec->labels.items, type.label_count = (uint32_t)spec->labels.count;
	}
	return type;
}

static const char *native_of(const struct field *field, const struct column_spec *spec, struct arena *arena)
{
	const struct type *type = &field->column.type;
	bool is_number =
	    type->kind >= TYPE_INTEGER && type->kind <= TYPE_DOUBLE && field->base->logged != LOGGED_YEAR;
	struct buf text = { 0 };
	buf_text(&text, field->base->name);
	for (uint32_t i = 0; i < type->label_count; i++) {
		buf_char(&text, i == 0 ? '(' : ',');
		sql_add_literal(&text, ENGINE_MYSQL, slice_of(type->labels[i]));
	}
	if (type->label_count > 0)
		buf_char(&text, ')');
	else if (type->kind == TYPE_DECIMAL)
		buf_printf(&text, "(%u,%d)", type->length, type->scale);
	else if (is_number && spec->scale >= 0)
		buf_printf(&text, "(%" PRId64 ",%" PRId64 ")", spec->length, spec->scale);
	else if (type->fixed || field->base->logged == LOGGED_VARCHAR)
		buf_printf(&text, "(%u)", type->length);
	else if (spec->length > 0 && field->base->logged != LOGGED_BLOB)
		buf_printf(&text, "(%" PRId64 ")", spec->length);
	if (is_number)
		buf_printf(&text, "%s%s", spec->is_unsigned ? " unsigned" : "", spec->zerofill ? " zerofill" : "");
	buf_text(&text, spec->compressed ? " COMPRESSED" : "");
	const char *native = arena_strdup(arena, buf_string(&text));
	buf_free(&text);
	return native;
}

/* The server shows a character outside the Basic Multilingual Plane as a question mark. */
static const char *find_doubts(const struct type *type, struct arena *arena)
{
	char *doubts = arena_zero(arena, type->label_count + 1);
	for (uint32_t i = 0; i < type->label_count; i++)
		doubts[i] = strchr(type->labels[i], '?') ? '?' : '.';
	return strchr(doubts, '?') ? doubts : NULL;
}

void field_set_default(
    struct field *field, struct literal preset, const struct ddl_session *session, struct arena *arena)
{
	struct column *column = &field->column;
	/* Any later ALTER may round a FLOAT's default as SHOW CREATE TABLE does. */
	struct ddl_session later = *session;
	later.shown |= column->type.kind == TYPE_FLOAT;
	column->preset = (struct value){ 0 };
	column->native_default = NULL;
	if (preset.kind == LITERAL_NOW)
		column->native_default = preset.text.len
		    ? arena_printf(arena, "CURRENT_TIMESTAMP(%s)", preset.text.ptr)
		    : "CURRENT_TIMESTAMP";
	else if (preset.kind == LITERAL_EXPRESSION && preset.text.len > 0)
		column->native_default = preset.text.ptr;
	field->vague_preset = preset.kind != LITERAL_NONE &&
	    (preset.kind == LITERAL_NOW || !field_value_of(field, preset, &later, &column->preset, arena));
}

static const struct collation *collation_of_column(
    const struct column_spec *spec, const char *table_collation, const struct ddl_session *session)
{
	const struct collation *collation =
	    field_collation(session, spec->charset, spec->collation, table_collation);
	if (collation != NULL && spec->binary && spec->collation == NULL && strcmp(collation->name, "binary") != 0)
		return field_collation(session, NULL, "bin", collation->name);
	return collation;
}

bool field_make(struct field *field, const struct column_spec *spec, const char *table_collation,
    const struct ddl_session *session, struct arena *arena)
{
	const struct base_type *base = spec->base;
	const struct collation *collation =
	    has_charset(base) ? collation_of_column(spec, table_collation, session) : NULL;
	if (has_charset(base) && collation == NULL)
		return false;
	if (base->logged == LOGGED_BLOB && spec->length > 0)
		base = smallest_blob(base->kind, (uint64_t)spec->length * (collation ? collation->char_bytes : 1));
	if (base->kind == TYPE_TEXT && collation != NULL && strcmp(collation->name, "binary") == 0) {
		base = base_type_find(TYPE_BYTES, base->logged, base->size);
		collation = NULL;
	}
	*field = (struct field){ .base = base, .expression = spec->expression, .row_end = spec->row_end };
	struct column *column = &field->column;
	*column = (struct column){ .name = spec->name,
		.type = type_of(base, spec),
		.not_null = spec->not_null,
		.counts = spec->counts,
		.comment = spec->comment && spec->comment[0] ? spec->comment : NULL,
		.native_collate = collation ? collation->name : NULL };
	column->native = native_of(field, spec, arena);
	if (spec->holds_json && base == base_type_named("longtext"))
		column->type.kind = TYPE_JSON;
	if (session->shown && collation != NULL && collation->char_bytes == WIDEST_CHARACTER)
		field->doubts = find_doubts(&column->type, arena);
	field_set_default(field, spec->preset, session, arena);
	if (base->kind == TYPE_INSTANT && session->old_timestamps && !spec->says_null && spec->expression == NULL) {
		column->not_null = true;
		field->vague_preset |= spec->preset.kind == LITERAL_NONE;
	}
	field->vague_preset |= spec->row_start || spec->row_end;
	return true;
}

void field_convert(struct field *field, const struct collation *to, const struct server *server)
{
	const struct collation *from = server_collation(server, field->column.native_collate);
	if (from == NULL || strcmp(from->name, "binary") == 0)
		return;
	field->column.native_collate = to->name;
	/* A TEXT grows, so as to hold as many characters as before. */
	if (field->base->logged == LOGGED_BLOB && to->char_bytes > from->char_bytes) {
		field->base = smallest_blob(
		    TYPE_TEXT, blob_capacity(field->base->size) / MAX(from->char_bytes, 1U) * to->char_bytes);
		field->column.native = field->base->name;
	}
}

static bool keeps_characters(const struct collation *from, const struct collation *to)
{
	if (from == NULL || to == NULL)
		return from == to;
	if (strcmp(from->charset, to->charset) == 0)
		return true;
	bool has_all = strcmp(to->charset, "utf8mb4") == 0 ||
	    (strcmp(to->charset, "utf8mb3") == 0 && from->char_bytes < WIDEST_CHARACTER);
	return has_all && strcmp(from->charset, "binary") != 0;
}

/* Does `new` have room for any text or bytes that `old` can hold? */
static bool has_room(const struct field *old, const struct field *new, const struct collation *from,
    const struct collation *to, const struct ddl_session *session)
{
	const struct type *a = &old->column.type, *b = &new->column.type;
	bool same_bytes =
	    from == NULL || strcmp(from->charset, to->charset) == 0 || strncmp(from->charset, "utf8", 4) == 0;
	uint64_t characters = old->base->size > 0 ? blob_capacity(old->base->size) : a->length;
	for (uint32_t i = 0; i < a->label_count; i++)
		characters = a->kind == TYPE_SET ? characters + strlen(a->labels[i]) + 1
		                                 : MAX(characters, strlen(a->labels[i]));
	if (b->fixed)
		return a->fixed && (a->kind == TYPE_TEXT ? characters <= b->length : characters == b->length);
	if (a->fixed && a->kind == TYPE_TEXT && (session->sql_mode & MODE_PAD_CHAR))
		return false;
	if (new->base->size == 0)
		return characters <= b->length;
	/* In a strict session, text that outgrew its column would have failed the statement. */
	if (old->base->size > 0)
		return old->base->size + !(same_bytes || (session->sql_mode & MODE_STRICT)) <= new->base->size ||
		    new->base->size == 4;
	return characters * (to ? to->char_bytes : 1) <= blob_capacity(new->base->size);
}

/* Values go by their labels. A SET prints its members in their order, so that must stay too. */
static bool keeps_labels(const struct type *old, const struct type *new)
{
	struct map positions = { 0 };
	const char *const *previous = NULL;
	bool kept = true;
	for (uint32_t i = new->label_count; i-- > 0;)
		map_put(&positions, new->labels[i], (void *)&new->labels[i]);
	for (uint32_t i = 0; kept && i < old->label_count; i++) {
		const char *const *position = map_get(&positions, old->labels[i]);
		kept = position != NULL && (old->kind == TYPE_ENUM || previous == NULL || position > previous);
		previous = position;
	}
	map_free(&positions, NULL);
	return kept;
}

static enum retype by_scale(const struct type *old, const struct type *new, bool fits)
{
	if (!fits || new->scale < old->scale)
		return RETYPE_CHANGES;
	return new->scale == old->scale ? RETYPE_KEEPS : RETYPE_RESPELLS;
}

static int64_t whole_digits(const struct type *type)
{
	static const uint8_t by_bytes[] = { [1] = 3, [2] = 5, [3] = 7, [4] = 10, [8] = 19 };
	if (type->kind == TYPE_DECIMAL)
		return (int64_t)type->length - type->scale;
	return by_bytes[type->length / 8 % COUNT(by_bytes)] +
	    (type->is_unsigned && (type->length == 24 || type->length == 64));
}

static enum retype retype_number(const struct field *old, const struct field *new)
{
	const struct type *a = &old->column.type, *b = &new->column.type;
	bool was_unsigned = strstr(old->column.native, "unsigned"),
	     is_unsigned = strstr(new->column.native, "unsigned");
	if ((is_unsigned && !was_unsigned) ||
	    (old->base->logged != LOGGED_YEAR && new->base->logged == LOGGED_YEAR))
		return RETYPE_CHANGES;
	if (b->kind == TYPE_DECIMAL)
		return by_scale(a, b, whole_digits(a) <= whole_digits(b));
	return by_scale(a, b,
	    a->kind == TYPE_INTEGER && b->kind == TYPE_INTEGER &&
	        a->length + (was_unsigned && !is_unsigned) <= b->length);
}

/* The next token without quotes, and a name in lower case; NULL at the end. */
static const char *next_term(struct ddl_lexer *lexer, struct arena *arena)
{
	if (lexer->kind == DDL_END)
		return NULL;
	const char *text = ddl_token_text(lexer, arena).ptr;
	text = ddl_at_name(lexer) ? ddl_lower_case(arena, text) : text;
	ddl_lexer_next(lexer);
	return text;
}

/* The server shows an expression with more parentheses around it than were typed. */
static struct slice bare_expression(const char *expression)
{
	struct slice text = slice_of(expression);
	while (text.len >= 2 && text.ptr[0] == '(' && text.ptr[text.len - 1] == ')')
		text = (struct slice){ text.ptr + 1, text.len - 2 };
	return text;
}

static bool same_expression(const char *a, const char *b, const struct server *server)
{
	struct arena arena = { 0 };
	struct ddl_lexer first = ddl_lexer_start(bare_expression(a), server, 0),
	                 second = ddl_lexer_start(bare_expression(b), server, 0);
	bool same = true;
	while (same && (first.kind != DDL_END || second.kind != DDL_END))
		same = text_equal(next_term(&first, &arena), next_term(&second, &arena));
	arena_free(&arena);
	return same;
}

bool expression_mentions(const char *expression, const char *column, const struct server *server)
{
	struct arena arena = { 0 };
	struct ddl_lexer lexer = ddl_lexer_start(slice_of(expression), server, 0);
	bool found = false;
	while (!found && lexer.kind != DDL_END)
		found = ddl_same_name(next_term(&lexer, &arena), column);
	arena_free(&arena);
	return found;
}

static bool keeps_values(const struct field *old, const struct field *new, const struct ddl_session *session)
{
	const struct type *a = &old->column.type, *b = &new->column.type;
	const struct collation *from = server_collation(session->server, old->column.native_collate);
	const struct collation *to = server_collation(session->server, new->column.native_collate);
	bool same_native = strcmp(old->column.native, new->column.native) == 0;
	if (!keeps_characters(from, to))
		return false;
	switch (a->kind) {
	case TYPE_FLOAT:
	case TYPE_DOUBLE:
		return same_native || (b->kind == a->kind && strcmp(new->column.native, new->base->name) == 0);
	case TYPE_ENUM:
	case TYPE_SET:
		return b->kind == a->kind
		    ? keeps_labels(a, b)
		    : b->kind == TYPE_TEXT && old->doubts == NULL && has_room(old, new, from, to, session);
	case TYPE_TEXT:
	case TYPE_BYTES: return b->kind == a->kind && has_room(old, new, from, to, session);
	case TYPE_GEOMETRY: return b->kind == a->kind;
	default: return b->kind == a->kind && same_native;
	}
}

enum retype field_retype(const struct field *old, const struct field *new, const struct ddl_session *session)
{
	const struct type *a = &old->column.type, *b = &new->column.type;
	if (new->expression != NULL &&
	    (old->expression == NULL || !same_expression(old->expression, new->expression, session->server)))
		return RETYPE_CHANGES;
	/* A new counter numbers the rows that hold 0. */
	if (new->column.counts && !old->column.counts &&
	    !(old->column.not_null && (session->sql_mode & MODE_NO_AUTO_VALUE_ON_ZERO)))
		return RETYPE_CHANGES;
	if (a->kind == TYPE_INTEGER || a->kind == TYPE_DECIMAL)
		return retype_number(old, new);
	if (strcmp(old->column.native, "float") == 0 && strcmp(new->column.native, "double") == 0)
		return RETYPE_RESPELLS;
	if (a->kind == TYPE_TIME || a->kind == TYPE_TIMESTAMP || a->kind == TYPE_INSTANT)
		return by_scale(a, b, b->kind == a->kind);
	return keeps_values(old, new, session) ? RETYPE_KEEPS : RETYPE_CHANGES;
}
