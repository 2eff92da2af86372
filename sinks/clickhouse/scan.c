/* A target's rows, for `verify`. They come as one answer, which waits in a temporary file. */
#include "cdc/json_value.h"
#include "cdc/nested.h"
#include "cdc/source.h"
#include "lib/file.h"
#include "lib/task.h"
#include "sinks/clickhouse/house.h"

#include <sys/mman.h>

struct scan {
	struct stream base;
	struct house_table *table;
	void *mapped;
	size_t size;
	struct slice rest;
};

/* A String holds a nested value as SeaTunnel's JSON, so that is the form in which both sides are compared. */
struct value house_as_held(struct sink *sink, size_t column, struct value value, struct arena *arena)
{
	const struct type *type = &sink->table->columns[column].type;
	struct buf json = { 0 };
	if (value.state != VALUE_SET || cell_is_zero_date(type, value))
		return (struct value){ .state = VALUE_NULL };
	if (!type_is_nested(type))
		return value;
	json_value(&json, type, value, arena);
	arena_adopt(arena, json.ptr, json.capacity);
	return value_of(json.ptr, json.len);
}

static bool read_row(struct scan *s, struct value *row, struct arena *arena)
{
	const struct table *table = s->table->base.table;
	for (size_t i = 0; i < table->column_count; i++) {
		const struct cell_type *type = &s->table->layout->types[i];
		struct type to = table->columns[i].type;
		struct slice cell = s->rest;
		struct buf json = { 0 };
		if (!cell_skip(type, &s->rest))
			return false;
		row[i] = cell_decode(type, &to, &cell, arena);
		if (type->kind <= CELL_STRING || !type_is_nested(&to))
			continue;
		to.kind = to.kind == TYPE_PG_ARRAY ? TYPE_ARRAY : to.kind;
		json_value(&json, &to, row[i], arena);
		arena_adopt(arena, json.ptr, json.capacity);
		row[i] = value_of(json.ptr, json.len);
	}
	return true;
}

static bool scan_read(
    struct stream *stream, struct batch *batch, const struct position *until UNUSED, struct error *err)
{
	struct scan *s = container_of(stream, struct scan, base);
	const struct table *table = s->table->base.table;
	if (s->size > 0)
		madvise(s->mapped, s->size, MADV_DONTNEED); /* so that what was read does not stay resident */
	for (size_t start = s->rest.len;
	     s->rest.len > 0 && start - s->rest.len + batch_size(batch) < BATCH_MAX_BYTES;) {
		struct change change = { .table = table, .after = batch_row(batch, table) };
		if (!read_row(s, change.after, &batch->arena))
			return error_set(
			    err, ERROR_TRANSIENT, "ClickHouse sent a broken row of \"%s\"", s->table->base.target);
		VEC_PUSH(&batch->changes, change);
	}
	batch->last = s->rest.len == 0;
	return task_yield(err);
}

static void scan_close(struct stream *stream)
{
	struct scan *s = container_of(stream, struct scan, base);
	if (s->size > 0)
		munmap(s->mapped, s->size);
	free(s);
}

static bool map_spool(struct scan *s, FILE *spool, struct error *err)
{
	off_t size = fflush(spool) == 0 ? ftello(spool) : -1;
	if (size > 0)
		s->mapped = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fileno(spool), 0);
	if (size < 0 || s->mapped == MAP_FAILED)
		return file_error(err, "read", "a temporary file");
	s->size = (size_t)size;
	s->rest = (struct slice){ s->mapped, s->size };
	return true;
}

struct stream *house_scan(struct destination *dest, struct sink *sink, struct error *err)
{
	static const struct stream_ops ops = { .read = scan_read, .close = scan_close };
	struct house *h = house_of(dest);
	struct house_table *t = house_table_of(sink);
	if (!house_layout(h, t, err))
		return NULL;
	struct scan *s = NEW(struct scan);
	*s = (struct scan){ .base.ops = &ops, .table = t };
	FILE *spool = h->client.spool = tmpfile();
	bool ok = (spool != NULL || file_error(err, "create", "a temporary file")) &&
	    house_runf(&h->client, err, "SELECT %s FROM %s%s FORMAT RowBinary", t->layout->columns, t->layout->name,
	        t->layout->final) &&
	    map_spool(s, spool, err);
	h->client.spool = NULL;
	if (spool != NULL)
		fclose(spool);
	if (!ok)
		scan_close(&s->base);
	return ok ? &s->base : NULL;
}
