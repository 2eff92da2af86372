#include "sinks/values/events.h"

#include "cdc/flink_pattern.h"
#include "cdc/flink_text.h"
#include "cdc/plain.h"

#include <inttypes.h>

void view_init(struct view *view, const struct table *table, const struct settings *settings)
{
	*view = (struct view){
		.table = table, .prefix = settings->parallelism > 1 ? "0> " : "", .metadata = settings->metadata
	};
	view->id = flink_id_text(&view->arena, flink_table_id(table, settings));
	view->types = ARENA_NEW(&view->arena, struct type, table->column_count);
	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];
		bool servers_json = column->type.kind == TYPE_JSON && column->native != NULL;
		view->types[i] = servers_json ? (struct type){ .kind = TYPE_TEXT }
		                              : plain_type(&column->type, true, &view->arena);
	}
}

static void start_event(struct buf *out, const struct view *view, const char *name)
{
	buf_text(out, view->prefix);
	buf_text(out, name);
	buf_text(out, "Event{tableId=");
	buf_text(out, view->id);
}

static void print_value(struct buf *out, const struct view *view, size_t column, struct value value)
{
	const struct type *own = &view->table->columns[column].type;
	struct buf plain = { 0 };
	if (value.state == VALUE_SET && plain_differs(own, true) && plain_value(&plain, own, value_slice(value)))
		value = value_of(buf_string(&plain), plain.len);
	if (value.state == VALUE_ABSENT) /* Debezium's word for it */
		buf_text(out, "__debezium_unavailable_value");
	else
		flink_value_print(out, &view->types[column], value);
	buf_free(&plain);
}

static void print_type(struct buf *out, const struct view *view, size_t column)
{
	flink_type_print(out, &view->types[column]);
	buf_text(out, view->table->columns[column].not_null ? " NOT NULL" : "");
}

static void print_column(struct buf *out, const struct view *view, size_t index)
{
	const struct column *column = &view->table->columns[index];
	buf_quoted(out, slice_of(column->name), '`');
	buf_char(out, ' ');
	print_type(out, view, index);
	if (column->comment != NULL && *column->comment != '\0') {
		buf_char(out, ' ');
		buf_quoted(out, slice_of(column->comment), '\'');
	}
	if (column->preset.state == VALUE_SET) {
		buf_text(out, " '");
		print_value(out, view, index, column->preset);
		buf_char(out, '\'');
	}
}

void print_create(struct buf *out, const struct view *view)
{
	const struct table *table = view->table;
	size_t option_count = table->options ? table->options->count : 0;
	start_event(out, view, "CreateTable");
	buf_text(out, ", schema=columns={");
	for (size_t i = 0; i < table->column_count; i++) {
		buf_add(out, ",", i > 0);
		print_column(out, view, i);
	}
	buf_text(out, "}, primaryKeys=");
	for (size_t i = 0; i < table->primary_key.count; i++)
		buf_printf(out, "%s%s", i ? ";" : "", table->columns[table->primary_key.columns[i]].name);
	for (size_t i = 0; i < table->partition_keys.count; i++)
		buf_printf(out, "%s%s", i ? ";" : ", partitionKeys=", table->partition_keys.items[i]);
	if (table->comment != NULL && *table->comment != '\0')
		buf_printf(out, ", comment=%s", table->comment);
	buf_text(out, ", options=(");
	for (size_t i = 0; i < option_count; i++)
		buf_printf(
		    out, "%s%s=%s", i ? ", " : "{", table->options->items[i]->key, table->options->items[i]->text);
	buf_text(out, option_count ? "})}\n" : ")}\n");
}

/* The same column in another version, or -1. */
static int counterpart(const struct view *view, size_t column, const struct view *other)
{
	return table_find_column_id(other->table, view->table->columns[column].id);
}

/* Starts the event before the first item of its list, and puts a comma before the others. */
static void next_item(struct buf *out, const struct view *view, const char *name, const char *list, size_t *count)
{
	if ((*count)++ == 0)
		start_event(out, view, name);
	buf_printf(out, ", %s", *count == 1 ? list : "");
}

static void print_dropped(struct buf *out, const struct view *old, const struct view *new)
{
	size_t count = 0;
	for (size_t i = 0; i < old->table->column_count; i++)
		if (counterpart(old, i, new) < 0) {
			next_item(out, new, "DropColumn", "droppedColumnNames=[", &count);
			buf_text(out, old->table->columns[i].name);
		}
	buf_text(out, count ? "]}\n" : "");
}

static void print_renamed(struct buf *out, const struct view *old, const struct view *new)
{
	size_t count = 0;
	for (size_t i = 0; i < new->table->column_count; i++) {
		int was = counterpart(new, i, old);
		const char *name = new->table->columns[i].name;
		if (was >= 0 && strcmp(old->table->columns[was].name, name) != 0) {
			next_item(out, new, "RenameColumn", "nameMapping={", &count);
			buf_printf(out, "%s=%s", old->table->columns[was].name, name);
		}
	}
	buf_text(out, count ? "}}\n" : "");
}

static void print_retyped(struct buf *out, const struct view *old, const struct view *new)
{
	struct buf former = { 0 };
	size_t count = 0;
	for (size_t i = 0; i < new->table->column_count; i++) {
		int was = counterpart(new, i, old);
		const struct column *column = &new->table->columns[i];
		if (was < 0 ||
		    (type_equal(&old->types[was], &new->types[i]) &&
		        old->table->columns[was].not_null == column->not_null))
			continue;
		buf_printf(&former, "%s%s=", count ? ", " : "", column->name);
		print_type(&former, old, (size_t)was);
		next_item(out, new, "AlterColumnType", "typeMapping={", &count);
		buf_printf(out, "%s=", column->name);
		print_type(out, new, i);
	}
	if (count > 0)
		buf_printf(out, "}, oldTypeMapping={%s}, comments={}}\n", buf_string(&former));
	buf_free(&former);
}

static void print_added(struct buf *out, const struct view *old, const struct view *new)
{
	size_t count = 0, tail = new->table->column_count; /* where the columns added last begin */
	while (tail > 0 && counterpart(new, tail - 1, old) < 0)
		tail--;
	for (size_t i = 0; i < new->table->column_count; i++) {
		if (counterpart(new, i, old) >= 0)
			continue;
		bool after = i > 0 && i < tail;
		next_item(out, new, "AddColumn", "addedColumns=[", &count);
		buf_text(out, "ColumnWithPosition{column=");
		print_column(out, new, i);
		buf_printf(out, ", position=%s, existedColumnName=%s}",
		    after          ? "AFTER"
		        : i < tail ? "FIRST"
		                   : "LAST",
		    after ? new->table->columns[i - 1].name : "null");
	}
	buf_text(out, count ? "]}\n" : "");
}

void print_alter(struct buf *out, const struct view *old, const struct view *new)
{
	if (strcmp(old->id, new->id) != 0) { /* Flink CDC has no event for a renamed table */
		print_create(out, new);
		return;
	}
	print_dropped(out, old, new);
	print_renamed(out, old, new);
	print_added(out, old, new);
	print_retyped(out, old, new);
	if (!text_equal(old->table->comment, new->table->comment)) {
		start_event(out, new, "AlterTableComment");
		buf_printf(out, ", comment='%s'}\n", new->table->comment ? new->table->comment : "");
	}
}

void print_drop(struct buf *out, const struct view *view)
{
	start_event(out, view, "DropTable");
	buf_text(out, "}\n");
}

static void print_image(struct buf *out, const struct view *view, const struct value *row)
{
	for (size_t i = 0; row != NULL && i < view->table->column_count; i++) {
		buf_add(out, ", ", i > 0 ? 2 : 0);
		print_value(out, view, i, row[i]);
	}
}

static void print_metadata(struct buf *out, const struct view *view, const struct change *change)
{
	const char *const names[] = { "table_name", "database_name", "schema_name" };
	const char *const values[] = { view->table->name, view->table->database, view->table->schema };
	size_t start = out->len;
	if (strstr(view->metadata, "op_ts") != NULL)
		buf_printf(out, "{op_ts=%" PRId64, change->flags & CHANGE_COPIED ? 0 : change->time_ms);
	for (size_t i = 0; i < COUNT(names); i++)
		if (values[i] != NULL && strstr(view->metadata, names[i]) != NULL)
			buf_printf(out, "%s%s=%s", out->len > start ? ", " : "{", names[i], values[i]);
	buf_add(out, "}", out->len > start);
}

void print_change(struct buf *out, const struct view *view, const struct change *change)
{
	static const char *const ops[] = { "], op=INSERT, meta=(", "], op=UPDATE, meta=(", "], op=DELETE, meta=(" };
	if (change->kind == CHANGE_TRUNCATE) {
		start_event(out, view, "TruncateTable");
		buf_text(out, "}\n");
		return;
	}
	start_event(out, view, "DataChange");
	buf_text(out, ", before=[");
	print_image(out, view, change->before);
	buf_text(out, "], after=[");
	print_image(out, view, change->after);
	buf_text(out, ops[change->kind]);
	if (view->metadata != NULL)
		print_metadata(out, view, change);
	buf_text(out, ")}\n");
}
