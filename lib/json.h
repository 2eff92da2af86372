/* json: strict JSON to nodes and back. Numbers keep every digit. */
#pragma once

#include "lib/buf.h"
#include "lib/node.h"

/*
 * With a `file`, nodes get their lines and a fault is an ERROR_JOB at FILE:LINE; without, it is an
 * ERROR_PERMANENT. A repeated key stays twice in its object.
 */
struct node *json_parse(struct arena *arena, struct slice text, const char *file, struct error *err);
/* Compact. */
void json_write(struct buf *out, const struct node *node);
char *json_text(struct arena *arena, const struct node *node);
/* One string, in quotes. */
void json_quote(struct buf *out, struct slice text);
