/*
 * sink: where changes go. To add one, fill in a `struct sink_ops` and list it in sinks/sinks.c.
 *
 * A section of the job file gives a prototype. Each version of each table gets an instance, a `struct sink`,
 * made from that section with its placeholders rendered. Instances that name the same place share a
 * destination: one connection, one ordered writer, one transaction at a time.
 *
 * A stream goes:  open, load_marks, then any number of { reshape | write... } commit.
 * A copy goes:    on destinations of its own, load_begin, write..., load_end, commit; then write..., commit
 *                 while it catches up; and last, on the stream's destination, a RESHAPE_LOADED and its commit.
 *
 * Calls on a destination may wait. After any failure the agent closes it, and what was not committed must
 * vanish; a sink that cannot promise that must be safe to repeat. An ERROR_TABLE, with `culprit` set, blocks
 * that table while the others go on.
 *
 * The least sink has configure, instantiate, open, write, close and the two destroys. The other calls may be
 * NULL, and the state store then keeps its marks.
 */
#pragma once

#include "cdc/batch.h"
#include "cdc/settings.h"
#include "lib/map.h"

struct sink_proto {
	const struct sink_ops *ops;
	int term; /* grows when the agent stands down. Claims of an earlier term do not bind it. */
};

struct sink {
	/* Set by instantiate, and owned by the instance. */
	const char *place;  /* which destination it is written through; with no password in it */
	const char *target; /* its name there, for people. Two instances with one target write to one table. */
	bool fixed_target;  /* the job names this target whatever the table, so tables share it on purpose */

	/* Set by the agent, after instantiate. */
	struct sink_proto *proto;
	const struct table *table;
	bool inexact; /* the target need not equal the source, so treat every change as CHANGE_UNSURE */
	bool idle;    /* nothing streams to it for now, and its target may not be as `table` says, or be missing */
	/*
	 * From malloc(): what the sink must remember about the target. The sink may replace it in load_begin,
	 * load_end and reshape; the agent stores it with the marks, hands it on from a version to the next, and
	 * frees it. It is NULL as long as the job does not own the target.
	 */
	char *note;

	/*
	 * load_begin may set this to the version of its server, if that is of the table's own engine and will hold
	 * each value as it is. Until load_end, a write may then be of this instance's CHANGE_PACKED rows alone.
	 */
	int packed_version;

	const struct key *row_key; /* see find_row_key */
	uint64_t row_key_serial;   /* the agent's */
};

struct destination {
	const struct sink_ops *ops;
	struct sink *culprit; /* of the last ERROR_TABLE */
	bool lost; /* with an ERROR_AGAIN: the target of `culprit` cannot go on, and must be copied again */

	/*
	 * For a sink that works faster on several writes at once. If it sets `can_defer`, the agent may set
	 * `defers` for a write that others will follow before the commit, and the sink may then put its work off.
	 * The target idles meanwhile, so the agent does that only if it proves slow, or a change is read in less
	 * time than this.
	 */
	bool can_defer, defers;
	int deferral_saves_ns; /* for each change, as far as the sink can tell */

	/*
	 * If the sink sets `can_relay`, the agent may open a second destination for the stream, with `is_second`
	 * set. That commits marks under the first one's claim, and a later claim must end it too. The two write at
	 * once, though never the same rows, and commit in turn.
	 */
	bool can_relay, is_second;
};

enum reshape_kind {
	/* `new` starts with no rows. Make its target, or apply the save modes to one that exists. */
	RESHAPE_CREATE,
	/* `old` becomes `new` as under TABLE_ALTERED. Its `target` may differ, but never its `place`. */
	RESHAPE_ALTER,
	/* The source table of `old` is gone. The target is kept, unless the job says otherwise. */
	RESHAPE_DROP,
	/* The job owns the target of `old` but no longer writes it, and needs its name. Keep its rows elsewhere. */
	RESHAPE_ASIDE,
	/* A copy is whole. What was loaded for `new` becomes its target, in place of the rows of `old`, if any. */
	RESHAPE_LOADED,
};

struct reshape {
	enum reshape_kind kind;
	struct sink *old, *new;
};

enum load_flag {
	LOAD_SHARED = 1, /* several destinations will write the rows, after this one has committed */
	LOAD_ADDS = 2,   /* other tables feed the target too: in the end, add the rows to what it holds */
};

/* How far an interrupted load had come. These are stored with the marks. */
enum load_stage {
	LOAD_FILLING,
	LOAD_KEYED, /* it was resumed before, and load_end has been called once */
	LOAD_ENDED,
};

/* A row of the marks: text that only the agent reads. */
struct mark {
	const char *key;   /* at most 64 ASCII characters */
	const char *value; /* NULL deletes the row */
};

struct sink_ops {
	const char *name; /* SeaTunnel's plugin_name, and Flink CDC's sink.type, in any letter case */
	const struct option_spec *options;
	const char *const *unrendered; /* options that keep their placeholders; NULL, or ends with NULL */
	bool keeps_history;            /* it records changes, not state, so a copy cannot mend it */
	bool one_writer;               /* a copy gains nothing from several destinations at once */
	bool copies_renamed;           /* a target cannot follow its table to a new name, so that is copied */
	bool marks_await_claim;        /* without a claim, load_marks may have to wait out a dead agent's commit */
	bool uses_partition_keys, uses_table_options; /* those of a table reach the target that it creates */

	/* No I/O, here and in instantiate. `section` outlives the prototype. Refuse what no table could mend. */
	struct sink_proto *(*configure)(
	    const struct node *section, const struct settings *settings, struct error *err);
	/* `rendered` lasts only for the call, and `table` as long as the instance. */
	struct sink *(*instantiate)(
	    struct sink_proto *proto, const struct table *table, const struct node *rendered, struct error *err);
	void (*destroy_sink)(struct sink *sink);
	void (*destroy_proto)(struct sink_proto *proto);

	/*
	 * `owner` (at most 64 ASCII characters) tells these marks from those of other jobs, sources and sinks.
	 * Opening makes nothing: a missing database or folder waits for the first write.
	 */
	struct destination *(*open)(
	    struct sink_proto *proto, const char *place, const char *owner, struct error *err);
	/* Works in a cancelled task. */
	void (*close)(struct destination *dest);

	/* For a sink with load_marks that, under some options, leaves its marks to the state store. */
	bool (*holds_marks)(const struct sink_proto *proto);
	/*
	 * Adds the owner's marks to `marks`, as text from malloc(). With `claim`, it waits out any commit in
	 * flight and takes the marks over: from then on, another agent's commit of marks here must fail.
	 * Under load_resume, a copy's destinations commit marks too, without a claim of their own.
	 */
	bool (*load_marks)(struct destination *dest, bool claim, struct map *marks, struct error *err);
	/* Sets whether another owner of this job, that is with the same text up to a slash, has a mark `key`. */
	bool (*find_fellow_mark)(struct destination *dest, const char *key, bool *found, struct error *err);

	/* In order, for any of the destination's instances. Nothing is borrowed past the call. */
	bool (*write)(struct destination *dest, const struct change *changes, size_t count, struct error *err);
	/*
	 * Under `can_relay`, before each write, so a second destination can join the claim here. Sets `row_key` to
	 * columns such that changes which differ in them give the same result in any order. An empty key keeps all
	 * the instance's changes in order, and NULL keeps them in order with those of other instances too.
	 */
	bool (*find_row_key)(struct destination *dest, struct sink *sink, struct error *err);
	/*
	 * Only right after a commit. The steps happen at once, so that two targets can trade names. It need not be
	 * atomic with the next commit if `ddl_commits` says so: the agent then first commits marks under which
	 * these tables are copied again, and any state that a crash can leave must allow that copy.
	 */
	bool (*reshape)(struct destination *dest, const struct reshape *steps, size_t count, struct error *err);
	bool (*ddl_commits)(const struct destination *dest);
	/* Success means durable: all since the last commit, and these marks with it. */
	bool (*commit)(struct destination *dest, const struct mark *marks, size_t count, struct error *err);
	/* For sinks whose commits are costly, such as files: the least time between two, in milliseconds. */
	int64_t (*commit_interval)(const struct destination *dest);

	/*
	 * From here to its RESHAPE_LOADED, what is written for `sink` is kept out of readers' sight, where the
	 * sink can. Leftovers of an earlier try are dropped. It fails if the result could not be put in place,
	 * as when the target holds rows that the job does not own. Until load_end there are only inserts.
	 * Without load_begin, a copy's rows are written like any others, after a RESHAPE_CREATE.
	 */
	bool (*load_begin)(struct destination *dest, struct sink *sink, unsigned flags, struct error *err);
	bool (*load_end)(struct destination *dest, struct sink *sink, struct error *err);
	/*
	 * In place of load_begin, under LOAD_SHARED: goes on with what an earlier process committed, and left
	 * `note` for. The rows are then of different ages, so load_end comes twice: the first makes the key,
	 * keeping any one of the rows that share it, and the second the rest, once CHANGE_UNSURE changes have made
	 * them agree.
	 */
	bool (*load_resume)(struct destination *dest, struct sink *sink, const char *note, enum load_stage stage,
	    struct error *err);

	/* At the end of --once: brings counters level with the `next_count` of `now`, whose columns go by name. */
	bool (*level)(struct destination *dest, struct sink *sink, const struct table *now, struct error *err);
	/* For `remove`, once the marks are deleted: drops whatever else the sink made for this owner alone. */
	bool (*forget)(struct destination *dest, struct error *err);
	/* Once, when every source has ended and all is committed. */
	bool (*finish)(struct sink_proto *proto, struct error *err);
	/*
	 * For `verify`: the target's rows, as a stream of inserts that ends with a `last` batch, with the columns
	 * of `sink->table` and their values in its types' forms. as_held() gives what the target makes of a value
	 * where that is another value, such as NULL for a zero date.
	 */
	struct stream *(*scan)(struct destination *dest, struct sink *sink, struct error *err);
	struct value (*as_held)(struct sink *sink, size_t column, struct value value, struct arena *arena);
	/* For `check`: what RESHAPE_CREATE would run, or why it would fail. Changes nothing. */
	bool (*plan)(struct destination *dest, struct sink *sink, struct buf *statements, struct error *err);
};

/* Ends with NULL. */
extern const struct sink_ops *const sink_plugins[];
