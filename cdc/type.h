/* type: what a column holds, whatever the engine, and the form that its values take. */
#pragma once

#include "lib/node.h"

enum type_kind {
	TYPE_NULL,      /* no value but NULL */
	TYPE_BOOLEAN,   /* 1 or 0 */
	TYPE_INTEGER,   /* -12, with no zeros in front. `length` is its bits: 8, 16, 24, 32 or 64. */
	TYPE_DECIMAL,   /* -12.50, never with an exponent. `length` is the precision, 0 if unbounded. */
	TYPE_FLOAT,     /* text that strtof() reads back exactly */
	TYPE_DOUBLE,    /* the same for strtod(). These three may hold NaN, Infinity and -Infinity. */
	TYPE_TEXT,      /* UTF-8. `length` is in characters, 0 if unbounded. */
	TYPE_BYTES,     /* the bytes. `length` is 0 if unbounded. */
	TYPE_BIT,       /* 0101. `length` is in bits, 0 if unbounded. */
	TYPE_DATE,      /* 2024-05-06 */
	TYPE_TIME,      /* 07:08:09[.fraction]; `scale` is the most digits of a fraction, here and below */
	TYPE_TIME_ZONE, /* 07:08:09[.fraction]+05[:45] */
	TYPE_TIMESTAMP, /* 2024-05-06 07:08:09[.fraction], in no zone */
	TYPE_INSTANT,   /* the same, in UTC */
	TYPE_ZONED,     /* the same in local time, then +08:00 */
	TYPE_INTERVAL,  /* as PostgreSQL prints it */
	TYPE_UUID,      /* 36 characters, in lower case */
	TYPE_JSON,      /* JSON text */
	TYPE_ENUM,      /* one of `labels` */
	TYPE_SET,       /* some of `labels`, joined by commas */
	TYPE_GEOMETRY,  /* MySQL's bytes: a little-endian SRID, then WKB */
	TYPE_OTHER,     /* the text that the source prints */
	/*
	 * JSON text. An element that is a boolean or a finite number is bare; bytes are Base64; JSON is a string
	 * that holds it; any other scalar is a string in the form above.
	 */
	TYPE_ARRAY,    /* [a, b], of members[0] */
	TYPE_MAP,      /* [[key, value], ...], of members[0] and members[1] */
	TYPE_ROW,      /* [a, b], of `members`, which `labels` name */
	TYPE_PG_ARRAY, /* PostgreSQL's literal, of members[0]; see cdc/pg_array.h */
};
/*
 * A source's odd dates pass as it prints them: MySQL's 0000-00-00 and its times from -838:59:59 to 838:59:59,
 * and PostgreSQL's infinity, 24:00:00, years past 9999, and a final " BC".
 */

struct type {
	enum type_kind kind;
	bool is_unsigned;
	bool fixed; /* CHAR, BINARY or BIT, not their varying forms */
	uint32_t length;
	int32_t scale;
	uint32_t label_count, member_count;
	const char **labels;
	struct type *members;
};

const char *type_kind_name(enum type_kind kind);
bool type_equal(const struct type *a, const struct type *b);
struct type type_copy(struct arena *arena, const struct type *type);

struct node *type_save(struct arena *arena, const struct type *type);
bool type_load(struct type *type, const struct node *saved, struct arena *arena);
