#include "lib/encode.h"

#include "lib/shortest.h"

#include <math.h>
#include <openssl/evp.h>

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

/* Laid out as by %.15g. */
static size_t print_shortest(char *out, double number, bool single)
{
	if (isnan(number))
		return (size_t)((char *)mempcpy(out, "NaN", 3) - out);
	char *end = out;
	if (signbit(number))
		*end++ = '-';
	if (isinf(number))
		return (size_t)((char *)mempcpy(end, "Infinity", 8) - out);
	struct shortest shortest = shortest_digits(number, single);
	int exponent = shortest.exponent, width = abs(exponent) < 100 ? 2 : 3;
	bool plain = exponent >= -4 && exponent < 15;
	shortest.exponent = plain ? exponent : 0;
	end += shortest_print_plain(end, &shortest);
	if (!plain) {
		end = mempcpy(end, exponent < 0 ? "e-" : "e+", 2);
		print_padded(end, (uint32_t)abs(exponent), width);
		end += width;
	}
	return (size_t)(end - out);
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
	for (size_t safe = MIN(text.len, (size_t)18); i < safe; i++) { /* so many digits cannot overflow */
		unsigned digit = (unsigned char)text.ptr[i] - '0';
		if (digit > 9)
			return false;
		sum = sum * 10 - digit;
	}
	for (; i < text.len; i++) {
		int digit = text.ptr[i] - '0';
		if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_sub_overflow(sum, digit, &sum))
			return false;
	}
	return !__builtin_mul_overflow(sum, negative ? 1 : -1, number);
}

/* Up to 15 plain digits and their power of ten are both exact as doubles, so one division rounds rightly. */
static bool parse_short(struct slice text, double *number)
{
	bool negative = text.ptr[0] == '-', point = false;
	int64_t digits = 0, divisor = 1;
	int count = 0;
	for (size_t i = negative; i < text.len; i++) {
		char c = text.ptr[i];
		if (c == '.' && !point) {
			point = true;
			continue;
		}
		if (c < '0' || c > '9' || ++count > 15)
			return false;
		digits = digits * 10 + (c - '0');
		divisor *= point ? 10 : 1;
	}
	*number = (double)digits / (double)(negative ? -divisor : divisor);
	return count > 0;
}

static bool parse_long(struct slice text, bool single, double *number)
{
	char small[64], *end;
	char *copy = text.len < sizeof small ? small : xmalloc(text.len + 1);
	memcpy(copy, text.ptr, text.len);
	copy[text.len] = '\0';
	*number = single ? strtof(copy, &end) : strtod(copy, &end);
	bool whole = end == copy + text.len;
	if (copy != small)
		free(copy);
	return whole;
}

bool parse_double(struct slice text, double *number)
{
	return text.len > 0 && (parse_short(text, number) || parse_long(text, false, number));
}

bool parse_float(struct slice text, float *number)
{
	double wide = 0;
	bool whole = text.len > 0 && parse_long(text, true, &wide);
	*number = (float)wide;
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

bool text_is_ascii(struct slice text)
{
	uint64_t bits = 0, word;
	size_t i = 0;
	for (; i + sizeof word <= text.len; i += sizeof word) {
		memcpy(&word, text.ptr + i, sizeof word);
		bits |= word;
	}
	for (; i < text.len; i++)
		bits |= (uint8_t)text.ptr[i];
	return (bits & 0x8080808080808080) == 0;
}
