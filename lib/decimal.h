/* decimal: exact numbers of any size. Up to 37 digits stay in two words; longer ones go through GMP, in an arena.
 */
#pragma once

#include "lib/arena.h"

typedef __int128 int128 __attribute__((aligned(8)));

/* digits / 10^scale */
struct decimal {
	int128 digits;
	const void *big; /* the digits as an mpz_t, where they are too many */
	int32_t scale;   /* never negative */
	float special;   /* NaN or an infinity, which PostgreSQL's numeric can hold; else 0 */
};

enum rounding { ROUND_HALF_UP, ROUND_DOWN, ROUND_UP, ROUND_CEILING, ROUND_FLOOR }; /* up is away from zero */

static inline struct decimal decimal_of(int64_t number)
{
	return (struct decimal){ .digits = number };
}

/* Also reads an exponent of up to four digits, NaN and [-]Infinity. */
bool decimal_parse(struct slice text, struct decimal *number, struct arena *arena);
/* The shortest text of a float or double, as an exact number. */
struct decimal decimal_of_double(double number, bool single, struct arena *arena);
/* With all of its scale, and no exponent. */
struct slice decimal_text(struct decimal number, struct arena *arena);
double decimal_to_double(struct decimal number, struct arena *arena);
/* Drops the fraction. False if the rest needs more than 64 bits, of which `low` is then the last. */
bool decimal_to_int(struct decimal number, int64_t *low, struct arena *arena);

int decimal_sign(struct decimal number);
/* NaN is above everything else. */
int decimal_compare(struct decimal a, struct decimal b);
/* Has it at most so many digits, those of its scale included? */
bool decimal_fits(struct decimal number, uint32_t precision);

struct decimal decimal_add(struct decimal a, struct decimal b, struct arena *arena);
struct decimal decimal_multiply(struct decimal a, struct decimal b, struct arena *arena);
struct decimal decimal_negate(struct decimal number, struct arena *arena);
/* `b` is not zero, here and for the remainder, which has the sign of `a`. */
struct decimal decimal_divide(
    struct decimal a, struct decimal b, int32_t scale, enum rounding rounding, struct arena *arena);
struct decimal decimal_remainder(struct decimal a, struct decimal b, struct arena *arena);
/* A negative `scale` rounds to tens, hundreds and so on, and leaves a scale of 0. */
struct decimal decimal_round(struct decimal number, int32_t scale, enum rounding rounding, struct arena *arena);
