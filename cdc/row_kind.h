/* row_kind: a change as SeaTunnel shows it, where an update is two rows. */
#pragma once

#include "cdc/batch.h"

enum row_kind { ROW_INSERT, ROW_UPDATE_BEFORE, ROW_UPDATE_AFTER, ROW_DELETE };

/* INSERT and so on, and +I and so on. Each ends with NULL. */
extern const char *const row_kind_names[], *const row_kind_signs[];

struct kind_row {
	enum row_kind kind;
	struct value *values;
};

/*
 * The rows of a change: none for a TRUNCATE or a cascade, and no ROW_UPDATE_BEFORE if the log has no old
 * image. Returns their count. Values that the log left out of both images stay VALUE_ABSENT.
 */
size_t change_rows(const struct change *change, struct kind_row rows[2], struct arena *arena);
/* The kind of an insert or a delete, or of one image of an update. */
enum row_kind change_row_kind(const struct change *change, bool before);

/* An update's after image, with what it leaves out taken from the before image. */
struct value *change_filled_after(const struct change *change, struct arena *arena);
/* Has it no VALUE_ABSENT? */
bool row_is_whole(const struct value *row, size_t count);
/* An ERROR_TABLE that says how to make the log of `table` hold `what`, which `who` needs. Returns false. */
bool row_report_lack(const struct table *table, const char *what, const char *who, struct error *err);
