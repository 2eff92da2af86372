#include "sinks/jdbc/jdbc.h"

static bool jdbc_ddl_commits(const struct destination *dest)
{
	return container_of(dest, struct jdbc_dest, base)->dialect->ddl_commits;
}

const struct sink_ops jdbc_sink_ops = {
	.name = "Jdbc",
	.options = jdbc_options,
	.uses_partition_keys = true,
	.uses_table_options = true,
	.configure = jdbc_configure,
	.instantiate = jdbc_instantiate,
	.destroy_sink = jdbc_destroy_sink,
	.destroy_proto = jdbc_destroy_proto,
	.open = jdbc_open,
	.close = jdbc_close,
	.load_marks = jdbc_load_marks,
	.find_fellow_mark = jdbc_find_fellow_mark,
	.write = jdbc_write,
	.find_row_key = jdbc_find_row_key,
	.reshape = jdbc_reshape,
	.ddl_commits = jdbc_ddl_commits,
	.commit = jdbc_commit,
	.load_begin = jdbc_load_begin,
	.load_end = jdbc_load_end,
	.load_resume = jdbc_load_resume,
	.level = jdbc_level,
	.scan = jdbc_scan,
	.as_held = jdbc_as_held,
	.plan = jdbc_plan,
	.forget = jdbc_forget,
};
