/* LIKE, SIMILAR TO and regular expressions. The pattern is the second argument, and is compiled when it changes. */
#include "lib/json.h"
#include "lib/regex.h"
#include "transform/expr/function.h"

#include <ctype.h>

static bool use_regex(struct expr *call, struct slice pattern, unsigned flags)
{
	if (call->regex != NULL && call->state == flags && slice_equal(pattern, buf_slice(&call->pattern)))
		return true;
	regex_free(call->regex);
	call->state = flags;
	call->pattern.len = 0;
	buf_add(&call->pattern, pattern.ptr, pattern.len);
	if ((call->regex = regex_compile(pattern, flags, call->program->err)) != NULL)
		return true;
	struct error cause = *call->program->err;
	return call_fail(
	    call, "%s", call->args[1]->kind == EXPR_CONSTANT ? cause.message : "invalid regular expression");
}

/* Flink gives NULL for a wrong pattern. One that is written out would do so for every row, so it is refused. */
static bool check_regex(struct expr *call)
{
	const struct expr *pattern = call->args[1];
	return pattern->kind != EXPR_CONSTANT || pattern->constant.null ||
	    use_regex(call, pattern->constant.text, 0);
}

static void put_plain(struct buf *regex, int32_t point)
{
	if (point < 0x80 && !isalnum(point))
		buf_char(regex, '\\');
	put_point(regex, point);
}

/* The variant says whether it is SIMILAR TO, which also has the operators of a regular expression. */
static bool translate_like(struct expr *call, struct buf *regex)
{
	struct slice rest = call->values[1].text, mark = call->count > 2 ? call->values[2].text : SLICE("");
	int32_t escape = mark.len > 0 ? take_point(&mark) : -1;
	bool similar = call->function->variant, in_class = false;
	if (mark.len > 0)
		return call_fail(call, "ESCAPE takes one character");
	while (rest.len > 0) {
		int32_t point = take_point(&rest);
		if (point == escape) {
			if (rest.len == 0)
				return call_fail(call, "the pattern ends with its escape character");
			put_plain(regex, take_point(&rest));
		} else if (!in_class && (point == '%' || point == '_')) {
			buf_text(regex, point == '%' ? ".*" : ".");
		} else if (similar && point > 0 && point < 0x80 &&
		    strchr(in_class ? "]^-[:" : "|*+?{,}()[", point)) {
			in_class =
			    point == '[' || (in_class && (point != ']' || regex->ptr[regex->len - 1] == ':'));
			buf_char(regex, (char)point);
		} else {
			put_plain(regex, point);
		}
	}
	return true;
}

static bool run_like(struct expr *call, struct datum *out)
{
	bool fixed = call->args[1]->kind == EXPR_CONSTANT && call->args[call->count - 1]->kind == EXPR_CONSTANT;
	struct buf *regex = result_start(call);
	if (!(fixed && call->regex != NULL) &&
	    !(translate_like(call, regex) && use_regex(call, buf_slice(regex), REGEX_WHOLE | REGEX_DOT_ALL)))
		return false;
	out->integer = regex_find(call->regex, call->values[0].text, 0);
	return true;
}

/* Reads SeaTunnel's flags from an argument, if the call has it, and compiles the pattern. */
static bool prepare(struct expr *call, size_t flags_at)
{
	unsigned flags = 0;
	struct slice text =
	    call->count > flags_at && !call->values[flags_at].null ? call->values[flags_at].text : SLICE("");
	for (size_t i = 0; i < text.len; i++) {
		switch (text.ptr[i]) {
		case 'i': flags |= REGEX_ANY_CASE; break;
		case 'c': flags &= ~(unsigned)REGEX_ANY_CASE; break;
		case 'n': flags |= REGEX_DOT_ALL; break;
		case 'm': flags |= REGEX_MULTILINE; break;
		default: return call_fail(call, "the flags are i, c, n and m");
		}
	}
	return use_regex(call, call->values[1].text, flags);
}

/* Whether any of the first arguments is NULL, which is then the result. Flags may be. */
static bool lacks(struct expr *call, size_t count, struct datum *out)
{
	for (size_t i = 0; i < count; i++)
		out->null = out->null || call->values[i].null;
	return out->null;
}

static bool run_matches(struct expr *call, struct datum *out)
{
	if (lacks(call, 2, out))
		return true;
	if (!prepare(call, 2))
		return false;
	out->integer = regex_find(call->regex, call->values[0].text, 0);
	return true;
}

/* Flink's LIKE without ESCAPE is a regular expression. Text with a % and no operator can only mean SQL's. */
static bool check_flink_like(struct expr *call)
{
	const struct expr *pattern = call->args[1];
	struct slice text = pattern->constant.text;
	bool sql =
	    pattern->kind == EXPR_CONSTANT && !pattern->constant.null && memchr(text.ptr, '%', text.len) != NULL;
	for (size_t i = 0; sql && i < text.len; i++)
		sql = strchr("\\^$*+?[](){}|", text.ptr[i]) == NULL;
	call->run = sql ? run_like : run_matches;
	return sql || check_regex(call);
}

/* Finds the next match at or after `*from`, and moves that past it. */
static bool next_match(struct expr *call, size_t *from)
{
	return regex_next(call->regex, call->values[0].text, from);
}

static bool give_group(struct expr *call, int64_t group, struct datum *out)
{
	out->text = regex_group(call->regex, (size_t)group);
	out->null = out->text.ptr == NULL;
	return true;
}

static bool run_replace(struct expr *call, struct datum *out)
{
	bool flink = call->program->dialect == FLINK;
	if (lacks(call, 3, out))
		return true;
	if (!prepare(call, 3))
		return flink && result_null(out);
	struct slice with = call->values[2].text, text = call->values[0].text;
	struct buf *result = result_start(call);
	const char *copied = text.ptr;
	for (size_t from = 0; result->len <= MAX_RESULT_BYTES && next_match(call, &from);) {
		struct slice match = regex_group(call->regex, 0);
		buf_add(result, copied, (size_t)(match.ptr - copied));
		copied = match.ptr + match.len;
		if (flink)
			buf_add(result, with.ptr, with.len);
		else if (!regex_expand(call->regex, with, result))
			return call_fail(call, "the replacement names a group that the pattern lacks");
	}
	buf_add(result, copied, (size_t)(text.ptr + text.len - copied));
	return result_finish(call, out);
}

static bool run_extract(struct expr *call, struct datum *out)
{
	if (!prepare(call, SIZE_MAX) || !regex_find(call->regex, call->values[0].text, 0))
		return result_null(out);
	return give_group(call, call->count > 2 ? call->values[2].integer : 0, out);
}

static int64_t integer_or(const struct expr *call, size_t index, int64_t preset)
{
	return call->count > index && !call->values[index].null ? call->values[index].integer : preset;
}

/* (text, pattern, position, occurrence, flags, group) */
static bool run_nth_match(struct expr *call, struct datum *out)
{
	if (lacks(call, 2, out))
		return true;
	if (!prepare(call, 4))
		return false;
	size_t from = text_between(call->values[0].text, 0, MAX(integer_or(call, 2, 1), 1) - 1, IN_UNITS).len;
	for (int64_t i = MAX(integer_or(call, 3, 1), 1); i > 0; i--)
		if (!next_match(call, &from))
			return result_null(out);
	return give_group(call, integer_or(call, 5, 0), out);
}

static bool run_count(struct expr *call, struct datum *out)
{
	out->null = !prepare(call, SIZE_MAX);
	out->integer = 0;
	for (size_t from = 0; !out->null && next_match(call, &from);)
		out->integer++;
	return true;
}

static bool run_first_position(struct expr *call, struct datum *out)
{
	struct slice text = call->values[0].text;
	out->null = !prepare(call, SIZE_MAX);
	out->integer = 0;
	if (!out->null && regex_find(call->regex, text, 0))
		out->integer =
		    text_length((struct slice){ text.ptr, (size_t)(regex_group(call->regex, 0).ptr - text.ptr) },
		        IN_UNITS) +
		    1;
	return true;
}

static bool check_list(struct expr *call)
{
	static struct type text = { .kind = TYPE_TEXT };
	call->type = (struct type){ .kind = TYPE_ARRAY, .member_count = 1, .members = &text };
	return check_regex(call);
}

static void put_item(struct buf *list, struct slice item)
{
	buf_add(list, ",", list->len > 1);
	if (item.ptr != NULL)
		json_quote(list, item);
	else
		buf_text(list, "null");
}

static bool run_extract_all(struct expr *call, struct datum *out)
{
	size_t group = (size_t)integer_or(call, 2, 1);
	if (!prepare(call, SIZE_MAX) || group > regex_group_count(call->regex))
		return result_null(out);
	struct buf *list = result_start(call);
	buf_char(list, '[');
	for (size_t from = 0; list->len <= MAX_RESULT_BYTES && next_match(call, &from);)
		put_item(list, regex_group(call->regex, group));
	buf_char(list, ']');
	return result_finish(call, out);
}

/* As Java's split(), which drops the empty parts at the end. */
static bool run_split(struct expr *call, struct datum *out)
{
	struct slice text = call->values[0].text;
	if (text.len == 0)
		return result_null(out);
	if (!prepare(call, SIZE_MAX))
		return false;
	struct buf *list = result_start(call);
	const char *start = text.ptr;
	size_t kept = 1;
	buf_char(list, '[');
	for (size_t from = 0, more = true; more;) {
		more = next_match(call, &from);
		struct slice match = more ? regex_group(call->regex, 0) : (struct slice){ text.ptr + text.len, 0 };
		if (match.ptr + match.len > text.ptr)
			put_item(list, (struct slice){ start, (size_t)(match.ptr - start) });
		kept = match.ptr > start ? list->len : kept;
		start = match.ptr + match.len;
	}
	list->len = kept;
	buf_char(list, ']');
	return result_finish(call, out);
}

const struct function pattern_functions[] = {
	{ "LIKE", FLINK, "ss>b", NULL, 0, false, check_flink_like },
	{ "LIKE", BOTH, "ss|s>b", run_like, 0, false, NULL },
	{ "SIMILAR", BOTH, "ss|s>b", run_like, 0, true, NULL },
	{ "REGEXP_LIKE", ZETA, "ss|s>b", run_matches, TAKES_NULL, 0, check_regex },
	{ "REGEXP_REPLACE", ZETA, "sss|s>s", run_replace, TAKES_NULL, 0, check_regex },
	{ "REGEXP_REPLACE", FLINK, "sss>s", run_replace, 0, 0, check_regex },
	{ "REGEXP_SUBSTR", ZETA, "ss|iisi>s", run_nth_match, TAKES_NULL, 0, check_regex },
	{ "REGEXP_SUBSTR", FLINK, "ss>s", run_extract, MAY_GIVE_NULL, 0, check_regex },
	{ "REGEXP_EXTRACT", FLINK, "ss|i>s", run_extract, MAY_GIVE_NULL, 0, check_regex },
	{ "REGEXP_EXTRACT_ALL", FLINK, "ss|i>x", run_extract_all, MAY_GIVE_NULL, 0, check_list },
	{ "REGEXP_COUNT", FLINK, "ss>i", run_count, MAY_GIVE_NULL, 0, check_regex },
	{ "REGEXP_INSTR", FLINK, "ss>i", run_first_position, MAY_GIVE_NULL, 0, check_regex },
	{ "SPLIT", ZETA, "ss>x", run_split, MAY_GIVE_NULL, 0, check_list },
	{ 0 },
};
