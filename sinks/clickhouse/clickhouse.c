#include "sinks/clickhouse/clickhouse.h"

#include "placeholder/placeholder.h"
#include "sinks/clickhouse/house.h"

#include <inttypes.h>

enum { INTERVAL_MS = 1000 }; /* each commit makes a part in each table, and the server must merge them */

#define CONFIG(option, field, kind) .name = (option), .offset = offsetof(struct house_config, field), .type = (kind)
static const struct option_spec options[] = {
	{ CONFIG("host", login.hosts, OPTION_LIST), .required = true },
	{ CONFIG("username", login.user, OPTION_STRING), .preset = "default" },
	{ CONFIG("password", login.password, OPTION_STRING), .preset = "" },
	{ CONFIG("database", database, OPTION_STRING), .required = true },
	{ CONFIG("table", table, OPTION_STRING), .required = true },
	{ CONFIG("primary_key", key, OPTION_LIST) },
	{ CONFIG("allow_experimental_lightweight_delete", lightweight, OPTION_BOOL) },
	{ CONFIG("server_time_zone", zone, OPTION_STRING) },
	{ CONFIG("schema_save_mode", schema_mode, OPTION_ENUM), .choices = schema_save_modes },
	{ CONFIG("data_save_mode", data_mode, OPTION_ENUM), .choices = data_save_modes },
	{ CONFIG("custom_sql", custom_sql, OPTION_STRING) },
	{ CONFIG("save_mode_create_template", template, OPTION_STRING) },
	{ "bulk_size", .type = OPTION_IGNORED },
	{ "support_upsert", .type = OPTION_IGNORED },
	{ "split_mode", .type = OPTION_IGNORED },
	{ "sharding_key", .type = OPTION_IGNORED },
	{ "clickhouse.config", .type = OPTION_IGNORED },
	{ "fields", .type = OPTION_IGNORED },
	{ 0 },
};

static bool read_config(
    struct house_config *config, const struct node *section, struct arena *arena, struct error *err)
{
	config->data_mode = -1;
	if (!options_read(options, section, config, arena, err) ||
	    (config->zone && zone_find(config->zone, err) == NULL))
		return false;
	bool plain = config->login.hosts.count > 0;
	for (size_t i = 0; i < config->login.hosts.count; i++)
		plain &= strpbrk(config->login.hosts.items[i], "@?# ") == NULL;
	if (!plain) {
		node_error(
		    option_find(section, "host"), err, "option \"host\" must be HOST:PORT or https://HOST:PORT");
		return error_hint(err, "The login goes in the options username and password.");
	}
	return config->data_mode != CUSTOM_PROCESSING || config->custom_sql != NULL ||
	    node_error(section, err, "CUSTOM_PROCESSING needs the option \"custom_sql\"");
}

static void destroy_proto(struct sink_proto *base)
{
	struct house_proto *proto = container_of(base, struct house_proto, base);
	VEC_FREE(&proto->tables);
	arena_free(&proto->arena);
	free(proto);
}

static struct sink_proto *configure(const struct node *section, const struct settings *settings, struct error *err)
{
	struct house_proto *proto = NEW(struct house_proto);
	proto->settings = settings;
	proto->section = section;
	if (read_config(&proto->config, section, &proto->arena, err)) {
		proto->names_table =
		    placeholder_names_table(proto->config.table) || placeholder_names_table(proto->config.database);
		return &proto->base;
	}
	destroy_proto(&proto->base);
	return NULL;
}

/* A table without a key leaves "${primary_key}" as it is written. */
static bool choose_key(
    struct house_table *t, const struct table *table, const struct node *section, struct error *err)
{
	struct names names = t->config.key;
	t->key = table->identity;
	if (names.count == 0 || strcmp(names.items[0], "${primary_key}") == 0)
		return true;
	t->key = (struct key){ ARENA_NEW(&t->arena, uint16_t, names.count), names.count };
	for (size_t i = 0; i < names.count; i++) {
		int column = table_find_column(table, names.items[i]);
		if (column < 0)
			return node_error(option_find(section, "primary_key"), err,
			    "table \"%s\" has no column \"%s\"", table->path, names.items[i]);
		t->key.columns[i] = (uint16_t)column;
	}
	return true;
}

static void destroy_sink(struct sink *sink)
{
	struct house_table *t = house_table_of(sink);
	struct house_proto *proto = t->proto;
	for (size_t i = proto->tables.count; i-- > 0;)
		if (proto->tables.items[i] == t)
			proto->tables.items[i] = proto->tables.items[--proto->tables.count];
	arena_free(&t->arena);
	free(t);
}

static struct sink *instantiate(
    struct sink_proto *base, const struct table *table, const struct node *rendered, struct error *err)
{
	struct house_table *t = NEW(struct house_table);
	t->proto = container_of(base, struct house_proto, base);
	const struct node *section = node_copy(&t->arena, rendered);
	if (!placeholder_require_resolved(t->proto->section, "database", table, err) ||
	    !placeholder_require_resolved(t->proto->section, "table", table, err) ||
	    !read_config(&t->config, section, &t->arena, err) || !choose_key(t, table, section, err)) {
		destroy_sink(&t->base);
		return NULL;
	}
	const struct house_config *config = &t->config;
	t->base.place = config->database;
	t->base.target = arena_printf(&t->arena, "%s.%s", config->database, config->table);
	t->base.fixed_target = !t->proto->names_table;
	uint64_t hash =
	    hash_bytes(table->path, strlen(table->path), hash_bytes(config->table, strlen(config->table), 0));
	t->shadow = arena_printf(&t->arena, "st_agent_load_%016" PRIx64, hash);
	VEC_PUSH(&t->proto->tables, t);
	return &t->base;
}

static struct destination *open_house(
    struct sink_proto *base, const char *place, const char *owner, struct error *err UNUSED)
{
	struct house *h = NEW(struct house);
	h->proto = container_of(base, struct house_proto, base);
	h->client.login = &h->proto->config.login;
	h->database = xstrdup(place);
	h->owner = xstrdup(owner);
	return &h->base;
}

static void close_house(struct destination *dest)
{
	struct house *h = house_of(dest);
	house_drop_pending(h);
	house_disconnect(&h->client);
	map_free(&h->doubted, NULL);
	map_free(&h->settled, NULL);
	buf_free(&h->row);
	free(h->database);
	free(h->owner);
	free(h);
}

static bool commit(struct destination *dest, const struct mark *marks, size_t count, struct error *err)
{
	return house_flush(house_of(dest), err) && house_store_marks(house_of(dest), marks, count, err);
}

static int64_t commit_interval(const struct destination *dest)
{
	int64_t given = house_of(dest)->proto->settings->checkpoint_ms;
	return given > 0 ? given : INTERVAL_MS;
}

static bool ddl_commits(const struct destination *dest UNUSED)
{
	return true;
}

static bool load_end(struct destination *dest, struct sink *sink, struct error *err)
{
	house_table_of(sink)->phase = CATCHING_UP;
	return house_flush(house_of(dest), err);
}

const struct sink_ops clickhouse_sink = {
	.name = "Clickhouse",
	.options = options,
	.unrendered = (const char *const[]){ "save_mode_create_template", NULL },
	.configure = configure,
	.instantiate = instantiate,
	.destroy_sink = destroy_sink,
	.destroy_proto = destroy_proto,
	.open = open_house,
	.close = close_house,
	.load_marks = house_load_marks,
	.write = house_write,
	.reshape = house_reshape,
	.ddl_commits = ddl_commits,
	.commit = commit,
	.commit_interval = commit_interval,
	.load_begin = house_load_begin,
	.load_end = load_end,
	.forget = house_forget,
	.scan = house_scan,
	.as_held = house_as_held,
	.plan = house_plan,
};
