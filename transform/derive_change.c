#include "transform/derive.h"

#include "cdc/row_kind.h"

struct passage {
	const struct derive *d;
	derive_fn *compute;
	void *arg;
	struct change change; /* of the input, with its after image as whole as the log allows */
	struct arena *arena;
	struct error *err;
};

static bool report_lack(const struct passage *p, const char *what)
{
	return row_report_lack(p->d->in, what, "a transform", p->err);
}

static bool all_present(const struct reads *reads, const struct value *row)
{
	for (size_t i = 0; i < reads->count; i++)
		if (row[reads->columns[i]].state == VALUE_ABSENT)
			return false;
	return true;
}

/* Is it certain that the update left these columns as they were? */
static bool unchanged(const struct passage *p, const struct reads *reads)
{
	const struct change *change = &p->change;
	for (size_t i = 0; i < reads->count; i++) {
		size_t column = reads->columns[i];
		struct value now = change->after[column];
		if (now.state != VALUE_ABSENT &&
		    !(change->before ? value_equal(change->before[column], now)
		                     : key_has(&p->d->in->identity, column)))
			return false;
	}
	return true;
}

static bool map_image(const struct passage *p, struct value *in, bool before, struct derive_row *row)
{
	const struct derive *d = p->d;
	*row = (struct derive_row){ &p->change, before, in, in, d->filters && all_present(&d->filter, in), false,
		p->arena };
	if (!d->prefix) {
		row->out = arena_alloc(p->arena, d->columns.count * sizeof(struct value));
		for (size_t i = 0; i < d->columns.count; i++) {
			const struct derived_column *column = &d->columns.items[i];
			if (column->from >= 0)
				row->out[i] = in[column->from];
			else if (p->change.kind == CHANGE_INSERT || all_present(&column->reads, in))
				row->out[i] = (struct value){ .state = VALUE_NULL };
			else if (before || unchanged(p, &column->reads))
				row->out[i] = (struct value){ .state = VALUE_ABSENT };
			else
				return report_lack(p, "a value that an update did not change");
		}
	}
	return !(d->computes || row->judge) || p->compute(p->arg, row, p->err);
}

/* Does the old image say which row of the output is meant? */
static bool check_old_row(const struct passage *p, const struct value *row)
{
	const struct table *out = p->d->out;
	bool bag = out->identity.count == 0;
	for (size_t i = 0; i < (bag ? out->column_count : out->identity.count); i++)
		if (row == NULL || row[bag ? i : out->identity.columns[i]].state == VALUE_ABSENT)
			return report_lack(p, "the old values of a row");
	return true;
}

/* The old image of an update that has none: its identity, which did not change. */
static struct value *identity_image(const struct passage *p)
{
	const struct table *in = p->d->in;
	struct value *row = arena_alloc(p->arena, in->column_count * sizeof *row);
	for (size_t i = 0; i < in->column_count; i++)
		row[i] = key_has(&in->identity, i) ? p->change.after[i] : (struct value){ .state = VALUE_ABSENT };
	return row;
}

/* Turns an update into what its two verdicts leave of it. `old` may be unjudged. */
static bool cross_filter(
    const struct passage *p, const struct derive_row *old, const struct derive_row *new, struct change *result)
{
	bool known = old->judge || unchanged(p, &p->d->filter);
	bool was_dropped = old->judge ? old->dropped : known && new->dropped;
	if (!new->judge)
		return report_lack(p, "a value that an update did not change");
	if (!known)
		result->flags |= CHANGE_UNSURE;
	if (was_dropped)
		result->before = NULL;
	if (new->dropped)
		result->after = NULL;
	if (was_dropped != new->dropped) {
		result->kind = was_dropped ? CHANGE_INSERT : CHANGE_DELETE;
		result->flags |= CHANGE_HALF;
	}
	if (result->after != NULL && (was_dropped || !known) && !row_is_whole(result->after, p->d->columns.count))
		return report_lack(p, "a value of a row that may be new to the filter");
	return true;
}

static bool map_update(struct passage *p, struct change *result)
{
	const struct derive *d = p->d;
	struct derive_row old = { 0 }, new;
	if (d->computes || d->filters || d->rekeyed)
		p->change.after = change_filled_after(&p->change, p->arena);
	struct value *before =
	    p->change.before || !(d->filters || d->rekeyed) ? p->change.before : identity_image(p);
	if ((before != NULL && !map_image(p, before, true, &old)) || !map_image(p, p->change.after, false, &new))
		return false;
	result->before = old.out;
	result->after = new.out;
	if (d->filters && !cross_filter(p, &old, &new, result))
		return false;
	if (d->rekeyed && result->before != NULL && !check_old_row(p, result->before))
		return false;
	if (result->kind == CHANGE_UPDATE && p->change.before == NULL)
		result->before = NULL;
	return true;
}

/* derive_end() has made sure that a cascade either applies as it is, or touches nothing in the output. */
static bool map_cascade(const struct derive *d, struct change *change)
{
	const struct foreign_key *fk = &d->in->foreign_keys[change->foreign_key];
	for (size_t i = 0; i < d->out->foreign_key_count; i++) {
		if (text_equal(d->out->foreign_keys[i].name, fk->name)) {
			change->foreign_key = (uint16_t)i;
			return true;
		}
	}
	return false;
}

bool derive_change(const struct derive *d, const struct change *change, derive_fn *compute, void *arg,
    struct changes *out, struct arena *arena, struct error *err)
{
	struct passage p = { d, compute, arg, *change, arena, err };
	struct change result = *change;
	struct derive_row row;
	bool passes = true;
	result.table = d->out;
	switch (change->kind) {
	case CHANGE_INSERT:
		if (!map_image(&p, change->after, false, &row))
			return false;
		result.after = row.out;
		passes = !row.dropped;
		break;
	case CHANGE_DELETE:
		if (!map_image(&p, change->before, true, &row) ||
		    (d->rekeyed && !row.dropped && !check_old_row(&p, row.out)))
			return false;
		result.before = row.out;
		result.flags |= d->filters && !row.judge ? CHANGE_UNSURE : 0;
		passes = !row.dropped;
		break;
	case CHANGE_UPDATE:
		if (!map_update(&p, &result))
			return false;
		passes = result.before != NULL || result.after != NULL;
		break;
	case CHANGE_CASCADE: passes = map_cascade(d, &result); break;
	default: break;
	}
	if (passes)
		VEC_PUSH(out, result);
	return true;
}
