/* job: the one model that every job file is read into. Loading one touches no server. */
#pragma once

#include "cdc/source.h"
#include "sinks/sink.h"
#include "transform/evolve.h"
#include "transform/step.h"

struct job_source {
	const char *label; /* "source", then "source2" and so on, in the file's order */
	struct source *source;
	int64_t rows_per_second, bytes_per_second; /* 0 if unlimited */
	struct job_source *shares;                 /* one for each of the source's: "source.0" and so on */
};

struct job_step {
	const struct node *section;
	struct step *step;
};

struct job_sink {
	const char *label;          /* "sink", then "sink2" and so on */
	const struct node *section; /* with its placeholders still in it */
	struct sink_proto *proto;
	struct evolve_policy policy;
};

/* One way from a source to a sink. */
struct job_path {
	struct job_source *source;
	VEC(struct job_step *) steps;
	struct job_sink *sink;
};

struct job {
	struct arena arena;
	const char *file;
	struct settings settings;
	const char *state_url;    /* NULL if the file names none */
	int64_t copy_connections; /* the option copy.connections; 0 to let the agent choose */
	VEC(struct job_source *) sources;
	VEC(struct job_step *) steps;
	VEC(struct job_sink *) sinks;
	VEC(struct job_path) paths;
};

struct job_arguments {
	struct names variables; /* each as written after -i */
	const char *name;       /* in place of the file's job.name; may be NULL */
};

/* The extension gives the format. Every fault is an ERROR_JOB. */
struct job *job_load(const char *file, const struct job_arguments *arguments, struct error *err);
void job_free(struct job *job);

/* For the readers. Each configures a plugin, after warning of options that neither it nor `common` knows. */
struct job_source *job_add_source(struct job *job, const struct source_ops *ops, const struct node *section,
    const struct option_spec *common, struct error *err);
struct job_step *job_add_step(struct job *job, const struct step_ops *ops, const struct node *section,
    const struct option_spec *common, struct error *err);
struct job_sink *job_add_sink(struct job *job, const struct sink_ops *ops, const struct node *section,
    const struct option_spec *common, struct error *err);

/* The readers. `text` is the file, without a byte-order mark. `settings.name` comes set to its default. */
bool seatunnel_read(struct job *job, struct slice text, const struct job_arguments *arguments, struct error *err);
bool flink_read(struct job *job, struct slice text, const struct job_arguments *arguments, struct error *err);
