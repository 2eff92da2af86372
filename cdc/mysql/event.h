/* event: the layouts of the binary log's events, other than rows. Each reader takes bytes and needs no server. */
#pragma once

#include "cdc/mysql/gtid.h"

enum event_type {
	EVENT_QUERY = 2,
	EVENT_STOP = 3,
	EVENT_ROTATE = 4,
	EVENT_INTVAR = 5,
	EVENT_APPEND_BLOCK = 9,
	EVENT_DELETE_FILE = 11,
	EVENT_RAND = 13,
	EVENT_USER_VAR = 14,
	EVENT_FORMAT_DESCRIPTION = 15,
	EVENT_XID = 16,
	EVENT_BEGIN_LOAD = 17,
	EVENT_EXECUTE_LOAD = 18,
	EVENT_TABLE_MAP = 19,
	EVENT_WRITE_ROWS_V1 = 23, /* each of these is followed by its update and its delete */
	EVENT_INCIDENT = 26,
	EVENT_HEARTBEAT = 27,
	EVENT_IGNORABLE = 28,
	EVENT_ROWS_QUERY = 29,
	EVENT_WRITE_ROWS = 30,
	EVENT_GTID = 33,
	EVENT_ANONYMOUS_GTID = 34,
	EVENT_PREVIOUS_GTIDS = 35,
	EVENT_TRANSACTION_CONTEXT = 36,
	EVENT_VIEW_CHANGE = 37,
	EVENT_XA_PREPARE = 38,
	EVENT_PARTIAL_UPDATE_ROWS = 39,
	EVENT_TRANSACTION_PAYLOAD = 40,
	EVENT_TAGGED_GTID = 42,
	/* MariaDB's. */
	EVENT_ANNOTATE_ROWS = 160,
	EVENT_CHECKPOINT = 161,
	EVENT_DOMAIN_GTID = 162,
	EVENT_GTID_LIST = 163,
	EVENT_START_ENCRYPTION = 164,
	EVENT_COMPRESSED_QUERY = 165,
	EVENT_COMPRESSED_WRITE_ROWS_V1 = 166,
	EVENT_COMPRESSED_WRITE_ROWS = 169,
};

/* | time:4 | type:1 | server id:4 | size:4 | end offset:4 | flags:2 | */
enum { EVENT_HEADER_LEN = 19, EVENT_TYPE_AT = 4, EVENT_SIZE_AT = 9, EVENT_MAX_BYTES = 1 << 30 };
enum { EVENT_USES_TEMPORARY = 0x4, EVENT_MADE_UP = 0x20, EVENT_MAY_BE_IGNORED = 0x80 };

struct log_event {
	struct slice bytes, body;
	uint32_t time, size, end_offset;
	uint16_t flags;
	uint8_t type;
};

bool event_read(struct log_event *event, struct slice bytes);
/* Does it change no table, whatever it holds? */
bool event_is_inert(const struct log_event *event);

/* The event that opens a transaction. */
struct opening {
	struct gtid gtid;
	bool has_gtid;
	bool grouped; /* several events follow; on MySQL, a BEGIN says so instead */
	bool prepares_xa;
	int64_t time_ms;
};

bool event_is_opening(const struct log_event *event);
bool opening_read(struct opening *opening, const struct log_event *event);

/* A statement, and the session that ran it. */
struct query_event {
	struct slice text, database;
	struct slice zone; /* empty if the statement used none */
	uint64_t sql_mode;
	unsigned client_collation, server_collation, utf8mb4_collation; /* ids; 0 if not given */
	uint32_t microseconds;
	unsigned error;
	bool explicit_timestamps;
	bool undecided; /* the start or the rollback of MariaDB's ALTER in two phases */
};

bool event_is_query(const struct log_event *event);
/* The text of a compressed one lies in `room`. */
bool query_event_read(struct query_event *query, const struct log_event *event, struct buf *room);

/* MariaDB's | 0x80, wrapper:1 bit, length's bytes:3 bits | big-endian length | zlib |, into an emptied `out`. */
bool inflate_packed(struct buf *out, struct slice packed);

/* The events inside MySQL's compressed transaction, unpacked one at a time. Zero is ready for payload_open(). */
struct payload {
	struct ZSTD_DCtx_s *zstd;
	struct slice packed; /* borrowed: what is left of it */
	bool is_plain;
	struct buf unpacked;
	size_t taken;
};

bool payload_open(struct payload *payload, struct slice body);
/* 1 with an event that lasts until the next call, 0 at the end, and -1 if the payload is damaged. */
int payload_next(struct payload *payload, struct slice *bytes);
void payload_free(struct payload *payload);
