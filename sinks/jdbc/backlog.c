#include "sinks/jdbc/backlog.h"

#include <uthash.h>

enum { LARGEST_ROW = 32 << 10, READ_BYTES = 256 << 10, PIECE_BYTES = 4 << 20 };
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
	struct plan plan; /* the piece that is being gathered */
	VEC(struct cursor) cursors;
};

/* Has the window `len` bytes from the head on, or all that are left of the run. */
static bool slide(struct merge *merge, struct cursor *cursor, size_t len, struct error *err)
{
	size_t kept = cursor->window.len - cursor->at;
	size_t more = MIN(cursor->unread.end - cursor->unread.start, MAX(len, (size_t)READ_BYTES));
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

/* The one with the least key, and of those the oldest. There are few runs, so a heap would gain nothing. */
static struct cursor *least_cursor(struct merge *merge)
{
	struct cursor *least = NULL;
	VEC_FOREACH (cursor, &merge->cursors)
		if (cursor->head.size > 0 &&
		    (least == NULL || plan_compare(merge->plan.rules, &cursor->head.entry, &least->head.entry) < 0))
			least = cursor;
	return least;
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

static bool merge_runs(struct scratch *file, const struct held_table *table, enum plan_part part,
    plan_emitter *emit, void *arg, struct error *err)
{
	struct merge merge = { .file = file, .plan.rules = table->rules };
	bool ok = true;
	VEC_FOREACH (run, &table->runs) {
		struct value *row = xcalloc(table->rules->table->column_count, sizeof *row);
		VEC_PUSH(&merge.cursors, (struct cursor){ .unread = *run, .row = row });
		ok = ok && advance(&merge, &merge.cursors.items[merge.cursors.count - 1], err);
	}
	for (struct cursor *cursor; ok && (cursor = least_cursor(&merge)) != NULL;) {
		ok = !piece_ends_before(&merge.plan, &cursor->head.entry) ||
		    plan_drain(&merge.plan, part, emit, arg, err);
		take_head(&merge.plan, cursor);
		ok = ok && advance(&merge, cursor, err);
	}
	ok = ok && plan_drain(&merge.plan, part, emit, arg, err);
	plan_clear(&merge.plan);
	VEC_FOREACH (cursor, &merge.cursors) {
		buf_free(&cursor->window);
		free(cursor->row);
	}
	VEC_FREE(&merge.cursors);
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
