#include "agent/service/herald.h"

#include "agent/service/progress.h"
#include "lib/log.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { BAR_MS = 250, STATUS_MS = 2000, FIRST_LINE_MS = 10000, LINE_MS = 60000, BAR_WIDTH = 20 };

struct herald {
	const struct runner *runner;
	struct task *task;
	bool on_terminal, has_systemd;
	int64_t next_line_ms; /* of the running copy's time */
};

static void draw_bar(struct arena *arena, const struct progress *progress)
{
	int filled = progress->estimate ? (int)(BAR_WIDTH * progress->rows / progress->estimate) : 0;
	log_set_footer(arena_printf(arena, "[%.*s%.*s] %s", filled, "####################", BAR_WIDTH - filled,
	    "....................", progress_text(arena, progress->rows, progress->estimate, progress->spent_ms)));
}

static void show_progress(struct herald *herald, struct arena *arena)
{
	struct progress progress = progress_of(&herald->runner->flows);
	if (progress.tables == 0) {
		log_set_footer(NULL);
		herald->next_line_ms = FIRST_LINE_MS;
	} else if (herald->on_terminal) {
		draw_bar(arena, &progress);
	} else if (progress.spent_ms >= herald->next_line_ms) {
		log_info("copy goes on tables=%zu progress=\"%s\"", progress.tables,
		    progress_text(arena, progress.rows, progress.estimate, progress.spent_ms));
		herald->next_line_ms += MIN(herald->next_line_ms, (int64_t)LINE_MS);
	}
}

/* The watchdog is fed from the loop, so it bites when the loop is stuck, and not when a server is away. */
static void announce(void *arg)
{
	struct herald *herald = arg;
	struct error cancelled;
	uint64_t watchdog_us = 0;
	int pause = herald->on_terminal ? BAR_MS : STATUS_MS;
	if (sd_watchdog_enabled(false, &watchdog_us) > 0)
		pause = (int)MIN((uint64_t)pause, watchdog_us / 3000 + 1);
	do {
		struct arena arena = { 0 };
		show_progress(herald, &arena);
		if (herald->has_systemd) {
			const char *activity =
			    activity_text(&arena, &herald->runner->flows, herald->runner->standby);
			sd_notifyf(false, "WATCHDOG=1\nSTATUS=%.*s", (int)strcspn(activity, "\n"), activity);
		}
		arena_free(&arena);
	} while (task_sleep(pause, &cancelled));
	log_set_footer(NULL);
}

struct herald *herald_start(const struct runner *runner)
{
	struct herald *herald = NEW(struct herald);
	herald->runner = runner;
	herald->on_terminal = isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
	herald->has_systemd = sd_notify(false, "READY=1") > 0;
	herald->task = task_start(announce, herald);
	return herald;
}

void herald_stop(struct herald *herald)
{
	task_stop(&herald->task);
	free(herald);
}

void herald_reloading(void)
{
	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, (clock_ms() + 1) * 1000);
}

void herald_ready(void)
{
	sd_notify(false, "READY=1");
}

void herald_stopping(void)
{
	sd_notify(false, "STOPPING=1");
}
