#include "agent/service/web.h"

#include "agent/service/metrics.h"
#include "agent/service/progress.h"
#include "lib/json.h"
#include "lib/log.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        ".globl web_page\n"
        ".hidden web_page\n"
        "web_page: .incbin \"" PAGE_FILE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char web_page[] __attribute__((visibility("hidden")));

enum { SAMPLE_SECONDS = 2, SAMPLES = 900, REQUEST_SECONDS = 10, HEADER_BYTES = 16 << 10 };

struct sample {
	int64_t time_ms, lag_ms, rows;
};

struct web {
	const struct runner *runner;
	struct evhttp *http;
	struct event *sampler;
	struct sample samples[SAMPLES]; /* a ring */
	size_t taken;
};

static void take_sample(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
	struct web *web = arg;
	struct sample sample = { .time_ms = clock_wall_ms() };
	VEC_FOREACH (flow, &web->runner->flows.all) {
		sample.lag_ms = MAX(sample.lag_ms, flow_lag_ms(*flow));
		sample.rows += (*flow)->changes + (*flow)->copied_rows;
	}
	web->samples[web->taken++ % SAMPLES] = sample;
}

static struct node *history(struct arena *arena, const struct web *web)
{
	struct node *list = node_new(arena, NODE_LIST);
	for (size_t i = web->taken > SAMPLES ? web->taken - SAMPLES : 0; i < web->taken; i++) {
		struct node *point = node_add(arena, list, NULL, node_new(arena, NODE_OBJECT));
		node_add_int(arena, point, "time_ms", web->samples[i % SAMPLES].time_ms);
		node_add_int(arena, point, "lag_ms", web->samples[i % SAMPLES].lag_ms);
		node_add_int(arena, point, "rows", web->samples[i % SAMPLES].rows);
	}
	return list;
}

/* As `st-agent status --json` gives it, and then some. */
static void write_status(struct buf *out, const struct web *web)
{
	const struct flows *flows = &web->runner->flows;
	struct arena arena = { 0 };
	struct node *status = node_new(&arena, NODE_OBJECT);
	char host[256] = "";
	gethostname(host, sizeof host - 1);
	node_add_text(&arena, status, "job", flows->job->settings.name);
	node_add_bool(&arena, status, "running", !web->runner->standby);
	node_add_text(&arena, status, "host", host);
	node_add_int(&arena, status, "pid", getpid());
	node_add_text(&arena, status, "time", iso_time(&arena, clock_wall_ms()));
	node_add_text(&arena, status, "activity", activity_text(&arena, flows, web->runner->standby));
	node_add(&arena, status, "sources", status_of_flows(&arena, flows));
	struct node *tables = node_add(&arena, status, "tables", node_new(&arena, NODE_OBJECT));
	VEC_FOREACH (flow, &flows->all) {
		MAP_FOREACH (it, &(*flow)->reports) {
			char *name = flow_name_of(*flow, it.key);
			if (report_is_shown(it.value))
				node_add(&arena, tables, name, report_save(&arena, it.value));
			free(name);
		}
	}
	node_add(&arena, status, "history", history(&arena, web));
	json_write(out, status);
	arena_free(&arena);
}

/* A blocked table needs a person, but a restart would not help it, so it does not count here. */
static int write_health(struct buf *out, const struct runner *runner)
{
	struct arena arena = { 0 };
	bool healthy = true;
	VEC_FOREACH (flow, &runner->flows.all)
		healthy &= runner->standby || (*flow)->connected || (*flow)->waits_turn ||
		    ((*flow)->ended && !(*flow)->failed);
	buf_printf(
	    out, "%s: %s\n", healthy ? "ok" : "failing", activity_text(&arena, &runner->flows, runner->standby));
	arena_free(&arena);
	return healthy ? HTTP_OK : HTTP_SERVUNAVAIL;
}

static void serve(struct evhttp_request *request, void *arg)
{
	const struct web *web = arg;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)),
	           *type = "text/plain; charset=utf-8";
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	struct buf body = { 0 };
	int code = HTTP_OK;
	if (text_equal(path, "/")) {
		type = "text/html; charset=utf-8";
		buf_text(&body, web_page);
	} else if (text_equal(path, "/status")) {
		type = "application/json";
		write_status(&body, web);
	} else if (text_equal(path, "/metrics")) {
		type = "text/plain; version=0.0.4; charset=utf-8";
		metrics_write(&body, web->runner);
	} else if (text_equal(path, "/healthz")) {
		code = write_health(&body, web->runner);
	} else {
		code = HTTP_NOTFOUND;
		buf_text(&body, "try /, /status, /metrics or /healthz\n");
	}
	evhttp_add_header(headers, "Content-Type", type);
	evhttp_add_header(headers, "Cache-Control", "no-store");
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evhttp_add_header(headers, "Content-Security-Policy",
	    "default-src 'none'; connect-src 'self'; img-src data:; script-src 'unsafe-inline'; style-src "
	    "'unsafe-inline'");
	if (evhttp_request_get_command(request) == EVHTTP_REQ_GET)
		evbuffer_add(evhttp_request_get_output_buffer(request), body.ptr, body.len);
	evhttp_send_reply(request, code, NULL, NULL);
	buf_free(&body);
}

static bool bind_address(struct web *web, const char *address, struct error *err)
{
	const char *colon = strrchr(address, ':');
	char *end;
	long port = strtol(colon ? colon + 1 : address, &end, 10);
	if (*end != '\0' || port < 1 || port > 65535)
		return error_set(err, ERROR_JOB, "st-agent: --listen takes [HOST:]PORT, not \"%s\"", address);
	int brackets = address[0] == '[', len = colon ? (int)(colon - address) - 2 * brackets : 0;
	char *host = len > 0 ? xprintf("%.*s", len, address + brackets) : xstrdup("127.0.0.1");
	errno = EADDRNOTAVAIL;
	bool ok = evhttp_bind_socket(web->http, host, (uint16_t)port) == 0 ||
	    error_set(err, ERROR_PERMANENT, "cannot listen on %s port %ld: %s", host, port, strerror(errno));
	if (ok)
		log_info("listening host=%s port=%ld", host, port);
	free(host);
	return ok;
}

struct web *web_open(const char *address, const struct runner *runner, struct error *err)
{
	struct web *web = NEW(struct web);
	web->runner = runner;
	web->http = evhttp_new(task_loop());
	web->sampler = event_new(task_loop(), -1, EV_PERSIST, take_sample, web);
	event_add(web->sampler, &(struct timeval){ SAMPLE_SECONDS, 0 });
	evhttp_set_allowed_methods(web->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_timeout(web->http, REQUEST_SECONDS);
	evhttp_set_max_headers_size(web->http, HEADER_BYTES);
	evhttp_set_max_body_size(web->http, 0);
	evhttp_set_gencb(web->http, serve, web);
	take_sample(-1, 0, web);
	if (bind_address(web, address, err))
		return web;
	web_close(web);
	return NULL;
}

void web_close(struct web *web)
{
	if (web == NULL)
		return;
	event_free(web->sampler);
	evhttp_free(web->http);
	free(web);
}
