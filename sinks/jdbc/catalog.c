/* What the target already holds, and whose it is. */
#include "sinks/jdbc/jdbc.h"

#include <inttypes.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <strings.h>

/* A trigger or a foreign key that is added to a target is heeded after at most this long. */
enum { LINKED_REFRESH_MS = 60000 };

/* A note is one of these words, a space and the tag. This is a stored format. */
static const char *const tenure_words[] = { "", "made", "adopted", "shared" };

enum tenure tenure_of(const struct jdbc_sink *sink)
{
	const char *note = sink ? sink->base.note : NULL;
	if (note == NULL)
		return TENURE_NONE;
	for (enum tenure tenure = TENURE_MADE; tenure <= TENURE_SHARED; tenure++)
		if (strncmp(note, tenure_words[tenure], strlen(tenure_words[tenure])) == 0)
			return tenure;
	return TENURE_ADOPTED;
}

void tenure_set(struct jdbc_sink *sink, enum tenure tenure)
{
	free(sink->base.note);
	sink->base.note = xprintf("%s %s", tenure_words[tenure], sink->tag);
	sink->into = NULL;
	sink->proto->generation++;
}

void tag_choose(struct jdbc_sink *sink, const struct jdbc_sink *owner)
{
	const char *space = owner && owner->base.note ? strchr(owner->base.note, ' ') : NULL;
	uint64_t random = 0;
	if (space != NULL && space[1] != '\0') {
		snprintf(sink->tag, sizeof sink->tag, "%.*s", (int)strcspn(space + 1, " "), space + 1);
		return;
	}
	RAND_bytes((unsigned char *)&random, sizeof random);
	snprintf(sink->tag, sizeof sink->tag, "%012" PRIx64, random >> 16);
}

void tag_remember(struct jdbc_sink *sink)
{
	char *note = sink->base.note, *first = strchr(note, ' '), *second = first ? strchr(first + 1, ' ') : NULL;
	sink->base.note =
	    xprintf("%.*s %s", (int)(second ? (size_t)(second - note) : strlen(note)), note, sink->tag);
	free(note);
}

void tag_recall(struct jdbc_sink *sink, const char *note)
{
	const char *last = note ? strrchr(note, ' ') : NULL;
	snprintf(sink->tag, sizeof sink->tag, "%s", last ? last + 1 : "");
}

static bool same_name(const struct jdbc_sink *sink, const char *a, const char *b)
{
	return (sink->place->dialect->folds_columns ? strcasecmp(a, b) : strcmp(a, b)) == 0;
}

const struct found_column *found_column(const struct jdbc_sink *sink, const struct found *found, const char *name)
{
	for (size_t i = 0; i < found->column_count; i++)
		if (same_name(sink, found->columns[i].name, name))
			return &found->columns[i];
	return NULL;
}

static bool is_key_index(const struct jdbc_sink *sink, const struct sql_rows *rows, const char *index)
{
	size_t parts = 0, matches = 0;
	for (size_t row = 0; row < rows->count; row++) {
		const char *column = sql_cell(rows, row, 2);
		if (sql_cell(rows, row, 0)[0] != 'u' || !text_equal(sql_cell(rows, row, 1), index))
			continue;
		parts++;
		for (size_t i = 0; column != NULL && i < sink->key.count; i++)
			matches += same_name(sink, sink->columns[sink->key.columns[i]].name, column);
	}
	return parts == sink->key.count && matches == parts;
}

bool catalog_inspect(
    struct jdbc_dest *dest, struct jdbc_sink *sink, struct found *found, struct arena *arena, struct error *err)
{
	struct buf text = { 0 };
	struct sql_rows rows;
	*found = (struct found){ 0 };
	if (dest->sql == NULL)
		return true;
	dest->dialect->add_inspection(&text, sink);
	if (!wire_query(dest, sink, &text, &rows, arena, err))
		return false;
	found->columns = ARENA_NEW(arena, struct found_column, rows.count);
	for (size_t row = 0; row < rows.count; row++) {
		const char *name = sql_cell(&rows, row, 1), *fraction = sql_cell(&rows, row, 2);
		const char *sort = sql_cell(&rows, row, 3);
		if (sql_cell(&rows, row, 0)[0] == 'c')
			found->columns[found->column_count++] =
			    (struct found_column){ name, fraction ? (int)strtol(fraction, NULL, 10) : -1,
				    text_equal(sort, "g"), text_equal(sort, "a") };
		else if (sql_cell(&rows, row, 0)[0] == 'd')
			found->depended_on = true;
		else if (is_key_index(sink, &rows, name))
			found->key_is_unique = true;
		else
			found->other_unique = true;
	}
	found->exists = found->column_count > 0;
	return true;
}

/* For a target that is likely to be missing. */
static bool inspect_if_present(
    struct jdbc_dest *dest, struct jdbc_sink *sink, struct found *found, struct arena *arena, struct error *err)
{
	struct buf text = { 0 };
	struct sql_rows rows;
	if (dest->sql == NULL || dest->dialect->add_presence_test == NULL)
		return catalog_inspect(dest, sink, found, arena, err);
	*found = (struct found){ 0 };
	dest->dialect->add_presence_test(&text, sink);
	return wire_query(dest, sink, &text, &rows, arena, err) &&
	    (rows.count == 0 || catalog_inspect(dest, sink, found, arena, err));
}

static bool search_linked(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err)
{
	struct arena arena = { 0 };
	struct buf text = { 0 };
	struct sql_rows rows;
	dest->dialect->add_linked_search(&text, sink->space);
	bool ok = wire_query(dest, sink, &text, &rows, &arena, err);
	for (size_t i = 0; ok && i < rows.count; i++)
		map_put(
		    &dest->linked, name_qualified(dest->dialect, sink->space, sql_cell(&rows, i, 0), &arena), dest);
	arena_free(&arena);
	return ok;
}

bool catalog_is_linked(struct jdbc_dest *dest, struct jdbc_sink *sink, bool *linked, struct error *err)
{
	const char *space = sink->space ? sink->space : "";
	if (dest->linked_at == 0 || clock_ms() - dest->linked_at > LINKED_REFRESH_MS) {
		map_free(&dest->linked, NULL);
		dest->linked_at = clock_ms();
	}
	if (map_put(&dest->linked, space, dest) == NULL && !search_linked(dest, sink, err))
		return false;
	*linked = map_get(&dest->linked,
	              sink->space
	                  ? sink->full
	                  : name_qualified(dest->dialect, NULL, sink->base.target, &dest->filling->arena)) != NULL;
	return true;
}

static bool has_rows(
    struct jdbc_dest *dest, struct jdbc_sink *sink, bool *any, struct arena *arena, struct error *err)
{
	struct buf text = { 0 };
	struct sql_rows rows = { 0 };
	buf_printf(&text, "SELECT 1 FROM %s LIMIT 1", sink->full);
	bool ok = wire_query(dest, sink, &text, &rows, arena, err);
	*any = rows.count > 0;
	return ok;
}

/* Only the server knows whether it takes two names that differ in case for one. */
static bool check_namesakes(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err)
{
	for (const struct jdbc_sink *other = sink->proto->sinks; dest->folds_names && other; other = other->next) {
		if (other->place != sink->place || other->retired || other->base.note == NULL ||
		    strcasecmp(other->full, sink->full) != 0 || strcmp(other->full, sink->full) == 0)
			continue;
		error_set(err, ERROR_PERMANENT,
		    "the server ignores case in names, and %s is the target of table \"%s\"", other->full,
		    other->base.table->path);
		error_hint(err, "Rename one of the two tables, or leave one out of the job.");
		return wire_blame(dest, sink, err);
	}
	return true;
}

static bool admit_missing(
    struct jdbc_dest *dest, struct jdbc_sink *sink, struct admission *admission, struct error *err)
{
	admission->tenure = TENURE_MADE;
	admission->replaces_table = true;
	if (sink->config.schema_mode != ERROR_WHEN_SCHEMA_NOT_EXIST && sink->config.schema_mode != IGNORE_SCHEMA)
		return true;
	error_set(err, ERROR_PERMANENT, "it does not exist, and schema_save_mode forbids creating it");
	error_hint(err, "Create the table, or set schema_save_mode = CREATE_SCHEMA_WHEN_NOT_EXIST.");
	return wire_blame(dest, sink, err);
}

static bool admit_foreign(struct jdbc_dest *dest, struct jdbc_sink *sink, bool adds, bool any_rows,
    struct admission *admission, struct error *err)
{
	const struct jdbc_config *config = &sink->config;
	bool allowed =
	    adds || sink->base.inexact || config->data_mode != MODE_UNSET || config->schema_mode != MODE_UNSET;
	admission->clears_rows = any_rows && config->data_mode == DROP_DATA;
	admission->tenure = !any_rows || admission->clears_rows ? TENURE_ADOPTED : TENURE_SHARED;
	if (!any_rows || (allowed && config->data_mode != ERROR_WHEN_DATA_EXISTS))
		return true;
	error_set(err, ERROR_PERMANENT, "it holds rows that this job did not write");
	error_hint(err,
	    "Empty it (DELETE FROM %s), or set data_save_mode to DROP_DATA to replace the rows or to APPEND_DATA "
	    "to keep "
	    "them.",
	    sink->full);
	return wire_blame(dest, sink, err);
}

static bool admit_owned(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct found *found, bool adds,
    struct admission *admission, struct error *err)
{
	bool linked;
	if (adds || admission->tenure == TENURE_SHARED)
		return true;
	if (!catalog_is_linked(dest, sink, &linked, err))
		return false;
	admission->replaces_table = admission->tenure == TENURE_MADE && !linked && !found->depended_on;
	admission->clears_rows = !admission->replaces_table;
	return true;
}

static bool admit(struct jdbc_dest *dest, struct jdbc_sink *sink, bool adds, struct admission *admission,
    struct arena *arena, struct error *err)
{
	struct found found;
	bool any_rows, fresh = admission->tenure == TENURE_NONE;
	if (!check_namesakes(dest, sink, err) ||
	    !(fresh ? inspect_if_present : catalog_inspect)(dest, sink, &found, arena, err))
		return false;
	admission->exists = found.exists;
	/* Where tables share a target, the save modes are for the first of them. */
	if (found.exists && map_get(&sink->place->prepared, sink->full) != NULL &&
	    (adds || (fresh && sink->base.fixed_target))) {
		admission->tenure = fresh ? TENURE_SHARED : admission->tenure;
		return true;
	}
	admission->runs_custom_sql = fresh && sink->config.data_mode == CUSTOM_PROCESSING;
	if (!found.exists || (fresh && sink->config.schema_mode == RECREATE_SCHEMA))
		return admit_missing(dest, sink, admission, err);
	if (!fresh)
		return admit_owned(dest, sink, &found, adds, admission, err);
	return has_rows(dest, sink, &any_rows, arena, err) &&
	    admit_foreign(dest, sink, adds, any_rows, admission, err);
}

bool catalog_admit(struct jdbc_dest *dest, struct jdbc_sink *sink, enum tenure tenure, bool adds,
    struct admission *admission, struct error *err)
{
	struct arena arena = { 0 };
	*admission = (struct admission){ .tenure = tenure };
	bool ok = admit(dest, sink, adds, admission, &arena, err);
	arena_free(&arena);
	return ok;
}
