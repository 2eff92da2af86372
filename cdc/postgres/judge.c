/* Did DDL change values without a word in the log? */
#include "cdc/postgres/compare.h"

bool keys_agree(const struct table *a, const struct key *a_key, const struct table *b, const struct key *b_key)
{
	for (size_t i = 0; i < a_key->count; i++) {
		int column = table_find_column_id(b, a->columns[a_key->columns[i]].id);
		if (column < 0 || !key_has(b_key, (size_t)column))
			return false;
	}
	return a_key->count == b_key->count;
}

static bool type_widens(const struct type *old, const struct type *new, bool same_base)
{
	if (old->kind != new->kind || old->fixed != new->fixed ||
	    (!same_base && old->kind != TYPE_TEXT && old->kind != TYPE_PG_ARRAY))
		return false;
	if (old->kind == TYPE_PG_ARRAY)
		return type_widens(old->members, new->members, same_base);
	if (old->fixed || (old->kind == TYPE_DECIMAL && new->length > 0 && old->scale != new->scale))
		return type_equal(old, new);
	if (old->kind == TYPE_DECIMAL || old->length > 0 || new->length > 0)
		return new->length == 0 || (old->length > 0 && new->length >= old->length);
	return new->scale >= old->scale;
}

static bool keeps_wording(const char *old, const char *new)
{
	enum { WORD = 9 };
	for (size_t at = 0, len = old ? strlen(old) : 0; at + WORD <= len; at += WORD)
		if (new == NULL || memmem(new, strlen(new), old + at, WORD) == NULL)
			return false;
	return true;
}

static const char *judge_columns(const struct shape *now, const struct shape *next)
{
	for (size_t i = 0; i < next->table->column_count; i++) {
		const struct column *column = &next->table->columns[i];
		const struct shape_column *new = &next->columns[i];
		int at = table_find_column_id(now->table, column->id);
		if (at < 0 && new->expression != NULL)
			return "a generated column was added";
		if (at < 0)
			continue;
		const struct shape_column *old = &now->columns[at];
		if (!type_widens(&now->table->columns[at].type, &column->type, old->base_type == new->base_type))
			return "a column's type was changed";
		if (!keeps_wording(old->wording, new->wording))
			return "an enum label was renamed, or a composite type changed";
	}
	return NULL;
}

static const char *judge_partitions(const struct shape *now, const struct shape *next)
{
	VEC_FOREACH (old, &now->files) {
		const struct shape_file *new = FIND_OID(&next->files, old->oid);
		if (new == NULL || new->joined != old->joined)
			return "a partition was detached or dropped";
	}
	VEC_FOREACH (new, &next->files)
		if (!new->born && FIND_OID(&now->files, new->oid) == NULL)
			return "a partition was attached";
	if (now->partitioned && !keys_agree(now->table, &now->table->identity, next->table, &next->table->identity))
		return "the key of a partitioned table was changed";
	return NULL;
}

/* What was done to the columns, any of which may have come with a rewrite. */
struct touches {
	bool any;
	bool by_filer;     /* in the transaction that made the file */
	bool without_fill; /* a new column shows NULL, or a rewrite has erased what it showed */
};

static struct touches find_touches(const struct shape *now, const struct shape *next, uint32_t filed_by)
{
	struct touches touches = { 0 };
	for (size_t i = 0; i < next->table->column_count; i++) {
		int at = table_find_column_id(now->table, next->table->columns[i].id);
		uint32_t before = at < 0 ? 0 : now->columns[at].xmin;
		/* A rewrite erases what older rows show, so a new column that still has it caused none. */
		if (before == next->columns[i].xmin || (before == 0 && next->columns[i].missing.state == VALUE_SET))
			continue;
		touches.any = true;
		touches.by_filer |= next->columns[i].xmin == filed_by;
		touches.without_fill |= before == 0;
	}
	return touches;
}

/*
 * TRUNCATE, VACUUM FULL, CLUSTER and SET TABLESPACE also make a new file. They leave the columns' rows in
 * pg_attribute alone and keep the TOAST table, which a rewrite by ALTER TABLE replaces.
 */
static struct verdict judge_file(
    const struct shape *now, const struct shape *next, const struct shape_file *new, uint32_t truncated_by)
{
	static const char rewritten[] = "the table was rewritten";
	const struct shape_file *old = FIND_OID(&now->files, new->oid);
	if (new->filenode == 0 || new->filenode == (old ? old->filenode : new->oid))
		return (struct verdict){ 0 };
	struct touches touches = find_touches(now, next, new->filed_by);
	if (new->filed_by == truncated_by && !touches.by_filer)
		return (struct verdict){ 0 };
	if (next->partitioned || old == NULL)
		return (struct verdict){ "a partition was truncated or rewritten", true };
	if (old->toast != 0 && old->toast == new->toast)
		return (struct verdict){ touches.without_fill ? rewritten : NULL, touches.without_fill };
	if (touches.any)
		return (struct verdict){ rewritten, !touches.by_filer && old->toast == 0 };
	return (struct verdict){ next->published_whole ? rewritten : NULL, next->published_whole };
}

struct verdict shape_judge(const struct shape *now, const struct shape *next, uint32_t truncated_by)
{
	struct verdict verdict = { 0 };
	if (next->unfit)
		return (struct verdict){ next->problem->message, false };
	if (next->membership == 0 || (now->membership != 0 && now->membership != next->membership))
		return (struct verdict){ "it was taken out of the publication", false };
	if ((verdict.reason = judge_columns(now, next)) != NULL ||
	    (verdict.reason = judge_partitions(now, next)) != NULL)
		return verdict;
	for (size_t i = 0; i < next->files.count && verdict.reason == NULL; i++)
		verdict = judge_file(now, next, &next->files.items[i], truncated_by);
	return verdict;
}
