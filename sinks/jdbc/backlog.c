#include "sinks/jdbc/backlog.h"

#include <uthash.h>

enum { LARGEST_ROW = 32 << 10, WINDOWS_BYTES = 2 << 20, LEAST_WINDOW = 32 << 10, PIECE_BYTES = 4 << 20 };
enum { LENGTH_NULL = UINT16_MAX, LENGTH_ABSENT = UINT16_MAX - 1 };

/* A run is a series of | struct record | a length:2 for each column | their bytes |, in the order of their keys. */
struct record {
	struct plan_entry entry;
	size_t size;
};

struct run {
	uint64_t start, end;
};

struct held_table {
	const struct plan_rules *rules;
	VEC(struct run) runs; /* oldest first */
	bool deletes;
	UT_hash_handle hh;
};

static struct held_table *find_table(const struct backlog *backlog, const struct plan_rules *rules)
{
	struct held_table *table;
	HASH_FIND_PTR(backlog->tables, &rules, table);
	return table;
}

bool backlog_holds(const struct backlog *backlog, const struct plan_rules *rules)
{
	return find_table(backlog, rules) != NULL;
}

const struct plan_rules *backlog_next(const struct backlog *backlog)
{
	return backlog->tables ? backlog->tables->rules : NULL;
}

bool backlog_suits(const struct backlog *backlog, const struct plan *plan)
{
	if (plan->rules->find.count == 0 || plan->entries.count == 0 ||
	    !(plan->scattered || backlog_holds(backlog, plan->rules)))
		return false;
	VEC_FOREACH (entry, &plan->entries)
		if (row_bytes(plan->rules->table, entry->row) > LARGEST_ROW)
			return false;
	return true;
}

static void add_record(struct buf *out, const struct plan_rules *rules, const struct plan_entry *entry)
{
	size_t count = rules->table->column_count;
	char *start = buf_reserve(out, sizeof(struct record) + count * sizeof(uint16_t) + LARGEST_ROW);
	char *lengths = start + sizeof(struct record), *bytes = lengths + count * sizeof(uint16_t);
	for (size_t i = 0; i < count; i++) {
		struct value value = entry->row[i];
		uint16_t len = value.state == VALUE_NULL ? LENGTH_NULL : LENGTH_ABSENT;
		if (value.state == VALUE_SET && (len = (uint16_t)value.len) > 0)
			bytes = mempcpy(bytes, value.ptr, len);
		lengths = mempcpy(lengths, &len, sizeof len);
	}
	struct record record = { *entry, (size_t)(bytes - start) };
	memcpy(start, &record, sizeof record);
	out->len += record.size;
}

static void read_row(const char *record, size_t count, struct value *row)
{
	const char *lengths = record + sizeof(struct record), *bytes = lengths + count * sizeof(uint16_t);
	for (size_t i = 0; i < count; i++) {
		uint16_t len;
		memcpy(&len, lengths + i * sizeof len, sizeof len);
		row[i] = len < LENGTH_ABSENT
		    ? value_of(bytes, len)
		    : (struct value){ .state = len == LENGTH_NULL ? VALUE_NULL : VALUE_ABSENT };
		bytes += row[i].len;
	}
}

bool backlog_add(struct backlog *backlog, struct plan *plan, struct error *err)
{
	struct held_table *table = find_table(backlog, plan->rules);
	uint64_t start = scratch_size(&backlog->file);
	bool ok = true;
	plan->unsorted = !plan->scattered; /* copied rows are left in the order that they came in */
	plan_sort(plan);
	if (table == NULL) {
		table = NEW(struct held_table);
		table->rules = plan->rules;
		HASH_ADD_PTR(backlog->tables, rules, table);
	}
	for (size_t i = 0; ok && i < plan->entries.count; i++) {
		table->deletes |= plan_entry_may_delete(plan->rules, &plan->entries.items[i]);
		add_record(&backlog->file.tail, plan->rules, &plan->entries.items[i]);
		ok = scratch_spill(&backlog->file, err);
	}
	VEC_PUSH(&table->runs, (struct run){ start, scratch_size(&backlog->file) });
	plan_clear(plan);
	return ok;
}

struct cursor {
	struct run unread;
	struct buf window;
	size_t at;          /* of `head`, in the window */
	struct record head; /* its size is 0 at the end of the run */
	struct value *row;
};

struct merge {
	struct scratch *file;
	size_t window_bytes;
	struct plan plan;          /* the piece that is being gathered */
	VEC(struct cursor *) heap; /* of those that have a head, with the next to take on top */
};

/* Has the window `len` bytes from the head on, or all that are left of the run. */
static bool slide(struct merge *merge, struct cursor *cursor, size_t len, struct error *err)
{
	size_t kept = cursor->window.len - cursor->at;
	size_t more = MIN(cursor->unread.end - cursor->unread.start, MAX(len, merge->window_bytes));
	if (kept >= len || more == 0)
		return true;
	if (kept > 0)
		memmove(cursor->window.ptr, cursor->window.ptr + cursor->at, kept);
	cursor->window.len = kept;
	cursor->at = 0;
	cursor->unread.start += more;
	return scratch_read(merge->file, cursor->unread.start - more, more, &cursor->window, err);
}

static bool advance(struct merge *merge, struct cursor *cursor, struct error *err)
{
	cursor->at += cursor->head.size;
	cursor->head.size = 0;
	if (!slide(merge, cursor, sizeof cursor->head, err))
		return false;
	if (cursor->at == cursor->window.len)
		return true;
	memcpy(&cursor->head, cursor->window.ptr + cursor->at, sizeof cursor->head);
	if (!slide(merge, cursor, cursor->head.size, err))
		return false;
	read_row(cursor->window.ptr + cursor->at, merge->plan.rules->table->column_count, cursor->row);
	cursor->head.entry.row = cursor->row;
	return true;
}

/* Of equal keys the oldest goes first, and the cursors lie in the order of their age. */
static bool goes_first(const struct merge *merge, const struct cursor *a, const struct cursor *b)
{
	int order = plan_compare(merge->plan.rules, &a->head.entry, &b->head.entry);
	return order != 0 ? order < 0 : a < b;
}

static void sift_down(struct merge *merge, size_t at)
{
	struct cursor **heap = merge->heap.items;
	for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
		child += child + 1 < merge->heap.count && goes_first(merge, heap[child + 1], heap[child]);
		if (goes_first(merge, heap[at], heap[child]))
			return;
		struct cursor *sunk = heap[at];
		heap[at] = heap[child];
		heap[child] = sunk;
	}
}

static void take_head(struct plan *plan, const struct cursor *cursor)
{
	size_t count = plan->rules->table->column_count;
	struct plan_entry entry = cursor->head.entry;
	struct value *row = arena_alloc(&plan->arena, count * sizeof *row);
	read_row(arena_copy(&plan->arena, cursor->window.ptr + cursor->at, cursor->head.size), count, row);
	entry.row = row;
	plan_append(plan, &entry);
}

static bool piece_ends_before(const struct plan *plan, const struct plan_entry *next)
{
	return plan->arena.size >= PIECE_BYTES &&
	    plan_compare(plan->rules, &plan->entries.items[plan->entries.count - 1], next) != 0;
}

static bool merge_heap(struct merge *merge, enum plan_part part, plan_emitter *emit, void *arg, struct error *err)
{
	for (size_t at = merge->heap.count / 2; at-- > 0;)
		sift_down(merge, at);
	while (merge->heap.count > 0) {
		struct cursor *cursor = merge->heap.items[0];
		if (piece_ends_before(&merge->plan, &cursor->head.entry) &&
		    !plan_drain(&merge->plan, part, emit, arg, err))
			return false;
		take_head(&merge->plan, cursor);
		if (!advance(merge, cursor, err))
			return false;
		if (cursor->head.size == 0)
			merge->heap.items[0] = merge->heap.items[--merge->heap.count];
		sift_down(merge, 0);
	}
	return plan_drain(&merge->plan, part, emit, arg, err);
}

static bool merge_runs(struct scratch *file, const struct held_table *table, enum plan_part part,
    plan_emitter *emit, void *arg, struct error *err)
{
	struct merge merge = { .file = file, .plan.rules = table->rules };
	merge.window_bytes = MAX(WINDOWS_BYTES / table->runs.count, (size_t)LEAST_WINDOW);
	struct cursor *cursors = xcalloc(table->runs.count, sizeof *cursors);
	bool ok = true;
	for (size_t i = 0; ok && i < table->runs.count; i++) {
		cursors[i].unread = table->runs.items[i];
		cursors[i].row = xcalloc(table->rules->table->column_count, sizeof(struct value));
		VEC_PUSH(&merge.heap, &cursors[i]);
		ok = advance(&merge, &cursors[i], err);
	}
	ok = ok && merge_heap(&merge, part, emit, arg, err);
	plan_clear(&merge.plan);
	for (size_t i = 0; i < table->runs.count; i++) {
		buf_free(&cursors[i].window);
		free(cursors[i].row);
	}
	free(cursors);
	VEC_FREE(&merge.heap);
	return ok;
}

bool backlog_drain(
    struct backlog *backlog, const struct plan_rules *rules, plan_emitter *emit, void *arg, struct error *err)
{
	const struct held_table *table = find_table(backlog, rules);
	if (table == NULL)
		return true;
	bool twice = table->deletes && plan_deletes_first(rules);
	bool ok = (!twice || merge_runs(&backlog->file, table, PLAN_DELETES, emit, arg, err)) &&
	    merge_runs(&backlog->file, table, twice ? PLAN_WRITES : PLAN_WHOLE, emit, arg, err);
	backlog_drop(backlog, rules);
	return ok;
}

void backlog_drop(struct backlog *backlog, const struct plan_rules *rules)
{
	struct held_table *table = find_table(backlog, rules);
	if (table == NULL)
		return;
	HASH_DEL(backlog->tables, table);
	VEC_FREE(&table->runs);
	free(table);
}

void backlog_clear(struct backlog *backlog)
{
	while (backlog->tables != NULL)
		backlog_drop(backlog, backlog->tables->rules);
	scratch_close(&backlog->file);
}
