/* A sink carries a cascade on by the rows of its own targets. This finds the tables that it cannot reach so. */
#include "agent/pipeline/mirror.h"

bool passes_cascades(const struct table *parent, const struct foreign_key *fk)
{
	for (const struct foreign_key *up = parent->foreign_keys;
	     up < parent->foreign_keys + parent->foreign_key_count; up++) {
		if (up->on_delete == FOREIGN_CASCADE && fk->on_delete != FOREIGN_NONE)
			return true;
		for (size_t i = 0; i < fk->parent_columns.count && fk->on_update != FOREIGN_NONE; i++)
			if (key_has(&up->key, (size_t)table_find_column(parent, fk->parent_columns.items[i])))
				return true;
	}
	return false;
}

static const struct foreign_key *find_key(const struct table *table, const char *name)
{
	for (size_t i = 0; i < table->foreign_key_count; i++)
		if (text_equal(table->foreign_keys[i].name, name))
			return &table->foreign_keys[i];
	return NULL;
}

/* Does the lane's target have every row and column that `fk` refers to? */
static bool holds_parents(const struct lane *lane, const struct foreign_key *fk)
{
	const struct table *shape = lane->target->sink->table;
	bool holds = text_equal(shape->path, fk->parent);
	VEC_FOREACH (step, &lane->steps)
		holds &= !(*step)->hides_rows;
	for (size_t i = 0; i < fk->parent_columns.count; i++)
		holds &= table_find_column(shape, fk->parent_columns.items[i]) >= 0;
	return holds;
}

static bool reaches(const struct feed *parent, const struct lane *lane, const char *key_name)
{
	if (outlet_keeps_history(lane->outlet) || find_key(lane->out, key_name) == NULL)
		return true;
	const struct foreign_key *fk = find_key(lane->target->sink->table, key_name);
	VEC_FOREACH (above, &parent->lanes)
		if (fk != NULL && above->outlet == lane->outlet && holds_parents(above, fk))
			return true;
	return false;
}

static struct feed *find_below(const struct mirror *mirror, struct feed *parent, struct map *seen)
{
	if (map_put(seen, parent->table->path, parent) != NULL)
		return NULL;
	MAP_FOREACH (it, &mirror->feeds) {
		struct feed *child = it.value, *found;
		for (size_t i = 0; child->streaming && i < child->table->foreign_key_count; i++) {
			const struct foreign_key *fk = &child->table->foreign_keys[i];
			if (!text_equal(fk->parent, parent->table->path) || !passes_cascades(parent->table, fk))
				continue;
			VEC_FOREACH (lane, &child->lanes)
				if (!reaches(parent, lane, fk->name))
					return parent->partial && !feed_has_lane_to(parent, lane->outlet) ? parent
					                                                                  : child;
			if ((found = find_below(mirror, child, seen)) != NULL)
				return found;
		}
	}
	return NULL;
}

struct feed *mirror_find_cut_off(const struct mirror *mirror, struct feed *feed)
{
	if (feed->cascades_checked == mirror->serial)
		return NULL;
	struct map seen = { 0 };
	struct feed *found = find_below(mirror, feed, &seen);
	map_free(&seen, NULL);
	if (found == NULL)
		feed->cascades_checked = mirror->serial;
	return found;
}
