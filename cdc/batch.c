#include "cdc/batch.h"

struct batch *batch_new(void)
{
	return NEW(struct batch);
}

void batch_free(struct batch *batch)
{
	if (batch == NULL)
		return;
	VEC_FOREACH (event, &batch->events) {
		table_unref(event->old);
		table_unref(event->new);
	}
	VEC_FREE(&batch->events);
	VEC_FREE(&batch->changes);
	position_free(&batch->end);
	arena_free(&batch->arena);
	free(batch);
}

void batch_absorb(struct batch *batch, struct batch *other)
{
	VEC_FOREACH (change, &other->changes)
		VEC_PUSH(&batch->changes, *change);
	arena_absorb(&batch->arena, &other->arena);
	batch_free(other);
}

void batches_free(struct batch *batch)
{
	for (struct batch *next; batch != NULL; batch = next) {
		next = batch->next;
		batch_free(batch);
	}
}

void batch_add_event(struct batch *batch, enum table_event_kind kind, const struct table *old,
    const struct table *new, const char *reason)
{
	struct table_event event = { kind, table_ref(old), table_ref(new), arena_strdup(&batch->arena, reason) };
	VEC_PUSH(&batch->events, event);
}

void batch_locate(struct batch *batch, size_t first, const char *server, uint64_t log_offset)
{
	if (first >= batch->changes.count)
		return;
	uint32_t log_id = (uint32_t)hash_bytes(server, strlen(server), 0);
	for (size_t i = first; i < batch->changes.count; i++) {
		batch->changes.items[i].log_offset = log_offset;
		batch->changes.items[i].log_id = log_id;
	}
}
