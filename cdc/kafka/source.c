#include "cdc/fake/fake.h"
#include "cdc/kafka/reader.h"
#include "lib/buf.h"
#include "lib/regex.h"

#define FIELD(option, field, kind) (option), .type = (kind), .offset = offsetof(struct reader_config, field)
#define CHOICES(...) \
	.choices = (const char *const[]) \
	{ \
		__VA_ARGS__, NULL \
	}
static const struct option_spec options[] = {
	{ FIELD("bootstrap.servers", servers, OPTION_STRING), .required = true },
	{ FIELD("topic", topics, OPTION_STRING), .required = true },
	{ FIELD("pattern", is_pattern, OPTION_BOOL) },
	{ FIELD("consumer.group", group, OPTION_STRING) },
	{ FIELD("format", format, OPTION_ENUM), CHOICES(MESSAGE_FORMATS) },
	{ FIELD("schema", schema, OPTION_NODE) },
	{ FIELD("kafka.config", java, OPTION_NODE) },
	{ FIELD("shares", shares, OPTION_INT), .preset = "8", .min = 1, .max = 64 },
	{ FIELD("start_mode", start, OPTION_ENUM), CHOICES("earliest", "group_offsets") },
	{ FIELD("format_error_handle_way", on_error, OPTION_ENUM), CHOICES("fail") },
	{ FIELD("replaced_column", replaced, OPTION_ENUM), CHOICES("fail", "rename", "drop_and_add") },
	{ "debezium_record_include_schema", .type = OPTION_IGNORED },
	{ "commit_on_checkpoint", .type = OPTION_IGNORED },
	{ "partition-discovery.interval-millis", .type = OPTION_IGNORED },
	{ "poll.timeout", .type = OPTION_IGNORED },
	{ 0 },
};

static struct share *share_in(struct source *source)
{
	return container_of(source, struct share, base);
}

int share_of(const struct topics *whole, const char *topic)
{
	bool read = whole->pattern != NULL && strncmp(topic, "__", 2) != 0 && strncmp(topic, "st_agent_", 9) != 0 &&
	    regex_find(whole->pattern, slice_of(topic), 0);
	for (size_t i = 0; i < whole->names.count; i++)
		read |= strcmp(whole->names.items[i], topic) == 0;
	return read ? (int)(hash_bytes(topic, strlen(topic), 0) % (uint64_t)whole->config.shares) : -1;
}

static bool list_topics(struct share *share, struct error *err)
{
	struct kafka *kafka = kafka_open(RD_KAFKA_CONSUMER, share->whole->properties, NULL,
	    (const char *const[]){ "group.id", share->whole->config.group, NULL }, err);
	const rd_kafka_metadata_t *metadata = kafka ? kafka_describe(kafka, NULL, err) : NULL;
	bool ok = metadata != NULL, any = false;
	share->topics.count = 0;
	arena_free(&share->arena);
	for (int i = 0; ok && i < metadata->topic_cnt; i++) {
		const rd_kafka_metadata_topic_t *topic = &metadata->topics[i];
		int number = share_of(share->whole, topic->topic);
		any |= number >= 0;
		if (number == (int)share->number &&
		    (ok = !topic->err || kafka_fail(kafka, topic->err, "describe a topic", err)))
			VEC_PUSH(&share->topics,
			    (struct topic){
			        arena_strdup(&share->arena, topic->topic), .partitions = topic->partition_cnt });
	}
	if (ok && !any)
		ok = error_set(
		    err, ERROR_PERMANENT, "Kafka has no topic that matches \"%s\"", share->whole->config.topics);
	if (metadata != NULL)
		rd_kafka_metadata_destroy(metadata);
	kafka_close(kafka);
	return ok;
}

static bool describe(struct source *source, struct listing *listing, struct error *err)
{
	if (!list_topics(share_in(source), err))
		return false;
	struct kafka_stream *stream = kafka_stream_new(share_in(source), err);
	if (stream == NULL)
		return false;
	kafka_stream_start(stream);
	bool ok = kafka_stream_peek(stream, listing, err);
	kafka_stream_close(&stream->base);
	return ok;
}

static struct stream *stream_open(
    struct source *source, const struct position *from, const struct tables *tables, struct error *err)
{
	struct kafka_stream *stream = kafka_stream_new(share_in(source), err);
	if (stream == NULL)
		return NULL;
	if (!cursor_load(stream, from, tables, err)) {
		kafka_stream_close(&stream->base);
		return NULL;
	}
	kafka_stream_start(stream);
	return &stream->base;
}

static bool begin(struct source *source UNUSED, struct position *start, struct error *err UNUSED)
{
	position_set(start, &(struct position){ .text = "start" });
	return true;
}

static bool head(struct source *source, struct position *end, struct error *err)
{
	struct kafka_stream *stream = kafka_stream_new(share_in(source), err);
	bool ok = stream != NULL;
	for (size_t i = 0; ok && i < stream->partitions.count; i++) {
		struct partition *partition = &stream->partitions.items[i];
		int64_t bounds[2] = { 0, 0 };
		ok = kafka_bounds(stream->kafka, partition->topic->name, partition->number, bounds, err);
		partition->next = bounds[1];
	}
	if (ok)
		cursor_save(stream, end);
	if (stream != NULL)
		kafka_stream_close(&stream->base);
	return ok;
}

static void destroy(struct source *source)
{
	struct topics *whole = container_of(source, struct topics, base);
	group_leave(whole);
	VEC_FOREACH (item, &source->shares) {
		VEC_FREE(&share_in(*item)->topics);
		arena_free(&share_in(*item)->arena);
	}
	VEC_FREE(&source->shares);
	if (whole->pattern != NULL)
		regex_free(whole->pattern);
	table_unref(whole->declared);
	arena_free(&whole->arena);
	free(whole);
}

static bool read_options(struct topics *whole, const struct node *section, struct error *err)
{
	static const struct option_spec list[] = { { "topic", .type = OPTION_LIST }, { 0 } };
	struct reader_config *config = &whole->config;
	if (!options_read(options, section, config, &whole->arena, err))
		return false;
	if (config->format == MESSAGE_TEXT)
		return node_error(section, err, "the Kafka source does not read the format \"text\"");
	if (config->format == MESSAGE_JSON && config->schema == NULL) {
		node_error(section, err, "the format \"json\" needs the option \"schema\"");
		return error_hint(err, "For changes, set format to debezium_json, canal_json or maxwell_json.");
	}
	if (config->schema != NULL && (whole->declared = fake_schema_read(config->schema, NULL, err)) == NULL)
		return false;
	if (config->is_pattern
	        ? (whole->pattern = regex_compile(slice_of(config->topics), REGEX_WHOLE, err)) == NULL
	        : !options_read(list, section, &whole->names, &whole->arena, err))
		return false;
	whole->properties = kafka_settings_new(&whole->arena, config->servers);
	return kafka_settings_add(whole->properties, config->java, "", &whole->arena, err);
}

static struct source *configure(
    const struct node *section, const struct settings *settings, const char *label, struct error *err)
{
	struct topics *whole = NEW(struct topics);
	whole->config.group = arena_printf(&whole->arena, "st-agent.%s.%s", settings->name, label);
	if (!read_options(whole, section, err)) {
		destroy(&whole->base);
		return NULL;
	}
	for (int64_t i = 0; i < whole->config.shares; i++) {
		struct share *share = ARENA_NEW(&whole->arena, struct share, 1);
		*share = (struct share){ { &kafka_source, .bounded = !settings->streaming }, whole,
			.number = (size_t)i };
		VEC_PUSH(&whole->base.shares, &share->base);
	}
	return &whole->base;
}

const struct source_ops kafka_source = {
	.name = "Kafka",
	.options = options,
	.configure = configure,
	.describe = describe,
	.stream_open = stream_open,
	.destroy = destroy,
	.begin = begin,
	.head = head,
	.contains = cursor_contains,
	.await_share = group_await_share,
};
