/* ddl_parser: what the parts of the parser share. After a fault the lexer stands at the end, so all loops stop. */
#pragma once

#include "cdc/mysql/ddl.h"

struct ddl_parser {
	struct ddl_lexer lexer;
	const struct ddl_session *session;
	struct arena *arena;
	struct statement *statement;
};

#define TAKE(parser, choices) ddl_accept_any(&(parser)->lexer, (choices))
#define SEES(parser, choices) ddl_sees(&(parser)->lexer, (choices))

/* Makes the statement unclear, at the current token. */
void ddl_fail(struct ddl_parser *parser);
void ddl_expect(struct ddl_parser *parser, const char *choices);
/* At a comma, a closing parenthesis or the end? */
bool ddl_at_item_end(const struct ddl_parser *parser);
/* Passes one token, or a whole group in parentheses, and returns what it passed. */
struct slice ddl_skip(struct ddl_parser *parser);
void ddl_skip_item(struct ddl_parser *parser);

/* A name, which may also be written as a string. Empty after a fault. */
const char *ddl_name(struct ddl_parser *parser);
struct table_name ddl_table_name(struct ddl_parser *parser);
int64_t ddl_integer(struct ddl_parser *parser);
void ddl_add_clause(struct ddl_parser *parser, const struct clause *clause);

/* Completes `clause` with a column's name and definition, and adds it, and then any keys that it declares. */
void ddl_column(struct ddl_parser *parser, struct clause clause);
struct literal ddl_default(struct ddl_parser *parser);
/* After CHECK: the column, if it is MariaDB's test for JSON; else NULL. */
const char *ddl_check(struct ddl_parser *parser);

/* A key or a constraint, if one is next. */
bool ddl_constraint(struct ddl_parser *parser);
void ddl_key_parts(struct ddl_parser *parser, struct index_spec *index);
/* After REFERENCES. */
void ddl_references(struct ddl_parser *parser, struct reference *reference);
