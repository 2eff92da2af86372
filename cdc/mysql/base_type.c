#include "cdc/mysql/base_type.h"

const struct base_type base_types[] = {
	{ "int", "INT|INTEGER|INT4", TYPE_INTEGER, LOGGED_LONG, 32 },
	{ "bigint", "BIGINT|INT8", TYPE_INTEGER, LOGGED_LONGLONG, 64 },
	{ "varchar", "VARCHAR|VARCHARACTER|CHAR VARYING|CHARACTER VARYING", TYPE_TEXT, LOGGED_VARCHAR, 0 },
	{ "char", "CHAR|CHARACTER", TYPE_TEXT, LOGGED_STRING, 0 },
	{ "tinyint", "TINYINT|INT1", TYPE_INTEGER, LOGGED_TINY, 8 },
	{ "smallint", "SMALLINT|INT2", TYPE_INTEGER, LOGGED_SHORT, 16 },
	{ "mediumint", "MEDIUMINT|MIDDLEINT|INT3", TYPE_INTEGER, LOGGED_INT24, 24 },
	{ "year", "YEAR", TYPE_INTEGER, LOGGED_YEAR, 16 },
	{ "decimal", "DECIMAL|DEC|NUMERIC|FIXED", TYPE_DECIMAL, LOGGED_DECIMAL, 0 },
	{ "float", "FLOAT|FLOAT4", TYPE_FLOAT, LOGGED_FLOAT, 0 },
	{ "double", "DOUBLE PRECISION|DOUBLE|FLOAT8|REAL", TYPE_DOUBLE, LOGGED_DOUBLE, 0 },
	{ "bit", "BIT", TYPE_BIT, LOGGED_BIT, 0 },
	{ "date", "DATE", TYPE_DATE, LOGGED_DATE, 0 },
	{ "time", "TIME", TYPE_TIME, LOGGED_TIME, 0 },
	{ "datetime", "DATETIME", TYPE_TIMESTAMP, LOGGED_DATETIME, 0 },
	{ "timestamp", "TIMESTAMP", TYPE_INSTANT, LOGGED_TIMESTAMP, 0 },
	{ "binary", "BINARY", TYPE_BYTES, LOGGED_STRING, 0 },
	{ "varbinary", "VARBINARY", TYPE_BYTES, LOGGED_VARCHAR, 0 },
	{ "tinyblob", "TINYBLOB", TYPE_BYTES, LOGGED_BLOB, 1 },
	{ "blob", "BLOB", TYPE_BYTES, LOGGED_BLOB, 2 },
	{ "mediumblob", "MEDIUMBLOB|LONG VARBINARY", TYPE_BYTES, LOGGED_BLOB, 3 },
	{ "longblob", "LONGBLOB", TYPE_BYTES, LOGGED_BLOB, 4 },
	{ "tinytext", "TINYTEXT", TYPE_TEXT, LOGGED_BLOB, 1 },
	{ "text", "TEXT", TYPE_TEXT, LOGGED_BLOB, 2 },
	{ "mediumtext", "MEDIUMTEXT|LONG VARCHAR|LONG CHAR VARYING|LONG", TYPE_TEXT, LOGGED_BLOB, 3 },
	{ "longtext", "LONGTEXT", TYPE_TEXT, LOGGED_BLOB, 4 },
	{ "enum", "ENUM", TYPE_ENUM, LOGGED_ENUM, 0 },
	{ "set", "SET", TYPE_SET, LOGGED_SET, 0 },
	{ "json", "JSON", TYPE_JSON, LOGGED_JSON, 4 },
	{ "geometry", "GEOMETRY", TYPE_GEOMETRY, LOGGED_GEOMETRY, 4 },
	{ "point", "POINT", TYPE_GEOMETRY, LOGGED_GEOMETRY, 4 },
	{ "linestring", "LINESTRING", TYPE_GEOMETRY, LOGGED_GEOMETRY, 4 },
	{ "polygon", "POLYGON", TYPE_GEOMETRY, LOGGED_GEOMETRY, 4 },
	{ "multipoint", "MULTIPOINT", TYPE_GEOMETRY, LOGGED_GEOMETRY, 4 },
	{ "multilinestring", "MULTILINESTRING", TYPE_GEOMETRY, LOGGED_GEOMETRY, 4 },
	{ "multipolygon", "MULTIPOLYGON", TYPE_GEOMETRY, LOGGED_GEOMETRY, 4 },
	{ "geometrycollection", "GEOMETRYCOLLECTION|GEOMCOLLECTION", TYPE_GEOMETRY, LOGGED_GEOMETRY, 4 },
	{ "vector", "VECTOR", TYPE_BYTES, LOGGED_VECTOR, 4 },
	{ "uuid", "UUID", TYPE_UUID, LOGGED_STRING, 16 },
	{ "inet6", "INET6", TYPE_OTHER, LOGGED_STRING, 16 },
	{ "inet4", "INET4", TYPE_OTHER, LOGGED_STRING, 4 },
	{ 0 },
};

const struct base_type *base_type_named(const char *native)
{
	struct slice name = { native, native ? strcspn(native, "( ") : 0 };
	for (const struct base_type *type = base_types; type->name != NULL; type++)
		if (slice_equal(slice_of(type->name), name))
			return type;
	return NULL;
}

const struct base_type *base_type_find(enum type_kind kind, enum logged_type logged, unsigned size)
{
	for (const struct base_type *type = base_types; type->name != NULL; type++)
		if (type->kind == kind && type->logged == logged && type->size == size)
			return type;
	return NULL;
}
