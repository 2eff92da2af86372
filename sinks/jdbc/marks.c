/*
 * st_agent_marks: a row for each mark of each owner, and one with an empty key that holds the owner's epoch.
 * A claim raises the epoch. A commit of marks sets it to NULL unless it is still the one claimed, which the
 * column refuses; so the test travels with COMMIT, and stops it.
 */
#include "sinks/jdbc/jdbc.h"

#include <inttypes.h>

#define MARKS "st_agent_marks"

static bool taken_over(const struct jdbc_dest *dest, struct error *err)
{
	error_set(err, dest->proto->settings->shared ? ERROR_TRANSIENT : ERROR_PERMANENT,
	    "another agent has taken this job over");
	error_detail(err, "It has claimed the marks of \"%s\" in " MARKS ".", dest->owner);
	return error_hint(err, "Run one agent for a job, or give two the same state store so that one stands by.");
}

bool marks_were_taken(const struct jdbc_dest *dest, struct error *err)
{
	return strstr(err->message, "claim_epoch") != NULL && strncmp(dest->sql->sqlstate, "23", 2) == 0 &&
	    !taken_over(dest, err);
}

static const char *owner_literal(const struct jdbc_dest *dest, struct arena *arena)
{
	return sql_literal(arena, dest->dialect->engine, dest->owner);
}

static bool read_epoch(
    struct jdbc_dest *dest, const char *table, int64_t *epoch, struct arena *arena, struct error *err)
{
	struct sql_rows rows;
	if (!sql_queryf(dest->sql, &rows, arena, err,
	        "SELECT claim_epoch FROM %s m WHERE owner = %s AND m.key = ''", table, owner_literal(dest, arena)))
		return false;
	*epoch = rows.count > 0 ? strtoll(sql_cell(&rows, 0, 0), NULL, 10) : 0;
	return true;
}

static const char *home_space(const struct jdbc_dest *dest)
{
	const struct place *place = dest->place;
	return dest->dialect == &mysql_dialect && place->url_database ? place->url_database : place->first_space;
}

/* Sets `marks_table` if the owner has marks in any space. */
static bool find_marks(struct jdbc_dest *dest, int64_t *epoch, struct arena *arena, struct error *err)
{
	struct sql_rows spaces;
	bool only_home = dest->dialect == &mysql_dialect && dest->place->url_database != NULL;
	*epoch = 0;
	if (!sql_queryf(dest->sql, &spaces, arena, err, "%s", dest->dialect->marks_search))
		return false;
	for (size_t i = 0; i < spaces.count && *epoch == 0; i++) {
		const char *space = sql_cell(&spaces, i, 0),
		           *table = name_qualified(dest->dialect, space, MARKS, arena);
		if (only_home && strcasecmp(space, home_space(dest)) != 0)
			continue;
		if (!read_epoch(dest, table, epoch, arena, err))
			return false;
		if (*epoch > 0) {
			free(dest->marks_table);
			dest->marks_table = xstrdup(table);
		}
	}
	return true;
}

static int64_t *last_claim(struct jdbc_dest *dest)
{
	if (dest->place->term != dest->proto->base.term)
		map_free(&dest->place->epochs, free);
	dest->place->term = dest->proto->base.term;
	if (map_get(&dest->place->epochs, dest->owner) == NULL)
		map_put(&dest->place->epochs, dest->owner, NEW(int64_t));
	return map_get(&dest->place->epochs, dest->owner);
}

/* A process that has been replaced must not take the job back, or two would take turns for ever. */
static bool claim(struct jdbc_dest *dest, int64_t found, struct arena *arena, struct error *err)
{
	int64_t *last = last_claim(dest);
	const char *owner = owner_literal(dest, arena);
	if (*last > 0 && found > *last && !dest->proto->settings->shared)
		return taken_over(dest, err);
	if (dest->dialect->evict != NULL && !(dest->dialect->evict(dest, err) && dest->dialect->enlist(dest, err)))
		return false;
	*last = found + 1; /* before it is sent, as the reply may be lost */
	bool ok = found == 0
	    ? sql_runf(dest->sql, err, "INSERT INTO %s VALUES (%s, '', '', 1)", dest->marks_table, owner)
	    : sql_runf(dest->sql, err,
	          "UPDATE %s AS m SET claim_epoch = %" PRId64
	          " WHERE owner = %s AND m.key = '' AND claim_epoch = %" PRId64,
	          dest->marks_table, found + 1, owner, found);
	/* The winner may well be a claim that a dead session of this job had already sent. */
	if (ok ? dest->sql->affected != 1 : strncmp(dest->sql->sqlstate, "23", 2) == 0)
		return error_set(err, ERROR_TRANSIENT, "the marks in " MARKS " changed while they were claimed");
	dest->epoch = ok ? found + 1 : 0;
	return ok;
}

static bool create_marks(struct jdbc_dest *dest, struct arena *arena, struct error *err)
{
	const char *table = name_qualified(dest->dialect, home_space(dest), MARKS, arena);
	struct sql_rows spaces;
	dest->marks_table = xstrdup(table);
	if (!wire_make_space(dest, home_space(dest), err))
		return false;
	/* IF NOT EXISTS needs the right to create, and on PostgreSQL fails for the loser of a race. */
	for (int tries = 0;; tries++) {
		if (!sql_queryf(dest->sql, &spaces, arena, err, "%s", dest->dialect->marks_search))
			return false;
		for (size_t i = 0; i < spaces.count; i++)
			if (text_equal(sql_cell(&spaces, i, 0), home_space(dest)))
				return true;
		if (sql_runf(
		        dest->sql, err, "CREATE TABLE IF NOT EXISTS %s %s", table, dest->dialect->marks_columns))
			return true;
		if (tries > 0 || err->class != ERROR_PERMANENT)
			return error_prefix(err, "cannot create %s", table);
	}
}

bool marks_claim_first(struct jdbc_dest *dest, struct error *err)
{
	struct arena arena = { 0 };
	bool ok = create_marks(dest, &arena, err) && claim(dest, 0, &arena, err);
	arena_free(&arena);
	return ok;
}

static bool read_marks(struct jdbc_dest *dest, struct map *marks, struct arena *arena, struct error *err)
{
	struct sql_rows rows;
	if (!sql_queryf(dest->sql, &rows, arena, err,
	        "SELECT m.key, m.value FROM %s m WHERE owner = %s AND m.key <> ''", dest->marks_table,
	        owner_literal(dest, arena)))
		return false;
	for (size_t i = 0; i < rows.count; i++)
		free(map_put(marks, sql_cell(&rows, i, 0), xstrdup(sql_cell(&rows, i, 1))));
	return true;
}

bool jdbc_load_marks(struct destination *base, bool claims, struct map *marks, struct error *err)
{
	struct jdbc_dest *dest = jdbc_dest_of(base);
	struct arena arena = { 0 };
	int64_t epoch = 0;
	dest->wants_claim |= claims;
	bool ok = dest->sql != NULL ? wire_flush(dest, err) : wire_connect(dest, false, err);
	ok = ok && (dest->sql == NULL || find_marks(dest, &epoch, &arena, err));
	if (ok && epoch > 0)
		ok = (!claims || claim(dest, epoch, &arena, err)) && read_marks(dest, marks, &arena, err);
	arena_free(&arena);
	return ok;
}

bool jdbc_find_fellow_mark(struct destination *base, const char *key, bool *found, struct error *err)
{
	struct jdbc_dest *dest = jdbc_dest_of(base);
	struct arena arena = { 0 };
	struct sql_rows owners = { 0 };
	bool ok = dest->marks_table == NULL ||
	    (wire_ready(dest, err) && wire_flush(dest, err) &&
	        sql_queryf(dest->sql, &owners, &arena, err,
	            "SELECT owner FROM %s m WHERE m.key = %s AND owner <> %s", dest->marks_table,
	            sql_literal(&arena, dest->dialect->engine, key), owner_literal(dest, &arena)));
	*found = false;
	for (size_t i = 0; ok && i < owners.count; i++)
		*found |= strncmp(sql_cell(&owners, i, 0), dest->owner, strcspn(dest->owner, "/") + 1) == 0;
	arena_free(&arena);
	return ok;
}

static void add_text(struct jdbc_dest *dest, const char *before, const char *text)
{
	static const struct jdbc_column column = { .form = FORM_TEXT };
	buf_text(&dest->filling->text, before);
	dest->dialect->add_value(dest, &column, value_of(text, strlen(text)));
}

static struct buf *begin_upsert(struct jdbc_dest *dest, const char *key, const char *value)
{
	struct buf *out = statement_begin(dest, NULL);
	buf_printf(out, "INSERT INTO %s VALUES ", dest->marks_table);
	add_text(dest, "(", dest->owner);
	add_text(dest, ", ", key);
	add_text(dest, ", ", value);
	buf_printf(out, ", %" PRId64 ") %s ", dest->epoch,
	    dest->dialect == &mysql_dialect ? "ON DUPLICATE KEY UPDATE"
	                                    : "ON CONFLICT (owner, \"key\") DO UPDATE SET");
	return out;
}

static bool queue_mark(struct jdbc_dest *dest, const struct mark *mark, struct error *err)
{
	if (mark->value != NULL) {
		buf_text(begin_upsert(dest, mark->key, mark->value),
		    dest->dialect == &mysql_dialect ? "value = VALUES(value)" : "value = excluded.value");
	} else {
		buf_printf(statement_begin(dest, NULL), "DELETE FROM %s", dest->marks_table);
		add_text(dest, " WHERE owner = ", dest->owner);
		add_text(dest, " AND " MARKS ".key = ", mark->key);
	}
	return statement_end(dest, err);
}

bool marks_share_claim(struct jdbc_dest *dest, struct error *err)
{
	if (dest->epoch > 0)
		return true;
	struct arena arena = { 0 };
	int64_t found = 0;
	bool ok = wire_ready(dest, err) && wire_flush(dest, err) && find_marks(dest, &found, &arena, err) &&
	    (found > 0 || error_set(err, ERROR_TRANSIENT, "the marks are gone from " MARKS)) &&
	    (!dest->base.is_second || dest->dialect->enlist(dest, err));
	dest->epoch = ok ? *last_claim(dest) : 0;
	arena_free(&arena);
	return ok;
}

static bool queue_marks(struct jdbc_dest *dest, const struct mark *marks, size_t count, struct error *err)
{
	bool ok = dest->wants_claim || marks_share_claim(dest, err);
	if (!ok || !wire_ready(dest, err) || (dest->place->careful && !wire_flush(dest, err)))
		return false;
	buf_printf(begin_upsert(dest, "", ""),
	    "claim_epoch = CASE WHEN " MARKS ".claim_epoch = %" PRId64 " THEN " MARKS ".claim_epoch END",
	    dest->epoch);
	ok = statement_end(dest, err);
	for (size_t i = 0; ok && i < count; i++)
		ok = queue_mark(dest, &marks[i], err);
	return ok;
}

bool jdbc_commit(struct destination *base, const struct mark *marks, size_t count, struct error *err)
{
	struct jdbc_dest *dest = jdbc_dest_of(base);
	return write_backlog(dest, err) && (count == 0 || queue_marks(dest, marks, count, err)) &&
	    wire_commit(dest, err);
}

bool jdbc_forget(struct destination *base, struct error *err)
{
	struct jdbc_dest *dest = jdbc_dest_of(base);
	struct arena arena = { 0 };
	bool ok = dest->marks_table == NULL ||
	    wire_run(
	        dest, NULL, err, "DELETE FROM %s WHERE owner = %s", dest->marks_table, owner_literal(dest, &arena));
	arena_free(&arena);
	for (struct jdbc_sink *sink = dest->proto->sinks; ok && dest->sql != NULL && sink != NULL;
	     sink = sink->next)
		if (sink->place == dest->place)
			ok = wire_define(dest, NULL, err, "DROP TABLE IF EXISTS %s",
			    name_qualified(dest->dialect, sink->space, name_of_helper(sink, "load"), &sink->arena));
	return ok && wire_commit(dest, err);
}
