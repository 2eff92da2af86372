#include "cdc/mysql/transaction.h"

static struct lesson *find_lesson(const struct lessons *lessons, struct coordinate at)
{
	for (size_t i = 0; i < lessons->count; i++)
		if (coordinate_equal(lessons->items[i].at, at))
			return &lessons->items[i];
	return NULL;
}

void transaction_begin(
    struct transaction *transaction, const struct lessons *lessons, struct coordinate at, const struct batch *batch)
{
	transaction_free(transaction);
	transaction->lesson = find_lesson(lessons, at);
	transaction->first = batch->changes.count;
}

void transaction_free(struct transaction *transaction)
{
	VEC_FREE(&transaction->savepoints);
	VEC_FREE(&transaction->undone);
	*transaction = (struct transaction){ 0 };
}

/* No rollback undoes a change to a table without transactions. */
static void cut_back(const struct mysql_catalog *catalog, struct batch *batch, size_t from)
{
	const struct table *table = NULL;
	bool stays = false;
	size_t kept = from;
	for (size_t i = from; i < batch->changes.count; i++) {
		if (batch->changes.items[i].table != table) {
			table = batch->changes.items[i].table;
			struct catalog_entry *entry =
			    mysql_catalog_find(catalog, (struct table_name){ table->database, table->name });
			stays = entry != NULL && !definition_is_transactional(catalog_entry_definition(entry));
		}
		if (stays)
			batch->changes.items[kept++] = batch->changes.items[i];
	}
	batch->changes.count = kept;
}

void transaction_took_rows(
    struct transaction *transaction, const struct mysql_catalog *catalog, struct batch *batch, size_t from)
{
	uint64_t number = transaction->row_events++;
	const struct undone_list *undone = transaction->lesson ? &transaction->lesson->undone : NULL;
	while (undone != NULL && transaction->next_undone < undone->count &&
	    undone->items[transaction->next_undone].past <= number)
		transaction->next_undone++;
	if (undone != NULL && transaction->next_undone < undone->count &&
	    undone->items[transaction->next_undone].first <= number)
		cut_back(catalog, batch, from);
}

static uint64_t name_hash(const char *name)
{
	return hash_bytes(name, strlen(name), 0);
}

void transaction_save(struct transaction *transaction, const char *savepoint, const struct batch *batch)
{
	uint64_t changes = transaction->sent + batch->changes.count - transaction->first;
	size_t count = transaction->savepoints.count;
	if (count > 0 && transaction->savepoints.items[count - 1].name == name_hash(savepoint))
		transaction->savepoints.count--;
	VEC_PUSH(
	    &transaction->savepoints, (struct savepoint){ name_hash(savepoint), transaction->row_events, changes });
}

void transaction_undo(struct transaction *transaction, const char *savepoint, const struct mysql_catalog *catalog,
    struct batch *batch)
{
	struct undone_list *undone = &transaction->undone;
	size_t count = savepoint ? transaction->savepoints.count : 0;
	while (count > 0 && transaction->savepoints.items[count - 1].name != name_hash(savepoint))
		count--;
	/* A savepoint from before the transaction's first logged event is itself not logged. */
	struct savepoint back = count > 0 ? transaction->savepoints.items[count - 1] : (struct savepoint){ 0 };
	transaction->savepoints.count = count;
	while (undone->count > 0 && undone->items[undone->count - 1].first >= back.row_events)
		undone->count--;
	VEC_PUSH(undone, (struct undone){ back.row_events, transaction->row_events });
	if (transaction->lesson != NULL || transaction->spoiled)
		return;
	if (back.changes < transaction->sent)
		transaction_spoil(transaction, batch);
	else
		cut_back(catalog, batch, transaction->first + (size_t)(back.changes - transaction->sent));
}

void transaction_spoil(struct transaction *transaction, struct batch *batch)
{
	transaction->spoiled = true;
	batch->changes.count = transaction->first;
}

void transaction_teach(
    struct transaction *transaction, struct lessons *lessons, struct coordinate at, struct losses *losses)
{
	if (find_lesson(lessons, at) == NULL)
		VEC_PUSH(lessons, (struct lesson){ .at = at });
	struct lesson *lesson = find_lesson(lessons, at);
	VEC_FREE(&lesson->undone);
	lesson->undone = transaction->undone;
	transaction->undone = (struct undone_list){ 0 };
	VEC_FOREACH (loss, losses)
		VEC_PUSH(&lesson->losses, *loss);
	VEC_FREE(losses);
}

void lessons_forget(struct lessons *lessons, struct coordinate at)
{
	size_t kept = 0;
	VEC_FOREACH (lesson, lessons) {
		if (!coordinate_before(lesson->at, at)) {
			lessons->items[kept++] = *lesson;
			continue;
		}
		losses_free(&lesson->losses);
		VEC_FREE(&lesson->undone);
	}
	lessons->count = kept;
}

void lessons_free(struct lessons *lessons)
{
	lessons_forget(lessons, (struct coordinate){ UINT64_MAX, UINT64_MAX });
	VEC_FREE(lessons);
}
