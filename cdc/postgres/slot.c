#include "cdc/postgres/slot.h"

#include "cdc/postgres/numbers.h"

#include <stdio.h>

#define START_OVER "Run \"st-agent resync JOB --all\" to copy every table again."

/* Names of slots hold only letters, digits and underscores. */
bool slot_read(struct sql *sql, const char *name, struct slot *slot, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	bool ok = sql_queryf(sql, &rows, &arena, err,
	    "SELECT active, (database, plugin) IS DISTINCT FROM (current_database(), 'pgoutput'::name),"
	    " wal_status = 'lost', confirmed_flush_lsn, restart_lsn FROM pg_replication_slots WHERE slot_name = "
	    "'%s'",
	    name);
	*slot = (struct slot){ 0 };
	if (ok && rows.count == 1)
		*slot = (struct slot){ true, cell_true(&rows, 0, 0), cell_true(&rows, 0, 1), cell_true(&rows, 0, 2),
			cell_lsn(&rows, 0, 3), cell_lsn(&rows, 0, 4) };
	arena_free(&arena);
	return ok;
}

/* From PostgreSQL 17 on, standbys can keep a copy of a failover slot. */
bool slot_create(struct sql *sql, const char *name, struct error *err)
{
	return sql_runf(sql, err, "SELECT pg_create_logical_replication_slot('%s', 'pgoutput'%s)", name,
	           sql->version >= 170000 ? ", failover => true" : "") ||
	    error_prefix(err, "cannot create replication slot \"%s\"", name);
}

bool slot_drop(struct sql *sql, const char *name, struct error *err)
{
	return sql_runf(sql, err, "SELECT pg_drop_replication_slot('%s')", name) ||
	    error_prefix(err, "cannot drop replication slot \"%s\"", name);
}

bool slot_is_usable(const struct slot *slot, const char *name, struct error *err)
{
	if (slot->foreign) {
		error_set(
		    err, ERROR_PERMANENT, "replication slot \"%s\" belongs to another database or plugin", name);
		return error_hint(err, "Give this job another \"slot.name\".");
	}
	if (slot->lost) {
		error_set(
		    err, ERROR_PERMANENT, "replication slot \"%s\" was invalidated, and changes are lost", name);
		error_detail(err, "The server removed log that the slot needed, as max_slot_wal_keep_size allows.");
		return error_hint(err, START_OVER);
	}
	return true;
}

bool history_read(struct sql *sql, struct history *history, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows rows;
	bool ok = sql_queryf(sql, &rows, &arena, err,
	    "SELECT system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8) FROM pg_control_system()");
	if (ok) {
		snprintf(history->system, sizeof history->system, "%s", sql_cell(&rows, 0, 0));
		history->timeline = (uint32_t)strtoul(sql_cell(&rows, 0, 1), NULL, 16);
	}
	arena_free(&arena);
	return ok;
}

/* Where `timeline` ends in the server's past; 0 if it is no part of it. Each line is "timeline\tend\treason". */
static bool find_timeline_end(struct sql *sql, const struct history *history, uint32_t timeline, uint64_t *end,
    struct arena *arena, struct error *err)
{
	struct sql_rows rows;
	*end = 0;
	if (timeline > history->timeline)
		return true;
	if (!sql_queryf(sql, &rows, arena, err, "TIMELINE_HISTORY %u", history->timeline))
		return false;
	char *rest = arena_strdup(arena, sql_cell(&rows, 0, 1));
	for (char *line; (line = strsep(&rest, "\n")) != NULL;)
		if (strtoul(strsep(&line, "\t"), NULL, 10) == timeline && !lsn_parse(strsep(&line, "\t"), end))
			*end = 0;
	return true;
}

static bool is_same_log(struct sql *sql, const struct position *from, const struct history *history,
    struct arena *arena, struct error *err)
{
	struct sql_rows rows;
	uint32_t timeline = from->note ? (uint32_t)strtoul(from->note, NULL, 10) : history->timeline;
	if (from->server != NULL && strcmp(from->server, history->system) != 0) {
		error_set(err, ERROR_PERMANENT, "the source is not the server that this job followed");
		error_detail(err, "Its system identifier is %s, and was %s.", history->system, from->server);
		return error_hint(err, "Point the job back at its server. Otherwise: " START_OVER);
	}
	if (!sql_queryf(sql, &rows, arena, err, "SELECT pg_current_wal_insert_lsn()"))
		return false;
	uint64_t end = cell_lsn(&rows, 0, 0);
	if (timeline != history->timeline && !find_timeline_end(sql, history, timeline, &end, arena, err))
		return false;
	if (position_lsn(from) <= end)
		return true;
	error_set(err, ERROR_PERMANENT, "the source has lost changes that were already mirrored");
	error_detail(err,
	    "The job stands at %s on timeline %u, where the server's log ends at %s. It was restored, or a standby "
	    "that lagged was promoted.",
	    from->text, timeline, LSN_TEXT(end));
	return error_hint(err, START_OVER);
}

bool slot_can_resume(
    struct sql *sql, const char *name, const struct position *from, struct history *history, struct error *err)
{
	struct arena arena = { 0 };
	struct slot slot;
	bool ok = history_read(sql, history, err) && is_same_log(sql, from, history, &arena, err) &&
	    slot_read(sql, name, &slot, err) && slot_is_usable(&slot, name, err);
	arena_free(&arena);
	if (!ok || (slot.exists && slot.confirmed <= position_lsn(from)))
		return ok;
	if (slot.exists) {
		error_set(err, ERROR_PERMANENT, "replication slot \"%s\" has moved past changes that the job needs",
		    name);
		error_detail(err,
		    "The job stands at %s, and the slot at %s. A target was restored, or someone else reads the "
		    "slot.",
		    from->text, LSN_TEXT(slot.confirmed));
	} else {
		error_set(err, ERROR_PERMANENT, "replication slot \"%s\" is gone, and with it the changes since %s",
		    name, from->text);
	}
	return error_hint(err, START_OVER);
}

void position_at(struct position *position, const struct history *history, uint64_t lsn, int64_t time_ms)
{
	position_free(position);
	*position = (struct position){ .text = xstrdup(LSN_TEXT(lsn)),
		.server = xstrdup(history->system),
		.note = xprintf("%u", history->timeline),
		.time_ms = time_ms };
}

uint64_t position_lsn(const struct position *position)
{
	uint64_t lsn;
	return lsn_parse(position->text, &lsn) ? lsn : 0;
}
