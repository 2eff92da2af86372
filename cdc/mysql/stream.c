#include "cdc/mysql/stream.h"

#include "lib/task.h"

enum { MOST_WAIT_MS = 900, EVENTS_PER_TURN = 512, BUSY_EVENTS = 64 };

/* One call of read(). */
struct reading {
	struct mysql_stream *stream;
	struct batch *batch;
	struct place until;
	bool has_until, has_news;
	int64_t deadline;
	uint64_t events;
};

static bool is_open(const struct reading *reading)
{
	return reading->stream->binlog.in_transaction &&
	    transaction_has_changes(&reading->stream->transaction, reading->batch);
}

static bool has_stopped(const struct mysql_stream *stream)
{
	const struct mysql_config *config = &stream->home->config;
	return config->stopping == STOP_SPECIFIC && !stream->catalog.closed &&
	    !coordinate_before(stream->binlog.place.at, config->stop.at);
}

static bool must_go_on(const struct reading *reading)
{
	return coordinate_before(reading->stream->binlog.place.at, reading->stream->unsure_until);
}

static bool has_arrived(const struct reading *reading)
{
	return has_stopped(reading->stream) ||
	    (reading->has_until && place_contains(&reading->stream->binlog.place, &reading->until));
}

static bool is_full(const struct reading *reading)
{
	size_t limit = reading->stream->binlog.in_transaction ? BATCH_MAX_BYTES : BATCH_BYTES;
	return batch_size(reading->batch) >= limit && !must_go_on(reading);
}

/* With nothing more at hand. Returns false when the batch is to end, and sets `*ok`. */
static bool wait_for_more(struct reading *reading, bool *ok, struct error *err)
{
	struct binlog *binlog = &reading->stream->binlog;
	int64_t left = must_go_on(reading) ? MOST_WAIT_MS : reading->deadline - clock_ms();
	bool more_comes = binlog->in_transaction || binlog_is_behind(binlog) || must_go_on(reading);
	if (left <= 0 || (reading->has_news && !more_comes))
		return false;
	/* In a flood, a pause lets events gather, where a wait would wake for each. */
	*ok = (reading->events < BUSY_EVENTS || task_sleep(1, err)) && binlog_wait(binlog, (int)left, err);
	return *ok;
}

static bool fill(struct reading *reading, struct error *err)
{
	struct mysql_stream *stream = reading->stream;
	bool ok = true;
	for (bool at_boundary = !is_open(reading); !(at_boundary && has_arrived(reading));) {
		if (is_full(reading))
			return reading->batch->behind = true;
		int got = binlog_peek(&stream->binlog, err);
		if (got < 0 || (got == 0 && !wait_for_more(reading, &ok, err)))
			return got == 0 && ok;
		enum progress progress = got > 0 ? mysql_stream_step(stream, reading->batch, err) : PROGRESS_MADE;
		if (progress != PROGRESS_MADE)
			return progress == PROGRESS_ENDS_BATCH;
		at_boundary = !stream->binlog.in_transaction;
		reading->has_news |= got > 0 && at_boundary;
		if (got > 0 && ++reading->events % EVENTS_PER_TURN == 0) {
			if (!task_yield(err))
				return false;
			if (clock_ms() > reading->deadline && !must_go_on(reading))
				return reading->batch->behind = true;
		}
	}
	return true;
}

static bool stream_read(struct stream *base, struct batch *batch, const struct position *until, struct error *err)
{
	struct mysql_stream *stream = container_of(base, struct mysql_stream, stream);
	struct transaction *transaction = &stream->transaction;
	struct reading reading = {
		.stream = stream, .batch = batch, .has_until = until != NULL, .deadline = clock_ms() + MOST_WAIT_MS
	};
	bool ok = (until == NULL || place_load(&reading.until, until, err)) && fill(&reading, err);
	place_free(&reading.until);
	if (!ok)
		return false;
	batch->open = is_open(&reading);
	batch->last = !batch->open && has_stopped(stream);
	batch->behind = !batch->last && (batch->behind || binlog_is_behind(&stream->binlog));
	if (batch->open)
		transaction->sent += batch->changes.count - transaction->first;
	else
		place_save(&batch->end, &stream->binlog.place, databases_save(&stream->catalog.databases));
	transaction->first = 0;
	return true;
}

static void stream_close(struct stream *base)
{
	struct mysql_stream *stream = container_of(base, struct mysql_stream, stream);
	binlog_close(&stream->binlog);
	rows_free(&stream->decoder);
	mysql_catalog_free(&stream->catalog);
	transaction_free(&stream->transaction);
	lessons_free(&stream->own_lessons);
	xa_group_free(stream->replaying);
	xa_store_free(&stream->xa);
	buf_free(&stream->inflated);
	free(stream);
}

static enum overlap judge_overlap(void *arg, const struct table *table)
{
	struct mysql_stream *stream = arg;
	struct coordinate at = stream->binlog.place.at;
	struct window window = stream->windows.of_table(stream->windows.arg, table, at);
	if (coordinate_before(at, window.low))
		return COPY_HOLDS_IT;
	if (!coordinate_before(at, window.high))
		return COPY_LACKS_IT;
	if (coordinate_before(stream->unsure_until, window.high))
		stream->unsure_until = window.high;
	return COPY_MAY_HOLD_IT;
}

struct mysql_stream *mysql_stream_new(struct stream_home *home, const struct copy_windows *windows)
{
	static const struct stream_ops ops = { .read = stream_read, .close = stream_close };
	const struct mysql_config *config = &home->config;
	struct mysql_stream *stream = NEW(struct mysql_stream);
	stream->stream.ops = &ops;
	stream->home = home;
	stream->lessons = windows ? &stream->own_lessons : &home->lessons;
	stream->catalog.rules = mysql_config_rules(config, &stream->binlog.server);
	stream->catalog.closed = windows != NULL;
	stream->catalog.from_the_past =
	    !windows && config->startup != START_INITIAL && config->startup != START_SNAPSHOT;
	stream->decoder = (struct row_decoder){
		.catalog = &stream->catalog, .charsets = &home->charsets, .listed = &home->base_tables
	};
	if (windows != NULL) {
		stream->windows = *windows;
		stream->decoder.judge = judge_overlap;
		stream->decoder.judge_arg = stream;
	}
	return stream;
}

struct stream *mysql_stream_open(struct stream_home *home, const struct place *from, const char *databases,
    const struct tables *tables, const struct copy_windows *windows, struct error *err)
{
	const struct mysql_config *config = &home->config;
	struct mysql_stream *stream = mysql_stream_new(home, windows);
	databases_load(&stream->catalog.databases, databases);
	bool ok =
	    binlog_open(&stream->binlog, mysql_config_access(config, windows ? USE_COPY : USE_STREAM), from, err) &&
	    mysql_catalog_fill(&stream->catalog, tables, err);
	if (ok && windows != NULL && stream->binlog.place.server[0] == '\0')
		ok = error_set(
		    err, ERROR_AGAIN, "the log that the copy began in is no longer at the source's address");
	if (!ok) {
		stream_close(&stream->stream);
		return NULL;
	}
	if (stream->binlog.place.server[0] != '\0')
		lessons_forget(stream->lessons, from->at);
	/* Lessons go by coordinates, which mean nothing in another server's log. */
	if (strcmp(home->lessons_server, stream->binlog.server.name) != 0 && windows == NULL) {
		lessons_free(stream->lessons);
		memcpy(home->lessons_server, stream->binlog.server.name, sizeof home->lessons_server);
	}
	return &stream->stream;
}
