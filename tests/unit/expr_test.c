/* Each case is an expression and what it gives: "TYPE value", or "error: " and a part of the message. */
#include "cdc/flink_text.h"
#include "tests/unit/expr_row.h"
#include "tests/unit/unit.h"
#include "transform/expr/expr.h"

#include <stdio.h>

struct example {
	const char *text, *result;
};

static bool describe(struct program *program, const char *text, struct buf *out, struct error *err)
{
	struct value row[COUNT(cells)], value;
	fill_example_row(row);
	struct syntax *syntax = syntax_parse(text, program->dialect, &program->memory, err);
	struct expr *expr = syntax ? expr_compile(program, syntax, err) : NULL;
	program->row = row;
	program->event = "+I";
	if (expr == NULL || !expr_evaluate_value(expr, &value))
		return false;
	flink_type_print(out, &expr->type);
	buf_char(out, ' ');
	flink_value_print(out, &expr->type, value);
	return true;
}

static bool holds(enum dialect dialect, const struct table *table, struct example example)
{
	struct settings settings = { .zone = "Europe/Berlin", .decimal_precision = 19 };
	struct error err = { 0 };
	struct program program = { dialect, &settings, table, zone_find(settings.zone, &err), .absent = -1 };
	struct buf got = { 0 };
	bool ok = describe(&program, example.text, &got, &err)
	    ? strcmp(buf_string(&got), example.result) == 0
	    : strncmp(example.result, "error: ", 7) == 0 && strstr(err.message, example.result + 7) != NULL;
	if (!ok)
		fprintf(stderr, "%.200s\n  want %s\n  got  %s%s\n", example.text, example.result, buf_string(&got),
		    err.message);
	buf_free(&got);
	program_free(&program);
	return ok;
}

static void check(enum dialect dialect, const struct example *examples, size_t count)
{
	struct table *table = example_table();
	size_t wrong = 0;
	for (size_t i = 0; i < count; i++)
		wrong += !holds(dialect, table, examples[i]);
	table_unref(table);
	assert_int_equal(wrong, 0);
}
#define CHECK(dialect, ...) \
	do { \
		static const struct example examples[] = { __VA_ARGS__ }; \
		check(dialect, examples, COUNT(examples)); \
	} while (0)

/* clang-format off */
static void arithmetic_is_typed_and_exact(void **state UNUSED)
{
	CHECK(FLINK,
	    { "i * 1.1", "DECIMAL(12, 1) 7.7" },
	    { "price * 1.1", "DECIMAL(12, 3) 6600.550" },
	    { "d * 1.1", "DOUBLE 6600.000000000001" },
	    { "f + 1", "FLOAT 8.7" },
	    { "1 + 2 * 3 - -4", "INT 11" },
	    { "-i / 2", "INT -3" },
	    { "-i % 4", "INT -3" },
	    { "2147483647 + i", "INT -2147483642" },
	    { "-9223372036854775808 / -1", "BIGINT -9223372036854775808" },
	    { "i + nothing", "INT null" },
	    { "i / 0", "error: division by zero" },
	    { "d / 0", "DOUBLE Infinity" },
	    { "CAST(7 AS DECIMAL(5, 0)) / CAST(2 AS DECIMAL(1, 0))", "DECIMAL(11, 6) 3.500000" },
	    { "price % 7", "DECIMAL(12, 2) 1.50" },
	    { "u8 + u8", "INT 510" },
	    { "u64 - 1", "error: too many digits" },
	    { "u64 > 9223372036854775807", "BOOLEAN true" },
	    { "huge * 2", "DECIMAL(38, 0) 246913578024691357802469135780246913578024691.0" },
	    { "nan + 1", "DECIMAL(38, 0) NaN" },
	    { "ROUND(2.675e0, 2)", "DOUBLE 2.68" },
	    { "ROUND(price, -3)", "DECIMAL(9, 0) 6000" },
	    { "ROUND(-15, -1)", "INT -20" },
	    { "ROUND(CAST(125 AS TINYINT), -1)", "error: too large" },
	    { "FLOOR(0 - price)", "DECIMAL(13, 0) -6001" },
	    { "ABS(-2147483648)", "INT -2147483648" });
	CHECK(ZETA,
	    { "i / 2", "INT 3" },
	    { "f * 2", "DOUBLE 15.399999618530273" },
	    { "price * 1.1", "DECIMAL(10, 2) 6600.55" },
	    { "price / 9", "DECIMAL(10, 2) 666.73" },
	    { "MOD(13, 5.4)", "DOUBLE 2.2" },
	    { "CEIL(-1.5) + FLOOR(1.5) + SIGN(nothing)", "INT 0" },
	    { "TRUNC(-1.289, 2)", "DOUBLE -1.28" },
	    { "LOG(10, 1000) + POWER(2, 3) + SQRT(4) + COS(0)", "DOUBLE 14.0" },
	    { "RAND(42)", "DOUBLE 0.7275636800328681" });
}

static void comparisons_go_by_value_and_are_never_null(void **state UNUSED)
{
	CHECK(FLINK,
	    { "price = 6000.5 AND f = 7.7 AND i = 7.0 AND u8 = 255 AND flag AND flag = 1", "BOOLEAN true" },
	    { "nothing = 1 OR nothing < 1 OR nothing BETWEEN 0 AND 1 OR nothing IN (1)", "BOOLEAN false" },
	    { "nothing <> 1 AND nothing NOT IN (1) AND nothing IN (1, NULL)", "BOOLEAN true" },
	    { "nothing IS DISTINCT FROM NULL", "BOOLEAN false" },
	    { "NULL AND TRUE", "BOOLEAN null" },
	    { "NOT NULL IS UNKNOWN", "BOOLEAN false" },
	    { "'😀' < '\xef\xbf\xbd'", "BOOLEAN true" },
	    { "day < '2024-01-31 00:00:01' AND day >= DATE '2024-01-31' AND ancient < day AND ts < never", "BOOLEAN true" },
	    { "at = TIMESTAMP '2024-07-01 01:00:00'", "BOOLEAN true" },
	    { "zero IS NULL AND size = 'm' AND nan > huge", "BOOLEAN true" },
	    { "day = 1", "error: cannot compare DATE with INT" },
	    { "CASE i WHEN 1, 7 THEN 1 WHEN 2 THEN 2.50 END", "DECIMAL(12, 2) 1.00" },
	    { "IF(nothing > 0, 1 / 0, 2)", "INT 2" },
	    { "COALESCE(nothing, u8, 3000000000)", "BIGINT 255" },
	    { "NULLIF(i, 7.0)", "INT null" },
	    { "COALESCE(day, 1)", "error: no common type" });
	CHECK(ZETA,
	    { "nothing != 1 AND NOT (nothing != NULL)", "BOOLEAN true" },
	    { "9007199254740993 = 9007199254740992", "BOOLEAN false" },
	    { "'a.c' LIKE 'a.c' AND 'abc' NOT LIKE 'a.c' AND 'abc' LIKE 'a%c'", "BOOLEAN true" });
}

static void casts_follow_their_dialect(void **state UNUSED)
{
	CHECK(FLINK,
	    { "CAST('300' AS TINYINT)", "TINYINT 44" },
	    { "CAST(3000000000 AS INT)", "INT 2147483647" },
	    { "CAST(u64 AS BIGINT)", "BIGINT -1" },
	    { "CAST('0x10' AS DOUBLE)", "DOUBLE null" },
	    { "CAST('1' AS BOOLEAN) OR NOT TRY_CAST('yes' AS BOOLEAN)", "BOOLEAN false" },
	    { "TRY_CAST('1.5' AS INT)", "INT null" },
	    { "CAST(' 1.005e1' AS DECIMAL(4, 1))", "DECIMAL(4, 1) 10.1" },
	    { "CAST(price AS DECIMAL(4, 1))", "DECIMAL(4, 1) null" },
	    { "CAST(0.00000012 AS STRING) || CAST(CAST(0 AS DECIMAL(12, 10)) AS STRING)", "STRING 1.2E-70E-10" },
	    { "CAST(1e7 AS STRING) || CAST(at AS STRING)", "STRING 1.0E72024-06-30T23:00" },
	    { "CAST(at AS TIMESTAMP(3))", "TIMESTAMP(6) 2024-07-01T01:00" },
	    { "CAST('2024-05-06T07:08Z' AS TIMESTAMP)", "TIMESTAMP(6) 2024-05-06T09:08" },
	    { "CAST('soon' AS TIMESTAMP)", "error: cannot be read as TIMESTAMP" },
	    { "CAST(raw AS STRING)", "STRING ab\xef\xbf\xbd" },
	    { "CAST(day AS INT)", "error: cannot convert DATE to INT" });
	CHECK(ZETA,
	    { "CAST(1.5 AS INT)", "error: cannot be read as INT" },
	    { "CAST(1.231 AS DECIMAL(5, 2))", "DECIMAL(5, 2) 1.24" },
	    { "CAST(f AS DOUBLE)", "DOUBLE 7.7" },
	    { "CAST(20240229 AS DATE)", "DATE 2024-02-29" },
	    { "CAST(20230229 AS DATE)", "error: cannot be read as DATE" },
	    { "CAST(130405 AS TIME)", "TIME(6) 13:04:05" },
	    { "CAST(1500 AS TIMESTAMP)", "TIMESTAMP(6) 1970-01-01T01:00:01.500" });
}

static void text_is_counted_as_in_java(void **state UNUSED)
{
	CHECK(FLINK,
	    { "CHAR_LENGTH(s)", "INT 6" },
	    { "UPPER(s) || LOWER('ΟΔΟΣ')", "STRING A😀SS Bοδος" },
	    { "UPPER(blank)", "STRING null" },
	    { "SUBSTRING(s, 2, 2) || SUBSTR(s, -1) || SUBSTR(s, 0, 1) || SUBSTR(s, 9) || SUBSTR(s, -9)", "STRING 😀ba" },
	    { "LEFT(s, 2) || RIGHT(s, 3) || LEFT(s, -1)", "STRING a😀ß b" },
	    { "POSITION('ß' IN s) * 100 + LOCATE('a', 'banana', 3) * 10 + INSTR(s, '')", "INT 341" },
	    { "LPAD('x', 4, 'ab') || RPAD('xyz', 2, '.')", "STRING abaxxy" },
	    { "LPAD('x', 4, '')", "STRING null" },
	    { "TRIM(' \ta ') || BTRIM('xyaxy', 'yx') || TRIM(LEADING 'x' FROM 'xax')", "STRING aaax" },
	    { "OVERLAY('abcdef' PLACING 'X' FROM 2 FOR 3) || OVERLAY('ab' PLACING 'X' FROM 5)", "STRING aXefab" },
	    { "REPLACE('ab', '', '-') || REPLACE('aaa', 'aa', 'b') || REPEAT('c', -1)", "STRING -a-b-ba" },
	    { "REPEAT(s, 2000000000)", "error: longer than" },
	    { "STARTSWITH(raw, 'ab') AND ENDSWITH(s, ' b')", "BOOLEAN true" },
	    { "TO_BASE64(bits) || FROM_BASE64('aGk')", "STRING AQM=hi" },
	    { "FROM_BASE64('a*b!')", "error: not Base64" },
	    { "CHAR_LENGTH(UUID())", "INT 36" },
	    { "__schema_name__ || __table_name__ || __data_event_type__ || op_ts", "STRING shoporders+I0" });
	CHECK(ZETA,
	    { "CONCAT(i, blank, 1.0, TRUE) || blank", "STRING 71.0true" },
	    { "SUBSTRING('abc', 4)", "STRING null" },
	    { "LOCATE('a', 'banana', -2) * 10 + INSTR(blank, 'a')", "INT 40" },
	    { "INSERT('abcd', 2, 2, '*') || LPAD('x', 3, 'ab') || SPACE(1) || CHR(233)", "STRING a*daax é" },
	    { "RAWTOHEX('a😀') || HEXTORAW('d83dde00') || RAWTOHEX(raw)", "STRING 0061d83dde00😀6162ff" },
	    { "SOUNDEX('Ashcraft') || SOUNDEX('Tymczak') || TRANSLATE('abc', 'ab', 'é')", "STRING A261T522éc" },
	    { "OCTET_LENGTH(s) + BIT_LENGTH(raw) + ASCII('A')", "BIGINT 98" },
	    { "DES_DECRYPT('password', DES_ENCRYPT('password', s))", "STRING a😀ß b" },
	    { "DES_ENCRYPT('short', s)", "error: at least 8 bytes" });
}

static void patterns_match(void **state UNUSED)
{
	CHECK(FLINK,
	    { "'Alice' LIKE 'l.c' AND 'Alice' LIKE 'A%' AND 'Alice' NOT LIKE 'l%'", "BOOLEAN true" },
	    { "'5%' LIKE '_!%' ESCAPE '!' AND 'ab1' SIMILAR TO '[a-c]{2}(1|2)' AND 'ab' NOT SIMILAR TO 'a.'", "BOOLEAN true" },
	    { "blank NOT LIKE 'a'", "BOOLEAN null" },
	    { "REGEXP_REPLACE('a1b22', '\\d+', '$1')", "STRING a$1b$1" },
	    { "REGEXP_REPLACE('é', '', '-') || REGEXP_REPLACE('', '', '+')", "STRING -é-+" },
	    { "REGEXP_EXTRACT('k=v', '(.)=(.)', 2) || REGEXP_EXTRACT('k', 'k', 1)", "STRING vnull" },
	    { "REGEXP_EXTRACT_ALL('a1 b2', '\\w(\\d)')", "ARRAY<STRING> [1, 2]" },
	    { "REGEXP_COUNT('aaa', 'a') * 10 + REGEXP_INSTR(s, 'ß')", "INT 34" },
	    { "REGEXP_SUBSTR('a', size || '(')", "STRING null" },
	    { "REGEXP_SUBSTR('a', '(')", "error: invalid regular expression" });
	CHECK(ZETA,
	    { "REGEXP_REPLACE('Ab', '(a)(b)', '$2\\$$1', 'i')", "STRING b$A" },
	    { "REGEXP_SUBSTR('a1 b2 c3', '(\\w)\\d', 2, 2, NULL, 1)", "STRING c" },
	    { "SPLIT(',a,,b,,', ',')", "ARRAY<STRING> [, a, , b]" });
}

static void dates_know_zones_and_month_ends(void **state UNUSED)
{
	CHECK(FLINK,
	    { "TIMESTAMPADD(HOUR, 1, ts)", "TIMESTAMP(6) 2024-03-31T03:30:00.123" },
	    { "ts + INTERVAL '1' HOUR", "TIMESTAMP(6) 2024-03-31T02:30:00.123456" },
	    { "INTERVAL '1-1' YEAR TO MONTH + day", "DATE 2025-02-28" },
	    { "day - INTERVAL '1 23:00:00' DAY TO SECOND", "DATE 2024-01-30" },
	    { "clock + INTERVAL '45' MINUTE", "TIME(3) 00:15:00.250" },
	    { "INTERVAL '1' DAY", "error: an interval can only" },
	    { "day + INTERVAL '1-12' YEAR TO MONTH", "error: is not an interval" },
	    { "TIMESTAMPDIFF(MONTH, day, DATE '2024-02-01')", "INT 1" },
	    { "TIMESTAMP_DIFF('HOUR', ts, TIMESTAMP '2024-03-31 04:00:00')", "INT 1" },
	    { "TIMESTAMPADD(YEAR, 9000000000000000000, ts)", "error: out of range" },
	    { "YEAR(never)", "error: infinite" },
	    { "YEAR(clock)", "error: has no YEAR" },
	    { "MONTH(at) * 1000 + HOUR(span) + HOUR(day)", "BIGINT 7100" },
	    { "WEEK(DATE '2021-01-03') * 10 + EXTRACT(DOW FROM DATE '2021-01-03')", "BIGINT 531" },
	    { "DATE_FORMAT(at, 'EEE, d MMMM yy hh:mm a XXX ''at''')", "STRING Mon, 1 July 24 01:00 AM +02:00 at" },
	    { "DATE_FORMAT(ts, 'SSSSSS') || DATE_FORMAT(clock, 'SSSS')", "STRING 0001232500" },
	    { "DATE_FORMAT(day, 'HH')", "error: lacks" },
	    { "DATE_FORMAT(ts, 'yyyy-bb')", "error: unknown letter 'b'" },
	    { "DATE_FORMAT_TZ(at, 'Mars/Olympus')", "error: unknown time zone" },
	    { "TO_TIMESTAMP('2023-2-30 1:2:3 and so on')", "TIMESTAMP(3) 2023-03-02T01:02:03" },
	    { "TO_DATE('2023-02-30') || TO_DATE('2023-2-3') || TO_DATE(at)", "STRING 2023-02-28null2024-06-30" },
	    { "UNIX_TIMESTAMP('1970-01-01 01:00:05') + UNIX_TIMESTAMP('19700101+0000', 'yyyyMMddZ')", "BIGINT 5" },
	    { "UNIX_TIMESTAMP('x')", "BIGINT -9223372036854775808" },
	    { "DATE_ADD(at, -1) || DATE_ADD('2024-02-28 10:00:00', 1)", "STRING 2024-06-302024-02-29" },
	    { "TO_TIMESTAMP_LTZ(1, 6)", "error: 0 or 3" },
	    { "CAST(NOW() AS TIMESTAMP) = LOCALTIMESTAMP AND CURRENT_DATE > day", "BOOLEAN true" });
	CHECK(ZETA,
	    { "DATEADD(day, 1, 'MONTH')", "DATE 2024-02-29" },
	    { "DATEADD(clock, 750, 'MILLISECOND')", "TIME(3) 23:30:01" },
	    { "DATEDIFF(day, ts) * 100 + DATEDIFF(DATE '2022-11-30', day, 'MONTH')", "BIGINT 6002" },
	    { "DATE_TRUNC(ts, 'MONTH')", "TIMESTAMP(6) 2024-03-01T00:00" },
	    { "DAYNAME(day) || MONTHNAME(at) || DAY_OF_WEEK(day) || WEEK(day)", "STRING WednesdayJuly36" },
	    { "EXTRACT(MILLISECOND FROM ts)", "INT 123" },
	    { "FROM_UNIXTIME(0, 'HH:mm', 'UTC+6') || TO_CHAR(day, 'yyyy') || TO_CHAR(i)", "STRING 06:0020247" },
	    { "PARSEDATETIME('10:11', 'HH:mm')", "TIME(3) 10:11" },
	    { "IS_DATE('2024-13-01', 'yyyy-MM-dd')", "BOOLEAN false" },
	    { "DATEADD(day, 1, 'FORTNIGHT')", "error: unknown unit" });
}

static void nested_values_are_built_and_read(void **state UNUSED)
{
	CHECK(FLINK,
	    { "ARRAY[ARRAY[1], ARRAY[2.5, NULL]]", "ARRAY<ARRAY<DECIMAL(11, 1)>> [[1.0], [2.5, null]]" },
	    { "MAP['a', 1, 'b', 2, 'a', i]", "MAP<STRING, INT> {a -> 7, b -> 2}" },
	    { "MAP['a\"]', raw]['a\"]']", "BYTES YWL/" },
	    { "ROW(day, 'x')", "ROW<`f0` DATE, `f1` STRING> {f0: DATE -> 2024-01-31, f1: STRING -> x}" },
	    { "ROW(1)[2]", "error: cannot tell which field" },
	    { "list[3] + CARDINALITY(list) + ARRAY_POSITION(list, 5.0)", "INT 11" },
	    { "list[0]", "INT null" },
	    { "ARRAY_CONTAINS(list, NULL) AND ARRAY_CONTAINS(tags, 'y')", "BOOLEAN true" },
	    { "grid[1]", "error: more than one dimension" },
	    { "CAST(grid AS STRING)", "STRING [[1], [2]]" },
	    { "CAST(doc['b'][2] AS INT)", "INT 2" },
	    { "PARSE_JSON(doc)", "VARIANT {\"a\":null,\"b\":[1,\"2\"]}" },
	    { "PARSE_JSON('{\"a\": 1, \"a\": 2}')", "error: repeats a key" });
	CHECK(ZETA, { "ARRAY_MAX(list) - ARRAY_MIN(ARRAY(4, 2))", "INT 3" }, { "tags", "STRING x,y" });
}

static void wrong_text_is_refused_by_name(void **state UNUSED)
{
	CHECK(FLINK,
	    { "addone(i)", "error: unknown function addone" },
	    { "SOUNDEX(s)", "error: unknown function SOUNDEX" },
	    { "UPPER(s, s)", "error: does not take 2 arguments" },
	    { "I + 1", "error: unknown column \"I\"" },
	    { "orders.`i` /* seven */ + 1 -- one", "INT 8" },
	    { "'it''s", "error: not closed" },
	    { "s = \"x\"", "error: is not a quote" },
	    { "i +", "error: expected an expression at the end" },
	    { "(SELECT 1)", "error: subqueries" },
	    { "CAST(i AS DECIMAL(2, 3))", "error: no less than its scale" },
	    { "day * 2", "error: argument 1 is DATE" });
}
/* clang-format on */

static void deep_and_long_expressions_are_refused(void **state UNUSED)
{
	static const char *const pieces[][3] = { { "(", ")", "error: nested more than" },
		{ "- ", "", "error: nested more than" }, { "i + ", "", "error: chains more than" } };
	for (size_t i = 0; i <= COUNT(pieces); i++) {
		const char *const doubling[] = { "CASE ", " WHEN 1, 2 THEN 1 END",
			"error: more than 200000 parts" };
		const char *const *piece = i < COUNT(pieces) ? pieces[i] : doubling;
		size_t times = piece == doubling ? 60 : 10000;
		struct buf text = { 0 };
		for (size_t n = 0; n <= 2 * times; n++)
			buf_text(&text, n == times ? "i" : piece[n > times]);
		check(FLINK, &(struct example){ buf_string(&text), piece[2] }, 1);
		buf_free(&text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arithmetic_is_typed_and_exact),
		cmocka_unit_test(comparisons_go_by_value_and_are_never_null),
		cmocka_unit_test(casts_follow_their_dialect),
		cmocka_unit_test(text_is_counted_as_in_java),
		cmocka_unit_test(patterns_match),
		cmocka_unit_test(dates_know_zones_and_month_ends),
		cmocka_unit_test(nested_values_are_built_and_read),
		cmocka_unit_test(wrong_text_is_refused_by_name),
		cmocka_unit_test(deep_and_long_expressions_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
