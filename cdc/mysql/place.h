/*
 * place: a `struct position` in a form that is quick to move and to compare.
 *
 * Where there are GTIDs, the set says what the place contains. Every transaction before `at` is in the set; on
 * MySQL a few after it may be too, and a reader skips those.
 */
#pragma once

#include "cdc/mysql/gtid.h"
#include "cdc/position.h"

enum { LOG_NAME_SIZE = 256, SERVER_NAME_SIZE = 64, FIRST_EVENT_OFFSET = 4 };

/* A byte of one server's log. */
struct coordinate {
	uint64_t file; /* the number at the end of the file's name */
	uint64_t offset;
};

static inline bool coordinate_before(struct coordinate a, struct coordinate b)
{
	return a.file != b.file ? a.file < b.file : a.offset < b.offset;
}

static inline bool coordinate_equal(struct coordinate a, struct coordinate b)
{
	return a.file == b.file && a.offset == b.offset;
}

struct place {
	char server[SERVER_NAME_SIZE]; /* empty if only the GTIDs count, and the file is just for people */
	char file[LOG_NAME_SIZE];
	struct coordinate at;
	int64_t file_born; /* when the file was made, which tells it from a later one of its name; 0 if unknown */
	bool has_gtids;
	struct gtid_set gtids;
	int64_t time_ms;
};

/* False if `file` is no name of a log. */
bool place_move(struct place *place, struct slice file, uint64_t offset);
/* binlog.000042:1337 */
bool place_parse(struct place *place, const char *text);
bool place_contains(const struct place *outer, const struct place *inner);
/* Frees what `to` held. */
void place_set(struct place *to, const struct place *from);
void place_free(struct place *place);

/* A position's note is a JSON object: `born` is ours, and `databases` is the catalog's. */
bool place_load(struct place *place, const struct position *position, struct error *err);
/* `databases` is JSON text, or NULL. */
void place_save(struct position *position, const struct place *place, const char *databases);
