/* st-agent check */
#include "agent/commands/command.h"

#include <stdio.h>

static enum exit_status check(const struct invocation *invocation)
{
	struct error err;
	struct state *state = NULL;
	struct job *job = command_load_job(invocation, &state, &err);
	if (job == NULL)
		return command_fail(&err);
	printf("%s: the job file is sound\n", job->file);
	state_close(state);
	job_free(job);
	return EXIT_DONE;
}

const struct command check_command = { "check", 1, 1, "f", "JOB --offline", "check the job file", check };
