/*
 * A Relation message names its columns but does not number them. They are in order of attnum, a column that
 * outlives the message must be in it, and columns are added only at the end: that mostly leaves one reading.
 * Where it leaves more, the names and the order of transaction ids must both point to the same one.
 */
#include "cdc/postgres/compare.h"

enum { MAX_STEPS = 1000000, MAX_SURPRISES = 4 };

/* An attnum that the message may have. */
struct candidate {
	uint32_t attnum;
	const struct layout_column *was; /* in the floor */
	const char *name;                /* at the poll, unless it was dropped by then */
	uint32_t type, dropped_by;
	bool is_new; /* if it is not there, it was not added yet, and nor was any after it */
};

struct search {
	const struct layout *layout, *floor;
	const struct table *table;
	struct candidate *candidates;
	size_t count;
	size_t *trial, *found; /* a candidate for each column */
	unsigned solutions, steps;
	bool counts_names;
};

const struct layout_column *layout_find(const struct layout *layout, uint32_t attnum)
{
	for (size_t i = 0; i < layout->count; i++)
		if (layout->columns[i].attnum == attnum)
			return &layout->columns[i];
	return NULL;
}

static bool is_passing(const struct candidate *candidate)
{
	return candidate->was == NULL && candidate->name == NULL;
}

static bool is_known_name(const struct search *search, const char *name)
{
	for (size_t i = 0; i < search->floor->count; i++)
		if (search->floor->columns[i].attnum != 0 && strcmp(search->floor->columns[i].name, name) == 0)
			return true;
	return table_find_column(search->table, name) >= 0;
}

/* Would it take a rename, or a second column of one name, of which the catalogs show nothing? */
static bool is_surprise(const struct search *search, const struct candidate *candidate, const char *name)
{
	if (!search->counts_names)
		return false;
	if (is_passing(candidate))
		return is_known_name(search, name);
	return !text_equal(candidate->name, name) &&
	    (candidate->was == NULL || strcmp(candidate->was->name, name) != 0);
}

/* A column can have gone from varchar to text, or an array of them, between the message and the poll. */
static bool is_same_storage(uint32_t a, uint32_t b)
{
	enum { TEXT = 25, VARCHAR = 1043, TEXT_ARRAY = 1009, VARCHAR_ARRAY = 1015 };
	uint32_t low = MIN(a, b), high = MAX(a, b);
	return a == b || (low == TEXT && high == VARCHAR) || (low == TEXT_ARRAY && high == VARCHAR_ARRAY);
}

static bool may_end_at(const struct search *search, size_t at)
{
	for (; at < search->count; at++)
		if (search->candidates[at].was != NULL && search->candidates[at].name != NULL)
			return false;
	return true;
}

/* Counts the ways to give the columns from `column` on the candidates from `at` on, up to two. */
static void explore(struct search *search, size_t column, size_t at, int surprises)
{
	const struct layout *layout = search->layout;
	if (++search->steps > MAX_STEPS)
		search->solutions = 2;
	if (search->solutions >= 2 || surprises < 0 || layout->count - column > search->count - at)
		return;
	if (column == layout->count) {
		if (may_end_at(search, at) && search->solutions++ == 0)
			memcpy(search->found, search->trial, layout->count * sizeof *search->trial);
		return;
	}
	const struct candidate *candidate = &search->candidates[at];
	const struct layout_column *seen = &layout->columns[column];
	if (is_passing(candidate) || is_same_storage(seen->type, candidate->type) ||
	    (candidate->was && is_same_storage(seen->type, candidate->was->type))) {
		search->trial[column] = at;
		explore(search, column + 1, at + 1, surprises - is_surprise(search, candidate, seen->name));
	}
	if (candidate->name != NULL && (candidate->was != NULL || candidate->is_new))
		return;
	/* Which of several passing columns it was makes no difference. */
	while (is_passing(candidate) && at + 1 < search->count && is_passing(&search->candidates[at + 1]))
		at++;
	explore(search, column, at + 1, surprises);
}

/* A transaction that sees a column mostly has a lower id than the one that drops it. */
static bool ids_agree(const struct search *search, uint32_t xid)
{
	size_t column = 0, count = search->layout->count;
	for (size_t at = 0, end; at < search->count; at = end) {
		const struct candidate *first = &search->candidates[at];
		size_t present = 0, not_dropped = 0;
		end = at + 1;
		while (is_passing(first) && end < search->count && is_passing(&search->candidates[end]))
			end++;
		for (; column < count && search->found[column] < end; column++)
			present++;
		if (first->name != NULL)
			continue;
		for (size_t i = at; i < end; i++) {
			uint32_t dropped_by = search->candidates[i].dropped_by;
			if (dropped_by == 0 || dropped_by == xid)
				return false;
			not_dropped += xid_precedes(xid, dropped_by);
		}
		bool all_were_added = column < count || first->was != NULL;
		if (all_were_added ? present != not_dropped : present > not_dropped)
			return false;
	}
	return true;
}

static void list_candidates(struct search *search, const struct shape *next)
{
	const struct table *table = next->table;
	for (uint32_t attnum = 1, at = 0; attnum <= next->natts; attnum++) {
		struct candidate candidate = { .attnum = attnum,
			.was = layout_find(search->floor, attnum),
			.dropped_by = next->dropped_by ? next->dropped_by[attnum] : 0,
			.is_new = attnum > search->floor->natts };
		if (at < table->column_count && table->columns[at].id == attnum) {
			candidate.name = table->columns[at].name;
			candidate.type = next->columns[at].type;
			if (next->columns[at++].expression != NULL)
				continue;
		}
		if (!is_passing(&candidate) || candidate.is_new)
			search->candidates[search->count++] = candidate;
	}
}

bool layout_explain(struct layout *layout, const struct layout *floor, const struct shape *next, uint32_t xid)
{
	struct arena arena = { 0 };
	struct search search = { .layout = layout,
		.floor = floor,
		.table = next->table,
		.candidates = ARENA_NEW(&arena, struct candidate, next->natts),
		.trial = ARENA_NEW(&arena, size_t, layout->count),
		.found = ARENA_NEW(&arena, size_t, layout->count) };
	list_candidates(&search, next);
	explore(&search, 0, 0, 0);
	if (search.solutions > 1) {
		search.counts_names = true;
		search.solutions = 0;
		for (int surprises = 0; surprises <= MAX_SURPRISES && search.solutions == 0; surprises++)
			explore(&search, 0, 0, surprises);
	}
	layout->explained = search.solutions == 1 && (!search.counts_names || ids_agree(&search, xid));
	layout->natts = floor->natts;
	for (size_t i = 0; layout->explained && i < layout->count; i++) {
		const struct candidate *candidate = &search.candidates[search.found[i]];
		layout->columns[i].attnum = is_passing(candidate) ? 0 : candidate->attnum;
	}
	arena_free(&arena);
	return layout->explained;
}

bool layout_has_key(const struct layout *layout, const struct table *table, const struct key *key)
{
	size_t count = 0;
	for (size_t i = 0; i < layout->count; i++) {
		int column =
		    layout->columns[i].in_key ? table_find_column_id(table, layout->columns[i].attnum) : -1;
		if (layout->columns[i].in_key && (column < 0 || !key_has(key, (size_t)column)))
			return false;
		count += layout->columns[i].in_key;
	}
	return count == key->count;
}

bool layout_finds_rows(const struct layout *layout, const struct shape *shape)
{
	const struct table *table = shape->table;
	if (!layout->whole)
		return table->identity.count > 0 && layout_has_key(layout, table, &table->identity);
	return table->whole_before ||
	    (shape->primary_index != 0 && keys_agree(table, &table->identity, table, &table->primary_key));
}

bool layout_is_of(const struct layout *layout, const struct shape *shape)
{
	if (shape->between || layout->count != shape->floor.count || layout->whole != shape->table->whole_before)
		return false;
	for (size_t i = 0; i < layout->count; i++) {
		const struct layout_column *seen = &layout->columns[i], *own = &shape->floor.columns[i];
		if (seen->attnum != own->attnum || strcmp(seen->name, own->name) != 0)
			return false;
	}
	return layout_finds_rows(layout, shape);
}
