#include "cdc/flink_pattern.h"
#include "placeholder/placeholder.h"
#include "sinks/kafka/writer.h"

#include <ctype.h>

#define FIELD(option, field, kind) (option), .type = (kind), .offset = offsetof(struct kafka_config, field)
#define CHOICES(...) \
	.choices = (const char *const[]) \
	{ \
		__VA_ARGS__, NULL \
	}
const struct option_spec kafka_sink_options[] = {
	{ FIELD("bootstrap.servers", servers, OPTION_STRING), .alias = "properties.bootstrap.servers",
	    .required = true },
	{ FIELD("topic", topic, OPTION_STRING) },
	{ FIELD("format", format, OPTION_ENUM), CHOICES(MESSAGE_FORMATS) },
	{ FIELD("field_delimiter", delimiter, OPTION_STRING), .preset = "," },
	{ FIELD("partition_key_fields", key_fields, OPTION_LIST) },
	{ FIELD("partition", partition, OPTION_INT), .max = INT32_MAX },
	{ FIELD("assign_partitions", assigned, OPTION_LIST) },
	{ FIELD("semantics", semantics, OPTION_ENUM), CHOICES("NON", "AT_LEAST_ONCE", "EXACTLY_ONCE") },
	{ FIELD("transaction_prefix", prefix, OPTION_STRING), .preset = "st-agent" },
	{ FIELD("marks_topic", marks_topic, OPTION_STRING), .preset = "st_agent_marks" },
	{ FIELD("kafka.config", java, OPTION_NODE) },
	{ FIELD("debezium_record_include_schema", with_schema, OPTION_BOOL),
	    .alias = "debezium-json.include-schema.enabled" },
	{ FIELD("schema_events", events, OPTION_BOOL) },
	{ FIELD("sink.tableId-to-topic.mapping", mapping, OPTION_STRING) },
	{ FIELD("value.format", flink_format, OPTION_ENUM), CHOICES("debezium-json", "canal-json") },
	{ FIELD("key.format", csv_key, OPTION_ENUM), CHOICES("json", "csv") },
	{ FIELD("partition.strategy", by_key, OPTION_ENUM), CHOICES("all-to-zero", "hash-by-key") },
	{ FIELD("sink.delivery-guarantee", flink_guarantee, OPTION_ENUM),
	    CHOICES("none", "at-least-once", "exactly-once") },
	{ FIELD("sink.add-tableId-to-header-enabled", id_headers, OPTION_BOOL) },
	{ FIELD("sink.custom-header", custom_headers, OPTION_STRING) },
	{ "properties*", .type = OPTION_IGNORED },
	{ 0 },
};

bool topic_is_legal(struct slice name)
{
	bool legal =
	    name.len > 0 && name.len <= 249 && !slice_equal(name, SLICE(".")) && !slice_equal(name, SLICE(".."));
	for (size_t i = 0; legal && i < name.len; i++)
		legal = isalnum((unsigned char)name.ptr[i]) ||
		    (name.ptr[i] != '\0' && strchr("._-", name.ptr[i]) != NULL);
	return legal;
}

static bool read_config(const struct kafka_proto *proto, const struct node *section, struct kafka_config *config,
    struct arena *arena, struct error *err)
{
	bool flink = proto->settings->format == FORMAT_FLINK;
	*config = (struct kafka_config){ .partition = -1, .events = !flink, .with_schema = !flink };
	if (!options_read(kafka_sink_options, section, config, arena, err))
		return false;
	if (flink) {
		config->format = config->flink_format ? MESSAGE_CANAL : MESSAGE_DEBEZIUM;
		config->semantics = MAX(config->semantics, config->flink_guarantee);
		config->partition = config->by_key ? config->partition : MAX(config->partition, (int64_t)0);
	}
	config->events &= config->format >= MESSAGE_DEBEZIUM;
	config->with_schema &= config->format == MESSAGE_DEBEZIUM;
	if (config->delimiter[0] == '\0')
		return node_error(section, err, "option \"field_delimiter\" is empty");
	if (!flink && config->partition >= 0 && config->key_fields.count > 0)
		return node_error(
		    section, err, "options \"partition\" and \"partition_key_fields\" exclude each other");
	return flink || config->topic != NULL || node_error(section, err, "option \"topic\" is required");
}

static void free_outlet(void *outlet)
{
	assert(((struct kafka_outlet *)outlet)->loader == NULL);
	free(outlet);
}

void kafka_destroy_proto(struct sink_proto *base)
{
	struct kafka_proto *proto = container_of(base, struct kafka_proto, base);
	map_free(&proto->outlets, free_outlet);
	arena_free(&proto->arena);
	free(proto);
}

struct sink_proto *kafka_sink_configure(
    const struct node *section, const struct settings *settings, struct error *err)
{
	struct kafka_proto *proto = NEW(struct kafka_proto);
	struct arena *arena = &proto->arena;
	proto->section = section;
	proto->settings = settings;
	if (read_config(proto, section, &proto->config, arena, err) &&
	    kafka_settings_add(proto->properties = kafka_settings_new(arena, proto->config.servers),
	        proto->config.java, "", arena, err) &&
	    kafka_settings_add(proto->properties, section, "properties.", arena, err))
		return &proto->base;
	kafka_destroy_proto(&proto->base);
	return NULL;
}

/* Takes the next of "a:b,c:d", which is cut at its last colon or its first. */
static bool next_pair(char **rest, const char *between, bool last, const char **left, const char **right)
{
	for (char *pair; *rest != NULL && (pair = strsep(rest, between)) != NULL;) {
		char *colon = last ? strrchr(pair, ':') : strchr(pair, ':');
		if (colon == NULL)
			continue;
		*colon = '\0';
		*left = pair + strspn(pair, " ");
		*right = colon + 1 + strspn(colon + 1, " ");
		return true;
	}
	return false;
}

static bool map_topic(struct kafka_table *t, struct flink_id id, struct error *err)
{
	char *rest = arena_strdup(&t->arena, t->config.mapping);
	for (const char *pattern, *topic; t->topic == NULL && next_pair(&rest, ";", true, &pattern, &topic);) {
		struct flink_selector *selector = flink_selector_new(pattern, err);
		if (selector == NULL)
			return false;
		t->topic = flink_selector_matches(selector, id) ? topic : NULL;
		flink_selector_free(selector);
	}
	t->topic = t->topic ? t->topic : t->id;
	return true;
}

/* As in SeaTunnel, a column's value is the whole topic, whatever stands around its name. */
static bool choose_topic(struct kafka_table *t, const struct table *table, struct flink_id id, struct error *err)
{
	struct placeholder found;
	t->topic = t->config.topic;
	t->topic_column = -1;
	if (!map_topic(t, id, err))
		return false;
	if (t->config.topic != NULL && placeholder_find(t->topic, &found)) {
		const char *name = arena_strndup(&t->arena, found.name.ptr, found.name.len);
		t->config.events = false;
		return (t->topic_column = table_find_column(table, name)) >= 0 ||
		    error_set(err, ERROR_JOB, "option \"topic\" names \"%s\", which is no column of \"%s\"", name,
		        table->path);
	}
	if (topic_is_legal(slice_of(t->topic)))
		return true;
	error_set(err, ERROR_TABLE, "\"%s\" is no name for a topic", t->topic);
	return error_hint(
	    err, "Kafka takes letters, digits, dots, dashes and underscores. Use TableRename or a route.");
}

static bool choose_key(struct kafka_table *t, const struct table *table, struct error *err)
{
	const struct names *names = &t->config.key_fields;
	t->key = table->primary_key.count ? table->primary_key : table->identity;
	if (names->count > 0)
		t->key = (struct key){ ARENA_NEW(&t->arena, uint16_t, names->count), names->count };
	for (size_t i = 0; i < names->count; i++) {
		int column = table_find_column(table, names->items[i]);
		if (column < 0)
			return error_set(err, ERROR_JOB,
			    "option \"partition_key_fields\" names \"%s\", which is no column of \"%s\"",
			    names->items[i], table->path);
		t->key.columns[i] = (uint16_t)column;
	}
	return true;
}

static void choose_headers(struct kafka_table *t, struct flink_id id)
{
	static const char *const names[] = { "namespace", "schemaName", "tableName" };
	char *rest = arena_strdup(&t->arena, t->config.custom_headers);
	t->headers = node_new(&t->arena, NODE_OBJECT);
	for (size_t i = 0; t->config.id_headers && i < COUNT(names); i++)
		node_add_text(&t->arena, t->headers, names[i], id.parts[i] ? id.parts[i] : "");
	for (const char *name, *value; next_pair(&rest, ",", false, &name, &value);)
		node_add_text(&t->arena, t->headers, name, value);
}

void kafka_destroy_sink(struct sink *sink)
{
	struct kafka_table *t = container_of(sink, struct kafka_table, base);
	if (t->loading != NULL) {
		t->loading->loading--;
		t->loading->spoiled = true;
	}
	if ((*t->link = t->next) != NULL)
		t->next->link = t->link;
	arena_free(&t->arena);
	free(t);
}

struct sink *kafka_instantiate(
    struct sink_proto *base, const struct table *table, const struct node *rendered, struct error *err)
{
	struct kafka_proto *proto = container_of(base, struct kafka_proto, base);
	struct kafka_table *t = NEW(struct kafka_table);
	struct flink_id id = flink_table_id(table, proto->settings);
	if ((t->next = proto->tables) != NULL)
		t->next->link = &t->next;
	*(t->link = &proto->tables) = t;
	t->id = flink_id_text(&t->arena, id);
	if (!placeholder_require_resolved(proto->section, "topic", table, err) ||
	    !read_config(proto, node_copy(&t->arena, rendered), &t->config, &t->arena, err) ||
	    !choose_topic(t, table, id, err) || !choose_key(t, table, err)) {
		kafka_destroy_sink(&t->base);
		return NULL;
	}
	t->flink = proto->settings->format == FORMAT_FLINK && !t->config.with_schema && !t->config.events;
	choose_headers(t, id);
	render_prepare(t, table);
	t->base.place = proto->config.servers;
	t->base.target = t->topic;
	t->base.fixed_target = true;
	return &t->base;
}
