/*
 * value: one cell of a row. Every value is the text (or the bytes) that its column's type prescribes in
 * cdc/type.h. That is what servers send and take, so a value that nothing looks at is never parsed.
 */
#pragma once

#include "lib/base.h"

enum value_state {
	VALUE_NULL,
	VALUE_SET,
	VALUE_ABSENT, /* the log left it out: unchanged in an after image, unknown in a before image */
};

struct value {
	const char *ptr; /* borrowed, with no NUL after it */
	uint32_t len;
	enum value_state state;
};

static inline struct value value_of(const char *ptr, size_t len)
{
	return (struct value){ ptr, (uint32_t)len, VALUE_SET };
}

static inline struct slice value_slice(struct value value)
{
	return (struct slice){ value.ptr, value.len };
}

static inline bool value_equal(struct value a, struct value b)
{
	return a.state == b.state && (a.state != VALUE_SET || slice_equal(value_slice(a), value_slice(b)));
}
