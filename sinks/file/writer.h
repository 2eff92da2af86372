/*
 * writer: the destination that the file sinks share. A sink says where a table's files go and how a row looks;
 * this keeps the drafts, and decides when they appear: at a commit, at a copy's RESHAPE_LOADED, or, for the rows
 * of a batch job's source without a log, when the whole job has succeeded.
 */
#pragma once

#include "cdc/row_kind.h"
#include "sinks/file/depot.h"

struct writer;
struct file_table;

struct file_format {
	/* A table starts: clear its way. With `dry`, only say whether that would work. */
	bool (*start)(struct writer *writer, struct file_table *table, bool dry, struct error *err);
	bool (*add)(
	    struct writer *writer, struct file_table *table, const struct change *change, struct error *err);
};

/* Embedded by a sink's prototype. */
struct file_proto {
	struct sink_proto base;
	const struct file_format *format;
	const struct settings *settings;
	struct arena arena;
	const char *root;
	int64_t interval_ms; /* between commits, unless the job sets checkpoint.interval */
	struct depot *depot;
	uint64_t instances, commits;
	struct drafts held;  /* of copies that are not in place yet */
	struct map deferred; /* an owner to the `struct drafts` that wait for the end of a batch job */
};

/* Embedded by a sink's instance. */
struct file_table {
	struct sink base;
	struct file_proto *proto;
	struct arena arena;
	uint64_t serial;
	bool loading;
};

struct writer {
	struct destination base;
	struct file_proto *proto;
	char *owner;
	bool has_marks;
	struct drafts drafts; /* since the last commit */
	struct map open;      /* "SERIAL SLOT" to the draft that takes rows */
	struct buf key;       /* of `last` */
	struct draft *last;
	size_t waiting; /* bytes in the drafts' buffers, which the format counts */
	struct arena scratch;
};

void file_proto_init(struct file_proto *proto, const char *path, bool is_folder, const struct settings *settings);
void file_proto_free(struct file_proto *proto);
/* Sets `place`, and makes the rendered option `path` the `target`. */
bool file_table_init(struct file_table *t, struct file_proto *proto, const struct table *table,
    const struct node *section, struct error *err);
void file_table_free(struct file_table *t);
/* Every column of the table. */
struct key file_table_columns(struct file_table *t, const struct table *table);

/* The draft that takes the table's rows for `slot`, which is any text; NULL if none was begun since the commit. */
struct draft *writer_find(struct writer *writer, const struct file_table *t, struct slice slot);
/* Begins a draft for the slot that was looked for last. */
struct draft *writer_begin(
    struct writer *writer, const struct file_table *t, const char *target, const char *suffix);
/* Like change_rows(), but a new row that is not whole is an ERROR_TABLE. */
bool writer_rows(
    struct writer *writer, const struct change *change, struct kind_row rows[2], size_t *count, struct error *err);

struct destination *writer_open(struct sink_proto *proto, const char *place, const char *owner, struct error *err);
void writer_close(struct destination *dest);
bool writer_load_marks(struct destination *dest, bool claim, struct map *marks, struct error *err);
bool writer_write(struct destination *dest, const struct change *changes, size_t count, struct error *err);
bool writer_reshape(struct destination *dest, const struct reshape *steps, size_t count, struct error *err);
bool writer_commit(struct destination *dest, const struct mark *marks, size_t count, struct error *err);
int64_t writer_commit_interval(const struct destination *dest);
bool writer_load_begin(struct destination *dest, struct sink *sink, unsigned flags, struct error *err);
bool writer_finish(struct sink_proto *proto, struct error *err);
bool writer_plan(struct destination *dest, struct sink *sink, struct buf *statements, struct error *err);

#define WRITER_OPS \
	.keeps_history = true, .one_writer = true, .open = writer_open, .close = writer_close, \
	.load_marks = writer_load_marks, .write = writer_write, .reshape = writer_reshape, \
	.commit = writer_commit, .commit_interval = writer_commit_interval, .load_begin = writer_load_begin, \
	.finish = writer_finish, .plan = writer_plan
