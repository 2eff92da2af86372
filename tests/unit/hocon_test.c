#include "agent/job/hocon.h"
#include "agent/job/job.h"
#include "lib/json.h"
#include "placeholder/placeholder.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <unistd.h>

static struct arena arena;
static struct error err;

static void assert_reads(const char *hocon, const char *json)
{
	const struct node *root = hocon_parse(&arena, slice_of(hocon), "job.conf", NULL, &err);
	assert_string_equal(root ? json_text(&arena, root) : err.message, json);
}

static void assert_says(const char *part)
{
	if (strstr(err.message, part) == NULL)
		fail_msg("\"%s\" lacks \"%s\"", err.message, part);
}

static void assert_refuses(const char *hocon, const char *part)
{
	assert_null(hocon_parse(&arena, slice_of(hocon), "job.conf", NULL, &err));
	assert_says(part);
}

static void test_values_keep_their_spelling_and_order(void **state UNUSED)
{
	assert_reads("z = 007, a.b: 1.10\nt = two  words // no\nn = null",
	    "{\"z\":\"007\",\"a.b\":1.10,\"t\":\"two  words\",\"n\":null}");
	assert_reads(
	    "{ s = \"\"\"a\\\r\nb\"\"\"\", l = [1e+3,\r\n2,] }", "{\"s\":\"a\\\\\\nb\\\"\",\"l\":[1e+3,2]}");
	assert_reads("# note\ra = 1\rb = 2", "{\"a\":1,\"b\":2}");
	assert_reads("a->b = 1, \"c->d\" = 2, a { e = 3 }", "{\"a\":{\"b\":1,\"e\":3},\"c->d\":2}");
}

static void test_only_the_roots_plugins_may_repeat(void **state UNUSED)
{
	assert_reads("sink { X { a = 1 }, X { b = 2 } }", "{\"sink\":{\"X\":{\"a\":1},\"X\":{\"b\":2}}}");
	assert_reads("sink { X {} }, sink { Y {} }", "{\"sink\":{\"Y\":{}}}");
	assert_reads("r { sink { a = 1, a = 2 } }", "{\"r\":{\"sink\":{\"a\":2}}}");
}

static void test_references_look_forward_and_back(void **state UNUSED)
{
	assert_reads("a = ${o->x} y, o { x = 1, w = ${o->x} }", "{\"a\":\"1 y\",\"o\":{\"x\":1,\"w\":1}}");
	assert_reads("l = [1], l += 2, l = ${l} [3], k = 1, k = ${?unset}", "{\"l\":[1,2,3],\"k\":1}");
	assert_reads("b { x = 1, y = 2 }, c = ${b} { x = 3 }", "{\"b\":{\"x\":1,\"y\":2},\"c\":{\"x\":3,\"y\":2}}");
	assert_refuses("a = ${b}\nb = ${a}", "job.conf:2: ${a} depends on itself");
}

static void test_includes_merge_in_place(void **state UNUSED)
{
	char path[] = "/tmp/st-agent-include-XXXXXX";
	int fd = mkstemp(path);
	dprintf(fd, "x = 1, y = ${x}");
	close(fd);
	assert_reads(arena_printf(&arena, "o { include \"%s\"\nx = 2 }\ninclude \"none\"", path),
	    "{\"o\":{\"x\":2,\"y\":2}}");
	unlink(path);
	assert_refuses("\ninclude required(\"none\")", "job.conf:2: the required file");
	assert_refuses("include url(\"x\")", "only a file");
}

static void test_faults_name_the_line_and_no_value(void **state UNUSED)
{
	static const char *const wrong[] = { "\np = hush@up", "\np = \"hush", "\np = a,hush", "\np = \"hush\\d\"",
		"\np = [hush", "\np = a:hush" };
	for (size_t i = 0; i < COUNT(wrong); i++) {
		assert_refuses(wrong[i], "job.conf:2: ");
		assert_null(strstr(err.message, "hush"));
		assert_true(err.hint[0] != '\0');
	}
}

static void test_nesting_and_expansion_are_bounded(void **state UNUSED)
{
	const char *deep = "a = ", *doubling = "a0 = 0123456789";
	for (int i = 0; i < 300; i++)
		deep = arena_printf(&arena, "%s[", deep);
	for (int i = 1; i < 40; i++)
		doubling = arena_printf(&arena, "%s\na%d = ${a%d}${a%d}", doubling, i, i - 1, i - 1);
	assert_refuses(deep, "levels deep");
	assert_refuses(doubling, "expands to more than");
}

static struct job *read_job(const char *text, const char *variables)
{
	struct job *job = NEW(struct job);
	job->file = "job.conf";
	if (seatunnel_read(job, slice_of(text), &(struct job_arguments){ .variables = { &variables, 1 } }, &err))
		return job;
	job_free(job);
	return NULL;
}

#define FAKE(name) "FakeSource { schema { fields { n = int } }, plugin_output = " name " }\n"
#define COPY(from, to) "Copy { fields { m = n }, plugin_input = " from ", plugin_output = " to " }\n"
#define JOB(sources, steps, inputs) \
	"source {" sources "}\ntransform {" steps "}\nsink { Console { plugin_input = " inputs " } }"

static void test_names_join_plugins_into_paths(void **state UNUSED)
{
	struct job *job = read_job(JOB(FAKE("a") FAKE("b"), COPY("c", "d") COPY("a", "c"), "[d, a, b]"), "");
	assert_int_equal(job->paths.count, 3);
	assert_ptr_equal(job->paths.items[0].steps.items[0], job->steps.items[1]);
	assert_ptr_equal(job->paths.items[2].source, job->sources.items[1]);
	job_free(job);
	job = read_job(JOB(FAKE("a"), COPY("x", "y"), "z"), "");
	assert_int_equal(job->paths.items[0].steps.count, 1);
	job_free(job);
}

static void test_wrong_wiring_is_refused(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ JOB(FAKE("a") FAKE("a"), "", "a"), "already taken" },
		{ JOB(FAKE("a") FAKE("b"), "", "a"), "reaches no sink" },
		{ JOB(FAKE("a") FAKE("b"), "", "[a, b, c]"), "has the output \"c\"" },
		{ JOB(FAKE("a"), COPY("[a, c]", "b") COPY("b", "c"), "c"), "leads back" },
		{ "source { Oracle-CDC {} }", "job.conf:1: st-agent has no source \"Oracle-CDC\"" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_null(read_job(cases[i][0], ""));
		assert_says(cases[i][1]);
	}
}

static void test_variables_spare_table_placeholders(void **state UNUSED)
{
	struct job *job =
	    read_job("env { shade.identifier = base64 }\nsource {" FAKE(
	                 "a") "}\n"
	                      "sink { Console { auth = aHVzaA, jars = \"${x}/${y: d }/${z}/${table_name:t}\" } }",
	        "x=[1,2], y=");
	assert_string_equal(node_text(job->sinks.items[0]->section, "jars"), "[1,2]/d/${z}/${table_name:t}");
	assert_string_equal(node_text(job->sinks.items[0]->section, "auth"), "hush");
	job_free(job);
	assert_null(read_job("", "table_name=x"));
}

static void test_placeholders_render_once(void **state UNUSED)
{
	struct table *table = table_new("farm", NULL, "${database_name}");
	table_add_column(table, "a,b");
	const struct node *section = hocon_parse(&arena,
	    SLICE("t = \"${schema_name:s}.${table_name}${now}\", l = [\"${field_names}\"], k = \"${primary_key}\""),
	    "job.conf", NULL, &err);
	assert_string_equal(json_text(&arena, placeholder_render(section, table, NULL, &arena)),
	    "{\"t\":\"s.${database_name}${now}\",\"l\":[\"a,b\"],\"k\":\"${primary_key}\"}");
	assert_true(placeholder_require_resolved(section, "t", table, &err));
	assert_false(placeholder_require_resolved(section, "k", table, &err));
	table_unref(table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_values_keep_their_spelling_and_order),
		cmocka_unit_test(test_only_the_roots_plugins_may_repeat),
		cmocka_unit_test(test_references_look_forward_and_back),
		cmocka_unit_test(test_includes_merge_in_place),
		cmocka_unit_test(test_faults_name_the_line_and_no_value),
		cmocka_unit_test(test_nesting_and_expansion_are_bounded),
		cmocka_unit_test(test_names_join_plugins_into_paths),
		cmocka_unit_test(test_wrong_wiring_is_refused),
		cmocka_unit_test(test_variables_spare_table_placeholders),
		cmocka_unit_test(test_placeholders_render_once),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);
	arena_free(&arena);
	return failed;
}
