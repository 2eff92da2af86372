#include "cdc/mysql/binlog.h"

#include "cdc/mysql/check.h"
#include "cdc/mysql/intake.h"
#include "lib/log.h"
#include "lib/task.h"

#include <inttypes.h>
#include <stdio.h>

enum { HEARTBEAT_MS = 500, SILENCE_S = 20 };

static const char start_over[] =
    "Point the job at the server that it followed, or at a replica that has all of its "
    "transactions. Or else run \"st-agent resync JOB --all\".";

static bool not_this_history(const struct binlog *binlog, const char *why, struct error *err)
{
	const struct place *place = &binlog->place;
	error_set(
	    err, ERROR_PERMANENT, "the source is a different server, or its log was reset or restored: %s", why);
	error_detail(err, "The job stands at %s:%" PRIu64 " of server %s, and this is server %s.", place->file,
	    place->at.offset, place->server[0] ? place->server : "unknown", binlog->server.name);
	return error_hint(err, "%s", start_over);
}

static bool was_purged(const struct binlog *binlog, const char *oldest, struct error *err)
{
	error_set(err, ERROR_PERMANENT, "cannot resume: the binary log \"%s\" was purged", binlog->place.file);
	error_detail(err, "The oldest binary log on the source is \"%s\".", oldest);
	return error_hint(err, "Run \"st-agent resync JOB --all\", and raise binlog_expire_logs_seconds.");
}

/* Reading by file is exact and starts at once. By GTID, the server searches, but it may be any in the history. */
static bool choose_way(struct binlog *binlog, const struct sql_rows *files, bool *by_gtid, struct error *err)
{
	const struct place *place = &binlog->place, *end = &binlog->end_at_open;
	bool same_server = strcmp(place->server, binlog->server.name) == 0, listed = false;
	bool has_gtids = place->has_gtids && end->has_gtids;
	for (size_t i = 0; i < files->count; i++) {
		if (!same_server || strcmp(sql_cell(files, i, 0), place->file) != 0)
			continue;
		listed = true;
		if (strtoull(sql_cell(files, i, 1), NULL, 10) < place->at.offset)
			return not_this_history(binlog, "its log ends before the job's position", err);
	}
	*by_gtid = !listed;
	if (listed && (!has_gtids || binlog->server.engine == ENGINE_MARIADB))
		return true;
	if (has_gtids && !gtid_set_includes(&end->gtids, &place->gtids))
		return not_this_history(binlog, "it lacks transactions that the job has applied", err);
	if (listed || (has_gtids && (place->gtids.members.count > 0 || !place->server[0])))
		return true;
	if (!same_server)
		return not_this_history(binlog, "there are no GTIDs by which to follow it", err);
	if (coordinate_before(end->at, place->at))
		return not_this_history(binlog, "its log ends before the job's position", err);
	return was_purged(binlog, sql_cell(files, 0, 0), err);
}

static bool start_intake(struct binlog *binlog, struct sql *sql, bool by_gtid, struct error *err)
{
	struct place *place = &binlog->place;
	struct dump_request request = { .offset = FIRST_EVENT_OFFSET, .server_id = binlog->access.server_id };
	struct buf settings = { 0 }, gtids = { 0 };
	buf_printf(&settings,
	    "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = "
	    "4, "
	    "@master_heartbeat_period = %d000000, @source_heartbeat_period = %d000000",
	    HEARTBEAT_MS, HEARTBEAT_MS);
	if (strcmp(place->server, binlog->server.name) == 0) {
		memcpy(binlog->known_file, place->file, sizeof place->file);
		binlog->known_born = place->file_born;
	}
	if (!by_gtid) {
		/* A request has 32 bits for the offset. Past them, the file is read from its start. */
		request.file = place->file;
		request.offset = place->at.offset <= UINT32_MAX ? (uint32_t)place->at.offset : FIRST_EVENT_OFFSET;
		binlog->resume = place->at;
	} else if (binlog->server.engine == ENGINE_MARIADB) {
		buf_text(&settings, ", @slave_connect_state = '");
		gtid_set_print(&settings, &place->gtids);
		buf_char(&settings, '\'');
	} else {
		gtid_set_encode(&gtids, &place->gtids);
		request.gtids = buf_slice(&gtids);
	}
	if (by_gtid && place->server[0] && strcmp(place->server, binlog->server.name) != 0)
		log_info("following another server by GTID was=%s now=%s", place->server, binlog->server.name);
	if (by_gtid)
		place->server[0] = '\0';
	bool ok = sql_run(sql, buf_slice(&settings), err);
	if (ok)
		binlog->intake = intake_start(sql, &request);
	buf_free(&settings);
	buf_free(&gtids);
	return ok;
}

static bool connect_at_place(struct binlog *binlog, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows files;
	struct sql *sql = server_connect(binlog->access.address, SILENCE_S, err);
	bool by_gtid = false;
	bool ok = sql != NULL && server_load(&binlog->server, sql, err) &&
	    check_settings_hold(&binlog->server, err) &&
	    server_head(&binlog->server, sql, false, &binlog->end_at_open, err) &&
	    server_log_files(sql, &files, &arena, err);
	if (ok && binlog->learns_gtids)
		memcpy(binlog->place.server, binlog->server.name, sizeof binlog->place.server);
	ok = ok && choose_way(binlog, &files, &by_gtid, err) && start_intake(binlog, sql, by_gtid, err);
	if (!ok)
		sql_close(sql);
	arena_free(&arena);
	return ok;
}

bool binlog_open(struct binlog *binlog, struct log_access access, const struct place *from, struct error *err)
{
	binlog->access = access;
	place_set(&binlog->place, from);
	return connect_at_place(binlog, err);
}

bool binlog_open_file(struct binlog *binlog, struct log_access access, const char *file, struct error *err)
{
	binlog->access = access;
	binlog->learns_gtids = true;
	if (!place_move(&binlog->place, slice_of(file), FIRST_EVENT_OFFSET))
		return error_set(err, ERROR_PERMANENT, "\"%s\" is no name of a binary log", file);
	return connect_at_place(binlog, err);
}

bool binlog_rewind(struct binlog *binlog, struct error *err)
{
	struct log_access access = binlog->access;
	struct place place = { 0 };
	place_set(&place, &binlog->place);
	binlog_close(binlog);
	bool ok = binlog_open(binlog, access, &place, err);
	place_free(&place);
	return ok;
}

void binlog_close(struct binlog *binlog)
{
	intake_stop(binlog->intake);
	payload_free(&binlog->payload);
	buf_free(&binlog->inflated);
	place_free(&binlog->place);
	place_free(&binlog->end_at_open);
	server_free(&binlog->server);
	*binlog = (struct binlog){ 0 };
}

bool binlog_is_behind(const struct binlog *binlog)
{
	return !binlog->idle && coordinate_before(binlog->place.at, binlog->end_at_open.at);
}

static bool damaged(const struct binlog *binlog, const char *what, struct error *err)
{
	error_set(err, ERROR_PERMANENT, "the binary log has %s (type %u) after %s:%" PRIu64, what,
	    binlog->event.type, binlog->place.file, binlog->place.at.offset);
	return error_hint(err, "Look at it with mysqlbinlog. To go on, run \"st-agent resync JOB --all\".");
}

bool query_starts_with(const struct query_event *query, const char *words)
{
	return query->text.len >= strlen(words) && memcmp(query->text.ptr, words, strlen(words)) == 0;
}

/* The server writes these statements itself, always in this form. */
static enum event_role role_of_query(struct binlog *binlog)
{
	const struct query_event *query = &binlog->query;
	bool starts_xa = query_starts_with(query, "XA START ");
	binlog->opening.prepares_xa |= starts_xa;
	binlog->opening.grouped |= starts_xa || slice_equal(query->text, SLICE("BEGIN"));
	bool ends = slice_equal(query->text, SLICE("COMMIT")) || slice_equal(query->text, SLICE("ROLLBACK"));
	return ends || !binlog->opening.grouped ? ROLE_CLOSING : ROLE_INSIDE;
}

static bool open_transaction(struct binlog *binlog, struct error *err)
{
	const struct place *place = &binlog->place;
	if (binlog->in_transaction || !opening_read(&binlog->opening, &binlog->event))
		return damaged(binlog, "a wrong start of a transaction", err);
	binlog->role = ROLE_OPENING;
	binlog->in_transaction = true;
	binlog->skipping =
	    coordinate_before((struct coordinate){ place->at.file, binlog->offset }, binlog->resume) ||
	    (place->has_gtids && binlog->opening.has_gtid && !binlog->opening.gtid.origin.is_domain &&
	        gtid_set_has(&place->gtids, &binlog->opening.gtid));
	return true;
}

static bool take_inside(struct binlog *binlog, struct error *err)
{
	const struct log_event *event = &binlog->event;
	binlog->role = ROLE_INSIDE;
	if (event->type == EVENT_XID || event->type == EVENT_XA_PREPARE ||
	    (event->type == EVENT_INCIDENT && !binlog->opening.grouped)) {
		binlog->role = ROLE_CLOSING;
	} else if (event_is_query(event)) {
		if (!query_event_read(&binlog->query, event, &binlog->inflated))
			return damaged(binlog, "a damaged statement", err);
		binlog->role = role_of_query(binlog);
	} else if (event->type == EVENT_TRANSACTION_PAYLOAD) {
		if (binlog->in_payload || !payload_open(&binlog->payload, event->body))
			return damaged(binlog, "a transaction that is compressed in an unknown way", err);
		binlog->in_payload = true;
	} else if (event->type == EVENT_ROTATE || event->type == EVENT_FORMAT_DESCRIPTION) {
		return damaged(binlog, "a transaction with no end", err);
	}
	return true;
}

static bool take_description(struct binlog *binlog, struct error *err)
{
	struct place *place = &binlog->place;
	if (binlog->known_born != 0 && binlog->known_born != binlog->event.time &&
	    strcmp(binlog->known_file, place->file) == 0)
		return not_this_history(binlog, "its log file is another of the same name", err);
	place->file_born = binlog->event.time;
	return true;
}

static bool take_rotate(struct binlog *binlog, struct error *err)
{
	struct wire wire = wire_of(binlog->event.body);
	binlog->offset = wire_uint(&wire, 8);
	struct coordinate before = binlog->place.at;
	if (!place_move(&binlog->place, wire_rest(&wire), binlog->offset))
		return damaged(binlog, "a wrong name for its next file", err);
	if (coordinate_before(binlog->place.at, binlog->resume))
		binlog->place.at = before;
	return true;
}

static bool learn_gtids(struct binlog *binlog, struct error *err)
{
	struct place *place = &binlog->place;
	if (!binlog->learns_gtids)
		return true;
	binlog->learns_gtids = false;
	place->has_gtids = binlog->server.has_gtids;
	return (binlog->event.type == EVENT_GTID_LIST ? gtid_list_decode : gtid_set_decode)(
	           &place->gtids, binlog->event.body) ||
	    damaged(binlog, "a damaged GTID set", err);
}

static bool take_between(struct binlog *binlog, struct error *err)
{
	const struct log_event *event = &binlog->event;
	binlog->role = ROLE_NONE;
	switch (event->type) {
	case EVENT_ROTATE: return take_rotate(binlog, err);
	case EVENT_FORMAT_DESCRIPTION: return take_description(binlog, err);
	case EVENT_PREVIOUS_GTIDS:
	case EVENT_GTID_LIST: return learn_gtids(binlog, err);
	case EVENT_INCIDENT: return true;
	default:
		return (event_is_inert(event) && event->type != EVENT_XID) || damaged(binlog, "a stray event", err);
	}
}

/* An event gives the low 32 bits of its end, or 0. What the server leaves out is in the difference. */
static void count_bytes(struct binlog *binlog)
{
	const struct log_event *event = &binlog->event;
	uint32_t distance = event->end_offset - (uint32_t)binlog->offset;
	if (event->end_offset == 0)
		binlog->offset += binlog->in_transaction && event->type != EVENT_HEARTBEAT ? event->size : 0;
	else if (distance <= INT32_MAX || event->end_offset > binlog->offset)
		binlog->offset += distance;
}

static bool take_event(struct binlog *binlog, struct slice bytes, bool from_file, struct error *err)
{
	struct log_event *event = &binlog->event;
	uint64_t offset = binlog->offset;
	bool ok;
	if (!event_read(event, bytes))
		return damaged(binlog, "a damaged event", err);
	if (event_is_opening(event))
		ok = open_transaction(binlog, err);
	else
		ok = binlog->in_transaction ? take_inside(binlog, err) : take_between(binlog, err);
	if (from_file && event->type != EVENT_ROTATE)
		count_bytes(binlog);
	/* A heartbeat that moves stands for transactions that were skipped. */
	binlog->idle = event->type == EVENT_HEARTBEAT && binlog->offset == offset && !binlog->in_transaction;
	return ok;
}

int binlog_offer(struct binlog *binlog, struct slice bytes, struct error *err)
{
	if (!take_event(binlog, bytes, !binlog->in_payload, err))
		return -1;
	binlog->peeked = !binlog->skipping && binlog->event.type != EVENT_TRANSACTION_PAYLOAD;
	if (!binlog->peeked)
		binlog_pass(binlog);
	return binlog->peeked;
}

int binlog_peek(struct binlog *binlog, struct error *err)
{
	while (!binlog->peeked) {
		struct slice bytes;
		int got = binlog->in_payload ? payload_next(&binlog->payload, &bytes) : 0;
		if (got < 0)
			return damaged(binlog, "a damaged compressed transaction", err), -1;
		binlog->in_payload = got > 0;
		if (got == 0 && (binlog->intake == NULL || !intake_next(binlog->intake, &bytes)))
			return 0;
		if (binlog_offer(binlog, bytes, err) < 0)
			return -1;
	}
	return 1;
}

static void close_transaction(struct binlog *binlog)
{
	struct place *place = &binlog->place;
	if (!binlog->skipping) {
		place->has_gtids &= binlog->opening.has_gtid;
		if (place->has_gtids)
			gtid_set_add(&place->gtids, &binlog->opening.gtid);
		place->time_ms = binlog->opening.time_ms;
	}
	binlog->in_transaction = binlog->skipping = false;
}

void binlog_pass(struct binlog *binlog)
{
	struct place *place = &binlog->place;
	binlog->peeked = false;
	if (binlog->role == ROLE_CLOSING)
		close_transaction(binlog);
	if (binlog->in_transaction)
		return;
	place->at.offset = MAX(place->at.offset, binlog->offset);
	if (binlog->idle)
		place->time_ms = clock_wall_ms();
	/* Once past all that the server might have skipped by GTID, the file alone is enough to resume. */
	if (place->server[0] == '\0' && binlog->event.type != EVENT_ROTATE && !binlog_is_behind(binlog))
		memcpy(place->server, binlog->server.name, sizeof place->server);
}

bool binlog_wait(struct binlog *binlog, int timeout_ms, struct error *err)
{
	if (binlog->idle && intake_is_bloated(binlog->intake))
		return binlog_rewind(binlog, err);
	return intake_wait(binlog->intake, timeout_ms, err);
}

bool binlog_await(struct binlog *binlog, struct error *err)
{
	int got;
	while ((got = binlog_peek(binlog, err)) == 0)
		if (!binlog_wait(binlog, FOREVER, err))
			return false;
	return got > 0;
}
