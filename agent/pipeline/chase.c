/* Writing a stream into a copy's draft, up to a position. */
#include "agent/pipeline/copy.h"

enum { GROUP_BYTES = 16 << 20 };

static bool has_reached(const struct chase *chase, const struct position *goal)
{
	return chase->reached.text != NULL && chase->copy->session->source->ops->contains(&chase->reached, goal);
}

/* Reads and writes as much as makes a good group. */
static bool chase_group(struct chase *chase, const struct position *goal, struct error *err)
{
	struct desk *desk = &chase->copy->desk;
	struct batch *group = NULL;
	bool ok = true;
	for (size_t bytes = 0; ok && bytes < GROUP_BYTES && !has_reached(chase, goal);) {
		struct batch *batch = batch_new();
		batch->next = group;
		group = batch;
		ok = chase->stream->ops->read(chase->stream, batch, goal, err) &&
		    chase->prepare(chase->arg, batch, err);
		bytes += batch_size(batch) + sizeof *batch;
		ok = ok && desk_route(desk, batch, err);
		if (ok && batch->end.text != NULL)
			position_set(&chase->reached, &batch->end);
	}
	/* Rows that the source later rolls back must not be committed. */
	ok = ok && desk_write(desk, err) && (group == NULL || group->open || desk_commit(desk, err));
	batches_free(group);
	return ok;
}

bool chase_to(struct chase *chase, const struct position *where, struct error *err)
{
	struct position goal = { 0 };
	bool ok = true;
	position_set(&goal, where);
	while (ok && !has_reached(chase, &goal))
		ok = chase_group(chase, &goal, err);
	position_free(&goal);
	return ok;
}

void chase_end(struct chase *chase)
{
	if (chase->stream != NULL)
		chase->stream->ops->close(chase->stream);
	position_free(&chase->reached);
}
