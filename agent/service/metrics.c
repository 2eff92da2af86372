#include "agent/service/metrics.h"

#include <math.h>

struct flow_metric {
	const char *name, *type, *help;
	double (*of)(const struct flow *flow); /* NaN if unknown */
};

static double known(int64_t number)
{
	return number >= 0 ? (double)number : NAN;
}

static double connected(const struct flow *flow)
{
	return flow->connected;
}

static double lag_seconds(const struct flow *flow)
{
	return known(flow_lag_ms(flow)) / 1000;
}

static double lag_bytes(const struct flow *flow)
{
	return known(flow->behind_bytes);
}

static double held_bytes(const struct flow *flow)
{
	return known(flow->held_bytes);
}

static double changes(const struct flow *flow)
{
	return (double)flow->changes;
}

static double copied_rows(const struct flow *flow)
{
	return (double)flow->copied_rows;
}

static double commits(const struct flow *flow)
{
	return (double)flow->commits;
}

static double retries(const struct flow *flow)
{
	return (double)flow->retries;
}

static const struct flow_metric flow_metrics[] = {
	{ "connected", "gauge", "Whether the source and its targets are connected.", connected },
	{ "lag_seconds", "gauge", "Age on the source of the newest position written.", lag_seconds },
	{ "lag_bytes", "gauge", "Log after the newest position written.", lag_bytes },
	{ "held_log_bytes", "gauge", "Log that the source keeps for this job.", held_bytes },
	{ "changes_total", "counter", "Changes read from the log.", changes },
	{ "copied_rows_total", "counter", "Rows read by copies.", copied_rows },
	{ "commits_total", "counter", "Commits on the targets.", commits },
	{ "retries_total", "counter", "Interruptions after which the job started again by itself.", retries },
};

static void write_header(struct buf *out, const char *name, const char *type, const char *help)
{
	buf_printf(out, "# HELP st_agent_%s %s\n# TYPE st_agent_%s %s\n", name, help, name, type);
}

/* `labels` is names and values by turns, and ends with NULL. */
static void write_sample(struct buf *out, const char *name, const char *const *labels, double value)
{
	if (isnan(value))
		return;
	buf_printf(out, "st_agent_%s", name);
	for (char separator = '{'; *labels != NULL; labels += 2, separator = ',') {
		buf_printf(out, "%c%s=\"", separator, labels[0]);
		for (const char *c = labels[1]; *c; c++) {
			if (strchr("\\\"\n", *c) != NULL)
				buf_char(out, '\\');
			buf_char(out, *c == '\n' ? 'n' : *c);
		}
		buf_char(out, '"');
	}
	buf_printf(out, "} %.15g\n", value);
}

/* Prometheus keeps the label "job" for itself. */
#define LABELS(flow, ...) \
	((const char *const[]){ \
	    "name", (flow)->flows->job->settings.name, "source", (flow)->input->label, __VA_ARGS__ })

static void write_phases(struct buf *out, const struct flow *flow)
{
	size_t counts[PHASE_EXCLUDED + 1] = { 0 };
	MAP_FOREACH (it, &flow->reports)
		counts[((struct report *)it.value)->phase]++;
	for (enum phase phase = PHASE_WAITING; phase <= PHASE_BLOCKED; phase++)
		write_sample(out, "tables", LABELS(flow, "phase", phase_name(phase), NULL), (double)counts[phase]);
}

static void write_table_changes(struct buf *out, const struct flow *flow, const struct report *report)
{
	const char *const kinds[] = { "insert", "update", "delete" };
	const int64_t counts[] = { report->inserts, report->updates, report->deletes };
	for (size_t i = 0; i < COUNT(kinds); i++)
		write_sample(out, "table_changes_total",
		    LABELS(flow, "table", report->path, "kind", kinds[i], NULL), (double)counts[i]);
}

static void write_table_copies(struct buf *out, const struct flow *flow, const struct report *report)
{
	write_sample(out, "table_copies_total", LABELS(flow, "table", report->path, NULL), (double)report->copies);
}

static void write_table_blocked(struct buf *out, const struct flow *flow, const struct report *report)
{
	write_sample(
	    out, "table_blocked", LABELS(flow, "table", report->path, NULL), report->phase == PHASE_BLOCKED);
}

static void write_tables(struct buf *out, const struct flows *flows,
    void (*write)(struct buf *, const struct flow *, const struct report *))
{
	VEC_FOREACH (flow, &flows->all)
		MAP_FOREACH (it, &(*flow)->reports)
			if (report_is_shown(it.value))
				write(out, *flow, it.value);
}

void metrics_write(struct buf *out, const struct runner *runner)
{
	const struct flows *flows = &runner->flows;
	const char *name = flows->job->settings.name;
	write_header(out, "build_info", "gauge", "The version of st-agent.");
	write_sample(out, "build_info", (const char *const[]){ "version", PACKAGE_VERSION, NULL }, 1);
	write_header(out, "standby", "gauge", "Whether this agent waits for another to give the job up.");
	write_sample(out, "standby", (const char *const[]){ "name", name, NULL }, runner->standby);
	write_header(out, "state_store_up", "gauge", "Whether the state store answered when last asked.");
	write_sample(out, "state_store_up", (const char *const[]){ "name", name, NULL }, !runner->store_is_down);
	if (runner->standby)
		return;
	for (const struct flow_metric *metric = flow_metrics; metric < flow_metrics + COUNT(flow_metrics);
	     metric++) {
		write_header(out, metric->name, metric->type, metric->help);
		VEC_FOREACH (flow, &flows->all)
			write_sample(out, metric->name, LABELS(*flow, NULL), metric->of(*flow));
	}
	write_header(out, "tables", "gauge", "Tables in each phase.");
	VEC_FOREACH (flow, &flows->all)
		write_phases(out, *flow);
	write_header(out, "table_changes_total", "counter", "Changes to a table, by kind.");
	write_tables(out, flows, write_table_changes);
	write_header(out, "table_copies_total", "counter", "Finished copies of a table.");
	write_tables(out, flows, write_table_copies);
	write_header(out, "table_blocked", "gauge", "Whether a table is blocked.");
	write_tables(out, flows, write_table_blocked);
}
