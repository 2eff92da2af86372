/* New targets, the save modes, and copies, which fill a shadow table beside the target. */
#include "placeholder/placeholder.h"
#include "sinks/clickhouse/house.h"

/* Orders a bag, so that FINAL works on it and merges no rows. SELECT * leaves it out. */
#define BAG_COLUMN "`st_agent_row`"

const char *house_column_type(struct house *h, const struct house_table *t, size_t column)
{
	return cell_type_for(t->base.table, column, key_has(&t->key, column), h->modern, &h->scratch);
}

static void add_key(struct buf *out, const struct house_table *t)
{
	for (size_t i = 0; i < t->key.count; i++) {
		buf_text(out, i ? ", " : "");
		house_add_quoted(out, slice_of(t->base.table->columns[t->key.columns[i]].name), '`');
	}
}

/* The definitions of all columns, or of those that are, or are not, in the key. */
static void add_columns(struct house *h, const struct house_table *t, bool key, bool others, struct buf *out)
{
	const struct table *table = t->base.table;
	size_t start = out->len;
	for (size_t i = 0; i < table->column_count; i++) {
		if (!(key_has(&t->key, i) ? key : others))
			continue;
		buf_printf(out, "%s%s %s", out->len > start ? ", " : "",
		    house_quoted(&h->scratch, table->columns[i].name, '`'), house_column_type(h, t, i));
		if (table->columns[i].comment != NULL && table->columns[i].comment[0] != '\0')
			buf_printf(out, " COMMENT %s", house_quoted(&h->scratch, table->columns[i].comment, '\''));
	}
}

const char *house_create_statement(struct house *h, const struct house_table *t, const char *name)
{
	struct buf out = { 0 };
	buf_printf(&out, "CREATE TABLE IF NOT EXISTS %s (", house_name(h, name));
	add_columns(h, t, true, true, &out);
	buf_text(&out, t->key.count ? "" : ", " BAG_COLUMN " UUID MATERIALIZED generateUUIDv4()");
	buf_text(&out, ") ENGINE = ReplacingMergeTree ORDER BY (");
	add_key(&out, t);
	buf_text(&out, t->key.count ? ")" : BAG_COLUMN ")");
	return house_keep(h, &out);
}

struct filling {
	struct house *house;
	const struct house_table *table;
	int depth; /* of parentheses at `read` */
	size_t read;
	bool past_columns, key_defined;
};

/* The template writes the quotes around a name or a comment. */
static bool add_escaped(struct buf *out, struct house *h, const char *text, char quote)
{
	const char *quoted = house_quoted(&h->scratch, text ? text : "", quote);
	buf_add(out, quoted + 1, strlen(quoted) - 2);
	return true;
}

static bool fill_template(void *arg, const struct placeholder *found, struct buf *out)
{
	struct filling *f = arg;
	const struct house_table *t = f->table;
	for (; f->read < out->len; f->read++) {
		f->depth += (out->ptr[f->read] == '(') - (out->ptr[f->read] == ')');
		f->past_columns |= out->ptr[f->read] == ')' && f->depth == 0;
	}
	bool known = true,
	     key = slice_equal(found->name, SLICE("rowtype_primary_key")) ||
	    slice_equal(found->name, SLICE("rowtype_unique_key"));
	if (slice_equal(found->name, SLICE("database")))
		add_escaped(out, f->house, t->config.database, '`');
	else if (slice_equal(found->name, SLICE("table")) || slice_equal(found->name, SLICE("table_name")))
		add_escaped(out, f->house, t->config.table, '`');
	else if (slice_equal(found->name, SLICE("comment")))
		add_escaped(out, f->house, t->base.table->comment, '\'');
	else if (slice_equal(found->name, SLICE("rowtype_fields")))
		add_columns(f->house, t, !f->key_defined, true, out);
	else if (key && f->past_columns)
		add_key(out, t);
	else if (key)
		add_columns(f->house, t, f->key_defined = true, false, out);
	else
		known = false;
	f->read = out->len;
	return known;
}

static const char *target_statement(struct house *h, const struct house_table *t)
{
	struct buf out = { 0 };
	if (t->config.template == NULL)
		return house_create_statement(h, t, t->config.table);
	placeholder_expand(&out, t->config.template, fill_template, &(struct filling){ .house = h, .table = t });
	return house_keep(h, &out);
}

/* May the job write a target that is not its own yet? Sets whether the target is there, and will stay. */
static bool examine(struct house *h, const struct house_table *t, bool mirrors, bool *stays, struct error *err)
{
	const struct house_config *config = &t->config;
	bool exists, has_rows = false;
	if (!house_exists(h, config->table, &exists, err))
		return false;
	*stays = exists && config->schema_mode != RECREATE_SCHEMA;
	if (!exists &&
	    (config->schema_mode == ERROR_WHEN_SCHEMA_NOT_EXIST || config->schema_mode == IGNORE_SCHEMA)) {
		error_set(err, ERROR_TABLE, "table \"%s\" does not exist", t->base.target);
		return error_hint(err, "Create it, or remove schema_save_mode.");
	}
	bool must_be_empty = config->data_mode == ERROR_WHEN_DATA_EXISTS || (config->data_mode < 0 && mirrors);
	if (*stays && must_be_empty && !house_has_rows(h, house_name(h, config->table), "1", &has_rows, err))
		return false;
	if (!has_rows)
		return true;
	error_set(err, ERROR_TABLE, "table \"%s\" holds rows that this job did not write", t->base.target);
	return error_hint(err, "Empty it, or set data_save_mode to DROP_DATA or APPEND_DATA.");
}

static void set_note(struct house_table *t, const char *note)
{
	free(t->base.note);
	t->base.note = xstrdup(note);
}

static bool create_database(struct house *h, struct error *err)
{
	return house_runf(
	    &h->client, err, "CREATE DATABASE IF NOT EXISTS %s", house_quoted(&h->scratch, h->database, '`'));
}

/* Makes the target, or applies the save modes to the one that is there. */
static bool prepare_target(struct house *h, struct house_table *t, bool stays, struct error *err)
{
	struct house_client *client = &h->client;
	const char *target = house_name(h, t->config.table);
	set_note(t, stays || t->config.template ? NOTE_GIVEN : NOTE_MADE);
	if (!stays)
		return create_database(h, err) &&
		    (t->config.schema_mode != RECREATE_SCHEMA ||
		        house_runf(client, err, "DROP TABLE IF EXISTS %s", target)) &&
		    house_runf(client, err, "%s", target_statement(h, t));
	if (t->config.data_mode == CUSTOM_PROCESSING)
		return house_runf(client, err, "%s", t->config.custom_sql);
	return t->config.data_mode != DROP_DATA || house_runf(client, err, "TRUNCATE TABLE %s", target);
}

bool house_create(struct house *h, struct house_table *t, struct error *err)
{
	bool stays;
	house_trust(h, t);
	return examine(h, t, h->has_marks && !t->base.inexact, &stays, err) && prepare_target(h, t, stays, err) &&
	    house_layout(h, t, err);
}

static bool create_shadow(struct house *h, const struct house_table *t, struct error *err)
{
	struct buf key = { 0 };
	const char *shadow = house_name(h, t->shadow);
	if (!create_database(h, err) || !house_runf(&h->client, err, "DROP TABLE IF EXISTS %s", shadow))
		return false;
	if (t->swaps)
		return house_runf(&h->client, err, "%s", house_create_statement(h, t, t->shadow));
	add_key(&key, t);
	return house_runf(&h->client, err, "CREATE TABLE %s AS %s ENGINE = %sMergeTree ORDER BY %s(%s)", shadow,
	    house_name(h, t->config.table), t->key.count ? "Replacing" : "", t->key.count ? "" : "tuple",
	    house_keep(h, &key));
}

bool house_load_begin(struct destination *dest, struct sink *sink, unsigned flags, struct error *err)
{
	struct house *h = house_of(dest);
	struct house_table *t = house_table_of(sink);
	bool owned = sink->note != NULL, stays;
	if (owned ? !house_exists(h, t->config.table, &stays, err)
	          : !examine(h, t, !(flags & LOAD_ADDS), &stays, err))
		return false;
	t->adds = (flags & LOAD_ADDS) ||
	    (!owned && (t->config.data_mode == APPEND_DATA || t->config.data_mode == CUSTOM_PROCESSING));
	t->swaps =
	    !(flags & LOAD_ADDS) && t->config.template == NULL && (!stays || text_equal(sink->note, NOTE_MADE));
	if (t->swaps)
		set_note(t, NOTE_MADE);
	else if (!(owned && stays) && !prepare_target(h, t, stays, err))
		return false;
	t->phase = LOADING;
	t->layout = NULL;
	return create_shadow(h, t, err) && house_layout(h, t, err);
}

bool house_swap(struct house *h, const struct house_table *t, struct error *err)
{
	const char *target = house_name(h, t->config.table), *shadow = house_name(h, t->shadow);
	const char *former = house_name(h, arena_printf(&h->scratch, "%s_old", t->shadow));
	bool exists;
	if (!house_exists(h, t->config.table, &exists, err))
		return false;
	if (!exists)
		return house_runf(&h->client, err, "RENAME TABLE %s TO %s", shadow, target);
	return house_runf(&h->client, err, "DROP TABLE IF EXISTS %s", former) &&
	    house_runf(&h->client, err, "RENAME TABLE %s TO %s, %s TO %s", target, former, shadow, target) &&
	    house_runf(&h->client, err, "DROP TABLE %s", former);
}

bool house_loaded(struct house *h, struct house_table *t, struct error *err)
{
	const struct layout *loaded = t->layout;
	const char *target = house_name(h, t->config.table);
	t->phase = LIVE;
	t->layout = NULL;
	house_trust(h, t);
	if (t->swaps)
		return house_swap(h, t, err);
	return (t->adds || house_runf(&h->client, err, "TRUNCATE TABLE %s", target)) &&
	    house_runf(&h->client, err, "INSERT INTO %s (%s) SELECT %s FROM %s%s", target, loaded->columns,
	        loaded->columns, loaded->name, loaded->final) &&
	    house_runf(&h->client, err, "DROP TABLE %s", loaded->name);
}

bool house_plan(struct destination *dest, struct sink *sink, struct buf *statements, struct error *err)
{
	struct house *h = house_of(dest);
	struct house_table *t = house_table_of(sink);
	bool stays;
	if (!examine(h, t, !sink->inexact && sink->note == NULL, &stays, err))
		return false;
	if (!stays)
		buf_printf(statements, "%s;\n", target_statement(h, t));
	return !stays || house_layout(h, t, err);
}
