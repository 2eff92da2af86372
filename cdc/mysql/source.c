#include "cdc/mysql/source.h"

#include "cdc/mysql/check.h"
#include "cdc/mysql/describe.h"
#include "cdc/mysql/locate.h"
#include "cdc/mysql/snapshot.h"
#include "lib/log.h"

enum { PATIENCE_S = 60 };

struct mysql_source {
	struct source source;
	struct stream_home home;
	struct sql *sql;
	struct server server;
	bool has_warned;
};

static struct mysql_source *mysql_of(struct source *source)
{
	return container_of(source, struct mysql_source, source);
}

static void source_disconnect(struct source *source)
{
	sql_close(mysql_of(source)->sql);
	mysql_of(source)->sql = NULL;
}

static void source_destroy(struct source *source)
{
	struct mysql_source *mysql = mysql_of(source);
	source_disconnect(source);
	server_free(&mysql->server);
	lessons_free(&mysql->home.lessons);
	map_free(&mysql->home.base_tables, NULL);
	charsets_free(&mysql->home.charsets);
	mysql_config_free(&mysql->home.config);
	free(mysql);
}

static struct source *source_configure(
    const struct node *section, const struct settings *settings, const char *label, struct error *err)
{
	struct mysql_source *mysql = NEW(struct mysql_source);
	const struct mysql_config *config = &mysql->home.config;
	if (!mysql_config_read(&mysql->home.config, section, settings, label, err)) {
		source_destroy(&mysql->source);
		return NULL;
	}
	mysql->home.charsets.address = &config->address;
	mysql->source = (struct source){ .ops = &mysql_cdc_source,
		.skips_copy = config->startup != START_INITIAL && config->startup != START_SNAPSHOT,
		.bounded = config->startup == START_SNAPSHOT || config->stopping != STOP_NEVER,
		.hides_ddl = !config->follows_ddl };
	return &mysql->source;
}

static bool connect_source(struct mysql_source *mysql, struct error *err)
{
	if (mysql->sql != NULL)
		return true;
	mysql->sql = server_connect(&mysql->home.config.address, PATIENCE_S, err);
	if (mysql->sql != NULL && !server_load(&mysql->server, mysql->sql, err))
		source_disconnect(&mysql->source);
	return mysql->sql != NULL;
}

/* Such a table is mirrored when it is made, but its name is more likely a slip. */
static void warn_of_missing(struct mysql_source *mysql, const struct listing *listing)
{
	const struct names *names = &mysql->home.config.choice.table_names;
	struct map listed = { 0 };
	for (size_t i = 0; i < listing->count; i++)
		map_put(&listed, listing->items[i].table->path, mysql);
	for (size_t i = 0; i < names->count; i++)
		if (map_get(&listed, names->items[i]) == NULL)
			log_warning(
			    "the source has no such table, or its user cannot see it table=%s", names->items[i]);
	map_free(&listed, NULL);
	mysql->has_warned = true;
}

static void remember_base_tables(struct mysql_source *mysql, const struct listing *listing)
{
	struct arena arena = { 0 };
	map_free(&mysql->home.base_tables, NULL);
	for (size_t i = 0; i < listing->count; i++) {
		struct table_name name = { listing->items[i].table->database, listing->items[i].table->name };
		map_put(&mysql->home.base_tables, table_key(&mysql->server, name, &arena), &mysql->home);
	}
	arena_free(&arena);
}

static bool source_relist(
    struct source *source, const struct map *known, struct listing *listing, struct error *err)
{
	struct mysql_source *mysql = mysql_of(source);
	struct table_rules rules = mysql_config_rules(&mysql->home.config, &mysql->server);
	if (!connect_source(mysql, err) || !mysql_list(mysql->sql, &rules, known, listing, err))
		return false;
	remember_base_tables(mysql, listing);
	if (!mysql->has_warned)
		warn_of_missing(mysql, listing);
	return true;
}

static bool source_describe(struct source *source, struct listing *listing, struct error *err)
{
	return source_relist(source, &(struct map){ 0 }, listing, err);
}

static bool source_check(struct source *source, struct errors *problems, struct error *err)
{
	struct mysql_source *mysql = mysql_of(source);
	return connect_source(mysql, err) && check_server_fully(&mysql->server, mysql->sql, problems, err);
}

/* With the databases as they are now. */
static bool save_start(
    struct mysql_source *mysql, const struct place *place, struct position *position, struct error *err)
{
	struct databases databases = { 0 };
	bool ok = databases_query(&databases, mysql->sql, mysql->home.config.address.database, err);
	if (ok)
		place_save(position, place, databases_save(&databases));
	databases_free(&databases);
	return ok;
}

/* A place that is only a GTID set gets a file, for people, until the stream learns the true one. */
static bool name_a_file(struct mysql_source *mysql, struct place *place, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows files;
	bool ok = (mysql->server.has_gtids ||
	              error_set(err, ERROR_PERMANENT, "a GTID set cannot be a position while gtid_mode is off")) &&
	    server_log_files(mysql->sql, &files, &arena, err);
	if (ok)
		place_move(place, files.cells[0], FIRST_EVENT_OFFSET);
	arena_free(&arena);
	return ok;
}

static bool find_start(struct mysql_source *mysql, struct place *place, struct error *err)
{
	const struct mysql_config *config = &mysql->home.config;
	struct log_access access = mysql_config_access(config, USE_LOCATE);
	switch (config->startup) {
	case START_EARLIEST: return locate_time(access, mysql->sql, 0, place, err);
	case START_TIMESTAMP: return locate_time(access, mysql->sql, config->start_time_ms, place, err);
	case START_SPECIFIC:
		place_set(place, &config->start);
		return place->has_gtids ? name_a_file(mysql, place, err) : locate_offset(access, place, err);
	default: return server_head(&mysql->server, mysql->sql, false, place, err);
	}
}

static bool source_begin(struct source *source, struct position *start, struct error *err)
{
	struct mysql_source *mysql = mysql_of(source);
	struct place place = { 0 };
	bool ok = connect_source(mysql, err) && check_settings_hold(&mysql->server, err) &&
	    find_start(mysql, &place, err) && save_start(mysql, &place, start, err);
	place_free(&place);
	return ok;
}

/* A job that stops at a given place is done when it is there, and not at the end of the log. */
static bool source_head(struct source *source, struct position *head, struct error *err)
{
	struct mysql_source *mysql = mysql_of(source);
	const struct mysql_config *config = &mysql->home.config;
	struct place place = { 0 };
	bool ok = connect_source(mysql, err) && server_head(&mysql->server, mysql->sql, false, &place, err);
	if (config->stopping == STOP_SPECIFIC) {
		place_move(&place, slice_of(config->stop.file), config->stop.at.offset);
		place.has_gtids = false;
	}
	if (ok)
		place_save(head, &place, NULL);
	place_free(&place);
	return ok;
}

static bool source_contains(const struct position *outer, const struct position *inner)
{
	struct place a = { 0 }, b = { 0 };
	struct error damage;
	bool contains = place_load(&a, outer, &damage) && place_load(&b, inner, &damage) && place_contains(&a, &b);
	place_free(&a);
	place_free(&b);
	return contains;
}

/* A position with no note was written by a person, and is only now checked against the log. */
static struct stream *source_stream_open(
    struct source *source, const struct position *from, const struct tables *tables, struct error *err)
{
	struct mysql_source *mysql = mysql_of(source);
	struct place place = { 0 };
	struct position dated = { 0 };
	struct databases databases = { 0 };
	bool ok = place_load(&place, from, err) &&
	    (from->note != NULL || place.has_gtids ||
	        locate_offset(mysql_config_access(&mysql->home.config, USE_LOCATE), &place, err)) &&
	    (databases_load(&databases, from->note) ||
	        (connect_source(mysql, err) && save_start(mysql, &place, &dated, err)));
	struct stream *stream = ok
	    ? mysql_stream_open(&mysql->home, &place, dated.note ? dated.note : from->note, tables, NULL, err)
	    : NULL;
	databases_free(&databases);
	position_free(&dated);
	place_free(&place);
	return stream;
}

static struct snapshot *source_snapshot_open(
    struct source *source, const struct snapshot_request *request, struct error *err)
{
	return mysql_snapshot_open(&mysql_of(source)->home, request, err);
}

static bool source_measure(
    struct source *source, const struct position *position, int64_t *behind, int64_t *held, struct error *err)
{
	struct mysql_source *mysql = mysql_of(source);
	struct arena arena = { 0 };
	struct place place = { 0 }, file = { 0 };
	struct sql_rows files;
	bool ok = connect_source(mysql, err) && place_load(&place, position, err) &&
	    server_log_files(mysql->sql, &files, &arena, err);
	*behind = -1;
	*held = 0; /* the server keeps its log by age, whoever reads it */
	for (size_t i = 0; ok && strcmp(place.server, mysql->server.name) == 0 && i < files.count; i++) {
		int64_t size = strtoll(sql_cell(&files, i, 1), NULL, 10);
		if (place_move(&file, files.cells[i * files.columns], 0) && file.at.file == place.at.file)
			*behind = MAX(size - (int64_t)place.at.offset, 0);
		else if (*behind >= 0)
			*behind += size;
	}
	place_free(&place);
	arena_free(&arena);
	return ok;
}

static bool source_parse_position(
    struct source *source, const char *text, struct position *position, struct error *err)
{
	struct mysql_source *mysql = mysql_of(source);
	struct place place = { 0 };
	bool by_file = place_parse(&place, text);
	place.has_gtids = !by_file && gtid_set_parse(&place.gtids, text) && place.gtids.members.count > 0;
	bool ok = by_file || place.has_gtids;
	if (!ok) {
		error_set(err, ERROR_JOB, "\"%s\" is no position in a binary log", text);
		error_hint(err, "Write a file and an offset, as in binlog.000042:1337, or a GTID set.");
	}
	ok = ok && connect_source(mysql, err) && (by_file || name_a_file(mysql, &place, err));
	if (ok && by_file)
		memcpy(place.server, mysql->server.name, sizeof place.server);
	if (ok) {
		place_save(position, &place, NULL);
		free(position->note);
		position->note = NULL;
	}
	place_free(&place);
	return ok;
}

/* There is no remove(): a job makes nothing on the server. */
const struct source_ops mysql_cdc_source = {
	.name = "MySQL-CDC",
	.flink_type = "mysql",
	.options = mysql_cdc_options,
	.flink_options = mysql_flink_options,
	.configure = source_configure,
	.describe = source_describe,
	.relist = source_relist,
	.stream_open = source_stream_open,
	.destroy = source_destroy,
	.check = source_check,
	.begin = source_begin,
	.head = source_head,
	.contains = source_contains,
	.snapshot_open = source_snapshot_open,
	.measure = source_measure,
	.parse_position = source_parse_position,
	.disconnect = source_disconnect,
};
