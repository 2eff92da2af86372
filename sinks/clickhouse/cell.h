/*
 * cell: ClickHouse's types, and values in the format RowBinary. Its text formats round floats and wrap numbers
 * and dates around without a word, so every value is checked and encoded here.
 */
#pragma once

#include "cdc/table.h"
#include "lib/calendar.h"

enum cell_kind {
	CELL_INTEGER,
	CELL_DECIMAL,
	CELL_FLOAT,
	CELL_DATE,
	CELL_TIME,
	CELL_UUID,
	CELL_ENUM,
	CELL_FIXED,
	CELL_STRING,
	CELL_ARRAY,
	CELL_MAP,
	CELL_TUPLE
};

struct cell_type {
	enum cell_kind kind;
	const char *name; /* without Nullable and LowCardinality */
	bool nullable, is_unsigned;
	size_t width; /* in bytes, up to CELL_FIXED */
	int precision, scale;
	struct zone *zone; /* in which a CELL_TIME takes a timestamp */
	struct cell_type *members;
	size_t member_count;
};

union float_bits {
	double wide;
	uint64_t wide_bits;
	float narrow;
	uint32_t narrow_bits;
};

/* The type for a new column. A server that is not `modern` has no Bool, Date32 or DateTime64. */
const char *cell_type_for(const struct table *table, size_t index, bool in_key, bool modern, struct arena *arena);
/* False if we cannot write it. `zone` is for a DateTime that names none. */
bool cell_type_parse(struct cell_type *type, const char *name, struct zone *zone, struct arena *arena);

/* False if the type cannot hold the value exactly. A zero date is NULL. */
bool cell_encode(struct buf *out, const struct cell_type *type, const struct type *from, struct value value,
    struct arena *scratch);
/* Takes one encoded value off `rest`. */
bool cell_skip(const struct cell_type *type, struct slice *rest);
/* Takes one encoded value off `rest`, and appends it as a constant of SQL. */
void cell_literal(struct buf *out, const struct cell_type *type, struct slice *rest, struct arena *scratch);
/* Takes one value that cell_skip() accepts off `rest`, in the form of `to`. A String is borrowed as it is. */
struct value cell_decode(
    const struct cell_type *type, const struct type *to, struct slice *rest, struct arena *arena);
bool cell_is_zero_date(const struct type *from, struct value value);
