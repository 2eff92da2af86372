/* Feeds and outlets: from a source table, through the transforms and the placeholders, to sink instances. */
#include "agent/pipeline/mirror.h"

#include "placeholder/placeholder.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

/* Readable where the job's name allows, and different for different names in any case. */
static void name_owner(struct outlet *outlet, const struct flow *flow)
{
	enum { LONGEST = 24 };
	const char *name = flow->flows->job->settings.name;
	char plain[LONGEST + 1], hash[18] = "";
	size_t len = 0;
	for (; name[len] && len < LONGEST && (isalnum((unsigned char)name[len]) || strchr("_-.", name[len])); len++)
		plain[len] = (char)tolower((unsigned char)name[len]);
	plain[len] = '\0';
	if (strcmp(plain, name) != 0)
		snprintf(hash, sizeof hash, "~%016" PRIx64, hash_bytes(name, strlen(name), 0));
	snprintf(outlet->owner, sizeof outlet->owner, "%s%s/%.10s/%.10s", plain, hash, flow->input->label,
	    outlet->sink->label);
}

struct outlet *outlet_of(struct outlets *outlets, struct flow *flow, struct job_sink *sink, const char *place)
{
	char *key = xprintf("%s %s", sink->label, place);
	struct outlet *outlet = map_get(&outlets->by_key, key);
	if (outlet != NULL) {
		free(key);
		return outlet;
	}
	outlet = NEW(struct outlet);
	*outlet = (struct outlet){ .sink = sink, .place = xstrdup(place), .key = key, .index = outlets->all.count };
	name_owner(outlet, flow);
	map_put(&outlets->by_key, key, outlet);
	VEC_PUSH(&outlets->all, outlet);
	return outlet;
}

static void outlet_free(void *arg)
{
	struct outlet *outlet = arg;
	free(outlet->place);
	free(outlet->key);
	position_free(&outlet->mark);
	map_free(&outlet->dirty_feeds, NULL);
	map_free(&outlet->dirty_targets, NULL);
	free(outlet);
}

void outlets_free(struct outlets *outlets)
{
	map_free(&outlets->by_key, outlet_free);
	VEC_FREE(&outlets->all);
}

struct sink *instance_new(
    struct flow *flow, struct job_sink *job_sink, const struct table *shape, struct error *err)
{
	const struct sink_ops *ops = job_sink->proto->ops;
	struct arena arena = { 0 };
	const struct node *rendered = placeholder_render(job_sink->section, shape, ops->unrendered, &arena);
	struct sink *sink = ops->instantiate(job_sink->proto, shape, rendered, err);
	arena_free(&arena);
	if (sink != NULL) {
		sink->proto = job_sink->proto;
		sink->table = table_ref(shape);
		sink->inexact = !flow_has_log(flow) || flow->source->skips_copy;
	}
	return sink;
}

void instance_free(struct sink *sink)
{
	if (sink == NULL)
		return;
	struct table *shape = (struct table *)sink->table;
	char *note = sink->note;
	sink->proto->ops->destroy_sink(sink);
	free(note);
	table_unref(shape);
}

/* A sink that keeps history takes tables of any shape side by side, so there a shared target merges nothing. */
char *instance_key(const struct outlet *outlet, const struct sink *sink)
{
	return xprintf(
	    "%s\n%s\n%s", outlet->key, sink->target, sink->proto->ops->keeps_history ? sink->table->path : "");
}

const struct evolve_policy *lane_policy(const struct lane *lane)
{
	static const struct evolve_policy frozen = { .mode = EVOLVE_IGNORE };
	return lane->path->source->source->hides_ddl ? &frozen : &lane->path->sink->policy;
}

/* The bindings met on the way to one output, last first. */
struct trail {
	struct binding *binding;
	const struct trail *earlier;
};

static void lane_add_steps(struct lane *lane, const struct trail *trail)
{
	if (trail == NULL)
		return;
	lane_add_steps(lane, trail->earlier);
	VEC_PUSH(&lane->steps, trail->binding);
}

static bool add_lane(struct mirror *mirror, struct feed *feed, const struct job_path *path,
    const struct trail *trail, struct error *err)
{
	struct lane lane = { .path = path, .out = trail ? trail->binding->out : feed->table };
	if ((lane.sink = instance_new(mirror->flow, path->sink, lane.out, err)) == NULL)
		return false;
	lane.outlet = outlet_of(mirror->outlets, mirror->flow, path->sink, lane.sink->place);
	lane.key = instance_key(lane.outlet, lane.sink);
	lane_add_steps(&lane, trail);
	VEC_PUSH(&feed->lanes, lane);
	return true;
}

static bool bind_from(struct mirror *mirror, struct feed *feed, const struct job_path *path, size_t at,
    const struct trail *trail, struct error *err)
{
	if (at == path->steps.count)
		return add_lane(mirror, feed, path, trail, err);
	struct step *step = path->steps.items[at]->step;
	struct binding *first = step->ops->bind(step, trail ? trail->binding->out : feed->table, err);
	for (struct binding *binding = first; binding != NULL; binding = binding->also)
		VEC_PUSH(&feed->bindings, binding);
	for (struct binding *binding = first; binding != NULL; binding = binding->also)
		if (binding->out && !bind_from(mirror, feed, path, at + 1, &(struct trail){ binding, trail }, err))
			return false;
	return first != NULL;
}

struct feed *feed_new_passive(struct mirror *mirror, const struct table *table)
{
	struct feed *feed = NEW(struct feed);
	feed->table = table_ref(table);
	feed->report = report_of(&mirror->flow->reports, table->path);
	return feed;
}

struct feed *feed_new(struct mirror *mirror, const struct table *table, struct error *err)
{
	struct feed *feed = feed_new_passive(mirror, table);
	VEC_FOREACH (path, &mirror->flow->paths) {
		if (!bind_from(mirror, feed, *path, 0, NULL, err)) {
			feed_free(feed);
			return NULL;
		}
	}
	return feed;
}

void feed_drop_lane(struct feed *feed, size_t index)
{
	struct lane *lane = &feed->lanes.items[index];
	VEC_FREE(&lane->steps);
	free(lane->key);
	instance_free(lane->sink);
	fit_free(lane->fit);
	memmove(lane, lane + 1, (--feed->lanes.count - index) * sizeof *lane);
}

void feed_free(struct feed *feed)
{
	if (feed == NULL)
		return;
	while (feed->lanes.count > 0)
		feed_drop_lane(feed, feed->lanes.count - 1);
	/* Last first, as each borrows the output of an earlier one. */
	for (size_t i = feed->bindings.count; i-- > 0;) {
		struct binding *binding = feed->bindings.items[i];
		struct table *out = binding->out;
		binding->destroy(binding);
		table_unref(out);
	}
	if (feed->table->feed == feed)
		feed->table->feed = NULL;
	table_unref(feed->table);
	VEC_FREE(&feed->lanes);
	VEC_FREE(&feed->stale);
	VEC_FREE(&feed->bindings);
	free(feed);
}

bool feed_keeps_history(const struct feed *feed)
{
	VEC_FOREACH (lane, &feed->lanes)
		if (outlet_keeps_history(lane->outlet))
			return true;
	return false;
}

const struct lane *feed_plain_lane(const struct feed *feed)
{
	const struct lane *lane = feed->lanes.items;
	return feed->lanes.count == 1 && lane->steps.count == 0 && lane->fit == NULL ? lane : NULL;
}

bool feed_is_whole(const struct feed *feed)
{
	return feed != NULL && feed->streaming && !feed->partial;
}

bool feed_streams_to(const struct feed *feed, const struct target *target)
{
	VEC_FOREACH (lane, &feed->lanes)
		if (lane->target == target)
			return feed->streaming;
	return false;
}

bool feed_has_lane_to(const struct feed *feed, const struct outlet *outlet)
{
	VEC_FOREACH (lane, &feed->lanes)
		if (lane->outlet == outlet)
			return true;
	return false;
}

void feed_report_streaming(const struct feed *feed)
{
	if (feed->partial)
		report_needs_copy(feed->report, feed->report->reason ? feed->report->reason : NEW_TARGET_REASON);
	else
		report_phase(feed->report, PHASE_STREAMING);
}
