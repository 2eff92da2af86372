#include "cdc/mysql/ddl_lexer.h"

#include <ctype.h>
#include <strings.h>
#include <utf8proc.h>

static bool is_word_byte(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || (c & 0x80);
}

static bool starts(const struct ddl_lexer *lexer, const char *text)
{
	return (size_t)(lexer->end - lexer->at) >= strlen(text) && memcmp(lexer->at, text, strlen(text)) == 0;
}

static const char *past_all(const char *at, const char *end, int (*is)(int))
{
	while (at < end && is((unsigned char)*at))
		at++;
	return at;
}

static void skip_past(struct ddl_lexer *lexer, const char *mark)
{
	const char *found = memmem(lexer->at, (size_t)(lexer->end - lexer->at), mark, strlen(mark));
	lexer->at = found ? found + strlen(mark) : lexer->end;
}

/* After the comment's first two characters: is it one that this server runs? Then this passes its version. */
static bool enter_live_comment(struct ddl_lexer *lexer)
{
	bool mariadb = lexer->server->engine == ENGINE_MARIADB, own = mariadb && starts(lexer, "M!");
	if (!own && !starts(lexer, "!"))
		return false;
	const char *digits = lexer->at + (own ? 2 : 1);
	size_t len = (size_t)(past_all(digits, lexer->end, isdigit) - digits);
	int version = 0;
	len = len < 5 ? 0 : MIN(len, (size_t)6);
	for (size_t i = 0; i < len; i++)
		version = version * 10 + (digits[i] - '0');
	if (version > lexer->server->version || (mariadb && !own && version >= 50700 && version <= 99999))
		return false;
	lexer->at = digits + len;
	return lexer->in_live_comment = true;
}

static void skip_blanks(struct ddl_lexer *lexer)
{
	while ((lexer->at = past_all(lexer->at, lexer->end, isspace)) < lexer->end) {
		if (*lexer->at == '#' ||
		    (starts(lexer, "--") && (lexer->at + 2 == lexer->end || (uint8_t)lexer->at[2] <= ' '))) {
			skip_past(lexer, "\n");
		} else if (starts(lexer, "/*")) {
			lexer->at += 2;
			if (!enter_live_comment(lexer))
				skip_past(lexer, "*/");
		} else if (lexer->in_live_comment && starts(lexer, "*/")) {
			lexer->at += 2;
			lexer->in_live_comment = false;
		} else {
			return;
		}
	}
}

static bool has_escapes(const struct ddl_lexer *lexer)
{
	return lexer->kind == DDL_STRING && !(lexer->sql_mode & MODE_NO_BACKSLASH_ESCAPES);
}

/* One with no end is just a symbol, which no rule takes. */
static void read_quoted(struct ddl_lexer *lexer, enum ddl_token_kind kind)
{
	char quote = *lexer->at++;
	lexer->kind = kind;
	while (lexer->at < lexer->end) {
		char c = *lexer->at++;
		bool more = lexer->at < lexer->end;
		if (c == quote && !(more && *lexer->at == quote))
			return;
		lexer->at += more && (c == quote || (c == '\\' && has_escapes(lexer)));
	}
	lexer->kind = DDL_SYMBOL;
}

/* 0x1f, 0b01, x'1f' and b'01'. */
static bool read_radix(struct ddl_lexer *lexer)
{
	if (lexer->end - lexer->at < 3)
		return false;
	bool quoted = lexer->at[1] == '\'';
	int radix = quoted ? tolower((unsigned char)lexer->at[0]) : lexer->at[0] == '0' ? lexer->at[1] : 0;
	const char *digits = lexer->at + 2, *past = past_all(digits, lexer->end, isxdigit);
	if ((radix != 'x' && radix != 'b') ||
	    (quoted ? past == lexer->end || *past != '\''
	            : past == digits || (past < lexer->end && is_word_byte(*past))))
		return false;
	lexer->kind = radix == 'x' ? DDL_HEX : DDL_BITS;
	lexer->token = (struct slice){ digits, (size_t)(past - digits) };
	lexer->at = past + quoted;
	return true;
}

/* A name may start with digits, and db.1st has no fraction. */
static bool read_number(struct ddl_lexer *lexer, bool after_name)
{
	const char *at = past_all(lexer->at, lexer->end, isdigit), *end = lexer->end;
	bool whole = at > lexer->at;
	if (at < end && *at == '.' && (whole || (!after_name && at + 1 < end && isdigit((unsigned char)at[1]))))
		at = past_all(at + 1, end, isdigit);
	if (at == lexer->at)
		return false;
	if (at + 1 < end && tolower((unsigned char)*at) == 'e') {
		const char *digits = at + 1 + (at[1] == '-' || at[1] == '+'),
		           *past = past_all(digits, end, isdigit);
		at = past > digits ? past : at;
	}
	if (at < end && is_word_byte(*at))
		return false;
	lexer->kind = DDL_NUMBER;
	lexer->at = at;
	return true;
}

void ddl_lexer_next(struct ddl_lexer *lexer)
{
	bool after_name = ddl_at_name(lexer), after_dot = lexer->kind == DDL_SYMBOL && *lexer->start == '.';
	lexer->before = lexer->at;
	skip_blanks(lexer);
	lexer->start = lexer->at;
	if (lexer->at == lexer->end) {
		lexer->kind = DDL_END;
	} else if (*lexer->at == '`' || (*lexer->at == '"' && (lexer->sql_mode & MODE_ANSI_QUOTES))) {
		read_quoted(lexer, DDL_QUOTED_NAME);
	} else if (*lexer->at == '\'' || *lexer->at == '"') {
		read_quoted(lexer, DDL_STRING);
	} else if (!after_dot && read_radix(lexer)) {
		return;
	} else if (after_dot || !read_number(lexer, after_name && lexer->at == lexer->before)) {
		lexer->kind = is_word_byte(*lexer->at++) ? DDL_WORD : DDL_SYMBOL;
		while (lexer->kind == DDL_WORD && lexer->at < lexer->end && is_word_byte(*lexer->at))
			lexer->at++;
	}
	lexer->token = (struct slice){ lexer->start, (size_t)(lexer->at - lexer->start) };
}

struct ddl_lexer ddl_lexer_start(struct slice text, const struct server *server, uint64_t sql_mode)
{
	struct ddl_lexer lexer = {
		.at = text.ptr, .end = text.ptr + text.len, .server = server, .sql_mode = sql_mode
	};
	ddl_lexer_next(&lexer);
	return lexer;
}

static bool is_keyword(const struct ddl_lexer *lexer, const char *word, size_t len)
{
	return (lexer->kind == DDL_WORD || lexer->kind == DDL_SYMBOL) && lexer->token.len == len &&
	    strncasecmp(lexer->token.ptr, word, len) == 0;
}

bool ddl_accept(struct ddl_lexer *lexer, const char *words)
{
	if (lexer->kind == DDL_END || toupper((unsigned char)*lexer->start) != words[0])
		return false;
	struct ddl_lexer ahead = *lexer;
	for (size_t len; (len = strcspn(words, " |")) > 0; words += len + (words[len] == ' ')) {
		if (!is_keyword(&ahead, words, len))
			return false;
		ddl_lexer_next(&ahead);
	}
	*lexer = ahead;
	return true;
}

bool ddl_accept_any(struct ddl_lexer *lexer, const char *choices)
{
	while (!ddl_accept(lexer, choices))
		if ((choices = strchr(choices, '|')) == NULL || *++choices == '\0')
			return false;
	return true;
}

bool ddl_sees(const struct ddl_lexer *lexer, const char *words)
{
	struct ddl_lexer ahead = *lexer;
	return ddl_accept_any(&ahead, words);
}

static char unescaped(char c)
{
	static const char written[] = "0bnrtZ", meant[] = "\0\b\n\r\t\032";
	const char *found = memchr(written, c, sizeof written - 1);
	return (char)(found ? meant[found - written] : c);
}

struct slice ddl_token_text(const struct ddl_lexer *lexer, struct arena *arena)
{
	struct slice token = lexer->token;
	char *text = arena_strndup(arena, token.ptr, token.len), *out = text;
	if (lexer->kind != DDL_STRING && lexer->kind != DDL_QUOTED_NAME)
		return (struct slice){ text, token.len };
	for (size_t i = 1; i + 1 < token.len; i++) {
		char c = token.ptr[i];
		if (c == token.ptr[0])
			i++;
		else if (c == '\\' && has_escapes(lexer) && token.ptr[i + 1] != '%' && token.ptr[i + 1] != '_')
			c = unescaped(token.ptr[++i]);
		*out++ = c;
	}
	*out = '\0';
	return (struct slice){ text, (size_t)(out - text) };
}

/* The next character in lower case. A byte that is no UTF-8 stands for itself. */
static utf8proc_int32_t next_lower(const char **text)
{
	utf8proc_int32_t code = (uint8_t) * *text;
	utf8proc_ssize_t len = code < 0x80 ? 1 : utf8proc_iterate((const uint8_t *)*text, -1, &code);
	if (len <= 0)
		return (uint8_t) * (*text)++;
	*text += len;
	return code < 0x80 ? tolower(code) : utf8proc_tolower(code);
}

bool ddl_same_name(const char *a, const char *b)
{
	while (*a != '\0' && *b != '\0')
		if (next_lower(&a) != next_lower(&b))
			return false;
	return *a == *b;
}

char *ddl_lower_case(struct arena *arena, const char *name)
{
	char *lower = arena_reserve(arena, 2 * strlen(name) + 1), *out = lower;
	while (*name != '\0')
		out += utf8proc_encode_char(next_lower(&name), (uint8_t *)out);
	*out++ = '\0';
	arena_commit(arena, (size_t)(out - lower));
	return lower;
}

char *ddl_as_utf8(struct arena *arena, struct slice text)
{
	char *copy = arena_strndup(arena, text.ptr, text.len);
	for (char *at = copy; *at != '\0';) {
		utf8proc_int32_t code;
		utf8proc_ssize_t len = utf8proc_iterate((const uint8_t *)at, -1, &code);
		if (len <= 0)
			*at = '?';
		at += MAX(len, 1);
	}
	return copy;
}
