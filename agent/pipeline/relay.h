/*
 * relay: a backlog through two connections to one target. Groups take turns on them, each in a transaction of its
 * own with its mark, and commit in their order. So readers see what they would see with one connection. Until the
 * group before it has committed, a group writes only the rows that the other does not touch.
 *
 * The two can trip over each other in ways that only the target knows, such as keys that its collation takes for
 * one. So any failure ends the session, and the flow goes without the relay for a while.
 */
#pragma once

#include "agent/pipeline/desk.h"
#include "agent/pipeline/footprint.h"

struct session;

struct turn {
	struct session *session;
	struct desk *desk;
	struct outlet *outlet;
	struct task *task;
	struct turn *before; /* until that has committed */
	struct batch *group; /* NULL while the turn is free */
	struct changes changes;
	struct position end;
	struct footprint footprint;
};

struct relay {
	struct turn turns[2];
	struct desk desk; /* the second turn's; the first has the session's */
};

/* The outlet to which the session's groups can go through the relay now, or NULL. */
struct outlet *relay_outlet(struct session *session);
size_t relay_busy_turns(const struct relay *relay);
/*
 * Takes `group`, which is of whole transactions and has just been routed on the session's desk. A turn must be
 * free. Its end signals the session's `changed`, and a failure fails the session.
 */
void relay_start(struct session *session, struct outlet *outlet, struct batch *group);
/* Abandons what is not committed. */
void relay_stop(struct relay *relay);
