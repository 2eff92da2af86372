/* binary_json: MySQL's JSON as the log holds it, printed just as SELECT prints it. */
#pragma once

#include "lib/buf.h"

enum { BINARY_JSON_MAX_DEPTH = 150 }; /* the server allows 100 */

/* Appends the text. False if the bytes are damaged. */
bool binary_json_print(struct buf *out, struct slice bytes);
/* Appends what the edits of a partial update make of `before`, which is text. False if they do not fit it. */
bool binary_json_patch(struct buf *out, struct slice before, struct slice edits);
