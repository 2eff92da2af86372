#include "lib/task.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <utlist.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(save, bottom, size) ((void)(save))        /* NOLINT */
#define __sanitizer_finish_switch_fiber(save, bottom, size) ((void)(save))       /* NOLINT */
#define __asan_unpoison_memory_region(start, size) ((void)(start), (void)(size)) /* NOLINT */
#endif

/* Only the pages that are touched cost memory. The lowest ones are a guard. */
enum { STACK_SIZE = 8 << 20, GUARD_SIZE = 64 << 10 };

struct task {
	ucontext_t context;
	char *stack;
	void (*run)(void *);
	void *arg;
	struct event *wake; /* every resumption comes through this one event */
	short woken_by;
	bool ended, cancelled, detached;
	bool deaf;            /* in a wait that cancelling does not end */
	struct task *joiner;  /* who waits for our end */
	struct task *joining; /* whose end we wait for */
	struct task *next;    /* in a condition's list */
	struct task *next_detached;
};

struct helper {
	pthread_t thread;
	sem_t start;
	int done; /* an eventfd */
	void (*call)(void *);
	void *arg;
	struct helper *next;
};

static struct event_base *loop;
static ucontext_t loop_context;
static struct task *current, *detached;
static struct helper *idle_helpers;
static const void *loop_stack UNUSED;
static size_t loop_stack_size UNUSED;

struct event_base *task_loop(void)
{
	return loop;
}

static void wake(struct task *task)
{
	event_active(task->wake, EV_TIMEOUT, 0);
}

static void task_free(struct task *task)
{
	event_free(task->wake);
	__asan_unpoison_memory_region(task->stack, STACK_SIZE);
	munmap(task->stack, STACK_SIZE);
	free(task);
}

static void resume(evutil_socket_t fd UNUSED, short what, void *arg)
{
	void *saved = NULL;
	current = arg;
	current->woken_by = what;
	__sanitizer_start_switch_fiber(&saved, current->stack, STACK_SIZE);
	swapcontext(&loop_context, &current->context);
	__sanitizer_finish_switch_fiber(saved, NULL, NULL);
	if (current->ended && current->detached) {
		LL_DELETE2(detached, current, next_detached);
		task_free(current);
	}
	current = NULL;
}

static void task_main(void)
{
	struct task *task = current;
	__sanitizer_finish_switch_fiber(NULL, &loop_stack, &loop_stack_size);
	task->run(task->arg);
	task->ended = true;
	event_del(task->wake);
	if (task->joiner)
		wake(task->joiner);
	__sanitizer_start_switch_fiber(NULL, loop_stack, loop_stack_size);
	setcontext(&loop_context);
}

/* Returns the events that ended the wait. */
static short suspend(int fd, short events, int timeout_ms)
{
	struct task *task = current;
	struct timeval timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000L };
	void *saved = NULL;
	assert(task != NULL);
	event_del(task->wake);
	event_assign(task->wake, loop, fd, events, resume, task);
	if (fd >= 0 || timeout_ms >= 0)
		event_add(task->wake, timeout_ms >= 0 ? &timeout : NULL);
	__sanitizer_start_switch_fiber(&saved, loop_stack, loop_stack_size);
	swapcontext(&task->context, &loop_context);
	__sanitizer_finish_switch_fiber(saved, NULL, NULL);
	return task->woken_by;
}

struct task *task_start(void (*run)(void *), void *arg)
{
	struct task *task = NEW(struct task);
	task->run = run;
	task->arg = arg;
	task->stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
	    MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
	if (task->stack == MAP_FAILED || mprotect(task->stack, GUARD_SIZE, PROT_NONE) != 0)
		abort();
	getcontext(&task->context);
	task->context.uc_stack = (stack_t){ .ss_sp = task->stack, .ss_size = STACK_SIZE };
	makecontext(&task->context, task_main, 0);
	/* AddressSanitizer would clear the whole stack's shadow at every switch. */
	task->context.uc_stack = (stack_t){ 0 };
	task->wake = event_new(loop, -1, 0, resume, task);
	wake(task);
	return task;
}

void task_detach(struct task *task)
{
	task->detached = true;
	LL_PREPEND2(detached, task, next_detached);
}

void task_cancel(struct task *task)
{
	for (; task != NULL && !task->ended && !task->cancelled; task = task->joining) {
		task->cancelled = true;
		if (task != current && !task->deaf)
			wake(task);
	}
}

void task_join(struct task *task)
{
	if (task == NULL)
		return;
	task->joiner = current;
	current->joining = task;
	if (current->cancelled)
		task_cancel(task);
	while (!task->ended)
		suspend(-1, 0, FOREVER);
	current->joining = NULL;
	task_free(task);
}

void task_stop(struct task **task)
{
	struct task *stopping = *task;
	*task = NULL;
	task_cancel(stopping);
	task_join(stopping);
}

static bool still_wanted(struct error *err)
{
	return !current->cancelled || error_set(err, ERROR_CANCELLED, "stopped");
}

int task_wait_fd(int fd, short events, int timeout_ms, struct error *err)
{
	int came = current->cancelled ? 0 : suspend(fd, events, timeout_ms) & events;
	return still_wanted(err) ? came : -1;
}

bool task_sleep(int ms, struct error *err)
{
	return task_wait_fd(-1, 0, ms, err) >= 0;
}

bool task_yield(struct error *err)
{
	return task_sleep(0, err);
}

bool condition_wait(struct condition *condition, int timeout_ms, struct error *err)
{
	struct task *task = current;
	LL_PREPEND(condition->waiters, task);
	bool ok = task_sleep(timeout_ms, err);
	LL_DELETE(condition->waiters, task);
	return ok;
}

void condition_signal(struct condition *condition)
{
	for (struct task *task = condition->waiters; task != NULL; task = task->next)
		wake(task);
}

static void *helper_main(void *arg)
{
	struct helper *helper = arg;
	for (;;) {
		if (sem_wait(&helper->start) != 0)
			continue;
		if (helper->call == NULL)
			return NULL;
		helper->call(helper->arg);
		eventfd_write(helper->done, 1);
	}
}

static struct helper *helper_take(void)
{
	struct helper *helper = idle_helpers;
	if (helper != NULL) {
		idle_helpers = helper->next;
		return helper;
	}
	sigset_t all, before;
	helper = NEW(struct helper);
	helper->done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	sem_init(&helper->start, 0, 0);
	/* Signals go to the loop, so that they never cut a library's system call short. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (helper->done < 0 || pthread_create(&helper->thread, NULL, helper_main, helper) != 0)
		abort();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return helper;
}

bool task_offload(void (*call)(void *), void (*interrupt)(void *), void *arg, struct error *err)
{
	struct helper *helper = helper_take();
	eventfd_t count;
	helper->call = call;
	helper->arg = arg;
	sem_post(&helper->start);
	do {
		if (current->cancelled && !current->deaf) {
			current->deaf = true;
			if (interrupt)
				interrupt(arg);
		}
		suspend(helper->done, EV_READ, FOREVER);
	} while (eventfd_read(helper->done, &count) != 0);
	current->deaf = false;
	LL_PREPEND(idle_helpers, helper);
	return still_wanted(err);
}

static void helpers_end(void)
{
	for (struct helper *helper; (helper = idle_helpers) != NULL; free(helper)) {
		idle_helpers = helper->next;
		helper->call = NULL;
		sem_post(&helper->start);
		pthread_join(helper->thread, NULL);
		close(helper->done);
	}
}

void task_run_loop(void (*main)(void *), void *arg)
{
	struct event_config *config = event_config_new();
	/* The coarse clock would round every short wait up to 4 ms. */
	event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
	loop = event_base_new_with_config(config);
	event_config_free(config);
	struct task *first = task_start(main, arg);
	while (!first->ended || detached != NULL) {
		if (first->ended)
			task_cancel(detached);
		int idle UNUSED = event_base_loop(loop, EVLOOP_ONCE);
		assert(idle == 0 || first->ended); /* or every task waits for another */
	}
	task_free(first);
	helpers_end();
	event_base_free(loop);
	loop = NULL;
}
