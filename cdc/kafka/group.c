/*
 * The agents of a job are the members of a consumer group. Kafka's assignments would split a topic, so they go
 * unused: each agent ranks itself among the members, and takes every n-th share that has topics. Two may briefly
 * disagree, and then the marks let only one of them commit.
 */
#include "cdc/kafka/reader.h"
#include "lib/log.h"

enum { LOOK_MS = 500, LEAVE_MS = 150, MOST_SHARES = 64 };

struct roll {
	rd_kafka_t *handle;
	const char *group;
	rd_kafka_resp_err_t code;
	int members, rank; /* -1 for one who is no member */
};

static void call_roll(void *arg)
{
	struct roll *roll = arg;
	const struct rd_kafka_group_list *list = NULL;
	char *self = rd_kafka_memberid(roll->handle);
	bool listed = false;
	int before = 0;
	roll->code = rd_kafka_list_groups(roll->handle, roll->group, &list, KAFKA_REQUEST_MS / 2);
	for (int i = 0; list != NULL && i < list->group_cnt && roll->members == 0; i++) {
		roll->members = list->groups[i].member_cnt;
		for (int member = 0; self != NULL && member < roll->members; member++) {
			int order = strcmp(list->groups[i].members[member].member_id, self);
			listed |= order == 0;
			before += order < 0;
		}
	}
	roll->rank = listed ? before : -1;
	roll->code = roll->members ? 0 : roll->code;
	if (list != NULL)
		rd_kafka_group_list_destroy(list);
	rd_kafka_mem_free(roll->handle, self);
}

/* A member must answer each rebalance, if only to take nothing. */
static bool serve(struct kafka *kafka, int ms, struct error *err)
{
	for (int64_t until = clock_ms() + ms, left = ms; left > 0; left = until - clock_ms()) {
		for (rd_kafka_event_t *event; (event = kafka_next_event(kafka)) != NULL;
		     rd_kafka_event_destroy(event))
			if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_REBALANCE)
				rd_kafka_assign(kafka->handle, NULL);
		if (!kafka_wait(kafka, (int)left, err))
			return false;
	}
	return true;
}

/* To be a member it is enough to subscribe to one topic. */
static bool survey_topics(struct topics *whole, uint64_t *layouts, struct error *err)
{
	const rd_kafka_metadata_t *metadata = kafka_describe(whole->group, NULL, err);
	const char *first = NULL;
	if (metadata == NULL)
		return false;
	for (const rd_kafka_metadata_topic_t *topic = metadata->topics;
	     topic < metadata->topics + metadata->topic_cnt; topic++) {
		int share = share_of(whole, topic->topic);
		if (share < 0)
			continue;
		layouts[share] += hash_bytes(topic->topic, strlen(topic->topic), (uint64_t)topic->partition_cnt);
		first = first && strcmp(first, topic->topic) < 0 ? first : topic->topic;
	}
	if (first != NULL && whole->subscribed != hash_bytes(first, strlen(first), 0)) {
		rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
		rd_kafka_topic_partition_list_add(list, first, RD_KAFKA_PARTITION_UA);
		rd_kafka_subscribe(whole->group->handle, list);
		rd_kafka_topic_partition_list_destroy(list);
		whole->subscribed = hash_bytes(first, strlen(first), 0);
	}
	rd_kafka_metadata_destroy(metadata);
	return true;
}

static bool look(struct topics *whole, struct error *err)
{
	uint64_t layouts[MOST_SHARES] = { 0 };
	int64_t began = clock_ms();
	struct roll roll = { whole->group->handle, .group = whole->config.group };
	if (!survey_topics(whole, layouts, err) || !task_offload(call_roll, NULL, &roll, err))
		return false;
	if (roll.code)
		return kafka_fail(whole->group, roll.code, "list the consumer group", err);
	int filled = 0;
	VEC_FOREACH (item, &whole->base.shares) {
		struct share *share = container_of(*item, struct share, base);
		bool mine = layouts[share->number] != 0 && roll.rank >= 0 && filled++ % roll.members == roll.rank;
		if (mine != share->mine)
			log_info("share %s share=%zu agents=%d", mine ? "taken" : "given up", share->number,
			    roll.members);
		share->mine = mine;
		share->layout = layouts[share->number];
	}
	whole->looked_ms = began;
	return true;
}

static bool join(struct topics *whole, struct error *err)
{
	static const char *const presets[] = { "session.timeout.ms", "10000", "heartbeat.interval.ms", "1000",
		NULL };
	const char *const fixed[] = { "group.id", whole->config.group, "enable.auto.commit", "false",
		"partition.assignment.strategy", "range", NULL };
	whole->subscribed = 0;
	return (whole->group = kafka_open(RD_KAFKA_CONSUMER, whole->properties, presets, fixed, err)) != NULL;
}

static void be_member(void *arg)
{
	struct topics *whole = arg;
	for (struct error err;;) {
		bool ok = (whole->group != NULL || join(whole, &err)) && look(whole, &err);
		whole->troubled = !ok;
		if (!ok)
			whole->trouble = err;
		condition_signal(&whole->looked);
		if (ok && serve(whole->group, LOOK_MS, &err))
			continue;
		if (err.class == ERROR_CANCELLED)
			return;
		kafka_close(whole->group);
		whole->group = NULL;
		if (!task_sleep(LOOK_MS, &err))
			return;
	}
}

/* An agent that was paused must not go by what it knew before, so only a look that starts later counts. */
bool group_await_share(struct source *source, bool *waiting, struct error *err)
{
	struct share *share = container_of(source, struct share, base);
	struct topics *whole = share->whole;
	if (whole->member == NULL)
		whole->member = task_start(be_member, whole);
	for (int64_t asked_ms = clock_ms(); whole->looked_ms < asked_ms || !share->mine;) {
		if (!condition_wait(&whole->looked, FOREVER, err))
			return false;
		bool reports = whole->troubled && share->number == 0; /* one report is enough */
		*waiting = !share->mine && !reports;
		if (reports) {
			*err = whole->trouble;
			return false;
		}
	}
	share->session_layout = share->layout;
	return true;
}

/* Saying so spares the others the wait for the session to time out. */
void group_leave(struct topics *whole)
{
	struct error ignored;
	task_stop(&whole->member);
	if (whole->group != NULL && whole->subscribed != 0) {
		rd_kafka_unsubscribe(whole->group->handle);
		serve(whole->group, LEAVE_MS, &ignored);
	}
	kafka_close(whole->group);
}
