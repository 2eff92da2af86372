/* st-agent run */
#include "agent/commands/command.h"

#include "agent/service/herald.h"
#include "agent/service/web.h"
#include "lib/log.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

struct loaded {
	struct job *job;
	struct state *state;
};

struct service {
	const struct invocation *invocation;
	struct runner runner;
	struct loaded current;
	struct loaded next;     /* read on SIGHUP, to run once the current job has stopped */
	struct loaded fallback; /* the one before, in case the new file proves wrong against the servers */
	bool terminated;
};

static void unload(struct loaded *loaded)
{
	state_close(loaded->state);
	job_free(loaded->job);
	*loaded = (struct loaded){ 0 };
}

static void exit_done(int number UNUSED)
{
	_exit(EXIT_DONE);
}

static void exit_failed(int number UNUSED)
{
	_exit(EXIT_FAILED);
}

/* A call that cannot be interrupted must not hold up the exit. Every commit stands alone, so leaving is safe. */
static void on_stop_signal(evutil_socket_t number, short what UNUSED, void *arg)
{
	static const struct itimerval last_moment = { .it_value = { 4, 600000 } };
	struct service *service = arg;
	if (service->terminated)
		return;
	service->terminated = true;
	log_info("stopping signal=%s", number == SIGINT ? "SIGINT" : "SIGTERM");
	herald_stopping();
	signal(SIGALRM, service->invocation->once ? exit_failed : exit_done);
	setitimer(ITIMER_REAL, &last_moment, NULL);
	runner_stop(&service->runner);
}

static void keep_running_job(struct error *fault)
{
	log_error(LEVEL_ERROR, fault);
	log_warning("the job file was not reloaded, and the job goes on as it was");
	herald_ready();
}

static void on_hangup(evutil_socket_t number UNUSED, short what UNUSED, void *arg)
{
	struct service *service = arg;
	struct loaded fresh = { 0 };
	struct error err;
	if (service->terminated || !job_has_state(service->current.job))
		return;
	herald_reloading();
	if ((fresh.job = command_load_job(service->invocation, &fresh.state, &err)) == NULL) {
		keep_running_job(&err);
		return;
	}
	log_info("reloading file=%s", fresh.job->file);
	unload(&service->next);
	service->next = fresh;
	runner_stop(&service->runner);
}

/* Returns the job that ran until now. */
static struct loaded switch_to(struct service *service, struct loaded *loaded)
{
	struct loaded former = service->current;
	runner_free(&service->runner);
	service->current = *loaded;
	*loaded = (struct loaded){ 0 };
	runner_init(&service->runner, service->current.job, service->current.state, service->invocation->once);
	return former;
}

static bool serve(struct service *service, struct error *err)
{
	for (;;) {
		bool ok = runner_run(&service->runner, err);
		if (!service->terminated && service->next.job != NULL) {
			struct loaded oldest = service->fallback;
			service->fallback = switch_to(service, &service->next);
			unload(&oldest);
			herald_ready();
		} else if (!service->terminated && !ok && err->class == ERROR_JOB &&
		    service->fallback.job != NULL) {
			keep_running_job(err);
			struct loaded wrong = switch_to(service, &service->fallback);
			unload(&wrong);
		} else if (ok && service->invocation->once && !service->runner.completed) {
			/* A script that waits for --once must not take an interrupted run for a finished one. */
			return error_set(err, ERROR_PERMANENT, "stopped before the target had caught up");
		} else {
			return ok;
		}
	}
}

static bool serve_with_signals(struct service *service, struct error *err)
{
	struct event *signals[] = { evsignal_new(task_loop(), SIGTERM, on_stop_signal, service),
		evsignal_new(task_loop(), SIGINT, on_stop_signal, service),
		evsignal_new(task_loop(), SIGHUP, on_hangup, service) };
	for (size_t i = 0; i < COUNT(signals); i++)
		event_add(signals[i], NULL);
	struct herald *herald = herald_start(&service->runner);
	bool ok = serve(service, err);
	service->terminated = true;
	herald_stop(herald);
	for (size_t i = 0; i < COUNT(signals); i++) {
		int number = event_get_signal(signals[i]);
		event_free(signals[i]);
		signal(number, SIG_IGN);
	}
	return ok;
}

static enum exit_status run(const struct invocation *invocation)
{
	struct service service = { .invocation = invocation };
	struct web *web = NULL;
	struct error err;
	if ((service.current.job = command_load_job(invocation, &service.current.state, &err)) == NULL)
		return command_fail(&err);
	runner_init(&service.runner, service.current.job, service.current.state, invocation->once);
	bool ok =
	    (invocation->listen == NULL || (web = web_open(invocation->listen, &service.runner, &err)) != NULL) &&
	    serve_with_signals(&service, &err);
	enum exit_status status = ok ? EXIT_DONE : command_fail(&err);
	web_close(web);
	runner_free(&service.runner);
	unload(&service.current);
	unload(&service.next);
	unload(&service.fallback);
	return status;
}

const struct command run_command = { "run", 1, 1, "ol", "JOB [--once] [--listen [HOST:]PORT]",
	"run the job; with --once, only until it has caught up", run };
