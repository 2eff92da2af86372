/* Marks are rows of st_agent_marks, where the last for a key counts and an empty value is none. Ours start with ~.
 */
#include "sinks/clickhouse/house.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const char marks_table[] = "st_agent_marks", epoch_key[] = "~epoch";

static bool select_marks(struct house *h, const char *condition, struct error *err)
{
	return house_runf(&h->client, err,
	    "SELECT key, value FROM %s FINAL WHERE owner = %s AND %s FORMAT RowBinary", house_name(h, marks_table),
	    house_quoted(&h->scratch, h->owner, '\''), condition);
}

static void add_mark(struct house *h, struct buf *rows, const char *key, const char *value)
{
	house_add_string(rows, slice_of(h->owner));
	house_add_string(rows, slice_of(key));
	house_add_string(rows, slice_of(value ? value : ""));
}

/* One small INSERT is one part, and so atomic. */
static bool insert_marks(struct house *h, struct buf *rows, struct error *err)
{
	const char *table = house_name(h, marks_table);
	bool exists = h->marks_exist;
	if (!exists)
		add_mark(h, rows, epoch_key, h->epoch);
	h->marks_exist = (exists ||
	                     (house_runf(&h->client, err, "CREATE DATABASE IF NOT EXISTS %s",
	                          house_quoted(&h->scratch, h->database, '`')) &&
	                         house_runf(&h->client, err,
	                             "CREATE TABLE IF NOT EXISTS %s (owner String, key String, value String) "
	                             "ENGINE = ReplacingMergeTree ORDER BY (owner, key)",
	                             table))) &&
	    house_send(&h->client, arena_printf(&h->scratch, "INSERT INTO %s FORMAT RowBinary", table),
	        buf_slice(rows), err);
	buf_free(rows);
	return h->marks_exist;
}

bool house_load_marks(struct destination *dest, bool claim, struct map *marks, struct error *err)
{
	struct house *h = house_of(dest);
	struct buf rows = { 0 };
	int64_t unique[] = { clock_wall_ms(), clock_ms(), getpid() };
	snprintf(h->epoch, sizeof h->epoch, "%016" PRIx64, hash_bytes(unique, sizeof unique, 0));
	h->has_marks = claim;
	if (!house_exists(h, marks_table, &h->marks_exist, err))
		return false;
	if (!h->marks_exist)
		return true;
	if (claim)
		add_mark(h, &rows, epoch_key, h->epoch);
	if ((claim && !insert_marks(h, &rows, err)) || !select_marks(h, "value != ''", err))
		return false;
	for (struct slice rest = buf_slice(&h->client.answer); rest.len > 0;) {
		const char *key = house_take_text(&rest, &h->scratch), *value = house_take_text(&rest, &h->scratch);
		if (key[0] != '~')
			free(map_put(marks, key, xstrdup(value)));
		else if (strcmp(key, epoch_key) != 0)
			map_put(&h->doubted, key, h);
	}
	return true;
}

bool house_check_claim(struct house *h, struct error *err)
{
	if (!h->has_marks || !h->marks_exist)
		return true;
	if (!select_marks(h, arena_printf(&h->scratch, "key = '%s' AND value = '%s'", epoch_key, h->epoch), err))
		return false;
	if (h->client.answer.len > 0)
		return true;
	error_set(
	    err, ERROR_PERMANENT, "another agent has taken over this job's marks in database \"%s\"", h->database);
	return error_hint(err, "Run one agent for each job, or give the other another job.name.");
}

bool house_store_marks(struct house *h, const struct mark *marks, size_t count, struct error *err)
{
	struct buf rows = { 0 };
	if (count == 0)
		return true;
	for (size_t i = 0; i < count; i++)
		add_mark(h, &rows, marks[i].key, marks[i].value);
	MAP_FOREACH (it, &h->settled)
		add_mark(h, &rows, it.key, NULL);
	map_free(&h->settled, NULL);
	return insert_marks(h, &rows, err);
}

bool house_forget(struct destination *dest, struct error *err)
{
	struct house *h = house_of(dest);
	struct buf rows = { 0 };
	if (!h->marks_exist)
		return true;
	MAP_FOREACH (it, &h->doubted)
		add_mark(h, &rows, it.key, NULL);
	add_mark(h, &rows, epoch_key, NULL);
	return insert_marks(h, &rows, err);
}

static const char *doubt_key(struct house *h, const struct house_table *t)
{
	return arena_printf(&h->scratch, "~doubt %s", t->config.table);
}

bool house_doubt(struct house *h, const struct house_table *t, struct error *err)
{
	struct buf rows = { 0 };
	if (!h->has_marks || map_put(&h->settled, doubt_key(h, t), h) != NULL)
		return true;
	add_mark(h, &rows, doubt_key(h, t), "1");
	return insert_marks(h, &rows, err);
}

bool house_is_doubted(struct house *h, const struct house_table *t)
{
	return map_count(&h->doubted) > 0 && map_get(&h->doubted, doubt_key(h, t)) != NULL;
}

void house_trust(struct house *h, const struct house_table *t)
{
	if (map_remove(&h->doubted, doubt_key(h, t)) != NULL)
		map_put(&h->settled, doubt_key(h, t), h);
}

bool house_lose(struct house *h, struct house_table *t, const char *reason, struct error *err)
{
	h->base.culprit = &t->base;
	h->base.lost = true;
	return error_set(err, ERROR_AGAIN, "%s", reason);
}
