#include "lib/encode.h"
#include "lib/file.h"
#include "sinks/file/file_sinks.h"
#include "sinks/file/writer.h"
#include "sinks/format/delimited.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILES = 10000, INTERVAL_MS = 1000 };
enum write_mode { NO_OVERWRITE, OVERWRITE };

struct csv {
	struct file_proto files;
	const char *path, *delimiter;
	int64_t file_count;
	int mode;
	struct delimited format;
	struct map tables; /* a target to the first table that went there */
};

struct csv_table {
	struct file_table file;
	struct key columns;
	size_t turn;
};

#define CSV(option, field, kind) .name = (option), .offset = offsetof(struct csv, field), .type = (kind)
static const struct option_spec csv_options[] = {
	{ CSV("path", path, OPTION_STRING), .required = true },
	{ CSV("field_delimiter", delimiter, OPTION_STRING), .preset = "," },
	{ CSV("num_files", file_count, OPTION_INT), .min = 1, .max = MAX_FILES },
	{ CSV("write_mode", mode, OPTION_ENUM),
	    .choices = (const char *const[]){ "NO_OVERWRITE", "OVERWRITE", NULL } },
	{ 0 },
};

static struct csv *csv_of(const struct file_table *t)
{
	return container_of(t->proto, struct csv, files);
}

static bool report_in_the_way(const char *path, bool replaceable, struct error *err)
{
	error_set(err, ERROR_PERMANENT, "\"%s\" exists%s", path,
	    replaceable ? " already" : ", and is not what Csv writes");
	return error_hint(
	    err, "Move it away, or %s.", replaceable ? "set write_mode = OVERWRITE" : "choose another path");
}

/* Does the folder hold only what a run with several files leaves? With `deletes`, empties it. */
static bool only_numbered_files(const char *path, bool deletes)
{
	DIR *folder = opendir(path);
	bool ours = folder != NULL;
	for (struct dirent *entry; ours && (entry = readdir(folder)) != NULL;) {
		const char *name = entry->d_name;
		struct stat status;
		if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
			ours = name[0] != '0' && name[strspn(name, "0123456789")] == '\0' &&
			    fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
			    S_ISREG(status.st_mode) && (!deletes || unlinkat(dirfd(folder), name, 0) == 0);
	}
	if (folder != NULL)
		closedir(folder);
	return ours;
}

struct clearing {
	enum write_mode mode;
	bool for_folder, dry;
};

/* An old file stays until the new one takes its place. */
static bool clear_path(const char *path, const void *arg, struct error *err)
{
	const struct clearing *c = arg;
	struct stat status;
	if (c->for_folder && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return true;
	if (lstat(path, &status) != 0)
		return errno == ENOENT || (errno == ENOTDIR && c->dry) || file_error(err, "create", path);
	bool file = S_ISREG(status.st_mode),
	     replaceable = file || (S_ISDIR(status.st_mode) && only_numbered_files(path, false));
	if (c->mode == NO_OVERWRITE || !replaceable)
		return report_in_the_way(path, replaceable, err);
	if (c->dry || (file && !c->for_folder))
		return true;
	return (file ? unlink(path) == 0 : only_numbered_files(path, true) && rmdir(path) == 0) ||
	    file_error(err, "delete", path);
}

static const char *file_path(const struct file_table *t, size_t index, struct arena *arena)
{
	return csv_of(t)->file_count == 1 ? t->base.target
	                                  : arena_printf(arena, "%s/%zu", t->base.target, index + 1);
}

static struct draft *draft_at(struct writer *writer, const struct file_table *t, size_t index)
{
	char slot[NUMBER_TEXT_SIZE];
	struct draft *draft = writer_find(writer, t, (struct slice){ slot, print_uint(slot, index) });
	return draft ? draft : writer_begin(writer, t, file_path(t, index, &writer->scratch), NULL);
}

/* A file has no header and no column for the table, so only tables that look alike can share one. */
static bool check_company(struct csv *csv, const struct sink *sink, struct error *err)
{
	const struct table *table = sink->table, *first = map_get(&csv->tables, sink->target);
	bool alike = first != NULL && first->column_count == table->column_count &&
	    first->only_inserts == table->only_inserts;
	for (size_t i = 0; alike && i < table->column_count; i++)
		alike = strcmp(first->columns[i].name, table->columns[i].name) == 0;
	if (first == NULL || alike || strcmp(first->path, table->path) == 0) {
		table_unref(map_put(&csv->tables, sink->target, table_ref(table)));
		return true;
	}
	error_set(err, ERROR_PERMANENT, "tables \"%s\" and \"%s\" differ, and would both be written to \"%s\"",
	    first->path, table->path, sink->target);
	return error_hint(err, "Put ${table_name} or ${table_full_name} in the sink's path.");
}

static bool csv_start(struct writer *writer, struct file_table *t, bool dry, struct error *err)
{
	struct csv *csv = csv_of(t);
	struct clearing folder = { csv->mode, true, dry }, file = { csv->mode, false, dry };
	if (!check_company(csv, &t->base, err) ||
	    (csv->file_count > 1 && !depot_adopt(csv->files.depot, t->base.target, clear_path, &folder, dry, err)))
		return false;
	for (size_t i = 0; i < (size_t)csv->file_count; i++) {
		if (!depot_adopt(csv->files.depot, file_path(t, i, &writer->scratch), clear_path, &file, dry, err))
			return false;
		if (!dry)
			draft_at(writer, t, i); /* so that the file is made even if no row comes */
	}
	return true;
}

static void add_line(
    struct writer *writer, struct csv_table *t, size_t file, const char *kind, const struct value *row)
{
	const struct delimited *format = &csv_of(&t->file)->format;
	const struct table *table = t->file.base.table;
	struct buf *out = &draft_at(writer, &t->file, file)->waiting;
	size_t start = out->len;
	if (!table->only_inserts) {
		if (strstr(kind, format->between.ptr) != NULL)
			buf_quoted(out, slice_of(kind), '"');
		else
			buf_text(out, kind);
		buf_add(out, format->between.ptr, format->between.len);
	}
	delimited_row(out, format, table, t->columns, row, &writer->scratch);
	buf_char(out, '\n');
	writer->waiting += out->len - start;
}

/* Order holds only within a file, so the changes of one row must all go to the same. */
static size_t choose_file(struct csv_table *t, const struct value *row)
{
	const struct table *table = t->file.base.table;
	const struct key *key = table->identity.count > 0 ? &table->identity : &t->columns;
	size_t files = (size_t)csv_of(&t->file)->file_count;
	uint64_t hash = 0;
	if (files == 1 || table->only_inserts)
		return t->turn = t->turn + 1 < files ? t->turn + 1 : 0;
	for (size_t i = 0; i < key->count; i++)
		if (row[key->columns[i]].state == VALUE_SET)
			hash = hash_bytes(row[key->columns[i]].ptr, row[key->columns[i]].len, hash);
	return hash % files;
}

/* A line for rows that the log does not list: it holds only the foreign key's values, if any. */
static void add_everywhere(
    struct writer *writer, struct csv_table *t, const char *kind, const struct key *key, const struct value *values)
{
	struct value *row = ARENA_NEW(&writer->scratch, struct value, t->columns.count);
	for (size_t i = 0; key != NULL && i < key->count; i++)
		row[key->columns[i]] = values[i];
	for (size_t i = 0; i < (size_t)csv_of(&t->file)->file_count; i++)
		add_line(writer, t, i, kind, row);
}

static bool csv_add(struct writer *writer, struct file_table *file, const struct change *change, struct error *err)
{
	struct csv_table *t = container_of(file, struct csv_table, file);
	struct kind_row rows[2];
	size_t count;
	if (file->base.table->only_inserts && change->kind != CHANGE_INSERT)
		return error_set(
		    err, ERROR_TABLE, "\"%s\" has no column for the kind of change", file->base.target);
	if (!writer_rows(writer, change, rows, &count, err))
		return false;
	for (size_t i = 0; i < count; i++)
		add_line(writer, t, choose_file(t, rows[i].values), row_kind_signs[rows[i].kind], rows[i].values);
	if (change->kind == CHANGE_TRUNCATE)
		add_everywhere(writer, t, "-T", NULL, NULL);
	if (change->kind == CHANGE_CASCADE) {
		const struct key *key = &change->table->foreign_keys[change->foreign_key].key;
		add_everywhere(writer, t, "-C", key, change->before);
		if (change->after != NULL)
			add_everywhere(writer, t, "+C", key, change->after);
	}
	return true;
}

static void csv_destroy(struct sink_proto *proto)
{
	struct csv *csv = container_of(proto, struct csv, files.base);
	map_free(&csv->tables, table_unref_item);
	file_proto_free(&csv->files);
	free(csv);
}

static struct sink_proto *csv_configure(
    const struct node *section, const struct settings *settings, struct error *err)
{
	static const struct file_format format = { csv_start, csv_add };
	struct csv *csv = NEW(struct csv);
	csv->files = (struct file_proto){ .format = &format, .interval_ms = INTERVAL_MS };
	csv->file_count = MIN(settings->parallelism, MAX_FILES);
	bool ok = options_read(csv_options, section, csv, &csv->files.arena, err);
	if (ok && csv->path[0] == '\0')
		ok = node_error(section, err, "option \"path\" must not be empty");
	if (ok && (csv->delimiter[0] == '\0' || strpbrk(csv->delimiter, "\"\r\n") != NULL))
		ok = node_error(option_find(section, "field_delimiter"), err,
		    "option \"field_delimiter\" must not be empty, or hold a quote or a line end");
	if (!ok) {
		csv_destroy(&csv->files.base);
		return NULL;
	}
	csv->format = (struct delimited){ DIALECT_FLINK, slice_of(csv->delimiter), .row_end = SLICE("\n") };
	delimited_prepare(&csv->format);
	file_proto_init(&csv->files, csv->path, false, settings);
	return &csv->files.base;
}

static void csv_destroy_sink(struct sink *sink)
{
	struct csv_table *t = container_of(sink, struct csv_table, file.base);
	file_table_free(&t->file);
	free(t);
}

static struct sink *csv_instantiate(
    struct sink_proto *proto, const struct table *table, const struct node *rendered, struct error *err)
{
	struct csv_table *t = NEW(struct csv_table);
	t->columns = file_table_columns(&t->file, table);
	t->turn = MAX_FILES;
	if (file_table_init(&t->file, container_of(proto, struct file_proto, base), table, rendered, err))
		return &t->file.base;
	csv_destroy_sink(&t->file.base);
	return NULL;
}

const struct sink_ops csv_sink = {
	.name = "Csv",
	.options = csv_options,
	.unrendered = (const char *const[]){ "path", NULL },
	.configure = csv_configure,
	.instantiate = csv_instantiate,
	.destroy_sink = csv_destroy_sink,
	.destroy_proto = csv_destroy,
	WRITER_OPS,
};
