/* Columns, their defaults, and their counters. */
#include "cdc/pg_array.h"
#include "cdc/postgres/reading.h"
#include "cdc/postgres/types.h"
#include "lib/json.h"

enum {
	C_TABLE,
	C_ATTNUM,
	C_NAME,
	C_DROPPED,
	C_XMIN,
	C_TYPE,
	C_TYPMOD,
	C_NOT_NULL,
	C_NATIVE,
	C_COLLATION,
	C_IDENTITY,
	C_GENERATED,
	C_DEFAULT,
	C_NEEDS_OBJECT,
	C_INPUTS,
	C_MISSING,
	C_COMMENT
};

/* pg_get_expr() locks a table that it is given, and only a generation expression needs one. */
#define COLUMNS_QUERY \
	"SELECT a.attrelid, a.attnum, a.attname, a.attisdropped, a.xmin, a.atttypid, a.atttypmod, a.attnotnull," \
	" format_type(a.atttypid, a.atttypmod)," \
	" CASE WHEN a.attcollation NOT IN (0, 100) THEN (SELECT collname FROM pg_collation" \
	"  WHERE oid = a.attcollation AND oid < 16384) END," \
	" a.attidentity <> '', a.attgenerated <> ''," \
	" CASE WHEN a.atthasdef THEN (SELECT pg_get_expr(adbin, CASE WHEN a.attgenerated <> '' THEN adrelid ELSE " \
	"0 END)" \
	"  FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum) END," \
	" a.atthasdef AND (SELECT count(*) > 0 FROM " DEPENDENCIES " AND p.refobjid <> a.attrelid)," \
	" CASE WHEN a.attgenerated <> '' THEN (SELECT json_object_agg(attname, attnum ORDER BY attnum) FROM " \
	"pg_attribute" \
	"  WHERE attrelid = a.attrelid AND attnum <> a.attnum AND attnum IN (SELECT p.refobjsubid " \
	"FROM " DEPENDENCIES "  AND p.refobjid = a.attrelid)) END," \
	" CASE WHEN a.atthasmissing THEN array_to_string(a.attmissingval, '') END," \
	" (SELECT description FROM pg_description WHERE objoid = a.attrelid AND classoid = 'pg_class'::regclass" \
	"  AND objsubid = a.attnum)" \
	" FROM pg_attribute a WHERE a.attrelid = ANY (%s) AND a.attnum > 0 ORDER BY 1, 2"
#define DEPENDENCIES \
	"pg_depend p WHERE p.classid = 'pg_attrdef'::regclass" \
	" AND p.objid = (SELECT oid FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum)"

/* A partitioned table has no rows of its own, so only its partitions know what older rows show. */
#define MISSING_QUERY \
	"SELECT DISTINCT ON (attname) attname, array_to_string(attmissingval, '') FROM pg_attribute" \
	" WHERE attrelid = ANY (%s) AND atthasmissing ORDER BY attname, attrelid"

static struct value canonical(struct arena *arena, const char *text, const struct type *type)
{
	if (text == NULL)
		return (struct value){ 0 };
	char *copy = arena_strdup(arena, text);
	return value_of(copy, pg_text_to_canonical(copy, strlen(copy), type->kind));
}

/* The value of 'text'::type, with nothing after it. */
static const char *quoted_constant(struct arena *arena, const char *text, const char *native)
{
	char *value = arena_strdup(arena, text), *out = value;
	for (text++; *text != '\0' && (*text != '\'' || *++text == '\''); text++)
		*out++ = *text;
	*out = '\0';
	if (strncmp(text, "::", 2) != 0)
		return NULL;
	text += 2;
	/* The cast lacks the column's length. Any other type may print its values in another way. */
	size_t stem = strcspn(native, "(");
	bool is_text = strcmp(text, "text") == 0 || strcmp(text, "bpchar") == 0 || strcmp(text, "\"bit\"") == 0,
	     is_number = strcmp(text, "integer") == 0 || strcmp(text, "bigint") == 0;
	if (is_text || is_number || strcmp(text, native) == 0)
		return value;
	return native[stem] == '(' && strncmp(text, native, stem) == 0 &&
	        strcmp(text + stem, native + stem + strcspn(native + stem, ")") + 1) == 0
	    ? value
	    : NULL;
}

/* The server cuts or refuses such a default only when it is used. */
static bool outgrows(const char *text, const struct type *type)
{
	size_t characters = 0;
	for (; *text != '\0'; text++)
		characters += (*text & 0xc0) != 0x80;
	return type->kind == TYPE_TEXT && type->length > 0 && characters > type->length;
}

static const char *constant_of(struct arena *arena, const char *text, const struct column *column)
{
	enum type_kind kind = column->type.kind;
	if (text[0] == '\'') {
		const char *constant = quoted_constant(arena, text, column->native);
		return constant != NULL && outgrows(constant, &column->type) ? NULL : constant;
	}
	if (kind == TYPE_BOOLEAN)
		return strcmp(text, "true") == 0 || strcmp(text, "false") == 0 ? text : NULL;
	bool has_fraction = kind == TYPE_DECIMAL || kind == TYPE_FLOAT || kind == TYPE_DOUBLE;
	return (has_fraction || kind == TYPE_INTEGER) &&
	        text[strspn(text, has_fraction ? "0123456789." : "0123456789")] == '\0'
	    ? text
	    : NULL;
}

static void set_default(
    struct table *table, struct column *column, const char *text, bool needs_object, struct arena *scratch)
{
	const char *constant = constant_of(scratch, text, column);
	if (constant != NULL)
		column->preset = canonical(&table->arena, constant, &column->type);
	else if (strncmp(text, "nextval(", strlen("nextval(")) == 0)
		column->counts = column->type.kind == TYPE_INTEGER;
	else if (!needs_object)
		column->native_default = arena_strdup(&table->arena, text);
}

static bool add_column(struct reading_job *job, struct shape *shape, const struct sql_rows *rows, size_t row,
    struct pg_types *types, struct error *err)
{
	struct table *table = shape->table;
	struct arena *arena = &table->arena;
	struct shape_column *facts = &shape->columns[table->column_count];
	struct column *column = &table->columns[table->column_count++];
	facts->type = cell_oid(rows, row, C_TYPE);
	facts->typmod = (int32_t)cell_int(rows, row, C_TYPMOD);
	struct pg_typed typed = pg_types_resolve(types, facts->type, facts->typmod, arena);
	*column = (struct column){
		.id = cell_oid(rows, row, C_ATTNUM),
		.name = arena_strdup(arena, sql_cell(rows, row, C_NAME)),
		.type = typed.type,
		.not_null = cell_true(rows, row, C_NOT_NULL),
		.comment = arena_strdup(arena, sql_cell(rows, row, C_COMMENT)),
		.counts = cell_true(rows, row, C_IDENTITY),
		.native = arena_strdup(arena, sql_cell(rows, row, C_NATIVE)),
		.native_collate = arena_strdup(arena, sql_cell(rows, row, C_COLLATION)),
		.native_setup = typed.setup,
	};
	shape->has_users_types |= typed.is_users;
	facts->base_type = typed.base_oid;
	facts->wording = typed.wording;
	facts->xmin = cell_oid(rows, row, C_XMIN);
	facts->missing = canonical(&shape->arena, sql_cell(rows, row, C_MISSING), &column->type);
	const char *text = sql_cell(rows, row, C_DEFAULT), *inputs = sql_cell(rows, row, C_INPUTS);
	if (!cell_true(rows, row, C_GENERATED)) {
		if (text != NULL)
			set_default(table, column, text, cell_true(rows, row, C_NEEDS_OBJECT), &job->scratch);
		return true;
	}
	facts->expression = arena_strdup(&shape->arena, text ? text : "");
	facts->inputs = json_parse(&shape->arena, slice_of(inputs ? inputs : "{}"), NULL, err);
	return facts->inputs != NULL;
}

static bool read_missing_of_partitions(struct reading_job *job, const struct reading *reading, struct error *err)
{
	struct shape *shape = reading->shape;
	struct sql_rows rows;
	if (!sql_queryf(job->sql, &rows, &job->scratch, err, MISSING_QUERY,
	        oids_literal(&job->scratch, &reading->partitions)))
		return false;
	for (size_t row = 0; row < rows.count; row++) {
		int at = table_find_column(shape->table, sql_cell(&rows, row, 0));
		if (at >= 0)
			shape->columns[at].missing =
			    canonical(&shape->arena, sql_cell(&rows, row, 1), &shape->table->columns[at].type);
	}
	return true;
}

static struct pg_types *load_types(struct reading_job *job, const struct sql_rows *rows, struct error *err)
{
	struct oids oids = { 0 };
	for (size_t row = 0; row < rows->count; row++)
		VEC_PUSH(&oids, cell_oid(rows, row, C_TYPE));
	struct pg_types *types = pg_types_load(job->sql, &oids, &job->scratch, err);
	VEC_FREE(&oids);
	return types;
}

bool read_columns(struct reading_job *job, struct error *err)
{
	struct sql_rows rows;
	if (!sql_queryf(job->sql, &rows, &job->scratch, err, COLUMNS_QUERY, job->oids))
		return false;
	struct pg_types *types = load_types(job, &rows, err);
	for (size_t row = 0, end; types != NULL && row < rows.count;) {
		const struct reading *reading = FIND_OID(&job->tables, cell_oid(&rows, row, C_TABLE));
		struct shape *shape = reading->shape;
		end = reading_run_end(&rows, row);
		shape->natts = cell_oid(&rows, end - 1, C_ATTNUM);
		shape->dropped_by = ARENA_NEW(&shape->arena, uint32_t, shape->natts + 1);
		shape->columns = ARENA_NEW(&shape->arena, struct shape_column, end - row);
		shape->table->columns = ARENA_NEW(&shape->table->arena, struct column, end - row);
		for (; row < end; row++)
			if (cell_true(&rows, row, C_DROPPED))
				shape->dropped_by[cell_oid(&rows, row, C_ATTNUM)] = cell_oid(&rows, row, C_XMIN);
			else if (!add_column(job, shape, &rows, row, types, err))
				return false;
		if (reading->partitions.count > 0 && !read_missing_of_partitions(job, reading, err))
			return false;
	}
	return types != NULL;
}

/*
 * For each counter that we may read, a query for its table's place in the list, its column and its value.
 * Each OFFSET keeps a lookup on its index, whatever the statistics of the catalogs say.
 */
#define SEQUENCES_QUERY \
	"SELECT format('SELECT %%s, %%s, last_value::numeric + is_called::int * %%s FROM %%s'," \
	" t.place - 1, c.attnum, s.seqincrement, s.seqrelid::regclass)" \
	" FROM unnest(%s) WITH ORDINALITY t (oid, place), LATERAL (" \
	"  SELECT refobjsubid, objid FROM (SELECT * FROM pg_depend WHERE refclassid = 'pg_class'::regclass" \
	"   AND refobjid = t.oid OFFSET 0) p WHERE classid = 'pg_class'::regclass AND deptype = 'i'" \
	"  UNION ALL SELECT d.adnum, p.refobjid FROM pg_attrdef d, LATERAL (SELECT refobjid FROM pg_depend" \
	"   WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid OFFSET 0) p WHERE d.adrelid = t.oid" \
	"  OFFSET 0) c (attnum, sequence)," \
	" LATERAL (SELECT * FROM pg_sequence WHERE seqrelid = c.sequence OFFSET 0) s" \
	" WHERE has_table_privilege(s.seqrelid, 'SELECT')"

static bool read_some_counters(
    struct sql *sql, struct table **tables, const struct oids *oids, struct arena *arena, struct error *err)
{
	struct sql_rows rows;
	struct buf text = { 0 };
	if (!sql_queryf(sql, &rows, arena, err, SEQUENCES_QUERY, oids_literal(arena, oids)))
		return false;
	for (size_t row = 0; row < rows.count; row++)
		buf_printf(&text, "%s%s", row ? " UNION ALL " : "", sql_cell(&rows, row, 0));
	bool ok = text.len == 0 || sql_queryf(sql, &rows, arena, err, "%s", buf_string(&text));
	buf_free(&text);
	for (size_t row = 0; ok && row < rows.count; row++) {
		struct table *table = tables[cell_int(&rows, row, 0)];
		int at = table_find_column_id(table, cell_oid(&rows, row, 1));
		if (at >= 0 && table->columns[at].counts)
			table->columns[at].next_count = cell_int(&rows, row, 2);
	}
	/* A sequence can be dropped between the two queries. */
	return ok || (strcmp(sql->sqlstate, "42P01") == 0 && error_set(err, ERROR_AGAIN, "a sequence was dropped"));
}

static bool counts(const struct table *table)
{
	for (size_t i = 0; i < table->column_count; i++)
		if (table->columns[i].counts)
			return true;
	return false;
}

bool read_counters(struct sql *sql, struct listing *listing, const struct oids *oids, struct error *err)
{
	enum { AT_ONCE = 100 }; /* each sequence is locked until the statement ends */
	struct table *tables[AT_ONCE];
	struct oids some = { .items = (uint32_t[AT_ONCE]){ 0 } };
	bool ok = true;
	for (size_t i = 0; ok && i < listing->count; i++) {
		if (counts(listing->items[i].table)) {
			tables[some.count] = listing->items[i].table;
			some.items[some.count++] = oids->items[i];
		}
		if (some.count == AT_ONCE || (some.count > 0 && i + 1 == listing->count)) {
			struct arena arena = { 0 };
			ok = read_some_counters(sql, tables, &some, &arena, err);
			arena_free(&arena);
			some.count = 0;
		}
	}
	return ok;
}
