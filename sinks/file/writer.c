#include "sinks/file/writer.h"

#include "lib/encode.h"
#include "placeholder/placeholder.h"
#include "sinks/file/safe_path.h"

enum { FLUSH_BYTES = 2 << 20, NEVER_MS = 1 << 30 };

void file_proto_init(struct file_proto *proto, const char *path, bool is_folder, const struct settings *settings)
{
	proto->settings = settings;
	proto->root = safe_path_root(path, is_folder, &proto->arena);
	proto->depot = depot_get(proto->root, settings->name);
}

static void discard_deferred(void *drafts)
{
	if (drafts != NULL)
		drafts_discard(drafts);
	free(drafts);
}

void file_proto_free(struct file_proto *proto)
{
	drafts_discard(&proto->held);
	map_free(&proto->deferred, discard_deferred);
	depot_release(proto->depot);
	arena_free(&proto->arena);
}

bool file_table_init(struct file_table *t, struct file_proto *proto, const struct table *table,
    const struct node *section, struct error *err)
{
	t->proto = proto;
	t->serial = ++proto->instances;
	t->base.place = proto->root;
	t->base.fixed_target = !placeholder_names_table(node_text(section, "path"));
	return (t->base.target = safe_path_render(section, "path", "", table, &t->arena, err)) != NULL;
}

/* Moves the drafts that were held for the table, in their order. */
static void take_held(struct file_table *t, struct drafts *into)
{
	struct drafts *held = &t->proto->held;
	size_t kept = 0;
	VEC_FOREACH (draft, held) {
		(*draft)->held = (*draft)->instance != t->serial;
		if ((*draft)->held)
			held->items[kept++] = *draft;
		else
			VEC_PUSH(into, *draft);
	}
	held->count = kept;
}

static void discard_held(struct file_table *t)
{
	struct drafts given_up = { 0 };
	take_held(t, &given_up);
	drafts_discard(&given_up);
}

void file_table_free(struct file_table *t)
{
	if (t->loading)
		discard_held(t);
	arena_free(&t->arena);
}

struct key file_table_columns(struct file_table *t, const struct table *table)
{
	struct key all = { ARENA_NEW(&t->arena, uint16_t, table->column_count), table->column_count };
	for (size_t i = 0; i < all.count; i++)
		all.columns[i] = (uint16_t)i;
	return all;
}

static struct writer *writer_of(const struct destination *dest)
{
	return container_of(dest, struct writer, base);
}

static struct file_table *table_of(struct sink *sink)
{
	return container_of(sink, struct file_table, base);
}

struct draft *writer_find(struct writer *writer, const struct file_table *t, struct slice slot)
{
	enum { SERIAL_DIGITS = 10 };
	struct buf *key = &writer->key;
	if (writer->last != NULL && writer->last->instance == t->serial &&
	    slice_equal(slot, (struct slice){ key->ptr + SERIAL_DIGITS, key->len - SERIAL_DIGITS }))
		return writer->last;
	key->len = 0;
	print_padded(buf_reserve(key, SERIAL_DIGITS), (uint32_t)t->serial, SERIAL_DIGITS);
	key->len = SERIAL_DIGITS;
	buf_add(key, slot.ptr, slot.len);
	return writer->last = map_get(&writer->open, buf_string(key));
}

struct draft *writer_begin(
    struct writer *writer, const struct file_table *t, const char *target, const char *suffix)
{
	struct draft *draft = draft_new(writer->proto->depot, target, suffix);
	draft->instance = t->serial;
	draft->held = t->loading;
	VEC_PUSH(&writer->drafts, draft);
	map_put(&writer->open, buf_string(&writer->key), draft);
	return writer->last = draft;
}

bool writer_rows(
    struct writer *writer, const struct change *change, struct kind_row rows[2], size_t *count, struct error *err)
{
	*count = change_rows(change, rows, &writer->scratch);
	return change->kind != CHANGE_UPDATE ||
	    row_is_whole(rows[*count - 1].values, change->table->column_count) ||
	    row_report_lack(change->table, "a value that an update did not change", "a file", err);
}

struct destination *writer_open(
    struct sink_proto *proto, const char *place UNUSED, const char *owner, struct error *err UNUSED)
{
	struct writer *writer = NEW(struct writer);
	writer->base.ops = proto->ops;
	writer->proto = container_of(proto, struct file_proto, base);
	writer->owner = xstrdup(owner);
	discard_deferred(map_remove(&writer->proto->deferred, owner)); /* its source starts over */
	return &writer->base;
}

void writer_close(struct destination *dest)
{
	struct writer *writer = writer_of(dest);
	drafts_discard(&writer->drafts);
	map_free(&writer->open, NULL);
	buf_free(&writer->key);
	arena_free(&writer->scratch);
	free(writer->owner);
	free(writer);
}

bool writer_load_marks(struct destination *dest, bool claim, struct map *marks, struct error *err)
{
	struct writer *writer = writer_of(dest);
	writer->has_marks = true;
	return depot_load_marks(writer->proto->depot, writer->owner, claim, marks, err);
}

static bool flush(struct writer *writer, struct error *err)
{
	writer->waiting = 0;
	arena_free(&writer->scratch);
	return depot_flush(writer->proto->depot, &writer->drafts, err);
}

bool writer_write(struct destination *dest, const struct change *changes, size_t count, struct error *err)
{
	struct writer *writer = writer_of(dest);
	for (size_t i = 0; i < count; i++) {
		dest->culprit = changes[i].sink;
		if (!writer->proto->format->add(writer, table_of(changes[i].sink), &changes[i], err) ||
		    (writer->waiting >= FLUSH_BYTES && !flush(writer, err)))
			return false;
	}
	arena_free(&writer->scratch);
	return true;
}

bool writer_reshape(struct destination *dest, const struct reshape *steps, size_t count, struct error *err)
{
	struct writer *writer = writer_of(dest);
	for (const struct reshape *step = steps; step < steps + count; step++) {
		if ((dest->culprit = step->new) == NULL)
			continue; /* a dropped table keeps its history */
		struct file_table *t = table_of(step->new);
		if (step->kind == RESHAPE_LOADED) {
			t->loading = false;
			take_held(t, &writer->drafts);
		} else if (!writer->proto->format->start(writer, t, false, err)) {
			return false;
		}
	}
	return true;
}

static struct drafts *deferred_of(struct writer *writer)
{
	struct drafts *drafts = map_get(&writer->proto->deferred, writer->owner);
	if (drafts == NULL)
		map_put(&writer->proto->deferred, writer->owner, drafts = NEW(struct drafts));
	return drafts;
}

bool writer_commit(struct destination *dest, const struct mark *marks, size_t count, struct error *err)
{
	struct writer *writer = writer_of(dest);
	struct file_proto *proto = writer->proto;
	struct drafts due = { 0 };
	bool defers = !proto->settings->streaming && !writer->has_marks;
	if (!flush(writer, err))
		return false;
	VEC_FOREACH (draft, &writer->drafts) {
		struct drafts *list = (*draft)->held ? &proto->held : defers ? deferred_of(writer) : &due;
		buf_free(&(*draft)->waiting);
		VEC_PUSH(list, *draft);
	}
	proto->commits += writer->drafts.count > 0;
	writer->drafts.count = 0;
	writer->last = NULL;
	map_free(&writer->open, NULL);
	return depot_commit(proto->depot, writer->owner, marks, count, &due, err);
}

int64_t writer_commit_interval(const struct destination *dest)
{
	const struct file_proto *proto = writer_of(dest)->proto;
	if (!proto->settings->streaming && !writer_of(dest)->has_marks)
		return NEVER_MS;
	return proto->settings->checkpoint_ms ? proto->settings->checkpoint_ms : proto->interval_ms;
}

bool writer_load_begin(struct destination *dest, struct sink *sink, unsigned flags UNUSED, struct error *err)
{
	struct file_table *t = table_of(sink);
	discard_held(t);
	t->loading = true;
	return t->proto->format->start(writer_of(dest), t, false, err);
}

bool writer_finish(struct sink_proto *proto, struct error *err)
{
	struct file_proto *files = container_of(proto, struct file_proto, base);
	struct drafts all = { 0 };
	MAP_FOREACH (it, &files->deferred) {
		struct drafts *drafts = it.value;
		VEC_FOREACH (draft, drafts)
			VEC_PUSH(&all, *draft);
		VEC_FREE(drafts);
	}
	return depot_commit(files->depot, "", NULL, 0, &all, err);
}

bool writer_plan(struct destination *dest, struct sink *sink, struct buf *statements UNUSED, struct error *err)
{
	return table_of(sink)->proto->format->start(writer_of(dest), table_of(sink), true, err);
}
