/* encoding: from UTF-8 to the encoding of a file. */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

/* Takes Java's names and iconv's. Leaves `*encoding` NULL for UTF-8. An unknown name is an ERROR_JOB. */
struct encoding;
bool encoding_open(struct encoding **encoding, const char *name, struct error *err);
void encoding_free(struct encoding *encoding); /* NULL is allowed */
/* Converts what `text` holds from `start` on, in place. False if the encoding lacks a character of it. */
bool encoding_convert(struct encoding *encoding, struct buf *text, size_t start, bool starts_file);
