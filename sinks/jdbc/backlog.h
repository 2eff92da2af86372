/*
 * backlog: plans that are put off. A target that is larger than its cache reads and writes a page once for each
 * plan that touches it, so one plan of a million changes costs far less than ten of a tenth. Each plan is kept as
 * a sorted run in a scratch file, and a table's runs are merged when its turn comes. Zero is empty.
 */
#pragma once

#include "lib/scratch.h"
#include "sinks/jdbc/planner.h"

struct backlog {
	struct scratch file;
	struct held_table *tables;
};

/* After plan_sort(). A bag, large rows, and inserts in the order of their keys would gain nothing by waiting. */
bool backlog_suits(const struct backlog *backlog, const struct plan *plan);
/* Takes a plan that suits, and leaves it empty. Its rules must last until they are drained or dropped. */
bool backlog_add(struct backlog *backlog, struct plan *plan, struct error *err);
bool backlog_holds(const struct backlog *backlog, const struct plan_rules *rules);
/* The rules of some table that it holds, or NULL. */
const struct plan_rules *backlog_next(const struct backlog *backlog);
/* As plan_drain() of all the table's plans as one, in pieces. The rows of a step last only for its call. */
bool backlog_drain(
    struct backlog *backlog, const struct plan_rules *rules, plan_emitter *emit, void *arg, struct error *err);
void backlog_drop(struct backlog *backlog, const struct plan_rules *rules);
/* Leaves it empty, with its file closed. */
void backlog_clear(struct backlog *backlog);
