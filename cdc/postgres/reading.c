/* Tables and their partitions, and whether they can be captured. */
#include "cdc/postgres/reading.h"

enum {
	F_TABLE,
	F_OID,
	F_NAME,
	F_KIND,
	F_LOGGED,
	F_IDENTITY,
	F_KEY,
	F_FILENODE,
	F_TOAST,
	F_FILED_BY,
	F_JOINED,
	F_BORN,
	F_ROWS,
	F_PAGES
};

/*
 * A new file for a table gives its indexes and its TOAST table new files too, and little else touches their rows.
 * ATTACH updates every column's row, so one that is as old as the table's `ctid` shows that there was none.
 */
#define FILES_QUERY \
	"SELECT m.root, c.oid, format('%%s.%%I', c.relnamespace::regnamespace, c.relname), c.relkind," \
	" c.relpersistence = 'p', c.relreplident," \
	" (SELECT array_agg(attname ORDER BY attname) FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY " \
	"((" \
	"  SELECT (indkey::int2[])[0:indnkeyatts - 1] FROM pg_index WHERE indrelid = c.oid AND indisvalid" \
	"  AND indimmediate AND CASE c.relreplident WHEN 'i' THEN indisreplident ELSE indisprimary " \
	"END)::int2[]))," \
	" c.relfilenode, c.reltoastrelid," \
	" coalesce((SELECT xmin FROM pg_class WHERE oid = (SELECT min(indexrelid::int8)::oid FROM pg_index" \
	"  WHERE indrelid = c.oid)), (SELECT xmin FROM pg_class WHERE oid = c.reltoastrelid), c.xmin)," \
	" CASE WHEN c.oid <> m.root THEN (SELECT xmin FROM pg_inherits WHERE inhrelid = c.oid) END," \
	" c.oid <> m.root AND (SELECT count(*) > 0 FROM pg_attribute a, pg_attribute s WHERE a.attrelid = c.oid" \
	"  AND a.attnum > 0 AND NOT a.attislocal AND s.attrelid = c.oid AND s.attnum = -1 AND a.xmin = s.xmin" \
	"  AND a.cmin = s.cmin)," \
	" greatest(c.reltuples, 0)::int8, c.relpages" \
	" FROM unnest(%s, %s) m (root, oid), LATERAL (SELECT xmin, * FROM pg_class WHERE oid = m.oid OFFSET 0) c" \
	" ORDER BY 1, 2"

enum {
	A_TABLE,
	A_COMMENT,
	A_LISTED,
	A_FILTERED,
	A_BY_SCHEMA,
	A_OWNED,
	A_OWNER,
	A_READABLE,
	A_USABLE,
	A_HIDES_ROWS,
	A_USER
};

#define ACCESS_QUERY \
	"SELECT c.oid, (SELECT description FROM pg_description WHERE objoid = c.oid" \
	"  AND classoid = 'pg_class'::regclass AND objsubid = 0)," \
	" r.oid, r.prqual IS NOT NULL OR r.prattrs IS NOT NULL," \
	" (SELECT oid FROM pg_publication_namespace WHERE pnnspid = c.relnamespace AND pnpubid = %1$u)," \
	" pg_has_role(c.relowner, 'USAGE'), c.relowner::regrole, has_table_privilege(c.oid, 'SELECT') IS NOT " \
	"FALSE," \
	" has_schema_privilege(c.relnamespace, 'USAGE') IS NOT FALSE, row_security_active(c.oid)," \
	" quote_ident(current_user)" \
	" FROM pg_class c LEFT JOIN LATERAL (SELECT * FROM pg_publication_rel WHERE prrelid = c.oid" \
	"  AND prpubid = %1$u OFFSET 0) r ON true WHERE c.oid = ANY (%2$s)"

size_t reading_run_end(const struct sql_rows *rows, size_t first)
{
	size_t end = first + 1;
	while (end < rows->count && strcmp(sql_cell(rows, end, 0), sql_cell(rows, first, 0)) == 0)
		end++;
	return end;
}

/* Only a table's first problem is kept. Returns where to write it. */
static struct error *add_problem(struct reading_job *job, struct shape *shape, bool unfit)
{
	bool first = shape->problem == NULL;
	struct error *problem = ARENA_NEW(first ? &shape->arena : &job->scratch, struct error, 1);
	if (first)
		shape->problem = problem;
	shape->unfit |= unfit;
	return problem;
}

static void lacks_identity(struct reading_job *job, struct shape *shape, const char *name, const char *cause)
{
	struct error *problem = add_problem(job, shape, true);
	error_set(problem, ERROR_TABLE, "%s %s", name, cause);
	error_hint(problem, "Give it a primary key, or run: ALTER TABLE %s REPLICA IDENTITY FULL;", name);
}

static void judge_leaf(
    struct reading_job *job, struct shape *shape, const struct sql_rows *rows, size_t row, const char *root_key)
{
	const char *name = sql_cell(rows, row, F_NAME), *key = sql_cell(rows, row, F_KEY);
	char identity = sql_cell(rows, row, F_IDENTITY)[0];
	if (sql_cell(rows, row, F_KIND)[0] == 'f') {
		struct error *problem = add_problem(job, shape, true);
		error_set(problem, ERROR_TABLE, "partition %s is a foreign table, whose changes are not in the log",
		    name);
		error_hint(problem, "Name the other partitions in the job instead of their parent.");
	} else if (!cell_true(rows, row, F_LOGGED)) {
		struct error *problem = add_problem(job, shape, true);
		error_set(problem, ERROR_TABLE, "%s is unlogged, so its changes are not in the log", name);
		error_hint(problem, "Run: ALTER TABLE %s SET LOGGED;", name);
	} else if (identity != 'f' && (identity == 'n' || key == NULL)) {
		lacks_identity(job, shape, name,
		    "has no replica identity, so publishing it would make UPDATE and DELETE fail");
	} else if (identity != 'f' && !text_equal(key, root_key)) {
		lacks_identity(job, shape, name, "has another replica identity than its parent");
	}
}

static void judge_identity(struct reading_job *job, struct shape *shape)
{
	const struct table *table = shape->table;
	const char *name = shape_sql_name(&job->scratch, table);
	if (table->column_count == 0)
		error_set(add_problem(job, shape, true), ERROR_TABLE, "%s has no columns", name);
	if (table->whole_before)
		return;
	if (table->identity.count == 0)
		lacks_identity(job, shape, name, "has no replica identity");
	for (size_t i = 0; i < table->identity.count; i++)
		if (shape->columns[table->identity.columns[i]].expression != NULL) {
			struct error *problem = add_problem(job, shape, true);
			error_set(
			    problem, ERROR_TABLE, "the key of %s is generated, and the log leaves it out", name);
			error_hint(problem, "Run: ALTER TABLE %s REPLICA IDENTITY FULL;", name);
		}
}

static void add_files(
    struct reading_job *job, struct shape *shape, const struct sql_rows *rows, size_t first, size_t end)
{
	size_t root = first, leaves = 0, whole = 0;
	while (root + 1 < end && cell_oid(rows, root, F_OID) != shape->oid)
		root++;
	shape->partitioned = sql_cell(rows, root, F_KIND)[0] == 'p';
	shape->files.items = ARENA_NEW(&shape->arena, struct shape_file, end - first);
	for (size_t row = first; row < end; row++) {
		shape->files.items[shape->files.count++] =
		    (struct shape_file){ cell_oid(rows, row, F_OID), cell_oid(rows, row, F_FILENODE),
			    cell_oid(rows, row, F_TOAST), cell_oid(rows, row, F_JOINED),
			    cell_oid(rows, row, F_FILED_BY), cell_true(rows, row, F_BORN) };
		if (sql_cell(rows, row, F_KIND)[0] == 'p')
			continue;
		leaves++;
		whole += sql_cell(rows, row, F_IDENTITY)[0] == 'f';
		shape->rows += cell_int(rows, row, F_ROWS);
		shape->pages += cell_int(rows, row, F_PAGES);
		judge_leaf(job, shape, rows, row, sql_cell(rows, root, F_KEY));
	}
	shape->table->whole_before = leaves ? whole == leaves : sql_cell(rows, root, F_IDENTITY)[0] == 'f';
	judge_identity(job, shape);
}

static bool read_files(struct reading_job *job, struct error *err)
{
	struct oids roots = { 0 }, members = { 0 };
	struct sql_rows rows;
	VEC_FOREACH (table, &job->tables)
		for (size_t i = 0; i <= table->partitions.count; i++) {
			VEC_PUSH(&roots, table->oid);
			VEC_PUSH(&members, i ? table->partitions.items[i - 1] : table->oid);
		}
	bool ok = sql_queryf(job->sql, &rows, &job->scratch, err, FILES_QUERY, oids_literal(&job->scratch, &roots),
	    oids_literal(&job->scratch, &members));
	VEC_FREE(&roots);
	VEC_FREE(&members);
	for (size_t row = 0, end; ok && row < rows.count; row = end) {
		const struct reading *reading = FIND_OID(&job->tables, cell_oid(&rows, row, F_TABLE));
		end = reading_run_end(&rows, row);
		add_files(job, reading->shape, &rows, row, end);
	}
	return ok;
}

static void judge_publication(struct reading_job *job, struct shape *shape, const struct sql_rows *rows, size_t row)
{
	const struct publication *publication = job->publication;
	const char *name = shape_sql_name(&job->scratch, shape->table),
	           *title = sql_name(&job->scratch, ENGINE_POSTGRES, job->config->publication);
	struct error *problem;
	if (shape->membership == 0 && !publication->ours) {
		error_set(problem = add_problem(job, shape, true), ERROR_TABLE, "%s is not in publication %s", name,
		    title);
		error_hint(problem, "Run: ALTER PUBLICATION %s ADD TABLE ONLY %s;", title, name);
	} else if (shape->membership == 0 && !cell_true(rows, row, A_OWNED)) {
		error_set(
		    problem = add_problem(job, shape, true), ERROR_TABLE, "only its owner can publish %s", name);
		error_hint(problem,
		    "Run: GRANT %s TO %s; or make a publication, and name it in \"publication.name\".",
		    sql_cell(rows, row, A_OWNER), sql_cell(rows, row, A_USER));
	} else if (cell_true(rows, row, A_FILTERED)) {
		error_set(problem = add_problem(job, shape, true), ERROR_TABLE,
		    "publication %s has only some rows or columns of %s", title, name);
		error_hint(problem,
		    "Run: ALTER PUBLICATION %1$s DROP TABLE ONLY %2$s; ALTER PUBLICATION %1$s ADD TABLE ONLY %2$s;",
		    title, name);
	} else if (publication->oid != 0 &&
	    (!publication->all_actions || (shape->partitioned && !publication->via_root))) {
		error_set(problem = add_problem(job, shape, true), ERROR_TABLE,
		    "publication %s does not send every change as a change to %s", title, name);
		error_hint(problem,
		    "Run: ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate', "
		    "publish_via_partition_root = true);",
		    title);
	}
}

static void judge_access(struct reading_job *job, struct shape *shape, const struct sql_rows *rows, size_t row)
{
	const char *name = shape_sql_name(&job->scratch, shape->table), *user = sql_cell(rows, row, A_USER);
	struct error *problem;
	if (!cell_true(rows, row, A_READABLE) || !cell_true(rows, row, A_USABLE)) {
		error_set(
		    problem = add_problem(job, shape, false), ERROR_TABLE, "user %s may not read %s", user, name);
		error_hint(problem, "Run: GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %s;",
		    sql_name(&job->scratch, ENGINE_POSTGRES, shape->table->schema), user, name, user);
	} else if (cell_true(rows, row, A_HIDES_ROWS)) {
		error_set(problem = add_problem(job, shape, false), ERROR_TABLE,
		    "row-level security would hide rows of %s from a copy", name);
		error_hint(problem, "Run: ALTER ROLE %s BYPASSRLS;", user);
	}
}

static bool read_access(struct reading_job *job, struct error *err)
{
	struct sql_rows rows;
	if (!sql_queryf(job->sql, &rows, &job->scratch, err, ACCESS_QUERY, job->publication->oid, job->oids))
		return false;
	for (size_t row = 0; row < rows.count; row++) {
		const struct reading *reading = FIND_OID(&job->tables, cell_oid(&rows, row, A_TABLE));
		struct shape *shape = reading->shape;
		uint32_t whole =
		    job->publication->all_tables ? job->publication->oid : cell_oid(&rows, row, A_BY_SCHEMA);
		shape->table->comment = arena_strdup(&shape->table->arena, sql_cell(&rows, row, A_COMMENT));
		shape->published_whole = whole != 0;
		shape->membership = whole ? whole : cell_oid(&rows, row, A_LISTED);
		judge_publication(job, shape, &rows, row);
		judge_access(job, shape, &rows, row);
	}
	return true;
}

static void finish(struct reading_job *job, struct shape *shape)
{
	const struct names *key = choice_key(&job->config->choice, shape->table->path);
	if (key != NULL && !shape_force_key(shape->table, key)) {
		struct error *problem = add_problem(job, shape, true);
		error_set(problem, ERROR_TABLE, "\"table-names-config\" gives %s a key column that it lacks",
		    shape->table->path);
		error_hint(problem, "Mend \"primaryKeys\" in the job file.");
	}
	shape_seal(shape);
}

/* pg_get_indexdef() and its kin read the newest catalog, where what our snapshot shows may be gone. */
static bool lost_to_ddl(const struct sql *sql)
{
	return text_equal(sql->sqlstate, "XX000") || text_equal(sql->sqlstate, "42P01") ||
	    text_equal(sql->sqlstate, "42703") || text_equal(sql->sqlstate, "42704");
}

bool read_shapes(struct sql *sql, const struct pg_config *config, const struct publication *publication,
    struct reading *tables, size_t count, struct error *err)
{
	struct reading_job job = { sql, config, publication, { tables, count }, NULL, { 0 } };
	struct oids oids = { 0 };
	VEC_FOREACH (reading, &job.tables) {
		struct table *table = table_new(config->address.database, reading->schema, reading->name);
		table->engine = ENGINE_POSTGRES;
		table->catalog = "Postgres";
		reading->shape = shape_new(table);
		reading->shape->oid = reading->oid;
		VEC_PUSH(&oids, reading->oid);
	}
	job.oids = oids_literal(&job.scratch, &oids);
	VEC_FREE(&oids);
	bool ok =
	    read_columns(&job, err) && read_indexes(&job, err) && read_files(&job, err) && read_access(&job, err);
	if (!ok && err->class == ERROR_PERMANENT && lost_to_ddl(sql))
		err->class = ERROR_TRANSIENT;
	for (size_t i = 0; ok && i < count; i++)
		finish(&job, tables[i].shape);
	arena_free(&job.scratch);
	return ok;
}
