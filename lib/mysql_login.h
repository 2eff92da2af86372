/* mysql_login: the way from an address to a logged-in handle of the client library. Private to lib/mysql.c. */
#pragma once

#include "lib/sql.h"

#include <mysql.h>

MYSQL *mysql_login(const struct sql_address *address, struct error *err);
int mysql_handle_socket(MYSQL *handle);
/* Turns the handle's last error into `err`. Returns false. */
bool mysql_report(MYSQL *handle, struct error *err);
