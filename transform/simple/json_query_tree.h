/* json_query_tree: a compiled path, between json_query_parse.c and json_query.c. */
#pragma once

#include "transform/simple/json_query.h"

enum selector { SELECT_LISTED, SELECT_ALL, SELECT_SLICE, SELECT_FILTER, SELECT_LENGTH };

struct segment {
	enum selector selector;
	bool deep;           /* after .., so it applies at every depth */
	struct node *listed; /* names, or indexes */
	int64_t from, to;
	struct test *filter;
	struct segment *next;
};

struct json_query {
	bool from_root; /* $, not @ */
	struct segment *segments;
};

/* One of the two is set. */
struct operand {
	const struct node *literal;
	struct json_query *query;
};

enum test_kind {
	TEST_EQUAL,
	TEST_DIFFERENT,
	TEST_AT_MOST,
	TEST_AT_LEAST,
	TEST_LESS,
	TEST_MORE,
	TEST_IN,
	TEST_NOT_IN,
	TEST_CONTAINS,
	TEST_SIZE,
	TEST_EMPTY,
	TEST_MATCHES,
	TEST_EXISTS,
	TEST_NOT,
	TEST_AND,
	TEST_OR,
};

struct test {
	enum test_kind kind;
	struct operand left, right;
	struct regex *regex;
	struct test *first, *second;
};
