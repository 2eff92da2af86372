# One Makefile for the whole tree. Each folder lists its own files in its part.am.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) $(DEPS_CFLAGS) $(MYSQL_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)
AM_LDFLAGS = -Wl,--as-needed
LDADD = libagent.a $(MYSQL_LIBS) $(DEPS_LIBS) -lm

bin_PROGRAMS = agent/st-agent
agent_st_agent_SOURCES = agent/main.c

# All but main(), so that the unit tests link what the program does.
noinst_LIBRARIES = libagent.a
libagent_a_SOURCES =
ARFLAGS = cr

check_PROGRAMS =
TESTS = $(check_PROGRAMS)
EXTRA_DIST = ARCHITECTURE.md LICENSE README.md debian/changelog debian/clean debian/control debian/copyright \
	debian/dirs debian/docs debian/rules debian/source/format quickstart scripts/demo.py scripts/setup.sh

include lib/part.am
include cdc/part.am
include placeholder/part.am
include transform/part.am
include sinks/part.am
include agent/part.am
include etc/part.am
include tests/part.am

# For tests/lint.
.PHONY: print-c-flags
print-c-flags:
	@echo $(DEFS) $(AM_CPPFLAGS) -std=gnu11
