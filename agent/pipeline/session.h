/*
 * session: one attempt of a flow, from reading the marks to the first failure. Three tasks work in it:
 *
 *   reader   the source's stream -> the queue                                   (pump.c)
 *   writer   the queue -> the outlets, with their marks                         (groups.c, marks.c, reshape.c)
 *   control  opens the session, then finds tables to copy and copies them       (session.c, survey.c, copy.c)
 *
 * The control task changes the mirror only while the other two are stopped. In a backlog, the writer may hand its
 * groups to the two tasks of a relay (relay.h).
 */
#pragma once

#include "agent/pipeline/pace.h"
#include "agent/pipeline/relay.h"

struct pump {
	struct stream *stream;
	struct task *reader, *writer;
	struct batch *first, *last;                        /* the queue */
	struct batch *held;                                /* one that the reader has not queued yet */
	size_t queued_bytes, writing_bytes, written_bytes; /* the last is of the groups that went as one */
	struct pace pace;
	struct relay relay;
	int64_t taken_ms;  /* when the writer last took a group */
	bool in_backlog;   /* and more was to come then */
	bool read_open;    /* the last batch read broke off inside a transaction */
	bool written_open; /* and so did the last one written */
	bool draining;     /* the reader is to end at the next boundary, and the writer when the queue is empty */
	bool may_relay;    /* when it last looked */
	bool read_all, drained;
	bool exhausted; /* the source's `last` batch is committed */
};

struct session {
	struct flow *flow;
	struct source *source;
	struct outlets outlets;
	struct mirror mirror;
	struct desk desk;
	struct pump pump;
	struct position position; /* up to which the writer has come */
	/*
	 * Counts the changes of the catalog. Marks of one generation agree on every table's definition, so the
	 * stream can start at the oldest of them.
	 */
	int64_t generation;
	bool has_marks;
	struct map loads;                  /* path -> struct saved_load, of copies that could be resumed */
	const struct position *copy_since; /* of the running copy; the source keeps its log from here too */
	struct listing listing;            /* from the last survey */
	bool survey_due, measuring;

	struct task *control;
	struct condition changed; /* anything above */
	bool failed, finished;
	struct error error;
};

/* session.c */
struct session *session_new(struct flow *flow);
void session_free(struct session *session);
/* Adds the outlets that the state store remembers. */
void session_recall_outlets(struct session *session);
/* Renders the sinks for every listed table, to learn where marks may lie. Fails with the first fault of the job. */
bool session_find_outlets(struct session *session, struct error *fault);
/* Lists the tables, and reads the marks into the mirror. Without `claim`, it changes nothing anywhere. */
bool session_open(struct session *session, bool claim, struct error *err);
/* Runs to the end of a bounded source, a stop or a failure. */
bool session_run(struct session *session, struct error *err);
/* Keeps the first failure, which ends the session. */
void session_fail(struct session *session, const struct error *err);
/*
 * Turns the failure of one table into a fresh start without it, unless that would lose history. `err` is
 * changed to say which. Returns false.
 */
bool session_isolate(struct session *session, struct feed *feed, struct error *err);
/* The same, for whomever the stream's desk blames. */
bool session_isolate_culprit(struct session *session, struct error *err);
/* Waits until the writer has passed `goal`, or the source has no more. */
bool session_reach(struct session *session, const struct position *goal, struct error *err);
/* Waits for a change, and now and then measures the lag. For the control task. */
bool session_idle(struct session *session, int timeout_ms, struct error *err);

/* pump.c */
bool pump_start(struct session *session, struct error *err);
/* Ends the reading at a boundary between transactions, or with `abandon` at once, and commits what is whole. */
bool pump_drain(struct session *session, bool abandon, struct error *err);
void pump_abort(struct session *session);

/* groups.c */
/* The writer's task. */
void groups_write(void *arg);
bool groups_queue_is_full(const struct session *session);

/* restore.c */
bool restore_marks(struct session *session, bool claim, struct error *err);
/* Opens the outlets that tables have led to since. */
bool restore_new_outlets(struct session *session, struct error *err);
/* Adds to `tables`, by path, the definitions of those that stream by the marks of the remembered outlets. */
bool restore_peek_tables(struct session *session, struct map *tables, struct error *err);

/* listing.c */
/* Before the marks are restored. */
bool listing_first(struct session *session, bool trusts_marks, struct error *err);
/* With `with_counters`, every `next_count` is the source's. */
bool listing_renew(struct session *session, bool with_counters, struct error *err);
/* Brings the assumed tables up to date. Returns false if one no longer streams, and so must be described. */
bool listing_follow_stream(struct session *session);

/* marks.c */
enum { MARKS_VERSION = 1 };
enum commit_urge {
	COMMIT_DUE,     /* the outlets whose time has come */
	COMMIT_WRITTEN, /* and all that hold uncommitted changes or records */
	COMMIT_ALL,     /* and all whose mark is behind */
};
bool marks_commit(struct session *session, enum commit_urge urge, struct error *err);
/* Commits what `desk` has written to the only outlet that takes changes, with `position` for its mark. */
bool marks_commit_at(struct session *session, struct desk *desk, struct outlet *outlet,
    const struct position *position, struct error *err);
/* Has the outlet more to commit than a new position? */
bool marks_have_news(struct session *session, const struct outlet *outlet);
/* Has the sinks take the mirror's pending steps, and moves every mark to `end` and a new generation. */
bool marks_commit_steps(struct session *session, const struct position *end, struct error *err);
/* Claims the marks of a session that is not running, and sets them all to `to`. */
bool marks_move(struct session *session, const struct position *to, struct error *err);
/* Milliseconds until COMMIT_DUE has something to do, or FOREVER. */
int marks_next_due(struct session *session);
bool marks_load(struct session *session, struct outlet *outlet, bool claim, struct map *marks, struct error *err);
bool marks_store(
    struct session *session, struct outlet *outlet, const struct mark *marks, size_t count, struct error *err);
/* Of what the transforms do to the rows on their way to this outlet. */
const char *marks_recipe(struct arena *arena, const struct flow *flow, const struct outlet *outlet);
const char *marks_record_id(struct arena *arena, const char *kind, const char *name);
const char *marks_target_id(struct arena *arena, const struct target *target);

/* reshape.c */
bool reshape_apply(struct session *session, const struct batch *batch, struct error *err);

/* survey.c */
bool survey_run(struct session *session, struct error *err);

/* copy.c */
bool copy_tables(struct session *session, const struct tables *wanted, struct error *err);
