#include "sinks/format/json_row.h"

#include "cdc/json_value.h"
#include "lib/json.h"

void json_row(
    struct buf *out, const struct table *table, struct key columns, const struct value *row, struct arena *scratch)
{
	buf_char(out, '{');
	for (size_t i = 0; i < columns.count; i++) {
		const struct column *column = &table->columns[columns.columns[i]];
		if (i > 0)
			buf_char(out, ',');
		json_quote(out, slice_of(column->name));
		buf_char(out, ':');
		json_value(out, &column->type, row[columns.columns[i]], scratch);
	}
	buf_char(out, '}');
}
