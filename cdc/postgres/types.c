#include "cdc/postgres/types.h"

#include "lib/json.h"

enum { TYPMOD_OFFSET = 4, DEFAULT_FRACTION = 6, MAX_NESTING = 32 };

enum { T_OID, T_CLASS, T_NAME, T_FULL_NAME, T_SCHEMA, T_TYPMOD, T_PARTS, T_DEFINITION, T_EXTENSION, T_LABELS };

#define PARTS \
	"array_remove(ARRAY[t.typbasetype, t.typelem]" \
	" || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0)" \
	" || ARRAY(SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid)" \
	" || ARRAY(SELECT rngtypid FROM pg_range WHERE rngmultitypid = t.oid), 0)"

/* A domain is made without its constraints, which the source's older rows need not satisfy. */
#define TYPES_QUERY \
	"WITH RECURSIVE used (oid) AS (SELECT unnest(%s) UNION SELECT unnest(" PARTS ")" \
	" FROM used JOIN pg_type t USING (oid))" \
	"SELECT t.oid, CASE WHEN t.typinput = 'array_in'::regproc AND t.typdelim = ',' THEN 'a'" \
	" ELSE t.typtype::text END," \
	" t.typname, format_type(t.oid, NULL), t.typnamespace::regnamespace, t.typtypmod, " PARTS "," \
	" CASE t.typtype WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod)" \
	"  WHEN 'c' THEN (SELECT format('(%%s)', string_agg(format('%%I %%s', attname," \
	"   format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)) FROM pg_attribute" \
	"   WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped)" \
	"  WHEN 'r' THEN (SELECT format('RANGE (subtype = %%s, multirange_type_name = %%s)'," \
	"   format_type(rngsubtype, NULL), format_type(rngmultitypid, NULL)) FROM pg_range" \
	"   WHERE rngtypid = t.oid) END," \
	" (SELECT quote_ident(e.extname) FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid" \
	"  WHERE d.classid = 'pg_type'::regclass AND d.objid = t.oid AND d.deptype = 'e')," \
	" CASE WHEN t.typtype = 'e' THEN (SELECT json_object_agg(oid, enumlabel ORDER BY enumsortorder)" \
	"   FROM pg_enum WHERE enumtypid = t.oid)::text" \
	"  WHEN t.typtype = 'c' THEN (SELECT json_object_agg(attnum, atttypid ORDER BY attnum)" \
	"   FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped)::text END" \
	" FROM used JOIN pg_type t USING (oid) ORDER BY 1"

struct pg_type {
	uint32_t oid;
	char class; /* pg_type.typtype, or 'a' for an array */
	size_t row;
	const struct node *labels; /* of an enum, by OID; or a composite's attributes */
	unsigned visit;
};

struct pg_types {
	struct pg_type *items;
	size_t count;
	struct sql_rows rows;
	unsigned visit;
};

static const struct builtin {
	uint32_t oid;
	struct type type;
} builtins[] = {
	{ 16, { .kind = TYPE_BOOLEAN } },
	{ 17, { .kind = TYPE_BYTES } },
	{ 19, { .kind = TYPE_TEXT } }, /* name */
	{ 20, { .kind = TYPE_INTEGER, .length = 64 } },
	{ 21, { .kind = TYPE_INTEGER, .length = 16 } },
	{ 23, { .kind = TYPE_INTEGER, .length = 32 } },
	{ 25, { .kind = TYPE_TEXT } },
	{ 26, { .kind = TYPE_INTEGER, .length = 32, .is_unsigned = true } }, /* oid */
	{ 114, { .kind = TYPE_JSON } },
	{ 700, { .kind = TYPE_FLOAT } },
	{ 701, { .kind = TYPE_DOUBLE } },
	{ 1042, { .kind = TYPE_TEXT, .fixed = true } },
	{ 1043, { .kind = TYPE_TEXT } },
	{ 1082, { .kind = TYPE_DATE } },
	{ 1083, { .kind = TYPE_TIME, .scale = DEFAULT_FRACTION } },
	{ 1114, { .kind = TYPE_TIMESTAMP, .scale = DEFAULT_FRACTION } },
	{ 1184, { .kind = TYPE_INSTANT, .scale = DEFAULT_FRACTION } },
	{ 1186, { .kind = TYPE_INTERVAL } },
	{ 1266, { .kind = TYPE_TIME_ZONE, .scale = DEFAULT_FRACTION } },
	{ 1560, { .kind = TYPE_BIT, .fixed = true } },
	{ 1562, { .kind = TYPE_BIT } },
	{ 1700, { .kind = TYPE_DECIMAL } },
	{ 2950, { .kind = TYPE_UUID } },
	{ 3802, { .kind = TYPE_JSON } },
};

struct pg_types *pg_types_load(struct sql *sql, const struct oids *oids, struct arena *arena, struct error *err)
{
	struct pg_types *types = ARENA_NEW(arena, struct pg_types, 1);
	const struct sql_rows *rows = &types->rows;
	if (!sql_queryf(sql, &types->rows, arena, err, TYPES_QUERY, oids_literal(arena, oids)))
		return NULL;
	types->items = ARENA_NEW(arena, struct pg_type, rows->count);
	for (size_t i = 0; i < rows->count; i++) {
		const char *text = sql_cell(rows, i, T_LABELS);
		const struct node *labels = json_parse(arena, slice_of(text ? text : "{}"), NULL, err);
		if (labels == NULL)
			return NULL;
		types->items[types->count++] =
		    (struct pg_type){ cell_oid(rows, i, T_OID), sql_cell(rows, i, T_CLASS)[0], i, labels, 0 };
	}
	return types;
}

static const char *fact(const struct pg_types *types, const struct pg_type *type, size_t column)
{
	return sql_cell(&types->rows, type->row, column);
}

/* The scale is 11 bits with a sign, and may exceed the precision. */
static void size_decimal(struct type *type, int32_t bits)
{
	int32_t precision = bits >> 16, scale = ((bits & 0x7ff) ^ 1024) - 1024;
	type->length = (uint32_t)(scale < 0 ? precision - scale : MAX(precision, scale));
	type->scale = MAX(scale, 0);
}

static struct type builtin_type(uint32_t oid, int32_t typmod)
{
	const struct builtin *found = bsearch(&oid, builtins, COUNT(builtins), sizeof *builtins, oid_compare);
	struct type type = found ? found->type : (struct type){ .kind = TYPE_OTHER };
	if (typmod < 0)
		type.fixed = false;
	else if (type.kind == TYPE_TEXT)
		type.length = (uint32_t)(typmod - TYPMOD_OFFSET);
	else if (type.kind == TYPE_BIT)
		type.length = (uint32_t)typmod;
	else if (type.kind == TYPE_DECIMAL)
		size_decimal(&type, typmod - TYPMOD_OFFSET);
	else if (type.scale > 0)
		type.scale = typmod;
	return type;
}

static struct type map_type(const struct pg_types *types, uint32_t *oid, int32_t typmod, struct arena *arena)
{
	const struct pg_type *found = FIND_OID(types, *oid);
	if (found == NULL)
		return builtin_type(*oid, typmod);
	const char *parts = fact(types, found, T_PARTS);
	if (found->class == 'd' && numbers_next(&parts, oid))
		return map_type(types, oid, (int32_t)cell_int(&types->rows, found->row, T_TYPMOD), arena);
	if (found->class == 'a' && numbers_next(&parts, oid)) {
		struct type element = map_type(types, oid, typmod, arena);
		return (struct type){ .kind = TYPE_PG_ARRAY,
			.member_count = 1,
			.members = arena_copy(arena, &element, sizeof element) };
	}
	if (found->class == 'e') {
		struct type type = { .kind = TYPE_ENUM,
			.labels = ARENA_NEW(arena, const char *, found->labels->count) };
		for (; type.label_count < found->labels->count; type.label_count++)
			type.labels[type.label_count] =
			    arena_strdup(arena, found->labels->items[type.label_count]->text);
		return type;
	}
	if (fact(types, found, T_EXTENSION) != NULL && strcmp(fact(types, found, T_NAME), "citext") == 0)
		return (struct type){ .kind = TYPE_TEXT };
	return builtin_type(*oid, typmod);
}

struct recipe {
	struct pg_types *types;
	struct buf setup, wording;
	struct arena scratch;
};

static const char *literal(struct recipe *recipe, const char *text)
{
	return sql_literal(&recipe->scratch, ENGINE_POSTGRES, text);
}

/* Several sessions may run a statement at once, and the loser of the race must not fail. */
static void add_repeatable(struct recipe *recipe, const char *statements)
{
	buf_printf(&recipe->setup, "DO %s;\n",
	    literal(recipe,
	        arena_printf(&recipe->scratch,
	            "BEGIN %s; EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL; END", statements)));
}

static void add_word(struct recipe *recipe, const char *key, const char *text)
{
	buf_printf(
	    &recipe->wording, " %08x", (uint32_t)hash_bytes(text, strlen(text), hash_bytes(key, strlen(key), 0)));
}

/* Labels are added from the last to the first, so that each one's successor is already there. */
static void add_enum(struct recipe *recipe, const char *name, const struct node *labels)
{
	struct buf list = { 0 };
	for (size_t i = 0; i < labels->count; i++)
		buf_printf(&list, "%s%s", i ? ", " : "", literal(recipe, labels->items[i]->text));
	add_repeatable(
	    recipe, arena_printf(&recipe->scratch, "CREATE TYPE %s AS ENUM (%s)", name, buf_string(&list)));
	buf_free(&list);
	for (size_t i = labels->count; i-- > 0;) {
		buf_printf(&recipe->setup, "ALTER TYPE %s ADD VALUE IF NOT EXISTS %s", name,
		    literal(recipe, labels->items[i]->text));
		if (i + 1 < labels->count)
			buf_printf(&recipe->setup, " BEFORE %s", literal(recipe, labels->items[i + 1]->text));
		buf_text(&recipe->setup, ";\n");
	}
}

/* A type that we made to another definition is renamed, since the rows to be replaced still use it. */
static void add_defined(struct recipe *recipe, const char *kind, const char *name, const char *definition)
{
	struct arena *arena = &recipe->scratch;
	const char *type = arena_printf(arena, "to_regtype(%s)", literal(recipe, name)),
	           *mark = literal(recipe, arena_printf(arena, "st-agent: %s", definition));
	add_repeatable(recipe,
	    arena_printf(arena,
	        "IF obj_description(%1$s, 'pg_type') LIKE 'st-agent: %%' AND obj_description(%1$s, 'pg_type') <> "
	        "%2$s"
	        " THEN EXECUTE format('ALTER TYPE %%s RENAME TO st_agent_old_%%s', %1$s, %1$s::oid); END IF;"
	        " IF %1$s IS NULL THEN CREATE %3$s %4$s AS %5$s; COMMENT ON TYPE %4$s IS %2$s; END IF",
	        type, mark, kind, name, definition));
}

static void add_type(struct recipe *recipe, uint32_t oid, int depth)
{
	struct pg_types *types = recipe->types;
	struct pg_type *type = FIND_OID(types, oid);
	if (oid < FIRST_USER_OID || type == NULL || type->visit == types->visit || depth > MAX_NESTING)
		return;
	type->visit = types->visit;
	const char *name = fact(types, type, T_FULL_NAME), *schema = fact(types, type, T_SCHEMA),
	           *extension = fact(types, type, T_EXTENSION), *definition = fact(types, type, T_DEFINITION);
	for (const char *parts = fact(types, type, T_PARTS); numbers_next(&parts, &oid);)
		add_type(recipe, oid, depth + 1);
	for (size_t i = 0; type->class == 'e' && i < type->labels->count; i++)
		add_word(recipe, type->labels->items[i]->key, type->labels->items[i]->text);
	if (type->class == 'c')
		add_word(recipe, fact(types, type, T_LABELS) ? fact(types, type, T_LABELS) : "", definition);
	if (type->class == 'a' || type->class == 'm')
		return;
	if (strcmp(schema, "public") != 0 && strcmp(schema, "pg_catalog") != 0)
		add_repeatable(recipe, arena_printf(&recipe->scratch, "CREATE SCHEMA IF NOT EXISTS %s", schema));
	if (extension != NULL)
		add_repeatable(recipe,
		    arena_printf(
		        &recipe->scratch, "CREATE EXTENSION IF NOT EXISTS %s SCHEMA %s", extension, schema));
	else if (type->class == 'e')
		add_enum(recipe, name, type->labels);
	else if (definition != NULL)
		add_defined(recipe, type->class == 'd' ? "DOMAIN" : "TYPE", name, definition);
}

struct pg_typed pg_types_resolve(struct pg_types *types, uint32_t oid, int32_t typmod, struct arena *arena)
{
	struct pg_typed typed = { .base_oid = oid, .is_users = oid >= FIRST_USER_OID };
	struct recipe recipe = { .types = types };
	typed.type = map_type(types, &typed.base_oid, typmod, arena);
	const struct pg_type *base = FIND_OID(types, typed.base_oid);
	typed.is_pseudo = base != NULL && base->class == 'p';
	types->visit++;
	add_type(&recipe, oid, 0);
	if (recipe.setup.len > 0)
		typed.setup = arena_strndup(arena, recipe.setup.ptr, recipe.setup.len - 2);
	if (recipe.wording.len > 0)
		typed.wording = arena_strdup(arena, buf_string(&recipe.wording));
	buf_free(&recipe.setup);
	buf_free(&recipe.wording);
	arena_free(&recipe.scratch);
	return typed;
}

/* An array holds the OID of its element, and some other types hold OIDs or depend on the locale. */
bool pg_type_is_portable(uint32_t oid, const struct type *type)
{
	enum { FIRST_UNSTABLE_OID = 10000 };
	return oid < FIRST_UNSTABLE_OID && (type->kind == TYPE_PG_ARRAY ? type->members : type)->kind != TYPE_OTHER;
}
