#include "agent/service/progress.h"

#include <inttypes.h>

const char *duration_text(struct arena *arena, int64_t ms)
{
	int64_t seconds = ms / 1000;
	if (seconds < 10)
		return arena_printf(arena, "%.1f s", (double)ms / 1000);
	if (seconds < 120)
		return arena_printf(arena, "%" PRId64 " s", seconds);
	if (seconds < 7200)
		return arena_printf(arena, "%" PRId64 " min %" PRId64 " s", seconds / 60, seconds % 60);
	return arena_printf(arena, "%" PRId64 " h %" PRId64 " min", seconds / 3600, seconds / 60 % 60);
}

const char *bytes_text(struct arena *arena, int64_t bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB" };
	double amount = (double)bytes;
	size_t unit = 0;
	for (; amount >= 1000 && unit + 1 < COUNT(units); unit++)
		amount /= 1000;
	return arena_printf(arena, "%.*f %s", unit > 0, amount, units[unit]);
}

const char *progress_text(struct arena *arena, int64_t rows, int64_t estimate, int64_t spent_ms)
{
	if (rows == 0 || rows >= estimate)
		return arena_printf(arena, "%" PRId64 " rows so far", rows);
	double share = (double)rows / (double)estimate;
	return arena_printf(arena, "%.0f%%, %" PRId64 " of about %" PRId64 " rows, %s left", 100 * share - 0.49,
	    rows, estimate, duration_text(arena, (int64_t)((double)spent_ms * (1 - share) / share)));
}

struct progress progress_of(const struct flows *flows)
{
	struct progress progress = { 0 };
	VEC_FOREACH (flow, &flows->all) {
		if (!(*flow)->copying)
			continue;
		MAP_FOREACH (it, &(*flow)->reports) {
			const struct report *report = it.value;
			if (report->phase != PHASE_COPYING)
				continue;
			progress.tables++;
			progress.rows += report->rows;
			progress.estimate += MAX(report->estimate, report->rows);
			progress.spent_ms = MAX(progress.spent_ms, clock_wall_ms() - report->copy_began_ms);
		}
	}
	return progress;
}

const char *activity_text(struct arena *arena, const struct flows *flows, bool standby)
{
	struct progress progress = progress_of(flows);
	size_t streaming = 0, blocked = 0;
	int64_t lag_ms = 0;
	if (standby)
		return "standing by";
	VEC_FOREACH (item, &flows->all) {
		const struct flow *flow = *item;
		if (flow->waits_turn)
			continue;
		if (!flow->connected && !flow->ended)
			return flow->error_ms ? arena_printf(arena, "retrying: %s", flow->error.message)
			                      : "connecting";
		lag_ms = MAX(lag_ms, flow_lag_ms(flow));
		MAP_FOREACH (it, &flow->reports) {
			streaming += ((struct report *)it.value)->phase == PHASE_STREAMING;
			blocked += ((struct report *)it.value)->phase == PHASE_BLOCKED;
		}
	}
	const char *text =
	    arena_printf(arena, "%zu tables streaming, lag %s", streaming, duration_text(arena, lag_ms));
	if (blocked > 0)
		text = arena_printf(arena, "%s, %zu blocked", text, blocked);
	if (progress.tables > 0)
		text = arena_printf(arena, "%s; copying %zu: %s", text, progress.tables,
		    progress_text(arena, progress.rows, progress.estimate, progress.spent_ms));
	return text;
}
