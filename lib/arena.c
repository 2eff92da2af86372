#include "lib/arena.h"

#include <stdarg.h>
#include <stdio.h>

/* Chunks double with the arena, so that a table's few names and a batch's megabyte both waste little. */
enum { SMALLEST_CHUNK = 1024, LARGEST_CHUNK = 64 * 1024 };

struct arena_chunk {
	struct arena_chunk *older;
	void *adopted;
};

static struct arena_chunk *add_chunk(struct arena *arena, size_t size)
{
	struct arena_chunk *chunk = xmalloc(sizeof *chunk + size);
	*chunk = (struct arena_chunk){ .older = arena->chunks };
	arena->chunks = chunk;
	arena->size += size;
	return chunk;
}

void arena_grow(struct arena *arena, size_t size)
{
	size_t usual = MIN(MAX(arena->size, (size_t)SMALLEST_CHUNK), (size_t)LARGEST_CHUNK);
	arena->room = MAX(usual, size + 1);
	arena->next = (char *)(add_chunk(arena, arena->room) + 1);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_alloc(arena, size);
	return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *bytes, size_t len)
{
	char *copy = arena_reserve(arena, len + 1);
	if (len > 0)
		memcpy(copy, bytes, len);
	copy[len] = '\0';
	arena_commit(arena, len + 1);
	return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return text ? arena_strndup(arena, text, strlen(text)) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	char *text;
	va_list args;
	va_start(args, format);
	int len = vasprintf(&text, format, args);
	va_end(args);
	if (len < 0)
		abort();
	char *copy = arena_strndup(arena, text, (size_t)len);
	free(text);
	return copy;
}

void arena_adopt(struct arena *arena, void *memory, size_t size)
{
	add_chunk(arena, 0)->adopted = memory;
	arena->size += size;
}

void arena_absorb(struct arena *arena, struct arena *other)
{
	struct arena_chunk **end = &other->chunks;
	while (*end != NULL)
		end = &(*end)->older;
	*end = arena->chunks;
	arena->chunks = other->chunks;
	arena->size += other->size;
	*other = (struct arena){ 0 };
}

void arena_free(struct arena *arena)
{
	for (struct arena_chunk *chunk = arena->chunks, *older; chunk != NULL; chunk = older) {
		older = chunk->older;
		free(chunk->adopted);
		free(chunk);
	}
	*arena = (struct arena){ 0 };
}
