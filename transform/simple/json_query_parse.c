#include "lib/json.h"
#include "transform/simple/json_query_tree.h"

#include <strings.h>

enum { MAX_PATH_BYTES = 4096, MAX_DEPTH = 32 };

struct parser {
	const char *at;
	int depth;
	struct simple *step;
	struct arena *arena;
	struct error *err;
};

static bool parse_query(struct parser *p, struct json_query **query);
static bool parse_either(struct parser *p, struct test **test);

static bool take(struct parser *p, const char *text)
{
	while (*p->at == ' ')
		p->at++;
	bool found = strncasecmp(p->at, text, strlen(text)) == 0;
	p->at += found ? strlen(text) : 0;
	return found;
}

/* Up to `closing`, which a backslash escapes. Other backslashes stay if the text is a pattern. */
static bool parse_until(struct parser *p, char closing, struct node **text)
{
	char *copy = arena_alloc(p->arena, strlen(p->at) + 1);
	size_t len = 0;
	for (; *p->at != '\0' && *p->at != closing; copy[len++] = *p->at++) {
		if (p->at[0] != '\\' || p->at[1] == '\0')
			continue;
		if (closing == '/')
			copy[len++] = '\\';
		p->at++;
	}
	*text = node_scalar(p->arena, NODE_STRING, (struct slice){ copy, len });
	return *p->at != '\0' && *p->at++ == closing;
}

static bool parse_scalar(struct parser *p, struct node **value)
{
	struct error no_json;
	if (take(p, "'") || take(p, "\""))
		return parse_until(p, p->at[-1], value);
	struct slice word = { p->at, strcspn(p->at, " ,:)]&|=!<>[{") };
	p->at += word.len;
	return (*value = json_parse(p->arena, word, NULL, &no_json)) != NULL;
}

static bool parse_scalars(struct parser *p, struct node **list)
{
	*list = node_new(p->arena, NODE_LIST);
	do {
		struct node *item;
		if (!parse_scalar(p, &item))
			return false;
		node_add(p->arena, *list, NULL, item);
	} while (take(p, ","));
	return take(p, "]");
}

static bool parse_operand(struct parser *p, struct operand *operand)
{
	struct node *literal = NULL;
	bool list = take(p, "[");
	if (!list && (*p->at == '@' || *p->at == '$'))
		return parse_query(p, &operand->query);
	bool ok = list ? parse_scalars(p, &literal) : parse_scalar(p, &literal);
	operand->literal = literal;
	return ok;
}

static bool parse_pattern(struct parser *p, struct test *test)
{
	struct node *pattern;
	unsigned flags = REGEX_WHOLE;
	if (!take(p, "/") || !parse_until(p, '/', &pattern))
		return false;
	for (; *p->at != '\0' && strchr("ism", *p->at) != NULL; p->at++)
		flags |= *p->at == 'i' ? REGEX_ANY_CASE : *p->at == 's' ? REGEX_DOT_ALL : REGEX_MULTILINE;
	return (test->regex = simple_regex(p->step, pattern->text, flags, NULL, p->err)) != NULL;
}

static bool parse_test(struct parser *p, struct test **out)
{
	static const char *const operators[] = { "==", "!=", "<=", ">=", "<", ">", "in", "nin", "contains", "size",
		"empty", "=~" };
	if (take(p, "("))
		return parse_either(p, out) && take(p, ")");
	struct test *test = *out = ARENA_NEW(p->arena, struct test, 1);
	if (take(p, "!")) {
		test->kind = TEST_NOT;
		return *p->at != '!' && ++p->depth < MAX_DEPTH && parse_test(p, &test->first) && p->depth-- > 0;
	}
	if (!parse_operand(p, &test->left))
		return false;
	while (test->kind < TEST_EXISTS && !take(p, operators[test->kind]))
		test->kind++;
	if (test->kind == TEST_EXISTS)
		return test->left.query != NULL;
	return test->kind == TEST_MATCHES ? parse_pattern(p, test) : parse_operand(p, &test->right);
}

static struct test *joined(struct parser *p, enum test_kind kind, struct test *first)
{
	struct test *test = ARENA_NEW(p->arena, struct test, 1);
	*test = (struct test){ .kind = kind, .first = first };
	return test;
}

static bool parse_both(struct parser *p, struct test **test)
{
	bool ok = parse_test(p, test);
	while (ok && take(p, "&&")) {
		*test = joined(p, TEST_AND, *test);
		ok = parse_test(p, &(*test)->second);
	}
	return ok;
}

static bool parse_either(struct parser *p, struct test **test)
{
	bool ok = ++p->depth < MAX_DEPTH && parse_both(p, test);
	while (ok && take(p, "||")) {
		*test = joined(p, TEST_OR, *test);
		ok = parse_both(p, &(*test)->second);
	}
	p->depth--;
	return ok;
}

static int64_t take_bound(struct parser *p, int64_t preset)
{
	char *end;
	int64_t bound = strtoll(p->at, &end, 10);
	bool given = end != p->at;
	p->at = end;
	return given ? bound : preset;
}

static bool parse_bracket(struct parser *p, struct segment *segment)
{
	if (take(p, "*")) {
		segment->selector = SELECT_ALL;
	} else if (take(p, "?")) {
		segment->selector = SELECT_FILTER;
		if (!take(p, "(") || !parse_either(p, &segment->filter) || !take(p, ")"))
			return false;
	} else if (p->at[strspn(p->at, "-0123456789 ")] == ':') {
		segment->selector = SELECT_SLICE;
		segment->from = take_bound(p, 0);
		take(p, ":");
		segment->to = take_bound(p, INT64_MAX);
	} else {
		return parse_scalars(p, &segment->listed);
	}
	return take(p, "]");
}

static bool parse_name(struct parser *p, struct segment *segment)
{
	struct slice name = { p->at, strcspn(p->at, p->depth > 0 ? ".[( )=!<>&|" : ".[(") };
	p->at += name.len;
	if (*p->at == '(') {
		segment->selector = SELECT_LENGTH;
		return (slice_equal(name, SLICE("length")) || slice_equal(name, SLICE("size"))) && take(p, "()");
	}
	segment->selector = slice_equal(name, SLICE("*")) ? SELECT_ALL : SELECT_LISTED;
	segment->listed = node_new(p->arena, NODE_LIST);
	node_add(p->arena, segment->listed, NULL, node_scalar(p->arena, NODE_STRING, name));
	return name.len > 0;
}

static bool parse_query(struct parser *p, struct json_query **query)
{
	*query = ARENA_NEW(p->arena, struct json_query, 1);
	(*query)->from_root = *p->at++ == '$';
	for (struct segment **link = &(*query)->segments; *p->at == '.' || *p->at == '['; link = &(*link)->next) {
		*link = ARENA_NEW(p->arena, struct segment, 1);
		if (!((*link)->deep = take(p, "..")))
			take(p, ".");
		if (!(take(p, "[") ? parse_bracket(p, *link) : parse_name(p, *link)))
			return false;
	}
	return true;
}

struct json_query *json_query_compile(const char *path, struct simple *step, struct error *err)
{
	const char *whole = path[0] == '$' ? path : arena_printf(&step->arena, "$.%s", path);
	struct parser p = { whole, 0, step, &step->arena, err };
	struct json_query *query;
	if (strlen(path) <= MAX_PATH_BYTES && parse_query(&p, &query) && *p.at == '\0')
		return query;
	error_set(err, ERROR_JOB, "cannot read the path \"%.200s\" at offset %td", whole, p.at - whole);
	error_hint(err, "A path is like $.a.b, $.a[0], $['a b'], $.a[*].b, $..b or $.a[?(@.n > 1)].");
	return NULL;
}
