/* The type that each column gets on PostgreSQL. */
#include "sinks/jdbc/postgres.h"

#include <inttypes.h>

enum { LONGEST_INDEX_ENTRY = 2600, LONGEST_VARCHAR = 10485760, MOST_DIGITS = 1000 };

static const char *integer_type(const struct type *type)
{
	uint32_t bits = (type->length ? type->length : 64) + type->is_unsigned;
	return bits <= 16 ? "smallint" : bits <= 32 ? "integer" : bits <= 64 ? "bigint" : "numeric(20,0)";
}

static const char *text_type(struct jdbc_sink *sink, struct jdbc_column *column, bool in_key)
{
	const struct type *type = &column->source->type;
	bool bounded = type->kind == TYPE_TEXT && type->length > 0 && type->length <= LONGEST_VARCHAR;
	column->care |= CARE_NO_NUL;
	column->key_bytes = bounded ? 4 * (size_t)type->length : type->kind == TYPE_ENUM ? 1020 : 0;
	return arena_printf(&sink->arena, "%s%s",
	    bounded ? arena_printf(&sink->arena, "varchar(%" PRIu32 ")", type->length) : "text",
	    in_key ? " COLLATE \"C\"" : "");
}

static const char *closest_type(struct jdbc_sink *sink, struct jdbc_column *column, bool in_key)
{
	const struct type *type = &column->source->type;
	enum engine from = sink->base.table->engine;
	switch (type->kind) {
	case TYPE_BOOLEAN: return "boolean";
	case TYPE_INTEGER: return integer_type(type);
	case TYPE_DECIMAL:
		if (type->length == 0 || type->length > MOST_DIGITS || type->scale < 0 ||
		    (uint32_t)type->scale > type->length)
			return "numeric";
		column->care |= column->source->native ? 0 : CARE_FRACTION;
		column->fraction = type->scale;
		return arena_printf(&sink->arena, "numeric(%" PRIu32 ",%" PRId32 ")", type->length, type->scale);
	case TYPE_FLOAT: return "real";
	case TYPE_DOUBLE: return "double precision";
	case TYPE_BYTES:
	case TYPE_GEOMETRY: column->key_bytes = type->kind == TYPE_BYTES ? type->length : SIZE_MAX; return "bytea";
	case TYPE_BIT:
		return type->length
		    ? arena_printf(&sink->arena, "%s(%" PRIu32 ")", type->fixed ? "bit" : "varbit", type->length)
		    : "varbit";
	case TYPE_DATE: return "date";
	case TYPE_TIME: /* MySQL's is a span of up to 838 hours, either way */
		return (from == ENGINE_MYSQL || from == ENGINE_MARIADB) && column->source->native
		    ? "interval"
		    : column_clock_type(sink, column, "time");
	case TYPE_TIME_ZONE: return column_clock_type(sink, column, "timetz");
	case TYPE_TIMESTAMP: return column_clock_type(sink, column, "timestamp");
	case TYPE_INSTANT:
	case TYPE_ZONED: return column_clock_type(sink, column, "timestamptz");
	case TYPE_INTERVAL: return "interval";
	case TYPE_UUID: return "uuid";
	case TYPE_JSON: /* jsonb refuses \u0000, and keeps one of two equal keys */
	case TYPE_ARRAY:
	case TYPE_MAP:
	case TYPE_ROW:
	case TYPE_PG_ARRAY: column->key_bytes = SIZE_MAX; return "json";
	default: return text_type(sink, column, in_key);
	}
}

void postgres_map_columns(struct jdbc_sink *sink)
{
	for (size_t i = 0; i < sink->base.table->column_count; i++) {
		struct jdbc_column *column = &sink->columns[i];
		const char *collation = column->source->native_collate;
		column->key_bytes = column->native ? 1 : 32;
		if (!column->native)
			column->type = closest_type(sink, column, key_has(&sink->key, i));
		else if (collation == NULL || text_equal(collation, "default"))
			column->type = column->source->native;
		else
			column->type = arena_printf(&sink->arena, "%s COLLATE %s", column->source->native,
			    sql_name(&sink->arena, ENGINE_POSTGRES, collation));
	}
}

/* MySQL's keys go up to 3072 bytes, and on a prefix they have no bound. */
static bool outgrows_btree(const struct jdbc_sink *sink, const struct jdbc_column *column)
{
	enum engine from = sink->base.table->engine;
	enum type_kind kind = column->source->type.kind;
	return (from == ENGINE_MYSQL || from == ENGINE_MARIADB) && column->source->native != NULL &&
	    (kind == TYPE_TEXT || kind == TYPE_BYTES) &&
	    (column->key_bytes == 0 || column->source->type.length > LONGEST_INDEX_ENTRY);
}

bool postgres_fits_index(const struct jdbc_sink *sink, const struct key *key, bool primary)
{
	size_t total = 0;
	for (size_t i = 0; i < key->count; i++) {
		size_t bytes = sink->columns[key->columns[i]].key_bytes;
		if (bytes == SIZE_MAX || outgrows_btree(sink, &sink->columns[key->columns[i]]))
			return false;
		total += bytes ? bytes : LONGEST_INDEX_ENTRY + 1;
	}
	return primary || total <= LONGEST_INDEX_ENTRY;
}
