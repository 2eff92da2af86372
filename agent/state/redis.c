/* The state in Redis: the hash HASH of the job NAME is the key st-agent:NAME:HASH. */
#include "agent/state/state.h"

#include "lib/redis.h"

#define PREFIX "st-agent:"
#define OFFSETS ":offsets"

struct redis_state {
	struct state state;
	struct arena arena;
	struct redis_address address;
	struct redis *redis;
};

static struct redis *connection(struct state *state, struct error *err)
{
	struct redis_state *store = container_of(state, struct redis_state, state);
	if (store->redis == NULL)
		store->redis = redis_connect(&store->address, err);
	return store->redis;
}

static bool read_hash(struct state *state, const char *hash, struct map *fields, struct error *err)
{
	struct redis *redis = connection(state, err);
	if (redis == NULL)
		return false;
	char *key = xprintf(PREFIX "%s:%s", state->job, hash);
	REDIS_QUEUE(redis, SLICE("HGETALL"), slice_of(key));
	free(key);
	const redisReply *reply = redis_run(redis, err);
	for (size_t i = 0; reply != NULL && i + 1 < reply->elements; i += 2)
		free(map_put(fields, reply->element[i]->str, xstrdup(reply->element[i + 1]->str)));
	return reply != NULL;
}

static bool write_hash(struct state *state, const char *hash, const struct mark *fields, size_t count,
    unsigned flags, struct error *err)
{
	struct redis *redis = connection(state, err);
	if (redis == NULL)
		return false;
	char *key = xprintf(PREFIX "%s:%s", state->job, hash);
	REDIS_QUEUE(redis, SLICE("MULTI"));
	if (flags & STATE_REPLACE)
		REDIS_QUEUE(redis, SLICE("DEL"), slice_of(key));
	for (const struct mark *field = fields; field < fields + count; field++) {
		if (field->value != NULL)
			REDIS_QUEUE(
			    redis, SLICE("HSET"), slice_of(key), slice_of(field->key), slice_of(field->value));
		else
			REDIS_QUEUE(redis, SLICE("HDEL"), slice_of(key), slice_of(field->key));
	}
	REDIS_QUEUE(redis, SLICE("EXEC"));
	free(key);
	return redis_run(redis, err) != NULL;
}

static bool list_jobs(struct state *state, struct map *jobs, struct error *err)
{
	struct redis *redis = connection(state, err);
	const redisReply *reply = NULL;
	while (redis != NULL && (reply == NULL || strcmp(reply->element[0]->str, "0") != 0)) {
		REDIS_QUEUE(redis, SLICE("SCAN"), slice_of(reply ? reply->element[0]->str : "0"), SLICE("MATCH"),
		    SLICE(PREFIX "*" OFFSETS), SLICE("COUNT"), SLICE("1000"));
		if ((reply = redis_run(redis, err)) == NULL)
			return false;
		for (size_t i = 0; i < reply->element[1]->elements; i++) {
			const redisReply *key = reply->element[1]->element[i];
			char *name =
			    xprintf("%.*s", (int)(key->len - strlen(PREFIX OFFSETS)), key->str + strlen(PREFIX));
			map_put(jobs, name, jobs);
			free(name);
		}
	}
	return redis != NULL;
}

static void disconnect(struct state *state)
{
	struct redis_state *store = container_of(state, struct redis_state, state);
	redis_close(store->redis);
	store->redis = NULL;
}

static void destroy(struct state *state)
{
	struct redis_state *store = container_of(state, struct redis_state, state);
	arena_free(&store->arena);
	free(store);
}

struct state *state_in_redis(const char *url, struct error *err)
{
	static const struct state_ops ops = { read_hash, write_hash, list_jobs, disconnect, destroy };
	struct redis_state *store = NEW(struct redis_state);
	store->state.ops = &ops;
	if (redis_address_parse(&store->address, url, &store->arena, err))
		return &store->state;
	destroy(&store->state);
	return NULL;
}
