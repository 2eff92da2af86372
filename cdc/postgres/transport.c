#include "cdc/postgres/transport.h"

#include "lib/postgres.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

enum {
	FEEDBACK_MS = 950, /* so that its reply wakes an idle reader, before the reader's own timer does too */
	FEEDBACK_GAP_MS = 100,
	BEHIND_MS = 50,
	NAP_MS = 10,
	NEARBY_US = 2000,
	WINDOW_BYTES = 128 << 10,
	SILENCE_MS = 120000, /* a server that is busy decoding still answers within half its wal_sender_timeout */
	SLOT_WAIT_MS = 10000,
	SLOT_POLL_MS = 500,
	LEAVE_MS = 200,
	MESSAGE_OVERHEAD = 96, /* what a change takes in a batch beyond its text */
};

/*
 * | 'r' | written:8 | flushed:8 | applied:8 | time:8 | reply:1 |
 * A second message flushes nothing, which takes nothing back. The server then neither waits for our flush
 * when it shuts down, nor counts us as a synchronous standby.
 */
static void send_feedback(struct transport *transport, bool wants_reply)
{
	uint64_t released = htobe64(transport->released);
	uint64_t fields[] = { htobe64(MAX(transport->received, transport->released)), released, released,
		htobe64((uint64_t)(clock_wall_ms() - INT64_C(946684800000)) * 1000) };
	char message[2 + sizeof fields] = { 'r' };
	for (int round = transport->released == 0; round < 2 && transport->failure == NULL; round++) {
		memcpy(message + 1, fields, sizeof fields);
		message[sizeof message - 1] = (char)(round == 1 && wants_reply);
		postgres_copy_post(transport->sql, (struct slice){ message, sizeof message });
		fields[1] = fields[2] = 0;
	}
}

/* It asks for a reply only while someone reads, since replies that pile up would fill the socket. */
static void feed(void *arg)
{
	struct transport *transport = arg;
	struct error ended;
	for (uint64_t told = 0;
	     told != transport->released || condition_wait(&transport->has_news, FEEDBACK_MS, &ended);) {
		bool has_news = told != transport->released;
		send_feedback(transport, !has_news && transport->silence_ms > 0);
		told = transport->released;
		if (has_news && !task_sleep(FEEDBACK_GAP_MS, &ended))
			return;
	}
}

void transport_wake(struct transport *transport)
{
	send_feedback(transport, true);
}

void transport_release(struct transport *transport, uint64_t lsn)
{
	if (lsn <= transport->released)
		return;
	transport->released = lsn;
	condition_signal(&transport->has_news);
}

/*
 * While our window is closed, the server's many small messages join into a few packets, which halves its work.
 * A narrow window would starve a long link, though.
 */
static void narrow_window(int fd)
{
	struct tcp_info link;
	socklen_t size = sizeof link;
	if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &link, &size) == 0 && link.tcpi_rtt < NEARBY_US)
		setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ WINDOW_BYTES }, sizeof(int));
}

/*
 * The server's last process for this slot may need a moment to notice that we hung up. If its agent is paused or
 * cut off instead, the timeout frees the slot by the time that a standby takes over.
 */
bool transport_start(struct transport *transport, struct sql *sql, const char *slot, const char *publication,
    uint64_t from, struct error *err)
{
	struct arena arena = { 0 };
	const char *command = arena_printf(&arena,
	    "START_REPLICATION SLOT \"%s\" LOGICAL %s (proto_version '1', publication_names %s)", slot,
	    LSN_TEXT(from), sql_literal(&arena, ENGINE_POSTGRES, sql_name(&arena, ENGINE_POSTGRES, publication)));
	bool ok = sql_run(sql, SLICE("SET wal_sender_timeout = '8s'"), err);
	transport->sql = sql;
	narrow_window(postgres_socket(sql));
	for (int waited = 0, pause = 5; ok && !postgres_copy_begin(sql, slice_of(command), err);
	     waited += pause, pause = MIN(2 * pause, (int)SLOT_POLL_MS))
		ok = strcmp(sql->sqlstate, "55006") == 0 && waited < SLOT_WAIT_MS && task_sleep(pause, err);
	arena_free(&arena);
	if (ok)
		transport->feeder = task_start(feed, transport);
	return ok;
}

static size_t cost_of(const struct message *message)
{
	return (size_t)(message->body.end - message->body.at) + MESSAGE_OVERHEAD;
}

/* | 'k' | position:8 | time:8 | reply:1 |. Inside a transaction, the position says nothing new. */
static bool accept_keepalive(struct transport *transport, struct wire wire)
{
	struct message message = { .kind = MESSAGE_KEEPALIVE, .lsn = wire_number(&wire, 8) };
	message.time_ms = wire_time_ms(&wire);
	transport->received = MAX(transport->received, message.lsn);
	if (wire_number(&wire, 1))
		send_feedback(transport, false);
	if (wire.broken || transport->in_transaction)
		return !wire.broken;
	if (transport->queue.count > transport->head &&
	    transport->queue.items[transport->queue.count - 1].kind == MESSAGE_KEEPALIVE)
		transport->queue.count--;
	else
		transport->bytes += cost_of(&message);
	VEC_PUSH(&transport->queue, message);
	transport->whole = transport->queue.count;
	transport->behind = false;
	return true;
}

/* B is | commit:8 | time:8 | xid:4 |, and C is | flags:1 | commit:8 | end:8 | time:8 |. */
static bool read_header(struct transport *transport, struct message *message, struct wire *wire)
{
	uint32_t last_relation = transport->last_relation;
	transport->last_relation = 0;
	if (transport->in_transaction == (message->kind == 'B'))
		return false;
	switch (message->kind) {
	case 'B':
		message->lsn = wire_number(wire, 8);
		transport->commit_ms = wire_time_ms(wire);
		transport->xid = (uint32_t)wire_number(wire, 4);
		transport->in_transaction = true;
		break;
	case 'C':
		wire_take(wire, 9);
		message->lsn = wire_number(wire, 8);
		transport->in_transaction = false;
		break;
	case 'R':
		if ((message->layout = pgoutput_relation(*wire)) == NULL)
			return false;
		transport->last_relation = message->oid = message->layout->oid;
		break;
	case 'I':
	case 'U':
	case 'D':
		message->oid = (uint32_t)wire_number(wire, 4);
		message->leaf = last_relation != message->oid ? last_relation : 0;
		break;
	case 'T': break;
	default: return false;
	}
	message->xid = transport->xid;
	message->time_ms = transport->commit_ms;
	return !wire->broken;
}

/* | 'w' | start:8 | end:8 | time:8 | pgoutput's message |. Type and Origin messages tell us nothing. */
bool transport_accept(struct transport *transport, char *memory, size_t len)
{
	struct wire wire = { memory, memory + len, false };
	uint64_t envelope = wire_number(&wire, 1);
	if (envelope != 'w') {
		bool ok = envelope == 'k' && accept_keepalive(transport, wire);
		free(memory);
		return ok;
	}
	wire_take(&wire, 16);
	int64_t sent_ms = wire_time_ms(&wire);
	struct message message = { .kind = (char)wire_number(&wire, 1), .memory = memory };
	bool skipped = message.kind == 'Y' || message.kind == 'O';
	if (skipped || !read_header(transport, &message, &wire)) {
		free(memory);
		return skipped;
	}
	message.body = wire;
	VEC_PUSH(&transport->queue, message);
	transport->bytes += cost_of(&message);
	transport->behind = sent_ms - transport->commit_ms > BEHIND_MS;
	if (!transport->in_transaction)
		transport->whole = transport->queue.count;
	return true;
}

void transport_pop(struct transport *transport)
{
	struct message *message = &transport->queue.items[transport->head++];
	transport->bytes -= cost_of(message);
	if (message->kind == 'R')
		free(message->layout);
	free(message->memory);
}

bool transport_is_full(const struct transport *transport)
{
	return transport->bytes >= (transport->whole > transport->head ? BATCH_BYTES : BATCH_MAX_BYTES);
}

static void compact(struct transport *transport)
{
	size_t left = transport->queue.count - transport->head;
	if (transport->head < left || transport->head == 0)
		return;
	memmove(transport->queue.items, transport->queue.items + transport->head,
	    left * sizeof *transport->queue.items);
	transport->whole -= MIN(transport->whole, transport->head);
	transport->queue.count = left;
	transport->head = 0;
}

static bool fail(struct transport *transport, enum copy_read result, struct error *err)
{
	if (result == COPY_DATA)
		return error_set(
		    err, ERROR_PERMANENT, "the source sent a replication message that is not understood");
	if (result == COPY_NOTHING)
		return error_set(
		    err, ERROR_TRANSIENT, "the source has sent nothing for %d seconds", SILENCE_MS / 1000);
	if (result == COPY_ENDED)
		error_set(err, ERROR_TRANSIENT, "the source ended the replication stream");
	if (transport->failure != NULL && err->class != ERROR_CANCELLED)
		*err = *transport->failure;
	return false;
}

/*
 * The server makes a system call for each message, and a reader that wakes for each slows it down by half.
 * So when behind, let the socket fill, unless it was full just now and the server has more queued.
 */
bool transport_fill(struct transport *transport, int timeout_ms, struct error *err)
{
	int64_t deadline = clock_ms() + timeout_ms;
	compact(transport);
	for (bool napped = false; !transport_is_full(transport);) {
		struct slice data;
		enum copy_read result =
		    transport->failure ? COPY_FAILED : postgres_copy_read(transport->sql, &data, 0, err);
		if (result == COPY_DATA &&
		    transport_accept(transport, postgres_copy_keep(transport->sql), data.len)) {
			transport->silence_ms = 0;
			transport->burst_bytes += data.len;
			napped = false;
			continue;
		}
		if (result != COPY_NOTHING || transport->silence_ms > SILENCE_MS)
			return fail(transport, result, err);
		int64_t now = clock_ms();
		transport->behind &= !napped;
		if (now >= deadline || (transport->whole > transport->head && !transport->behind))
			return true;
		napped = transport->behind && transport->burst_bytes < WINDOW_BYTES / 4;
		transport->burst_bytes = 0;
		if (napped ? !task_sleep(NAP_MS, err)
		           : postgres_wait(transport->sql, EV_READ, (int)(deadline - now), err) < 0)
			return false;
		transport->silence_ms += clock_ms() - now;
	}
	return task_yield(err);
}

void transport_abort(struct transport *transport, const struct error *cause)
{
	if (transport->failure != NULL)
		return;
	send_feedback(transport, false);
	transport->failure = memcpy(xmalloc(sizeof *cause), cause, sizeof *cause);
	shutdown(postgres_socket(transport->sql), SHUT_RDWR);
}

void transport_close(struct transport *transport)
{
	if (transport->feeder != NULL && transport->failure == NULL) {
		task_stop(&transport->feeder);
		send_feedback(transport, false);
		postgres_copy_leave(transport->sql, LEAVE_MS);
	}
	task_stop(&transport->feeder);
	sql_close(transport->sql);
	while (transport->head < transport->queue.count)
		transport_pop(transport);
	VEC_FREE(&transport->queue);
	free(transport->failure);
}
