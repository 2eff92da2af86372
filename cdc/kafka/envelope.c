/* What a message says, in any of the formats, short of its values. */
#include "cdc/kafka/reader.h"
#include "lib/json.h"

#include <strings.h>

static struct slice header(const rd_kafka_message_t *message, const char *name)
{
	rd_kafka_headers_t *headers;
	const void *value = NULL;
	size_t len = 0;
	if (rd_kafka_message_headers(message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR)
		rd_kafka_header_get_last(headers, name, &value, &len);
	return (struct slice){ value, len };
}

static const struct node *present(const struct node *object, const char *key)
{
	const struct node *member = node_get(object, key);
	return member && member->kind != NODE_NULL ? member : NULL;
}

static void read_names(struct envelope *envelope, const struct node *object, const char *database, const char *name)
{
	const char *found = node_text(object, database);
	envelope->database = found && found[0] ? found : NULL;
	envelope->schema = node_text(object, "schema");
	envelope->name = node_text(object, name);
}

/* Rows of one binlog event tie, and so do those of one of PostgreSQL's records. */
static void read_debezium_origin(struct envelope *envelope, const struct node *source, struct arena *arena)
{
	const char *file = node_text(source, "file"), *sequence = node_text(source, "sequence"),
	           *name = node_text(source, "name");
	struct error unusable;
	const struct node *pair =
	    envelope->from_postgres && sequence ? json_parse(arena, slice_of(sequence), NULL, &unusable) : NULL;
	struct origin *origin = &envelope->origin;
	if (file != NULL && strrchr(file, '.') != NULL) {
		origin->major = strtoll(strrchr(file, '.') + 1, NULL, 10);
		origin->minor = node_int(source, "pos");
	} else if (pair != NULL && pair->count == 2 && pair->items[0]->text != NULL &&
	    pair->items[1]->text != NULL) {
		origin->major = strtoll(pair->items[0]->text, NULL, 10);
		origin->minor = strtoll(pair->items[1]->text, NULL, 10);
	}
	origin->log =
	    (int64_t)(hash_bytes(name, name ? strlen(name) : 0, (uint64_t)node_int(source, "server_id")) >> 1);
	origin->time_ms = envelope->time_ms;
	origin->ties = 1;
}

static bool read_debezium(struct envelope *envelope, const struct node *body, bool ours, struct arena *arena)
{
	const struct node *source = node_get(body, "source");
	const char *op = node_text(body, "op");
	read_names(envelope, source, "db", "table");
	envelope->before = present(body, "before");
	envelope->after = present(body, "after");
	envelope->time_ms = node_int(source, "ts_ms");
	envelope->from_postgres = text_equal(node_text(source, "connector"), "postgresql");
	if (op == NULL || strlen(op) != 1 || strchr("crudtm", op[0]) == NULL)
		return op == NULL && (node_get(body, "ddl") != NULL || body->kind == NODE_NULL);
	envelope->op = op[0] == 'u' ? OP_UPDATE
	    : op[0] == 'd'          ? OP_DELETE
	    : op[0] == 't'          ? OP_TRUNCATE
	    : op[0] == 'm'          ? OP_NONE
	                            : OP_INSERT;
	envelope->of_snapshot = op[0] == 'r' && !ours;
	if (op[0] != 'r' && !ours)
		read_debezium_origin(envelope, source, arena);
	return true;
}

/* Canal's and Maxwell's. Their DDL is SQL text, of which only a TRUNCATE is followed. */
static bool read_typed(struct envelope *envelope, const struct node *body)
{
	const char *type = node_text(body, "type");
	if (type == NULL)
		return false;
	read_names(envelope, body, "database", "table");
	envelope->op = !strcasecmp(type, "insert") || !strcmp(type, "bootstrap-insert") ? OP_INSERT
	    : !strcasecmp(type, "update")                                               ? OP_UPDATE
	    : !strcasecmp(type, "delete")                                               ? OP_DELETE
	    : !strcasecmp(type, "truncate")                                             ? OP_TRUNCATE
	                                                                                : OP_NONE;
	*(envelope->op == OP_DELETE ? &envelope->before : &envelope->after) = present(body, "data");
	if (envelope->op == OP_UPDATE)
		envelope->before = present(body, "old");
	envelope->time_ms =
	    node_get(body, "es") ? node_int(body, "es") : (int64_t)((uint64_t)node_int(body, "ts") * 1000);
	return true;
}

/* A schema is most of a message and seldom changes, so it is left unparsed where it comes first. */
static const struct node *parse_debezium(
    struct envelope *envelope, struct slice text, struct arena *arena, struct error *err)
{
	const struct slice opening = SLICE("{\"schema\":"), between = SLICE(",\"payload\":");
	bool usual = text.len > opening.len && memcmp(text.ptr, opening.ptr, opening.len) == 0 &&
	    text.ptr[text.len - 1] == '}';
	const char *cut =
	    usual ? memmem(text.ptr + opening.len, text.len - opening.len, between.ptr, between.len) : NULL;
	const struct node *body = cut
	    ? json_parse(arena,
	          (struct slice){ cut + between.len, (size_t)(text.ptr + text.len - 1 - cut) - between.len }, NULL,
	          err)
	    : NULL;
	if (body != NULL) {
		envelope->connect_schema =
		    (struct slice){ text.ptr + opening.len, (size_t)(cut - text.ptr) - opening.len };
		return body;
	}
	if ((body = json_parse(arena, text, NULL, err)) == NULL || node_get(body, "payload") == NULL)
		return body;
	if (present(body, "schema") != NULL)
		envelope->connect_schema = slice_of(json_text(arena, node_get(body, "schema")));
	return node_get(body, "payload");
}

static bool read_body(
    struct envelope *envelope, struct slice text, int format, bool ours, struct arena *arena, struct error *err)
{
	static const char *const formats[] = { MESSAGE_FORMATS };
	const struct node *body = format == MESSAGE_DEBEZIUM ? parse_debezium(envelope, text, arena, err)
	                                                     : json_parse(arena, text, NULL, err);
	if (body == NULL)
		return false;
	if (format == MESSAGE_JSON)
		*envelope = (struct envelope){ OP_INSERT, .after = body };
	bool ok = format == MESSAGE_JSON ||
	    (format == MESSAGE_DEBEZIUM ? read_debezium(envelope, body, ours, arena) : read_typed(envelope, body));
	bool has_rows = envelope->op == OP_NONE || envelope->op == OP_TRUNCATE ||
	    (envelope->op == OP_DELETE ? envelope->before : envelope->after);
	return (ok && has_rows) ||
	    error_set(err, ERROR_PERMANENT, "it is no message of the format %s", formats[format]);
}

static void read_place(struct envelope *envelope, struct slice at, struct arena *arena)
{
	struct origin *origin = &envelope->origin;
	int64_t *const parts[] = { &origin->log, &origin->major, &origin->minor, &origin->time_ms };
	char *rest = arena_strndup(arena, at.ptr, at.len);
	envelope->of_copy = strcmp(rest, AT_COPY) == 0;
	for (size_t i = 0; i < COUNT(parts); i++)
		*parts[i] = strtoll(rest, &rest, 10);
}

/* A message that names no table belongs to the job's `schema`, or to one that is named for the topic. */
static void name_table(
    struct envelope *envelope, const char *topic, const struct topics *whole, struct arena *arena)
{
	if (whole->declared != NULL && node_get(whole->config.schema, "table") != NULL && envelope->name == NULL) {
		envelope->database = whole->declared->database;
		envelope->schema = whole->declared->schema;
		envelope->name = whole->declared->name;
	}
	envelope->name = envelope->name ? envelope->name : topic;
	const char *parts[] = { envelope->database, envelope->schema, envelope->name };
	size_t size = 0;
	for (size_t i = 0; i < COUNT(parts); i++)
		size += parts[i] ? strlen(parts[i]) + 1 : 0;
	char *end = arena_alloc(arena, size);
	envelope->path = end;
	for (size_t i = 0; i < COUNT(parts); i++)
		if (parts[i] != NULL) {
			end = stpcpy(end, parts[i]);
			*end++ = i + 1 < COUNT(parts) ? '.' : '\0';
		}
}

bool envelope_read(struct envelope *envelope, const rd_kafka_message_t *message, const struct topics *whole,
    struct arena *arena, struct error *err)
{
	struct slice at = header(message, HEADER_AT), event = header(message, HEADER_EVENT),
	             exact = header(message, HEADER_EXACT);
	*envelope = (struct envelope){ 0 };
	if (event.ptr != NULL) {
		envelope->op = OP_EVENT;
		if ((envelope->event = json_parse(arena, event, NULL, err)) == NULL)
			return false;
		if (node_int(envelope->event, "version") > PROTOCOL_VERSION)
			return error_set(err, ERROR_PERMANENT, "it is from a newer st-agent") ||
			    error_hint(err, "Upgrade st-agent.");
		read_names(envelope, node_get(envelope->event, "table"), "database", "name");
	} else if (message->len > 0 &&
	    !read_body(envelope, (struct slice){ message->payload, message->len }, whole->config.format,
	        at.ptr != NULL, arena, err)) {
		return false;
	}
	if (at.ptr != NULL)
		read_place(envelope, at, arena);
	name_table(envelope, rd_kafka_topic_name(message->rkt), whole, arena);
	return exact.ptr == NULL || (envelope->exact = json_parse(arena, exact, NULL, err)) != NULL;
}
