#include "agent/runner.h"

#include "agent/state/lease.h"
#include "lib/log.h"

enum { STANDBY_POLL_MS = 500, COPY_PUBLISH_MS = 500, FAREWELL_MS = 1000 };

bool job_has_state(const struct job *job)
{
	VEC_FOREACH (input, &job->sources)
		if ((*input)->source->ops->begin != NULL)
			return true;
	return false;
}

void runner_init(struct runner *runner, struct job *job, struct state *state, bool once)
{
	*runner = (struct runner){ .publisher.flows = &runner->flows };
	flows_init(&runner->flows, job, state);
	runner->flows.once = once;
}

void runner_free(struct runner *runner)
{
	task_stop(&runner->keeper);
	flows_free(&runner->flows);
	map_free(&runner->requests, free);
}

static void stop_flows(struct runner *runner)
{
	runner->flows.stopping = true;
	condition_signal(&runner->flows.changed);
}

void runner_stop(struct runner *runner)
{
	runner->stop_asked = true;
	stop_flows(runner);
}

static void note_store(struct runner *runner, bool ok, const struct error *err)
{
	if (!ok && err->class == ERROR_CANCELLED)
		return;
	if (!ok && !runner->store_is_down)
		log_warning("state store unreachable reason=\"%s\"", err->message);
	else if (ok && runner->store_is_down)
		log_info("state store is back");
	runner->store_is_down = !ok;
	runner->publisher.is_current &= ok;
}

/*
 * Returns once nobody else holds the lease. A standby counts by its own clock how long the lease has stood
 * still, and a lease that vanishes counts as one more renewal, since the store may only have lost it.
 */
static bool await_turn(struct runner *runner, struct error *err)
{
	struct holder holder;
	int64_t seen = 0, seen_at = 0;
	for (bool renewed = false; !runner->flows.stopping && !runner->flows.job->settings.shared;) {
		bool reachable = lease_look(runner->flows.state, &holder, err);
		if (!reachable && err->class != ERROR_TRANSIENT)
			return false;
		note_store(runner, reachable, err);
		bool gone = !holder.present && (holder.renewed_ms != 0 || !runner->standby);
		if (holder.is_us || gone ||
		    (reachable && seen == holder.renewed_ms && seen_at && clock_ms() - seen_at > LEASE_LAPSE_MS))
			break;
		if (seen_at == 0 || seen != holder.renewed_ms || !reachable) {
			renewed = seen_at != 0 && holder.present;
			seen = holder.renewed_ms;
			seen_at = clock_ms();
		}
		if (renewed && runner->flows.once)
			return lease_refuse(&holder, err);
		if (!runner->standby)
			log_info("standing by holder=%s pid=%ld", holder.host, holder.pid);
		runner->standby = true;
		if (!condition_wait(&runner->flows.changed, STANDBY_POLL_MS, err))
			return false;
	}
	if (runner->standby && !runner->flows.stopping)
		log_info("taking over");
	runner->standby &= runner->flows.stopping;
	return true;
}

/* A request stays in the store until its copy is done, so that it outlasts a restart. */
static bool take_requests(struct runner *runner, bool publishes, struct error *err)
{
	struct map requests = { 0 };
	VEC(struct mark) done = { 0 };
	bool ok = state_read(runner->flows.state, "requests", &requests, err);
	MAP_FOREACH (it, &requests) {
		const char *path, *taken = map_get(&runner->requests, it.key);
		struct flow *flow = flow_of_name(&runner->flows, it.key, &path);
		if (!text_equal(taken, it.value)) {
			free(map_put(&runner->requests, it.key, xstrdup(it.value)));
			flow_resync(flow, path);
		} else if (!report_of(&flow->reports, path)->resync) {
			VEC_PUSH(&done, (struct mark){ it.key, NULL });
		}
	}
	/* Whoever waits for a request to go looks at the tables next. */
	ok = ok && (!publishes || publish(&runner->publisher, err)) &&
	    state_write(runner->flows.state, "requests", done.items, done.count, 0, err);
	VEC_FREE(&done);
	map_free(&requests, free);
	return ok;
}

static bool keep_lease(struct runner *runner, struct error *err)
{
	struct holder holder;
	if (runner->flows.job->settings.shared) /* then it keeps nobody out, and only says that the job runs */
		return lease_write(runner->flows.state, err);
	if (!lease_look(runner->flows.state, &holder, err))
		return false;
	/* While this one was paused, a standby may have come and gone. */
	if (!holder.is_us && (holder.present || clock_ms() > runner->flows.lease_until_ms)) {
		if (holder.present)
			log_warning(
			    "another agent has taken the job over holder=%s pid=%ld", holder.host, holder.pid);
		runner->lease_lost = true;
		stop_flows(runner);
		return true;
	}
	runner->publisher.is_current &= holder.is_us;
	return lease_write(runner->flows.state, err);
}

static bool update_store(struct runner *runner, struct error *err)
{
	return keep_lease(runner, err) && (runner->lease_lost || take_requests(runner, true, err));
}

static bool is_settled(const struct flows *flows)
{
	VEC_FOREACH (flow, &flows->all)
		if ((*flow)->copying ||
		    ((*flow)->position.text == NULL && (*flow)->error_ms == 0 && flow_has_log(*flow) &&
		        !(*flow)->waits_turn))
			return false;
	return true;
}

/* While the store is down nobody can take the lease, so a failed look counts too. */
static void extend_lease(struct runner *runner, int64_t looked_ms)
{
	runner->flows.lease_until_ms = runner->lease_lost ? 0 : looked_ms + LEASE_LAPSE_MS;
	condition_signal(&runner->flows.changed);
}

static void keep_store(void *arg)
{
	struct runner *runner = arg;
	struct error err;
	while (task_sleep(is_settled(&runner->flows) ? LEASE_RENEW_MS : COPY_PUBLISH_MS, &err) &&
	    !runner->lease_lost) {
		int64_t began = clock_ms();
		bool ok = update_store(runner, &err);
		note_store(runner, ok, &err);
		extend_lease(runner, ok ? began : clock_ms());
	}
}

static void say_farewell(void *arg)
{
	struct runner *runner = arg;
	struct error err;
	note_store(runner,
	    update_store(runner, &err) && (runner->lease_lost || lease_give_up(runner->flows.state, &err)), &err);
	runner->keeper_done = true;
	condition_signal(&runner->flows.changed);
}

/* A store that does not answer must not hold up the exit. */
static void leave_store(struct runner *runner)
{
	struct error cancelled;
	task_stop(&runner->keeper);
	runner->keeper_done = runner->lease_lost;
	if (!runner->lease_lost)
		runner->keeper = task_start(say_farewell, runner);
	int64_t patience = runner->stop_asked ? FAREWELL_MS : 10 * FAREWELL_MS;
	for (int64_t until = clock_ms() + patience, left; !runner->keeper_done && (left = until - clock_ms()) > 0;)
		condition_wait(&runner->flows.changed, (int)left, &cancelled);
	task_stop(&runner->keeper);
}

static bool enter_store(struct runner *runner, struct error *err)
{
	struct flows *flows = &runner->flows;
	if (!runner->store_is_down) {
		bool ok = lease_write(flows->state, err) &&
		    state_read(flows->state, "places", &flows->places, err) && take_requests(runner, false, err);
		if (!ok && err->class != ERROR_TRANSIENT)
			return false;
		note_store(runner, ok, err);
	}
	extend_lease(runner, clock_ms());
	runner->keeper = task_start(keep_store, runner);
	return true;
}

/* As in SeaTunnel, a streaming job runs until it is stopped, even when its sources have no more. */
static bool lingers(const struct flows *flows)
{
	const struct settings *settings = &flows->job->settings;
	return settings->streaming && settings->format == FORMAT_SEATUNNEL && !flows->once &&
	    !job_has_state(flows->job);
}

static const struct flow *first_failure(const struct flows *flows)
{
	VEC_FOREACH (flow, &flows->all)
		if ((*flow)->failed)
			return *flow;
	return NULL;
}

static bool all_ended(const struct flows *flows)
{
	VEC_FOREACH (flow, &flows->all)
		if (!(*flow)->ended)
			return false;
	return true;
}

/* Once they are told to stop, the flows get a while to commit what they hold. */
static void run_flows(struct runner *runner)
{
	enum { GRACE_MS = 3000 };
	struct flows *flows = &runner->flows;
	struct error cancelled;
	VEC_FOREACH (flow, &flows->all)
		flow_start(*flow);
	while (!flows->stopping && !first_failure(flows) && (!all_ended(flows) || lingers(flows)))
		condition_wait(&flows->changed, FOREVER, &cancelled);
	runner->completed = all_ended(flows) && !flows->stopping;
	stop_flows(runner);
	int64_t until = clock_ms() + (runner->lease_lost ? 0 : GRACE_MS);
	for (int64_t left; !all_ended(flows) && (left = until - clock_ms()) > 0;)
		condition_wait(&flows->changed, (int)left, &cancelled);
	VEC_FOREACH (flow, &flows->all)
		task_cancel((*flow)->task);
	VEC_FOREACH (flow, &flows->all)
		task_stop(&(*flow)->task);
}

static bool none_blocked(const struct flows *flows, struct error *err)
{
	const struct report *first = NULL;
	size_t count = 0;
	VEC_FOREACH (flow, &flows->all)
		MAP_FOREACH (it, &(*flow)->reports)
			if (((struct report *)it.value)->phase == PHASE_BLOCKED && count++ == 0)
				first = it.value;
	if (first == NULL)
		return true;
	*err = *first->problem;
	err->class = ERROR_PERMANENT;
	if (count == 1)
		return error_prefix(err, "table \"%s\" is blocked", first->path);
	return error_prefix(err, "%zu tables are blocked; the first, \"%s\"", count, first->path);
}

static bool conclude(struct runner *runner, struct error *err)
{
	const struct flow *failed = first_failure(&runner->flows);
	if (failed != NULL) {
		*err = failed->error;
		err->class = err->class == ERROR_JOB ? ERROR_JOB : ERROR_PERMANENT;
		return false;
	}
	if (!runner->completed)
		return true;
	VEC_FOREACH (sink, &runner->flows.job->sinks)
		if ((*sink)->proto->ops->finish != NULL && !(*sink)->proto->ops->finish((*sink)->proto, err))
			return false;
	return runner->tolerates_blocked || none_blocked(&runner->flows, err);
}

static void stand_down(struct runner *runner)
{
	struct flows before = runner->flows;
	flows_free(&runner->flows);
	flows_init(&runner->flows, before.job, before.state);
	runner->flows.stopping = runner->stop_asked;
	runner->publisher.is_current = runner->lease_lost = false;
	runner->standby = true;
	VEC_FOREACH (sink, &before.job->sinks)
		(*sink)->proto->term++;
	log_info("standing by");
	map_free(&runner->requests, free);
}

bool runner_run(struct runner *runner, struct error *err)
{
	if (!job_has_state(runner->flows.job)) {
		run_flows(runner);
		return conclude(runner, err);
	}
	for (;;) {
		if (!await_turn(runner, err))
			return false;
		if (runner->flows.stopping)
			return true;
		if (!enter_store(runner, err))
			return false;
		run_flows(runner);
		leave_store(runner);
		if (!runner->lease_lost)
			return conclude(runner, err);
		if (runner->flows.once)
			return error_set(err, ERROR_PERMANENT, "another agent has taken the job over");
		stand_down(runner);
	}
}
