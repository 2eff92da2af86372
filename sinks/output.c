#include "sinks/output.h"

#include "lib/file.h"
#include "lib/task.h"

#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

struct destination *output_open(
    struct sink_proto *proto, const char *place UNUSED, const char *owner UNUSED, struct error *err UNUSED)
{
	struct destination *dest = NEW(struct destination);
	dest->ops = proto->ops;
	return dest;
}

void output_close(struct destination *dest)
{
	free(dest);
}

struct printing {
	struct slice rest;
	_Atomic bool stopped;
	bool ok;
	struct error *err;
};

/* Standard output is shared with other processes, so it stays blocking. A pipe with room takes PIPE_BUF at once. */
static void print_all(void *arg)
{
	enum { POLL_MS = 100 };
	struct printing *p = arg;
	struct stat status;
	size_t step = fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) ? p->rest.len : PIPE_BUF;
	while (p->ok && p->rest.len > 0 && !p->stopped) {
		struct slice piece = { p->rest.ptr, MIN(p->rest.len, step) };
		if (poll(&(struct pollfd){ .fd = STDOUT_FILENO, .events = POLLOUT }, 1, POLL_MS) <= 0)
			continue;
		p->ok = file_write_all(STDOUT_FILENO, piece, "standard output", p->err);
		p->rest = (struct slice){ piece.ptr + piece.len, p->rest.len - piece.len };
	}
}

static void stop_printing(void *arg)
{
	((struct printing *)arg)->stopped = true;
}

bool output_print(struct buf *lines, struct error *err)
{
	static bool busy;
	static struct condition free_again;
	struct error cancelled;
	if (lines->len == 0)
		return true;
	while (busy)
		if (!condition_wait(&free_again, FOREVER, err))
			return false;
	struct printing printing = { .rest = buf_slice(lines), .ok = true, .err = err };
	busy = true;
	bool finished = task_offload(print_all, stop_printing, &printing, &cancelled);
	busy = false;
	condition_signal(&free_again);
	lines->len = 0;
	if (!finished)
		*err = cancelled;
	return finished && printing.ok;
}
