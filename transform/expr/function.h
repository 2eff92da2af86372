/* function: the tables of operators and functions, and what their files share. */
#pragma once

#include "transform/expr/expr.h"

enum { MAX_RESULT_BYTES = 256 << 20 };

enum function_flag {
	TAKES_NULL = 1, /* else a NULL argument gives NULL */
	LAZY = 2,       /* it evaluates its arguments itself */
	VOLATILE = 4,
	NEVER_NULL = 8,
	MAY_GIVE_NULL = 16, /* for arguments that are not */
};

/*
 * A signature is a letter for each argument, then > and one for the result. Arguments after | are optional, and
 * * repeats the last. An argument is converted to fit its letter.
 *   b boolean   i INT   l BIGINT   d DOUBLE   s STRING   v VARIANT   D DATE   T TIME   S TIMESTAMP   I instant
 * Only arguments: n a number   t a date or time   y text or bytes   p a date pattern   z a zone   x anything
 * Only results: 1 the first argument's type   x as `check` sets it
 */
struct function {
	const char *names; /* with spaces between; NULL ends a table */
	enum dialect dialects;
	const char *signature;
	/* `out` comes with `null` cleared. */
	bool (*run)(struct expr *call, struct datum *out);
	unsigned flags;
	int variant;
	/* Refines the call once its arguments fit the signature. It may replace them, and `run`. May be NULL. */
	bool (*check)(struct expr *call);
};

extern const struct function arithmetic_functions[], cast_functions[], code_functions[], logic_functions[],
    math_functions[], nested_functions[], pattern_functions[], search_functions[], text_functions[],
    time_functions[], time_text_functions[];

const struct function *function_find(const char *name, size_t count, enum dialect dialect, struct error *err);

#define SIMPLE_TYPE(what) ((struct type){ .kind = (what) })
#define INTEGER_TYPE(bits) ((struct type){ .kind = TYPE_INTEGER, .length = (bits) })

static inline bool is_number(enum type_kind kind)
{
	return kind >= TYPE_INTEGER && kind <= TYPE_DOUBLE;
}

static inline bool is_real(enum type_kind kind)
{
	return kind == TYPE_FLOAT || kind == TYPE_DOUBLE;
}

static inline bool is_temporal(enum type_kind kind)
{
	return kind >= TYPE_DATE && kind <= TYPE_ZONED;
}

static inline bool is_nested(enum type_kind kind)
{
	return kind >= TYPE_ARRAY;
}

/* Fails with a message that starts with the function's name, and never holds a row's value. */
bool call_fail(const struct expr *call, const char *format, ...) PRINTF(2, 3);
const char *type_name(struct program *program, const struct type *type);

/* compile.c */
struct expr *expr_new(struct program *program, struct type type);
/* Evaluates it now, if it depends on nothing and succeeds. */
struct expr *expr_fold(struct expr *call);
/* Makes argument `index` of that type. */
bool convert_argument(struct expr *call, size_t index, struct type type);
/* The same, for a letter of a signature. */
bool fit_argument(struct expr *call, size_t index, char letter);

/* types.c */
/* A type that holds both, for the branches of a choice. False if there is none. */
bool common_type(struct program *program, const struct type *a, const struct type *b, struct type *common);
/* Converts the arguments from `first` on, `step` apart, to their common type. */
bool unify_arguments(struct expr *call, size_t first, size_t step, struct type *common);
/* The type in which two values are compared. */
bool comparison_type(const struct expr *call, const struct type *a, const struct type *b, struct type *type);
int datum_compare(enum type_kind kind, const struct datum *a, const struct datum *b);
/* Within the limits that the dialect sets to the type of a computed value. */
struct type limit_type(const struct program *program, struct type type);

/* cast.c */
bool can_convert(const struct type *from, const struct type *to);
bool datum_convert(struct expr *call, const struct type *from, const struct type *to, struct datum *value);
bool run_conversion(struct expr *call, struct datum *out);
static inline int64_t wrap_integer(uint64_t bits, uint32_t width)
{
	return (int64_t)(bits << (64 - width)) >> (64 - width);
}

/* evaluate.c */
bool datum_read(const struct expr *call, const struct type *type, struct value value, struct datum *out);
struct value datum_write(struct arena *arena, const struct type *type, const struct datum *datum);
unsigned moment_parts(enum type_kind kind);
/* The program's empty buffer, and then its bytes as a result. */
struct buf *result_start(struct expr *call);
bool result_finish(struct expr *call, struct datum *out);
bool result_fits(const struct expr *call, size_t len, uint64_t times);
static inline bool result_null(struct datum *out)
{
	return out->null = true;
}

/* nested.c */
bool nested_convert(struct expr *call, const struct type *from, const struct type *to, struct datum *value);

/* time.c */
/* Argument `index` on the clock that people read: the job's zone for an instant, and else its own. */
bool wall_clock(struct expr *call, size_t index, struct moment *wall);
bool check_range(const struct expr *call, struct moment moment);

/* characters.c: text is measured in bytes, in code points, or in Java's UTF-16 units. */
enum measure { IN_BYTES, IN_POINTS, IN_UNITS };
int64_t text_length(struct slice text, enum measure measure);
/* From position `from` up to `to`, both counted from 0 and cut to fit. It never splits a character. */
struct slice text_between(struct slice text, int64_t from, int64_t to, enum measure measure);
/* Takes the first code point off text that is not empty. A wrong byte is U+FFFD. */
int32_t take_point(struct slice *text);
void put_point(struct buf *out, int32_t point);
/* Appends bytes as text, mending what is not UTF-8. */
void put_as_text(struct buf *out, struct slice bytes);
/* Without the characters up to U+0020 at either end. */
struct slice text_trim(struct slice text);
/* Where `part` first is at or after byte `from`, or NULL. */
const char *text_find(struct slice text, struct slice part, size_t from);
