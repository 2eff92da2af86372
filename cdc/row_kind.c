#include "cdc/row_kind.h"

const char *const row_kind_names[] = { "INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE", NULL };
const char *const row_kind_signs[] = { "+I", "-U", "+U", "-D", NULL };

enum row_kind change_row_kind(const struct change *change, bool before)
{
	if (change->kind == CHANGE_UPDATE || (change->flags & CHANGE_HALF))
		return before ? ROW_UPDATE_BEFORE : ROW_UPDATE_AFTER;
	return before ? ROW_DELETE : ROW_INSERT;
}

size_t change_rows(const struct change *change, struct kind_row rows[2], struct arena *arena)
{
	size_t count = 0;
	if (change->kind == CHANGE_TRUNCATE || change->kind == CHANGE_CASCADE)
		return 0;
	if (change->kind != CHANGE_INSERT && change->before != NULL)
		rows[count++] = (struct kind_row){ change_row_kind(change, true), change->before };
	if (change->kind != CHANGE_DELETE)
		rows[count++] =
		    (struct kind_row){ change_row_kind(change, false), change_filled_after(change, arena) };
	return count;
}

struct value *change_filled_after(const struct change *change, struct arena *arena)
{
	size_t count = change->table->column_count;
	if (change->before == NULL || row_is_whole(change->after, count))
		return change->after;
	struct value *row = arena_alloc(arena, count * sizeof *row);
	for (size_t i = 0; i < count; i++)
		row[i] = change->after[i].state == VALUE_ABSENT ? change->before[i] : change->after[i];
	return row;
}

bool row_is_whole(const struct value *row, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (row[i].state == VALUE_ABSENT)
			return false;
	return true;
}

bool row_report_lack(const struct table *table, const char *what, const char *who, struct error *err)
{
	error_set(err, ERROR_TABLE, "the log of \"%s\" leaves out %s, which %s needs", table->path, what, who);
	return error_hint(err, "%s",
	    table->engine == ENGINE_POSTGRES ? "Run ALTER TABLE ... REPLICA IDENTITY FULL on the source table."
	                                     : "Set binlog_row_image = FULL on the source.");
}
