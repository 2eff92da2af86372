/* From a job file's section to a prototype, and from that to an instance. No I/O. */
#include "sinks/jdbc/jdbc.h"

#include <ctype.h>
#include <utlist.h>

static const char *const letter_cases[] = { "ORIGINAL", "UPPERCASE", "LOWERCASE", NULL };

#define FIELD(option, field, kind) .name = (option), .offset = offsetof(struct jdbc_config, field), .type = (kind)
#define IGNORED(option) .name = (option), .type = OPTION_IGNORED
const struct option_spec jdbc_options[] = {
	{ FIELD("url", url, OPTION_STRING), .required = true },
	{ FIELD("user", user, OPTION_STRING), .alias = "username" },
	{ FIELD("password", password, OPTION_STRING) },
	{ FIELD("properties", properties, OPTION_NODE) },
	{ FIELD("query", query, OPTION_STRING) },
	{ FIELD("database", database, OPTION_STRING) },
	{ FIELD("schema", schema, OPTION_STRING), .alias = "catalog.schema" },
	{ FIELD("table", table, OPTION_STRING) },
	{ FIELD("tablePrefix", prefix, OPTION_STRING), .alias = "catalog.tablePrefix" },
	{ FIELD("tableSuffix", suffix, OPTION_STRING), .alias = "catalog.tableSuffix" },
	{ FIELD("primary_keys", primary_keys, OPTION_LIST) },
	{ FIELD("enable_upsert", enable_upsert, OPTION_BOOL), .preset = "true" },
	{ FIELD("support_upsert_by_insert_only", insert_only, OPTION_BOOL) },
	{ FIELD("field_ide", letter_case, OPTION_ENUM), .choices = letter_cases },
	{ FIELD("schema_save_mode", schema_mode, OPTION_ENUM), .choices = schema_save_modes },
	{ FIELD("data_save_mode", data_mode, OPTION_ENUM), .choices = data_save_modes },
	{ FIELD("custom_sql", custom_sql, OPTION_STRING) },
	{ FIELD("create_index", create_index, OPTION_BOOL), .preset = "true" },
	{ FIELD("drop_tables", drop_tables, OPTION_BOOL) },
	{ IGNORED("driver") },
	{ IGNORED("generate_sink_sql") },
	{ IGNORED("is_primary_key_updated") },
	{ IGNORED("batch_size") },
	{ IGNORED("batch_interval_ms") },
	{ IGNORED("max_retries") },
	{ IGNORED("auto_commit") },
	{ IGNORED("use_copy_statement") },
	{ IGNORED("is_exactly_once") },
	{ IGNORED("xa_data_source_class_name") },
	{ IGNORED("max_commit_attempts") },
	{ IGNORED("transaction_timeout_sec") },
	{ IGNORED("connection_check_timeout_sec") },
	{ IGNORED("compatible_mode") },
	{ IGNORED("dialect") },
	{ IGNORED("support_upsert_by_query_primary_key_exist") },
	{ IGNORED("use_kerberos") },
	{ IGNORED("kerberos_*") },
	{ IGNORED("krb5_path") },
	{ IGNORED("catalog") },
	{ 0 },
};

static const char *unless_blank(const char *text)
{
	for (const char *at = text; at != NULL && *at; at++)
		if (!isspace((unsigned char)*at))
			return text;
	return NULL;
}

static bool read_config(struct jdbc_config *config, struct sql_address *address, const struct node *section,
    struct arena *arena, struct error *err)
{
	*config = (struct jdbc_config){ .schema_mode = MODE_UNSET, .data_mode = MODE_UNSET };
	if (!options_read(jdbc_options, section, config, arena, err))
		return false;
	config->query = unless_blank(config->query);
	config->custom_sql = unless_blank(config->custom_sql);
	if (config->data_mode == CUSTOM_PROCESSING && config->custom_sql == NULL && config->query == NULL)
		return node_error(option_find(section, "data_save_mode"), err,
		    "data_save_mode CUSTOM_PROCESSING needs the option \"custom_sql\"");
	if (config->properties != NULL && config->properties->kind != NODE_OBJECT)
		return node_error(config->properties, err, "option \"properties\" must be an object");
	if (sql_address_parse(address, config->url, arena, err))
		return true;
	node_blame(option_find(section, "url"), err);
	return false;
}

struct sink_proto *jdbc_configure(const struct node *section, const struct settings *settings, struct error *err)
{
	struct jdbc_proto *proto = NEW(struct jdbc_proto);
	struct jdbc_config config;
	struct sql_address address;
	*proto = (struct jdbc_proto){ .base.ops = &jdbc_sink_ops, .section = section, .settings = settings };
	if (read_config(&config, &address, section, &proto->arena, err))
		return &proto->base;
	jdbc_destroy_proto(&proto->base);
	return NULL;
}

static const struct dialect *dialect_of(enum engine engine)
{
	return engine == ENGINE_POSTGRES ? &postgres_dialect
	    : engine == ENGINE_SQLITE    ? &sqlite_dialect
	                                 : &mysql_dialect;
}

static const char *place_name(const struct sql_address *address, const char *database, struct arena *arena)
{
	if (address->engine == ENGINE_SQLITE)
		return arena_printf(arena, "sqlite:%s", address->database);
	if (address->engine == ENGINE_POSTGRES)
		return arena_printf(arena, "postgresql://%s:%d/%s", address->host, address->port, database);
	return arena_printf(arena, "mysql://%s:%d", address->host, address->port);
}

static struct place *place_new(struct jdbc_sink *sink, const char *database)
{
	struct arena *arena = &sink->proto->arena;
	const struct jdbc_config *config = &sink->config;
	struct place *place = ARENA_NEW(arena, struct place, 1);
	struct sql_address *address = &place->address;
	struct error none;
	sql_address_parse(address, config->url, arena, &none);
	place->dialect = dialect_of(address->engine);
	place->url_database = address->database;
	place->first_space = arena_strdup(arena, sink->space);
	if (address->engine != ENGINE_SQLITE)
		address->database = arena_strdup(arena, database);
	for (size_t i = 0; config->properties != NULL && i < config->properties->count; i++) {
		struct node *property = node_copy(arena, config->properties->items[i]);
		const char *key = config->properties->items[i]->key;
		if (property->text != NULL && node_get(address->parameters, key) == NULL)
			node_add_text(arena, address->parameters, arena_strdup(arena, key), property->text);
	}
	address->user = config->user ? arena_strdup(arena, config->user) : address->user;
	address->password = config->password ? arena_strdup(arena, config->password) : address->password;
	return place;
}

static bool build_instance(
    struct jdbc_sink *sink, const struct node *rendered, struct arena *scratch, struct error *err)
{
	struct place unsettled = { 0 };
	const char *database;
	if (!read_config(&sink->config, &unsettled.address, rendered, scratch, err))
		return false;
	unsettled.dialect = dialect_of(unsettled.address.engine);
	sink->place = &unsettled;
	bool ok = names_choose(sink, &database, err) && layout_choose_key(sink, err) &&
	    (sink->config.query == NULL || (sink->query = user_query_compile(sink, err)) != NULL);
	sink->place = NULL;
	if (!ok)
		return false;
	sink->base.place = place_name(&unsettled.address, database, &sink->arena);
	sink->place = map_get(&sink->proto->places, sink->base.place);
	if (sink->place == NULL)
		map_put(&sink->proto->places, sink->base.place, sink->place = place_new(sink, database));
	return true;
}

/* The rendered section is about to go. */
static void keep_settings(struct jdbc_sink *sink)
{
	struct jdbc_config *config = &sink->config;
	*config = (struct jdbc_config){ .custom_sql = arena_strdup(&sink->arena, config->custom_sql),
		.schema_mode = config->schema_mode,
		.data_mode = config->data_mode,
		.enable_upsert = config->enable_upsert,
		.insert_only = config->insert_only,
		.create_index = config->create_index,
		.drop_tables = config->drop_tables };
	/* A Flink pipeline says under schema.change.behavior whether a drop gets this far. */
	if (option_find(sink->proto->section, "drop_tables") == NULL)
		config->drop_tables = sink->proto->settings->format == FORMAT_FLINK;
}

struct sink *jdbc_instantiate(
    struct sink_proto *proto, const struct table *table, const struct node *rendered, struct error *err)
{
	struct jdbc_sink *sink = NEW(struct jdbc_sink);
	struct arena scratch = { 0 };
	sink->proto = container_of(proto, struct jdbc_proto, base);
	sink->base.table = table;
	DL_APPEND(sink->proto->sinks, sink);
	sink->proto->generation++;
	bool ok = build_instance(sink, rendered, &scratch, err);
	if (ok)
		keep_settings(sink);
	else
		jdbc_destroy_sink(&sink->base);
	arena_free(&scratch);
	return ok ? &sink->base : NULL;
}

void jdbc_destroy_sink(struct sink *base)
{
	struct jdbc_sink *sink = jdbc_sink_of(base);
	DL_DELETE(sink->proto->sinks, sink);
	sink->proto->generation++;
	VEC_FREE(&sink->children);
	arena_free(&sink->arena);
	free(sink);
}

static void place_free(void *arg)
{
	struct place *place = arg;
	map_free(&place->epochs, free);
	map_free(&place->prepared, NULL);
}

void jdbc_destroy_proto(struct sink_proto *base)
{
	struct jdbc_proto *proto = container_of(base, struct jdbc_proto, base);
	map_free(&proto->places, place_free);
	arena_free(&proto->arena);
	free(proto);
}
