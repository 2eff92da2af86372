#include "lib/mysql_prepared.h"

#include "lib/mysql.h"
#include "lib/mysql_login.h"

struct execution {
	struct mysql_prepared *prepared;
	const char *text;
	const struct mysql_parameter *values;
	size_t count;
};

static void forget(struct prepared_statement *statement)
{
	if (statement->handle != NULL)
		mysql_stmt_close(statement->handle);
	free(statement->text);
	*statement = (struct prepared_statement){ 0 };
}

/* Moves the statement to the front. One that is new takes the place of the one that was used longest ago. */
static MYSQL_STMT *prepare(MYSQL *connection, struct mysql_prepared *prepared, const char *text)
{
	struct prepared_statement *recent = prepared->recent;
	size_t at = 0;
	while (at + 1 < COUNT(prepared->recent) && !text_equal(recent[at].text, text))
		at++;
	struct prepared_statement found = recent[at];
	memmove(recent + 1, recent, at * sizeof *recent);
	recent[0] = found;
	if (text_equal(found.text, text))
		return found.handle;
	forget(recent);
	recent->handle = mysql_stmt_init(connection);
	prepared->refused = recent->handle == NULL || mysql_stmt_prepare(recent->handle, text, strlen(text)) != 0;
	recent->text = prepared->refused ? NULL : xstrdup(text);
	return prepared->refused ? NULL : recent->handle;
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

static bool execute(void *connection, void *arg)
{
	const struct execution *execution = arg;
	MYSQL_STMT *statement = prepare(connection, execution->prepared, execution->text);
	size_t width = statement ? mysql_stmt_param_count(statement) : 0;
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

bool mysql_run_prepared(struct sql *sql, struct mysql_prepared *prepared, const char *statement,
    const struct mysql_parameter *values, size_t count, struct error *err)
{
	struct execution execution = { prepared, statement, values, count };
	return mysql_send_bytes(sql, err) && mysql_blocking(sql, execute, &execution, err);
}

void mysql_prepared_free(struct mysql_prepared *prepared)
{
	for (size_t i = 0; i < COUNT(prepared->recent); i++)
		forget(&prepared->recent[i]);
}
