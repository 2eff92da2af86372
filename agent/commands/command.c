#include "agent/commands/command.h"

#include "agent/runner.h"
#include "lib/log.h"

enum exit_status command_fail(const struct error *err)
{
	log_error(LEVEL_ERROR, err);
	return err->class == ERROR_JOB ? EXIT_WRONG_JOB : EXIT_FAILED;
}

struct job *command_load_job(const struct invocation *invocation, struct state **state, struct error *err)
{
	struct job *job = job_load(invocation->operands.items[0], &invocation->job_arguments, err);
	if (job == NULL || state == NULL)
		return job;
	const char *url = invocation->state ? invocation->state : job->state_url;
	if ((*state = state_open(url, job->settings.name, err)) != NULL || (url == NULL && !job_has_state(job)))
		return job;
	if (url != NULL && url == job->state_url)
		error_prefix(err, "%s: option \"state.url\"", job->file);
	job_free(job);
	return NULL;
}
