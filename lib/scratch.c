#include "lib/scratch.h"

#include "lib/file.h"
#include "lib/task.h"

#include <unistd.h>

enum { SPILL_BYTES = 512 << 10 };

struct call {
	struct scratch *file;
	uint64_t offset;
	char *into;
	size_t len;
	struct error *err;
	bool ok;
};

static bool run(void (*blocking)(void *), struct call call)
{
	return task_offload(blocking, NULL, &call, call.err) && call.ok;
}

static void write_tail(void *arg)
{
	struct call *call = arg;
	struct scratch *file = call->file;
	if (!file->open)
		file->open = (file->fd = file_temporary(call->err)) >= 0;
	call->ok =
	    file->open && file_write_all(file->fd, buf_slice(&file->tail), file_temporary_folder(), call->err);
}

bool scratch_spill(struct scratch *file, struct error *err)
{
	if (file->tail.len < SPILL_BYTES)
		return true;
	if (!run(write_tail, (struct call){ .file = file, .err = err }))
		return false;
	file->written += file->tail.len;
	file->tail.len = 0;
	return true;
}

static void read_range(void *arg)
{
	struct call *call = arg;
	call->ok = pread(call->file->fd, call->into, call->len, (off_t)call->offset) == (ssize_t)call->len ||
	    file_error(call->err, "read a temporary file in", file_temporary_folder());
}

bool scratch_read(struct scratch *file, uint64_t offset, size_t len, struct buf *out, struct error *err)
{
	size_t on_disk = offset < file->written ? MIN(len, file->written - offset) : 0;
	if (on_disk > 0 &&
	    !run(read_range, (struct call){ file, offset, buf_reserve(out, len), on_disk, err, false }))
		return false;
	out->len += on_disk;
	if (on_disk < len)
		buf_add(out, file->tail.ptr + (offset + on_disk - file->written), len - on_disk);
	return true;
}

/* The system frees the file's pages in this call. */
static void close_file(void *arg)
{
	close(((struct scratch *)arg)->fd);
}

void scratch_close(struct scratch *file)
{
	struct error cancelled;
	if (file->open)
		task_offload(close_file, NULL, file, &cancelled);
	buf_free(&file->tail);
	*file = (struct scratch){ 0 };
}
