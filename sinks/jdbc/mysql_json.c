/*
 * MySQL's JSON holds exact decimals, but reads every fraction in JSON text as a double: 19.90 would come back as
 * 19.9, and a long number rounded. Such numbers are put into the document as SQL literals.
 */
#include "lib/decimal.h"
#include "lib/encode.h"
#include "lib/json.h"
#include "sinks/jdbc/mysql.h"

enum { DOUBLE_DIGITS = 15, INTEGER_DIGITS = 19 };

static bool is_in_number(char c)
{
	return (c >= '0' && c <= '9') || c == '.' || c == '-' || c == '+' || c == 'e';
}

static bool double_keeps(struct slice number)
{
	struct arena arena = { 0 };
	struct decimal exact;
	double rounded;
	bool keeps = !decimal_parse(number, &exact, &arena) || !parse_double(number, &rounded) ||
	    decimal_compare(exact, decimal_of_double(rounded, false, &arena)) == 0;
	arena_free(&arena);
	return keeps;
}

static bool is_decimal(struct slice number)
{
	const char *point = memchr(number.ptr, '.', number.len), *last = number.ptr + number.len - 1;
	if (memchr(number.ptr, 'e', number.len) != NULL)
		return false;
	if (point == NULL)
		return number.len > INTEGER_DIGITS;
	return (*last == '0' && last > point + 1) || (number.len > DOUBLE_DIGITS + 1 && !double_keeps(number));
}

bool mysql_json_has_decimals(const struct jdbc_column *column, struct value value)
{
	if (!(column->care & CARE_JSON_DECIMALS) || value.state != VALUE_SET)
		return false;
	for (const char *at = value.ptr, *end = at + value.len; at < end; at++) {
		const char *start = at;
		if (*at == '"') {
			for (at++; at < end - 1 && *at != '"'; at++)
				at += *at == '\\';
		} else if (is_in_number(*at)) {
			while (at + 1 < end && is_in_number(at[1]))
				at++;
			if (is_decimal((struct slice){ start, (size_t)(at + 1 - start) }))
				return true;
		}
	}
	return false;
}

static void add_decimals(struct buf *out, const struct node *node, struct buf *path)
{
	size_t parent_len = path->len;
	if (node->kind == NODE_NUMBER && is_decimal(slice_of(node->text))) {
		buf_text(out, ", ");
		sql_add_literal(out, ENGINE_MYSQL, buf_slice(path));
		buf_printf(out, ", %s", node->text);
	}
	for (size_t i = 0; i < node->count; i++) {
		if (node->kind == NODE_LIST) {
			buf_printf(path, "[%zu]", i);
		} else {
			buf_char(path, '.');
			json_quote(path, slice_of(node->items[i]->key));
		}
		add_decimals(out, node->items[i], path);
		path->len = parent_len;
	}
}

void mysql_add_json(struct buf *out, struct slice json)
{
	static const char nul[] = "\\u0000"; /* it would cut a key short, and its path lead elsewhere */
	struct arena arena = { 0 };
	struct buf path = { 0 };
	struct error unused;
	const struct node *root =
	    memmem(json.ptr, json.len, nul, sizeof nul - 1) ? NULL : json_parse(&arena, json, NULL, &unused);
	buf_text(out, root ? "JSON_REPLACE(" : "");
	sql_add_literal(out, ENGINE_MYSQL, json);
	if (root != NULL) {
		buf_char(&path, '$');
		add_decimals(out, root, &path);
		buf_char(out, ')');
	}
	buf_free(&path);
	arena_free(&arena);
}
