/* base_type: the servers' column types, without their lengths and options. */
#pragma once

#include "cdc/type.h"

/* As a table map names them. ENUM, SET and CHAR all come as LOGGED_STRING, and are told apart by the metadata. */
enum logged_type {
	LOGGED_TINY = 1,
	LOGGED_SHORT = 2,
	LOGGED_LONG = 3,
	LOGGED_FLOAT = 4,
	LOGGED_DOUBLE = 5,
	LOGGED_OLD_TIMESTAMP = 7,
	LOGGED_LONGLONG = 8,
	LOGGED_INT24 = 9,
	LOGGED_DATE = 10,
	LOGGED_OLD_TIME = 11,
	LOGGED_OLD_DATETIME = 12,
	LOGGED_YEAR = 13,
	LOGGED_VARCHAR = 15,
	LOGGED_BIT = 16,
	LOGGED_TIMESTAMP = 17,
	LOGGED_DATETIME = 18,
	LOGGED_TIME = 19,
	LOGGED_COMPRESSED_BLOB = 140,
	LOGGED_COMPRESSED_VARCHAR = 141,
	LOGGED_VECTOR = 242,
	LOGGED_JSON = 245,
	LOGGED_DECIMAL = 246,
	LOGGED_ENUM = 247,
	LOGGED_SET = 248,
	LOGGED_BLOB = 252,
	LOGGED_VAR_STRING = 253,
	LOGGED_STRING = 254,
	LOGGED_GEOMETRY = 255,
};

struct base_type {
	const char *name;
	const char *spellings; /* for ddl_accept_any() */
	enum type_kind kind;
	enum logged_type logged;
	unsigned size; /* an integer's bits; the bytes of a TEXT's or BLOB's length, or of a UUID or an address */
};

/* Ends with a NULL name. A spelling comes before any that is a start of it. */
extern const struct base_type base_types[];

/* By the first word of a column's `native`. NULL if there is none such. */
const struct base_type *base_type_named(const char *native);
/* The first that is of this kind and is logged so, with this size. */
const struct base_type *base_type_find(enum type_kind kind, enum logged_type logged, unsigned size);
