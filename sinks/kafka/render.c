/* Every format but Debezium's own. */
#include "cdc/json_value.h"
#include "cdc/nested.h"
#include "cdc/row_kind.h"
#include "lib/encode.h"
#include "lib/json.h"
#include "sinks/format/json_row.h"
#include "sinks/kafka/writer.h"

struct slice keep_text(struct kafka_table *t, struct buf *text)
{
	struct slice kept = { arena_strndup(&t->arena, buf_string(text), text->len), text->len };
	text->len = 0;
	return kept;
}

void add_json_text(struct buf *out, const char *text)
{
	if (text != NULL)
		json_quote(out, slice_of(text));
	else
		buf_text(out, "null");
}

void add_number(struct buf *out, int64_t number)
{
	out->len += print_int(buf_reserve(out, NUMBER_TEXT_SIZE), number);
}

void render_exact(struct message *m, const char *image, const struct column *column, struct value value)
{
	buf_char(&m->exact, m->exact.len ? ',' : '{');
	add_json_text(&m->exact, arena_printf(&m->scratch, "%s.%s", image, column->name));
	buf_char(&m->exact, ':');
	json_quote(&m->exact, value_slice(value));
}

/* MySQL's name, and the number in java.sql.Types. */
static const struct sql_type {
	const char *name;
	int number;
} sql_types[TYPE_PG_ARRAY + 1] = { [TYPE_BOOLEAN] = { "tinyint(1)", -6 },
	[TYPE_INTEGER] = { "bigint", -5 },
	[TYPE_DECIMAL] = { "decimal", 3 },
	[TYPE_FLOAT] = { "float", 7 },
	[TYPE_DOUBLE] = { "double", 8 },
	[TYPE_BYTES] = { "blob", 2004 },
	[TYPE_BIT] = { "bit", -7 },
	[TYPE_DATE] = { "date", 91 },
	[TYPE_TIME] = { "time", 92 },
	[TYPE_TIMESTAMP] = { "datetime", 93 },
	[TYPE_INSTANT] = { "timestamp", 93 },
	[TYPE_JSON] = { "json", 12 },
	[TYPE_GEOMETRY] = { "geometry", -2 } };

static void add_canal_types(struct buf *out, const struct kafka_table *t, const struct table *table, bool numbers)
{
	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];
		struct sql_type type = sql_types[column->type.kind].name ? sql_types[column->type.kind]
		                                                         : (struct sql_type){ "text", 12 };
		uint32_t bits = column->type.length;
		if (column->type.kind == TYPE_INTEGER && bits < 64)
			type = (struct sql_type){ "int", bits == 8 ? -6 : bits == 16 ? 5 : 4 };
		buf_char(out, i ? ',' : '{');
		buf_add(out, t->columns[i].label.ptr + 1, t->columns[i].label.len - 1);
		if (numbers)
			add_number(out, type.number);
		else
			add_json_text(
			    out, column->native && table->engine != ENGINE_POSTGRES ? column->native : type.name);
	}
	buf_char(out, '}');
}

static void add_key_names(struct buf *out, const struct table *table, const char *none)
{
	buf_text(out, ",\"pkNames\":");
	for (size_t i = 0; i < table->primary_key.count; i++) {
		buf_char(out, i ? ',' : '[');
		add_json_text(out, table->columns[table->primary_key.columns[i]].name);
	}
	buf_text(out, table->primary_key.count ? "]" : none);
}

static void prepare_origin(struct kafka_table *t, const struct table *table, struct buf *text)
{
	bool source = t->config.format == MESSAGE_DEBEZIUM, canal = t->config.format == MESSAGE_CANAL;
	buf_text(text, source ? "\"source\":{\"db\":" : "\"database\":");
	add_json_text(text, t->flink && table->schema ? table->schema : table->database);
	if (table->schema != NULL && !t->flink) {
		buf_text(text, ",\"schema\":");
		add_json_text(text, table->schema);
	}
	buf_text(text, ",\"table\":");
	add_json_text(text, table->name);
	buf_text(text, source ? "}" : "");
	if (canal)
		add_key_names(text, table, t->flink ? "[]" : "null");
	t->origin = keep_text(t, text);
	if (canal && !t->flink) {
		buf_text(text, ",\"id\":0,\"isDdl\":false,\"sql\":\"\",\"mysqlType\":");
		add_canal_types(text, t, table, false);
		buf_text(text, ",\"sqlType\":");
		add_canal_types(text, t, table, true);
		t->opening = keep_text(t, text);
	}
}

void render_prepare(struct kafka_table *t, const struct table *table)
{
	struct buf text = { 0 };
	t->all = (struct key){ ARENA_NEW(&t->arena, uint16_t, table->column_count), table->column_count };
	t->columns = ARENA_NEW(&t->arena, struct kafka_column, table->column_count);
	for (size_t i = 0; i < table->column_count; i++) {
		t->all.columns[i] = (uint16_t)i;
		buf_char(&text, ',');
		add_json_text(&text, table->columns[i].name);
		buf_char(&text, ':');
		t->columns[i].label = keep_text(t, &text);
	}
	t->text = (struct delimited){ t->flink ? DIALECT_FLINK : DIALECT_TEXT,
		slice_of(t->flink ? "," : t->config.delimiter), .row_end = SLICE("\n") };
	delimited_prepare(&t->text);
	if (t->config.format == MESSAGE_DEBEZIUM && !t->flink)
		debezium_prepare(t, table, &text);
	else
		prepare_origin(t, table, &text);
	buf_free(&text);
}

/* Canal writes every value as a string, and bytes as the characters of ISO 8859-1. */
static void add_canal_value(struct buf *out, struct message *m, const struct type *type, struct value value)
{
	struct slice text = value_slice(value);
	if (type->kind == TYPE_BYTES || type->kind == TYPE_GEOMETRY) {
		unsigned char *wide = arena_alloc(&m->scratch, 2 * text.len + 1), *end = wide;
		for (const unsigned char *byte = (const void *)text.ptr; (const char *)byte < text.ptr + text.len;
		     byte++) {
			if (*byte >= 0x80)
				*end++ = 0xc0 | *byte >> 6;
			*end++ = *byte >= 0x80 ? *byte & 0xbf : *byte;
		}
		text = (struct slice){ (char *)wide, (size_t)(end - wide) };
	}
	json_quote(out, text);
}

/* Maxwell embeds JSON, and gives a SET as a list. A reader cannot tell embedded scalars from other values. */
static void add_maxwell_value(
    struct buf *out, struct message *m, const struct column *column, struct value value, const char *image)
{
	if (column->type.kind == TYPE_JSON) {
		buf_add(out, value.ptr, value.len);
		if (value.ptr[0] != '{' && value.ptr[0] != '[')
			render_exact(m, image, column, value);
	} else if (column->type.kind == TYPE_SET) {
		char *rest = value.len ? arena_strndup(&m->scratch, value.ptr, value.len) : NULL;
		for (buf_char(out, '['); rest != NULL; buf_text(out, rest ? "," : ""))
			add_json_text(out, strsep(&rest, ","));
		buf_char(out, ']');
	} else {
		nested_add(out, &column->type, value);
	}
}

/* Leaves out what the log did, and what equals `unless`. */
static void add_row(struct message *m, const struct kafka_table *t, const struct value *row,
    const struct value *unless, const char *image)
{
	struct buf *out = &m->value;
	bool first = true;
	buf_char(out, '{');
	for (size_t i = 0; i < t->all.count; i++) {
		const struct column *column = &t->base.table->columns[i];
		if (row[i].state == VALUE_ABSENT || (unless != NULL && value_equal(row[i], unless[i])))
			continue;
		buf_add(out, t->columns[i].label.ptr + first, t->columns[i].label.len - first);
		first = false;
		if (row[i].state == VALUE_NULL)
			buf_text(out, "null");
		else if (t->config.format == MESSAGE_CANAL)
			add_canal_value(out, m, &column->type, row[i]);
		else
			add_maxwell_value(out, m, column, row[i], image);
	}
	buf_char(out, '}');
}

static const char *canal_type(char op)
{
	return op == 'u' ? "UPDATE" : op == 'd' ? "DELETE" : "INSERT";
}

static void render_canal(struct message *m, const struct kafka_table *t, struct image image)
{
	struct buf *out = &m->value;
	buf_text(out, "{\"data\":[");
	add_row(m, t, image.after ? image.after : image.before, NULL, image.after ? "after" : "before");
	buf_text(out, image.op == 'u' ? "],\"old\":[" : "],\"old\":null,");
	if (image.op == 'u') {
		add_row(m, t, image.before ? image.before : image.after, image.after, "before");
		buf_text(out, "],");
	}
	buf_add(out, t->origin.ptr, t->origin.len);
	buf_add(out, t->opening.ptr, t->opening.len);
	buf_text(out, ",\"es\":");
	add_number(out, image.time_ms);
	buf_text(out, ",\"ts\":");
	add_number(out, m->now_ms);
	buf_text(out, ",\"type\":\"");
	buf_text(out, canal_type(image.op));
	buf_text(out, "\"}");
}

static void begin_maxwell(struct buf *out, const struct kafka_table *t, const char *type, int64_t time_ms)
{
	buf_char(out, '{');
	buf_add(out, t->origin.ptr, t->origin.len);
	buf_text(out, ",\"type\":");
	add_json_text(out, type);
	buf_text(out, ",\"ts\":");
	add_number(out, time_ms / 1000);
	buf_text(out, ",\"data\":");
}

static void render_maxwell(struct message *m, const struct kafka_table *t, struct image image)
{
	begin_maxwell(&m->value, t,
	    image.op == 'u'       ? "update"
	        : image.op == 'd' ? "delete"
	        : image.op == 'r' ? "bootstrap-insert"
	                          : "insert",
	    image.time_ms);
	add_row(m, t, image.after ? image.after : image.before, NULL, image.after ? "after" : "before");
	if (image.op == 'u') {
		buf_text(&m->value, ",\"old\":");
		add_row(m, t, image.before ? image.before : image.after, image.after, "before");
	}
	buf_char(&m->value, '}');
}

static void add_flink_row(
    struct message *m, const struct kafka_table *t, const char *label, const struct value *row)
{
	bool listed = t->config.format == MESSAGE_CANAL && row != NULL;
	buf_text(&m->value, label);
	buf_text(&m->value, listed ? "[" : row ? "" : "null");
	if (row != NULL)
		json_row(&m->value, t->base.table, t->all, row, &m->scratch);
	buf_text(&m->value, listed ? "]" : "");
}

static void render_flink(
    struct message *m, const struct kafka_table *t, struct image image, const struct value *row)
{
	bool canal = t->config.format == MESSAGE_CANAL;
	add_flink_row(m, t, canal ? "{\"old\":" : "{\"before\":", canal && image.op != 'u' ? NULL : image.before);
	add_flink_row(m, t, canal ? ",\"data\":" : ",\"after\":", canal ? row : image.after);
	buf_text(&m->value, canal ? ",\"type\":\"" : ",\"op\":\"");
	buf_text(&m->value, canal ? canal_type(image.op) : (char[]){ image.op == 'r' ? 'c' : image.op, 0 });
	buf_text(&m->value, "\",");
	buf_add(&m->value, t->origin.ptr, t->origin.len);
	buf_char(&m->value, '}');
}

static void render_flink_key(struct message *m, const struct kafka_table *t, const struct value *row)
{
	if (t->config.csv_key) {
		buf_printf(&m->key, "%s%s", t->id, t->key.count ? "," : "");
		delimited_row(&m->key, &t->text, t->base.table, t->key, row, &m->scratch);
		return;
	}
	buf_text(&m->key, "{\"TableId\":");
	add_json_text(&m->key, t->id);
	size_t brace = m->key.len;
	json_row(&m->key, t->base.table, t->key, row, &m->scratch);
	m->key.ptr[brace] = t->key.count ? ',' : '}';
	m->key.len -= t->key.count == 0;
}

static void add_columns(
    struct buf *out, struct message *m, const struct kafka_table *t, struct key columns, const struct value *row)
{
	if (t->config.format == MESSAGE_TEXT)
		delimited_row(out, &t->text, t->base.table, columns, row, &m->scratch);
	else if (columns.count > 0)
		json_row(out, t->base.table, columns, row, &m->scratch);
}

static bool render_whole(struct message *m, const struct kafka_table *t, struct image image)
{
	const struct value *row = image.after ? image.after : image.before;
	bool omits = t->config.format >= MESSAGE_CANAL && !t->flink;
	if (image.after != NULL && (!omits || image.op != 'u') && !row_is_whole(row, t->all.count))
		return false;
	for (size_t i = 0; i < t->key.count; i++)
		if (row[t->key.columns[i]].state == VALUE_ABSENT)
			return false;
	if (t->flink) {
		render_flink_key(m, t, row);
		render_flink(m, t, image, row);
		return true;
	}
	add_columns(&m->key, m, t, t->key, row);
	if (omits)
		(t->config.format == MESSAGE_CANAL ? render_canal : render_maxwell)(m, t, image);
	else
		add_columns(&m->value, m, t, t->all, row);
	return true;
}

bool render_message(struct message *m, const struct kafka_table *t, struct image image, struct error *err)
{
	m->key.len = m->value.len = m->exact.len = 0;
	bool ok = t->config.format == MESSAGE_DEBEZIUM && !t->flink
	    ? (image.op == 'u' || !image.after || row_is_whole(image.after, t->all.count)) &&
	        debezium_render(m, t, image)
	    : render_whole(m, t, image);
	if (m->exact.len > 0)
		buf_char(&m->exact, '}');
	return ok || row_report_lack(t->base.table, "values of a changed row", "its message in Kafka", err);
}

/* Each is something that the format's own consumers meet, and pass over. */
void render_event(struct message *m, const struct kafka_table *t, const char *event)
{
	m->key.len = m->value.len = m->exact.len = 0;
	/* A compacted topic needs a key, and Connect reads this one as none. */
	buf_text(&m->key, t->config.with_schema ? "{\"schema\":null,\"payload\":null}" : "null");
	if (t->config.format == MESSAGE_CANAL) {
		const char *type = !strcmp(event, "truncate")            ? "TRUNCATE"
		    : !strcmp(event, "alter")                            ? "ALTER"
		    : !strcmp(event, "drop")                             ? "ERASE"
		    : !strcmp(event, "create") || !strcmp(event, "copy") ? "CREATE"
		                                                         : "QUERY";
		buf_printf(&m->value,
		    "{\"data\":null,\"old\":null,%s,\"id\":0,\"isDdl\":true,\"sql\":\"\",\"mysqlType\":null,"
		    "\"sqlType\":null,\"es\":%lld,\"ts\":%lld,\"type\":\"%s\"}",
		    t->origin.ptr, (long long)m->now_ms, (long long)m->now_ms, type);
	} else if (t->config.format == MESSAGE_MAXWELL) {
		begin_maxwell(&m->value, t,
		    !strcmp(event, "copy")         ? "bootstrap-start"
		        : !strcmp(event, "copied") ? "bootstrap-complete"
		                                   : arena_printf(&m->scratch, "table-%s", event),
		    m->now_ms);
		buf_text(&m->value, "{}}");
	}
}
