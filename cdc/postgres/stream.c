#include "cdc/postgres/stream.h"

#include "cdc/postgres/generated.h"
#include "cdc/postgres/publication.h"
#include "cdc/postgres/track.h"

enum {
	READ_MS = 1000,
	GLANCE_MS = 100,        /* how often a copy's reader, which nobody wakes, looks for a new poll */
	QUIET_MS = 2000,        /* with no word of new log */
	ADOPT_BYTES = 32 << 10, /* a message of this size joins the batch uncopied */
	COMPUTE_PATIENCE_MS = 120000,
};

struct pg_stream {
	struct stream stream;
	struct catalog *catalog;
	struct hindsight *hindsight;
	struct history history;
	struct transport transport;
	struct tracks tracks;
	struct task *watcher;
	struct sql *computer; /* of generated columns */
	VEC(struct track *) computing;

	uint64_t position; /* every transaction that commits before it has been decoded */
	uint64_t reported;
	uint64_t commit; /* of the last transaction begun */
	int64_t time_ms;
	int64_t stirred_ms; /* when the source last had more log */
	bool inside;        /* that transaction has not ended */
};

void hindsight_free(struct hindsight *hindsight)
{
	VEC_FOREACH (lost, &hindsight->lost)
		free(lost->reason);
	VEC_FREE(&hindsight->lost);
	*hindsight = (struct hindsight){ 0 };
}

/*
 * Rows cannot be taken back, so the agent must roll back and open the stream again. The lesson is tied to the
 * transaction, and holds for any stream that starts before it.
 */
static struct hindsight *start_over(struct pg_stream *stream, const struct track *track, struct error *err)
{
	if (stream->hindsight->commit != stream->commit)
		hindsight_free(stream->hindsight);
	stream->hindsight->commit = stream->commit;
	error_set(err, ERROR_AGAIN, "table \"%s\" changed inside a transaction", track->now->table->path);
	return stream->hindsight;
}

/* A copy's stream needs no second try: its event voids the table's copy, with whatever rows it got. */
static bool give_up(struct pg_stream *stream, struct track *track, const char *reason, struct error *err)
{
	tracks_lose(&stream->tracks, track, reason);
	if (stream->hindsight == NULL)
		return true;
	struct hindsight *hindsight = start_over(stream, track, err);
	VEC_PUSH(&hindsight->lost, (struct lost_table){ track->oid, xstrdup(track->lost) });
	return false;
}

/* DDL always brings a Relation message before the table's next row, except that which adds an enum label. */
static bool confirm_catalog(struct pg_stream *stream, size_t first, struct error *err)
{
	struct transport *transport = &stream->transport;
	struct oids oids = { 0 }, xids = { 0 };
	for (size_t i = first; i < transport->queue.count; i++) {
		const struct message *message = &transport->queue.items[i];
		bool listed = xids.count > 0 && xids.items[xids.count - 1] == message->xid;
		if (message->kind != 'R') {
			const struct track *track = stream->tracks.any_wording && !listed
			    ? tracks_find(&stream->tracks, message->oid)
			    : NULL;
			if (track == NULL || !track->has_wording)
				continue;
		}
		if (xid_is_visible(stream->catalog->snapshot, message->xid))
			continue;
		if (message->kind == 'R')
			VEC_PUSH(&oids, message->oid);
		if (!listed)
			VEC_PUSH(&xids, message->xid);
	}
	bool ok = xids.count == 0 || catalog_confirm(stream->catalog, &oids, &xids, err);
	VEC_FREE(&oids);
	VEC_FREE(&xids);
	return ok;
}

static bool has_news(const struct pg_stream *stream, uint64_t until)
{
	const struct tracks *tracks = &stream->tracks;
	return !stream->inside &&
	    (stream->position >= until || tracks->survey || (tracks->due != 0 && tracks->due <= stream->position));
}

/* DDL writes to the log, and the server tells a waiting reader of any new log. Until then a poll finds nothing. */
static bool await_messages(struct pg_stream *stream, int *waited, struct error *err)
{
	struct transport *transport = &stream->transport;
	uint64_t received = transport->received;
	bool quiet = stream->watcher != NULL && clock_ms() - stream->stirred_ms > QUIET_MS;
	if (stream->watcher != NULL)
		stream->catalog->log_is_quiet = quiet;
	int timeout_ms = stream->watcher != NULL ? READ_MS : GLANCE_MS;
	*waited += timeout_ms;
	bool ok = transport_fill(transport, timeout_ms, err);
	stream->catalog->log_is_quiet &= !quiet;
	if (transport->received != received || transport->queue.count > transport->head + 1) {
		stream->stirred_ms = clock_ms();
		condition_signal(&stream->catalog->stirred);
	}
	return ok;
}

static bool receive(struct pg_stream *stream, uint64_t until, struct error *err)
{
	struct transport *transport = &stream->transport;
	size_t had = transport->queue.count - transport->head;
	for (int waited = 0; waited < READ_MS;) {
		tracks_compare(&stream->tracks);
		bool hurry = has_news(stream, until);
		if (!(hurry ? transport_fill(transport, 0, err) : await_messages(stream, &waited, err)))
			return false;
		if (hurry || transport->whole > transport->head || transport_is_full(transport))
			break;
	}
	if (!confirm_catalog(stream, transport->head + had, err))
		return false;
	tracks_compare(&stream->tracks);
	return true;
}

static bool fail_malformed(struct error *err)
{
	return error_set(err, ERROR_PERMANENT, "the source sent a row that does not fit its Relation message");
}

static bool bind_layout(struct pg_stream *stream, struct track *track, struct error *err)
{
	if (track->layout == NULL && track->lost == NULL)
		return fail_malformed(err);
	if (track->lost == NULL &&
	    pg_binding_make(&track->binding, track->layout, track->now, track->next ? track->next : track->now))
		return true;
	return give_up(stream, track, "its rows lack a column that it has later in the same transaction", err);
}

static void note_computing(struct pg_stream *stream, struct track *track)
{
	VEC_FOREACH (listed, &stream->computing)
		if (*listed == track)
			return;
	VEC_PUSH(&stream->computing, track);
}

static bool decode_change(struct pg_stream *stream, struct message *message, struct batch *batch, struct error *err)
{
	struct track *track = tracks_find(&stream->tracks, message->oid);
	if (track == NULL)
		return true;
	if ((track->binding.table == NULL || track->lost != NULL) && !bind_layout(stream, track, err))
		return false;
	if (track->lost != NULL)
		return true;
	struct wire wire = message->body;
	size_t len = (size_t)(wire.end - wire.at);
	if (len >= ADOPT_BYTES) {
		arena_adopt(&batch->arena, message->memory, len);
		message->memory = NULL;
	} else {
		wire.at = arena_copy(&batch->arena, wire.at, len);
		wire.end = wire.at + len;
	}
	if (track->generates)
		note_computing(stream, track);
	switch (pgoutput_change(message->kind, wire, &track->binding, message->time_ms, batch)) {
	case DECODED: return true;
	case DECODED_UNKNOWN_LABEL: return give_up(stream, track, "an enum label was renamed", err);
	case DECODED_OTHER_KEY:
		return give_up(stream, track, "its key was changed between two changes of one transaction", err);
	default: return fail_malformed(err);
	}
}

static void decode_truncate(struct pg_stream *stream, const struct message *message, struct batch *batch)
{
	struct wire wire = message->body;
	for (wire_take(&wire, 5); wire.at < wire.end;) {
		const struct track *track = tracks_find(&stream->tracks, (uint32_t)wire_number(&wire, 4));
		if (track != NULL)
			VEC_PUSH(&batch->changes,
			    (struct change){
			        .table = track->now->table, .kind = CHANGE_TRUNCATE, .time_ms = message->time_ms });
	}
}

static void take_layout(struct pg_stream *stream, struct message *message)
{
	struct track *track = tracks_find(&stream->tracks, message->oid);
	if (track == NULL || track->lost != NULL)
		return;
	free(track->layout);
	track->layout = message->layout;
	track->layout_is_floor = true;
	message->layout = NULL;
	pg_binding_free(&track->binding);
}

static bool decode(
    struct pg_stream *stream, const struct segment *segment, uint64_t until, struct batch *batch, struct error *err)
{
	size_t first = batch->changes.count;
	stream->commit = segment->commit;
	stream->inside = true;
	for (struct message *message = segment->first; message < segment->end; message++) {
		if (message->kind == 'R') {
			take_layout(stream, message);
		} else if (message->kind == 'T') {
			decode_truncate(stream, message, batch);
		} else if (message->kind == 'C') {
			stream->inside = false;
			stream->position = MAX(stream->position, MIN(message->lsn, until));
			stream->time_ms = message->time_ms;
		} else if (message->kind != 'B' && !decode_change(stream, message, batch, err)) {
			return false;
		}
		transport_pop(&stream->transport);
	}
	batch_locate(batch, first, stream->history.system, segment->commit);
	return true;
}

static struct segment next_segment(const struct pg_stream *stream)
{
	const struct transport *transport = &stream->transport;
	struct message *first = &transport->queue.items[transport->head], *end = first;
	while (end < transport->queue.items + transport->queue.count && end++->kind != 'C')
		continue;
	struct segment segment = { first, end, stream->inside ? stream->commit : first->lsn, stream->inside,
		false };
	segment.ahead = stream->hindsight != NULL && stream->hindsight->changes_shape &&
	    stream->hindsight->commit == segment.commit;
	return segment;
}

/* Inside a transaction no event can go out. The first time, the next try moves every table ahead. */
static bool plan_rest(struct pg_stream *stream, const struct segment *segment, struct error *err)
{
	struct track *moving = tracks_plan(&stream->tracks, segment);
	tracks_finish_plan(&stream->tracks, segment, NULL);
	if (moving == NULL)
		return true;
	if (segment->ahead)
		return give_up(stream, moving, "it was altered in the middle of a large transaction", err);
	start_over(stream, moving, err)->changes_shape = true;
	return false;
}

/* False if events must go out before the transaction; they are in the batch if that was empty. */
static bool plan_start(struct pg_stream *stream, const struct segment *segment, struct batch *batch)
{
	struct tracks *tracks = &stream->tracks;
	bool moves = tracks_plan(tracks, segment) != NULL,
	     loses = tracks->due != 0 && tracks->due <= stream->position;
	tracks_finish_plan(tracks, segment, batch->changes.count == 0 && !loses ? batch : NULL);
	if (loses && batch->changes.count == 0)
		tracks_settle(tracks, stream->position, batch);
	return !moves && !loses;
}

/* Moves the position up to the next transaction. False if there is none to decode in this batch. */
static bool reach_transaction(struct pg_stream *stream, uint64_t until, struct batch *batch)
{
	struct transport *transport = &stream->transport;
	const struct message *next = NULL;
	while (next == NULL && transport->head < transport->queue.count) {
		next = &transport->queue.items[transport->head];
		stream->position = MAX(stream->position, MIN(next->lsn, until));
		if (next->kind != MESSAGE_KEEPALIVE || next->lsn > until)
			break;
		if (next->lsn >= stream->catalog->flushed)
			stream->time_ms = next->time_ms;
		transport_pop(transport);
		next = NULL;
	}
	if (stream->tracks.due != 0 && stream->tracks.due <= stream->position) {
		if (batch->changes.count == 0)
			tracks_settle(&stream->tracks, stream->position, batch);
		if (batch->changes.count > 0 || batch->events.count > 0)
			return false;
	}
	return next != NULL && next->lsn < until &&
	    (transport->whole > transport->head || (batch->changes.count == 0 && transport_is_full(transport)));
}

static bool decode_queue(struct pg_stream *stream, uint64_t until, struct batch *batch, struct error *err)
{
	const struct transport *transport = &stream->transport;
	while (
	    stream->inside ? transport->head < transport->queue.count : reach_transaction(stream, until, batch)) {
		struct segment segment = next_segment(stream);
		if (!stream->inside && !plan_start(stream, &segment, batch))
			break;
		if ((stream->inside && !plan_rest(stream, &segment, err)) ||
		    !decode(stream, &segment, until, batch, err))
			return false;
	}
	return true;
}

static void drop_changes(struct batch *batch, const struct table *table)
{
	size_t kept = 0;
	VEC_FOREACH (change, &batch->changes)
		if (change->table != table)
			batch->changes.items[kept++] = *change;
	batch->changes.count = kept;
}

/* The session keeps the user's search_path, on which a function in an expression may rely. */
static bool compute_generated(struct pg_stream *stream, struct batch *batch, struct error *err)
{
	if (stream->computing.count > 0 && stream->computer == NULL) {
		if ((stream->computer = postgres_connect(&stream->catalog->config->address, err)) == NULL)
			return false;
		postgres_set_patience(stream->computer, COMPUTE_PATIENCE_MS);
		if (!sql_run(stream->computer,
		        SLICE("SET default_transaction_read_only = on; SET jit = off; SET row_security = off"),
		        err))
			return false;
	}
	for (; stream->computing.count > 0; stream->computing.count--) {
		struct track *track = stream->computing.items[stream->computing.count - 1];
		if (generated_fill(
		        stream->computer, track->now, track->next ? track->next : track->now, batch, err))
			continue;
		if (err->class == ERROR_TRANSIENT || err->class == ERROR_CANCELLED ||
		    !give_up(stream, track, "a generated column could not be computed", err))
			return false;
		drop_changes(batch, track->now->table);
	}
	return true;
}

/* No position is reported before what is due there has been told. One byte into a commit is past it. */
static void report(struct pg_stream *stream, struct batch *batch)
{
	struct tracks *tracks = &stream->tracks;
	tracks_compare(tracks);
	batch->behind = stream->transport.behind || transport_is_full(&stream->transport);
	batch->open = stream->inside;
	if (batch->open)
		return;
	uint64_t told = tracks->due != 0 ? MIN(stream->position, tracks->due - 1) : stream->position;
	stream->reported = MAX(MAX(stream->reported, told), tracks->of_copy ? 0 : stream->commit + 1);
	position_at(&batch->end, &stream->history, stream->reported, stream->time_ms);
	batch->survey = tracks->survey;
	tracks->survey = false;
}

static bool stream_read(struct stream *base, struct batch *batch, const struct position *until, struct error *err)
{
	struct pg_stream *stream = container_of(base, struct pg_stream, stream);
	uint64_t limit = until ? position_lsn(until) : UINT64_MAX;
	if (!receive(stream, limit, err) || !decode_queue(stream, limit, batch, err) ||
	    !compute_generated(stream, batch, err))
		return false;
	report(stream, batch);
	return true;
}

static void stream_release(struct stream *base, const struct position *position)
{
	transport_release(&container_of(base, struct pg_stream, stream)->transport, position_lsn(position));
}

static void stream_close(struct stream *base)
{
	struct pg_stream *stream = container_of(base, struct pg_stream, stream);
	task_stop(&stream->watcher);
	transport_close(&stream->transport);
	sql_close(stream->computer);
	tracks_free(&stream->tracks);
	VEC_FREE(&stream->computing);
	free(stream);
}

/* A server that shuts down ends plain sessions first, and then waits for us, who may not be reading. */
static void watch(void *arg)
{
	struct pg_stream *stream = arg;
	struct error err;
	publication_watch(stream->catalog, &stream->transport, &err);
	if (err.class != ERROR_CANCELLED)
		transport_abort(&stream->transport, &err);
}

static void recall(struct pg_stream *stream)
{
	if (stream->position > stream->hindsight->commit)
		hindsight_free(stream->hindsight);
	VEC_FOREACH (lost, &stream->hindsight->lost) {
		struct track *track = tracks_find(&stream->tracks, lost->oid);
		if (track != NULL)
			tracks_lose(&stream->tracks, track, lost->reason);
	}
}

struct stream *pg_stream_open(const struct stream_start *start, struct error *err)
{
	static const struct stream_ops ops = { stream_read, stream_release, stream_close };
	struct pg_stream *stream = NEW(struct pg_stream);
	*stream = (struct pg_stream){
		.stream.ops = &ops,
		.catalog = start->catalog,
		.hindsight = start->hindsight,
		.history = start->history,
		.tracks = { .catalog = start->catalog, .of_copy = start->hindsight == NULL },
		.position = start->from,
		.reported = start->from,
		.time_ms = start->from_ms,
		.stirred_ms = clock_ms(),
	};
	if (!transport_start(&stream->transport, start->sql, start->slot, start->catalog->config->publication,
	        start->from, err) ||
	    !tracks_load(&stream->tracks, start->tables, err)) {
		stream_close(&stream->stream);
		return NULL;
	}
	for (size_t i = 0; start->all_lost != NULL && i < stream->tracks.count; i++)
		tracks_lose(&stream->tracks, &stream->tracks.items[i], start->all_lost);
	tracks_compare(&stream->tracks);
	if (stream->hindsight != NULL) {
		recall(stream);
		stream->watcher = task_start(watch, stream);
	}
	return &stream->stream;
}
