/* | flags:1 | statements, with a NUL between them |, each applied to the tables that the earlier ones made. */
#include "tests/fuzz/fuzz.h"

#include "tests/fuzz/mysql_server.h"

static void apply(struct mysql_catalog *catalog, const struct ddl_session *session, struct slice text)
{
	struct arena arena = { 0 };
	struct statement statement;
	char *exact = memcpy(xmalloc(text.len + !text.len), text.ptr, text.len);
	ddl_parse(&statement, (struct slice){ exact, text.len }, session, &arena);
	for (bool done = statement.kind < STATEMENT_CREATE; !done;) {
		struct batch *batch = batch_new();
		done = mysql_catalog_apply(catalog, &statement, session, false, batch);
		fuzz_read_batch(batch);
		batch_free(batch);
	}
	free(exact);
	arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct server server = { 0 };
	struct mysql_catalog catalog = { 0 };
	if (size == 0)
		return 0;
	pretend_server(&server, &catalog, data[0]);
	struct ddl_session session = { .server = &server,
		.database = "db",
		.sql_mode = data[0] & 8 ? ~UINT64_C(0) : MODE_STRICT,
		.shown = data[0] & 16,
		.old_timestamps = data[0] & 32,
		.zone_known = true };
	for (size_t at = 1, len; at < size; at += len + 1) {
		len = strnlen((const char *)data + at, size - at);
		apply(&catalog, &session, (struct slice){ (const char *)data + at, len });
	}
	mysql_catalog_free(&catalog);
	server_free(&server);
	return 0;
}
