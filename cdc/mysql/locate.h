/* locate: exact places for what people write, found by reading the log. */
#pragma once

#include "cdc/mysql/binlog.h"

/* Gives `place` its GTIDs, and moves it back to the start of any transaction that it is inside. */
bool locate_offset(struct log_access access, struct place *place, struct error *err);
/* Before the first transaction at or after the time. 0 is the start of the oldest file. */
bool locate_time(
    struct log_access access, struct sql *sql, int64_t time_ms, struct place *place, struct error *err);
