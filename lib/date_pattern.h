/* date_pattern: Java's date patterns, such as yyyy-MM-dd'T'HH:mm:ss.SSS, with English names. */
#pragma once

#include "lib/buf.h"
#include "lib/calendar.h"

enum pattern_style {
	PATTERN_NEW, /* DateTimeFormatter: S is a fraction, [ ] is optional, and parsing is exact */
	PATTERN_OLD, /* SimpleDateFormat: S counts milliseconds, and parsing is lenient */
};

/* An unknown letter or an open quote is an ERROR_JOB. */
bool date_pattern_check(struct slice pattern, struct error *err);
/* `parts` are those that the moment has. Fails if the pattern is wrong, or asks for another part. */
bool date_pattern_format(
    struct buf *out, struct slice pattern, enum pattern_style style, struct moment moment, unsigned parts);
/* Returns the parts that the text gave, or 0 if it does not fit. The rest is as in 1970-01-01 00:00. */
unsigned date_pattern_parse(
    struct slice text, struct slice pattern, enum pattern_style style, struct moment *moment);
