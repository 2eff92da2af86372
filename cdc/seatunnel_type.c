#include "cdc/seatunnel_type.h"

#include "lib/option.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

enum { MAX_TYPE_DEPTH = 32, MAX_PRECISION = 1000 };

static const struct {
	const char *name;
	struct type type;
} plain_types[] = {
	{ "string", { .kind = TYPE_TEXT } },
	{ "boolean", { .kind = TYPE_BOOLEAN } },
	{ "tinyint", { .kind = TYPE_INTEGER, .length = 8 } },
	{ "byte", { .kind = TYPE_INTEGER, .length = 8 } },
	{ "smallint", { .kind = TYPE_INTEGER, .length = 16 } },
	{ "short", { .kind = TYPE_INTEGER, .length = 16 } },
	{ "int", { .kind = TYPE_INTEGER, .length = 32 } },
	{ "bigint", { .kind = TYPE_INTEGER, .length = 64 } },
	{ "long", { .kind = TYPE_INTEGER, .length = 64 } },
	{ "float", { .kind = TYPE_FLOAT } },
	{ "double", { .kind = TYPE_DOUBLE } },
	{ "bytes", { .kind = TYPE_BYTES } },
	{ "date", { .kind = TYPE_DATE } },
	{ "time", { .kind = TYPE_TIME, .scale = 6 } },
	{ "timestamp", { .kind = TYPE_TIMESTAMP, .scale = 6 } },
	{ "null", { .kind = TYPE_NULL } },
};

struct parser {
	const char *at;
	int depth;
	struct arena *arena;
	struct nearest unknown; /* a word that names no type */
};

static bool parse_type(struct parser *p, struct type *type);

static bool take(struct parser *p, char c)
{
	while (isspace((unsigned char)*p->at))
		p->at++;
	bool found = *p->at == c;
	p->at += found && c != '\0';
	return found;
}

static const char *take_word(struct parser *p)
{
	bool quoted = take(p, '"');
	size_t len = strcspn(p->at, quoted ? "\"" : "<>(){},=:\" \t\r\n");
	const char *word = arena_strndup(p->arena, p->at, len);
	p->at += len + (quoted && p->at[len] == '"');
	return word;
}

static struct type *add_member(struct type *type, const char *label, struct arena *arena)
{
	uint32_t count = type->member_count++;
	if ((count & (count - 1)) == 0) { /* full at each power of two */
		struct type *members = ARENA_NEW(arena, struct type, 2 * count + 1);
		const char **labels = ARENA_NEW(arena, const char *, 2 * count + 1);
		for (uint32_t i = 0; i < count; i++) {
			members[i] = type->members[i];
			labels[i] = type->labels[i];
		}
		type->members = members;
		type->labels = labels;
	}
	if (label != NULL)
		type->labels[type->label_count++] = label;
	return &type->members[count];
}

static bool parse_row(struct parser *p, struct type *type)
{
	type->kind = TYPE_ROW;
	while (!take(p, '}')) {
		const char *name = take_word(p);
		if (!take(p, '='))
			take(p, ':');
		if (name[0] == '\0' || !parse_type(p, add_member(type, name, p->arena)))
			return false;
		take(p, ',');
	}
	return true;
}

static bool parse_decimal(struct parser *p, struct type *type)
{
	if (!take(p, '('))
		return false;
	long precision = strtol(take_word(p), NULL, 10), scale = take(p, ',') ? strtol(take_word(p), NULL, 10) : 0;
	*type = (struct type){ .kind = TYPE_DECIMAL, .length = (uint32_t)precision, .scale = (int32_t)scale };
	return take(p, ')') && precision >= 1 && precision <= MAX_PRECISION && scale >= 0 && scale <= precision;
}

static bool parse_named(struct parser *p, struct type *type)
{
	const char *word = take_word(p);
	bool map = strcasecmp(word, "map") == 0;
	if (strcasecmp(word, "decimal") == 0)
		return parse_decimal(p, type);
	if (map || strcasecmp(word, "array") == 0) {
		type->kind = map ? TYPE_MAP : TYPE_ARRAY;
		return take(p, '<') && parse_type(p, add_member(type, NULL, p->arena)) &&
		    (!map || (take(p, ',') && parse_type(p, add_member(type, NULL, p->arena)))) && take(p, '>');
	}
	for (size_t i = 0; i < COUNT(plain_types); i++) {
		if (strcasecmp(word, plain_types[i].name) == 0) {
			*type = plain_types[i].type;
			return true;
		}
	}
	p->unknown.word = word;
	for (size_t i = 0; i < COUNT(plain_types); i++)
		nearest_offer(&p->unknown, plain_types[i].name);
	return false;
}

static bool parse_type(struct parser *p, struct type *type)
{
	*type = (struct type){ 0 };
	if (++p->depth > MAX_TYPE_DEPTH)
		return false;
	bool quoted = take(p, '"');
	bool ok = (take(p, '{') ? parse_row(p, type) : parse_named(p, type)) && (!quoted || take(p, '"'));
	p->depth--;
	return ok;
}

bool seatunnel_type_read(const struct node *node, struct type *type, struct arena *arena, struct error *err)
{
	*type = (struct type){ .kind = node->kind == NODE_OBJECT ? TYPE_ROW : TYPE_NULL };
	for (size_t i = 0; node->kind == NODE_OBJECT && i < node->count; i++)
		if (!seatunnel_type_read(node->items[i], add_member(type, node->items[i]->key, arena), arena, err))
			return false;
	struct parser p = { .at = node->text ? node->text : "", .arena = arena };
	if (node->kind == NODE_OBJECT || node->kind == NODE_NULL || (parse_type(&p, type) && take(&p, '\0')))
		return true;
	node_error(node, err, "st-agent has no type \"%s\"", node->text ? node->text : "[...]");
	if (p.unknown.best != NULL)
		return error_hint(err, "Did you mean \"%s\"?", p.unknown.best);
	return error_hint(err,
	    "The types are string, boolean, tinyint, smallint, int, bigint, float, double, \"decimal(p,s)\", "
	    "bytes, "
	    "date, time, timestamp, \"null\", array<T>, \"map<K,V>\", and an object for a row.");
}

static const char *integer_name(const struct type *type)
{
	uint32_t bits = type->length + type->is_unsigned;
	return bits <= 8 ? "TINYINT"
	    : bits <= 16 ? "SMALLINT"
	    : bits <= 32 ? "INT"
	    : bits <= 64 ? "BIGINT"
	                 : "Decimal(20, 0)";
}

static void add_nested_name(struct buf *out, const struct type *type)
{
	buf_text(out, type->kind == TYPE_MAP ? "Map<" : type->kind == TYPE_ROW ? "ROW<" : "ARRAY<");
	for (uint32_t i = 0; i < type->member_count; i++) {
		if (i > 0)
			buf_text(out, type->kind == TYPE_MAP ? ", " : ",");
		if (type->kind == TYPE_ROW)
			buf_printf(out, "%s ", type->labels[i]);
		seatunnel_type_name(out, &type->members[i]);
	}
	buf_char(out, '>');
}

void seatunnel_type_name(struct buf *out, const struct type *type)
{
	switch (type->kind) {
	case TYPE_NULL: buf_text(out, "NULL"); break;
	case TYPE_BOOLEAN: buf_text(out, "BOOLEAN"); break;
	case TYPE_INTEGER: buf_text(out, integer_name(type)); break;
	case TYPE_DECIMAL:
		buf_printf(
		    out, "Decimal(%u, %d)", type->length ? type->length : 38, type->length ? type->scale : 18);
		break;
	case TYPE_FLOAT: buf_text(out, "FLOAT"); break;
	case TYPE_DOUBLE: buf_text(out, "DOUBLE"); break;
	case TYPE_BYTES:
	case TYPE_GEOMETRY: buf_text(out, "BYTES"); break;
	case TYPE_DATE: buf_text(out, "DATE"); break;
	case TYPE_TIME:
	case TYPE_TIME_ZONE: buf_text(out, "TIME"); break;
	case TYPE_TIMESTAMP:
	case TYPE_INSTANT:
	case TYPE_ZONED: buf_text(out, "TIMESTAMP"); break;
	case TYPE_ARRAY:
	case TYPE_PG_ARRAY:
	case TYPE_MAP:
	case TYPE_ROW: add_nested_name(out, type); break;
	default: buf_text(out, "STRING");
	}
}

const char *seatunnel_type_text(const struct type *type, struct arena *arena)
{
	struct buf name = { 0 };
	seatunnel_type_name(&name, type);
	const char *text = arena_strdup(arena, buf_string(&name));
	buf_free(&name);
	return text;
}
