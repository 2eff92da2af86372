#include "agent/state/state.h"

static char *default_folder(struct error *err)
{
	const char *systemd = getenv("STATE_DIRECTORY"), *xdg = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
	if (systemd != NULL && systemd[0])
		return xprintf("%.*s", (int)strcspn(systemd, ":"), systemd);
	if (xdg != NULL && xdg[0])
		return xprintf("%s/st-agent", xdg);
	if (home != NULL && home[0])
		return xprintf("%s/.local/state/st-agent", home);
	error_set(err, ERROR_JOB, "there is no folder for the state, since HOME is not set");
	error_hint(err, "Give --state FOLDER or --state redis://HOST:PORT/DB.");
	return NULL;
}

struct state *state_open(const char *url, const char *job, struct error *err)
{
	struct state *state = NULL;
	if (url == NULL) {
		char *folder = default_folder(err);
		state = folder ? state_in_folder(folder) : NULL;
		free(folder);
	} else if (strncmp(url, "redis://", 8) == 0 || strncmp(url, "rediss://", 9) == 0) {
		state = state_in_redis(url, err);
	} else if (strncmp(url, "file://", 7) == 0 || (strstr(url, "://") == NULL && url[0] != '\0')) {
		state = state_in_folder(strncmp(url, "file://", 7) == 0 ? url + 7 : url);
	} else {
		error_set(err, ERROR_JOB, "the state cannot be kept in \"%.*s://\"", (int)strcspn(url, ":"), url);
		error_hint(err, "Give a folder, or redis://HOST:PORT/DB.");
	}
	if (state != NULL)
		state->job = job;
	return state;
}

void state_close(struct state *state)
{
	if (state == NULL)
		return;
	state->ops->disconnect(state);
	state->ops->destroy(state);
}

void state_select_job(struct state *state, const char *job)
{
	state->job = job;
}

static bool enter(struct state *state, struct error *err)
{
	while (state->busy)
		if (!condition_wait(&state->freed, FOREVER, err))
			return false;
	state->busy = true;
	return true;
}

static bool leave(struct state *state, bool ok)
{
	if (!ok)
		state->ops->disconnect(state);
	state->busy = false;
	condition_signal(&state->freed);
	return ok;
}

bool state_read(struct state *state, const char *hash, struct map *fields, struct error *err)
{
	return enter(state, err) && leave(state, state->ops->read(state, hash, fields, err));
}

bool state_write(struct state *state, const char *hash, const struct mark *fields, size_t count, unsigned flags,
    struct error *err)
{
	if (count == 0 && !(flags & STATE_REPLACE))
		return true;
	return enter(state, err) && leave(state, state->ops->write(state, hash, fields, count, flags, err));
}

bool state_list_jobs(struct state *state, struct map *jobs, struct error *err)
{
	return enter(state, err) && leave(state, state->ops->list_jobs(state, jobs, err));
}
