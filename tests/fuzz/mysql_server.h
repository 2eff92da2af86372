/* What a stream would have asked a MySQL or MariaDB server. */
#pragma once

#include "cdc/mysql/catalog.h"

/* The low bit of `flags` picks the engine. Every table is wanted. Free `server`, and then the catalog. */
static inline void pretend_server(struct server *server, struct mysql_catalog *catalog, uint8_t flags)
{
	static struct choice all = { .table_pattern = ".*" };
	static struct arena lasting;
	static bool compiled;
	struct error err;
	compiled = compiled || choice_compile(&all, NULL, &lasting, &err);
	server->engine = flags & 1 ? ENGINE_MARIADB : ENGINE_MYSQL;
	server->version = flags & 1 ? 101119 : 80402;
	server->has_gtids = server->whole_rows = true;
	server->lower_case_names = server->any_case_names = flags & 2;
	server_add_collation(server, (struct collation){ "utf8mb4_general_ci", "utf8mb4", 45, 4 }, flags & 1);
	server_add_collation(server, (struct collation){ "utf8mb4_0900_ai_ci", "utf8mb4", 255, 4 }, !(flags & 1));
	server_add_collation(server, (struct collation){ "utf8mb4_bin", "utf8mb4", 46, 4 }, false);
	server_add_collation(server, (struct collation){ "latin1_swedish_ci", "latin1", 8, 1 }, true);
	server_add_collation(server, (struct collation){ "binary", "binary", 63, 1 }, true);
	catalog->rules = (struct table_rules){ server, &all, flags & 4 };
	databases_load(&catalog->databases, "{\"databases\":{\"collations\":{\"db\":\"utf8mb4_bin\"}}}");
}
