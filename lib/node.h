/*
 * node: a tree of objects, lists and scalars, as read from HOCON, JSON or YAML. It lives in an arena.
 * Objects keep their order, numbers keep their spelling, and each node knows where it was written.
 */
#pragma once

#include "lib/arena.h"
#include "lib/error.h"

enum { NODE_MAX_DEPTH = 200 }; /* readers refuse deeper nesting */

enum node_kind { NODE_NULL, NODE_BOOL, NODE_NUMBER, NODE_STRING, NODE_LIST, NODE_OBJECT };

struct node {
	enum node_kind kind;
	int line;
	const char *file; /* NULL if it came from no file */
	const char *key;  /* of an object's member */
	const char *text; /* of a bool, number or string, with a NUL after it; else NULL */
	size_t len;
	struct node **items;
	size_t count, capacity;
};

struct node *node_new(struct arena *arena, enum node_kind kind);
struct node *node_scalar(struct arena *arena, enum node_kind kind, struct slice text);
struct node *node_copy(struct arena *arena, const struct node *node);

/* Appends to a list (`key` is NULL) or an object, without looking for an equal key. Returns `item`. */
struct node *node_add(struct arena *arena, struct node *parent, const char *key, struct node *item);
/* Like node_add(), but takes the place of a member with the same key. */
struct node *node_set(struct arena *arena, struct node *object, const char *key, struct node *item);
/* NULL text adds nothing. */
void node_add_text(struct arena *arena, struct node *parent, const char *key, const char *text);
void node_add_int(struct arena *arena, struct node *parent, const char *key, int64_t number);
void node_add_bool(struct arena *arena, struct node *parent, const char *key, bool truth);

/* The member with exactly this key. NULL if there is none, or `object` is NULL or no object. */
struct node *node_get(const struct node *object, const char *key);
/* For trees that we wrote ourselves: a missing member gives NULL, 0 or false. */
const char *node_text(const struct node *object, const char *key);
int64_t node_int(const struct node *object, const char *key);
bool node_bool(const struct node *object, const char *key);

/* An ERROR_JOB whose message starts with the node's FILE:LINE:. Returns false. */
#define node_error(node, err, ...) \
	(error_fill((err), ERROR_JOB, __VA_ARGS__), node_blame((node), (err)), error_false())
/* Puts the node's FILE:LINE: before the message. */
void node_blame(const struct node *node, struct error *err);
