#include "lib/json.h"

#include <yajl/yajl_parse.h>

struct parser {
	struct arena *arena;
	yajl_handle yajl;
	struct slice text;
	const char *file, *key;
	size_t counted; /* bytes whose newlines are in `line` */
	int line, depth;
	struct node *root, *open[NODE_MAX_DEPTH];
};

static int current_line(struct parser *p)
{
	for (size_t end = MIN(yajl_get_bytes_consumed(p->yajl), p->text.len); p->counted < end; p->counted++)
		p->line += p->text.ptr[p->counted] == '\n';
	return p->line;
}

static int attach(struct parser *p, struct node *node)
{
	node->key = p->key;
	p->key = NULL;
	if (p->file != NULL) {
		node->file = p->file;
		node->line = current_line(p);
	}
	if (p->depth == 0)
		p->root = node;
	else
		node_add(p->arena, p->open[p->depth - 1], NULL, node);
	if (node->kind != NODE_LIST && node->kind != NODE_OBJECT)
		return 1;
	if (p->depth == NODE_MAX_DEPTH)
		return 0;
	p->open[p->depth++] = node;
	return 1;
}

static int attach_new(struct parser *p, enum node_kind kind)
{
	return attach(p, node_new(p->arena, kind));
}

static int attach_scalar(struct parser *p, enum node_kind kind, struct slice text)
{
	return attach(p, node_scalar(p->arena, kind, text));
}

static int on_null(void *p)
{
	return attach_new(p, NODE_NULL);
}

static int on_bool(void *p, int truth)
{
	return attach_scalar(p, NODE_BOOL, truth ? SLICE("true") : SLICE("false"));
}

static int on_number(void *p, const char *text, size_t len)
{
	return attach_scalar(p, NODE_NUMBER, (struct slice){ text, len });
}

static int on_string(void *p, const unsigned char *text, size_t len)
{
	return attach_scalar(p, NODE_STRING, (struct slice){ (const char *)text, len });
}

static int on_key(void *arg, const unsigned char *text, size_t len)
{
	struct parser *p = arg;
	p->key = arena_strndup(p->arena, (const char *)text, len);
	return 1;
}

static int on_object(void *p)
{
	return attach_new(p, NODE_OBJECT);
}

static int on_list(void *p)
{
	return attach_new(p, NODE_LIST);
}

static int on_end(void *p)
{
	((struct parser *)p)->depth--;
	return 1;
}

static void explain(struct parser *p, yajl_status status, struct error *err)
{
	enum error_class class = p->file ? ERROR_JOB : ERROR_PERMANENT;
	unsigned char *cause = yajl_get_error(p->yajl, 0, NULL, 0);
	if (status == yajl_status_client_canceled)
		error_set(err, class, "JSON is nested more than %d levels deep", NODE_MAX_DEPTH);
	else
		error_set(err, class, "invalid JSON: %.*s", (int)strcspn((char *)cause, "\n"), cause);
	yajl_free_error(p->yajl, cause);
	if (p->file != NULL)
		error_prefix(err, "%s:%d", p->file, current_line(p));
}

struct node *json_parse(struct arena *arena, struct slice text, const char *file, struct error *err)
{
	static const yajl_callbacks callbacks = { on_null, on_bool, NULL, NULL, on_number, on_string, on_object,
		on_key, on_end, on_list, on_end };
	struct parser p = { .arena = arena, .text = text, .file = file, .line = 1 };
	p.yajl = yajl_alloc(&callbacks, NULL, &p);
	yajl_status status = yajl_parse(p.yajl, (const unsigned char *)text.ptr, text.len);
	if (status == yajl_status_ok) {
		if (file != NULL)
			current_line(&p);
		status = yajl_complete_parse(p.yajl);
	}
	if (status != yajl_status_ok)
		explain(&p, status, err);
	yajl_free(p.yajl);
	return status == yajl_status_ok ? p.root : NULL;
}

void json_quote(struct buf *out, struct slice text)
{
	static const char plain[] = "\"\\\b\f\n\r\t", escaped[] = "\"\\bfnrt";
	size_t done = 0;
	buf_char(out, '"');
	for (size_t i = 0; i < text.len; i++) {
		unsigned char c = (unsigned char)text.ptr[i];
		if (c >= ' ' && c != '"' && c != '\\')
			continue;
		const char *known = memchr(plain, c, sizeof plain - 1);
		buf_add(out, text.ptr + done, i - done);
		if (known)
			buf_add(out, (char[]){ '\\', escaped[known - plain] }, 2);
		else
			buf_printf(out, "\\u%04x", c);
		done = i + 1;
	}
	if (done < text.len)
		buf_add(out, text.ptr + done, text.len - done);
	buf_char(out, '"');
}

void json_write(struct buf *out, const struct node *node)
{
	switch (node->kind) {
	case NODE_NULL: buf_text(out, "null"); return;
	case NODE_BOOL:
	case NODE_NUMBER: buf_add(out, node->text, node->len); return;
	case NODE_STRING: json_quote(out, (struct slice){ node->text, node->len }); return;
	default: break;
	}
	bool object = node->kind == NODE_OBJECT;
	buf_char(out, object ? '{' : '[');
	for (size_t i = 0; i < node->count; i++) {
		if (i > 0)
			buf_char(out, ',');
		if (object) {
			json_quote(out, slice_of(node->items[i]->key));
			buf_char(out, ':');
		}
		json_write(out, node->items[i]);
	}
	buf_char(out, object ? '}' : ']');
}

char *json_text(struct arena *arena, const struct node *node)
{
	struct buf out = { 0 };
	json_write(&out, node);
	char *text = arena_strndup(arena, out.ptr, out.len);
	buf_free(&out);
	return text;
}
