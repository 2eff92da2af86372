/* command: what the command line asks for. Each command is a file here, and runs as a task. */
#pragma once

#include "agent/pipeline/flow.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_WRONG_JOB, EXIT_DIFFERENT };

struct invocation {
	const struct command *command;
	struct names operands; /* after the command's name; the first is the job file, where there is one */
	struct job_arguments job_arguments;
	const char *state, *listen, *set;
	bool once, offline, json, yes, repair, all;
};

struct command {
	const char *name;
	size_t min_operands, max_operands;
	const char *flags; /* the letters, in main.c's table, of the options that only some commands take */
	const char *usage, *summary;
	enum exit_status (*run)(const struct invocation *invocation);
};

extern const struct command run_command, init_command, check_command, status_command, offsets_command,
    verify_command, resync_command, remove_command;

/* Logs the error, and gives the exit status for its class. */
enum exit_status command_fail(const struct error *err);

/* The job in the first operand, and its state store. */
struct job *command_load_job(const struct invocation *invocation, struct state **state, struct error *err);
/* Loads the job, and calls `body` with its flows, none of them started. */
enum exit_status command_with_flows(
    const struct invocation *invocation, enum exit_status (*body)(const struct invocation *, struct flows *));

bool command_require_state(const struct flows *flows, struct error *err);
/* The same, and that its sources can be read again. */
bool command_require_database(const struct flows *flows, struct error *err);
bool command_require_stopped(const struct flows *flows, struct error *err);
/* Takes the lease of a stopped job, so that no agent starts on it meanwhile. */
bool command_take_job(const struct flows *flows, struct error *err);
/* Asks on the terminal, unless --yes was given. */
bool command_confirm(const struct invocation *invocation, const char *question, struct error *err);
/*
 * Asks the sources for the tables that the operands name, in full or by their last parts, or for every table if
 * they name none. `chosen` gets each, under its flow_name_of(), with its flow.
 */
bool command_choose_tables(
    const struct invocation *invocation, const struct flows *flows, struct map *chosen, struct error *err);

/* set_offset.c */
enum exit_status offsets_set(const struct invocation *invocation, struct flows *flows);
/* resync.c. Copies again the tables that are the keys of `tables`, and waits for the end. */
bool resync_tables(struct flows *flows, const struct map *tables, struct error *err);
