/* Reading a target back, for `verify`. */
#include "cdc/jdbc/query.h"
#include "cdc/source.h"
#include "sinks/jdbc/jdbc.h"

#include <inttypes.h>

struct scan {
	struct stream base;
	struct query query;
	struct table *read_as; /* has only the kinds of type that the reader must convert */
};

static bool scan_read(
    struct stream *stream, struct batch *batch, const struct position *until UNUSED, struct error *err)
{
	return query_read(&container_of(stream, struct scan, base)->query, batch, &batch->last, err);
}

static void scan_close(struct stream *stream)
{
	struct scan *scan = container_of(stream, struct scan, base);
	query_close(&scan->query);
	table_unref(scan->read_as);
	free(scan);
}

static enum type_kind kind_to_read(const struct jdbc_sink *sink, const struct jdbc_column *column)
{
	enum type_kind kind = column->source->type.kind;
	if (column->form == FORM_BYTES)
		return TYPE_BYTES;
	return sink->engine == ENGINE_POSTGRES && (kind == TYPE_BOOLEAN || kind == TYPE_INSTANT) ? kind : TYPE_TEXT;
}

/* MySQL prints a FLOAT with six digits, a BIT as bytes, and a ZEROFILL or a YEAR with zeros in front. */
static void add_reading(struct buf *out, const struct jdbc_sink *sink, const struct jdbc_column *column)
{
	enum form form = sink->place->dialect == &mysql_dialect ? column->form : FORM_TEXT;
	if (form == FORM_BITS)
		buf_printf(out, "LPAD(BIN(%s), %" PRIu32 ", '0')", column->quoted, column->source->type.length);
	else if (form == FORM_FLOAT || form == FORM_DOUBLE)
		buf_printf(out, "%s + 0e0", column->quoted);
	else
		buf_printf(out, form == FORM_INTEGER || form == FORM_DECIMAL ? "%s + 0" : "%s", column->quoted);
}

struct stream *jdbc_scan(struct destination *base, struct sink *instance, struct error *err)
{
	static const struct stream_ops ops = { .read = scan_read, .close = scan_close };
	struct jdbc_dest *dest = jdbc_dest_of(base);
	struct jdbc_sink *sink = jdbc_sink_of(instance);
	if (dest->sql == NULL || sink->query != NULL) {
		error_set(err, ERROR_TABLE,
		    dest->sql ? "only the job's query knows where the rows go" : "its database does not exist");
		return NULL;
	}
	layout_prepare(dest, sink);
	struct scan *scan = NEW(struct scan);
	struct buf select = { 0 };
	*scan = (struct scan){ .base.ops = &ops, .read_as = table_new(NULL, sink->space, sink->name) };
	buf_text(&select, "SELECT ");
	for (size_t i = 0; i < instance->table->column_count; i++) {
		buf_text(&select, i ? ", " : "");
		add_reading(&select, sink, &sink->columns[i]);
		table_add_column(scan->read_as, sink->columns[i].name)->type.kind =
		    kind_to_read(sink, &sink->columns[i]);
	}
	buf_printf(&select, " FROM %s", sink->full);
	bool ok = query_open(&scan->query, dest->sql, buf_string(&select), scan->read_as, err);
	buf_free(&select);
	if (!ok)
		scan_close(&scan->base);
	return ok ? &scan->base : NULL;
}

/* It may be asked before any connection has told MySQL from MariaDB, which convert alike. */
struct value jdbc_as_held(struct sink *instance, size_t index, struct value value, struct arena *arena)
{
	struct jdbc_sink *sink = jdbc_sink_of(instance);
	struct jdbc_column column = { .source = sink->columns[index].source, .warned = true };
	column_prepare(&column, instance->table->engine, sink->place->dialect->engine);
	return value.state == VALUE_SET && (column.care & CARE_CONVERTS)
	    ? value_convert(&column, sink, value, arena)
	    : value;
}
