#include "cdc/mysql/locate.h"

#include <inttypes.h>

/* Reads from the start of an open file up to the transaction that passes `limit` or is not older than `time_ms`. */
static bool read_up_to(
    struct binlog *binlog, struct coordinate limit, int64_t time_ms, struct place *place, struct error *err)
{
	while (binlog->learns_gtids || binlog->in_transaction ||
	    (binlog_is_behind(binlog) && coordinate_before(binlog->place.at, limit))) {
		if (!binlog_await(binlog, err))
			return false;
		struct coordinate after = { binlog->place.at.file, binlog->offset };
		if (binlog->in_transaction &&
		    (binlog->opening.time_ms >= time_ms || coordinate_before(limit, after)))
			break;
		binlog_pass(binlog);
	}
	place_set(place, &binlog->place);
	return true;
}

bool locate_offset(struct log_access access, struct place *place, struct error *err)
{
	struct binlog binlog = { 0 };
	bool ok = binlog_open_file(&binlog, access, place->file, err);
	if (ok && coordinate_before(binlog.end_at_open.at, place->at))
		ok = error_set(err, ERROR_PERMANENT, "the position %s:%" PRIu64 " is past the end of the log",
		    place->file, place->at.offset);
	ok = ok && read_up_to(&binlog, place->at, INT64_MAX, place, err);
	binlog_close(&binlog);
	return ok;
}

static bool open_and_date(struct binlog *binlog, struct log_access access, const char *file, struct error *err)
{
	binlog_close(binlog);
	if (!binlog_open_file(binlog, access, file, err))
		return false;
	while (binlog->place.file_born == 0 && binlog->learns_gtids) {
		if (!binlog_await(binlog, err))
			return false;
		binlog_pass(binlog);
	}
	return true;
}

bool locate_time(struct log_access access, struct sql *sql, int64_t time_ms, struct place *place, struct error *err)
{
	struct arena arena = { 0 };
	struct binlog binlog = { 0 };
	struct sql_rows files;
	bool ok = server_log_files(sql, &files, &arena, err);
	size_t low = 0, high = ok && time_ms > 0 ? files.count : 1;
	/* The last file that was begun before the time. A file's own time is rounded down to a second. */
	while (ok && high - low > 1) {
		size_t middle = (low + high) / 2;
		ok = open_and_date(&binlog, access, sql_cell(&files, middle, 0), err);
		*((binlog.place.file_born + 1) * 1000 <= time_ms ? &low : &high) = middle;
	}
	ok = ok && open_and_date(&binlog, access, sql_cell(&files, low, 0), err);
	/* MariaDB logs whole seconds, so the second that holds the time is taken in. */
	int64_t from_ms = binlog.server.engine == ENGINE_MARIADB ? time_ms - time_ms % 1000 : time_ms;
	ok = ok && read_up_to(&binlog, (struct coordinate){ UINT64_MAX, 0 }, from_ms, place, err);
	binlog_close(&binlog);
	arena_free(&arena);
	return ok;
}
