/*
 * resume: a load that outlives its session.
 *
 * Each part's commit carries a record that says so. A later copy reads only the parts that are missing, from a
 * new snapshot, and so holds rows of different ages. It then replays the log from before the first snapshot as
 * upserts, which makes every row as new as the last one. Where a change cannot be repeated that way, the table
 * starts over. The records lie among the marks:
 *
 *   load:HASH   a table's definition, the position to replay from, its ranges, and how far its load has come
 *   part:HASH   the number of rows of one finished range
 */
#pragma once

#include "agent/pipeline/copy.h"

struct saved_load {
	struct arena arena;
	struct outlet *outlet;
	const char *path;
	const char *digest; /* of the table's definition and its target */
	const char *note;   /* the sink's */
	struct position since;
	enum load_stage stage;
	struct names ranges, missing; /* both are empty for a table that was loaded in one piece */
	int64_t rows;                 /* of the ranges that are not missing */
	bool is_resumed;
};

static inline bool feed_is_resumed(const struct feed *feed)
{
	return feed != NULL && feed->streaming && feed->load != NULL && feed->load->is_resumed;
}

/* resume.c. Adds the outlet's records to `session->loads`. */
void resume_restore(struct session *session, struct outlet *outlet, const struct map *records);
/* Deletes the records of all loads but those of the tables in `kept`, which may be NULL. */
bool resume_forget(struct session *session, const struct map *kept, struct error *err);
void saved_load_free(void *arg);

/* Has the feed go on with its saved load. It fails with ERROR_AGAIN if the table or its target has changed. */
bool resume_adopt(struct copy *copy, struct feed *feed, struct error *err);
/* Commits what the desk holds of the feed, and records that its load has begun or reached `stage`. */
bool resume_commit_stage(
    struct copy *copy, struct desk *desk, struct feed *feed, enum load_stage stage, struct error *err);
bool resume_commit_part(struct desk *desk, struct feed *feed, const char *range, int64_t rows, struct error *err);

/* replay.c. Brings the resumed tables to one position, which it leaves in `copy->replayed`. */
bool resume_replay(struct copy *copy, struct error *err);
