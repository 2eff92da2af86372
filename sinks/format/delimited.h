/* delimited: a row as fields with a delimiter between them. NULL is an empty field. */
#pragma once

#include "cdc/table.h"

enum dialect {
	DIALECT_TEXT,  /* SeaTunnel's text: only a field that holds a delimiter is quoted */
	DIALECT_CSV,   /* the same values, but empty text, quotes and line ends are quoted too */
	DIALECT_FLINK, /* as CSV, with Flink's timestamps, bytes in Base64, and nested values in JSON */
};

struct delimited {
	enum dialect dialect;
	struct slice between, row_end;       /* neither is empty */
	const char *date, *time, *timestamp; /* Java patterns; NULL for ISO text with all of its fraction */
	bool suspect[256];                   /* bytes that can make a field ambiguous */
};

/* Fills in `suspect`. */
void delimited_prepare(struct delimited *format);
/* Appends the given columns, without `row_end`. A VALUE_ABSENT is empty. `scratch` may gain garbage. */
void delimited_row(struct buf *out, const struct delimited *format, const struct table *table, struct key columns,
    const struct value *row, struct arena *scratch);
/* Their names. */
void delimited_header(struct buf *out, const struct delimited *format, const struct table *table,
    struct key columns, struct arena *scratch);
/* One value, never quoted. */
void delimited_value(struct buf *out, const struct delimited *format, const struct type *type, struct value value,
    struct arena *scratch);
