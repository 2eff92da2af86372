/* encode: numbers and bytes to text and back. */
#pragma once

#include "lib/buf.h"

enum { NUMBER_TEXT_SIZE = 32 }; /* room for what any print_ function writes */

/* Each returns the length, and writes no NUL. */
size_t print_uint(char *out, uint64_t number);
size_t print_int(char *out, int64_t number);
/* The fewest digits that read back as the same number; or NaN, Infinity or -Infinity. */
size_t print_double(char *out, double number);
size_t print_float(char *out, float number);
/* Exactly `width` digits, with zeros in front. */
void print_padded(char *out, uint32_t number, int width);

/* The whole text must be the number. */
bool parse_int(struct slice text, int64_t *number);
bool parse_double(struct slice text, double *number);
bool parse_float(struct slice text, float *number);

void hex_encode(struct buf *out, struct slice bytes); /* lower case */
/* Writes text.len / 2 bytes. `out` may be the text itself. */
bool hex_decode(char *out, struct slice text);
void base64_encode(struct buf *out, struct slice bytes);
bool base64_decode(struct buf *out, struct slice text); /* padding is optional */

bool text_is_ascii(struct slice text);
