/* Changes wait here, collapsed to the last state of each key, and leave as one INSERT and one delete a table. */
#include "cdc/row_kind.h"
#include "sinks/clickhouse/house.h"

#include <uthash.h>

enum { FLUSH_BYTES = 24 << 20, BAG_ROWS_AT_ONCE = 200 };

struct entry {
	struct slice key; /* its cells; all of a bag's */
	struct slice
	    *cells; /* NULL if the row is deleted. One whose `ptr` is NULL is as the target has it in `base`. */
	struct slice base;
	int64_t count; /* of a bag's row: added, less removed */
	UT_hash_handle hh;
};

struct pending {
	struct house_table *table;
	struct entry *entries;
	struct buf rows; /* ready for the INSERT */
};

static struct slice take_row(struct house *h)
{
	struct slice kept = { arena_strndup(&h->arena, buf_string(&h->row), h->row.len), h->row.len };
	h->row.len = 0;
	return kept;
}

static struct entry *find_entry(struct entry *entries, struct slice key)
{
	struct entry *entry;
	HASH_FIND(hh, entries, key.ptr, key.len, entry);
	return entry;
}

static struct entry *entry_at(struct house *h, struct entry **entries, struct slice key)
{
	struct entry *entry = find_entry(*entries, key);
	if (entry == NULL) {
		entry = ARENA_NEW(&h->arena, struct entry, 1);
		entry->key = key;
		HASH_ADD_KEYPTR(hh, *entries, key.ptr, key.len, entry);
	}
	return entry;
}

/* All columns, if `columns` lists none. */
static bool encode_columns(struct house *h, const struct house_table *t, struct key columns,
    const struct value *row, struct buf *out, struct error *err)
{
	for (size_t i = 0; i < (columns.count ? columns.count : t->base.table->column_count); i++) {
		size_t column = columns.count ? columns.columns[i] : i;
		if (row[column].state == VALUE_ABSENT)
			return row_report_lack(t->base.table, "a value of its key in ClickHouse", "the sink", err);
		if (!house_encode(h, t, column, row[column], out, err))
			return false;
	}
	return true;
}

static struct entry *entry_of_row(
    struct house *h, struct pending *p, const struct value *row, bool *is_new, struct error *err)
{
	h->row.len = 0;
	if (!encode_columns(h, p->table, p->table->key, row, &h->row, err))
		return NULL;
	struct entry *entry = find_entry(p->entries, buf_slice(&h->row));
	*is_new = entry == NULL;
	return entry ? entry : entry_at(h, &p->entries, take_row(h));
}

/* `old` is what the entry of the row's old key held. */
static bool set_row(struct house *h, const struct house_table *t, struct entry *entry, const struct value *row,
    const struct entry *old, struct error *err)
{
	size_t count = t->base.table->column_count;
	entry->cells = ARENA_NEW(&h->arena, struct slice, count);
	entry->base = (struct slice){ 0 };
	for (size_t i = 0; i < count; i++) {
		h->row.len = 0;
		if (row[i].state != VALUE_ABSENT && !house_encode(h, t, i, row[i], &h->row, err))
			return false;
		if (row[i].state != VALUE_ABSENT)
			entry->cells[i] = take_row(h);
		else if (old->cells != NULL && old->cells[i].ptr != NULL)
			entry->cells[i] = old->cells[i];
		else
			entry->base = old->cells ? old->base : old->key;
	}
	return true;
}

static bool add_change(struct house *h, struct pending *p, const struct change *change, struct error *err)
{
	const struct house_table *t = p->table;
	const struct value *after = change->after ? change_filled_after(change, &h->scratch) : NULL;
	struct entry old = { 0 }, *entry;
	bool is_new = true;
	if (change->kind != CHANGE_INSERT) {
		for (size_t i = 0; change->before == NULL && i < t->key.count; i++)
			if (!key_has(&change->table->identity, t->key.columns[i]))
				return row_report_lack(
				    change->table, "the old values of a row", "option primary_key", err);
		if ((entry = entry_of_row(h, p, change_old_row(change), &is_new, err)) == NULL)
			return false;
		old = *entry;
		entry->cells = NULL;
		entry->count--;
	}
	/* A part of a row that is deleted makes no row. */
	if (after == NULL ||
	    (!is_new && t->key.count > 0 && !old.cells && !row_is_whole(after, change->table->column_count)))
		return true;
	if ((entry = entry_of_row(h, p, after, &is_new, err)) == NULL)
		return false;
	entry->count++;
	return t->key.count == 0 || set_row(h, t, entry, after, &old, err);
}

/* KEY IN (...), for the entries' bases, or for those of their own keys whose old rows must go. NULL if none. */
static const char *keys_condition(struct house *h, const struct pending *p, bool bases)
{
	const struct house_table *t = p->table;
	struct buf list = { 0 };
	for (const struct entry *entry = p->entries; entry != NULL; entry = entry->hh.next) {
		struct slice key = bases ? entry->base : entry->key;
		if (bases ? entry->cells == NULL || key.ptr == NULL : entry->cells != NULL && t->layout->replaces)
			continue;
		buf_text(&list, list.len ? ",(" : "(");
		for (size_t i = 0; i < t->key.count; i++) {
			buf_text(&list, i ? "," : "");
			cell_literal(&list, &t->layout->types[t->key.columns[i]], &key, &h->scratch);
		}
		buf_char(&list, ')');
	}
	return list.len ? arena_printf(&h->scratch, "(%s) IN (%s)", t->layout->key, house_keep(h, &list)) : NULL;
}

/* Reads the rows that hold what the log left out, into entries of their own. */
static bool fetch_bases(struct house *h, const struct pending *p, struct entry **found, struct error *err)
{
	const struct house_table *t = p->table;
	const struct layout *layout = t->layout;
	const char *condition = keys_condition(h, p, true);
	if (condition == NULL)
		return true;
	if (!house_runf(&h->client, err, "SELECT %s FROM %s%s WHERE %s FORMAT RowBinary", layout->columns,
	        layout->name, layout->final, condition))
		return false;
	struct buf *answer = &h->client.answer;
	struct slice rest = buf_slice(answer);
	if (answer->ptr != NULL)
		arena_adopt(&h->arena, answer->ptr, answer->capacity);
	*answer = (struct buf){ 0 };
	while (rest.len > 0) {
		struct slice *cells = ARENA_NEW(&h->arena, struct slice, t->base.table->column_count);
		for (size_t i = 0; i < t->base.table->column_count; i++) {
			cells[i].ptr = rest.ptr;
			if (!cell_skip(&layout->types[i], &rest))
				return error_set(
				    err, ERROR_TRANSIENT, "ClickHouse sent a broken row of \"%s\"", t->base.target);
			cells[i].len = (size_t)(rest.ptr - cells[i].ptr);
		}
		h->row.len = 0;
		for (size_t i = 0; i < t->key.count; i++)
			buf_add(&h->row, cells[t->key.columns[i]].ptr, cells[t->key.columns[i]].len);
		entry_at(h, found, take_row(h))->cells = cells;
	}
	return true;
}

static bool prepare_keyed(struct house *h, struct pending *p, struct error *err)
{
	const struct house_table *t = p->table;
	struct entry *found = NULL;
	bool ok = fetch_bases(h, p, &found, err), repeatable = true;
	for (const struct entry *entry = p->entries; ok && entry != NULL; entry = entry->hh.next) {
		const struct entry *base = entry->cells && entry->base.ptr ? find_entry(found, entry->base) : NULL;
		if (entry->cells == NULL || (entry->base.ptr != NULL && base == NULL))
			continue; /* a repeat, in which a later change has deleted the row already */
		repeatable &= base == NULL || (t->layout->replaces && slice_equal(entry->base, entry->key));
		for (size_t i = 0; i < t->base.table->column_count; i++) {
			struct slice cell = base == NULL || entry->cells[i].ptr ? entry->cells[i] : base->cells[i];
			buf_add(&p->rows, cell.ptr, cell.len);
		}
	}
	HASH_CLEAR(hh, found);
	return ok && (repeatable || house_doubt(h, t, err));
}

/* Equal rows cannot be told apart, so all of them are deleted, and those that stay are added again. */
static bool remove_from_bag(
    struct house *h, const struct house_table *t, struct entry **group, size_t count, struct error *err)
{
	struct buf counts = { 0 }, any = { 0 };
	for (size_t i = 0; i < count; i++) {
		buf_text(&any, i ? " OR " : "");
		size_t start = any.len;
		house_add_match(
		    h, t->layout, (struct key){ NULL, t->base.table->column_count }, group[i]->key, &any);
		buf_printf(&counts, "%stoString(countIf(%s))", i ? ", " : "", buf_string(&any) + start);
	}
	const char *condition = house_keep(h, &any);
	if (!house_runf(&h->client, err, "SELECT %s FROM %s%s FORMAT RowBinary", house_keep(h, &counts),
	        t->layout->name, t->layout->final))
		return false;
	struct slice rest = buf_slice(&h->client.answer);
	for (size_t i = 0; i < count; i++)
		group[i]->count += strtoll(house_take_text(&rest, &h->scratch), NULL, 10);
	return house_delete(h, t, condition, err);
}

static bool prepare_bag(struct house *h, struct pending *p, struct error *err)
{
	struct entry *group[BAG_ROWS_AT_ONCE];
	size_t count = 0;
	if (!house_doubt(h, p->table, err))
		return false;
	for (struct entry *entry = p->entries; entry != NULL; entry = entry->hh.next) {
		if (entry->count < 0)
			group[count++] = entry;
		if (count == COUNT(group) || (count > 0 && entry->hh.next == NULL)) {
			if (!remove_from_bag(h, p->table, group, count, err))
				return false;
			count = 0;
		}
	}
	for (const struct entry *entry = p->entries; entry != NULL; entry = entry->hh.next)
		for (int64_t i = 0; i < entry->count; i++)
			buf_add(&p->rows, entry->key.ptr, entry->key.len);
	return true;
}

static bool flush_table(struct house *h, struct pending *p, struct error *err)
{
	const struct house_table *t = p->table;
	h->base.culprit = &p->table->base;
	if (!(t->key.count > 0 ? prepare_keyed : prepare_bag)(h, p, err))
		return false;
	const char *old_rows = t->key.count > 0 ? keys_condition(h, p, false) : NULL;
	const char *insert =
	    arena_printf(&h->scratch, "INSERT INTO %s (%s) FORMAT RowBinary", t->layout->name, t->layout->columns);
	return (old_rows == NULL || house_delete(h, t, old_rows, err)) &&
	    (p->rows.len == 0 || house_send(&h->client, insert, buf_slice(&p->rows), err));
}

static void pending_free(void *arg)
{
	struct pending *p = arg;
	HASH_CLEAR(hh, p->entries);
	buf_free(&p->rows);
}

void house_drop_pending(struct house *h)
{
	map_free(&h->pending, pending_free);
	arena_free(&h->arena);
	arena_free(&h->scratch);
	h->pending_bytes = 0;
}

bool house_flush(struct house *h, struct error *err)
{
	if (!house_check_claim(h, err))
		return false;
	MAP_FOREACH (it, &h->pending)
		if (!flush_table(h, it.value, err))
			return false;
	house_drop_pending(h);
	return true;
}

static struct pending *pending_for(struct house *h, struct house_table *t, struct error *err)
{
	struct pending *p = map_get(&h->pending, t->base.target);
	h->base.culprit = &t->base;
	if (p != NULL && p->table == t)
		return p;
	if (house_is_doubted(h, t)) {
		house_lose(h, t, "a write to it that cannot be repeated was cut short", err);
		return NULL;
	}
	if ((p != NULL && !house_flush(h, err)) || !house_layout(h, t, err))
		return NULL;
	map_put(&h->pending, t->base.target, p = ARENA_NEW(&h->arena, struct pending, 1));
	p->table = t;
	return p;
}

static bool add_rows(struct house *h, struct pending *p, const struct change *change, struct error *err)
{
	const struct house_table *t = p->table;
	bool unkeyed = t->key.count == 0 || t->layout->replaces,
	     first_rows = t->phase == LOADING && !(change->flags & CHANGE_UNSURE);
	if (change->kind != CHANGE_INSERT || p->entries != NULL ||
	    !(first_rows || (unkeyed && t->base.table->only_inserts)))
		return add_change(h, p, change, err);
	size_t start = p->rows.len;
	bool ok = encode_columns(h, t, (struct key){ 0 }, change->after, &p->rows, err);
	h->pending_bytes += p->rows.len - start;
	return ok;
}

bool house_write(struct destination *dest, const struct change *changes, size_t count, struct error *err)
{
	struct house *h = house_of(dest);
	struct pending *p = NULL;
	bool copying = false;
	for (const struct change *change = changes; change < changes + count; change++) {
		struct house_table *t = house_table_of(change->sink);
		bool whole_table = change->kind == CHANGE_TRUNCATE || change->kind == CHANGE_CASCADE;
		copying |= t->phase != LIVE;
		if (((p == NULL || p->table != t) && (p = pending_for(h, t, err)) == NULL) ||
		    (!whole_table && !add_rows(h, p, change, err)))
			return false;
		if (whole_table || h->pending_bytes + h->arena.size + h->scratch.size >= FLUSH_BYTES) {
			if (!house_flush(h, err))
				return false;
			p = NULL;
		}
		if ((change->kind == CHANGE_CASCADE && !house_cascade(h, t, change, err)) ||
		    (change->kind == CHANGE_TRUNCATE &&
		        !house_runf(&h->client, err, "TRUNCATE TABLE %s", t->layout->name)))
			return false;
	}
	return !copying ||
	    house_flush(h, err); /* a copy may be given up, and its instances freed, before its commit */
}
