/* | flags:1 | events without checksums |, read by a stream that starts with no tables. */
#include "tests/fuzz/fuzz.h"

#include "cdc/mysql/stream.h"
#include "tests/fuzz/mysql_server.h"

static void next_batch(struct mysql_stream *stream, struct batch **batch)
{
	fuzz_read_batch(*batch);
	batch_free(*batch);
	*batch = batch_new();
	stream->transaction.first = 0;
}

static bool take(struct mysql_stream *stream, struct slice event, struct batch **batch)
{
	struct error err;
	char *exact = memcpy(xmalloc(event.len), event.ptr, event.len);
	int got = binlog_offer(&stream->binlog, (struct slice){ exact, event.len }, &err);
	while (got >= 0 && (got = binlog_peek(&stream->binlog, &err)) > 0) {
		enum progress progress = mysql_stream_step(stream, *batch, &err);
		if (progress == PROGRESS_FAILED)
			got = -1;
		else if (progress == PROGRESS_ENDS_BATCH)
			next_batch(stream, batch);
	}
	free(exact);
	return got == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct node no_parameters = { .kind = NODE_OBJECT };
	struct stream_home home = { .config.address.parameters = &no_parameters };
	if (size == 0)
		return 0;
	struct mysql_stream *stream = mysql_stream_new(&home, NULL);
	struct batch *batch = batch_new();
	pretend_server(&stream->binlog.server, &stream->catalog, data[0]);
	stream->binlog.access.address = &home.config.address;
	for (size_t at = 1, len; at + EVENT_HEADER_LEN <= size; at += len) {
		len = data[at + EVENT_SIZE_AT] | data[at + EVENT_SIZE_AT + 1] << 8;
		len = MIN(MAX(len, (size_t)EVENT_HEADER_LEN), size - at);
		if (!take(stream, (struct slice){ (const char *)data + at, len }, &batch))
			break;
	}
	fuzz_read_batch(batch);
	batch_free(batch);
	stream->stream.ops->close(&stream->stream);
	charsets_free(&home.charsets);
	map_free(&home.base_tables, NULL);
	lessons_free(&home.lessons);
	return 0;
}
