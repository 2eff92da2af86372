/* json_query: paths into JSON, in the syntax of Jayway's JsonPath. */
#pragma once

#include "transform/simple/simple.h"

/* The query lives in the step's arena, and the step owns its regular expressions. A fault is an ERROR_JOB. */
struct json_query *json_query_compile(const char *path, struct simple *step, struct error *err);
/*
 * NULL if the path leads nowhere. A path that can match several values, by *, .., a slice, a list or a filter,
 * gives a list of them, which may be empty. The result shares nodes with `root`.
 */
const struct node *json_query_run(const struct json_query *query, const struct node *root, struct arena *arena);
