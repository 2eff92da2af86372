/* The parser's rules for a column: its type, its default and its other attributes. */
#include "cdc/mysql/ddl_parser.h"

#include "cdc/mysql/charset.h"
#include "lib/encode.h"

enum { FLOAT_MAX_PRECISION = 24, MAX_LABELS = 65535 };

static bool is_mariadb(const struct ddl_parser *parser)
{
	return parser->session->server->engine == ENGINE_MARIADB;
}

/* Hex or binary digits as bytes, with zeros in front to fill the first. */
static struct slice radix_bytes(struct ddl_parser *parser)
{
	struct slice digits = parser->lexer.token;
	size_t bits = parser->lexer.kind == DDL_HEX ? 4 : 1, len = (digits.len * bits + 7) / 8;
	char *bytes = arena_zero(parser->arena, len + 1);
	for (size_t i = 0; i < digits.len; i++) {
		unsigned long digit = strtoul((char[]){ digits.ptr[digits.len - 1 - i], 0 }, NULL, 16);
		char *byte = &bytes[len - 1 - i * bits / 8];
		*byte = (char)((uint8_t)*byte | digit << i * bits % 8);
	}
	ddl_lexer_next(&parser->lexer);
	return (struct slice){ bytes, len };
}

/* Strings that follow each other are one. */
static struct slice joined_strings(struct ddl_parser *parser)
{
	struct buf joined = { 0 };
	for (; parser->lexer.kind == DDL_STRING; ddl_lexer_next(&parser->lexer)) {
		struct slice text = ddl_token_text(&parser->lexer, parser->arena);
		buf_add(&joined, text.ptr, text.len);
	}
	struct slice text = { arena_strndup(parser->arena, joined.ptr, joined.len), joined.len };
	buf_free(&joined);
	return text;
}

static bool read_string(struct ddl_parser *parser, struct literal *literal)
{
	struct ddl_lexer start = parser->lexer;
	bool is_utf8 = TAKE(parser, "_UTF8MB4|_UTF8MB3|_UTF8|N|DATE|TIMESTAMP|TIME");
	bool is_other = !is_utf8 && start.kind == DDL_WORD && *start.start == '_';
	if (is_other)
		ddl_lexer_next(&parser->lexer);
	if (parser->lexer.kind == DDL_HEX || parser->lexer.kind == DDL_BITS) {
		*literal = (struct literal){ is_utf8 ? LITERAL_STRING : LITERAL_BYTES, radix_bytes(parser) };
	} else if (parser->lexer.kind == DDL_STRING) {
		*literal = (struct literal){ LITERAL_STRING, joined_strings(parser) };
	} else {
		parser->lexer = start;
		return false;
	}
	if (is_other && !ddl_sees(&start, "_BINARY") && !text_is_ascii(literal->text))
		*literal = (struct literal){ LITERAL_EXPRESSION, SLICE("") };
	else if (literal->text.len == 0 && is_mariadb(parser) &&
	    (parser->session->sql_mode & MODE_EMPTY_STRING_IS_NULL))
		literal->kind = LITERAL_NULL;
	return true;
}

static bool read_now(struct ddl_parser *parser, struct literal *literal)
{
	if (!TAKE(parser, "CURRENT_TIMESTAMP|NOW|LOCALTIMESTAMP|LOCALTIME"))
		return false;
	*literal = (struct literal){ LITERAL_NOW, SLICE("") };
	if (TAKE(parser, "(")) {
		if (parser->lexer.kind == DDL_NUMBER)
			literal->text = slice_of(arena_printf(parser->arena, "%d", (int)(ddl_integer(parser) % 7)));
		ddl_expect(parser, ")");
	}
	return true;
}

static bool read_literal(struct ddl_parser *parser, struct literal *literal)
{
	static const struct {
		const char *words;
		struct literal literal;
	} named[] = { { "NULL", { LITERAL_NULL, { "", 0 } } }, { "TRUE", { LITERAL_NUMBER, { "1", 1 } } },
		{ "FALSE", { LITERAL_NUMBER, { "0", 1 } } }, { "JSON_ARRAY ( )", { LITERAL_STRING, { "[]", 2 } } },
		{ "JSON_OBJECT ( )", { LITERAL_STRING, { "{}", 2 } } } };
	for (size_t i = 0; i < COUNT(named); i++) {
		if (TAKE(parser, named[i].words)) {
			*literal = named[i].literal;
			return true;
		}
	}
	bool negative = TAKE(parser, "-"), has_sign = negative || TAKE(parser, "+");
	if (parser->lexer.kind != DDL_NUMBER)
		return !has_sign && (read_now(parser, literal) || read_string(parser, literal));
	const char *digits = ddl_token_text(&parser->lexer, parser->arena).ptr;
	*literal = (struct literal){ LITERAL_NUMBER,
		slice_of(arena_printf(parser->arena, "%s%s", negative ? "-" : "", digits)) };
	ddl_lexer_next(&parser->lexer);
	return true;
}

/* Is it only literals and calls of the server's own functions, which mean the same on any server of the kind? */
static bool stands_alone(const struct ddl_parser *parser, struct slice expression)
{
	struct ddl_lexer lexer = ddl_lexer_start(expression, parser->session->server, parser->session->sql_mode);
	if ((lexer.sql_mode & (MODE_NO_BACKSLASH_ESCAPES | MODE_ANSI_QUOTES)) ||
	    memchr(expression.ptr, '\\', expression.len) || !text_is_ascii(expression))
		return false;
	while (lexer.kind != DDL_END) {
		bool is_word = lexer.kind == DDL_WORD && *lexer.start != '_';
		if (lexer.kind == DDL_QUOTED_NAME || ddl_sees(&lexer, "NEXTVAL|LASTVAL|.|@|;"))
			return false;
		ddl_lexer_next(&lexer);
		if (is_word && !ddl_sees(&lexer, "("))
			return false;
	}
	return true;
}

struct literal ddl_default(struct ddl_parser *parser)
{
	struct ddl_lexer start = parser->lexer;
	struct literal literal;
	size_t depth = 0;
	while (TAKE(parser, "("))
		depth++;
	bool is_literal = read_literal(parser, &literal);
	while (depth > 0 && TAKE(parser, ")"))
		depth--;
	if ((is_literal && depth == 0) || parser->statement->unclear != NULL)
		return is_literal ? literal : (struct literal){ LITERAL_EXPRESSION, SLICE("") };
	/* MariaDB takes a call, a column or a sequence without parentheses around it. */
	parser->lexer = start;
	TAKE(parser, "NEXT VALUE FOR|PREVIOUS VALUE FOR|-");
	bool is_call = ddl_at_name(&parser->lexer);
	do
		ddl_skip(parser);
	while (TAKE(parser, "."));
	if (is_call && SEES(parser, "("))
		ddl_skip(parser);
	struct slice text = { start.start, (size_t)(parser->lexer.before - start.start) };
	literal = (struct literal){ LITERAL_EXPRESSION, SLICE("") };
	if (parser->statement->unclear == NULL && stands_alone(parser, text))
		literal.text =
		    slice_of(arena_printf(parser->arena, is_call ? "(%.*s)" : "%.*s", (int)text.len, text.ptr));
	return literal;
}

static void read_labels(struct ddl_parser *parser, struct column_spec *column)
{
	ddl_expect(parser, "(");
	do {
		struct literal label;
		if (!read_string(parser, &label) || label.kind == LITERAL_EXPRESSION ||
		    (label.kind == LITERAL_BYTES && !text_is_ascii(label.text)) ||
		    strlen(label.text.ptr) != label.text.len || column->labels.count == MAX_LABELS) {
			ddl_fail(parser);
			return;
		}
		while (label.text.len > 0 && label.text.ptr[label.text.len - 1] == ' ')
			label.text.len--;
		ARENA_PUSH(
		    parser->arena, &column->labels, arena_strndup(parser->arena, label.text.ptr, label.text.len));
	} while (TAKE(parser, ","));
	ddl_expect(parser, ")");
}

/* Those that stand for a type and something more. Returns whether the column is a key by it. */
static bool read_shorthand(struct ddl_parser *parser, struct column_spec *column)
{
	if (TAKE(parser, "BOOL|BOOLEAN")) {
		column->base = base_type_named("tinyint");
		column->length = 1;
	} else if (TAKE(parser, "SERIAL")) {
		column->base = base_type_named("bigint");
		return column->is_unsigned = column->not_null = column->counts = true;
	} else if (TAKE(parser, "NVARCHAR|NCHAR VARCHAR|NCHAR VARYING")) {
		column->base = base_type_named("varchar");
		column->charset = "utf8mb3";
	} else if (TAKE(parser, "NCHAR")) {
		column->base = base_type_named("char");
		column->charset = "utf8mb3";
	} else if (TAKE(parser, "NATIONAL")) {
		column->charset = "utf8mb3";
	} else if ((parser->session->sql_mode & MODE_REAL_AS_FLOAT) && TAKE(parser, "REAL")) {
		column->base = base_type_named("float");
	} else if (is_mariadb(parser) && TAKE(parser, "JSON")) {
		column->base = base_type_named("longtext");
		column->collation = "utf8mb4_bin";
		column->holds_json = true;
	}
	return false;
}

static void read_type(struct ddl_parser *parser, struct column_spec *column)
{
	for (const struct base_type *type = base_types; column->base == NULL && type->name != NULL; type++)
		if (TAKE(parser, type->spellings))
			column->base = type;
	if (column->base == NULL || (is_mariadb(parser) && (parser->session->sql_mode & MODE_ORACLE))) {
		ddl_fail(parser);
	} else if (column->base->kind == TYPE_ENUM || column->base->kind == TYPE_SET) {
		read_labels(parser, column);
	} else if (TAKE(parser, "(")) {
		column->length = ddl_integer(parser);
		if (TAKE(parser, ","))
			column->scale = ddl_integer(parser);
		ddl_expect(parser, ")");
		if (column->base->kind == TYPE_FLOAT && column->scale < 0) {
			column->base = base_type_named(column->length > FLOAT_MAX_PRECISION ? "double" : "float");
			column->length = -1;
		}
	}
}

const char *ddl_check(struct ddl_parser *parser)
{
	struct ddl_lexer ahead = parser->lexer;
	const char *column = NULL;
	if (is_mariadb(parser) && ddl_accept(&ahead, "( JSON_VALID (") && ddl_at_name(&ahead)) {
		column = ddl_token_text(&ahead, parser->arena).ptr;
		ddl_lexer_next(&ahead);
	}
	ddl_skip(parser);
	TAKE(parser, "NOT ENFORCED|ENFORCED");
	return ddl_sees(&ahead, ") )") ? column : NULL;
}

static bool read_type_option(struct ddl_parser *parser, struct column_spec *column)
{
	if (TAKE(parser, "UNSIGNED"))
		column->is_unsigned = true;
	else if (TAKE(parser, "ZEROFILL"))
		column->is_unsigned = column->zerofill = true;
	else if (TAKE(parser, "CHARACTER SET|CHARSET|CHAR SET"))
		column->charset = ddl_name(parser);
	else if (TAKE(parser, "COLLATE"))
		column->collation = ddl_name(parser);
	else if (TAKE(parser, "BINARY"))
		column->binary = true;
	else if (TAKE(parser, "ASCII"))
		column->charset = "latin1";
	else if (TAKE(parser, "UNICODE"))
		column->charset = "ucs2";
	else if (TAKE(parser, "BYTE"))
		column->charset = "binary";
	else if (TAKE(parser, "COMPRESSED = ZLIB|COMPRESSED"))
		column->compressed = true;
	else
		return false;
	return true;
}

static bool skip_storage_option(struct ddl_parser *parser)
{
	struct literal now;
	if (TAKE(parser, "ON UPDATE"))
		return read_now(parser, &now);
	if (TAKE(parser, "COLUMN_FORMAT|STORAGE|SRID")) {
		ddl_skip(parser);
		return true;
	}
	if (TAKE(parser,
	        "SIGNED|VISIBLE|INVISIBLE|VIRTUAL|STORED|PERSISTENT|NOT SECONDARY|"
	        "WITH SYSTEM VERSIONING|WITHOUT SYSTEM VERSIONING"))
		return true;
	/* Engines add attributes of their own, as NAME = value. */
	struct ddl_lexer ahead = parser->lexer;
	ddl_lexer_next(&ahead);
	if (!ddl_at_name(&parser->lexer) ||
	    !(ddl_accept(&ahead, "=") || SEES(parser, "ENGINE_ATTRIBUTE|SECONDARY_ENGINE_ATTRIBUTE")))
		return false;
	parser->lexer = ahead;
	ddl_skip(parser);
	return true;
}

static void read_generation(struct ddl_parser *parser, struct column_spec *column)
{
	if (TAKE(parser, "ROW START")) {
		column->row_start = column->not_null = true;
	} else if (TAKE(parser, "ROW END")) {
		column->row_end = column->not_null = true;
	} else {
		column->expression = ddl_as_utf8(parser->arena, ddl_skip(parser));
	}
}

static bool read_attribute(struct ddl_parser *parser, struct column_spec *column)
{
	if (TAKE(parser, "NOT NULL")) {
		column->not_null = true;
	} else if (TAKE(parser, "NULL")) {
		column->not_null = false;
		column->says_null = true;
	} else if (TAKE(parser, "DEFAULT")) {
		column->preset = ddl_default(parser);
	} else if (TAKE(parser, "AUTO_INCREMENT")) {
		column->counts = true;
		column->not_null |= !parser->session->shown;
	} else if (TAKE(parser, "COMMENT")) {
		column->comment = ddl_as_utf8(parser->arena, slice_of(ddl_name(parser)));
	} else if (TAKE(parser, "GENERATED ALWAYS AS|AS")) {
		read_generation(parser, column);
	} else if (TAKE(parser, "FIRST")) {
		column->first = true;
	} else if (TAKE(parser, "AFTER")) {
		column->after = ddl_name(parser);
	} else {
		return read_type_option(parser, column) || skip_storage_option(parser);
	}
	return true;
}

/* The keys that a column's own definition declares. */
struct inline_keys {
	bool primary, unique;
	struct reference reference;
};

static bool read_constraint(struct ddl_parser *parser, struct column_spec *column, struct inline_keys *keys)
{
	const char *name =
	    TAKE(parser, "CONSTRAINT") && !SEES(parser, "CHECK|REFERENCES") ? ddl_name(parser) : NULL;
	if (TAKE(parser, "PRIMARY KEY|KEY")) {
		keys->primary = true;
	} else if (TAKE(parser, "UNIQUE KEY|UNIQUE")) {
		keys->unique = true;
	} else if (TAKE(parser, "SERIAL DEFAULT VALUE")) {
		keys->unique = column->not_null = column->counts = true;
	} else if (TAKE(parser, "CHECK")) {
		const char *checked = ddl_check(parser);
		column->holds_json |= checked != NULL && ddl_same_name(checked, column->name);
	} else if (TAKE(parser, "REFERENCES")) {
		keys->reference = (struct reference){ .name = name };
		ARENA_PUSH(parser->arena, &keys->reference.columns, column->name);
		ddl_references(parser, &keys->reference);
	} else {
		return false;
	}
	return true;
}

static void add_inline_keys(struct ddl_parser *parser, const struct clause *column, const struct inline_keys *keys)
{
	struct clause clause = { .kind = CLAUSE_ADD_INDEX, .lenient = column->lenient };
	ARENA_PUSH(parser->arena, &clause.index.parts, (struct index_part){ .column = column->column.name });
	clause.index.kind = keys->primary ? INDEX_PRIMARY : INDEX_UNIQUE;
	if (keys->primary || keys->unique)
		ddl_add_clause(parser, &clause);
	/* MySQL before 9.0 reads a column's REFERENCES and does nothing. */
	if (keys->reference.parent.name == NULL || parser->session->server->version < 90000)
		return;
	clause.kind = CLAUSE_ADD_REFERENCE;
	clause.reference = keys->reference;
	clause.index.kind = INDEX_PLAIN;
	clause.index.name = keys->reference.name;
	ddl_add_clause(parser, &clause);
}

void ddl_column(struct ddl_parser *parser, struct clause clause)
{
	struct column_spec *column = &clause.column;
	*column = (struct column_spec){ .name = ddl_name(parser), .length = -1, .scale = -1 };
	struct inline_keys keys = { .unique = read_shorthand(parser, column) };
	read_type(parser, column);
	while (!ddl_at_item_end(parser) && !SEES(parser, "PARTITION BY|REMOVE PARTITIONING"))
		if (!read_attribute(parser, column) && !read_constraint(parser, column, &keys))
			ddl_fail(parser);
	clause.name = clause.name ? clause.name : column->name;
	ddl_add_clause(parser, &clause);
	add_inline_keys(parser, &clause, &keys);
}
