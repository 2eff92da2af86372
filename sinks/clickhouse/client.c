#include "sinks/clickhouse/client.h"

#include "lib/task.h"

#include <curl/curl.h>
#include <stdarg.h>

enum { CONNECT_SECONDS = 10, KEEPALIVE_SECONDS = 15, MAX_ANSWER_BYTES = 1 << 30 };

/* A failure must show in the status, a repeated block is no duplicate, and a list of keys may be long. */
static const char settings[] =
    "wait_end_of_query=1&insert_deduplicate=0&insert_distributed_sync=1"
    "&max_query_size=268435456&max_ast_elements=50000000&max_expanded_ast_elements=50000000";

struct exchange {
	struct house_client *client;
	CURLcode result;
	long status;
	_Atomic bool stopped;
};

static size_t take_answer(char *bytes, size_t size, size_t count, void *arg)
{
	struct house_client *client = arg;
	long status = 0;
	curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
	if (client->spool != NULL && status == 200)
		return fwrite(bytes, 1, size * count, client->spool);
	if (client->answer.len > MAX_ANSWER_BYTES)
		return 0;
	buf_add(&client->answer, bytes, size * count);
	return size * count;
}

static int is_stopped(void *arg, curl_off_t a UNUSED, curl_off_t b UNUSED, curl_off_t c UNUSED, curl_off_t d UNUSED)
{
	return ((struct exchange *)arg)->stopped;
}

static void perform(void *arg)
{
	struct exchange *x = arg;
	x->result = curl_easy_perform(x->client->curl);
	curl_easy_getinfo(x->client->curl, CURLINFO_RESPONSE_CODE, &x->status);
}

static void stop(void *arg)
{
	((struct exchange *)arg)->stopped = true;
}

static CURL *handle_new(struct house_client *client)
{
	CURL *curl = curl_easy_init();
	if (curl == NULL)
		abort();
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_SECONDS);
	curl_easy_setopt(curl, CURLOPT_EXPECT_100_TIMEOUT_MS, 1L);
	curl_easy_setopt(curl, CURLOPT_USERNAME, client->login->user);
	curl_easy_setopt(curl, CURLOPT_PASSWORD, client->login->password);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_answer);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_stopped);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	return curl;
}

static bool report_refusal(struct house_client *client, long status, struct error *err)
{
	/* Timeouts, overload, a full disk, too many parts, a read-only replica, a cancelled query, a lost Keeper.
	 */
	static const int passing[] = { 159, 202, 209, 210, 236, 241, 242, 243, 252, 319, 394, 425, 999 };
	const char *host = client->login->hosts.items[client->host], *text = buf_string(&client->answer);
	long code = strncmp(text, "Code: ", 6) == 0 ? strtol(text + 6, NULL, 10) : 0;
	bool transient = code == 0 && status >= 500;
	for (size_t i = 0; i < COUNT(passing); i++)
		transient |= code == passing[i];
	error_set(err, transient ? ERROR_TRANSIENT : ERROR_PERMANENT, "ClickHouse at %s answered %ld: %.*s", host,
	    status, (int)MIN(strcspn(text, "\r\n"), (size_t)300), text);
	if (code == 192 || code == 193 || code == 194 || code == 516)
		return error_hint(err, "Check the sink's username and password.");
	return code == 0 && !transient && error_hint(err, "Option \"host\" must name the HTTP port, usually 8123.");
}

static bool exchange(struct exchange *x, struct slice body, struct error *err)
{
	struct house_client *client = x->client;
	const char *host = client->login->hosts.items[client->host];
	char *url = xprintf("%s%s/?%s", strstr(host, "://") ? "" : "http://", host, settings);
	client->answer.len = 0;
	curl_easy_setopt(client->curl, CURLOPT_URL, url);
	curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len);
	curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, body.ptr);
	curl_easy_setopt(client->curl, CURLOPT_XFERINFODATA, x);
	free(url);
	return task_offload(perform, stop, x, err);
}

bool house_send(struct house_client *client, const char *query, struct slice data, struct error *err)
{
	struct exchange x = { .client = client };
	struct names hosts = client->login->hosts;
	struct buf body = { 0 };
	bool wanted;
	buf_printf(&body, "%s\n", query);
	buf_add(&body, data.ptr, data.len);
	if (client->curl == NULL)
		client->curl = handle_new(client);
	for (size_t tries = 1; (wanted = exchange(&x, buf_slice(&body), err)) && tries < hosts.count &&
	     (x.result == CURLE_COULDNT_CONNECT || x.result == CURLE_COULDNT_RESOLVE_HOST);
	     tries++)
		client->host = (client->host + 1) % hosts.count;
	buf_free(&body);
	if (wanted && x.result != CURLE_OK)
		return error_set(err, ERROR_TRANSIENT, "cannot reach ClickHouse at %s: %s",
		    hosts.items[client->host], curl_easy_strerror(x.result));
	return wanted && (x.status == 200 || report_refusal(client, x.status, err));
}

bool house_runf(struct house_client *client, struct error *err, const char *format, ...)
{
	va_list args;
	char *query;
	va_start(args, format);
	if (vasprintf(&query, format, args) < 0)
		abort();
	va_end(args);
	bool ok = house_send(client, query, SLICE(""), err);
	free(query);
	return ok;
}

void house_disconnect(struct house_client *client)
{
	curl_easy_cleanup(client->curl);
	buf_free(&client->answer);
}

/* LEB128 */
bool house_take_count(struct slice *rest, uint64_t *count)
{
	*count = 0;
	for (int shift = 0; shift < 64 && rest->len > 0; shift += 7) {
		unsigned char byte = (unsigned char)*rest->ptr++;
		rest->len--;
		*count |= (uint64_t)(byte & 0x7F) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

void house_add_count(struct buf *out, uint64_t count)
{
	for (; count >= 0x80; count >>= 7)
		buf_char(out, (char)(count | 0x80));
	buf_char(out, (char)count);
}

struct slice house_take_string(struct slice *rest)
{
	uint64_t len;
	if (!house_take_count(rest, &len) || len > rest->len)
		return (struct slice){ 0 };
	*rest = (struct slice){ rest->ptr + len, rest->len - len };
	return (struct slice){ rest->ptr - len, len };
}

const char *house_take_text(struct slice *rest, struct arena *arena)
{
	struct slice text = house_take_string(rest);
	return text.ptr ? arena_strndup(arena, text.ptr, text.len) : "";
}

void house_add_string(struct buf *out, struct slice text)
{
	house_add_count(out, text.len);
	buf_add(out, text.ptr, text.len);
}

void house_add_quoted(struct buf *out, struct slice text, char quote)
{
	buf_char(out, quote);
	for (size_t i = 0; i < text.len; i++) {
		char c = text.ptr[i];
		if (c == quote || c == '\\' || c == '\0')
			buf_char(out, '\\');
		buf_char(out, (char)(c ? c : '0'));
	}
	buf_char(out, quote);
}

const char *house_quoted(struct arena *arena, const char *text, char quote)
{
	struct buf out = { 0 };
	house_add_quoted(&out, slice_of(text), quote);
	const char *quoted = arena_strdup(arena, buf_string(&out));
	buf_free(&out);
	return quoted;
}
