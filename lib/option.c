#include "lib/option.h"

#include "lib/json.h"
#include "lib/log.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

enum { LONGEST_NAME = 100 };

static size_t edit_distance(const char *a, const char *b)
{
	size_t row[LONGEST_NAME + 1], width = strnlen(b, LONGEST_NAME);
	for (size_t j = 0; j <= width; j++)
		row[j] = j;
	for (size_t i = 0; i < LONGEST_NAME && a[i]; i++) {
		size_t diagonal = row[0]++;
		for (size_t j = 1; j <= width; j++) {
			size_t replace =
			    diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));
			diagonal = row[j];
			row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[width];
}

void nearest_offer(struct nearest *nearest, const char *name)
{
	size_t distance = edit_distance(nearest->word, name);
	if (distance <= 1 + strlen(nearest->word) / 3 && (nearest->best == NULL || distance < nearest->distance)) {
		nearest->best = name;
		nearest->distance = distance;
	}
}

static const struct node *find_nested(const struct node *node, const char *name)
{
	size_t len = strcspn(name, ".");
	for (size_t i = 0; node->kind == NODE_OBJECT && i < node->count; i++)
		if (slice_equal(slice_of(node->items[i]->key), (struct slice){ name, len }))
			return name[len] ? find_nested(node->items[i], name + len + 1) : node->items[i];
	return NULL;
}

const struct node *option_find(const struct node *section, const char *name)
{
	const struct node *found = node_get(section, name);
	if (found == NULL && section != NULL)
		found = find_nested(section, name);
	return found && found->kind != NODE_NULL ? found : NULL;
}

static const char *as_text(const struct node *value, struct arena *arena)
{
	return value->text ? value->text : json_text(arena, value);
}

static struct slice trimmed(const char *text, size_t len)
{
	for (; len > 0 && isspace((unsigned char)*text); len--)
		text++;
	while (len > 0 && isspace((unsigned char)text[len - 1]))
		len--;
	return (struct slice){ text, len };
}

static const struct node *as_list(const char *text, struct arena *arena)
{
	struct error not_json;
	struct node *list = text[0] == '[' ? json_parse(arena, slice_of(text), NULL, &not_json) : NULL;
	if (list != NULL)
		return list;
	list = node_new(arena, NODE_LIST);
	while (*text) {
		size_t len = strcspn(text, ",");
		node_add(arena, list, NULL, node_scalar(arena, NODE_STRING, trimmed(text, len)));
		text += len + (text[len] == ',');
	}
	return list;
}

static bool read_list(const struct node *value, struct names *names, struct arena *arena, struct error *err)
{
	if (value->kind == NODE_OBJECT)
		return error_set(err, ERROR_JOB, "must be a list, not an object");
	const struct node *list = value->text ? as_list(value->text, arena) : value;
	*names = (struct names){ ARENA_NEW(arena, const char *, list->count), list->count };
	for (size_t i = 0; i < list->count; i++)
		names->items[i] = as_text(list->items[i], arena);
	return true;
}

static bool only_blanks(const char *text)
{
	return trimmed(text, strlen(text)).len == 0;
}

static bool read_int(const struct option_spec *spec, const char *text, int64_t *number, struct error *err)
{
	char *end;
	errno = 0;
	*number = strtoll(text, &end, 10);
	if (end != text && *end != '\0' && strchr(".eE", *end) != NULL) { /* in HOCON, 1e3 and 5.0 are whole */
		double written = strtod(text, &end);
		*number = written > -1e15 && written < 1e15 ? (int64_t)written : 0;
		errno = (double)*number == written ? errno : EDOM;
	}
	if (end == text || !only_blanks(end) || errno != 0)
		return error_set(err, ERROR_JOB, "must be a whole number, not \"%s\"", text);
	if ((spec->min != 0 || spec->max != 0) && (*number < spec->min || *number > spec->max))
		return error_set(
		    err, ERROR_JOB, "must be from %" PRId64 " to %" PRId64 ", not %s", spec->min, spec->max, text);
	return true;
}

static bool read_double(const char *text, double *number, struct error *err)
{
	char *end;
	*number = strtod(text, &end);
	return (end != text && only_blanks(end)) || error_set(err, ERROR_JOB, "must be a number, not \"%s\"", text);
}

static bool read_choice(const char *const *choices, const char *text, int *index, struct error *err)
{
	struct nearest nearest = { .word = text };
	struct buf all = { 0 };
	for (int i = 0; choices[i] != NULL; i++) {
		if (strcasecmp(choices[i], text) == 0) {
			*index = i;
			return true;
		}
	}
	for (int i = 0; choices[i] != NULL; i++) {
		buf_printf(&all, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
		nearest_offer(&nearest, choices[i]);
	}
	error_set(err, ERROR_JOB, "must be %s, not \"%s\"", buf_string(&all), text);
	buf_free(&all);
	return nearest.best && error_hint(err, "Did you mean \"%s\"?", nearest.best);
}

static bool read_bool(const char *text, bool *truth, struct error *err)
{
	int index;
	if (!read_choice((const char *const[]){ "true", "false", NULL }, text, &index, err))
		return false;
	*truth = index == 0;
	return true;
}

static bool read_value(
    const struct option_spec *spec, const struct node *value, void *field, struct arena *arena, struct error *err)
{
	switch (spec->type) {
	case OPTION_STRING: *(const char **)field = as_text(value, arena); return true;
	case OPTION_INT: return read_int(spec, as_text(value, arena), field, err);
	case OPTION_DOUBLE: return read_double(as_text(value, arena), field, err);
	case OPTION_BOOL: return read_bool(as_text(value, arena), field, err);
	case OPTION_ENUM: return read_choice(spec->choices, as_text(value, arena), field, err);
	case OPTION_LIST: return read_list(value, field, arena, err);
	case OPTION_NODE: *(const struct node **)field = value; return true;
	default: return true;
	}
}

static bool report_missing(const struct option_spec *spec, const struct node *section, struct error *err)
{
	struct nearest nearest = { .word = spec->name };
	for (size_t i = 0; section != NULL && i < section->count; i++)
		if (section->items[i]->key != NULL && !text_equal(section->items[i]->key, spec->name))
			nearest_offer(&nearest, section->items[i]->key);
	node_error(section, err, "option \"%s\" is required", spec->name);
	if (nearest.best)
		return error_hint(err, "Is \"%s\" meant to be \"%s\"?", nearest.best, spec->name);
	return error_hint(err, "Add \"%s\" to this section; see st-agent.conf(5).", spec->name);
}

bool options_read(const struct option_spec *specs, const struct node *section, void *config, struct arena *arena,
    struct error *err)
{
	for (const struct option_spec *spec = specs; spec->name != NULL; spec++) {
		const char *name = spec->name;
		const struct node *value = option_find(section, name);
		if (value == NULL && spec->alias != NULL)
			value = option_find(section, name = spec->alias);
		if (value == NULL && spec->required)
			return report_missing(spec, section, err);
		if (value == NULL && spec->preset != NULL)
			value = node_scalar(arena, NODE_STRING, slice_of(spec->preset));
		if (value != NULL && !read_value(spec, value, (char *)config + spec->offset, arena, err)) {
			error_prefix(err, "option \"%s\"", name);
			node_blame(value, err);
			return false;
		}
	}
	return true;
}

/* An object answers for the options inside it, as `job { mode = BATCH }` does for job.mode. */
static bool name_covers(const char *name, const struct node *member)
{
	size_t len = strlen(name), key_len = strlen(member->key);
	if (name[len - 1] == '*' && strncmp(name, member->key, len - 1) == 0)
		return true;
	return strncmp(name, member->key, key_len) == 0 &&
	    (name[key_len] == '\0' || (name[key_len] == '.' && member->kind == NODE_OBJECT));
}

static bool is_known(const struct option_spec *const *tables, const struct node *member, struct nearest *nearest)
{
	for (; *tables != NULL; tables++) {
		for (const struct option_spec *spec = *tables; spec->name != NULL; spec++) {
			if (name_covers(spec->name, member) || (spec->alias && name_covers(spec->alias, member)))
				return true;
			nearest_offer(nearest, spec->name);
			if (spec->alias)
				nearest_offer(nearest, spec->alias);
		}
	}
	return false;
}

void options_warn_unknown(const struct option_spec *const *tables, const struct node *section)
{
	for (size_t i = 0; section != NULL && section->kind == NODE_OBJECT && i < section->count; i++) {
		struct nearest nearest = { .word = section->items[i]->key };
		struct error warning;
		if (is_known(tables, section->items[i], &nearest))
			continue;
		node_error(section->items[i], &warning, "unknown option \"%s\" is ignored", nearest.word);
		if (nearest.best)
			error_hint(&warning, "Did you mean \"%s\"?", nearest.best);
		log_error(LEVEL_WARNING, &warning);
	}
}
