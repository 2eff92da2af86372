/* wire: a bounded reader of the server's bytes. A read past the end gives zeros and sets `bad`, which sticks. */
#pragma once

#include "lib/buf.h"

struct wire {
	const uint8_t *at, *end;
	bool bad;
};

static inline struct wire wire_of(struct slice bytes)
{
	const uint8_t *start = (const uint8_t *)(bytes.ptr ? bytes.ptr : "");
	return (struct wire){ start, start + bytes.len, false };
}

static inline size_t wire_left(const struct wire *wire)
{
	return (size_t)(wire->end - wire->at);
}

/* Empty if there are not that many. */
static inline struct slice wire_bytes(struct wire *wire, uint64_t len)
{
	if (len > wire_left(wire)) {
		wire->bad = true;
		wire->at = wire->end;
		len = 0;
	}
	wire->at += len;
	return (struct slice){ (const char *)wire->at - len, len };
}

static inline struct slice wire_rest(struct wire *wire)
{
	return wire_bytes(wire, wire_left(wire));
}

/* Little-endian, of up to 8 bytes. */
static inline uint64_t wire_uint(struct wire *wire, size_t len)
{
	struct slice bytes = wire_bytes(wire, len);
	uint64_t number = 0;
	for (size_t i = bytes.len; i-- > 0;)
		number = number << 8 | (uint8_t)bytes.ptr[i];
	return number;
}

/* The same with a sign, of 1 to 8 bytes. */
static inline int64_t wire_int(struct wire *wire, size_t len)
{
	uint64_t sign = (uint64_t)1 << (8 * len - 1);
	return (int64_t)((wire_uint(wire, len) ^ sign) - sign);
}

static inline uint64_t wire_big_endian(struct wire *wire, size_t len)
{
	struct slice bytes = wire_bytes(wire, len);
	uint64_t number = 0;
	for (size_t i = 0; i < bytes.len; i++)
		number = number << 8 | (uint8_t)bytes.ptr[i];
	return number;
}

/* The protocol's packed integer: a byte below 251, or 252, 253 or 254 and then 2, 3 or 8 bytes. */
static inline uint64_t wire_packed(struct wire *wire)
{
	uint64_t first = wire_uint(wire, 1);
	return first < 252 ? first : wire_uint(wire, first == 252 ? 2 : first == 253 ? 3 : 8);
}

static inline bool bit_is_set(struct slice bitmap, size_t bit)
{
	return bit / 8 < bitmap.len && ((uint8_t)bitmap.ptr[bit / 8] >> bit % 8 & 1);
}

/* The other way: little-endian, of up to 8 bytes. */
static inline void wire_append(struct buf *out, uint64_t number, size_t len)
{
	for (; len > 0; len--, number >>= 8)
		buf_char(out, (char)number);
}
