/* rows: table maps and row events as changes, with the cascades that the log leaves out. Needs no server. */
#pragma once

#include "cdc/mysql/catalog.h"
#include "cdc/mysql/charset.h"
#include "cdc/mysql/event.h"

/* Does a table's copy hold the current transaction? */
enum overlap { COPY_LACKS_IT, COPY_MAY_HOLD_IT, COPY_HOLDS_IT };

/* Set the first five, and leave the rest zero. */
struct row_decoder {
	struct mysql_catalog *catalog;
	struct charsets *charsets;
	const struct map *listed; /* by table_key(): the tables that the agent has been told of */
	enum overlap (*judge)(void *arg, const struct table *table); /* NULL unless a copy is followed */
	void *judge_arg;

	int64_t time_ms;      /* of the current transaction */
	struct losses losses; /* tables whose rows it could not follow, for the caller to take */
	struct bound_table *bound;
	struct map strays; /* wanted tables that have rows but are not in the catalog */
	struct buf scratch, inflated;
};

bool event_has_rows(const struct log_event *event);
/* Both fail only on damage that leaves it unknown which table is meant, or if a character set cannot be had. */
bool rows_take_map(
    struct row_decoder *decoder, const struct log_event *event, struct batch *batch, struct error *err);
bool rows_take(struct row_decoder *decoder, const struct log_event *event, struct batch *batch, struct error *err);
void rows_truncate(struct row_decoder *decoder, struct catalog_entry *entry, struct batch *batch);
/* Loses the table, and those that its cascades reach. */
void rows_lose(struct row_decoder *decoder, struct table_name name, const char *reason);

/* After a step of the catalog. */
void rows_forget_maps(struct row_decoder *decoder);
/* Between transactions: bounds what is remembered. */
void rows_rest(struct row_decoder *decoder);
void rows_free(struct row_decoder *decoder);
