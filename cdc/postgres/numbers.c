#include "cdc/postgres/numbers.h"

#include <stdio.h>

bool lsn_parse(const char *text, uint64_t *lsn)
{
	static const char hex[] = "0123456789abcdefABCDEF";
	size_t high = text ? strspn(text, hex) : 0;
	if (high == 0 || high > 8 || text[high] != '/')
		return false;
	size_t low = strspn(text + high + 1, hex);
	*lsn = strtoull(text, NULL, 16) << 32 | strtoull(text + high + 1, NULL, 16);
	return low > 0 && low <= 8 && text[high + 1 + low] == '\0';
}

uint64_t cell_lsn(const struct sql_rows *rows, size_t row, size_t column)
{
	uint64_t lsn;
	return lsn_parse(sql_cell(rows, row, column), &lsn) ? lsn : 0;
}

char *lsn_print(char text[LSN_TEXT_SIZE], uint64_t lsn)
{
	snprintf(text, LSN_TEXT_SIZE, "%X/%X", (uint32_t)(lsn >> 32), (uint32_t)lsn);
	return text;
}

bool numbers_next(const char **text, uint32_t *number)
{
	const char *digits = *text ? strpbrk(*text, "0123456789") : NULL;
	char *end;
	if (digits == NULL)
		return false;
	*number = (uint32_t)strtoull(digits, &end, 10);
	*text = end;
	return true;
}

/* A snapshot is oldest:limit:running,running,... */
bool xid_is_visible(const char *snapshot, uint32_t xid)
{
	uint32_t oldest, limit, running;
	if (!numbers_next(&snapshot, &oldest) || !numbers_next(&snapshot, &limit) || !xid_precedes(xid, limit))
		return false;
	while (!xid_precedes(xid, oldest) && numbers_next(&snapshot, &running))
		if (running == xid)
			return false;
	return true;
}

const char *oids_literal(struct arena *arena, const struct oids *oids)
{
	struct buf text = { 0 };
	for (size_t i = 0; i < oids->count; i++)
		buf_printf(&text, "%s%u", i ? "," : "", oids->items[i]);
	const char *literal = arena_printf(arena, "'{%s}'::pg_catalog.oid[]", buf_string(&text));
	buf_free(&text);
	return literal;
}

int oid_compare(const void *a, const void *b)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
	return (left > right) - (left < right);
}
