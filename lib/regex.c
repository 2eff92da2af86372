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
	    (flags & REGEX_MULTILINE ? PCRE2_MULTILINE : 0);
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
	regex->subject = text.len ? text.ptr : "";
	PCRE2_SPTR subject = (PCRE2_SPTR)regex->subject;
	int found = pcre2_match(regex->code, subject, text.len, from, 0, regex->match, NULL);
	if (found == PCRE2_ERROR_JIT_STACKLIMIT) /* the interpreter backtracks on the heap */
		found = pcre2_match(regex->code, subject, text.len, from, PCRE2_NO_JIT, regex->match, NULL);
	return found > 0;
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
