/* writer: the inside of the Kafka sink. */
#pragma once

#include "cdc/kafka/connect.h"
#include "cdc/kafka/protocol.h"
#include "lib/kafka.h"
#include "sinks/format/delimited.h"
#include "sinks/kafka/kafka.h"

enum semantics { SEMANTICS_NON, AT_LEAST_ONCE, EXACTLY_ONCE };

struct kafka_config {
	const char *servers, *topic, *delimiter, *prefix, *marks_topic;
	struct names key_fields, assigned;
	const struct node *java;
	int64_t partition;
	int format, semantics;
	bool with_schema, events;
	/* Flink's own. */
	const char *mapping, *custom_headers;
	int flink_format, flink_guarantee, csv_key, by_key;
	bool id_headers;
};

struct kafka_proto {
	struct sink_proto base;
	struct arena arena;
	const struct node *section;
	const struct settings *settings;
	struct kafka_config config;
	struct node *properties;
	struct map outlets; /* by owner */
	struct kafka_table *tables;
	int64_t last_event;
	bool announcing; /* events go out one at a time, so that every partition has them in one order */
	struct condition announced;
};

/* What the destinations of one owner share. */
struct kafka_outlet {
	struct producer *loader; /* holds a copy's transaction until the stream's destination commits it */
	size_t loading;          /* tables in that transaction */
	bool spoiled;            /* one of them was given up */
	size_t users;
};

struct kafka_column {
	struct slice label; /* ,"name": */
	enum codec codec;
};

struct kafka_table {
	struct sink base;
	struct arena arena;
	struct kafka_table *next, **link;
	struct kafka_config config;
	bool flink; /* its envelopes are Flink CDC's */
	const char *topic, *id;
	int topic_column; /* or -1 */
	struct key all, key;
	struct kafka_column *columns;
	struct delimited text;
	struct node *headers;
	struct slice opening, key_opening, origin; /* text that is the same in every message */
	struct kafka_outlet *loading;
	bool warned;
};

struct message {
	struct buf key, value, exact;
	struct arena scratch;
	int64_t now_ms;
};

/* One message's worth of a change. */
struct image {
	const struct value *before, *after;
	int64_t time_ms;
	char op; /* Debezium's: c, u, d, or r for a row of a copy */
};

struct producer {
	struct kafka *kafka;
	struct map topics; /* struct outbound */
	size_t unacknowledged, bytes;
	rd_kafka_resp_err_t failure;
	bool transactional, in_transaction;
};

struct outbound {
	rd_kafka_topic_t *handle;
	int partitions;
	uint64_t transaction, number; /* of its last change in the source's log, and within that */
};

/* options.c */
extern const struct option_spec kafka_sink_options[];
struct sink_proto *kafka_sink_configure(
    const struct node *section, const struct settings *settings, struct error *err);
struct sink *kafka_instantiate(
    struct sink_proto *base, const struct table *table, const struct node *rendered, struct error *err);
void kafka_destroy_sink(struct sink *sink);
void kafka_destroy_proto(struct sink_proto *base);
bool topic_is_legal(struct slice name);

/* render.c and debezium.c. A message that needs a value which the log left out is an ERROR_TABLE. */
void render_prepare(struct kafka_table *t, const struct table *table);
bool render_message(struct message *m, const struct kafka_table *t, struct image image, struct error *err);
/* The body that carries an event. An empty value is a tombstone. */
void render_event(struct message *m, const struct kafka_table *t, const char *event);
void render_exact(struct message *m, const char *image, const struct column *column, struct value value);
void debezium_prepare(struct kafka_table *t, const struct table *table, struct buf *text);
bool debezium_render(struct message *m, const struct kafka_table *t, struct image image);
struct slice keep_text(struct kafka_table *t, struct buf *text);
void add_json_text(struct buf *out, const char *text);
void add_number(struct buf *out, int64_t number);

/* producer.c. With an `id` it is transactional, and fences off the producer that had it before. */
struct producer *producer_open(const struct kafka_proto *proto, const char *id, struct error *err);
void producer_close(struct producer *producer);
/* With `fresh`, its partitions are counted again. */
struct outbound *producer_topic(struct producer *producer, const char *name, bool fresh, struct error *err);
/* A slice without a pointer is null. Takes `headers`, which may be NULL. */
bool producer_send(struct producer *producer, struct outbound *topic, int partition, struct slice key,
    struct slice value, rd_kafka_headers_t *headers, struct error *err);
bool producer_flush(struct producer *producer, struct error *err);
bool producer_commit(struct producer *producer, struct error *err);
/* Makes it if it is missing, with the broker's defaults, or else with one compacted partition. */
bool producer_create_topic(struct producer *producer, const char *name, bool for_marks, struct error *err);

/* marks.c */
bool kafka_marks_read(const struct kafka_proto *proto, const char *owner, struct map *marks, struct error *err);
bool kafka_marks_send(struct producer *producer, const struct kafka_proto *proto, const char *owner,
    const struct mark *marks, size_t count, struct error *err);
