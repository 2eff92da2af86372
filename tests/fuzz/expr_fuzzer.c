/* An expression in either dialect, compiled and run on one row; and the same text as a projection and a query. */
#include "tests/fuzz/fuzz.h"

#include "tests/unit/expr_row.h"
#include "transform/expr/expr.h"

static void run(const char *text, enum dialect dialect, const struct table *table)
{
	struct settings settings = { .zone = "Europe/Berlin", .decimal_precision = 19 };
	struct error err;
	struct program program = { dialect, &settings, table, zone_find(settings.zone, &err), .absent = -1 };
	struct value row[COUNT(cells)], value;
	struct syntax *syntax = syntax_parse(text, dialect, &program.memory, &err);
	struct expr *expr = syntax ? expr_compile(&program, syntax, &err) : NULL;
	fill_example_row(row);
	program.row = row;
	program.event = "+I";
	if (expr != NULL && expr_evaluate_value(expr, &value) && value.state == VALUE_SET)
		hash_bytes(value_slice(value).ptr, value.len, 0);
	program_free(&program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct arena arena = { 0 };
	struct error err;
	struct table *table = example_table();
	const char *text = arena_strndup(&arena, (const char *)data, size);
	run(text, FLINK, table);
	run(text, ZETA, table);
	syntax_parse_projection(text, &(struct select){ 0 }, &arena, &err);
	syntax_parse_query(text, &(struct select){ 0 }, &arena, &err);
	table_unref(table);
	arena_free(&arena);
	return 0;
}
