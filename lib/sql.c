#include "lib/sql.h"

#include <stdarg.h>
#include <stdio.h>

struct sql *sql_connect(const struct sql_address *address, struct error *err)
{
	switch (address->engine) {
	case ENGINE_POSTGRES: return postgres_connect(address, err);
	case ENGINE_SQLITE: return sqlite_connect(address, err);
	default: return mysql_open_connection(address, err);
	}
}

void sql_close(struct sql *sql)
{
	if (sql != NULL)
		sql->ops->close(sql);
}

bool sql_run(struct sql *sql, struct slice text, struct error *err)
{
	return sql->ops->query(sql, text, NULL, NULL, err);
}

PRINTF(5, 0)
static bool query_formatted(struct sql *sql, struct sql_rows *rows, struct arena *arena, struct error *err,
    const char *format, va_list args)
{
	char *text;
	if (vasprintf(&text, format, args) < 0)
		abort();
	bool ok = sql->ops->query(sql, slice_of(text), rows, arena, err);
	free(text);
	return ok;
}

bool sql_runf(struct sql *sql, struct error *err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	bool ok = query_formatted(sql, NULL, NULL, err, format, args);
	va_end(args);
	return ok;
}

bool sql_queryf(
    struct sql *sql, struct sql_rows *rows, struct arena *arena, struct error *err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	*rows = (struct sql_rows){ 0 };
	bool ok = query_formatted(sql, rows, arena, err, format, args);
	va_end(args);
	return ok;
}

static bool is_mysql(enum engine engine)
{
	return engine == ENGINE_MYSQL || engine == ENGINE_MARIADB;
}

void sql_add_name(struct buf *out, enum engine engine, const char *name)
{
	buf_quoted(out, slice_of(name), is_mysql(engine) ? '`' : '"');
}

static void add_mysql_literal(struct buf *out, struct slice text)
{
	size_t done = 0;
	buf_char(out, '\'');
	for (size_t i = 0; i < text.len; i++) {
		char c = text.ptr[i];
		if (c != '\'' && c != '\\' && c != '\0')
			continue;
		buf_add(out, text.ptr + done, i - done);
		buf_add(out, (char[]){ '\\', (char)(c ? c : '0') }, 2);
		done = i + 1;
	}
	if (done < text.len)
		buf_add(out, text.ptr + done, text.len - done);
	buf_char(out, '\'');
}

void sql_add_literal(struct buf *out, enum engine engine, struct slice text)
{
	if (is_mysql(engine))
		add_mysql_literal(out, text);
	else
		buf_quoted(out, text, '\'');
}

static const char *moved_to(struct arena *arena, struct buf *text)
{
	const char *copy = arena_strndup(arena, text->ptr, text->len);
	buf_free(text);
	return copy;
}

const char *sql_name(struct arena *arena, enum engine engine, const char *name)
{
	struct buf out = { 0 };
	sql_add_name(&out, engine, name);
	return moved_to(arena, &out);
}

const char *sql_literal(struct arena *arena, enum engine engine, const char *text)
{
	struct buf out = { 0 };
	sql_add_literal(&out, engine, slice_of(text));
	return moved_to(arena, &out);
}
