/* From a JDBC address to a PostgreSQL session with known settings. */
#include "lib/postgres_private.h"
#include "lib/sql_watch.h"
#include "lib/task.h"

#include <netdb.h>
#include <stdio.h>

enum { CONNECT_TIMEOUT_S = 10, MAX_KEYWORDS = 32 };

struct keywords {
	const char *names[MAX_KEYWORDS], *values[MAX_KEYWORDS];
	size_t count;
	struct arena arena;
};

/* Of two with one name, libpq takes the later. */
static void add(struct keywords *keywords, const char *name, const char *value)
{
	assert(keywords->count + 1 < MAX_KEYWORDS);
	keywords->names[keywords->count] = name;
	keywords->values[keywords->count] = value;
	keywords->count += value != NULL;
	keywords->names[keywords->count] = NULL;
}

struct lookup {
	const char *host;
	struct addrinfo *found;
	int status;
};

static void look_up(void *arg)
{
	struct lookup *lookup = arg;
	lookup->status =
	    getaddrinfo(lookup->host, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &lookup->found);
}

/* libpq would look the host up on the loop. It still gets the name, to check the certificate against. */
static bool add_host(struct keywords *keywords, const char *host, struct error *err)
{
	struct lookup lookup = { .host = host };
	bool ok = task_offload(look_up, NULL, &lookup, err);
	if (lookup.status != 0)
		return ok && error_set(err, ERROR_TRANSIENT, "%s", gai_strerror(lookup.status));
	const char *hosts = "", *numbers = "";
	for (struct addrinfo *found = lookup.found; found != NULL; found = found->ai_next) {
		char number[NI_MAXHOST];
		if (getnameinfo(found->ai_addr, found->ai_addrlen, number, sizeof number, NULL, 0, NI_NUMERICHOST))
			continue;
		hosts = arena_printf(&keywords->arena, "%s%s%s", hosts, hosts[0] ? "," : "", host);
		numbers = arena_printf(&keywords->arena, "%s%s%s", numbers, numbers[0] ? "," : "", number);
	}
	freeaddrinfo(lookup.found);
	add(keywords, "host", hosts);
	add(keywords, "hostaddr", numbers);
	return ok;
}

/* A Unix socket is a folder given as the host or as `host=`, or junixsocket's `socketFactoryArg=` file. */
static bool add_place(struct keywords *keywords, const struct sql_address *address, struct error *err)
{
	static const char socket_name[] = "/.s.PGSQL.";
	const char *host = node_text(address->parameters, "host"),
	           *file = node_text(address->parameters, "socketFactoryArg"),
	           *name = file ? strstr(file, socket_name) : NULL;
	if (name != NULL) {
		add(keywords, "host", arena_strndup(&keywords->arena, file, (size_t)(name - file)));
		add(keywords, "port", name + strlen(socket_name));
		return true;
	}
	host = host ? host : address->host;
	add(keywords, "port", arena_printf(&keywords->arena, "%d", address->port));
	if (host[0] != '/')
		return add_host(keywords, host, err);
	add(keywords, "host", host);
	return true;
}

static void add_parameters(struct keywords *keywords, const struct node *parameters)
{
	static const char *const passed[][2] = {
		{ "sslmode", "sslmode" },
		{ "sslrootcert", "sslrootcert" },
		{ "sslcert", "sslcert" },
		{ "sslkey", "sslkey" },
		{ "sslpassword", "sslpassword" },
		{ "sslcrl", "sslcrl" },
		{ "channelBinding", "channel_binding" },
		{ "gssEncMode", "gssencmode" },
		{ "options", "options" },
		{ "ApplicationName", "application_name" },
	};
	/* To the JDBC driver, ssl=true means a checked certificate, unless a factory waives that. */
	const char *ssl = node_text(parameters, "ssl"), *factory = node_text(parameters, "sslfactory");
	if (ssl != NULL && (ssl[0] == '\0' || strcasecmp(ssl, "true") == 0))
		add(keywords, "sslmode", factory && strstr(factory, "NonValidating") ? "require" : "verify-full");
	for (size_t i = 0; i < COUNT(passed); i++)
		add(keywords, passed[i][1], node_text(parameters, passed[i][0]));
}

static void add_basics(struct keywords *keywords, const struct sql_address *address, enum postgres_mode mode)
{
	add(keywords, "dbname", address->database);
	add(keywords, "user", address->user);
	add(keywords, "password", address->password);
	add(keywords, "replication", mode == POSTGRES_REPLICATION ? "database" : NULL);
	add(keywords, "application_name", "st-agent");
	add(keywords, "client_encoding", "UTF8");
	add(keywords, "gssencmode", "disable"); /* looking for a ticket blocks */
	add(keywords, "keepalives_idle", "10");
	add(keywords, "keepalives_interval", "5");
	add(keywords, "keepalives_count", "4");
	/* This also counts while the server reads nothing, as when a COPY waits for a lock. */
	add(keywords, "tcp_user_timeout", "60000");
}

/* Only a verbose message holds the code: "... failed: FATAL:  3D000: text". Returns the text. */
static const char *find_sqlstate(const char *message, char sqlstate[6])
{
	const char *text = NULL;
	for (const char *at = message; (at = strstr(at, ":  ")) != NULL; at++)
		if (strspn(at + 3, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 5 && at[8] == ':' && at[9] == ' ') {
			snprintf(sqlstate, 6, "%.5s", at + 3);
			text = at + 10;
			if (strcmp(sqlstate, "28000") != 0) /* else the try with or without TLS may say more */
				break;
		}
	return text;
}

static bool fail_connect(PGconn *conn, char sqlstate[6], struct error *err)
{
	static const char *const lasting[] = { "certificate", "does not support SSL", "invalid ", "private key",
		"channel binding", "authentication method" };
	const char *message = PQerrorMessage(conn), *text = find_sqlstate(message, sqlstate);
	enum error_class class = text ? postgres_error_class(sqlstate) : ERROR_TRANSIENT;
	if (text == NULL) {
		for (size_t i = 0; i < COUNT(lasting); i++)
			if (strstr(message, lasting[i]) != NULL)
				class = ERROR_PERMANENT;
		if (PQconnectionNeedsPassword(conn))
			class = ERROR_PERMANENT;
		text = strstr(message, "failed: ") ? strstr(message, "failed: ") + strlen("failed: ") : message;
	}
	error_set(err, class, "%.*s", (int)strcspn(text, "\n"), text);
	if (strcmp(sqlstate, "28P01") == 0 || PQconnectionNeedsPassword(conn))
		return error_hint(err, "Check the user name and the password in the job file.");
	if (strcmp(sqlstate, "28000") == 0)
		return error_hint(err, "Check the user name, and that pg_hba.conf lets it in from this host.");
	if (strcmp(sqlstate, SQLSTATE_NO_DATABASE) == 0)
		return error_hint(err, "Check the database's name in the job file.");
	if (sqlstate[0] == '\0' && class == ERROR_PERMANENT)
		return error_hint(err, "Check sslmode, sslrootcert, sslcert and sslkey in the URL.");
	return sqlstate[0] == '\0' && error_hint(err, "Check the host and the port, and that the server runs.");
}

static bool handshake(PGconn *conn, int timeout_s, char sqlstate[6], struct error *err)
{
	int64_t deadline = clock_ms() + timeout_s * 1000L;
	PostgresPollingStatusType state = PGRES_POLLING_WRITING;
	PQsetErrorVerbosity(conn, PQERRORS_VERBOSE);
	for (; state != PGRES_POLLING_OK; state = PQconnectPoll(conn)) {
		if (state == PGRES_POLLING_FAILED || PQstatus(conn) == CONNECTION_BAD)
			return fail_connect(conn, sqlstate, err);
		int came = task_wait_fd(PQsocket(conn), state == PGRES_POLLING_READING ? EV_READ : EV_WRITE,
		    (int)MAX(deadline - clock_ms(), 0), err);
		if (came <= 0)
			return came == 0 && error_set(err, ERROR_TRANSIENT, "no answer in %d seconds", timeout_s);
	}
	PQsetErrorVerbosity(conn, PQERRORS_DEFAULT);
	return true;
}

static void ignore_notice(void *arg UNUSED, const char *message UNUSED)
{
}

/* Overrides whatever the role or the database sets that would change how values print, or end a long copy. */
static bool pin_settings(struct sql *sql, const struct sql_address *address, struct error *err)
{
	const char *schemas = node_text(address->parameters, "currentSchema");
	struct buf text = { 0 };
	buf_text(&text,
	    "SET DateStyle = 'ISO, YMD'; SET IntervalStyle = postgres; SET TimeZone = 'UTC';"
	    "SET extra_float_digits = 3; SET bytea_output = hex; SET lc_monetary = 'C'; SET xmloption = content;"
	    "SET standard_conforming_strings = on; SET array_nulls = on; SET client_min_messages = error;"
	    "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0;"
	    "SET quote_all_identifiers = off; SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5;"
	    "SET tcp_keepalives_count = 4;");
	if (sql->version >= 140000)
		buf_text(&text, "SET idle_session_timeout = 0;");
	if (sql->version >= 170000)
		buf_text(&text, "SET transaction_timeout = 0;");
	bool ok = sql_run(sql, buf_slice(&text), err);
	if (ok && schemas != NULL) {
		text.len = 0;
		sql_add_literal(&text, ENGINE_POSTGRES, slice_of(schemas));
		ok =
		    sql_runf(sql, err, "SELECT pg_catalog.set_config('search_path', %s, false)", buf_string(&text));
	}
	buf_free(&text);
	/* So that a statement ends, and its locks go, when we do. Servers on some systems refuse it. */
	struct error refusal;
	if (ok && sql->version >= 140000)
		sql_run(sql, SLICE("SET client_connection_check_interval = 1000"), &refusal);
	return ok;
}

/*
 * A sender that waits for more log would still answer its client's requests for a reply. A new session takes a
 * millisecond longer over pg_stat_activity than over the function behind it.
 */
static const struct sql_watch_engine watching = {
	.list_sessions =
	    "SELECT extract(epoch FROM pg_postmaster_start_time()), pid, extract(epoch FROM backend_start),"
	    " (pid = pg_backend_pid())::int, ((wait_event IN ('ClientRead', 'ClientWrite') OR"
	    " wait_event LIKE 'WalSender%' AND query LIKE 'START_REPLICATION%') IS NOT TRUE)::int"
	    " FROM pg_stat_get_activity(NULL) WHERE pg_get_userbyid(usesysid) = session_user",
	.end_before = "SELECT pg_terminate_backend(",
	.end_after = ")",
};

struct sql *postgres_open(
    const struct sql_address *address, enum postgres_mode mode, char sqlstate[6], struct error *err)
{
	struct keywords keywords = { 0 };
	struct sql *sql = NULL;
	char unwanted[6];
	int64_t began = clock_ms();
	int64_t timeout_s = node_int(address->parameters, "connectTimeout");
	timeout_s = timeout_s > 0 ? MIN(timeout_s, 3600) : CONNECT_TIMEOUT_S;
	sqlstate = sqlstate ? sqlstate : unwanted;
	sqlstate[0] = '\0';
	add_basics(&keywords, address, mode);
	add_parameters(&keywords, address->parameters);
	if (add_place(&keywords, address, err)) {
		PGconn *conn = PQconnectStartParams(keywords.names, keywords.values, 0);
		PQsetNoticeProcessor(conn, ignore_notice, NULL);
		if (handshake(conn, (int)timeout_s, sqlstate, err))
			sql = postgres_adopt(conn);
		else
			PQfinish(conn);
	}
	arena_free(&keywords.arena);
	if (sql != NULL && sql_watch_start(sql, &watching, address, postgres_pid(sql), clock_ms() - began, err) &&
	    pin_settings(sql, address, err))
		return sql;
	sql_close(sql);
	error_prefix(err, "cannot connect to PostgreSQL at %s:%d", address->host, address->port);
	return NULL;
}

struct sql *postgres_connect(const struct sql_address *address, struct error *err)
{
	return postgres_open(address, POSTGRES_PLAIN, NULL, err);
}
