/* What lib/postgres.c and lib/postgres_connect.c share. */
#pragma once

#include "lib/postgres.h"

#include <libpq-fe.h>

struct postgres {
	struct sql sql;
	PGconn *conn;
	int patience_ms;
	char *message; /* what postgres_copy_read() last lent */
};

/* Takes an open connection. */
struct sql *postgres_adopt(PGconn *conn);
enum error_class postgres_error_class(const char *sqlstate);
