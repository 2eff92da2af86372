/*
 * postgres_binary: values in the binary form of COPY, which the server reads with a fifth to a third less work
 * than text. It covers everyday values of everyday types; from any other on, a set of rows goes as text.
 */
#pragma once

#include "cdc/value.h"
#include "lib/buf.h"

/* Appends the value without its length. False if it is not an everyday one. */
typedef bool binary_encoder(struct buf *out, struct slice text);

/* For a column of this type on the server. NULL if there is none. */
binary_encoder *binary_encoder_for(uint32_t type, bool holds_bytes);
/* The encoder of text and bytes, which takes any value and changes none. */
bool binary_verbatim(struct buf *out, struct slice text);

void binary_add_count(struct buf *out, size_t fields);
void binary_add_length(struct buf *out, int32_t length);
/* With its length. */
bool binary_add_field(struct buf *out, binary_encoder *encode, struct value value);
