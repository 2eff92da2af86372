/* buf: growing bytes on the heap. Zero is empty; set `len` to 0 to use it again. */
#pragma once

#include "lib/base.h"

struct buf {
	char *ptr;
	size_t len, capacity;
};

void buf_grow(struct buf *buf, size_t extra);

/* Room for `extra` more bytes and a NUL: write at the result, then add to `len`. */
static inline char *buf_reserve(struct buf *buf, size_t extra)
{
	if (buf->capacity - buf->len <= extra)
		buf_grow(buf, extra);
	return buf->ptr + buf->len;
}

static inline void buf_add(struct buf *buf, const void *bytes, size_t len)
{
	if (len > 0)
		memcpy(buf_reserve(buf, len), bytes, len);
	buf->len += len;
}

static inline void buf_char(struct buf *buf, char c)
{
	*buf_reserve(buf, 1) = c;
	buf->len++;
}

static inline void buf_text(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

static inline struct slice buf_slice(const struct buf *buf)
{
	return (struct slice){ buf->ptr ? buf->ptr : "", buf->len };
}

void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);
/* `text` between two `quote`s, each `quote` inside it doubled. */
void buf_quoted(struct buf *buf, struct slice text, char quote);
/* The bytes with a NUL after them, until the next change. */
char *buf_string(struct buf *buf) __attribute__((returns_nonnull));
void buf_free(struct buf *buf);
