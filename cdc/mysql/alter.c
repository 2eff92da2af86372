/*
 * Applies a statement's clauses as the server does. All that drop, change or rename name things as they were
 * before the statement, so two columns can trade names; all that add name them as they are after it.
 */
#include "cdc/mysql/field.h"

#include <strings.h>

#define EACH_CLAUSE(clause, alter) \
	for (const struct clause *(clause) = (alter)->statement->clauses.items; \
	     (clause) && (clause) < (alter)->statement->clauses.items + (alter)->statement->clauses.count; \
	     (clause)++)
#define REMOVE_AT(vec, at) \
	memmove((vec)->items + (at), (vec)->items + (at) + 1, (--(vec)->count - (at)) * sizeof *(vec)->items)

struct alter {
	struct definition *now;
	struct definition before; /* with its own list of fields */
	const struct statement *statement;
	const struct ddl_session *session;
	struct arena *arena;
	const char *fault;
};

static void fault(struct alter *alter, const char *what, const char *name)
{
	if (alter->fault == NULL)
		alter->fault = name ? arena_printf(alter->arena, "%s \"%s\"", what, name) : what;
}

static bool is_create(const struct alter *alter)
{
	return alter->statement->kind == STATEMENT_CREATE;
}

static struct field *field_by_id(const struct definition *definition, uint32_t id)
{
	for (size_t i = 0; i < definition->fields.count; i++)
		if (definition->fields.items[i].column.id == id)
			return &definition->fields.items[i];
	return NULL;
}

/* What has become of the column that had this name; NULL if it is gone. */
static struct field *successor(const struct alter *alter, const char *old_name)
{
	const struct field *old = definition_field(&alter->before, old_name);
	return old ? field_by_id(alter->now, old->column.id) : NULL;
}

static void set_options(struct alter *alter, const char *database_collation)
{
	static const char *const without_rows[] = { "blackhole", "federated", "mrg_myisam", "merge", "connect",
		"spider" };
	const struct statement *statement = alter->statement;
	struct definition *now = alter->now;
	bool inherits = is_create(alter) || (statement->charset && strcasecmp(statement->charset, "DEFAULT") == 0);
	const struct collation *collation = field_collation(alter->session, statement->charset,
	    statement->collation, inherits ? database_collation : now->collation);
	now->collation = collation ? collation->name : NULL;
	if (statement->engine != NULL || is_create(alter))
		now->storage = ddl_lower_case(alter->arena, statement->engine ? statement->engine : "innodb");
	for (size_t i = 0; i < COUNT(without_rows); i++)
		if (strcmp(now->storage, without_rows[i]) == 0)
			fault(alter, "the log does not tell the rows of a table with the engine", now->storage);
	if (statement->comment != NULL)
		now->comment = statement->comment[0] ? statement->comment : NULL;
	if (statement->versioning != VERSIONING_KEPT)
		now->versioned = statement->versioning == VERSIONING_ON;
}

static bool make_field(struct alter *alter, struct field *field, const struct column_spec *spec, uint32_t id)
{
	bool ok = field_make(field, spec, alter->now->collation, alter->session, alter->arena);
	field->column.id = id;
	if (!ok)
		fault(alter, "the character set is not known for the column", spec->name);
	return ok;
}

static void change_old_column(struct alter *alter, const struct clause *clause)
{
	struct field *field = successor(alter, clause->name);
	if (field == NULL) {
		if (!clause->lenient && clause->kind != CLAUSE_SET_DEFAULT)
			fault(alter, "the statement names an unknown column", clause->name);
	} else if (clause->kind == CLAUSE_DROP_COLUMN) {
		REMOVE_AT(&alter->now->fields, (size_t)(field - alter->now->fields.items));
	} else if (clause->kind == CLAUSE_CHANGE_COLUMN) {
		make_field(alter, field, &clause->column, field->column.id);
	} else if (clause->kind == CLAUSE_RENAME_COLUMN) {
		field->column.name = clause->column.name;
	} else {
		field_set_default(field, clause->column.preset, alter->session, alter->arena);
	}
}

static void move_field(struct alter *alter, struct field *field, const struct column_spec *spec)
{
	struct field moved = *field, *items = alter->now->fields.items;
	if (!spec->first && spec->after == NULL)
		return;
	REMOVE_AT(&alter->now->fields, (size_t)(field - items));
	const struct field *after = definition_field(alter->now, spec->after);
	if (spec->after != NULL && after == NULL)
		fault(alter, "the statement names an unknown column", spec->after);
	size_t at = after ? (size_t)(after - items) + 1 : 0;
	memmove(items + at + 1, items + at, (alter->now->fields.count++ - at) * sizeof moved);
	items[at] = moved;
}

/* Works out what the rows that are there get in a new column. */
static void set_fill(struct alter *alter, struct field *field, const struct column_spec *spec)
{
	struct value *fill = &field->column.fill;
	if (spec->preset.kind > LITERAL_NULL
	        ? !field_value_of(field, spec->preset, alter->session, fill, alter->arena)
	        : !field_default_value(field, fill, alter->arena))
		fault(alter, "the log does not tell what the rows hold in the new column", spec->name);
}

static void add_column(struct alter *alter, const struct clause *clause)
{
	struct field field;
	if (clause->lenient &&
	    (definition_field(&alter->before, clause->name) || definition_field(alter->now, clause->name))) {
		if (definition_field(alter->now, clause->name) == NULL)
			fault(alter, "the statement both drops and may add the column", clause->name);
		return;
	}
	if (!is_create(alter) && definition_field(alter->now, clause->name) != NULL)
		fault(alter, "the table already has the column", clause->name);
	if (!make_field(alter, &field, &clause->column, ++alter->now->last_id))
		return;
	if (!is_create(alter))
		set_fill(alter, &field, &clause->column);
	ARENA_PUSH(alter->arena, &alter->now->fields, field);
	move_field(alter, &alter->now->fields.items[alter->now->fields.count - 1], &clause->column);
}

static void change_columns(struct alter *alter)
{
	EACH_CLAUSE(clause, alter)
	if (clause->kind > CLAUSE_ADD_COLUMN && clause->kind <= CLAUSE_DROP_COLUMN && alter->fault == NULL)
		change_old_column(alter, clause);
	EACH_CLAUSE(clause, alter)
	{
		struct field *field = clause->kind == CLAUSE_CHANGE_COLUMN ? successor(alter, clause->name) : NULL;
		if (alter->fault != NULL)
			return;
		if (field != NULL)
			move_field(alter, field, &clause->column);
		else if (clause->kind == CLAUSE_ADD_COLUMN)
			add_column(alter, clause);
		else if (clause->kind == CLAUSE_SET_DEFAULT && !clause->lenient &&
		    successor(alter, clause->name) == NULL)
			fault(alter, "the statement sets a default for the new column", clause->name);
		else if (clause->kind == CLAUSE_CHECK_JSON && is_create(alter) &&
		    (field = definition_field(alter->now, clause->name)) != NULL &&
		    field->base == base_type_named("longtext"))
			field->column.type.kind = TYPE_JSON;
	}
}

static void convert_columns(struct alter *alter)
{
	const struct collation *to = server_collation(alter->session->server, alter->now->collation);
	if (to == NULL)
		fault(alter, "the new character set is not known", NULL);
	VEC_FOREACH (field, &alter->now->fields)
		if (to != NULL)
			field_convert(field, to, alter->session->server);
}

static struct index_spec *find_index(const struct definition *definition, const char *name)
{
	for (size_t i = 0; i < definition->indexes.count; i++)
		if (ddl_same_name(definition->indexes.items[i].name, name))
			return &definition->indexes.items[i];
	return NULL;
}

static struct reference *find_reference(const struct definition *definition, const char *name)
{
	for (size_t i = 0; i < definition->references.count; i++)
		if (ddl_same_name(definition->references.items[i].name, name))
			return &definition->references.items[i];
	return NULL;
}

/* The server may have chosen another name than we did. That matters only if the key could be one that binds. */
static void miss_key(struct alter *alter, const struct clause *clause)
{
	bool binds = false;
	VEC_FOREACH (index, &alter->now->indexes)
		binds |= index->kind == INDEX_UNIQUE && clause->kind == CLAUSE_DROP_INDEX;
	VEC_FOREACH (reference, &alter->now->references)
		binds |= reference_acts(reference) && clause->kind == CLAUSE_DROP_REFERENCE;
	if (binds && !clause->lenient)
		fault(alter, "the statement drops an unknown key", clause->name);
}

static void drop_key(struct alter *alter, const struct clause *clause)
{
	struct definition *now = alter->now;
	struct reference *reference = clause->kind != CLAUSE_DROP_INDEX ? find_reference(now, clause->name) : NULL;
	struct index_spec *index = clause->kind != CLAUSE_DROP_REFERENCE ? find_index(now, clause->name) : NULL;
	if (reference != NULL)
		REMOVE_AT(&now->references, (size_t)(reference - now->references.items));
	else if (index != NULL &&
	    (clause->kind == CLAUSE_DROP_INDEX || index->kind == INDEX_UNIQUE || index->kind == INDEX_PRIMARY))
		REMOVE_AT(&now->indexes, (size_t)(index - now->indexes.items));
	else
		miss_key(alter, clause);
}

/* A prefix that takes in the whole column is none. */
static void fit_part(struct index_part *part, const struct field *field)
{
	uint32_t length = field->column.type.length;
	part->column = field->column.name;
	if (field->base->size == 0 ? part->prefix >= length : field->base->logged != LOGGED_BLOB)
		part->prefix = 0;
}

static bool mentions_changed_name(const struct alter *alter, const char *expression)
{
	VEC_FOREACH (old, &alter->before.fields) {
		const struct field *field = field_by_id(alter->now, old->column.id);
		if ((field == NULL || strcmp(field->column.name, old->column.name) != 0) &&
		    expression_mentions(expression, old->column.name, alter->session->server))
			return true;
	}
	return false;
}

static void carry_index(struct alter *alter, struct index_spec *index)
{
	EACH_CLAUSE(clause, alter)
	{
		if (clause->kind == CLAUSE_RENAME_INDEX && ddl_same_name(clause->name, index->name)) {
			index->name = clause->column.name;
			break;
		}
	}
	for (size_t i = index->parts.count; i-- > 0;) {
		struct index_part *part = &index->parts.items[i];
		const struct field *field = successor(alter, part->column);
		if (field != NULL)
			fit_part(part, field);
		else if (part->column != NULL || mentions_changed_name(alter, part->expression))
			REMOVE_AT(&index->parts, i);
	}
}

/* Old keys follow their columns. */
static void carry_keys(struct alter *alter)
{
	struct definition *now = alter->now;
	for (size_t i = now->indexes.count; i-- > 0;) {
		carry_index(alter, &now->indexes.items[i]);
		if (now->indexes.items[i].parts.count == 0)
			REMOVE_AT(&now->indexes, i);
	}
	VEC_FOREACH (reference, &now->references) {
		VEC_FOREACH (name, &reference->columns) {
			const struct field *field = successor(alter, *name);
			if (field == NULL)
				fault(alter, "the statement drops a column of the foreign key", reference->name);
			else
				*name = field->column.name;
		}
	}
}

static bool serves(const struct index_spec *index, const struct index_spec *needed)
{
	for (size_t i = 0; i < needed->parts.count; i++)
		if (i >= index->parts.count || index->parts.items[i].column == NULL ||
		    index->parts.items[i].prefix > 0 || needed->parts.items[i].column == NULL ||
		    !ddl_same_name(index->parts.items[i].column, needed->parts.items[i].column))
			return false;
	return index->kind <= INDEX_PRIMARY;
}

static const char *name_for_index(struct alter *alter, const struct index_spec *index)
{
	const char *first = index->parts.count > 0 && index->parts.items[0].column ? index->parts.items[0].column
	                                                                           : "functional_index";
	const char *name = first;
	for (int number = 2; find_index(alter->now, name) != NULL || ddl_same_name(name, "PRIMARY"); number++)
		name = arena_printf(alter->arena, "%s_%d", first, number);
	return name;
}

static void add_index(struct alter *alter, struct index_spec index, bool lenient)
{
	struct definition *now = alter->now;
	index.name = index.kind == INDEX_PRIMARY ? "PRIMARY" : index.name;
	if (lenient && index.parts.count > 0 && (index.name || index.parts.items[0].column) &&
	    find_index(now, index.name ? index.name : index.parts.items[0].column) != NULL)
		return;
	index.parts.items =
	    arena_copy(alter->arena, index.parts.items, index.parts.capacity * sizeof *index.parts.items);
	VEC_FOREACH (part, &index.parts) {
		struct field *field = definition_field(now, part->column);
		if (field != NULL)
			fit_part(part, field);
		else if (part->column != NULL)
			fault(alter, "a key names an unknown column", part->column);
	}
	for (size_t i = now->indexes.count; i-- > 0;) {
		struct index_spec *old = &now->indexes.items[i];
		if (index.implicit && serves(old, &index))
			return;
		/* A name in use shows that the server has dropped an index that it made for a foreign key. */
		if ((old->implicit && serves(&index, old)) || (index.name && ddl_same_name(old->name, index.name)))
			REMOVE_AT(&now->indexes, i);
	}
	index.name = index.name ? index.name : name_for_index(alter, &index);
	ARENA_PUSH(alter->arena, &now->indexes, index);
}

static const char *name_for_reference(struct alter *alter)
{
	const char *prefix = arena_printf(alter->arena, "%s_ibfk_", alter->now->name.name);
	unsigned long highest = 0;
	VEC_FOREACH (reference, &alter->now->references)
		if (strncmp(reference->name, prefix, strlen(prefix)) == 0)
			highest = MAX(highest, strtoul(reference->name + strlen(prefix), NULL, 10));
	VEC_FOREACH (reference, &alter->before.references)
		if (strncmp(reference->name, prefix, strlen(prefix)) == 0)
			highest = MAX(highest, strtoul(reference->name + strlen(prefix), NULL, 10));
	return arena_printf(alter->arena, "%s%lu", prefix, highest + 1);
}

static void add_reference(struct alter *alter, const struct clause *clause)
{
	struct reference reference = clause->reference;
	struct index_spec index = clause->index;
	if (clause->lenient && reference.name != NULL && find_reference(alter->now, reference.name) != NULL)
		return;
	index.implicit = true;
	add_index(alter, index, false);
	if (strcmp(alter->now->storage, "innodb") != 0)
		return;
	if (reference_acts(&reference) && reference.columns.count != reference.parent_columns.count)
		fault(alter, "a foreign key does not name the columns of its parent", reference.parent.name);
	reference.name = reference.name ? reference.name : name_for_reference(alter);
	ARENA_PUSH(alter->arena, &alter->now->references, reference);
}

static void change_keys(struct alter *alter)
{
	EACH_CLAUSE(clause, alter)
	if (clause->kind == CLAUSE_DROP_INDEX || clause->kind == CLAUSE_DROP_REFERENCE ||
	    clause->kind == CLAUSE_DROP_CONSTRAINT)
		drop_key(alter, clause);
	carry_keys(alter);
	EACH_CLAUSE(clause, alter)
	{
		if (alter->now->indexes.count + alter->now->references.count > DDL_MAX_KEYS)
			fault(alter, "the table has too many keys", NULL);
		else if (clause->kind == CLAUSE_ADD_INDEX)
			add_index(alter, clause->index, clause->lenient);
		else if (clause->kind == CLAUSE_ADD_REFERENCE)
			add_reference(alter, clause);
		if (alter->statement->ignore && clause->kind == CLAUSE_ADD_INDEX &&
		    clause->index.kind != INDEX_PLAIN)
			fault(alter, "ALTER IGNORE drops rows without logging them", NULL);
	}
}

static void require_primary_key_values(struct alter *alter)
{
	const struct index_spec *primary = find_index(alter->now, "PRIMARY");
	for (size_t i = 0; primary != NULL && i < primary->parts.count; i++) {
		struct field *field = definition_field(alter->now, primary->parts.items[i].column);
		if (field == NULL || field->column.not_null)
			continue;
		field->column.not_null = true;
		if (!is_create(alter) && field->column.id > alter->before.last_id &&
		    field->column.fill.state != VALUE_SET)
			set_fill(alter, field, &(struct column_spec){ .name = field->column.name });
	}
}

/* A mirror finds rows by the text of some columns, and others may be computed from a column's text. */
static bool spelling_matters(const struct alter *alter, const struct field *field)
{
	const struct index_spec *primary = find_index(alter->now, "PRIMARY");
	bool matters = primary == NULL;
	for (size_t i = 0; primary != NULL && i < primary->parts.count; i++)
		matters |= text_equal(primary->parts.items[i].column, field->column.name);
	VEC_FOREACH (other, &alter->now->fields)
		matters |= other->expression &&
		    expression_mentions(other->expression, field->column.name, alter->session->server);
	return matters;
}

static void check_values_stay(struct alter *alter)
{
	bool strict = (alter->session->sql_mode & MODE_STRICT) && !alter->statement->ignore;
	VEC_FOREACH (old, &alter->before.fields) {
		const struct field *field = field_by_id(alter->now, old->column.id);
		if (field == NULL)
			continue;
		enum retype retype = field_retype(old, field, alter->session);
		if (retype == RETYPE_CHANGES || (retype == RETYPE_RESPELLS && spelling_matters(alter, field)))
			fault(alter, "the server may have converted the values of the column", field->column.name);
		/* A strict session would have failed on a NULL, but for a TIMESTAMP's, which becomes the time. */
		if (field->column.not_null && !old->column.not_null &&
		    (!strict || field->base->kind == TYPE_INSTANT))
			fault(alter, "the server may have replaced NULLs in the column", field->column.name);
	}
}

const char *definition_apply(struct definition *definition, const struct statement *statement,
    const struct ddl_session *session, const char *database_collation, struct arena *arena)
{
	struct alter alter = { definition, *definition, statement, session, arena, statement->unclear };
	alter.before.fields.items =
	    arena_copy(arena, definition->fields.items, definition->fields.count * sizeof(struct field));
	alter.before.references.items = arena_copy(
	    arena, definition->references.items, definition->references.count * sizeof(struct reference));
	set_options(&alter, database_collation);
	change_columns(&alter);
	if (alter.fault == NULL && statement->converts)
		convert_columns(&alter);
	if (alter.fault == NULL)
		change_keys(&alter);
	if (alter.fault == NULL)
		require_primary_key_values(&alter);
	if (alter.fault == NULL)
		check_values_stay(&alter);
	if (definition->fields.count == 0 || definition->fields.count > DDL_MAX_CLAUSES)
		fault(&alter, "the table has no columns, or too many", NULL);
	return alter.fault;
}
