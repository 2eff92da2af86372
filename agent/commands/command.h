/* command: what the command line asks for. Each command is a file here, and runs as a task. */
#pragma once

#include "agent/job/job.h"
#include "agent/state/state.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_WRONG_JOB, EXIT_DIFFERENT };

struct invocation {
	const struct command *command;
	struct names operands; /* after the command's name; the first is the job file, where there is one */
	struct job_arguments job_arguments;
	const char *state, *listen, *set;
	bool once, offline, json, yes, repair;
};

struct command {
	const char *name;
	size_t min_operands, max_operands;
	const char *flags; /* the letters, in main.c's table, of the options that only some commands take */
	const char *usage, *summary;
	enum exit_status (*run)(const struct invocation *invocation);
};

extern const struct command run_command, check_command, offsets_command;

/* Logs the error, and gives the exit status for its class. */
enum exit_status command_fail(const struct error *err);

/* The job in the first operand, and its state store. `state` may be NULL, if none is needed. */
struct job *command_load_job(const struct invocation *invocation, struct state **state, struct error *err);
