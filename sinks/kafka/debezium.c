/* Debezium's change events, as Connect's JSON converter writes them. */
#include "lib/json.h"
#include "sinks/kafka/writer.h"

static void add_name(struct buf *out, struct kafka_table *t, const char *suffix)
{
	buf_text(out, ",\"name\":");
	add_json_text(out, arena_printf(&t->arena, "%s.%s", t->topic, suffix));
}

static void add_row_schema(struct buf *out, const struct table *table, struct key columns)
{
	buf_text(out, "{\"type\":\"struct\",\"fields\":[");
	for (size_t i = 0; i < columns.count; i++) {
		const struct column *column = &table->columns[columns.columns[i]];
		buf_text(out, i ? ",{" : "{");
		connect_write_type(out, &column->type);
		buf_printf(out, ",\"optional\":%s,\"field\":", column->not_null ? "false" : "true");
		add_json_text(out, column->name);
		buf_char(out, '}');
	}
	buf_char(out, ']');
}

#define SIMPLE(type, optional, name) "{\"type\":\"" type "\",\"optional\":" #optional ",\"field\":\"" name "\"}"

static void add_envelope_schema(
    struct buf *out, struct kafka_table *t, const struct table *table, const char *connector)
{
	static const char *const source[] = { SIMPLE("string", false, "version"),
		SIMPLE("string", false, "connector"), SIMPLE("string", false, "name"),
		SIMPLE("string", false, "db"), SIMPLE("string", true, "schema"), SIMPLE("string", true, "table"),
		SIMPLE("string", true, "snapshot"), SIMPLE("int64", false, "ts_ms") };
	buf_text(out, "{\"schema\":{\"type\":\"struct\",\"fields\":[");
	for (int after = 0; after < 2; after++) {
		add_row_schema(out, table, t->all);
		add_name(out, t, "Value");
		buf_printf(out, ",\"optional\":true,\"field\":\"%s\"},", after ? "after" : "before");
	}
	for (size_t i = 0; i < COUNT(source); i++)
		buf_printf(out, "%s%s", i ? "," : "{\"type\":\"struct\",\"fields\":[", source[i]);
	buf_printf(out,
	    "],\"optional\":false,\"name\":\"io.debezium.connector.%s.Source\",\"field\":\"source\"},%s,%s]",
	    connector, SIMPLE("string", false, "op"), SIMPLE("int64", true, "ts_ms"));
	add_name(out, t, "Envelope");
	buf_text(out, ",\"optional\":false,\"version\":1},\"payload\":");
}

void debezium_prepare(struct kafka_table *t, const struct table *table, struct buf *text)
{
	const char *connector = table->engine == ENGINE_POSTGRES ? "postgresql" : "mysql";
	for (size_t i = 0; i < table->column_count; i++) {
		enum codec codec = connect_codec(&table->columns[i].type);
		/* Nobody could read a decimal's bytes without its scale, so then it is Connect's NUMERIC form. */
		bool numeric =
		    !t->config.with_schema && (codec == CODEC_DECIMAL || codec == CODEC_VARIABLE_DECIMAL);
		t->columns[i].codec = numeric ? CODEC_PLAIN : codec;
	}
	if (t->config.with_schema) {
		add_envelope_schema(text, t, table, connector);
		t->opening = keep_text(t, text);
		buf_text(text, "{\"schema\":");
		add_row_schema(text, table, t->key);
		add_name(text, t, "Key");
		buf_text(text, ",\"optional\":false},\"payload\":");
		t->key_opening = keep_text(t, text);
	}
	buf_printf(text,
	    ",\"source\":{\"version\":\"" PACKAGE_VERSION "\",\"connector\":\"%s\",\"name\":\"st-agent\",\"db\":",
	    connector);
	add_json_text(text, table->database ? table->database : "");
	buf_text(text, ",\"schema\":");
	add_json_text(text, table->schema);
	buf_text(text, ",\"table\":");
	add_json_text(text, table->name);
	t->origin = keep_text(t, text);
}

static bool takes_stand_in(const struct type *type, enum codec codec)
{
	return codec == CODEC_PLAIN && type->kind >= TYPE_TEXT;
}

/* `image` is NULL for a key. Only an old image may lack values, besides what the stand-in can say. */
static bool add_row(struct buf *out, struct message *m, const struct kafka_table *t, struct key columns,
    const struct value *row, const char *image)
{
	if (row == NULL) {
		buf_text(out, "null");
		return true;
	}
	buf_char(out, '{');
	for (size_t i = 0; i < columns.count; i++) {
		const struct column *column = &t->base.table->columns[columns.columns[i]];
		const struct kafka_column *form = &t->columns[columns.columns[i]];
		struct value value = row[columns.columns[i]];
		buf_add(out, form->label.ptr + !i, form->label.len - !i);
		if (value.state == VALUE_ABSENT && (image == NULL || image[0] == 'a')) {
			if (image == NULL || !takes_stand_in(&column->type, form->codec))
				return false;
			value = value_of(UNAVAILABLE, strlen(UNAVAILABLE));
		}
		if (value.state == VALUE_SET && connect_write(out, &column->type, form->codec, value, &m->scratch))
			continue;
		if (value.state == VALUE_SET && image != NULL)
			render_exact(m, image, column, value);
		if (column->not_null)
			connect_write_zero(out, &column->type, form->codec);
		else
			buf_text(out, "null");
	}
	buf_char(out, '}');
	return true;
}

bool debezium_render(struct message *m, const struct kafka_table *t, struct image image)
{
	struct buf *out = &m->value;
	const char *closing = t->config.with_schema ? "}" : "";
	if (t->key.count > 0) {
		buf_add(&m->key, t->key_opening.ptr, t->key_opening.len);
		if (!add_row(&m->key, m, t, t->key, image.after ? image.after : image.before, NULL))
			return false;
		buf_text(&m->key, closing);
	}
	buf_add(out, t->opening.ptr, t->opening.len);
	buf_text(out, "{\"before\":");
	add_row(out, m, t, t->all, image.before, "before");
	buf_text(out, ",\"after\":");
	if (!add_row(out, m, t, t->all, image.after, "after"))
		return false;
	buf_add(out, t->origin.ptr, t->origin.len);
	buf_text(out, image.op == 'r' ? ",\"snapshot\":\"true\",\"ts_ms\":" : ",\"snapshot\":\"false\",\"ts_ms\":");
	add_number(out, image.time_ms);
	buf_text(out, "},\"op\":\"");
	buf_char(out, image.op);
	buf_text(out, "\",\"ts_ms\":");
	add_number(out, m->now_ms);
	buf_char(out, '}');
	buf_text(out, closing);
	return true;
}
