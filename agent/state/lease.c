#include "agent/state/lease.h"

#include "lib/file.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Far more than the clocks of two hosts differ. */
enum { ABANDONED_MS = 30000 };

static const char *proc_text(struct arena *arena, const char *path)
{
	struct slice text;
	struct error unreadable;
	return file_read(path, 1 << 16, &text, arena, &unreadable) ? text.ptr : "";
}

/* Within this, a process id means one process. */
static const char *our_machine(void)
{
	static char machine[100];
	if (machine[0] == '\0') {
		struct arena arena = { 0 };
		struct stat space = { 0 };
		stat("/proc/self/ns/pid", &space);
		snprintf(machine, sizeof machine, "%.36s/%ju", proc_text(&arena, "/proc/sys/kernel/random/boot_id"),
		    (uintmax_t)space.st_ino);
		arena_free(&arena);
	}
	return machine;
}

static bool is_dead(long pid)
{
	struct arena arena = { 0 };
	const char *after_name = strrchr(proc_text(&arena, arena_printf(&arena, "/proc/%ld/stat", pid)), ')');
	bool zombie = after_name != NULL && strncmp(after_name, ") Z", 3) == 0;
	arena_free(&arena);
	return zombie || pid <= 0 || (kill((pid_t)pid, 0) != 0 && errno == ESRCH);
}

static int64_t number_in(const struct map *fields, const char *name)
{
	const char *text = map_get(fields, name);
	return text ? strtoll(text, NULL, 10) : 0;
}

bool lease_look(struct state *state, struct holder *holder, struct error *err)
{
	struct map fields = { 0 };
	bool ok = state_read(state, "lease", &fields, err);
	const char *host = map_get(&fields, "host");
	bool here = text_equal(map_get(&fields, "machine"), our_machine());
	*holder =
	    (struct holder){ .pid = number_in(&fields, "pid"), .renewed_ms = number_in(&fields, "renewed_ms") };
	snprintf(holder->host, sizeof holder->host, "%s", host ? host : "");
	holder->is_us = here && holder->pid == getpid();
	holder->present = holder->is_us ||
	    (host != NULL && clock_wall_ms() - holder->renewed_ms < ABANDONED_MS &&
	        !(here && is_dead(holder->pid)));
	map_free(&fields, free);
	return ok;
}

bool lease_write(struct state *state, struct error *err)
{
	char host[256] = "", pid[24], now[24];
	gethostname(host, sizeof host - 1);
	snprintf(pid, sizeof pid, "%ld", (long)getpid());
	snprintf(now, sizeof now, "%" PRId64, clock_wall_ms());
	const struct mark fields[] = { { "host", host }, { "machine", our_machine() }, { "pid", pid },
		{ "renewed_ms", now } };
	return state_write(state, "lease", fields, COUNT(fields), 0, err);
}

bool lease_give_up(struct state *state, struct error *err)
{
	return state_write(state, "lease", NULL, 0, STATE_REPLACE, err);
}

bool lease_refuse(const struct holder *holder, struct error *err)
{
	error_set(err, ERROR_PERMANENT, "the job is running, as process %ld on %s", holder->pid, holder->host);
	return error_hint(err, "Stop that agent first, or see how far it is with \"st-agent status\".");
}
