#include "lib/log.h"

#include "lib/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static enum log_level threshold = LEVEL_INFO;

static char *footer;

#define ERASE_LINE "\r\033[K"

void log_set_footer(const char *text)
{
	if (footer != NULL || text != NULL)
		fprintf(stderr, ERASE_LINE "%s", text ? text : "");
	free(footer);
	footer = xstrdup(text);
}

void log_set_level(enum log_level level)
{
	threshold = level;
}

static const char *label_of(enum log_level level)
{
	switch (level) {
	case LEVEL_ERROR: return "error: ";
	case LEVEL_WARNING: return "warning: ";
	case LEVEL_INFO: return "info: ";
	default: return "debug: ";
	}
}

/* The variable is inherited by programs whose output goes elsewhere, so it names the stream that it means. */
static bool is_journal(void)
{
	const char *named = getenv("JOURNAL_STREAM");
	char ours[48];
	struct stat stream;
	if (named == NULL || fstat(STDERR_FILENO, &stream) != 0)
		return false;
	snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
	return strcmp(named, ours) == 0;
}

/* Names come from users: a control character in one must not start a line or drive a terminal. */
static void emit(enum log_level level, const char *label, const char *text)
{
	struct buf line = { 0 };
	if (footer != NULL)
		buf_text(&line, ERASE_LINE);
	if (is_journal())
		buf_printf(&line, "<%d>", level);
	buf_text(&line, label);
	for (; *text; text++)
		buf_char(&line, (char)((unsigned char)*text < ' ' ? ' ' : *text));
	buf_char(&line, '\n');
	if (footer != NULL)
		buf_text(&line, footer);
	fwrite(line.ptr, 1, line.len, stderr);
	buf_free(&line);
}

void log_line(enum log_level level, const char *format, ...)
{
	if (level > threshold)
		return;
	char text[2048];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	emit(level, label_of(level), text);
}

void log_error(enum log_level level, const struct error *err)
{
	if (level > threshold)
		return;
	/* A fault in a job file starts with FILE:LINE:, where editors look for it. */
	emit(level, err->class == ERROR_JOB && level == LEVEL_ERROR ? "" : label_of(level), err->message);
	if (err->detail[0])
		emit(level, "detail: ", err->detail);
	if (err->hint[0])
		emit(level, "hint: ", err->hint);
}
