#include "agent/job/union.h"

#include "cdc/fake/fake.h"
#include "transform/simple/simple.h"

/* Adds the name that `table` has after the steps. A step that refuses it says so when the job runs. */
static void add_name(
    struct job *job, struct node *section, const struct table *table, struct job_step **steps, size_t count)
{
	if (count == 0) {
		node_add_text(&job->arena, section, "database", table->database);
		node_add_text(&job->arena, section, "schema", table->schema);
		node_add_text(&job->arena, section, "table", table->name);
		return;
	}
	struct error later;
	struct binding *binding = steps[0]->step->ops->bind(steps[0]->step, table, &later);
	if (binding == NULL)
		return;
	struct table *out = binding->out;
	if (out != NULL)
		add_name(job, section, out, steps + 1, count - 1);
	binding->destroy(binding);
	table_unref(out);
}

/* A new reference, or NULL. */
static struct table *only_table(const struct job_path *path)
{
	struct source *source = path->source->source;
	struct listing listing = { 0 };
	struct error none;
	bool single =
	    source->ops == &fake_source && fake_source.describe(source, &listing, &none) && listing.count == 1;
	struct table *table = single ? table_ref(listing.items[0].table) : NULL;
	listing_free(&listing);
	return table;
}

bool union_applies(const struct job_path *path)
{
	struct table *table = only_table(path);
	bool applies = table != NULL;
	table_unref(table);
	return applies;
}

bool union_step(struct job *job, const struct job_path *first, struct job_step **step, struct error *err)
{
	struct node *section = node_new(&job->arena, NODE_OBJECT);
	struct table *table = only_table(first);
	*step = NULL;
	if (table != NULL)
		add_name(job, section, table, first->steps.items, first->steps.count);
	table_unref(table);
	return section->count == 0 || (*step = job_add_step(job, &table_merge_step, section, NULL, err)) != NULL;
}
