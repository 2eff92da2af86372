#include "agent/job/hocon_scan.h"
#include "agent/job/hocon_tree.h"
#include "lib/buf.h"
#include "lib/file.h"

#include <unistd.h>

/* One file. */
struct parser {
	struct scanner s;
	struct hocon *hocon;
	struct term *scope;
};

static struct term *parse_value(struct parser *p, bool plugins);
static bool parse_file(struct hocon *hocon, struct slice text, const char *file, struct term *object);

bool hocon_spend(struct hocon *hocon, const struct term *term, size_t steps)
{
	hocon->steps += steps;
	if (hocon->steps > HOCON_MAX_STEPS)
		return term_error(hocon, term, "the job has too many keys in one object");
	if (hocon->scratch.size + hocon->arena->size > HOCON_MAX_MEMORY)
		return term_error(hocon, term, "the job expands to more than %d MB", HOCON_MAX_MEMORY >> 20);
	return true;
}

static struct term *term_new(struct parser *p, enum term_kind kind)
{
	struct term *term = ARENA_NEW(&p->hocon->scratch, struct term, 1);
	term->kind = kind;
	term->file = p->s.file;
	term->line = p->s.line;
	return term;
}

static bool skip_newlines(struct parser *p)
{
	while (p->s.kind == TOKEN_NEWLINE)
		if (!scan_next(&p->s))
			return false;
	return true;
}

static bool at_text(const struct parser *p)
{
	return p->s.kind == TOKEN_WORD || p->s.kind == TOKEN_QUOTED;
}

static bool descend(struct parser *p, size_t levels)
{
	p->hocon->depth += (int)MIN(levels, (size_t)NODE_MAX_DEPTH);
	return p->hocon->depth < NODE_MAX_DEPTH ||
	    scan_error(&p->s, "objects, lists and includes are nested more than %d levels deep", NODE_MAX_DEPTH);
}

/* A key, or what stands in ${ }: text that is cut at each -> outside quotes. */
static bool parse_path(struct parser *p, struct names *path)
{
	struct arena *arena = &p->hocon->scratch;
	struct buf parts = { 0 }; /* each with a NUL after it */
	bool ok = true;
	path->count = 1;
	for (bool first = true; ok && at_text(p); first = false, ok = scan_next(&p->s)) {
		struct slice rest = p->s.text;
		if (!first)
			buf_add(&parts, p->s.space.ptr, p->s.space.len);
		for (const char *arrow; p->s.kind == TOKEN_WORD && (arrow = memmem(rest.ptr, rest.len, "->", 2));) {
			buf_add(&parts, rest.ptr, (size_t)(arrow - rest.ptr));
			buf_char(&parts, '\0');
			path->count++;
			rest = (struct slice){ arrow + 2, (size_t)(rest.ptr + rest.len - arrow - 2) };
		}
		buf_add(&parts, rest.ptr, strnlen(rest.ptr, rest.len));
	}
	const char *part = arena_strndup(arena, buf_string(&parts), parts.len);
	path->items = ARENA_NEW(arena, const char *, path->count);
	for (size_t i = 0; i < path->count; i++, part += strlen(part) + 1)
		path->items[i] = part;
	buf_free(&parts);
	return ok;
}

static bool define(struct hocon *hocon, struct term *object, const char *key, struct term *value);

/* Repeats every definition of `from` in `into`, the oldest first. */
static bool merge_objects(struct hocon *hocon, struct term *into, const struct term *from)
{
	VEC(struct term *) values = { 0 };
	bool ok = true;
	for (const struct field *field = from->fields; ok && field != NULL; field = field->next) {
		for (const struct field *definition = field; definition != NULL; definition = definition->earlier)
			VEC_PUSH(&values, definition->value);
		while (ok && values.count > 0)
			ok = define(hocon, into, field->key, values.items[--values.count]);
	}
	VEC_FREE(&values);
	return ok;
}

static bool define(struct hocon *hocon, struct term *object, const char *key, struct term *value)
{
	struct field **link = &object->fields;
	size_t steps = 1;
	for (; *link != NULL && (object->plugins || strcmp((*link)->key, key) != 0); link = &(*link)->next)
		steps++;
	if (!hocon_spend(hocon, value, steps))
		return false;
	struct field *earlier = *link;
	if (earlier && earlier->value->kind == TERM_OBJECT && value->kind == TERM_OBJECT && !value->plugins)
		return merge_objects(hocon, earlier->value, value);
	*link = ARENA_NEW(&hocon->scratch, struct field, 1);
	**link = (struct field){
		.key = key, .value = value, .earlier = earlier, .next = earlier ? earlier->next : NULL
	};
	return true;
}

static bool include_file(struct parser *p, const struct term *where, const char *path, struct term *object)
{
	struct hocon *hocon = p->hocon;
	struct slice text;
	if (++hocon->includes > HOCON_MAX_INCLUDES || !descend(p, 1)) {
		term_error(hocon, where, "files are included too often, or too deeply");
		return error_hint(hocon->err, "Does \"%s\" include itself?", path);
	}
	if (!file_read_text(path, HOCON_MAX_BYTES, &text, &hocon->scratch, hocon->err)) {
		error_prefix(hocon->err, "%s:%d", where->file, where->line);
		return false;
	}
	bool ok = parse_file(hocon, text, path, object);
	hocon->depth--;
	return ok;
}

/* Reads the words around an include's name, such as `required(file(` and `))`, without their blanks. */
static bool read_words(struct parser *p, const char **words)
{
	for (*words = ""; p->s.kind == TOKEN_WORD && strlen(*words) < 32;) {
		*words = arena_printf(&p->hocon->scratch, "%s%.*s", *words, (int)p->s.text.len, p->s.text.ptr);
		if (!scan_next(&p->s))
			return false;
	}
	return true;
}

static bool parse_include(struct parser *p, struct term *object)
{
	struct term *where = term_new(p, TERM_SCALAR);
	const char *opening, *closing;
	if (!scan_next(&p->s) || !skip_newlines(p) || !read_words(p, &opening))
		return false;
	struct slice name = p->s.kind == TOKEN_QUOTED ? p->s.text : (struct slice){ 0 };
	if (!scan_next(&p->s) || !read_words(p, &closing))
		return false;
	bool required = strncmp(opening, "required(", 9) == 0;
	const char *form = opening + (required ? 9 : 0);
	bool as_given = strcmp(form, "file(") == 0;
	if (name.len == 0 || (!as_given && form[0] != '\0') ||
	    strcmp(closing, &"))"[2 - required - as_given]) != 0) {
		term_error(p->hocon, where, "only a file, named in quotes, can be included");
		return error_hint(p->s.err, "Write include \"name.conf\" or include required(\"name.conf\").");
	}
	const char *slash = strrchr(p->s.file, '/');
	int folder = slash && name.ptr[0] != '/' && !as_given ? (int)(slash + 1 - p->s.file) : 0;
	bool found = false;
	static const char *const endings[] = { "", ".json", ".conf" }; /* a name may leave its extension out */
	for (size_t i = 0; i < COUNT(endings) && !(found && i == 1); i++) {
		const char *path = arena_printf(
		    p->hocon->arena, "%.*s%.*s%s", folder, p->s.file, (int)name.len, name.ptr, endings[i]);
		if (access(path, F_OK) != 0)
			continue;
		found = true;
		if (!include_file(p, where, path, object))
			return false;
	}
	return found || !required ||
	    term_error(p->hocon, where, "the required file \"%.*s%.*s\" does not exist", folder, p->s.file,
	        (int)name.len, name.ptr);
}

static bool holds_plugins(const struct parser *p, const struct term *object, struct names path)
{
	const char *key = path.items[0];
	return object == p->hocon->root && path.count == 1 &&
	    (strcmp(key, "source") == 0 || strcmp(key, "transform") == 0 || strcmp(key, "sink") == 0);
}

static struct term *appended(struct parser *p, struct term *item)
{
	struct term *join = term_new(p, TERM_JOIN);
	join->first = term_new(p, TERM_EARLIER);
	join->first->next = term_new(p, TERM_LIST);
	join->first->next->first = item;
	return join;
}

static bool parse_member(struct parser *p, struct term *object)
{
	struct term *where = term_new(p, TERM_SCALAR);
	struct names path;
	if (p->s.kind == TOKEN_WORD && slice_equal(p->s.text, SLICE("include")))
		return parse_include(p, object);
	if (!at_text(p)) {
		scan_error(&p->s, "expected the name of an option");
		return error_hint(p->s.err, "Look for a stray comma, brace or bracket.");
	}
	if (!parse_path(p, &path) || !skip_newlines(p) || !descend(p, path.count - 1))
		return false;
	enum token_kind sign = p->s.kind;
	if (sign != TOKEN_ASSIGN && sign != TOKEN_APPEND && sign != TOKEN_OPEN_OBJECT) {
		term_error(p->hocon, where, "expected \"=\" or \"{\" after the name of an option");
		return error_hint(
		    p->s.err, "Write name = value, and put a value that holds a comma in double quotes.");
	}
	if (sign != TOKEN_OPEN_OBJECT && (!scan_next(&p->s) || !skip_newlines(p)))
		return false;
	struct term *value = parse_value(p, holds_plugins(p, object, path));
	if (value == NULL)
		return false;
	if (sign == TOKEN_APPEND)
		value = appended(p, value);
	value->line = where->line;
	for (size_t i = path.count - 1; i > 0; i--, p->hocon->depth--) {
		struct term *outer = term_new(p, TERM_OBJECT);
		outer->line = where->line;
		if (!define(p->hocon, outer, path.items[i], value))
			return false;
		value = outer;
	}
	return define(p->hocon, object, path.items[0], value);
}

/* After a member or an item: a comma, newlines, both, or the token that closes them all. */
static bool parse_separator(struct parser *p, enum token_kind closing)
{
	bool newline = p->s.kind == TOKEN_NEWLINE;
	if (!skip_newlines(p))
		return false;
	if (p->s.kind == TOKEN_COMMA)
		return scan_next(&p->s) && skip_newlines(p);
	if (newline || p->s.kind == closing || p->s.kind == TOKEN_END)
		return true;
	scan_error(&p->s, "expected a comma or a new line after the value");
	if (p->s.kind == TOKEN_ASSIGN)
		return error_hint(
		    p->s.err, "Put a value that holds \":\" or \"=\", such as a URL, in double quotes.");
	return error_hint(p->s.err, "Look for a brace or bracket without its partner, or put the value in quotes.");
}

/* The members of an object or the items of a list, up to and with `closing`. */
static bool parse_contents(struct parser *p, struct term *into, enum token_kind closing)
{
	struct term **link = &into->first;
	if (!skip_newlines(p))
		return false;
	while (p->s.kind != closing) {
		if (p->s.kind == TOKEN_END) {
			term_error(p->hocon, into, "this \"%c\" is never closed", closing == ']' ? '[' : '{');
			return error_hint(p->s.err, "Add the missing \"%c\".", closing);
		}
		if (into->kind == TERM_OBJECT ? !parse_member(p, into) : (*link = parse_value(p, false)) == NULL)
			return false;
		link = *link ? &(*link)->next : link;
		if (!parse_separator(p, closing))
			return false;
	}
	return scan_next(&p->s);
}

static bool parse_reference(struct parser *p, struct term *term)
{
	term->kind = TERM_REFERENCE;
	term->optional = p->s.kind == TOKEN_OPTIONAL;
	term->scope = p->scope;
	if (!scan_next(&p->s))
		return false;
	bool named = at_text(p);
	if (named && !parse_path(p, &term->path))
		return false;
	if (named && p->s.kind == TOKEN_CLOSE_OBJECT)
		return scan_next(&p->s);
	scan_error(&p->s, "expected a name and \"}\" after \"${\"");
	return error_hint(p->s.err, "A default works only inside quotes: \"${name:default}\".");
}

static bool parse_part(struct parser *p, struct term *term, bool plugins)
{
	if (!hocon_spend(p->hocon, term, 1))
		return false;
	if (at_text(p)) {
		term->text = p->s.text;
		term->scalar = p->s.kind == TOKEN_WORD ? scan_word_kind(p->s.text) : NODE_STRING;
		return scan_next(&p->s);
	}
	if (p->s.kind == TOKEN_REFERENCE || p->s.kind == TOKEN_OPTIONAL)
		return parse_reference(p, term);
	term->kind = p->s.kind == TOKEN_OPEN_LIST ? TERM_LIST : TERM_OBJECT;
	term->plugins = plugins;
	bool ok = descend(p, 1) && scan_next(&p->s) &&
	    parse_contents(p, term, term->kind == TERM_LIST ? TOKEN_CLOSE_LIST : TOKEN_CLOSE_OBJECT);
	p->hocon->depth--;
	return ok;
}

static bool at_value(const struct parser *p)
{
	enum token_kind kind = p->s.kind;
	return at_text(p) || kind == TOKEN_REFERENCE || kind == TOKEN_OPTIONAL || kind == TOKEN_OPEN_LIST ||
	    kind == TOKEN_OPEN_OBJECT;
}

static struct term *parse_value(struct parser *p, bool plugins)
{
	if (!at_value(p)) {
		scan_error(&p->s, "expected a value");
		error_hint(p->s.err, "Write \"\" for empty text, and look for a stray comma or a missing bracket.");
		return NULL;
	}
	struct term *first = term_new(p, TERM_SCALAR), *last = first;
	if (!parse_part(p, first, plugins))
		return NULL;
	while (at_value(p)) {
		last = last->next = term_new(p, TERM_SPACE);
		last->text = p->s.space;
		last = last->next = term_new(p, TERM_SCALAR);
		if (!parse_part(p, last, plugins))
			return NULL;
	}
	if (first == last)
		return first;
	struct term *join = term_new(p, TERM_JOIN);
	join->first = first;
	join->line = first->line;
	return join;
}

static bool parse_file(struct hocon *hocon, struct slice text, const char *file, struct term *object)
{
	struct parser p = { .hocon = hocon, .scope = object };
	p.s = (struct scanner){ text.ptr, text.ptr + text.len, file, 1, &hocon->scratch, hocon->err, .line = 1 };
	if ((hocon->bytes += text.len) > HOCON_MAX_BYTES)
		return scan_error(&p.s, "the job and its includes are larger than %d MB", HOCON_MAX_BYTES >> 20);
	if (!scan_next(&p.s) || !skip_newlines(&p))
		return false;
	if (p.s.kind != TOKEN_OPEN_OBJECT)
		return parse_contents(&p, object, TOKEN_END);
	if (!scan_next(&p.s) || !parse_contents(&p, object, TOKEN_CLOSE_OBJECT) || !skip_newlines(&p))
		return false;
	return p.s.kind == TOKEN_END || scan_error(&p.s, "text follows the brace that closes the file");
}

bool hocon_read(struct hocon *hocon, struct slice text, const char *file)
{
	hocon->root = ARENA_NEW(&hocon->scratch, struct term, 1);
	*hocon->root = (struct term){ .kind = TERM_OBJECT, .file = file, .line = 1 };
	return parse_file(hocon, text, file, hocon->root);
}
