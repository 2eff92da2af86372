/* table_map: the event that says which table the next rows are of, and how their values are laid out. */
#pragma once

#include "cdc/mysql/definition.h"

struct logged_column {
	uint8_t type;  /* an enum logged_type */
	uint8_t scale; /* digits after the point */
	uint16_t size; /* a string's most bytes, a decimal's digits, a BIT's bits, or the bytes of a length or an
	                  index */
	bool nullable;
	struct slice name; /* only under binlog_row_metadata=FULL */
};

struct table_map {
	struct table_name name;
	size_t count;
	struct logged_column *columns; /* NULL if one has a type that is not known */
};

enum { TABLE_ID_LEN = 6 }; /* at the start of this event and of every row event */

bool table_map_read(struct table_map *map, struct slice body, struct arena *arena);
/* Could rows of this layout be the definition's? After its columns may come some that the server hides. */
bool table_map_fits(const struct table_map *map, const struct definition *definition, const struct server *server);
/* Can values of this column be read as the field's, whatever their length? */
bool logged_type_fits(const struct logged_column *column, const struct field *field);
