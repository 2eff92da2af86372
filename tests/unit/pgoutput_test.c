/* PostgreSQL's formats: replication messages, COPY text and array literals. */
#include "cdc/pg_array.h"
#include "cdc/postgres/compare.h"
#include "cdc/postgres/copy_out.h"
#include "cdc/postgres/pgoutput.h"
#include "tests/unit/unit.h"

enum { INT4 = 23 };

/* A column of type int for each letter, where `-` is one that transaction 100 dropped. The first is the key. */
static struct shape *shape_of(const char *letters)
{
	struct shape *shape = shape_new(table_new("d", "s", "t"));
	struct table *table = shape->table;
	shape->natts = (uint32_t)strlen(letters);
	shape->columns = ARENA_NEW(&shape->arena, struct shape_column, shape->natts);
	shape->dropped_by = ARENA_NEW(&shape->arena, uint32_t, shape->natts + 1);
	for (uint32_t i = 0; i < shape->natts; i++) {
		if (letters[i] == '-') {
			shape->dropped_by[i + 1] = 100;
			continue;
		}
		shape->columns[table->column_count].type = INT4;
		struct column *column = table_add_column(table, (char[]){ letters[i], '\0' });
		column->id = i + 1;
		column->type.kind = TYPE_INTEGER;
	}
	table->identity = (struct key){ ARENA_NEW(&table->arena, uint16_t, 1), 1 };
	shape_seal(shape);
	return shape;
}

static struct wire wire_on(struct buf *bytes)
{
	return (struct wire){ buf_string(bytes), bytes->ptr + bytes->len, false };
}

static void add_relation(struct buf *bytes, const char *letters)
{
	buf_add(bytes, "\0\0\0\1s\0t\0d\0", 10);
	buf_char(bytes, (char)strlen(letters));
	for (const char *letter = letters; *letter; letter++)
		buf_add(bytes, (char[]){ (char)(letter == letters), *letter, 0, 0, 0, 0, INT4, 0, 0, 0, 0 }, 11);
}

static struct layout *layout_of(const char *letters)
{
	struct buf bytes = { 0 };
	add_relation(&bytes, letters);
	struct layout *layout = pgoutput_relation(wire_on(&bytes));
	buf_free(&bytes);
	return layout;
}

static void test_columns_are_numbered_only_when_there_is_one_explanation(void **state UNUSED)
{
	static const struct {
		const char *before, *seen, *after;
		uint32_t xid;
		const char *attnums;
	} cases[] = {
		{ "kab", "kba", "kxy", 50, "123" }, { "kab", "kb", "k-b", 150, "13" },
		{ "ka", "kap", "ka-n", 50, "120" }, { "ka", "kan", "ka-n", 150, "124" },
		{ "ka", "ka", "k-n", 50, "12" },
		{ "ka", "ka", "k-a", 50, "" },   /* dropped and added under one name */
		{ "ka", "ka", "k-n", 150, "" },  /* the name says old, and the id says new */
		{ "ka", "kn", "k-n", 100, "" },  /* in the very transaction that drops it */
		{ "kab", "kb", "kab", 150, "" }, /* a column that never went is missing */
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct shape *before = shape_of(cases[i].before), *after = shape_of(cases[i].after);
		struct layout *layout = layout_of(cases[i].seen);
		char attnums[8] = "";
		layout_explain(layout, &before->floor, after, cases[i].xid);
		for (size_t j = 0; layout->explained && j < layout->count; j++)
			attnums[j] = (char)('0' + layout->columns[j].attnum);
		assert_string_equal(attnums, cases[i].attnums);
		free(layout);
		shape_unref(before);
		shape_unref(after);
	}
}

static void test_message_cut_anywhere_is_refused(void **state UNUSED)
{
	static const char update[] = "K\0\2t\0\0\0\0011nN\0\2t\0\0\0\0012u";
	struct shape *shape = shape_of("ka");
	struct layout *layout = layout_of("ka");
	struct pg_binding binding = { 0 };
	struct batch *batch = batch_new();
	struct buf relation = { 0 };
	add_relation(&relation, "ka");
	while (relation.len-- > 0)
		assert_null(pgoutput_relation((struct wire){ relation.ptr, relation.ptr + relation.len, false }));
	assert_true(
	    layout_explain(layout, &shape->floor, shape, 1) && pg_binding_make(&binding, layout, shape, shape));
	for (size_t len = 0; len < sizeof update; len++) {
		char *bytes = arena_copy(&batch->arena, update, len);
		assert_int_equal(
		    pgoutput_change('U', (struct wire){ bytes, bytes + len, false }, &binding, 0, batch),
		    len + 1 == sizeof update ? DECODED : DECODED_MALFORMED);
	}
	assert_int_equal(batch->changes.count, 1);
	const struct change *change = &batch->changes.items[0];
	assert_true(
	    value_equal(change->before[0], value_of("1", 1)) && value_equal(change->after[0], value_of("2", 1)));
	assert_true(change->before[1].state == VALUE_ABSENT && change->after[1].state == VALUE_ABSENT);
	batch_free(batch);
	buf_free(&relation);
	pg_binding_free(&binding);
	free(layout);
	shape_unref(shape);
}

static void test_copy_out_tells_null_from_its_spelling(void **state UNUSED)
{
	struct shape *shape = shape_of("abcd");
	char line[] = "\\N\t\\\\N\ta\\tb\\\\\t\\\\x00ff\n", too_short[] = "1\t2\n";
	struct value row[4];
	shape->table->columns[3].type.kind = TYPE_BYTES;
	assert_true(copy_out_parse(line, strlen(line), shape->table, row));
	assert_int_equal(row[0].state, VALUE_NULL);
	assert_true(value_equal(row[1], value_of("\\N", 2)));
	assert_true(value_equal(row[2], value_of("a\tb\\", 4)));
	assert_true(value_equal(row[3], value_of("\0\377", 2)));
	assert_false(copy_out_parse(too_short, strlen(too_short), shape->table, row));
	shape_unref(shape);
}

static void test_arrays_become_json_and_back(void **state UNUSED)
{
	static const struct {
		enum type_kind kind;
		const char *literal, *json, *back;
	} cases[] = {
		{ TYPE_DOUBLE, "[0:1][1:1]={{1e+30},{NaN}}", "[[1e+30],[\"NaN\"]]", "{{\"1e+30\"},{\"NaN\"}}" },
		{ TYPE_TEXT, "{NULL,\"NULL\",\"a\\\"}\"}", "[null,\"NULL\",\"a\\\"}\"]",
		    "{NULL,\"NULL\",\"a\\\"}\"}" },
		{ TYPE_BYTES, "{\"\\\\x00ff\"}", "[\"AP8=\"]", "{\"\\\\x00ff\"}" },
		{ TYPE_BOOLEAN, "{t,f}", "[true,false]", "{\"true\",\"false\"}" },
	};
	struct buf out = { 0 };
	struct error err;
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct type element = { .kind = cases[i].kind };
		out.len = 0;
		assert_true(pg_array_to_json(&out, slice_of(cases[i].literal), &element));
		assert_string_equal(buf_string(&out), cases[i].json);
		out.len = 0;
		assert_true(pg_array_from_json(&out, slice_of(cases[i].json), &element, &err));
		assert_string_equal(buf_string(&out), cases[i].back);
	}
	assert_false(pg_array_to_json(&out, SLICE("{\"open"), &(struct type){ .kind = TYPE_TEXT }));
	buf_free(&out);
}

static void test_visibility_survives_the_wrap_of_transaction_ids(void **state UNUSED)
{
	const char *snapshot = "4294967290:4294967300:4294967290,4294967299";
	assert_true(xid_is_visible(snapshot, 4294967295U));
	assert_false(xid_is_visible(snapshot, 3));
	assert_false(xid_is_visible(snapshot, 4));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_columns_are_numbered_only_when_there_is_one_explanation),
		cmocka_unit_test(test_message_cut_anywhere_is_refused),
		cmocka_unit_test(test_copy_out_tells_null_from_its_spelling),
		cmocka_unit_test(test_arrays_become_json_and_back),
		cmocka_unit_test(test_visibility_survives_the_wrap_of_transaction_ids),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
