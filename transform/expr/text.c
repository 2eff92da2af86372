/* Functions that join, cut, pad and recase text. */
#include "transform/expr/function.h"

#include <utf8proc.h>

enum side { LEFT = 1, RIGHT = 2 };

/* An integer argument, small enough to add to another. */
static int64_t count_at(const struct expr *call, size_t index)
{
	return MAX(MIN(call->values[index].integer, INT32_MAX), INT32_MIN);
}

static bool run_concat(struct expr *call, struct datum *out)
{
	struct buf *text = result_start(call);
	for (size_t i = 0; i < call->count; i++)
		if (!call->values[i].null)
			buf_add(text, call->values[i].text.ptr, call->values[i].text.len);
		else if (call->program->dialect == FLINK)
			buf_text(text, "null");
	return result_finish(call, out);
}

static bool run_concat_ws(struct expr *call, struct datum *out)
{
	struct buf *text = result_start(call);
	if (call->values[0].null)
		return result_null(out);
	for (size_t i = 1, joined = 0; i < call->count; i++) {
		if (call->values[i].null)
			continue;
		buf_add(text, call->values[0].text.ptr, joined++ ? call->values[0].text.len : 0);
		buf_add(text, call->values[i].text.ptr, call->values[i].text.len);
	}
	return result_finish(call, out);
}

static bool run_length(struct expr *call, struct datum *out)
{
	out->integer =
	    text_length(call->values[0].text, call->args[0]->type.kind == TYPE_BYTES ? IN_BYTES : IN_UNITS);
	return true;
}

static bool run_octets(struct expr *call, struct datum *out)
{
	out->integer = (int64_t)call->values[0].text.len * call->function->variant;
	return true;
}

/* A letter with no single capital, such as ß, is spelled out as case folding does it. */
static void put_upper(struct buf *text, int32_t point)
{
	int32_t folded[4] = { point };
	int unused = 0;
	utf8proc_ssize_t count = utf8proc_category(point) == UTF8PROC_CATEGORY_LL
	    ? utf8proc_decompose_char(point, folded, COUNT(folded), UTF8PROC_CASEFOLD, &unused)
	    : 1;
	for (utf8proc_ssize_t i = 0; i < count; i++)
		put_point(text, utf8proc_toupper(count > 1 ? folded[i] : point));
}

static bool is_cased(int32_t point)
{
	return utf8proc_toupper(point) != point || utf8proc_tolower(point) != point;
}

static void put_lower(struct buf *text, int32_t point, int32_t previous, struct slice rest)
{
	enum { DOTTED_I = 0x130, DOT_ABOVE = 0x307, SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2 };
	bool final = point == SIGMA && is_cased(previous) && (rest.len == 0 || !is_cased(take_point(&rest)));
	put_point(text, final ? FINAL_SIGMA : utf8proc_tolower(point));
	if (point == DOTTED_I)
		put_point(text, DOT_ABOVE);
}

/* The variant is the first letter of the case that goes. */
static bool run_recase(struct expr *call, struct datum *out)
{
	struct buf *text = result_start(call);
	struct slice rest = call->values[0].text;
	int first = call->function->variant;
	for (int32_t point, previous = 0; rest.len > 0; previous = point) {
		if ((point = (unsigned char)*rest.ptr) < 0x80) {
			buf_char(text, (char)(point >= first && point < first + 26 ? point ^ 0x20 : point));
			rest = (struct slice){ rest.ptr + 1, rest.len - 1 };
		} else if (point = take_point(&rest), first == 'a') {
			put_upper(text, point);
		} else {
			put_lower(text, point, previous, rest);
		}
	}
	return result_finish(call, out);
}

static bool run_trim_controls(struct expr *call, struct datum *out)
{
	out->text = text_trim(call->values[0].text);
	return true;
}

/* SeaTunnel looks only at the first character of a set or a pad. */
static struct slice second_text(const struct expr *call, size_t index)
{
	struct slice text = call->count > index ? call->values[index].text : SLICE(" ");
	if (call->program->dialect == FLINK)
		return text;
	return text.len ? text_between(text, 0, 1, IN_POINTS) : SLICE(" ");
}

static bool run_trim(struct expr *call, struct datum *out)
{
	struct slice text = call->values[0].text, set = second_text(call, 1);
	while ((call->function->variant & LEFT) && text.len > 0) {
		struct slice rest = text;
		take_point(&rest);
		if (text_find(set, (struct slice){ text.ptr, text.len - rest.len }, 0) == NULL)
			break;
		text = rest;
	}
	while ((call->function->variant & RIGHT) && text.len > 0) {
		size_t start = text.len - 1;
		while (start > 0 && (text.ptr[start] & 0xC0) == 0x80)
			start--;
		if (text_find(set, (struct slice){ text.ptr + start, text.len - start }, 0) == NULL)
			break;
		text.len = start;
	}
	out->text = text;
	return true;
}

static bool run_substring(struct expr *call, struct datum *out)
{
	struct slice text = call->values[0].text;
	int64_t start = count_at(call, 1), count = call->count > 2 ? count_at(call, 2) : INT32_MAX;
	start = start < 0 ? text_length(text, IN_UNITS) + start : MAX(start - 1, 0);
	out->text = text_between(text, start, start + count, IN_UNITS);
	if (call->program->dialect == ZETA)
		out->null = out->text.len == 0;
	else if (count < 0)
		return call_fail(call, "the length must not be negative");
	else if (start < 0)
		out->text.len = 0;
	return true;
}

static bool run_end(struct expr *call, struct datum *out)
{
	struct slice text = call->values[0].text;
	enum measure measure = call->program->dialect == FLINK ? IN_POINTS : IN_UNITS;
	int64_t count = count_at(call, 1);
	int64_t start = call->function->variant == LEFT ? 0 : text_length(text, measure) - count;
	out->text = text_between(text, start, start + count, measure);
	return true;
}

static bool splice(struct expr *call, struct slice piece, int64_t start, int64_t resume, struct datum *out)
{
	enum measure measure = call->type.kind == TYPE_BYTES ? IN_BYTES : IN_UNITS;
	struct slice head = text_between(call->values[0].text, 0, start, measure);
	struct slice tail = text_between(call->values[0].text, resume, INT64_MAX, measure);
	struct buf *text = result_start(call);
	buf_add(text, head.ptr, head.len);
	buf_add(text, piece.ptr, piece.len);
	buf_add(text, tail.ptr, tail.len);
	return result_finish(call, out);
}

static bool check_overlay(struct expr *call)
{
	call->type.length = 0;
	return convert_argument(call, 1, call->type);
}

static bool run_overlay(struct expr *call, struct datum *out)
{
	enum measure measure = call->type.kind == TYPE_BYTES ? IN_BYTES : IN_UNITS;
	struct slice piece = call->values[1].text;
	int64_t start = count_at(call, 2) - 1,
	        count = call->count > 3 ? count_at(call, 3) : text_length(piece, measure);
	*out = call->values[0];
	return start < 0 || start >= text_length(out->text, measure) ||
	    splice(call, piece, start, count > 0 ? start + count : INT64_MAX, out);
}

static bool run_insert(struct expr *call, struct datum *out)
{
	struct slice piece = call->values[3].text;
	int64_t start = count_at(call, 1) - 1, count = count_at(call, 2);
	*out = call->values[0];
	return start < 0 || count <= 0 || piece.len == 0 || start > text_length(out->text, IN_UNITS) ||
	    splice(call, piece, start, start + count, out);
}

static bool put_repeated(struct expr *call, struct buf *text, struct slice piece, int64_t times)
{
	if (!result_fits(call, piece.len, (uint64_t)MAX(times, 0)))
		return false;
	for (int64_t i = 0; i < times && piece.len > 0; i++)
		buf_add(text, piece.ptr, piece.len);
	return true;
}

static bool run_repeat(struct expr *call, struct datum *out)
{
	struct slice piece = call->count > 1 ? call->values[0].text : SLICE(" ");
	return put_repeated(call, result_start(call), piece, count_at(call, call->count - 1)) &&
	    result_finish(call, out);
}

static bool run_pad(struct expr *call, struct datum *out)
{
	struct slice pad = second_text(call, 2);
	int64_t width = count_at(call, 1), pad_width = text_length(pad, IN_UNITS);
	if (pad_width == 0 || (width < 0 && call->program->dialect == FLINK))
		return result_null(out);
	struct slice kept = text_between(call->values[0].text, 0, width, IN_UNITS);
	int64_t missing = MAX(width - text_length(kept, IN_UNITS), 0);
	struct slice rest = text_between(pad, 0, missing % pad_width, IN_UNITS);
	struct buf *text = result_start(call);
	buf_add(text, kept.ptr, call->function->variant == RIGHT ? kept.len : 0);
	if (!put_repeated(call, text, pad, missing / pad_width))
		return false;
	buf_add(text, rest.ptr, rest.len);
	buf_add(text, kept.ptr, call->function->variant == LEFT ? kept.len : 0);
	return result_finish(call, out);
}

const struct function text_functions[] = {
	{ "|| CONCAT", BOTH, "s*>s", run_concat, TAKES_NULL | NEVER_NULL, 0, NULL },
	{ "CONCAT_WS", BOTH, "s*>s", run_concat_ws, TAKES_NULL, 0, NULL },
	{ "CHAR_LENGTH CHARACTER_LENGTH", FLINK, "s>i", run_length, 0, 0, NULL },
	{ "CHAR_LENGTH LENGTH", ZETA, "y>l", run_length, 0, 0, NULL },
	{ "OCTET_LENGTH", ZETA, "y>l", run_octets, 0, 1, NULL },
	{ "BIT_LENGTH", ZETA, "y>l", run_octets, 0, 8, NULL },
	{ "UPPER UCASE", BOTH, "s>s", run_recase, 0, 'a', NULL },
	{ "LOWER LCASE", BOTH, "s>s", run_recase, 0, 'A', NULL },
	{ "TRIM", FLINK, "s>s", run_trim_controls, 0, 0, NULL },
	{ "TRIM BTRIM", BOTH, "s|s>s", run_trim, 0, LEFT | RIGHT, NULL },
	{ "LTRIM", BOTH, "s|s>s", run_trim, 0, LEFT, NULL },
	{ "RTRIM", BOTH, "s|s>s", run_trim, 0, RIGHT, NULL },
	{ "SUBSTRING SUBSTR", BOTH, "si|i>s", run_substring, 0, 0, NULL },
	{ "LEFT", BOTH, "si>s", run_end, 0, LEFT, NULL },
	{ "RIGHT", BOTH, "si>s", run_end, 0, RIGHT, NULL },
	{ "OVERLAY", FLINK, "yyi|i>1", run_overlay, 0, 0, check_overlay },
	{ "INSERT", ZETA, "siis>s", run_insert, 0, 0, NULL },
	{ "REPEAT", BOTH, "si>s", run_repeat, 0, 0, NULL },
	{ "SPACE", ZETA, "i>s", run_repeat, 0, 0, NULL },
	{ "LPAD", BOTH, "si|s>s", run_pad, MAY_GIVE_NULL, LEFT, NULL },
	{ "RPAD", BOTH, "si|s>s", run_pad, MAY_GIVE_NULL, RIGHT, NULL },
	{ 0 },
};
