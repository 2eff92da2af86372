/* Changes become steps of script.h. They are sent at the commit, with the marks, or sooner if they can be repeated.
 */
#include "sinks/redis/redis.h"

#include "cdc/json_value.h"
#include "cdc/row_kind.h"
#include "lib/json.h"
#include "lib/redis.h"
#include "placeholder/placeholder.h"
#include "sinks/format/delimited.h"
#include "sinks/redis/script.h"

#include <arpa/inet.h>

enum { WORDS_PER_CALL = 8000, BYTES_PER_CALL = 4 << 20 };
enum data_type { DATA_KEY, DATA_STRING, DATA_HASH, DATA_LIST, DATA_SET, DATA_ZSET };
static const char *const data_types[] = { "key", "string", "hash", "list", "set", "zset", NULL };

struct config {
	const char *host, *user, *auth, *key, *delimiter, *value_field, *hash_key_field, *hash_value_field;
	int64_t port, database, expire;
	int type, cluster, as_text;
	bool custom_key;
};

struct cache {
	struct sink_proto base;
	const struct node *section;
	const struct settings *settings;
	struct arena arena;
	struct map addresses; /* by place */
};

/* A piece of a key: a column's value, or else text. */
struct piece {
	int column;
	struct slice text;
};

struct cached_table {
	struct sink base;
	struct arena arena;
	struct config config;
	struct delimited text;
	struct key all;
	VEC(struct piece) key;
	struct piece field, value; /* with neither a column nor text: none, and the whole row */
	const char *kind;          /* the script's name for the type */
	bool counted, loading;
};

struct connection {
	struct destination base;
	struct redis *redis;
	struct arena names, arena;
	const char *owner, *marks, *epoch;
	VEC(struct slice) words;
	const struct cached_table *current;
	bool shared;    /* as in the job's settings */
	bool must_wait; /* for the marks, since a step cannot be repeated */
	struct buf scratch;
};

#define FIELD(option, field, kind) (option), .type = (kind), .offset = offsetof(struct config, field)
static const struct option_spec options[] = {
	{ FIELD("mode", cluster, OPTION_ENUM), .choices = (const char *const[]){ "single", "cluster", NULL } },
	{ FIELD("host", host, OPTION_STRING), .required = true },
	{ FIELD("port", port, OPTION_INT), .preset = "6379", .min = 1, .max = 65535 },
	{ FIELD("user", user, OPTION_STRING) },
	{ FIELD("auth", auth, OPTION_STRING) },
	{ FIELD("db_num", database, OPTION_INT), .max = INT32_MAX },
	{ FIELD("key", key, OPTION_STRING), .required = true },
	{ FIELD("data_type", type, OPTION_ENUM), .required = true, .choices = data_types },
	{ FIELD("expire", expire, OPTION_INT), .min = INT32_MIN, .max = INT32_MAX },
	{ FIELD("format", as_text, OPTION_ENUM), .choices = (const char *const[]){ "json", "text", NULL } },
	{ FIELD("field_delimiter", delimiter, OPTION_STRING), .preset = "," },
	{ FIELD("support_custom_key", custom_key, OPTION_BOOL) },
	{ FIELD("value_field", value_field, OPTION_STRING) },
	{ FIELD("hash_key_field", hash_key_field, OPTION_STRING) },
	{ FIELD("hash_value_field", hash_value_field, OPTION_STRING) },
	{ "batch_size", .type = OPTION_IGNORED },
	{ "nodes", .type = OPTION_IGNORED },
	{ 0 },
};

static void destroy_proto(struct sink_proto *proto)
{
	struct cache *cache = container_of(proto, struct cache, base);
	map_free(&cache->addresses, NULL);
	arena_free(&cache->arena);
	free(cache);
}

static struct sink_proto *configure(const struct node *section, const struct settings *settings, struct error *err)
{
	struct cache *cache = NEW(struct cache);
	struct config config = { 0 };
	*cache = (struct cache){ .section = section, .settings = settings };
	bool ok = options_read(options, section, &config, &cache->arena, err);
	if (config.cluster)
		ok = node_error(section, err, "Redis Cluster is not supported, only mode = single");
	else if (ok && config.delimiter[0] == '\0')
		ok = node_error(section, err, "option \"field_delimiter\" is empty");
	if (!ok)
		destroy_proto(&cache->base);
	return ok ? &cache->base : NULL;
}

static struct piece piece_of(const struct table *table, const char *name)
{
	return (struct piece){ name ? table_find_column(table, name) : -1,
		name ? slice_of(name) : (struct slice){ 0 } };
}

static void add_text_piece(struct cached_table *t, const char *from, const char *to)
{
	VEC_PUSH(&t->key, (struct piece){ -1, { from, (size_t)(to - from) } });
}

/* ${column}, or {column}. Braces around anything else stay, as in a hash tag. */
static bool read_key(struct cached_table *t, const struct table *table, struct error *err)
{
	const char *rest = t->config.key;
	if (!t->config.custom_key && strstr(rest, "${") == NULL) {
		VEC_PUSH(&t->key, piece_of(table, rest));
		return true;
	}
	for (const char *open = rest, *close; (open = strchr(open, '{')) && (close = strchr(open, '}')); open++) {
		const char *name = arena_strndup(&t->arena, open + 1, (size_t)(close - open - 1));
		bool dollar = open > rest && open[-1] == '$';
		if (dollar && table_find_column(table, name) < 0)
			return error_set(err, ERROR_TABLE,
			    "option \"key\" names \"%s\", which is no column of \"%s\"", name, table->path);
		if (table_find_column(table, name) < 0)
			continue;
		add_text_piece(t, rest, open - dollar);
		VEC_PUSH(&t->key, piece_of(table, name));
		rest = (open = close) + 1;
	}
	add_text_piece(t, rest, rest + strlen(rest));
	return true;
}

static void destroy_sink(struct sink *sink)
{
	struct cached_table *t = container_of(sink, struct cached_table, base);
	VEC_FREE(&t->key);
	arena_free(&t->arena);
	free(t);
}

static const char *find_place(struct cache *cache, const struct config *config, struct arena *arena)
{
	const char *place =
	    arena_printf(arena, "redis://%s:%d/%d", config->host, (int)config->port, (int)config->database);
	if (map_get(&cache->addresses, place) == NULL) {
		struct redis_address address = { arena_strdup(&cache->arena, config->host), (int)config->port,
			(int)config->database, .user = arena_strdup(&cache->arena, config->user),
			.password = arena_strdup(&cache->arena, config->auth) };
		map_put(&cache->addresses, place, arena_copy(&cache->arena, &address, sizeof address));
	}
	return place;
}

static struct sink *instantiate(
    struct sink_proto *proto, const struct table *table, const struct node *rendered, struct error *err)
{
	struct cache *cache = container_of(proto, struct cache, base);
	struct cached_table *t = NEW(struct cached_table);
	const struct config *config = &t->config;
	if (!placeholder_require_resolved(cache->section, "key", table, err) ||
	    !options_read(options, node_copy(&t->arena, rendered), &t->config, &t->arena, err) ||
	    !read_key(t, table, err)) {
		destroy_sink(&t->base);
		return NULL;
	}
	bool hash = config->type == DATA_HASH;
	t->field = piece_of(table, hash ? config->hash_key_field : NULL);
	t->value = piece_of(table, hash ? config->hash_value_field : config->value_field);
	t->kind =
	    hash ? (config->hash_key_field ? "field" : "row") : data_types[MAX(config->type, (int)DATA_STRING)];
	t->counted = config->type >= DATA_LIST;
	t->all = (struct key){ ARENA_NEW(&t->arena, uint16_t, table->column_count), table->column_count };
	for (size_t i = 0; i < table->column_count; i++)
		t->all.columns[i] = (uint16_t)i;
	t->text = (struct delimited){ DIALECT_TEXT, slice_of(config->delimiter), .row_end = SLICE("\n") };
	delimited_prepare(&t->text);
	t->base.place = find_place(cache, config, &t->arena);
	t->base.target = arena_printf(&t->arena, "%s %s of %s", t->kind, config->key, table->path);
	return &t->base;
}

static struct destination *open_place(
    struct sink_proto *proto, const char *place, const char *owner, struct error *err)
{
	struct redis *redis =
	    redis_connect(map_get(&container_of(proto, struct cache, base)->addresses, place), err);
	if (redis == NULL)
		return NULL;
	struct connection *c = NEW(struct connection);
	c->redis = redis;
	c->shared = container_of(proto, struct cache, base)->settings->shared;
	c->owner = arena_strdup(&c->names, owner);
	c->marks = arena_printf(&c->names, "st_agent:marks:%s", owner);
	return &c->base;
}

static void close_place(struct destination *dest)
{
	struct connection *c = container_of(dest, struct connection, base);
	redis_close(c->redis);
	VEC_FREE(&c->words);
	buf_free(&c->scratch);
	arena_free(&c->names);
	arena_free(&c->arena);
	free(c);
}

static bool load_marks(struct destination *dest, bool claim, struct map *marks, struct error *err)
{
	struct connection *c = container_of(dest, struct connection, base);
	if (claim)
		REDIS_QUEUE(c->redis, SLICE("HINCRBY"), slice_of(c->marks), SLICE(""), SLICE("1"));
	const redisReply *reply = claim ? redis_run(c->redis, err) : NULL;
	if (claim && reply == NULL)
		return false;
	if (claim)
		c->epoch = arena_printf(&c->names, "%lld", reply->integer);
	REDIS_QUEUE(c->redis, SLICE("HGETALL"), slice_of(c->marks));
	if ((reply = redis_run(c->redis, err)) == NULL)
		return false;
	for (size_t i = 0; i + 1 < reply->elements; i += 2)
		if (reply->element[i]->len > 0)
			free(map_put(marks, reply->element[i]->str, xstrdup(reply->element[i + 1]->str)));
	return true;
}

static void push_step(struct connection *c, const char *name, struct slice x, struct slice y, struct slice z)
{
	const struct slice words[] = { slice_of(name), x, y, z };
	for (size_t i = 0; i < COUNT(words); i++)
		VEC_PUSH(&c->words, words[i]);
}

static void add_step(struct connection *c, const char *name, struct slice x, struct slice y, struct slice z)
{
	if (c->words.count == 0) {
		VEC_PUSH(&c->words, SLICE("EVAL"));
		VEC_PUSH(&c->words, slice_of(redis_script));
		VEC_PUSH(&c->words, SLICE("0"));
		if (c->epoch != NULL)
			push_step(c, "fence", slice_of(c->marks), slice_of(c->epoch), SLICE(""));
	}
	push_step(c, name, x, y, z);
}

static bool send_steps(struct connection *c, struct error *err)
{
	if (c->words.count == 0)
		return true;
	redis_queue(c->redis, c->words.items, c->words.count);
	c->words.count = 0;
	c->current = NULL;
	c->must_wait = false;
	arena_free(&c->arena);
	if (redis_run(c->redis, err) != NULL)
		return true;
	if (c->shared && strstr(err->message, "TAKEN") != NULL)
		err->class = ERROR_TRANSIENT;
	return false;
}

static struct slice index_of(struct connection *c, const struct cached_table *t, const char *role)
{
	return slice_of(arena_printf(&c->arena, "st_agent:%s:%s:%s", role, c->owner, t->base.target));
}

/* A job without marks never comes back to what it wrote, so it leaves no index behind. */
static void select_table(struct connection *c, const struct cached_table *t, bool draft)
{
	struct slice index = draft   ? index_of(c, t, "copy")
	    : c->epoch || t->loading ? index_of(c, t, "rows")
	                             : SLICE("");
	add_step(
	    c, "table", index, slice_of(t->kind), slice_of(arena_printf(&c->arena, "%d", (int)t->config.expire)));
	c->current = NULL;
}

static void table_step(struct connection *c, const struct cached_table *t, const char *name, struct slice operand)
{
	select_table(c, t, false);
	add_step(c, name, operand, SLICE(""), SLICE(""));
}

static struct slice take_scratch(struct connection *c)
{
	struct slice text = { arena_strndup(&c->arena, buf_string(&c->scratch), c->scratch.len), c->scratch.len };
	c->scratch.len = 0;
	return text;
}

/* False if the log left the value out. */
static bool add_piece(
    struct connection *c, const struct cached_table *t, struct piece piece, const struct value *row)
{
	if (piece.column < 0)
		buf_add(&c->scratch, piece.text.ptr, piece.text.len);
	else if (row[piece.column].state == VALUE_SET)
		delimited_value(&c->scratch, &t->text, &t->base.table->columns[piece.column].type,
		    row[piece.column], &c->arena);
	return piece.column < 0 || row[piece.column].state != VALUE_ABSENT;
}

static void add_sized(
    struct connection *c, const struct cached_table *t, struct piece piece, const struct value *row)
{
	uint32_t size = 0;
	size_t at = c->scratch.len;
	buf_add(&c->scratch, &size, sizeof size);
	if (piece.column >= 0 && row[piece.column].state == VALUE_SET)
		buf_char(&c->scratch, '=');
	add_piece(c, t, piece, row);
	size = htonl((uint32_t)(c->scratch.len - at - sizeof size));
	memcpy(c->scratch.ptr + at, &size, sizeof size);
}

/* Names and values, each after its length. A value starts with =, and NULL is empty, which gives no field. */
static void add_fields(struct connection *c, const struct cached_table *t, const struct value *row)
{
	for (size_t i = 0; i < t->all.count; i++) {
		if (row[i].state == VALUE_ABSENT)
			continue;
		add_sized(c, t, (struct piece){ -1, slice_of(t->base.table->columns[i].name) }, row);
		add_sized(c, t, (struct piece){ .column = (int)i }, row);
	}
}

/* An absent value leaves a gap between its commas, which the script fills. */
static void add_object(struct connection *c, const struct cached_table *t, const struct value *row)
{
	for (size_t i = 0; i < t->all.count; i++) {
		const struct column *column = &t->base.table->columns[i];
		buf_char(&c->scratch, i ? ',' : '{');
		if (row[i].state == VALUE_ABSENT)
			continue;
		json_quote(&c->scratch, slice_of(column->name));
		buf_char(&c->scratch, ':');
		json_value(&c->scratch, &column->type, row[i], &c->arena);
	}
	buf_char(&c->scratch, '}');
}

struct entry {
	struct slice key, field, value;
	bool named, whole, mendable;
};

static struct entry entry_of(
    struct connection *c, const struct cached_table *t, const struct value *row, bool valued)
{
	struct entry entry = { .named = true, .whole = true, .mendable = !t->counted };
	VEC_FOREACH (piece, &t->key)
		entry.named &= add_piece(c, t, *piece, row);
	entry.key = take_scratch(c);
	entry.named &= add_piece(c, t, t->field, row);
	entry.field = take_scratch(c);
	if (!valued)
		return entry;
	entry.whole = row_is_whole(row, t->all.count);
	if (t->config.type == DATA_HASH && t->field.text.ptr == NULL) {
		add_fields(c, t, row);
	} else if (t->value.text.ptr != NULL) {
		entry.whole = add_piece(c, t, t->value, row);
	} else if (t->config.as_text) {
		delimited_row(&c->scratch, &t->text, t->base.table, t->all, row, &c->arena);
		entry.mendable = false;
	} else {
		add_object(c, t, row);
	}
	entry.value = take_scratch(c);
	return entry;
}

static bool add_rows(
    struct connection *c, const struct cached_table *t, const struct change *change, struct error *err)
{
	struct entry old = { .named = true, .whole = true }, new = old;
	bool removes = change->kind != CHANGE_INSERT, hidden = t->loading && t->counted;
	if (removes)
		old = entry_of(c, t, change_old_row(change), t->counted);
	if (change->after != NULL)
		new = entry_of(c, t, change_filled_after(change, &c->arena), true);
	bool knows_old = old.named && old.whole && (!removes || change->before != NULL || !t->counted);
	if (removes && change->before == NULL) { /* only the identity is known to be as it was */
		VEC_FOREACH (piece, &t->key)
			knows_old &= piece->column < 0 || key_has(&change->table->identity, (size_t)piece->column);
		knows_old &= t->field.column < 0 || key_has(&change->table->identity, (size_t)t->field.column);
	}
	if (!knows_old || !new.named || !(new.whole || new.mendable))
		return row_report_lack(change->table, "values of a changed row", "its entry in Redis", err);
	bool stays =
	    change->after && !t->counted && slice_equal(old.key, new.key) && slice_equal(old.field, new.field);
	if (!new.whole)
		add_step(c, "move", old.key, old.field, SLICE(""));
	else if (removes && !stays)
		add_step(c, hidden ? "unnote" : "del", old.key, old.field, old.value);
	if (change->after != NULL)
		add_step(c, !new.whole ? "patch" : hidden ? "note" : "put", new.key, new.field, new.value);
	c->must_wait |= c->epoch != NULL && (t->counted || (!new.whole && !stays));
	return true;
}

static bool needs_copy(struct destination *dest, struct sink *sink, const char *reason, struct error *err)
{
	dest->culprit = sink;
	dest->lost = true;
	return error_set(err, ERROR_AGAIN, "%s, which its entries in Redis cannot follow", reason);
}

static bool write_changes(struct destination *dest, const struct change *changes, size_t count, struct error *err)
{
	struct connection *c = container_of(dest, struct connection, base);
	for (const struct change *change = changes; change < changes + count; change++) {
		const struct cached_table *t = container_of(change->sink, struct cached_table, base);
		dest->culprit = change->sink;
		if (change->kind == CHANGE_CASCADE)
			return needs_copy(dest, change->sink, "a foreign key changed its rows", err);
		if (c->current != t)
			select_table(c, t, t->loading);
		c->current = t;
		if (change->kind == CHANGE_TRUNCATE && t->loading && t->counted)
			add_step(c, "forget", index_of(c, t, "copy"), SLICE(""), SLICE(""));
		else if (change->kind == CHANGE_TRUNCATE)
			add_step(c, "clear", SLICE(""), SLICE(""), SLICE(""));
		else if (!add_rows(c, t, change, err))
			return false;
		bool full = c->words.count > WORDS_PER_CALL || c->arena.size > BYTES_PER_CALL;
		if (full && !c->must_wait && !send_steps(c, err))
			return false;
	}
	c->current = NULL;
	return true;
}

static bool same_columns(const struct table *a, const struct table *b)
{
	bool same = a->column_count == b->column_count;
	for (size_t i = 0; same && i < a->column_count; i++)
		same = a->columns[i].id == b->columns[i].id &&
		    strcmp(a->columns[i].name, b->columns[i].name) == 0 &&
		    a->columns[i].type.kind == b->columns[i].type.kind &&
		    a->columns[i].type.scale == b->columns[i].type.scale;
	return same;
}

static bool reshape(struct destination *dest, const struct reshape *steps, size_t count, struct error *err)
{
	struct connection *c = container_of(dest, struct connection, base);
	for (const struct reshape *step = steps; c->epoch != NULL && step < steps + count; step++) {
		struct cached_table *t = container_of(step->new ? step->new : step->old, struct cached_table, base);
		if (step->kind == RESHAPE_ALTER) {
			const struct cached_table *old = container_of(step->old, struct cached_table, base);
			bool renamed = strcmp(old->base.target, t->base.target) != 0;
			if (strcmp(old->config.key, t->config.key) != 0 || (renamed && count > 1))
				return needs_copy(dest, step->new, "it was renamed", err);
			/* A shared source cannot copy, so there the old rows keep their old columns. */
			if (!same_columns(old->base.table, t->base.table) && !c->shared)
				return needs_copy(dest, step->new, "its columns changed", err);
			if (renamed)
				table_step(c, t, "rename", index_of(c, old, "rows"));
		} else if (step->kind == RESHAPE_LOADED) {
			t->loading = false;
			table_step(c, t, "adopt", index_of(c, t, "copy"));
		} else if (step->kind != RESHAPE_CREATE) {
			table_step(c, t, "clear", SLICE(""));
		}
	}
	return true;
}

static bool commit(struct destination *dest, const struct mark *marks, size_t count, struct error *err)
{
	struct connection *c = container_of(dest, struct connection, base);
	for (const struct mark *mark = marks; mark < marks + count; mark++)
		add_step(c, mark->value ? "mark" : "unmark", slice_of(c->marks), slice_of(mark->key),
		    slice_of(mark->value ? mark->value : ""));
	return send_steps(c, err);
}

static bool load_begin(struct destination *dest, struct sink *sink, unsigned flags UNUSED, struct error *err UNUSED)
{
	struct connection *c = container_of(dest, struct connection, base);
	struct cached_table *t = container_of(sink, struct cached_table, base);
	t->loading = true;
	table_step(c, t, t->counted ? "forget" : "absorb", index_of(c, t, "copy"));
	return true;
}

static bool forget(struct destination *dest, struct error *err)
{
	struct connection *c = container_of(dest, struct connection, base);
	REDIS_QUEUE(c->redis, SLICE("DEL"), slice_of(c->marks));
	return redis_run(c->redis, err) != NULL;
}

const struct sink_ops redis_sink = {
	.name = "Redis",
	.options = options,
	.unrendered = (const char *const[]){ "auth", NULL },
	.configure = configure,
	.instantiate = instantiate,
	.destroy_sink = destroy_sink,
	.destroy_proto = destroy_proto,
	.open = open_place,
	.close = close_place,
	.load_marks = load_marks,
	.write = write_changes,
	.reshape = reshape,
	.commit = commit,
	.load_begin = load_begin,
	.forget = forget,
};
