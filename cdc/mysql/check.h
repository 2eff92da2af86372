/* check: the settings and grants that the source needs. */
#pragma once

#include "cdc/mysql/server.h"
#include "cdc/source.h"

/* Fails with the first setting under which the log cannot serve. */
bool check_settings_hold(const struct server *server, struct error *err);
/* Adds every such setting, and every missing grant. */
bool check_server_fully(const struct server *server, struct sql *sql, struct errors *problems, struct error *err);
