#include "cdc/postgres/generated.h"

#include "cdc/pg_array.h"
#include "lib/encode.h"

/* One query: rows of VALUES made of `columns`, and where the answer to each goes. */
struct request {
	struct key columns;
	struct buf values;
	VEC(struct value *) answers;
};

struct filling {
	struct sql *sql;
	const struct shape *shape;
	size_t column;
	struct batch *batch;
	struct arena scratch;
	struct request compute, fetch;
};

static void ask(struct filling *filling, struct request *request, struct value *row)
{
	struct buf *out = &request->values;
	buf_printf(out, "%s(%zu", out->len ? "," : "", request->answers.count);
	for (size_t i = 0; i < request->columns.count; i++) {
		size_t column = request->columns.columns[i];
		buf_char(out, ',');
		if (row[column].state != VALUE_SET) {
			buf_text(out, "NULL");
		} else if (filling->shape->table->columns[column].type.kind == TYPE_BYTES) {
			buf_text(out, "'\\x");
			hex_encode(out, value_slice(row[column]));
			buf_char(out, '\'');
		} else {
			sql_add_literal(out, ENGINE_POSTGRES, value_slice(row[column]));
		}
	}
	buf_char(out, ')');
	VEC_PUSH(&request->answers, &row[filling->column]);
}

static size_t count_absent(const struct key *columns, const struct value *row)
{
	size_t count = 0;
	for (size_t i = 0; i < columns->count; i++)
		count += row[columns->columns[i]].state == VALUE_ABSENT;
	return count;
}

/*
 * If every input is an unchanged TOAST value, so is the result. If only some are, it is read from the table. That
 * may be a later value, or none if the key has moved on; the change that made it so comes here too, and mends it.
 */
static void sort_change(struct filling *filling, struct change *change)
{
	const struct key *inputs = &filling->compute.columns;
	if (change->before != NULL && change->table->whole_before && count_absent(inputs, change->before) == 0)
		ask(filling, &filling->compute, change->before);
	if (change->after == NULL)
		return;
	size_t absent = count_absent(inputs, change->after);
	if (absent == 0)
		ask(filling, &filling->compute, change->after);
	else if (absent < inputs->count || change->before != NULL)
		ask(filling, &filling->fetch, change->after);
}

static bool answer(struct filling *filling, struct request *request, struct buf *query, struct error *err)
{
	struct sql_rows rows;
	enum type_kind kind = filling->shape->table->columns[filling->column].type.kind;
	bool ok = sql_queryf(filling->sql, &rows, &filling->batch->arena, err, "%s", buf_string(query));
	buf_free(query);
	for (size_t row = 0; ok && row < rows.count; row++) {
		struct slice cell = rows.cells[row * 2 + 1];
		*request->answers.items[cell_int(&rows, row, 0)] = cell.ptr == NULL
		    ? (struct value){ 0 }
		    : value_of(cell.ptr, pg_text_to_canonical((char *)cell.ptr, cell.len, kind));
	}
	return ok;
}

static const char *quoted(struct filling *filling, const char *name)
{
	return sql_name(&filling->scratch, ENGINE_POSTGRES, name);
}

static bool compute(struct filling *filling, struct error *err)
{
	const struct shape_column *facts = &filling->shape->columns[filling->column];
	const struct column *columns = filling->shape->table->columns;
	struct request *request = &filling->compute;
	struct buf query = { 0 };
	buf_printf(&query, "SELECT st_agent_row, (%s)::%s FROM (SELECT column1 AS st_agent_row", facts->expression,
	    columns[filling->column].native);
	for (size_t i = 0; i < request->columns.count; i++) {
		const struct column *input = &columns[request->columns.columns[i]];
		buf_printf(&query, ", column%zu::%s", i + 2, input->native);
		if (input->native_collate != NULL)
			buf_printf(&query, " COLLATE %s", quoted(filling, input->native_collate));
		buf_printf(&query, " AS %s", quoted(filling, facts->inputs->items[i]->key));
	}
	buf_printf(&query, " FROM (VALUES %s) v) inputs", buf_string(&request->values));
	return answer(filling, request, &query, err);
}

static const char *name_today(struct filling *filling, const struct shape *latest, size_t column)
{
	const struct column *own = &filling->shape->table->columns[column];
	int at = table_find_column_id(latest->table, own->id);
	return quoted(filling, at < 0 ? own->name : latest->table->columns[at].name);
}

static bool fetch(struct filling *filling, const struct shape *latest, struct error *err)
{
	struct request *request = &filling->fetch;
	struct buf query = { 0 };
	buf_printf(&query, "SELECT v.column1, t.%s FROM (VALUES %s) v JOIN %s%s t ON true",
	    name_today(filling, latest, filling->column), buf_string(&request->values),
	    latest->partitioned ? "" : "ONLY ", shape_sql_name(&filling->scratch, latest->table));
	for (size_t i = 0; i < request->columns.count; i++) {
		size_t column = request->columns.columns[i];
		buf_printf(&query, " AND t.%s = v.column%zu::%s", name_today(filling, latest, column), i + 2,
		    filling->shape->table->columns[column].native);
	}
	return answer(filling, request, &query, err);
}

static bool fill_column(struct filling *filling, const struct shape *latest, struct error *err)
{
	const struct table *table = filling->shape->table;
	const struct node *inputs = filling->shape->columns[filling->column].inputs;
	filling->fetch.columns = table->identity;
	filling->compute.columns =
	    (struct key){ ARENA_NEW(&filling->scratch, uint16_t, inputs->count), inputs->count };
	for (size_t i = 0; i < inputs->count; i++) {
		int input = table_find_column_id(table, (uint32_t)node_int(inputs, inputs->items[i]->key));
		if (input < 0)
			return error_set(err, ERROR_TABLE, "an input of a generated column was dropped");
		filling->compute.columns.columns[i] = (uint16_t)input;
	}
	VEC_FOREACH (change, &filling->batch->changes)
		if (change->table == table)
			sort_change(filling, change);
	return (filling->compute.answers.count == 0 || compute(filling, err)) &&
	    (filling->fetch.answers.count == 0 || fetch(filling, latest, err));
}

static void request_free(struct request *request)
{
	buf_free(&request->values);
	VEC_FREE(&request->answers);
}

bool generated_fill(
    struct sql *sql, const struct shape *shape, const struct shape *latest, struct batch *batch, struct error *err)
{
	bool ok = true;
	for (size_t i = 0; ok && i < shape->table->column_count; i++) {
		struct filling filling = { .sql = sql, .shape = shape, .column = i, .batch = batch };
		ok = shape->columns[i].expression == NULL || fill_column(&filling, latest, err);
		request_free(&filling.compute);
		request_free(&filling.fetch);
		arena_free(&filling.scratch);
	}
	return ok;
}
