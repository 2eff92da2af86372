#include "agent/commands/command.h"

#include "agent/runner.h"
#include "agent/state/lease.h"
#include "lib/file.h"
#include "lib/log.h"

#include <dirent.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

enum exit_status command_fail(const struct error *err)
{
	fflush(stdout);
	log_error(LEVEL_ERROR, err);
	return err->class == ERROR_JOB ? EXIT_WRONG_JOB : EXIT_FAILED;
}

/* Each of systemd's credentials becomes a variable that a job file can name, as it names one of the environment. */
static bool import_credentials(struct error *err)
{
	const char *folder = getenv("CREDENTIALS_DIRECTORY");
	DIR *listing = folder ? opendir(folder) : NULL;
	struct arena arena = { 0 };
	bool ok = folder == NULL || listing != NULL || file_error(err, "read", folder);
	for (struct dirent *entry; ok && listing != NULL && (entry = readdir(listing)) != NULL;) {
		struct slice text;
		if (entry->d_name[0] == '.' || entry->d_type == DT_DIR)
			continue;
		if (!(ok = file_read(
		          arena_printf(&arena, "%s/%s", folder, entry->d_name), 1 << 20, &text, &arena, err)))
			break;
		while (text.len > 0 && strchr("\r\n", text.ptr[text.len - 1]) != NULL)
			text.len--;
		setenv(entry->d_name, arena_strndup(&arena, text.ptr, text.len), true);
	}
	if (listing != NULL)
		closedir(listing);
	arena_free(&arena);
	return ok;
}

struct job *command_load_job(const struct invocation *invocation, struct state **state, struct error *err)
{
	struct job *job = import_credentials(err)
	    ? job_load(invocation->operands.items[0], &invocation->job_arguments, err)
	    : NULL;
	if (job == NULL)
		return NULL;
	const char *url = invocation->state ? invocation->state : job->state_url;
	if ((*state = state_open(url, job->settings.name, err)) != NULL || (url == NULL && !job_has_state(job)))
		return job;
	if (url != NULL && url == job->state_url)
		error_prefix(err, "%s: option \"state.url\"", job->file);
	job_free(job);
	return NULL;
}

enum exit_status command_with_flows(
    const struct invocation *invocation, enum exit_status (*body)(const struct invocation *, struct flows *))
{
	struct error err;
	struct state *state = NULL;
	struct flows flows;
	struct job *job = command_load_job(invocation, &state, &err);
	if (job == NULL)
		return command_fail(&err);
	flows_init(&flows, job, state);
	enum exit_status status = body(invocation, &flows);
	flows_free(&flows);
	state_close(state);
	job_free(job);
	return status;
}

bool command_require_state(const struct flows *flows, struct error *err)
{
	return job_has_state(flows->job) ||
	    error_set(
	        err, ERROR_JOB, "%s: no source of this job follows a log, so it keeps no state", flows->job->file);
}

bool command_require_database(const struct flows *flows, struct error *err)
{
	if (!flows->job->settings.shared)
		return command_require_state(flows, err);
	error_set(err, ERROR_JOB, "%s: this command needs a database for a source, and the job reads Kafka",
	    flows->job->file);
	return error_hint(err, "Run it on the job that fills the topics.");
}

bool command_require_stopped(const struct flows *flows, struct error *err)
{
	struct holder holder;
	return lease_look(flows->state, &holder, err) &&
	    (!holder.present || holder.is_us || lease_refuse(&holder, err));
}

bool command_take_job(const struct flows *flows, struct error *err)
{
	return command_require_stopped(flows, err) && lease_write(flows->state, err);
}

bool command_confirm(const struct invocation *invocation, const char *question, struct error *err)
{
	char answer[16] = "";
	if (invocation->yes)
		return true;
	fflush(stdout);
	fprintf(stderr, "%s [y/N] ", question);
	if (fgets(answer, sizeof answer, stdin) == NULL || !isatty(STDIN_FILENO))
		fputc('\n', stderr);
	answer[strcspn(answer, "\r\n")] = '\0';
	if (strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0)
		return true;
	error_set(err, ERROR_PERMANENT, "nothing was changed");
	return error_hint(err, "Answer \"y\", or give --yes.");
}

static bool ends_with_name(const char *path, const char *name)
{
	size_t len = strlen(path), name_len = strlen(name);
	return len > name_len && strchr(".:", path[len - name_len - 1]) && strcmp(path + len - name_len, name) == 0;
}

static bool choose_table(const char *name, const struct map *all, struct map *chosen, struct error *err)
{
	struct nearest nearest = { .word = name };
	const char *found = map_get(all, name) ? name : NULL;
	MAP_FOREACH (it, all) {
		nearest_offer(&nearest, it.key);
		nearest_offer(&nearest, strrchr(it.key, '.') ? strrchr(it.key, '.') + 1 : it.key);
		if (found == name || !ends_with_name(it.key, name))
			continue;
		if (found != NULL)
			return error_set(
			    err, ERROR_JOB, "st-agent: \"%s\" could be \"%s\" or \"%s\"", name, found, it.key);
		found = it.key;
	}
	if (found != NULL) {
		map_put(chosen, found, map_get(all, found));
		return true;
	}
	error_set(err, ERROR_JOB, "st-agent: the job has no table \"%s\"", name);
	return nearest.best && error_hint(err, "Did you mean \"%s\"?", nearest.best);
}

static bool list_tables(struct flow *flow, struct map *all, struct error *err)
{
	struct source *source = flow->source;
	struct listing listing = { 0 };
	bool ok = source->ops->describe(source, &listing, err);
	VEC_FOREACH (listed, &listing) {
		char *name = flow_name_of(flow, listed->table->path);
		map_put(all, name, flow);
		free(name);
	}
	listing_free(&listing);
	source->ops->disconnect(source);
	return ok;
}

bool command_choose_tables(
    const struct invocation *invocation, const struct flows *flows, struct map *chosen, struct error *err)
{
	struct map all = { 0 };
	bool ok = true;
	VEC_FOREACH (flow, &flows->all)
		ok = ok &&
		    (!flow_has_log(*flow) ||
		        list_tables(*flow, invocation->operands.count > 1 ? &all : chosen, err));
	for (size_t i = 1; ok && i < invocation->operands.count; i++)
		ok = choose_table(invocation->operands.items[i], &all, chosen, err);
	map_free(&all, NULL);
	return ok;
}
