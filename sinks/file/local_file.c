#include "lib/date_pattern.h"
#include "lib/encode.h"
#include "lib/log.h"
#include "placeholder/placeholder.h"
#include "sinks/file/encoding.h"
#include "sinks/file/file_sinks.h"
#include "sinks/file/folder_mode.h"
#include "sinks/file/safe_path.h"
#include "sinks/file/writer.h"
#include "sinks/format/delimited.h"
#include "sinks/format/json_row.h"

#include <inttypes.h>
#include <strings.h>

enum { INTERVAL_MS = 10000 };
enum file_type { FILE_TEXT, FILE_CSV, FILE_JSON };
static const char *const suffixes[] = { ".txt", ".csv", ".json" };

struct config {
	const char *path, *between, *row_end, *encoding, *date, *time, *timestamp, *name, *name_time, *folders;
	int type, codec;
	bool header, partitions_in_file;
	struct names columns, partitions;
	int64_t most_rows;
	struct folder_mode mode;
};

#define CONFIG(option, field, kind) .name = (option), .offset = offsetof(struct config, field), .type = (kind)
static const struct option_spec local_options[] = {
	{ CONFIG("path", path, OPTION_STRING), .required = true },
	{ CONFIG("file_format_type", type, OPTION_ENUM), .preset = "csv",
	    .choices = (const char *const[]){ "text", "csv", "json", NULL } },
	{ CONFIG("field_delimiter", between, OPTION_STRING) },
	{ CONFIG("row_delimiter", row_end, OPTION_STRING), .preset = "\n" },
	{ CONFIG("enable_header_write", header, OPTION_BOOL) },
	{ CONFIG("sink_columns", columns, OPTION_LIST) },
	{ CONFIG("encoding", encoding, OPTION_STRING), .preset = "UTF-8" },
	{ CONFIG("date_format", date, OPTION_STRING) },
	{ CONFIG("time_format", time, OPTION_STRING) },
	{ CONFIG("datetime_format", timestamp, OPTION_STRING) },
	{ CONFIG("file_name_expression", name, OPTION_STRING), .preset = "${transactionId}" },
	{ CONFIG("filename_time_format", name_time, OPTION_STRING), .preset = "yyyy.MM.dd" },
	{ CONFIG("partition_by", partitions, OPTION_LIST) },
	{ CONFIG("partition_dir_expression", folders, OPTION_STRING) },
	{ CONFIG("is_partition_field_write_in_file", partitions_in_file, OPTION_BOOL) },
	{ CONFIG("batch_size", most_rows, OPTION_INT), .preset = "1000000", .min = 1, .max = INT64_MAX },
	{ CONFIG("compress_codec", codec, OPTION_ENUM), .choices = (const char *const[]){ "none", NULL } },
	{ CONFIG("schema_save_mode", mode.schema, OPTION_ENUM), .choices = schema_save_modes },
	{ CONFIG("data_save_mode", mode.data, OPTION_ENUM), .choices = data_save_modes },
	{ "is_enable_transaction", .type = OPTION_IGNORED },
	{ "tmp_path", .type = OPTION_IGNORED },
	{ "custom_filename", .type = OPTION_IGNORED },
	{ "have_partition", .type = OPTION_IGNORED },
	{ 0 },
};

struct local {
	struct file_proto files;
	struct config config;
	struct delimited format;
	struct encoding *encoding;
	struct zone *zone;
	int64_t began_ms;
	uint64_t random;
	struct buf folder; /* of the row at hand */
};

struct local_table {
	struct file_table file;
	struct key columns, partitions;
	const char *name, *folders;
	bool warned;
};

static struct local *local_of(const struct local_table *t)
{
	return container_of(t->file.proto, struct local, files);
}

static bool local_start(struct writer *writer UNUSED, struct file_table *t, bool dry, struct error *err)
{
	struct folder_mode mode = container_of(t->proto, struct local, files)->config.mode;
	mode.dry = dry;
	return depot_adopt(t->proto->depot, t->base.target, folder_mode_apply, &mode, dry, err);
}

static bool add_name_part(void *arg, const struct placeholder *found, struct buf *out)
{
	struct local *local = arg;
	if (slice_equal(found->name, SLICE("transactionId"))) {
		buf_printf(out, "T_%" PRId64 "_%010" PRIx64 "_0_%" PRIu64, local->began_ms, local->random >> 24,
		    local->files.commits + 1);
	} else if (slice_equal(found->name, SLICE("uuid"))) {
		uint64_t high = safe_path_random(), low = safe_path_random();
		buf_printf(out, "%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-a%03" PRIx64 "-%012" PRIx64, high >> 32,
		    high >> 16 & 0xFFFF, high & 0xFFF, low >> 52, low & 0xFFFFFFFFFFFF);
	} else if (slice_equal(found->name, SLICE("now"))) {
		date_pattern_format(out, slice_of(local->config.name_time), PATTERN_NEW,
		    zone_show(local->zone, moment_of_ms(clock_wall_ms())),
		    MOMENT_DATE | MOMENT_TIME | MOMENT_OFFSET);
	} else {
		return false;
	}
	return true;
}

struct placing {
	struct local_table *table;
	const struct value *row;
	struct arena *scratch;
};

static void add_partition_value(const struct placing *p, size_t column, struct buf *out)
{
	size_t start = out->len;
	if (p->row[column].state != VALUE_SET)
		buf_text(out, "__HIVE_DEFAULT_PARTITION__");
	delimited_value(out, &local_of(p->table)->format, &p->table->file.base.table->columns[column].type,
	    p->row[column], p->scratch);
	struct slice text = { arena_strndup(p->scratch, buf_slice(out).ptr + start, out->len - start),
		out->len - start };
	out->len = start;
	safe_path_add(out, text);
}

/* ${k0} is the name of the first partition column, and ${v0} its value. */
static bool add_folder_part(void *arg, const struct placeholder *found, struct buf *out)
{
	const struct placing *p = arg;
	int64_t index;
	char letter = found->name.ptr[0];
	if ((letter != 'k' && letter != 'v') ||
	    !parse_int((struct slice){ found->name.ptr + 1, found->name.len - 1 }, &index) || index < 0 ||
	    (size_t)index >= p->table->partitions.count)
		return false;
	size_t column = p->table->partitions.columns[index];
	if (letter == 'k')
		safe_path_add(out, slice_of(p->table->file.base.table->columns[column].name));
	else
		add_partition_value(p, column, out);
	return true;
}

static struct draft *draft_for(struct writer *writer, struct local_table *t, const struct value *row)
{
	struct local *local = local_of(t);
	local->folder.len = 0;
	if (t->partitions.count > 0) {
		placeholder_expand(
		    &local->folder, t->folders, add_folder_part, &(struct placing){ t, row, &writer->scratch });
		buf_char(&local->folder, '/');
	}
	struct draft *draft = writer_find(writer, &t->file, buf_slice(&local->folder));
	if (draft != NULL && draft->rows < local->config.most_rows)
		return draft;
	struct buf stem = { 0 };
	buf_printf(&stem, "%s/%s", t->file.base.target, buf_string(&local->folder));
	placeholder_expand(&stem, t->name, add_name_part, local);
	draft = writer_begin(writer, &t->file, buf_string(&stem), suffixes[local->config.type]);
	buf_free(&stem);
	return draft;
}

static bool add_row(struct writer *writer, struct local_table *t, const struct value *row, struct error *err)
{
	struct local *local = local_of(t);
	const struct table *table = t->file.base.table;
	struct draft *draft = draft_for(writer, t, row);
	struct buf *out = &draft->waiting;
	size_t start = out->len;
	bool first = draft->rows++ == 0, header = first && local->config.header && local->config.type != FILE_JSON;
	if (header)
		delimited_header(out, &local->format, table, t->columns, &writer->scratch);
	if (header || !first)
		buf_add(out, local->format.row_end.ptr, local->format.row_end.len);
	if (local->config.type == FILE_JSON)
		json_row(out, table, t->columns, row, &writer->scratch);
	else
		delimited_row(out, &local->format, table, t->columns, row, &writer->scratch);
	if (local->encoding != NULL && !encoding_convert(local->encoding, out, start, first)) {
		error_set(err, ERROR_TABLE, "a row of \"%s\" cannot be written in %s", table->path,
		    local->config.encoding);
		return error_hint(err, "Choose an encoding that has every character, such as UTF-8.");
	}
	writer->waiting += out->len - start;
	return true;
}

static bool local_add(
    struct writer *writer, struct file_table *file, const struct change *change, struct error *err)
{
	struct local_table *t = container_of(file, struct local_table, file);
	struct kind_row rows[2];
	size_t count;
	if (change->kind != CHANGE_INSERT && !t->warned) {
		log_warning(
		    "LocalFile does not show the kind of a change; add RowKindExtractor, or use Csv table=%s",
		    change->table->path);
		t->warned = true;
	}
	bool ok = writer_rows(writer, change, rows, &count, err);
	for (size_t i = 0; ok && i < count; i++)
		ok = add_row(writer, t, rows[i].values, err);
	return ok;
}

static bool check_config(const struct config *config, const struct node *section, struct error *err)
{
	const char *const patterns[] = { config->date, config->time, config->timestamp, config->name_time };
	for (size_t i = 0; i < COUNT(patterns); i++)
		if (patterns[i] != NULL && !date_pattern_check(slice_of(patterns[i]), err))
			return false;
	if (config->path[0] == '\0' || config->between[0] == '\0' || config->row_end[0] == '\0')
		return node_error(
		    section, err, "options \"path\", \"field_delimiter\" and \"row_delimiter\" must not be empty");
	return config->mode.data != CUSTOM_PROCESSING ||
	    node_error(option_find(section, "data_save_mode"), err, "LocalFile has no CUSTOM_PROCESSING");
}

static void local_destroy(struct sink_proto *proto)
{
	struct local *local = container_of(proto, struct local, files.base);
	file_proto_free(&local->files);
	encoding_free(local->encoding);
	buf_free(&local->folder);
	free(local);
}

static struct sink_proto *local_configure(
    const struct node *section, const struct settings *settings, struct error *err)
{
	static const struct file_format format = { local_start, local_add };
	struct local *local = NEW(struct local);
	struct config *config = &local->config;
	local->files = (struct file_proto){ .format = &format, .interval_ms = INTERVAL_MS };
	bool ok = options_read(local_options, section, config, &local->files.arena, err);
	if (config->between == NULL)
		config->between = config->type == FILE_CSV ? "," : "\x01";
	if (!ok || !check_config(config, section, err) || !encoding_open(&local->encoding, config->encoding, err) ||
	    (local->zone = zone_find(settings->zone, err)) == NULL) {
		local_destroy(&local->files.base);
		return NULL;
	}
	local->format =
	    (struct delimited){ config->type == FILE_CSV ? DIALECT_CSV : DIALECT_TEXT, slice_of(config->between),
		    slice_of(config->row_end), config->date, config->time, .timestamp = config->timestamp };
	delimited_prepare(&local->format);
	local->began_ms = clock_wall_ms();
	local->random = safe_path_random();
	file_proto_init(&local->files, config->path, true, settings);
	return &local->files.base;
}

/* Names match in any letter case, but an exact match wins. */
static bool find_columns(struct local_table *t, const struct table *table, struct names names,
    const struct node *where, struct key *key, struct error *err)
{
	*key = (struct key){ ARENA_NEW(&t->file.arena, uint16_t, names.count), names.count };
	for (size_t i = 0; i < names.count; i++) {
		int column = table_find_column(table, names.items[i]);
		for (size_t j = 0; column < 0 && j < table->column_count; j++)
			column = strcasecmp(table->columns[j].name, names.items[i]) == 0 ? (int)j : -1;
		if (column < 0)
			return node_error(
			    where, err, "table \"%s\" has no column \"%s\"", table->path, names.items[i]);
		key->columns[i] = (uint16_t)column;
	}
	return true;
}

static bool choose_columns(
    struct local_table *t, const struct table *table, const struct node *rendered, struct error *err)
{
	struct config config = { 0 };
	struct key listed;
	if (!options_read(local_options, rendered, &config, &t->file.arena, err) ||
	    !find_columns(
	        t, table, config.partitions, option_find(rendered, "partition_by"), &t->partitions, err) ||
	    !find_columns(t, table, config.columns, option_find(rendered, "sink_columns"), &listed, err))
		return false;
	if (listed.count == 0)
		listed = file_table_columns(&t->file, table);
	t->columns.columns = listed.columns;
	for (size_t i = 0; i < listed.count; i++)
		if (config.partitions_in_file || !key_has(&t->partitions, listed.columns[i]))
			t->columns.columns[t->columns.count++] = listed.columns[i];
	if (t->columns.count > 0)
		return true;
	node_error(rendered, err, "partition_by leaves table \"%s\" no column to write", table->path);
	return error_hint(err, "Set is_partition_field_write_in_file = true.");
}

static const char *default_folders(size_t count, struct arena *arena)
{
	const char *folders = "";
	for (size_t i = 0; i < count; i++)
		folders = arena_printf(arena, "%s%s${k%zu}=${v%zu}", folders, i ? "/" : "", i, i);
	return folders;
}

static void local_destroy_sink(struct sink *sink)
{
	struct local_table *t = container_of(sink, struct local_table, file.base);
	file_table_free(&t->file);
	free(t);
}

static struct sink *local_instantiate(
    struct sink_proto *proto, const struct table *table, const struct node *rendered, struct error *err)
{
	struct local *local = container_of(proto, struct local, files.base);
	struct local_table *t = NEW(struct local_table);
	struct arena *arena = &t->file.arena;
	if (file_table_init(&t->file, &local->files, table, rendered, err) &&
	    choose_columns(t, table, rendered, err) &&
	    (t->name = safe_path_render(rendered, "file_name_expression", local->config.name, table, arena, err)) &&
	    (t->folders = safe_path_render(rendered, "partition_dir_expression",
	         default_folders(t->partitions.count, arena), table, arena, err)))
		return &t->file.base;
	local_destroy_sink(&t->file.base);
	return NULL;
}

const struct sink_ops local_file_sink = {
	.name = "LocalFile",
	.options = local_options,
	.unrendered = (const char *const[]){ "path", "file_name_expression", "partition_dir_expression", NULL },
	.configure = local_configure,
	.instantiate = local_instantiate,
	.destroy_sink = local_destroy_sink,
	.destroy_proto = local_destroy,
	WRITER_OPS,
};
