/*
 * error: a fallible function takes `struct error *` last and returns false or NULL. Whoever sees the cause
 * fills it in, callers add context, and whoever retries or stops logs it, once.
 */
#pragma once

#include "lib/base.h"

enum error_class {
	ERROR_TRANSIENT, /* back off, then start again from the marks */
	ERROR_PERMANENT, /* needs a person: exit status 1 */
	ERROR_JOB,       /* a wrong job file or command line: exit status 2 */
	ERROR_TABLE,     /* one table cannot be mirrored: it is blocked, and the rest go on */
	ERROR_AGAIN,     /* nothing is broken, but the work must start over at once */
	ERROR_CANCELLED, /* the task was told to end */
};

struct error {
	enum error_class class;
	char message[512]; /* what failed, and why */
	char detail[512];  /* facts */
	char hint[512];    /* what to do */
};

/* Each returns false, so that a function can end with it. error_set() clears the detail and the hint. */
#define error_set(err, class, ...) (error_fill((err), (class), __VA_ARGS__), error_false())
#define error_prefix(err, ...) (error_fill_prefix((err), __VA_ARGS__), error_false())
#define error_detail(err, ...) (error_fill_detail((err), __VA_ARGS__), error_false())
#define error_hint(err, ...) (error_fill_hint((err), __VA_ARGS__), error_false())

/* The result is spelled out here, and not in error.c, so that compilers and linters can see it. */
static inline bool error_false(void)
{
	return false;
}

void error_fill(struct error *err, enum error_class class, const char *format, ...) PRINTF(3, 4);
void error_fill_prefix(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_fill_detail(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_fill_hint(struct error *err, const char *format, ...) PRINTF(2, 3);
