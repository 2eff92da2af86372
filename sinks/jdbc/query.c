/* The option `query`: a user's own statement, run for every row. */
#include "sinks/jdbc/jdbc.h"

#include <ctype.h>

struct query_piece {
	struct slice text;
	int column; /* whose value follows it; -1 after the last */
};

struct user_query {
	struct query_piece *pieces;
	size_t count;
};

static size_t quoted_length(const char *text, bool backslashes)
{
	size_t len = 1;
	while (text[len] != '\0' && text[len] != text[0])
		len += backslashes && text[len] == '\\' && text[len + 1] != '\0' ? 2 : 1;
	return len + (text[len] != '\0');
}

/* The length of a string, a quoted name, a comment or a cast's ::, none of which holds a parameter; else 0. */
static size_t opaque_length(const char *text, bool mysql)
{
	if (*text == '\'' || *text == '"' || *text == '`')
		return quoted_length(text, mysql && *text != '`');
	if (strncmp(text, "--", 2) == 0 || (mysql && *text == '#'))
		return strcspn(text, "\n");
	if (strncmp(text, "/*", 2) == 0)
		return strstr(text + 2, "*/") ? (size_t)(strstr(text + 2, "*/") + 2 - text) : strlen(text);
	return strncmp(text, "::", 2) == 0 ? 2 : 0;
}

static size_t parameter_length(const char *text, char sign)
{
	size_t len = 1;
	if (*text != sign || sign == '?')
		return *text == sign;
	while (isalnum((unsigned char)text[len]) || text[len] == '_' || (unsigned char)text[len] >= 0x80)
		len++;
	return len > 1 ? len : 0;
}

static const char *next_parameter(const char *text, char sign, bool mysql)
{
	while (*text) {
		size_t skip = opaque_length(text, mysql);
		if (skip == 0 && parameter_length(text, sign) > 0)
			break;
		text += skip ? skip : 1;
	}
	return text;
}

static int column_for(struct jdbc_sink *sink, struct slice parameter, size_t position, struct error *err)
{
	const struct table *table = sink->base.table;
	const struct node *option = option_find(sink->proto->section, "query");
	const char *name = arena_strndup(&sink->arena, parameter.ptr + 1, parameter.len - 1);
	int column = *name ? table_find_column(table, name) : position < table->column_count ? (int)position : -1;
	if (column < 0 && *name)
		node_error(option, err, "option \"query\" names :%s, which is no column of table \"%s\"", name,
		    table->path);
	else if (column < 0)
		node_error(option, err, "option \"query\" has more ? than the %zu columns of table \"%s\"",
		    table->column_count, table->path);
	return column;
}

struct user_query *user_query_compile(struct jdbc_sink *sink, struct error *err)
{
	bool mysql = sink->place->dialect == &mysql_dialect;
	size_t len = strlen(sink->config.query), most = 1;
	while (
	    len > 0 && (isspace((unsigned char)sink->config.query[len - 1]) || sink->config.query[len - 1] == ';'))
		len--;
	/* The newline ends a final comment. */
	const char *text = arena_printf(&sink->arena, "%.*s\n", (int)len, sink->config.query);
	char sign = *next_parameter(text, '?', mysql) ? '?' : ':';
	for (const char *at = text; *at; at++)
		most += *at == sign;
	struct user_query *query = ARENA_NEW(&sink->arena, struct user_query, 1);
	query->pieces = ARENA_NEW(&sink->arena, struct query_piece, most);
	for (;;) {
		const char *at = next_parameter(text, sign, mysql);
		struct query_piece *piece = &query->pieces[query->count++];
		*piece = (struct query_piece){ { text, (size_t)(at - text) }, -1 };
		if (*at == '\0')
			return query;
		text = at + parameter_length(at, sign);
		piece->column = column_for(sink, (struct slice){ at, (size_t)(text - at) }, query->count - 1, err);
		if (piece->column < 0)
			return NULL;
	}
}

static bool run_for_row(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct value *row, struct error *err)
{
	if (!rows_check(dest, sink, &row, 1, err))
		return false;
	struct buf *out = statement_begin(dest, sink);
	for (size_t i = 0; i < sink->query->count; i++) {
		const struct query_piece *piece = &sink->query->pieces[i];
		buf_add(out, piece->text.ptr, piece->text.len);
		if (piece->column >= 0)
			dml_add_value(dest, sink, (size_t)piece->column, row[piece->column]);
	}
	return statement_end(dest, err);
}

static bool has_parameters(const struct jdbc_sink *sink, const struct value *row)
{
	for (size_t i = 0; i + 1 < sink->query->count; i++)
		if (row[sink->query->pieces[i].column].state == VALUE_ABSENT)
			return false;
	return true;
}

/* As in SeaTunnel, the old row of an update or a delete is a row like any other, if the log has it. */
bool user_query_run(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct change *change, struct error *err)
{
	if (change->kind == CHANGE_TRUNCATE || change->kind == CHANGE_CASCADE)
		return true;
	if (change->before != NULL && has_parameters(sink, change->before) &&
	    !run_for_row(dest, sink, change->before, err))
		return false;
	if (change->kind == CHANGE_DELETE)
		return true;
	struct arena arena = { 0 };
	const struct value *row = row_merged(sink->base.table, change->after, change->before, &arena);
	bool ok = has_parameters(sink, row);
	if (ok) {
		ok = run_for_row(dest, sink, row, err);
	} else {
		error_set(err, ERROR_PERMANENT, "the source's log leaves out a value that \"query\" needs");
		error_hint(err, "Set REPLICA IDENTITY FULL on the table, or binlog_row_image = FULL.");
		wire_blame(dest, sink, err);
	}
	arena_free(&arena);
	return ok;
}
