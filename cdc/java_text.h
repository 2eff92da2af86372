/* java_text: values as Java's toString() gives them, which is how SeaTunnel and Flink print and cast them. */
#pragma once

#include "cdc/type.h"
#include "lib/buf.h"
#include "lib/calendar.h"

/* 8.0, 0.001, 1.0E7 or NaN, in at most NUMBER_TEXT_SIZE bytes. Both return the length, and write no NUL. */
size_t java_print_double(char *out, double number, bool single);
/* 07:08, 07:08:09.120 or 2024-05-06T07:08; with an offset, 2024-05-06T07:08:00.12+08:00. */
size_t java_print_moment(char *out, struct moment moment, unsigned parts);

/*
 * Appends a value, given as in cdc/type.h. Booleans, floats, times and timestamps change their form, and an
 * instant stays in UTC. Anything else, bytes and nested values too, and what Java could not hold, stays as it is.
 */
void java_text(struct buf *out, enum type_kind kind, struct slice text);
