/* cell: one value of a logged row, as the text of cdc/type.h. It is the same text that a copy reads. */
#pragma once

#include "cdc/mysql/charset.h"
#include "cdc/mysql/table_map.h"

struct cell_format {
	struct logged_column logged;
	const struct field *field; /* NULL if nobody wants the value */
	const struct charset *charset;
	bool is_boolean;
};

/* Values lie in `arena` or in the bytes that were read, so those must last as long. */
struct cell_reader {
	struct wire wire;
	struct arena *arena;
	struct buf *scratch;
	const char *fault; /* if `wire.bad`, why; NULL for plain damage */
};

struct value cell_read(struct cell_reader *reader, const struct cell_format *format);
/* A JSON value that is logged as edits of `before`. */
struct value cell_read_edits(struct cell_reader *reader, const struct cell_format *format, struct value before);
/* `count` binary digits, the highest first. */
struct value cell_of_bits(struct arena *arena, uint64_t bits, size_t count);
