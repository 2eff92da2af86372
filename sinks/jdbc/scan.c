/* Reading a target back, for `verify`. */
#include "sinks/jdbc/jdbc.h"

#include <inttypes.h>

struct value *scan_add_row(struct scan *scan)
{
	const struct table *table = scan->sink->base.table;
	struct value *row = ARENA_NEW(&scan->batch->arena, struct value, table->column_count);
	VEC_PUSH(&scan->batch->changes, (struct change){ .table = table, .after = row, .kind = CHANGE_INSERT });
	return row;
}

static bool scan_read(
    struct stream *stream, struct batch *batch, const struct position *until UNUSED, struct error *err)
{
	struct scan *scan = container_of(stream, struct scan, base);
	scan->batch = batch;
	bool ok = scan->dest->dialect->scan(scan, err);
	scan->started = true;
	return ok;
}

static void scan_close(struct stream *stream)
{
	struct scan *scan = container_of(stream, struct scan, base);
	buf_free(&scan->select);
	free(scan);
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
	*scan = (struct scan){ .base.ops = &ops, .dest = dest, .sink = sink };
	for (size_t i = 0; i < instance->table->column_count; i++) {
		buf_text(&scan->select, i ? ", " : "SELECT ");
		add_reading(&scan->select, sink, &sink->columns[i]);
	}
	buf_printf(&scan->select, "%s FROM %s", scan->select.len ? "" : "SELECT", sink->full);
	return &scan->base;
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
