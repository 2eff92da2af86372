/* A document as MySQL logs it. The same bytes also serve as the edits of a partial update. */
#include "tests/fuzz/fuzz.h"

#include "cdc/mysql/binary_json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice bytes = { (const char *)data, size };
	struct buf out = { 0 };
	binary_json_print(&out, bytes);
	binary_json_patch(&out, SLICE("{\"a\": [1, 2.50, {\"b c\": \"\\\"\"}, []], \"long\": null}"), bytes);
	buf_free(&out);
	return 0;
}
