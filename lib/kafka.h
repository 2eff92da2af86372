/* kafka: a librdkafka client, joined to the loop. One task at a time uses a client. */
#pragma once

#include "lib/option.h"
#include "lib/task.h"

#include <librdkafka/rdkafka.h>

enum { KAFKA_REQUEST_MS = 4000 };

/* Properties as librdkafka names them: an object of strings. A later one replaces an earlier. */
struct node *kafka_settings_new(struct arena *arena, const char *servers);
/*
 * Adds the members of `java` whose keys start with `prefix`, which are settings of the Java client. Faults are
 * ERROR_JOB, and never show a value.
 */
bool kafka_settings_add(
    struct node *settings, const struct node *java, const char *prefix, struct arena *arena, struct error *err);

bool kafka_settings_apply(const struct node *settings, rd_kafka_conf_t *conf, struct error *err);

struct kafka {
	rd_kafka_t *handle;
	rd_kafka_queue_t *queue; /* all of its events */
	int wake[2];
	const char *servers;
	bool takes_turns;            /* with other agents, so that being fenced off is no fault */
	char trouble[300];           /* the last thing that it complained of */
	rd_kafka_resp_err_t refusal; /* of the login */
};

/*
 * No I/O with a broker. `presets` and `fixed` are names and values in turn, ending with NULL: the first give way
 * to `settings`, and the second do not.
 */
struct kafka *kafka_open(rd_kafka_type_t type, const struct node *settings, const char *const *presets,
    const char *const *fixed, struct error *err);
/* Drops what was not sent. Works in a cancelled task. NULL is allowed. */
void kafka_close(struct kafka *kafka);

/* The next event that is no complaint, or NULL. Does not wait. */
rd_kafka_event_t *kafka_next_event(struct kafka *kafka);
/* Waits for an event, once the queue has been found empty. Fails if the client cannot go on. */
bool kafka_wait(struct kafka *kafka, int timeout_ms, struct error *err);
/* Returns false, with the class that `code` deserves. */
bool kafka_fail(struct kafka *kafka, rd_kafka_resp_err_t code, const char *doing, struct error *err);

/* Of one topic, or of all. Free it with rd_kafka_metadata_destroy(). */
const rd_kafka_metadata_t *kafka_describe(struct kafka *kafka, const char *topic, struct error *err);
/* The first offset that a partition holds, and the one after its last. */
bool kafka_bounds(struct kafka *kafka, const char *topic, int partition, int64_t bounds[2], struct error *err);
