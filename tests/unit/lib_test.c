#include "tests/unit/unit.h"

#include "lib/encode.h"
#include "lib/json.h"
#include "lib/option.h"
#include "lib/task.h"

#include <unistd.h>

static void test_json_keeps_every_digit_and_line(void **state UNUSED)
{
	struct arena arena = { 0 };
	struct error err;
	struct node *root =
	    json_parse(&arena, SLICE("{\n\"n\": 123456789012345678901.50,\n\"s\": \"a\\n\"}"), "f", &err);
	assert_non_null(root);
	assert_int_equal(node_get(root, "s")->line, 3);
	assert_string_equal(json_text(&arena, root), "{\"n\":123456789012345678901.50,\"s\":\"a\\n\"}");
	arena_free(&arena);
}

static void test_wrong_choice_names_its_line_and_the_nearest(void **state UNUSED)
{
	static const char *const modes[] = { "BATCH", "STREAMING", NULL };
	static const struct option_spec specs[] = { { "job.mode", .type = OPTION_ENUM, .choices = modes }, { 0 } };
	struct arena arena = { 0 };
	struct error err;
	int mode;
	struct node *section = json_parse(&arena, SLICE("{\"job\":\n{\"mode\": \"streming\"}}"), "f", &err);
	assert_false(options_read(specs, section, &mode, &arena, &err));
	assert_string_equal(err.message, "f:2: option \"job.mode\": must be BATCH or STREAMING, not \"streming\"");
	assert_string_equal(err.hint, "Did you mean \"STREAMING\"?");
	arena_free(&arena);
}

static void test_integers_are_read_to_the_ends_of_their_range(void **state UNUSED)
{
	int64_t number;
	assert_true(parse_int(SLICE("-9223372036854775808"), &number) && number == INT64_MIN);
	assert_true(parse_int(SLICE("9223372036854775807"), &number) && number == INT64_MAX);
	assert_false(parse_int(SLICE("9223372036854775808"), &number));
	assert_false(parse_int(SLICE("-"), &number));
}

static void block_on_pipe(void *fds)
{
	char byte;
	assert_int_equal(read(((int *)fds)[0], &byte, 1), 0);
}

static void close_pipe(void *fds)
{
	close(((int *)fds)[1]);
}

static void offload_until_cancelled(void *outcome)
{
	int fds[2];
	assert_int_equal(pipe(fds), 0);
	assert_false(task_offload(block_on_pipe, close_pipe, fds, outcome));
	close(fds[0]);
}

static void start_and_stop_a_task(void *outcome)
{
	struct error err;
	struct task *task = task_start(offload_until_cancelled, outcome);
	assert_true(task_sleep(1, &err));
	task_stop(&task);
}

static void test_cancelling_interrupts_a_blocked_helper(void **state UNUSED)
{
	struct error outcome = { 0 };
	task_run_loop(start_and_stop_a_task, &outcome);
	assert_int_equal(outcome.class, ERROR_CANCELLED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_json_keeps_every_digit_and_line),
		cmocka_unit_test(test_wrong_choice_names_its_line_and_the_nearest),
		cmocka_unit_test(test_integers_are_read_to_the_ends_of_their_range),
		cmocka_unit_test(test_cancelling_interrupts_a_blocked_helper),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
