/* JsonPath: new columns from the JSON in others. */
#include "cdc/json_value.h"
#include "cdc/literal.h"
#include "cdc/nested.h"
#include "cdc/seatunnel_type.h"
#include "lib/json.h"
#include "transform/simple/json_query.h"

enum on_error { ON_ERROR_FAIL, ON_ERROR_SKIP, ON_ERROR_SKIP_ROW };

struct pick {
	const char *source, *path, *dest;
	const struct node *type_node;
	int on_error;
	struct type type;
	struct json_query *query;
};

struct json_path {
	struct simple simple;
	const struct node *list;
	int on_error;
	struct pick *picks;
};

static const struct option_spec json_path_options[] = {
	{ "columns", .type = OPTION_NODE, .offset = offsetof(struct json_path, list), .required = true },
	{ "row_error_handle_way", .type = OPTION_ENUM, .offset = offsetof(struct json_path, on_error),
	    .choices = (const char *const[]){ "FAIL", "SKIP", NULL } },
	{ 0 },
};

#define PICK(option, field, kind) .name = (option), .offset = offsetof(struct pick, field), .type = (kind)
static const struct option_spec pick_options[] = {
	{ PICK("src_field", source, OPTION_STRING), .required = true },
	{ PICK("path", path, OPTION_STRING), .required = true },
	{ PICK("dest_field", dest, OPTION_STRING), .required = true },
	{ PICK("dest_type", type_node, OPTION_NODE), .preset = "string" },
	{ PICK("column_error_handle_way", on_error, OPTION_ENUM),
	    .choices = (const char *const[]){ "FAIL", "SKIP", "SKIP_ROW", NULL } },
	{ 0 },
};

static bool json_path_check(struct simple *simple, struct error *err)
{
	struct json_path *j = container_of(simple, struct json_path, simple);
	if (j->list->kind != NODE_LIST || j->list->count == 0)
		return node_error(
		    j->list, err, "option \"columns\" must be a list of { src_field, path, dest_field }");
	j->picks = ARENA_NEW(&simple->arena, struct pick, j->list->count);
	for (size_t i = 0; i < j->list->count; i++) {
		struct pick *pick = &j->picks[i];
		pick->on_error = j->on_error == ON_ERROR_SKIP ? ON_ERROR_SKIP_ROW : ON_ERROR_FAIL;
		options_warn_unknown((const struct option_spec *const[]){ pick_options, NULL }, j->list->items[i]);
		if (!options_read(pick_options, j->list->items[i], pick, &simple->arena, err) ||
		    !seatunnel_type_read(pick->type_node, &pick->type, &simple->arena, err))
			return false;
		if ((pick->query = json_query_compile(pick->path, simple, err)) == NULL) {
			node_blame(j->list->items[i], err);
			return false;
		}
	}
	return true;
}

static struct step *json_path_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct json_path), json_path_options, section, json_path_check, err);
}

/* NULL if it is no JSON. A row reads as an array. */
static const struct node *parse_cell(
    struct simple_binding *b, const struct type *type, struct value value, struct arena *scratch)
{
	struct error no_json;
	struct nested n;
	b->text.len = 0;
	if (type->kind == TYPE_ROW) {
		buf_char(&b->text, '[');
		for (nested_open(&n, type, value_slice(value), scratch); nested_next(&n);) {
			buf_text(&b->text, n.count > 1 ? "," : "");
			json_value(&b->text, n.type, n.value, scratch);
		}
		buf_char(&b->text, ']');
	} else if (type_is_nested(type)) {
		json_value(&b->text, type, value, scratch);
	}
	return json_parse(scratch, type_is_nested(type) ? buf_slice(&b->text) : value_slice(value), NULL, &no_json);
}

/* Why there is no value, or NULL. */
static const char *extract(
    const struct pick *pick, const struct node *document, struct value *value, struct arena *scratch)
{
	struct error wrong_type;
	const struct node *found = document ? json_query_run(pick->query, document, scratch) : NULL;
	if (found == NULL)
		return document ? "matches nothing" : "meets a value that is no JSON";
	return literal_read(found, &pick->type, value, scratch, &wrong_type) ? NULL
	                                                                     : "gives a value of another type";
}

static bool json_path_row(void *arg, struct derive_row *row, struct error *err)
{
	struct simple_binding *b = arg;
	const struct pick *picks = container_of(b->step, struct json_path, simple)->picks;
	const struct node *document = NULL;
	struct arena scratch = { 0 }; /* a tree is many times its text, so it does not stay with the batch */
	const struct pick *failed = NULL;
	const char *fault = NULL;
	for (size_t i = 0; i < b->reads.count && failed == NULL && !row->dropped; i++) {
		size_t column = b->reads.items[i];
		struct value value;
		if (row->in[column].state != VALUE_SET)
			continue;
		if (i == 0 || column != b->reads.items[i - 1])
			document = parse_cell(b, &b->derive.in->columns[column].type, row->in[column], &scratch);
		fault = extract(&picks[i], document, &value, &scratch);
		if (fault == NULL && value.state == VALUE_SET)
			row->out[b->writes.items[i]] =
			    value_of(arena_strndup(row->arena, value.ptr, value.len), value.len);
		failed = fault && picks[i].on_error == ON_ERROR_FAIL ? &picks[i] : NULL;
		row->dropped = fault && picks[i].on_error == ON_ERROR_SKIP_ROW && row->judge;
	}
	arena_free(&scratch);
	if (failed == NULL)
		return true;
	error_set(err, ERROR_TABLE, "the path \"%s\" %s in column \"%s\" of \"%s\"", failed->path, fault,
	    failed->source, b->derive.in->path);
	return error_hint(
	    err, "Set its column_error_handle_way to SKIP for a NULL, or to SKIP_ROW to drop such rows.");
}

static struct binding *json_path_bind(struct step *step, const struct table *in, struct error *err)
{
	const struct json_path *j = container_of(step, struct json_path, simple.base);
	struct simple_binding *b = simple_begin(step, in, json_path_row);
	derive_keep_all(&b->derive);
	for (size_t i = 0; i < j->list->count; i++) {
		if (!simple_find(b, j->picks[i].source, "columns", err))
			return simple_end(b, false, err);
		simple_compute(b, j->picks[i].dest, &j->picks[i].type);
		if (j->picks[i].on_error == ON_ERROR_SKIP_ROW)
			derive_filter_reads(&b->derive, b->reads.items[i]);
	}
	return simple_end(b, true, err);
}

const struct step_ops json_path_step = {
	.name = "JsonPath",
	.options = json_path_options,
	.configure = json_path_configure,
	.bind = json_path_bind,
	.destroy = simple_destroy,
};
