/* A copy's plan: its snapshot, its draft mirror, and what becomes of tables that fail. */
#include "agent/pipeline/resume.h"

#include "lib/log.h"

enum { FIRST_RETRY_MS = 250, LAST_RETRY_MS = 60000, MOST_QUIET_TABLES = 20 };

/* A copy that keeps failing may take no more than a part of the source's time. */
void copy_put_off(const struct copy *copy, struct report *report, const struct error *cause)
{
	int64_t pause = MIN((int64_t)FIRST_RETRY_MS << MIN(report->failures, 10), (int64_t)LAST_RETRY_MS);
	int64_t spent = clock_ms() - copy->began_ms;
	if (cause->class == ERROR_AGAIN) {
		log_info("copy starts over table=%s reason=\"%s\"", report->path, cause->message);
		report_needs_copy(report, report->reason);
		pause = report->failures > 0 ? pause : 0;
	} else {
		report_blocked(report, cause);
		report->resync = false;
		pause = MAX(4 * pause, MIN(report->failures + 1, 10) * spent);
	}
	report->failures++;
	report->retry_at_ms = clock_ms() + pause;
}

void copy_void(struct copy *copy, struct feed *feed, const struct error *cause)
{
	struct error shared, explained = *cause;
	if (!feed->streaming)
		return;
	mirror_halt(&copy->draft, feed);
	VEC_FOREACH (lane, &feed->lanes)
		if (lane->target != NULL && map_count(&lane->target->feeders) > 1 && cause->hint[0] == '\0')
			error_hint(&explained,
			    "Other tables share the target. If their keys can be equal, add the table's name to "
			    "its key.");
	copy_put_off(copy, feed->report, &explained);
	error_set(&shared, ERROR_AGAIN, "it shares its target with table \"%s\"", feed->table->path);
	VEC_FOREACH (lane, &feed->lanes)
		if (lane->target != NULL)
			MAP_FOREACH (it, &lane->target->feeders)
				copy_void(copy, it.value, &shared);
}

void copy_void_for(struct copy *copy, struct feed *feed, const char *reason)
{
	struct error cause;
	error_set(&cause, ERROR_AGAIN, "%s", reason);
	copy_void(copy, feed, &cause);
}

bool copy_absorb(struct copy *copy, struct desk *desk, const struct error *err)
{
	struct feed *feed = desk->failed_feed;
	struct target *target = desk->failed_target;
	desk_close(desk);
	if (err->class != ERROR_TABLE && err->class != ERROR_AGAIN)
		return false;
	if (feed == NULL && target != NULL)
		feed = map_visit(target->feeders.entries).value;
	/* What an earlier process left may be at fault, so the table gets a fresh try before it is blocked. */
	if (feed_is_resumed(feed))
		copy_void_for(copy, feed, err->message);
	else if (feed != NULL)
		copy_void(copy, feed, err);
	return feed != NULL;
}

static bool sink_has_other_sources(const struct flow *flow, const struct job_sink *sink)
{
	VEC_FOREACH (path, &flow->flows->job->paths)
		if (path->sink == sink && path->source != flow->input)
			return true;
	return false;
}

/* Does the streaming target hold rows that this copy will not bring back? */
static bool has_outside_feeders(const struct target *live, const struct map *copied)
{
	MAP_FOREACH (it, &live->feeders)
		if (map_get(copied, it.key) == NULL && feed_streams_to(it.value, live))
			return true;
	return false;
}

/* The draft starts from the target that the job has, so that the policy for schema changes and the note carry on.
 */
static bool seed_target(
    struct copy *copy, struct feed *feed, struct lane *lane, const struct map *copied, struct error *err)
{
	struct mirror *mirror = &copy->session->mirror;
	const struct target *live = map_get(&mirror->targets, lane->key);
	if (live == NULL || map_get(&copy->draft.targets, lane->key) != NULL)
		return true;
	bool adds = has_outside_feeders(live, copied), kept = map_count(&live->feeders) == 0;
	if (adds && !target_admits(live, feed, lane, err))
		return false;
	if (target_is_shared(mirror, live) && !kept && !outlet_keeps_history(live->outlet)) {
		error_set(err, ERROR_PERMANENT,
		    "table \"%s\" must be copied again, and another source writes \"%s\" too", feed->table->path,
		    live->sink->target);
		return error_hint(err, "Give each source a target of its own, and merge them in a view.");
	}
	struct sink *sink = instance_new(mirror->flow, lane->path->sink, kept ? lane->out : live->sink->table, err);
	if (sink == NULL)
		return false;
	sink->note = xstrdup(live->sink->note);
	struct target *seeded = target_add(&copy->draft, lane->outlet, sink);
	seeded->load_flags = adds ? LOAD_ADDS : 0;
	seeded->joins = adds ? table_ref(live->sink->table) : NULL;
	return true;
}

static bool attach_to_draft(struct copy *copy, struct feed *feed, const struct map *copied, struct error *err)
{
	VEC_FOREACH (lane, &feed->lanes) {
		const struct target *drafted = map_get(&copy->draft.targets, lane->key);
		if (drafted ? !target_admits(drafted, feed, lane, err)
		            : !seed_target(copy, feed, lane, copied, err))
			return false;
	}
	if (!mirror_attach(&copy->draft, feed, err))
		return false;
	VEC_FOREACH (lane, &feed->lanes)
		if (lane->target->sink->note == NULL &&
		    sink_has_other_sources(copy->session->flow, lane->path->sink))
			lane->target->load_flags |= LOAD_ADDS;
	return true;
}

static void announce(const struct copy *copy, const struct listed_table *listed, const struct feed *feed)
{
	struct report *report = feed->report;
	bool quiet =
	    feed->load != NULL || (copy->snapshot->tables.count > MOST_QUIET_TABLES && report->copies == 0);
	log_line(quiet ? LEVEL_DEBUG : LEVEL_INFO, "copying table=%s target=%s reason=\"%s\"", report->path,
	    report->target, report->reason ? report->reason : "first copy");
	report->estimate = listed->rows;
	report->copy_began_ms = clock_wall_ms();
	report_phase(report, report->problem ? PHASE_BLOCKED : PHASE_COPYING);
}

static bool draft_table(
    struct copy *copy, const struct listed_table *listed, const struct map *copied, struct error *err)
{
	struct report *report = report_of(&copy->session->flow->reports, listed->table->path);
	if (listed->problem != NULL) {
		copy_put_off(copy, report, listed->problem);
		return true;
	}
	struct feed *feed = feed_new(&copy->draft, listed->table, err);
	report->rows = 0;
	bool attached = feed != NULL && attach_to_draft(copy, feed, copied, err) && resume_adopt(copy, feed, err);
	if (feed != NULL)
		mirror_insert(&copy->draft, feed, true);
	if (attached)
		announce(copy, listed, feed);
	else if (err->class != ERROR_TABLE && err->class != ERROR_JOB && err->class != ERROR_AGAIN)
		return false;
	else if (feed != NULL)
		copy_void(copy, feed, err);
	else
		copy_put_off(copy, report, err);
	return true;
}

/* Unless an operator asks for the rows, a history that lacks none does not get them again. */
static bool is_spared(const struct target *drafted, const struct target *live)
{
	if (live == NULL || !outlet_keeps_history(live->outlet))
		return false;
	MAP_FOREACH (it, &drafted->feeders) {
		const struct feed *feed = map_get(&live->feeders, it.key);
		if (feed == NULL || !feed->streaming || feed->report->resync)
			return false;
	}
	return true;
}

static bool make_draft(struct copy *copy, struct error *err)
{
	struct map copied = { 0 };
	bool ok = true;
	VEC_FOREACH (listed, &copy->snapshot->tables)
		if (listed->problem == NULL)
			map_put(&copied, listed->table->path, listed);
	VEC_FOREACH (listed, &copy->snapshot->tables)
		ok = ok && draft_table(copy, listed, &copied, err);
	map_free(&copied, NULL);
	mirror_settle(&copy->draft);
	MAP_FOREACH (it, &copy->draft.targets)
		((struct target *)it.value)->spared =
		    is_spared(it.value, map_get(&copy->session->mirror.targets, it.key));
	return ok && restore_new_outlets(copy->session, err);
}

static size_t count_workers(const struct flow *flow)
{
	VEC_FOREACH (path, &flow->paths)
		if ((*path)->sink->proto->ops->one_writer)
			return 1;
	return flow_readers(flow);
}

/*
 * Whatever is not streaming in the end waits for the next round. One that streamed all along goes on. A failed
 * hand-over leaves its tables in the mirror until the session ends, so then one that is blocked stays so.
 */
static void review(struct copy *copy, const struct tables *wanted, bool ok)
{
	struct session *session = copy->session;
	VEC_FOREACH (table, wanted) {
		struct report *report = report_of(&session->flow->reports, (*table)->path);
		const struct feed *live = map_get(&session->mirror.feeds, report->path);
		if (report->phase == PHASE_COPYING || report->phase == PHASE_CATCHING_UP)
			report_phase(report, PHASE_WAITING);
		if (feed_is_whole(live) && !report->resync && (ok || report->phase == PHASE_WAITING))
			report_phase(report, PHASE_STREAMING);
	}
}

static struct snapshot *open_snapshot(struct session *session, const struct tables *wanted, struct error *err)
{
	struct snapshot_request request = { wanted, count_workers(session->flow), { 0 } };
	MAP_FOREACH (it, &session->loads)
		map_put(&request.ranges, it.key, &((struct saved_load *)it.value)->missing);
	struct snapshot *snapshot = session->source->ops->snapshot_open(session->source, &request, err);
	map_free(&request.ranges, NULL);
	return snapshot;
}

/* A source that streams but refuses a snapshot, for want of a grant or a spare slot, need not stop the stream. */
static bool block_instead(struct copy *copy, const struct tables *wanted, const struct error *refusal)
{
	struct session *session = copy->session;
	bool streams = false;
	VEC_FOREACH (outlet, &session->outlets.all)
		streams |= (*outlet)->live_lanes > 0;
	if (!streams || refusal->class != ERROR_PERMANENT)
		return false;
	VEC_FOREACH (table, wanted)
		copy_put_off(copy, report_of(&session->flow->reports, (*table)->path), refusal);
	return true;
}

bool copy_tables(struct session *session, const struct tables *wanted, struct error *err)
{
	struct copy copy = { .session = session, .began_ms = clock_ms() };
	copy.draft = (struct mirror){ .flow = session->flow, .outlets = &session->outlets, .is_draft = true };
	copy.desk.mirror = &copy.draft;
	VEC_FOREACH (table, wanted)
		report_of(&session->flow->reports, (*table)->path)->disturbed = false;
	log_info("copy started source=%s tables=%zu", session->flow->input->label, wanted->count);
	session->flow->copying = true;
	position_set(&copy.since, &session->position);
	session->copy_since = &copy.since;
	copy.snapshot = open_snapshot(session, wanted, err);
	bool ok = copy.snapshot == NULL
	    ? block_instead(&copy, wanted, err)
	    : make_draft(&copy, err) && copy_load(&copy, err) && copy_hand_over(&copy, err);
	desk_close(&copy.desk);
	if (copy.snapshot != NULL)
		copy.snapshot->ops->close(copy.snapshot);
	mirror_free(&copy.draft);
	review(&copy, wanted, ok);
	session->flow->copying = false;
	session->copy_since = NULL;
	position_free(&copy.since);
	position_free(&copy.replayed);
	return ok && resume_forget(session, NULL, err);
}
