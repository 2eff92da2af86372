#include "sinks/file/depot.h"

#include "lib/file.h"
#include "lib/task.h"
#include "sinks/file/ledger.h"
#include "sinks/file/safe_path.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct depot {
	struct ledger ledger;
	unsigned references;
	uint64_t drafts_made;
	bool found_empty; /* a claim found no folder, so it took no lock */
	bool busy;        /* a helper thread has the ledger */
	struct condition free_again;
};

static struct map depots; /* by folder */

struct depot *depot_get(const char *root, const char *job)
{
	enum { LONGEST = 100 };
	struct buf folder = { 0 }, name = { 0 };
	safe_path_add(&name, slice_of(job));
	buf_printf(&folder, "%s/" DEPOT_PREFIX, strcmp(root, "/") == 0 ? "" : root);
	if (name.len <= LONGEST)
		buf_add(&folder, name.ptr, name.len);
	else
		buf_printf(&folder, "%016" PRIx64, hash_bytes(name.ptr, name.len, 0));
	struct depot *depot = map_get(&depots, buf_string(&folder));
	if (depot == NULL) {
		map_put(&depots, folder.ptr, depot = NEW(struct depot));
		depot->ledger = (struct ledger){ .folder = xstrdup(folder.ptr), .lock = -1 };
		snprintf(depot->ledger.run, sizeof depot->ledger.run, "%016" PRIx64, safe_path_random());
	}
	depot->references++;
	buf_free(&folder);
	buf_free(&name);
	return depot;
}

void depot_release(struct depot *depot)
{
	if (depot == NULL || --depot->references > 0)
		return;
	map_remove(&depots, depot->ledger.folder);
	ledger_close(&depot->ledger);
	free(depot);
}

struct draft *draft_new(struct depot *depot, const char *target, const char *suffix)
{
	struct draft *draft = NEW(struct draft);
	draft->path = xprintf("%s/%s-%" PRIu64, depot->ledger.folder, depot->ledger.run, ++depot->drafts_made);
	draft->target = xstrdup(target);
	draft->suffix = suffix;
	return draft;
}

static void drafts_free(struct drafts *drafts)
{
	VEC_FOREACH (draft, drafts) {
		free((*draft)->path);
		free((*draft)->target);
		buf_free(&(*draft)->waiting);
		free(*draft);
	}
	VEC_FREE(drafts);
}

void drafts_discard(struct drafts *drafts)
{
	VEC_FOREACH (draft, drafts)
		unlink((*draft)->path);
	drafts_free(drafts);
}

/* A call on a helper thread. Each uses only some of the fields. */
struct errand {
	bool (*run)(struct errand *errand);
	struct depot *depot;
	const char *owner, *path;
	bool changes; /* it may take the lock and write */
	struct map *found;
	const struct mark *marks;
	size_t count;
	struct drafts *drafts;
	clear_fn *clear;
	const void *arg;
	bool ok;
	struct error *err;
};

static void run_errand(void *arg)
{
	struct errand *errand = arg;
	errand->ok = errand->run(errand);
}

static bool send_errand(struct errand errand, struct error *err)
{
	struct depot *depot = errand.depot;
	while (depot->busy)
		if (!condition_wait(&depot->free_again, FOREVER, err))
			return false;
	errand.err = err;
	depot->busy = true;
	bool wanted = task_offload(run_errand, NULL, &errand, err);
	depot->busy = false;
	condition_signal(&depot->free_again);
	return wanted && errand.ok;
}

static bool settle(struct errand *e)
{
	struct depot *depot = e->depot;
	bool unlocked = depot->found_empty;
	if (!ledger_settle(&depot->ledger, true, e->err))
		return false;
	depot->found_empty = false;
	return !unlocked || map_count(&depot->ledger.marks) == 0 ||
	    error_set(e->err, ERROR_TRANSIENT, "another agent has written to \"%s\"", depot->ledger.folder);
}

static bool load_marks(struct errand *e)
{
	struct ledger *ledger = &e->depot->ledger;
	size_t len = strlen(e->owner);
	if (e->changes ? !ledger_settle(ledger, false, e->err) : !ledger_peek(ledger, e->err))
		return false;
	e->depot->found_empty = e->changes && ledger->lock < 0;
	MAP_FOREACH (it, &ledger->marks)
		if (strncmp(it.key, e->owner, len) == 0 && it.key[len] == ' ')
			free(map_put(e->found, it.key + len + 1, xstrdup(it.value)));
	return true;
}

bool depot_load_marks(struct depot *depot, const char *owner, bool claim, struct map *marks, struct error *err)
{
	return send_errand((struct errand){ load_marks, depot, owner, .changes = claim, .found = marks }, err);
}

static bool flush_draft(struct draft *draft, struct error *err)
{
	if (draft->waiting.len == 0 && draft->size > 0)
		return true;
	int fd = open(draft->path, O_WRONLY | O_APPEND | O_CLOEXEC | (draft->size ? 0 : O_CREAT), 0666);
	if (fd < 0)
		return file_error(err, "write", draft->path);
	bool ok = file_write_all(fd, buf_slice(&draft->waiting), draft->path, err);
	draft->size += (int64_t)draft->waiting.len;
	draft->waiting.len = 0;
	return (close(fd) == 0 || file_error(err, "write", draft->path)) && ok;
}

static bool flush_drafts(struct errand *e)
{
	enum { FEW = 8 }; /* drafts, whose buffers are then worth keeping */
	if (!settle(e))
		return false;
	VEC_FOREACH (draft, e->drafts) {
		if (!flush_draft(*draft, e->err))
			return false;
		if (e->drafts->count > FEW)
			buf_free(&(*draft)->waiting);
	}
	return true;
}

bool depot_flush(struct depot *depot, struct drafts *drafts, struct error *err)
{
	return drafts->count == 0 || send_errand((struct errand){ flush_drafts, depot, .drafts = drafts }, err);
}

static bool commit(struct errand *e)
{
	struct ledger *ledger = &e->depot->ledger;
	if (!settle(e))
		return false;
	for (const struct mark *mark = e->marks; mark != NULL && mark < e->marks + e->count; mark++) {
		char *key = xprintf("%s %s", e->owner, mark->key);
		free(mark->value ? map_put(&ledger->marks, key, xstrdup(mark->value))
		                 : map_remove(&ledger->marks, key));
		free(key);
	}
	return ledger_commit(ledger, e->drafts, e->err);
}

bool depot_commit(struct depot *depot, const char *owner, const struct mark *marks, size_t count,
    struct drafts *drafts, struct error *err)
{
	bool ok = (count == 0 && drafts->count == 0) ||
	    send_errand(
	        (struct errand){ commit, depot, owner, .marks = marks, .count = count, .drafts = drafts }, err);
	drafts_free(drafts); /* not deleted even after a failure, as the ledger may name them */
	return ok;
}

static bool adopt(struct errand *e)
{
	struct ledger *ledger = &e->depot->ledger;
	if (e->changes ? !ledger_settle(ledger, false, e->err) : !ledger_peek(ledger, e->err))
		return false;
	if (map_get(&ledger->lengths, e->path) != NULL)
		return true;
	if (!e->clear(e->path, e->arg, e->err))
		return false;
	if (e->changes)
		ledger_set_length(ledger, e->path, -1);
	return true;
}

bool depot_adopt(
    struct depot *depot, const char *path, clear_fn *clear, const void *arg, bool dry, struct error *err)
{
	return send_errand(
	    (struct errand){ adopt, depot, .path = path, .changes = !dry, .clear = clear, .arg = arg }, err);
}
