#include "cdc/values/values.h"

#include "cdc/values/script.h"
#include "lib/file.h"
#include "lib/json.h"

enum { MAX_SCRIPT_BYTES = 256 << 20 };

struct values {
	struct source source;
	struct arena arena;
	const char *path;
	const struct node *scripts; /* a list */
};

struct player {
	struct stream stream;
	const struct node *scripts;
	size_t script, event;
	struct table *table; /* of the script at hand, once it is created */
};

static const struct option_spec options[] = {
	{ "path", .type = OPTION_STRING, .offset = offsetof(struct values, path), .required = true },
	{ 0 },
};

static void destroy(struct source *source)
{
	struct values *values = container_of(source, struct values, source);
	arena_free(&values->arena);
	free(values);
}

static bool load(struct values *values, const struct node *section, struct error *err)
{
	struct slice text;
	if (!file_read_text(values->path, MAX_SCRIPT_BYTES, &text, &values->arena, err)) {
		node_blame(option_find(section, "path"), err);
		return false;
	}
	struct node *root = json_parse(&values->arena, text, values->path, err), *list = root;
	if (root != NULL && root->kind != NODE_LIST)
		node_add(&values->arena, list = node_new(&values->arena, NODE_LIST), NULL, root);
	values->scripts = list;
	return root != NULL;
}

static struct source *configure(
    const struct node *section, const struct settings *settings UNUSED, const char *label UNUSED, struct error *err)
{
	struct values *values = NEW(struct values);
	values->source.bounded = true;
	if (options_read(options, section, values, &values->arena, err) && load(values, section, err))
		return &values->source;
	destroy(&values->source);
	return NULL;
}

static bool read_image(const struct player *player, const struct node *event, const char *side,
    struct value **image, struct batch *batch, struct error *err)
{
	const struct node *row = node_get(event, side);
	if (row != NULL && row->kind == NODE_STRING)
		row = node_get(node_get(player->scripts->items[player->script], "rows"), row->text);
	if (row == NULL || row->kind != NODE_OBJECT)
		return node_error(event, err, "\"%s\" must be a row, or the name of one in \"rows\"", side);
	return (*image = script_row(player->table, row, &batch->arena, err)) != NULL;
}

static bool add_change(
    const struct player *player, const struct node *event, struct batch *batch, struct error *err)
{
	static const char *const ops[] = { "INSERT", "UPDATE", "DELETE", "TRUNCATE" };
	struct change change = { .table = player->table };
	while (change.kind < COUNT(ops) && !text_equal(node_text(event, "op"), ops[change.kind]))
		change.kind++;
	if (change.kind == COUNT(ops))
		return node_error(event, err, "\"op\" must be INSERT, UPDATE, DELETE, TRUNCATE, ALTER or DROP");
	bool has_before = change.kind == CHANGE_UPDATE || change.kind == CHANGE_DELETE;
	if ((has_before && !read_image(player, event, "before", &change.before, batch, err)) ||
	    (change.kind <= CHANGE_UPDATE && !read_image(player, event, "after", &change.after, batch, err)))
		return false;
	VEC_PUSH(&batch->changes, change);
	return true;
}

/* `definition` is NULL to drop the table. */
static bool add_event(struct player *player, const struct node *definition, struct batch *batch, struct error *err)
{
	struct table *old = player->table, *new = definition ? script_table(definition, old, err) : NULL;
	if (definition != NULL && new == NULL)
		return false;
	batch_add_event(batch, old == NULL ? TABLE_CREATED : new ? TABLE_ALTERED : TABLE_DROPPED, old, new, NULL);
	table_unref(old);
	player->table = new;
	return true;
}

static void end_script(struct player *player)
{
	table_unref(player->table);
	player->table = NULL;
	player->script++;
	player->event = 0;
}

static bool read_batch(
    struct stream *stream, struct batch *batch, const struct position *until UNUSED, struct error *err)
{
	struct player *player = container_of(stream, struct player, stream);
	if ((batch->last = player->script == player->scripts->count))
		return true;
	const struct node *script = player->scripts->items[player->script], *events = node_get(script, "events");
	if (player->table == NULL)
		return add_event(player, script, batch, err);
	for (; events != NULL && player->event < events->count; player->event++) {
		const struct node *event = events->items[player->event];
		bool alters = text_equal(node_text(event, "op"), "ALTER"),
		     drops = text_equal(node_text(event, "op"), "DROP");
		if (batch->changes.count > 0 && (alters || drops || batch_size(batch) >= BATCH_BYTES))
			return true;
		if (alters)
			return add_event(player, events->items[player->event++], batch, err);
		if (drops) {
			add_event(player, NULL, batch, err);
			break;
		}
		if (!add_change(player, event, batch, err))
			return false;
	}
	end_script(player);
	return true;
}

static void close_stream(struct stream *stream)
{
	struct player *player = container_of(stream, struct player, stream);
	table_unref(player->table);
	free(player);
}

static struct stream *stream_open(struct source *source, const struct position *from UNUSED,
    const struct tables *tables UNUSED, struct error *err UNUSED)
{
	static const struct stream_ops ops = { .read = read_batch, .close = close_stream };
	struct player *player = NEW(struct player);
	player->stream.ops = &ops;
	player->scripts = container_of(source, struct values, source)->scripts;
	return &player->stream;
}

const struct source_ops values_source = {
	.flink_type = "values",
	.flink_options = options,
	.configure = configure,
	.stream_open = stream_open,
	.destroy = destroy,
};
