#include "cdc/mysql/event.h"

#include <libdeflate.h>
#include <zstd.h>

enum { DOMAIN_STANDALONE = 1, DOMAIN_PREPARES_XA = 64, START_ALTER = 2, COMMIT_ALTER = 4, ROLLBACK_ALTER = 8 };
enum { EXPLICIT_TIMESTAMPS_FLAG = 1 << 24, LOAD_FIELDS_LEN = 13, ZLIB_MAX_RATIO = 1040, UNPACK_STEP = 128 << 10 };

bool event_read(struct log_event *event, struct slice bytes)
{
	struct wire wire = wire_of(bytes);
	event->bytes = bytes;
	event->time = (uint32_t)wire_uint(&wire, 4);
	event->type = (uint8_t)wire_uint(&wire, 1);
	wire_bytes(&wire, 4);
	event->size = (uint32_t)wire_uint(&wire, 4);
	event->end_offset = (uint32_t)wire_uint(&wire, 4);
	event->flags = (uint16_t)wire_uint(&wire, 2);
	event->body = wire_rest(&wire);
	return !wire.bad;
}

bool event_is_inert(const struct log_event *event)
{
	static const uint8_t inert[] = { EVENT_XID, EVENT_STOP, EVENT_ROTATE, EVENT_INTVAR, EVENT_APPEND_BLOCK,
		EVENT_DELETE_FILE, EVENT_RAND, EVENT_USER_VAR, EVENT_FORMAT_DESCRIPTION, EVENT_BEGIN_LOAD,
		EVENT_HEARTBEAT, EVENT_IGNORABLE, EVENT_ROWS_QUERY, EVENT_PREVIOUS_GTIDS, EVENT_TRANSACTION_CONTEXT,
		EVENT_VIEW_CHANGE, EVENT_XA_PREPARE, EVENT_ANNOTATE_ROWS, EVENT_CHECKPOINT, EVENT_GTID_LIST,
		EVENT_START_ENCRYPTION };
	return memchr(inert, event->type, sizeof inert) != NULL || (event->flags & EVENT_MAY_BE_IGNORED);
}

bool event_is_opening(const struct log_event *event)
{
	return event->type == EVENT_GTID || event->type == EVENT_DOMAIN_GTID ||
	    event->type == EVENT_ANONYMOUS_GTID || event->type == EVENT_TAGGED_GTID;
}

/* The count of one bits at the low end of the first byte is the count of bytes that follow it. */
static uint64_t read_varint(struct wire *wire)
{
	uint64_t first = wire_uint(wire, 1);
	unsigned more = (unsigned)__builtin_ctzll(~first);
	return more == 8 ? wire_uint(wire, 8) : (wire_uint(wire, more) << 8 | first) >> (more + 1);
}

/* Varints: | version | size | last needed field |, and then each field's number and value. */
static void read_tagged(struct opening *opening, struct wire *wire)
{
	enum { UUID = 1, NUMBER = 2, TAG = 3, COMMIT_TIME = 6 };
	for (int i = 0; i < 3; i++)
		read_varint(wire);
	for (uint64_t field = 0; field < COMMIT_TIME && wire_left(wire) > 0;) {
		field = read_varint(wire);
		for (size_t i = 0; field == UUID && i < sizeof opening->gtid.origin.uuid; i++)
			opening->gtid.origin.uuid[i] = (uint8_t)read_varint(wire);
		uint64_t value = field == UUID ? 0 : read_varint(wire);
		struct slice tag = wire_bytes(wire, field == TAG ? value : 0);
		wire->bad |= tag.len > GTID_TAG_MAX;
		memcpy(opening->gtid.origin.tag, tag.ptr, MIN(tag.len, (size_t)GTID_TAG_MAX));
		if (field == NUMBER)
			opening->gtid.number = value >> 1; /* the low bit is a sign */
		else if (field == COMMIT_TIME)
			opening->time_ms = (int64_t)(value / 1000);
	}
}

/* | flags:1 | uuid:16 | number:8 | logical clock:17 | commit time in microseconds:55 bits, a flag:1 bit | */
static void read_untagged(struct opening *opening, struct wire *wire)
{
	wire_bytes(wire, 1);
	struct slice uuid = wire_bytes(wire, sizeof opening->gtid.origin.uuid);
	memcpy(opening->gtid.origin.uuid, uuid.ptr, uuid.len);
	opening->gtid.number = wire_uint(wire, 8);
	if (wire_left(wire) >= 17 + 7 && wire_bytes(wire, 17).len > 0)
		opening->time_ms = (int64_t)((wire_uint(wire, 7) & (((uint64_t)1 << 55) - 1)) / 1000);
}

/* | number:8 | domain:4 | flags:1 | */
static void read_domain(struct opening *opening, const struct log_event *event, struct wire *wire)
{
	struct wire server = wire_of((struct slice){ event->bytes.ptr + EVENT_TYPE_AT + 1, 4 });
	opening->gtid.server = (uint32_t)wire_uint(&server, 4);
	opening->gtid.number = wire_uint(wire, 8);
	opening->gtid.origin.domain = (uint32_t)wire_uint(wire, 4);
	opening->gtid.origin.is_domain = true;
	uint64_t flags = wire_uint(wire, 1);
	opening->grouped = !(flags & DOMAIN_STANDALONE);
	opening->prepares_xa = flags & DOMAIN_PREPARES_XA;
}

bool opening_read(struct opening *opening, const struct log_event *event)
{
	struct wire wire = wire_of(event->body);
	*opening =
	    (struct opening){ .has_gtid = event->type != EVENT_ANONYMOUS_GTID, .time_ms = event->time * 1000LL };
	if (event->type == EVENT_DOMAIN_GTID)
		read_domain(opening, event, &wire);
	else if (event->type == EVENT_TAGGED_GTID)
		read_tagged(opening, &wire);
	else
		read_untagged(opening, &wire);
	return !wire.bad && (!opening->has_gtid || opening->gtid.origin.is_domain || opening->gtid.number > 0);
}

bool event_is_query(const struct log_event *event)
{
	return event->type == EVENT_QUERY || event->type == EVENT_COMPRESSED_QUERY ||
	    event->type == EVENT_EXECUTE_LOAD;
}

static struct slice counted(struct wire *wire)
{
	return wire_bytes(wire, wire_uint(wire, 1));
}

static void skip_database_names(struct wire *wire)
{
	enum { TOO_MANY = 254 };
	for (uint64_t count = wire_uint(wire, 1); count > 0 && count != TOO_MANY; count--)
		wire_bytes(wire, strnlen((const char *)wire->at, wire_left(wire)) + 1);
}

/* Each has a code and then a length that only the code tells, so an unknown one ends the reading. */
static bool read_session_variable(struct query_event *query, struct wire *wire)
{
	static const uint8_t skipped_len[] = {
		[3] = 4, [7] = 2, [8] = 2, [9] = 8, [10] = 4, [17] = 8, [19] = 1, [20] = 1, [129] = 8
	};
	uint64_t code = wire_uint(wire, 1), phase;
	switch (code) {
	case 0: query->explicit_timestamps = wire_uint(wire, 4) & EXPLICIT_TIMESTAMPS_FLAG; return true;
	case 1: query->sql_mode = wire_uint(wire, 8); return true;
	case 4:
		query->client_collation = (unsigned)wire_uint(wire, 2);
		wire_bytes(wire, 2);
		query->server_collation = (unsigned)wire_uint(wire, 2);
		return true;
	case 5: query->zone = counted(wire); return true;
	case 6: counted(wire); return true;
	case 11: counted(wire), counted(wire); return true;
	case 12: skip_database_names(wire); return true;
	case 13:
	case 128: query->microseconds = (uint32_t)wire_uint(wire, 3); return true;
	case 16: query->explicit_timestamps = wire_uint(wire, 1); return true;
	case 18: query->utf8mb4_collation = (unsigned)wire_uint(wire, 2); return true;
	case 130:
		phase = wire_uint(wire, 1);
		query->undecided = phase & (START_ALTER | ROLLBACK_ALTER);
		wire_bytes(wire, phase & (COMMIT_ALTER | ROLLBACK_ALTER) ? 8 : 0);
		return true;
	case 131: wire_bytes(wire, 4 * wire_uint(wire, 1)); return true;
	default: return code < COUNT(skipped_len) && wire_bytes(wire, skipped_len[code]).len > 0;
	}
}

/* | thread:4 | seconds:4 | database's length:1 | error:2 | variables' length:2 | variables | database | 0 | text |
 */
bool query_event_read(struct query_event *query, const struct log_event *event, struct buf *room)
{
	struct wire wire = wire_of(event->body);
	*query = (struct query_event){ 0 };
	wire_bytes(&wire, 8);
	uint64_t database_len = wire_uint(&wire, 1);
	query->error = (unsigned)wire_uint(&wire, 2);
	uint64_t variables_len = wire_uint(&wire, 2);
	wire_bytes(&wire, event->type == EVENT_EXECUTE_LOAD ? LOAD_FIELDS_LEN : 0);
	struct wire variables = wire_of(wire_bytes(&wire, variables_len));
	while (wire_left(&variables) > 0 && read_session_variable(query, &variables))
		continue;
	query->database = wire_bytes(&wire, database_len);
	wire_bytes(&wire, 1);
	query->text = wire_rest(&wire);
	if (event->type == EVENT_COMPRESSED_QUERY) {
		wire.bad |= !inflate_packed(room, query->text);
		query->text = buf_slice(room);
	}
	return !wire.bad;
}

bool inflate_packed(struct buf *out, struct slice packed)
{
	enum { MARK = 0x80, NO_WRAPPER = 8, LENGTH_BYTES = 7 };
	struct wire wire = wire_of(packed);
	uint64_t head = wire_uint(&wire, 1), len = wire_big_endian(&wire, head & LENGTH_BYTES);
	out->len = 0;
	if (wire.bad || (head & 0xf0) != MARK || len > EVENT_MAX_BYTES || len > wire_left(&wire) * ZLIB_MAX_RATIO)
		return false;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool ok = inflater != NULL &&
	    (head & NO_WRAPPER ? libdeflate_deflate_decompress : libdeflate_zlib_decompress)(
	        inflater, wire.at, wire_left(&wire), buf_reserve(out, len), len, NULL) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(inflater);
	out->len = ok ? len : 0;
	return ok;
}

/* Packed integers: | type | length | value | ..., up to a type of 0; and then the events. */
bool payload_open(struct payload *payload, struct slice body)
{
	enum { COMPRESSION = 2, BY_ZSTD = 0, NOT_AT_ALL = 255 };
	struct wire wire = wire_of(body);
	uint64_t compression = BY_ZSTD;
	for (uint64_t type; (type = wire_packed(&wire)) != 0;) {
		struct wire value = wire_of(wire_bytes(&wire, wire_packed(&wire)));
		if (type == COMPRESSION)
			compression = wire_packed(&value);
	}
	if (payload->zstd == NULL && (payload->zstd = ZSTD_createDCtx()) == NULL)
		abort();
	ZSTD_DCtx_reset(payload->zstd, ZSTD_reset_session_only);
	payload->packed = wire_rest(&wire);
	payload->is_plain = compression == NOT_AT_ALL;
	payload->unpacked.len = payload->taken = 0;
	return !wire.bad && (compression == BY_ZSTD || payload->is_plain);
}

/* Drops what was taken and unpacks a step more. 1 if anything moved, 0 at the end, and -1 on damage. */
static int unpack_more(struct payload *payload)
{
	struct buf *unpacked = &payload->unpacked;
	if (payload->taken > 0)
		memmove(unpacked->ptr, unpacked->ptr + payload->taken, unpacked->len - payload->taken);
	unpacked->len -= payload->taken;
	payload->taken = 0;
	ZSTD_inBuffer in = { payload->packed.ptr, payload->packed.len, 0 };
	ZSTD_outBuffer out = { buf_reserve(unpacked, UNPACK_STEP), UNPACK_STEP, 0 };
	if (payload->is_plain) {
		in.pos = out.pos = MIN(in.size, out.size);
		memcpy(out.dst, in.src, in.pos);
	} else if (ZSTD_isError(ZSTD_decompressStream(payload->zstd, &out, &in))) {
		return -1;
	}
	payload->packed = (struct slice){ payload->packed.ptr + in.pos, in.size - in.pos };
	unpacked->len += out.pos;
	return in.pos > 0 || out.pos > 0;
}

int payload_next(struct payload *payload, struct slice *bytes)
{
	for (;;) {
		size_t have = payload->unpacked.len - payload->taken;
		if (have >= EVENT_HEADER_LEN) {
			const char *start = payload->unpacked.ptr + payload->taken;
			struct wire size = wire_of((struct slice){ start + EVENT_SIZE_AT, 4 });
			*bytes = (struct slice){ start, wire_uint(&size, 4) };
			if (bytes->len < EVENT_HEADER_LEN || bytes->len > EVENT_MAX_BYTES)
				return -1;
			if (bytes->len <= have) {
				payload->taken += bytes->len;
				return 1;
			}
		}
		int moved = unpack_more(payload);
		if (moved <= 0)
			return have > 0 ? -1 : moved;
	}
}

void payload_free(struct payload *payload)
{
	ZSTD_freeDCtx(payload->zstd);
	buf_free(&payload->unpacked);
	*payload = (struct payload){ 0 };
}
