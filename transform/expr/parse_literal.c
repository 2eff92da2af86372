/* Numbers, intervals and the names of types. */
#include "lib/encode.h"
#include "transform/expr/parser.h"

struct syntax *parse_number(struct parser *p, bool negative)
{
	const char *digits = (p->token++)->text;
	struct slice text = slice_of(arena_printf(p->arena, "%s%s", negative ? "-" : "", digits));
	struct datum value = { 0 };
	struct type type = { .kind = TYPE_INTEGER };
	if (parse_int(text, &value.integer)) {
		type.length = value.integer == (int32_t)value.integer ? 32 : 64;
	} else if (strpbrk(digits, p->dialect == ZETA ? "eE." : "eE") != NULL) {
		type.kind = TYPE_DOUBLE;
		parse_double(text, &value.real);
	} else {
		decimal_parse(text, &value.decimal, p->arena);
		type.kind = TYPE_DECIMAL;
		type.scale = value.decimal.scale;
		type.length = (uint32_t)(MAX(strcspn(digits, "."), (size_t)1) + (size_t)type.scale);
	}
	return syntax_literal(p, type, value);
}

/* An optional (precision) or (precision, scale). What is left out keeps its value. */
static bool parse_sizes(struct parser *p, int64_t sizes[2])
{
	if (!parser_accept(p, "("))
		return true;
	size_t count = 0;
	do {
		if (p->token->kind != TOKEN_NUMBER || !parse_int(slice_of(p->token->text), &sizes[count++]))
			return parser_fail(p, "a size") != NULL;
		p->token++;
	} while (count < 2 && parser_accept(p, ","));
	return parser_expect(p, ")");
}

static const struct interval_unit {
	const char *name;
	char separator; /* before it, when it is not the first */
	int64_t months, seconds;
} units[] = { { "YEAR", 0, 12, 0 }, { "MONTH", '-', 1, 0 }, { "DAY", 0, 0, DAY_SECONDS }, { "HOUR", ' ', 0, 3600 },
	{ "MINUTE", ':', 0, 60 }, { "SECOND", ':', 0, 1 } };

static const struct interval_unit *parse_unit(struct parser *p)
{
	int64_t sizes[2];
	for (size_t i = 0; i < COUNT(units); i++)
		if (parser_accept(p, units[i].name))
			return parse_sizes(p, sizes) ? &units[i] : NULL;
	return parser_fail(p, "YEAR, MONTH, DAY, HOUR, MINUTE or SECOND");
}

static size_t take_digits(const char **text, int64_t *number)
{
	size_t len = MIN(strspn(*text, "0123456789"), (size_t)9);
	parse_int((struct slice){ *text, len }, number);
	*text += len;
	return len;
}

static bool read_interval(
    const char *text, const struct interval_unit *first, const struct interval_unit *last, struct interval *sum)
{
	for (const struct interval_unit *unit = first; unit <= last; unit++) {
		int64_t count = 0;
		if (unit > first && (unit->separator == 0 || *text++ != unit->separator))
			return false;
		if (take_digits(&text, &count) == 0)
			return false;
		if (unit > first && count * (unit->months + unit->seconds) >= unit[-1].months + unit[-1].seconds)
			return false;
		sum->months += count * unit->months;
		sum->seconds += count * unit->seconds;
	}
	if (last->seconds == 1 && *text == '.') {
		text++;
		for (size_t len = take_digits(&text, &sum->nanos); len < 9; len++)
			sum->nanos *= 10;
	}
	return first <= last && *text == '\0';
}

struct syntax *parse_interval(struct parser *p)
{
	bool negative = parser_accept(p, "-");
	const char *text = (p->token++)->text;
	const struct interval_unit *first = parse_unit(p),
	                           *last = first && parser_accept(p, "TO") ? parse_unit(p) : first;
	struct interval sum = { 0 };
	if (last == NULL)
		return NULL;
	if (!read_interval(text + (*text == '-' || *text == '+'), first, last, &sum)) {
		error_set(
		    p->err, ERROR_JOB, "'%s' is not an interval from %s to %s", text, first->name, last->name);
		return NULL;
	}
	if (negative != (*text == '-'))
		sum = (struct interval){ -sum.months, -sum.seconds, -sum.nanos };
	return syntax_literal(p, (struct type){ .kind = TYPE_INTERVAL }, (struct datum){ .interval = sum });
}

static const struct {
	const char *name;
	enum type_kind kind;
	uint32_t length;
} types[] = { { "STRING", TYPE_TEXT, 0 }, { "VARCHAR", TYPE_TEXT, 0 }, { "CHAR", TYPE_TEXT, 0 },
	{ "BOOLEAN", TYPE_BOOLEAN, 0 }, { "TINYINT", TYPE_INTEGER, 8 }, { "BYTE", TYPE_INTEGER, 8 },
	{ "SMALLINT", TYPE_INTEGER, 16 }, { "INT", TYPE_INTEGER, 32 }, { "INTEGER", TYPE_INTEGER, 32 },
	{ "BIGINT", TYPE_INTEGER, 64 }, { "LONG", TYPE_INTEGER, 64 }, { "FLOAT", TYPE_FLOAT, 0 },
	{ "DOUBLE", TYPE_DOUBLE, 0 }, { "DECIMAL", TYPE_DECIMAL, 0 }, { "NUMERIC", TYPE_DECIMAL, 0 },
	{ "BYTES", TYPE_BYTES, 0 }, { "BINARY", TYPE_BYTES, 0 }, { "VARBINARY", TYPE_BYTES, 0 },
	{ "DATE", TYPE_DATE, 0 }, { "TIME", TYPE_TIME, 0 }, { "TIMESTAMP", TYPE_TIMESTAMP, 0 },
	{ "DATETIME", TYPE_TIMESTAMP, 0 }, { "TIMESTAMP_LTZ", TYPE_INSTANT, 0 } };

bool parse_type(struct parser *p, struct type *type)
{
	size_t i = 0;
	while (i < COUNT(types) && !parser_accept(p, types[i].name))
		i++;
	if (i == COUNT(types))
		return parser_fail(p, "a type such as STRING, INT, DECIMAL(10, 2) or TIMESTAMP") != NULL;
	*type = (struct type){ .kind = types[i].kind, .length = types[i].length };
	int64_t sizes[2] = { type->kind == TYPE_DECIMAL ? 10 : 0, 0 };
	parser_accept(p, "PRECISION");
	if (!parse_sizes(p, sizes))
		return false;
	if (type->kind == TYPE_DECIMAL) {
		type->length = (uint32_t)sizes[0];
		type->scale = (int32_t)sizes[1];
		if (sizes[0] < 1 || sizes[0] > 1000 || sizes[1] > sizes[0])
			return error_set(p->err, ERROR_JOB,
			    "a DECIMAL's precision is from 1 to 1000, and no less than its scale");
	} else if (type->kind >= TYPE_TIME) {
		type->scale = (int32_t)MIN(sizes[0], 9);
	}
	return true;
}
