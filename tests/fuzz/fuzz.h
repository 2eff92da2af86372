/* What the fuzzers share. Each NAME_fuzzer.c is one libFuzzer target. */
#pragma once

#include "cdc/batch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); /* NOLINT */

/* What every file seems to hold. */
extern struct slice fuzz_file;

/* Reads every value, so that the sanitizer sees one that points astray. */
void fuzz_read_batch(const struct batch *batch);
/* Aborts unless the table can be stored and read back. */
void fuzz_check_stored(const struct table *table);
