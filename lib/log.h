/*
 * log: lines on standard error. A line is a fixed phrase and then key=value pairs, one line for each change
 * of state, with no passwords and no row contents.
 */
#pragma once

#include "lib/error.h"

/* The numbers are syslog's. */
enum log_level { LEVEL_ERROR = 3, LEVEL_WARNING = 4, LEVEL_INFO = 6, LEVEL_DEBUG = 7 };

void log_set_level(enum log_level level);
void log_line(enum log_level level, const char *format, ...) PRINTF(2, 3);
#define log_warning(...) log_line(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_line(LEVEL_DEBUG, __VA_ARGS__)

/* The message, then the detail and the hint on lines of their own. */
void log_error(enum log_level level, const struct error *err);

/* For a terminal: a last line that stays below the log and is redrawn in place. NULL takes it away. */
void log_set_footer(const char *text);
