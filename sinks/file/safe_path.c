#include "sinks/file/safe_path.h"

#include "placeholder/placeholder.h"

#include <libgen.h>
#include <sys/random.h>

void safe_path_add(struct buf *out, struct slice text)
{
	for (size_t i = 0; i < text.len; i++) {
		unsigned char c = (unsigned char)text.ptr[i];
		if (c < ' ' || c == 0x7F || strchr("/\\%{", c) != NULL || (c == '.' && i == 0))
			buf_printf(out, "%%%02X", c);
		else
			buf_char(out, (char)c);
	}
}

static bool add_name(void *table, const struct placeholder *found, struct buf *out)
{
	struct buf value = { 0 };
	bool known = placeholder_value(found, table, &value);
	safe_path_add(out, buf_slice(&value));
	buf_free(&value);
	return known;
}

const char *safe_path_render(const struct node *section, const char *key, const char *preset,
    const struct table *table, struct arena *arena, struct error *err)
{
	struct buf path = { 0 };
	if (!placeholder_require_resolved(section, key, table, err))
		return NULL;
	placeholder_expand(
	    &path, node_text(section, key) ? node_text(section, key) : preset, add_name, (void *)table);
	while (path.len > 1 && path.ptr[path.len - 1] == '/')
		path.len--;
	const char *kept = arena_strdup(arena, buf_string(&path));
	buf_free(&path);
	return kept;
}

const char *safe_path_root(const char *path, bool is_folder, struct arena *arena)
{
	const char *first = strstr(path, "${");
	if (first != NULL)
		return dirname(arena_printf(arena, "%.*sx", (int)(first - path), path));
	return dirname(arena_printf(arena, "%s%s", path, is_folder ? "/x" : ""));
}

uint64_t safe_path_random(void)
{
	uint64_t bits;
	if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
		abort();
	return bits;
}
