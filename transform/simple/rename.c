/* TableRename and FieldRename. */
#include "transform/simple/simple.h"

#include <ctype.h>
#include <utf8proc.h>

enum letter_case { CASE_KEPT, CASE_UPPER, CASE_LOWER };

struct rule {
	const char *from, *to;
	bool is_regex;
	struct regex *regex;
};

struct rename {
	struct simple simple;
	int letter_case;
	const char *prefix, *suffix;
	const struct node *rule_list, *specific;
	struct rule *rules, *exceptions;
	size_t rule_count, exception_count;
};

#define OPTION(option, field, kind) .name = (option), .offset = offsetof(struct rename, field), .type = (kind)
static const struct option_spec field_options[] = {
	{ OPTION("specific", specific, OPTION_NODE) },
	{ OPTION("convert_case", letter_case, OPTION_ENUM),
	    .choices = (const char *const[]){ "NONE", "UPPER", "LOWER", NULL } },
	{ OPTION("prefix", prefix, OPTION_STRING), .preset = "" },
	{ OPTION("suffix", suffix, OPTION_STRING), .preset = "" },
	{ OPTION("replacements_with_regex", rule_list, OPTION_NODE) },
	{ 0 },
};
#define TABLE_OPTIONS (field_options + 1)

#define RULE(option, field, kind) .name = (option), .offset = offsetof(struct rule, field), .type = (kind)
static const struct option_spec rule_options[] = {
	{ RULE("replace_from", from, OPTION_STRING), .required = true },
	{ RULE("replace_to", to, OPTION_STRING), .preset = "" },
	{ RULE("is_regex", is_regex, OPTION_BOOL) },
	{ 0 },
};

static const struct option_spec specific_options[] = {
	{ RULE("field_name", from, OPTION_STRING), .required = true },
	{ RULE("target_name", to, OPTION_STRING), .required = true },
	{ 0 },
};

static bool read_rules(struct rename *r, bool always_regex, struct error *err)
{
	struct arena *arena = &r->simple.arena;
	r->rule_count = r->rule_list ? r->rule_list->count : 0;
	r->exception_count = r->specific ? r->specific->count : 0;
	r->rules = ARENA_NEW(arena, struct rule, r->rule_count);
	r->exceptions = ARENA_NEW(arena, struct rule, r->exception_count);
	for (size_t i = 0; i < r->rule_count; i++) {
		struct rule *rule = &r->rules[i];
		if (!options_read(rule_options, r->rule_list->items[i], rule, arena, err))
			return false;
		unsigned flags = always_regex || rule->is_regex ? 0 : REGEX_LITERAL | REGEX_WHOLE;
		if ((rule->regex = simple_regex(&r->simple, rule->from, flags, r->rule_list->items[i], err)) ==
		    NULL)
			return false;
	}
	for (size_t i = 0; i < r->exception_count; i++)
		if (!options_read(specific_options, r->specific->items[i], &r->exceptions[i], arena, err))
			return false;
	return true;
}

static void add_in_case(struct buf *out, const char *text, const char *end, enum letter_case letter_case)
{
	while (text < end) {
		utf8proc_int32_t point;
		utf8proc_ssize_t len = utf8proc_iterate((const utf8proc_uint8_t *)text, end - text, &point);
		if (len < 0 || letter_case == CASE_KEPT) {
			buf_char(out, *text++);
			continue;
		}
		point = letter_case == CASE_UPPER ? utf8proc_toupper(point) : utf8proc_tolower(point);
		out->len += (size_t)utf8proc_encode_char(point, (utf8proc_uint8_t *)buf_reserve(out, 4));
		text += len;
	}
}

static void add_trimmed(struct buf *out, const char *text)
{
	size_t len = strlen(text);
	for (; len > 0 && isspace((unsigned char)*text); len--)
		text++;
	while (len > 0 && isspace((unsigned char)text[len - 1]))
		len--;
	buf_add(out, text, len);
}

static const char *keep(struct buf *text, struct arena *arena)
{
	const char *kept = arena_strdup(arena, buf_string(text));
	buf_free(text);
	return kept;
}

static const char *in_case(const struct rename *r, const char *name, struct arena *arena)
{
	struct buf out = { 0 };
	if (name == NULL)
		return NULL;
	add_in_case(&out, name, name + strlen(name), r->letter_case);
	return keep(&out, arena);
}

static const char *renamed(const struct rename *r, const char *name, struct arena *arena)
{
	const struct rule *rule = NULL;
	const char *copied = name;
	struct buf out = { 0 };
	for (size_t i = 0; i < r->exception_count; i++)
		if (strcmp(r->exceptions[i].from, name) == 0)
			return r->exceptions[i].to;
	for (size_t i = 0; i < r->rule_count; i++)
		rule = regex_find(r->rules[i].regex, slice_of(name), 0) ? &r->rules[i] : rule;
	add_trimmed(&out, r->prefix);
	for (size_t from = 0; rule != NULL && name[0] != '\0' && regex_next(rule->regex, slice_of(name), &from);) {
		struct slice match = regex_group(rule->regex, 0);
		add_in_case(&out, copied, match.ptr, r->letter_case);
		add_trimmed(&out, rule->to);
		copied = match.ptr + match.len;
	}
	add_in_case(&out, copied, copied + strlen(copied), r->letter_case);
	add_trimmed(&out, r->suffix);
	return keep(&out, arena);
}

static bool table_check(struct simple *simple, struct error *err)
{
	return read_rules(container_of(simple, struct rename, simple), true, err);
}

static struct step *table_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct rename), TABLE_OPTIONS, section, table_check, err);
}

static struct binding *table_bind(struct step *step, const struct table *in, struct error *err)
{
	const struct rename *r = container_of(step, struct rename, simple.base);
	struct table *out = table_clone(in);
	struct arena *arena = &out->arena;
	table_set_name(
	    out, in_case(r, in->database, arena), in_case(r, in->schema, arena), renamed(r, in->name, arena));
	/* Only MySQL lists foreign keys, so a parent is DATABASE.TABLE. */
	for (struct foreign_key *fk = out->foreign_keys; fk < out->foreign_keys + out->foreign_key_count; fk++) {
		int database = (int)strcspn(fk->parent, ".");
		if (fk->parent[database] == '.')
			fk->parent = arena_printf(arena, "%s.%s",
			    in_case(r, arena_strndup(arena, fk->parent, (size_t)database), arena),
			    renamed(r, fk->parent + database + 1, arena));
	}
	if (out->name[0] != '\0')
		return binding_plain(out);
	table_unref(out);
	node_error(r->simple.section, err, "TableRename leaves table \"%s\" with no name", in->path);
	return NULL;
}

const struct step_ops table_rename_step = {
	.name = "TableRename",
	.options = TABLE_OPTIONS,
	.configure = table_configure,
	.bind = table_bind,
	.destroy = simple_destroy,
};

static bool field_check(struct simple *simple, struct error *err)
{
	return read_rules(container_of(simple, struct rename, simple), false, err);
}

static struct step *field_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct rename), field_options, section, field_check, err);
}

static struct binding *field_bind(struct step *step, const struct table *in, struct error *err)
{
	const struct rename *r = container_of(step, struct rename, simple.base);
	struct simple_binding *b = simple_begin(step, in, NULL);
	struct table *out = b->derive.out;
	for (size_t i = 0; i < in->column_count; i++) {
		const char *name = renamed(r, in->columns[i].name, &b->derive.arena);
		if (name[0] == '\0' || table_find_column(out, name) >= 0) {
			node_error(r->simple.section, err,
			    "FieldRename gives column \"%s\" of \"%s\" the name \"%s\", which is empty or taken",
			    in->columns[i].name, in->path, name);
			error_hint(err, "Name that column in \"specific\".");
			return simple_end(b, false, err);
		}
		derive_keep(&b->derive, i, name);
	}
	for (struct foreign_key *fk = out->foreign_keys; fk < out->foreign_keys + out->foreign_key_count; fk++)
		for (size_t i = 0; i < fk->parent_columns.count; i++)
			fk->parent_columns.items[i] =
			    arena_strdup(&out->arena, renamed(r, fk->parent_columns.items[i], &out->arena));
	return simple_end(b, true, err);
}

const struct step_ops field_rename_step = {
	.name = "FieldRename",
	.options = field_options,
	.configure = field_configure,
	.bind = field_bind,
	.destroy = simple_destroy,
};
