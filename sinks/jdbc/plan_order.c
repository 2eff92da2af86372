/* The order of a plan's entries. It only spares the target's pages, so it need not be the target's own. */
#include "sinks/jdbc/planner.h"

#include "lib/encode.h"

enum { FEW_ENTRIES = 32, DEEPEST_BYTE = 64, BUCKETS = 256 };

bool plan_key_is_integer(const struct plan_rules *rules, size_t part)
{
	return rules->table->columns[rules->find.columns[part]].type.kind == TYPE_INTEGER;
}

static uint64_t eight_bytes(struct value text, size_t from)
{
	uint64_t bytes = 0;
	if (text.state == VALUE_SET && text.len > from)
		memcpy(&bytes, text.ptr + from, MIN(text.len - from, sizeof bytes));
	return be64toh(bytes);
}

uint64_t plan_rank(const struct plan_rules *rules, const struct value *row)
{
	if (rules->find.count == 0)
		return 0;
	struct value first = row[rules->find.columns[0]];
	int64_t number;
	if (first.state != VALUE_SET || !plan_key_is_integer(rules, 0))
		return eight_bytes(first, 0);
	return (uint64_t)(parse_int(value_slice(first), &number) ? number : INT64_MAX) ^ (1ULL << 63);
}

int plan_compare(const struct plan_rules *rules, const struct plan_entry *a, const struct plan_entry *b)
{
	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	for (size_t i = 0; i < rules->find.count; i++) {
		struct value x = a->row[rules->find.columns[i]], y = b->row[rules->find.columns[i]];
		if (x.state != y.state)
			return (int)x.state - (int)y.state;
		if (x.state != VALUE_SET)
			continue;
		bool by_length = x.len != y.len && plan_key_is_integer(rules, i);
		int order = by_length || x.len == 0 || y.len == 0 ? 0 : memcmp(x.ptr, y.ptr, MIN(x.len, y.len));
		if (order != 0 || x.len != y.len)
			return order != 0 ? order : x.len < y.len ? -1 : 1;
	}
	return 0;
}

static int compare_entries(const void *left, const void *right, void *rules)
{
	return plan_compare(rules, left, right);
}

/* A radix sort by rank, since every comparison of the rows themselves is a miss in the cache. */
struct sorting {
	const struct plan_rules *rules;
	struct plan_entry *spare;
	size_t depth; /* the byte of a text key at which the ranks at hand begin */
};

static void sort_entries(struct sorting *sorting, struct plan_entry *entries, size_t count);

static void sort_by_byte(struct sorting *sorting, struct plan_entry *entries, size_t count, int shift)
{
	uint32_t ends[BUCKETS + 1] = { 0 };
	for (size_t i = 0; i < count; i++)
		ends[(entries[i].rank >> shift) % BUCKETS + 1]++;
	for (size_t bucket = 1; bucket < BUCKETS; bucket++)
		ends[bucket] += ends[bucket - 1];
	memcpy(sorting->spare, entries, count * sizeof *entries);
	for (size_t i = 0; i < count; i++)
		entries[ends[(sorting->spare[i].rank >> shift) % BUCKETS]++] = sorting->spare[i];
	for (size_t bucket = 0, start = 0; bucket < BUCKETS; start = ends[bucket++])
		sort_entries(sorting, entries + start, ends[bucket] - start);
}

/* Text keys that start alike are ranked by their next bytes for a while. */
static void sort_deeper(struct sorting *sorting, struct plan_entry *entries, size_t count)
{
	uint64_t shared = entries[0].rank;
	sorting->depth += sizeof shared;
	for (size_t i = 0; i < count; i++)
		entries[i].rank = eight_bytes(entries[i].row[sorting->rules->find.columns[0]], sorting->depth);
	sort_entries(sorting, entries, count);
	for (size_t i = 0; i < count; i++)
		entries[i].rank = shared;
	sorting->depth -= sizeof shared;
}

static void sort_entries(struct sorting *sorting, struct plan_entry *entries, size_t count)
{
	uint64_t differences = 0;
	for (size_t i = 1; i < count; i++)
		differences |= entries[i].rank ^ entries[0].rank;
	if (count > FEW_ENTRIES && differences != 0)
		sort_by_byte(sorting, entries, count, MAX(56 - __builtin_clzll(differences), 0));
	else if (count > FEW_ENTRIES && sorting->depth < DEEPEST_BYTE && !plan_key_is_integer(sorting->rules, 0))
		sort_deeper(sorting, entries, count);
	else if (count > 1)
		qsort_r(entries, count, sizeof *entries, compare_entries, (void *)sorting->rules);
}

void plan_sort(struct plan *plan)
{
	bool sorted = true, only_inserts = true;
	if (!plan->unsorted)
		return;
	VEC_FOREACH (entry, &plan->entries) {
		sorted =
		    sorted && (entry == plan->entries.items || plan_compare(plan->rules, entry - 1, entry) < 0);
		only_inserts &= entry->was == WAS_MISSING;
	}
	if (!sorted) {
		struct sorting sorting = { plan->rules, xmalloc(plan->entries.count * sizeof(struct plan_entry)),
			0 };
		sort_entries(&sorting, plan->entries.items, plan->entries.count);
		free(sorting.spare);
	}
	plan->scattered = !sorted || !only_inserts;
	plan->unsorted = false;
}
