/* wiring: joins the plugins of a SeaTunnel job, by the names of their inputs and outputs, into paths. */
#pragma once

#include "agent/job/job.h"

enum role { ROLE_SOURCE, ROLE_TRANSFORM, ROLE_SINK };

struct plugin {
	enum role role;
	const struct node *section;
	const char *output; /* NULL if it has no name */
	struct names inputs;
	union {
		struct job_source *source;
		struct job_step *step;
		struct job_sink *sink;
	};
};

/* `plugins` are the sources, then the transforms, then the sinks. Adds to the job's `paths`. */
bool wiring_connect(struct job *job, const struct plugin *plugins, size_t count, struct error *err);
