# Builds the fuzzers into build/fuzz, from the top of a configured tree. tests/fuzz/run calls it.
include Makefile

FUZZ_CC = clang-14
FUZZ_FLAGS = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -std=gnu11 -Wall -Wextra
FUZZ_SOURCES = $(filter lib/%.c cdc/%.c transform/expr/%.c transform/widen.c agent/job/hocon%.c,$(libagent_a_SOURCES))
FUZZ_OBJECTS = $(FUZZ_SOURCES:%.c=build/fuzz/%.fo) build/fuzz/tests/fuzz/fuzz.fo
# No input may reach a file or a server; see fuzz.c.
FUZZ_WRAPS = -Wl,--wrap=file_read_text,--wrap=mysql_open_connection

build/fuzz/%.fo: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link $(DEFS) $(AM_CPPFLAGS) -MMD -MP -c -o $@ $<

build/fuzz/parsers.a: $(FUZZ_OBJECTS)
	rm -f $@ && ar cr $@ $^

build/fuzz/%_fuzzer: build/fuzz/tests/fuzz/%_fuzzer.fo build/fuzz/parsers.a
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer $(FUZZ_WRAPS) -o $@ $^ $(MYSQL_LIBS) $(DEPS_LIBS) -lm

.PRECIOUS: build/fuzz/%.fo
-include $(FUZZ_OBJECTS:.fo=.d) $(wildcard build/fuzz/tests/fuzz/*_fuzzer.d)
