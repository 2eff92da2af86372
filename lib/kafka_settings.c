/* The Java client's settings, in librdkafka's words. */
#include "lib/kafka.h"

#include "lib/log.h"
#include "lib/regex.h"

#include <strings.h>

/* Java's name, and librdkafka's; NULL for one that only tunes the Java client. */
static const char *const synonyms[][2] = {
	{ "max.request.size", "message.max.bytes" },
	{ "send.buffer.bytes", "socket.send.buffer.bytes" },
	{ "receive.buffer.bytes", "socket.receive.buffer.bytes" },
	{ "fetch.max.wait.ms", "fetch.wait.max.ms" },
	{ "ssl.truststore.certificates", "ssl.ca.pem" },
	{ "ssl.keystore.certificate.chain", "ssl.certificate.pem" },
	{ "ssl.keystore.key", "ssl.key.pem" },
	{ "buffer.memory" },
	{ "max.block.ms" },
	{ "max.poll.records" },
	{ "key.serializer" },
	{ "value.serializer" },
	{ "key.deserializer" },
	{ "value.deserializer" },
	{ "ssl.protocol" },
	{ "ssl.enabled.protocols" },
	{ "ssl.truststore.type" },
	{ "ssl.truststore.password" },
	{ "ssl.keystore.type" },
	{ "client.dns.lookup" },
	{ "retries" },
	{ "delivery.timeout.ms" },
	{ "transactional.id" },
};

static void put(struct node *settings, const char *name, struct slice value, struct arena *arena)
{
	node_set(arena, settings, name, node_scalar(arena, NODE_STRING, value));
}

struct node *kafka_settings_new(struct arena *arena, const char *servers)
{
	struct node *settings = node_new(arena, NODE_OBJECT);
	node_add_text(arena, settings, "bootstrap.servers", servers);
	return settings;
}

/* From `SomeLoginModule required username="u" password="p";`. */
static bool read_login(struct node *settings, const struct node *jaas, struct arena *arena, struct error *err)
{
	struct regex *pair = regex_compile(
	    SLICE(
	        "\\b(username|password)\\s*=\\s*(?|\"((?:[^\"\\\\]|\\\\.)*)\"|'((?:[^'\\\\]|\\\\.)*)'|([^\\s;]+))"),
	    0, err);
	int found = 0;
	for (size_t from = 0; regex_next(pair, slice_of(jaas->text), &from); found++) {
		struct slice quoted = regex_group(pair, 2);
		char *plain = arena_alloc(arena, quoted.len + 1), *end = plain;
		for (size_t i = 0; i < quoted.len; i++)
			*end++ = quoted.ptr[i += quoted.ptr[i] == '\\' && i + 1 < quoted.len];
		put(settings, regex_group(pair, 1).ptr[0] == 'u' ? "sasl.username" : "sasl.password",
		    (struct slice){ plain, (size_t)(end - plain) }, arena);
	}
	regex_free(pair);
	if (found == 2)
		return true;
	node_error(jaas, err, "\"sasl.jaas.config\" must give a username and a password");
	return error_hint(
	    err, "For Kerberos or OAuth, use librdkafka's sasl.kerberos.* or sasl.oauthbearer.* settings.");
}

/* A PEM key store holds the key and its certificates, and any other is PKCS #12. */
static bool add_store(
    struct node *settings, const char *name, const struct node *path, struct arena *arena, struct error *err)
{
	const char *dot = strrchr(path->text, '.'), *ending = dot ? dot : "";
	bool trust = strstr(name, "trust") != NULL,
	     packed = !strcasecmp(ending, ".p12") || !strcasecmp(ending, ".pfx");
	if (strcasecmp(ending, ".jks") == 0 || (trust && packed)) {
		node_error(path, err, "\"%s\" must be a PEM file%s", name, trust ? "" : " or a .p12 file");
		return error_hint(err, "%s",
		    trust ? "Convert it: keytool -list -rfc -keystore FILE > trust.pem"
		          : "Convert it: keytool -importkeystore -srckeystore FILE -destkeystore keys.p12");
	}
	put(settings, trust ? "ssl.ca.location" : packed ? name : "ssl.key.location", slice_of(path->text), arena);
	if (!trust && !packed)
		put(settings, "ssl.certificate.location", slice_of(path->text), arena);
	return true;
}

static bool add_setting(
    struct node *settings, const char *name, const struct node *value, struct arena *arena, struct error *err)
{
	const char *ours = name, *text = value->text;
	char cause[200];
	if (strcmp(name, "sasl.jaas.config") == 0)
		return read_login(settings, value, arena, err);
	if (strcmp(name, "ssl.truststore.location") == 0 || strcmp(name, "ssl.keystore.location") == 0)
		return add_store(settings, name, value, arena, err);
	if (strcmp(name, "ssl.endpoint.identification.algorithm") == 0 && text[0] == '\0')
		text = "none";
	for (size_t i = 0; i < COUNT(synonyms); i++)
		if (strcmp(name, synonyms[i][0]) == 0 && (ours = synonyms[i][1]) == NULL)
			return true;
	rd_kafka_conf_t *trial = rd_kafka_conf_new();
	rd_kafka_conf_res_t verdict = rd_kafka_conf_set(trial, ours, text, cause, sizeof cause);
	rd_kafka_conf_destroy(trial);
	if (verdict == RD_KAFKA_CONF_INVALID)
		return node_error(
		    value, err, "the Kafka setting \"%s\" has a value that librdkafka does not take", name);
	if (verdict == RD_KAFKA_CONF_OK)
		put(settings, ours, slice_of(text), arena);
	else
		log_warning("unknown Kafka setting is ignored name=%s", name);
	return true;
}

static bool add_tree(struct node *settings, const struct node *node, const char *name, const char *prefix,
    struct arena *arena, struct error *err)
{
	bool ok = true;
	for (size_t i = 0; ok && node->kind == NODE_OBJECT && i < node->count; i++)
		ok = add_tree(settings, node->items[i],
		    arena_printf(arena, "%s%s%s", name, name[0] ? "." : "", node->items[i]->key), prefix, arena,
		    err);
	if (node->text == NULL || strncmp(name, prefix, strlen(prefix)) != 0)
		return ok;
	return add_setting(settings, name + strlen(prefix), node, arena, err);
}

bool kafka_settings_add(
    struct node *settings, const struct node *java, const char *prefix, struct arena *arena, struct error *err)
{
	if (java != NULL && java->kind != NODE_OBJECT)
		return node_error(java, err, "the Kafka settings must be an object");
	return java == NULL || add_tree(settings, java, "", prefix, arena, err);
}

bool kafka_settings_apply(const struct node *settings, rd_kafka_conf_t *conf, struct error *err)
{
	for (size_t i = 0; i < settings->count; i++)
		if (rd_kafka_conf_set(conf, settings->items[i]->key, settings->items[i]->text, NULL, 0) !=
		    RD_KAFKA_CONF_OK)
			return error_set(
			    err, ERROR_JOB, "the Kafka setting \"%s\" is wrong", settings->items[i]->key);
	return true;
}
