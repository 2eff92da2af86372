#include "agent/pipeline/footprint.h"

enum { BITS_PER_CHANGE = 128 }; /* so one row in a hundred is held back for nothing */

static bool knows_key(const struct key *key, const struct value *row)
{
	for (size_t i = 0; row != NULL && i < key->count; i++)
		if (row[key->columns[i]].state == VALUE_ABSENT)
			return false;
	return true;
}

static bool is_bounded(const struct change *change)
{
	const struct key *key = change->sink->row_key;
	return key != NULL && change->kind <= CHANGE_DELETE && knows_key(key, change->before) &&
	    knows_key(key, change->after);
}

static size_t bit_of(const struct footprint *footprint, const struct sink *sink, const struct value *row)
{
	uint64_t hash = (uintptr_t)sink / sizeof *sink;
	for (size_t i = 0; i < sink->row_key->count; i++) {
		struct value value = row[sink->row_key->columns[i]];
		hash = hash_bytes(value.ptr, value.state == VALUE_SET ? value.len : 0, hash);
	}
	return hash & footprint->mask;
}

static void add_row(struct footprint *footprint, const struct sink *sink, const struct value *row)
{
	if (row == NULL)
		return;
	size_t bit = bit_of(footprint, sink, row);
	footprint->bits[bit / 64] |= 1ULL << bit % 64;
}

static bool has_row(const struct footprint *footprint, const struct sink *sink, const struct value *row)
{
	size_t bit = row ? bit_of(footprint, sink, row) : 0;
	return row != NULL && footprint->bits[bit / 64] >> bit % 64 & 1;
}

static void add_change(struct footprint *footprint, const struct change *change)
{
	add_row(footprint, change->sink, change->before);
	add_row(footprint, change->sink, change->after);
}

void footprint_take(struct footprint *footprint, const struct changes *changes)
{
	size_t bits = 64;
	while (bits < BITS_PER_CHANGE * changes->count)
		bits *= 2;
	*footprint = (struct footprint){ xcalloc(bits / 64, sizeof(uint64_t)), bits - 1, false };
	VEC_FOREACH (change, changes) {
		if ((footprint->boundless = !is_bounded(change)))
			return;
		add_change(footprint, change);
	}
}

void footprint_hold_back(struct footprint *earlier, struct changes *changes, struct changes *held)
{
	size_t kept = 0;
	VEC_FOREACH (change, changes) {
		if (has_row(earlier, change->sink, change->before) ||
		    has_row(earlier, change->sink, change->after)) {
			add_change(earlier, change); /* an update may have moved its row to another key */
			VEC_PUSH(held, *change);
		} else {
			changes->items[kept++] = *change;
		}
	}
	changes->count = kept;
}

void footprint_free(struct footprint *footprint)
{
	free(footprint->bits);
	*footprint = (struct footprint){ 0 };
}
