#include "cdc/mysql/table_map.h"

enum { MAX_COLUMNS = 4096 + 256, COLUMN_NAMES = 4, VERSIONING_COLUMNS = 2 };

static bool read_layout(struct logged_column *column, struct wire *metadata)
{
	unsigned first;
	switch (column->type) {
	case LOGGED_TINY:
	case LOGGED_SHORT:
	case LOGGED_INT24:
	case LOGGED_LONG:
	case LOGGED_LONGLONG:
	case LOGGED_YEAR:
	case LOGGED_DATE: return true;
	case LOGGED_FLOAT:
	case LOGGED_DOUBLE: wire_bytes(metadata, 1); return true;
	case LOGGED_TIMESTAMP:
	case LOGGED_DATETIME:
	case LOGGED_TIME: return (column->scale = (uint8_t)wire_uint(metadata, 1)) <= 6;
	case LOGGED_BLOB:
	case LOGGED_COMPRESSED_BLOB:
	case LOGGED_GEOMETRY:
	case LOGGED_JSON:
	case LOGGED_VECTOR: return (column->size = (uint16_t)wire_uint(metadata, 1)) <= 4;
	case LOGGED_VARCHAR:
	case LOGGED_COMPRESSED_VARCHAR: column->size = (uint16_t)wire_uint(metadata, 2); return true;
	case LOGGED_DECIMAL:
		column->size = (uint16_t)wire_uint(metadata, 1);
		column->scale = (uint8_t)wire_uint(metadata, 1);
		return true;
	case LOGGED_BIT:
		first = (unsigned)wire_uint(metadata, 1);
		return (column->size = (uint16_t)(first + 8 * wire_uint(metadata, 1))) <= 64;
	case LOGGED_STRING:
		/* The real type, two bits of which hold the length's high bits, flipped; then the length's low
		 * byte. */
		first = (unsigned)wire_uint(metadata, 1);
		column->type = (uint8_t)(first | 0x30);
		column->size = (uint16_t)(((first & 0x30) ^ 0x30) << 4 | wire_uint(metadata, 1));
		return column->type == LOGGED_STRING ||
		    ((column->type == LOGGED_ENUM || column->type == LOGGED_SET) && column->size <= 8);
	default: return false;
	}
}

static const char *read_name(struct wire *wire, struct arena *arena)
{
	struct slice name = wire_bytes(wire, wire_packed(wire));
	wire_bytes(wire, 1);
	return arena_strndup(arena, name.ptr, name.len);
}

/* Each is | type:1 | packed length | value |. */
static void read_optional_fields(struct table_map *map, struct wire *wire)
{
	while (wire_left(wire) > 0) {
		uint64_t type = wire_uint(wire, 1);
		struct wire value = wire_of(wire_bytes(wire, wire_packed(wire)));
		for (size_t i = 0; type == COLUMN_NAMES && i < map->count; i++)
			map->columns[i].name = wire_bytes(&value, wire_packed(&value));
	}
}

/* | id:6 | flags:2 | database | table | packed count | types | packed length | metadata | nullable bits | optional
 * | */
bool table_map_read(struct table_map *map, struct slice body, struct arena *arena)
{
	struct wire wire = wire_of(body);
	wire_bytes(&wire, TABLE_ID_LEN + 2);
	map->name.database = read_name(&wire, arena);
	map->name.name = read_name(&wire, arena);
	struct slice types = wire_bytes(&wire, wire_packed(&wire));
	struct wire metadata = wire_of(wire_bytes(&wire, wire_packed(&wire)));
	struct slice nullable = wire_bytes(&wire, (types.len + 7) / 8);
	if (wire.bad || types.len == 0 || types.len > MAX_COLUMNS)
		return false;
	bool known = true;
	map->count = types.len;
	map->columns = ARENA_NEW(arena, struct logged_column, map->count);
	for (size_t i = 0; known && i < map->count; i++) {
		map->columns[i] =
		    (struct logged_column){ .type = (uint8_t)types.ptr[i], .nullable = bit_is_set(nullable, i) };
		known = read_layout(&map->columns[i], &metadata);
	}
	read_optional_fields(map, &wire);
	if (!known || metadata.bad)
		map->columns = NULL;
	return true;
}

static unsigned plain_type(const struct logged_column *column)
{
	return column->type == LOGGED_COMPRESSED_BLOB   ? LOGGED_BLOB
	    : column->type == LOGGED_COMPRESSED_VARCHAR ? LOGGED_VARCHAR
	                                                : column->type;
}

bool logged_type_fits(const struct logged_column *column, const struct field *field)
{
	unsigned type = plain_type(column), expected = field->base->logged;
	bool is_string = field->base->kind == TYPE_TEXT || field->base->kind == TYPE_BYTES;
	return type == expected || (is_string && (type == LOGGED_VARCHAR || type == LOGGED_STRING));
}

static bool column_fits(const struct logged_column *column, const struct field *field, const struct server *server)
{
	const struct type *type = &field->column.type;
	const struct collation *collation = server_collation(server, field->column.native_collate);
	unsigned logged = plain_type(column), size = column->size - (column->type == LOGGED_COMPRESSED_VARCHAR);
	if (column->name.ptr != NULL && !slice_equal(column->name, slice_of(field->column.name)))
		return false;
	if (field->base->logged == LOGGED_VECTOR) /* MariaDB logs it as VARBINARY */
		return logged_type_fits(column, field);
	if (logged != field->base->logged || (column->nullable && field->column.not_null) ||
	    column->scale != type->scale)
		return false;
	if (logged == LOGGED_DECIMAL || logged == LOGGED_BIT)
		return size == type->length;
	if (logged == LOGGED_BLOB || (logged == LOGGED_STRING && field->base->size > 0))
		return size == field->base->size;
	return (logged != LOGGED_STRING && logged != LOGGED_VARCHAR) ||
	    size == type->length * (collation ? collation->char_bytes : 1);
}

/* MariaDB adds a hash for each long unique key, and MySQL a column for each expression in a key. */
static size_t most_hidden_by_keys(const struct definition *definition, enum engine engine)
{
	size_t most = 0;
	for (size_t i = 0; i < definition->indexes.count; i++) {
		const struct index_spec *index = &definition->indexes.items[i];
		most += engine == ENGINE_MARIADB && index->kind == INDEX_UNIQUE;
		for (size_t part = 0; part < index->parts.count; part++)
			most += index->parts.items[part].column == NULL;
	}
	return most;
}

bool table_map_fits(const struct table_map *map, const struct definition *definition, const struct server *server)
{
	size_t count = definition->fields.count;
	bool hides_period = definition->versioned;
	if (map->columns == NULL || map->count < count)
		return false;
	for (size_t i = 0; i < count; i++) {
		hides_period &= !definition->fields.items[i].row_end;
		if (!column_fits(&map->columns[i], &definition->fields.items[i], server))
			return false;
	}
	if (hides_period &&
	    (map->count < (count += VERSIONING_COLUMNS) || map->columns[count - 1].type != LOGGED_TIMESTAMP))
		return false;
	for (size_t i = count; i < map->count; i++)
		if (server->engine == ENGINE_MARIADB && map->columns[i].type != LOGGED_LONGLONG)
			return false;
	return map->count - count <= most_hidden_by_keys(definition, server->engine);
}
