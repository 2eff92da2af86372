#include "sinks/console.h"

#include "cdc/row_kind.h"
#include "cdc/seatunnel_type.h"
#include "lib/encode.h"
#include "lib/task.h"
#include "sinks/format/display.h"
#include "sinks/output.h"

enum { FLUSH_BYTES = 256 << 10 };

struct console {
	struct sink_proto base;
	bool prints;
	int64_t delay_ms;
	struct map counts; /* table path to the uint64_t of its rows so far */
};

struct console_table {
	struct sink base;
	uint64_t *count;
	bool introduced;
};

static const struct option_spec console_options[] = {
	{ "log.print.data", .type = OPTION_BOOL, .offset = offsetof(struct console, prints), .preset = "true" },
	{ "log.print.delay.ms", .type = OPTION_INT, .offset = offsetof(struct console, delay_ms),
	    .max = INT32_MAX },
	{ 0 },
};

static void console_destroy(struct sink_proto *proto)
{
	struct console *console = container_of(proto, struct console, base);
	map_free(&console->counts, free);
	free(console);
}

static struct sink_proto *console_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	struct console *console = NEW(struct console);
	struct arena scratch = { 0 };
	bool ok = options_read(console_options, section, console, &scratch, err);
	arena_free(&scratch);
	if (!ok)
		console_destroy(&console->base);
	return ok ? &console->base : NULL;
}

static struct sink *console_instantiate(struct sink_proto *proto, const struct table *table,
    const struct node *rendered UNUSED, struct error *err UNUSED)
{
	struct console *console = container_of(proto, struct console, base);
	struct console_table *t = NEW(struct console_table);
	t->base = (struct sink){ .place = "console", .target = table->path };
	if ((t->count = map_get(&console->counts, table->path)) == NULL)
		map_put(&console->counts, table->path, t->count = NEW(uint64_t));
	return &t->base;
}

static void console_destroy_sink(struct sink *sink)
{
	free(container_of(sink, struct console_table, base));
}

static void add_introduction(struct buf *out, const struct table *table)
{
	buf_text(out, "output rowType: ");
	for (size_t i = 0; i < table->column_count; i++) {
		buf_printf(out, "%s%s<", i ? ", " : "", table->columns[i].name);
		seatunnel_type_name(out, &table->columns[i].type);
		buf_char(out, '>');
	}
	buf_char(out, '\n');
}

/* `only` lists the columns that `values` holds, or is NULL for all. */
static void add_line(struct buf *out, struct console_table *t, const char *kind, const struct value *values,
    const struct key *only, struct arena *scratch)
{
	const struct table *table = t->base.table;
	buf_text(out, "subtaskIndex=0  rowIndex=");
	out->len += print_uint(buf_reserve(out, NUMBER_TEXT_SIZE), ++*t->count);
	buf_text(out, ":  SeaTunnelRow#tableId=");
	buf_text(out, table->path);
	buf_text(out, " SeaTunnelRow#kind=");
	buf_text(out, kind);
	buf_text(out, " : ");
	for (size_t i = 0; i < (only ? only->count : table->column_count); i++) {
		const struct column *column = &table->columns[only ? only->columns[i] : i];
		if (i > 0)
			buf_text(out, ", ");
		if (only != NULL)
			buf_printf(out, "%s=", column->name);
		if (values[i].state == VALUE_ABSENT)
			buf_text(out, "(not logged)");
		display_value(out, &column->type, values[i], scratch);
	}
	buf_char(out, '\n');
}

static void add_change(struct buf *out, struct console_table *t, const struct change *change, struct arena *scratch)
{
	struct kind_row rows[2];
	for (size_t i = 0, count = change_rows(change, rows, scratch); i < count; i++)
		add_line(out, t, row_kind_names[rows[i].kind], rows[i].values, NULL, scratch);
	if (change->kind == CHANGE_TRUNCATE)
		add_line(out, t, "TRUNCATE", NULL, &(struct key){ 0 }, scratch);
	if (change->kind != CHANGE_CASCADE)
		return;
	const struct key *key = &change->table->foreign_keys[change->foreign_key].key;
	add_line(out, t, change->after ? "CASCADE_BEFORE" : "CASCADE_DELETE", change->before, key, scratch);
	if (change->after != NULL)
		add_line(out, t, "CASCADE_AFTER", change->after, key, scratch);
}

static bool console_write(
    struct destination *dest UNUSED, const struct change *changes, size_t count, struct error *err)
{
	struct buf out = { 0 };
	struct arena scratch = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < count; i++) {
		struct console_table *t = container_of(changes[i].sink, struct console_table, base);
		const struct console *console = container_of(t->base.proto, struct console, base);
		if (!t->introduced)
			add_introduction(&out, t->base.table);
		t->introduced = true;
		if (console->prints)
			add_change(&out, t, &changes[i], &scratch);
		if (out.len >= FLUSH_BYTES || console->delay_ms > 0 || i + 1 == count)
			ok = output_print(&out, err) &&
			    (console->delay_ms == 0 || task_sleep((int)console->delay_ms, err));
	}
	buf_free(&out);
	arena_free(&scratch);
	return ok;
}

const struct sink_ops console_sink = {
	.name = "Console",
	.options = console_options,
	.keeps_history = true,
	.one_writer = true,
	.configure = console_configure,
	.instantiate = console_instantiate,
	.destroy_sink = console_destroy_sink,
	.destroy_proto = console_destroy,
	.open = output_open,
	.close = output_close,
	.write = console_write,
};
