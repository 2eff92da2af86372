/* A copy goes into a shadow table beside its target, which gets its indexes once the rows are in. */
#include "lib/log.h"
#include "sinks/jdbc/jdbc.h"

/* Finds out now, and not after hours of copying, whether the rows will have a place. */
static bool admit(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err)
{
	struct admission admission;
	if (sink->shadow == NULL)
		sink->tenure_before = tenure_of(sink);
	if (!catalog_admit(dest, sink, sink->tenure_before, sink->load_flags & LOAD_ADDS, &admission, err))
		return false;
	if (sink->tenure_before != TENURE_NONE)
		return admission.replaces_table || layout_heed_precision(dest, sink, err);
	tenure_set(sink, admission.tenure);
	return admission.replaces_table || layout_heed_target(dest, sink, err);
}

static bool aim_at_shadow(struct jdbc_dest *dest, struct jdbc_sink *sink, unsigned flags, struct error *err)
{
	sink->load_flags = flags;
	if (!admit(dest, sink, err))
		return false;
	sink->shadow = name_of_helper(sink, "load");
	sink->shadow_full = name_qualified(dest->dialect, sink->space, sink->shadow, &sink->arena);
	sink->loading = true;
	sink->into = NULL;
	return true;
}

bool jdbc_load_resume(
    struct destination *base, struct sink *instance, const char *note, enum load_stage stage, struct error *err)
{
	struct jdbc_dest *dest = jdbc_dest_of(base);
	struct jdbc_sink *sink = jdbc_sink_of(instance);
	if (sink->query != NULL)
		return true;
	if (!wire_ready(dest, err))
		return false;
	layout_prepare(dest, sink);
	tag_recall(sink, note);
	if (!aim_at_shadow(dest, sink, LOAD_SHARED, err))
		return false;
	sink->loading = sink->saw_unsure = stage == LOAD_FILLING;
	sink->resumed = true;
	sink->proto->generation++;
	return wire_run(dest, sink, err, "SELECT 1 FROM %s LIMIT 0", sink->shadow_full);
}

/* Packed rows pass the planner by, and every check of their values. */
static bool takes_packed(const struct jdbc_dest *dest, const struct jdbc_sink *sink)
{
	bool takes = dest->dialect->write_packed != NULL && !sink->rules.unsure && !sink->needs_checks;
	for (size_t i = 0; takes && i < sink->base.table->column_count; i++)
		takes = sink->columns[i].native;
	return takes;
}

bool jdbc_load_begin(struct destination *base, struct sink *instance, unsigned flags, struct error *err)
{
	struct jdbc_dest *dest = jdbc_dest_of(base);
	struct jdbc_sink *sink = jdbc_sink_of(instance);
	const struct dialect *dialect = dest->dialect;
	if (sink->query != NULL)
		return true;
	if (!wire_ready(dest, err))
		return false;
	layout_prepare(dest, sink);
	tag_choose(sink, NULL);
	if (!aim_at_shadow(dest, sink, flags, err))
		return false;
	tag_remember(sink);
	if (!wire_make_space(dest, sink->space, err))
		return wire_blame(dest, sink, err);
	if ((dialect->make_types != NULL && !dialect->make_types(dest, sink, err)) ||
	    !ddl_create(dest, sink, sink->shadow_full, !dialect->keys_last, true, err) ||
	    !layout_for_writing(dest, sink, err))
		return false;
	instance->packed_version = takes_packed(dest, sink) ? dest->sql->version : 0;
	sink->fresh_in = dest;
	sink->fresh_serial = dest->serial;
	return dialect != &sqlite_dialect || wire_commit(dest, err);
}

/* Of rows that share a key the last is kept, as it would have been by upserts. */
static bool add_primary_key(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err)
{
	struct buf text = { 0 };
	if (sink->saw_unsure) {
		buf_printf(&text,
		    "DELETE FROM %s WHERE ctid = ANY (ARRAY(SELECT ctid FROM (SELECT ctid, row_number() OVER "
		    "(PARTITION BY ",
		    sink->shadow_full);
		add_names(&text, sink, &sink->key, "");
		buf_printf(&text, " ORDER BY ctid DESC) AS age FROM %s) r WHERE age > 1));", sink->shadow_full);
	}
	if (sink->keyed) {
		buf_printf(&text, "ALTER TABLE %s ADD ", sink->shadow_full);
		dest->dialect->add_primary_key(&text, sink);
	}
	return wire_define_all(dest, sink, &text, err);
}

bool jdbc_load_end(struct destination *base, struct sink *instance, struct error *err)
{
	struct jdbc_dest *dest = jdbc_dest_of(base);
	struct jdbc_sink *sink = jdbc_sink_of(instance);
	if (sink->query != NULL)
		return true;
	if (!wire_ready(dest, err))
		return false;
	bool was_loading = sink->loading;
	sink->loading = false;
	sink->into = NULL;
	sink->proto->generation++;
	if (was_loading && dest->dialect->keys_last && sink->key.count > 0 && !add_primary_key(dest, sink, err))
		return false;
	if (was_loading && sink->resumed)
		return true;
	/* What is unique in one source need not be among several. */
	for (size_t i = 0; (sink->load_flags & LOAD_ADDS) && i < sink->index_count; i++)
		sink->indexes[i].unique = false;
	return ddl_create_indexes(dest, sink, sink->shadow_full, sink->indexes, sink->index_count, err) &&
	    (dest->dialect != &sqlite_dialect || wire_commit(dest, err));
}

/* Tables are replaced one by one, so their foreign keys hold only at the end. */
static bool run_unchecked(struct jdbc_dest *dest, struct jdbc_sink *sink, const char *statements, struct error *err)
{
	bool (*check)(struct jdbc_dest *, struct jdbc_sink *, bool, struct error *) =
	    dest->dialect->check_foreign_keys;
	return (check == NULL || check(dest, sink, false, err)) && wire_run(dest, sink, err, "%s", statements) &&
	    (check == NULL || check(dest, sink, true, err));
}

bool load_clear(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err)
{
	return run_unchecked(dest, sink, arena_printf(&sink->arena, "DELETE FROM %s", sink->full), err);
}

static void add_pouring(struct buf *out, const struct jdbc_sink *sink, bool merges)
{
	if (merges && !sink->rules.can_upsert) {
		buf_printf(out, "DELETE FROM %s WHERE (", sink->full);
		add_names(out, sink, &sink->key, "");
		buf_text(out, ") IN (SELECT ");
		add_names(out, sink, &sink->key, "");
		buf_printf(out, " FROM %s);", sink->shadow_full);
	}
	buf_printf(out, "INSERT INTO %s (", sink->full);
	add_names(out, sink, &sink->written, "");
	buf_printf(out, ") %sSELECT ", sink->place->dialect->insert_words);
	add_names(out, sink, &sink->written, "");
	/* Without a WHERE, SQLite reads ON CONFLICT as part of a join. */
	buf_printf(out, " FROM %s WHERE true", sink->shadow_full);
	if (merges && sink->rules.can_upsert)
		dml_add_upsert(out, sink);
}

bool load_pour(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct admission *admission, struct error *err)
{
	struct buf text = { 0 };
	bool keeps_rows = admission->tenure == TENURE_SHARED || (sink->load_flags & LOAD_ADDS);
	if (sink->tenure_before == TENURE_SHARED && !(sink->load_flags & LOAD_ADDS))
		log_warning("copy added to a table with rows of others, so no row was removed target=%s",
		    sink->base.target);
	if (!layout_heed_target(dest, sink, err))
		return false;
	add_pouring(&text, sink, keeps_rows && sink->key.count > 0 && !sink->config.insert_only);
	bool ok = run_unchecked(dest, sink, buf_string(&text), err);
	buf_free(&text);
	if (!dest->dialect->ddl_commits)
		return ok && wire_define(dest, sink, err, "DROP TABLE %s", sink->shadow_full);
	VEC_PUSH(&dest->after_commit, xprintf("DROP TABLE IF EXISTS %s", sink->shadow_full));
	return ok;
}
