#include "sinks/file/folder_mode.h"

#include "lib/file.h"
#include "sinks/file/ledger.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

/* Counts the files under `path`, and with `deletes` removes them and the folders that held them. */
static bool walk(const char *path, bool deletes, size_t *files, struct error *err)
{
	FTS *tree = fts_open(
	    (char *const[]){ (char *)path, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);
	bool ok = tree != NULL || file_error(err, "read", path);
	for (FTSENT *entry; ok && (entry = fts_read(tree)) != NULL;) {
		if (strncmp(entry->fts_name, DEPOT_PREFIX, strlen(DEPOT_PREFIX)) == 0) {
			fts_set(tree, entry, FTS_SKIP);
		} else if (entry->fts_info == FTS_DP) {
			if (deletes && entry->fts_level > 0)
				rmdir(entry->fts_path); /* fails, rightly, if a depot is in it */
		} else if (entry->fts_info != FTS_D) {
			++*files;
			ok = !deletes || unlink(entry->fts_path) == 0 || file_error(err, "delete", entry->fts_path);
		}
	}
	if (tree != NULL)
		fts_close(tree);
	return ok;
}

static bool is_same_folder(const struct stat *status, const char *path)
{
	struct stat other;
	return path != NULL && stat(path, &other) == 0 && other.st_dev == status->st_dev &&
	    other.st_ino == status->st_ino;
}

bool folder_mode_apply(const char *path, const void *arg, struct error *err)
{
	const struct folder_mode *mode = arg;
	bool deletes = mode->schema == RECREATE_SCHEMA || mode->data == DROP_DATA;
	struct stat status;
	size_t files = 0;
	if (stat(path, &status) != 0) {
		if (errno != ENOENT)
			return file_error(err, "use", path);
		if (mode->schema != ERROR_WHEN_SCHEMA_NOT_EXIST)
			return mode->dry || folder_make(path, err);
		error_set(err, ERROR_PERMANENT, "folder \"%s\" does not exist", path);
		return error_hint(err, "Make it, or remove schema_save_mode.");
	}
	if (!S_ISDIR(status.st_mode)) {
		error_set(err, ERROR_PERMANENT, "\"%s\" is no folder", path);
		return error_hint(err, "LocalFile writes files into a folder; the sink Csv writes a single file.");
	}
	if (deletes &&
	    (is_same_folder(&status, "/") || is_same_folder(&status, ".") ||
	        is_same_folder(&status, getenv("HOME")))) {
		error_set(
		    err, ERROR_PERMANENT, "the save mode would empty \"%s\", a root, home or working folder", path);
		return error_hint(err, "Give the sink a folder of its own.");
	}
	if ((deletes || mode->data == ERROR_WHEN_DATA_EXISTS) && !walk(path, deletes && !mode->dry, &files, err))
		return false;
	if (deletes || files == 0)
		return true;
	error_set(err, ERROR_PERMANENT, "folder \"%s\" holds files already", path);
	return error_hint(err, "Move them away, or choose another data_save_mode.");
}
