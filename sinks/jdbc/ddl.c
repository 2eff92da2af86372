/* Making tables and indexes. */
#include "lib/log.h"
#include "sinks/jdbc/jdbc.h"

#include <ctype.h>

const char *ddl_preset(struct jdbc_sink *sink, size_t index)
{
	const struct jdbc_column *column = &sink->columns[index];
	if (column->source->counts)
		return NULL;
	if (column->native && column->source->native_default != NULL)
		return column->source->native_default;
	return value_literal(sink, index, column->source->preset);
}

void ddl_add_create(struct buf *out, struct jdbc_sink *sink, const char *table, bool with_key)
{
	const struct dialect *dialect = sink->place->dialect;
	buf_printf(out, "CREATE TABLE %s (", table);
	for (size_t i = 0; i < sink->base.table->column_count; i++) {
		buf_text(out, i ? ", " : "");
		dialect->add_column(out, sink, i, ddl_preset(sink, i));
	}
	if (with_key && sink->keyed) {
		buf_text(out, ", ");
		dialect->add_primary_key(out, sink);
	}
	buf_char(out, ')');
	dialect->add_table_tail(out, sink, table);
}

void ddl_add_index(struct buf *out, const struct jdbc_sink *sink, const char *table,
    const struct table_index *index, const char *method)
{
	buf_text(out, index->unique ? "CREATE UNIQUE INDEX " : "CREATE INDEX ");
	add_index_name(out, sink, index->name);
	buf_printf(out, " ON %s %s", table, index->native ? index->native : method);
	for (size_t i = 0; index->native == NULL && i < index->key.count; i++)
		buf_printf(out, "%s%s%s%s", i ? ", " : "(", sink->columns[index->key.columns[i]].quoted,
		    !*method && i < 32 && index->descending >> i & 1 ? " DESC" : "",
		    i + 1 == index->key.count ? ")" : "");
	buf_char(out, ';');
}

static bool create(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const char *table, bool with_key, bool drops, struct error *err)
{
	struct buf text = { 0 };
	if (drops)
		buf_printf(&text, "DROP TABLE IF EXISTS %s;", table);
	ddl_add_create(&text, sink, table, with_key);
	return wire_define_all(dest, sink, &text, err);
}

/* Where DDL commits, even a DROP of nothing waits for the disk, and a failure spoils no transaction. */
bool ddl_create(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const char *table, bool with_key, bool again, struct error *err)
{
	bool drops_late = again && dest->dialect->ddl_commits;
	return create(dest, sink, table, with_key, again && !drops_late, err) ||
	    (drops_late && err->class == ERROR_TABLE && create(dest, sink, table, with_key, true, err));
}

static bool create_at_once(struct jdbc_dest *dest, struct jdbc_sink *sink, const char *table,
    const struct table_index *indexes, size_t count, struct error *err)
{
	struct buf text = { 0 };
	struct error failure;
	bool undoable = !dest->dialect->ddl_commits;
	buf_text(&text, undoable ? "SAVEPOINT st_agent_index;" : "");
	dest->dialect->add_indexes(&text, sink, table, indexes, count);
	buf_text(&text, undoable ? "RELEASE st_agent_index;" : "");
	if (wire_define_all(dest, sink, &text, err))
		return true;
	if (undoable && err->class == ERROR_TABLE &&
	    !wire_run(dest, NULL, &failure, "ROLLBACK TO st_agent_index; RELEASE st_agent_index"))
		*err = failure;
	return false;
}

static bool create_leniently(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const char *table, struct table_index index, struct error *err)
{
	while (!create_at_once(dest, sink, table, &index, 1, err)) {
		if (err->class != ERROR_TABLE)
			return false;
		log_warning("index %s target=%s index=%s reason=\"%s\"",
		    index.unique ? "not made unique" : "left out", sink->base.target, index.name,
		    index.unique ? "the target refuses it" : err->message);
		if (!index.unique)
			break;
		index.unique = false;
	}
	return true;
}

bool ddl_create_indexes(struct jdbc_dest *dest, struct jdbc_sink *sink, const char *table,
    const struct table_index *indexes, size_t count, struct error *err)
{
	if (count == 0 || create_at_once(dest, sink, table, indexes, count, err))
		return true;
	bool ok = err->class == ERROR_TABLE;
	for (size_t i = 0; ok && i < count; i++)
		ok = create_leniently(dest, sink, table, indexes[i], err);
	return ok;
}

void ddl_report_unused(const struct jdbc_sink *sink, const char *what)
{
	log_warning("table setting unused target=%s setting=\"%s\"", sink->base.target, what);
}

static bool is_plain_word(const char *text)
{
	for (const char *at = text; *at; at++)
		if (!isalnum((unsigned char)*at) && *at != '_' && *at != '.')
			return false;
	return *text != '\0';
}

void ddl_add_options(struct buf *out, const struct jdbc_sink *sink, bool (*is_known)(const char *name))
{
	const struct node *options = sink->base.table->options;
	for (size_t i = 0; options != NULL && i < options->count; i++) {
		const struct node *option = options->items[i];
		if (is_known != NULL && is_plain_word(option->key) && is_known(option->key) &&
		    option->text != NULL && is_plain_word(option->text))
			buf_printf(out, "%s%s = %s", out->len ? ", " : "", option->key, option->text);
		else
			ddl_report_unused(sink, option->key);
	}
}
