/* The names of a target, of its columns and of its indexes. */
#include "cdc/flink_pattern.h"
#include "placeholder/placeholder.h"
#include "sinks/jdbc/jdbc.h"

#include <ctype.h>
#include <inttypes.h>
#include <utf8proc.h>

enum { HASH_SUFFIX = 9 }; /* _ and eight hex digits */

static size_t next_character(const char *text, int32_t *code)
{
	utf8proc_ssize_t len = utf8proc_iterate((const uint8_t *)text, -1, code);
	return len > 0 ? (size_t)len : 1;
}

static bool is_short_enough(const struct dialect *dialect, const char *name)
{
	size_t characters = 0;
	for (const char *at = name; *at; at++)
		characters += (*at & 0xc0) != 0x80;
	return strlen(name) <= dialect->name_bytes && characters <= dialect->name_characters;
}

static const char *respelled(const struct dialect *dialect, const char *name, struct arena *arena)
{
	struct buf out = { 0 };
	if (strncasecmp(name, "sqlite_", 7) == 0 || strncmp(name, "pg_", 3) == 0)
		buf_char(&out, '_');
	size_t characters = out.len;
	for (const char *at = name; *at && characters + HASH_SUFFIX < dialect->name_characters; characters++) {
		int32_t code;
		size_t len = next_character(at, &code);
		if (out.len + len + HASH_SUFFIX > dialect->name_bytes)
			break;
		if (code < 0 || code > 0xffff)
			buf_char(&out, '_');
		else
			buf_add(&out, at, len);
		at += len;
	}
	const char *spelling =
	    arena_printf(arena, "%s_%08" PRIx32, buf_string(&out), (uint32_t)hash_bytes(name, strlen(name), 0));
	buf_free(&out);
	return spelling;
}

static const char *spelled(const struct dialect *dialect, const char *name, bool column, struct arena *arena)
{
	if (name[0] != '\0' && is_short_enough(dialect, name) && dialect->can_spell(name, column))
		return arena_strdup(arena, name);
	return respelled(dialect, name, arena);
}

const char *name_spelled(const struct dialect *dialect, const char *name, struct arena *arena)
{
	return spelled(dialect, name, false, arena);
}

const char *name_qualified(const struct dialect *dialect, const char *space, const char *name, struct arena *arena)
{
	const char *quoted = sql_name(arena, dialect->engine, name);
	return space ? arena_printf(arena, "%s.%s", sql_name(arena, dialect->engine, space), quoted) : quoted;
}

const char *name_of_helper(struct jdbc_sink *sink, const char *purpose)
{
	const char *path = sink->base.table->path;
	uint64_t hash = hash_bytes(path, strlen(path), hash_bytes(sink->base.target, strlen(sink->base.target), 0));
	return arena_printf(&sink->arena, "st_agent_%s_%016" PRIx64, purpose, hash);
}

void add_index_name(struct buf *out, const struct jdbc_sink *sink, const char *name)
{
	struct arena arena = { 0 };
	const struct dialect *dialect = sink->place->dialect;
	sql_add_name(
	    out, dialect->engine, name_spelled(dialect, arena_printf(&arena, "%s_%s", name, sink->tag), &arena));
	arena_free(&arena);
}

void add_names(struct buf *out, const struct jdbc_sink *sink, const struct key *key, const char *prefix)
{
	for (size_t i = 0; i < key->count; i++) {
		buf_text(out, i ? ", " : "");
		buf_text(out, prefix);
		buf_text(out, sink->columns[key->columns[i]].quoted);
	}
}

static const char *in_case(const char *name, enum letter_case letter_case, struct arena *arena)
{
	if (letter_case == CASE_ORIGINAL)
		return name;
	char *changed = arena_zero(arena, 4 * strlen(name) + 1), *end = changed;
	for (int32_t code; *name;) {
		name += next_character(name, &code);
		code = code < 0 ? '_' : letter_case == CASE_UPPER ? utf8proc_toupper(code) : utf8proc_tolower(code);
		end += utf8proc_encode_char(code, (uint8_t *)end);
	}
	return changed;
}

/* Of columns that the target would take for one, the oldest keeps its name. */
static void name_columns(struct jdbc_sink *sink, struct arena *scratch)
{
	const struct table *table = sink->base.table;
	const struct dialect *dialect = sink->place->dialect;
	struct map taken = { 0 };
	sink->columns = ARENA_NEW(&sink->arena, struct jdbc_column, table->column_count);
	for (size_t i = 0; i < table->column_count; i++) {
		struct jdbc_column *column = &sink->columns[i], *younger = column;
		column->source = &table->columns[i];
		column->name = spelled(
		    dialect, in_case(column->source->name, sink->config.letter_case, scratch), true, &sink->arena);
		const char *folded =
		    in_case(column->name, dialect->folds_columns ? CASE_LOWER : CASE_ORIGINAL, scratch);
		struct jdbc_column *rival = map_get(&taken, folded);
		if (rival == NULL || rival->source->id > column->source->id)
			younger = map_put(&taken, folded, column);
		if (younger != NULL)
			younger->name = respelled(dialect, younger->source->name, &sink->arena);
	}
	for (size_t i = 0; i < table->column_count; i++)
		sink->columns[i].quoted = sql_name(&sink->arena, dialect->engine, sink->columns[i].name);
	map_free(&taken, NULL);
}

/* The dots of a full name cut it like those that the job wrote. */
static void add_levels(struct buf *out, const struct table *table, bool with_table)
{
	const char *levels[] = { table->database ? "${database_name}" : NULL,
		table->schema ? "${schema_name}" : NULL, with_table ? "${table_name}" : NULL };
	for (size_t i = 0, added = 0; i < COUNT(levels); i++) {
		if (levels[i] != NULL && added++ > 0)
			buf_char(out, '\0');
		buf_text(out, levels[i] ? levels[i] : "");
	}
}

/* The template is cut before it is rendered, so a dot inside a source's name stays in that name. */
static void cut_template(
    const char *text, const struct table *table, const char **schema, const char **name, struct arena *arena)
{
	struct buf parts = { 0 };
	while (*text) {
		size_t len = strncmp(text, "${", 2) == 0 && strchr(text, '}') ? strcspn(text, "}") + 1 : 1;
		if (strncmp(text, "${table_full_name", 17) == 0 && len > 1)
			add_levels(&parts, table, true);
		else if (strncmp(text, "${schema_full_name", 18) == 0 && len > 1 &&
		    (table->database || table->schema))
			add_levels(&parts, table, false);
		else
			buf_add(&parts, *text == '.' ? "" : text, len);
		text += len;
	}
	const char *all = arena_strndup(arena, parts.ptr, parts.len);
	*schema = *name = NULL;
	for (const char *part = all; part <= all + parts.len; part += strlen(part) + 1) {
		*schema = *name;
		*name = part;
	}
	buf_free(&parts);
}

/* Renders `template`, which stands for `option` or a part of it. Nothing, or nothing but "", gives NULL. */
static bool render(const struct jdbc_sink *sink, const char *option, const char *template, const char **text,
    struct arena *arena, struct error *err)
{
	*text = NULL;
	if (template == NULL)
		return true;
	const struct node *written = option_find(sink->proto->section, option);
	struct node *section = node_new(arena, NODE_OBJECT);
	struct node *value = node_add(arena, section, option, node_scalar(arena, NODE_STRING, slice_of(template)));
	value->file = (written ? written : sink->proto->section)->file;
	value->line = (written ? written : sink->proto->section)->line;
	if (!placeholder_require_resolved(section, option, sink->base.table, err))
		return false;
	*text = node_text(placeholder_render(section, sink->base.table, NULL, arena), option);
	*text = **text ? *text : NULL;
	return true;
}

static const char *template_of(const struct jdbc_sink *sink, const char *option)
{
	return node_text(sink->proto->section, option);
}

static bool choose_database(struct jdbc_sink *sink, const char **database, struct arena *arena, struct error *err)
{
	const struct sql_address *address = &sink->place->address;
	const struct table *table = sink->base.table;
	if (!render(sink, "database", template_of(sink, "database"), database, arena, err))
		return false;
	bool routed = sink->proto->settings->format == FORMAT_FLINK && address->engine != ENGINE_POSTGRES;
	if (*database == NULL && routed && sink->config.query == NULL)
		*database = table->schema ? table->schema : table->database;
	if (*database == NULL && text_equal(table->catalog, FLINK_ROUTED) && table->schema != NULL)
		*database = table->database;
	if (*database == NULL)
		*database = address->database ? address->database : table->database;
	if (*database != NULL) {
		*database = name_spelled(sink->place->dialect, *database, &sink->arena);
		return true;
	}
	node_error(sink->proto->section, err, "no database is named for table \"%s\"", table->path);
	return error_hint(err, "Set the option \"database\", or name one in \"url\".");
}

/* A route to ods.t means what that name does in SQL, unless the job places the table itself. */
static const char *routed_schema(const struct jdbc_sink *sink)
{
	const struct table *table = sink->base.table;
	return text_equal(table->catalog, FLINK_ROUTED) && template_of(sink, "database") == NULL ? table->database
	                                                                                         : NULL;
}

static bool choose_schema(struct jdbc_sink *sink, const char *in_table, struct arena *arena, struct error *err)
{
	const char *schema = sink->config.schema, *written = template_of(sink, "schema");
	if (written != NULL && !render(sink, "schema", written, &schema, arena, err))
		return false;
	if (schema == NULL && !render(sink, "table", in_table, &schema, arena, err))
		return false;
	if (schema == NULL && sink->proto->settings->format == FORMAT_FLINK && template_of(sink, "table") == NULL)
		schema = sink->base.table->schema ? sink->base.table->schema : routed_schema(sink);
	if (schema == NULL)
		schema = node_text(sink->place->address.parameters, "currentSchema");
	sink->space = name_spelled(sink->place->dialect, schema ? schema : "public", &sink->arena);
	return true;
}

static void set_target(struct jdbc_sink *sink, const char *database)
{
	char *target = arena_printf(&sink->arena, "%s%s%s%s%s", database ? database : "", database ? "." : "",
	    sink->space ? sink->space : "", sink->space ? "." : "", sink->name);
	for (char *at = target; sink->space == NULL && *at; at++)
		*at = (char)tolower((unsigned char)*at);
	sink->base.target = target;
}

static bool choose_table(struct jdbc_sink *sink, const char **database, struct arena *arena, struct error *err)
{
	const struct jdbc_config *config = &sink->config;
	const struct dialect *dialect = sink->place->dialect;
	const char *template = template_of(sink, "table"), *schema, *name;
	cut_template(template && *template ? template : "${table_name}", sink->base.table, &schema, &name, arena);
	sink->base.fixed_target = config->query != NULL || !placeholder_names_table(name);
	if (!render(sink, "table", name, &name, arena, err))
		return false;
	if (name == NULL)
		return node_error(
		    option_find(sink->proto->section, "table"), err, "option \"table\" gives no name");
	name = arena_printf(
	    arena, "%s%s%s", config->prefix ? config->prefix : "", name, config->suffix ? config->suffix : "");
	sink->name = name_spelled(dialect, in_case(name, config->letter_case, arena), &sink->arena);
	*database = NULL;
	if (dialect->engine == ENGINE_POSTGRES)
		return choose_database(sink, database, arena, err) && choose_schema(sink, schema, arena, err);
	if (dialect->engine == ENGINE_SQLITE)
		return render(sink, "url", template_of(sink, "url"), &name, arena, err);
	return choose_database(sink, &sink->space, arena, err);
}

bool names_choose(struct jdbc_sink *sink, const char **database, struct error *err)
{
	struct arena scratch = { 0 };
	bool ok = choose_table(sink, database, &scratch, err);
	if (ok) {
		set_target(sink, *database);
		sink->full = name_qualified(sink->place->dialect, sink->space, sink->name, &sink->arena);
		name_columns(sink, &scratch);
	}
	arena_free(&scratch);
	return ok;
}
