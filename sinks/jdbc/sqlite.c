/* The SQLite dialect: its session, its types and its DDL. */
#include "sinks/jdbc/sqlite.h"

#include "lib/file.h"

#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

struct probe {
	const char *path;
	bool create, ok, exists;
	struct error *err;
};

static void probe_file(void *arg)
{
	struct probe *probe = arg;
	const char *slash = strrchr(probe->path, '/');
	probe->exists = access(probe->path, F_OK) == 0;
	probe->ok = true;
	if (probe->exists || !probe->create || slash == NULL || slash == probe->path)
		return;
	char *folder = xprintf("%.*s", (int)(slash - probe->path), probe->path);
	probe->ok = folder_make(folder, probe->err);
	free(folder);
}

static bool connect_to(struct jdbc_dest *dest, bool create, struct error *err)
{
	struct probe probe = { .path = dest->place->address.database, .create = create, .err = err };
	if (!task_offload(probe_file, NULL, &probe, err) || !probe.ok)
		return false;
	if (!probe.exists && !create)
		return true;
	dest->sql = sqlite_connect(&dest->place->address, err);
	/* The legacy way leaves a user's views pointing at the name, and not at the table that had it. */
	return dest->sql != NULL &&
	    sql_run(dest->sql,
	        SLICE("PRAGMA synchronous = FULL; PRAGMA cache_size = -8192; PRAGMA legacy_alter_table = ON;"
	              "PRAGMA foreign_keys = OFF; PRAGMA journal_size_limit = 67108864"),
	        err);
}

/* A column of numeric affinity would turn a long number into a float. */
static void map_columns(struct jdbc_sink *sink)
{
	for (size_t i = 0; i < sink->base.table->column_count; i++) {
		struct jdbc_column *column = &sink->columns[i];
		const struct type *type = &column->source->type;
		if (type->kind == TYPE_INTEGER && type->is_unsigned && type->length >= 64)
			column->form = FORM_TEXT;
		switch (column->form) {
		case FORM_INTEGER: column->type = "INTEGER"; break;
		case FORM_FLOAT:
		case FORM_DOUBLE: column->type = "REAL"; break;
		case FORM_BYTES: column->type = "BLOB"; break;
		default: column->type = "TEXT";
		}
	}
}

static bool fits_index(const struct jdbc_sink *sink UNUSED, const struct key *key UNUSED, bool primary UNUSED)
{
	return true;
}

static void add_column(struct buf *out, const struct jdbc_sink *sink, size_t index, const char *preset)
{
	const struct jdbc_column *column = &sink->columns[index];
	buf_printf(out, "%s %s%s%s%s", column->quoted, column->type, column->not_null ? " NOT NULL" : "",
	    preset ? " DEFAULT " : "", preset ? preset : "");
}

static void add_table_tail(struct buf *out, const struct jdbc_sink *sink, const char *name UNUSED)
{
	ddl_add_options(out, sink, NULL);
	if (sink->base.table->partition_keys.count > 0)
		ddl_report_unused(sink, "partition-keys");
	buf_char(out, ';');
}

static void add_indexes(struct buf *out, const struct jdbc_sink *sink, const char *table,
    const struct table_index *indexes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		ddl_add_index(out, sink, table, &indexes[i], "");
}

static bool counts_here(const struct jdbc_sink *sink)
{
	const struct jdbc_column *first =
	    sink->keyed && sink->key.count == 1 ? &sink->columns[sink->key.columns[0]] : NULL;
	return first != NULL && first->source->counts && first->form == FORM_INTEGER;
}

static void add_primary_key(struct buf *out, const struct jdbc_sink *sink)
{
	buf_text(out, "PRIMARY KEY (");
	add_names(out, sink, &sink->key, "");
	buf_text(out, counts_here(sink) ? " AUTOINCREMENT)" : ")");
}

static void add_inspection(struct buf *out, const struct jdbc_sink *sink)
{
	struct arena arena = { 0 };
	const char *name = sql_literal(&arena, ENGINE_SQLITE, sink->name);
	buf_printf(out,
	    "SELECT 'c', name, NULL, CASE WHEN hidden > 1 THEN 'g' END FROM pragma_table_xinfo(%s) "
	    "UNION ALL SELECT 'u', '', name, NULL FROM pragma_table_xinfo(%s) WHERE pk > 0 "
	    "UNION ALL SELECT 'u', l.name, CASE WHEN NOT l.partial THEN i.name END, NULL FROM "
	    "pragma_index_list(%s) l, "
	    "pragma_index_info(l.name) i WHERE l.\"unique\" AND l.origin <> 'pk'",
	    name, name, name);
	arena_free(&arena);
}

/* The connection leaves foreign keys off. */
static void add_linked_search(struct buf *out, const char *space UNUSED)
{
	buf_text(out, "SELECT DISTINCT lower(tbl_name) FROM sqlite_master WHERE type = 'trigger'");
}

static bool drop_index(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct table_index *index, struct error *err)
{
	struct buf text = { 0 };
	buf_text(&text, "DROP INDEX IF EXISTS ");
	add_index_name(&text, sink, index->name);
	return wire_define_all(dest, sink, &text, err);
}

/* A decimal is text here, and the source will print it with more zeros from now on. */
static int zeros_gained(const struct alteration *change, size_t column)
{
	const struct type *new = &change->new->columns[column].source->type;
	const struct type *old =
	    change->from[column] >= 0 ? &change->old->columns[change->from[column]].source->type : NULL;
	if (old == NULL || new->kind != TYPE_DECIMAL || new->length == 0 ||
	    (old->kind != TYPE_DECIMAL && old->kind != TYPE_INTEGER))
		return 0;
	return MAX(new->scale - (old->kind == TYPE_DECIMAL ? old->scale : 0), 0);
}

static void add_carried_value(struct buf *out, const struct alteration *change, size_t column)
{
	struct jdbc_sink *sink = change->new;
	int zeros = zeros_gained(change, column);
	if (change->from[column] == COLUMN_ADDED) {
		const char *fill = value_literal(sink, column, sink->columns[column].source->fill);
		buf_text(out, fill ? fill : "NULL");
		return;
	}
	const char *name = sink->columns[column].quoted;
	if (zeros == 0)
		buf_text(out, name);
	else
		buf_printf(out,
		    "CASE WHEN %s = 'NaN' THEN %s ELSE %s || CASE WHEN instr(%s, '.') THEN '' ELSE '.' END || "
		    "'%0*d' END",
		    name, name, name, name, zeros, 0);
}

/* All that ALTER TABLE cannot do. The indexes and triggers of the table are made again as they were written. */
static bool rebuild(struct jdbc_dest *dest, const struct alteration *change, struct arena *arena, struct error *err)
{
	struct jdbc_sink *sink = change->new;
	const char *name = name_of_helper(sink, "new");
	struct buf text = { 0 };
	struct sql_rows others;
	buf_printf(&text,
	    "SELECT sql FROM sqlite_master WHERE type IN ('index', 'trigger') AND sql IS NOT NULL AND tbl_name = "
	    "%s COLLATE NOCASE",
	    sql_literal(arena, ENGINE_SQLITE, sink->name));
	if (!wire_query(dest, sink, &text, &others, arena, err))
		return false;
	ddl_add_create(&text, sink, name, true);
	buf_printf(&text, "INSERT INTO %s SELECT ", name);
	for (size_t i = 0; i < sink->base.table->column_count; i++) {
		buf_text(&text, i ? ", " : "");
		add_carried_value(&text, change, i);
	}
	buf_printf(&text, " FROM %s; DROP TABLE %s; ALTER TABLE %s RENAME TO %s;", sink->full, sink->full, name,
	    sink->full);
	for (size_t i = 0; i < others.count; i++)
		buf_printf(&text, "%s;", sql_cell(&others, i, 0));
	return wire_define_all(dest, sink, &text, err);
}

static bool needs_rebuild(const struct alteration *change)
{
	struct jdbc_sink *sink = change->new;
	bool needs = change->key_changes || counts_here(change->old) != counts_here(sink), keeps_any = false;
	for (size_t i = 0; i < sink->base.table->column_count; i++) {
		const char *fill =
		    change->from[i] == COLUMN_ADDED ? value_literal(sink, i, sink->columns[i].source->fill) : NULL;
		keeps_any |= change->from[i] != COLUMN_ADDED;
		if (change->from[i] == COLUMN_ADDED)
			needs |= !text_equal(fill, ddl_preset(sink, i)) ||
			    (fill ? fill[0] == '(' : sink->columns[i].not_null);
		else
			needs |= alter_redefines(change, i) || zeros_gained(change, i) > 0;
	}
	return needs || !keeps_any;
}

static void add_new_column(struct buf *out, const struct alteration *change, size_t index)
{
	struct jdbc_sink *sink = change->new;
	const struct jdbc_column *column = &sink->columns[index];
	const char *fill = value_literal(sink, index, column->source->fill);
	buf_printf(out, "ALTER TABLE %s ADD ", sink->full);
	if (change->ours)
		add_column(out, sink, index, fill);
	else
		buf_printf(out, "%s %s", column->quoted, column->type);
	if (!change->ours && fill != NULL)
		buf_printf(out, "; UPDATE %s SET %s = %s", sink->full, column->quoted, fill);
	buf_char(out, ';');
}

static bool alter(struct jdbc_dest *dest, const struct alteration *change, struct error *err)
{
	struct arena arena = { 0 };
	struct buf text = { 0 };
	bool rebuilds = change->ours && needs_rebuild(change);
	alter_add_drops_and_renames(&text, change, rebuilds);
	for (size_t i = 0; !rebuilds && i < change->new->base.table->column_count; i++)
		if (change->from[i] == COLUMN_ADDED)
			add_new_column(&text, change, i);
	bool ok =
	    wire_define_all(dest, change->new, &text, err) && (!rebuilds || rebuild(dest, change, &arena, err));
	arena_free(&arena);
	return ok;
}

static bool rename_tables(struct jdbc_dest *dest, const struct rename *renames, size_t count, struct error *err)
{
	struct arena arena = { 0 };
	bool ok = true;
	for (const struct rename *at = renames; ok && at < renames + count; at++)
		ok = wire_define(dest, at->sink, err, "ALTER TABLE %s RENAME TO %s",
		    sql_name(&arena, ENGINE_SQLITE, at->from), sql_name(&arena, ENGINE_SQLITE, at->to));
	arena_free(&arena);
	return ok;
}

static bool level(struct jdbc_dest *dest, struct jdbc_sink *sink, size_t column, int64_t next, struct error *err)
{
	if (tenure_of(sink) != TENURE_MADE || !counts_here(sink) || sink->key.columns[0] != column)
		return true;
	const char *name = sql_literal(&sink->arena, ENGINE_SQLITE, sink->name);
	return wire_run(dest, sink, err,
	    "DELETE FROM sqlite_sequence WHERE name = %s; INSERT INTO sqlite_sequence VALUES (%s, %" PRId64 ")",
	    name, name, next - 1);
}

static bool can_spell(const char *name, bool column)
{
	return column ? strcasecmp(name, "_rowid_") != 0 : strncasecmp(name, "sqlite_", 7) != 0;
}

const struct dialect sqlite_dialect = {
	.engine = ENGINE_SQLITE,
	.begin = "BEGIN IMMEDIATE",
	.borrows = true,
	.most_rows = 16, /* a statement has at most 32766 parameters, and a table 2000 columns */
	.most_keys = 16,
	.deferral_saves_ns = 3000,
	.name_bytes = SIZE_MAX,
	.name_characters = SIZE_MAX,
	.can_spell = can_spell,
	.folds_columns = true,
	.connect = connect_to,
	.send = sqlite_send_parcel,
	.marks_search = "SELECT NULL FROM sqlite_master WHERE name = 'st_agent_marks'",
	.marks_columns =
	    "(owner TEXT, key TEXT, value TEXT NOT NULL, claim_epoch INTEGER NOT NULL, PRIMARY KEY (owner, key))",
	.map_columns = map_columns,
	.fits_index = fits_index,
	.add_column = add_column,
	.add_table_tail = add_table_tail,
	.add_indexes = add_indexes,
	.add_primary_key = add_primary_key,
	.add_inspection = add_inspection,
	.add_linked_search = add_linked_search,
	.drop_index = drop_index,
	.alter = alter,
	.rename = rename_tables,
	.level = level,
	.add_literal = sqlite_add_literal,
	.add_value = sqlite_add_value,
	.add_quoting = sqlite_add_quoting,
	.insert_words = "",
	.apply = sqlite_apply,
};
