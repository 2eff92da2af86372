/* arena: memory that is freed all at once. Zero is empty, and nothing in it ever moves. */
#pragma once

#include "lib/base.h"

struct arena {
	struct arena_chunk *chunks;
	char *next;
	size_t room;
	size_t size; /* bytes held, for budgets */
};

void arena_grow(struct arena *arena, size_t size);

/* Room for up to `size` unaligned bytes. arena_commit() then keeps those that were used. */
static inline char *arena_reserve(struct arena *arena, size_t size)
{
	if (arena->room <= size)
		arena_grow(arena, size);
	return arena->next;
}

static inline void arena_commit(struct arena *arena, size_t used)
{
	arena->next += used;
	arena->room -= used;
}

/* Aligned to 8 bytes, and not cleared. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
	char *start = arena_reserve(arena, size + 7);
	size_t padding = -(uintptr_t)start & 7;
	arena_commit(arena, padding + size);
	return start + padding;
}

static inline void *arena_zero(struct arena *arena, size_t size)
{
	return memset(arena_alloc(arena, size), 0, size);
}
#define ARENA_NEW(arena, type, count) ((type *)arena_zero((arena), sizeof(type) * (count)))

void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strndup(struct arena *arena, const char *bytes, size_t len); /* adds a NUL */
char *arena_strdup(struct arena *arena, const char *text);               /* NULL gives NULL */
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF(2, 3);
/* Takes `size` bytes from malloc(), to free them with the rest: a buffer joins a batch uncopied. */
void arena_adopt(struct arena *arena, void *memory, size_t size);
/* Takes over all that `other` holds, and leaves it empty. */
void arena_absorb(struct arena *arena, struct arena *other);
/* Leaves the arena empty and usable. */
void arena_free(struct arena *arena);
