#include "lib/decimal.h"

#include "lib/encode.h"

#include <gmp.h>
#include <math.h>

/* Two small numbers add up without overflow. */
enum { SMALL_DIGITS = 37, SMALL_BITS = 123, WORD_DIGITS = 18 };

static int128 power_of_ten(int32_t exponent)
{
	static const int64_t powers[WORD_DIGITS + 1] = { 1, 10, 100, 1000, 10000, 100000, 1000000, 10000000,
		100000000, 1000000000, 10000000000, 100000000000, 1000000000000, 10000000000000, 100000000000000,
		1000000000000000, 10000000000000000, 100000000000000000, 1000000000000000000 };
	int128 power = 1;
	for (; exponent > WORD_DIGITS; exponent -= WORD_DIGITS)
		power *= powers[WORD_DIGITS];
	return power * powers[exponent];
}

static int128 magnitude(int128 number)
{
	return number < 0 ? -number : number;
}

static bool small_product(int128 a, int128 b, int128 *product)
{
	__int128 exact, limit = (__int128)1 << SMALL_BITS;
	bool overflows = __builtin_mul_overflow(a, b, &exact);
	*product = exact;
	return !overflows && exact < limit && exact > -limit;
}

/* The digits with `zeros` after them, if that is small. */
static bool small_digits(struct decimal number, int32_t zeros, int128 *digits)
{
	return number.big == NULL && zeros <= SMALL_DIGITS &&
	    small_product(number.digits, power_of_ten(zeros), digits);
}

/* The same at any size. Initialises `digits`. */
static void big_digits(mpz_t digits, struct decimal number, int32_t zeros)
{
	mpz_t power;
	mpz_inits(digits, power, NULL);
	if (number.big != NULL) {
		mpz_set(digits, (mpz_srcptr)number.big);
	} else {
		int128 size = magnitude(number.digits);
		mpz_import(digits, 1, 1, sizeof size, 0, 0, &size);
		mpz_mul_si(digits, digits, number.digits < 0 ? -1 : 1);
	}
	mpz_ui_pow_ui(power, 10, (unsigned long)zeros);
	mpz_mul(digits, digits, power);
	mpz_clear(power);
}

/* Clears `digits`. */
static struct decimal from_big(mpz_t digits, int32_t scale, struct arena *arena)
{
	struct decimal number = { .scale = scale };
	if (mpz_sizeinbase(digits, 2) <= SMALL_BITS) {
		__int128 size = 0;
		mpz_export(&size, NULL, 1, sizeof size, 0, 0, digits);
		number.digits = size * mpz_sgn(digits);
	} else {
		size_t count = mpz_size(digits);
		const mp_limb_t *limbs = arena_copy(arena, mpz_limbs_read(digits), count * sizeof *limbs);
		number.big =
		    mpz_roinit_n(arena_alloc(arena, sizeof(mpz_t)), limbs, (mp_size_t)count * mpz_sgn(digits));
	}
	mpz_clear(digits);
	return number;
}

static bool either_special(struct decimal a, struct decimal b)
{
	return a.special != 0 || b.special != 0;
}

/* Beside an infinity, only a number's sign matters. */
static float stand_in(struct decimal number)
{
	return number.special != 0 ? number.special : (float)decimal_sign(number);
}

static struct decimal special(float number)
{
	return (struct decimal){ .special = isfinite(number) ? 0 : number };
}

static bool parse_special(struct slice text, struct decimal *number)
{
	bool above = slice_equal(text, SLICE("Infinity")), below = slice_equal(text, SLICE("-Infinity"));
	*number = special(above ? INFINITY : below ? -INFINITY : NAN);
	return above || below || slice_equal(text, SLICE("NaN"));
}

static struct decimal parse_big(struct slice text, int32_t scale, struct arena *arena)
{
	char *plain = xcalloc(text.len + 1, 1), *end = plain;
	for (size_t i = 0; i < text.len; i++)
		if (text.ptr[i] != '.' && text.ptr[i] != '+')
			*end++ = text.ptr[i];
	mpz_t digits;
	mpz_init_set_str(digits, plain, 10);
	free(plain);
	return from_big(digits, scale, arena);
}

/* Multiplies by a power of ten. */
static struct decimal shift(struct decimal number, int32_t exponent, struct arena *arena)
{
	int32_t scale = MAX(number.scale - exponent, 0);
	number = decimal_round(number, MAX(number.scale, exponent), ROUND_DOWN, arena);
	number.scale = scale;
	return number;
}

bool decimal_parse(struct slice text, struct decimal *number, struct arena *arena)
{
	bool negative = text.len > 0 && text.ptr[0] == '-', point = false;
	size_t i = negative || (text.len > 0 && text.ptr[0] == '+'), count = 0;
	*number = decimal_of(0);
	for (; i < text.len; i++) {
		char c = text.ptr[i];
		if (c == '.' && !point) {
			point = true;
			continue;
		}
		if (c < '0' || c > '9')
			break;
		if (++count <= SMALL_DIGITS)
			number->digits = number->digits * 10 + (c - '0');
		number->scale += point;
	}
	if (count == 0)
		return parse_special(text, number);
	number->digits = negative ? -number->digits : number->digits;
	if (count > SMALL_DIGITS)
		*number = parse_big((struct slice){ text.ptr, i }, number->scale, arena);
	if (i == text.len)
		return true;
	int64_t exponent;
	if ((text.ptr[i] | 0x20) != 'e' ||
	    !parse_int((struct slice){ text.ptr + i + 1, text.len - i - 1 }, &exponent) || exponent < -9999 ||
	    exponent > 9999)
		return false;
	*number = shift(*number, (int32_t)exponent, arena);
	return true;
}

struct decimal decimal_of_double(double number, bool single, struct arena *arena)
{
	char text[NUMBER_TEXT_SIZE];
	struct decimal exact;
	decimal_parse(
	    (struct slice){ text, single ? print_float(text, (float)number) : print_double(text, number) }, &exact,
	    arena);
	return exact;
}

/* Without a sign. */
static size_t print_digits(char *out, struct decimal number)
{
	int128 size = magnitude(number.digits);
	if (number.big == NULL && size <= UINT64_MAX)
		return print_uint(out, (uint64_t)size);
	if (number.big == NULL) {
		int128 word = power_of_ten(WORD_DIGITS);
		uint64_t low = (uint64_t)(size % word);
		size_t len = print_digits(out, (struct decimal){ .digits = size / word });
		print_padded(out + len, (uint32_t)(low / 1000000000), 9);
		print_padded(out + len + 9, (uint32_t)(low % 1000000000), 9);
		return len + WORD_DIGITS;
	}
	mpz_t positive;
	mpz_srcptr big = number.big;
	return strlen(mpz_get_str(out, 10, mpz_roinit_n(positive, mpz_limbs_read(big), (mp_size_t)mpz_size(big))));
}

struct slice decimal_text(struct decimal number, struct arena *arena)
{
	if (number.special != 0)
		return slice_of(isnan(number.special) ? "NaN" : number.special > 0 ? "Infinity" : "-Infinity");
	size_t scale = (size_t)number.scale, most = number.big ? mpz_sizeinbase(number.big, 10) : SMALL_DIGITS + 2;
	char *start = arena_reserve(arena, most + scale + 4), *digits = start;
	if (decimal_sign(number) < 0)
		*digits++ = '-';
	size_t len = print_digits(digits, number);
	if (len <= scale) {
		memmove(digits + scale + 1 - len, digits, len);
		memset(digits, '0', scale + 1 - len);
		len = scale + 1;
	}
	if (scale > 0) {
		memmove(digits + len - scale + 1, digits + len - scale, scale);
		digits[len++ - scale] = '.';
	}
	len += (size_t)(digits - start);
	arena_commit(arena, len);
	return (struct slice){ start, len };
}

double decimal_to_double(struct decimal number, struct arena *arena)
{
	double nearest = 0;
	if (number.big == NULL && number.special == 0 && magnitude(number.digits) < (1LL << 53) &&
	    number.scale <= WORD_DIGITS)
		return (double)(int64_t)number.digits / (double)(int64_t)power_of_ten(number.scale);
	parse_double(decimal_text(number, arena), &nearest);
	return nearest;
}

bool decimal_to_int(struct decimal number, int64_t *low, struct arena *arena)
{
	number = decimal_round(number, 0, ROUND_DOWN, arena);
	if (number.big != NULL) {
		uint64_t bits = mpz_get_ui(number.big);
		*low = (int64_t)(decimal_sign(number) < 0 ? -bits : bits);
		return false;
	}
	*low = (int64_t)number.digits;
	return number.special == 0 && number.digits == *low;
}

int decimal_sign(struct decimal number)
{
	if (number.special != 0)
		return number.special < 0 ? -1 : 1;
	return number.big ? mpz_sgn((mpz_srcptr)number.big) : (number.digits > 0) - (number.digits < 0);
}

int decimal_compare(struct decimal a, struct decimal b)
{
	int32_t scale = MAX(a.scale, b.scale);
	int128 x, y;
	if (isnan(a.special) || isnan(b.special))
		return (isnan(a.special) != 0) - (isnan(b.special) != 0);
	if (either_special(a, b))
		return (a.special > b.special) - (a.special < b.special);
	if (small_digits(a, scale - a.scale, &x) && small_digits(b, scale - b.scale, &y))
		return (x > y) - (x < y);
	mpz_t left, right;
	big_digits(left, a, scale - a.scale);
	big_digits(right, b, scale - b.scale);
	int order = mpz_cmp(left, right);
	mpz_clears(left, right, NULL);
	return order;
}

bool decimal_fits(struct decimal number, uint32_t precision)
{
	if (number.big == NULL)
		return precision > SMALL_DIGITS || magnitude(number.digits) < power_of_ten((int32_t)precision);
	mpz_t limit;
	big_digits(limit, decimal_of(1), (int32_t)precision);
	bool fits = mpz_cmpabs(number.big, limit) < 0;
	mpz_clear(limit);
	return fits;
}

typedef void big_operation(mpz_ptr result, mpz_srcptr a, mpz_srcptr b);

/* On the two at the larger of their scales. */
static struct decimal combine_big(big_operation *operation, struct decimal a, struct decimal b, struct arena *arena)
{
	int32_t scale = MAX(a.scale, b.scale);
	mpz_t left, right;
	big_digits(left, a, scale - a.scale);
	big_digits(right, b, scale - b.scale);
	operation(left, left, right);
	mpz_clear(right);
	return from_big(left, scale, arena);
}

struct decimal decimal_add(struct decimal a, struct decimal b, struct arena *arena)
{
	struct decimal sum = { .scale = MAX(a.scale, b.scale) };
	int128 x, y;
	if (either_special(a, b))
		return special(a.special + b.special);
	if (small_digits(a, sum.scale - a.scale, &x) && small_digits(b, sum.scale - b.scale, &y) &&
	    small_product(x + y, 1, &sum.digits))
		return sum;
	return combine_big(mpz_add, a, b, arena);
}

struct decimal decimal_multiply(struct decimal a, struct decimal b, struct arena *arena)
{
	struct decimal product = { .scale = a.scale + b.scale };
	if (either_special(a, b))
		return special(stand_in(a) * stand_in(b));
	if (a.big == NULL && b.big == NULL && small_product(a.digits, b.digits, &product.digits))
		return product;
	a.scale = b.scale = product.scale;
	return combine_big(mpz_mul, a, b, arena);
}

struct decimal decimal_negate(struct decimal number, struct arena *arena)
{
	return decimal_multiply(number, decimal_of(-1), arena);
}

struct decimal decimal_remainder(struct decimal a, struct decimal b, struct arena *arena)
{
	int32_t scale = MAX(a.scale, b.scale);
	int128 x, y;
	if (either_special(a, b))
		return a.special != 0 || isnan(b.special) ? special(NAN) : a;
	if (small_digits(a, scale - a.scale, &x) && small_digits(b, scale - b.scale, &y))
		return (struct decimal){ .digits = x % y, .scale = scale };
	return combine_big(mpz_tdiv_r, a, b, arena);
}

/* What to add to an inexact quotient that was cut towards zero. */
static int rounding_step(enum rounding rounding, int sign, bool half_or_more)
{
	switch (rounding) {
	case ROUND_HALF_UP: return half_or_more ? sign : 0;
	case ROUND_UP: return sign;
	case ROUND_CEILING: return sign > 0;
	case ROUND_FLOOR: return -(sign < 0);
	default: return 0;
	}
}

struct decimal decimal_divide(
    struct decimal a, struct decimal b, int32_t scale, enum rounding rounding, struct arena *arena)
{
	int32_t zeros = scale + b.scale - a.scale;
	int sign = decimal_sign(a) * decimal_sign(b);
	int128 x, y;
	if (either_special(a, b))
		return special(stand_in(a) / stand_in(b));
	if (small_digits(a, MAX(zeros, 0), &x) && small_digits(b, MAX(-zeros, 0), &y)) {
		int128 quotient = x / y, rest = magnitude(x - quotient * y);
		quotient += rest ? rounding_step(rounding, sign, 2 * rest >= magnitude(y)) : 0;
		return (struct decimal){ .digits = quotient, .scale = scale };
	}
	mpz_t left, right, rest;
	big_digits(left, a, MAX(zeros, 0));
	big_digits(right, b, MAX(-zeros, 0));
	mpz_init(rest);
	mpz_tdiv_qr(left, rest, left, right);
	mpz_mul_2exp(rest, rest, 1);
	mpz_set_si(rest, mpz_sgn(rest) ? rounding_step(rounding, sign, mpz_cmpabs(rest, right) >= 0) : 0);
	mpz_add(left, left, rest);
	mpz_clears(right, rest, NULL);
	return from_big(left, scale, arena);
}

struct decimal decimal_round(struct decimal number, int32_t scale, enum rounding rounding, struct arena *arena)
{
	if (scale == number.scale || number.special != 0)
		return number;
	number = decimal_divide(number, decimal_of(1), scale, rounding, arena);
	return scale < 0 ? decimal_divide(number, decimal_of(1), 0, ROUND_DOWN, arena) : number;
}
