/* base: what every file needs. Running out of memory aborts, so bound sizes read from the wire first. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define UNUSED __attribute__((unused))
#define PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text); /* NULL gives NULL */
char *xprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* Equal, where NULL equals only NULL. */
bool text_equal(const char *a, const char *b);

int64_t clock_ms(void);      /* monotonic */
int64_t clock_wall_ms(void); /* since 1970 */

/* Borrowed bytes, not NUL-terminated. */
struct slice {
	const char *ptr;
	size_t len;
};
#define SLICE(literal) ((struct slice){ "" literal, sizeof(literal) - 1 })

static inline struct slice slice_of(const char *text)
{
	return (struct slice){ text, strlen(text) };
}

static inline bool slice_equal(struct slice a, struct slice b)
{
	return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

/* The same on every machine and in every release, so it may be stored. Chain calls through `seed`. */
uint64_t hash_bytes(const void *bytes, size_t len, uint64_t seed);

/* A growing array on the heap. Zero is empty, and a push may move the items. */
#define VEC(type) \
	struct { \
		__typeof__(type) *items; \
		size_t count, capacity; \
	}
#define VEC_PUSH(vec, ...) \
	((vec)->count == (vec)->capacity ? (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, \
	                                              sizeof(__typeof__(*(vec)->items)))) \
	                                 : (void)0, \
	    (vec)->items[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)
#define VEC_FOREACH(item, vec) \
	for (__typeof__(*(vec)->items) *(item) = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; \
	     (item)++)
#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))
void *vec_grow(void *items, size_t *capacity, size_t size) __attribute__((returns_nonnull));
