/*
 * tally: finds the keys whose rows differ between two sides, in any order and in bounded memory.
 *
 * Each row adds its hash to one of a million sums, chosen by its key, and the target's rows subtract theirs.
 * A short record of each goes to a temporary file, which is read only if some sum is not zero.
 */
#pragma once

#include "lib/error.h"

enum side {
	SIDE_SOURCE,
	SIDE_TARGET,
	SIDE_CHANGING, /* this key changed between the two readings, and is not judged */
};

struct tally_row {
	uint64_t key, row; /* hashes; `key` is different in every table */
	uint32_t table;
	enum side side;
};

struct discrepancy {
	uint32_t table;
	uint64_t key;
	size_t in_source, in_target; /* rows with this key */
	bool changing;
	const char *label;
};

enum { TALLY_LABEL_BYTES = 120 };

struct tally *tally_new(struct error *err);
void tally_free(struct tally *tally); /* NULL is allowed */

/* `label` names the key for people, and is cut to TALLY_LABEL_BYTES. */
void tally_add(struct tally *tally, const struct tally_row *row, struct slice label);
bool tally_is_even(const struct tally *tally);
bool tally_report(
    struct tally *tally, void (*found)(void *arg, const struct discrepancy *), void *arg, struct error *err);
