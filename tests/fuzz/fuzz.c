#include "tests/fuzz/fuzz.h"

#include "lib/json.h"
#include "lib/sql.h"

#include <stdio.h>

struct slice fuzz_file;

/* The linker puts these in the place of the functions that they name. */
/* NOLINTBEGIN */
bool __wrap_file_read_text(
    const char *path UNUSED, size_t limit UNUSED, struct slice *text, struct arena *arena, struct error *err UNUSED)
{
	*text = (struct slice){ arena_strndup(arena, fuzz_file.ptr, fuzz_file.len), fuzz_file.len };
	return true;
}

struct sql *__wrap_mysql_open_connection(const struct sql_address *address UNUSED, struct error *err)
{
	error_set(err, ERROR_TRANSIENT, "a fuzzer has no server");
	return NULL;
}
/* NOLINTEND */

static void read_row(const struct value *row, size_t count)
{
	for (size_t i = 0; row != NULL && i < count; i++)
		if (row[i].state == VALUE_SET)
			hash_bytes(value_slice(row[i]).ptr, row[i].len, 0);
}

void fuzz_read_batch(const struct batch *batch)
{
	VEC_FOREACH (change, &batch->changes) {
		if (change->kind == CHANGE_CASCADE)
			continue;
		read_row(change->before, change->table->column_count);
		read_row(change->after, change->table->column_count);
	}
	VEC_FOREACH (event, &batch->events)
		if (event->new != NULL)
			fuzz_check_stored(event->new);
}

void fuzz_check_stored(const struct table *table)
{
	struct arena arena = { 0 };
	struct error err;
	const char *text = json_text(&arena, table_save(&arena, table));
	const struct node *saved = json_parse(&arena, slice_of(text), NULL, &err);
	struct table *loaded = saved ? table_load(saved, &err) : NULL;
	if (loaded == NULL) {
		fprintf(stderr, "%s, in %s\n", err.message, text);
		abort();
	}
	table_unref(loaded);
	arena_free(&arena);
}
