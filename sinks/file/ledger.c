/*
 * The ledger is JSON: {"version":1, "marks":{KEY:TEXT}, "lengths":{PATH:BYTES}, "moves":[{draft, target, at}]}.
 * A move with `at` 0 renames its draft; any other copies it to that offset. A draft that is gone was moved.
 */
#include "sinks/file/ledger.h"

#include "lib/file.h"
#include "lib/json.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEDGER_VERSION = 1, MAX_LEDGER_BYTES = 1 << 30, MANY_FILES = 64 };
static const char ledger_name[] = "ledger";

static const char *inside(const struct ledger *ledger, const char *name, struct arena *arena)
{
	return arena_printf(arena, "%s/%s", ledger->folder, name);
}

void ledger_set_length(struct ledger *ledger, const char *path, int64_t length)
{
	int64_t *stored = NEW(int64_t);
	*stored = length;
	free(map_put(&ledger->lengths, path, stored));
}

/* Leaves `*saved` NULL if there is no ledger. */
static bool read_ledger(struct ledger *ledger, const struct node **saved, struct arena *arena, struct error *err)
{
	const char *path = inside(ledger, ledger_name, arena);
	struct slice text;
	*saved = NULL;
	map_free(&ledger->marks, free);
	MAP_FOREACH (it, &ledger->lengths)
		*(int64_t *)it.value = -1; /* unless the disk says that it was committed */
	if (access(path, F_OK) != 0 && errno == ENOENT)
		return true;
	if (!file_read(path, MAX_LEDGER_BYTES, &text, arena, err))
		return false;
	*saved = json_parse(arena, text, NULL, err);
	const struct node *marks = node_get(*saved, "marks"), *lengths = node_get(*saved, "lengths");
	if (node_int(*saved, "version") != LEDGER_VERSION || marks == NULL || marks->kind != NODE_OBJECT ||
	    lengths == NULL || lengths->kind != NODE_OBJECT) {
		error_set(err, ERROR_PERMANENT, "\"%s\" is damaged, or was written by a newer st-agent", path);
		return error_hint(err, "Restore it, or move the job's files away with it and start afresh.");
	}
	for (size_t i = 0; i < marks->count; i++)
		if (marks->items[i]->text != NULL)
			free(map_put(&ledger->marks, marks->items[i]->key, xstrdup(marks->items[i]->text)));
	for (size_t i = 0; i < lengths->count; i++)
		if (lengths->items[i]->text != NULL)
			ledger_set_length(
			    ledger, lengths->items[i]->key, strtoll(lengths->items[i]->text, NULL, 10));
	return true;
}

bool ledger_peek(struct ledger *ledger, struct error *err)
{
	struct arena arena = { 0 };
	const struct node *saved;
	bool ok = ledger->settled || read_ledger(ledger, &saved, &arena, err);
	arena_free(&arena);
	return ok;
}

static bool append_at(const char *draft, const char *target, int64_t at, struct error *err)
{
	struct stat status;
	int from = open(draft, O_RDONLY | O_CLOEXEC),
	    to = open(target, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
	bool ok =
	    from >= 0 && to >= 0 && fstat(to, &status) == 0 && lseek(to, MIN(at, status.st_size), SEEK_SET) >= 0;
	for (ssize_t sent = 1; ok && sent > 0; ok = sent >= 0)
		sent = sendfile(to, from, NULL, 1 << 30);
	ok = (ok && fsync(to) == 0 && unlink(draft) == 0) || file_error(err, "append to", target);
	if (from >= 0)
		close(from);
	if (to >= 0)
		close(to);
	return ok;
}

/* One sync of the file system is cheaper than one for each of very many files. */
static bool sync_all(const struct ledger *ledger, struct error *err)
{
	return syncfs(ledger->lock) == 0 || file_error(err, "sync", ledger->folder);
}

static bool run_moves(const struct ledger *ledger, const struct node *moves, struct arena *arena, struct error *err)
{
	size_t count = moves ? moves->count : 0;
	for (size_t i = 0; i < count; i++) {
		const char *name = node_text(moves->items[i], "draft"),
		           *target = node_text(moves->items[i], "target");
		const char *draft = name && target ? inside(ledger, name, arena) : NULL;
		int64_t at = node_int(moves->items[i], "at");
		if (draft == NULL || (access(draft, F_OK) != 0 && errno == ENOENT))
			continue;
		if (!folder_make(dirname(arena_strdup(arena, target)), err))
			return false;
		if (at > 0 ? !append_at(draft, target, at, err)
		           : (rename(draft, target) != 0 && !file_error(err, "create", target)) ||
		            (count <= MANY_FILES && !folder_sync_parent(target, err)))
			return false;
	}
	return count <= MANY_FILES || sync_all(ledger, err);
}

static bool cut_back(struct ledger *ledger, struct error *err)
{
	MAP_FOREACH (it, &ledger->lengths) {
		int64_t length = *(int64_t *)it.value;
		struct stat status;
		if (length >= 0 && lstat(it.key, &status) == 0 && S_ISREG(status.st_mode) &&
		    status.st_size > length && truncate(it.key, length) != 0)
			return file_error(err, "cut back", it.key);
	}
	return true;
}

/* Deletes drafts: those of earlier processes, or with `all` this one's too. */
static void sweep(const struct ledger *ledger, bool all)
{
	DIR *folder = opendir(ledger->folder);
	for (struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;)
		if (entry->d_name[0] != '.' && strcmp(entry->d_name, ledger_name) != 0 &&
		    (all || strncmp(entry->d_name, ledger->run, strlen(ledger->run)) != 0))
			unlinkat(ledger->lock, entry->d_name, 0);
	if (folder != NULL)
		closedir(folder);
}

static bool take_lock(struct ledger *ledger, struct error *err)
{
	int fd = open(ledger->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return file_error(err, "open", ledger->folder);
	if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
		ledger->lock = fd;
		return true;
	}
	close(fd);
	error_set(err, ERROR_TRANSIENT, "another agent holds \"%s\"", ledger->folder);
	return error_hint(err, "Stop it, or give this job another job.name.");
}

bool ledger_settle(struct ledger *ledger, bool make, struct error *err)
{
	if (ledger->settled || (!make && access(ledger->folder, F_OK) != 0 && errno == ENOENT))
		return true;
	if (ledger->lock < 0 && !(folder_make(ledger->folder, err) && take_lock(ledger, err)))
		return false;
	struct arena arena = { 0 };
	const struct node *saved;
	ledger->settled = read_ledger(ledger, &saved, &arena, err) &&
	    run_moves(ledger, node_get(saved, "moves"), &arena, err) && (saved == NULL || cut_back(ledger, err));
	if (ledger->settled)
		sweep(ledger, false);
	arena_free(&arena);
	return ledger->settled;
}

static bool sync_file(const char *path, struct error *err)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool ok = (fd >= 0 && fsync(fd) == 0) || file_error(err, "sync", path);
	if (fd >= 0)
		close(fd);
	return ok;
}

struct plan {
	struct arena arena;
	struct node *moves;
	struct map ends; /* a target of these moves, to the int64_t of its size after them */
};

static const char *free_name(struct plan *plan, const struct draft *draft)
{
	struct stat status;
	for (size_t part = 0;; part++) {
		const char *name = arena_printf(&plan->arena, "%s_%zu%s", draft->target, part, draft->suffix);
		if (map_get(&plan->ends, name) == NULL && lstat(name, &status) != 0)
			return name;
	}
}

/* Whatever could refuse the move is tried here, while the commit can still fail as a whole. */
static bool plan_move(struct ledger *ledger, struct plan *plan, const struct draft *draft, struct error *err)
{
	if (!folder_make(dirname(arena_strdup(&plan->arena, draft->target)), err))
		return false;
	const char *target = draft->suffix ? free_name(plan, draft) : draft->target;
	const int64_t *length = map_get(&ledger->lengths, target);
	int64_t *end = map_get(&plan->ends, target);
	struct stat status;
	bool exists = lstat(target, &status) == 0;
	if (!exists && errno != ENOENT)
		return file_error(err, "create", target);
	if (end == NULL) {
		map_put(&plan->ends, target, end = ARENA_NEW(&plan->arena, int64_t, 1));
		*end = exists && length != NULL && *length >= 0 ? status.st_size : 0;
	}
	struct node *move = node_add(&plan->arena, plan->moves, NULL, node_new(&plan->arena, NODE_OBJECT));
	node_add_text(&plan->arena, move, "draft", strrchr(draft->path, '/') + 1);
	node_add_text(&plan->arena, move, "target", target);
	node_add_int(&plan->arena, move, "at", *end);
	*end += draft->size;
	if (draft->suffix == NULL)
		ledger_set_length(ledger, target, *end);
	return true;
}

/* A job without marks starts afresh each time, and so needs no ledger. */
static bool write_ledger(const struct ledger *ledger, struct plan *plan, struct error *err)
{
	struct arena *arena = &plan->arena;
	const char *path = inside(ledger, ledger_name, arena);
	if (map_count(&ledger->marks) == 0)
		return unlink(path) == 0 || errno == ENOENT || file_error(err, "delete", path);
	struct node *saved = node_new(arena, NODE_OBJECT);
	node_add_int(arena, saved, "version", LEDGER_VERSION);
	struct node *marks = node_add(arena, saved, "marks", node_new(arena, NODE_OBJECT));
	struct node *lengths = node_add(arena, saved, "lengths", node_new(arena, NODE_OBJECT));
	MAP_FOREACH (it, &ledger->marks)
		node_add_text(arena, marks, it.key, it.value);
	MAP_FOREACH (it, &ledger->lengths)
		node_add_int(arena, lengths, it.key, *(int64_t *)it.value);
	node_add(arena, saved, "moves", plan->moves);
	bool first = access(path, F_OK) != 0;
	return file_replace(path, slice_of(json_text(arena, saved)), true, err) &&
	    (!first || folder_sync_parent(ledger->folder, err));
}

bool ledger_commit(struct ledger *ledger, const struct drafts *drafts, struct error *err)
{
	struct plan plan = { 0 };
	bool many = drafts->count > MANY_FILES, ok = !many || sync_all(ledger, err);
	plan.moves = node_new(&plan.arena, NODE_LIST);
	for (size_t i = 0; ok && i < drafts->count; i++)
		ok = (many || drafts->items[i]->size == 0 || sync_file(drafts->items[i]->path, err)) &&
		    plan_move(ledger, &plan, drafts->items[i], err);
	ledger->settled = ok && write_ledger(ledger, &plan, err) && run_moves(ledger, plan.moves, &plan.arena, err);
	map_free(&plan.ends, NULL);
	arena_free(&plan.arena);
	return ledger->settled;
}

void ledger_close(struct ledger *ledger)
{
	if (ledger->settled)
		sweep(ledger, true);
	if (ledger->lock >= 0) {
		rmdir(ledger->folder); /* fails, rightly, if a ledger is in it */
		close(ledger->lock);
	}
	map_free(&ledger->marks, free);
	map_free(&ledger->lengths, free);
	free(ledger->folder);
}
