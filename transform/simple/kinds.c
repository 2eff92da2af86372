/* FilterRowKind, RowKindExtractor and Metadata: transforms that look at the change, not at its values. */
#include "cdc/row_kind.h"
#include "lib/encode.h"
#include "transform/simple/simple.h"

#include <strings.h>

struct kinds {
	struct simple simple;
	struct names included, excluded;
	bool passes[ROW_DELETE + 1];
	const char *column;
	enum { FORM_SHORT, FORM_FULL } form;
	const struct node *fields;
};

#define OPTION(option, field, kind) .name = (option), .offset = offsetof(struct kinds, field), .type = (kind)

static const struct kinds *kinds_of(const struct simple_binding *b)
{
	return container_of(b->step, struct kinds, simple);
}

/* Where old rows stay behind, a unique value can come again. */
static void forget_uniqueness(struct table *table)
{
	for (size_t i = 0; i < table->index_count; i++)
		table->indexes[i].unique = false;
}

static const struct option_spec filter_options[] = {
	{ OPTION("include_kinds", included, OPTION_LIST) },
	{ OPTION("exclude_kinds", excluded, OPTION_LIST) },
	{ 0 },
};

static bool filter_check(struct simple *simple, struct error *err)
{
	struct kinds *k = container_of(simple, struct kinds, simple);
	bool includes = k->included.count > 0;
	struct names listed = includes ? k->included : k->excluded;
	if (includes == (k->excluded.count > 0))
		return node_error(
		    simple->section, err, "FilterRowKind needs either \"include_kinds\" or \"exclude_kinds\"");
	memset(k->passes, !includes, sizeof k->passes);
	for (size_t i = 0; i < listed.count; i++) {
		size_t kind = 0;
		while (row_kind_names[kind] != NULL && strcasecmp(row_kind_names[kind], listed.items[i]) != 0)
			kind++;
		if (row_kind_names[kind] == NULL) {
			node_error(simple->section, err, "\"%s\" is no kind of row", listed.items[i]);
			return error_hint(err, "The kinds are INSERT, UPDATE_BEFORE, UPDATE_AFTER and DELETE.");
		}
		k->passes[kind] = includes;
	}
	return true;
}

static struct step *filter_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct kinds), filter_options, section, filter_check, err);
}

static bool keeps_identity(const struct change *change)
{
	const struct key *identity = &change->table->identity;
	for (size_t i = 0; i < identity->count; i++)
		if (!value_equal(change_old_row(change)[identity->columns[i]], change->after[identity->columns[i]]))
			return false;
	return identity->count > 0;
}

/* Leaves one half of an update. */
static bool halve(struct change *change, bool before, struct arena *arena, struct error *err)
{
	struct value *old = change->before ? change->before : change->after;
	change->after = change_filled_after(change, arena);
	if (!before && !row_is_whole(change->after, change->table->column_count)) {
		if (!keeps_identity(change))
			return row_report_lack(
			    change->table, "a value that an update did not change", "FilterRowKind", err);
		change->before = NULL; /* the same, as an update of the columns that are known */
		return true;
	}
	change->kind = before ? CHANGE_DELETE : CHANGE_INSERT;
	change->flags |= CHANGE_HALF;
	change->before = before ? old : NULL;
	change->after = before ? NULL : change->after;
	return true;
}

static bool filter_apply(struct binding *binding, const struct change *change, struct changes *out,
    struct arena *arena, struct error *err)
{
	const bool *passes = kinds_of(container_of(binding, struct simple_binding, base))->passes;
	struct change result = *change;
	bool kept;
	result.table = binding->out;
	result.flags |= change->table->only_inserts ? 0 : CHANGE_UNSURE;
	if (change->kind == CHANGE_UPDATE) {
		kept = passes[ROW_UPDATE_BEFORE] || passes[ROW_UPDATE_AFTER];
		if (passes[ROW_UPDATE_BEFORE] != passes[ROW_UPDATE_AFTER] &&
		    !halve(&result, passes[ROW_UPDATE_BEFORE], arena, err))
			return false;
	} else if (change->kind == CHANGE_INSERT || change->kind == CHANGE_DELETE) {
		kept = passes[change_row_kind(change, change->kind == CHANGE_DELETE)];
	} else {
		kept = passes[change->after ? ROW_UPDATE_AFTER : ROW_DELETE];
	}
	if (kept)
		VEC_PUSH(out, result);
	return true;
}

static struct binding *filter_bind(struct step *step, const struct table *in, struct error *err)
{
	struct simple_binding *b = simple_begin(step, in, NULL);
	const bool *passes = kinds_of(b)->passes;
	struct table *out = b->derive.out;
	derive_keep_all(&b->derive);
	if (simple_end(b, true, err) == NULL)
		return NULL;
	b->base.apply = filter_apply;
	b->base.hides_rows = !passes[ROW_INSERT] || !passes[ROW_UPDATE_AFTER];
	out->only_inserts |= !passes[ROW_UPDATE_BEFORE] && !passes[ROW_UPDATE_AFTER] && !passes[ROW_DELETE];
	if (!in->only_inserts && !(passes[ROW_UPDATE_AFTER] && passes[ROW_DELETE]))
		forget_uniqueness(out);
	for (struct foreign_key *fk = out->foreign_keys; fk < out->foreign_keys + out->foreign_key_count; fk++) {
		if (!passes[fk->on_delete == FOREIGN_CASCADE ? ROW_DELETE : ROW_UPDATE_AFTER])
			fk->on_delete = FOREIGN_NONE;
		if (!passes[ROW_UPDATE_AFTER])
			fk->on_update = FOREIGN_NONE;
	}
	return &b->base;
}

const struct step_ops filter_row_kind_step = {
	.name = "FilterRowKind",
	.options = filter_options,
	.configure = filter_configure,
	.bind = filter_bind,
	.destroy = simple_destroy,
};

static bool check_new_name(const struct simple_binding *b, const char *name, struct error *err)
{
	if (table_find_column(b->derive.out, name) < 0)
		return true;
	node_error(b->step->section, err, "table \"%s\" has a column \"%s\" already", b->derive.in->path, name);
	return error_hint(err, "Give the new column another name.");
}

static const struct option_spec extractor_options[] = {
	{ OPTION("custom_field_name", column, OPTION_STRING), .preset = "row_kind" },
	{ OPTION("transform_type", form, OPTION_ENUM), .choices = (const char *const[]){ "SHORT", "FULL", NULL } },
	{ 0 },
};

static struct step *extractor_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct kinds), extractor_options, section, NULL, err);
}

static bool extractor_apply(struct binding *binding, const struct change *change, struct changes *out,
    struct arena *arena, struct error *err)
{
	bool full = kinds_of(container_of(binding, struct simple_binding, base))->form == FORM_FULL;
	size_t width = change->table->column_count;
	struct kind_row rows[2];
	size_t count = change_rows(change, rows, arena);
	if (change->kind == CHANGE_CASCADE) {
		error_set(err, ERROR_TABLE, "foreign key \"%s\" changed rows of \"%s\" that the log does not list",
		    change->table->foreign_keys[change->foreign_key].name, change->table->path);
		return error_hint(err,
		    "RowKindExtractor needs every row: change the key's action to RESTRICT, or use the sink Csv.");
	}
	if (change->kind == CHANGE_UPDATE && !row_is_whole(rows[count - 1].values, width))
		return row_report_lack(
		    change->table, "a value that an update did not change", "RowKindExtractor", err);
	for (size_t i = 0; i < count; i++) {
		struct value *row = arena_alloc(arena, (width + 1) * sizeof *row);
		const char *kind = (full ? row_kind_names : row_kind_signs)[rows[i].kind];
		for (size_t j = 0; j < width; j++)
			row[j] = rows[i].values[j].state == VALUE_SET ? rows[i].values[j]
			                                              : (struct value){ .state = VALUE_NULL };
		row[width] = value_of(kind, strlen(kind));
		/* The key stays, so a sink that keeps state has the last row of each key. */
		uint8_t flags =
		    (change->flags & CHANGE_COPIED) | (binding->out->identity.count > 0 ? CHANGE_UNSURE : 0);
		VEC_PUSH(out,
		    (struct change){
		        .table = binding->out, .after = row, .time_ms = change->time_ms, .flags = flags });
	}
	return true;
}

static struct binding *extractor_bind(struct step *step, const struct table *in, struct error *err)
{
	struct simple_binding *b = simple_begin(step, in, NULL);
	struct table *out = b->derive.out;
	derive_keep_all(&b->derive);
	bool ok = check_new_name(b, kinds_of(b)->column, err);
	simple_compute(
	    b, kinds_of(b)->column, &(struct type){ .kind = TYPE_TEXT, .length = sizeof "UPDATE_BEFORE" - 1 })
	    ->unrepeatable = true;
	if (simple_end(b, ok, err) == NULL)
		return NULL;
	b->base.apply = extractor_apply;
	out->only_inserts = true;
	out->foreign_key_count = 0;
	forget_uniqueness(out);
	for (size_t i = 0; !in->whole_before && i < in->column_count; i++)
		out->columns[i].not_null &= key_has(&in->identity, i); /* an old row has only its identity */
	return &b->base;
}

const struct step_ops row_kind_extractor_step = {
	.name = "RowKindExtractor",
	.options = extractor_options,
	.configure = extractor_configure,
	.bind = extractor_bind,
	.destroy = simple_destroy,
};

enum metadata {
	META_DATABASE,
	META_TABLE,
	META_PARTITION,
	META_ROW_KIND,
	META_EVENT_TIME,
	META_DELAY,
	META_UNKNOWN
};

static enum metadata metadata_of(const char *key)
{
	static const char *const keys[] = { "Database", "Table", "Partition", "RowKind", "EventTime", "Delay" };
	enum metadata found = META_DATABASE;
	while (found < META_UNKNOWN && strcmp(keys[found], key) != 0)
		found++;
	return found;
}

static const struct option_spec metadata_options[] = {
	{ OPTION("metadata_fields", fields, OPTION_NODE), .required = true },
	{ 0 },
};

static bool metadata_check(struct simple *simple, struct error *err)
{
	const struct node *fields = container_of(simple, struct kinds, simple)->fields;
	if (!simple_check_names(fields, "metadata_fields", err))
		return false;
	for (size_t i = 0; i < fields->count; i++) {
		if (metadata_of(fields->items[i]->key) == META_UNKNOWN) {
			node_error(fields->items[i], err, "there is no metadata \"%s\"", fields->items[i]->key);
			return error_hint(
			    err, "The keys are Database, Table, RowKind, Partition, EventTime and Delay.");
		}
	}
	return true;
}

static struct step *metadata_configure(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return simple_configure(sizeof(struct kinds), metadata_options, section, metadata_check, err);
}

static struct value metadata_value(enum metadata key, const struct table *table, const struct derive_row *row)
{
	int64_t time = row->change->time_ms;
	const char *text = key == META_DATABASE ? table->database : key == META_TABLE ? table->name : NULL;
	if (key == META_ROW_KIND)
		text = row_kind_signs[change_row_kind(row->change, row->before)];
	if (key >= META_EVENT_TIME && time != 0) {
		char *digits = arena_alloc(row->arena, NUMBER_TEXT_SIZE);
		return value_of(digits, print_int(digits, key == META_DELAY ? clock_wall_ms() - time : time));
	}
	return text ? value_of(text, strlen(text)) : (struct value){ .state = VALUE_NULL };
}

static bool metadata_row(void *arg, struct derive_row *row, struct error *err)
{
	const struct simple_binding *b = arg;
	const struct table *in = b->derive.in;
	const struct node *fields = kinds_of(b)->fields;
	for (size_t i = 0; i < fields->count; i++) {
		enum metadata key = metadata_of(fields->items[i]->key);
		if (key >= META_ROW_KIND && row->before && in->identity.count == 0 && in->engine != ENGINE_NONE) {
			error_set(err, ERROR_TABLE,
			    "table \"%s\" has no key, and its old rows cannot be found by their %s", in->path,
			    fields->items[i]->key);
			return error_hint(
			    err, "Give the table a primary key, or put RowKindExtractor before Metadata.");
		}
		row->out[b->writes.items[i]] = metadata_value(key, in, row);
	}
	return true;
}

static struct binding *metadata_bind(struct step *step, const struct table *in, struct error *err)
{
	enum { NAME_LENGTH = 255 }; /* so that it can be part of a key */
	struct simple_binding *b = simple_begin(step, in, metadata_row);
	const struct node *fields = kinds_of(b)->fields;
	bool ok = true;
	derive_keep_all(&b->derive);
	for (size_t i = 0; ok && i < fields->count; i++) {
		enum metadata key = metadata_of(fields->items[i]->key);
		bool number = key >= META_EVENT_TIME;
		ok = check_new_name(b, fields->items[i]->text, err);
		simple_compute(b, fields->items[i]->text,
		    &(struct type){ number ? TYPE_INTEGER : TYPE_TEXT, .length = number ? 64 : NAME_LENGTH })
		    ->unrepeatable = key >= META_ROW_KIND;
		const char *name = key == META_TABLE ? in->name : key == META_DATABASE ? in->database : NULL;
		if (name != NULL)
			b->base.recipe = hash_bytes(name, strlen(name), b->base.recipe);
		b->derive.out->whole_before &=
		    key < META_ROW_KIND; /* an old image has this change's, not the row's */
	}
	return simple_end(b, ok, err);
}

const struct step_ops metadata_step = {
	.name = "Metadata",
	.options = metadata_options,
	.configure = metadata_configure,
	.bind = metadata_bind,
	.destroy = simple_destroy,
};
