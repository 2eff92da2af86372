#include "cdc/fake/fake.h"

#include "cdc/literal.h"
#include "cdc/row_kind.h"
#include "lib/calendar.h"
#include "lib/task.h"

enum { MAX_WAIT_MS = 1000 };

struct fake_table {
	const struct node *schema, *rows, *tables;
	int64_t row_count, splits, pause_ms;
	struct table *table;
	struct randomizer *randomizer;
	struct changes listed; /* what `rows` holds */
};

struct fake {
	struct source base;
	struct arena arena;
	int64_t readers;
	const char *output;
	VEC(struct fake_table) tables;
};

#define TABLE(option, field, kind) .name = (option), .offset = offsetof(struct fake_table, field), .type = (kind)
#define READ_ELSEWHERE(option) .name = (option), .type = OPTION_IGNORED
static const struct option_spec fake_options[] = {
	{ TABLE("schema", schema, OPTION_NODE) },
	{ TABLE("tables_configs", tables, OPTION_NODE) },
	{ TABLE("rows", rows, OPTION_NODE) },
	{ TABLE("row.num", row_count, OPTION_INT), .preset = "5", .max = 1LL << 48 },
	{ TABLE("split.num", splits, OPTION_INT), .preset = "1", .min = 1, .max = INT32_MAX },
	{ TABLE("split.read-interval", pause_ms, OPTION_INT), .preset = "1", .max = INT32_MAX },
	{ READ_ELSEWHERE("string.*") },
	{ READ_ELSEWHERE("bytes.length") },
	{ READ_ELSEWHERE("array.size") },
	{ READ_ELSEWHERE("map.size") },
	{ READ_ELSEWHERE("tinyint.*") },
	{ READ_ELSEWHERE("smallint.*") },
	{ READ_ELSEWHERE("int.*") },
	{ READ_ELSEWHERE("bigint.*") },
	{ READ_ELSEWHERE("float.*") },
	{ READ_ELSEWHERE("double.*") },
	{ READ_ELSEWHERE("date.*") },
	{ READ_ELSEWHERE("time.*") },
	{ 0 },
};

static const struct option_spec source_options[] = {
	{ "parallelism", .type = OPTION_INT, .offset = offsetof(struct fake, readers) },
	{ "plugin_output", "result_table_name", .type = OPTION_STRING, .offset = offsetof(struct fake, output) },
	{ 0 },
};

struct listed_row {
	int kind;
	const struct node *fields;
};

static const struct option_spec row_options[] = {
	{ "kind", .type = OPTION_ENUM, .offset = offsetof(struct listed_row, kind), .required = true,
	    .choices = row_kind_names },
	{ "fields", .type = OPTION_NODE, .offset = offsetof(struct listed_row, fields), .required = true },
	{ 0 },
};

/* The parts of the clock that a literal such as CURRENT_DATE asks for, or 0. */
static unsigned clock_parts(const struct node *node, enum type_kind kind)
{
	const char *text = node ? node->text : NULL;
	if (kind == TYPE_DATE && text_equal(text, "CURRENT_DATE"))
		return MOMENT_DATE;
	if (kind == TYPE_TIME && text_equal(text, "CURRENT_TIME"))
		return MOMENT_TIME;
	return kind == TYPE_TIMESTAMP && text_equal(text, "CURRENT_TIMESTAMP") ? MOMENT_DATE | MOMENT_TIME : 0;
}

static bool read_value(
    const struct node *node, struct column *column, struct value *value, struct arena *arena, struct error *err)
{
	enum type_kind kind = column->type.kind;
	unsigned parts = clock_parts(node, kind);
	if (parts != 0) {
		struct zone *zone = zone_find(NULL, err);
		if (zone == NULL)
			return false;
		struct moment now = zone_show(zone, moment_of_ms(clock_wall_ms()));
		char *text = arena_alloc(arena, MOMENT_TEXT_SIZE);
		now.seconds = parts & MOMENT_DATE ? now.seconds : floor_mod(now.seconds, DAY_SECONDS);
		*value = value_of(text, moment_print(text, now, parts));
	} else if (!literal_read(node, &column->type, value, arena, err)) {
		return false;
	}
	/* The type must hold every listed value. */
	const char *point = value->state == VALUE_SET ? memchr(value->ptr, '.', value->len) : NULL;
	if (point != NULL && (kind == TYPE_TIME || kind == TYPE_TIMESTAMP))
		column->type.scale = MAX(column->type.scale, (int32_t)(value->ptr + value->len - point - 1));
	return true;
}

/* An UPDATE_AFTER joins the UPDATE_BEFORE in front of it. A listed row need not fit those before it. */
static void add_listed(struct fake_table *t, enum row_kind kind, struct value *values)
{
	struct change *last = t->listed.count ? &t->listed.items[t->listed.count - 1] : NULL;
	bool old = kind == ROW_UPDATE_BEFORE || kind == ROW_DELETE;
	bool half = kind == ROW_UPDATE_BEFORE || kind == ROW_UPDATE_AFTER;
	t->table->only_inserts &= kind == ROW_INSERT;
	if (kind == ROW_UPDATE_AFTER && last && last->kind == CHANGE_DELETE && (last->flags & CHANGE_HALF)) {
		last->kind = CHANGE_UPDATE;
		last->flags = CHANGE_UNSURE;
		last->after = values;
		return;
	}
	struct change change = { .table = t->table, .kind = old ? CHANGE_DELETE : CHANGE_INSERT };
	change.flags = CHANGE_UNSURE | (half ? CHANGE_HALF : 0);
	*(old ? &change.before : &change.after) = values;
	VEC_PUSH(&t->listed, change);
}

static bool read_listed(struct fake_table *t, const struct node *node, struct arena *arena, struct error *err)
{
	struct listed_row row = { 0 };
	struct table *table = t->table;
	if (!options_read(row_options, node, &row, arena, err))
		return false;
	if (row.fields->text != NULL)
		return node_error(
		    row.fields, err, "option \"fields\" must be a list, with a value for each column");
	struct value *values = ARENA_NEW(arena, struct value, table->column_count);
	for (size_t i = 0; i < table->column_count; i++) {
		const struct node *field = node_get(row.fields, table->columns[i].name);
		if (row.fields->kind == NODE_LIST && i < row.fields->count)
			field = row.fields->items[i];
		if (!read_value(field, &table->columns[i], &values[i], arena, err))
			return false;
	}
	add_listed(t, (enum row_kind)row.kind, values);
	return true;
}

static bool add_table(struct fake *fake, const struct node *section, struct error *err)
{
	VEC_PUSH(&fake->tables, (struct fake_table){ 0 });
	struct fake_table *t = &fake->tables.items[fake->tables.count - 1];
	if (!options_read(fake_options, section, t, &fake->arena, err))
		return false;
	if (t->schema == NULL) {
		node_error(section, err, "option \"schema\" is required");
		return error_hint(err, "Add schema { fields { id = int, name = string } }.");
	}
	if ((t->table = fake_schema_read(t->schema, fake->output, err)) == NULL)
		return false;
	for (const struct fake_table *other = fake->tables.items; other < t; other++) {
		if (strcmp(other->table->path, t->table->path) == 0) {
			node_error(t->schema, err, "two tables are named \"%s\"", t->table->path);
			return error_hint(err, "Give each a schema.table of its own.");
		}
	}
	t->table->only_inserts = true;
	if (t->rows != NULL && t->rows->kind != NODE_LIST)
		return node_error(
		    t->rows, err, "option \"rows\" must be a list of { kind = INSERT, fields = [...] }");
	for (size_t i = 0; t->rows != NULL && i < t->rows->count; i++)
		if (!read_listed(t, t->rows->items[i], &fake->arena, err))
			return false;
	return t->rows != NULL || (t->randomizer = randomizer_new(section, t->table, &fake->arena, err)) != NULL;
}

static void fake_destroy(struct source *source)
{
	struct fake *fake = container_of(source, struct fake, base);
	VEC_FOREACH (t, &fake->tables) {
		table_unref(t->table);
		VEC_FREE(&t->listed);
	}
	VEC_FREE(&fake->tables);
	arena_free(&fake->arena);
	free(fake);
}

static struct source *fake_configure(
    const struct node *section, const struct settings *settings, const char *label UNUSED, struct error *err)
{
	struct fake *fake = NEW(struct fake);
	const struct node *tables = option_find(section, "tables_configs");
	fake->base.bounded = true;
	fake->readers = settings->parallelism;
	bool ok = options_read(source_options, section, fake, &fake->arena, err);
	for (size_t i = 0; ok && tables != NULL && i < tables->count; i++)
		ok = add_table(fake, tables->items[i], err);
	if (ok && (fake->tables.count > 0 || add_table(fake, section, err)))
		return &fake->base;
	fake_destroy(&fake->base);
	return NULL;
}

static bool fake_describe(struct source *source, struct listing *listing, struct error *err UNUSED)
{
	struct fake *fake = container_of(source, struct fake, base);
	VEC_FOREACH (t, &fake->tables) {
		int64_t rows = t->rows ? (int64_t)t->rows->count : t->row_count;
		VEC_PUSH(listing, (struct listed_table){ table_ref(t->table), .rows = rows * fake->readers });
	}
	return true;
}

/* SeaTunnel's readers run side by side, so a split here holds that split of each of them. */
struct fake_stream {
	struct stream base;
	struct fake *fake;
	bool announced;
	size_t table;
	int64_t done;   /* of `row.num`, by earlier splits */
	int64_t given;  /* changes of this split */
	int64_t due_ms; /* when this split may start */
	struct buf scratch;
};

static void add_changes(struct fake_stream *s, const struct fake_table *t, int64_t total, struct batch *batch)
{
	/* Random keys can repeat. */
	struct change random = { .table = t->table, .flags = t->table->identity.count > 0 ? CHANGE_UNSURE : 0 };
	for (; s->given < total && batch_size(batch) < BATCH_BYTES; s->given++) {
		if (t->randomizer != NULL) {
			random.after = batch_row(batch, t->table);
			randomizer_fill(t->randomizer, random.after, &batch->arena, &s->scratch);
		}
		VEC_PUSH(
		    &batch->changes, t->randomizer ? random : t->listed.items[(size_t)s->given % t->listed.count]);
	}
}

static void read_split(struct fake_stream *s, struct batch *batch)
{
	const struct fake_table *t = &s->fake->tables.items[s->table];
	int64_t share = MIN((t->row_count + t->splits - 1) / t->splits, t->row_count - s->done);
	int64_t total = s->fake->readers * (t->randomizer || share == 0 ? share : (int64_t)t->listed.count);
	add_changes(s, t, total, batch);
	batch->behind = s->given < total;
	if (batch->behind)
		return;
	s->given = 0;
	s->done += share;
	if (s->done < t->row_count) {
		s->due_ms = clock_ms() + t->pause_ms;
	} else {
		s->done = 0;
		batch->last = ++s->table == s->fake->tables.count;
	}
}

static bool fake_read(
    struct stream *stream, struct batch *batch, const struct position *until UNUSED, struct error *err)
{
	struct fake_stream *s = container_of(stream, struct fake_stream, base);
	int64_t wait = s->due_ms - clock_ms();
	if (wait > 0)
		return task_sleep((int)MIN(wait, MAX_WAIT_MS), err);
	if (!s->announced)
		VEC_FOREACH (t, &s->fake->tables)
			batch_add_event(batch, TABLE_CREATED, NULL, t->table, NULL);
	else if (s->table < s->fake->tables.count)
		read_split(s, batch);
	else
		batch->last = true;
	s->announced = true;
	return task_yield(err);
}

static void fake_close(struct stream *stream)
{
	struct fake_stream *s = container_of(stream, struct fake_stream, base);
	buf_free(&s->scratch);
	free(s);
}

static struct stream *fake_stream_open(struct source *source, const struct position *from UNUSED,
    const struct tables *tables UNUSED, struct error *err UNUSED)
{
	static const struct stream_ops ops = { .read = fake_read, .close = fake_close };
	struct fake_stream *s = NEW(struct fake_stream);
	s->base.ops = &ops;
	s->fake = container_of(source, struct fake, base);
	return &s->base;
}

const struct source_ops fake_source = {
	.name = "FakeSource",
	.options = fake_options,
	.configure = fake_configure,
	.describe = fake_describe,
	.stream_open = fake_stream_open,
	.destroy = fake_destroy,
};
