/* file: whole files and folders. These calls block, so a running job makes them through task_offload(). */
#pragma once

#include "lib/arena.h"
#include "lib/error.h"

/* The file's bytes, with a NUL after them. On failure errno tells why. */
bool file_read(const char *path, size_t limit, struct slice *bytes, struct arena *arena, struct error *err);
/* The same for what a person saved: it must be UTF-8, and loses its byte-order mark. */
bool file_read_text(const char *path, size_t limit, struct slice *text, struct arena *arena, struct error *err);
/* Replaces the file at once. If `durable`, the new one is on the disk when this returns. */
bool file_replace(const char *path, struct slice bytes, bool durable, struct error *err);

/* $TMPDIR, or /var/tmp. */
const char *file_temporary_folder(void);
/* Opens a file there that has no name, and so vanishes with its descriptor. -1 on failure. */
int file_temporary(struct error *err);

bool file_write_all(int fd, struct slice bytes, const char *path, struct error *err);
/* Makes the folder, and those above it. */
bool folder_make(const char *path, struct error *err);
/* Makes durable the names in the folder that holds `path`. */
bool folder_sync_parent(const char *path, struct error *err);

/* "cannot VERB "PATH": " and errno's text, which it keeps. A full disk is an ERROR_TRANSIENT. Returns false. */
bool file_error(struct error *err, const char *verb, const char *path);
