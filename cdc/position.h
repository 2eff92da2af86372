/* position: a place between two transactions of a source's log. Only its source can compare two. */
#pragma once

#include "lib/node.h"

/* Owns its text. Zero is no position, which is all that a source without a log has. */
struct position {
	char *text;      /* binlog.000042:1337 or 0/16B3748 */
	char *gtid;      /* the set that it contains, where the server has GTIDs */
	char *server;    /* whose log it is */
	char *note;      /* whatever else the source needs to resume here */
	int64_t time_ms; /* when the source stood here, since 1970; 0 if unknown */
};

/* Frees what `to` held. */
void position_set(struct position *to, const struct position *from);
void position_free(struct position *position);

struct node *position_save(struct arena *arena, const struct position *position);
void position_load(struct position *position, const struct node *saved);
