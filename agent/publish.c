#include "agent/publish.h"

#include "lib/json.h"

#include <inttypes.h>
#include <time.h>

struct fields {
	struct arena arena;
	VEC(struct mark) marks;
};

const char *iso_time(struct arena *arena, int64_t ms)
{
	time_t seconds = (time_t)(ms / 1000);
	struct tm utc;
	char text[32];
	strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &utc));
	return arena_strdup(arena, text);
}

static void add(struct fields *fields, const char *key, const char *value)
{
	VEC_PUSH(&fields->marks,
	    (struct mark){ arena_strdup(&fields->arena, key), arena_strdup(&fields->arena, value) });
}

static bool send_fields(
    const struct flows *flows, const char *hash, struct fields *fields, unsigned flags, struct error *err)
{
	bool ok = state_write(flows->state, hash, fields->marks.items, fields->marks.count, flags, err);
	VEC_FREE(&fields->marks);
	arena_free(&fields->arena);
	return ok;
}

static void add_offsets(struct fields *fields, const struct flow *flow, bool first)
{
	struct arena *arena = &fields->arena;
	const char *label = flow->input->label;
	const struct position *position = &flow->position;
	add(fields, arena_printf(arena, "%s.position", label), position->text);
	add(fields, arena_printf(arena, "%s.gtid", label), position->gtid);
	add(fields, arena_printf(arena, "%s.time", label),
	    position->time_ms ? iso_time(arena, position->time_ms) : NULL);
	MAP_FOREACH (it, &flow->marks)
		add(fields, arena_printf(arena, "%s%s%s.position", it.key, first ? "" : ".", first ? "" : label),
		    it.value);
}

bool publish_offsets(const struct flows *flows, struct error *err)
{
	struct fields fields = { 0 };
	VEC_FOREACH (flow, &flows->all)
		if ((*flow)->position.text != NULL)
			add_offsets(&fields, *flow, flow == flows->all.items);
	return send_fields(flows, "offsets", &fields, 0, err);
}

/* Until a source has been surveyed, its reports are not the whole truth, and must not replace what is stored. */
static bool knows_all_tables(const struct flows *flows)
{
	VEC_FOREACH (flow, &flows->all)
		if ((*flow)->position.text == NULL && flow_has_log(*flow))
			return false;
	return true;
}

static bool publish_tables(struct publisher *publisher, struct error *err)
{
	struct fields fields = { 0 };
	bool replaces = !publisher->is_current && knows_all_tables(publisher->flows);
	VEC_FOREACH (flow, &publisher->flows->all) {
		MAP_FOREACH (it, &(*flow)->reports) {
			struct report *report = it.value;
			struct arena arena = { 0 };
			if (!report->changed && !replaces)
				continue;
			char *name = flow_name_of(*flow, it.key);
			add(&fields, name,
			    report_is_shown(report) ? json_text(&arena, report_save(&arena, report)) : NULL);
			free(name);
			report->changed = false;
			arena_free(&arena);
		}
	}
	publisher->is_current |= replaces;
	return send_fields(publisher->flows, "tables", &fields, replaces ? STATE_REPLACE : 0, err);
}

static struct node *status_of_flow(struct arena *arena, const struct flow *flow)
{
	struct node *status = node_new(arena, NODE_OBJECT);
	node_add_text(arena, status, "source", flow->input->label);
	node_add_bool(arena, status, "connected", flow->connected);
	node_add_text(arena, status, "position", flow->position.text);
	if (flow_lag_ms(flow) >= 0)
		node_add_int(arena, status, "lag_ms", flow_lag_ms(flow));
	if (flow->behind_bytes >= 0)
		node_add_int(arena, status, "lag_bytes", flow->behind_bytes);
	if (flow->held_bytes >= 0)
		node_add_int(arena, status, "held_bytes", flow->held_bytes);
	node_add_int(arena, status, "changes", flow->changes);
	node_add_int(arena, status, "copied_rows", flow->copied_rows);
	node_add_int(arena, status, "commits", flow->commits);
	node_add_int(arena, status, "retries", flow->retries);
	if (flow->error_ms != 0) {
		node_add_text(arena, status, "error", flow->error.message);
		node_add_text(arena, status, "hint", flow->error.hint[0] ? flow->error.hint : NULL);
		node_add_text(arena, status, "error_time", iso_time(arena, flow->error_ms));
	}
	return status;
}

struct node *status_of_flows(struct arena *arena, const struct flows *flows)
{
	struct node *list = node_new(arena, NODE_LIST);
	VEC_FOREACH (flow, &flows->all)
		if (!(*flow)->waits_turn)
			node_add(arena, list, NULL, status_of_flow(arena, *flow));
	return list;
}

static bool publish_status(struct publisher *publisher, struct error *err)
{
	struct fields fields = { 0 };
	add(&fields, "version", arena_printf(&fields.arena, "%d", STATUS_VERSION));
	add(&fields, "time", iso_time(&fields.arena, clock_wall_ms()));
	add(&fields, "time_ms", arena_printf(&fields.arena, "%" PRId64, clock_wall_ms()));
	add(&fields, "sources", json_text(&fields.arena, status_of_flows(&fields.arena, publisher->flows)));
	return send_fields(publisher->flows, "status", &fields, 0, err);
}

bool publish(struct publisher *publisher, struct error *err)
{
	if (!publisher->is_current)
		publisher->flows->places_stored = 0;
	if (publish_tables(publisher, err) && publish_offsets(publisher->flows, err) &&
	    flows_store_places(publisher->flows, err) && publish_status(publisher, err))
		return true;
	publisher->is_current = false;
	return false;
}
