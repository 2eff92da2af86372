/*
 * reshape(), in phases: names are freed and traded, tables are altered and made, copies are renamed into place,
 * and last come the changes to rows, which on MySQL must follow all DDL to stay in the transaction of the marks.
 */
#include "lib/log.h"
#include "sinks/jdbc/jdbc.h"

#include <inttypes.h>
#include <time.h>

enum { TURN_WAIT_MS = 10000 };

struct work {
	enum reshape_kind kind;
	struct jdbc_sink *old, *new;
	struct admission admission;
};

struct reshaping {
	struct jdbc_dest *dest;
	struct arena arena;
	VEC(struct work) steps;
	VEC(struct rename) renames;
};

typedef bool phase_fn(struct reshaping *reshaping, struct work *work, struct error *err);

static bool take_turn(struct jdbc_dest *dest, struct error *err)
{
	struct place *place = dest->place;
	int64_t deadline = clock_ms() + TURN_WAIT_MS;
	while (place->reshaper != NULL && place->reshaper != dest && clock_ms() < deadline)
		if (!condition_wait(&place->reshaped, (int)MAX(deadline - clock_ms(), 1), err))
			return false;
	place->reshaper = dest;
	return true;
}

void reshape_release(struct jdbc_dest *dest, bool committed)
{
	struct place *place = dest->place;
	if (place->reshaper != dest)
		return;
	MAP_FOREACH (it, &place->prepared) {
		if (it.value == dest && committed)
			map_put(&place->prepared, it.key, place);
		else if (it.value == dest)
			map_remove(&place->prepared, it.key);
	}
	place->reshaper = NULL;
	condition_signal(&place->reshaped);
}

/* Before the transaction, as PostgreSQL cannot use a new label of an enum in the one that adds it. */
static bool prepare(struct reshaping *reshaping, struct work *work, struct error *err)
{
	struct jdbc_dest *dest = reshaping->dest;
	if (work->old != NULL) {
		layout_prepare(dest, work->old);
		tag_choose(work->old, work->old);
	}
	if (work->new == NULL)
		return true;
	layout_prepare(dest, work->new);
	if (work->kind == RESHAPE_LOADED)
		return true;
	tag_choose(work->new, work->kind == RESHAPE_ALTER ? work->old : NULL);
	if (!wire_make_space(dest, work->new->space, err))
		return wire_blame(dest, work->new, err);
	return dest->dialect->make_types == NULL || dest->dialect->make_types(dest, work->new, err);
}

static bool exists(struct reshaping *reshaping, struct jdbc_sink *sink, bool *there, struct error *err)
{
	struct found found;
	bool ok = catalog_inspect(reshaping->dest, sink, &found, &reshaping->arena, err);
	*there = found.exists;
	return ok;
}

static bool move_aside(struct reshaping *reshaping, struct jdbc_sink *sink, struct error *err)
{
	char when[20];
	struct tm parts;
	int64_t now = clock_wall_ms();
	bool there;
	if (!exists(reshaping, sink, &there, err))
		return false;
	if (!there)
		return true;
	strftime(when, sizeof when, "%Y%m%d%H%M%S", gmtime_r(&(time_t){ now / 1000 }, &parts));
	const char *name = name_spelled(reshaping->dest->dialect,
	    arena_printf(&reshaping->arena, "st_agent_kept_%s%03d_%s", when, (int)(now % 1000), sink->name),
	    &reshaping->arena);
	log_info("kept table moved aside target=%s name=%s", sink->base.target, name);
	VEC_PUSH(&reshaping->renames, (struct rename){ sink, sink->space, sink->name, sink->space, name });
	return true;
}

static bool is_renamed(const struct work *work)
{
	return work->kind == RESHAPE_ALTER && !text_equal(work->old->full, work->new->full);
}

static bool free_name(struct reshaping *reshaping, struct work *work, struct error *err)
{
	struct jdbc_sink *old = work->old;
	if (work->kind == RESHAPE_DROP && old->config.drop_tables && tenure_of(old) != TENURE_SHARED)
		return wire_define(reshaping->dest, old, err, "DROP TABLE IF EXISTS %s", old->full);
	if (work->kind == RESHAPE_ASIDE && tenure_of(old) != TENURE_SHARED)
		return move_aside(reshaping, old, err);
	if (is_renamed(work))
		VEC_PUSH(&reshaping->renames,
		    (struct rename){ work->new, old->space, old->name, old->space, name_of_helper(old, "move") });
	return true;
}

static bool take_name(struct reshaping *reshaping, struct work *work, struct error *err UNUSED)
{
	if (is_renamed(work))
		VEC_PUSH(&reshaping->renames,
		    (struct rename){ work->new, work->old->space, name_of_helper(work->old, "move"),
		        work->new->space, work->new->name });
	return true;
}

static bool run_renames(struct reshaping *reshaping, struct error *err)
{
	size_t count = reshaping->renames.count;
	reshaping->renames.count = 0;
	return count == 0 ||
	    reshaping->dest->dialect->rename(reshaping->dest, reshaping->renames.items, count, err);
}

static bool create(struct jdbc_dest *dest, struct jdbc_sink *sink, struct admission *admission, struct error *err)
{
	if (!catalog_admit(dest, sink, tenure_of(sink), false, admission, err))
		return false;
	if (!admission->replaces_table)
		return true;
	return ddl_create(dest, sink, sink->full, true, admission->exists, err) &&
	    ddl_create_indexes(dest, sink, sink->full, sink->indexes, sink->index_count, err);
}

/*
 * The rows go first, so that no change of type has to convert them. Where DDL commits, readers would see that,
 * so there they go first only if the table cannot be altered with them in it.
 */
static bool conform(struct jdbc_dest *dest, struct work *work, struct error *err)
{
	struct jdbc_sink *sink = work->new;
	if (sink->tenure_before == TENURE_NONE)
		return true;
	tag_choose(sink, sink);
	bool may_clear = work->admission.clears_rows && sink->tenure_before == TENURE_MADE;
	if (!may_clear || dest->dialect->ddl_commits) {
		if (alter_table(dest, work->old, sink, true, err))
			return true;
		if (!may_clear || err->class != ERROR_TABLE)
			return false;
	}
	work->admission.clears_rows = false;
	return load_clear(dest, sink, err) && alter_table(dest, work->old, sink, true, err);
}

/* Where DDL commits, the old table leaves in the statement that brings the new one. */
static bool make_way(struct reshaping *reshaping, struct jdbc_sink *sink, struct error *err)
{
	struct jdbc_dest *dest = reshaping->dest;
	if (!dest->dialect->ddl_commits)
		return wire_define(dest, sink, err, "DROP TABLE %s", sink->full);
	const char *old = name_of_helper(sink, "old");
	char *drop =
	    xprintf("DROP TABLE IF EXISTS %s", name_qualified(dest->dialect, sink->space, old, &reshaping->arena));
	VEC_PUSH(&dest->after_commit, drop);
	VEC_PUSH(&reshaping->renames, (struct rename){ sink, sink->space, sink->name, sink->space, old });
	return wire_define(dest, sink, err, "%s", drop);
}

static bool put_in_place(struct reshaping *reshaping, struct work *work, struct error *err)
{
	struct jdbc_dest *dest = reshaping->dest;
	struct jdbc_sink *sink = work->new;
	if (!catalog_admit(dest, sink, sink->tenure_before, sink->load_flags & LOAD_ADDS, &work->admission, err))
		return false;
	if (!work->admission.replaces_table)
		return conform(dest, work, err);
	if (work->admission.exists && !make_way(reshaping, sink, err))
		return false;
	VEC_PUSH(&reshaping->renames, (struct rename){ sink, sink->space, sink->shadow, sink->space, sink->name });
	return true;
}

static bool define(struct reshaping *reshaping, struct work *work, struct error *err)
{
	switch (work->kind) {
	case RESHAPE_CREATE: return create(reshaping->dest, work->new, &work->admission, err);
	case RESHAPE_ALTER: return alter_table(reshaping->dest, work->old, work->new, false, err);
	case RESHAPE_LOADED: return put_in_place(reshaping, work, err);
	default: return true;
	}
}

static bool settle_rows(struct reshaping *reshaping, struct work *work, struct error *err)
{
	struct jdbc_dest *dest = reshaping->dest;
	struct jdbc_sink *sink = work->new;
	const struct admission *admission = &work->admission;
	bool loaded = work->kind == RESHAPE_LOADED;
	/* It prepares the rows that were there before, so it has no business with those of a copy. */
	if (admission->runs_custom_sql && !(loaded && admission->replaces_table) &&
	    !wire_run(dest, sink, err, "%s", sink->config.custom_sql))
		return false;
	if (admission->clears_rows && !load_clear(dest, sink, err))
		return false;
	return !loaded || admission->replaces_table || load_pour(dest, sink, admission, err);
}

static bool finish(struct reshaping *reshaping, struct work *work, struct error *err UNUSED)
{
	struct jdbc_sink *sink = work->new;
	reshaping->dest->proto->generation++;
	if (work->old != NULL)
		work->old->retired = true;
	if (sink == NULL || work->kind == RESHAPE_ALTER)
		return true;
	if (sink->base.fixed_target || (sink->load_flags & LOAD_ADDS))
		map_put(&sink->place->prepared, sink->full, reshaping->dest);
	sink->shadow = NULL;
	tenure_set(sink, work->admission.tenure);
	return true;
}

static bool run_phase(struct reshaping *reshaping, phase_fn *phase, struct error *err)
{
	VEC_FOREACH (work, &reshaping->steps)
		if (!phase(reshaping, work, err))
			return false;
	return true;
}

bool jdbc_reshape(struct destination *base, const struct reshape *steps, size_t count, struct error *err)
{
	struct reshaping all = { .dest = jdbc_dest_of(base) }, *r = &all;
	for (size_t i = 0; i < count; i++) {
		struct work work = { steps[i].kind, jdbc_sink_of(steps[i].old), jdbc_sink_of(steps[i].new), { 0 } };
		if ((work.new ? work.new : work.old)->query == NULL)
			VEC_PUSH(&all.steps, work);
		else if (work.new != NULL)
			tenure_set(work.new, TENURE_SHARED);
	}
	all.dest->linked_at = 0;
	bool ok = take_turn(all.dest, err) && wire_ready(all.dest, err) && run_phase(r, prepare, err) &&
	    run_phase(r, free_name, err) && run_phase(r, take_name, err) && run_renames(r, err) &&
	    run_phase(r, define, err) && run_renames(r, err) && run_phase(r, settle_rows, err) &&
	    run_phase(r, finish, err);
	all.dest->linked_at = 0;
	VEC_FREE(&all.steps);
	VEC_FREE(&all.renames);
	arena_free(&all.arena);
	return ok;
}

bool jdbc_level(struct destination *base, struct sink *instance, const struct table *now, struct error *err)
{
	struct jdbc_dest *dest = jdbc_dest_of(base);
	struct jdbc_sink *sink = jdbc_sink_of(instance);
	for (size_t i = 0; sink->query == NULL && i < now->column_count; i++) {
		const struct column *column = &now->columns[i];
		int index = column->counts && column->next_count > 0
		    ? table_find_column(instance->table, column->name)
		    : -1;
		if (index < 0)
			continue;
		if (!wire_ready(dest, err))
			return false;
		layout_prepare(dest, sink);
		if (!dest->dialect->level(dest, sink, (size_t)index, column->next_count, err))
			return false;
	}
	return true;
}

static bool is_granted(struct jdbc_dest *dest, const struct jdbc_sink *sink, struct error *err)
{
	if (dest->dialect->check_grants == NULL)
		return true;
	uint64_t space = hash_bytes(sink->space, strlen(sink->space), 0);
	if (space != dest->granted && !dest->dialect->check_grants(dest, sink->space, err))
		return false;
	dest->granted = space;
	return true;
}

bool jdbc_plan(struct destination *base, struct sink *instance, struct buf *statements, struct error *err)
{
	struct jdbc_dest *dest = jdbc_dest_of(base);
	struct jdbc_sink *sink = jdbc_sink_of(instance);
	struct admission admission;
	if (sink->query != NULL)
		return true;
	layout_prepare(dest, sink);
	tag_choose(sink, sink);
	if (!catalog_admit(dest, sink, tenure_of(sink), false, &admission, err))
		return false;
	if (tenure_of(sink) != TENURE_NONE && admission.exists)
		return true;
	if (admission.replaces_table && admission.exists)
		buf_printf(statements, "DROP TABLE %s;\n", sink->full);
	if (admission.replaces_table) {
		ddl_add_create(statements, sink, sink->full, true);
		buf_char(statements, '\n');
	}
	for (size_t i = 0; admission.replaces_table && i < sink->index_count; i++) {
		dest->dialect->add_indexes(statements, sink, sink->full, &sink->indexes[i], 1);
		buf_char(statements, '\n');
	}
	if (admission.runs_custom_sql)
		buf_printf(statements, "%s;\n", sink->config.custom_sql);
	if (admission.clears_rows)
		buf_printf(statements, "DELETE FROM %s;\n", sink->full);
	return admission.replaces_table ? is_granted(dest, sink, err) : layout_heed_target(dest, sink, err);
}
