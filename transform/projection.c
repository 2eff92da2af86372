#include "transform/projection_private.h"

#include "cdc/row_kind.h"

bool projector_blame(const struct projector *p, const char *column, struct error *err)
{
	if (column != NULL)
		error_prefix(err, "cannot compute column \"%s\"", column);
	else
		error_prefix(err, "cannot evaluate the filter");
	if (p->program.row == NULL) /* the agent names the table of a row */
		error_prefix(err, "table \"%s\"", p->derive.in->path);
	node_blame(column ? p->projection->items_at : p->projection->filter_at, err);
	return false;
}

static void note_output(struct projector *p, struct expr *expr, const struct select_item *item)
{
	if (p->derive.last == p->outputs.count)
		VEC_PUSH(&p->outputs, (struct output){ 0 });
	p->outputs.items[p->derive.last] = (struct output){ expr, item };
}

static void declare_reads(struct projector *p, const struct expr *expr, void (*declare)(struct derive *, size_t))
{
	size_t count = p->derive.in->column_count;
	bool *reads = xcalloc(count + 1, sizeof *reads);
	expr_mark_reads(expr, reads);
	for (size_t i = 0; i < count; i++)
		if (reads[i])
			declare(&p->derive, i);
	free(reads);
}

/* Someone who names another item's result should hear why that fails. */
static void explain_unknown(const struct projector *p, const struct select_item *item, struct error *err)
{
	const struct select *select = &p->projection->select;
	for (const struct select_item *other = select->items; other < select->items + select->count; other++)
		if (other != item && other->aliased && text_equal(other->name, p->program.unknown)) {
			error_detail(err,
			    "\"%s\" is itself computed here, and an expression sees only the source's columns.",
			    other->name);
			error_hint(err, "Repeat its expression in place of its name.");
		}
}

static bool add_computed(struct projector *p, const struct select_item *item, struct error *err)
{
	struct expr *expr = expr_compile(&p->program, item->value, err);
	if (expr == NULL) {
		explain_unknown(p, item, err);
		return projector_blame(p, item->name, err);
	}
	if (item->exploded && expr->type.kind != TYPE_ARRAY) {
		error_set(err, ERROR_JOB, "EXPLODE takes an array");
		return projector_blame(p, item->name, err);
	}
	const struct type *type = item->exploded ? &expr->type.members[0] : &expr->type;
	struct column *column = derive_compute(&p->derive, item->name, type);
	column->not_null = expr->declared_not_null;
	column->unrepeatable = expr->traits != 0;
	declare_reads(p, expr, derive_reads);
	note_output(p, expr, item);
	p->explodes = p->explodes || item->exploded;
	return true;
}

/* Where a column is given twice, the one under its own name is the column, and the other a copy. */
static bool is_copy(const struct projector *p, size_t column, const char *name)
{
	const struct select *select = &p->projection->select;
	const char *own = p->derive.in->columns[column].name;
	bool kept = false;
	for (const struct select_item *item = select->items; item < select->items + select->count; item++)
		if (item->value == NULL || strcmp(item->name, own) == 0)
			kept = item->value == NULL || expr_plain_column(&p->program, item->value) == (int)column;
	return kept && strcmp(own, name) != 0;
}

static bool add_item(struct projector *p, const struct select_item *item, struct error *err)
{
	if (item->value == NULL) {
		for (size_t i = 0; i < p->derive.in->column_count; i++) {
			derive_keep(&p->derive, i, NULL);
			note_output(p, NULL, NULL);
		}
		return true;
	}
	int column = item->exploded ? -1 : expr_plain_column(&p->program, item->value);
	if (column < 0)
		return add_computed(p, item, err);
	(is_copy(p, (size_t)column, item->name) ? derive_copy : derive_keep)(
	    &p->derive, (size_t)column, item->name);
	note_output(p, NULL, item);
	return true;
}

static bool add_filter(struct projector *p, struct error *err)
{
	const struct select *select = &p->projection->select;
	if (select->filter == NULL)
		return true;
	p->program.outputs = p->projection->dialect == FLINK ? select : NULL;
	if ((p->filter = expr_compile_condition(&p->program, select->filter, err)) == NULL)
		return projector_blame(p, NULL, err);
	p->derive.filters = true;
	declare_reads(p, p->filter, derive_filter_reads);
	return true;
}

static void set_key(struct projector *p, struct key key)
{
	struct table *out = p->derive.out;
	bool same = key.count == out->primary_key.count;
	for (size_t i = 0; i < key.count; i++) {
		out->columns[key.columns[i]].not_null = true;
		same = same && key.columns[i] == out->primary_key.columns[i];
	}
	for (size_t i = 0; !same && i < out->column_count; i++)
		out->columns[i].counts = false;
	out->primary_key = out->identity = key;
	p->derive.rekeyed = p->derive.rekeyed || !same || key.count == 0;
}

static bool choose_key(struct projector *p, struct error *err)
{
	const struct table *in = p->derive.in;
	struct table *out = p->derive.out;
	struct names names = p->projection->primary_keys;
	bool inherits = names.count == 0;
	if (p->explodes) {
		set_key(p, (struct key){ 0 });
		derive_drop_uniqueness(out);
	}
	if (p->projection->dialect == ZETA || (inherits && out->primary_key.count == in->primary_key.count))
		return true;
	names = inherits ? key_names(in, &in->primary_key, &p->program.memory) : names;
	struct key key = { ARENA_NEW(&out->arena, uint16_t, names.count), 0 };
	for (size_t i = 0; i < names.count; i++) {
		int column = table_find_column(out, names.items[i]);
		if (column < 0) {
			error_set(err, ERROR_JOB, "the projection of table \"%s\" leaves out its key column \"%s\"",
			    in->path, names.items[i]);
			node_blame(p->projection->keys_at, err);
			return error_hint(
			    err, "Add it to the projection, or name other output columns in primary-keys.");
		}
		if (!key_has(&key, (size_t)column))
			key.columns[key.count++] = (uint16_t)column;
	}
	set_key(p, key);
	return true;
}

static bool within_identity(const struct table *in, const struct reads *reads)
{
	for (size_t i = 0; i < reads->count; i++)
		if (!key_has(&in->identity, reads->columns[i]))
			return false;
	return true;
}

/* Looks at the columns by which the output's rows are found. Returns whether the input's identity decides them. */
static bool study_identity(struct projector *p)
{
	const struct table *in = p->derive.in, *out = p->derive.out;
	bool bag = out->identity.count == 0, decided = true;
	size_t kept = 0;
	unsigned traits = 0;
	for (size_t i = 0; i < out->column_count; i++) {
		const struct derived_column *column = &p->derive.columns.items[i];
		const struct expr *expr = p->outputs.items[i].expr;
		if (!bag && !key_has(&out->identity, i))
			continue;
		bool in_identity = expr == NULL && key_has(&in->identity, (size_t)column->from);
		kept += in_identity && out->columns[i].id == in->columns[column->from].id;
		decided = decided && (expr ? within_identity(in, &column->reads) : in_identity);
		traits |= expr ? expr->traits : 0;
		/* A key that holds the kind of change makes a log on purpose. Made-up rows have no target to keep
		 * equal. */
		if (expr && in->engine != ENGINE_NONE && (expr->traits & (bag ? ~0U : EXPR_VOLATILE)))
			p->unstable = out->columns[i].name;
	}
	p->key_is_sure = bag || (kept > 0 && kept == in->identity.count && traits == 0);
	return decided;
}

static bool check_log(struct projector *p, struct error *err)
{
	const struct table *in = p->derive.in;
	bool decided = study_identity(p);
	bool needs_verdict =
	    (p->projection->soft_delete || !p->key_is_sure) && !within_identity(in, &p->derive.filter);
	if (in->whole_before || in->only_inserts || in->engine == ENGINE_NONE ||
	    !p->projection->settings->streaming || (decided && !needs_verdict))
		return true;
	return row_report_lack(in, "the old values of a row", "this transform", err);
}

void cascade_chains_free(struct cascade_chains *chains)
{
	map_free(&chains->parents, NULL);
	map_free(&chains->hiding, NULL);
}

static bool refuse_cascade(const char *path, const char *why, struct error *err)
{
	error_set(
	    err, ERROR_TABLE, "foreign keys change rows of \"%s\" without a word in the log, and %s", path, why);
	return error_hint(err, "Leave that table out of the rule, or change the action of the keys to RESTRICT.");
}

bool cascade_chains_add(struct cascade_chains *chains, const struct table *table, bool filtered, struct error *err)
{
	const char *broken = NULL;
	map_remove(&chains->hiding, table->path);
	for (size_t i = 0; i < table->foreign_key_count; i++) {
		const struct foreign_key *fk = &table->foreign_keys[i];
		if (fk->on_delete == FOREIGN_NONE && fk->on_update == FOREIGN_NONE)
			continue;
		map_put(&chains->parents, fk->parent, chains);
		if (filtered)
			map_put(&chains->hiding, table->path, chains);
		broken = map_get(&chains->hiding, fk->parent) ? fk->parent : broken;
	}
	if (map_get(&chains->hiding, table->path) && map_get(&chains->parents, table->path))
		broken = table->path;
	return broken == NULL ||
	    refuse_cascade(broken, "a filter hides those whose children they go on to change", err);
}

static bool check_cascades(const struct projector *p, struct cascade_chains *chains, struct error *err)
{
	const struct table *in = p->derive.in;
	for (size_t i = 0; p->projection->soft_delete && i < in->foreign_key_count; i++)
		if (in->foreign_keys[i].on_delete == FOREIGN_CASCADE)
			return refuse_cascade(in->path, "SOFT_DELETE cannot keep them", err);
	return cascade_chains_add(chains, in, p->filter != NULL || p->explodes, err);
}

static uint64_t recipe_of(const struct projector *p)
{
	uint64_t recipe = (uintptr_t)p->projection; /* another name may match another rule */
	VEC_FOREACH (output, &p->outputs)
		if (output->expr != NULL)
			recipe = expr_hash(output->expr, recipe);
	return p->filter ? expr_hash(p->filter, recipe) : recipe;
}

static void destroy(struct binding *binding)
{
	struct projector *p = container_of(binding, struct projector, binding);
	derive_free(&p->derive);
	program_free(&p->program);
	VEC_FREE(&p->outputs);
	free(p);
}

struct binding *projection_bind(
    const struct projection *projection, const struct table *in, struct cascade_chains *chains, struct error *err)
{
	struct projector *p = NEW(struct projector);
	p->projection = projection;
	p->program = (struct program){ .dialect = projection->dialect,
		.settings = projection->settings,
		.table = in,
		.zone = projection->zone };
	derive_begin(&p->derive, in);
	p->binding = (struct binding){ .out = p->derive.out, .apply = projector_apply, .destroy = destroy };
	bool ok = true;
	for (size_t i = 0; ok && i < projection->select.count; i++)
		ok = add_item(p, &projection->select.items[i], err);
	if (ok && add_filter(p, err) && derive_end(&p->derive, err) && choose_key(p, err) && check_log(p, err) &&
	    check_cascades(p, chains, err)) {
		if (projection->soft_delete)
			derive_drop_uniqueness(p->derive.out);
		p->binding.recipe = recipe_of(p);
		p->binding.hides_rows = p->filter != NULL || p->explodes;
		p->binding.keeps_deleted = projection->soft_delete;
		return &p->binding;
	}
	table_unref(p->derive.out);
	destroy(&p->binding);
	return NULL;
}
