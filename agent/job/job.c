#include "agent/job/job.h"

#include "lib/file.h"

#include <strings.h>

enum { MAX_JOB_BYTES = 16 << 20 };

static bool has_extension(const char *file, const char *extension)
{
	const char *dot = strrchr(file, '.');
	return dot != NULL && strcasecmp(dot, extension) == 0;
}

static const char *name_of_file(struct arena *arena, const char *file)
{
	const char *slash = strrchr(file, '/'), *base = slash ? slash + 1 : file, *dot = strrchr(base, '.');
	return arena_strndup(arena, base, dot && dot > base ? (size_t)(dot - base) : strlen(base));
}

struct job *job_load(const char *file, const struct job_arguments *arguments, struct error *err)
{
	struct job *job = NEW(struct job);
	bool flink = has_extension(file, ".yaml") || has_extension(file, ".yml");
	struct slice text;
	job->file = arena_strdup(&job->arena, file);
	job->settings = (struct settings){ .name = name_of_file(&job->arena, file),
		.format = flink ? FORMAT_FLINK : FORMAT_SEATUNNEL,
		.parallelism = 1,
		.decimal_precision = 19 };
	if (file_read_text(file, MAX_JOB_BYTES, &text, &job->arena, err) &&
	    (flink ? flink_read : seatunnel_read)(job, text, arguments, err))
		return job;
	err->class = ERROR_JOB;
	job_free(job);
	return NULL;
}

void job_free(struct job *job)
{
	if (job == NULL)
		return;
	VEC_FOREACH (path, &job->paths)
		VEC_FREE(&path->steps);
	VEC_FOREACH (sink, &job->sinks)
		(*sink)->proto->ops->destroy_proto((*sink)->proto);
	VEC_FOREACH (step, &job->steps)
		(*step)->step->ops->destroy((*step)->step);
	VEC_FOREACH (source, &job->sources)
		(*source)->source->ops->destroy((*source)->source);
	VEC_FREE(&job->paths);
	VEC_FREE(&job->sinks);
	VEC_FREE(&job->steps);
	VEC_FREE(&job->sources);
	arena_free(&job->arena);
	free(job);
}

static const char *next_label(struct job *job, const char *word, size_t earlier)
{
	return earlier == 0 ? word : arena_printf(&job->arena, "%s%zu", word, earlier + 1);
}

static void warn_unknown(
    const struct option_spec *own, const struct option_spec *common, const struct node *section)
{
	if (own != NULL)
		options_warn_unknown((const struct option_spec *const[]){ own, common, NULL }, section);
}

struct job_source *job_add_source(struct job *job, const struct source_ops *ops, const struct node *section,
    const struct option_spec *common, struct error *err)
{
	struct job_source *added = ARENA_NEW(&job->arena, struct job_source, 1);
	warn_unknown(job->settings.format == FORMAT_FLINK ? ops->flink_options : ops->options, common, section);
	added->label = next_label(job, "source", job->sources.count);
	if ((added->source = ops->configure(section, &job->settings, added->label, err)) == NULL)
		return NULL;
	added->source->ops = ops;
	bool shared = added->source->shares.count > 0,
	     mixed = job->sources.count > 0 && shared != job->settings.shared;
	job->settings.shared = shared;
	added->shares = ARENA_NEW(&job->arena, struct job_source, added->source->shares.count);
	for (size_t i = 0; i < added->source->shares.count; i++) {
		added->shares[i].label = arena_printf(&job->arena, "%s.%zu", added->label, i);
		added->shares[i].source = added->source->shares.items[i];
	}
	VEC_PUSH(&job->sources, added);
	if (mixed)
		node_error(section, err, "a job that reads Kafka can have no source of another kind");
	return mixed ? NULL : added;
}

struct job_step *job_add_step(struct job *job, const struct step_ops *ops, const struct node *section,
    const struct option_spec *common, struct error *err)
{
	struct job_step *added = ARENA_NEW(&job->arena, struct job_step, 1);
	warn_unknown(ops->options, common, section);
	added->section = section;
	if ((added->step = ops->configure(section, &job->settings, err)) == NULL)
		return NULL;
	added->step->ops = ops;
	VEC_PUSH(&job->steps, added);
	return added;
}

struct job_sink *job_add_sink(struct job *job, const struct sink_ops *ops, const struct node *section,
    const struct option_spec *common, struct error *err)
{
	struct job_sink *added = ARENA_NEW(&job->arena, struct job_sink, 1);
	warn_unknown(ops->options, common, section);
	added->label = next_label(job, "sink", job->sinks.count);
	added->section = section;
	if ((added->proto = ops->configure(section, &job->settings, err)) == NULL)
		return NULL;
	added->proto->ops = ops;
	added->policy.keeps_history = ops->keeps_history;
	VEC_PUSH(&job->sinks, added);
	return added;
}
