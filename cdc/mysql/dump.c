#include "cdc/mysql/dump.h"

#include <mysql.h>

#ifdef LIBMARIADB
enum { DUMP_BY_FILE = 18, DUMP_BY_GTID = 30, END_OF_LOG = 0xfe };

/*
 * mariadb_rpl_fetch() fails on MySQL's newer events, so this sends the command itself:
 * by file: | offset:4 | flags:2 | server id:4 | file |
 * by GTID: | flags:2 | server id:4 | name length:4 | offset:8 | set length:4 | set |
 */
static bool send_request(MYSQL *mysql, const struct dump_request *request)
{
	struct buf body = { 0 };
	bool by_gtid = request->gtids.len > 0;
	if (!by_gtid)
		wire_append(&body, request->offset, 4);
	wire_append(&body, 0, 2);
	wire_append(&body, request->server_id, 4);
	if (by_gtid) {
		wire_append(&body, 0, 4);
		wire_append(&body, request->offset, 8);
		wire_append(&body, request->gtids.len, 4);
		buf_add(&body, request->gtids.ptr, request->gtids.len);
	} else if (request->file != NULL) {
		buf_text(&body, request->file);
	}
	enum enum_server_command command = (enum enum_server_command)(by_gtid ? DUMP_BY_GTID : DUMP_BY_FILE);
	bool ok = mysql->methods->db_command(mysql, command, body.ptr, body.len, 1, NULL) == 0;
	buf_free(&body);
	return ok;
}

bool dump_run(
    void *handle, const struct dump_request *request, bool (*take)(void *arg, struct slice event), void *arg)
{
	MYSQL *mysql = handle;
	if (!send_request(mysql, request))
		return false;
	for (;;) {
		unsigned long len = mysql_net_read_packet(mysql);
		if (len == packet_error || len == 0 || (len < 9 && mysql->net.read_pos[0] == END_OF_LOG))
			return false;
		if (!take(arg, (struct slice){ (const char *)mysql->net.read_pos + 1, len - 1 }))
			return true;
	}
}
#else
bool dump_run(
    void *handle, const struct dump_request *request, bool (*take)(void *arg, struct slice event), void *arg)
{
	MYSQL_RPL rpl = { .file_name = request->file ? request->file : "",
		.start_position = request->offset,
		.server_id = request->server_id,
		.flags = request->gtids.len > 0 ? MYSQL_RPL_GTID : 0,
		.gtid_set_encoded_size = request->gtids.len,
		.gtid_set_arg = (void *)request->gtids.ptr };
	bool wanted = true;
	if (mysql_binlog_open(handle, &rpl) != 0)
		return false;
	while (wanted && mysql_binlog_fetch(handle, &rpl) == 0 && rpl.size > 0)
		wanted = take(arg, (struct slice){ (const char *)rpl.buffer + 1, rpl.size - 1 });
	mysql_binlog_close(handle, &rpl);
	return !wanted;
}
#endif
