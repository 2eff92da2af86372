/* slot: the job's replication slot, and whether the server still has the log from a position on. */
#pragma once

#include "cdc/position.h"
#include "cdc/postgres/config.h"

struct slot {
	bool exists, active;
	bool foreign; /* of another database or plugin */
	bool lost;    /* the server has removed log that it needs */
	uint64_t confirmed, restart;
};

/* Whose log it is. */
struct history {
	char system[24];
	uint32_t timeline;
};

bool slot_read(struct sql *sql, const char *name, struct slot *slot, struct error *err);
/* Waits for every open writing transaction on the server. */
bool slot_create(struct sql *sql, const char *name, struct error *err);
bool slot_drop(struct sql *sql, const char *name, struct error *err);
/* Fails for a slot that is lost or foreign. */
bool slot_is_usable(const struct slot *slot, const char *name, struct error *err);

bool history_read(struct sql *sql, struct history *history, struct error *err);
/* On a replication connection: fails unless the slot can give all that follows `from`. */
bool slot_can_resume(
    struct sql *sql, const char *name, const struct position *from, struct history *history, struct error *err);

void position_at(struct position *position, const struct history *history, uint64_t lsn, int64_t time_ms);
/* 0 if it is no position of PostgreSQL's. */
uint64_t position_lsn(const struct position *position);
