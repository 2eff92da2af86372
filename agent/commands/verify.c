/* st-agent verify */
#include "agent/commands/command.h"

#include "agent/verify/compare.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_ROUNDS = 3 };

struct verification {
	struct map chosen; /* the operator's name of a table -> its flow */
	struct map wrong;  /* the same, for those that differ */
	size_t equal, unchecked;
	size_t blocked; /* by a cause that no copy mends */
};

static void blame(struct verification *verification, struct flow *flow, const char *path)
{
	char *name = flow_name_of(flow, path);
	map_put(&verification->wrong, name, flow);
	free(name);
}

/* A target that several tables feed is compared with all of them. */
static void add_with_fellows(const struct feed *feed, struct map *paths)
{
	VEC_FOREACH (lane, &feed->lanes)
		MAP_FOREACH (it, &lane->target->feeders)
			if (lane->target->sink->proto->ops->scan != NULL && ((struct feed *)it.value)->streaming)
				map_put(paths, it.key, paths);
}

static void admit_table(struct verification *verification, struct session *session,
    const struct listed_table *listed, struct map *paths)
{
	const char *path = listed->table->path;
	const struct feed *live = map_get(&session->mirror.feeds, path);
	struct error err;
	if (live != NULL && live->streaming) {
		add_with_fellows(live, paths);
		if (map_get(paths, path) == NULL && ++verification->unchecked)
			printf("%s: not compared, as its sink cannot be read back\n", path);
		return;
	}
	struct feed *trial = feed_new(&session->mirror, listed->table, &err);
	if (trial == NULL || trial->lanes.count > 0) {
		const struct error *problem = trial ? listed->problem : &err;
		printf("%s: not mirrored: %s\n", path,
		    problem ? problem->message : "it is blocked, or has not been copied yet");
		if (problem != NULL)
			verification->blocked++;
		else
			blame(verification, session->flow, path);
	}
	feed_free(trial);
}

static void admit_chosen(struct verification *verification, struct session *session, struct map *paths)
{
	VEC_FOREACH (listed, &session->listing) {
		char *name = flow_name_of(session->flow, listed->table->path);
		if (map_get(&verification->chosen, name) != NULL)
			admit_table(verification, session, listed, paths);
		free(name);
	}
}

static void print_verdict(struct verification *verification, struct flow *flow, struct verdict *verdict)
{
	int64_t differences = verdict_differences(verdict);
	bool wrong = differences > 0 || verdict->trouble != NULL;
	const char *separator = "";
	MAP_FOREACH (it, &verdict->tables) {
		printf("%s%s", separator, it.key);
		separator = ", ";
		if (wrong)
			blame(verification, flow, it.key);
	}
	verification->equal += wrong ? 0 : map_count(&verdict->tables);
	printf(" -> %s: ", verdict->target);
	if (verdict->trouble != NULL) {
		printf("could not be compared: %s\n", verdict->trouble);
		return;
	}
	if (differences == 0)
		printf("equal, %" PRId64 " rows", verdict->rows);
	else
		printf("%" PRId64 " differ, %" PRId64 " lacking and %" PRId64 " extra, of %" PRId64 " rows",
		    verdict->different, verdict->lacking, verdict->extra, verdict->rows);
	if (verdict->kept > 0)
		printf("; %" PRId64 " more are kept on purpose", verdict->kept);
	if (verdict->changing > 0)
		printf("; %" PRId64 " changed meanwhile, and were not judged", verdict->changing);
	printf("\n%s", buf_string(&verdict->keys));
	if (differences > VERDICT_KEYS_SHOWN)
		printf("  and %" PRId64 " more\n", differences - VERDICT_KEYS_SHOWN);
}

/* What differs in a disturbed table may be a false alarm, so it is compared again. */
static void choose_repeats(const struct map *verdicts, struct map *paths)
{
	map_free(paths, NULL);
	MAP_FOREACH (it, verdicts) {
		const struct verdict *verdict = it.value;
		if (verdict->disturbed && (verdict->trouble != NULL || verdict_differences(verdict) > 0))
			MAP_FOREACH (table, &verdict->tables)
				map_put(paths, table.key, paths);
	}
}

static bool verify_flow(struct verification *verification, struct flow *flow, struct error *err)
{
	struct map paths = { 0 }, verdicts = { 0 };
	bool ok = true;
	for (int round = 0; ok && round < MOST_ROUNDS && (round == 0 || map_count(&paths) > 0); round++) {
		struct session *session = session_new(flow);
		ok = session_open(session, false, err);
		if (ok && round == 0)
			admit_chosen(verification, session, &paths);
		ok = ok && (map_count(&paths) == 0 || compare_tables(session, &paths, &verdicts, err));
		session_free(session);
		choose_repeats(&verdicts, &paths);
	}
	MAP_FOREACH (it, &verdicts)
		if (ok)
			print_verdict(verification, flow, it.value);
	map_free(&verdicts, verdict_free);
	map_free(&paths, NULL);
	return ok;
}

static enum exit_status conclude(
    const struct invocation *invocation, struct flows *flows, struct verification *verification)
{
	struct error err;
	size_t wrong = map_count(&verification->wrong) + verification->blocked;
	printf("%zu equal, %zu not\n", verification->equal, wrong);
	if (wrong == 0 && verification->equal == 0 && verification->unchecked > 0) {
		error_set(&err, ERROR_PERMANENT, "no table could be compared");
		return command_fail(&err);
	}
	if (wrong == 0 || !invocation->repair)
		return wrong ? EXIT_DIFFERENT : EXIT_DONE;
	fflush(stdout);
	if (!resync_tables(flows, &verification->wrong, &err))
		return command_fail(&err);
	MAP_FOREACH (it, &verification->wrong)
		printf("%s: repaired\n", it.key);
	if (verification->blocked == 0)
		return EXIT_DONE;
	fflush(stdout);
	error_set(&err, ERROR_PERMANENT, "a copy cannot repair the tables that are not mirrored");
	error_hint(&err, "\"st-agent check\" gives the cure for each.");
	return command_fail(&err);
}

static enum exit_status verify_job(const struct invocation *invocation, struct flows *flows)
{
	struct verification verification = { 0 };
	struct error err;
	bool ok = command_require_database(flows, &err) &&
	    state_read(flows->state, "places", &flows->places, &err) &&
	    command_choose_tables(invocation, flows, &verification.chosen, &err);
	VEC_FOREACH (flow, &flows->all)
		ok = ok && (!flow_has_log(*flow) || verify_flow(&verification, *flow, &err));
	enum exit_status status = ok ? conclude(invocation, flows, &verification) : command_fail(&err);
	map_free(&verification.chosen, NULL);
	map_free(&verification.wrong, NULL);
	return status;
}

static enum exit_status verify(const struct invocation *invocation)
{
	return command_with_flows(invocation, verify_job);
}

const struct command verify_command = { "verify", 1, SIZE_MAX, "r", "JOB [TABLE...] [--repair]",
	"compare source and target row by row; with --repair, copy again the tables that differ", verify };
