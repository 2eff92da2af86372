#include "cdc/mysql/xa.h"

#include "lib/log.h"
#include "lib/scratch.h"

enum { MEMORY_BUDGET = 8 << 20, PATIENCE_S = 60 };

/* Its events are in chunks, of which the last is the file's tail. A chunk is | length:4 | event | ... */
struct xa_group {
	struct xa_store *store;
	char *xid;
	struct scratch file;
	VEC(size_t) spilled; /* each chunk's size */
	size_t chunks_read, offset, taken;
	struct buf reading;
};

static bool spill(struct xa_group *group, struct error *err)
{
	size_t size = group->file.tail.len;
	if (!scratch_spill(&group->file, err))
		return false;
	if (group->file.tail.len == 0) {
		VEC_PUSH(&group->spilled, size);
		group->store->memory -= size;
		buf_free(&group->file.tail);
	}
	return true;
}

static bool group_add(struct xa_group *group, struct slice event, struct error *err)
{
	wire_append(&group->file.tail, event.len, 4);
	buf_add(&group->file.tail, event.ptr, event.len);
	group->store->memory += 4 + event.len;
	return group->store->memory < MEMORY_BUDGET || spill(group, err);
}

static bool read_chunk(struct xa_group *group, struct error *err)
{
	size_t size = group->spilled.items[group->chunks_read];
	group->reading.len = 0;
	group->offset += size;
	return scratch_read(&group->file, group->offset - size, size, &group->reading, err);
}

int xa_group_next(struct xa_group *group, struct slice *event, struct error *err)
{
	for (;;) {
		bool in_file = group->chunks_read < group->spilled.count;
		if (in_file && group->taken == 0 && !read_chunk(group, err))
			return -1;
		struct wire wire = wire_of(buf_slice(in_file ? &group->reading : &group->file.tail));
		wire_bytes(&wire, group->taken);
		if (wire_left(&wire) > 0) {
			*event = wire_bytes(&wire, wire_uint(&wire, 4));
			group->taken += 4 + event->len;
			return 1;
		}
		if (!in_file)
			return 0;
		group->chunks_read++;
		group->taken = 0;
	}
}

void xa_group_free(struct xa_group *group)
{
	if (group == NULL)
		return;
	group->store->memory -= group->file.tail.len;
	scratch_close(&group->file);
	buf_free(&group->reading);
	VEC_FREE(&group->spilled);
	free(group->xid);
	free(group);
}

/* The server writes XA VERB X'global',X'branch',format. */
static char *xid_of(const struct query_event *query)
{
	const char *start = memmem(query->text.ptr, query->text.len, "X'", 2),
	           *end = query->text.ptr + query->text.len;
	return start ? xprintf("%.*s", (int)(end - start), start) : xstrdup("");
}

bool xa_hold(struct xa_store *store, const struct binlog *binlog, struct xa_group **committed, struct error *err)
{
	const struct log_event *event = &binlog->event;
	struct xa_group *group = store->filling;
	*committed = NULL;
	if (group == NULL) {
		group = store->filling = NEW(struct xa_group);
		group->store = store;
	}
	if (event_is_query(event) && query_starts_with(&binlog->query, "XA ")) {
		free(group->xid);
		group->xid = xid_of(&binlog->query);
	} else if (!event_is_inert(event) && !group_add(group, event->bytes, err)) {
		return false;
	}
	if (binlog->role != ROLE_CLOSING)
		return true;
	store->filling = NULL;
	/* The event's first byte says whether there is just one phase. Any other end is a plain one. */
	if (event->type != EVENT_XA_PREPARE || (event->body.len > 0 && event->body.ptr[0] != 0))
		*committed = group;
	else
		xa_group_free(map_put(&store->prepared, group->xid ? group->xid : "", group));
	return true;
}

bool xa_is_verdict(const struct binlog *binlog, bool *commits)
{
	if (binlog->role != ROLE_CLOSING || !event_is_query(&binlog->event))
		return false;
	*commits = query_starts_with(&binlog->query, "XA COMMIT ");
	return *commits || query_starts_with(&binlog->query, "XA ROLLBACK ");
}

struct xa_group *xa_take(struct xa_store *store, const struct binlog *binlog)
{
	char *xid = xid_of(&binlog->query);
	struct xa_group *group = map_remove(&store->prepared, xid);
	free(xid);
	return group;
}

/* Leaves in `found` what the file prepares and does not decide before `limit`. */
static bool scan_file(
    struct xa_store *found, struct log_access access, const char *file, struct coordinate limit, struct error *err)
{
	struct binlog older = { 0 };
	bool ok = binlog_open_file(&older, access, file, err), commits;
	for (uint64_t number = older.place.at.file;
	     ok && older.place.at.file == number && coordinate_before(older.place.at, limit);) {
		struct xa_group *decided = NULL;
		ok = binlog_await(&older, err);
		if (ok && xa_wants(&older))
			ok = xa_hold(found, &older, &decided, err);
		else if (ok && xa_is_verdict(&older, &commits))
			decided = xa_take(found, &older);
		xa_group_free(decided);
		binlog_pass(&older);
	}
	binlog_close(&older);
	return ok;
}

/* What the current file leaves open is open now. Of an older file, only the one that is wanted surely is. */
static void adopt(struct xa_store *store, struct xa_store *found, const char *only)
{
	MAP_FOREACH (it, &found->prepared) {
		struct xa_group *group = it.value;
		if (only != NULL && strcmp(only, it.key) != 0)
			continue;
		store->memory += group->file.tail.len;
		group->store = store;
		xa_group_free(map_put(&store->prepared, it.key, group));
		map_remove(&found->prepared, it.key);
	}
}

bool xa_search(struct xa_store *store, const struct binlog *binlog, struct log_access access, struct error *err)
{
	struct arena arena = { 0 };
	struct sql_rows files = { 0 };
	char *xid = xid_of(&binlog->query);
	struct sql *sql = server_connect(access.address, PATIENCE_S, err);
	bool ok = sql != NULL && server_log_files(sql, &files, &arena, err);
	sql_close(sql);
	log_info("looking back for the start of an XA transaction before=%s", binlog->place.file);
	for (size_t i = files.count; ok && i-- > 0 && map_get(&store->prepared, xid) == NULL;) {
		struct xa_store found = { 0 };
		struct place file = { 0 };
		if (!place_move(&file, files.cells[i * files.columns], 0) || file.at.file > binlog->place.at.file)
			continue;
		ok = scan_file(&found, access, file.file, binlog->place.at, err);
		if (ok)
			adopt(store, &found, file.at.file == binlog->place.at.file ? NULL : xid);
		xa_store_free(&found);
	}
	free(xid);
	arena_free(&arena);
	return ok;
}

void xa_store_free(struct xa_store *store)
{
	MAP_FOREACH (it, &store->prepared)
		xa_group_free(it.value);
	map_free(&store->prepared, NULL);
	xa_group_free(store->filling);
	store->filling = NULL;
}
