#include "sinks/format/delimited.h"

#include "cdc/java_text.h"
#include "cdc/json_value.h"
#include "cdc/nested.h"
#include "lib/date_pattern.h"
#include "lib/encode.h"

enum { FIRST_SEPARATOR = 2 }; /* the byte between the items of a nested value; each level adds one */

void delimited_prepare(struct delimited *format)
{
	format->suspect[(unsigned char)format->between.ptr[0]] = true;
	format->suspect[(unsigned char)format->row_end.ptr[0]] = true;
	if (format->dialect != DIALECT_TEXT)
		format->suspect['"'] = format->suspect['\n'] = format->suspect['\r'] = true;
}

static void add_moment(struct buf *out, const struct delimited *format, enum type_kind kind, struct slice text)
{
	const char *pattern = kind == TYPE_DATE ? format->date
	    : kind <= TYPE_TIME_ZONE            ? format->time
	                                        : format->timestamp;
	struct moment moment;
	size_t start = out->len;
	unsigned parts = pattern ? moment_parse(text, &moment) : 0;
	if (parts != 0 && date_pattern_format(out, slice_of(pattern), PATTERN_NEW, moment, parts))
		return;
	out->len = start;
	bool fraction = kind != TYPE_ZONED && kind != TYPE_TIME_ZONE && memchr(text.ptr, '.', text.len) != NULL;
	while (fraction && text.ptr[text.len - 1] == '0')
		text.len--;
	buf_add(out, text.ptr, text.len - (fraction && text.ptr[text.len - 1] == '.'));
	if (format->dialect == DIALECT_FLINK && (kind == TYPE_TIMESTAMP || kind == TYPE_INSTANT) &&
	    out->len - start == 19)
		buf_text(out, ".0");
}

static void add_value(struct buf *out, const struct delimited *format, const struct type *type, struct value value,
    char separator, struct arena *scratch)
{
	bool flink = format->dialect == DIALECT_FLINK, map = type->kind == TYPE_MAP;
	struct nested n;
	if (value.state != VALUE_SET)
		return;
	if (type->kind >= TYPE_DATE && type->kind <= TYPE_ZONED) {
		add_moment(out, format, type->kind, value_slice(value));
	} else if (flink && (type->kind == TYPE_BYTES || type->kind == TYPE_GEOMETRY)) {
		base64_encode(out, value_slice(value));
	} else if (!type_is_nested(type)) {
		java_text(out, type->kind, value_slice(value));
	} else if (flink) {
		json_value(out, type, value, scratch);
	} else {
		for (nested_open(&n, type, value_slice(value), scratch); nested_next(&n);) {
			if (n.count > 1)
				buf_char(out, (char)(separator + (map && n.count % 2 == 0)));
			add_value(out, format, n.type, n.value, (char)(separator + 1), scratch);
		}
	}
}

void delimited_value(struct buf *out, const struct delimited *format, const struct type *type, struct value value,
    struct arena *scratch)
{
	add_value(out, format, type, value, FIRST_SEPARATOR, scratch);
}

/* Would a reader take the field's `rest`, with `delimiter` after it, to start with that delimiter? */
static bool starts_delimiter(struct slice rest, struct slice delimiter)
{
	size_t shared = MIN(rest.len, delimiter.len);
	return memcmp(rest.ptr, delimiter.ptr, shared) == 0 &&
	    memcmp(delimiter.ptr, delimiter.ptr + shared, delimiter.len - shared) == 0;
}

static bool is_ambiguous(const struct delimited *format, struct slice field)
{
	bool csv = format->dialect != DIALECT_TEXT;
	for (size_t i = 0; i < field.len; i++) {
		char c = field.ptr[i];
		if (!format->suspect[(unsigned char)c])
			continue;
		struct slice rest = { field.ptr + i, field.len - i };
		if ((csv && (c == '"' || c == '\n' || c == '\r')) || starts_delimiter(rest, format->between) ||
		    starts_delimiter(rest, format->row_end))
			return true;
	}
	return csv && field.len == 0;
}

/* The field is what `out` holds from `start` on. */
static void quote_if_ambiguous(struct buf *out, const struct delimited *format, size_t start, struct arena *scratch)
{
	struct slice field = { buf_slice(out).ptr + start, out->len - start };
	if (!is_ambiguous(format, field))
		return;
	field.ptr = arena_strndup(scratch, field.ptr, field.len);
	out->len = start;
	buf_quoted(out, field, '"');
}

void delimited_row(struct buf *out, const struct delimited *format, const struct table *table, struct key columns,
    const struct value *row, struct arena *scratch)
{
	for (size_t i = 0; i < columns.count; i++) {
		const struct type *type = &table->columns[columns.columns[i]].type;
		struct value value = row[columns.columns[i]];
		if (i > 0)
			buf_add(out, format->between.ptr, format->between.len);
		if (value.state != VALUE_SET)
			continue;
		size_t start = out->len;
		if (type->kind == TYPE_TEXT || type->kind == TYPE_INTEGER)
			buf_add(out, value.ptr, value.len);
		else
			add_value(out, format, type, value, FIRST_SEPARATOR, scratch);
		quote_if_ambiguous(out, format, start, scratch);
	}
}

void delimited_header(struct buf *out, const struct delimited *format, const struct table *table,
    struct key columns, struct arena *scratch)
{
	for (size_t i = 0; i < columns.count; i++) {
		if (i > 0)
			buf_add(out, format->between.ptr, format->between.len);
		size_t start = out->len;
		buf_text(out, table->columns[columns.columns[i]].name);
		quote_if_ambiguous(out, format, start, scratch);
	}
}
