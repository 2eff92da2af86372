#include "cdc/flink_pattern.h"

#include "lib/regex.h"

#include <ctype.h>

struct pattern {
	struct regex *parts[3]; /* aligned to the right */
};

struct flink_selector {
	VEC(struct pattern) patterns;
	char *namespace;
	bool namespaces_differ;
};

struct flink_id flink_id_of(const char *database, const char *schema, const char *name)
{
	return (struct flink_id){ { schema ? database : NULL, schema ? schema : database, name } };
}

struct flink_id flink_table_id(const struct table *table, const struct settings *settings)
{
	bool hides_database = table->engine == ENGINE_POSTGRES && table->schema != NULL &&
	    !settings->ids_name_database && !text_equal(table->catalog, FLINK_ROUTED);
	return flink_id_of(hides_database ? NULL : table->database, table->schema, table->name);
}

char *flink_id_text(struct arena *arena, struct flink_id id)
{
	const char *const *part = id.parts;
	return arena_printf(arena, "%s%s%s%s%s", part[0] ? part[0] : "", part[0] ? "." : "", part[1] ? part[1] : "",
	    part[1] ? "." : "", part[2]);
}

/* Takes what lies before the next `separator` that has no backslash, trimmed. `rest->ptr` ends as NULL. */
static struct slice cut(struct slice *rest, char separator)
{
	struct slice item = { rest->ptr, 0 };
	while (item.len < rest->len && item.ptr[item.len] != separator)
		item.len += item.ptr[item.len] == '\\' && item.len + 1 < rest->len ? 2 : 1;
	*rest = item.len < rest->len ? (struct slice){ item.ptr + item.len + 1, rest->len - item.len - 1 }
	                             : (struct slice){ 0 };
	for (; item.len > 0 && isspace((unsigned char)*item.ptr); item.len--)
		item.ptr++;
	while (item.len > 0 && isspace((unsigned char)item.ptr[item.len - 1]))
		item.len--;
	return item;
}

/* Swaps the meanings of . and \. */
static void add_as_regex(struct buf *out, struct slice text)
{
	for (size_t i = 0; i < text.len; i++) {
		bool escaped = text.ptr[i] == '\\' && i + 1 < text.len;
		i += escaped;
		if (escaped != (text.ptr[i] == '.'))
			buf_char(out, '\\');
		buf_char(out, text.ptr[i]);
	}
}

static void note_namespace(struct flink_selector *selector, struct slice first, size_t count)
{
	if (selector->namespace == NULL)
		selector->namespace = xprintf("%.*s", (int)first.len, first.ptr);
	if (count < 3 || !slice_equal(first, slice_of(selector->namespace)))
		selector->namespaces_differ = true;
}

static bool add_pattern(struct flink_selector *selector, struct slice text, struct error *err)
{
	struct slice parts[3], rest = text;
	size_t count = 0;
	while (rest.ptr != NULL && count < 3)
		parts[count++] = cut(&rest, '.');
	if (rest.ptr != NULL || count == 0)
		return error_set(err, ERROR_JOB, "it has more than three parts");
	note_namespace(selector, parts[0], count);
	VEC_PUSH(&selector->patterns, (struct pattern){ 0 });
	struct regex **compiled = selector->patterns.items[selector->patterns.count - 1].parts + 3 - count;
	for (size_t i = 0; i < count; i++) {
		struct buf regex = { 0 };
		add_as_regex(&regex, parts[i]);
		compiled[i] = regex_compile(buf_slice(&regex), REGEX_WHOLE | REGEX_ANY_CASE, err);
		buf_free(&regex);
		if (compiled[i] == NULL)
			return false;
	}
	return true;
}

static void explain(const char *patterns, struct error *err)
{
	error_prefix(err, "invalid table pattern \"%s\"", patterns);
	error_hint(err, "a bare . separates the parts of a name, and \\. is any character: write app.order_\\.*");
}

struct flink_selector *flink_selector_new(const char *patterns, struct error *err)
{
	struct flink_selector *selector = NEW(struct flink_selector);
	bool ok = true;
	for (struct slice rest = slice_of(patterns); ok && rest.ptr != NULL;) {
		struct slice text = cut(&rest, ',');
		ok = text.len == 0 || add_pattern(selector, text, err);
	}
	if (ok && (selector->patterns.count > 0 || error_set(err, ERROR_JOB, "it is empty")))
		return selector;
	explain(patterns, err);
	flink_selector_free(selector);
	return NULL;
}

bool flink_selector_matches(struct flink_selector *selector, struct flink_id id)
{
	VEC_FOREACH (pattern, &selector->patterns) {
		bool matches = true;
		for (size_t i = 0; matches && i < 3; i++)
			matches = id.parts[i] == NULL ||
			    (pattern->parts[i] != NULL && regex_find(pattern->parts[i], slice_of(id.parts[i]), 0));
		if (matches)
			return true;
	}
	return false;
}

const char *flink_selector_namespace(const struct flink_selector *selector)
{
	return selector->namespaces_differ ? NULL : selector->namespace;
}

void flink_selector_free(struct flink_selector *selector)
{
	if (selector == NULL)
		return;
	VEC_FOREACH (pattern, &selector->patterns)
		for (size_t i = 0; i < 3; i++)
			regex_free(pattern->parts[i]);
	VEC_FREE(&selector->patterns);
	free(selector->namespace);
	free(selector);
}

struct regex *flink_route_pattern(const char *patterns, struct error *err)
{
	struct buf text = { 0 };
	for (struct slice rest = slice_of(patterns); rest.ptr != NULL;) {
		buf_add(&text, "|", text.len > 0);
		add_as_regex(&text, cut(&rest, ','));
	}
	struct regex *regex = regex_compile(buf_slice(&text), REGEX_WHOLE, err);
	buf_free(&text);
	if (regex == NULL)
		explain(patterns, err);
	return regex;
}
