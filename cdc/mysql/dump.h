/* dump: asking for the binary log and reading its packets, which is all that differs between client libraries. */
#pragma once

#include "cdc/mysql/place.h"

struct dump_request {
	const char *file; /* NULL to go by GTID */
	uint32_t offset;
	struct slice gtids; /* MySQL's set, encoded; MariaDB's is in a session variable */
	uint32_t server_id;
};

/*
 * Blocks until `take` returns false, which gives true, or until the connection fails or the server ends the log.
 * `handle` is the library's MYSQL, and each event lasts only for its call.
 */
bool dump_run(
    void *handle, const struct dump_request *request, bool (*take)(void *arg, struct slice event), void *arg);
