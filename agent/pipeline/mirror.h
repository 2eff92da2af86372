/*
 * mirror: which source table goes where.
 *
 *   feed (a source table) -> lanes (its ways through the transforms) -> target (a sink instance) -> outlet
 *
 * An outlet is a place that one sink writes to, and it has one mark. Several feeds share a target only where
 * the job merges them. A target with no feed is the kept mirror of a dropped table. Nothing here does I/O.
 */
#pragma once

#include "agent/pipeline/flow.h"

struct outlet {
	struct job_sink *sink;
	char *place, *key;
	char owner[65];
	size_t index;

	enum { OUTLET_NEW, OUTLET_OPENING, OUTLET_OPEN } state;
	struct position mark; /* as last committed */
	bool ahead;           /* its mark lies past the stream, so it skips what comes */
	size_t live_lanes;    /* of streaming feeds; with none, it holds no log */
	int64_t committed_ms;
	struct map dirty_feeds, dirty_targets; /* path or key -> enum dirt: records that the next commit writes */
};

struct outlets {
	VEC(struct outlet *) all;
	struct map by_key;
};

struct target {
	char *key;
	struct outlet *outlet;
	struct sink *sink;  /* its table is the target's shape */
	struct map feeders; /* path -> struct feed */
	bool shared;        /* the marks say that another source writes it too */
	bool outlives; /* it kept rows that the source truncated or dropped, so a new row may meet its key there */

	/* The change that the sink has yet to hear of, if `pending`. */
	bool pending;
	enum reshape_kind step;
	struct sink *before;

	/* During a copy. */
	unsigned load_flags;
	size_t parts_left;
	bool spared;         /* its history is whole and the stream keeps it so: the copy is for other targets */
	struct table *joins; /* under LOAD_ADDS, the shape that the streaming target had at the start */
};

struct lane {
	const struct job_path *path;
	VEC(struct binding *) steps;
	const struct table *out;
	struct outlet *outlet;
	char *key;         /* of its target */
	struct sink *sink; /* an instance for `out`, until the lane is attached */
	struct target *target;
	struct fit *fit;
	bool stale; /* while the marks are restored: they do not vouch for the rows of its target */
};

struct feed {
	struct table *table;
	struct report *report;
	bool streaming;  /* if not, its changes go nowhere, and its lanes only remember the targets that it owns */
	bool partial;    /* it streams to the targets that it has, and waits for a copy to the rest */
	uint64_t serial; /* higher in a feed that joined its mirror later */
	uint64_t cascades_checked; /* the mirror's serial when no table below it was cut off */
	VEC(struct lane) lanes;
	VEC(struct target *) stale; /* a partial one is among their feeders, but writes nothing there */
	VEC(struct binding *) bindings;
	struct saved_load *load; /* during a copy that could be resumed */
};

struct mirror {
	struct flow *flow;
	struct outlets *outlets;
	bool is_draft;      /* a copy's, whose changes no outlet records */
	struct map feeds;   /* by path */
	struct map targets; /* by key */
	VEC(struct target *) pending;
	uint64_t serial;
};

struct outlet *outlet_of(struct outlets *outlets, struct flow *flow, struct job_sink *sink, const char *place);
void outlets_free(struct outlets *outlets);
static inline bool outlet_keeps_history(const struct outlet *outlet)
{
	return outlet->sink->proto->ops->keeps_history;
}

/* Binds the transforms and renders the sinks. The feed belongs to no mirror yet, and may have no lane. */
struct feed *feed_new(struct mirror *mirror, const struct table *table, struct error *err);
/* One with no lanes. */
struct feed *feed_new_passive(struct mirror *mirror, const struct table *table);
void feed_free(struct feed *feed);
void feed_drop_lane(struct feed *feed, size_t index);
bool feed_keeps_history(const struct feed *feed);
/* Its only lane, if rows go down that as they are; else NULL. */
const struct lane *feed_plain_lane(const struct feed *feed);
/* It streams to every target that the job has for it. `feed` may be NULL. */
bool feed_is_whole(const struct feed *feed);
bool feed_streams_to(const struct feed *feed, const struct target *target);
bool feed_has_lane_to(const struct feed *feed, const struct outlet *outlet);
/* A partial one is shown as waiting for its copy. */
void feed_report_streaming(const struct feed *feed);
const struct evolve_policy *lane_policy(const struct lane *lane);

/* The instance holds a reference to `shape`. */
struct sink *instance_new(struct flow *flow, struct job_sink *sink, const struct table *shape, struct error *err);
void instance_free(struct sink *sink);
/* From malloc(). */
char *instance_key(const struct outlet *outlet, const struct sink *sink);

/* Takes `sink`, and puts the target in the mirror. */
struct target *target_add(struct mirror *mirror, struct outlet *outlet, struct sink *sink);
/* Gives the target `sink` in place of its instance, which it keeps as `before` for a pending RESHAPE_ALTER. */
void target_replace(struct mirror *mirror, struct target *target, struct sink *sink);
void target_expect(struct mirror *mirror, struct target *target, enum reshape_kind step);
/* Takes the target out from under its key. With a pending step it lives on until mirror_settle(). */
void target_remove(struct mirror *mirror, struct target *target);
void target_free(void *arg);
/* Moves the target on as `lane` goes from the shape `from` (NULL if it joins) to its own. */
bool target_evolve(struct mirror *mirror, struct target *target, struct feed *feed, struct lane *lane,
    const struct table *from, struct error *err);
/* May `lane` write a target that other tables feed? */
bool target_admits(
    const struct target *target, const struct feed *feed, const struct lane *lane, struct error *err);
/* Does another source of the job write it too? */
bool target_is_shared(const struct mirror *mirror, const struct target *target);
struct target *mirror_find_instance(const struct mirror *mirror, const struct sink *sink);

/* Finds or makes a target for each lane that has none. A kept target in the way is put aside. */
bool mirror_attach(struct mirror *mirror, struct feed *feed, struct error *err);
void lane_attach(struct lane *lane, struct feed *feed, struct target *target);
void feed_hold_stale(struct feed *feed, struct target *target);
/* Returns whether it held it. */
bool feed_drop_stale(struct feed *feed, const struct target *target);
/* Takes the feed, whose lanes are attached and whose path is free. */
void mirror_insert(struct mirror *mirror, struct feed *feed, bool streaming);
void mirror_halt(struct mirror *mirror, struct feed *feed);
/* Gives the feed back to the caller. Its targets stay, and its lanes still point at them. */
void mirror_extract(struct mirror *mirror, struct feed *feed);
/* Forgets the pending steps, once the sinks have taken them. */
void mirror_settle(struct mirror *mirror);
void mirror_free(struct mirror *mirror);

/* Can a cascade that reaches `parent` go on through `fk`? Then only the parent's mirror knows whom it hits. */
bool passes_cascades(const struct table *parent, const struct foreign_key *fk);
/*
 * A table that a cascade into `feed` goes on to change, though its sink cannot follow it there; or NULL. If that is
 * for want of a partial table's target on the way, it is that table.
 */
struct feed *mirror_find_cut_off(const struct mirror *mirror, struct feed *feed);

/* How a record differs from the stored one. A risky one is part of DDL that a crash could leave half done. */
enum dirt { DIRT_PLAIN = 1, DIRT_RISKY };
void outlet_dirty_feed(struct outlet *outlet, const char *path, enum dirt dirt);
void mirror_dirty_feed(const struct mirror *mirror, const struct feed *feed, enum dirt dirt);
void target_outlive(const struct mirror *mirror, struct target *target);
void mirror_dirty_target(const struct mirror *mirror, const struct target *target, enum dirt dirt);
