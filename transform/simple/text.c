/* Replace and Split: transforms that compute from the text of one column. */
#include "transform/simple/simple.h"

enum {
	MAX_RESULT_BYTES = 1 << 30,
	PART_LENGTH = 200, /* SeaTunnel's, for Split */
	KEY_LENGTH = 255,  /* the least for a key that Replace may lengthen, as MySQL needs some */
};

struct text {
	struct simple simple;
	const char *field, *pattern, *replacement;
	bool is_regex, only_first;
	struct names outputs;
	struct regex *regex;
};

#define OPTION(option, field, kind) .name = (option), .offset = offsetof(struct text, field), .type = (kind)

static const struct option_spec replace_options[] = {
	{ OPTION("replace_field", field, OPTION_STRING), .required = true },
	{ OPTION("pattern", pattern, OPTION_STRING), .required = true },
	{ OPTION("replacement", replacement, OPTION_STRING), .required = true },
	{ OPTION("is_regex", is_regex, OPTION_BOOL) },
	{ OPTION("replace_first", only_first, OPTION_BOOL) },
	{ 0 },
};

static bool replace_check(struct simple *simple, struct error *err)
{
	struct text *t = container_of(simple, struct text, simple);
	t->regex = simple_regex(
	    simple, t->pattern, t->is_regex ? 0 : REGEX_LITERAL, option_find(simple->section, "pattern"), err);
	return t->regex != NULL;
}

static struct step *replace_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct text), replace_options, section, replace_check, err);
}

static bool replace_row(void *arg, struct derive_row *row, struct error *err)
{
	struct simple_binding *b = arg;
	const struct text *t = container_of(b->step, struct text, simple);
	size_t column = b->reads.items[0];
	if (row->in[column].state != VALUE_SET)
		return true;
	struct slice text = simple_text(b, row, column);
	const char *copied = text.ptr;
	bool matched = false;
	b->text.len = 0;
	for (size_t from = 0; !(matched && t->is_regex && t->only_first) && regex_next(t->regex, text, &from);
	     matched = true) {
		struct slice match = regex_group(t->regex, 0);
		buf_add(&b->text, copied, text.len ? (size_t)(match.ptr - copied) : 0);
		copied = match.ptr + match.len;
		if (!t->is_regex)
			buf_text(&b->text, t->replacement);
		else if (!regex_expand(t->regex, slice_of(t->replacement), &b->text))
			return node_error(option_find(t->simple.section, "replacement"), err,
			    "option \"replacement\" names a group that the pattern lacks; write \\\\$ for a dollar "
			    "sign");
		if (b->text.len > MAX_RESULT_BYTES)
			return error_set(
			    err, ERROR_TABLE, "Replace makes a value of column \"%s\" longer than 1 GB", t->field);
	}
	if (matched) {
		buf_add(&b->text, copied, text.len ? (size_t)(text.ptr + text.len - copied) : 0);
		text = (struct slice){ arena_strndup(row->arena, buf_string(&b->text), b->text.len), b->text.len };
	}
	row->out[column] = value_of(text.ptr, text.len);
	return true;
}

static struct binding *replace_bind(struct step *step, const struct table *in, struct error *err)
{
	const struct text *t = container_of(step, struct text, simple.base);
	struct simple_binding *b = simple_begin(step, in, replace_row);
	if (!simple_find(b, t->field, "replace_field", err))
		return simple_end(b, false, err);
	const struct column *old = &in->columns[b->reads.items[0]];
	struct type type = { .kind = TYPE_TEXT, .length = old->type.kind == TYPE_TEXT ? old->type.length : 0 };
	bool grows = t->is_regex ? t->replacement[0] != '\0' : strlen(t->replacement) > 1 || t->pattern[0] == '\0';
	if (grows || type.length == 0)
		type.length =
		    key_has(&in->identity, b->reads.items[0]) && (type.length || old->type.kind != TYPE_TEXT)
		    ? MAX(type.length, (uint32_t)KEY_LENGTH)
		    : 0;
	derive_keep_all(&b->derive);
	struct column *column = simple_compute(b, t->field, &type);
	column->not_null = old->not_null;
	column->comment = arena_strdup(&b->derive.out->arena, old->comment);
	return simple_end(b, true, err);
}

const struct step_ops replace_step = {
	.name = "Replace",
	.options = replace_options,
	.configure = replace_configure,
	.bind = replace_bind,
	.destroy = simple_destroy,
};

static const struct option_spec split_options[] = {
	{ OPTION("split_field", field, OPTION_STRING), .required = true },
	{ OPTION("separator", pattern, OPTION_STRING), .required = true },
	{ OPTION("output_fields", outputs, OPTION_LIST), .required = true },
	{ 0 },
};

static bool split_check(struct simple *simple, struct error *err)
{
	struct text *t = container_of(simple, struct text, simple);
	if (t->outputs.count == 0)
		return node_error(simple->section, err, "option \"output_fields\" must name a column");
	return (t->regex = simple_regex(simple, t->pattern, 0, option_find(simple->section, "separator"), err)) !=
	    NULL;
}

static struct step *split_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct text), split_options, section, split_check, err);
}

static bool split_row(void *arg, struct derive_row *row, struct error *err UNUSED)
{
	struct simple_binding *b = arg;
	struct regex *regex = container_of(b->step, struct text, simple)->regex;
	if (row->in[b->reads.items[0]].state != VALUE_SET)
		return true;
	struct slice text = simple_text(b, row, b->reads.items[0]);
	const char *start = text.ptr;
	size_t part = 0;
	for (size_t from = 0; text.len > 0 && part + 1 < b->writes.count && regex_next(regex, text, &from);) {
		struct slice match = regex_group(regex, 0);
		if (match.ptr + match.len == text.ptr)
			continue; /* as in Java, an empty match at the start makes no part */
		row->out[b->writes.items[part++]] = value_of(start, (size_t)(match.ptr - start));
		start = match.ptr + match.len;
	}
	row->out[b->writes.items[part]] = value_of(start, text.len - (size_t)(start - text.ptr));
	return true;
}

static struct binding *split_bind(struct step *step, const struct table *in, struct error *err)
{
	const struct text *t = container_of(step, struct text, simple.base);
	struct simple_binding *b = simple_begin(step, in, split_row);
	if (!simple_find(b, t->field, "split_field", err))
		return simple_end(b, false, err);
	const struct type *whole = &in->columns[b->reads.items[0]].type;
	uint32_t length =
	    whole->kind == TYPE_TEXT && whole->length > 0 ? MAX(whole->length, (uint32_t)PART_LENGTH) : 0;
	derive_keep_all(&b->derive);
	for (size_t i = 0; i < t->outputs.count; i++)
		simple_compute(b, t->outputs.items[i], &(struct type){ .kind = TYPE_TEXT, .length = length });
	return simple_end(b, true, err);
}

const struct step_ops split_step = {
	.name = "Split",
	.options = split_options,
	.configure = split_configure,
	.bind = split_bind,
	.destroy = simple_destroy,
};
