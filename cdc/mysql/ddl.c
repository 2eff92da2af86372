/* The parser's rules for whole statements, and for the clauses of ALTER TABLE. */
#include "cdc/mysql/ddl_parser.h"

#include "lib/encode.h"

enum { MAX_WRITTEN_NAMES = 1000 };

static void add_table(struct ddl_parser *parser)
{
	struct table_name table = ddl_table_name(parser);
	ARENA_PUSH(parser->arena, &parser->statement->tables, table);
}

static void begin(struct ddl_parser *parser, enum statement_kind kind)
{
	parser->statement->kind = kind;
	TAKE(parser, "IF EXISTS");
	parser->statement->if_not_exists = TAKE(parser, "IF NOT EXISTS");
	add_table(parser);
}

static void skip_wait(struct ddl_parser *parser)
{
	if (!TAKE(parser, "NOWAIT") && TAKE(parser, "WAIT"))
		ddl_skip(parser);
}

static void moves_rows(struct ddl_parser *parser, const char *how)
{
	parser->statement->unclear = parser->statement->unclear ? parser->statement->unclear : how;
	ddl_fail(parser);
}

static const char *option_value(struct ddl_parser *parser)
{
	TAKE(parser, "=");
	return ddl_name(parser);
}

static bool read_charset_option(struct ddl_parser *parser)
{
	if (TAKE(parser, "DEFAULT CHARSET|DEFAULT CHARACTER SET|DEFAULT CHAR SET|CHARSET|CHARACTER SET|CHAR SET"))
		parser->statement->charset = option_value(parser);
	else if (TAKE(parser, "DEFAULT COLLATE|COLLATE"))
		parser->statement->collation = option_value(parser);
	else
		return false;
	return true;
}

/* Any NAME = value is an option, since engines add their own. Without the sign, only the known ones are. */
static bool skip_other_option(struct ddl_parser *parser)
{
	struct ddl_lexer ahead = parser->lexer;
	ddl_lexer_next(&ahead);
	if (ddl_at_name(&parser->lexer) && ddl_sees(&ahead, "="))
		parser->lexer = ahead;
	else if (!TAKE(parser,
	             "ALGORITHM|LOCK|ROW_FORMAT|KEY_BLOCK_SIZE|AVG_ROW_LENGTH|MAX_ROWS|MIN_ROWS|CHECKSUM|"
	             "PACK_KEYS|DELAY_KEY_WRITE|STATS_PERSISTENT|STATS_AUTO_RECALC|STATS_SAMPLE_PAGES|"
	             "TABLESPACE|STORAGE|COMPRESSION|ENCRYPTION|DATA DIRECTORY|INDEX DIRECTORY|AUTOEXTEND_SIZE"))
		return false;
	TAKE(parser, "=");
	ddl_skip(parser);
	return true;
}

static bool read_table_option(struct ddl_parser *parser)
{
	struct statement *statement = parser->statement;
	if (TAKE(parser, "ENGINE|STORAGE ENGINE")) {
		statement->engine = option_value(parser);
	} else if (TAKE(parser, "COMMENT")) {
		statement->comment = ddl_as_utf8(parser->arena, slice_of(option_value(parser)));
	} else if (TAKE(parser, "AUTO_INCREMENT =|AUTO_INCREMENT")) {
		if (!parse_int(ddl_skip(parser), &statement->next_count))
			statement->next_count = 0;
	} else if (TAKE(parser, "WITH SYSTEM VERSIONING")) {
		statement->versioning = VERSIONING_ON;
	} else if (TAKE(parser, "SEQUENCE =")) {
		moves_rows(parser, "it is a sequence");
	} else {
		return read_charset_option(parser) || skip_other_option(parser);
	}
	return true;
}

/* How rows are spread over partitions is no part of a mirror. */
static void skip_partitioning(struct ddl_parser *parser)
{
	while (parser->lexer.kind != DDL_END && !SEES(parser, "SELECT"))
		ddl_skip(parser);
}

static void read_elements(struct ddl_parser *parser, bool lenient)
{
	do
		if (!ddl_constraint(parser))
			ddl_column(parser, (struct clause){ .kind = CLAUSE_ADD_COLUMN, .lenient = lenient });
	while (TAKE(parser, ","));
	ddl_expect(parser, ")");
}

/* With rows logged, the server writes CREATE ... SELECT as a plain CREATE. So a SELECT here is not understood. */
static void read_create_table(struct ddl_parser *parser)
{
	begin(parser, STATEMENT_CREATE);
	if (TAKE(parser, "LIKE|( LIKE")) {
		add_table(parser);
		TAKE(parser, ")");
		return;
	}
	ddl_expect(parser, "(");
	read_elements(parser, false);
	while (read_table_option(parser) || TAKE(parser, ",|START TRANSACTION"))
		continue;
	if (TAKE(parser, "PARTITION BY"))
		skip_partitioning(parser);
}

static void read_add(struct ddl_parser *parser)
{
	if (TAKE(parser, "PARTITION")) {
		skip_partitioning(parser);
	} else if (TAKE(parser, "SYSTEM VERSIONING")) {
		parser->statement->versioning = VERSIONING_ON;
	} else if (!ddl_constraint(parser)) {
		TAKE(parser, "COLUMN");
		bool lenient = TAKE(parser, "IF NOT EXISTS");
		if (TAKE(parser, "("))
			read_elements(parser, lenient);
		else
			ddl_column(parser, (struct clause){ .kind = CLAUSE_ADD_COLUMN, .lenient = lenient });
	}
}

/* [IF EXISTS] name */
static struct clause named_clause(struct ddl_parser *parser, enum clause_kind kind)
{
	struct clause clause = { .kind = kind, .lenient = TAKE(parser, "IF EXISTS") };
	clause.name = ddl_name(parser);
	return clause;
}

static void read_drop(struct ddl_parser *parser)
{
	struct clause clause = { .kind = CLAUSE_DROP_INDEX, .name = "PRIMARY" };
	if (TAKE(parser, "PARTITION")) {
		moves_rows(parser, "DROP PARTITION removes rows without logging them");
	} else if (TAKE(parser, "SYSTEM VERSIONING")) {
		parser->statement->versioning = VERSIONING_OFF;
		return;
	} else if (TAKE(parser, "CHECK|PERIOD FOR|PERIOD IF")) {
		ddl_skip_item(parser);
		return;
	} else if (TAKE(parser, "INDEX|KEY")) {
		clause = named_clause(parser, CLAUSE_DROP_INDEX);
	} else if (TAKE(parser, "FOREIGN KEY")) {
		clause = named_clause(parser, CLAUSE_DROP_REFERENCE);
	} else if (TAKE(parser, "CONSTRAINT")) {
		clause = named_clause(parser, CLAUSE_DROP_CONSTRAINT);
	} else if (!TAKE(parser, "PRIMARY KEY")) {
		TAKE(parser, "COLUMN");
		clause = named_clause(parser, CLAUSE_DROP_COLUMN);
		TAKE(parser, "RESTRICT|CASCADE");
	}
	ddl_add_clause(parser, &clause);
}

static void read_alter_column(struct ddl_parser *parser)
{
	if (TAKE(parser, "INDEX|KEY|CHECK|CONSTRAINT")) {
		ddl_skip_item(parser);
		return;
	}
	TAKE(parser, "COLUMN");
	struct clause clause = named_clause(parser, CLAUSE_SET_DEFAULT);
	if (TAKE(parser, "SET VISIBLE|SET INVISIBLE"))
		return;
	if (TAKE(parser, "SET DEFAULT"))
		clause.column.preset = ddl_default(parser);
	else
		ddl_expect(parser, "DROP DEFAULT");
	ddl_add_clause(parser, &clause);
}

static void read_rename(struct ddl_parser *parser)
{
	bool is_column = TAKE(parser, "COLUMN");
	if (!is_column && !TAKE(parser, "INDEX|KEY")) {
		TAKE(parser, "TO|AS|=");
		parser->statement->new_name = ddl_table_name(parser);
		return;
	}
	struct clause clause = named_clause(parser, is_column ? CLAUSE_RENAME_COLUMN : CLAUSE_RENAME_INDEX);
	ddl_expect(parser, "TO");
	clause.column.name = ddl_name(parser);
	ddl_add_clause(parser, &clause);
}

static bool read_partition_clause(struct ddl_parser *parser)
{
	if (TAKE(parser,
	        "PARTITION BY|REMOVE PARTITIONING|COALESCE PARTITION|REORGANIZE PARTITION|ANALYZE PARTITION|"
	        "CHECK PARTITION|OPTIMIZE PARTITION|REBUILD PARTITION|REPAIR PARTITION")) {
		skip_partitioning(parser);
	} else if (SEES(parser, "EXCHANGE PARTITION|CONVERT PARTITION|CONVERT TABLE")) {
		while (parser->lexer.kind != DDL_END && !TAKE(parser, "TABLE"))
			ddl_skip(parser);
		add_table(parser);
		moves_rows(parser, "rows move between a partition and a table without being logged");
	} else if (TAKE(parser, "TRUNCATE PARTITION")) {
		if (TAKE(parser, "ALL"))
			parser->statement->kind = STATEMENT_TRUNCATE;
		else
			moves_rows(parser, "TRUNCATE PARTITION removes rows without logging them");
	} else if (TAKE(parser, "DISCARD|IMPORT")) {
		moves_rows(parser, "a tablespace brings or takes rows without logging them");
	} else {
		return false;
	}
	return true;
}

static void read_alter_clause(struct ddl_parser *parser)
{
	if (TAKE(parser, "ADD")) {
		read_add(parser);
	} else if (TAKE(parser, "DROP")) {
		read_drop(parser);
	} else if (TAKE(parser, "MODIFY COLUMN|MODIFY")) {
		ddl_column(
		    parser, (struct clause){ .kind = CLAUSE_CHANGE_COLUMN, .lenient = TAKE(parser, "IF EXISTS") });
	} else if (TAKE(parser, "CHANGE COLUMN|CHANGE")) {
		ddl_column(parser, named_clause(parser, CLAUSE_CHANGE_COLUMN));
	} else if (TAKE(parser, "ALTER")) {
		read_alter_column(parser);
	} else if (TAKE(parser, "RENAME")) {
		read_rename(parser);
	} else if (TAKE(parser, "CONVERT TO")) {
		parser->statement->converts = true;
	} else if (TAKE(parser, "ORDER BY")) {
		do
			ddl_skip_item(parser);
		while (TAKE(parser, ","));
	} else if (!TAKE(parser,
	               "FORCE|ENABLE KEYS|DISABLE KEYS|WITH VALIDATION|WITHOUT VALIDATION|SECONDARY_LOAD|"
	               "SECONDARY_UNLOAD|,") &&
	    !read_partition_clause(parser) && !read_table_option(parser)) {
		ddl_fail(parser);
	}
}

static void read_alter_table(struct ddl_parser *parser)
{
	begin(parser, STATEMENT_ALTER);
	skip_wait(parser);
	while (parser->lexer.kind != DDL_END && !SEES(parser, ";"))
		read_alter_clause(parser);
}

static void skip_rest(struct ddl_parser *parser)
{
	parser->lexer.at = parser->lexer.end;
	ddl_lexer_next(&parser->lexer);
}

static void read_create_index(struct ddl_parser *parser, enum index_kind kind)
{
	struct clause clause = {
		.kind = CLAUSE_ADD_INDEX, .lenient = TAKE(parser, "IF NOT EXISTS"), .index.kind = kind
	};
	clause.index.name = ddl_name(parser);
	if (TAKE(parser, "USING|TYPE"))
		ddl_skip(parser);
	ddl_expect(parser, "ON");
	begin(parser, STATEMENT_ALTER);
	ddl_key_parts(parser, &clause.index);
	if (parser->statement->or_replace)
		ddl_add_clause(parser,
		    &(struct clause){ .kind = CLAUSE_DROP_INDEX, .lenient = true, .name = clause.index.name });
	ddl_add_clause(parser, &clause);
	skip_rest(parser);
}

static void read_database(struct ddl_parser *parser, enum statement_kind kind)
{
	struct statement *statement = parser->statement;
	statement->kind = kind;
	TAKE(parser, "IF EXISTS");
	statement->if_not_exists = TAKE(parser, "IF NOT EXISTS");
	bool unnamed =
	    kind == STATEMENT_ALTER_DATABASE && SEES(parser, "DEFAULT|CHARACTER|CHARSET|CHAR|COLLATE|READ");
	statement->name = unnamed ? parser->session->database : ddl_name(parser);
	if (parser->session->server->lower_case_names)
		statement->name = ddl_lower_case(parser->arena, statement->name);
	while (parser->lexer.kind != DDL_END)
		if (!read_charset_option(parser))
			ddl_skip(parser);
}

static void read_create(struct ddl_parser *parser)
{
	static const char *const indexes[] = { [INDEX_PLAIN] = "INDEX",
		[INDEX_UNIQUE] = "UNIQUE INDEX",
		[INDEX_FULLTEXT] = "FULLTEXT INDEX",
		[INDEX_SPATIAL] = "SPATIAL INDEX",
		[INDEX_VECTOR] = "VECTOR INDEX" };
	parser->statement->or_replace = TAKE(parser, "OR REPLACE");
	TAKE(parser, "ONLINE|OFFLINE");
	if (TAKE(parser, "TABLE"))
		read_create_table(parser);
	else if (TAKE(parser, "DATABASE|SCHEMA"))
		read_database(parser, STATEMENT_CREATE_DATABASE);
	for (size_t kind = 0; parser->statement->kind == STATEMENT_OTHER && kind < COUNT(indexes); kind++)
		if (indexes[kind] != NULL && TAKE(parser, indexes[kind]))
			read_create_index(parser, (enum index_kind)kind);
}

static void read_drop_statement(struct ddl_parser *parser)
{
	if (TAKE(parser, "TABLE|TABLES")) {
		begin(parser, STATEMENT_DROP);
		while (TAKE(parser, ","))
			add_table(parser);
	} else if (TAKE(parser, "DATABASE|SCHEMA")) {
		read_database(parser, STATEMENT_DROP_DATABASE);
	} else if (TAKE(parser, "INDEX|ONLINE INDEX|OFFLINE INDEX")) {
		struct clause clause = named_clause(parser, CLAUSE_DROP_INDEX);
		ddl_expect(parser, "ON");
		begin(parser, STATEMENT_ALTER);
		ddl_add_clause(parser, &clause);
	}
	skip_rest(parser);
}

static void read_rename_tables(struct ddl_parser *parser)
{
	parser->statement->kind = STATEMENT_RENAME;
	TAKE(parser, "IF EXISTS");
	do {
		add_table(parser);
		skip_wait(parser);
		ddl_expect(parser, "TO");
		add_table(parser);
	} while (TAKE(parser, ","));
}

/* An INSERT or a LOAD writes the table that it names first. An UPDATE or a DELETE may write any that it names. */
static void read_write(struct ddl_parser *parser)
{
	struct statement *statement = parser->statement;
	statement->kind = STATEMENT_WRITE;
	if (TAKE(parser, "INSERT|REPLACE")) {
		while (TAKE(parser, "LOW_PRIORITY|HIGH_PRIORITY|DELAYED|IGNORE|INTO"))
			continue;
		add_table(parser);
	} else if (TAKE(parser, "LOAD")) {
		while (parser->lexer.kind != DDL_END && !TAKE(parser, "INTO TABLE"))
			ddl_lexer_next(&parser->lexer);
		add_table(parser);
	} else if (SEES(parser, "UPDATE|DELETE|WITH")) {
		while (parser->lexer.kind != DDL_END && statement->tables.count < MAX_WRITTEN_NAMES)
			if (ddl_at_name(&parser->lexer))
				add_table(parser);
			else
				ddl_lexer_next(&parser->lexer);
	}
	if (statement->unclear != NULL || statement->tables.count == MAX_WRITTEN_NAMES)
		statement->tables.count = 0;
	skip_rest(parser);
}

static void read_savepoint(struct ddl_parser *parser, enum statement_kind kind)
{
	parser->statement->kind = kind;
	parser->statement->name = ddl_lower_case(parser->arena, ddl_name(parser));
}

static void read_statement(struct ddl_parser *parser)
{
	if (TAKE(parser, "SET STATEMENT"))
		while (parser->lexer.kind != DDL_END && !TAKE(parser, "FOR"))
			ddl_skip(parser);
	if (TAKE(parser, "CREATE")) {
		read_create(parser);
	} else if (TAKE(parser, "ALTER")) {
		TAKE(parser, "ONLINE");
		parser->statement->ignore = TAKE(parser, "IGNORE ONLINE|IGNORE");
		if (TAKE(parser, "TABLE"))
			read_alter_table(parser);
		else if (TAKE(parser, "DATABASE|SCHEMA"))
			read_database(parser, STATEMENT_ALTER_DATABASE);
	} else if (TAKE(parser, "DROP")) {
		read_drop_statement(parser);
	} else if (TAKE(parser, "RENAME TABLE|RENAME TABLES")) {
		read_rename_tables(parser);
	} else if (TAKE(parser, "TRUNCATE TABLE|TRUNCATE")) {
		begin(parser, STATEMENT_TRUNCATE);
		skip_wait(parser);
	} else if (TAKE(parser, "SAVEPOINT")) {
		read_savepoint(parser, STATEMENT_SAVEPOINT);
	} else if (TAKE(parser, "ROLLBACK TO SAVEPOINT|ROLLBACK TO")) {
		read_savepoint(parser, STATEMENT_ROLLBACK_TO);
	} else if (TAKE(parser, "ANALYZE FORMAT = JSON|ANALYZE"),
	    SEES(parser, "INSERT|REPLACE|UPDATE|DELETE|LOAD|WITH|SELECT|DO|CALL")) {
		read_write(parser);
	}
}

void ddl_parse(
    struct statement *statement, struct slice text, const struct ddl_session *session, struct arena *arena)
{
	*statement = (struct statement){ 0 };
	struct slice start = { text.ptr, MIN(text.len, (size_t)DDL_MAX_BYTES) };
	struct ddl_parser parser = { ddl_lexer_start(start, session->server, session->sql_mode), session, arena,
		statement };
	read_statement(&parser);
	TAKE(&parser, ";");
	if (statement->kind != STATEMENT_OTHER && parser.lexer.kind != DDL_END)
		ddl_fail(&parser);
	if (text.len > DDL_MAX_BYTES)
		statement->unclear = "the statement is too long";
}
