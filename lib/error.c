#include "lib/error.h"

#include <stdarg.h>
#include <stdio.h>

/* Through a copy, because an argument may be the very field that is being set. */
#define FORMAT_INTO(field, format) \
	do { \
		char text[sizeof(field)]; \
		va_list args; \
		va_start(args, format); \
		vsnprintf(text, sizeof text, format, args); \
		va_end(args); \
		memcpy(field, text, sizeof text); \
	} while (0)

void error_fill(struct error *err, enum error_class class, const char *format, ...)
{
	FORMAT_INTO(err->message, format);
	err->class = class;
	err->detail[0] = err->hint[0] = '\0';
}

void error_fill_prefix(struct error *err, const char *format, ...)
{
	char prefix[sizeof err->message];
	FORMAT_INTO(prefix, format);
	char *whole = xprintf("%s: %s", prefix, err->message);
	snprintf(err->message, sizeof err->message, "%s", whole);
	free(whole);
}

void error_fill_detail(struct error *err, const char *format, ...)
{
	FORMAT_INTO(err->detail, format);
}

void error_fill_hint(struct error *err, const char *format, ...)
{
	FORMAT_INTO(err->hint, format);
}
