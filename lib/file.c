#include "lib/file.h"

#include "lib/buf.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utf8proc.h>

bool file_error(struct error *err, const char *verb, const char *path)
{
	int cause = errno;
	bool passing = cause == ENOSPC || cause == EDQUOT || cause == EIO || cause == EMFILE || cause == ENFILE;
	error_set(
	    err, passing ? ERROR_TRANSIENT : ERROR_PERMANENT, "cannot %s \"%s\": %s", verb, path, strerror(cause));
	errno = cause;
	return false;
}

bool file_read(const char *path, size_t limit, struct slice *bytes, struct arena *arena, struct error *err)
{
	enum { STEP = 64 << 10 };
	struct buf all = { 0 };
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return file_error(err, "read", path);
	ssize_t got;
	while ((got = read(fd, buf_reserve(&all, STEP), STEP)) > 0 && all.len + (size_t)got <= limit)
		all.len += (size_t)got;
	if (got < 0)
		file_error(err, "read", path);
	else if (got > 0)
		error_set(err, ERROR_PERMANENT, "\"%s\" is larger than %zu MB", path, limit >> 20);
	else
		*bytes = (struct slice){ arena_strndup(arena, all.ptr, all.len), all.len };
	close(fd);
	buf_free(&all);
	return got == 0;
}

bool file_read_text(const char *path, size_t limit, struct slice *text, struct arena *arena, struct error *err)
{
	if (!file_read(path, limit, text, arena, err))
		return false;
	if (strncmp(text->ptr, "\xEF\xBB\xBF", 3) == 0)
		*text = (struct slice){ text->ptr + 3, text->len - 3 };
	int line = 1;
	for (size_t at = 0; at < text->len;) {
		utf8proc_int32_t point;
		utf8proc_ssize_t len = utf8proc_iterate(
		    (const utf8proc_uint8_t *)text->ptr + at, (utf8proc_ssize_t)(text->len - at), &point);
		if (len < 0 || point == 0) {
			error_set(err, ERROR_JOB, "%s:%d: this is not UTF-8 text", path, line);
			return error_hint(err, "Save the file as UTF-8, not as UTF-16 or in a national code page.");
		}
		line += point == '\n';
		at += (size_t)len;
	}
	return true;
}

bool file_write_all(int fd, struct slice bytes, const char *path, struct error *err)
{
	for (size_t done = 0; done < bytes.len;) {
		ssize_t wrote = write(fd, bytes.ptr + done, bytes.len - done);
		if (wrote < 0 && errno != EINTR)
			return file_error(err, "write", path);
		done += (size_t)MAX(wrote, 0);
	}
	return true;
}

bool folder_sync_parent(const char *path, struct error *err)
{
	char *copy = xstrdup(path), *parent = dirname(copy);
	int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool ok = (fd >= 0 && fsync(fd) == 0) || file_error(err, "sync", parent);
	if (fd >= 0)
		close(fd);
	free(copy);
	return ok;
}

bool file_replace(const char *path, struct slice bytes, bool durable, struct error *err)
{
	char *draft = xprintf("%s.new", path);
	int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	bool ok = (fd >= 0 || file_error(err, "create", draft)) && file_write_all(fd, bytes, draft, err) &&
	    (!durable || fsync(fd) == 0 || file_error(err, "sync", draft)) &&
	    (rename(draft, path) == 0 || file_error(err, "replace", path)) &&
	    (!durable || folder_sync_parent(path, err));
	if (fd >= 0)
		close(fd);
	free(draft);
	return ok;
}

const char *file_temporary_folder(void)
{
	const char *folder = getenv("TMPDIR");
	return folder && folder[0] ? folder : "/var/tmp";
}

int file_temporary(struct error *err)
{
	char *path = xprintf("%s/st-agent-XXXXXX", file_temporary_folder());
	int fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		unlink(path);
	else
		file_error(err, "make a temporary file in", file_temporary_folder());
	free(path);
	return fd;
}

bool folder_make(const char *path, struct error *err)
{
	if (mkdir(path, 0777) == 0 || errno == EEXIST)
		return true;
	if (errno != ENOENT || path[0] == '\0')
		return file_error(err, "create", path);
	char *copy = xstrdup(path);
	bool ok = folder_make(dirname(copy), err) &&
	    (mkdir(path, 0777) == 0 || errno == EEXIST || file_error(err, "create", path));
	free(copy);
	return ok;
}
