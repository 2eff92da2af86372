/*
 * intake: the raw events of one dump connection. A helper thread reads and checks them a little ahead of the loop,
 * and stops reading when the loop does.
 */
#pragma once

#include "cdc/mysql/dump.h"
#include "lib/sql.h"

/* Takes over `sql`, and copies the request. */
struct intake *intake_start(struct sql *sql, const struct dump_request *request);
void intake_stop(struct intake *intake); /* NULL is allowed */

/* Does not wait. The event has no checksum, and lasts until the next call. */
bool intake_next(struct intake *intake, struct slice *event);
/* After intake_next() has found nothing: waits for an event or the timeout, or reports why none will come. */
bool intake_wait(struct intake *intake, int timeout_ms, struct error *err);
/* Client libraries never shrink their buffer. True once it has held a huge event. */
bool intake_is_bloated(const struct intake *intake);
