#include "cdc/postgres/copy_out.h"

#include "cdc/pg_array.h"
#include "lib/postgres.h"
#include "lib/task.h"

enum { ADOPT_BYTES = 32 << 10 }; /* a row of this size joins the batch uncopied */

/* COPY TO writes no octal or hexadecimal escapes. */
static size_t unescape(char *text, char *backslash, char *end)
{
	static const char escapes[256] = {
		['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t', ['v'] = '\v'
	};
	char *out = backslash;
	for (char *at = backslash; at + 1 < end;) {
		char meant = escapes[(unsigned char)at[1]];
		*out++ = (char)(meant ? meant : at[1]);
		at += 2;
		char *next = memchr(at, '\\', (size_t)(end - at));
		size_t len = (size_t)((next ? next : end) - at);
		memmove(out, at, len);
		out += len;
		at += len;
	}
	return (size_t)(out - text);
}

bool copy_out_parse(char *line, size_t len, const struct table *table, struct value *row)
{
	if (len == 0 || line[len - 1] != '\n')
		return false;
	char *end = line + len, *backslash = memchr(line, '\\', len);
	end[-1] = '\t';
	for (size_t i = 0; i < table->column_count; i++) {
		char *text = line, *tab = memchr(line, '\t', (size_t)(end - line));
		if (tab == NULL)
			return false;
		line = tab + 1;
		len = (size_t)(tab - text);
		if (backslash != NULL && backslash < tab) {
			bool is_null = len == 2 && text[0] == '\\' && text[1] == 'N';
			len = is_null ? 0 : unescape(text, backslash, tab);
			backslash = memchr(line, '\\', (size_t)(end - line));
			if (is_null) {
				row[i] = (struct value){ 0 };
				continue;
			}
		}
		enum type_kind kind = table->columns[i].type.kind;
		row[i] = value_of(text, pg_text_differs(kind) ? pg_text_to_canonical(text, len, kind) : len);
	}
	return line == end;
}

/* The header travels with whatever follows it. No row can be taken for it, as none has that many columns. */
static void add_packed(struct batch *batch, const struct table *table, struct slice data)
{
	struct slice header = SLICE(BINARY_COPY_HEADER);
	if (data.len >= header.len && memcmp(data.ptr, header.ptr, header.len) == 0)
		data = (struct slice){ data.ptr + header.len, data.len - header.len };
	if (data.len <= strlen(BINARY_COPY_TRAILER))
		return;
	struct value *row = arena_alloc(&batch->arena, sizeof *row);
	*row = value_of(data.ptr, data.len);
	VEC_PUSH(&batch->changes,
	    (struct change){
	        .table = table, .after = row, .kind = CHANGE_INSERT, .flags = CHANGE_COPIED | CHANGE_PACKED });
}

bool copy_out_read(
    struct sql *sql, bool binary, const struct table *table, struct batch *batch, bool *done, struct error *err)
{
	*done = false;
	while (batch_size(batch) < BATCH_BYTES) {
		struct slice data;
		enum copy_read result = postgres_copy_read(sql, &data, FOREVER, err);
		if (result != COPY_DATA)
			return *done = result == COPY_ENDED;
		char *line;
		if (data.len >= ADOPT_BYTES)
			arena_adopt(&batch->arena, line = postgres_copy_keep(sql), data.len);
		else
			line = arena_copy(&batch->arena, data.ptr, data.len);
		if (binary)
			add_packed(batch, table, (struct slice){ line, data.len });
		else if (!copy_out_parse(line, data.len, table, batch_add_copied(batch, table)))
			return error_set(
			    err, ERROR_TABLE, "COPY gave a row that does not fit table \"%s\"", table->path);
	}
	batch->behind = true;
	return task_yield(err);
}
