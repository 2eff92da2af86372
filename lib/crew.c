#include "lib/task.h"

struct crew {
	bool (*work)(void *arg, size_t number, struct error *err);
	void *arg;
	struct member *members;
	size_t count;
	bool failed;
	struct error *err;
};

struct member {
	struct crew *crew;
	struct task *task;
};

static void serve(void *arg)
{
	struct member *member = arg;
	struct crew *crew = member->crew;
	struct error err;
	if (crew->work(crew->arg, (size_t)(member - crew->members), &err) || crew->failed)
		return;
	crew->failed = true;
	*crew->err = err;
	for (size_t i = 0; i < crew->count; i++)
		task_cancel(crew->members[i].task);
}

bool task_crew(
    size_t count, bool (*work)(void *arg, size_t number, struct error *err), void *arg, struct error *err)
{
	struct crew crew = { work, arg, xcalloc(count, sizeof(struct member)), count, false, err };
	for (size_t i = 0; i < count; i++)
		crew.members[i] = (struct member){ &crew, task_start(serve, &crew.members[i]) };
	for (size_t i = 0; i < count; i++) {
		task_join(crew.members[i].task);
		crew.members[i].task = NULL;
	}
	free(crew.members);
	return !crew.failed;
}
