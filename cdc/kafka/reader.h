/*
 * reader: the inside of the Kafka source. Topics fall into a fixed number of shares by the hash of their names. A
 * share is a source of its own, with its own marks, and one agent reads all the partitions of its topics.
 */
#pragma once

#include "cdc/kafka/connect.h"
#include "cdc/kafka/kafka.h"
#include "cdc/kafka/protocol.h"
#include "lib/kafka.h"

struct reader_config {
	const char *servers, *topics, *group;
	const struct node *java, *schema;
	bool is_pattern;
	int64_t shares;
	int format, start, on_error, replaced;
};
enum { REPLACED_FAILS, REPLACED_IS_RENAME, REPLACED_IS_NEW };

struct topics {
	struct source base;
	struct arena arena;
	struct reader_config config;
	struct node *properties;
	struct regex *pattern;
	struct names names;
	struct table *declared; /* by the option `schema` */

	struct task *member;
	struct kafka *group;
	uint64_t subscribed;
	int64_t looked_ms;    /* when the last look at the group that succeeded began */
	struct error trouble; /* of the last look, if `troubled` */
	bool troubled;
	struct condition looked;
};

struct topic {
	const char *name;
	int partitions;
	bool has_table; /* describe() found one in it */
};

struct share {
	struct source base;
	struct topics *whole;
	size_t number;
	bool mine;
	uint64_t layout,
	    session_layout; /* hashes of its topics, now and when the session began; 0 if it has none */
	struct arena arena;
	VEC(struct topic) topics; /* as of describe() */
};

/* Where a change lies in the log of the database that it came from. */
struct origin {
	int64_t log, major, minor, time_ms;
	int64_t ties; /* how many messages lay just there; 0 if each has a place of its own */
};

struct envelope {
	enum { OP_NONE, OP_INSERT, OP_UPDATE, OP_DELETE, OP_TRUNCATE, OP_EVENT } op;
	const char *database, *schema, *name, *path;
	const struct node *before, *after; /* a row, or for Canal a list of rows */
	const struct node *event, *exact;
	struct slice connect_schema;
	struct origin origin; /* `major` is 0 if it is unknown */
	bool of_copy, of_snapshot, from_postgres;
	int64_t time_ms;
};

struct partition {
	const struct topic *topic;
	int number;
	const char *label; /* topic:number */
	int64_t next, limit;
	struct origin last;
	int64_t ties_to_skip;
	rd_kafka_queue_t *queue;
	rd_kafka_message_t *head;
	bool at_event; /* `head` is one, and waits for the topic's other partitions */
	int64_t event_id, event_reach;
};

struct known_table {
	struct table *table;
	char *topic;
	int64_t event_id; /* of the last one applied */
	bool copying;
	uint64_t schema_hash;
	enum codec *codecs;
};

struct kafka_stream {
	struct stream base;
	struct share *share;
	const struct reader_config *config;
	struct kafka *kafka;
	struct arena arena, scratch;
	VEC(struct partition) partitions; /* those of one topic lie together, in order */
	struct map tables;                /* path -> struct known_table */
	size_t turn;
	int64_t time_ms;
};

/* The `source_note` of a table that an event or the job has defined, whose messages' own schemas do not count. */
#define DECLARED "declared"

/* source.c. Returns the share of a topic, or -1 if the job does not read it. */
int share_of(const struct topics *whole, const char *topic);

/* group.c */
bool group_await_share(struct source *source, bool *waiting, struct error *err);
void group_leave(struct topics *whole);

/* cursor.c. The text of a position is "TOPIC:PARTITION:NEXT_OFFSET,...", and its note holds the rest. */
bool cursor_contains(const struct position *outer, const struct position *inner);
void cursor_save(const struct kafka_stream *stream, struct position *position);
bool cursor_load(
    struct kafka_stream *stream, const struct position *position, const struct tables *tables, struct error *err);
/* Sets each partition's `limit`. `until` may be NULL. */
void cursor_limit(struct kafka_stream *stream, const struct position *until);
/* Is it a producer's repeat? If not, cursor_pass() follows once it has been taken. */
bool cursor_repeats(struct partition *partition, const struct envelope *envelope);
void cursor_pass(struct partition *partition, const struct envelope *envelope);

/* stream.c. A new stream stands at the start of every partition, and has fetched nothing. */
struct kafka_stream *kafka_stream_new(struct share *share, struct error *err);
void kafka_stream_start(struct kafka_stream *stream);
/* Lists a table from each topic that has one. */
bool kafka_stream_peek(struct kafka_stream *stream, struct listing *listing, struct error *err);
void kafka_stream_close(struct stream *base);

/* envelope.c. All that it gives lives in `arena`, or in the message. */
bool envelope_read(struct envelope *envelope, const rd_kafka_message_t *message, const struct topics *whole,
    struct arena *arena, struct error *err);

/* infer.c. From the schema in one of Debezium's messages. `old` may be NULL, and is the result if nothing changed.
 */
struct table *infer_table(const struct envelope *envelope, struct slice key, const struct table *old, bool spread,
    int replaced, enum codec **codecs, struct error *err);

/* translate.c */
enum verdict {
	VERDICT_FAILED, /* zero, as error_set() gives */
	VERDICT_TAKEN,
	VERDICT_LATER, /* the batch must end, and the next starts with the same message */
};
enum verdict translate(struct kafka_stream *stream, const struct partition *partition,
    const struct envelope *envelope, struct batch *batch, struct error *err);
/* The table of a message, as if it were the first. A new reference. */
struct table *translate_table(const struct kafka_stream *stream, const struct partition *partition,
    const struct envelope *envelope, struct error *err);
/* Takes a reference of its own. */
struct known_table *known_set(struct kafka_stream *stream, const struct table *table, const char *topic);
void known_free(void *arg);
