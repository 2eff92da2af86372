/* st-agent init: a commented job file for two URLs, on standard output. */
#include "agent/commands/command.h"

#include "lib/json.h"
#include "lib/log.h"

#include <ctype.h>
#include <event2/http.h>
#include <stdio.h>

/* Also takes the URLs that psql and other clients do. */
static bool read_address(struct sql_address *address, const char *url, struct arena *arena, struct error *err)
{
	if (strncmp(url, "postgres://", 11) == 0)
		url = arena_printf(arena, "postgresql://%s", url + 11);
	if (strncmp(url, "sqlite://", 9) == 0)
		url = arena_printf(arena, "sqlite:%s", url + 9);
	return sql_address_parse(
	    address, strncmp(url, "jdbc:", 5) == 0 ? url : arena_printf(arena, "jdbc:%s", url), arena, err);
}

static const char *quoted(struct arena *arena, const char *text)
{
	return json_text(arena, node_scalar(arena, NODE_STRING, slice_of(text)));
}

static void add_encoded(struct buf *url, const char *text)
{
	char *encoded = evhttp_uriencode(text, -1, 0);
	buf_text(url, encoded);
	free(encoded);
}

/* Without the login, which has options of its own. */
static const char *url_of(struct arena *arena, const struct sql_address *address)
{
	static const char *const schemes[] = {
		[ENGINE_POSTGRES] = "postgresql", [ENGINE_MYSQL] = "mysql", [ENGINE_MARIADB] = "mariadb"
	};
	struct buf url = { 0 };
	bool ipv6 = strchr(address->host, ':') != NULL;
	if (address->engine == ENGINE_SQLITE) {
		buf_printf(&url, "jdbc:sqlite:%s", address->database);
	} else {
		buf_printf(&url, "jdbc:%s://%s%s%s:%d/", schemes[address->engine], ipv6 ? "[" : "", address->host,
		    ipv6 ? "]" : "", address->port);
		add_encoded(&url,
		    address->database                        ? address->database
		        : address->engine == ENGINE_POSTGRES ? "postgres"
		                                             : "");
	}
	for (size_t i = 0; i < address->parameters->count; i++) {
		buf_printf(&url, "%c%s=", i ? '&' : '?', address->parameters->items[i]->key);
		add_encoded(&url, address->parameters->items[i]->text);
	}
	const char *text = quoted(arena, buf_string(&url));
	buf_free(&url);
	return text;
}

static void print_login(
    struct arena *arena, const struct sql_address *address, const char *user, const char *variable)
{
	printf("    username = %s\n", quoted(arena, address->user ? address->user : user));
	printf(
	    "    # The environment variable %s, if it is set, takes the place of the line above it.\n", variable);
	printf("    password = %s\n    password = ${?%s}\n",
	    quoted(arena, address->password ? address->password : ""), variable);
}

static const char *pattern_of(struct arena *arena, const char *database, const char *rest)
{
	struct buf pattern = { 0 };
	for (const char *c = database; *c; c++) {
		if (ispunct((unsigned char)*c) && *c != '_')
			buf_char(&pattern, '\\');
		buf_char(&pattern, *c);
	}
	buf_text(&pattern, rest);
	const char *text = quoted(arena, buf_string(&pattern));
	buf_free(&pattern);
	return text;
}

static void print_source(struct arena *arena, const struct sql_address *source, bool all_schemas)
{
	bool postgres = source->engine == ENGINE_POSTGRES;
	printf("source {\n  %s {\n    url = %s\n", postgres ? "Postgres-CDC" : "MySQL-CDC", url_of(arena, source));
	print_login(arena, source, "cdc", "SOURCE_PASSWORD");
	printf("    # A regular expression on %s. Tables made later are mirrored too.\n",
	    postgres ? "database.schema.table" : "database.table");
	printf("    table-pattern = %s\n  }\n}\n\n",
	    pattern_of(arena, source->database, postgres && !all_schemas ? "\\.public\\..*" : "\\..*"));
}

static bool same_server(const struct sql_address *a, const struct sql_address *b)
{
	return b->engine != ENGINE_SQLITE && a->port == b->port && strcmp(a->host, b->host) == 0;
}

static void print_sink(
    struct arena *arena, const struct sql_address *source, const struct sql_address *target, bool all_schemas)
{
	const char *database = target->database;
	if (database == NULL || (target->engine == ENGINE_POSTGRES && strcmp(database, "postgres") == 0))
		database = same_server(source, target) ? "${database_name}_copy" : "${database_name}";
	printf("sink {\n  Jdbc {\n    url = %s\n", url_of(arena, target));
	if (target->engine != ENGINE_SQLITE)
		print_login(arena, target, "mirror", "TARGET_PASSWORD");
	puts("    # Placeholders are filled in for each table. What is missing on the target is created.");
	if (target->engine != ENGINE_SQLITE)
		printf("    database = %s\n", quoted(arena, database));
	printf("    table = \"%s${table_name}\"\n  }\n}\n", all_schemas ? "${schema_name}." : "");
}

static bool is_usable(const struct sql_address *source, const struct sql_address *target, struct error *err)
{
	if (source->engine == ENGINE_SQLITE)
		return error_set(err, ERROR_JOB, "the source must be MySQL, MariaDB or PostgreSQL");
	if (source->database == NULL) {
		error_set(err, ERROR_JOB, "the source's URL names no database");
		return error_hint(
		    err, "Write it as mysql://USER@HOST:PORT/DATABASE or postgresql://USER@HOST:PORT/DATABASE.");
	}
	if (same_server(source, target) && text_equal(source->database, target->database))
		return error_set(err, ERROR_JOB, "the source and the target are the same database");
	return true;
}

static void print_job(
    struct arena *arena, const struct sql_address *source, const struct sql_address *target, const char *state)
{
	bool all_schemas = source->engine == ENGINE_POSTGRES && target->engine == ENGINE_POSTGRES;
	puts("# A job for st-agent; st-agent.conf(5) has every option.\n"
	     "#   st-agent check THIS_FILE    says what the servers still need\n"
	     "#   st-agent run THIS_FILE      copies the tables, and then follows their changes\n\nenv {");
	printf("  job.name = %s\n  job.mode = \"STREAMING\"\n", quoted(arena, source->database));
	puts("  # Where the offsets and the status are kept. Without it, that is a folder.");
	printf("  %sstate.url = %s\n}\n\n", state ? "" : "# ",
	    quoted(arena, state ? state : "redis://127.0.0.1:6379/0"));
	print_source(arena, source, all_schemas);
	print_sink(arena, source, target, all_schemas);
}

static enum exit_status init(const struct invocation *invocation)
{
	struct arena arena = { 0 };
	struct sql_address source, target;
	struct error err;
	bool ok = read_address(&source, invocation->operands.items[0], &arena, &err) &&
	    read_address(&target, invocation->operands.items[1], &arena, &err) && is_usable(&source, &target, &err);
	if (ok)
		print_job(&arena, &source, &target, invocation->state);
	bool state_has_login = invocation->state != NULL && strchr(invocation->state, '@') != NULL;
	if (ok && (source.password != NULL || target.password != NULL || state_has_login))
		log_warning("the job file holds a password, so let only the job's user read it");
	arena_free(&arena);
	if (!ok)
		error_prefix(&err, "st-agent");
	return ok ? EXIT_DONE : command_fail(&err);
}

const struct command init_command = { "init", 2, 2, "", "SOURCE_URL TARGET_URL > JOB",
	"write a job file that mirrors one database", init };
