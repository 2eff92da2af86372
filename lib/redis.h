/* redis: a connection to one Redis server. Calls wait, and one task at a time uses a connection. */
#pragma once

#include "lib/buf.h"
#include "lib/node.h"

#include <hiredis/hiredis.h>

struct redis_address {
	const char *host; /* a path, if it starts with a slash */
	int port, database;
	const char *user, *password;
	bool tls;
	const char *ca_file, *certificate_file, *key_file;
};

/* Reads redis://[[user]:password@]host[:port][/db], and rediss:// with ?cacert=, &cert= and &key=. */
bool redis_address_parse(struct redis_address *address, const char *url, struct arena *arena, struct error *err);

struct redis *redis_connect(const struct redis_address *address, struct error *err);
void redis_close(struct redis *redis); /* NULL is allowed */

/* Adds a command to those that the next redis_run() sends together. */
void redis_queue(struct redis *redis, const struct slice *words, size_t count);
#define REDIS_QUEUE(redis, ...) \
	redis_queue((redis), (const struct slice[]){ __VA_ARGS__ }, COUNT(((const struct slice[]){ __VA_ARGS__ })))
/*
 * Returns the reply to the last command, good until the next call. An error in any reply, or inside EXEC's,
 * fails the call, and the connection must then be closed.
 */
const redisReply *redis_run(struct redis *redis, struct error *err);
