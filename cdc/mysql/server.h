/* server: connections to the source, and what it says about itself and about its log. */
#pragma once

#include "cdc/mysql/place.h"
#include "lib/map.h"
#include "lib/sql.h"

struct collation {
	const char *name, *charset;
	unsigned id;
	unsigned char_bytes; /* the most that one character takes */
};

/* Read anew for each stream and each snapshot, since another server may have taken the address. */
struct server {
	struct arena arena;
	enum engine engine;
	int version;
	char name[SERVER_NAME_SIZE]; /* whose log it is */
	bool has_gtids;
	bool lower_case_names; /* of databases and tables */
	bool any_case_names;   /* they keep their case, but it does not count */
	bool whole_rows;       /* binlog_row_image is FULL */
	bool hides_applied;    /* it is a replica, and does not log what it applies */
	bool system_zone_is_utc;
	struct map variables;  /* those that are read, by name */
	struct map collations; /* by name; and each character set's default one by the set's name */
};

/* A session whose SHOW and SELECT give what the parser and the log expect. `patience_s` bounds a silence. */
struct sql *server_connect(const struct sql_address *address, int patience_s, struct error *err);
/* `server` must be zero, or have been loaded before. */
bool server_load(struct server *server, struct sql *sql, struct error *err);
void server_free(struct server *server);
/* Empty if the server has no such variable. */
const char *server_variable(const struct server *server, const char *name);

void server_add_collation(struct server *server, struct collation collation, bool is_default);
/* By its name or, for its default, by a character set's. Either may have any case, and say utf8 for utf8mb3. */
const struct collation *server_collation(const struct server *server, const char *name);
const struct collation *server_collation_by_id(const struct server *server, unsigned id);

/* One row, if there is a log: its file, its offset, the only databases that it holds, and those that it omits. */
bool server_status(
    const struct server *server, struct sql *sql, struct sql_rows *status, struct arena *arena, struct error *err);
/* The end of the log, without GTIDs. On MySQL, what lies just before it may not be visible yet. */
bool server_log_end(const struct server *server, struct sql *sql, struct place *end, struct error *err);
/* On MariaDB, moves `end` to what the session's snapshot holds, or outside one to what is visible. */
bool server_visible_end(struct sql *sql, struct place *end, struct error *err);
/* The end of the log, with GTIDs. With `settled`, all that it contains is visible to any later snapshot. */
bool server_head(const struct server *server, struct sql *sql, bool settled, struct place *head, struct error *err);

/* The log's files, oldest first: a row each, with the name and the size. */
bool server_log_files(struct sql *sql, struct sql_rows *files, struct arena *arena, struct error *err);
