#include "transform/expr/function.h"

#include "cdc/flink_text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

static const struct function *const tables[] = { arithmetic_functions, cast_functions, code_functions,
	logic_functions, math_functions, nested_functions, pattern_functions, search_functions, text_functions,
	time_functions, time_text_functions };

static bool takes(const struct function *function, size_t count)
{
	const char *signature = function->signature;
	size_t least = strcspn(signature, "|*>"), most = strcspn(signature, ">") - (strchr(signature, '|') != NULL);
	return count >= least && (count <= most || strchr(signature, '*') != NULL);
}

static bool has_name(const struct function *function, const char *name)
{
	size_t wanted = strlen(name);
	for (const char *at = function->names; *at != '\0'; at += *at == ' ') {
		size_t len = strcspn(at, " ");
		if (len == wanted && strncasecmp(at, name, len) == 0)
			return true;
		at += len;
	}
	return false;
}

static void suggest(const char *name, enum dialect dialect, struct error *err)
{
	struct arena arena = { 0 };
	char *upper = arena_strdup(&arena, name), *rest;
	for (char *c = upper; *c != '\0'; c++)
		*c = (char)toupper((unsigned char)*c);
	struct nearest nearest = { .word = upper };
	for (size_t i = 0; i < COUNT(tables); i++)
		for (const struct function *f = tables[i]; f->names != NULL; f++)
			for (char *known = strtok_r(arena_strdup(&arena, f->names), " ", &rest);
			     known != NULL && (f->dialects & dialect); known = strtok_r(NULL, " ", &rest))
				nearest_offer(&nearest, known);
	if (nearest.best != NULL)
		error_hint(err, "did you mean %s?", nearest.best);
	else
		error_hint(err,
		    "st-agent.conf(5) lists the functions; aggregates, Java functions and models are not "
		    "supported");
	arena_free(&arena);
}

const struct function *function_find(const char *name, size_t count, enum dialect dialect, struct error *err)
{
	bool known = false;
	for (size_t i = 0; i < COUNT(tables); i++)
		for (const struct function *function = tables[i]; function->names != NULL; function++) {
			if (!(function->dialects & dialect) || !has_name(function, name))
				continue;
			if (takes(function, count))
				return function;
			known = true;
		}
	if (known) {
		error_set(err, ERROR_JOB, "%s does not take %zu argument%s", name, count, count == 1 ? "" : "s");
	} else {
		error_set(err, ERROR_JOB, "unknown function %s", name);
		suggest(name, dialect, err);
	}
	return NULL;
}

bool call_fail(const struct expr *call, const char *format, ...)
{
	char cause[sizeof call->program->err->message];
	va_list args;
	va_start(args, format);
	vsnprintf(cause, sizeof cause, format, args);
	va_end(args);
	call->program->absent = -1;
	return error_set(call->program->err, ERROR_TABLE,
	    isalpha((unsigned char)*call->name) ? "%s: %s" : "operator %s: %s", call->name, cause);
}

const char *type_name(struct program *program, const struct type *type)
{
	struct buf name = { 0 };
	flink_type_print(&name, type);
	const char *kept = arena_strndup(&program->memory, name.ptr, name.len);
	buf_free(&name);
	return type->kind == TYPE_INTERVAL ? "INTERVAL" : kept;
}
