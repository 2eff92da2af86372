/* The type that each column gets on MySQL and MariaDB. */
#include "sinks/jdbc/mysql.h"

#include <inttypes.h>
#include <strings.h>

enum {
	LONGEST_VARCHAR = 16383,
	ROW_BYTES_FOR_VARCHARS = 56000, /* of 65535 */
	PAGE_BYTES_FOR_VARCHARS = 6000, /* of 8126; one of under 256 bytes never leaves the page */
};

struct mapping {
	struct jdbc_sink *sink;
	size_t row_bytes, page_bytes; /* taken by the VARCHARs so far */
};

static const char *integer_type(const struct type *type, struct arena *arena)
{
	uint32_t bits = type->length ? type->length : 64;
	const char *name = bits <= 8 ? "tinyint"
	    : bits <= 16             ? "smallint"
	    : bits <= 24             ? "mediumint"
	    : bits <= 32             ? "int"
	                             : "bigint";
	return arena_printf(arena, "%s%s", name, type->is_unsigned ? " unsigned" : "");
}

static bool fits_in_row(struct mapping *mapping, size_t bytes, bool in_key)
{
	size_t in_page = bytes < 256 ? bytes : 0;
	if (bytes == 0 || bytes > 4 * (size_t)LONGEST_VARCHAR)
		return false;
	if (!(in_key && bytes <= LONGEST_KEY) &&
	    (mapping->row_bytes + bytes > ROW_BYTES_FOR_VARCHARS ||
	        mapping->page_bytes + in_page > PAGE_BYTES_FOR_VARCHARS))
		return false;
	mapping->row_bytes += bytes;
	mapping->page_bytes += in_page;
	return true;
}

/* Any other collation would take two of the source's values for one. */
static const char *text_type(struct mapping *mapping, struct jdbc_column *column, size_t length, bool in_key)
{
	struct arena *arena = &mapping->sink->arena;
	const char *collation = mapping->sink->engine == ENGINE_MARIADB ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin";
	column->form = FORM_TEXT;
	column->key_bytes = fits_in_row(mapping, 4 * length, in_key) ? 4 * length : 0;
	if (column->key_bytes == 0)
		return arena_printf(arena, "longtext COLLATE %s", collation);
	return arena_printf(arena, "varchar(%zu) COLLATE %s", length, collation);
}

static const char *closest_type(struct mapping *mapping, struct jdbc_column *column, bool in_key)
{
	struct jdbc_sink *sink = mapping->sink;
	const struct type *type = &column->source->type;
	switch (type->kind) {
	case TYPE_BOOLEAN: return "tinyint(1)";
	case TYPE_INTEGER: return integer_type(type, &sink->arena);
	case TYPE_DECIMAL:
		if (type->length == 0 || type->length > 65 || type->scale < 0 ||
		    type->scale > MIN(30, (int)type->length))
			return text_type(mapping, column, 0, in_key);
		column->care |= CARE_FINITE | (column->source->native ? 0 : CARE_FRACTION);
		column->fraction = type->scale;
		return arena_printf(&sink->arena, "decimal(%" PRIu32 ",%" PRId32 ")", type->length, type->scale);
	case TYPE_FLOAT:
	case TYPE_DOUBLE: column->care |= CARE_FINITE; return type->kind == TYPE_FLOAT ? "float" : "double";
	case TYPE_BYTES:
		column->key_bytes = fits_in_row(mapping, type->length, in_key) ? type->length : 0;
		return column->key_bytes ? arena_printf(&sink->arena, "varbinary(%" PRIu32 ")", type->length)
		                         : "longblob";
	case TYPE_GEOMETRY: column->key_bytes = SIZE_MAX; return "geometry";
	case TYPE_BIT:
		if (!type->fixed || type->length == 0 || type->length > 64)
			return text_type(mapping, column, type->length, in_key);
		return arena_printf(&sink->arena, "bit(%" PRIu32 ")", type->length);
	case TYPE_DATE: column->care |= CARE_COMMON_ERA; return "date";
	case TYPE_TIME: return column_clock_type(sink, column, "time");
	case TYPE_TIMESTAMP:
	case TYPE_INSTANT: column->care |= CARE_COMMON_ERA; return column_clock_type(sink, column, "datetime");
	case TYPE_UUID: column->key_bytes = 36; return "char(36) COLLATE ascii_bin";
	case TYPE_TEXT: return text_type(mapping, column, type->length, in_key);
	case TYPE_ENUM: return text_type(mapping, column, 255, in_key);
	case TYPE_TIME_ZONE:
	case TYPE_ZONED:
	case TYPE_INTERVAL: return text_type(mapping, column, 80, in_key);
	default: return text_type(mapping, column, 0, in_key); /* JSON too, as MySQL's own rounds long numbers */
	}
}

static size_t bytes_per_character(const char *collation)
{
	if (collation == NULL || strncmp(collation, "latin", 5) == 0 || strncmp(collation, "ascii", 5) == 0 ||
	    strncmp(collation, "cp1", 3) == 0)
		return 1;
	if (strncmp(collation, "utf8mb3", 7) == 0 || strncmp(collation, "utf8_", 5) == 0)
		return 3;
	return strncmp(collation, "utf", 3) == 0 ? 4 : 2;
}

static const char *native_type(struct jdbc_sink *sink, struct jdbc_column *column)
{
	const struct column *source = column->source;
	enum type_kind kind = source->type.kind;
	if (kind == TYPE_TEXT || kind == TYPE_BYTES)
		column->key_bytes = strcasestr(source->native, "text") || strcasestr(source->native, "blob")
		    ? 0
		    : MAX(source->type.length, 1U) * bytes_per_character(source->native_collate);
	if (kind == TYPE_JSON || kind == TYPE_GEOMETRY)
		column->key_bytes = SIZE_MAX;
	if (kind == TYPE_JSON && sink->engine == ENGINE_MYSQL)
		column->care |= CARE_JSON_DECIMALS;
	if (kind == TYPE_ENUM)
		column->form = FORM_ENUM;
	if (source->native_collate == NULL || strcasecmp(source->native, "json") == 0)
		return source->native;
	return arena_printf(&sink->arena, "%s COLLATE %s", source->native,
	    sql_name(&sink->arena, ENGINE_MYSQL, source->native_collate));
}

void mysql_map_columns(struct jdbc_sink *sink)
{
	struct mapping mapping = { .sink = sink };
	for (size_t i = 0; i < sink->base.table->column_count; i++) {
		struct jdbc_column *column = &sink->columns[i];
		column->key_bytes = column->source->type.kind == TYPE_DECIMAL ? 32 : column->native ? 1 : 8;
		column->type = column->native ? native_type(sink, column)
		                              : closest_type(&mapping, column, key_has(&sink->key, i));
	}
}

bool mysql_fits_index(const struct jdbc_sink *sink, const struct key *key, bool primary UNUSED)
{
	size_t total = 0;
	for (size_t i = 0; i < key->count; i++) {
		size_t bytes = sink->columns[key->columns[i]].key_bytes;
		total += bytes == 0 || bytes == SIZE_MAX ? LONGEST_KEY + 1 : bytes;
	}
	return total <= LONGEST_KEY && key->count <= 16;
}
