/* Floats, decimals and the calendar, each against an independent reckoning. */
#include "cdc/java_text.h"
#include "lib/decimal.h"
#include "lib/encode.h"
#include "lib/shortest.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

static uint64_t next_bits(uint64_t *seed)
{
	++*seed;
	return hash_bytes(seed, sizeof *seed, 0);
}

static void assert_shortest(double number, bool single)
{
	char text[NUMBER_TEXT_SIZE + 1] = "", fewer[NUMBER_TEXT_SIZE];
	double parsed;
	if (!isfinite(number))
		return;
	size_t len = single ? print_float(text, (float)number) : print_double(text, number);
	assert_true((single ? strtof(text, NULL) : strtod(text, NULL)) == number);
	assert_true(parse_double((struct slice){ text, len }, &parsed) && parsed == strtod(text, NULL));
	int count = shortest_digits(number, single).count;
	snprintf(fewer, sizeof fewer, "%.*e", MIN(count - 2, 17), number);
	assert_true(count == 1 || (single ? strtof(fewer, NULL) : strtod(fewer, NULL)) != number);
}

static void floats_print_the_fewest_digits_that_read_back(void **state UNUSED)
{
	uint64_t seed = 0;
	for (int i = 0; i < 50000; i++) {
		union {
			uint64_t bits;
			double wide;
			float narrow;
		} random = { next_bits(&seed) };
		assert_shortest(random.wide, false);
		assert_shortest(random.narrow, true);
		assert_shortest((double)(random.bits % 100000000) / 1000, false);
	}
	for (int exponent = -1074; exponent < 1024; exponent++) {
		assert_shortest(ldexp(1, exponent), false);
		assert_shortest(ldexpf(1, exponent), true);
	}
}

static void java_forms_switch_to_an_exponent(void **state UNUSED)
{
	static const char *const pairs[][2] = { { "8", "8.0" }, { "-0", "-0.0" }, { "0.001", "0.001" },
		{ "0.00012", "1.2E-4" }, { "9999999", "9999999.0" }, { "1e7", "1.0E7" },
		{ "-Infinity", "-Infinity" } };
	for (size_t i = 0; i < COUNT(pairs); i++) {
		struct buf text = { 0 };
		java_text(&text, TYPE_DOUBLE, slice_of(pairs[i][0]));
		assert_string_equal(buf_string(&text), pairs[i][1]);
		buf_free(&text);
	}
}

static struct decimal random_decimal(uint64_t *seed, struct arena *arena)
{
	char text[80] = "-";
	size_t len = 3 + next_bits(seed) % 50, sign = next_bits(seed) % 2;
	struct decimal number;
	for (size_t i = 1; i < len; i++)
		text[i] = (char)('1' + next_bits(seed) % 9);
	text[2 + next_bits(seed) % (len - 2)] = '.';
	assert_true(decimal_parse((struct slice){ text + sign, len - sign }, &number, arena));
	return number;
}

/* The sizes lie on both sides of the limit of the fast path. */
static void decimal_operations_undo_each_other(void **state UNUSED)
{
	uint64_t seed = 0;
	for (int i = 0; i < 20000; i++) {
		struct arena arena = { 0 };
		struct decimal a = random_decimal(&seed, &arena), b = random_decimal(&seed, &arena), parsed;
		struct decimal product = decimal_multiply(a, b, &arena), sum = decimal_add(a, b, &arena);
		struct decimal whole = decimal_multiply(decimal_divide(a, b, 0, ROUND_DOWN, &arena), b, &arena);
		assert_int_equal(decimal_compare(decimal_divide(product, b, a.scale, ROUND_UP, &arena), a), 0);
		assert_int_equal(decimal_compare(decimal_add(sum, decimal_negate(b, &arena), &arena), a), 0);
		assert_int_equal(
		    decimal_compare(decimal_add(whole, decimal_remainder(a, b, &arena), &arena), a), 0);
		assert_true(decimal_compare(decimal_round(a, -1, ROUND_FLOOR, &arena), a) < 0);
		assert_true(decimal_parse(decimal_text(product, &arena), &parsed, &arena));
		assert_true(decimal_compare(parsed, product) == 0 && parsed.scale == a.scale + b.scale);
		arena_free(&arena);
	}
}

static void the_calendar_agrees_with_the_c_library(void **state UNUSED)
{
	uint64_t seed = 0;
	for (int i = 0; i < 50000; i++) {
		time_t seconds = (time_t)(next_bits(&seed) % 800000000000) - 400000000000;
		struct civil civil = civil_of(seconds);
		struct moment moment = { seconds, (int32_t)(next_bits(&seed) % SECOND_NANOS), -12600 }, parsed;
		char text[MOMENT_TEXT_SIZE];
		struct tm tm;
		gmtime_r(&seconds, &tm);
		assert_true(
		    civil.year == tm.tm_year + 1900 && civil.month == tm.tm_mon + 1 && civil.day == tm.tm_mday);
		assert_true(weekday_of(seconds) % 7 == tm.tm_wday && day_of_year(seconds) == tm.tm_yday + 1);
		unsigned parts = MOMENT_DATE | MOMENT_TIME | MOMENT_OFFSET;
		assert_int_equal(
		    moment_parse((struct slice){ text, moment_print(text, moment, parts) }, &parsed), parts);
		assert_memory_equal(&parsed, &moment, sizeof moment);
	}
}

static void a_zone_resolves_gaps_and_overlaps_as_java_does(void **state UNUSED)
{
	static const char *const cases[][3] = { { "America/New_York", "2024-03-10 02:30:00",
		                                    "2024-03-10 07:30:00" },
		{ "America/New_York", "2024-11-03 01:30:00", "2024-11-03 05:30:00" },
		{ "Asia/Kathmandu", "2024-01-01 05:45:00", "2024-01-01 00:00:00" },
		{ "America/New_York", "2024-11-03 02:00:00", "2024-11-03 07:00:00" },
		{ "GMT-03:30", "2024-01-01 00:00:00", "2024-01-01 03:30:00" } };
	struct error err;
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct moment wall, utc;
		moment_parse(slice_of(cases[i][1]), &wall);
		moment_parse(slice_of(cases[i][2]), &utc);
		assert_int_equal(zone_resolve(zone_find(cases[i][0], &err), wall).seconds, utc.seconds);
	}
	assert_null(zone_find("Europe", &err));
	assert_null(zone_find("../zoneinfo/UTC", &err));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(floats_print_the_fewest_digits_that_read_back),
		cmocka_unit_test(java_forms_switch_to_an_exponent),
		cmocka_unit_test(decimal_operations_undo_each_other),
		cmocka_unit_test(the_calendar_agrees_with_the_c_library),
		cmocka_unit_test(a_zone_resolves_gaps_and_overlaps_as_java_does),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
