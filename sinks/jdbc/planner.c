#include "sinks/jdbc/planner.h"

bool rows_agree(const struct key *key, const struct value *a, const struct value *b)
{
	for (size_t i = 0; i < key->count; i++)
		if (!value_equal(a[key->columns[i]], b[key->columns[i]]))
			return false;
	return true;
}

size_t row_bytes(const struct table *table, const struct value *row)
{
	size_t bytes = 0;
	for (size_t i = 0; i < table->column_count; i++)
		bytes += row[i].state == VALUE_SET ? row[i].len : 0;
	return bytes;
}

const struct value *row_merged(
    const struct table *table, const struct value *row, const struct value *older, struct arena *arena)
{
	if (older == NULL || row_is_whole(row, table->column_count))
		return row;
	struct value *merged = arena_alloc(arena, table->column_count * sizeof *merged);
	for (size_t i = 0; i < table->column_count; i++)
		merged[i] = row[i].state == VALUE_ABSENT ? older[i] : row[i];
	return merged;
}

bool plan_knows_old_key(const struct plan_rules *rules, const struct change *change)
{
	for (size_t i = 0; i < rules->find.count; i++) {
		size_t column = rules->find.columns[i];
		if (change_old_row(change)[column].state == VALUE_ABSENT)
			return false;
		if (change->before == NULL && !key_has(&rules->table->identity, column))
			return false;
	}
	return true;
}

/* A bag's rows are told apart by all their columns. */
static size_t part_count(const struct plan_rules *rules)
{
	return rules->find.count ? rules->find.count : rules->table->column_count;
}

static size_t part_column(const struct plan_rules *rules, size_t part)
{
	return rules->find.count ? rules->find.columns[part] : part;
}

static uint32_t hash_key(const struct plan_rules *rules, const struct value *row)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < part_count(rules); i++) {
		struct value value = row[part_column(rules, i)];
		hash = value.state == VALUE_SET ? hash_bytes(value.ptr, value.len, hash) : hash * 31 + 1;
	}
	return (uint32_t)hash;
}

static bool same_key(const struct plan_rules *rules, const struct value *a, const struct value *b)
{
	for (size_t i = 0; i < part_count(rules); i++)
		if (!value_equal(a[part_column(rules, i)], b[part_column(rules, i)]))
			return false;
	return true;
}

static uint32_t *find_slot(struct plan *plan, const struct value *row, uint32_t hash)
{
	for (size_t at = hash;; at++) {
		uint32_t *slot = &plan->slots[at & (plan->slot_count - 1)];
		if (*slot == 0)
			return slot;
		const struct plan_entry *entry = &plan->entries.items[*slot - 1];
		if (entry->hash == hash && same_key(plan->rules, entry->row, row))
			return slot;
	}
}

/* Keeps the hash table under half full. The first time, it also folds a bag's equal inserts together. */
static void make_room(struct plan *plan)
{
	if (plan->slot_count > 2 * (plan->entries.count + 1))
		return;
	bool hashed = plan->slots != NULL;
	for (plan->slot_count = 16; plan->slot_count < 4 * plan->entries.count;)
		plan->slot_count *= 2;
	free(plan->slots);
	plan->slots = xcalloc(plan->slot_count, sizeof *plan->slots);
	for (size_t i = 0; i < plan->entries.count; i++) {
		struct plan_entry *entry = &plan->entries.items[i];
		if (!hashed)
			entry->hash = hash_key(plan->rules, entry->row);
		uint32_t *slot = find_slot(plan, entry->row, entry->hash);
		if (*slot == 0) {
			*slot = (uint32_t)i + 1;
		} else if (plan->rules->find.count == 0) {
			plan->entries.items[*slot - 1].net += entry->net;
			entry->net = 0;
		}
	}
}

static struct plan_entry *find_entry(struct plan *plan, const struct value *row)
{
	make_room(plan);
	uint32_t slot = *find_slot(plan, row, hash_key(plan->rules, row));
	return slot ? &plan->entries.items[slot - 1] : NULL;
}

/* The result is good until the next entry is made. */
static struct plan_entry *entry_for(struct plan *plan, const struct value *row, enum was was)
{
	make_room(plan);
	uint32_t hash = hash_key(plan->rules, row);
	uint32_t *slot = find_slot(plan, row, hash);
	if (*slot == 0) {
		VEC_PUSH(&plan->entries, (struct plan_entry){ row, plan_rank(plan->rules, row), hash, .was = was });
		*slot = (uint32_t)plan->entries.count;
	}
	return &plan->entries.items[*slot - 1];
}

static void add_to_bag(struct plan *plan, const struct change *change)
{
	if (change->kind != CHANGE_INSERT)
		entry_for(plan, change_old_row(change), WAS_THERE)->net--;
	if (change->kind != CHANGE_DELETE) {
		const struct value *row =
		    row_merged(plan->rules->table, change->after, change->before, &plan->arena);
		entry_for(plan, row, WAS_MISSING)->net++;
	}
}

static void put_row(struct plan *plan, const struct value *row, bool unsure)
{
	struct plan_entry *entry = entry_for(plan, row, unsure ? WAS_UNKNOWN : WAS_MISSING);
	entry->row = row;
	entry->gone = entry->partial = false;
	entry->disturbs = true;
}

static void remove_row(struct plan *plan, const struct value *row, bool unsure)
{
	entry_for(plan, row, unsure ? WAS_UNKNOWN : WAS_THERE)->gone = true;
}

static bool may_disturb(const struct plan_rules *rules, const struct change *change)
{
	for (size_t i = 0; rules->in_unique != NULL && i < rules->table->column_count; i++)
		if (rules->in_unique[i] && change->after[i].state != VALUE_ABSENT &&
		    (change->before == NULL || !value_equal(change->before[i], change->after[i])))
			return true;
	return false;
}

/* `row`, or a copy without the large values that the update left as they were. */
static const struct value *without_unchanged(struct plan *plan, const struct value *row, const struct value *before)
{
	enum { LARGE_VALUE = 4096 };
	size_t count = plan->rules->table->column_count;
	struct value *lighter = NULL;
	for (size_t i = 0; before != NULL && i < count; i++) {
		if (row[i].state != VALUE_SET || row[i].len < LARGE_VALUE || key_has(&plan->rules->find, i) ||
		    !value_equal(row[i], before[i]))
			continue;
		lighter = lighter ? lighter : arena_copy(&plan->arena, row, count * sizeof *row);
		lighter[i] = (struct value){ .state = VALUE_ABSENT };
	}
	return lighter ? lighter : row;
}

/* A row that lacks values can only be updated where it is: it cannot be deleted and put in again. */
static bool add_update(struct plan *plan, const struct change *change, bool unsure)
{
	const struct plan_rules *rules = plan->rules;
	const struct value *old = change_old_row(change);
	const struct value *row = row_merged(rules->table, change->after, change->before, &plan->arena);
	bool moves = !rows_agree(&rules->find, old, row), disturbs = may_disturb(rules, change);
	if (!moves && !disturbs && !unsure && rules->can_update)
		row = without_unchanged(plan, row, change->before);
	bool partial = !row_is_whole(row, rules->table->column_count);
	if (partial) {
		const struct plan_entry *known = find_entry(plan, old);
		if (known != NULL && known->gone)
			return false;
		row = row_merged(rules->table, row, known ? known->row : NULL, &plan->arena);
		partial = !row_is_whole(row, rules->table->column_count);
		if (partial && (moves || disturbs))
			return false;
	}
	if (moves) {
		remove_row(plan, old, unsure);
		put_row(plan, row, unsure);
		return true;
	}
	struct plan_entry *entry = entry_for(plan, row, unsure ? WAS_UNKNOWN : WAS_THERE);
	entry->disturbs |= disturbs || entry->gone;
	entry->row = row;
	entry->gone = false;
	entry->partial = partial;
	return true;
}

bool plan_add(struct plan *plan, const struct change *change)
{
	const struct plan_rules *rules = plan->rules;
	bool bag = rules->find.count == 0, unsure = !bag && (rules->unsure || (change->flags & CHANGE_UNSURE));
	plan->unsorted |= !bag && !plan->keeps_order && !(change->flags & CHANGE_COPIED);
	if (change->kind == CHANGE_INSERT && !unsure && plan->slots == NULL)
		VEC_PUSH(&plan->entries,
		    (struct plan_entry){
		        change->after, plan_rank(rules, change->after), .net = 1, .was = WAS_MISSING });
	else if (bag)
		add_to_bag(plan, change);
	else if (change->kind == CHANGE_INSERT)
		put_row(plan, change->after, unsure);
	else if (!plan_knows_old_key(rules, change))
		return false;
	else if (change->kind == CHANGE_DELETE)
		remove_row(plan, change->before, unsure);
	else
		return add_update(plan, change, unsure);
	return true;
}

/* An insert of a key that is there stays an entry of its own, for the target to refuse. */
void plan_append(struct plan *plan, const struct plan_entry *entry)
{
	struct plan_entry *last = plan->entries.count ? &plan->entries.items[plan->entries.count - 1] : NULL;
	if (last == NULL || plan_compare(plan->rules, last, entry) != 0 ||
	    (entry->was == WAS_MISSING && !last->gone)) {
		VEC_PUSH(&plan->entries, *entry);
	} else if (entry->gone) {
		last->gone = true;
	} else if (!entry->partial || !last->gone) {
		last->row = row_merged(plan->rules->table, entry->row, last->row, &plan->arena);
		last->partial = entry->partial && !row_is_whole(last->row, plan->rules->table->column_count);
		last->disturbs |= entry->disturbs || last->gone;
		last->gone = false;
	}
}

/* Two rows may have traded a unique value, so those that could have are all deleted before any is put back. */
static bool is_replaced(const struct plan_rules *rules, const struct plan_entry *entry)
{
	if (entry->was == WAS_UNKNOWN)
		return !rules->can_upsert || rules->in_unique != NULL;
	return !rules->can_update || (entry->disturbs && rules->in_unique != NULL);
}

static bool belongs_to(const struct plan_rules *rules, const struct plan_entry *entry, enum step_kind kind)
{
	if (entry->gone || entry->partial)
		return entry->gone && kind == STEP_DELETE && entry->was != WAS_MISSING;
	if (entry->was == WAS_MISSING)
		return kind == STEP_INSERT;
	if (is_replaced(rules, entry))
		return kind == STEP_DELETE || kind == STEP_INSERT;
	return kind == (entry->was == WAS_THERE ? STEP_UPDATE : STEP_UPSERT);
}

bool plan_entry_may_delete(const struct plan_rules *rules, const struct plan_entry *entry)
{
	return entry->gone || is_replaced(rules, entry);
}

/* A row may take the unique value of another, or a key that the target's collation takes for another's. */
bool plan_deletes_first(const struct plan_rules *rules)
{
	for (size_t i = 0; i < rules->find.count; i++)
		if (!plan_key_is_integer(rules, i))
			return true;
	return rules->in_unique != NULL;
}

struct drain {
	struct plan *plan;
	struct {
		struct plan_entry *items;
		size_t count;
	} entries; /* the stretch at hand */
	plan_emitter *emit;
	void *arg;
	VEC(const struct value *) rows;
	VEC(uint32_t) counts;
};

static bool emit_rows(struct drain *drain, enum step_kind kind, struct error *err)
{
	struct plan_step step = { kind, drain->rows.items, drain->counts.items, drain->rows.count };
	drain->rows.count = 0;
	return step.count == 0 || drain->emit(drain->arg, &step, err);
}

static bool emit_kind(struct drain *drain, enum step_kind kind, struct error *err)
{
	VEC_FOREACH (entry, &drain->entries)
		if (belongs_to(drain->plan->rules, entry, kind))
			VEC_PUSH(&drain->rows, entry->row);
	return emit_rows(drain, kind, err);
}

static int compare_gaps(const void *left, const void *right, void *table)
{
	const struct value *a = *(const struct value *const *)left, *b = *(const struct value *const *)right;
	for (size_t i = 0; i < ((const struct table *)table)->column_count; i++)
		if ((a[i].state == VALUE_ABSENT) != (b[i].state == VALUE_ABSENT))
			return a[i].state == VALUE_ABSENT ? 1 : -1;
	return 0;
}

static bool emit_patches(struct drain *drain, struct error *err)
{
	void *table = (void *)drain->plan->rules->table;
	VEC_FOREACH (entry, &drain->entries)
		if (entry->partial && !entry->gone)
			VEC_PUSH(&drain->rows, entry->row);
	const struct value **rows = drain->rows.items;
	size_t count = drain->rows.count;
	drain->rows.count = 0;
	if (count > 1)
		qsort_r(rows, count, sizeof(const struct value *), compare_gaps, table);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && compare_gaps(&rows[start], &rows[end], table) == 0)
			end++;
		if (!drain->emit(
		        drain->arg, &(struct plan_step){ STEP_UPDATE, rows + start, NULL, end - start }, err))
			return false;
	}
	return true;
}

static bool emit_bag(struct drain *drain, struct error *err)
{
	VEC_FOREACH (entry, &drain->entries) {
		if (entry->net < 0) {
			VEC_PUSH(&drain->rows, entry->row);
			VEC_PUSH(&drain->counts, (uint32_t)-entry->net);
		}
	}
	if (!emit_rows(drain, STEP_DELETE_BAG, err))
		return false;
	VEC_FOREACH (entry, &drain->entries)
		for (int32_t i = 0; i < entry->net; i++)
			VEC_PUSH(&drain->rows, entry->row);
	return emit_rows(drain, STEP_INSERT, err);
}

static bool emit_keyed(struct drain *drain, enum plan_part part, struct error *err)
{
	const struct plan *plan = drain->plan;
	size_t count = plan->entries.count, stretch = plan->rules->stretch ? plan->rules->stretch : count;
	bool deletes = part & PLAN_DELETES, ok = true;
	if (deletes && (part == PLAN_DELETES || plan_deletes_first(plan->rules))) {
		ok = emit_kind(drain, STEP_DELETE, err);
		deletes = false;
	}
	for (size_t done = 0; ok && (part & PLAN_WRITES) && done < count; done += stretch) {
		drain->entries.items = plan->entries.items + done;
		drain->entries.count = MIN(stretch, count - done);
		ok = (!deletes || emit_kind(drain, STEP_DELETE, err)) && emit_kind(drain, STEP_UPDATE, err) &&
		    emit_patches(drain, err) && emit_kind(drain, STEP_UPSERT, err) &&
		    emit_kind(drain, STEP_INSERT, err);
	}
	return ok;
}

bool plan_drain(struct plan *plan, enum plan_part part, plan_emitter *emit, void *arg, struct error *err)
{
	struct drain drain = { plan, { plan->entries.items, plan->entries.count }, .emit = emit, .arg = arg };
	free(plan->slots);
	plan->slots = NULL;
	plan_sort(plan);
	bool ok = plan->rules->find.count == 0 ? emit_bag(&drain, err) : emit_keyed(&drain, part, err);
	VEC_FREE(&drain.rows);
	VEC_FREE(&drain.counts);
	plan_clear(plan);
	return ok;
}

void plan_clear(struct plan *plan)
{
	VEC_FREE(&plan->entries);
	free(plan->slots);
	arena_free(&plan->arena);
	*plan = (struct plan){ .rules = plan->rules, .keeps_order = plan->keeps_order };
}
