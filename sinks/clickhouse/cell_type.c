#include "sinks/clickhouse/cell.h"

enum { MAX_PRECISION = 38, MAX_TYPE_BYTES = 1 << 20, MAX_DEPTH = 16 };

static const char *scalar_for(const struct type *type, bool modern, struct arena *arena)
{
	switch (type->kind) {
	case TYPE_BOOLEAN: return modern ? "Bool" : "UInt8";
	case TYPE_INTEGER:
		return arena_printf(
		    arena, "%sInt%u", type->is_unsigned ? "U" : "", type->length == 24 ? 32 : type->length);
	case TYPE_DECIMAL:
		if (type->length == 0 || type->length > MAX_PRECISION || type->scale < 0 ||
		    (uint32_t)type->scale > type->length)
			return "String";
		return arena_printf(arena, "Decimal(%u, %d)", type->length, type->scale);
	case TYPE_FLOAT: return "Float32";
	case TYPE_DOUBLE: return "Float64";
	case TYPE_UUID: return "UUID";
	case TYPE_DATE: return modern ? "Date32" : "String";
	case TYPE_TIMESTAMP:
	case TYPE_INSTANT: return modern ? arena_printf(arena, "DateTime64(%d, 'UTC')", type->scale) : "String";
	default: return "String";
	}
}

const char *cell_type_for(const struct table *table, size_t index, bool in_key, bool modern, struct arena *arena)
{
	const struct column *column = &table->columns[index];
	const struct type *type = &column->type;
	/* An Array cannot be NULL, so one that the source's may be is kept as JSON text. */
	if (type->kind == TYPE_ARRAY && type->members[0].kind < TYPE_ARRAY &&
	    (column->not_null || table->only_inserts))
		return arena_printf(arena, "Array(Nullable(%s))", scalar_for(&type->members[0], modern, arena));
	bool may_be_zero =
	    (type->kind == TYPE_DATE || type->kind == TYPE_TIMESTAMP || type->kind == TYPE_INSTANT) &&
	    (table->engine == ENGINE_MYSQL || table->engine == ENGINE_MARIADB);
	const char *name = scalar_for(type, modern, arena);
	return in_key || (column->not_null && !may_be_zero) ? name : arena_printf(arena, "Nullable(%s)", name);
}

/* What stands between the outer parentheses, cut at the commas of that level. */
static struct names arguments_of(const char *name, struct arena *arena)
{
	const char *start = strchr(name, '(');
	struct names arguments = { ARENA_NEW(arena, const char *, strlen(name)), 0 };
	bool quoted = false;
	int depth = 0;
	for (const char *c = start; c != NULL && *c != '\0'; c++) {
		c += quoted && c[0] == '\\' && c[1] != '\0' ? 2 : 0;
		if (*c == '\0')
			break;
		quoted ^= *c == '\'';
		depth += quoted ? 0 : (*c == '(') - (*c == ')');
		if (!quoted && ((*c == ',' && depth == 1) || depth == 0)) {
			start += 1 + strspn(start + 1, " \n");
			arguments.items[arguments.count++] = arena_strndup(arena, start, (size_t)(c - start));
			start = c;
		}
	}
	return arguments;
}

static bool is(const char *name, const char *family)
{
	return slice_equal((struct slice){ name, strcspn(name, "(") }, slice_of(family));
}

static int number_at(struct names arguments, size_t i)
{
	return i < arguments.count ? (int)strtol(arguments.items[i], NULL, 10) : 0;
}

static bool parse_time(struct cell_type *type, struct names arguments, struct arena *arena)
{
	const char *last = arguments.count ? arguments.items[arguments.count - 1] : "";
	struct error unknown;
	type->scale = type->width == 8 ? number_at(arguments, 0) : 0;
	if (last[0] == '\'')
		type->zone = zone_find(arena_strndup(arena, last + 1, strcspn(last + 1, "'")), &unknown);
	return type->zone != NULL && type->scale >= 0 && type->scale <= 9;
}

static bool parse(struct cell_type *type, const char *name, struct zone *zone, int depth, struct arena *arena)
{
	static const struct {
		const char *family;
		enum cell_kind kind;
		size_t width;
	} families[] = { { "Bool", CELL_INTEGER, 1 }, { "Int8", CELL_INTEGER, 1 }, { "UInt8", CELL_INTEGER, 1 },
		{ "Int16", CELL_INTEGER, 2 }, { "UInt16", CELL_INTEGER, 2 }, { "Int32", CELL_INTEGER, 4 },
		{ "UInt32", CELL_INTEGER, 4 }, { "Int64", CELL_INTEGER, 8 }, { "UInt64", CELL_INTEGER, 8 },
		{ "Decimal", CELL_DECIMAL, 16 }, { "Float32", CELL_FLOAT, 4 }, { "Float64", CELL_FLOAT, 8 },
		{ "Date", CELL_DATE, 2 }, { "Date32", CELL_DATE, 4 }, { "DateTime", CELL_TIME, 4 },
		{ "DateTime64", CELL_TIME, 8 }, { "UUID", CELL_UUID, 16 }, { "Enum8", CELL_ENUM, 1 },
		{ "Enum16", CELL_ENUM, 2 }, { "FixedString", CELL_FIXED, 0 }, { "String", CELL_STRING, 0 },
		{ "Array", CELL_ARRAY, 1 }, { "Map", CELL_MAP, 2 }, { "Tuple", CELL_TUPLE, 0 } };
	struct names arguments = arguments_of(name, arena);
	size_t i = 0;
	if (depth > MAX_DEPTH)
		return false;
	if ((is(name, "Nullable") || is(name, "LowCardinality")) && arguments.count == 1) {
		bool ok = parse(type, arguments.items[0], zone, depth + 1, arena);
		type->nullable |= name[0] == 'N';
		return ok;
	}
	while (i < COUNT(families) && !is(name, families[i].family))
		i++;
	if (i == COUNT(families)) /* a Tuple's member may have a name before its type */
		return strcspn(name, " ") < strcspn(name, "(") &&
		    parse(type, strchr(name, ' ') + 1, zone, depth + 1, arena);
	*type = (struct cell_type){ families[i].kind, name, .is_unsigned = name[0] == 'U' || name[0] == 'B',
		.width = families[i].width, .zone = zone };
	if (type->kind == CELL_TIME)
		return parse_time(type, arguments, arena);
	if (type->kind == CELL_FIXED)
		type->width = (size_t)number_at(arguments, 0);
	if (type->kind == CELL_DECIMAL) {
		type->precision = number_at(arguments, 0);
		type->scale = number_at(arguments, 1);
		type->width = type->precision <= 9 ? 4 : type->precision <= 18 ? 8 : 16;
	}
	if (type->kind < CELL_ARRAY)
		return type->precision <= MAX_PRECISION && type->width <= MAX_TYPE_BYTES;
	type->members = ARENA_NEW(arena, struct cell_type, arguments.count);
	for (; type->member_count < arguments.count; type->member_count++)
		if (!parse(&type->members[type->member_count], arguments.items[type->member_count], zone, depth + 1,
		        arena))
			return false;
	return type->kind == CELL_TUPLE ? type->member_count > 0 : type->member_count == families[i].width;
}

bool cell_type_parse(struct cell_type *type, const char *name, struct zone *zone, struct arena *arena)
{
	return strlen(name) <= MAX_TYPE_BYTES && parse(type, name, zone, 0, arena);
}
