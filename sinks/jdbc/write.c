/*
 * One write(): each table's changes gather in a plan, and the plans run at the end. A plan runs early when a
 * change cannot join it, or when a cascade is about to reach its table. It runs late, from the
 * backlog, when the agent says that more writes follow.
 */
#include "lib/log.h"
#include "sinks/jdbc/jdbc.h"

#include <uthash.h>

enum {
	FEW_CHANGES = 1000,          /* too few to tell what a backlog would be like */
	LONGEST_BACKLOG = 400 << 20, /* also inside one transaction of the source, which no commit may cut */
};

struct group {
	struct jdbc_sink *sink;
	struct jdbc_dest *dest;
	struct plan plan;
	bool awaits_cascade; /* one that is gathered may reach this table */
	UT_hash_handle hh;
};

struct writing {
	struct jdbc_dest *dest;
	struct group *groups, *last;
	struct group *in_order; /* an ordered table whose plan holds a run of inserts */
	VEC(const struct change *) cascades;
	VEC(struct group *) awaiting;
};

/* A failure can be laid on a table only if its statements travelled alone, or the work can be done again. */
static bool take_turn(struct group *group, struct error *err)
{
	struct jdbc_dest *dest = group->dest;
	bool alone = dest->place->careful || !(dest->wants_claim || dest->base.is_second);
	return !alone || dest->filling->sink == NULL || dest->filling->sink == group->sink ||
	    wire_launch(dest, err);
}

static bool apply_step(void *arg, const struct plan_step *step, struct error *err)
{
	struct group *group = arg;
	bool writes = step->kind != STEP_DELETE && step->kind != STEP_DELETE_BAG;
	return (!writes || rows_check(group->dest, group->sink, step->rows, step->count, err)) &&
	    group->dest->dialect->apply(group->dest, group->sink, step, err);
}

static bool apply_held_step(void *arg, const struct plan_step *step, struct error *err)
{
	struct jdbc_dest *dest = ((struct group *)arg)->dest;
	bool ok = apply_step(arg, step, err);
	if (!ok && dest->dialect->borrows)
		task_stop(&dest->sender);
	return ok && (!dest->dialect->borrows || wire_flush(dest, err));
}

static bool drain_held(struct group *group, struct error *err)
{
	struct backlog *backlog = &group->dest->backlog;
	return !backlog_holds(backlog, &group->sink->rules) ||
	    (take_turn(group, err) && backlog_drain(backlog, &group->sink->rules, apply_held_step, group, err));
}

bool write_backlog(struct jdbc_dest *dest, struct error *err)
{
	for (const struct plan_rules *rules; (rules = backlog_next(&dest->backlog)) != NULL;)
		if (!drain_held(
		        &(struct group){ .sink = container_of(rules, struct jdbc_sink, rules), .dest = dest }, err))
			return false;
	backlog_clear(&dest->backlog);
	return true;
}

static bool drain(struct group *group, struct error *err)
{
	if (group == NULL)
		return true;
	return drain_held(group, err) &&
	    (group->plan.entries.count == 0 ||
	        (take_turn(group, err) && plan_drain(&group->plan, PLAN_WHOLE, apply_step, group, err)));
}

/* The backlog only saves time, so a job that cannot have one goes on without. */
static bool renounce_backlog(struct jdbc_dest *dest, struct error *err)
{
	if (err->class == ERROR_CANCELLED)
		return false;
	log_warning("no room for a backlog, so catching up is slower reason=\"%s\"", err->message);
	dest->place->lacks_scratch = true;
	err->class = ERROR_AGAIN;
	return false;
}

/* A table's last plan joins those that were put off, so that they all run as one. */
static bool drain_or_hold(struct group *group, struct error *err)
{
	struct jdbc_dest *dest = group->dest;
	bool holds =
	    (dest->base.defers || backlog_holds(&dest->backlog, &group->sink->rules)) && !group->plan.keeps_order;
	if (!holds || !backlog_suits(&dest->backlog, &group->plan))
		return drain(group, err);
	return backlog_add(&dest->backlog, &group->plan, err) || renounce_backlog(dest, err);
}

static bool prepare_table(struct jdbc_dest *dest, struct jdbc_sink *sink, bool *keeps_order, struct error *err)
{
	if (!layout_for_writing(dest, sink, err))
		return false;
	*keeps_order = sink->ordered;
	return sink->shadow != NULL || sink->ordered || catalog_is_linked(dest, sink, keeps_order, err);
}

/* Rows may trade the values of another unique key, and a search without an index meets the locks of others. */
bool jdbc_find_row_key(struct destination *base, struct sink *instance, struct error *err)
{
	static const struct key whole_table = { 0 };
	struct jdbc_dest *dest = jdbc_dest_of(base);
	struct jdbc_sink *sink = jdbc_sink_of(instance);
	const struct plan_rules *rules = &sink->rules;
	bool keeps_order;
	if (!marks_share_claim(dest, err) || !prepare_table(dest, sink, &keeps_order, err))
		return false;
	bool by_row =
	    rules->in_unique == NULL && sink->indexed && key_covers(&instance->table->identity, &rules->find);
	instance->row_key = keeps_order ? NULL : by_row ? &rules->find : &whole_table;
	return true;
}

static struct group *group_for(struct writing *writing, struct jdbc_sink *sink, struct error *err)
{
	struct group *group = writing->last;
	bool keeps_order;
	if (group == NULL || group->sink != sink)
		HASH_FIND_PTR(writing->groups, &sink, group);
	if (group != NULL)
		return writing->last = group;
	if (!prepare_table(writing->dest, sink, &keeps_order, err))
		return NULL;
	group = NEW(struct group);
	*group = (struct group){
		.sink = sink, .dest = writing->dest, .plan = { &sink->rules, .keeps_order = keeps_order }
	};
	HASH_ADD_PTR(writing->groups, sink, group);
	return writing->last = group;
}

static bool sets_values(const struct change *change)
{
	size_t count = change->after ? change->sink->table->foreign_keys[change->foreign_key].key.count : 0;
	for (size_t i = 0; i < count; i++)
		if (change->after[i].state != VALUE_NULL)
			return true;
	return false;
}

static int compare_cascades(const void *left, const void *right)
{
	const struct change *a = *(const struct change *const *)left, *b = *(const struct change *const *)right;
	if (a->sink != b->sink)
		return (uintptr_t)a->sink < (uintptr_t)b->sink ? -1 : 1;
	if (a->foreign_key != b->foreign_key)
		return a->foreign_key - b->foreign_key;
	return (a->after != NULL) - (b->after != NULL);
}

/* Cascades that delete or set NULL give the same rows in any order, so each foreign key's go as one set. */
static bool run_cascades(struct writing *writing, struct error *err)
{
	const struct change **changes = writing->cascades.items;
	size_t count = writing->cascades.count;
	VEC_FOREACH (group, &writing->awaiting)
		(*group)->awaits_cascade = false;
	writing->cascades.count = writing->awaiting.count = 0;
	if (count > 1)
		qsort(changes, count, sizeof(const struct change *), compare_cascades);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && compare_cascades(&changes[start], &changes[end]) == 0)
			end++;
		if (!cascade_apply(writing->dest, changes + start, end - start, err))
			return false;
	}
	return true;
}

static bool await_cascade(struct writing *writing, struct group *group, struct error *err)
{
	if (group->awaits_cascade)
		return true;
	group->awaits_cascade = true;
	VEC_PUSH(&writing->awaiting, group);
	if (!drain(group, err))
		return false;
	cascade_find_children(group->sink);
	for (size_t i = 0; i < group->sink->children.count; i++) {
		struct group *child = group_for(writing, group->sink->children.items[i].sink, err);
		if (child == NULL || !await_cascade(writing, child, err))
			return false;
	}
	return true;
}

static bool drain_witness(struct writing *writing, const struct change *change, struct error *err)
{
	struct jdbc_sink *parent =
	    cascade_witness(jdbc_sink_of(change->sink), &change->sink->table->foreign_keys[change->foreign_key]);
	struct group *group = NULL;
	HASH_FIND_PTR(writing->groups, &parent, group);
	return parent == NULL ||
	    drain(group ? group : &(struct group){ .sink = parent, .dest = writing->dest }, err);
}

static bool add_cascade(
    struct writing *writing, struct group *group, const struct change *change, struct error *err)
{
	bool alone = sets_values(change) || group->plan.keeps_order;
	if ((alone && !run_cascades(writing, err)) ||
	    (!group->awaits_cascade && !drain_witness(writing, change, err)) || !await_cascade(writing, group, err))
		return false;
	VEC_PUSH(&writing->cascades, change);
	return !alone || run_cascades(writing, err);
}

/* TRUNCATE would show an empty table to readers with an older snapshot, and commits on MySQL. */
static bool delete_all(struct group *group, struct error *err)
{
	if (group->sink->shadow == NULL && tenure_of(group->sink) == TENURE_SHARED) {
		log_warning(
		    "TRUNCATE held back, as the table has rows of others target=%s", group->sink->base.target);
		return true;
	}
	plan_clear(&group->plan);
	backlog_drop(&group->dest->backlog, &group->sink->rules);
	if (!take_turn(group, err))
		return false;
	buf_printf(statement_begin(group->dest, group->sink), "DELETE FROM %s", group->sink->into);
	return statement_end(group->dest, err);
}

/* Where order shows, only a run of plain inserts into one table makes a set. */
static bool may_gather(const struct group *group, const struct change *change)
{
	const struct plan_rules *rules = &group->sink->rules;
	bool unsure = rules->find.count > 0 && (rules->unsure || (change->flags & CHANGE_UNSURE));
	return !group->plan.keeps_order || (change->kind == CHANGE_INSERT && !unsure && group->sink->query == NULL);
}

static bool add_change(struct writing *writing, const struct change *change, struct error *err)
{
	struct jdbc_sink *sink = jdbc_sink_of(change->sink);
	struct group *group = group_for(writing, sink, err);
	if (group == NULL)
		return false;
	if (group->plan.keeps_order && (writing->in_order != group || !may_gather(group, change))) {
		if (!drain(writing->in_order, err))
			return false;
		writing->in_order = group;
	}
	if (sink->query != NULL)
		return take_turn(group, err) && user_query_run(writing->dest, sink, change, err);
	if (change->kind == CHANGE_CASCADE)
		return add_cascade(writing, group, change, err);
	if (group->awaits_cascade && !run_cascades(writing, err))
		return false;
	if (change->kind == CHANGE_TRUNCATE)
		return delete_all(group, err);
	if (may_gather(group, change) && plan_add(&group->plan, change))
		return true;
	return drain(group, err) && take_turn(group, err) && dml_apply_change(writing->dest, sink, change, err);
}

static bool write_planned(struct destination *base, const struct change *changes, size_t count, struct error *err)
{
	struct writing writing = { .dest = jdbc_dest_of(base) };
	bool ok = true, only_shadows = true, scattered = false;
	for (size_t i = 0; ok && i < count; i++)
		ok = add_change(&writing, &changes[i], err);
	ok = ok && run_cascades(&writing, err);
	struct group *group = writing.groups;
	HASH_CLEAR(hh, writing.groups);
	for (struct group *next; group != NULL; group = next) {
		next = group->hh.next;
		plan_sort(&group->plan);
		scattered |= group->plan.scattered;
		ok = ok && drain_or_hold(group, err);
		only_shadows &= group->sink->loading;
		plan_clear(&group->plan);
		free(group);
	}
	VEC_FREE(&writing.cascades);
	VEC_FREE(&writing.awaiting);
	bool has_room = scratch_size(&writing.dest->backlog.file) < LONGEST_BACKLOG;
	ok = ok && ((base->defers && has_room) || write_backlog(writing.dest, err));
	base->deferral_saves_ns = scattered || count < FEW_CHANGES ? writing.dest->dialect->deferral_saves_ns : 0;
	/* SQLite has one writer at a time, and a load must not keep the stream out. */
	if (ok && count > 0 && only_shadows && writing.dest->dialect == &sqlite_dialect)
		return wire_commit(writing.dest, err);
	if (!ok && writing.dest->dialect->borrows)
		task_stop(&writing.dest->sender);
	return ok && wire_pause(writing.dest, err);
}

bool jdbc_write(struct destination *base, const struct change *changes, size_t count, struct error *err)
{
	struct jdbc_dest *dest = jdbc_dest_of(base);
	if (count > 0 && !wire_ready(dest, err))
		return false;
	if (count > 0 && changes->flags & CHANGE_PACKED)
		return dest->dialect->write_packed(dest, jdbc_sink_of(changes->sink), changes, count, err);
	return write_planned(base, changes, count, err);
}
