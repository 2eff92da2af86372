#include "agent/job/yaml.h"

#include "lib/map.h"

#include <libfyaml.h>

enum { MAX_MEMORY = 64 << 20, MAX_KEYS = 10000 }; /* aliases can multiply a small file */

struct reader {
	struct arena *arena;
	const char *file;
	struct fy_parser *parser;
	struct fy_diag *diag;
	struct fy_event *event;
	int line;
	struct map anchors;
	struct error *err;
};

static void *fail(struct reader *r, const char *cause)
{
	error_set(r->err, ERROR_JOB, "%s:%d: invalid YAML: %s", r->file, r->line, cause);
	if (strstr(cause, "alias") != NULL)
		error_hint(r->err, "A value cannot start with a bare star: write \\* or '*'.");
	return NULL;
}

static bool advance(struct reader *r)
{
	if (r->event != NULL)
		fy_parser_event_free(r->parser, r->event);
	if ((r->event = fy_parser_parse(r->parser)) != NULL) {
		const struct fy_mark *mark = fy_event_start_mark(r->event);
		r->line = mark ? mark->line + 1 : r->line;
		return true;
	}
	void *cursor = NULL;
	const struct fy_diag_error *fault = fy_diag_errors_iterate(r->diag, &cursor);
	const struct fy_mark *mark = fault && fault->fyt ? fy_token_start_mark(fault->fyt) : NULL;
	r->line = mark ? mark->line + 1 : r->line;
	return fail(r, fault ? fault->msg : "it ends too early") != NULL;
}

static const char *text_of(struct reader *r, struct fy_token *token)
{
	size_t len = 0;
	const char *text = token ? fy_token_get_text(token, &len) : NULL;
	return token ? arena_strndup(r->arena, text, len) : NULL;
}

static struct node *read_scalar(struct reader *r)
{
	struct fy_token *token = r->event->scalar.value;
	const char *text = token ? text_of(r, token) : "";
	bool plain = token == NULL || fy_token_scalar_style(token) == FYSS_PLAIN;
	if (plain && (*text == '\0' || strcmp(text, "~") == 0 || strcmp(text, "null") == 0))
		return node_new(r->arena, NODE_NULL);
	return node_scalar(r->arena, NODE_STRING, slice_of(text));
}

static int depth_of(const struct node *node)
{
	int deepest = 0;
	for (size_t i = 0; i < node->count; i++) {
		int depth = depth_of(node->items[i]);
		deepest = MAX(deepest, depth);
	}
	return deepest + 1;
}

static struct node *read_alias(struct reader *r, int depth)
{
	const struct node *anchored = map_get(&r->anchors, text_of(r, r->event->alias.anchor));
	if (anchored == NULL)
		return fail(r, "an alias has no anchor");
	return depth + depth_of(anchored) > NODE_MAX_DEPTH ? fail(r, "it is nested too deeply")
	                                                   : node_copy(r->arena, anchored);
}

static struct node *read_node(struct reader *r, int depth);

/* A member is said to be where its key is. */
static bool read_member(struct reader *r, struct node *object, int depth)
{
	const char *key = r->event->type == FYET_SCALAR ? text_of(r, r->event->scalar.value) : NULL;
	int line = r->line;
	if (key == NULL || object->count == MAX_KEYS)
		return fail(r, key ? "a map has too many keys" : "a key must be text") != NULL;
	if (node_get(object, key) != NULL)
		return fail(r, arena_printf(r->arena, "the key \"%s\" is repeated", key)) != NULL;
	struct node *value = advance(r) ? read_node(r, depth) : NULL;
	if (value != NULL)
		node_add(r->arena, object, key, value)->line = line;
	return value != NULL;
}

static struct node *read_collection(struct reader *r, enum node_kind kind, int depth)
{
	struct node *collection = node_new(r->arena, kind), *item;
	while (advance(r)) {
		if (r->event->type == FYET_MAPPING_END || r->event->type == FYET_SEQUENCE_END)
			return collection;
		if (kind == NODE_LIST && (item = read_node(r, depth + 1)) != NULL)
			node_add(r->arena, collection, NULL, item);
		else if (kind == NODE_LIST || !read_member(r, collection, depth + 1))
			break;
	}
	return NULL;
}

/* From its first event to its last. */
static struct node *read_node(struct reader *r, int depth)
{
	if (depth > NODE_MAX_DEPTH || r->arena->size > MAX_MEMORY)
		return fail(r, "it is too large, or nested too deeply");
	const char *anchor = NULL;
	int line = r->line;
	struct node *node;
	if (r->event->type == FYET_SCALAR) {
		anchor = text_of(r, r->event->scalar.anchor);
		node = read_scalar(r);
	} else if (r->event->type == FYET_ALIAS) {
		node = read_alias(r, depth);
	} else {
		bool list = r->event->type == FYET_SEQUENCE_START;
		anchor = text_of(r, list ? r->event->sequence_start.anchor : r->event->mapping_start.anchor);
		node = read_collection(r, list ? NODE_LIST : NODE_OBJECT, depth);
	}
	if (node == NULL)
		return NULL;
	node->file = r->file;
	node->line = line;
	if (anchor != NULL)
		map_put(&r->anchors, anchor, node);
	return node;
}

static bool skip_events(struct reader *r, int count)
{
	while (count-- > 0)
		if (!advance(r))
			return false;
	return true;
}

static struct node *read_document(struct reader *r)
{
	if (!skip_events(r, 2))
		return NULL;
	if (r->event->type == FYET_STREAM_END)
		return fail(r, "the file is empty");
	struct node *root = advance(r) ? read_node(r, 0) : NULL;
	if (root == NULL || !skip_events(r, 2))
		return NULL;
	return r->event->type == FYET_STREAM_END ? root : fail(r, "the file holds a second document");
}

struct node *yaml_parse(struct arena *arena, struct slice text, const char *file, struct error *err)
{
	struct fy_diag_cfg quiet = { .level = FYET_ERROR, .module_mask = ~0U };
	struct reader r = { .arena = arena, .file = file, .diag = fy_diag_create(&quiet), .line = 1, .err = err };
	fy_diag_set_collect_errors(r.diag, true);
	r.parser =
	    fy_parser_create(&(struct fy_parse_cfg){ .flags = FYPCF_QUIET | FYPCF_JSON_NONE, .diag = r.diag });
	struct node *root = fy_parser_set_string(r.parser, text.ptr, text.len) == 0 ? read_document(&r)
	                                                                            : fail(&r, "it cannot be read");
	if (r.event != NULL)
		fy_parser_event_free(r.parser, r.event);
	fy_parser_destroy(r.parser);
	fy_diag_destroy(r.diag);
	map_free(&r.anchors, NULL);
	return root;
}
