#include "lib/calendar.h"

#include "lib/encode.h"

/* Years are reckoned from March, so that a leap day comes last, in eras of 400. */
enum { ERA_DAYS = 146097, DAYS_TO_1970 = 719468 };

const char *const month_names[12] = { "January", "February", "March", "April", "May", "June", "July", "August",
	"September", "October", "November", "December" };
const char *const weekday_names[7] = { "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday",
	"Sunday" };

struct civil civil_of(int64_t seconds)
{
	int64_t days = floor_div(seconds, DAY_SECONDS) + DAYS_TO_1970, era = floor_div(days, ERA_DAYS);
	int clock = (int)floor_mod(seconds, DAY_SECONDS), in_era = (int)(days - era * ERA_DAYS);
	int year = (in_era - in_era / 1460 + in_era / 36524 - in_era / (ERA_DAYS - 1)) / 365;
	int in_year = in_era - (365 * year + year / 4 - year / 100), month = (5 * in_year + 2) / 153;
	return (struct civil){ (int)(era * 400 + year + (month >= 10)), month < 10 ? month + 3 : month - 9,
		in_year - (153 * month + 2) / 5 + 1, clock / 3600, clock / 60 % 60, clock % 60 };
}

int64_t civil_seconds(struct civil civil)
{
	int64_t months = civil.year * 12LL + civil.month - 3, year = floor_div(months, 12);
	int64_t era = floor_div(year, 400), in_era = year - era * 400;
	int64_t days = era * ERA_DAYS + in_era * 365 + in_era / 4 - in_era / 100 +
	    (153 * (months - year * 12) + 2) / 5 + civil.day - 1 - DAYS_TO_1970;
	return days * DAY_SECONDS + civil.hour * 3600LL + civil.minute * 60LL + civil.second;
}

int month_days(int year, int month)
{
	if (month == 2)
		return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
	return 30 + ((month + month / 8) & 1);
}

int weekday_of(int64_t seconds)
{
	return (int)floor_mod(floor_div(seconds, DAY_SECONDS) + 3, 7) + 1;
}

int day_of_year(int64_t seconds)
{
	struct civil first = { .year = civil_of(seconds).year, .month = 1, .day = 1 };
	return (int)((seconds - civil_seconds(first)) / DAY_SECONDS) + 1;
}

int iso_week_of(int64_t seconds)
{
	int64_t thursday = seconds + (4LL - weekday_of(seconds)) * DAY_SECONDS;
	return (day_of_year(thursday) + 6) / 7;
}

int64_t add_months(int64_t seconds, int64_t months)
{
	struct civil civil = civil_of(seconds);
	months += civil.year * 12LL + civil.month - 1;
	civil.year = (int)floor_div(months, 12);
	civil.month = (int)floor_mod(months, 12) + 1;
	civil.day = MIN(civil.day, month_days(civil.year, civil.month));
	return civil_seconds(civil);
}

struct moment moment_of_ms(int64_t ms)
{
	return (struct moment){ floor_div(ms, 1000), (int32_t)((ms % 1000 + 1000) % 1000) * 1000000, 0 };
}

struct scan {
	const char *at, *end;
};

static bool take(struct scan *scan, char c)
{
	return scan->at < scan->end && *scan->at == c && ++scan->at;
}

static bool take_digits(struct scan *scan, int least, int most, int *number)
{
	int count = 0;
	for (*number = 0; count < most && scan->at < scan->end && *scan->at >= '0' && *scan->at <= '9'; count++)
		*number = *number * 10 + (*scan->at++ - '0');
	return count >= least;
}

static bool take_date(struct scan *scan, bool before_christ, int64_t *seconds)
{
	struct civil c = { 0 };
	if (!take_digits(scan, 4, 7, &c.year) || !take(scan, '-') || !take_digits(scan, 2, 2, &c.month) ||
	    !take(scan, '-') || !take_digits(scan, 2, 2, &c.day))
		return false;
	c.year = before_christ ? 1 - c.year : c.year;
	*seconds = civil_seconds(c);
	return c.month >= 1 && c.month <= 12 && c.day >= 1 && c.day <= month_days(c.year, c.month);
}

static bool take_time(struct scan *scan, bool alone, struct moment *moment)
{
	int hour, minute, second = 0, nanos = 0;
	bool negative = alone && take(scan, '-');
	if (!take_digits(scan, 2, 3, &hour) || !take(scan, ':') || !take_digits(scan, 2, 2, &minute))
		return false;
	if (take(scan, ':') && !take_digits(scan, 2, 2, &second))
		return false;
	if (take(scan, '.')) {
		const char *start = scan->at;
		if (!take_digits(scan, 1, 9, &nanos))
			return false;
		for (ptrdiff_t digits = scan->at - start; digits < 9; digits++)
			nanos *= 10;
	}
	int clock = hour * 3600 + minute * 60 + second;
	moment->seconds += negative ? -clock - (nanos > 0) : clock;
	moment->nanos = negative && nanos > 0 ? SECOND_NANOS - nanos : nanos;
	return (alone || hour < 24) && minute < 60 && second < 60;
}

static bool take_offset(struct scan *scan, int32_t *offset)
{
	int hours, minutes = 0, seconds = 0;
	if (take(scan, 'Z'))
		return true;
	bool west = take(scan, '-');
	if ((!west && !take(scan, '+')) || !take_digits(scan, 2, 2, &hours) ||
	    (take(scan, ':') && !take_digits(scan, 2, 2, &minutes)) ||
	    (take(scan, ':') && !take_digits(scan, 2, 2, &seconds)))
		return false;
	*offset = (hours * 3600 + minutes * 60 + seconds) * (west ? -1 : 1);
	return hours <= 18 && minutes < 60 && seconds < 60;
}

unsigned moment_parse(struct slice text, struct moment *moment)
{
	*moment = (struct moment){ 0 };
	if (text.len < 5)
		return 0;
	bool before_christ = memcmp(text.ptr + text.len - 3, " BC", 3) == 0;
	struct scan scan = { text.ptr, text.ptr + text.len - (before_christ ? 3 : 0) };
	bool alone = memchr(text.ptr, ':', 5) != NULL;
	unsigned parts = alone ? MOMENT_TIME : MOMENT_DATE | MOMENT_TIME;
	if (!alone) {
		if (!take_date(&scan, before_christ, &moment->seconds))
			return 0;
		if (!take(&scan, ' ') && !take(&scan, 'T'))
			return scan.at == scan.end ? MOMENT_DATE : 0;
	}
	if (!take_time(&scan, alone, moment))
		return 0;
	if (scan.at == scan.end)
		return parts;
	return take_offset(&scan, &moment->offset) && scan.at == scan.end ? parts | MOMENT_OFFSET : 0;
}

static char *put_pair(char *out, char before, int number)
{
	*out = before;
	print_padded(out + 1, (uint32_t)number, 2);
	return out + 3;
}

static char *put_at_least(char *out, uint32_t number, int width, uint32_t limit)
{
	if (number >= limit)
		return out + print_uint(out, number);
	print_padded(out, number, width);
	return out + width;
}

static char *put_time(char *out, int64_t clock, int32_t nanos)
{
	if (clock < 0) {
		*out++ = '-';
		clock = -clock - (nanos > 0);
		nanos = nanos > 0 ? SECOND_NANOS - nanos : 0;
	}
	out = put_at_least(out, (uint32_t)(clock / 3600), 2, 100);
	out = put_pair(put_pair(out, ':', (int)(clock / 60 % 60)), ':', (int)(clock % 60));
	if (nanos == 0)
		return out;
	int digits = 9;
	for (; nanos % 10 == 0; nanos /= 10)
		digits--;
	*out++ = '.';
	print_padded(out, (uint32_t)nanos, digits);
	return out + digits;
}

size_t offset_print(char *out, int32_t offset)
{
	int size = abs(offset);
	char *end = put_pair(put_pair(out, offset < 0 ? '-' : '+', size / 3600), ':', size / 60 % 60);
	return (size_t)((size % 60 ? put_pair(end, ':', size % 60) : end) - out);
}

size_t moment_print(char *out, struct moment moment, unsigned parts)
{
	char *end = out;
	int year = 1;
	if (parts & MOMENT_DATE) {
		struct civil civil = civil_of(moment.seconds);
		year = civil.year;
		end = put_at_least(end, (uint32_t)(year > 0 ? year : 1 - year), 4, 10000);
		end = put_pair(put_pair(end, '-', civil.month), '-', civil.day);
		moment.seconds = floor_mod(moment.seconds, DAY_SECONDS);
		if (parts & MOMENT_TIME)
			*end++ = ' ';
	}
	if (parts & MOMENT_TIME)
		end = put_time(end, moment.seconds, moment.nanos);
	if (parts & MOMENT_OFFSET)
		end += offset_print(end, moment.offset);
	return (size_t)((year > 0 ? end : (char *)mempcpy(end, " BC", 3)) - out);
}
