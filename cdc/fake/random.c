#include "cdc/fake/fake.h"
#include "cdc/literal.h"
#include "cdc/nested.h"
#include "cdc/seatunnel_type.h"
#include "lib/calendar.h"
#include "lib/encode.h"

#include <float.h>
#include <strings.h>
#include <sys/random.h>

enum { MAX_VALUE_BYTES = 64 << 20 };
enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, CLOCK_PARTS };

/* How the values of one type are made. */
struct recipe {
	const struct type *type;
	struct value *choices; /* a template */
	size_t choice_count;
	int64_t low, span;
	double from, to;
	size_t size; /* of text, bytes, an array or a map */
	struct recipe *members;
};

struct clock_part {
	int *choices;
	size_t count;
};

struct randomizer {
	uint64_t state;
	const struct node *section;
	struct arena *arena;
	int64_t string_length, bytes_length, array_size, map_size;
	struct clock_part clock[CLOCK_PARTS];
	struct recipe *columns;
	size_t column_count;
};

#define SIZE(option, field) \
	.name = (option), .offset = offsetof(struct randomizer, field), .type = OPTION_INT, .preset = "5", \
	.max = MAX_VALUE_BYTES
const struct option_spec fake_random_options[] = {
	{ SIZE("string.length", string_length) },
	{ SIZE("bytes.length", bytes_length) },
	{ SIZE("array.size", array_size) },
	{ SIZE("map.size", map_size) },
	{ 0 },
};

/* wyrand */
static inline uint64_t next_bits(struct randomizer *r)
{
	r->state += 0xa0761d6478bd642full;
	unsigned __int128 product = (unsigned __int128)r->state * (r->state ^ 0xe7037ed1a0b428dbull);
	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t below(struct randomizer *r, uint64_t limit)
{
	return (uint64_t)((unsigned __int128)next_bits(r) * limit >> 64);
}

static const struct node *find(struct randomizer *r, const char *prefix, const char *suffix)
{
	return option_find(r->section, arena_printf(r->arena, "%s.%s", prefix, suffix));
}

/* Leaves `*count` at 0 if there is no template. */
static bool read_template(struct randomizer *r, const char *prefix, const struct type *type, struct value **choices,
    size_t *count, struct error *err)
{
	const struct node *mode = find(r, prefix, "fake.mode"), *list = find(r, prefix, "template");
	struct names texts = { 0 };
	const struct option_spec spec[] = { { arena_printf(r->arena, "%s.template", prefix), .type = OPTION_LIST,
		                                .required =
		                                    mode && mode->text && strcasecmp(mode->text, "template") == 0 },
		{ 0 } };
	if (!options_read(spec, r->section, &texts, r->arena, err))
		return false;
	*choices = ARENA_NEW(r->arena, struct value, texts.count);
	for (*count = 0; *count < texts.count; ++*count) {
		const char *text = texts.items[*count];
		struct node item = { NODE_STRING, list->line, list->file, .text = text, .len = strlen(text) };
		if (!literal_read(&item, type, &(*choices)[*count], r->arena, err))
			return false;
	}
	return true;
}

static bool read_range(struct randomizer *r, const char *name, struct recipe *recipe, struct error *err)
{
	const struct type *type = recipe->type;
	const struct node *min = find(r, name, "min"), *max = find(r, name, "max");
	struct value low, high;
	int64_t end = type->kind == TYPE_INTEGER ? INT64_MAX >> (64 - type->length) : 0;
	recipe->to = type->kind == TYPE_FLOAT ? FLT_MAX : DBL_MAX;
	if (!literal_read(min, type, &low, r->arena, err) || !literal_read(max, type, &high, r->arena, err))
		return false;
	if (min != NULL) {
		parse_int(value_slice(low), &recipe->low);
		parse_double(value_slice(low), &recipe->from);
	}
	if (max != NULL) {
		parse_int(value_slice(high), &end);
		parse_double(value_slice(high), &recipe->to);
	}
	if (!(recipe->from >= 0 && recipe->from <= recipe->to && recipe->to <= DBL_MAX) ||
	    (type->kind == TYPE_INTEGER && recipe->low > end))
		return node_error(min ? min : max, err, "%s.min must be from 0 to %s.max", name, name);
	recipe->span = type->kind == TYPE_INTEGER ? end - recipe->low : 0;
	return true;
}

static const char *option_prefix(const struct type *type)
{
	switch (type->kind) {
	case TYPE_TEXT: return "string";
	case TYPE_FLOAT: return "float";
	case TYPE_DOUBLE: return "double";
	case TYPE_INTEGER:
		return type->length == 8 ? "tinyint"
		    : type->length == 16 ? "smallint"
		    : type->length == 32 ? "int"
		                         : "bigint";
	default: return NULL;
	}
}

/* Also gives about the most bytes of a value, as nested sizes multiply. */
static bool prepare(
    struct randomizer *r, const struct type *type, struct recipe *recipe, double *bytes, struct error *err)
{
	const char *prefix = option_prefix(type);
	*recipe =
	    (struct recipe){ .type = type, .members = ARENA_NEW(r->arena, struct recipe, type->member_count) };
	recipe->size = (size_t)(type->kind == TYPE_TEXT ? r->string_length
	        : type->kind == TYPE_BYTES              ? r->bytes_length
	        : type->kind == TYPE_ARRAY              ? r->array_size
	        : type->kind == TYPE_MAP                ? r->map_size
	                                                : 1);
	*bytes = type_is_nested(type) ? 0 : (double)recipe->size + 8;
	for (uint32_t i = 0; i < type->member_count; i++) {
		double member;
		if (!prepare(r, &type->members[i], &recipe->members[i], &member, err))
			return false;
		*bytes += member * (double)recipe->size + 2;
	}
	return prefix == NULL ||
	    (read_template(r, prefix, type, &recipe->choices, &recipe->choice_count, err) &&
	        (type->kind == TYPE_TEXT || read_range(r, prefix, recipe, err)));
}

static bool prepare_clock(struct randomizer *r, struct error *err)
{
	int year = civil_of(clock_wall_ms() / 1000).year;
	const struct {
		const char *name;
		int least, most, first, last; /* what a template may hold, and what is picked without one */
	} parts[] = { { "date.year", 1, 9999, year, year }, { "date.month", 1, 12, 1, 12 },
		{ "date.day", 1, 31, 1, 28 }, { "time.hour", 0, 23, 0, 23 }, { "time.minute", 0, 59, 0, 59 },
		{ "time.second", 0, 59, 0, 59 } };
	for (size_t i = 0; i < COUNT(parts); i++) {
		struct value *listed;
		size_t count;
		if (!read_template(r, parts[i].name, &(struct type){ .kind = TYPE_INTEGER, .length = 32 }, &listed,
		        &count, err))
			return false;
		struct clock_part *part = &r->clock[i];
		part->count = count ? count : (size_t)(parts[i].last - parts[i].first + 1);
		part->choices = ARENA_NEW(r->arena, int, part->count);
		for (size_t j = 0; j < part->count; j++) {
			part->choices[j] = count ? (int)strtol(listed[j].ptr, NULL, 10) : parts[i].first + (int)j;
			if (part->choices[j] < parts[i].least || part->choices[j] > parts[i].most)
				return node_error(find(r, parts[i].name, "template"), err,
				    "%s.template takes %d to %d", parts[i].name, parts[i].least, parts[i].most);
		}
	}
	return true;
}

struct randomizer *randomizer_new(
    const struct node *section, const struct table *table, struct arena *arena, struct error *err)
{
	struct randomizer *r = ARENA_NEW(arena, struct randomizer, 1);
	*r = (struct randomizer){ .section = section, .arena = arena, .column_count = table->column_count };
	if (getrandom(&r->state, sizeof r->state, 0) < 0)
		r->state = (uint64_t)clock_wall_ms();
	if (!options_read(fake_random_options, section, r, arena, err) || !prepare_clock(r, err))
		return NULL;
	r->columns = ARENA_NEW(arena, struct recipe, table->column_count);
	bool detailed = option_find(section, "schema.columns") != NULL;
	double row_bytes = 0, bytes;
	for (size_t i = 0; i < table->column_count; i++, row_bytes += bytes) {
		const struct type *type = &table->columns[i].type;
		if (!prepare(r, type, &r->columns[i], &bytes, err))
			return NULL;
		if (detailed && type->kind == TYPE_TEXT)
			bytes = (double)(r->columns[i].size = type->length);
		if (type->kind == TYPE_BYTES && type->length > 0)
			r->columns[i].size = MIN(r->columns[i].size, type->length);
	}
	if (row_bytes <= MAX_VALUE_BYTES)
		return r;
	node_error(section, err, "a random row would be larger than %d MB", MAX_VALUE_BYTES >> 20);
	error_hint(err, "Lower string.length, bytes.length, array.size or map.size.");
	return NULL;
}

static size_t make_letters(struct randomizer *r, char *out, size_t count)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	for (size_t i = 0; i < count; i++)
		out[i] = letters[below(r, sizeof letters - 1)];
	return count;
}

static size_t make_decimal(struct randomizer *r, char *out, const struct type *type)
{
	size_t whole = type->length - (size_t)type->scale, len = 0;
	out[len++] = (char)(whole ? '1' + below(r, 9) : '0');
	while (len < whole)
		out[len++] = (char)('0' + below(r, 10));
	if (type->scale > 0)
		out[len++] = '.';
	for (int32_t i = 0; i < type->scale; i++)
		out[len++] = (char)('0' + below(r, 10));
	return len;
}

static int pick(struct randomizer *r, int part)
{
	return r->clock[part].choices[below(r, r->clock[part].count)];
}

static size_t make_date(struct randomizer *r, char *out)
{
	int year = pick(r, YEAR), month = pick(r, MONTH), day = pick(r, DAY);
	out[4] = out[7] = '-';
	print_padded(out, (uint32_t)year, 4);
	print_padded(out + 5, (uint32_t)month, 2);
	print_padded(out + 8, (uint32_t)(day > 28 ? MIN(day, month_days(year, month)) : day), 2);
	return 10;
}

static size_t make_time(struct randomizer *r, char *out)
{
	out[2] = out[5] = ':';
	for (size_t i = 0; i < 3; i++)
		print_padded(out + 3 * i, (uint32_t)pick(r, HOUR + (int)i), 2);
	return 8;
}

static size_t make_scalar(struct randomizer *r, const struct recipe *recipe, char *out)
{
	switch (recipe->type->kind) {
	case TYPE_BOOLEAN: *out = (char)('0' + below(r, 2)); return 1;
	case TYPE_INTEGER: return print_int(out, recipe->low + (int64_t)below(r, (uint64_t)recipe->span));
	case TYPE_FLOAT:
	case TYPE_DOUBLE: {
		double number =
		    recipe->from + (recipe->to - recipe->from) * ((double)(next_bits(r) >> 11) * 0x1p-53);
		return recipe->type->kind == TYPE_FLOAT ? print_float(out, (float)number)
		                                        : print_double(out, number);
	}
	case TYPE_DECIMAL: return make_decimal(r, out, recipe->type);
	case TYPE_DATE: return make_date(r, out);
	case TYPE_TIME: return make_time(r, out);
	case TYPE_TIMESTAMP: out[10] = ' '; return make_date(r, out) + 1 + make_time(r, out + 11);
	default: return make_letters(r, out, recipe->size);
	}
}

static struct value make_plain(struct randomizer *r, const struct recipe *recipe, struct arena *arena)
{
	if (recipe->choice_count > 0)
		return recipe->choices[below(r, recipe->choice_count)];
	if (recipe->type->kind == TYPE_NULL)
		return (struct value){ .state = VALUE_NULL };
	char *text = arena_reserve(arena, recipe->size + recipe->type->length + NUMBER_TEXT_SIZE);
	size_t len = make_scalar(r, recipe, text);
	arena_commit(arena, len);
	return value_of(text, len);
}

static void add_json(struct randomizer *r, const struct recipe *recipe, struct arena *arena, struct buf *out);

/* Adds a pair, unless one of those since `start` has its key. */
static void add_pair(
    struct randomizer *r, const struct recipe *recipe, size_t start, struct arena *arena, struct buf *out)
{
	size_t pair = out->len;
	buf_char(out, '[');
	add_json(r, &recipe->members[0], arena, out);
	buf_char(out, ',');
	if (memmem(out->ptr + start, pair - start, out->ptr + pair, out->len - pair) != NULL) {
		out->len = pair - 1;
		return;
	}
	add_json(r, &recipe->members[1], arena, out);
	buf_char(out, ']');
}

static void add_json(struct randomizer *r, const struct recipe *recipe, struct arena *arena, struct buf *out)
{
	enum type_kind kind = recipe->type->kind;
	size_t start = out->len;
	if (!type_is_nested(recipe->type)) {
		nested_add(out, recipe->type, make_plain(r, recipe, arena));
		return;
	}
	buf_char(out, '[');
	for (size_t i = 0; i < (kind == TYPE_ROW ? recipe->type->member_count : recipe->size); i++) {
		if (i > 0)
			buf_char(out, ',');
		if (kind == TYPE_MAP)
			add_pair(r, recipe, start, arena, out);
		else
			add_json(r, &recipe->members[kind == TYPE_ROW ? i : 0], arena, out);
	}
	buf_char(out, ']');
}

void randomizer_fill(struct randomizer *r, struct value *row, struct arena *arena, struct buf *scratch)
{
	for (size_t i = 0; i < r->column_count; i++) {
		if (!type_is_nested(r->columns[i].type)) {
			row[i] = make_plain(r, &r->columns[i], arena);
			continue;
		}
		scratch->len = 0;
		add_json(r, &r->columns[i], arena, scratch);
		row[i] = value_of(arena_copy(arena, scratch->ptr, scratch->len), scratch->len);
	}
}
