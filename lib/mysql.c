#include "lib/mysql.h"

#include "lib/mysql_login.h"
#include "lib/sql_watch.h"
#include "lib/task.h"

#include <errmsg.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

struct connection {
	struct sql sql;
	MYSQL *handle;
	int socket; /* a duplicate: the library closes its own on any error */
	unsigned warnings;
	bool sends_bytes;        /* the session takes what it is sent as binary, until the next query */
	struct slice local_data; /* what is left to send; `ptr` is NULL unless we are loading */
	MYSQL_RES *stream;
};

static struct connection *connection_of(const struct sql *sql)
{
	return container_of(sql, struct connection, sql);
}

struct blocking {
	struct connection *connection;
	bool (*call)(void *handle, void *arg);
	void *arg;
	bool ok;
};

static void blocking_run(void *arg)
{
	struct blocking *blocking = arg;
	blocking->ok = blocking->call(blocking->connection->handle, blocking->arg);
}

static void blocking_interrupt(void *arg)
{
	shutdown(((struct blocking *)arg)->connection->socket, SHUT_RDWR);
}

bool mysql_blocking(struct sql *sql, bool (*call)(void *handle, void *arg), void *arg, struct error *err)
{
	struct blocking blocking = { connection_of(sql), call, arg, false };
	MYSQL *handle = blocking.connection->handle;
	sql->code = 0;
	sql_watch_begin(sql->watch, blocking.connection->socket);
	bool wanted = task_offload(blocking_run, blocking_interrupt, &blocking, err);
	sql_watch_end(sql->watch, true);
	if (!wanted)
		return false;
	if (blocking.ok)
		return true;
	sql->code = (int)mysql_errno(handle);
	snprintf(sql->sqlstate, sizeof sql->sqlstate, "%s", mysql_sqlstate(handle));
	return !sql_watch_gave_up(sql->watch, err) && mysql_report(handle, err);
}

int mysql_socket_of(const struct sql *sql)
{
	return connection_of(sql)->socket;
}

unsigned mysql_last_warnings(const struct sql *sql)
{
	return connection_of(sql)->warnings;
}

static bool switch_charset(void *handle, void *arg)
{
	return mysql_query(handle, arg) == 0;
}

static bool set_sends_bytes(struct sql *sql, bool wanted, struct error *err)
{
	bool *current = &connection_of(sql)->sends_bytes;
	char *statement =
	    wanted ? "SET character_set_client = binary, character_set_connection = binary" : "SET NAMES utf8mb4";
	bool ok = *current == wanted || mysql_blocking(sql, switch_charset, statement, err);
	*current = wanted;
	return ok;
}

bool mysql_send_bytes(struct sql *sql, struct error *err)
{
	return set_sends_bytes(sql, true, err);
}

struct query {
	struct connection *connection;
	struct slice text;
	VEC(MYSQL_RES *) stored;
};

static bool query_run(void *handle, void *arg)
{
	struct query *query = arg;
	query->connection->warnings = 0;
	/* libmariadb's mysql_next_result() gives -1, "no more", for some failures too. So it is not asked that. */
	for (int status = mysql_real_query(handle, query->text.ptr, query->text.len); status == 0;
	     status = mysql_next_result(handle)) {
		MYSQL_RES *result = mysql_store_result(handle);
		/* The count of fields cannot tell a failure here, since a lost connection clears it. */
		if (result != NULL)
			VEC_PUSH(&query->stored, result);
		else if (mysql_errno(handle) != 0)
			return false;
		query->connection->sql.affected = mysql_affected_rows(handle);
		query->connection->warnings += mysql_warning_count(handle);
		if (!mysql_more_results(handle))
			return true;
	}
	return false;
}

static void copy_rows(struct sql_rows *rows, MYSQL_RES *result, struct arena *arena)
{
	*rows = (struct sql_rows){ .count = mysql_num_rows(result), .columns = mysql_num_fields(result) };
	struct slice *cell = rows->cells = ARENA_NEW(arena, struct slice, rows->count * rows->columns);
	for (MYSQL_ROW row; (row = mysql_fetch_row(result)) != NULL;) {
		const unsigned long *lengths = mysql_fetch_lengths(result);
		for (size_t i = 0; i < rows->columns; i++, cell++)
			if (row[i] != NULL)
				*cell = (struct slice){ arena_strndup(arena, row[i], lengths[i]), lengths[i] };
	}
}

/* Keeps the first `capacity` results, or with `only_last` the last. */
static bool query_results(struct sql *sql, struct slice text, struct sql_rows *results, size_t capacity,
    bool only_last, size_t *count, struct arena *arena, struct error *err)
{
	struct query query = { .connection = connection_of(sql), .text = text };
	bool ok = set_sends_bytes(sql, false, err) && mysql_blocking(sql, query_run, &query, err);
	*count = 0;
	for (size_t i = 0; i < query.stored.count; i++) {
		if (*count < capacity && (!only_last || i + 1 == query.stored.count))
			copy_rows(&results[(*count)++], query.stored.items[i], arena);
		mysql_free_result(query.stored.items[i]);
	}
	VEC_FREE(&query.stored);
	return ok;
}

static bool connection_query(
    struct sql *sql, struct slice text, struct sql_rows *rows, struct arena *arena, struct error *err)
{
	size_t count;
	if (rows != NULL)
		*rows = (struct sql_rows){ 0 };
	return query_results(sql, text, rows, rows != NULL, true, &count, arena, err);
}

bool mysql_query_each(struct sql *sql, struct slice statements, struct sql_rows *results, size_t capacity,
    size_t *count, struct arena *arena, struct error *err)
{
	return query_results(sql, statements, results, capacity, false, count, arena, err);
}

static int local_open(void **state, const char *name UNUSED, void *arg)
{
	struct connection *connection = *state = arg;
	return connection->local_data.ptr == NULL;
}

static int local_read(void *state, char *out, unsigned size)
{
	struct slice *data = &((struct connection *)state)->local_data;
	size_t len = MIN(data->len, size);
	memcpy(out, data->ptr, len);
	*data = (struct slice){ data->ptr + len, data->len - len };
	return (int)len;
}

static void local_close(void *state UNUSED)
{
}

static int local_error(void *state UNUSED, char *message, unsigned size)
{
	snprintf(message, size, "the server asked for a local file");
	return CR_UNKNOWN_ERROR;
}

bool mysql_load_from_memory(struct sql *sql, struct slice statements, struct slice data, struct error *err)
{
	struct connection *connection = connection_of(sql);
	connection->local_data = data.ptr ? data : SLICE("");
	bool ok = sql_run(sql, statements, err);
	connection->local_data = (struct slice){ 0 };
	return ok;
}

static bool stream_begin(void *handle, void *arg)
{
	struct query *query = arg;
	return mysql_real_query(handle, query->text.ptr, query->text.len) == 0 &&
	    (query->connection->stream = mysql_use_result(handle)) != NULL;
}

bool mysql_stream_start(struct sql *sql, struct slice select, size_t *columns, struct error *err)
{
	struct query query = { .connection = connection_of(sql), .text = select };
	if (!set_sends_bytes(sql, false, err) || !mysql_blocking(sql, stream_begin, &query, err))
		return false;
	*columns = mysql_num_fields(query.connection->stream);
	return true;
}

struct fetch {
	MYSQL_RES **stream;
	mysql_row_fn *take;
	void *arg;
};

static bool stream_fetch(void *handle, void *arg)
{
	struct fetch *fetch = arg;
	for (MYSQL_ROW row; (row = mysql_fetch_row(*fetch->stream)) != NULL;)
		if (!fetch->take(fetch->arg, row, mysql_fetch_lengths(*fetch->stream)))
			return true;
	/* The end of the rows and a failure look alike. */
	bool ok = mysql_errno(handle) == 0;
	mysql_free_result(*fetch->stream);
	*fetch->stream = NULL;
	return ok;
}

bool mysql_stream_rows(struct sql *sql, mysql_row_fn *take, void *arg, bool *done, struct error *err)
{
	struct fetch fetch = { &connection_of(sql)->stream, take, arg };
	bool ok = mysql_blocking(sql, stream_fetch, &fetch, err);
	*done = *fetch.stream == NULL;
	return ok;
}

static void connection_close(struct sql *sql)
{
	struct connection *connection = connection_of(sql);
	sql_watch_free(sql->watch);
	/* An idle session says goodbye, which spares the server's log a warning. Nothing else may wait. */
	if (connection->stream != NULL) {
		shutdown(connection->socket, SHUT_RDWR);
		mysql_free_result(connection->stream);
	}
	shutdown(connection->socket, SHUT_RD);
	mysql_close(connection->handle);
	close(connection->socket);
	free(connection);
}

/* These fail on a Unix socket, which needs none of them. */
static void watch_for_dead_peer(int fd)
{
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ 10 }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){ 5 }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){ 60000 }, sizeof(int));
}

static void read_version(struct sql *sql, const char *text)
{
	sql->engine = strstr(text, "MariaDB") ? ENGINE_MARIADB : ENGINE_MYSQL;
	if (sql->engine == ENGINE_MARIADB && strncmp(text, "5.5.5-", 6) == 0)
		text += 6;
	for (int part = 0; part < 3; part++) {
		char *end;
		sql->version = sql->version * 100 + (int)(strtoul(text, &end, 10) % 100);
		text = end + (*end == '.');
	}
}

/* Numbers start over with the server. The upper bits of UUID_SHORT() are the time of its start. */
static const struct sql_watch_engine watching = {
	.list_sessions =
	    "SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id), id, CONCAT_WS(' ', host, UUID_SHORT() >> 24),"
	    " id = CONNECTION_ID(), command <> 'Sleep' AND IFNULL(state, '') NOT IN"
	    " ('Reading from net', 'Writing to net', 'Receiving from client', 'Sending to client')"
	    " FROM information_schema.processlist"
	    " WHERE CAST(user AS BINARY) = CAST(LEFT(USER(), CHAR_LENGTH(user)) AS BINARY) LIMIT 1000000",
	.end_before = "KILL ",
	.end_after = "",
	.library_waits = true,
};

struct sql *mysql_open_connection(const struct sql_address *address, struct error *err)
{
	static const struct sql_ops ops = { connection_query, connection_close };
	int64_t began = clock_ms();
	MYSQL *handle = mysql_login(address, err);
	if (handle == NULL)
		return NULL;
	struct connection *connection = NEW(struct connection);
	connection->sql.ops = &ops;
	connection->handle = handle;
	connection->socket = fcntl(mysql_handle_socket(handle), F_DUPFD_CLOEXEC, 0);
	watch_for_dead_peer(connection->socket);
	mysql_set_local_infile_handler(handle, local_open, local_read, local_close, local_error, connection);
	read_version(&connection->sql, mysql_get_server_info(handle));
	if (sql_watch_start(
	        &connection->sql, &watching, address, (int64_t)mysql_thread_id(handle), clock_ms() - began, err) &&
	    sql_run(&connection->sql,
	        SLICE("SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, sql_mode = "
	              "TRIM(BOTH ',' FROM REPLACE(CONCAT(',', @@sql_mode, ','), ',NO_BACKSLASH_ESCAPES,', ','))"),
	        err))
		return &connection->sql;
	connection_close(&connection->sql);
	return NULL;
}
