/*
 * The session's list of the source's tables. A server may have to open each table to describe it, which for
 * thousands takes seconds and empties its cache. So where it can, the source describes only those that do not
 * stream.
 */
#include "agent/pipeline/session.h"

static bool list(struct session *session, const struct map *known, struct error *err)
{
	struct source *source = session->source;
	listing_free(&session->listing);
	return source->ops->relist != NULL ? source->ops->relist(source, known, &session->listing, err)
	                                   : source->ops->describe(source, &session->listing, err);
}

bool listing_first(struct session *session, bool trusts_marks, struct error *err)
{
	struct map known = { 0 };
	bool ok =
	    (!trusts_marks || session->source->ops->relist == NULL || restore_peek_tables(session, &known, err)) &&
	    list(session, &known, err);
	map_free(&known, table_unref_item);
	return ok;
}

static bool is_settled(const struct feed *feed)
{
	return feed_is_whole(feed) && !feed->report->resync;
}

static bool has_counter(const struct table *table)
{
	for (size_t i = 0; i < table->column_count; i++)
		if (table->columns[i].counts)
			return true;
	return false;
}

bool listing_renew(struct session *session, bool with_counters, struct error *err)
{
	struct map known = { 0 };
	MAP_FOREACH (it, &session->mirror.feeds) {
		const struct feed *feed = it.value;
		if (is_settled(feed) && !(with_counters && has_counter(feed->table)))
			map_put(&known, it.key, table_ref(feed->table));
	}
	bool ok = list(session, &known, err);
	map_free(&known, table_unref_item);
	return ok;
}

bool listing_follow_stream(struct session *session)
{
	VEC_FOREACH (listed, &session->listing) {
		const struct feed *feed =
		    listed->assumed ? map_get(&session->mirror.feeds, listed->table->path) : NULL;
		if (listed->assumed && !is_settled(feed))
			return false;
		if (listed->assumed) {
			table_unref(listed->table);
			listed->table = table_ref(feed->table);
		}
	}
	return true;
}
