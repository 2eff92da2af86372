#include "agent/verify/tally.h"

#include "lib/arena.h"
#include "lib/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { BUCKETS = 1 << 20, ROWS_AT_ONCE = 400000 };

/* In the file, a record is followed by its label. */
struct record {
	uint64_t key, row;
	uint32_t table;
	uint8_t side, label_len;
} __attribute__((packed));

struct candidate {
	struct record record;
	const char *label;
};

struct candidates {
	struct arena labels;
	VEC(struct candidate) all;
};

struct tally {
	uint64_t *sums;
	uint32_t *counts;
	FILE *file;
};

struct tally *tally_new(struct error *err)
{
	int fd = file_temporary(err);
	if (fd < 0)
		return NULL;
	struct tally *tally = NEW(struct tally);
	tally->file = fdopen(fd, "w+");
	tally->sums = xcalloc(BUCKETS, sizeof *tally->sums);
	tally->counts = xcalloc(BUCKETS, sizeof *tally->counts);
	return tally;
}

void tally_free(struct tally *tally)
{
	if (tally == NULL)
		return;
	if (tally->file != NULL)
		fclose(tally->file);
	free(tally->sums);
	free(tally->counts);
	free(tally);
}

static uint64_t signed_hash(const struct record *record)
{
	return record->side == SIDE_SOURCE ? record->row : record->side == SIDE_TARGET ? -record->row : 0;
}

void tally_add(struct tally *tally, const struct tally_row *row, struct slice label)
{
	struct record record = { row->key, row->row, row->table, row->side,
		MIN(label.len, (size_t)TALLY_LABEL_BYTES) };
	tally->sums[row->key % BUCKETS] += signed_hash(&record);
	tally->counts[row->key % BUCKETS]++;
	fwrite_unlocked(&record, sizeof record, 1, tally->file);
	fwrite_unlocked(label.ptr, 1, record.label_len, tally->file);
}

bool tally_is_even(const struct tally *tally)
{
	for (size_t i = 0; i < BUCKETS; i++)
		if (tally->sums[i] != 0)
			return false;
	return true;
}

/* The records in the uneven buckets from `first` up to `end`. */
static void collect(struct tally *tally, size_t first, size_t end, struct candidates *candidates)
{
	struct record record;
	char label[UINT8_MAX];
	rewind(tally->file);
	while (fread_unlocked(&record, sizeof record, 1, tally->file) == 1 &&
	    fread_unlocked(label, 1, record.label_len, tally->file) == record.label_len) {
		size_t bucket = record.key % BUCKETS;
		if (bucket >= first && bucket < end && tally->sums[bucket] != 0)
			VEC_PUSH(&candidates->all,
			    (struct candidate){
			        record, arena_strndup(&candidates->labels, label, record.label_len) });
	}
}

static int by_key(const void *a, const void *b)
{
	uint64_t one = ((const struct candidate *)a)->record.key, other = ((const struct candidate *)b)->record.key;
	return (one > other) - (one < other);
}

static void judge(struct candidates *candidates, void (*found)(void *, const struct discrepancy *), void *arg)
{
	const struct candidate *at = candidates->all.items, *end = at + candidates->all.count;
	qsort(candidates->all.items, candidates->all.count, sizeof *at, by_key);
	while (at < end) {
		struct discrepancy key = { .table = at->record.table, .key = at->record.key, .label = at->label };
		uint64_t sum = 0;
		for (; at < end && at->record.key == key.key; at++) {
			sum += signed_hash(&at->record);
			key.in_source += at->record.side == SIDE_SOURCE;
			key.in_target += at->record.side == SIDE_TARGET;
			key.changing |= at->record.side == SIDE_CHANGING;
		}
		if (sum != 0)
			found(arg, &key);
	}
}

bool tally_report(
    struct tally *tally, void (*found)(void *arg, const struct discrepancy *), void *arg, struct error *err)
{
	if (fflush(tally->file) != 0 || ferror(tally->file))
		return file_error(err, "write", file_temporary_folder());
	for (size_t first = 0, end = 0; first < BUCKETS; first = end) {
		struct candidates candidates = { 0 };
		size_t rows = 0;
		for (; end < BUCKETS && rows < ROWS_AT_ONCE; end++)
			rows += tally->sums[end] != 0 ? tally->counts[end] : 0;
		if (rows > 0)
			collect(tally, first, end, &candidates);
		if (candidates.all.count > 0)
			judge(&candidates, found, arg);
		VEC_FREE(&candidates.all);
		arena_free(&candidates.labels);
		if (ferror(tally->file))
			return file_error(err, "read", file_temporary_folder());
	}
	return true;
}
