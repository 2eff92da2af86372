#include "lib/mysql_prepared.h"

#include "lib/mysql.h"
#include "lib/mysql_login.h"

enum { ERROR_UNKNOWN_COMMAND = 1047 };

static void forget(struct prepared_statement *statement)
{
	if (statement->handle != NULL)
		mysql_stmt_close(statement->handle);
	free(statement->text);
	*statement = (struct prepared_statement){ 0 };
}

void *mysql_find_prepared(struct mysql_prepared *prepared, const char *text)
{
	struct prepared_statement *recent = prepared->recent;
	for (size_t at = 0; at < COUNT(prepared->recent); at++) {
		struct prepared_statement found = recent[at];
		if (!text_equal(found.text, text))
			continue;
		memmove(recent + 1, recent, at * sizeof *recent);
		recent[0] = found;
		return found.handle;
	}
	return NULL;
}

struct preparation {
	struct prepared_statement *place;
	const char *text;
};

static bool prepare(void *connection, void *arg)
{
	const struct preparation *preparation = arg;
	forget(preparation->place);
	MYSQL_STMT *handle = preparation->place->handle = mysql_stmt_init(connection);
	return handle != NULL && mysql_stmt_prepare(handle, preparation->text, strlen(preparation->text)) == 0;
}

void *mysql_prepare(struct sql *sql, struct mysql_prepared *prepared, const char *text, struct error *err)
{
	struct preparation preparation = { &prepared->recent[COUNT(prepared->recent) - 1], text };
	if (mysql_send_bytes(sql, err) && mysql_blocking(sql, prepare, &preparation, err)) {
		preparation.place->text = xstrdup(text);
		return mysql_find_prepared(prepared, text);
	}
	if (sql->code == ERROR_UNKNOWN_COMMAND) /* to a proxy */
		err->class = ERROR_PERMANENT;
	return NULL;
}

static void bind_value(MYSQL_BIND *bind, struct mysql_parameter value)
{
	static const enum enum_field_types types[] = { [PARAMETER_BYTES] = MYSQL_TYPE_STRING,
		[PARAMETER_INT64] = MYSQL_TYPE_LONGLONG,
		[PARAMETER_DOUBLE] = MYSQL_TYPE_DOUBLE };
	bind->buffer_type = value.ptr ? types[value.kind] : MYSQL_TYPE_NULL;
	bind->buffer = (void *)value.ptr;
	bind->buffer_length = value.len;
}

struct execution {
	MYSQL_STMT *statement;
	const struct mysql_parameter *values;
	size_t count;
};

static bool execute(void *connection UNUSED, void *arg)
{
	const struct execution *execution = arg;
	MYSQL_STMT *statement = execution->statement;
	size_t width = mysql_stmt_param_count(statement);
	MYSQL_BIND *binds = xcalloc(width, sizeof *binds);
	bool ok = width > 0;
	for (size_t done = 0; ok && done < execution->count; done += width) {
		for (size_t i = 0; i < width; i++)
			bind_value(&binds[i], execution->values[done + i]);
		ok = mysql_stmt_bind_param(statement, binds) == 0 && mysql_stmt_execute(statement) == 0;
	}
	free(binds);
	return ok;
}

bool mysql_run_prepared(
    struct sql *sql, void *handle, const struct mysql_parameter *values, size_t count, struct error *err)
{
	struct execution execution = { handle, values, count };
	return mysql_send_bytes(sql, err) && mysql_blocking(sql, execute, &execution, err);
}

void mysql_prepared_free(struct mysql_prepared *prepared)
{
	for (size_t i = 0; i < COUNT(prepared->recent); i++)
		forget(&prepared->recent[i]);
}
