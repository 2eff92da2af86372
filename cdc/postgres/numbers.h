/* numbers: OIDs, transaction ids and log positions, as PostgreSQL prints and orders them. */
#pragma once

#include "lib/sql.h"

enum { FIRST_USER_OID = 16384, LSN_TEXT_SIZE = 18 };

struct oids {
	uint32_t *items;
	size_t count, capacity;
};

/* 0 for NULL. */
static inline int64_t cell_int(const struct sql_rows *rows, size_t row, size_t column)
{
	const char *text = sql_cell(rows, row, column);
	return text ? strtoll(text, NULL, 10) : 0;
}

static inline uint32_t cell_oid(const struct sql_rows *rows, size_t row, size_t column)
{
	return (uint32_t)cell_int(rows, row, column);
}

static inline bool cell_true(const struct sql_rows *rows, size_t row, size_t column)
{
	return text_equal(sql_cell(rows, row, column), "t");
}

/* 0 for NULL. */
uint64_t cell_lsn(const struct sql_rows *rows, size_t row, size_t column);
bool lsn_parse(const char *text, uint64_t *lsn);
char *lsn_print(char text[LSN_TEXT_SIZE], uint64_t lsn);
#define LSN_TEXT(lsn) lsn_print((char[LSN_TEXT_SIZE]){ 0 }, (lsn))

/* Transaction ids wrap around. */
static inline bool xid_precedes(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

/* Had a transaction that committed ended by `snapshot`, which is pg_current_snapshot()'s text? */
bool xid_is_visible(const char *snapshot, uint32_t xid);

/* Takes the next number off text such as "{1,2}" or "1 2". False at its end, or if `*text` is NULL. */
bool numbers_next(const char **text, uint32_t *number);
/* '{1,2}'::oid[] */
const char *oids_literal(struct arena *arena, const struct oids *oids);
/* For qsort() and bsearch() on structures that start with an OID. */
int oid_compare(const void *a, const void *b);
#define FIND_OID(vec, oid) \
	((vec)->count ? bsearch(&(uint32_t){ oid }, (vec)->items, (vec)->count, sizeof *(vec)->items, oid_compare) \
	              : NULL)
