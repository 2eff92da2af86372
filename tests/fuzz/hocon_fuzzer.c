/* A job file. Whatever it includes is the same text again. */
#include "tests/fuzz/fuzz.h"

#include "agent/job/hocon.h"
#include "lib/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct arena arena = { 0 };
	struct error err;
	fuzz_file = (struct slice){ (const char *)data, size };
	const struct node *root = hocon_parse(&arena, fuzz_file, "job.conf", NULL, &err);
	if (root != NULL)
		json_text(&arena, root);
	arena_free(&arena);
	return 0;
}
