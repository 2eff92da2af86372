/* Functions that look for plain text in text. */
#include "transform/expr/function.h"

/* A negative start counts from the end, and searches backwards. */
static const char *find_backwards(struct slice text, struct slice part, int64_t start)
{
	size_t at = text_between(text, 0, text_length(text, IN_UNITS) + start, IN_UNITS).len + 1;
	while (at-- > 0)
		if (part.len <= text.len - at && memcmp(text.ptr + at, part.ptr, part.len) == 0)
			return text.ptr + at;
	return NULL;
}

/* The variant is the index of the text that is searched. */
static bool run_position(struct expr *call, struct datum *out)
{
	size_t index = (size_t)call->function->variant;
	bool zeta = call->program->dialect == ZETA;
	out->integer = 0;
	for (size_t i = 0; i < call->count; i++)
		if (call->values[i].null) {
			out->null = !zeta;
			return true;
		}
	struct slice text = call->values[index].text, part = call->values[1 - index].text;
	enum measure measure = call->args[index]->type.kind == TYPE_BYTES ? IN_BYTES : zeta ? IN_UNITS : IN_POINTS;
	int64_t start = call->count > 2 ? MAX(call->values[2].integer, INT32_MIN) : 1;
	const char *found;
	if (part.len == 0 && !zeta)
		found = text.ptr;
	else if (start < 0 && zeta)
		found = find_backwards(text, part, start);
	else
		found = text_find(text, part, text_between(text, 0, start - 1, measure).len);
	if (found != NULL)
		out->integer = text_length((struct slice){ text.ptr, (size_t)(found - text.ptr) }, measure) + 1;
	return true;
}

/* The variant says whether it is at the end. */
static bool run_affix(struct expr *call, struct datum *out)
{
	struct slice text = call->values[0].text, part = call->values[1].text;
	out->integer = part.len <= text.len &&
	    memcmp(text.ptr + (call->function->variant ? text.len - part.len : 0), part.ptr, part.len) == 0;
	return true;
}

static bool run_replace(struct expr *call, struct datum *out)
{
	struct slice rest = call->values[0].text, part = call->values[1].text;
	struct slice with = call->count > 2 ? call->values[2].text : SLICE("");
	struct buf *text = result_start(call);
	bool at_gaps = part.len == 0 && call->program->dialect == FLINK;
	for (const char *found; (part.len > 0 || at_gaps) && (found = text_find(rest, part, 0)) != NULL;) {
		size_t skipped = (size_t)(found - rest.ptr);
		buf_add(text, rest.ptr, skipped);
		buf_add(text, with.ptr, with.len);
		rest = (struct slice){ found + part.len, rest.len - skipped - part.len };
		if (rest.len == 0 || text->len > MAX_RESULT_BYTES)
			break;
		if (at_gaps)
			put_point(text, take_point(&rest));
	}
	buf_add(text, rest.ptr, rest.len);
	return result_finish(call, out);
}

static bool run_translate(struct expr *call, struct datum *out)
{
	struct buf *text = result_start(call);
	for (struct slice rest = call->values[0].text; rest.len > 0;) {
		int32_t point = take_point(&rest);
		for (struct slice from = call->values[1].text, to = call->values[2].text; from.len > 0;) {
			int32_t replacement = to.len > 0 ? take_point(&to) : -1;
			if (take_point(&from) == point) {
				point = replacement;
				break;
			}
		}
		if (point >= 0)
			put_point(text, point);
	}
	return result_finish(call, out);
}

const struct function search_functions[] = {
	{ "POSITION LOCATE", BOTH, "yy|i>i", run_position, TAKES_NULL, 1, NULL },
	{ "INSTR", BOTH, "ss|i>i", run_position, TAKES_NULL, 0, NULL },
	{ "STARTSWITH", FLINK, "yy>b", run_affix, 0, false, NULL },
	{ "ENDSWITH", FLINK, "yy>b", run_affix, 0, true, NULL },
	{ "REPLACE", BOTH, "ss|s>s", run_replace, 0, 0, NULL },
	{ "TRANSLATE", ZETA, "sss>s", run_translate, 0, 0, NULL },
	{ 0 },
};
