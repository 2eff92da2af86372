/* client: queries to ClickHouse over HTTP. Calls wait, and one task at a time uses a client. */
#pragma once

#include "lib/buf.h"
#include "lib/option.h"

#include <stdio.h>

struct house_login {
	struct names hosts; /* HOST:PORT or a URL; the first that answers is used */
	const char *user, *password;
};

struct house_client {
	const struct house_login *login;
	void *curl;
	size_t host;
	FILE *spool;       /* if set, it takes a good answer in place of `answer` */
	struct buf answer; /* of the last query */
};

/* `data` follows an INSERT. A network fault or a busy server is an ERROR_TRANSIENT. */
bool house_send(struct house_client *client, const char *query, struct slice data, struct error *err);
bool house_runf(struct house_client *client, struct error *err, const char *format, ...) PRINTF(3, 4);
void house_disconnect(struct house_client *client);

/* Takes a String of the format RowBinary off `rest`. `ptr` is NULL at the end. */
struct slice house_take_string(struct slice *rest);
const char *house_take_text(struct slice *rest, struct arena *arena);
bool house_take_count(struct slice *rest, uint64_t *count);
void house_add_count(struct buf *out, uint64_t count);
void house_add_string(struct buf *out, struct slice text);

/* Between backticks for a name, or between apostrophes for text. */
void house_add_quoted(struct buf *out, struct slice text, char quote);
const char *house_quoted(struct arena *arena, const char *text, char quote);
