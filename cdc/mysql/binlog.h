/*
 * binlog: the server's log as transactions. It knows where each begins and ends, unpacks compressed ones, skips
 * those that the starting place contains, and keeps the place.
 */
#pragma once

#include "cdc/mysql/event.h"
#include "cdc/mysql/server.h"

/* How to reach a log. */
struct log_access {
	const struct sql_address *address;
	uint32_t server_id;
};

enum event_role {
	ROLE_NONE,    /* it stands between transactions, and may move the place */
	ROLE_OPENING, /* the first of a transaction */
	ROLE_INSIDE,
	ROLE_CLOSING, /* the last: a commit, a rollback, an XA PREPARE, or a statement that stands alone */
};

struct binlog {
	struct server server;
	struct place place; /* after the last whole transaction */
	bool idle;          /* the last event was a heartbeat at the log's end */

	/* Of the event that binlog_peek() gave. */
	struct log_event event;
	enum event_role role;
	struct query_event query; /* if it is one */

	/* Of its transaction. */
	bool in_transaction;
	struct opening opening;

	struct log_access access;
	struct intake *intake;
	struct place end_at_open;
	struct coordinate resume; /* what lies before it is skipped */
	uint64_t offset;          /* after the last event */
	int64_t known_born;
	char known_file[LOG_NAME_SIZE];
	bool peeked, skipping, in_payload, learns_gtids;
	struct payload payload;
	struct buf inflated;
};

/* `binlog` must be zero or closed. Fails if the log is gone, is another's, or cannot serve. */
bool binlog_open(struct binlog *binlog, struct log_access access, const struct place *from, struct error *err);
/* From the start of one of the server's files, with the GTIDs that the file says came before it. */
bool binlog_open_file(struct binlog *binlog, struct log_access access, const char *file, struct error *err);
/* Connects again, and goes back to the place. */
bool binlog_rewind(struct binlog *binlog, struct error *err);
void binlog_close(struct binlog *binlog);

/* Does not wait. 1 with an event, which stays until binlog_pass(); 0 if none has come; -1 on failure. */
int binlog_peek(struct binlog *binlog, struct error *err);
void binlog_pass(struct binlog *binlog);
/* After binlog_peek() has found nothing. */
bool binlog_wait(struct binlog *binlog, int timeout_ms, struct error *err);
/* binlog_peek() that waits until there is an event. */
bool binlog_await(struct binlog *binlog, struct error *err);
/* Is the place before where the log ended when it was opened? */
bool binlog_is_behind(const struct binlog *binlog);

/* Takes the next event's bytes from elsewhere than the server, as tests and fuzzers do. Same results as a peek. */
int binlog_offer(struct binlog *binlog, struct slice bytes, struct error *err);
bool query_starts_with(const struct query_event *query, const char *words);
