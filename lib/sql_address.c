/* JDBC URLs. No message quotes one whole, since it may hold a password. */
#include "lib/sql.h"

#include <event2/http.h>
#include <strings.h>

static const struct scheme {
	const char *prefix;
	enum engine engine;
	int port;
} schemes[] = {
	{ "jdbc:postgresql:", ENGINE_POSTGRES, 5432 },
	{ "jdbc:mysql:", ENGINE_MYSQL, 3306 },
	{ "jdbc:mariadb:", ENGINE_MARIADB, 3306 },
	{ "jdbc:sqlite:", ENGINE_SQLITE, 0 },
};

static const char *decoded(struct arena *arena, const char *text, size_t len)
{
	char *plain = evhttp_uridecode(arena_strndup(arena, text, len), 0, NULL);
	const char *copy = arena_strdup(arena, plain);
	free(plain);
	return copy;
}

static void read_parameters(struct sql_address *address, const char *text, struct arena *arena)
{
	while (*text) {
		size_t len = strcspn(text, "&"), key_len = strcspn(text, "=&"), value_at = MIN(key_len + 1, len);
		const char *key = decoded(arena, text, key_len),
		           *value = decoded(arena, text + value_at, len - value_at);
		if (strcmp(key, "user") == 0)
			address->user = value;
		else if (strcmp(key, "password") == 0)
			address->password = value;
		else if (key[0] != '\0')
			node_set(arena, address->parameters, key, node_scalar(arena, NODE_STRING, slice_of(value)));
		text += len + (text[len] == '&');
	}
}

/* [user[:password]@]host[:port], where an IPv6 host stands in brackets. */
static bool read_authority(struct sql_address *address, char *text, struct arena *arena, struct error *err)
{
	char *at = strrchr(text, '@');
	if (at != NULL) {
		size_t len = (size_t)(at - text), user_len = MIN(strcspn(text, ":"), len);
		address->user = decoded(arena, text, user_len);
		if (user_len < len)
			address->password = decoded(arena, text + user_len + 1, len - user_len - 1);
		text = at + 1;
	}
	if (strchr(text, ',') != NULL)
		return error_set(
		    err, ERROR_JOB, "the URL names several hosts; name one, or a proxy in front of them");
	char *bracket = text[0] == '[' ? strchr(text, ']') : NULL, *colon = strchr(bracket ? bracket : text, ':');
	if (colon != NULL) {
		char *end;
		long port = strtol(colon + 1, &end, 10);
		if (*end != '\0' || port < 1 || port > 65535)
			return error_set(err, ERROR_JOB, "the URL's port must be a number from 1 to 65535");
		address->port = (int)port;
		*colon = '\0';
	}
	if (bracket != NULL)
		*bracket = '\0';
	if (text[0] != '\0')
		address->host = text + (bracket != NULL);
	return true;
}

bool sql_address_parse(struct sql_address *address, const char *url, struct arena *arena, struct error *err)
{
	const struct scheme *scheme = schemes;
	url += strspn(url, " \t");
	while (scheme < schemes + COUNT(schemes) && strncasecmp(url, scheme->prefix, strlen(scheme->prefix)) != 0)
		scheme++;
	if (scheme == schemes + COUNT(schemes)) {
		size_t skip = strncasecmp(url, "jdbc:", 5) == 0 ? 5 : 0;
		error_set(err, ERROR_JOB, "URLs that start with \"%.*s\" are not supported",
		    (int)(skip + strcspn(url + skip, ":/@?;")), url);
		return error_hint(err, "Use jdbc:postgresql:, jdbc:mysql:, jdbc:mariadb: or jdbc:sqlite:.");
	}
	*address = (struct sql_address){ .engine = scheme->engine, .host = "localhost", .port = scheme->port };
	address->parameters = node_new(arena, NODE_OBJECT);
	char *rest = arena_strdup(arena, url + strlen(scheme->prefix)), *query = strchr(rest, '?');
	if (query != NULL) {
		*query = '\0';
		read_parameters(address, query + 1, arena);
	}
	if (scheme->engine == ENGINE_SQLITE) {
		address->database = rest;
		return rest[0] != '\0' || error_set(err, ERROR_JOB, "the URL names no file after jdbc:sqlite:");
	}
	if (strncmp(rest, "//", 2) == 0) {
		size_t len = strcspn(rest + 2, "/");
		if (!read_authority(address, arena_strndup(arena, rest + 2, len), arena, err))
			return false;
		rest += 2 + len + (rest[2 + len] == '/');
	}
	address->database = rest[0] ? decoded(arena, rest, strlen(rest)) : NULL;
	return true;
}
