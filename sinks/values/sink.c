#include "sinks/values/values.h"

#include "lib/log.h"
#include "sinks/output.h"
#include "sinks/values/events.h"

struct printer {
	struct sink_proto proto;
	const struct settings *settings;
	bool prints, fails_on_change;
	struct map announced; /* ids of the tables whose definition this run has printed */
};

struct instance {
	struct sink sink;
	struct view view;
	bool announced, warned;
};

struct output {
	struct destination dest;
	struct printer *printer;
	struct buf text;
};

#define PRINTER(option, field) .name = (option), .offset = offsetof(struct printer, field), .type = OPTION_BOOL
static const struct option_spec options[] = {
	{ PRINTER("print.enabled", prints), .preset = "true" },
	{ PRINTER("error.on.schema.change", fails_on_change) },
	{ "materialized.in.memory", .type = OPTION_IGNORED },
	{ "sink.api", .type = OPTION_IGNORED },
	{ 0 },
};

static void destroy_proto(struct sink_proto *proto)
{
	struct printer *printer = container_of(proto, struct printer, proto);
	map_free(&printer->announced, NULL);
	free(printer);
}

static struct sink_proto *configure(const struct node *section, const struct settings *settings, struct error *err)
{
	struct printer *printer = NEW(struct printer);
	struct arena arena = { 0 };
	bool ok = options_read(options, section, printer, &arena, err);
	arena_free(&arena);
	printer->settings = settings;
	if (ok)
		return &printer->proto;
	destroy_proto(&printer->proto);
	return NULL;
}

static struct instance *instance_of(struct sink *sink)
{
	return container_of(sink, struct instance, sink);
}

static struct sink *instantiate(struct sink_proto *proto, const struct table *table,
    const struct node *rendered UNUSED, struct error *err UNUSED)
{
	struct instance *instance = NEW(struct instance);
	view_init(&instance->view, table, container_of(proto, struct printer, proto)->settings);
	instance->sink.place = "stdout";
	instance->sink.target = instance->view.id;
	return &instance->sink;
}

static void destroy_sink(struct sink *sink)
{
	arena_free(&instance_of(sink)->view.arena);
	free(instance_of(sink));
}

static struct destination *open_output(
    struct sink_proto *proto, const char *place UNUSED, const char *owner UNUSED, struct error *err UNUSED)
{
	struct output *output = NEW(struct output);
	output->printer = container_of(proto, struct printer, proto);
	return &output->dest;
}

static void close_output(struct destination *dest)
{
	struct output *output = container_of(dest, struct output, dest);
	buf_free(&output->text);
	free(output);
}

static bool flush(struct output *output, struct error *err)
{
	output->text.len = output->printer->prints ? output->text.len : 0;
	return output_print(&output->text, err);
}

/* A job that resumes says what a table is before its first change. */
static void announce(struct output *output, struct instance *instance, bool anew)
{
	if (map_put(&output->printer->announced, instance->view.id, output->printer) == NULL || anew)
		print_create(&output->text, &instance->view);
	instance->announced = true;
}

static bool write_changes(struct destination *dest, const struct change *changes, size_t count, struct error *err)
{
	struct output *output = container_of(dest, struct output, dest);
	for (const struct change *change = changes; output->printer->prints && change < changes + count; change++) {
		struct instance *instance = instance_of(change->sink);
		if (!instance->announced)
			announce(output, instance, false);
		if (change->kind != CHANGE_CASCADE)
			print_change(&output->text, &instance->view, change);
		else if (!instance->warned)
			log_warning(
			    "rows that a foreign key changed are not in the log, and are not printed table=%s",
			    instance->view.id);
		instance->warned = instance->warned || change->kind == CHANGE_CASCADE;
	}
	return flush(output, err);
}

static bool reshape(struct destination *dest, const struct reshape *steps, size_t count, struct error *err)
{
	struct output *output = container_of(dest, struct output, dest);
	for (const struct reshape *step = steps; step < steps + count; step++) {
		if (step->kind == RESHAPE_CREATE)
			announce(output, instance_of(step->new), true);
		if (step->kind != RESHAPE_ALTER && step->kind != RESHAPE_DROP)
			continue;
		struct instance *old = instance_of(step->old);
		if (output->printer->fails_on_change)
			return error_set(err, ERROR_PERMANENT,
			    "table \"%s\" changed, and error.on.schema.change is set", old->view.id);
		announce(output, old, false);
		if (step->kind == RESHAPE_DROP) {
			print_drop(&output->text, &old->view);
		} else {
			print_alter(&output->text, &old->view, &instance_of(step->new)->view);
			map_put(&output->printer->announced, step->new->target, output->printer);
		}
	}
	return flush(output, err);
}

const struct sink_ops values_sink = {
	.name = "values",
	.options = options,
	.keeps_history = true,
	.one_writer = true,
	.uses_partition_keys = true,
	.uses_table_options = true,
	.configure = configure,
	.instantiate = instantiate,
	.destroy_sink = destroy_sink,
	.destroy_proto = destroy_proto,
	.open = open_output,
	.close = close_output,
	.write = write_changes,
	.reshape = reshape,
};
