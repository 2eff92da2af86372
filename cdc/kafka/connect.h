/* connect: types and values as Debezium gives them to Kafka Connect, in the JSON of Connect's converter. */
#pragma once

#include "cdc/table.h"

enum codec {
	CODEC_PLAIN, /* a JSON number, boolean or string; Base64 for bytes */
	CODEC_DECIMAL,
	CODEC_VARIABLE_DECIMAL,
	CODEC_BIT,
	CODEC_BITS,
	CODEC_DAYS,
	CODEC_MILLIS, /* these three count from midnight or from 1970 */
	CODEC_MICROS,
	CODEC_NANOS,
	CODEC_ISO,
	CODEC_GEOMETRY,
	CODEC_ARRAY,
};

/* How this program writes a type. */
enum codec connect_codec(const struct type *type);
/* Appends the members that describe a type in a schema, without braces, "optional" and "field". */
void connect_write_type(struct buf *out, const struct type *type);
/* Appends a value that is set. Returns false, and appends nothing, if the codec cannot hold it. */
bool connect_write(
    struct buf *out, const struct type *type, enum codec codec, struct value value, struct arena *scratch);
/* Appends what stands for nothing in a field that may not be null. */
void connect_write_zero(struct buf *out, const struct type *type, enum codec codec);

/* From a field of a schema. An unknown structure is JSON. */
enum codec connect_read_type(const struct node *field, struct type *type, struct arena *arena);
/* From a node that is not null. The value lives in `arena`. False if it is malformed. */
bool connect_read(
    const struct node *node, const struct type *type, enum codec codec, struct value *value, struct arena *arena);
