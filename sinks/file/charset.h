/* charset: from UTF-8 to the encoding of a file. */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

/* Takes Java's names and iconv's. Leaves `*charset` NULL for UTF-8. An unknown name is an ERROR_JOB. */
struct charset;
bool charset_open(struct charset **charset, const char *name, struct error *err);
void charset_free(struct charset *charset); /* NULL is allowed */
/* Converts what `text` holds from `start` on, in place. False if the encoding lacks a character of it. */
bool charset_convert(struct charset *charset, struct buf *text, size_t start, bool starts_file);
