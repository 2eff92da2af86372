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
	debian/dirs debian/docs debian/rules debian/source/format docs/benchmarks.md docs/peers.svg \
	quickstart scripts/demo.py scripts/setup.sh
dist_man_MANS = man/st-agent.1 man/st-agent.conf.5

include lib/part.am
include cdc/part.am
include cdc/kafka/part.am
include placeholder/part.am
include transform/part.am
include sinks/part.am
include agent/part.am
include etc/part.am
include tests/part.am

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

# For tests/lint: one a line, since some hold quotes and spaces.
.PHONY: print-c-flags
print-c-flags:
	@printf '%s\n' $(DEFS) $(AM_CPPFLAGS) -std=gnu11
