/*
 * A destination's connection and transaction. Statements are queued in a parcel, so that a small transaction
 * takes one round trip; a full parcel is sent by a task of its own while the next is filled.
 */
#include "lib/log.h"
#include "sinks/jdbc/jdbc.h"

#include <stdarg.h>
#include <stdio.h>

enum { PARCEL_BYTES = 512 << 10, DISTANT_PARCEL_BYTES = 4 << 20, COMPANY_BYTES = 32 << 10 };

/* A busy server is late now and then, and a distant one every time. To log in takes ten round trips or more. */
static bool measure_distance(struct jdbc_dest *dest, int64_t login_ms, struct error *err)
{
	enum { DISTANT_MS = 3 };
	int64_t began = clock_ms();
	if (dest->dialect->borrows || login_ms < 10 * DISTANT_MS)
		return true;
	bool ok = sql_run(dest->sql, SLICE("SELECT 1"), err);
	int64_t trip_ms = clock_ms() - began;
	dest->distant = trip_ms >= DISTANT_MS && login_ms >= 6 * trip_ms;
	return ok;
}

bool wire_connect(struct jdbc_dest *dest, bool create, struct error *err)
{
	int64_t began = clock_ms();
	if (!dest->dialect->connect(dest, create, err) ||
	    (dest->sql != NULL && !measure_distance(dest, clock_ms() - began, err)))
		return false;
	dest->parcel_bytes = MIN(dest->distant ? DISTANT_PARCEL_BYTES : PARCEL_BYTES, dest->max_packet / 4);
	return true;
}

struct destination *jdbc_open(struct sink_proto *base, const char *place, const char *owner, struct error *err)
{
	struct jdbc_dest *dest = NEW(struct jdbc_dest);
	dest->base.ops = &jdbc_sink_ops;
	dest->proto = container_of(base, struct jdbc_proto, base);
	dest->place = map_get(&dest->proto->places, place);
	assert(dest->place != NULL);
	dest->dialect = dest->place->dialect;
	dest->owner = xstrdup(owner);
	dest->filling = &dest->parcels[0];
	dest->flying = &dest->parcels[1];
	dest->max_packet = SIZE_MAX;
	dest->base.can_relay = dest->dialect->enlist != NULL;
	dest->base.can_defer = !dest->place->lacks_scratch;
	dest->base.deferral_saves_ns = dest->dialect->deferral_saves_ns;
	if (wire_connect(dest, false, err))
		return &dest->base;
	jdbc_close(&dest->base);
	return NULL;
}

static void parcel_free(struct parcel *parcel)
{
	buf_free(&parcel->text);
	buf_free(&parcel->data);
	VEC_FREE(&parcel->ends);
	VEC_FREE(&parcel->bindings);
	VEC_FREE(&parcel->parameters);
	arena_free(&parcel->arena);
}

static void parcel_empty(struct parcel *parcel)
{
	if (parcel->text.capacity + parcel->data.capacity > 4 * PARCEL_BYTES)
		parcel_free(parcel);
	arena_free(&parcel->arena);
	parcel->text.len = parcel->data.len = parcel->ends.count = parcel->bindings.count =
	    parcel->parameters.count = 0;
	parcel->sink = NULL;
	parcel->mixed = false;
}

void jdbc_close(struct destination *base)
{
	struct jdbc_dest *dest = jdbc_dest_of(base);
	task_stop(&dest->sender);
	sql_close(dest->sql);
	mysql_prepared_free(&dest->prepared);
	reshape_release(dest, false);
	backlog_clear(&dest->backlog);
	parcel_free(dest->filling);
	parcel_free(dest->flying);
	VEC_FOREACH (statement, &dest->after_commit)
		free(*statement);
	VEC_FREE(&dest->after_commit);
	map_free(&dest->spaces, NULL);
	map_free(&dest->linked, NULL);
	buf_free(&dest->scratch);
	free(dest->marks_table);
	free(dest->owner);
	free(dest);
}

bool wire_ready(struct jdbc_dest *dest, struct error *err)
{
	if (dest->sql == NULL && !wire_connect(dest, true, err))
		return false;
	return !dest->wants_claim || dest->epoch > 0 || marks_claim_first(dest, err);
}

bool wire_make_space(struct jdbc_dest *dest, const char *space, struct error *err)
{
	if (space == NULL || map_put(&dest->spaces, space, dest) != NULL)
		return true;
	return dest->dialect->make_space(dest, space, err);
}

bool wire_blame(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err)
{
	if (sink == NULL || err->class != ERROR_PERMANENT)
		return false;
	err->class = ERROR_TABLE;
	dest->base.culprit = &sink->base;
	return error_prefix(err, "cannot write to table \"%s\"", sink->base.target);
}

bool parcel_send_text(struct jdbc_dest *dest, struct parcel *parcel, struct error *err)
{
	return sql_run(dest->sql, buf_slice(&parcel->text), err);
}

static bool parcel_failed(struct jdbc_dest *dest, const struct parcel *parcel, struct error *err)
{
	if (err->class != ERROR_PERMANENT || marks_were_taken(dest, err))
		return false;
	dest->place->careful = parcel->mixed;
	if (!parcel->mixed)
		return wire_blame(dest, parcel->sink, err);
	err->class = ERROR_AGAIN;
	return false;
}

static void send_flying(void *arg)
{
	struct jdbc_dest *dest = arg;
	dest->send_failed = !dest->dialect->send(dest, dest->flying, &dest->send_error);
}

/* Waits until the connection is free. */
static bool land(struct jdbc_dest *dest, struct error *err)
{
	if (dest->sender == NULL)
		return dest->dialect->settle == NULL || dest->dialect->settle(dest, err);
	task_join(dest->sender);
	dest->sender = NULL;
	if (dest->send_failed) {
		*err = dest->send_error;
		return parcel_failed(dest, dest->flying, err);
	}
	parcel_empty(dest->flying);
	return true;
}

bool wire_launch(struct jdbc_dest *dest, struct error *err)
{
	if (!land(dest, err))
		return false;
	struct parcel *full = dest->filling;
	dest->filling = dest->flying;
	dest->flying = full;
	dest->sender = task_start(send_flying, dest);
	return task_yield(err);
}

bool wire_flush(struct jdbc_dest *dest, struct error *err)
{
	if (!land(dest, err))
		return false;
	if (dest->filling->text.len > 0 && !dest->dialect->send(dest, dest->filling, err))
		return parcel_failed(dest, dest->filling, err);
	parcel_empty(dest->filling);
	return true;
}

bool wire_pause(struct jdbc_dest *dest, struct error *err)
{
	if (dest->dialect->borrows)
		return wire_flush(dest, err);
	return dest->filling->text.len < COMPANY_BYTES || wire_launch(dest, err);
}

static void close_statement(struct jdbc_dest *dest)
{
	struct parcel *parcel = dest->filling;
	buf_char(&parcel->text, ';');
	if (dest->dialect->borrows)
		VEC_PUSH(&parcel->ends, parcel->text.len);
}

void wire_begin(struct jdbc_dest *dest)
{
	if (dest->in_transaction)
		return;
	dest->in_transaction = true;
	dest->serial++;
	buf_text(&dest->filling->text, dest->dialect->begin);
	close_statement(dest);
}

struct buf *statement_begin(struct jdbc_dest *dest, struct jdbc_sink *sink)
{
	struct parcel *parcel = dest->filling;
	wire_begin(dest);
	if (sink != NULL) {
		parcel->mixed |= parcel->sink != NULL && parcel->sink != sink;
		parcel->sink = sink;
	}
	dest->statement_start = parcel->text.len;
	return &parcel->text;
}

/* Strict mode refuses the empty member of an ENUM, though a lax one stores it. */
static void run_last_statement_lax(struct jdbc_dest *dest)
{
	static const char before[] =
	    "SET @st_agent_mode = @@sql_mode, sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES';";
	struct buf *text = &dest->filling->text;
	buf_reserve(text, sizeof before);
	char *start = text->ptr + dest->statement_start;
	memmove(start + sizeof before - 1, start, text->len - dest->statement_start);
	memcpy(start, before, sizeof before - 1);
	text->len += sizeof before - 1;
	buf_text(text, "SET sql_mode = @st_agent_mode;");
	dest->lax = false;
}

bool statement_end(struct jdbc_dest *dest, struct error *err)
{
	close_statement(dest);
	if (dest->lax)
		run_last_statement_lax(dest);
	return dest->filling->text.len < dest->parcel_bytes || wire_launch(dest, err);
}

bool wire_commit(struct jdbc_dest *dest, struct error *err)
{
	if (dest->in_transaction) {
		buf_text(&dest->filling->text, "COMMIT");
		close_statement(dest);
	}
	dest->in_transaction = false;
	if (!wire_flush(dest, err))
		return false;
	reshape_release(dest, true);
	while (dest->after_commit.count > 0) {
		char *statement = dest->after_commit.items[--dest->after_commit.count];
		struct error failure;
		if (!sql_run(dest->sql, slice_of(statement), &failure))
			log_warning("leftover table not dropped reason=\"%s\"", failure.message);
		free(statement);
	}
	return true;
}

static bool run_now(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const char *text, bool defines, struct error *err)
{
	bool commits = defines && dest->dialect->ddl_commits;
	if (!commits)
		wire_begin(dest);
	if (!wire_flush(dest, err))
		return false;
	dest->in_transaction &= !commits;
	return sql_run(dest->sql, slice_of(text), err) || wire_blame(dest, sink, err);
}

PRINTF(5, 0)
static bool run_formatted(struct jdbc_dest *dest, struct jdbc_sink *sink, bool defines, struct error *err,
    const char *format, va_list args)
{
	char *text;
	if (vasprintf(&text, format, args) < 0)
		abort();
	bool ok = run_now(dest, sink, text, defines, err);
	free(text);
	return ok;
}

bool wire_run(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	bool ok = run_formatted(dest, sink, false, err, format, args);
	va_end(args);
	return ok;
}

bool wire_define(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	bool ok = run_formatted(dest, sink, true, err, format, args);
	va_end(args);
	return ok;
}

bool wire_define_all(struct jdbc_dest *dest, struct jdbc_sink *sink, struct buf *statements, struct error *err)
{
	bool ok = statements->len == 0 || run_now(dest, sink, buf_string(statements), true, err);
	buf_free(statements);
	return ok;
}

bool wire_query(struct jdbc_dest *dest, struct jdbc_sink *sink, struct buf *statements, struct sql_rows *rows,
    struct arena *arena, struct error *err)
{
	*rows = (struct sql_rows){ 0 };
	bool ok = wire_flush(dest, err) &&
	    (dest->sql->ops->query(dest->sql, buf_slice(statements), rows, arena, err) ||
	        wire_blame(dest, sink, err));
	buf_free(statements);
	return ok;
}
