/* output: for sinks that have nowhere to connect to. */
#pragma once

#include "sinks/sink.h"

/* A destination with no state. */
struct destination *output_open(struct sink_proto *proto, const char *place, const char *owner, struct error *err);
void output_close(struct destination *dest);

/* Writes `lines` to standard output, never mixed with another task's, and empties it. A slow reader only waits. */
bool output_print(struct buf *lines, struct error *err);
