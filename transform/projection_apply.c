/* Computes the rows of a projection. transform/derive.h decides what becomes of each change. */
#include "cdc/nested.h"
#include "cdc/row_kind.h"
#include "transform/projection_private.h"

enum { MAX_EXPLODED_ROWS = 1 << 22 };

static bool lack(const struct projector *p, const char *what, struct error *err)
{
	return row_report_lack(p->derive.in, what, "this transform", err);
}

static bool fail(const struct projector *p, const char *column, struct error *err)
{
	return p->program.absent >= 0 ? lack(p, "a value of a row", err) : projector_blame(p, column, err);
}

/* A filter by the clock may have passed the old row, whatever it says now. */
static bool filter_drifts(const struct projector *p)
{
	return p->filter != NULL && (p->filter->traits & EXPR_VOLATILE);
}

static bool compute(void *arg, struct derive_row *row, struct error *err)
{
	struct projector *p = arg;
	struct datum verdict;
	p->program.row = row->in;
	p->program.event = row_kind_signs[change_row_kind(row->change, row->before)];
	if (row->judge && !(row->before && filter_drifts(p))) {
		if (!expr_evaluate(p->filter, &verdict))
			return fail(p, NULL, err);
		if ((row->dropped = verdict.null || !verdict.integer))
			return true;
	}
	for (size_t i = 0; p->derive.computes && i < p->outputs.count; i++) {
		struct expr *expr = p->outputs.items[i].expr;
		if (expr == NULL)
			continue;
		if (row->out[i].state == VALUE_ABSENT) {
			/* It would be taken as unchanged, which only the columns that it reads are. */
			if ((expr->traits & EXPR_PER_EVENT) && (!row->before || p->projection->soft_delete))
				return lack(p, "a value of a row", err);
		} else if (!expr_evaluate_value(expr, &row->out[i])) {
			return fail(p, p->derive.out->columns[i].name, err);
		}
	}
	return true;
}

/* A delete writes the row as it last was; or, where the log has only its key, what is known of it. */
static bool keep_deleted(const struct projector *p, struct change *change, bool guessed, struct error *err)
{
	bool bag = p->derive.out->identity.count == 0;
	if (change->kind == CHANGE_DELETE) {
		if (guessed)
			return lack(p, "the old values of a row", err);
		change->kind = row_is_whole(change->before, p->outputs.count) ? CHANGE_INSERT : CHANGE_UPDATE;
		change->after = change->before;
		change->before = NULL;
		change->flags &= ~CHANGE_HALF;
	}
	/* A kept row may hold the key that this one takes. */
	if (!bag && !(change->flags & CHANGE_COPIED) && (change->kind == CHANGE_INSERT || change->before != NULL))
		change->flags |= CHANGE_UNSURE;
	return true;
}

/* Appends a change for each combination of the elements of the arrays from `column` on. */
static bool explode(
    struct projector *p, struct change change, struct value *row, size_t column, struct changes *out)
{
	struct arena *arena = p->program.arena;
	while (column < p->outputs.count &&
	    !(p->outputs.items[column].item && p->outputs.items[column].item->exploded))
		column++;
	if (column == p->outputs.count) {
		change.before = change.kind == CHANGE_DELETE ? row : NULL;
		change.after = change.kind == CHANGE_INSERT ? row : NULL;
		VEC_PUSH(out, change);
		return out->count <= MAX_EXPLODED_ROWS ||
		    error_set(
		        p->program.err, ERROR_TABLE, "EXPLODE makes more than %d rows of one", MAX_EXPLODED_ROWS);
	}
	const struct output *output = &p->outputs.items[column];
	struct nested items;
	nested_open(&items, &output->expr->type,
	    row[column].state == VALUE_SET ? value_slice(row[column]) : SLICE("[]"), arena);
	for (bool more = nested_next(&items) || output->item->outer; more; more = nested_next(&items)) {
		struct value *copy = arena_copy(arena, row, p->outputs.count * sizeof *row);
		copy[column] = items.value;
		if (!explode(p, change, copy, column + 1, out))
			return false;
	}
	return true;
}

static bool explode_last(struct projector *p, struct changes *out, struct error *err)
{
	struct change change = out->items[--out->count];
	struct value *before = change.before, *after = change.after;
	if ((change.kind == CHANGE_UPDATE && before == NULL) ||
	    (after != NULL && !row_is_whole(after, p->outputs.count)))
		return lack(p, "a value of a row", err);
	change.flags |= change.kind == CHANGE_UPDATE ? CHANGE_HALF : 0;
	change.kind = CHANGE_DELETE;
	if (before != NULL && !explode(p, change, before, 0, out))
		return false;
	change.kind = CHANGE_INSERT;
	return after == NULL || explode(p, change, after, 0, out);
}

static bool refuse_unstable(const struct projector *p, struct error *err)
{
	error_set(
	    err, ERROR_TABLE, "it differs each time, so the row that an update or a delete means cannot be found");
	error_hint(err, "Keep the table's key in the output, and leave this column out of the key.");
	return projector_blame(p, p->unstable, err);
}

/* `result` is the last of `out`, and comes of a change to one row. */
static bool amend(struct projector *p, const struct change *change, struct changes *out, struct error *err)
{
	struct change *result = &out->items[out->count - 1];
	bool guessed = (result->flags & ~change->flags & CHANGE_UNSURE) != 0; /* whether the old row passed */
	if (change->kind != CHANGE_INSERT) {
		if (p->unstable != NULL && result->kind != CHANGE_INSERT)
			return refuse_unstable(p, err);
		if (guessed && !p->key_is_sure) /* its key may be that of another row, which passed */
			return lack(p, "the old values of a row", err);
		if (filter_drifts(p) && result->after != NULL && !row_is_whole(result->after, p->outputs.count))
			return lack(p, "a value of a row that may be new to the filter", err);
		result->flags |= filter_drifts(p) ? CHANGE_UNSURE : 0;
	}
	if (!p->key_is_sure && !(change->flags & CHANGE_COPIED))
		result->flags |= CHANGE_UNSURE;
	if (p->projection->soft_delete)
		return keep_deleted(p, result, guessed, err);
	return !p->explodes || explode_last(p, out, err);
}

bool projector_apply(struct binding *binding, const struct change *change, struct changes *out, struct arena *arena,
    struct error *err)
{
	struct projector *p = container_of(binding, struct projector, binding);
	size_t count = out->count;
	p->program.arena = arena;
	p->program.err = err;
	p->program.event_ms = change->flags & CHANGE_COPIED ? 0 : change->time_ms;
	p->program.now_ms = 0;
	if (!derive_change(&p->derive, change, compute, p, out, arena, err))
		return false;
	return out->count == count || change->kind > CHANGE_DELETE || amend(p, change, out, err);
}
