/* Resolves names, gives every node its type, and folds constants. */
#include "cdc/plain.h"
#include "lib/date_pattern.h"
#include "lib/regex.h"
#include "transform/expr/function.h"

enum { MAX_NODES = 200000 }; /* a CASE repeats its subject, and a filter the columns that it names */

struct expr *expr_new(struct program *program, struct type type)
{
	struct expr *expr = ARENA_NEW(&program->memory, struct expr, 1);
	expr->program = program;
	expr->type = type;
	VEC_PUSH(&program->exprs, expr);
	return expr;
}

void program_free(struct program *program)
{
	VEC_FOREACH (expr, &program->exprs) {
		regex_free((*expr)->regex);
		buf_free(&(*expr)->pattern);
	}
	VEC_FREE(&program->exprs);
	buf_free(&program->text);
	arena_free(&program->memory);
}

static struct expr *constant(struct program *program, struct type type, struct datum value)
{
	struct expr *expr = expr_new(program, type);
	expr->constant = value;
	expr->not_null = !value.null;
	return expr;
}

static struct expr *call_new(
    struct program *program, const struct function *function, const char *name, size_t count)
{
	struct expr *call = expr_new(program, SIMPLE_TYPE(TYPE_NULL));
	call->kind = EXPR_CALL;
	call->function = function;
	call->run = function->run;
	call->name = name;
	call->count = count;
	call->args = ARENA_NEW(&program->memory, struct expr *, count);
	call->values = ARENA_NEW(&program->memory, struct datum, count);
	return call;
}

struct expr *expr_fold(struct expr *call)
{
	bool known = true, not_null = !(call->function->flags & MAY_GIVE_NULL);
	call->traits |= call->function->flags & VOLATILE ? EXPR_VOLATILE : 0;
	for (size_t i = 0; i < call->count; i++) {
		known = known && call->args[i]->kind == EXPR_CONSTANT;
		not_null = not_null && call->args[i]->not_null;
		call->traits |= call->args[i]->traits;
	}
	call->not_null = call->not_null || not_null || (call->function->flags & NEVER_NULL);
	/* A fault waits for the first row that reaches it, since a condition may guard it. */
	if (known && call->traits == 0 && expr_evaluate(call, &call->constant)) {
		call->kind = EXPR_CONSTANT;
		call->count = 0;
		call->not_null = call->not_null && !call->constant.null;
	}
	return call;
}

bool convert_argument(struct expr *call, size_t index, struct type type)
{
	static const struct function conversion = { .run = run_conversion };
	struct expr *arg = call->args[index];
	bool same_form = type.kind == TYPE_DECIMAL ? type.length == 0 || type.scale == arg->type.scale
	                                           : !is_nested(type.kind) || type_equal(&type, &arg->type);
	if (type.kind == arg->type.kind && same_form)
		return true;
	if (!can_convert(&arg->type, &type))
		return call_fail(call, "argument %zu is %s, where %s is needed", index + 1,
		    type_name(call->program, &arg->type), type_name(call->program, &type));
	struct expr *converted = call_new(call->program, &conversion, call->name, 1);
	converted->args[0] = arg;
	converted->type = type;
	call->args[index] = expr_fold(converted);
	return true;
}

static struct type type_of_letter(char letter)
{
	switch (letter) {
	case 'b': return SIMPLE_TYPE(TYPE_BOOLEAN);
	case 'i': return INTEGER_TYPE(32);
	case 'l': return INTEGER_TYPE(64);
	case 'd': return SIMPLE_TYPE(TYPE_DOUBLE);
	case 'v': return SIMPLE_TYPE(TYPE_JSON);
	case 'D': return SIMPLE_TYPE(TYPE_DATE);
	case 'T': return (struct type){ .kind = TYPE_TIME, .scale = 3 };
	case 'S': return (struct type){ .kind = TYPE_TIMESTAMP, .scale = 3 };
	case 'I': return (struct type){ .kind = TYPE_INSTANT, .scale = 3 };
	default: return SIMPLE_TYPE(TYPE_TEXT);
	}
}

/* Patterns and zones that are written out are checked before the first row. */
static bool check_written(struct expr *call, const struct expr *arg, char letter)
{
	struct program *program = call->program;
	struct slice text = arg->constant.text;
	if (arg->kind != EXPR_CONSTANT || arg->constant.null)
		return true;
	if (letter == 'p')
		return date_pattern_check(text, program->err);
	return letter != 'z' || zone_find(arena_strndup(&program->memory, text.ptr, text.len), program->err);
}

bool fit_argument(struct expr *call, size_t index, char letter)
{
	enum type_kind kind = call->args[index]->type.kind;
	if (letter == 'x' || (letter == 'n' && is_number(kind)) || (letter == 't' && is_temporal(kind)) ||
	    (letter == 'y' && kind == TYPE_BYTES))
		return true;
	if (letter == 'n')
		return convert_argument(call, index, type_of_letter(kind <= TYPE_BOOLEAN ? 'i' : 'd'));
	if (letter == 't')
		return convert_argument(call, index, (struct type){ .kind = TYPE_TIMESTAMP, .scale = 6 });
	/* Arguments of any width are held in 64 bits. */
	return convert_argument(call, index, type_of_letter(letter == 'i' ? 'l' : letter)) &&
	    check_written(call, call->args[index], letter);
}

static struct expr *check_call(struct expr *call, struct type written)
{
	const char *letter = call->function->signature, result = strchr(letter, '>')[1];
	for (size_t i = 0; i < call->count; i++) {
		letter += *letter == '|';
		if (!fit_argument(call, i, *letter))
			return NULL;
		letter += letter[1] != '*';
	}
	call->type = result == '1' ? call->args[0]->type : result == 'x' ? written : type_of_letter(result);
	if (call->function->check != NULL && !call->function->check(call))
		return NULL;
	call->type = limit_type(call->program, call->type);
	return expr_fold(call);
}

static bool run_event_kind(struct expr *call, struct datum *out)
{
	out->text = (struct slice){ call->program->event, 2 };
	return true;
}

static bool run_event_time(struct expr *call, struct datum *out)
{
	out->integer = call->program->event_ms;
	return true;
}

static const char *const id_columns[] = { "__namespace_name__", "__schema_name__", "__table_name__" };

bool expr_is_metadata(const char *name)
{
	for (size_t i = 0; i < COUNT(id_columns); i++)
		if (strcmp(name, id_columns[i]) == 0)
			return true;
	return strcmp(name, "__data_event_type__") == 0;
}

static struct expr *name_constant(struct program *program, const char *name)
{
	struct datum value = { .text = slice_of(name ? name : ""), .null = name == NULL };
	return constant(program, SIMPLE_TYPE(TYPE_TEXT), value);
}

static struct expr *metadata(struct program *program, const char *name)
{
	static const struct function event_kind = { .run = run_event_kind }, event_time = { .run = run_event_time };
	const struct table *table = program->table;
	bool is_time = strcmp(name, "op_ts") == 0;
	if (is_time || strcmp(name, "__data_event_type__") == 0) {
		struct expr *call = call_new(program, is_time ? &event_time : &event_kind, name, 0);
		call->type = type_of_letter(is_time ? 'l' : 's');
		call->traits = EXPR_PER_EVENT;
		return expr_fold(call);
	}
	for (size_t i = 0; i < COUNT(id_columns); i++)
		if (strcmp(name, id_columns[i]) == 0)
			return name_constant(program, flink_table_id(table, program->settings).parts[i]);
	if (strcmp(name, "table_name") == 0)
		return name_constant(program, table->name);
	if (strcmp(name, "database_name") == 0)
		return name_constant(program, table->database);
	return strcmp(name, "schema_name") == 0 ? name_constant(program, table->schema) : NULL;
}

static struct expr *column(struct program *program, int index)
{
	const struct column *definition = &program->table->columns[index];
	struct expr *expr =
	    expr_new(program, plain_type(&definition->type, program->dialect == FLINK, &program->memory));
	expr->kind = EXPR_COLUMN;
	expr->column = index;
	expr->traits = definition->unrepeatable ? EXPR_UNREPEATABLE : 0;
	expr->name = arena_printf(&program->memory, "column \"%s\"", definition->name);
	/* MySQL's zero dates are read as NULL. */
	expr->not_null = definition->not_null && !is_temporal(expr->type.kind);
	expr->state = plain_differs(&definition->type, program->dialect == FLINK);
	return expr;
}

static const struct syntax *find_output(const struct program *program, const char *name)
{
	for (size_t i = program->outputs ? program->outputs->count : 0; i-- > 0;) {
		const struct select_item *item = &program->outputs->items[i];
		if (item->value == NULL && table_find_column(program->table, name) >= 0)
			return NULL;
		if (item->value != NULL && strcmp(item->name, name) == 0)
			return item->value;
	}
	return NULL;
}

static bool unknown_column(struct program *program, const char *name)
{
	struct nearest nearest = { .word = name };
	for (size_t i = 0; i < program->table->column_count; i++)
		nearest_offer(&nearest, program->table->columns[i].name);
	program->unknown = name;
	error_set(program->err, ERROR_JOB, "unknown column \"%s\"", name);
	return nearest.best != NULL && error_hint(program->err, "did you mean \"%s\"?", nearest.best);
}

static struct expr *compile(struct program *program, const struct syntax *syntax);

static struct expr *resolve(struct program *program, const char *name)
{
	const struct select *outputs = program->outputs;
	const struct syntax *output = find_output(program, name);
	int index = table_find_column(program->table, name);
	struct expr *expr = NULL;
	if (output != NULL) {
		program->outputs = NULL;
		expr = compile(program, output);
		program->outputs = outputs;
	} else if (index >= 0) {
		expr = column(program, index);
	} else if (program->dialect == FLINK && (expr = metadata(program, name)) != NULL) {
		expr->declared_not_null = expr->not_null;
	} else {
		unknown_column(program, name);
	}
	return expr;
}

/* Which part of a.b.c names the column. Those before it name its table, and those after it its fields. */
static size_t column_part(const struct program *program, struct names path)
{
	for (size_t i = 0; i + 1 < path.count; i++) {
		int index = table_find_column(program->table, path.items[i]);
		enum type_kind kind = index < 0 ? TYPE_NULL : program->table->columns[index].type.kind;
		if (kind == TYPE_ROW || kind == TYPE_MAP)
			return i;
	}
	return path.count - 1;
}

int expr_plain_column(const struct program *program, const struct syntax *syntax)
{
	if (syntax->kind != SYNTAX_NAME || column_part(program, syntax->path) + 1 < syntax->path.count)
		return -1;
	return table_find_column(program->table, syntax->path.items[syntax->path.count - 1]);
}

static struct expr *compile_name(struct program *program, struct names path)
{
	size_t part = column_part(program, path);
	struct expr *expr = resolve(program, path.items[part]);
	while (expr != NULL && ++part < path.count) {
		struct expr *field =
		    call_new(program, function_find("[]", 2, program->dialect, program->err), ".", 2);
		field->args[0] = expr;
		field->args[1] = name_constant(program, path.items[part]);
		expr = check_call(field, field->type);
	}
	return expr;
}

static struct expr *compile(struct program *program, const struct syntax *syntax)
{
	if (program->exprs.count > MAX_NODES) {
		error_set(program->err, ERROR_JOB, "the expressions have more than %d parts", MAX_NODES);
		return NULL;
	}
	if (syntax->kind == SYNTAX_LITERAL)
		return constant(program, syntax->type, syntax->value);
	if (syntax->kind == SYNTAX_NAME)
		return compile_name(program, syntax->path);
	struct expr *call = call_new(program, syntax->function, syntax->name, syntax->count);
	for (size_t i = 0; i < syntax->count; i++)
		if ((call->args[i] = compile(program, syntax->args[i])) == NULL)
			return NULL;
	return check_call(call, syntax->type);
}

struct expr *expr_compile(struct program *program, const struct syntax *syntax, struct error *err)
{
	program->arena = &program->memory;
	program->err = err;
	struct expr *expr = compile(program, syntax);
	if (expr != NULL && expr->type.kind == TYPE_INTERVAL) {
		error_set(err, ERROR_JOB, "an interval can only be added to a date or a time, or taken from one");
		return NULL;
	}
	if (expr == NULL)
		err->class = ERROR_JOB;
	return expr;
}

struct expr *expr_compile_condition(struct program *program, const struct syntax *syntax, struct error *err)
{
	struct expr *expr = expr_compile(program, syntax, err);
	if (expr == NULL || expr->type.kind <= TYPE_BOOLEAN)
		return expr;
	error_set(err, ERROR_JOB, "a condition must be BOOLEAN, not %s", type_name(program, &expr->type));
	return NULL;
}

void expr_mark_reads(const struct expr *expr, bool *reads)
{
	if (expr->kind == EXPR_COLUMN)
		reads[expr->column] = true;
	for (size_t i = 0; i < expr->count; i++)
		expr_mark_reads(expr->args[i], reads);
}

uint64_t expr_hash(const struct expr *expr, uint64_t seed)
{
	if (expr->kind == EXPR_COLUMN) { /* a longer type of the same kind gives the same values */
		int32_t scale = expr->type.kind == TYPE_DECIMAL ? expr->type.scale : 0;
		const int64_t facts[] = { expr->program->table->columns[expr->column].id, expr->type.kind, scale };
		return hash_bytes(facts, sizeof facts, seed);
	}
	if (expr->kind == EXPR_CONSTANT && expr->type.kind != TYPE_INTERVAL) {
		struct value text = datum_write(&expr->program->memory, &expr->type, &expr->constant);
		return hash_bytes(text.state == VALUE_SET ? text.ptr : "", text.len, seed);
	}
	for (size_t i = 0; i < expr->count; i++)
		seed = expr_hash(expr->args[i], seed);
	return seed;
}
