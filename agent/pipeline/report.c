#include "agent/pipeline/report.h"

#include "lib/log.h"

const char *phase_name(enum phase phase)
{
	static const char *const names[] = { "waiting", "copying", "catching up", "streaming", "blocked", "dropped",
		"excluded" };
	return names[phase];
}

struct report *report_of(struct map *reports, const char *path)
{
	struct report *report = map_get(reports, path);
	if (report == NULL) {
		report = NEW(struct report);
		report->path = xstrdup(path);
		report->changed = true;
		map_put(reports, path, report);
	}
	return report;
}

void report_free(void *arg)
{
	struct report *report = arg;
	free(report->path);
	free(report->target);
	free(report->reason);
	free(report->held);
	free(report->problem);
	free(report);
}

static void set_text(struct report *report, char **field, const char *text)
{
	char *copy = xstrdup(text);
	free(*field);
	*field = copy;
	report->changed = true;
}

void report_phase(struct report *report, enum phase phase)
{
	report->phase = phase;
	report->changed = true;
	if (phase != PHASE_STREAMING && phase != PHASE_DROPPED && phase != PHASE_EXCLUDED)
		return;
	free(report->problem);
	report->problem = NULL;
	set_text(report, &report->reason, NULL);
	report->distrusted = false;
	report->resync &= phase == PHASE_STREAMING;
	report->failures = 0;
	report->retry_at_ms = 0;
}

void report_target(struct report *report, const char *target)
{
	set_text(report, &report->target, target);
}

void report_needs_copy(struct report *report, const char *reason)
{
	set_text(report, &report->reason, reason);
	report_phase(report, report->problem ? PHASE_BLOCKED : PHASE_WAITING);
}

void report_blocked(struct report *report, const struct error *problem)
{
	if (report->problem == NULL || strcmp(report->problem->message, problem->message) != 0) {
		struct error shown = *problem;
		shown.class = ERROR_TABLE;
		error_prefix(&shown, "table blocked table=%s", report->path);
		log_error(LEVEL_WARNING, &shown);
	}
	if (report->problem == NULL)
		report->problem = NEW(struct error);
	*report->problem = *problem;
	report_needs_copy(report, "it was blocked");
}

void report_held(struct report *report, const char *change)
{
	log_warning("schema change held back table=%s change=\"%s\"", report->path, change);
	set_text(report, &report->held, change);
}

bool report_is_shown(const struct report *report)
{
	return report->phase != PHASE_DROPPED && report->phase != PHASE_EXCLUDED;
}

struct node *report_save(struct arena *arena, const struct report *report)
{
	struct node *saved = node_new(arena, NODE_OBJECT);
	node_add_text(arena, saved, "phase", phase_name(report->phase));
	node_add_text(arena, saved, "target", report->target);
	node_add_int(arena, saved, "rows", report->rows);
	node_add_int(arena, saved, "copies", report->copies);
	node_add_int(arena, saved, "inserts", report->inserts);
	node_add_int(arena, saved, "updates", report->updates);
	node_add_int(arena, saved, "deletes", report->deletes);
	node_add_text(arena, saved, "reason", report->reason);
	node_add_text(arena, saved, "held", report->held);
	if (report->phase == PHASE_COPYING) {
		node_add_int(arena, saved, "estimate", report->estimate);
		node_add_int(arena, saved, "copy_began_ms", report->copy_began_ms);
	}
	if (report->problem != NULL) {
		node_add_text(arena, saved, "error", report->problem->message);
		node_add_text(arena, saved, "detail", report->problem->detail[0] ? report->problem->detail : NULL);
		node_add_text(arena, saved, "hint", report->problem->hint[0] ? report->problem->hint : NULL);
	}
	return saved;
}
