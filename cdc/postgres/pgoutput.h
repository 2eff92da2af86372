/*
 * pgoutput: the messages of logical replication, version 1, with values as text. Nothing here does I/O, and
 * every length is checked against the message that holds it.
 */
#pragma once

#include "cdc/batch.h"
#include "cdc/postgres/shape.h"

#include <endian.h>

/* Big-endian fields. Reading past the end gives zeros and sets `broken`. */
struct wire {
	char *at, *end;
	bool broken;
};

static inline char *wire_take(struct wire *wire, size_t len)
{
	if ((size_t)(wire->end - wire->at) < len) {
		*wire = (struct wire){ wire->end, wire->end, true };
		return NULL;
	}
	wire->at += len;
	return wire->at - len;
}

static inline uint64_t wire_number(struct wire *wire, size_t bytes)
{
	const unsigned char *at = (const unsigned char *)wire_take(wire, bytes);
	uint64_t number = 0;
	if (at != NULL)
		memcpy((char *)&number + sizeof number - bytes, at, bytes);
	return be64toh(number);
}

/* Microseconds since 2000, as milliseconds since 1970. */
static inline int64_t wire_time_ms(struct wire *wire)
{
	return (int64_t)wire_number(wire, 8) / 1000 + INT64_C(946684800000);
}

/* A Relation message after its first byte. The result is one block from malloc(); NULL if it is malformed. */
struct layout *pgoutput_relation(struct wire wire);

/* How the rows of one layout become rows of one version of the table. */
struct pg_binding {
	const struct table *table;
	struct bound {
		int column; /* -1 if the table lacks it */
		bool in_key, needs_work;
	} * columns;
	size_t count;
	struct gap { /* a column that the layout lacks */
		size_t column;
		struct value value;
	} * gaps;
	size_t gap_count;
	bool finds_rows; /* its updates and deletes say enough to find a row of this version */
	struct arena arena;
};

/* `latest` says what older rows show in columns that are newer than `layout`. False if nothing can. */
bool pg_binding_make(
    struct pg_binding *binding, const struct layout *layout, const struct shape *shape, const struct shape *latest);
void pg_binding_free(struct pg_binding *binding);

enum decoded { DECODED, DECODED_MALFORMED, DECODED_UNKNOWN_LABEL, DECODED_OTHER_KEY };

/*
 * Adds an Insert, Update or Delete to the batch. `wire` stands after the table's OID; its bytes are changed in
 * place and must live as long as the batch.
 */
enum decoded pgoutput_change(
    char kind, struct wire wire, const struct pg_binding *binding, int64_t time_ms, struct batch *batch);
