/* Giulietti's Schubfach method. It is ten times as fast as a search with snprintf() and strtod(). */
#include "lib/shortest.h"

#include "lib/encode.h"

#include <gmp.h>
#include <pthread.h>

enum { LEAST_POWER = -292, GREATEST_POWER = 324 };

/* The first 128 bits of each power of ten, rounded up; the low word first. */
static uint64_t powers[GREATEST_POWER - LEAST_POWER + 1][2];

static int floor_log2_pow10(int power)
{
	return (power * 1741647) >> 19;
}

static void compute_powers(void)
{
	mpz_t above, below;
	mpz_inits(above, below, NULL);
	for (int power = LEAST_POWER; power <= GREATEST_POWER; power++) {
		int shift = 127 - floor_log2_pow10(power);
		mpz_ui_pow_ui(above, 10, (unsigned long)MAX(power, 0));
		mpz_ui_pow_ui(below, 10, (unsigned long)MAX(-power, 0));
		mpz_mul_2exp(above, above, (mp_bitcnt_t)MAX(shift, 0));
		mpz_mul_2exp(below, below, (mp_bitcnt_t)MAX(-shift, 0));
		mpz_cdiv_q(above, above, below);
		mpz_export(powers[power - LEAST_POWER], NULL, -1, sizeof(uint64_t), 0, 0, above);
	}
	mpz_clears(above, below, NULL);
}

/* The product's top word, made odd if anything was cut off. */
static uint64_t scale(const uint64_t power[2], uint64_t factor)
{
	unsigned __int128 product =
	    (unsigned __int128)power[1] * factor + (((unsigned __int128)power[0] * factor) >> 64);
	return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* For the number mantissa * 2^binary. `narrow` says that its lower neighbour is nearer than its upper. */
static uint64_t to_decimal(uint64_t mantissa, int binary, bool narrow, int *exponent)
{
	int power = (binary * 1262611 - (narrow ? 524031 : 0)) >> 22, shift = binary + floor_log2_pow10(-power) + 1;
	const uint64_t *ten = powers[-power - LEAST_POWER];
	/* In quarters: the number, and the bounds of what reads back as it. */
	uint64_t odd = mantissa & 1, middle = scale(ten, 4 * mantissa << shift);
	uint64_t lower = scale(ten, (4 * mantissa - 2 + narrow) << shift) + odd;
	uint64_t upper = scale(ten, (4 * mantissa + 2) << shift) - odd;
	uint64_t digits = middle / 4, fewer = digits / 10;
	bool down = lower <= 40 * fewer, up = 40 * fewer + 40 <= upper;
	*exponent = power + 1;
	if (fewer > 0 && down != up)
		return fewer + up;
	*exponent = power;
	down = lower <= 4 * digits;
	up = 4 * digits + 4 <= upper;
	if (down != up)
		return digits + up;
	return digits + (middle + (digits & 1) > 4 * digits + 2);
}

struct shortest shortest_digits(double number, bool single)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	if (number == 0)
		return (struct shortest){ "0", 1, 0 };
	pthread_once(&once, compute_powers);
	union {
		double number;
		uint64_t bits;
	} wide = { number };
	union {
		float number;
		uint32_t bits;
	} small = { single ? (float)number : 0 };
	int width = single ? 23 : 52, bias = single ? 150 : 1075, exponent;
	uint64_t bits = single ? small.bits & INT32_MAX : wide.bits & INT64_MAX, hidden = 1ULL << width;
	int biased = (int)(bits >> width);
	uint64_t fraction = bits & (hidden - 1);
	uint64_t digits = to_decimal(
	    biased ? fraction | hidden : fraction, MAX(biased, 1) - bias, fraction == 0 && biased > 1, &exponent);
	for (; digits % 10000 == 0; digits /= 10000)
		exponent += 4;
	for (; digits % 10 == 0; digits /= 10)
		exponent++;
	struct shortest result;
	result.count = (int)print_uint(result.digits, digits);
	result.exponent = exponent + result.count - 1;
	return result;
}

size_t shortest_print_plain(char *out, const struct shortest *number)
{
	size_t count = (size_t)number->count, whole = (size_t)number->exponent + 1;
	if (number->exponent < 0) {
		size_t start = (size_t)(1 - number->exponent);
		memset(out, '0', start);
		out[1] = '.';
		memcpy(out + start, number->digits, count);
		return start + count;
	}
	memcpy(out, number->digits, MIN(count, whole));
	if (count <= whole) {
		memset(out + count, '0', whole - count);
		return whole;
	}
	out[whole] = '.';
	memcpy(out + whole + 1, number->digits + whole, count - whole);
	return count + 1;
}
