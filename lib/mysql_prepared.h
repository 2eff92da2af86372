/*
 * mysql_prepared: statements whose values travel beside them, as bytes. The server then neither parses the values
 * nor converts their characters, which is a quarter to a third of its work on an INSERT.
 */
#pragma once

#include "lib/sql.h"

struct mysql_parameter {
	const void *ptr; /* NULL for SQL's NULL */
	uint32_t len;
	enum { PARAMETER_BYTES, PARAMETER_INT64, PARAMETER_DOUBLE } kind; /* a number is aligned */
};

/* The last few statements of one connection, the latest used first. Zero is empty. */
struct mysql_prepared {
	struct prepared_statement {
		char *text;
		void *handle;
	} recent[4];
};

/* The statement's handle, or NULL. No I/O. A handle lasts until the next mysql_prepare(). */
void *mysql_find_prepared(struct mysql_prepared *prepared, const char *text);
/* After an ERROR_PERMANENT the session and its transaction are as they were. */
void *mysql_prepare(struct sql *sql, struct mysql_prepared *prepared, const char *text, struct error *err);
/*
 * Runs the statement as many times as it takes to use up the values. Text must already be in the character set of
 * its column.
 */
bool mysql_run_prepared(
    struct sql *sql, void *handle, const struct mysql_parameter *values, size_t count, struct error *err);
/* Only after sql_close(), so that it sends nothing. */
void mysql_prepared_free(struct mysql_prepared *prepared);
