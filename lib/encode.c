#include "lib/encode.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdio.h>

size_t print_uint(char *out, uint64_t number)
{
	size_t len = 1;
	for (uint64_t rest = number; rest >= 10; rest /= 10)
		len++;
	for (size_t i = len; i-- > 0; number /= 10)
		out[i] = (char)('0' + number % 10);
	return len;
}

size_t print_int(char *out, int64_t number)
{
	if (number >= 0)
		return print_uint(out, (uint64_t)number);
	*out = '-';
	return 1 + print_uint(out + 1, -(uint64_t)number);
}

void print_padded(char *out, uint32_t number, int width)
{
	for (; width-- > 0; number /= 10)
		out[width] = (char)('0' + number % 10);
}

static size_t print_shortest(char *out, double number, bool single)
{
	char text[NUMBER_TEXT_SIZE];
	int len = 0;
	if (!isfinite(number))
		len = snprintf(text, sizeof text, "%s",
		    isnan(number)    ? "NaN"
		        : number > 0 ? "Infinity"
		                     : "-Infinity");
	for (int digits = single ? 6 : 15; len == 0; digits++) {
		len = snprintf(text, sizeof text, "%.*g", digits, number);
		if ((single ? strtof(text, NULL) : strtod(text, NULL)) != number)
			len = 0;
	}
	memcpy(out, text, (size_t)len);
	return (size_t)len;
}

size_t print_double(char *out, double number)
{
	return print_shortest(out, number, false);
}

size_t print_float(char *out, float number)
{
	return print_shortest(out, number, true);
}

bool parse_int(struct slice text, int64_t *number)
{
	bool negative = text.len > 0 && text.ptr[0] == '-';
	size_t i = negative || (text.len > 0 && text.ptr[0] == '+');
	int64_t sum = 0; /* kept negative, as INT64_MIN has no opposite */
	if (i == text.len)
		return false;
	for (; i < text.len; i++) {
		int digit = text.ptr[i] - '0';
		if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_sub_overflow(sum, digit, &sum))
			return false;
	}
	return !__builtin_mul_overflow(sum, negative ? 1 : -1, number);
}

bool parse_double(struct slice text, double *number)
{
	char small[64], *end;
	if (text.len == 0)
		return false;
	char *copy = text.len < sizeof small ? small : xmalloc(text.len + 1);
	memcpy(copy, text.ptr, text.len);
	copy[text.len] = '\0';
	*number = strtod(copy, &end);
	bool whole = end == copy + text.len;
	if (copy != small)
		free(copy);
	return whole;
}

void hex_encode(struct buf *out, struct slice bytes)
{
	char *text = buf_reserve(out, 2 * bytes.len);
	for (size_t i = 0; i < bytes.len; i++) {
		text[2 * i] = "0123456789abcdef"[(unsigned char)bytes.ptr[i] >> 4];
		text[2 * i + 1] = "0123456789abcdef"[bytes.ptr[i] & 15];
	}
	out->len += 2 * bytes.len;
}

bool hex_decode(char *out, struct slice text)
{
	/* One more than each digit's value, so that 0 marks any other byte. */
	static const uint8_t values[256] = { ['0'] = 1,
		2,
		3,
		4,
		5,
		6,
		7,
		8,
		9,
		10,
		['A'] = 11,
		12,
		13,
		14,
		15,
		16,
		['a'] = 11,
		12,
		13,
		14,
		15,
		16 };
	for (size_t i = 0; i + 1 < text.len; i += 2) {
		int high = values[(unsigned char)text.ptr[i]], low = values[(unsigned char)text.ptr[i + 1]];
		if (high == 0 || low == 0)
			return false;
		out[i / 2] = (char)((high - 1) << 4 | (low - 1));
	}
	return text.len % 2 == 0;
}

void base64_encode(struct buf *out, struct slice bytes)
{
	unsigned char *text = (unsigned char *)buf_reserve(out, (bytes.len + 2) / 3 * 4);
	out->len += (size_t)EVP_EncodeBlock(text, (const unsigned char *)bytes.ptr, (int)bytes.len);
}

bool base64_decode(struct buf *out, struct slice text)
{
	for (int padding = 0; padding < 2 && text.len > 0 && text.ptr[text.len - 1] == '='; padding++)
		text.len--;
	if (text.len == 0)
		return true;
	if (text.len % 4 == 1 || memchr(text.ptr, '=', text.len) != NULL)
		return false;
	struct buf padded = { 0 };
	buf_add(&padded, text.ptr, text.len);
	buf_add(&padded, "==", -text.len % 4);
	unsigned char *bytes = (unsigned char *)buf_reserve(out, padded.len);
	bool ok = EVP_DecodeBlock(bytes, (unsigned char *)padded.ptr, (int)padded.len) == (int)(padded.len / 4 * 3);
	out->len += ok ? text.len * 3 / 4 : 0;
	buf_free(&padded);
	return ok;
}
