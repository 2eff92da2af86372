/* union: a plugin with several inputs sees them as one table, under the name of the first. */
#pragma once

#include "agent/job/job.h"

/* Only the single table of a FakeSource is known before the job runs. Any other keeps its name. */
bool union_applies(const struct job_path *path);
/* Sets `*step` to one that names tables after what `first` yields, or to NULL if that is not known. */
bool union_step(struct job *job, const struct job_path *first, struct job_step **step, struct error *err);
