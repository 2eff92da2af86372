#include "agent/job/hocon_scan.h"

#include "lib/json.h"

#include <ctype.h>
#include <utf8proc.h>

static const char reserved[] = "$\"{}[]:=,+#`^?!@*&\\";

static bool ahead(const struct scanner *s, const char *text)
{
	size_t len = strlen(text);
	return (size_t)(s->end - s->at) >= len && memcmp(s->at, text, len) == 0;
}

/* A line ends with LF, or with a CR that no LF follows. */
static bool ends_line(const struct scanner *s, const char *at)
{
	return at[0] == '\n' || (at[0] == '\r' && (at + 1 == s->end || at[1] != '\n'));
}

/* The length of the blank that comes next, or 0. A newline is no blank. */
static size_t blank_length(const struct scanner *s)
{
	utf8proc_int32_t point;
	if (s->at == s->end || ends_line(s, s->at))
		return 0;
	if ((unsigned char)*s->at < 0x80)
		return isspace(*s->at) || (*s->at >= 0x1C && *s->at <= 0x1F);
	utf8proc_ssize_t len = utf8proc_iterate((const utf8proc_uint8_t *)s->at, s->end - s->at, &point);
	if (len < 0)
		return 0;
	utf8proc_category_t category = utf8proc_category(point);
	bool separator = category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
	return separator || point == 0xFEFF ? (size_t)len : 0;
}

static bool scan_raw_string(struct scanner *s)
{
	const char *start = s->at + 3, *stop = memmem(start, (size_t)(s->end - start), "\"\"\"", 3);
	if (stop == NULL) {
		scan_error(s, "this string is never closed");
		return error_hint(s->err, "End it with \"\"\".");
	}
	while (stop + 3 < s->end && stop[3] == '"')
		stop++;
	char *text = arena_alloc(s->arena, (size_t)(stop - start));
	size_t len = 0;
	for (const char *c = start; c < stop; c++) {
		s->next_line += ends_line(s, c);
		if (c[0] != '\r' || c[1] != '\n') /* a job means the same however its lines end */
			text[len++] = (char)(*c == '\r' ? '\n' : *c);
	}
	s->text = (struct slice){ text, len };
	s->at = stop + 3;
	return true;
}

static bool scan_string(struct scanner *s)
{
	struct buf json = { 0 };
	bool escaped = false;
	buf_char(&json, '"');
	for (s->at++; s->at < s->end && !ends_line(s, s->at) && (escaped || *s->at != '"'); s->at++) {
		escaped = !escaped && *s->at == '\\';
		if ((unsigned char)*s->at < ' ')
			buf_printf(&json, "\\u%04x", *s->at);
		else
			buf_char(&json, *s->at);
	}
	buf_char(&json, '"');
	bool closed = ahead(s, "\"");
	const struct node *string = closed ? json_parse(s->arena, buf_slice(&json), NULL, s->err) : NULL;
	buf_free(&json);
	if (!closed) {
		scan_error(s, "this string is not closed on its line");
		return error_hint(
		    s->err, "Add the closing quote, or put text of several lines between \"\"\" and \"\"\".");
	}
	if (string == NULL) {
		scan_error(s, "this string has a backslash that starts no JSON escape");
		return error_hint(s->err, "Write each backslash twice, as in \"shop\\\\..*\".");
	}
	s->at++;
	s->text = (struct slice){ string->text, string->len };
	return true;
}

static bool is_exponent_sign(const struct scanner *s, const char *start)
{
	return *s->at == '+' && s->at - start >= 2 && s->end - s->at >= 2 &&
	    tolower((unsigned char)s->at[-1]) == 'e' && isdigit((unsigned char)s->at[-2]) &&
	    isdigit((unsigned char)s->at[1]);
}

static bool scan_word(struct scanner *s)
{
	const char *start = s->at;
	while (s->at < s->end && !ends_line(s, s->at) && blank_length(s) == 0 && !ahead(s, "//") &&
	    (strchr(reserved, *s->at) == NULL || is_exponent_sign(s, start)))
		s->at++;
	s->text = (struct slice){ start, (size_t)(s->at - start) };
	if (s->text.len > 0)
		return true;
	scan_error(s, "a reserved character stands outside quotes");
	return error_hint(s->err, "Put the value in double quotes if it holds any of %s", reserved);
}

static bool take(struct scanner *s, const char *text, enum token_kind kind)
{
	if (!ahead(s, text))
		return false;
	s->at += strlen(text);
	s->kind = kind;
	return true;
}

bool scan_next(struct scanner *s)
{
	const char *start = s->at;
	for (size_t len; (len = blank_length(s)) > 0;)
		s->at += len;
	s->space = (struct slice){ start, (size_t)(s->at - start) };
	s->line = s->next_line;
	if (ahead(s, "#") || ahead(s, "//"))
		while (s->at < s->end && !ends_line(s, s->at))
			s->at++;
	if (s->at == s->end) {
		s->kind = TOKEN_END;
	} else if (take(s, "\n", TOKEN_NEWLINE) || take(s, "\r", TOKEN_NEWLINE)) {
		s->next_line++;
	} else if (*s->at != '\0' && strchr(",[]{}", *s->at) != NULL) {
		s->kind = (enum token_kind)s->at[0];
		s->at++;
	} else if (*s->at == '"') {
		s->kind = TOKEN_QUOTED;
		return ahead(s, "\"\"\"") ? scan_raw_string(s) : scan_string(s);
	} else if (!take(s, "${?", TOKEN_OPTIONAL) && !take(s, "${", TOKEN_REFERENCE) &&
	    !take(s, "+=", TOKEN_APPEND) && !take(s, "=", TOKEN_ASSIGN) && !take(s, ":", TOKEN_ASSIGN)) {
		s->kind = TOKEN_WORD;
		return scan_word(s);
	}
	return true;
}

enum node_kind scan_word_kind(struct slice word)
{
	if (slice_equal(word, SLICE("null")))
		return NODE_NULL;
	if (slice_equal(word, SLICE("true")) || slice_equal(word, SLICE("false")))
		return NODE_BOOL;
	if (word.ptr[0] != '-' && !isdigit((unsigned char)word.ptr[0]))
		return NODE_STRING;
	struct arena scratch = { 0 };
	struct error no_number;
	bool number = json_parse(&scratch, word, NULL, &no_number) != NULL;
	arena_free(&scratch);
	return number ? NODE_NUMBER : NODE_STRING;
}
