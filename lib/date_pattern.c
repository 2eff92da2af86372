#include "lib/date_pattern.h"

#include "lib/encode.h"

#include <ctype.h>
#include <strings.h>

static const char date_letters[] = "GyuYMLdDEQw", time_letters[] = "HkKhmsSna", offset_letters[] = "XxZz";
static const char *const halves[] = { "AM", "PM" };

/* A run of one letter, or one character that stands for itself, or a bracket. */
struct field {
	char letter;
	int width; /* 0 if it is no run */
	bool bracket;
};

struct cursor {
	struct slice rest;
	enum pattern_style style;
	bool quoted;
};

static void skip(struct slice *text, size_t count)
{
	text->ptr += count;
	text->len -= count;
}

static bool next_field(struct cursor *cursor, struct field *field)
{
	struct slice *rest = &cursor->rest;
	while (rest->len > 0 && *rest->ptr == '\'') {
		skip(rest, 1);
		if (rest->len > 0 && *rest->ptr == '\'')
			break;
		cursor->quoted = !cursor->quoted;
	}
	if (rest->len == 0)
		return false;
	char c = *rest->ptr;
	*field = (struct field){ c, 0, !cursor->quoted && cursor->style == PATTERN_NEW && (c == '[' || c == ']') };
	if (!cursor->quoted && isalpha((unsigned char)c))
		while ((size_t)field->width < rest->len && rest->ptr[field->width] == c)
			field->width++;
	skip(rest, (size_t)MAX(field->width, 1));
	return true;
}

static unsigned part_of(char letter)
{
	if (strchr(date_letters, letter))
		return MOMENT_DATE;
	if (strchr(time_letters, letter))
		return MOMENT_TIME;
	return strchr(offset_letters, letter) ? MOMENT_OFFSET : 0;
}

bool date_pattern_check(struct slice pattern, struct error *err)
{
	struct cursor cursor = { .rest = pattern };
	for (struct field field; next_field(&cursor, &field);)
		if (field.width > 0 && part_of(field.letter) == 0) {
			error_set(err, ERROR_JOB, "unknown letter '%c' in the date pattern \"%.*s\"", field.letter,
			    (int)pattern.len, pattern.ptr);
			return error_hint(err, "put plain text between single quotes");
		}
	return !cursor.quoted ||
	    error_set(err, ERROR_JOB, "open quote in the date pattern \"%.*s\"", (int)pattern.len, pattern.ptr);
}

static void put_number(struct buf *out, int number, int width)
{
	char digits[NUMBER_TEXT_SIZE];
	size_t len = print_int(digits, number);
	for (int i = (int)len; i < width; i++)
		buf_char(out, '0');
	buf_add(out, digits, len);
}

static void put_name(struct buf *out, const char *name, int width)
{
	buf_add(out, name, width >= 4 ? strlen(name) : 3);
}

static void put_offset(struct buf *out, struct field field, int32_t offset)
{
	char text[MOMENT_TEXT_SIZE];
	offset_print(text, offset);
	if (field.letter == 'z')
		buf_text(out, offset ? "GMT" : "UTC");
	if (offset == 0 && (field.letter == 'X' || field.letter == 'z')) {
		buf_add(out, "Z", field.letter == 'X');
		return;
	}
	bool colon = field.letter == 'z' || field.width >= (field.letter == 'Z' ? 5 : 3);
	buf_add(out, text, colon ? 4 : 3);
	if (colon || field.letter == 'Z' || field.width > 1 || offset % 3600 != 0)
		buf_add(out, text + 4, 2);
}

static int number_of(char letter, enum pattern_style style, struct moment moment, const struct civil *civil)
{
	switch (letter) {
	case 'y': return civil->year > 0 ? civil->year : 1 - civil->year;
	case 'u': return style == PATTERN_OLD ? weekday_of(moment.seconds) : civil->year;
	case 'Y': /* American weeks: the one that holds 1 January is the first */
		return civil_of(moment.seconds + (6LL - weekday_of(moment.seconds) % 7) * DAY_SECONDS).year;
	case 'w':
		return (day_of_year(moment.seconds + (6LL - weekday_of(moment.seconds) % 7) * DAY_SECONDS) + 6) / 7;
	case 'Q': return (civil->month + 2) / 3;
	case 'd': return civil->day;
	case 'D': return day_of_year(moment.seconds);
	case 'H': return civil->hour;
	case 'k': return civil->hour ? civil->hour : 24;
	case 'K': return civil->hour % 12;
	case 'h': return (civil->hour + 11) % 12 + 1;
	case 'm': return civil->minute;
	case 's': return civil->second;
	case 'S': return moment.nanos / 1000000;
	case 'n': return moment.nanos;
	default: return civil->month;
	}
}

static void put_field(
    struct buf *out, struct field field, enum pattern_style style, struct moment moment, const struct civil *civil)
{
	char c = field.letter, fraction[9];
	if (c == 'G') {
		buf_text(out, civil->year > 0 ? "AD" : "BC");
	} else if (c == 'a') {
		buf_text(out, halves[civil->hour / 12]);
	} else if (c == 'E') {
		put_name(out, weekday_names[weekday_of(moment.seconds) - 1], field.width);
	} else if ((c == 'M' || c == 'L') && field.width >= 3) {
		put_name(out, month_names[civil->month - 1], field.width);
	} else if (c == 'S' && style == PATTERN_NEW) {
		print_padded(fraction, (uint32_t)moment.nanos, 9);
		buf_add(out, fraction, (size_t)MIN(field.width, 9));
	} else if (part_of(c) == MOMENT_OFFSET) {
		put_offset(out, field, moment.offset);
	} else {
		int number = number_of(c, style, moment, civil);
		put_number(out, field.width == 2 && strchr("yuY", c) ? number % 100 : number, field.width);
	}
}

/* Moves past the end of the optional section that the cursor is in. */
static void leave_section(struct cursor *cursor)
{
	struct field field;
	for (int depth = 1; depth > 0 && next_field(cursor, &field);)
		if (field.bracket)
			depth += field.letter == '[' ? 1 : -1;
}

bool date_pattern_format(
    struct buf *out, struct slice pattern, enum pattern_style style, struct moment moment, unsigned parts)
{
	struct cursor cursor = { pattern, style, false };
	struct civil civil = civil_of(moment.seconds);
	size_t section = SIZE_MAX;
	for (struct field field; next_field(&cursor, &field);) {
		if (field.bracket) {
			section = field.letter == '[' ? out->len : SIZE_MAX;
		} else if (field.width == 0) {
			buf_char(out, field.letter);
		} else if (part_of(field.letter) & parts) {
			put_field(out, field, style, moment, &civil);
		} else if (section != SIZE_MAX) {
			out->len = section;
			section = SIZE_MAX;
			leave_section(&cursor);
		} else {
			return false;
		}
	}
	return !cursor.quoted;
}

struct reading {
	struct slice text;
	struct civil civil;
	int nanos, offset, half, year_day;
	bool twelve_hours;
	unsigned parts;
};

static bool read_name(struct slice *text, const char *const *names, int count, int *index)
{
	for (int whole = 1; whole >= 0; whole--)
		for (*index = 0; *index < count; ++*index) {
			size_t len = whole ? strlen(names[*index]) : 3;
			if (text->len >= len && strncasecmp(text->ptr, names[*index], len) == 0) {
				skip(text, len);
				return true;
			}
		}
	return false;
}

/* Returns how many digits it took. */
static int read_digits(struct slice *text, int most, int *number)
{
	int count = 0;
	for (*number = 0; count < MIN(most, 9) && text->len > 0 && isdigit((unsigned char)*text->ptr); count++) {
		*number = *number * 10 + (*text->ptr - '0');
		skip(text, 1);
	}
	return count;
}

static bool read_offset(struct slice *text, int *offset)
{
	static const char *const zero[] = { "UTC", "GMT", "Z" };
	int hours, minutes, which;
	bool named = read_name(text, zero, COUNT(zero), &which);
	if (text->len == 0 || (*text->ptr != '+' && *text->ptr != '-'))
		return named;
	int sign = *text->ptr == '-' ? -1 : 1;
	skip(text, 1);
	if (read_digits(text, 2, &hours) == 0)
		return false;
	skip(text, text->len > 0 && *text->ptr == ':');
	read_digits(text, 2, &minutes);
	*offset = sign * (hours * 3600 + minutes * 60);
	return hours <= 18 && minutes < 60;
}

static void store_number(struct reading *r, struct field field, enum pattern_style style, int number, int digits)
{
	switch (field.letter) {
	case 'y':
	case 'u':
	case 'Y':
		r->civil.year = MIN(number, MAX_YEAR);
		if (field.width == 2 && digits == 2) { /* the old style looks at most 20 years ahead */
			int limit = style == PATTERN_OLD ? civil_of(clock_wall_ms() / 1000).year + 20 : INT32_MAX;
			r->civil.year += 2000 + number > limit ? 1900 : 2000;
		}
		break;
	case 'M':
	case 'L': r->civil.month = MIN(number, MAX_YEAR); break;
	case 'd': r->civil.day = number; break;
	case 'D': r->year_day = number; break;
	case 'h':
	case 'K': r->twelve_hours = true; /* fall through */
	case 'H':
	case 'k':
		r->civil.hour =
		    (field.letter == 'h' && number == 12) || (field.letter == 'k' && number == 24) ? 0 : number;
		break;
	case 'm': r->civil.minute = number; break;
	case 's': r->civil.second = number; break;
	case 'n': r->nanos = number; break;
	case 'S':
		/* More than three digits are a fraction in the old style too, where Java would add minutes. */
		r->nanos = number;
		for (int i = style == PATTERN_OLD ? MAX(digits, 3) : digits; i < 9; i++)
			r->nanos *= 10;
		break;
	default: break;
	}
}

static bool read_field(struct reading *r, struct field field, const struct cursor *after)
{
	char c = field.letter;
	int number;
	r->parts |= part_of(c);
	if (c == 'a')
		return read_name(&r->text, halves, 2, &r->half);
	if (c == 'E')
		return read_name(&r->text, weekday_names, 7, &number);
	if ((c == 'M' || c == 'L') && field.width >= 3)
		return read_name(&r->text, month_names, 12, &number) && (r->civil.month = number + 1);
	if (part_of(c) == MOMENT_OFFSET)
		return read_offset(&r->text, &r->offset);
	bool abuts =
	    after->rest.len > 0 && isalpha((unsigned char)*after->rest.ptr) && !strchr("aEXxZz", *after->rest.ptr);
	bool exact = after->style == PATTERN_NEW && (field.width > 1 || c == 'S');
	while (after->style == PATTERN_OLD && r->text.len > 0 && *r->text.ptr == ' ')
		skip(&r->text, 1);
	int digits = read_digits(&r->text, exact || abuts ? field.width : 9, &number);
	store_number(r, field, after->style, number, digits);
	return part_of(c) != 0 && digits >= (exact ? field.width : 1);
}

static bool read_literal(struct slice *text, char c)
{
	if (text->len == 0 || *text->ptr != c)
		return false;
	skip(text, 1);
	return true;
}

static bool settle_exactly(struct reading *r)
{
	struct civil *c = &r->civil;
	if (r->text.len > 0 || c->month < 1 || c->month > 12 || c->day < 1 || c->day > 31 || c->hour > 23 ||
	    c->minute > 59 || c->second > 59 || r->year_day > 366)
		return false;
	c->day = MIN(c->day, month_days(c->year, c->month));
	return true;
}

unsigned date_pattern_parse(
    struct slice text, struct slice pattern, enum pattern_style style, struct moment *moment)
{
	struct cursor cursor = { pattern, style, false };
	struct reading r = { .text = text, .civil = { .year = 1970, .month = 1, .day = 1 } }, saved = r;
	bool optional = false;
	for (struct field field; next_field(&cursor, &field);) {
		if (field.bracket) {
			optional = field.letter == '[';
			saved = r;
		} else if (!(field.width ? read_field(&r, field, &cursor) : read_literal(&r.text, field.letter))) {
			if (!optional)
				return 0;
			r = saved;
			optional = false;
			leave_section(&cursor);
		}
	}
	r.civil.hour += r.twelve_hours ? 12 * r.half : 0;
	if (style == PATTERN_NEW && !settle_exactly(&r))
		return 0;
	r.civil.day = r.year_day ? r.year_day : r.civil.day;
	*moment = (struct moment){ civil_seconds(r.civil), r.nanos, r.offset };
	return r.parts;
}
