/* packed: MySQL's binary numbers and times as text. Rows and binary JSON share them. */
#pragma once

#include "cdc/mysql/wire.h"

enum { PACKED_TEXT_SIZE = 96 }; /* room for what any of these writes; each returns the end, and writes no NUL */

size_t packed_decimal_len(unsigned precision, unsigned scale);
/* Sets `bad` unless the precision and the scale can be a column's. */
char *packed_decimal(char *out, struct wire *wire, unsigned precision, unsigned scale);

/* | year * 13 + month:17 | day:5 | hour:5 | minute:6 | second:6 | microseconds:24 |, from the high bits down. */
char *packed_date(char *out, uint64_t packed);
char *packed_datetime(char *out, uint64_t packed, unsigned digits);
/* The same, with 10 bits for the hour and nothing above them, negated as a whole. */
char *packed_time(char *out, int64_t packed, unsigned digits);
/* Seconds since 1970, in UTC. Zero is the zero date. */
char *packed_instant(char *out, uint32_t seconds, uint32_t microseconds, unsigned digits);
