/* hiredis has no timeouts in its asynchronous form and blocks in getaddrinfo() there too, so it runs on a helper.
 */
#include "lib/redis.h"

#include "lib/task.h"

#include <event2/http.h>
#include <stdio.h>
#include <sys/socket.h>

#ifdef HAVE_HIREDIS_SSL
#include <hiredis/hiredis_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#endif

enum { CONNECT_SECONDS = 2, REPLY_SECONDS = 10 };

struct redis {
	const struct redis_address *address; /* while connecting */
	char name[300];
	redisContext *context;
	size_t queued;
	redisReply *reply;
	char refusal[256];
};

static const char *decoded(struct arena *arena, const char *text, size_t len)
{
	char *plain = evhttp_uridecode(arena_strndup(arena, text, len), 0, NULL);
	const char *copy = len ? arena_strdup(arena, plain) : NULL;
	free(plain);
	return copy;
}

static const char *parameter(struct arena *arena, const char *query, const char *name)
{
	for (size_t len = strlen(name); query != NULL; query = strchr(query, '&') ? strchr(query, '&') + 1 : NULL)
		if (strncmp(query, name, len) == 0 && query[len] == '=')
			return decoded(arena, query + len + 1, strcspn(query + len + 1, "&"));
	return NULL;
}

static bool read_uri(struct redis_address *address, const struct evhttp_uri *uri, struct arena *arena)
{
	const char *host = evhttp_uri_get_host(uri), *login = evhttp_uri_get_userinfo(uri);
	const char *path = evhttp_uri_get_path(uri), *query = evhttp_uri_get_query(uri);
	char *end = "";
	if (host == NULL || host[0] == '\0')
		return false;
	*address = (struct redis_address){
		.host =
		    host[0] == '[' ? arena_strndup(arena, host + 1, strlen(host) - 2) : arena_strdup(arena, host),
		.port = evhttp_uri_get_port(uri) > 0 ? evhttp_uri_get_port(uri) : 6379,
		.database = path && path[0] ? (int)strtol(path + 1, &end, 10) : 0,
		.tls = text_equal(evhttp_uri_get_scheme(uri), "rediss"),
		.ca_file = parameter(arena, query, "cacert"),
		.certificate_file = parameter(arena, query, "cert"),
		.key_file = parameter(arena, query, "key"),
	};
	if (login != NULL) {
		const char *colon = strchr(login, ':'), *password = colon ? colon + 1 : login;
		address->user = colon ? decoded(arena, login, (size_t)(colon - login)) : NULL;
		address->password = decoded(arena, password, strlen(password));
	}
	return *end == '\0' && address->database >= 0;
}

bool redis_address_parse(struct redis_address *address, const char *url, struct arena *arena, struct error *err)
{
	struct evhttp_uri *uri = evhttp_uri_parse(url);
	bool ok = uri != NULL && read_uri(address, uri, arena);
	if (uri != NULL)
		evhttp_uri_free(uri);
	if (ok)
		return true;
	error_set(err, ERROR_JOB, "the Redis URL is not of the form redis://[user:password@]host:port/db");
	return error_hint(err, "Write @, / and other signs in a password as %%40, %%2F and so on.");
}

#ifdef HAVE_HIREDIS_SSL
static bool load_certificates(SSL_CTX *settings, const struct redis_address *address)
{
	const char *own = address->certificate_file, *key = address->key_file ? address->key_file : own;
	if (!(address->ca_file ? SSL_CTX_load_verify_locations(settings, address->ca_file, NULL)
	                       : SSL_CTX_set_default_verify_paths(settings)))
		return false;
	return own == NULL ||
	    (SSL_CTX_use_certificate_chain_file(settings, own) &&
	        SSL_CTX_use_PrivateKey_file(settings, key, SSL_FILETYPE_PEM));
}

/* hiredis's own redisCreateSSLContext() would take a certificate for any host. */
static void start_tls(struct redis *redis)
{
	const char *host = redis->address->host;
	SSL_CTX *settings = SSL_CTX_new(TLS_client_method());
	if (settings == NULL)
		abort();
	SSL_CTX_set_verify(settings, SSL_VERIFY_PEER, NULL);
	SSL *tls = load_certificates(settings, redis->address) ? SSL_new(settings) : NULL;
	SSL_CTX_free(settings);
	if (tls == NULL || !SSL_set1_host(tls, host) || !SSL_set_tlsext_host_name(tls, host))
		snprintf(redis->refusal, sizeof redis->refusal, "cannot use the URL's host, cacert, cert or key");
	else if (redisInitiateSSL(redis->context, tls) == REDIS_OK)
		return; /* which owns `tls` now */
	else if (SSL_get_verify_result(tls) != X509_V_OK)
		snprintf(redis->refusal, sizeof redis->refusal, "its certificate is refused: %s",
		    X509_verify_cert_error_string(SSL_get_verify_result(tls)));
	SSL_free(tls);
	ERR_clear_error();
}
#else
static void start_tls(struct redis *redis)
{
	snprintf(redis->refusal, sizeof redis->refusal, "this st-agent was built with a hiredis that has no TLS");
}
#endif

static void connect_blocking(void *arg)
{
	struct redis *redis = arg;
	const struct redis_address *address = redis->address;
	const struct timeval patience = { CONNECT_SECONDS, 0 };
	redis->context = address->host[0] == '/' ? redisConnectUnixWithTimeout(address->host, patience)
	                                         : redisConnectWithTimeout(address->host, address->port, patience);
	if (redis->context == NULL)
		abort();
	if (redis->context->err != 0)
		return;
	redisSetTimeout(redis->context, (struct timeval){ REPLY_SECONDS, 0 });
	if (address->tls)
		start_tls(redis);
}

static bool explain(const struct redis *redis, struct error *err)
{
	static const char *const passing[] = { "LOADING", "BUSY", "READONLY", "MASTERDOWN", "OOM", "MISCONF",
		"TRYAGAIN", "CLUSTERDOWN", "NOREPLICAS", "ERR max number" };
	bool passes = redis->refusal[0] == '\0';
	for (size_t i = 0; i < COUNT(passing); i++)
		passes |= strncmp(redis->refusal, passing[i], strlen(passing[i])) == 0;
	return error_set(err, passes ? ERROR_TRANSIENT : ERROR_PERMANENT, "Redis at %s: %s", redis->name,
	    redis->refusal[0] ? redis->refusal : redis->context->errstr);
}

static bool log_in(struct redis *redis, const struct redis_address *address, struct error *err)
{
	char database[16];
	snprintf(database, sizeof database, "%d", address->database);
	if (address->user != NULL && address->password != NULL)
		REDIS_QUEUE(redis, SLICE("AUTH"), slice_of(address->user), slice_of(address->password));
	else if (address->password != NULL)
		REDIS_QUEUE(redis, SLICE("AUTH"), slice_of(address->password));
	if (address->database != 0)
		REDIS_QUEUE(redis, SLICE("SELECT"), slice_of(database));
	if (redis->queued == 0 || redis_run(redis, err) != NULL)
		return true;
	/* A server that does not know a command repeats its arguments. */
	if (address->password != NULL && strstr(redis->refusal, "unknown command") != NULL)
		error_set(err, ERROR_PERMANENT, "Redis at %s does not know AUTH or SELECT", redis->name);
	return false;
}

struct redis *redis_connect(const struct redis_address *address, struct error *err)
{
	struct redis *redis = NEW(struct redis);
	redis->address = address;
	snprintf(redis->name, sizeof redis->name, "%s:%d", address->host, address->port);
	if (task_offload(connect_blocking, NULL, redis, err) &&
	    (redis->context->err == 0 && !redis->refusal[0] ? log_in(redis, address, err) : explain(redis, err)))
		return redis;
	redis_close(redis);
	return NULL;
}

void redis_close(struct redis *redis)
{
	if (redis == NULL)
		return;
	if (redis->reply != NULL)
		freeReplyObject(redis->reply);
	redisFree(redis->context);
	free(redis);
}

void redis_queue(struct redis *redis, const struct slice *words, size_t count)
{
	const char *few_starts[16],
	    **starts = count <= COUNT(few_starts) ? few_starts : xcalloc(count, sizeof *starts);
	size_t few_lens[16], *lens = count <= COUNT(few_lens) ? few_lens : xcalloc(count, sizeof *lens);
	for (size_t i = 0; i < count; i++) {
		starts[i] = words[i].ptr ? words[i].ptr : "";
		lens[i] = words[i].len;
	}
	if (redisAppendCommandArgv(redis->context, (int)count, starts, lens) != REDIS_OK)
		abort();
	redis->queued++;
	if (starts != few_starts) {
		free((void *)starts);
		free(lens);
	}
}

static void note_refusal(struct redis *redis, const redisReply *reply)
{
	if (reply->type == REDIS_REPLY_ERROR && redis->refusal[0] == '\0')
		snprintf(redis->refusal, sizeof redis->refusal, "%s", reply->str);
	for (size_t i = 0; reply->type == REDIS_REPLY_ARRAY && i < reply->elements; i++)
		note_refusal(redis, reply->element[i]);
}

static void run_blocking(void *arg)
{
	struct redis *redis = arg;
	for (; redis->queued > 0; redis->queued--) {
		if (redis->reply != NULL)
			freeReplyObject(redis->reply);
		redis->reply = NULL;
		if (redisGetReply(redis->context, (void **)&redis->reply) != REDIS_OK)
			return;
		note_refusal(redis, redis->reply);
	}
}

static void interrupt(void *arg)
{
	shutdown(((struct redis *)arg)->context->fd, SHUT_RDWR);
}

const redisReply *redis_run(struct redis *redis, struct error *err)
{
	assert(redis->queued > 0);
	if (!task_offload(run_blocking, interrupt, redis, err))
		return NULL;
	return (redis->reply != NULL && redis->refusal[0] == '\0') || explain(redis, err) ? redis->reply : NULL;
}
