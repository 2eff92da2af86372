#include "agent/pipeline/session.h"

#include "lib/log.h"

#include <unistd.h>

enum {
	FIRST_PAUSE_MS = 100,
	LAST_PAUSE_MS = 4000,
	STEADY_MS = 10000,   /* a session that lasts this long ends a run of failures */
	PATIENCE_MS = 60000, /* for a job that is meant to end, with a server that stays away */
	FREE_RESTARTS = 10,
};

static void add_flow(struct flows *flows, const struct job_source *whole, struct job_source *input)
{
	struct flow *flow = NEW(struct flow);
	*flow = (struct flow){
		.flows = flows, .input = input, .source = input->source, .behind_bytes = -1, .held_bytes = -1
	};
	input->rows_per_second = whole->rows_per_second;
	input->bytes_per_second = whole->bytes_per_second;
	VEC_FOREACH (path, &flows->job->paths)
		if (path->source == whole)
			VEC_PUSH(&flow->paths, path);
	VEC_PUSH(&flows->all, flow);
}

void flows_init(struct flows *flows, struct job *job, struct state *state)
{
	*flows = (struct flows){ .job = job, .state = state, .lease_until_ms = INT64_MAX };
	VEC_FOREACH (input, &job->sources) {
		size_t shares = (*input)->source->shares.count;
		for (size_t i = 0; i < MAX(shares, (size_t)1); i++)
			add_flow(flows, *input, shares ? &(*input)->shares[i] : *input);
	}
}

void flows_free(struct flows *flows)
{
	VEC_FOREACH (item, &flows->all)
		task_cancel((*item)->task);
	VEC_FOREACH (item, &flows->all)
		task_stop(&(*item)->task);
	VEC_FOREACH (item, &flows->all) {
		struct flow *flow = *item;
		VEC_FREE(&flow->paths);
		map_free(&flow->disowned, NULL);
		map_free(&flow->reports, report_free);
		map_free(&flow->marks, free);
		position_free(&flow->position);
		free(flow);
	}
	VEC_FREE(&flows->all);
	map_free(&flows->claims, NULL);
	map_free(&flows->places, free);
}

bool flows_store_places(struct flows *flows, struct error *err)
{
	if (flows->places_stored == map_count(&flows->places))
		return true;
	VEC(struct mark) fields = { 0 };
	MAP_FOREACH (it, &flows->places)
		VEC_PUSH(&fields, (struct mark){ it.key, it.value });
	flows->places_tried = fields.count;
	bool ok = state_write(flows->state, "places", fields.items, fields.count, STATE_DURABLE, err);
	if (ok)
		flows->places_stored = fields.count;
	VEC_FREE(&fields);
	return ok;
}

void flow_resync(struct flow *flow, const char *path)
{
	struct report *report = report_of(&flow->reports, path);
	report->resync = true;
	report->retry_at_ms = 0;
	if (flow->session != NULL) {
		flow->session->survey_due = true;
		condition_signal(&flow->session->changed);
	}
}

double flow_seconds_for(const struct flow *flow, const struct change *change)
{
	const struct job_source *input = flow->input;
	const struct value *row = change->after ? change->after : change->before;
	size_t bytes = 0;
	for (size_t i = 0; row != NULL && change->kind != CHANGE_CASCADE && i < change->table->column_count; i++)
		bytes += row[i].state == VALUE_SET ? row[i].len : 0;
	double by_rows = input->rows_per_second > 0 ? 1.0 / (double)input->rows_per_second : 0;
	double by_bytes = input->bytes_per_second > 0 ? (double)bytes / (double)input->bytes_per_second : 0;
	return MAX(by_rows, by_bytes);
}

size_t flow_readers(const struct flow *flow)
{
	enum { FEWEST = 2, MOST = 4 };
	int64_t cores = sysconf(_SC_NPROCESSORS_ONLN), asked = flow->flows->job->copy_connections;
	int64_t chosen = asked > 0 ? asked : MIN(MAX(cores, (int64_t)FEWEST), (int64_t)MOST);
	return (size_t)MIN(chosen, (int64_t)SNAPSHOT_MAX_READERS);
}

int64_t flow_lag_ms(const struct flow *flow)
{
	int64_t lag = clock_wall_ms() - flow->position.time_ms;
	return flow->position.time_ms == 0 ? -1 : MAX(lag, 0);
}

char *flow_name_of(const struct flow *flow, const char *text)
{
	return flow == flow->flows->all.items[0] ? xstrdup(text) : xprintf("%s:%s", flow->input->label, text);
}

struct flow *flow_of_name(const struct flows *flows, const char *name, const char **text)
{
	VEC_FOREACH (flow, &flows->all) {
		size_t len = strlen((*flow)->input->label);
		if (flow != flows->all.items && strncmp(name, (*flow)->input->label, len) == 0 &&
		    name[len] == ':') {
			*text = name + len + 1;
			return *flow;
		}
	}
	*text = name;
	return flows->all.items[0];
}

struct streak {
	int failures;
	int64_t began_ms;
};

static bool may_retry(const struct flow *flow, const struct streak *streak, const struct error *err)
{
	enum { TRIES_WITHOUT_LOG = 4 };
	if (err->class != ERROR_TRANSIENT && err->class != ERROR_AGAIN)
		return false;
	if (!flow_has_log(flow)) /* with no marks, a second try would write the same rows again */
		return flow->changes == 0 && streak->failures < TRIES_WITHOUT_LOG;
	bool ends = flow->flows->once || flow->source->bounded;
	return !ends || err->class == ERROR_AGAIN || clock_ms() - streak->began_ms < PATIENCE_MS;
}

static void note_error(struct flow *flow, const struct error *err)
{
	flow->error = *err;
	flow->error_ms = clock_wall_ms();
}

static void back_off(struct flow *flow, const struct streak *streak, const struct error *cause)
{
	int64_t pause = MIN((int64_t)FIRST_PAUSE_MS << MIN(streak->failures - 1, 8), (int64_t)LAST_PAUSE_MS);
	struct error cancelled;
	if (cause->class == ERROR_AGAIN && streak->failures <= FREE_RESTARTS) {
		log_debug("starting over source=%s reason=\"%s\"", flow->input->label, cause->message);
		return;
	}
	bool news = streak->failures == 1 || strcmp(flow->error.message, cause->message) != 0;
	log_line(news ? LEVEL_WARNING : LEVEL_DEBUG,
	    "interrupted source=%s reason=\"%s\" attempt=%d retry_in=%.1fs", flow->input->label, cause->message,
	    streak->failures, (double)pause / 1000);
	if (news && cause->hint[0] != '\0')
		log_warning("waiting for a remedy hint=\"%s\"", cause->hint);
	note_error(flow, cause);
	flow->retries++;
	for (int64_t until = clock_ms() + pause; !flow->flows->stopping && (pause = until - clock_ms()) > 0;)
		if (!condition_wait(&flow->flows->changed, (int)pause, &cancelled))
			return;
}

static bool run_session(struct flow *flow, struct streak *streak, struct error *err)
{
	int64_t began = clock_ms(), commits = flow->commits;
	struct session *session = flow->session = session_new(flow);
	flow->measured_ms = began;
	bool ok = session_run(session, err);
	bool steady = flow->connected && (clock_ms() - began > STEADY_MS || flow->commits > commits + 2);
	flow->session = NULL;
	flow->connected = false;
	session_free(session);
	if (steady || streak->failures == 0)
		*streak = (struct streak){ .began_ms = clock_ms() };
	streak->failures++;
	return ok;
}

static void run_flow(void *arg)
{
	struct flow *flow = arg;
	struct streak streak = { 0 };
	struct error err;
	while (!flow->flows->stopping && !run_session(flow, &streak, &err) && err.class != ERROR_CANCELLED) {
		if (!may_retry(flow, &streak, &err)) {
			note_error(flow, &err);
			flow->failed = true;
			break;
		}
		back_off(flow, &streak, &err);
	}
	flow->ended = true;
	condition_signal(&flow->flows->changed);
}

void flow_start(struct flow *flow)
{
	flow->task = task_start(run_flow, flow);
}
