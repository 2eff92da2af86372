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

static uint32_t hash_row(const struct sink *sink, const struct value *row)
{
	uint64_t hash = (uintptr_t)sink / sizeof *sink;
	for (size_t i = 0; i < sink->row_key->count; i++) {
		struct value value = row[sink->row_key->columns[i]];
		hash = hash_bytes(value.ptr, value.state == VALUE_SET ? value.len : 0, hash);
	}
	return (uint32_t)hash;
}

static struct touch touch_of(const struct change *change)
{
	uint32_t old = hash_row(change->sink, change_old_row(change));
	return (struct touch){ old, change->before && change->after ? hash_row(change->sink, change->after) : old };
}

static void add_row(struct footprint *footprint, uint32_t hash)
{
	footprint->bits[(hash & footprint->mask) / 64] |= 1ULL << hash % 64;
}

static bool has_row(const struct footprint *footprint, uint32_t hash)
{
	return footprint->bits[(hash & footprint->mask) / 64] >> hash % 64 & 1;
}

static void add_touch(struct footprint *footprint, struct touch touch)
{
	add_row(footprint, touch.old);
	add_row(footprint, touch.new);
}

void footprint_take(struct footprint *footprint, const struct changes *changes)
{
	size_t bits = 64;
	while (bits < BITS_PER_CHANGE * changes->count)
		bits *= 2;
	*footprint = (struct footprint){ xcalloc(bits / 64, sizeof(uint64_t)), .mask = bits - 1 };
	VEC_FOREACH (change, changes) {
		if ((footprint->boundless = !is_bounded(change)))
			return;
		VEC_PUSH(&footprint->touches, touch_of(change));
	}
	/* In a loop of its own, the misses of the cache overlap. */
	VEC_FOREACH (touch, &footprint->touches)
		add_touch(footprint, *touch);
}

void footprint_hold_back(
    struct footprint *earlier, const struct footprint *own, struct changes *changes, struct changes *held)
{
	size_t kept = 0;
	for (size_t i = 0; i < changes->count; i++) {
		struct touch touch = own->touches.items[i];
		if (has_row(earlier, touch.old) || has_row(earlier, touch.new)) {
			add_touch(earlier, touch); /* an update may have moved its row to another key */
			VEC_PUSH(held, changes->items[i]);
		} else {
			changes->items[kept++] = changes->items[i];
		}
	}
	changes->count = kept;
}

void footprint_free(struct footprint *footprint)
{
	free(footprint->bits);
	VEC_FREE(&footprint->touches);
	*footprint = (struct footprint){ 0 };
}
