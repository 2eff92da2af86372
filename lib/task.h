/*
 * task: straight-line code on the one libevent loop.
 *
 * A task has a stack of its own and runs until it waits in a function of this header, so nothing changes
 * under it between two waits, and no state needs a lock. Any function that waits must run in a task.
 * Once a task is cancelled, each of its waits fails at once with ERROR_CANCELLED.
 */
#pragma once

#include "lib/error.h"

#include <event2/event.h>

enum { FOREVER = -1 }; /* as a timeout */

/* Runs `main` as the first task, and the loop until it returns. */
void task_run_loop(void (*main)(void *), void *arg);
struct event_base *task_loop(void);

/* The new task first runs when the caller waits. Every task must be joined, which frees it. */
struct task *task_start(void (*run)(void *), void *arg);
void task_cancel(struct task *task);
/* Waits for the end of `task`, which may be NULL. Cancelling the caller cancels `task` too. */
void task_join(struct task *task);
/* In place of joining, before `task` has run. It is freed at its end, and cancelled when `main` returns. */
void task_detach(struct task *task);
/* Cancels and joins `*task`, if any, and clears the pointer. */
void task_stop(struct task **task);

/* Waits for EV_READ or EV_WRITE. Returns those that came, 0 after the timeout, or -1 if cancelled. */
int task_wait_fd(int fd, short events, int timeout_ms, struct error *err);
bool task_sleep(int ms, struct error *err);
/* Lets the other tasks, timers and signals run. For loops that may never have to wait. */
bool task_yield(struct error *err);

/* Where tasks wait for a change of shared state. Zero is ready for use. Test the state in a loop. */
struct condition {
	struct task *waiters;
};
/* Returns after a signal or the timeout. Fails only if cancelled. */
bool condition_wait(struct condition *condition, int timeout_ms, struct error *err);
/* Wakes every waiter. May be called from a libevent callback. */
void condition_signal(struct condition *condition);

/*
 * Runs a call that can only block on a helper thread, and waits for it. `call` may touch only what `arg`
 * lends it. It always runs to its end. If the task is or gets cancelled, `interrupt` (which may be NULL)
 * is called on the loop, to hurry it; the result is then false, and whatever `call` made is still the
 * caller's to free.
 */
bool task_offload(void (*call)(void *), void (*interrupt)(void *), void *arg, struct error *err);

/* Runs `work` in `count` tasks at once, numbered from 0, and waits for them. The first failure cancels the rest. */
bool task_crew(
    size_t count, bool (*work)(void *arg, size_t number, struct error *err), void *arg, struct error *err);
