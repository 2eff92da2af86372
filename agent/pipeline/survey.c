/* The control task's round: compare the source's tables with the mirror, and copy what it lacks. */
#include "agent/pipeline/resume.h"

#include "lib/log.h"

/* A table that its source refuses is looked at again this often, or less on a large catalog. */
enum { LOOK_AGAIN_MS = 1000, LOOK_AGAIN_FACTOR = 50 };

struct survey {
	struct session *session;
	struct map listed; /* path -> struct listed_table */
	struct map wanted; /* path -> struct table */
	uint64_t serial;   /* the mirror's, from before the tables were listed */
};

static bool is_streaming(const struct session *session, const char *path)
{
	return feed_is_whole(map_get(&session->mirror.feeds, path));
}

static void want(struct survey *survey, const char *path, const char *reason)
{
	const struct listed_table *listed = map_get(&survey->listed, path);
	struct report *report = listed ? report_of(&survey->session->flow->reports, path) : NULL;
	if (listed == NULL || listed->problem != NULL || report->retry_at_ms > clock_ms() ||
	    map_get(&survey->wanted, path))
		return;
	if (report->reason == NULL)
		report->reason = xstrdup(reason);
	map_put(&survey->wanted, path, listed->table);
}

static void consider(struct survey *survey, const struct listed_table *listed)
{
	struct session *session = survey->session;
	struct report *report = report_of(&session->flow->reports, listed->table->path);
	struct error err;
	if (is_streaming(session, report->path) && !report->resync)
		return;
	struct feed *trial = feed_new(&session->mirror, listed->table, &err);
	bool goes_nowhere = trial != NULL && trial->lanes.count == 0;
	if (goes_nowhere)
		report_phase(report, PHASE_EXCLUDED);
	else if (trial == NULL || listed->problem != NULL)
		report_blocked(report, listed->problem ? listed->problem : &err);
	else
		want(survey, report->path, report->resync ? "an operator asked" : "first copy");
	report->resync &= trial != NULL && listed->problem == NULL;
	feed_free(trial);
}

/* The rows of one table cannot be told from the others' in a target that they share. */
static void want_feeders(struct survey *survey, const struct target *target)
{
	if (!outlet_keeps_history(target->outlet) && map_count(&target->feeders) > 1)
		MAP_FOREACH (it, &target->feeders)
			want(survey, it.key, "it shares its target with a table that is copied again");
}

static void want_fellow_feeders(struct survey *survey, const struct table *table)
{
	const struct feed *feed = map_get(&survey->session->mirror.feeds, table->path);
	if (feed == NULL)
		return;
	VEC_FOREACH (lane, &feed->lanes)
		want_feeders(survey, lane->target);
	VEC_FOREACH (target, &feed->stale)
		want_feeders(survey, *target);
}

static void want_cascade_partners(struct survey *survey, const struct table *child)
{
	static const char reason[] = "cascades join it to a table that is copied";
	for (size_t i = 0; i < child->foreign_key_count; i++) {
		const struct foreign_key *fk = &child->foreign_keys[i];
		const struct listed_table *parent = map_get(&survey->listed, fk->parent);
		if (parent == NULL || !passes_cascades(parent->table, fk))
			continue;
		if (map_get(&survey->wanted, child->path) && is_streaming(survey->session, fk->parent))
			want(survey, fk->parent, reason);
		if (map_get(&survey->wanted, fk->parent) && is_streaming(survey->session, child->path))
			want(survey, child->path, reason);
	}
}

static void choose(struct survey *survey)
{
	const struct listing *listing = &survey->session->listing;
	VEC_FOREACH (listed, listing)
		consider(survey, listed);
	for (size_t before = 0; before != map_count(&survey->wanted);) {
		before = map_count(&survey->wanted);
		VEC_FOREACH (listed, listing) {
			if (map_get(&survey->wanted, listed->table->path))
				want_fellow_feeders(survey, listed->table);
			want_cascade_partners(survey, listed->table);
		}
	}
}

static bool has_left(const struct survey *survey, const struct feed *feed)
{
	return feed->serial <= survey->serial && map_get(&survey->listed, feed->table->path) == NULL;
}

/* Tables that the job no longer matches, or that vanished while they waited for a copy. Their mirrors stay. */
static bool retire(struct survey *survey, struct error *err)
{
	struct session *session = survey->session;
	bool any = false;
	MAP_FOREACH (it, &session->flow->reports)
		if (!map_get(&survey->listed, it.key) && !map_get(&session->mirror.feeds, it.key) &&
		    ((struct report *)it.value)->phase != PHASE_DROPPED)
			report_phase(it.value, PHASE_DROPPED);
	MAP_FOREACH (it, &session->mirror.feeds)
		any |= has_left(survey, it.value);
	if (!any)
		return true;
	if (!pump_drain(session, false, err))
		return false;
	MAP_FOREACH (it, &session->mirror.feeds) {
		struct feed *feed = it.value;
		if (has_left(survey, feed)) {
			log_info("table no longer mirrored table=%s", it.key);
			report_phase(feed->report, PHASE_DROPPED);
			mirror_extract(&session->mirror, feed);
			feed_free(feed);
		}
	}
	return marks_commit_steps(session, &session->position, err) && pump_start(session, err);
}

static bool copy_wanted(struct survey *survey, struct error *err)
{
	struct tables wanted = { 0 };
	MAP_FOREACH (it, &survey->wanted)
		VEC_PUSH(&wanted, table_ref(it.value));
	bool ok = restore_new_outlets(survey->session, err) &&
	    resume_forget(survey->session, &survey->wanted, err) &&
	    (wanted.count == 0 || copy_tables(survey->session, &wanted, err));
	tables_free(&wanted);
	return ok;
}

/* What the listing says counts only once the stream has told all that happened before it was made. */
static bool survey_once(struct session *session, uint64_t serial, struct error *err)
{
	struct survey survey = { .session = session, .serial = serial };
	struct position head = { 0 };
	VEC_FOREACH (listed, &session->listing)
		map_put(&survey.listed, listed->table->path, listed);
	bool ok = session->source->ops->head(session->source, &head, err) && session_reach(session, &head, err) &&
	    retire(&survey, err);
	if (ok && listing_follow_stream(session)) {
		choose(&survey);
		ok = copy_wanted(&survey, err);
	} else {
		session->survey_due = true;
	}
	position_free(&head);
	map_free(&survey.listed, NULL);
	map_free(&survey.wanted, NULL);
	return ok;
}

/* When a table that is not streaming deserves another look, or INT64_MAX. Under --once, a blocked one does not. */
static int64_t next_look(const struct session *session, bool once, int64_t pause_ms)
{
	int64_t first = INT64_MAX, now = clock_ms();
	MAP_FOREACH (it, &session->flow->reports) {
		const struct report *report = it.value;
		if (report->phase == PHASE_WAITING || (report->resync && report->phase == PHASE_STREAMING))
			first = MIN(first, MAX(report->retry_at_ms, now));
		else if (report->phase == PHASE_BLOCKED && !once)
			first = MIN(first, MAX(report->retry_at_ms, now + pause_ms));
	}
	return first;
}

static bool level_counters(struct session *session, struct error *err)
{
	if (!pump_drain(session, false, err))
		return false;
	if (!listing_renew(session, true, err))
		return false;
	VEC_FOREACH (listed, &session->listing) {
		const struct feed *feed = map_get(&session->mirror.feeds, listed->table->path);
		for (size_t i = 0; feed != NULL && feed->streaming && !listed->assumed && i < feed->lanes.count;
		     i++) {
			const struct lane *lane = &feed->lanes.items[i];
			struct destination *dest = desk_destination(&session->desk, lane->outlet, err);
			if (dest == NULL ||
			    (dest->ops->level && !dest->ops->level(dest, lane->target->sink, listed->table, err)))
				return false;
			desk_pen(&session->desk, lane->outlet)->uncommitted |= dest->ops->level != NULL;
		}
	}
	return desk_commit(&session->desk, err);
}

bool survey_run(struct session *session, struct error *err)
{
	bool once = session->flow->flows->once || session->source->bounded;
	int64_t listing_ms = 0;
	for (uint64_t serial = session->mirror.serial;;) {
		if (!survey_once(session, serial, err))
			return false;
		int64_t look_at =
		    next_look(session, once, MAX((int64_t)LOOK_AGAIN_MS, LOOK_AGAIN_FACTOR * listing_ms));
		if (once && look_at == INT64_MAX && !session->survey_due)
			return level_counters(session, err);
		while (!session->survey_due && clock_ms() < look_at)
			if (!session_idle(session, (int)MIN(look_at - clock_ms() + 1, (int64_t)60000), err))
				return false;
		session->survey_due = false;
		serial = session->mirror.serial;
		listing_ms = clock_ms();
		if (!listing_renew(session, false, err))
			return false;
		listing_ms = clock_ms() - listing_ms;
	}
}
