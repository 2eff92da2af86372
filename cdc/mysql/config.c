#include "cdc/mysql/config.h"

#include "lib/encode.h"

#include <inttypes.h>
#include <unistd.h>

#define FIELD(option, field, kind) .name = (option), .type = (kind), .offset = offsetof(struct mysql_config, field)
#define IGNORED(option) .name = (option), .type = OPTION_IGNORED

/* Derived ids keep clear of the small ones that people give their servers. */
enum { LOWEST_DERIVED_ID = 1 << 30, DERIVED_IDS = 1 << 30 };

static const char *const startups[] = { "initial", "earliest", "latest", "specific", "timestamp", NULL };
static const char *const flink_startups[] = { "initial", "earliest-offset", "latest-offset", "specific-offset",
	"timestamp", "snapshot", NULL };
static const char *const stoppings[] = { "never", "latest", "specific", NULL };

const struct option_spec mysql_cdc_options[] = {
	{ FIELD("url", url, OPTION_STRING), .alias = "base-url", .required = true },
	{ FIELD("username", user, OPTION_STRING), .required = true },
	{ FIELD("password", password, OPTION_STRING), .required = true },
	CHOICE_OPTIONS(offsetof(struct mysql_config, choice)),
	{ FIELD("startup.mode", startup, OPTION_ENUM), .preset = "initial", .choices = startups },
	{ FIELD("startup.specific-offset.file", start_file, OPTION_STRING) },
	{ FIELD("startup.specific-offset.pos", start_offset, OPTION_INT), .max = INT64_MAX },
	{ FIELD("startup.specific-offset.gtid-set", start_gtids, OPTION_STRING) },
	{ FIELD("startup.timestamp", start_time_ms, OPTION_INT), .max = INT64_MAX },
	{ FIELD("stop.mode", stopping, OPTION_ENUM), .preset = "never", .choices = stoppings },
	{ FIELD("stop.specific-offset.file", stop_file, OPTION_STRING) },
	{ FIELD("stop.specific-offset.pos", stop_offset, OPTION_INT), .max = INT64_MAX },
	{ FIELD("server-id", server_id, OPTION_STRING) },
	{ FIELD("schema-changes.enabled", follows_ddl, OPTION_BOOL) },
	{ FIELD("int_type_narrowing", narrow_is_boolean, OPTION_BOOL), .preset = "false" },
	{ FIELD("connect.timeout.ms", connect_timeout_ms, OPTION_INT), .min = 1, .max = 3600000 },
	{ FIELD("debezium", debezium, OPTION_NODE) },
	{ IGNORED("format") },
	{ IGNORED("hostname") },
	{ IGNORED("port") },
	{ IGNORED("driver") },
	{ IGNORED("catalog") },
	{ IGNORED("server-time-zone") },
	{ IGNORED("exactly_once") },
	{ IGNORED("connect.max-retries") },
	{ IGNORED("connection.pool.size") },
	{ IGNORED("snapshot.split.size") },
	{ IGNORED("snapshot.fetch.size") },
	{ IGNORED("incremental.parallelism") },
	{ IGNORED("chunk-key.even-distribution.factor.*") },
	{ IGNORED("sample-sharding.threshold") },
	{ IGNORED("inverse-sampling.rate") },
	{ 0 },
};

const struct option_spec mysql_flink_options[] = {
	{ FIELD("hostname", host, OPTION_STRING), .required = true },
	{ FIELD("port", port, OPTION_INT), .preset = "3306", .min = 1, .max = 65535 },
	{ FIELD("username", user, OPTION_STRING), .required = true },
	{ FIELD("password", password, OPTION_STRING), .required = true },
	CHOICE_FLINK_OPTIONS(offsetof(struct mysql_config, choice)),
	{ FIELD("scan.startup.mode", startup, OPTION_ENUM), .preset = "initial", .choices = flink_startups },
	{ FIELD("scan.startup.specific-offset.file", start_file, OPTION_STRING) },
	{ FIELD("scan.startup.specific-offset.pos", start_offset, OPTION_INT), .max = INT64_MAX },
	{ FIELD("scan.startup.specific-offset.gtid-set", start_gtids, OPTION_STRING) },
	{ FIELD("scan.startup.timestamp-millis", start_time_ms, OPTION_INT), .max = INT64_MAX },
	{ FIELD("server-id", server_id, OPTION_STRING) },
	{ FIELD("schema-change.enabled", follows_ddl, OPTION_BOOL) },
	{ FIELD("treat-tinyint1-as-boolean.enabled", narrow_is_boolean, OPTION_BOOL), .preset = "true" },
	{ FIELD("connect.timeout", connect_timeout, OPTION_STRING) },
	{ IGNORED("jdbc.properties.*") },
	{ IGNORED("debezium.*") },
	{ IGNORED("server-time-zone") },
	{ IGNORED("metadata.list") },
	{ IGNORED("include-comments.enabled") },
	{ IGNORED("use.legacy.json.format") },
	{ IGNORED("connect.max-retries") },
	{ IGNORED("connection.pool.size") },
	{ IGNORED("heartbeat.interval") },
	{ IGNORED("scan.startup.specific-offset.skip-events") },
	{ IGNORED("scan.startup.specific-offset.skip-rows") },
	{ IGNORED("scan.newly-added-table.enabled") },
	{ IGNORED("scan.binlog.newly-added-table.enabled") },
	{ IGNORED("scan.parse.online.schema.changes.enabled") },
	{ IGNORED("scan.snapshot.fetch.size") },
	{ IGNORED("scan.incremental.*") },
	{ IGNORED("chunk-meta.group.size") },
	{ IGNORED("chunk-key.even-distribution.factor.*") },
	{ 0 },
};

static void set_parameter(struct mysql_config *config, const char *name, const char *value)
{
	node_set(&config->arena, config->address.parameters, name,
	    node_scalar(&config->arena, NODE_STRING, slice_of(value)));
}

static bool read_url(struct mysql_config *config, const struct node *section, struct error *err)
{
	const struct node *url = option_find(section, option_find(section, "url") ? "url" : "base-url");
	if (!sql_address_parse(&config->address, config->url, &config->arena, err)) {
		node_blame(url, err);
		return false;
	}
	if (config->address.engine != ENGINE_MYSQL && config->address.engine != ENGINE_MARIADB)
		return node_error(url, err, "the URL of MySQL-CDC must start with jdbc:mysql: or jdbc:mariadb:");
	return true;
}

/* Flink's durations: a number, and a unit that is milliseconds if left out. */
static bool read_timeout(struct mysql_config *config, const struct node *section, struct error *err)
{
	char *unit;
	if (config->connect_timeout == NULL)
		return true;
	int64_t number = strtoll(config->connect_timeout, &unit, 10);
	unit += strspn(unit, " ");
	bool is_ms = *unit == '\0' || strncmp(unit, "ms", 2) == 0 || strncmp(unit, "milli", 5) == 0;
	int64_t factor = is_ms ? 1 : *unit == 's' ? 1000 : *unit == 'm' ? 60000 : 0;
	config->connect_timeout_ms = number > 0 && number <= 3600000 ? number * factor : 0;
	return (config->connect_timeout_ms > 0 && config->connect_timeout_ms <= 3600000) ||
	    node_error(option_find(section, "connect.timeout"), err,
	        "option \"connect.timeout\" must be a time of up to an hour, such as 30s");
}

static void read_flink_address(struct mysql_config *config, const struct node *section)
{
	static const char prefix[] = "jdbc.properties.";
	const struct node *nested = option_find(section, "jdbc.properties");
	config->address =
	    (struct sql_address){ .engine = ENGINE_MYSQL, .host = config->host, .port = (int)config->port };
	config->address.parameters = node_new(&config->arena, NODE_OBJECT);
	for (size_t i = 0; i < section->count; i++)
		if (strncmp(section->items[i]->key, prefix, strlen(prefix)) == 0 && section->items[i]->text != NULL)
			set_parameter(config, section->items[i]->key + strlen(prefix), section->items[i]->text);
	for (size_t i = 0; nested != NULL && nested->kind == NODE_OBJECT && i < nested->count; i++)
		if (nested->items[i]->text != NULL)
			set_parameter(config, nested->items[i]->key, nested->items[i]->text);
}

/* The stream keeps its id across restarts. The others differ by process, since commands run beside the job. */
static bool read_server_ids(
    struct mysql_config *config, const struct node *section, const char *job, const char *label, struct error *err)
{
	uint64_t hash = hash_bytes(label, strlen(label), hash_bytes(job, strlen(job), 0));
	const char *text = config->server_id;
	int64_t first = 1, last = 0;
	if (text != NULL) {
		size_t len = strcspn(text, "-");
		if (!parse_int((struct slice){ text, len }, &first) ||
		    !parse_int(slice_of(text[len] ? text + len + 1 : text), &last) || first < 1 || last < first ||
		    last > UINT32_MAX)
			return node_error(option_find(section, "server-id"), err,
			    "option \"server-id\" must be a number such as 5400, or a range such as 5400-5404");
	}
	config->server_ids[USE_STREAM] =
	    (uint32_t)(text ? (uint64_t)first : LOWEST_DERIVED_ID + hash % DERIVED_IDS);
	hash = hash_bytes(&(int64_t[]){ getpid(), clock_wall_ms() }, 2 * sizeof(int64_t), hash);
	for (unsigned use = USE_STREAM + 1; use < LOG_USES; use++)
		config->server_ids[use] = (uint32_t)(LOWEST_DERIVED_ID + (hash + use) % DERIVED_IDS);
	return true;
}

static bool read_place(struct place *place, const char *file, int64_t offset, const struct node *section,
    const char *prefix, struct error *err)
{
	if (file != NULL && offset >= 0 && place_move(place, slice_of(file), (uint64_t)offset))
		return true;
	node_error(section, err,
	    "this mode needs the options \"%s.specific-offset.file\" and \"%s.specific-offset.pos\"", prefix,
	    prefix);
	return error_hint(err, "Give a file such as binlog.000042, and an offset in it such as 4.");
}

static bool read_modes(struct mysql_config *config, const struct node *section, bool is_flink, struct error *err)
{
	const char *prefix = is_flink ? "scan.startup" : "startup";
	if (config->startup == START_TIMESTAMP && config->start_time_ms < 0)
		return node_error(section, err, "this mode needs the option \"%s.timestamp%s\"", prefix,
		    is_flink ? "-millis" : "");
	config->start.has_gtids = config->startup == START_SPECIFIC && config->start_gtids != NULL;
	if (config->start.has_gtids && !gtid_set_parse(&config->start.gtids, config->start_gtids))
		return node_error(section, err, "option \"%s.specific-offset.gtid-set\" is no GTID set", prefix);
	return (config->startup != START_SPECIFIC || config->start.has_gtids ||
	           read_place(&config->start, config->start_file, config->start_offset, section, prefix, err)) &&
	    (config->stopping != STOP_SPECIFIC ||
	        read_place(&config->stop, config->stop_file, config->stop_offset, section, "stop", err));
}

static bool read_debezium(struct mysql_config *config, const struct node *section, struct error *err)
{
	static const struct option_spec honoured[] = {
		{ FIELD("include.schema.changes", follows_ddl, OPTION_BOOL) }, { 0 }
	};
	const struct node *format = option_find(section, "format");
	if (format != NULL && !(format->text && ddl_same_name(format->text, "DEFAULT")))
		return node_error(
		    format, err, "option \"format\" must be DEFAULT, since Debezium's own records are not made");
	options_warn_unknown((const struct option_spec *const[]){ honoured, NULL }, config->debezium);
	return config->debezium == NULL || option_find(section, "schema-changes.enabled") != NULL ||
	    options_read(honoured, config->debezium, config, &config->arena, err);
}

bool mysql_config_read(struct mysql_config *config, const struct node *section, const struct settings *settings,
    const char *label, struct error *err)
{
	bool is_flink = settings->format == FORMAT_FLINK;
	config->follows_ddl = true;
	config->start_offset = config->stop_offset = config->start_time_ms = -1;
	if (!options_read(
	        is_flink ? mysql_flink_options : mysql_cdc_options, section, config, &config->arena, err) ||
	    !(is_flink ? read_timeout(config, section, err)
	               : read_url(config, section, err) && read_debezium(config, section, err)))
		return false;
	if (is_flink)
		read_flink_address(config, section);
	config->address.user = config->user;
	config->address.password = config->password;
	if (config->connect_timeout_ms > 0)
		set_parameter(
		    config, "connectTimeout", arena_printf(&config->arena, "%" PRId64, config->connect_timeout_ms));
	return choice_compile(&config->choice, section, &config->arena, err) &&
	    read_modes(config, section, is_flink, err) &&
	    read_server_ids(config, section, settings->name ? settings->name : "", label, err);
}

void mysql_config_free(struct mysql_config *config)
{
	choice_free(&config->choice);
	place_free(&config->start);
	place_free(&config->stop);
	arena_free(&config->arena);
}
