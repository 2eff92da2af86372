AC_INIT([st-agent], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([agent/main.c])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

PKG_CHECK_MODULES([DEPS], [libevent >= 2.1 libpq hiredis libpcre2-8 sqlite3 yajl libfyaml libzstd libdeflate libcrypto
	libutf8proc libcurl >= 7.85 libsystemd gmp])
AC_CHECK_HEADERS([uthash.h xxhash.h], [], [AC_MSG_ERROR([install uthash-dev and libxxhash-dev])])

PKG_CHECK_MODULES([HIREDIS_SSL], [hiredis_ssl libssl >= 3],
	[AC_DEFINE([HAVE_HIREDIS_SSL]) DEPS_LIBS="$HIREDIS_SSL_LIBS $DEPS_LIBS"],
	[AC_MSG_NOTICE([this hiredis has no TLS, so rediss:// will be refused])])

AC_ARG_WITH([kafka], [AS_HELP_STRING([--without-kafka], [leave out the Kafka source and sink, even if librdkafka is there])])
AS_IF([test "$with_kafka" != no], [PKG_CHECK_MODULES([KAFKA], [rdkafka >= 2.0],
	[with_kafka=yes DEPS_CFLAGS="$DEPS_CFLAGS $KAFKA_CFLAGS" DEPS_LIBS="$DEPS_LIBS $KAFKA_LIBS"],
	[AS_IF([test "$with_kafka" = yes], [AC_MSG_ERROR([install librdkafka-dev])])
	 AC_MSG_NOTICE([without librdkafka, jobs that use Kafka will be refused])])])
AM_CONDITIONAL([WITH_KAFKA], [test "$with_kafka" = yes])

AC_ARG_WITH([mysql],
	[AS_HELP_STRING([--with-mysql=PREFIX], [use Oracle's libmysqlclient from PREFIX, not the system's client library])])
dnl The prefix may bring an OpenSSL of its own, which the whole program must then use.
AS_IF([test -n "$with_mysql" && test "$with_mysql" != yes],
	[MYSQL_CFLAGS="-isystem $with_mysql/include/mysql -idirafter $with_mysql/include"
	 MYSQL_LIBS="-L$with_mysql/lib -lmysqlclient -Wl,-rpath,$with_mysql/lib"],
	[PKG_CHECK_MODULES([MYSQL], [mysqlclient], [], [PKG_CHECK_MODULES([MYSQL], [libmariadb])])])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([without cmocka, make check cannot build the unit tests])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
