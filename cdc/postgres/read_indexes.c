/* Keys and indexes. */
#include "cdc/postgres/reading.h"

enum { I_TABLE, I_OID, I_NAME, I_PRIMARY, I_IDENTITY, I_UNIQUE, I_KEY, I_OPTIONS, I_DEFINITION, I_NEEDS_OBJECT };
enum { OPTION_DESCENDING = 1 };

/* pg_get_indexdef() locks the table, so it is called only where the columns do not say all. */
#define INDEXES_QUERY \
	"SELECT indrelid, indexrelid, relname, indisprimary AND indimmediate, indisreplident, firm, key, " \
	"indoption," \
	" CASE WHEN NOT firm AND NOT plain THEN pg_get_indexdef(indexrelid) END," \
	" NOT firm AND NOT plain AND (SELECT count(*) > 0 FROM pg_depend WHERE classid = 'pg_class'::regclass" \
	"  AND objid = indexrelid AND refclassid NOT IN ('pg_class'::regclass, 'pg_constraint'::regclass))" \
	" FROM (SELECT i.*, x.relname, (indkey::int2[])[0:indnkeyatts - 1] AS key," \
	"  indisunique AND indimmediate AND indpred IS NULL AND indexprs IS NULL AS firm," \
	"  x.relam = 403 AND indpred IS NULL AND indexprs IS NULL AND (SELECT bool_and(opcdefault) FROM " \
	"pg_opclass" \
	"   WHERE oid = ANY (indclass::oid[])) AS plain" \
	"  FROM pg_index i, LATERAL (SELECT relname, relam FROM pg_class WHERE oid = i.indexrelid OFFSET 0) x" \
	"  WHERE indrelid = ANY (%s) AND indisvalid OFFSET 0) i ORDER BY indrelid, relname"

/* Empty if a part is an expression. */
static struct key read_key(struct table *table, const char *attnums)
{
	struct key key = { ARENA_NEW(&table->arena, uint16_t, strlen(attnums) / 2), 0 };
	for (uint32_t attnum; numbers_next(&attnums, &attnum);) {
		int column = table_find_column_id(table, attnum);
		if (column < 0)
			return (struct key){ 0 };
		if (!key_has(&key, (size_t)column))
			key.columns[key.count++] = (uint16_t)column;
	}
	return key;
}

/* What follows CREATE INDEX name ON table, where names may hold anything inside their quotes. */
static const char *from_using(const char *definition)
{
	for (bool quoted = false; definition != NULL && *definition != '\0'; definition++) {
		quoted ^= *definition == '"';
		if (!quoted && strncmp(definition, " USING ", strlen(" USING ")) == 0)
			return definition + 1;
	}
	return NULL;
}

static void add_index(struct shape *shape, const struct sql_rows *rows, size_t row, struct key key)
{
	struct table *table = shape->table;
	struct table_index index = {
		.name = arena_strdup(&table->arena, sql_cell(rows, row, I_NAME)),
		.key = key,
		.unique = cell_true(rows, row, I_UNIQUE),
		.native = arena_strdup(&table->arena, from_using(sql_cell(rows, row, I_DEFINITION))),
	};
	const char *options = sql_cell(rows, row, I_OPTIONS);
	for (uint32_t part = 0, option; part < MIN(key.count, 32U) && numbers_next(&options, &option); part++)
		index.descending |= (option & OPTION_DESCENDING) << part;
	if (cell_true(rows, row, I_NEEDS_OBJECT) || (key.count == 0 && index.native == NULL))
		return;
	shape->indexes[table->index_count] = cell_oid(rows, row, I_OID);
	table->indexes[table->index_count++] = index;
}

/* A deferrable primary key is no key at all here: two rows can share it until their transaction ends. */
bool read_indexes(struct reading_job *job, struct error *err)
{
	struct sql_rows rows;
	if (!sql_queryf(job->sql, &rows, &job->scratch, err, INDEXES_QUERY, job->oids))
		return false;
	for (size_t row = 0; row < rows.count;) {
		const struct reading *reading = FIND_OID(&job->tables, cell_oid(&rows, row, I_TABLE));
		struct shape *shape = reading->shape;
		struct table *table = shape->table;
		size_t end = reading_run_end(&rows, row);
		shape->indexes = ARENA_NEW(&shape->arena, uint32_t, end - row);
		table->indexes = ARENA_NEW(&table->arena, struct table_index, end - row);
		for (; row < end; row++) {
			struct key key = read_key(table, sql_cell(&rows, row, I_KEY));
			if (cell_true(&rows, row, I_IDENTITY))
				table->identity = key;
			if (!cell_true(&rows, row, I_PRIMARY)) {
				add_index(shape, &rows, row, key);
				continue;
			}
			table->primary_key = key;
			table->primary_key_name = arena_strdup(&table->arena, sql_cell(&rows, row, I_NAME));
			shape->primary_index = cell_oid(&rows, row, I_OID);
		}
		if (table->identity.count == 0)
			table->identity = table->primary_key;
	}
	return true;
}
