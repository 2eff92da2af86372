/* transport: a replication connection, the messages that it has brought, and the feedback that keeps it open. */
#pragma once

#include "cdc/postgres/pgoutput.h"
#include "lib/task.h"

enum { MESSAGE_KEEPALIVE = 'k' }; /* the other kinds are pgoutput's: B, C, R, I, U, D and T */

struct message {
	char kind;
	uint32_t oid;  /* of R, I, U and D */
	uint32_t leaf; /* of a change that is the first to come from a partition since a Relation message */
	uint32_t xid;
	char *memory;
	struct wire body; /* after `oid` or, in T, after the kind */
	union {
		struct layout *layout; /* of R; whoever takes it sets this to NULL */
		uint64_t lsn;          /* of B, where its commit starts; of C, where it ends; of a keepalive */
	};
	int64_t time_ms;
};

struct transport {
	struct sql *sql;
	VEC(struct message) queue;
	size_t head;  /* the first message not yet taken */
	size_t whole; /* the queue up to here ends between two transactions */
	size_t bytes;
	size_t burst_bytes; /* read since the last wait */
	bool behind;        /* the last message was sent well after its commit */

	uint32_t xid, last_relation;
	int64_t commit_ms;
	bool in_transaction;
	uint64_t received, released;
	struct task *feeder;
	struct condition has_news;
	int64_t silence_ms;
	struct error *failure;
};

/* Takes over the connection either way. */
bool transport_start(struct transport *transport, struct sql *sql, const char *slot, const char *publication,
    uint64_t from, struct error *err);
/* Adds what has arrived, up to a batch's worth. If no whole transaction has, it waits up to `timeout_ms`. */
bool transport_fill(struct transport *transport, int timeout_ms, struct error *err);
bool transport_is_full(const struct transport *transport);
/* Frees the message at the head. */
void transport_pop(struct transport *transport);
void transport_release(struct transport *transport, uint64_t lsn);
/* From any task: has the server send a keepalive, which ends the wait of a fill. */
void transport_wake(struct transport *transport);
/* From any task: hangs up at once, and makes the next fill fail with `cause`. */
void transport_abort(struct transport *transport, const struct error *cause);
void transport_close(struct transport *transport);

/* Queues one message of the replication protocol, and takes over its memory. False if it is malformed. */
bool transport_accept(struct transport *transport, char *memory, size_t len);
