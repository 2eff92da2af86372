#include "cdc/mysql/packed.h"

#include "lib/calendar.h"
#include "lib/encode.h"

enum { GROUP_DIGITS = 9, GROUP_BYTES = 4, MAX_PRECISION = 65, FRACTION_BITS = 24, FRACTION_DIGITS = 6 };

static const uint8_t bytes_for_digits[] = { 0, 1, 1, 2, 2, 3, 3, 4, 4, 4 };

static size_t bytes_for(unsigned digits)
{
	return digits / GROUP_DIGITS * GROUP_BYTES + bytes_for_digits[digits % GROUP_DIGITS];
}

size_t packed_decimal_len(unsigned precision, unsigned scale)
{
	return scale > precision ? 0 : bytes_for(precision - scale) + bytes_for(scale);
}

static char *padded(char *out, uint64_t number, unsigned width)
{
	print_padded(out, (uint32_t)number, (int)width);
	return out + width;
}

/*
 * Big-endian groups of nine digits, with a shorter one at each end. The first bit is flipped, and a negative
 * number has all its bits flipped too.
 */
char *packed_decimal(char *out, struct wire *wire, unsigned precision, unsigned scale)
{
	char plain[MAX_PRECISION], whole[MAX_PRECISION], *end = whole, *first = whole;
	wire->bad |= precision == 0 || precision > MAX_PRECISION || scale > precision;
	struct slice bytes = wire_bytes(wire, packed_decimal_len(precision, scale));
	if (wire->bad)
		return out;
	bool negative = !(bytes.ptr[0] & 0x80);
	for (size_t i = 0; i < bytes.len; i++)
		plain[i] = (char)(bytes.ptr[i] ^ (negative ? 0xff : 0) ^ (i == 0 ? 0x80 : 0));
	struct wire groups = wire_of((struct slice){ plain, bytes.len });
	for (unsigned left = precision - scale, width; left > 0; left -= width) {
		width = (left - 1) % GROUP_DIGITS + 1;
		end = padded(end, wire_big_endian(&groups, bytes_for_digits[width]), width);
	}
	while (first < end && *first == '0')
		first++;
	if (negative)
		*out++ = '-';
	out = first < end ? mempcpy(out, first, (size_t)(end - first)) : padded(out, 0, 1);
	if (scale > 0)
		*out++ = '.';
	for (unsigned left = scale, width; left > 0; left -= width) {
		width = MIN(left, (unsigned)GROUP_DIGITS);
		out = padded(out, wire_big_endian(&groups, bytes_for_digits[width]), width);
	}
	return out;
}

static char *after_mark(char *out, char mark, uint64_t number)
{
	*out = mark;
	return padded(out + 1, number, 2);
}

static char *print_date(char *out, uint64_t year, uint64_t month, uint64_t day)
{
	return after_mark(after_mark(padded(out, year, 4), '-', month), '-', day);
}

/* All that follows the hour. */
static char *print_rest(char *out, uint64_t minute, uint64_t second, uint64_t microseconds, unsigned digits)
{
	out = after_mark(after_mark(out, ':', minute), ':', second);
	if (digits == 0)
		return out;
	*out++ = '.';
	padded(out, microseconds, FRACTION_DIGITS);
	return out + MIN(digits, (unsigned)FRACTION_DIGITS);
}

static char *print_packed_rest(char *out, uint64_t packed, unsigned digits)
{
	uint64_t clock = packed >> FRACTION_BITS;
	return print_rest(out, clock >> 6 & 63, clock & 63, packed & 0xffffff, digits);
}

char *packed_date(char *out, uint64_t packed)
{
	uint64_t date = packed >> (FRACTION_BITS + 17), months = date >> 5;
	return print_date(out, months / 13, months % 13, date & 31);
}

char *packed_datetime(char *out, uint64_t packed, unsigned digits)
{
	out = after_mark(packed_date(out, packed), ' ', packed >> (FRACTION_BITS + 12) & 31);
	return print_packed_rest(out, packed, digits);
}

char *packed_time(char *out, int64_t packed, unsigned digits)
{
	uint64_t magnitude = packed < 0 ? -(uint64_t)packed : (uint64_t)packed;
	uint64_t hours = magnitude >> (FRACTION_BITS + 12) & 1023;
	if (packed < 0)
		*out++ = '-';
	return print_packed_rest(padded(out, hours, hours < 100 ? 2 : 3), magnitude, digits);
}

char *packed_instant(char *out, uint32_t seconds, uint32_t microseconds, unsigned digits)
{
	struct civil civil = seconds > 0 || microseconds > 0 ? civil_of(seconds) : (struct civil){ 0 };
	out = print_date(out, (uint64_t)civil.year, (uint64_t)civil.month, (uint64_t)civil.day);
	out = after_mark(out, ' ', (uint64_t)civil.hour);
	return print_rest(out, (uint64_t)civil.minute, (uint64_t)civil.second, microseconds, digits);
}
