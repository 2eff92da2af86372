#include "cdc/id_pattern.h"

#include "lib/buf.h"
#include "lib/regex.h"

#include <ctype.h>

enum { MAX_PARTS = 3 };

struct alternative {
	struct regex *parts[MAX_PARTS];
	size_t count;
};

struct id_pattern {
	VEC(struct alternative) alternatives;
};

/* Reads one part into `part`, and returns the separator or the NUL after it. */
static const char *read_part(const char *text, struct buf *part)
{
	part->len = 0;
	for (; *text != '\0' && *text != '.' && *text != ','; text++) {
		text += text[0] == '\\' && (text[1] == '.' || text[1] == ',');
		buf_char(part, *text);
	}
	while (*text != '.' && part->len > 0 && isspace((unsigned char)part->ptr[part->len - 1]))
		part->len--;
	return text;
}

static bool read_alternative(const char **text, struct alternative *alternative, struct error *err)
{
	struct buf part = { 0 };
	bool ok = true;
	for (bool more = true; ok && more; *text += **text != '\0') {
		*text = read_part(*text, &part);
		more = **text == '.';
		if (alternative->count == MAX_PARTS)
			ok = error_set(err, ERROR_JOB, "it has more than three parts");
		else
			ok = (alternative->parts[alternative->count++] =
			             regex_compile(buf_slice(&part), REGEX_WHOLE | REGEX_ANY_CASE, err)) != NULL;
	}
	buf_free(&part);
	return ok;
}

struct id_pattern *id_pattern_compile(const char *text, struct error *err)
{
	struct id_pattern *pattern = NEW(struct id_pattern);
	for (const char *rest = text; *(rest += strspn(rest, ", \t\r\n")) != '\0';) {
		VEC_PUSH(&pattern->alternatives, (struct alternative){ 0 });
		if (!read_alternative(&rest, &pattern->alternatives.items[pattern->alternatives.count - 1], err)) {
			error_prefix(err, "the table pattern \"%s\" is wrong", text);
			error_hint(err,
			    "A bare dot separates the parts, and \\. is any character: "
			    "app.\\.* is every table of app.");
			id_pattern_free(pattern);
			return NULL;
		}
	}
	return pattern;
}

void id_pattern_free(struct id_pattern *pattern)
{
	if (pattern == NULL)
		return;
	VEC_FOREACH (alternative, &pattern->alternatives)
		for (size_t i = 0; i < alternative->count; i++)
			if (alternative->parts[i] != NULL)
				regex_free(alternative->parts[i]);
	VEC_FREE(&pattern->alternatives);
	free(pattern);
}

bool id_pattern_matches(
    const struct id_pattern *pattern, const char *database, const char *schema, const char *name)
{
	const char *from_right[MAX_PARTS] = { name, schema ? schema : database, database };
	size_t count = 1 + (schema != NULL) + (database != NULL);
	VEC_FOREACH (alternative, &pattern->alternatives) {
		size_t i = 0;
		while (i < count && count <= alternative->count &&
		    regex_find(alternative->parts[alternative->count - 1 - i], slice_of(from_right[i]), 0))
			i++;
		if (i == count)
			return true;
	}
	return false;
}
