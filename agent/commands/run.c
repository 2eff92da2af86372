/* st-agent run */
#include "agent/commands/command.h"

#include "agent/runner.h"
#include "lib/log.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

/* Every commit stands alone, so leaving in the middle of anything is safe. */
enum { LAST_MOMENT_US = 4600000 };

static void leave_now(int number UNUSED)
{
	_exit(EXIT_DONE);
}

static void on_stop_signal(evutil_socket_t number, short what UNUSED, void *arg)
{
	struct runner *runner = arg;
	if (runner->stop_asked)
		return;
	log_info("stopping signal=%s", number == SIGINT ? "SIGINT" : "SIGTERM");
	signal(SIGALRM, leave_now);
	setitimer(ITIMER_REAL,
	    &(struct itimerval){ .it_value = { LAST_MOMENT_US / 1000000, LAST_MOMENT_US % 1000000 } }, NULL);
	runner_stop(runner);
}

static enum exit_status run(const struct invocation *invocation)
{
	struct error err;
	struct state *state = NULL;
	struct runner runner;
	struct job *job = command_load_job(invocation, &state, &err);
	if (job == NULL)
		return command_fail(&err);
	runner_init(&runner, job, state, invocation->once);
	struct event *signals[] = { evsignal_new(task_loop(), SIGTERM, on_stop_signal, &runner),
		evsignal_new(task_loop(), SIGINT, on_stop_signal, &runner) };
	for (size_t i = 0; i < COUNT(signals); i++)
		event_add(signals[i], NULL);
	bool ok = runner_run(&runner, &err);
	/* A script that waits for --once must not take an interrupted run for a finished one. */
	if (ok && invocation->once && !runner.completed)
		ok = error_set(&err, ERROR_PERMANENT, "stopped before the target had caught up");
	enum exit_status status = ok ? EXIT_DONE : command_fail(&err);
	runner_free(&runner);
	state_close(state);
	job_free(job);
	for (size_t i = 0; i < COUNT(signals); i++)
		event_free(signals[i]);
	return status;
}

const struct command run_command = { "run", 1, 1, "ol", "JOB [--once] [--listen [HOST:]PORT]",
	"run the job; with --once, only until it has caught up", run };
