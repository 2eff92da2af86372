#include "cdc/mysql/key_range.h"

#include <inttypes.h>

static enum type_kind kind_of_key(const struct table *table)
{
	return table->columns[table->identity.columns[0]].type.kind;
}

bool key_range_fits(const struct table *table)
{
	return table->identity.count > 0 &&
	    (kind_of_key(table) == TYPE_INTEGER || kind_of_key(table) == TYPE_BYTES);
}

/* Bytes count by their first eight. */
static long double as_number(const struct table *table, struct slice value, struct arena *arena)
{
	uint64_t start = 0;
	if (kind_of_key(table) == TYPE_INTEGER)
		return strtold(arena_strndup(arena, value.ptr, value.len), NULL);
	for (size_t i = 0; i < sizeof start; i++)
		start = start << 8 | (i < value.len ? (unsigned char)value.ptr[i] : 0);
	return start;
}

struct names key_ranges(
    const struct table *table, struct slice lowest, struct slice highest, size_t count, struct arena *arena)
{
	long double low = as_number(table, lowest, arena), high = as_number(table, highest, arena);
	struct names ranges = { ARENA_NEW(arena, const char *, count), high - low > 2 * count ? count : 1 };
	const char *from = "";
	for (size_t i = 0; i < ranges.count; i++) {
		long double cut = low + (high - low) / ranges.count * (i + 1);
		const char *to = i + 1 == ranges.count   ? ""
		    : kind_of_key(table) == TYPE_INTEGER ? arena_printf(arena, "%.0Lf", cut)
		                                         : arena_printf(arena, "x%016" PRIx64, (uint64_t)cut);
		ranges.items[i] = arena_printf(arena, "%s..%s", from, to);
		from = to;
	}
	return ranges;
}

static const char *bound_condition(
    const char *bound, size_t len, const char *column, const char *sign, struct arena *arena)
{
	if (len == 0)
		return "TRUE";
	if (bound[0] == 'x' && strspn(bound + 1, "0123456789abcdef") == len - 1)
		return arena_printf(arena, "%s %s x'%.*s'", column, sign, (int)len - 1, bound + 1);
	size_t minus = bound[0] == '-';
	if (len > minus && strspn(bound + minus, "0123456789") == len - minus)
		return arena_printf(arena, "%s %s %.*s", column, sign, (int)len, bound);
	return NULL;
}

const char *key_range_condition(const char *range, const char *quoted_column, struct arena *arena)
{
	const char *dots = strstr(range, "..");
	const char *from = dots ? bound_condition(range, (size_t)(dots - range), quoted_column, ">=", arena) : NULL;
	const char *to = dots ? bound_condition(dots + 2, strlen(dots + 2), quoted_column, "<", arena) : NULL;
	return from && to ? arena_printf(arena, "%s AND %s", from, to) : NULL;
}
