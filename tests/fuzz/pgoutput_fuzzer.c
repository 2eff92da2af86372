/* Replication messages, each | length:2 | message |. A Relation defines the table of the changes after it. */
#include "tests/fuzz/fuzz.h"

#include "cdc/postgres/compare.h"
#include "cdc/postgres/pgoutput.h"
#include "cdc/postgres/transport.h"

struct known {
	struct shape *shape;
	struct pg_binding binding;
	bool is_bound;
};

/* A column's kind follows from its type's number, so that the fuzzer can reach each. */
static struct shape *shape_like(const struct layout *layout)
{
	static struct type member = { .kind = TYPE_TEXT };
	struct shape *shape = shape_new(table_new("db", "public", "t"));
	struct table *table = shape->table;
	shape->natts = (uint32_t)layout->count;
	shape->columns = ARENA_NEW(&shape->arena, struct shape_column, layout->count);
	shape->dropped_by = ARENA_NEW(&shape->arena, uint32_t, layout->count + 1);
	table->identity.columns = ARENA_NEW(&table->arena, uint16_t, layout->count);
	for (size_t i = 0; i < layout->count; i++) {
		const struct layout_column *seen = &layout->columns[i];
		struct column *column = table_add_column(table, seen->name);
		column->id = (uint32_t)i + 1;
		column->type = seen->type > 2000
		    ? (struct type){ .kind = TYPE_PG_ARRAY, .member_count = 1, .members = &member }
		    : (struct type){ .kind = TYPE_BOOLEAN + seen->type % TYPE_OTHER };
		shape->columns[i] = (struct shape_column){ .type = seen->type, .typmod = seen->typmod };
		if (seen->in_key)
			table->identity.columns[table->identity.count++] = (uint16_t)i;
	}
	shape_seal(shape);
	return shape;
}

static void forget(struct known *known)
{
	pg_binding_free(&known->binding);
	shape_unref(known->shape);
	*known = (struct known){ 0 };
}

static void take(struct known *known, const struct message *message)
{
	if (message->kind == 'R') {
		struct shape *shape = shape_like(message->layout);
		if (known->shape != NULL)
			layout_explain(message->layout, &known->shape->floor, shape, message->xid);
		forget(known);
		known->shape = shape;
		known->is_bound = layout_explain(message->layout, &shape->floor, shape, message->xid) &&
		    pg_binding_make(&known->binding, message->layout, shape, shape);
	} else if (known->is_bound && strchr("IUD", message->kind) != NULL) {
		struct batch *batch = batch_new();
		if (pgoutput_change(message->kind, message->body, &known->binding, 0, batch) == DECODED)
			fuzz_read_batch(batch);
		batch_free(batch);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct transport transport = { .failure = NEW(struct error) }; /* so that it sends no replies */
	struct known known = { 0 };
	for (size_t at = 2, len; at < size; at += len + 2) {
		len = MIN((size_t)(data[at - 2] << 8 | data[at - 1]), size - at);
		/* libpq puts a NUL after each message. */
		if (!transport_accept(&transport, memcpy(xcalloc(len + 1, 1), data + at, len), len))
			break;
		for (; transport.head < transport.queue.count; transport_pop(&transport))
			take(&known, &transport.queue.items[transport.head]);
	}
	forget(&known);
	transport_close(&transport);
	return 0;
}
