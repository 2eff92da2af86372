/* UTF-8 text, counted as Java counts it. */
#include "transform/expr/function.h"

#include <utf8proc.h>

enum { REPLACEMENT = 0xFFFD };

/* What a byte adds to a length: the first of a character counts for all of it. */
static int weight(char byte, enum measure measure)
{
	unsigned char c = (unsigned char)byte;
	return measure == IN_BYTES ? 1 : ((c & 0xC0) != 0x80) + (measure == IN_UNITS && c >= 0xF0);
}

int64_t text_length(struct slice text, enum measure measure)
{
	int64_t length = 0;
	for (size_t i = 0; i < text.len; i++)
		length += weight(text.ptr[i], measure);
	return length;
}

struct slice text_between(struct slice text, int64_t from, int64_t to, enum measure measure)
{
	size_t start = 0;
	int64_t position = 0;
	while (start < text.len && (position < from || weight(text.ptr[start], measure) == 0))
		position += weight(text.ptr[start++], measure);
	size_t end = start;
	while (end < text.len && (position += weight(text.ptr[end], measure)) <= to)
		end++;
	return (struct slice){ text.ptr + start, end - start };
}

int32_t take_point(struct slice *text)
{
	int32_t point;
	utf8proc_ssize_t len = utf8proc_iterate((const uint8_t *)text->ptr, (utf8proc_ssize_t)text->len, &point);
	size_t taken = len > 0 ? (size_t)len : 1;
	*text = (struct slice){ text->ptr + taken, text->len - taken };
	return len > 0 ? point : REPLACEMENT;
}

void put_point(struct buf *out, int32_t point)
{
	point = utf8proc_codepoint_valid(point) ? point : REPLACEMENT;
	out->len += (size_t)utf8proc_encode_char(point, (uint8_t *)buf_reserve(out, 4));
}

void put_as_text(struct buf *out, struct slice bytes)
{
	while (bytes.len > 0)
		put_point(out, take_point(&bytes));
}

struct slice text_trim(struct slice text)
{
	for (; text.len > 0 && (unsigned char)*text.ptr <= ' '; text.len--)
		text.ptr++;
	while (text.len > 0 && (unsigned char)text.ptr[text.len - 1] <= ' ')
		text.len--;
	return text;
}

const char *text_find(struct slice text, struct slice part, size_t from)
{
	return memmem(text.ptr + from, text.len - from, part.ptr, part.len);
}
