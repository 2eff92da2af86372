/* The table on which expressions are tried. */
#pragma once

#include "cdc/table.h"

static struct type int_member = { .kind = TYPE_INTEGER, .length = 32 };

/* One row, with the types that servers give. */
static const struct {
	const char *name;
	struct type type;
	const char *value;
} cells[] = {
	{ "i", { .kind = TYPE_INTEGER, .length = 32 }, "7" },
	{ "nothing", { .kind = TYPE_INTEGER, .length = 32 }, NULL },
	{ "u8", { .kind = TYPE_INTEGER, .length = 8, .is_unsigned = true }, "255" },
	{ "u64", { .kind = TYPE_INTEGER, .length = 64, .is_unsigned = true }, "18446744073709551615" },
	{ "price", { .kind = TYPE_DECIMAL, .length = 10, .scale = 2 }, "6000.50" },
	{ "huge", { .kind = TYPE_DECIMAL }, "123456789012345678901234567890123456789012345.5" },
	{ "nan", { .kind = TYPE_DECIMAL }, "NaN" },
	{ "f", { .kind = TYPE_FLOAT }, "7.7" },
	{ "d", { .kind = TYPE_DOUBLE }, "6000" },
	{ "s", { .kind = TYPE_TEXT, .length = 20 }, "a😀ß b" },
	{ "blank", { .kind = TYPE_TEXT }, NULL },
	{ "raw", { .kind = TYPE_BYTES }, "ab\xff" },
	{ "flag", { .kind = TYPE_BIT, .length = 1, .fixed = true }, "1" },
	{ "bits", { .kind = TYPE_BIT, .length = 10, .fixed = true }, "0100000011" },
	{ "size", { .kind = TYPE_ENUM }, "m" },
	{ "tags", { .kind = TYPE_SET }, "x,y" },
	{ "doc", { .kind = TYPE_JSON }, "{\"b\": [1, \"2\"], \"a\": null}" },
	{ "list", { .kind = TYPE_PG_ARRAY, .member_count = 1, .members = &int_member }, "{3,NULL,5}" },
	{ "grid", { .kind = TYPE_PG_ARRAY, .member_count = 1, .members = &int_member }, "{{1},{2}}" },
	{ "day", { .kind = TYPE_DATE }, "2024-01-31" },
	{ "zero", { .kind = TYPE_DATE }, "0000-00-00" },
	{ "never", { .kind = TYPE_TIMESTAMP, .scale = 6 }, "infinity" },
	{ "ancient", { .kind = TYPE_DATE }, "0044-03-15 BC" },
	{ "span", { .kind = TYPE_TIME }, "-100:30:00" },
	{ "clock", { .kind = TYPE_TIME, .scale = 3 }, "23:30:00.25" },
	{ "ts", { .kind = TYPE_TIMESTAMP, .scale = 6 }, "2024-03-31 01:30:00.123456" },
	{ "at", { .kind = TYPE_INSTANT, .scale = 6 }, "2024-06-30 23:00:00" },
};

static inline struct table *example_table(void)
{
	struct table *table = table_new("shop", NULL, "orders");
	for (size_t i = 0; i < COUNT(cells); i++)
		table_add_column(table, cells[i].name)->type = cells[i].type;
	return table;
}

static inline void fill_example_row(struct value row[COUNT(cells)])
{
	for (size_t i = 0; i < COUNT(cells); i++)
		row[i] = cells[i].value ? value_of(cells[i].value, strlen(cells[i].value)) : (struct value){ 0 };
}
