/* The parser's small rules, and those for keys. */
#include "cdc/mysql/ddl_parser.h"

#include "lib/encode.h"

enum { QUOTED_BYTES = 30 };

void *ddl_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
	if (count < *capacity)
		return items;
	*capacity = MAX(2 * count, (size_t)2);
	void *grown = arena_alloc(arena, *capacity * size);
	return count > 0 ? memcpy(grown, items, count * size) : grown;
}

int name_list_find(const struct name_list *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++)
		if (ddl_same_name(list->items[i], name))
			return (int)i;
	return -1;
}

/* Only a word is quoted, since a string could be a password or a row's value. */
void ddl_fail(struct ddl_parser *parser)
{
	struct ddl_lexer *lexer = &parser->lexer;
	struct slice near = ddl_at_name(lexer) ? lexer->token
	    : lexer->kind == DDL_END           ? SLICE("its end")
	                                       : SLICE("a value or a sign");
	if (parser->statement->unclear == NULL)
		parser->statement->unclear = arena_printf(parser->arena, "the statement is not understood at %.*s",
		    (int)MIN(near.len, (size_t)QUOTED_BYTES), near.ptr);
	lexer->at = lexer->end;
	ddl_lexer_next(lexer);
}

void ddl_expect(struct ddl_parser *parser, const char *choices)
{
	if (!TAKE(parser, choices))
		ddl_fail(parser);
}

bool ddl_at_item_end(const struct ddl_parser *parser)
{
	return parser->lexer.kind == DDL_END || SEES(parser, ",|)|;");
}

struct slice ddl_skip(struct ddl_parser *parser)
{
	struct ddl_lexer *lexer = &parser->lexer;
	const char *start = lexer->start;
	long depth = 0;
	do {
		if (lexer->kind == DDL_END) {
			ddl_fail(parser);
			return SLICE("");
		}
		depth += lexer->kind == DDL_SYMBOL ? (*lexer->start == '(') - (*lexer->start == ')') : 0;
		ddl_lexer_next(lexer);
	} while (depth > 0);
	return (struct slice){ start, (size_t)(lexer->before - start) };
}

void ddl_skip_item(struct ddl_parser *parser)
{
	while (!ddl_at_item_end(parser))
		ddl_skip(parser);
}

const char *ddl_name(struct ddl_parser *parser)
{
	if (!ddl_at_name(&parser->lexer) && parser->lexer.kind != DDL_STRING) {
		ddl_fail(parser);
		return "";
	}
	const char *name = ddl_token_text(&parser->lexer, parser->arena).ptr;
	ddl_lexer_next(&parser->lexer);
	return name;
}

struct table_name ddl_table_name(struct ddl_parser *parser)
{
	struct table_name table = { parser->session->database, NULL };
	TAKE(parser, ".");
	table.name = ddl_name(parser);
	if (TAKE(parser, "."))
		table = (struct table_name){ table.name, ddl_name(parser) };
	if (parser->session->server->lower_case_names)
		table = (struct table_name){ ddl_lower_case(parser->arena, table.database),
			ddl_lower_case(parser->arena, table.name) };
	return table;
}

int64_t ddl_integer(struct ddl_parser *parser)
{
	int64_t number;
	if (parser->lexer.kind != DDL_NUMBER || !parse_int(parser->lexer.token, &number) || number > UINT32_MAX) {
		ddl_fail(parser);
		return 0;
	}
	ddl_lexer_next(&parser->lexer);
	return number;
}

void ddl_add_clause(struct ddl_parser *parser, const struct clause *clause)
{
	if (parser->statement->clauses.count == DDL_MAX_CLAUSES)
		ddl_fail(parser);
	if (parser->statement->unclear == NULL)
		ARENA_PUSH(parser->arena, &parser->statement->clauses, *clause);
}

static struct index_part read_key_part(struct ddl_parser *parser)
{
	struct index_part part = { 0 };
	if (SEES(parser, "("))
		part.expression = ddl_as_utf8(parser->arena, ddl_skip(parser));
	else
		part.column = ddl_name(parser);
	if (TAKE(parser, "(")) {
		part.prefix = (uint32_t)ddl_integer(parser);
		ddl_expect(parser, ")");
	}
	part.descending = !TAKE(parser, "ASC") && TAKE(parser, "DESC");
	return part;
}

void ddl_key_parts(struct ddl_parser *parser, struct index_spec *index)
{
	ddl_expect(parser, "(");
	do
		ARENA_PUSH(parser->arena, &index->parts, read_key_part(parser));
	while (index->parts.count < DDL_MAX_KEY_PARTS && TAKE(parser, ","));
	/* A key with a period is unique only together with the time, so it is no identity. */
	if (TAKE(parser, "WITHOUT OVERLAPS")) {
		index->parts.count--;
		index->name = index->kind == INDEX_PRIMARY ? "PRIMARY" : index->name;
		index->kind = INDEX_PLAIN;
	}
	ddl_expect(parser, ")");
}

static enum foreign_action read_action(struct ddl_parser *parser)
{
	if (TAKE(parser, "CASCADE"))
		return FOREIGN_CASCADE;
	if (TAKE(parser, "SET NULL"))
		return FOREIGN_SET_NULL;
	ddl_expect(parser, "RESTRICT|NO ACTION|SET DEFAULT");
	return FOREIGN_NONE;
}

void ddl_references(struct ddl_parser *parser, struct reference *reference)
{
	/* A parent with no database is in its child's. */
	const struct ddl_session *session = parser->session;
	struct ddl_session beside_child = *session;
	beside_child.database = parser->statement->tables.items[0].database;
	parser->session = &beside_child;
	reference->parent = ddl_table_name(parser);
	parser->session = session;
	if (TAKE(parser, "(")) {
		do
			ARENA_PUSH(parser->arena, &reference->parent_columns, ddl_name(parser));
		while (reference->parent_columns.count < DDL_MAX_KEY_PARTS && TAKE(parser, ","));
		ddl_expect(parser, ")");
	} else if (session->server->engine == ENGINE_MARIADB) {
		for (size_t i = 0; i < reference->columns.count; i++)
			ARENA_PUSH(parser->arena, &reference->parent_columns, reference->columns.items[i]);
	}
	for (;;) {
		if (TAKE(parser, "ON DELETE"))
			reference->on_delete = read_action(parser);
		else if (TAKE(parser, "ON UPDATE"))
			reference->on_update = read_action(parser);
		else if (!TAKE(parser, "MATCH FULL|MATCH PARTIAL|MATCH SIMPLE"))
			return;
	}
}

/* [IF NOT EXISTS] [name] [USING type] (parts) */
static void read_key(struct ddl_parser *parser, struct clause *clause)
{
	clause->lenient |= TAKE(parser, "IF NOT EXISTS");
	if (!SEES(parser, "(|USING"))
		clause->index.name = ddl_name(parser);
	if (TAKE(parser, "USING|TYPE"))
		ddl_skip(parser);
	ddl_key_parts(parser, &clause->index);
}

static void read_foreign_key(struct ddl_parser *parser, struct clause *clause)
{
	const char *constraint = clause->index.name;
	clause->kind = CLAUSE_ADD_REFERENCE;
	read_key(parser, clause);
	bool named_as_index = parser->session->server->engine == ENGINE_MARIADB;
	clause->reference.name = constraint ? constraint : named_as_index ? clause->index.name : NULL;
	clause->index.name = constraint ? constraint : clause->index.name;
	VEC_FOREACH (part, &clause->index.parts)
		ARENA_PUSH(parser->arena, &clause->reference.columns, part->column ? part->column : "");
	ddl_expect(parser, "REFERENCES");
	ddl_references(parser, &clause->reference);
}

bool ddl_constraint(struct ddl_parser *parser)
{
	static const struct {
		const char *words;
		enum index_kind kind;
	} keys[] = { { "PRIMARY KEY", INDEX_PRIMARY }, { "UNIQUE KEY|UNIQUE INDEX|UNIQUE", INDEX_UNIQUE },
		{ "KEY|INDEX", INDEX_PLAIN }, { "FULLTEXT KEY|FULLTEXT INDEX|FULLTEXT", INDEX_FULLTEXT },
		{ "SPATIAL KEY|SPATIAL INDEX|SPATIAL", INDEX_SPATIAL },
		{ "VECTOR KEY|VECTOR INDEX", INDEX_VECTOR } };
	struct clause clause = { .kind = CLAUSE_ADD_INDEX };
	size_t key = 0;
	if (TAKE(parser, "CONSTRAINT")) {
		clause.lenient = TAKE(parser, "IF NOT EXISTS");
		clause.index.name = SEES(parser, "PRIMARY|UNIQUE|FOREIGN|CHECK") ? NULL : ddl_name(parser);
	}
	while (key < COUNT(keys) && !TAKE(parser, keys[key].words))
		key++;
	if (key < COUNT(keys)) {
		clause.index.kind = keys[key].kind;
		read_key(parser, &clause);
	} else if (TAKE(parser, "FOREIGN KEY")) {
		read_foreign_key(parser, &clause);
	} else if (TAKE(parser, "CHECK")) {
		clause = (struct clause){ .kind = CLAUSE_CHECK_JSON, .name = ddl_check(parser) };
	} else if (TAKE(parser, "PERIOD FOR|PERIOD IF")) {
		clause.kind = CLAUSE_CHECK_JSON;
	} else {
		return false;
	}
	ddl_skip_item(parser);
	if (clause.kind != CLAUSE_CHECK_JSON || clause.name != NULL)
		ddl_add_clause(parser, &clause);
	return true;
}
