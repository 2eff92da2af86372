#include "agent/verify/compare.h"

#include "agent/state/lease.h"
#include "agent/verify/digest.h"
#include "agent/verify/tally.h"
#include "lib/encode.h"
#include "lib/json.h"
#include "lib/log.h"

#include <inttypes.h>
#include <stdio.h>

enum { MARK_POLL_MS = 100, MOST_SUSPECTS = 100000 };

/* A target that is being compared. */
struct subject {
	struct target *target;
	struct verdict *verdict;
	uint32_t number;
};

struct comparison {
	struct session *session;
	struct snapshot *snapshot;
	struct mirror draft;
	struct tally *tally;
	VEC(struct subject *) subjects;
	struct map by_instance; /* the address of an instance -> its subject */
	struct buf label;
	size_t taken; /* parts, and then subjects */
};

void verdict_free(void *arg)
{
	struct verdict *verdict = arg;
	free(verdict->target);
	free(verdict->trouble);
	buf_free(&verdict->keys);
	map_free(&verdict->tables, NULL);
	map_free(&verdict->suspects, NULL);
	map_free(&verdict->earlier, NULL);
	free(verdict);
}

static struct subject *subject_of(struct comparison *comparison, const struct sink *sink, struct subject *added)
{
	char address[24];
	snprintf(address, sizeof address, "%p", (const void *)sink);
	if (added != NULL)
		map_put(&comparison->by_instance, address, added);
	return map_get(&comparison->by_instance, address);
}

static void add_to_label(struct buf *label, const struct column *column, struct value value)
{
	struct slice start = { value.ptr, MIN((size_t)value.len, (size_t)TALLY_LABEL_BYTES) };
	if (label->len >= TALLY_LABEL_BYTES)
		return;
	buf_text(label, label->len ? ", " : "");
	buf_text(label, column->name);
	buf_text(label, " = ");
	if (value.state != VALUE_SET)
		buf_text(label, "NULL");
	else if (column->type.kind == TYPE_INTEGER)
		buf_add(label, start.ptr, start.len);
	else if (column->type.kind == TYPE_BYTES || column->type.kind == TYPE_GEOMETRY)
		hex_encode(label, start);
	else
		json_quote(label, start);
}

/* A bag's row is its own key. */
static void count_row(struct comparison *comparison, struct subject *subject, const struct value *row,
    enum side side, struct arena *arena)
{
	struct sink *sink = subject->target->sink;
	const struct table *table = sink->table;
	struct tally_row counted = { subject->number, subject->number, subject->number, side };
	comparison->label.len = 0;
	for (size_t i = 0; i < table->column_count; i++) {
		bool in_key =
		    table->identity.count ? key_has(&table->identity, i) : !table->columns[i].unrepeatable;
		if (!in_key && (table->columns[i].unrepeatable || side == SIDE_CHANGING))
			continue;
		struct value value = side != SIDE_TARGET && sink->proto->ops->as_held
		    ? sink->proto->ops->as_held(sink, i, row[i], arena)
		    : row[i];
		counted.row = digest_value(&table->columns[i].type, value, counted.row);
		if (in_key) {
			counted.key = table->identity.count
			    ? digest_value(&table->columns[i].type, value, counted.key)
			    : counted.row;
			add_to_label(&comparison->label, &table->columns[i], value);
		}
	}
	subject->verdict->rows += side == SIDE_SOURCE;
	tally_add(comparison->tally, &counted, buf_slice(&comparison->label));
}

static void disturb(struct comparison *comparison, const struct feed *feed, const char *trouble)
{
	VEC_FOREACH (lane, &feed->lanes) {
		struct subject *subject = lane->target ? subject_of(comparison, lane->target->sink, NULL) : NULL;
		if (subject == NULL)
			continue;
		subject->verdict->disturbed = true;
		if (trouble != NULL && subject->verdict->trouble == NULL)
			subject->verdict->trouble = xstrdup(trouble);
	}
}

/* Sends a batch of the source through the transforms, and counts what comes out. */
static bool count_batch(
    struct comparison *comparison, struct desk *desk, struct batch *batch, enum side side, struct error *err)
{
	static const struct table nowhere = { 0 };
	struct subject *subject = NULL;
	VEC_FOREACH (change, &batch->changes) {
		if ((change->kind == CHANGE_TRUNCATE || change->kind == CHANGE_CASCADE) &&
		    change->table->feed != NULL) {
			disturb(comparison, change->table->feed, NULL);
			change->table = &nowhere;
		}
	}
	if (!desk_route(desk, batch, err))
		return false;
	VEC_FOREACH (pen, &desk->pens) {
		VEC_FOREACH (change, &(*pen)->waiting) {
			if (subject == NULL || subject->target->sink != change->sink)
				subject = subject_of(comparison, change->sink, NULL);
			if (subject != NULL && change->before != NULL)
				count_row(comparison, subject, change->before, side, &batch->arena);
			if (subject != NULL && change->after != NULL)
				count_row(comparison, subject, change->after, side, &batch->arena);
		}
		(*pen)->waiting.count = 0;
	}
	return true;
}

static bool read_part(
    struct comparison *comparison, struct desk *desk, size_t reader, size_t part, struct error *err)
{
	struct snapshot *snapshot = comparison->snapshot;
	bool ok = true;
	for (bool last = false; ok && !last;) {
		struct batch *batch = batch_new();
		ok = snapshot->ops->read(snapshot, reader, part, batch, err);
		VEC_FOREACH (change, &batch->changes)
			change->flags |= CHANGE_COPIED;
		last = batch->last;
		if (!ok && (err->class == ERROR_AGAIN || err->class == ERROR_TABLE)) {
			disturb(comparison, snapshot->parts.items[part].table->feed, err->message);
			ok = last = true;
		} else {
			ok = ok && count_batch(comparison, desk, batch, SIDE_SOURCE, err);
		}
		batch_free(batch);
	}
	return ok;
}

static bool read_source(void *arg, size_t worker, struct error *err)
{
	struct comparison *comparison = arg;
	struct desk desk = { .mirror = &comparison->draft };
	bool ok = true;
	while (ok && comparison->taken < comparison->snapshot->parts.count)
		ok = read_part(comparison, &desk, worker, comparison->taken++, err);
	desk_close(&desk);
	return ok;
}

static bool scan_subject(
    struct comparison *comparison, struct desk *desk, struct subject *subject, struct error *err)
{
	struct destination *dest = desk_destination(desk, subject->target->outlet, err);
	struct stream *rows = dest ? dest->ops->scan(dest, subject->target->sink, err) : NULL;
	bool ok = rows != NULL;
	for (bool last = false; ok && !last;) {
		struct batch *batch = batch_new();
		ok = rows->ops->read(rows, batch, NULL, err);
		VEC_FOREACH (change, &batch->changes)
			count_row(comparison, subject, change->after, SIDE_TARGET, &batch->arena);
		last = batch->last;
		batch_free(batch);
	}
	if (rows != NULL)
		rows->ops->close(rows);
	if (ok || err->class == ERROR_CANCELLED)
		return ok;
	disturb(comparison, map_visit(subject->target->feeders.entries).value, err->message);
	desk_close(desk);
	return true;
}

static bool read_targets(void *arg, size_t worker UNUSED, struct error *err)
{
	struct comparison *comparison = arg;
	struct desk desk = { .mirror = &comparison->draft };
	bool ok = true;
	while (ok && comparison->taken < comparison->subjects.count)
		ok = scan_subject(comparison, &desk, comparison->subjects.items[comparison->taken++], err);
	desk_close(&desk);
	return ok;
}

static bool mark_has_passed(
    struct session *session, struct outlet *outlet, const struct position *goal, bool *passed, struct error *err)
{
	struct map marks = { 0 };
	struct arena arena = { 0 };
	bool ok = marks_load(session, outlet, false, &marks, err);
	const char *text = map_get(&marks, "mark");
	const struct node *mark = ok && text ? json_parse(&arena, slice_of(text), NULL, err) : NULL;
	if (mark != NULL)
		position_load(&outlet->mark, mark);
	*passed = outlet->mark.text != NULL && session->source->ops->contains(&outlet->mark, goal);
	map_free(&marks, free);
	arena_free(&arena);
	return ok;
}

/* A stopped job will not come any further, so what its targets lack then is a difference like any other. */
static bool await_job(struct session *session, const struct position *goal, struct error *err)
{
	int64_t began = clock_ms();
	bool told = false;
	for (size_t i = 0; i < session->outlets.all.count;) {
		struct outlet *outlet = session->outlets.all.items[i];
		struct holder holder;
		bool passed = outlet->live_lanes == 0;
		if (!lease_look(session->flow->flows->state, &holder, err) ||
		    (!passed && !mark_has_passed(session, outlet, goal, &passed, err)))
			return false;
		if (passed || !holder.present) {
			i++;
			continue;
		}
		if (!told && (told = clock_ms() - began > 5000))
			log_info("waiting for the job to catch up from=%s to=%s", outlet->mark.text, goal->text);
		if (!task_sleep(MARK_POLL_MS, err))
			return false;
	}
	return true;
}

static bool count_changes(struct comparison *comparison, struct stream *stream, struct error *err)
{
	struct source *source = comparison->session->source;
	struct desk desk = { .mirror = &comparison->draft };
	struct position head = { 0 };
	bool ok = source->ops->head(source, &head, err);
	for (bool reached = false; ok && !reached;) {
		struct batch *batch = batch_new();
		ok = stream->ops->read(stream, batch, &head, err) &&
		    count_batch(comparison, &desk, batch, SIDE_CHANGING, err);
		VEC_FOREACH (event, &batch->events)
			if (event->old != NULL && event->old->feed != NULL)
				disturb(comparison, event->old->feed, NULL);
		reached = ok && batch->end.text != NULL && source->ops->contains(&batch->end, &head);
		batch_free(batch);
	}
	desk_close(&desk);
	position_free(&head);
	return ok;
}

static void describe_discrepancy(struct verdict *verdict, const struct discrepancy *found)
{
	if (verdict_differences(verdict) < VERDICT_KEYS_SHOWN) {
		const char *what = found->in_source == found->in_target ? "differs"
		    : found->in_source > found->in_target               ? "lacking"
		                                                        : "extra";
		buf_printf(&verdict->keys, "  %-8s %s", what, found->label);
		if (MAX(found->in_source, found->in_target) > 1)
			buf_printf(&verdict->keys, " (%zu on the source, %zu on the target)", found->in_source,
			    found->in_target);
		buf_char(&verdict->keys, '\n');
	}
	verdict->different += found->in_source == found->in_target;
	verdict->lacking += found->in_source > found->in_target;
	verdict->extra += found->in_source < found->in_target;
}

static void note_discrepancy(void *arg, const struct discrepancy *found)
{
	struct verdict *verdict = ((struct comparison *)arg)->subjects.items[found->table]->verdict;
	char suspect[24];
	snprintf(suspect, sizeof suspect, "%" PRIx64, found->key);
	if (verdict->keeps_rows && found->in_source < found->in_target) {
		verdict->kept++;
		return;
	}
	if (found->changing || (verdict->disturbed && verdict->is_repeat && !map_get(&verdict->earlier, suspect))) {
		verdict->changing++;
		return;
	}
	if (verdict->disturbed && map_count(&verdict->suspects) < MOST_SUSPECTS)
		map_put(&verdict->suspects, suspect, verdict);
	describe_discrepancy(verdict, found);
}

static struct verdict *fresh_verdict(struct map *verdicts, const struct target *target)
{
	struct verdict *verdict = NEW(struct verdict), *earlier = map_put(verdicts, target->key, verdict);
	verdict->target = xstrdup(target->sink->target);
	MAP_FOREACH (it, &target->feeders)
		map_put(&verdict->tables, it.key, verdict);
	if (earlier != NULL) {
		verdict->is_repeat = earlier->trouble == NULL;
		verdict->earlier = earlier->suspects;
		earlier->suspects = (struct map){ 0 };
		verdict_free(earlier);
	}
	return verdict;
}

static bool keeps_deleted(const struct target *target)
{
	MAP_FOREACH (it, &target->feeders)
		VEC_FOREACH (binding, &((struct feed *)it.value)->bindings)
			if ((*binding)->keeps_deleted)
				return true;
	return false;
}

static void add_subject(struct comparison *comparison, struct target *target, struct map *verdicts)
{
	const struct target *live = map_get(&comparison->session->mirror.targets, target->key);
	struct subject *subject = NEW(struct subject);
	*subject =
	    (struct subject){ target, fresh_verdict(verdicts, target), (uint32_t)comparison->subjects.count };
	target->sink->note = xstrdup(live ? live->sink->note : NULL);
	subject->verdict->keeps_rows = (live != NULL && live->outlives) || keeps_deleted(target);
	VEC_PUSH(&comparison->subjects, subject);
	subject_of(comparison, target->sink, subject);
}

static bool make_draft(struct comparison *comparison, struct map *verdicts, struct error *err)
{
	VEC_FOREACH (listed, &comparison->snapshot->tables) {
		struct feed *feed = feed_new(&comparison->draft, listed->table, err);
		if (feed == NULL)
			return false;
		bool attached = mirror_attach(&comparison->draft, feed, err);
		mirror_insert(&comparison->draft, feed, true);
		if (!attached)
			return false;
	}
	mirror_settle(&comparison->draft);
	MAP_FOREACH (it, &comparison->draft.targets)
		if (((struct target *)it.value)->sink->proto->ops->scan != NULL)
			add_subject(comparison, it.value, verdicts);
	VEC_FOREACH (listed, &comparison->snapshot->tables)
		if (listed->problem != NULL)
			disturb(comparison, listed->table->feed, listed->problem->message);
	return true;
}

static bool read_both(struct comparison *comparison, struct error *err)
{
	struct snapshot *snapshot = comparison->snapshot;
	size_t workers = MAX(snapshot->readers, (size_t)1);
	if (!task_crew(workers, read_source, comparison, err))
		return false;
	struct stream *stream = snapshot->ops->follow(snapshot, err);
	comparison->taken = 0;
	bool ok = stream != NULL && await_job(comparison->session, &snapshot->exact, err) &&
	    task_crew(workers, read_targets, comparison, err) &&
	    (tally_is_even(comparison->tally) || count_changes(comparison, stream, err));
	if (stream != NULL)
		stream->ops->close(stream);
	return ok;
}

bool compare_tables(struct session *session, const struct map *paths, struct map *verdicts, struct error *err)
{
	struct comparison comparison = { .session = session };
	struct tables wanted = { 0 };
	const struct snapshot_request request = { &wanted, flow_readers(session->flow), { 0 } };
	comparison.draft = (struct mirror){ .flow = session->flow, .outlets = &session->outlets, .is_draft = true };
	VEC_FOREACH (listed, &session->listing)
		if (map_get(paths, listed->table->path) != NULL)
			VEC_PUSH(&wanted, table_ref(listed->table));
	bool ok = (comparison.tally = tally_new(err)) != NULL &&
	    (comparison.snapshot = session->source->ops->snapshot_open(session->source, &request, err)) != NULL &&
	    make_draft(&comparison, verdicts, err) && read_both(&comparison, err) &&
	    tally_report(comparison.tally, note_discrepancy, &comparison, err);
	if (comparison.snapshot != NULL)
		comparison.snapshot->ops->close(comparison.snapshot);
	VEC_FOREACH (subject, &comparison.subjects)
		free(*subject);
	VEC_FREE(&comparison.subjects);
	map_free(&comparison.by_instance, NULL);
	buf_free(&comparison.label);
	mirror_free(&comparison.draft);
	tally_free(comparison.tally);
	tables_free(&wanted);
	return ok;
}
