#include "lib/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct regex {
	pcre2_code *code;
	pcre2_match_data *match;
	const char *subject;
};

static uint32_t pcre_options(unsigned flags)
{
	return PCRE2_UTF | PCRE2_MATCH_INVALID_UTF |
	    (flags & REGEX_WHOLE ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0) |
	    (flags & REGEX_ANY_CASE ? PCRE2_CASELESS : 0) | (flags & REGEX_DOT_ALL ? PCRE2_DOTALL : 0) |
	    (flags & REGEX_MULTILINE ? PCRE2_MULTILINE : 0) | (flags & REGEX_LITERAL ? PCRE2_LITERAL : 0);
}

struct regex *regex_compile(struct slice pattern, unsigned flags, struct error *err)
{
	int code;
	PCRE2_SIZE offset;
	pcre2_code *compiled = pcre2_compile(
	    (PCRE2_SPTR)(pattern.len ? pattern.ptr : ""), pattern.len, pcre_options(flags), &code, &offset, NULL);
	if (compiled == NULL) {
		PCRE2_UCHAR cause[200];
		pcre2_get_error_message(code, cause, sizeof cause);
		error_set(err, ERROR_JOB, "invalid regular expression \"%.*s\": %s at offset %zu", (int)pattern.len,
		    pattern.ptr, cause, offset);
		return NULL;
	}
	pcre2_jit_compile(compiled, PCRE2_JIT_COMPLETE);
	struct regex *regex = NEW(struct regex);
	regex->code = compiled;
	regex->match = pcre2_match_data_create_from_pattern(compiled, NULL);
	return regex;
}

void regex_free(struct regex *regex)
{
	if (regex == NULL)
		return;
	pcre2_match_data_free(regex->match);
	pcre2_code_free(regex->code);
	free(regex);
}

bool regex_find(struct regex *regex, struct slice text, size_t from)
{
	regex->subject = text.ptr ? text.ptr : "";
	PCRE2_SPTR subject = (PCRE2_SPTR)regex->subject;
	int found = pcre2_match(regex->code, subject, text.len, from, 0, regex->match, NULL);
	if (found == PCRE2_ERROR_JIT_STACKLIMIT) /* the interpreter backtracks on the heap */
		found = pcre2_match(regex->code, subject, text.len, from, PCRE2_NO_JIT, regex->match, NULL);
	return found > 0;
}

bool regex_next(struct regex *regex, struct slice text, size_t *from)
{
	if (*from > text.len || !regex_find(regex, text, *from))
		return false;
	const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(regex->match);
	*from = bounds[1] + (bounds[0] == bounds[1]);
	while (*from < text.len && (text.ptr[*from] & 0xC0) == 0x80)
		++*from;
	return true;
}

size_t regex_group_count(const struct regex *regex)
{
	return pcre2_get_ovector_count(regex->match) - 1;
}

struct slice regex_group(const struct regex *regex, size_t group)
{
	const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(regex->match);
	if (group > regex_group_count(regex) || bounds[2 * group] == PCRE2_UNSET)
		return (struct slice){ 0 };
	return (struct slice){ regex->subject + bounds[2 * group], bounds[2 * group + 1] - bounds[2 * group] };
}

/* Reads what follows a $. Digits count for as long as they name a group. Negative if there is no such group. */
static int take_group(const struct regex *regex, struct slice text, size_t *at)
{
	const char *close =
	    *at < text.len && text.ptr[*at] == '{' ? memchr(text.ptr + *at, '}', text.len - *at) : NULL;
	int group = -1;
	if (close != NULL) {
		char *name = xprintf("%.*s", (int)(close - text.ptr - (ptrdiff_t)*at - 1), text.ptr + *at + 1);
		group = pcre2_substring_number_from_name(regex->code, (PCRE2_SPTR)name);
		free(name);
		*at = (size_t)(close - text.ptr) + 1;
		return group;
	}
	for (; *at < text.len && text.ptr[*at] >= '0' && text.ptr[*at] <= '9'; ++*at) {
		int longer = MAX(group, 0) * 10 + (text.ptr[*at] - '0');
		if ((size_t)longer > regex_group_count(regex))
			break;
		group = longer;
	}
	return group;
}

bool regex_expand(const struct regex *regex, struct slice replacement, struct buf *out)
{
	for (size_t at = 0; at < replacement.len;) {
		char c = replacement.ptr[at++];
		if (c != '$') {
			buf_char(out, c == '\\' && at < replacement.len ? replacement.ptr[at++] : c);
			continue;
		}
		int group = take_group(regex, replacement, &at);
		if (group < 0)
			return false;
		struct slice text = regex_group(regex, (size_t)group);
		buf_add(out, text.ptr, text.len);
	}
	return true;
}
