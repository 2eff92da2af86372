/* One record of the marks or the state: as a position, and as a table with either source's note in it. */
#include "tests/fuzz/fuzz.h"

#include "cdc/mysql/place.h"
#include "cdc/postgres/shape.h"
#include "lib/json.h"
#include "tests/fuzz/mysql_server.h"

static void read_position(const struct node *record, struct mysql_catalog *catalog)
{
	struct position position = { 0 }, again = { 0 };
	struct place place = { 0 };
	struct error err;
	position_load(&position, record);
	databases_load(&catalog->databases, position.note);
	if (position.text != NULL && place_load(&place, &position, &err))
		place_save(&again, &place, databases_save(&catalog->databases));
	place_free(&place);
	position_free(&again);
	position_free(&position);
}

static void read_table(const struct node *saved, const struct table_rules *rules, struct arena *arena)
{
	struct error err;
	struct table *table = table_load(saved, &err);
	if (table == NULL)
		return;
	fuzz_check_stored(table);
	const struct definition *definition = definition_load(table, arena);
	if (definition != NULL)
		table_unref(definition_table(definition, rules, &err));
	shape_unref(shape_load(table, &err));
	table_unref(table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct arena arena = { 0 };
	struct error err;
	const struct node *record = json_parse(&arena, (struct slice){ (const char *)data, size }, NULL, &err);
	if (record != NULL) {
		struct server server = { 0 };
		struct mysql_catalog catalog = { 0 };
		pretend_server(&server, &catalog, (uint8_t)size);
		read_position(record, &catalog);
		read_table(node_get(record, "table"), &catalog.rules, &arena);
		read_table(node_get(record, "shape"), &catalog.rules, &arena);
		mysql_catalog_free(&catalog);
		server_free(&server);
	}
	arena_free(&arena);
	return 0;
}
