/* The parts of the MySQL source that need no server. */
#include "tests/unit/unit.h"

#include "cdc/mysql/binary_json.h"
#include "cdc/mysql/packed.h"
#include "cdc/mysql/place.h"
#include "cdc/mysql/rows.h"
#include "cdc/mysql/table_map.h"

#define UUID "00000000-1111-2222-3333-444444444444"

struct fixture {
	struct server server;
	struct choice choice;
	struct mysql_catalog catalog;
	struct batch *batch;
};

static int set_up(void **state)
{
	struct fixture *f = *state = NEW(struct fixture);
	struct error err;
	f->server.engine = ENGINE_MYSQL;
	f->server.version = 80402;
	server_add_collation(&f->server, (struct collation){ "utf8mb4_bin", "utf8mb4", 46, 4 }, true);
	f->choice.table_pattern = "db[.][a-z]+";
	f->catalog.rules = (struct table_rules){ &f->server, &f->choice, false };
	databases_load(&f->catalog.databases, "{\"databases\":{\"collations\":{\"db\":\"utf8mb4_bin\"}}}");
	return !choice_compile(&f->choice, NULL, &f->server.arena, &err);
}

static int tear_down(void **state)
{
	struct fixture *f = *state;
	batch_free(f->batch);
	mysql_catalog_free(&f->catalog);
	choice_free(&f->choice);
	server_free(&f->server);
	free(f);
	return 0;
}

static struct batch *fresh_batch(struct fixture *f)
{
	batch_free(f->batch);
	return f->batch = batch_new();
}

/* Gives the number of events, which are in the fixture's batch. */
static size_t run_bytes(struct fixture *f, struct slice text)
{
	struct arena arena = { 0 };
	struct ddl_session session = { .server = &f->server, .database = "db", .sql_mode = MODE_STRICT };
	struct statement statement;
	ddl_parse(&statement, text, &session, &arena);
	fresh_batch(f);
	if (statement.kind >= STATEMENT_CREATE)
		mysql_catalog_apply(&f->catalog, &statement, &session, false, f->batch);
	arena_free(&arena);
	return f->batch->events.count;
}

static size_t run(struct fixture *f, const char *text)
{
	return run_bytes(f, slice_of(text));
}

static void assert_text(struct slice found, const char *expected)
{
	if (!slice_equal(found, slice_of(expected)))
		fail_msg("\"%.*s\" is not \"%s\"", (int)found.len, found.ptr, expected);
}

static void test_gtid_sets_merge_and_survive_encoding(void **state UNUSED)
{
	struct gtid_set set = { 0 }, decoded = { 0 }, more = { 0 };
	struct buf bytes = { 0 }, text = { 0 };
	assert_true(gtid_set_parse(&set, UUID ":Night:4:7-9,\n" UUID ":5-6#31:1-3:11"));
	assert_true(gtid_set_parse(&more, UUID ":4"));
	assert_false(gtid_set_includes(&set, &more) || gtid_set_overlaps(&set, &more));
	gtid_set_merge(&set, &more);
	gtid_set_encode(&bytes, &set);
	assert_true(gtid_set_decode(&decoded, buf_slice(&bytes)));
	gtid_set_print(&text, &decoded);
	assert_text(buf_slice(&text), UUID ":1-6:11:night:4:7-9");
	assert_false(
	    gtid_set_parse(&more, UUID ":9-2") || gtid_set_parse(&more, "0-1") || gtid_set_parse(&more, "0-1-2'"));
	gtid_set_free(&set), gtid_set_free(&decoded), gtid_set_free(&more);
	buf_free(&bytes), buf_free(&text);
}

static bool contains(struct position outer, struct position inner)
{
	struct place a = { 0 }, b = { 0 };
	struct error err;
	bool result = place_load(&a, &outer, &err) && place_load(&b, &inner, &err) && place_contains(&a, &b);
	place_free(&a), place_free(&b);
	return result;
}

static void test_files_compare_only_on_one_server(void **state UNUSED)
{
	struct position early = { .text = "log.999999:5000000000", .server = "a" };
	struct position late = { .text = "log.1000000:4", .server = "a" };
	assert_true(contains(late, early));
	assert_false(contains(early, late));
	late.server = "b";
	assert_false(contains(late, early));
	early.gtid = "0-1-5,3-1-2";
	late.gtid = "3-2-2,0-2-6";
	assert_true(contains(late, early));
	assert_false(contains(early, late));
}

static void test_columns_can_trade_names(void **state)
{
	struct fixture *f = *state;
	run(f, "CREATE TABLE t (a INT, b INT, c INT, PRIMARY KEY (a))");
	assert_int_equal(
	    run(f, "ALTER TABLE t CHANGE a b INT, RENAME COLUMN b TO a, DROP c, ADD c INT DEFAULT 5 FIRST"), 1);
	const struct table *table = f->batch->events.items[0].new;
	assert_int_equal(table->columns[0].id, 4);
	assert_text(value_slice(table->columns[0].fill), "5");
	assert_int_equal(table->columns[1].id, 1);
	assert_string_equal(table->columns[table->identity.columns[0]].name, "b");
}

static void test_a_swap_through_another_name_is_one_step(void **state)
{
	struct fixture *f = *state;
	run(f, "CREATE TABLE a (x INT)");
	run(f, "CREATE TABLE b LIKE a");
	assert_int_equal(run(f, "RENAME TABLE a TO _unwatched, b TO a, _unwatched TO b"), 2);
	assert_false(f->batch->survey);
	assert_string_equal(f->batch->events.items[0].new->name, "b");
	assert_int_equal(run(f, "RENAME TABLE a TO _old, _new TO a"), 1);
	assert_int_equal(f->batch->events.items[0].kind, TABLE_LOST);
	assert_true(f->batch->survey);
}

static void test_changes_that_may_touch_values_lose_the_table(void **state)
{
	static const char *const changes[] = { "MODIFY n SMALLINT", "MODIFY n INT UNSIGNED", "MODIFY e ENUM('a')",
		"MODIFY s SET('b','a')", "MODIFY v CHAR(9)", "MODIFY v VARCHAR(8)", "MODIFY id DECIMAL(20,1)",
		"ADD g INT AS (n)", "ADD u INT DEFAULT (RAND())", "MODIFY n INT AUTO_INCREMENT", "DROP PARTITION p",
		"ENGINE = BLACKHOLE", "FROBNICATE n", "ADD `\xff` INT", "ADD d DECIMAL(3,1) DEFAULT 25e-2" };
	struct fixture *f = *state;
	for (size_t i = 0; i < COUNT(changes); i++) {
		run(f, "CREATE TABLE t (id INT KEY, n INT, e ENUM('a','b'), s SET('a','b'), v VARCHAR(9))");
		run(f, arena_printf(&f->server.arena, "ALTER TABLE t %s", changes[i]));
		if (f->batch->events.count != 1 || f->batch->events.items[0].kind != TABLE_LOST)
			fail_msg("%s was followed", changes[i]);
	}
}

static void test_every_start_of_a_statement_is_safe(void **state)
{
	static const char *const texts[] = {
		"CREATE TABLE t (a INT DEFAULT (-1) /*!80000 UNIQUE */, `b``` ENUM('x''', 0x79) DEFAULT N'y', c "
		"BIT DEFAULT b'1', "
		"KEY k ((a + 1), c DESC), CONSTRAINT f FOREIGN KEY (a) REFERENCES t (a) ON DELETE CASCADE) CHARSET "
		"= utf8mb4",
		"ALTER TABLE t ADD (d TIME(2) DEFAULT '01:02:03'), CHANGE a e BIGINT AFTER c, DROP FOREIGN KEY f, "
		"RENAME db.u # c",
	};
	struct fixture *f = *state;
	for (size_t i = 0; i < COUNT(texts); i++) {
		for (size_t len = 0; len <= strlen(texts[i]); len++) {
			char *exact = memcpy(xmalloc(len + !len), texts[i], len);
			run(f, "DROP TABLE t, u");
			if (i > 0)
				run(f, texts[0]);
			run_bytes(f, (struct slice){ exact, len });
			free(exact);
		}
		assert_int_equal(f->batch->events.count, 1);
		assert_non_null(f->batch->events.items[0].new);
	}
}

static void test_packed_values_keep_their_sign(void **state UNUSED)
{
	char text[PACKED_TEXT_SIZE];
	struct wire wire = wire_of(SLICE("\x7e\xf2\x04\xc7\x2d\xfb\x2d"));
	assert_text(
	    (struct slice){ text, (size_t)(packed_decimal(text, &wire, 14, 4) - text) }, "-1234567890.1234");
	assert_text((struct slice){ text, (size_t)(packed_time(text, -10000, 2) - text) }, "-00:00:00.01");
}

static void test_json_edits_keep_the_order_of_keys(void **state UNUSED)
{
	struct buf out = { 0 };
	struct slice edits = SLICE("\1\7$.\"b c\"\3\5\7\0"
	                           "\2\11$.a[last]");
	assert_true(binary_json_patch(&out, SLICE("{\"a\": [1, 2.50], \"long\": null}"), edits));
	assert_text(buf_slice(&out), "{\"a\": [1], \"b c\": 7, \"long\": null}");
	assert_false(binary_json_patch(&out, SLICE("[]"), edits));
	buf_free(&out);
}

static void test_json_that_points_at_itself_is_refused(void **state UNUSED)
{
	struct buf out = { 0 };
	assert_false(binary_json_print(&out,
	    SLICE("\2"
	          "\2\0\12\0"
	          "\2\0\0"
	          "\2\0\0")));
	assert_true(out.len < 1000);
	buf_free(&out);
}

static void test_a_cut_row_loses_its_table(void **state)
{
	const struct slice map = SLICE("\1\0\0\0\0\0"
	                               "\0\0"
	                               "\2db\0"
	                               "\1t\0"
	                               "\2\3\17"
	                               "\2\10\0"
	                               "\2");
	const struct slice rows = SLICE("\1\0\0\0\0\0"
	                                "\0\0"
	                                "\2\0"
	                                "\2\3"
	                                "\0"
	                                "\xfe\xff\xff\xff"
	                                "\2hi");
	struct fixture *f = *state;
	struct charsets charsets = { 0 };
	struct error err;
	run(f, "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(2))");
	for (size_t len = TABLE_ID_LEN; len <= rows.len; len++) {
		struct row_decoder decoder = { .catalog = &f->catalog, .charsets = &charsets };
		assert_true(rows_take_map(&decoder, &(struct log_event){ .body = map }, fresh_batch(f), &err));
		assert_true(rows_take(&decoder,
		    &(struct log_event){ .type = EVENT_WRITE_ROWS, .body = { rows.ptr, len } }, f->batch, &err));
		assert_int_equal(decoder.losses.count, len < rows.len);
		rows_free(&decoder);
	}
	assert_text(value_slice(f->batch->changes.items[0].after[0]), "-2");
	assert_text(value_slice(f->batch->changes.items[0].after[1]), "hi");
}

#define WITH_CATALOG(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_gtid_sets_merge_and_survive_encoding),
		cmocka_unit_test(test_files_compare_only_on_one_server),
		WITH_CATALOG(test_columns_can_trade_names),
		WITH_CATALOG(test_a_swap_through_another_name_is_one_step),
		WITH_CATALOG(test_changes_that_may_touch_values_lose_the_table),
		WITH_CATALOG(test_every_start_of_a_statement_is_safe),
		cmocka_unit_test(test_packed_values_keep_their_sign),
		cmocka_unit_test(test_json_edits_keep_the_order_of_keys),
		cmocka_unit_test(test_json_that_points_at_itself_is_refused),
		WITH_CATALOG(test_a_cut_row_loses_its_table),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
