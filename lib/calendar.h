/* calendar: dates and times on the proleptic Gregorian calendar, their ISO text, and time zones. */
#pragma once

#include "lib/error.h"

enum { DAY_SECONDS = 86400, SECOND_NANOS = 1000000000, MAX_YEAR = 9999999 };

/* A reading of some clock. A date is its midnight, and a time of day lies on 1970-01-01. */
struct moment {
	int64_t seconds; /* since 1970-01-01 00:00 on that clock */
	int32_t nanos;   /* never negative */
	int32_t offset;  /* seconds by which that clock is ahead of UTC, where that is known */
};

struct civil {
	int year, month, day, hour, minute, second; /* 1 BC is the year 0 */
};

static inline int64_t floor_div(int64_t a, int64_t b)
{
	return a / b - (a % b < 0);
}

static inline int64_t floor_mod(int64_t a, int64_t b)
{
	return a - floor_div(a, b) * b;
}

struct civil civil_of(int64_t seconds);
/* Fields out of range roll over. */
int64_t civil_seconds(struct civil civil);
int month_days(int year, int month);
int weekday_of(int64_t seconds); /* Monday is 1 */
int day_of_year(int64_t seconds);
int iso_week_of(int64_t seconds);
/* A day beyond the month's end becomes its last. */
int64_t add_months(int64_t seconds, int64_t months);
struct moment moment_of_ms(int64_t ms);
extern const char *const month_names[12], *const weekday_names[7]; /* in English, from January and Monday */

enum moment_part { MOMENT_DATE = 1, MOMENT_TIME = 2, MOMENT_OFFSET = 4 };
enum { MOMENT_TEXT_SIZE = 64 };

/*
 * Reads [2024-05-06][( |T)07:08[:09[.fraction]][Z|+05[:45[:00]]]][ BC], and returns the parts that it had, or 0.
 * A time alone may be negative or pass 24 hours. Zero dates and infinity are not moments.
 */
unsigned moment_parse(struct slice text, struct moment *moment);
/* In the form of cdc/type.h, with no zeros at the end of a fraction. Returns the length, and writes no NUL. */
size_t moment_print(char *out, struct moment moment, unsigned parts);
size_t offset_print(char *out, int32_t offset); /* +08:00 */

/*
 * A tz database name, UTC, Z, or an offset with or without GMT or UTC before it; NULL is the host's zone.
 * An unknown one is an ERROR_JOB. Zones are never freed, and belong to the loop. They work by switching the
 * C library's zone, so nothing else may use localtime() or mktime().
 */
struct zone *zone_find(const char *name, struct error *err);
/* The same instant on the zone's clock. */
struct moment zone_show(struct zone *zone, struct moment instant);
/* The instant, in UTC, at which the zone's clock reads so. As in Java: the earlier of two, and later in a gap. */
struct moment zone_resolve(struct zone *zone, struct moment wall);
