#include "cdc/postgres/config.h"

#include "cdc/flink_pattern.h"

#include <ctype.h>

enum { NAME_MAX_BYTES = 63, PLAIN_NAME_BYTES = 40 };

/* The options as they are written. */
struct written {
	struct pg_config config;
	const char *url, *host, *user, *password, *publication, *debezium_publication;
	int64_t port, connect_timeout_ms;
	int startup, autocreate, unused_choice;
};

#define AT(option, field, kind) .name = (option), .offset = offsetof(struct written, field), .type = (kind)
#define IGNORED(option) .name = (option), .type = OPTION_IGNORED
#define CHOICES(...) .choices = ((const char *const[]){ __VA_ARGS__, NULL })

enum { AUTOCREATE_DISABLED = 1 };

/* clang-format off */
#define SHARED_OPTIONS \
	{ AT("password", password, OPTION_STRING) }, \
	{ AT("slot.name", config.slot, OPTION_STRING) }, \
	{ AT("publication.name", publication, OPTION_STRING) }, \
	{ AT("debezium.publication.name", debezium_publication, OPTION_STRING) }, \
	{ AT("debezium.publication.autocreate.mode", autocreate, OPTION_ENUM), \
	    CHOICES("filtered", "disabled", "all_tables", "no_tables") }, \
	{ IGNORED("decoding.plugin.name") }, \
	{ IGNORED("server-time-zone") }, \
	{ IGNORED("connect.max-retries") }, \
	{ IGNORED("connection.pool.size") }, \
	{ IGNORED("chunk-key.*") }
/* clang-format on */

const struct option_spec pg_options[] = {
	{ AT("url", url, OPTION_STRING), .alias = "base-url", .required = true },
	{ AT("username", user, OPTION_STRING), .alias = "user" },
	CHOICE_OPTIONS(offsetof(struct written, config.choice)),
	SHARED_OPTIONS,
	{ AT("schema-name", config.schemas, OPTION_LIST), .alias = "schema-names" },
	{ AT("startup.mode", startup, OPTION_ENUM), CHOICES("initial", "snapshot", "latest", "earliest") },
	{ AT("stop.mode", unused_choice, OPTION_ENUM), CHOICES("never") },
	{ AT("format", unused_choice, OPTION_ENUM), CHOICES("default") },
	{ AT("schema-changes.enabled", config.schema_changes, OPTION_BOOL),
	    .alias = "debezium.include.schema.changes", .preset = "true" },
	{ AT("connect.timeout.ms", connect_timeout_ms, OPTION_INT), .min = 1, .max = 3600000 },
	{ IGNORED("hostname") },
	{ IGNORED("port") },
	{ IGNORED("driver") },
	{ IGNORED("exactly_once") },
	{ IGNORED("snapshot.split.size") },
	{ IGNORED("snapshot.fetch.size") },
	{ IGNORED("incremental.parallelism") },
	{ IGNORED("sample-sharding.threshold") },
	{ IGNORED("inverse-sampling.rate") },
	{ 0 },
};

const struct option_spec pg_flink_options[] = {
	{ AT("hostname", host, OPTION_STRING), .required = true },
	{ AT("port", port, OPTION_INT), .preset = "5432", .min = 1, .max = 65535 },
	{ AT("username", user, OPTION_STRING), .required = true },
	CHOICE_FLINK_OPTIONS(offsetof(struct written, config.choice)),
	SHARED_OPTIONS,
	{ AT("scan.startup.mode", startup, OPTION_ENUM),
	    CHOICES("initial", "snapshot", "latest-offset", "committed-offset") },
	{ AT("schema-change.enabled", config.schema_changes, OPTION_BOOL), .preset = "true" },
	{ IGNORED("jdbc.properties.*") }, /* read by add_properties() */
	{ IGNORED("metadata.list") },
	{ IGNORED("connect.timeout") },
	{ IGNORED("heartbeat.interval") },
	{ IGNORED("scan.snapshot.fetch.size") },
	{ IGNORED("scan.incremental.*") },
	{ IGNORED("scan.newly-added-table.enabled") },
	{ IGNORED("scan.lsn-commit.checkpoints-num-delay") },
	{ IGNORED("chunk-meta.group.size") },
	{ 0 },
};

static void add_properties(struct pg_config *config, const struct node *section)
{
	static const char prefix[] = "jdbc.properties.";
	for (size_t i = 0; i < section->count; i++) {
		const struct node *item = section->items[i];
		if (item->text != NULL && strncmp(item->key, prefix, strlen(prefix)) == 0)
			node_add_text(
			    &config->arena, config->address.parameters, item->key + strlen(prefix), item->text);
	}
}

static bool read_flink_address(struct written *written, const struct node *section, struct error *err)
{
	struct pg_config *config = &written->config;
	config->address = (struct sql_address){
		.engine = ENGINE_POSTGRES,
		.host = written->host,
		.port = (int)written->port,
		.database = flink_selector_namespace(config->choice.included),
		.parameters = node_new(&config->arena, NODE_OBJECT),
	};
	add_properties(config, section);
	return config->address.database != NULL ||
	    node_error(option_find(section, "tables"), err,
	        "each of \"tables\" must be database.schema.table, all with the same literal database");
}

static bool read_url(struct written *written, const struct node *section, struct error *err)
{
	struct pg_config *config = &written->config;
	const struct node *url = option_find(section, option_find(section, "url") ? "url" : "base-url");
	if (!sql_address_parse(&config->address, written->url, &config->arena, err)) {
		node_blame(url, err);
		return false;
	}
	if (config->address.engine != ENGINE_POSTGRES)
		return node_error(url, err, "the URL of a Postgres-CDC source must start with jdbc:postgresql:");
	if (config->choice.database_names.count > 0)
		config->address.database = config->choice.database_names.items[0];
	if (written->connect_timeout_ms > 0)
		node_add_int(&config->arena, config->address.parameters, "connectTimeout",
		    (written->connect_timeout_ms + 999) / 1000);
	if (written->user == NULL && config->address.user == NULL)
		return node_error(section, err, "option \"username\" is required");
	return config->address.database != NULL ||
	    node_error(url, err, "the URL must name the database, as in jdbc:postgresql://host:5432/shop");
}

static bool is_slot_name(const char *name)
{
	size_t len = strlen(name);
	return len > 0 && len <= NAME_MAX_BYTES && strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == len;
}

/* A name that had to be bent ends with a hash of the real one, so that two jobs never share a slot. */
static const char *default_slot(struct arena *arena, const char *job, const char *label)
{
	bool first = strcmp(label, "source") == 0;
	char *name = arena_printf(arena, "%s%s%s", job, first ? "" : "/", first ? "" : label);
	if (is_slot_name(name) && strlen(name) <= PLAIN_NAME_BYTES)
		return arena_printf(arena, "st_agent_%s", name);
	uint32_t hash = (uint32_t)hash_bytes(name, strlen(name), 0);
	for (char *c = name; *c; c++)
		*c = (char)(isalnum((unsigned char)*c) ? tolower(*c) : '_');
	return arena_printf(arena, "st_agent_%.*s_%08x", PLAIN_NAME_BYTES, name, hash);
}

static bool read_names(
    struct written *written, const struct node *section, const char *job, const char *label, struct error *err)
{
	struct pg_config *config = &written->config;
	if (config->slot == NULL)
		config->slot = default_slot(&config->arena, job, label);
	if (!is_slot_name(config->slot))
		return node_error(option_find(section, "slot.name"), err,
		    "\"slot.name\" must be 1 to 63 lower-case letters, digits and underscores");
	config->publication = written->publication ? written->publication : written->debezium_publication;
	config->may_publish = written->autocreate != AUTOCREATE_DISABLED;
	if (config->publication == NULL)
		config->publication = config->may_publish ? config->slot : "dbz_publication";
	size_t len = strlen(config->publication);
	return (len > 0 && len <= NAME_MAX_BYTES) ||
	    node_error(section, err, "the publication's name must have 1 to 63 bytes");
}

bool pg_config_read(struct pg_config *config, const struct node *section, const struct settings *settings,
    const char *label, struct error *err)
{
	struct written written = { 0 };
	struct arena *arena = &written.config.arena;
	bool flink = settings->format == FORMAT_FLINK;
	bool ok = options_read(flink ? pg_flink_options : pg_options, section, &written, arena, err) &&
	    choice_compile(&written.config.choice, section, arena, err) &&
	    (flink ? read_flink_address(&written, section, err) : read_url(&written, section, err)) &&
	    read_names(&written, section, settings->name, label, err);
	*config = written.config;
	config->startup = (enum pg_startup)written.startup;
	if (written.user != NULL)
		config->address.user = written.user;
	if (written.password != NULL)
		config->address.password = written.password;
	return ok;
}

void pg_config_free(struct pg_config *config)
{
	choice_free(&config->choice);
	arena_free(&config->arena);
}

bool pg_config_matches(const struct pg_config *config, const char *schema, const char *name)
{
	bool listed = config->schemas.count == 0;
	for (size_t i = 0; i < config->schemas.count; i++)
		listed |= strcmp(config->schemas.items[i], schema) == 0;
	return listed && choice_matches(&config->choice, config->address.database, schema, name);
}

struct sql *pg_connect(const struct sql_address *address, enum postgres_mode mode, struct error *err)
{
	struct sql *sql = postgres_open(address, mode, NULL, err);
	if (sql == NULL ||
	    sql_run(sql,
	        SLICE("SET search_path = ''; SET row_security = off; SET jit = off; SET lock_timeout = 0;"
	              "SET synchronous_commit = local; SET default_transaction_read_only = off;"
	              "SET default_transaction_isolation = 'read committed'"),
	        err))
		return sql;
	sql_close(sql);
	return NULL;
}
