/* datum: a value inside an expression. Its type, which the expression knows, says which member holds it. */
#pragma once

#include "lib/calendar.h"
#include "lib/decimal.h"

/* PostgreSQL's infinity, as a moment. It compares and prints, and calendar functions refuse it. */
#define INFINITE_SECONDS (INT64_MAX / 4)

struct datum {
	union {
		int64_t integer; /* a boolean too */
		double real;     /* a float too */
		struct decimal decimal;
		struct slice text;    /* bytes too, and JSON and nested values as in cdc/type.h */
		struct moment moment; /* an instant is in UTC */
		struct interval {
			int64_t months, seconds, nanos;
		} interval;
	};
	bool null;
};
