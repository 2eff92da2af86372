#include "lib/sql_watch.h"

#include "lib/task.h"

#include <inttypes.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* Time is counted in ticks of a second, so that a process that was paused does not blame the server. */
enum { SILENT_TICKS = 5, TICKS_BETWEEN_PROBES = 2, PROBE_TICKS = 5 };
enum { SERVER, NUMBER, STAMP, IS_US, IS_WORKING };

/* No single finding is enough, as the server's answer may be on its way. */
enum { ENOUGH_DOUBT = 600 };
struct finding {
	int doubt;
	const char *words;
};
static const struct finding working = { 0, NULL };
static const struct finding idle = { ENOUGH_DOUBT / 2, "the server is waiting for us" };
static const struct finding gone = { ENOUGH_DOUBT / 2, "the server no longer has the session" };
static const struct finding no_answer = { ENOUGH_DOUBT / 2, "a second connection gets no answer either" };
/* A balancer may hand the next probe to the right one. */
static const struct finding elsewhere = { ENOUGH_DOUBT / 6, "another server answers at the address" };
/* Such as for having too many connections. It says next to nothing of ours. */
static const struct finding refused = { 1, "the server refuses a second connection" };

/* It outlives a watch that is freed, so it has an address of its own. */
struct probe {
	struct sql_watch *watch; /* NULL once the answer is unwanted */
	struct task *task;
	struct arena arena;
	struct sql_address address;
	int ticks;
};

struct sql_watch {
	const struct sql_watch_engine *engine;
	struct arena arena;
	struct sql_address address;
	const char *server, *number; /* NULL if the server does not list its sessions */
	uint64_t identity;           /* 0 if the session may be another client's after us */
	int probe_ticks;
	struct event *timer;
	int fd; /* -1 between waits */
	uint64_t heard, traffic;
	int silent_ticks, probe_at, doubt;
	const struct finding *finding;
	struct probe *probe;
	bool has_listed, gave_up;
};

/* Identities of the sessions that we closed last. */
static uint64_t closed[256];
static size_t closed_count;

static void copy_address(struct sql_address *to, const struct sql_address *from, struct arena *arena)
{
	*to = (struct sql_address){ from->engine, arena_strdup(arena, from->host), from->port,
		arena_strdup(arena, from->database), arena_strdup(arena, from->user),
		arena_strdup(arena, from->password), node_copy(arena, from->parameters) };
}

static bool says_yes(const struct sql_rows *sessions, size_t row, size_t column)
{
	return text_equal(sql_cell(sessions, row, column), "1");
}

static uint64_t identity_of(const struct sql_rows *sessions, size_t row)
{
	uint64_t hash = 0;
	for (size_t column = SERVER; column <= STAMP; column++) {
		const char *text = sql_cell(sessions, row, column);
		if (text == NULL)
			return 0;
		hash = hash_bytes(text, strlen(text), hash);
	}
	return hash;
}

static bool list_sessions(struct sql *sql, struct sql_rows *sessions, struct arena *arena, struct error *err)
{
	return sql->ops->query(sql, slice_of(sql->watch->engine->list_sessions), sessions, arena, err);
}

static const struct finding *judge(const struct sql_watch *watch, const struct sql_rows *sessions)
{
	if (!watch->has_listed) /* and that is never long work */
		return &idle;
	if (watch->server == NULL || sessions->count == 0)
		return &refused;
	if (!text_equal(sql_cell(sessions, 0, SERVER), watch->server))
		return &elsewhere;
	for (size_t row = 0; row < sessions->count; row++)
		if (text_equal(sql_cell(sessions, row, NUMBER), watch->number))
			return says_yes(sessions, row, IS_WORKING) ? &working : &idle;
	return &gone;
}

static void drop_probe(struct sql_watch *watch)
{
	if (watch->probe == NULL)
		return;
	watch->probe->watch = NULL;
	task_cancel(watch->probe->task);
	watch->probe = NULL;
}

static void note_finding(struct sql_watch *watch, const struct finding *finding)
{
	drop_probe(watch);
	watch->finding = finding;
	watch->doubt = finding == &working ? 0 : watch->doubt + finding->doubt;
	watch->probe_at = watch->silent_ticks + (finding->doubt > 1 ? TICKS_BETWEEN_PROBES : SILENT_TICKS);
}

static void run_probe(void *arg)
{
	struct probe *probe = arg;
	struct sql_rows sessions = { 0 };
	struct error err;
	struct sql *sql = sql_connect(&probe->address, &err);
	if (sql != NULL && !list_sessions(sql, &sessions, &probe->arena, &err))
		sessions.count = 0;
	sql_close(sql);
	if (probe->watch != NULL)
		note_finding(probe->watch, judge(probe->watch, &sessions));
	arena_free(&probe->arena);
	free(probe);
}

static void start_probe(struct sql_watch *watch)
{
	struct probe *probe = watch->probe = NEW(struct probe);
	probe->watch = watch;
	copy_address(&probe->address, &watch->address, &probe->arena);
	probe->task = task_start(run_probe, probe);
	task_detach(probe->task);
}

static bool has_moved(struct sql_watch *watch)
{
	struct tcp_info link = { 0 };
	int unread = 0;
	if (watch->fd >= 0) {
		ioctl(watch->fd, FIONREAD, &unread);
		if (watch->engine->library_waits)
			getsockopt(watch->fd, IPPROTO_TCP, TCP_INFO, &link, &(socklen_t){ sizeof link });
	}
	uint64_t before = watch->traffic;
	watch->traffic = watch->heard + link.tcpi_bytes_received + link.tcpi_bytes_acked;
	return unread > 0 || watch->traffic != before;
}

static void tick(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
	struct sql_watch *watch = arg;
	if (has_moved(watch)) {
		drop_probe(watch);
		watch->silent_ticks = watch->doubt = 0;
		watch->probe_at = SILENT_TICKS;
	} else if (watch->fd < 0) {
		event_del(watch->timer);
	} else if (watch->doubt >= ENOUGH_DOUBT) {
		watch->gave_up = true;
		shutdown(watch->fd, SHUT_RDWR);
	} else if (++watch->silent_ticks >= watch->probe_at && watch->probe == NULL) {
		start_probe(watch);
	} else if (watch->probe != NULL && ++watch->probe->ticks >= watch->probe_ticks) {
		note_finding(watch, &no_answer);
	}
}

void sql_watch_begin(struct sql_watch *watch, int fd)
{
	if (watch == NULL)
		return;
	watch->fd = fd;
	if (!event_pending(watch->timer, EV_TIMEOUT, NULL))
		event_add(watch->timer, &(struct timeval){ 1, 0 });
}

void sql_watch_end(struct sql_watch *watch, bool heard)
{
	if (watch == NULL)
		return;
	watch->fd = -1;
	watch->heard += heard;
}

bool sql_watch_gave_up(const struct sql_watch *watch, struct error *err)
{
	return watch != NULL && watch->gave_up &&
	    !error_set(err, ERROR_TRANSIENT, "the connection to %s:%d has gone silent, and %s", watch->address.host,
	        watch->address.port, watch->finding->words);
}

/* A session may end by itself meanwhile, so a refusal is no fault. */
static bool end_if_ours(struct sql *sql, const struct sql_rows *sessions, size_t row, struct error *err)
{
	const struct sql_watch_engine *engine = sql->watch->engine;
	uint64_t identity = identity_of(sessions, row);
	for (size_t i = 0; identity != 0 && i < COUNT(closed); i++)
		if (closed[i] == identity)
			return sql_runf(sql, err, "%s%lld%s", engine->end_before,
			           strtoll(sql_cell(sessions, row, NUMBER), NULL, 10), engine->end_after) ||
			    err->class == ERROR_PERMANENT;
	return true;
}

static void recognise(struct sql_watch *watch, const struct sql_rows *sessions, size_t row, int64_t greeted_as)
{
	watch->server = arena_strdup(&watch->arena, sql_cell(sessions, row, SERVER));
	watch->number = arena_strdup(&watch->arena, sql_cell(sessions, row, NUMBER));
	if (watch->number != NULL && strtoll(watch->number, NULL, 10) == greeted_as)
		watch->identity = identity_of(sessions, row);
}

bool sql_watch_start(struct sql *sql, const struct sql_watch_engine *engine, const struct sql_address *address,
    int64_t greeted_as, int64_t connect_ms, struct error *err)
{
	struct sql_watch *watch = sql->watch = NEW(struct sql_watch);
	*watch = (struct sql_watch){ .engine = engine,
		.probe_ticks = PROBE_TICKS + (int)(2 * connect_ms / 1000),
		.timer = event_new(task_loop(), -1, EV_PERSIST, tick, watch),
		.fd = -1,
		.probe_at = SILENT_TICKS };
	copy_address(&watch->address, address, &watch->arena);
	struct arena arena = { 0 };
	struct sql_rows sessions;
	bool ok = list_sessions(sql, &sessions, &arena, err);
	if (!ok && err->class == ERROR_PERMANENT) {
		sessions.count = 0;
		ok = true;
	}
	watch->has_listed = true;
	for (size_t row = 0; ok && row < sessions.count; row++)
		if (says_yes(&sessions, row, IS_US))
			recognise(watch, &sessions, row, greeted_as);
	for (size_t row = 0; ok && row < sessions.count; row++)
		ok = end_if_ours(sql, &sessions, row, err);
	arena_free(&arena);
	return ok;
}

void sql_watch_free(struct sql_watch *watch)
{
	if (watch == NULL)
		return;
	if (watch->identity != 0)
		closed[closed_count++ % COUNT(closed)] = watch->identity;
	drop_probe(watch);
	event_free(watch->timer);
	arena_free(&watch->arena);
	free(watch);
}
