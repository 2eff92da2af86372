/* shortest: the fewest decimal digits that read back as a given float or double. */
#pragma once

#include "lib/base.h"

struct shortest {
	char digits[20]; /* with no zeros at the end, unless the number is 0 */
	int count;
	int exponent; /* of the first digit */
};

/* Of the magnitude of a finite number. `single` says that it is a float. */
struct shortest shortest_digits(double number, bool single);
/* Without an exponent or a sign: 1200, 1.2 or 0.0012. Returns the length, and writes no NUL. */
size_t shortest_print_plain(char *out, const struct shortest *number);
