#include "lib/buf.h"

#include <stdarg.h>
#include <stdio.h>

void buf_grow(struct buf *buf, size_t extra)
{
	buf->capacity = MAX(buf->capacity + buf->capacity / 2, buf->len + extra + 128);
	buf->ptr = xrealloc(buf->ptr, buf->capacity);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	size_t room = 100;
	for (;;) {
		va_list args;
		va_start(args, format);
		size_t len = (size_t)vsnprintf(buf_reserve(buf, room), room + 1, format, args);
		va_end(args);
		if (len <= room) {
			buf->len += len;
			return;
		}
		room = len;
	}
}

void buf_quoted(struct buf *buf, struct slice text, char quote)
{
	buf_char(buf, quote);
	for (const char *found; text.len > 0 && (found = memchr(text.ptr, quote, text.len)) != NULL;) {
		size_t len = (size_t)(found - text.ptr) + 1;
		buf_add(buf, text.ptr, len);
		buf_char(buf, quote);
		text = (struct slice){ text.ptr + len, text.len - len };
	}
	buf_add(buf, text.ptr, text.len);
	buf_char(buf, quote);
}

char *buf_string(struct buf *buf)
{
	*buf_reserve(buf, 0) = '\0';
	return buf->ptr;
}

void buf_free(struct buf *buf)
{
	free(buf->ptr);
	*buf = (struct buf){ 0 };
}
